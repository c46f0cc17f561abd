//! Replies that are not streamed.

use bytes::Bytes;

use super::{
    USAGE, calls, finish_of,
    message::{GrowingMessage, is_replayed},
    payload,
};
use crate::wire::{
    Document, Edits, Json, Kind, Object, Part, Reply, Setup,
    json::{self, Stitcher},
    text::{BLANK_LINE, Cuts, Joiner, call_from_markup, lift, shift_citations},
    text_as_part, texts,
    whole::{joined_parts, keep_earlier_members, keep_earlier_rounds},
};

pub(super) fn read(reply: Json<'_>, setup: &Setup) -> Reply {
    let mut message = GrowingMessage::default();
    message.absorb(message_of(reply));
    message.text.visible = texts(message_of(reply).get("content")).map(Json::text).collect();
    let reason = reply.get("choices").first().get("finish_reason");
    let mut read = message.into_reply(finish_of(reason));
    for call in message_of(reply).get("tool_calls").items() {
        let mut part = Part::default();
        calls::absorb(&mut part, &mut Stitcher::default(), call);
        read.parts.push(Part { kind: setup.kind_of_call(&part.name), ..part });
    }
    Reply { usage: USAGE.read(reply.get("usage")), ..read }
}

pub(super) fn lift_calls(reply: Json<'_>, setup: &Setup, edits: &mut Edits) {
    let message = message_of(reply);
    let mut written = Vec::new();
    let mut is_filtered = false;
    let (mut cuts, mut offset) = (Cuts::default(), 0);
    for piece in texts(message.get("content")) {
        let text = piece.text();
        let Some(lifted) = lift(&text, setup) else {
            offset += text.chars().count();
            continue;
        };
        edits.replace(piece, json::quote(&lifted.text));
        is_filtered = true;
        cuts.append(&lifted.cuts, offset);
        offset += lifted.text.chars().count();
        written.extend(
            lifted.calls.into_iter().map(|call| calls::render(&call_from_markup(call)).json()),
        );
    }
    if !written.is_empty() {
        written.extend(message.get("tool_calls").items().map(|call| call.raw().to_owned()));
        edits.set(message, "tool_calls", &json::array(written));
    }
    if is_filtered {
        for annotation in message.get("annotations").items() {
            shift_citations(annotation, &cuts, 0, edits);
        }
        // These would spell out what was taken.
        edits.replace(reply.get("choices").first().get("logprobs"), "null");
    }
}

/// The last round's body, without our calls and with all that the earlier rounds had for the client.
pub(super) fn merge(earlier: &[Document], last: &Document, setup: &Setup) -> Bytes {
    let mut edits = Edits::default();
    for choice in last.root().get("choices").items() {
        hide_our_calls(choice, setup, &mut edits);
    }
    let hidden = edits.apply(last.bytes());
    if earlier.is_empty() {
        return hidden;
    }
    let Ok(last) = Document::parse(hidden.clone()) else { return hidden };

    let mut edits = Edits::default();
    let choices: Vec<_> =
        earlier.iter().chain([&last]).map(|round| round.root().get("choices").first()).collect();
    let messages: Vec<_> = choices.iter().map(|choice| choice.get("message")).collect();
    let message = message_of(last.root());
    let members = [joined_content(&messages), joined_annotations(&messages)];
    for (key, value) in members.into_iter().flatten().chain(joined_others(&messages)) {
        edits.set(message, &key, &value);
    }
    if let Some(logprobs) = joined_logprobs(&choices) {
        edits.set(last.root().get("choices").first(), "logprobs", &logprobs);
    }
    let last_choice = last.root().get("choices").first();
    keep_earlier_members(
        choices[..earlier.len()].iter().copied(),
        last_choice,
        &["message", "logprobs"],
        &mut edits,
    );
    if let Some(audio) =
        messages.iter().rev().map(|message| message.get("audio")).find(|audio| audio.is_object())
    {
        edits.set(message, "audio", audio.raw());
    }
    keep_earlier_rounds(earlier, last.root(), &["choices", "usage"], &USAGE, &mut edits);
    edits.apply(last.bytes())
}

