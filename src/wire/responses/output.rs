//! Reads a response object and its output items.

use super::USAGE;
use crate::{
    plan::tool,
    wire::{Edits, Json, Kind, Object, Part, Reply, Setup, json, request::arguments, splice::Joiner},
};

/// Whether the client is to run this item. The server's own tools have no `call_id`, or say that it runs them.
pub(super) fn is_call(item: Json<'_>) -> bool {
    let kind = item.get("type").text();
    kind == "function_call"
        || (kind.ends_with("_call") && item.get("call_id").is_set() && !item.get("execution").is("server"))
}

pub(super) fn kind_of(item: Json<'_>, setup: &Setup) -> Kind {
    match &*item.get("type").text() {
        "message" => Kind::Text,
        "function_call" => setup.kind_of_call(&item.get("name").text()),
        _ if is_call(item) => Kind::Call,
        _ => Kind::Opaque,
    }
}

/// A message's first string of text.
pub(super) fn text_of(item: Json<'_>) -> Json<'_> {
    match item.get("content") {
        text if text.is_string() => text,
        parts if item.get("role").is_set() => parts.first().get("text").or(parts.first().get("refusal")),
        parts => parts.absent(),
    }
}

pub(super) fn name_of(call: Json<'_>) -> Json<'_> {
    call.get("name").or(call.get("type"))
}

pub(super) fn arguments_of(call: Json<'_>) -> Json<'_> {
    call.get("arguments").or(call.get("input")).or(call.get("action"))
}

pub(super) fn read<'d>(response: Json<'_>, items: impl Iterator<Item = Json<'d>>, setup: &Setup) -> Reply {
    let items: Vec<_> = items.collect();
    // An unstored response's reasoning can be replayed only if it came with its content. Without the
    // reasoning, the items after it must go without the ids that tie them to it.
    let is_lost = |item: &Json<'_>| {
        !setup.stored
            && item.get("type").is("reasoning")
            && item.get("encrypted_content").is_blank()
            && item.get("content").is_blank()
    };
    let keeps_ids = !items.iter().any(is_lost);
    let replayed =
        |item: Json<'_>| Object::of(item).keeping(|key, value| value != "null" && (keeps_ids || key != "id"));

    let part = |item: &Json<'_>| {
        let mut part = Part {
            kind: kind_of(*item, setup),
            item_id: item.get("id").text().into_owned(),
            ..Part::default()
        };
        match part.kind {
            Kind::Call | Kind::OurCall => {
                part.call_id = item.get("call_id").text().into_owned();
                part.name = name_of(*item).text().into_owned();
                part.text = arguments(arguments_of(*item)).into_owned();
            }
            Kind::Text => part.text = text_of(*item).text().into_owned(),
            _ if item.get("type").is("compaction") => {
                part.text = item.get("encrypted_content").text().into_owned()
            }
            _ => {}
        }
        match part.kind {
            Kind::OurCall => {
                part.extra = replayed(*item)
                    .keeping(|key, _| !matches!(key, "type" | "call_id" | "name" | "arguments"))
            }
            Kind::Call => part.extra = replayed(*item).keeping(|key, _| key == "id"),
            Kind::Text => {
                part.extra = replayed(*item).keeping(|key, _| matches!(key, "id" | "phase"));
                part.raw = replayed(*item).json();
            }
            _ if is_lost(item) => {}
            _ => part.raw = replayed(*item).json(),
        }
        part
    };
    let parts = items.iter().map(part).collect();
    let response_id = Some(response.get("id").text().into_owned()).filter(|id| !id.is_empty());
    let stopped_early = response.get("status").is("incomplete");
    Reply { parts, usage: USAGE.read(response.get("usage")), response_id, stopped_early, ..Reply::default() }
}

/// The one `output` that the client gets for those of a turn's rounds.
pub(super) fn joined<'d>(outputs: impl Iterator<Item = Json<'d>>, setup: &Setup) -> String {
    let (mut joiner, mut items) = (Joiner::default(), Vec::new());
    for output in outputs {
        for item in output.items().filter(|item| kind_of(*item, setup) != Kind::OurCall) {
            let mut edits = Edits::default();
            joiner.pass(text_of(item), &mut edits);
            items.push(edits.apply_to(item));
        }
        joiner.next_round();
    }
    json::array(items)
}

/// A response repeats its request's settings. Makes them the client's again.
pub(super) fn restore_echo(response: Json<'_>, setup: &Setup, edits: &mut Edits) {
    if setup.added_tool {
        edits.retain(response.get("tools"), |tool| !tool.get("name").is(tool::NAME));
    }
    if !setup.previous_response_id.is_empty() && response.get("previous_response_id").is_string() {
        edits.replace(response.get("previous_response_id"), json::quote(&setup.previous_response_id));
    }
}

/// A finished message of our own, and its one part. `response_id` and `index` make its id unique.
pub(super) fn our_message(response_id: &str, index: usize, text: &str) -> (Object, Object) {
    let id = format!(
        "{}{}_{index}",
        crate::wire::plan_display::ITEM_ID_PREFIX,
        &blake3::hash(response_id.as_bytes()).to_hex()[..16]
    );
    let part =
        Object::default().with_text("type", "output_text").with_text("text", text).with("annotations", "[]");
    let head =
        Object::default().with_text("id", &id).with_text("type", "message").with_text("role", "assistant");
    (head.with_text("status", "completed").with("content", json::array([part.json()])), part)
}
