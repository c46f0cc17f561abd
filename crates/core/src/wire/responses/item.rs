//! What an item is, by its structure. New types are added every month, so few are known by name.

use std::collections::HashSet;

use crate::wire::{Json, Kind, Setup};

/// Whether the item asks for something, going by itself alone: a call, or a request such as for approval.
pub(super) fn is_call(item: Json<'_>) -> bool {
    let [kind, execution, call_id] = item.pick(["type", "execution", "call_id"]);
    let kind = kind.text();
    kind == "function_call"
        || kind.ends_with("_request")
        || (call_id.is_set() && !is_answer(item) && !execution.is("server"))
}

pub(super) fn is_answer(item: Json<'_>) -> bool {
    let kind = item.get("type").text();
    ["_output", "_result", "_response"].iter().any(|suffix| kind.ends_with(suffix))
}

/// What ties a call to its answer.
pub(super) fn call_id_of(item: Json<'_>) -> Json<'_> {
    let [kind, call_id, approval_id, own_id] =
        item.pick(["type", "call_id", "approval_request_id", "id"]);
    let id = call_id.or(approval_id);
    if kind.text().ends_with("_request") { id.or(own_id) } else { id }
}

pub(super) fn is_ours(item: Json<'_>, setup: &Setup) -> bool {
    item.get("type").is("function_call")
        && setup.kind_of_call(&item.get("name").text()) == Kind::OurCall
}

/// The kind of each item of one reply. A call is the server's if the reply has its output, or has calls that
/// it made.
pub(super) fn kinds_of(items: &[Json<'_>], setup: &Setup) -> Vec<Kind> {
    let mut call_ids = HashSet::new();
    let mut servers = HashSet::new();
    for item in items {
        let id = item.get("call_id").text();
        // Some servers give parallel function calls one id.
        if !call_ids.insert(id.clone()) && !item.get("type").is("function_call") {
            servers.insert(id);
        }
        servers.insert(item.get("caller").get("caller_id").text());
    }
    servers.remove("");
    let kind = |item: &Json<'_>| {
        if item.get("type").is("message") {
            Kind::Text
        } else if is_ours(*item, setup) {
            Kind::OurCall
        } else if is_call(*item) && !servers.contains(&item.get("call_id").text()) {
            Kind::Call
        } else {
            Kind::Opaque
        }
    };
    items.iter().map(kind).collect()
}

/// Whether the upstream's own code made this call, and not the model.
pub(super) fn is_for_program(call: Json<'_>) -> bool {
    let caller = call.get("caller").get("type");
    caller.is_set() && !caller.is("direct")
}

/// A message's first string of text.
pub(super) fn text_of(item: Json<'_>) -> Json<'_> {
    match item.pick(["content", "role"]) {
        [text, _] if text.is_string() => text,
        [parts, role] if role.is_set() => {
            let [text, refusal] = parts.first().pick(["text", "refusal"]);
            text.or(refusal)
        }
        _ => item.absent(),
    }
}

pub(super) fn name_of(call: Json<'_>) -> Json<'_> {
    let [name, kind] = call.pick(["name", "type"]);
    name.or(kind)
}

pub(super) fn arguments_of(call: Json<'_>) -> Json<'_> {
    let [arguments, input, action] = call.pick(["arguments", "input", "action"]);
    arguments.or(input).or(action)
}
