//! What the model is sent on one rung: earlier insertions put back, then the tool and the new recitation.

use super::{
    Earlier, Input, Keeper, WorkingPlan,
    earlier::{self, Restored},
    offer, recitation,
};
use crate::{
    plan::{Listing, Warning, tokens, tool},
    session::{Footprint, Rung, Shed},
    wire::{Purpose, Recitation, Rewrite, Setup},
};

/// Making one changes nothing, so a turn can try several and send one.
pub(super) struct Context<'r> {
    pub rewrite: Rewrite<'r>,
    pub shed: Option<Shed>,
    /// It counts on no earlier listing, as when it has left out what the last request had of ours.
    pub is_afresh: bool,
    pub adds_tool: bool,
    /// The model can call our tool, whoever has declared it.
    pub offers_tool: bool,
    /// It has the call and the result that gave the model every id.
    pub has_ids: bool,
    /// It has what the model has been told of the plan's prose.
    pub has_prose: bool,
    pub recitation: Option<Recitation>,
    pub recited_tokens: usize,
    /// What that recitation lists and whether it is short, until the model has read it.
    pub unread: Option<(Listing, bool)>,
    /// All that it has of ours, the new recitation included.
    pub footprint: Footprint,
}

impl<'r> Context<'r> {
    /// The context that a turn begins with. It extends the last turn's, unless that cannot or must not go on.
    pub fn first(input: &Input<'r>, earlier: &Earlier, plan: &WorkingPlan, rung: Rung) -> Self {
        let shed = plan.state().upstream.footing.shed;
        let lost_tool = input.start.parent().is_some_and(|parent| {
            !parent.course.offered_tool
                && (!parent.course.rung.has_tool() || parent.state.tools.is_set_aside)
        });
        // Signed reasoning that was made without our tool is refused beside it.
        let regains_tool =
            lost_tool && rung.has_tool() && offer::adds_tool(input, plan.state(), earlier.parent());
        let steps_out = !rung.recites()
            && input.start.parent().is_some_and(|parent| parent.course.rung.recites());
        let passes_to_keeper = input.options.keeper == Keeper::Proxy
            && input.start.parent().is_some_and(|parent| parent.course.offered_tool)
            && !offer::has_tool_anyway(input, plan.state());
        if regains_tool
            || steps_out
            || passes_to_keeper
            || earlier.has_spoilt_reasoning(input)
            || earlier.size(input, shed) > input.options.max_restored_bytes
        {
            return Self::afresh(input, earlier, plan, rung);
        }
        Self::new(input, earlier, plan, rung, shed, false)
    }

    /// A context without anything that was inserted before.
    pub fn afresh(input: &Input<'r>, earlier: &Earlier, plan: &WorkingPlan, rung: Rung) -> Self {
        let mut shed = earlier.shed_all(input);
        match rung {
            Rung::AllReasoning => shed.drops_reasoning = false,
            Rung::NoReasoning => shed.drops_reasoning = true,
            _ => {}
        }
        Self::new(input, earlier, plan, rung, Some(shed), true)
    }

