//! The last resort of a turn: the client's own request, with only the recitation added.

use super::Turn;
use crate::{
    plan::Listing,
    wire::{Link, Pieces},
};

impl Turn<'_> {
    /// The fallback has none of our results, so its recitation is all that the model knows of the plan.
    pub(super) fn show_fallback_recitation(&mut self) {
        if let Some((listing, tokens)) = self.fallback_recitation() {
            self.ledger.show(&listing);
            self.billing.recited_tokens += tokens as u64;
        }
    }

    fn fallback_recitation(&self) -> Option<(Listing, usize)> {
        (self.recites() && !self.prepared.is_prefill).then(|| self.ledger.current_recitation())?
    }

    pub(super) fn fallback_body(&self) -> Pieces {
        let recitation = self.fallback_recitation();
        let rewrite = self.prepared.fallback(self.evidence, &self.start, recitation, &self.options);
        let in_conversation = matches!(self.evidence.request.link, Some(Link::Conversation(_)));
        rewrite.body(self.document, if in_conversation { &self.hidden } else { &[] })
    }
}
