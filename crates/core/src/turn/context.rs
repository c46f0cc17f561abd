//! What the model is sent on one rung: earlier insertions put back, then the tool and the new recitation.

use super::{
    Earlier, Input, Keeper, WorkingPlan,
    earlier::{self, Restored},
    offer, recitation,
};
use crate::{
    plan::{disowning, tokens},
    session::{Footprint, Rung, Shed},
    wire::{Purpose, Recitation, Rewrite, Setup},
};

pub(super) struct Context<'r> {
    pub rewrite: Rewrite<'r>,
    pub shed: Option<Shed>,
    pub adds_tool: bool,
    pub recitation: Option<Recitation>,
    pub recited_tokens: usize,
    /// All that it has of ours, the new recitation included.
    pub footprint: Footprint,
}

impl<'r> Context<'r> {
    /// The context that a turn begins with. It extends the last turn's, unless that cannot or must not go on.
    pub fn first(input: &Input<'r>, earlier: &Earlier, plan: &mut WorkingPlan, rung: Rung) -> Self {
        let shed = plan.inherited().footing.shed;
        let lost_tool =
            input.start.parent().is_some_and(|parent| !parent.rung.has_tool() && !parent.offered_tool);
        // Signed reasoning that was made without our tool is refused beside it.
        let regains_tool =
            lost_tool && rung.has_tool() && offer::adds_tool(input, plan.state(), earlier.parent());
        let steps_out = !rung.recites() && input.start.parent().is_some_and(|parent| parent.rung.recites());
        let passes_to_keeper = input.options.keeper == Keeper::Proxy
            && input.start.parent().is_some_and(|parent| parent.offered_tool)
            && !offer::has_tool_anyway(input);
        if regains_tool
            || steps_out
            || passes_to_keeper
            || earlier.size(input, shed) > input.options.max_restored_bytes
        {
            plan.note_listings_shed(true);
            return Self::afresh(input, earlier, plan, rung);
        }
        Self::new(input, earlier, plan, rung, shed)
    }

    /// A context without anything that was inserted before.
    pub fn afresh(input: &Input<'r>, earlier: &Earlier, plan: &mut WorkingPlan, rung: Rung) -> Self {
        let mut shed = earlier.shed_all(input, plan.inherited());
        match rung {
            Rung::AllReasoning => shed.drops_reasoning = false,
            Rung::NoReasoning => shed.drops_reasoning = true,
            _ => {}
        }
        Self::new(input, earlier, plan, rung, Some(shed))
    }

    /// How the replies to a turn that begins with this context are read.
    pub fn setup(&self, input: &Input<'_>, plan: &WorkingPlan) -> Setup {
        let request = input.request();
        let hides_calls = if is_aside(input) {
            input.facts().reasoning_needs_its_calls && !input.start.branch.is_empty() && !input.has_tools()
        } else {
            offer::owns_name(input)
        };
        let knows_tool = plan.is_tool_offered() || (plan.state().used_tool && !input.is_side());
        let knows_block = plan.is_tool_offered() || plan.state().revision.is_some();
        let is_ours_to_read = input.purpose == Purpose::Turn && !input.keeps_out && !is_aside(input);
        Setup {
            hides_echo: knows_block && is_ours_to_read && request.choices == 1,
            hides_calls,
            mends_calls: hides_calls && knows_tool && request.choices == 1,
            added_tool: self.adds_tool,
            lookalikes: input.lookalikes(),
            choices: request.choices,
            wants_usage: request.wants_usage,
            limits: request.echoed_limits(),
            request: input.document.bytes().clone(),
            stored: request.is_stored,
            previous_response_id: request.previous_id().into_owned(),
        }
    }

    pub fn new(
        input: &Input<'r>,
        earlier: &Earlier,
        plan: &mut WorkingPlan,
        rung: Rung,
        shed: Option<Shed>,
    ) -> Self {
        let mut context = Self {
            rewrite: Rewrite::new(input.request()),
            shed,
            adds_tool: false,
            recitation: None,
            recited_tokens: 0,
            footprint: Footprint::default(),
        };
        earlier::link(&mut context.rewrite, input);
        if is_aside(input) {
            if rung != Rung::Full || input.facts().reasoning_needs_its_calls {
                earlier.restore(&mut context.rewrite, input, shed, 0);
            }
            return context;
        }

        context.adds_tool = rung.has_tool() && offer::adds_tool(input, plan.state(), earlier.parent());
        if context.adds_tool {
            context.rewrite.add_tool(plan.fix_wording());
        }
        plan.note_tool_offered(context.adds_tool || offer::has_tool_anyway(input));

        let is_impersonated = rung.recites() && recitation::is_impersonated(input, plan);
        let is_due = is_impersonated || (rung.recites() && recitation::is_due(input, plan));
        let kept = recitation::earlier_to_keep(input, plan, is_due);
        let restored = earlier.restore(&mut context.rewrite, input, shed, kept);
        plan.note_restored(|turn| input.start.linked || restored.calls.contains(&turn));
        context.footprint = context.footprint_before_recitation(input, plan, &restored);
        if is_impersonated {
            let text = disowning(plan.recite().as_ref().map(|counted| &*counted.listing.text));
            context.end_with(input, plan, tokens::count(&text), text);
        } else if is_due && !recitation::is_redundant(input, plan, &context.rewrite, earlier.parent()) {
            let is_short = recitation::may_be_short(input, plan, &restored, context.footprint);
            if let Some(counted) = if is_short { plan.recite_short() } else { plan.recite() } {
                context.end_with(input, plan, counted.tokens, counted.listing.text);
            }
        }
        context
    }

    /// An upstream that stores the conversation still has all that was ever put in it.
    fn footprint_before_recitation(
        &self,
        input: &Input<'_>,
        plan: &WorkingPlan,
        restored: &Restored,
    ) -> Footprint {
        let stored = input.start.parent().filter(|_| input.start.linked).and_then(|parent| parent.footprint);
        let has_tool = self.adds_tool || (input.request().inherits_tools && plan.is_tool_offered());
        let tool = if has_tool { plan.wording().tokens as usize } else { 0 };
        Footprint { tool, ..stored.unwrap_or(restored.footprint) }
    }

    fn end_with(&mut self, input: &Input<'_>, plan: &WorkingPlan, tokens: usize, text: String) {
        self.footprint.recitations += tokens;
        self.recited_tokens = tokens;
        let recitation = recitation::of(input, plan, text);
        self.rewrite.recite(input.request().tail(), &recitation);
        self.recitation = Some(recitation);
    }
}

/// A side request gets our additions only if it replays the conversation, so that it hits the prompt cache.
fn is_aside(input: &Input<'_>) -> bool {
    let replays_conversation = input.has_tools() && (input.start.position.is_some() || input.start.linked);
    input.is_side() && !replays_conversation
}
