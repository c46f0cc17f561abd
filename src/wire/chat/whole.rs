//! Replies that are not streamed.

use bytes::Bytes;

use super::{USAGE, calls, message::Message, payload};
use crate::wire::{Document, Edits, Json, Kind, Part, Reply, Setup, json, splice::Joiner, text_as_part};

pub(super) fn read(reply: Json<'_>, setup: &Setup) -> Reply {
    let mut message = Message::default();
    message.absorb(message_of(reply));
    let (mut parts, fields) = message.finish();
    for call in message_of(reply).get("tool_calls").items() {
        let mut part = Part::default();
        calls::absorb(&mut part, call);
        parts.push(Part { kind: setup.kind_of_call(&part.name), ..part });
    }
    let stopped_early = super::is_early(reply.get("choices").first().get("finish_reason"));
    Reply { parts, fields, usage: USAGE.read(reply.get("usage")), response_id: None, stopped_early }
}

/// The last round's body, without our calls and with the earlier rounds' text, reasoning and output tokens.
pub(super) fn merge(earlier: &[Document], last: &Document, setup: &Setup) -> Bytes {
    let mut edits = Edits::default();
    for choice in last.root().get("choices").items() {
        hide_our_calls(choice, setup, &mut edits);
    }
    let hidden = edits.apply(last.bytes());
    let Some(last) =
        Some(&hidden).filter(|_| !earlier.is_empty()).and_then(|body| Document::parse(body.clone()).ok())
    else {
        return hidden;
    };

    let mut edits = Edits::default();
    let messages: Vec<_> = earlier.iter().chain([&last]).map(|round| message_of(round.root())).collect();
    let message = message_of(last.root());
    if let Some(content) = joined_content(&messages) {
        edits.set(message, "content", &content);
    }
    let mut reasoning_keys: Vec<_> = (messages.iter().flat_map(|message| message.members()))
        .filter(|(key, value)| value.is_string() && key.text().starts_with("reasoning"))
        .map(|(key, _)| key.text())
        .filter(|key| key != "reasoning_opaque")
        .collect();
    reasoning_keys.sort();
    reasoning_keys.dedup();
    for key in reasoning_keys {
        edits.set(
            message,
            &key,
            &json::quote(&messages.iter().map(|message| message.get(&key).text()).collect::<String>()),
        );
    }
    let spent = USAGE.total(earlier.iter().map(|round| round.root().get("usage")));
    USAGE.add_earlier(last.root().get("usage"), spent, &mut edits);
    edits.apply(last.bytes())
}

pub(super) fn message_of(reply: Json<'_>) -> Json<'_> {
    reply.get("choices").first().get("message")
}

fn hide_our_calls(choice: Json<'_>, setup: &Setup, edits: &mut Edits) {
    let calls = choice.get("message").get("tool_calls");
    let is_theirs = |call: Json<'_>| setup.kind_of_call(&payload(call).get("name").text()) == Kind::Call;
    if calls.items().all(is_theirs) {
        return;
    }
    if calls.items().any(is_theirs) {
        edits.retain(calls, is_theirs);
        for (index, call) in calls.items().filter(|call| is_theirs(*call)).enumerate() {
            edits.replace(call.get("index"), index.to_string());
        }
    } else {
        edits.remove(choice.get("message"), &["tool_calls"]);
        if choice.get("finish_reason").is("tool_calls") {
            edits.replace(choice.get("finish_reason"), "\"stop\"");
        }
    }
}

/// The content of all the rounds, unless only the last has any.
fn joined_content(messages: &[Json<'_>]) -> Option<String> {
    let contents: Vec<_> = messages.iter().map(|message| message.get("content")).collect();
    contents.iter().rev().skip(1).find(|content| !content.is_blank())?;
    let (mut joiner, mut pieces) = (Joiner::default(), Vec::new());
    for content in contents.iter().filter(|content| !content.is_blank()) {
        for piece in std::iter::once(*content).filter(|content| content.is_string()).chain(content.items()) {
            let mut edits = Edits::default();
            joiner.pass(piece.get("text").or(piece), &mut edits);
            pieces.push(edits.apply_to(piece));
        }
        joiner.next_round();
    }
    Some(match pieces.iter().all(|piece| piece.starts_with('"')) {
        true => format!("\"{}\"", pieces.iter().map(|piece| &piece[1..piece.len() - 1]).collect::<String>()),
        false => json::array(pieces.iter().map(|piece| text_as_part(piece))),
    })
}
