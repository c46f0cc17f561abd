//! What the model was shown.

use super::{Role, Seen, TOOL, Value, elements};

const OPENING: &str = "<plan-status>\n";
const CLOSING: &str = "\n</plan-status>";
const OPEN_SYMBOLS: [&str; 3] = ["▶ ", "☐ ", "⊘ "];

/// The open items that end the context, in a recitation or in our tool's result. None if neither ends it.
pub fn open_items(seen: &Seen) -> Vec<String> {
    let context = seen.context();
    let Some(last) = context.iter().rfind(|message| message.role != Role::System) else {
        return Vec::new();
    };
    let mut calls = context.iter().flat_map(|message| &message.calls);
    let is_our_result = calls
        .rfind(|call| Some(&call.id) == last.call_id.as_ref())
        .is_some_and(|call| call.name == TOOL);
    let listing = match last.text.strip_suffix(CLOSING).and_then(|text| text.rsplit_once(OPENING)) {
        Some((_, recitation)) => recitation,
        None if is_our_result => &last.text,
        None => "",
    };
    let items = listing
        .lines()
        .filter_map(|line| OPEN_SYMBOLS.iter().find_map(|open| line.strip_prefix(open)));
    items.map(|item| item.split_once(" [id: ").map_or(item, |(text, _)| text).to_owned()).collect()
}

/// Every recitation in the context, oldest first, with its wrapper.
pub fn recitations(seen: &Seen) -> Vec<String> {
    let of_text = |text: &str| -> Vec<_> {
        let blocks = text.split(OPENING).skip(1).filter_map(|rest| rest.split_once(CLOSING));
        blocks.map(|(block, _)| format!("{OPENING}{block}{CLOSING}")).collect()
    };
    seen.context().iter().flat_map(|message| of_text(&message.text)).collect()
}

/// The results of our calls in the context, oldest first.
pub fn our_results(seen: &Seen) -> Vec<String> {
    let (mut waiting, mut results) = (Vec::new(), Vec::new());
    for message in seen.context() {
        waiting
            .extend(message.calls.into_iter().filter(|call| call.name == TOOL).map(|call| call.id));
        if let Some(at) = waiting.iter().position(|id| Some(id) == message.call_id.as_ref()) {
            waiting.remove(at);
            results.push(message.text);
        }
    }
    results
}

/// `later` has the tools of `earlier`, and begins with all its messages.
#[track_caller]
pub fn assert_extends(earlier: &Seen, later: &Seen) {
    let (before, after) = (earlier.json(), later.json());
    assert_eq!(before["tools"], after["tools"], "the tools changed");
    assert_eq!(earlier.tool_names(), later.tool_names(), "the tools changed");
    assert_begins_with(&later.context(), &earlier.context());

    // The neutral reading skips signatures, ids and unknown fields. A linked request has no history to compare.
    let is_linked = |request: &Value| {
        !request["previous_response_id"].is_null() || !request["conversation"].is_null()
    };
    if !is_linked(&before) && !is_linked(&after) {
        assert_begins_with(&history(&after), &history(&before));
    }
}

#[track_caller]
fn assert_begins_with<T: PartialEq + std::fmt::Debug>(whole: &[T], start: &[T]) {
    for (index, earlier) in start.iter().enumerate() {
        assert_eq!(
            whole.get(index),
            Some(earlier),
            "message {index} is not what the request before had"
        );
    }
}

fn history(request: &Value) -> Vec<Value> {
    elements(request.get("messages").or(request.get("contents")).unwrap_or(&request["input"]))
        .iter()
        .map(without_cache_markers)
        .collect()
}

/// Clients move these from turn to turn, and the model does not see them.
fn without_cache_markers(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(without_cache_markers).collect(),
        Value::Object(fields) => {
            let kept = fields.iter().filter(|(key, _)| *key != "cache_control");
            kept.map(|(key, value)| (key, without_cache_markers(value))).collect()
        }
        _ => value.clone(),
    }
}