    /// How the replies to a turn that begins with this context are read.
    pub fn setup(&self, input: &Input<'_>, plan: &WorkingPlan) -> Setup {
        let request = input.request();
        let hides_calls = if stands_apart(input) {
            input.facts().reasoning_needs_its_calls
                && !input.start.branch.is_empty()
                && !input.has_tools()
        } else {
            offer::owns_name(input, plan.state())
        };
        let knows_tool = self.offers_tool || (plan.state().tools.used_tool && !input.is_side());
        let knows_block =
            self.offers_tool || plan.state().revision.is_some() || self.footprint.recitations > 0;
        let is_ours_to_read =
            input.purpose == Purpose::Turn && !input.keeps_out && !stands_apart(input);
        let has_other_name = offer::name(plan.state()) != tool::NAME;
        Setup {
            has_other_name,
            hides_echo: knows_block && is_ours_to_read && request.choices == 1,
            hides_calls,
            mends_calls: hides_calls && !has_other_name && knows_tool && request.choices == 1,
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
        plan: &WorkingPlan,
        rung: Rung,
        shed: Option<Shed>,
        is_afresh: bool,
    ) -> Self {
        let mut context = Self {
            rewrite: Rewrite::new(input.request()),
            shed,
            is_afresh,
            adds_tool: false,
            offers_tool: false,
            has_ids: false,
            has_prose: false,
            recitation: None,
            recited_tokens: 0,
            unread: None,
            footprint: Footprint::default(),
        };
        earlier::link(&mut context.rewrite, input);
        if stands_apart(input) {
            if rung != Rung::Full || input.facts().reasoning_needs_its_calls {
                earlier.restore(&mut context.rewrite, input, shed, 0);
            }
            return context;
        }

        let state = plan.state();
        context.adds_tool = rung.has_tool() && offer::adds_tool(input, state, earlier.parent());
        context.offers_tool = context.adds_tool || offer::has_tool_anyway(input, plan.state());
        // A branch keeps the wording that it was first offered.
        let wording = tool::wording(state.tools.wording.unwrap_or(tool::NEWEST_WORDING));
        if context.adds_tool {
            context.rewrite.add_tool(wording);
        }

        let is_listed = state.told.listed.filter(|_| !is_afresh) == state.revision;
        let may_recite = rung.recites() && recitation::may_end_request(input);
        let warning = match may_recite {
            true if recitation::is_impersonated(input, plan, context.offers_tool) => {
                Some(Warning::Impersonated)
            }
            true if earlier.trail.closes_circle() => Some(Warning::Circling),
            _ => None,
        };
        let is_due =
            warning.is_some() || (may_recite && recitation::is_due(input, plan, is_listed));
        let kept = recitation::earlier_to_keep(input, is_listed, is_due);
        let restored = earlier.restore(&mut context.rewrite, input, shed, kept);
        context.has_ids = state
            .told
            .ids_given_in
            .is_some_and(|turn| input.start.linked || restored.calls.contains(&turn));
        context.footprint = context.footprint_before_recitation(input, wording, &restored);
        context.footprint.trail = earlier.trail.put_back(&mut context.rewrite, input);

        context.has_prose =
            state.told.prose.is_some_and(|(turn, _)| recitation::still_has(input, &restored, turn));
        let preface = may_recite.then(|| plan.preface(context.has_prose)).flatten();

        let whole = || plan.recitation(context.offers_tool, context.has_ids);
        let prefaced = preface
            .map(|preface| whole().unwrap_or_else(Listing::of_nothing).with_preface(preface));
        if let Some(warning) = warning {
            let listing = prefaced.or_else(whole);
            let text = warning.before(listing.as_ref().map(|listing| &*listing.text));
            context.end_with(input, plan, tokens::count(&text), &text);
            context.unread = listing.zip(Some(false));
        } else if let Some(listing) = prefaced {
            context.end_with(input, plan, listing.tokens, &listing.text);
            context.unread = Some((listing, false));
        } else if is_due
            && !recitation::is_redundant(input, plan, &context.rewrite, earlier.parent())
        {
            let is_short =
                is_listed && recitation::may_be_short(input, plan, &restored, context.footprint);
            if let Some(listing) = if is_short { plan.short_recitation() } else { whole() } {
                context.end_with(input, plan, listing.tokens, &listing.text);
                context.unread = Some((listing, is_short));
            }
        }
        context
    }

    /// An upstream that stores the conversation still has all that was ever put in it.
    fn footprint_before_recitation(
        &self,
        input: &Input<'_>,
        wording: &tool::Wording,
        restored: &Restored,
    ) -> Footprint {
        let stored = input
            .start
            .parent()
            .filter(|_| input.start.linked)
            .and_then(|parent| parent.course.footprint);
        let has_tool = self.adds_tool || (input.request().inherits_tools && self.offers_tool);
        let tool = if has_tool { wording.tokens as usize } else { 0 };
        Footprint { tool, ..stored.unwrap_or(restored.footprint) }
    }

    fn end_with(&mut self, input: &Input<'_>, plan: &WorkingPlan, tokens: usize, text: &str) {
        self.footprint.recitations += tokens;
        self.recited_tokens = tokens;
        let recitation = recitation::of(input, plan, text);
        self.rewrite.recite(input.request().tail(), &recitation);
        self.recitation = Some(recitation);
    }
}

/// A side request gets our additions only if it replays the conversation, so that it hits the prompt cache.
fn stands_apart(input: &Input<'_>) -> bool {
    let replays_conversation =
        input.has_tools() && (input.start.position.is_some() || input.start.linked);
    input.is_side() && !replays_conversation
}
