//! Goes on with a `conversation` in which a turn was cut off after the upstream had stored a round of it.

use std::{borrow::Cow, collections::HashSet};

use bytes::Bytes;

use super::{Responses, item};
use crate::wire::{Dialect, Document, Edits, Json, Object, Setup, ToolResult, json};

const INTERRUPTED: &str = "This call was interrupted, and may not have changed the plan.";

/// `request` with an answer to each call of ours that `page`, the conversation's newest items, leaves unanswered,
/// and without the answers that the lost turn has stored already. `None` if nothing of ours is amiss.
///
/// The conversation ends `shell, its output, todo_write`, and the client sends that output again. The upstream gets
/// an output for `todo_write` in its place.
pub fn mended(request: &Document, page: &Document, setup: &Setup) -> Option<Bytes> {
    let (stored, input) = (page.root().get("data"), request.root().get("input"));
    let (answered, being_answered) = (answered_in(stored), answered_in(input));
    let ours = stored.items().filter(|item| item::is_ours(*item, setup));
    let ours: Vec<_> = ours.map(|call| call.get("call_id").text()).collect();
    let unanswered: Vec<_> =
        ours.iter().filter(|id| !answered.contains(*id) && !being_answered.contains(*id)).collect();
    let is_answered_twice =
        ours.iter().any(|id| answered.contains(id) && being_answered.contains(id));
    if unanswered.is_empty() && !is_answered_twice {
        return None;
    }

    let answer = |id: &str| ToolResult {
        call_id: id.into(),
        text: INTERRUPTED.into(),
        ..ToolResult::default()
    };
    let mut items: Vec<_> =
        unanswered.iter().map(|id| Responses.tool_result(&answer(id))).collect();
    let is_stored =
        |item: Json<'_>| item::is_answer(item) && answered.contains(&item::call_id_of(item).text());
    items.extend(input.items().filter(|item| !is_stored(*item)).map(|item| item.raw().to_owned()));
    if input.is_string() {
        items.push(Object::default().with_text("role", "user").with("content", input.raw()).json());
    }
    let mut edits = Edits::default();
    edits.set(request.root(), "input", &json::array(items));
    Some(edits.apply(request.bytes()))
}

fn answered_in(items: Json<'_>) -> HashSet<Cow<'_, str>> {
    let ids = items.items().filter(|item| item::is_answer(*item)).map(item::call_id_of);
    ids.filter(|id| id.is_set()).map(Json::text).collect()
}