pub(super) fn message_of(reply: Json<'_>) -> Json<'_> {
    reply.get("choices").first().get("message")
}

fn hide_our_calls(choice: Json<'_>, setup: &Setup, edits: &mut Edits) {
    let calls = choice.get("message").get("tool_calls");
    let is_theirs =
        |call: Json<'_>| setup.kind_of_call(&payload(call).get("name").text()) == Kind::Call;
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

/// A key, and its value as JSON.
type Member = (String, String);

/// The content of all the rounds, unless only the last has any.
fn joined_content(messages: &[Json<'_>]) -> Option<Member> {
    let contents: Vec<_> = messages.iter().map(|message| message.get("content")).collect();
    contents.iter().rev().skip(1).find(|content| !content.is_blank())?;
    let rounds = contents.iter().filter(|content| !content.is_blank());
    let rounds = rounds
        .map(|content| content.is_string().then_some(*content).into_iter().chain(content.items()));
    let pieces = joined_parts(rounds, |piece, joiner, edits| {
        _ = joiner.pass(piece.get("text").or(piece), edits)
    });
    let content = if pieces.iter().all(|piece| piece.starts_with('"')) {
        json::concatenated(pieces.iter().map(String::as_str))
    } else {
        json::array(pieces.iter().map(|piece| text_as_part(piece)))
    };
    Some(("content".into(), content))
}

/// Every round's citations, at the places that their words have in the joined content.
fn joined_annotations(messages: &[Json<'_>]) -> Option<Member> {
    let mut joiner = Joiner::default();
    let mut offset = 0;
    let mut annotations = Vec::new();
    for message in messages {
        let text: String = texts(message.get("content")).map(Json::text).collect();
        if joiner.join(&text).len() > text.len() {
            offset += BLANK_LINE.len();
        }
        for annotation in message.get("annotations").items() {
            let mut edits = Edits::default();
            shift_citations(annotation, Cuts::NONE, offset, &mut edits);
            annotations.push(edits.apply_to(annotation));
        }
        offset += text.chars().count();
        joiner.next_round();
    }
    (!annotations.is_empty()).then(|| ("annotations".into(), json::array(annotations)))
}

/// Reasoning that is text, and lists such as `images`, each with all the rounds' in order. Signed reasoning
/// belongs to its own round's calls, so of that only the last round's stays.
fn joined_others(messages: &[Json<'_>]) -> Vec<Member> {
    let is_joined = |key: &str, value: Json<'_>| match key {
        "content" | "tool_calls" | "annotations" | "reasoning_opaque" => false,
        _ if value.is_string() => key.starts_with("reasoning"),
        _ => value.is_array() && !value.is_blank() && !is_replayed(key),
    };
    let members = messages
        .iter()
        .flat_map(|message| message.members())
        .map(|(key, value)| (key.text(), value));
    let mut keys: Vec<_> =
        members.filter(|(key, value)| is_joined(key, *value)).map(|(key, _)| key).collect();
    keys.sort();
    keys.dedup();
    let join = |key: &str| {
        let values = || messages.iter().map(|message| message.get(key));
        if values().any(Json::is_array) {
            json::array(values().flat_map(Json::items).map(Json::raw))
        } else {
            json::quote(&values().map(Json::text).collect::<String>())
        }
    };
    keys.iter().map(|key| (key.to_string(), join(key))).collect()
}

/// A round without text has no tokens for the client: those that some servers give for it spell out our call.
fn joined_logprobs(choices: &[Json<'_>]) -> Option<String> {
    let (last, earlier) = choices.split_last()?;
    let with_text =
        earlier.iter().filter(|choice| !choice.get("message").get("content").is_blank());
    let mut tokens: Vec<_> = with_text.flat_map(|choice| tokens_of_text(*choice)).collect();
    if tokens.is_empty() {
        return None;
    }
    tokens.extend(last.get("logprobs").get("content").items());
    let joined = json::array(tokens.into_iter().map(Json::raw));
    Some(Object::of(last.get("logprobs")).with("content", joined).json())
}

/// The tokens of a choice as far as its text goes.
fn tokens_of_text(choice: Json<'_>) -> impl Iterator<Item = Json<'_>> {
    let mut left = choice.get("message").get("content").text().len();
    choice.get("logprobs").get("content").items().take_while(move |token| {
        let is_within = left > 0;
        let bytes = token.get("bytes");
        let length =
            if bytes.is_array() { bytes.items().count() } else { token.get("token").text().len() };
        left = left.saturating_sub(length);
        is_within
    })
}
