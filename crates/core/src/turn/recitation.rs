//! When a plan is recited, when that is short, and which earlier recitations stay. The stop guard's reminder
//! always has one.
//!
//! How a recitation reads is for `plan/checklist.rs`, and where it goes in a request for `wire/rewrite.rs`.

use super::{History, Input, WorkingPlan, earlier::Restored};
use crate::{
    plan::has_our_tag,
    session::{Footprint, Id, Placement},
    wire::{Entry, Recitation, Rewrite, Role},
};

/// A model makes little of a listing that is further back than this many tokens.
const MAX_TOKENS_SINCE_WHOLE: usize = 8000;

/// A side request gets no recitation, nothing may follow a prefill or a reply that is resumed, and a program is no reader for one.
pub(super) fn may_end_request(input: &Input<'_>) -> bool {
    let request = input.request();
    let ends_in_result = request.tail().is_some_and(|at| request.entries[at].role == Role::Result);
    let is_for_program =
        ends_in_result && input.start.parent().is_some_and(|parent| parent.awaited.by_program);
    is_enabled(input) && !request.is_prefill() && request.resume_token.is_none() && !is_for_program
}

/// Whether the turn's first request, if it [may](may_end_request), is to end with the plan.
///
/// An unchanged plan is recited each `every`th turn, and at once if the last listing may have been compacted away.
///
/// `is_listed` says, here and below, that the context has a listing of the current revision.
pub(super) fn is_due(input: &Input<'_>, plan: &WorkingPlan, is_listed: bool) -> bool {
    let state = plan.state();
    let may_be_lost =
        || input.start.parent().is_none_or(|parent| input.evidence.was_rewritten_since(parent));
    state.told.turns_since_listed >= input.options.every
        || !is_listed
        || state.told.knowledge.has_news()
        || may_be_lost()
        || input.is_cut()
}

/// Whether the context has had its fill of recitations.
pub(super) fn is_over_budget(input: &Input<'_>, footprint: Footprint) -> bool {
    input.options.context_budget.is_some_and(|budget| footprint.recitations >= budget)
}

/// A short recitation leans on the last whole listing, so that has to be in the context, near, and still true.
pub(super) fn may_be_short(
    input: &Input<'_>,
    plan: &WorkingPlan,
    restored: &Restored,
    footprint: Footprint,
) -> bool {
    let Some(whole) = plan.state().told.whole_listing else { return false };
    let is_in_context = || {
        input.start.linked
            || restored.recitations.contains(&whole.turn)
            || restored.calls.contains(&whole.turn)
    };
    // A client without tools sends its results as the user's messages.
    let has_new_order = plan.has_new_order() && input.has_tools();
    is_over_budget(input, footprint)
        && whole.tokens_since < MAX_TOKENS_SINCE_WHOLE
        && plan.is_as_listed(whole)
        && !has_new_order
        && !input.is_cut()
        && is_in_context()
}

/// Whether the model still has what `turn` told it, in its recitation or in our tool's result.
pub(super) fn still_has(input: &Input<'_>, restored: &Restored, turn: Id) -> bool {
    let has_result = input.options.history == History::Keep && restored.calls.contains(&turn);
    !input.is_cut() && (input.start.linked || has_result || restored.recitations.contains(&turn))
}

/// Whether a hidden round's last result is to end with the plan: only if it is not the checklist itself.
pub(super) fn follows_result(input: &Input<'_>, plan: &WorkingPlan) -> bool {
    is_enabled(input) && !plan.was_just_listed()
}

/// How many of the newest earlier recitations go back in. With `drop`, one stays while it is all the model has.
pub(super) fn earlier_to_keep(input: &Input<'_>, is_listed: bool, is_due: bool) -> usize {
    match input.options.history {
        History::Keep => usize::MAX,
        History::Drop => usize::from(!is_due && is_listed),
    }
}

/// Whether the last message already is a todo tool's result that lists the current plan.
pub(super) fn is_redundant(
    input: &Input<'_>,
    plan: &WorkingPlan,
    rewrite: &Rewrite<'_>,
    parent_placement: Option<&Placement>,
) -> bool {
    let request = input.request();
    let (Some(parent), Some(tail)) = (input.start.parent(), request.tail()) else { return false };
    if parent.state.revision != plan.state().revision || plan.has_news() {
        return false;
    }
    if rewrite.our_result_follows(tail) {
        return parent.inserted.ends_with_checklist
            && parent_placement.is_some_and(|parent| parent.reply.is_some());
    }
    let last_mirrored = parent.awaited.mirrored.as_ref().and_then(|mirrored| mirrored.calls.last());
    let Some(result) = last_mirrored.and_then(|call| call.result_in(request)) else { return false };
    if result.node.span() != request.entries[tail].node.span() {
        return false;
    }
    let text = result.text();
    plan.current().open_items().all(|item| text.contains(&item.content))
}

/// Whether a new result has a block like ours, in a context where the model has reason to believe one.
pub(super) fn is_impersonated(input: &Input<'_>, plan: &WorkingPlan, offers_tool: bool) -> bool {
    // A client without tools sends its results as the user's messages.
    let is_result = |entry: &&Entry<'_>| {
        entry.role == Role::Result || (entry.role == Role::User && !input.has_tools())
    };
    (offers_tool || plan.state().revision.is_some())
        && !input.is_from_plantail
        && input
            .request()
            .since_last_reply()
            .filter(is_result)
            .any(|entry| has_our_tag(&entry.text()))
}

/// `text` as it ends a request.
pub(super) fn of(input: &Input<'_>, plan: &WorkingPlan, text: &str) -> Recitation {
    // Most turns recite what the last one did, and sharing the text saves memory on every later request.
    let text = match input.start.parent().and_then(|parent| parent.inserted.recitation.as_ref()) {
        Some(last) if *last.text == *text => last.text.clone(),
        _ => text.into(),
    };
    let (request, own_message) = (input.request(), input.options.own_message);
    let follows_results = plan.state().upstream.recites_after_results
        && input.request().distrusts_results
        && !own_message
        && request.tail().is_some_and(|at| request.entries[at].role == Role::Result)
        && !input.start.parent().is_some_and(|parent| parent.awaited.by_server);
    Recitation { text, own_message, follows_results }
}

fn is_enabled(input: &Input<'_>) -> bool {
    input.options.recites && !input.is_side()
}
