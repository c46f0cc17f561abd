//! Which requests get our tool.

use super::{Input, Keeper, Native, When};
use crate::{
    plan::tool,
    session::{Placement, State, ToolUse},
};

/// A model that has begun its work for so many turns without a plan is not about to write one.
const ENOUGH_OFFERS: u8 = 3;
/// In a longer request, our tool is too small a share to be worth the cache that is lost with it.
const SMALL_REQUEST_BYTES: usize = 8 << 10;

/// `before`, with this request taken into account.
///
/// In a small context our tool costs as much as the trail that does its work, so it is set aside. That is decided only
/// at a cut, which has changed the context anyway.
pub(super) fn tool_use_after(input: &Input<'_>, before: ToolUse) -> ToolUse {
    let start = &input.start;
    if start.clue.begins_afresh() {
        return ToolUse { offers: 0, is_set_aside: false, ..before };
    }
    let was_offered = start.parent().is_some_and(|parent| parent.course.offered_tool);
    let offers = match input.request().has_users_message_since_reply() {
        true => 0,
        false => ENOUGH_OFFERS.min(before.offers + u8::from(was_offered)),
    };
    let is_of_no_use = || {
        offers == ENOUGH_OFFERS
            && !before.used_tool
            && !start.past.is_empty()
            && input.options.when != When::Always
            && input.document.bytes().len() < SMALL_REQUEST_BYTES
    };
    let is_set_aside = if input.is_cut() { is_of_no_use() } else { before.is_set_aside };
    let has_plan = start.plan.is_some() || start.news.current.is_some();
    ToolUse { offers, is_set_aside: is_set_aside && !has_plan, ..before }
}

/// `parent` is where the last turn is in the request.
pub(super) fn adds_tool(input: &Input<'_>, state: &State, parent: Option<&Placement>) -> bool {
    let request = input.request();
    let is_wanted = if request.tools.is_empty() {
        // A client that has taken its own tools away wants an answer in text.
        !state.tools.had_tools && wants_plan_without_tools(input, state)
    } else {
        // A client with a todo tool of its own gets no second one, unless the branch began with ours or was handed a plan.
        state.tools.wording.is_some() || input.native_tools.is_empty()
    };
    // A reply of ours that is sent back to be continued is no prefill, and must keep its tools.
    let continues_reply = parent.is_some_and(|parent| parent.reply == request.tail());
    is_wanted
        && !state.tools.is_set_aside
        && input.options.keeper == Keeper::Model
        && (!request.is_prefill() || continues_reply)
        && request.has_room_for_tool()
        && !request.inherits_tools
        && !request.declares(name(state))
}

/// Plain chat would pay for the tool in every call, and a small model would plan its answer to every question.
fn wants_plan_without_tools(input: &Input<'_>, state: &State) -> bool {
    match input.options.when {
        When::Always => true,
        When::Auto => input.start.is_named || state.tools.wording.is_some(),
        When::WithTools => false,
    }
}

/// Our tool's name on this branch.
pub(super) fn name(state: &State) -> &'static str {
    state.tools.wording.map_or(tool::NAME, |wording| tool::wording(wording).name)
}

/// Whether a call of that name is ours to run. It is not if the client has such a tool, or may have.
pub(super) fn owns_name(input: &Input<'_>, state: &State) -> bool {
    let request = input.request();
    if request.inherits_tools {
        return input.start.linked
            && input.start.parent().is_some_and(|parent| parent.course.offered_tool);
    }
    input.options.native == Native::Intercept || !request.declares(name(state))
}

/// Whether the model has our tool without our adding it: the client declares it, or a thread began with it.
pub(super) fn has_tool_anyway(input: &Input<'_>, state: &State) -> bool {
    let request = input.request();
    owns_name(input, state) && (request.inherits_tools || request.declares(name(state)))
}
