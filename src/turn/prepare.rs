//! The first upstream request of a turn: earlier insertions put back, then the tool and the new recitation.

use super::{
    History, Native, Options, Start, When,
    ledger::{Ledger, result_of},
};
use crate::{
    plan::{Listing, tool},
    session::{Evidence, Id, Placement, TurnRecord},
    wire::{Api, Link, Recitation, Request, Rewrite, Role},
};

pub(super) struct Prepared<'r> {
    pub rewrite: Rewrite<'r>,
    pub adds_tool: bool,
    pub hides_calls: bool,
    pub recitation: Option<Recitation>,
    pub recited_tokens: usize,
    /// How many turns back the oldest one is whose insertions went back in.
    pub reach: usize,
    pub is_prefill: bool,
    placements: Vec<Placement>,
}

impl<'r> Prepared<'r> {
    pub fn new(evidence: &Evidence<'r>, start: &Start, options: &Options, ledger: &mut Ledger<'_>) -> Self {
        let request = evidence.request;
        let placements = match request.link {
            Some(_) => Vec::new(),
            None => evidence.place_branch(&start.branch, start.position),
        };
        let mut placed = start.branch.iter().zip(&placements);
        let oldest = placed.rposition(|(turn, placement)| turn.has_insertions() && placement.end().is_some());
        let mut this = Self {
            rewrite: Rewrite::new(request),
            adds_tool: false,
            hides_calls: !request.declares(tool::NAME) || options.native == Native::Intercept,
            recitation: None,
            recited_tokens: 0,
            reach: oldest.map_or(0, |index| index + 1),
            is_prefill: request.tail().is_some_and(|at| request.entries[at].role == Role::Assistant),
            placements,
        };

        let replays_conversation = !request.tools.is_empty() && (start.position.is_some() || start.linked);
        if start.side.is_some() && !replays_conversation {
            this.hides_calls =
                request.api == Api::Responses && request.tools.is_empty() && !start.branch.is_empty();
            this.rewrite = this.bare(evidence, start);
            return this;
        }

        this.adds_tool = this.offers_tool(request, options, ledger);
        if this.adds_tool {
            this.rewrite.add_tool(tool::wording(*ledger.state.wording.get_or_insert(tool::NEWEST_WORDING)));
        }
        ledger.offers_tool = this.adds_tool || (this.hides_calls && request.declares(tool::NAME));
        ledger.state.had_tools |= !request.tools.is_empty();
        ledger.state.turns_since_shown = ledger.state.turns_since_shown.saturating_add(1);

        let is_due = options.recites
            && start.side.is_none()
            && !this.is_prefill
            && is_due(evidence, start, options, ledger);
        let kept_recitations = match options.history {
            History::Keep => usize::MAX,
            History::Drop => usize::from(!is_due && ledger.state.shown == ledger.state.revision),
        };
        link(&mut this.rewrite, evidence, start);
        let restored = restore(&mut this.rewrite, start, &this.placements, kept_recitations);
        ledger.ids_known = ledger.state.ids_given_in.is_some_and(|id| start.linked || restored.contains(&id));
        if is_due && !this.ends_with_plan(request, start, ledger) {
            this.recite(request, start, options, ledger);
        }
        this
    }

