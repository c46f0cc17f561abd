//! What the model is sent: earlier insertions put back, then the tool and the new recitation.

use super::{Input, Native, WorkingPlan, offer, recitation};
use crate::{
    plan::tool,
    session::{Id, Placement, State},
    wire::{HiddenRound, Link, Pieces, Recitation, Rewrite, Setup},
};

pub(super) struct Context<'r> {
    rewrite: Rewrite<'r>,
    /// Where each turn of the branch is in the request.
    placements: Vec<Placement>,
    /// False where `todo_write` is the client's own tool.
    hides_calls: bool,
    pub adds_tool: bool,
    pub recitation: Option<Recitation>,
    pub recited_tokens: usize,
}

impl<'r> Context<'r> {
    pub fn new(input: &Input<'r>, plan: &mut WorkingPlan<'_>) -> Self {
        let request = input.request();
        let start = &input.start;
        let placements = match request.link {
            Some(_) => Vec::new(),
            None => input.evidence.place_branch(&start.branch, start.position),
        };
        let mut context = Self {
            rewrite: Rewrite::new(request),
            placements,
            hides_calls: !request.declares(tool::NAME) || input.options.native == Native::Intercept,
            adds_tool: false,
            recitation: None,
            recited_tokens: 0,
        };
        // A side request gets our additions only if it replays the conversation, so that it hits the prompt cache.
        let replays_conversation = !request.tools.is_empty() && (start.position.is_some() || start.linked);
        if input.is_side() && !replays_conversation {
            let holds_our_calls = input.facts().reasoning_needs_its_calls && !start.branch.is_empty();
            context.hides_calls = holds_our_calls && request.tools.is_empty();
            context.rewrite = context.bare(input);
        } else {
            context.add_tool(input, plan);
            context.add_history_and_recitation(input, plan);
        }
        context
    }

    pub fn setup(&self, input: &Input<'_>) -> Setup {
        input.request().setup(self.hides_calls, self.adds_tool)
    }

    /// The request for the round after `rounds`.
    pub fn body(&self, input: &Input<'_>, rounds: &[HiddenRound]) -> Pieces {
        self.rewrite.body(input.document, rounds)
    }

    /// The client's own request, with only the recitation added.
    pub fn fallback_body(&self, input: &Input<'r>, plan: &WorkingPlan<'_>, rounds: &[HiddenRound]) -> Pieces {
        let request = input.request();
        let mut rewrite = self.bare(input);
        if has_reasoning_bound_to_tool(input, plan.inherited()) {
            rewrite.drop_thinking();
        }
        if recitation::may_end_request(input)
            && let Some(counted) = plan.recitation()
        {
            rewrite.recite(request.tail(), &recitation::of(input, counted));
        }
        // A conversation has stored the hidden rounds, so their calls have to be answered.
        let in_conversation = matches!(request.link, Some(Link::Conversation(_)));
        rewrite.body(input.document, if in_conversation { rounds } else { &[] })
    }

    /// How many turns back the oldest one is whose insertions went back in.
    pub fn reach(&self, input: &Input<'_>) -> usize {
        let mut placed = input.start.branch.iter().zip(&self.placements);
        let oldest = placed.rposition(|(turn, placement)| turn.has_insertions() && placement.end().is_some());
        oldest.map_or(0, |index| index + 1)
    }

    fn add_tool(&mut self, input: &Input<'_>, plan: &mut WorkingPlan<'_>) {
        let request = input.request();
        self.adds_tool = offer::adds_tool(input, plan.state(), self.placements.first());
        if self.adds_tool {
            self.rewrite.add_tool(plan.fix_wording());
        }
        let intercepts = self.hides_calls && request.declares(tool::NAME);
        plan.note_request(request, self.adds_tool || intercepts);
    }

    fn add_history_and_recitation(&mut self, input: &Input<'_>, plan: &mut WorkingPlan<'_>) {
        let is_due = recitation::is_due(input, plan);
        let earlier = recitation::earlier_to_keep(input, plan, is_due);
        link(&mut self.rewrite, input);
        let restored = restore(&mut self.rewrite, input, &self.placements, earlier);
        plan.note_restored(|turn| input.start.linked || restored.contains(&turn));

        if is_due
            && !recitation::is_redundant(input, plan, &self.rewrite, self.placements.first())
            && let Some(counted) = plan.recitation()
        {
            plan.note_listed(&counted.listing);
            self.recited_tokens = counted.tokens;
            let recitation = recitation::of(input, counted);
            self.rewrite.recite(input.request().tail(), &recitation);
            self.recitation = Some(recitation);
        }
    }

    /// The client's request with only what it cannot work without.
    fn bare(&self, input: &Input<'r>) -> Rewrite<'r> {
        let mut rewrite = Rewrite::new(input.request());
        link(&mut rewrite, input);
        if input.facts().reasoning_needs_its_calls {
            restore(&mut rewrite, input, &self.placements, 0);
        }
        rewrite
    }
}

/// Whether the request has reasoning that the upstream accepts back only beside our tool.
pub(super) fn has_reasoning_bound_to_tool(input: &Input<'_>, inherited: &State) -> bool {
    input.facts().reasoning_is_bound_to_context
        && inherited.wording.is_some()
        && !inherited.tool_refused
        && input.request().has_reasoning()
}

/// Continues a stored response from its last round, and answers the calls of ours that it ends in.
fn link(rewrite: &mut Rewrite<'_>, input: &Input<'_>) {
    if input.start.linked
        && let Some(parent) = input.start.parent()
        && let Some(continuation) = &parent.continuation
    {
        // A client takes a failed turn to have left nothing in its conversation, but a hidden round stored the input.
        let repeated = match input.request().link {
            Some(Link::Conversation(_)) => input.evidence.end_of_retried(parent),
            _ => None,
        };
        rewrite.relink(&continuation.response_id);
        rewrite.answer_stored_calls(&continuation.owed, repeated);
    }
}

/// Puts back hidden rounds, and the newest `recitations` recitations. Returns the turns whose calls all went back.
fn restore(
    rewrite: &mut Rewrite<'_>,
    input: &Input<'_>,
    placements: &[Placement],
    recitations: usize,
) -> Vec<Id> {
    let placed = || input.start.branch.iter().zip(placements);
    let reciting = placed().filter(|(turn, placement)| turn.recitation.is_some() && placement.tail.is_some());
    let mut to_skip = reciting.count().saturating_sub(recitations);

    let mut restored = Vec::new();
    for (turn, placement) in placed().rev() {
        match &turn.recitation {
            Some(_) if placement.tail.is_none() => {}
            Some(_) if to_skip > 0 => to_skip -= 1,
            Some(recitation) => rewrite.recite(placement.tail, recitation),
            None => {}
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
