//! Reads a response object and its output items.

use super::{
    Responses, USAGE,
    item::{arguments_of, call_id_of, is_for_program, is_ours, kinds_of, name_of, text_of},
};
use crate::wire::{
    Dialect, Document, Edits, Finish, Json, Kind, Object, Part, Reply, Setup,
    entry::text_or_json,
    json,
    text::{BLANK_LINE, Cuts, call_from_markup, lift, shift_citations},
    whole::{joined_parts, replace_items},
};

pub(super) fn read<'d>(
    response: Json<'_>,
    items: impl Iterator<Item = Json<'d>>,
    setup: &Setup,
) -> Reply {
    let items: Vec<_> = items.collect();
    // Without its reasoning, the items after it must go without the ids that tie them to it.
    let keeps_ids = !items.iter().any(|item| is_lost(*item, setup));
    let mut reply = Reply {
        usage: USAGE.read(response.get("usage")),
        response_id: Some(response.get("id").text().into_owned()).filter(|id| !id.is_empty()),
        finish: finish_of(response),
        ..Reply::default()
    };
    for (item, kind) in items.iter().zip(kinds_of(&items, setup)) {
        reply.hosted_calls +=
            u64::from(kind == Kind::Opaque && item.get("type").text().ends_with("_call"));
        reply.awaits_program |= kind == Kind::Call && is_for_program(*item);
        reply.parts.push(part(*item, kind, keeps_ids, setup));
    }
    reply
}

pub(super) fn finish_of(response: Json<'_>) -> Finish {
    let reason = response.get("incomplete_details").get("reason");
    if !response.get("status").is("incomplete") {
        Finish::Chosen
    } else if reason.is("max_output_tokens") || !reason.is_set() {
        Finish::OutOfTokens
    } else {
        Finish::Interrupted
    }
}

fn part(item: Json<'_>, kind: Kind, keeps_id: bool, setup: &Setup) -> Part {
    let replayed =
        || Object::of(item).keeping(|key, value| value != "null" && (keeps_id || key != "id"));
    let mut part = Part { kind, item_id: item.get("id").text().into_owned(), ..Part::default() };
    match kind {
        Kind::Call | Kind::OurCall => {
            part.call_id = call_id_of(item).text().into_owned();
            part.name = name_of(item).text().into_owned();
            part.text = text_or_json(arguments_of(item)).into_owned();
            let is_extra = |key: &str| match kind {
                Kind::OurCall => !matches!(key, "type" | "call_id" | "name" | "arguments"),
                _ => key == "id",
            };
            part.extra = replayed().keeping(|key, _| is_extra(key));
        }
        Kind::Text => {
            part.text = text_of(item).text().into_owned();
            part.extra = replayed().keeping(|key, _| matches!(key, "id" | "phase"));
            if !is_blank_message(item) {
                part.raw = replayed().json();
            }
        }
        Kind::Opaque | Kind::Reference => {
            if item.get("type").is("compaction") {
                part.text = item.get("encrypted_content").text().into_owned();
            }
            if !is_lost(item, setup) {
                part.raw = replayed().json();
            }
        }
    }
    part
}

/// An unstored response's reasoning can be replayed only if it came with its content.
fn is_lost(item: Json<'_>, setup: &Setup) -> bool {
    !setup.stored
        && item.get("type").is("reasoning")
        && item.get("encrypted_content").is_blank()
        && item.get("content").is_blank()
}

pub(super) fn is_blank_message(message: Json<'_>) -> bool {
    let is_blank = |text: Json<'_>| text.is_string() && text.text().trim().is_empty();
    let content = message.get("content");
    is_blank(content)
        || (content.is_array() && content.items().all(|part| is_blank(part.get("text"))))
}

/// Takes echoes, and the calls of ours that are written as markup, out of a message's parts. Gives the calls as items.
pub(super) fn lift_calls<'d>(
    parts: impl Iterator<Item = Json<'d>>,
    setup: &Setup,
    edits: &mut Edits,
) -> Vec<String> {
    let mut calls = Vec::new();
    for part in parts {
        if let Some(lifted) = lift(&part.get("text").text(), setup) {
            edits.replace(part.get("text"), json::quote(&lifted.text));
            // These would spell the call out.
            edits.replace(part.get("logprobs"), "[]");
            shift_citations_of(part, &lifted.cuts, 0, edits);
            calls.extend(
                lifted.calls.into_iter().map(|call| Responses.our_call(&call_from_markup(call))),
            );
        }
    }
    calls
}

/// Puts each call of ours that the model wrote as markup after its message, and takes out its echoes.
pub(super) fn lift_from_items(list: Json<'_>, setup: &Setup, edits: &mut Edits) {
    replace_items(list, edits, |item| {
        let mut within = Edits::default();
        let role = item.get("role");
        let is_models = item.get("type").is("message") && (role.is("assistant") || !role.is_set());
        let parts = item.get("content").items().filter(|_| is_models);
        let mut items = lift_calls(parts, setup, &mut within);
        if within.is_empty() {
            return None;
        }
        let rest = within.apply_to(item);
        if !Document::parse(rest.clone()).is_ok_and(|rest| is_blank_message(rest.root())) {
            items.insert(0, rest);
        }
        Some(items)
    });
}

/// The one `output` that the client gets for those of a turn's rounds.
pub(super) fn joined<'d>(outputs: impl Iterator<Item = Json<'d>>, setup: &Setup) -> String {
    let rounds = outputs.map(|output| output.items().filter(|item| !is_ours(*item, setup)));
    json::array(joined_parts(rounds, |item, joiner, edits| {
        if item.get("type").is("message") && joiner.pass(text_of(item), edits) {
            shift_for_blank_line(item.get("content").first(), edits);
        }
    }))
}

/// For a content part whose text has been given a blank line before it.
pub(super) fn shift_for_blank_line(part: Json<'_>, edits: &mut Edits) {
    shift_citations_of(part, Cuts::NONE, BLANK_LINE.len(), edits);
}

pub(super) fn shift_citations_of(part: Json<'_>, cuts: &Cuts, chars: usize, edits: &mut Edits) {
    for annotation in part.get("annotations").items() {
        shift_citations(annotation, cuts, chars, edits);
    }
}

/// A response repeats its request's settings. Makes them the client's again.
pub(super) fn restore_echo(response: Json<'_>, setup: &Setup, edits: &mut Edits) {
    for (key, limit) in setup.limits.members() {
        if response.get(key).number() < limit.parse().ok() && response.get(key).is_set() {
            edits.replace(response.get(key), limit);
        }
    }
    if setup.added_tool {
        edits.retain(response.get("tools"), |tool| !tool.get("name").is(setup.tool_name()));
    }
    if !setup.previous_response_id.is_empty() && response.get("previous_response_id").is_string() {
        edits.replace(
            response.get("previous_response_id"),
            json::quote(&setup.previous_response_id),
        );
    }
}

/// A finished message of our own, and its one part. `response_id` and `index` make its id unique.
pub(super) fn our_message(response_id: &str, index: usize, text: &str) -> (Object, Object) {
    let id = format!(
        "{}{}_{index}",
        crate::wire::plan_display::ITEM_ID_PREFIX,
        &blake3::hash(response_id.as_bytes()).to_hex()[..16]
    );
    let part = Object::default()
        .with_text("type", "output_text")
        .with_text("text", text)
        .with("annotations", "[]");
    let head = Object::default()
        .with_text("id", &id)
        .with_text("type", "message")
        .with_text("role", "assistant");
    (head.with_text("status", "completed").with("content", json::array([part.json()])), part)
}