    /// The client's own request, with only `recitation` added.
    pub fn fallback(
        &self,
        evidence: &Evidence<'r>,
        start: &Start,
        recitation: Option<(Listing, usize)>,
        options: &Options,
    ) -> Rewrite<'r> {
        let request = evidence.request;
        let mut rewrite = self.bare(evidence, start);
        if has_thinking_bound_to_tool(request, start) {
            rewrite.drop_thinking();
        }
        if let Some((listing, _)) = recitation {
            rewrite.recite(
                request.tail(),
                &Recitation { text: listing.text.into(), own_message: options.own_message },
            );
        }
        rewrite
    }

    /// The client's request with only what it cannot work without. On Responses the client holds the
    /// reasoning of hidden rounds, which is refused without the calls that followed it.
    fn bare(&self, evidence: &Evidence<'r>, start: &Start) -> Rewrite<'r> {
        let request = evidence.request;
        let mut rewrite = Rewrite::new(request);
        if request.api == Api::Responses {
            link(&mut rewrite, evidence, start);
            restore(&mut rewrite, start, &self.placements, 0);
        }
        rewrite
    }

    fn offers_tool(&self, request: &Request<'_>, options: &Options, ledger: &Ledger<'_>) -> bool {
        let state = &ledger.state;
        // A reply of ours that is sent back to be continued is no prefill, and must keep its tools.
        let continues_reply =
            self.placements.first().is_some_and(|placement| placement.reply == request.tail());
        let is_wanted = match request.tools.is_empty() {
            true => options.when == When::Always && !state.had_tools,
            false => state.wording.is_some() || ledger.native_tools.is_empty(),
        };
        is_wanted
            && (!self.is_prefill || continues_reply)
            && !state.tool_refused
            && request.has_room_for_tool()
            && !request.declares(tool::NAME)
    }

    /// Whether the last message already is a todo tool's result that shows the current plan.
    fn ends_with_plan(&self, request: &Request<'_>, start: &Start, ledger: &Ledger<'_>) -> bool {
        let (Some(parent), Some(tail)) = (start.branch.first(), request.tail()) else { return false };
        if parent.state.revision != ledger.state.revision {
            return false;
        }
        if self.rewrite.our_result_follows(tail) {
            return parent.ends_with_checklist
                && self.placements.first().is_some_and(|parent| parent.reply.is_some());
        }
        let result = parent.mirrored.as_ref().and_then(|mirrored| result_of(mirrored.calls.last()?, request));
        result.filter(|result| result.node.span() == request.entries[tail].node.span()).is_some_and(
            |result| {
                let text = result.text();
                ledger.plan().open_items().all(|item| text.contains(&item.content))
            },
        )
    }

    fn recite(&mut self, request: &Request<'_>, start: &Start, options: &Options, ledger: &mut Ledger<'_>) {
        if let Some((listing, tokens)) = ledger.current_recitation() {
            ledger.show(&listing);
            // Most turns recite what the last one did, and every later request reads them all.
            let last = start.branch.first().and_then(|parent| parent.recitation.as_ref());
            let same = last.filter(|last| *last.text == listing.text);
            let text = same.map_or_else(|| listing.text.into(), |same| same.text.clone());
            let recitation = Recitation { text, own_message: options.own_message };
            self.rewrite.recite(request.tail(), &recitation);
            (self.recitation, self.recited_tokens) = (Some(recitation), tokens);
        }
    }
}

/// Claude signs its thinking together with the tools, and accepts it back only beside the same ones.
pub(super) fn has_thinking_bound_to_tool(request: &Request<'_>, start: &Start) -> bool {
    request.api == Api::Messages
        && start.state.wording.is_some()
        && !start.state.tool_refused
        && request.has_reasoning()
}

/// An unchanged plan is recited each `every`th turn, and at once if the last listing may have been compacted away.
fn is_due(evidence: &Evidence<'_>, start: &Start, options: &Options, ledger: &Ledger<'_>) -> bool {
    let state = &ledger.state;
    state.turns_since_shown >= options.every
        || state.shown != state.revision
        || start.branch.first().is_none_or(|parent| evidence.was_rewritten_since(parent))
}

/// Continues a stored response from its last round, and answers the calls of ours that it ends in.
fn link(rewrite: &mut Rewrite<'_>, evidence: &Evidence<'_>, start: &Start) {
    let parent = start.branch.first().filter(|_| start.linked);
    if let Some(parent) = parent
        && let Some(continuation) = &parent.continuation
    {
        // A client takes a failed turn to have left nothing in its conversation, but a hidden round stored the input.
        let in_conversation = matches!(evidence.request.link, Some(Link::Conversation(_)));
        let repeated = evidence.end_of_retried(parent).filter(|_| in_conversation);
        rewrite.relink(&continuation.response_id);
        rewrite.answer_stored_calls(&continuation.owed, repeated);
    }
}

/// Puts back hidden rounds, and the newest `recitations` recitations. Returns the turns whose calls all went back.
fn restore(
    rewrite: &mut Rewrite<'_>,
    start: &Start,
    placements: &[Placement],
    recitations: usize,
) -> Vec<Id> {
    let mut room = recitations;
    let with_recitation = |(turn, placement): (&'_ std::sync::Arc<TurnRecord>, &Placement)| {
        let kept = turn.recitation.is_some() && placement.tail.is_some() && room > 0;
        room -= usize::from(kept);
        kept
    };
    let recites: Vec<_> = start.branch.iter().zip(placements).map(with_recitation).collect();

    let mut restored = Vec::new();
    for ((turn, placement), recites) in start.branch.iter().zip(placements).zip(recites).rev() {
        if let Some(recitation) = turn.recitation.as_ref().filter(|_| recites) {
            rewrite.recite(placement.tail, recitation);
        }
        let Some(hidden) = &turn.hidden else { continue };
        match (placement.reply, placement.tail) {
            (Some(at), _) => restored.extend(rewrite.restore(at, hidden).then_some(turn.id)),
            (None, Some(tail)) => rewrite.restore_unanswered(tail, &hidden.rounds),
            (None, None) => {}
        }
    }
    restored
}
