//! The stop guard: reminds a model that ends its turn with items open.

use super::{Stage, Turn};
use crate::wire::{Kind, Said};

const MAX_REMINDERS: u32 = 2;
const REMINDER: &str = "The plan still has open items. Go on with them, or record why not: \
    set an item to blocked or cancelled, with a note.";

impl Turn<'_> {
    /// The message that follows `said`, if the turn should not end with it.
    pub(super) fn reminder_after(&mut self, said: &Said) -> Option<String> {
        let (state, summary) = (&self.ledger.state, self.ledger.plan().summary());
        let closed = summary.completed + summary.cancelled;
        let stops = said.has_text() && !said.has(Kind::Call) && !said.stopped_early && !asks_a_question(said);
        // Without tools of its own, an agent acts on the model's text, so text is no sign of stopping.
        let can_go_on = !self.evidence.request.tools.is_empty()
            && (self.ledger.offers_tool || !self.ledger.native_tools.is_empty());
        let is_worth_it = state.task.touched_plan
            && summary.blocked == 0
            && state.task.reminders < MAX_REMINDERS
            && (state.task.reminders == 0 || closed > state.task.closed_at_reminder);
        if !(self.options.stop_guard
            && self.start.side.is_none()
            && self.stage == Stage::Open
            && stops
            && can_go_on
            && is_worth_it)
        {
            return None;
        }
        let (listing, tokens) = self.ledger.current_recitation()?;
        self.ledger.show(&listing);
        self.ledger.state.task.reminders += 1;
        self.ledger.state.task.closed_at_reminder = closed;
        self.billing.recited_tokens += tokens as u64;
        Some(format!("{REMINDER}\n\n{}", listing.text))
    }
}

/// A question may be followed by its options, so any counts. A `?` within code or an address does not.
fn asks_a_question(said: &Said) -> bool {
    const REQUESTS: [&str; 5] =
        ["let me know", "please confirm", "please provide", "please choose", "please tell me"];
    said.of_kind(Kind::Text).any(|part| {
        let prose = part.text.split("```").step_by(2).collect::<Vec<_>>().join("\n").to_lowercase();
        let ends_in_mark =
            |word: &str| word.trim_end_matches(|c: char| c != '?' && !c.is_alphanumeric()).ends_with('?');
        prose.contains(['？', '؟', '¿'])
            || prose.split_whitespace().any(ends_in_mark)
            || REQUESTS.iter().any(|phrase| prose.contains(phrase))
    })
}
