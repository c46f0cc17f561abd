use super::{Answer, Event, Finish, call, error_of, events};
use crate::support::{Value, elements, json, string};

/// The events, and the plain JSON that may follow them. That is the only error that `@google/genai` 1 raises.
pub(super) fn with_bare_error(body: &str, answer: &mut Answer) -> Vec<Event> {
    let start = if body.starts_with('{') { Some(0) } else { body.find("\n{").map(|at| at + 1) };
    let (framed, bare) = body.split_at(start.unwrap_or(body.len()));
    answer.require(is_framed_for_go(framed), "a frame that Google's Go SDK refuses");
    let mut events = events(framed);
    answer.require(
        events.iter().all(|event| event.data["error"].is_null()),
        "an error in a data line",
    );
    if !bare.is_empty() {
        let data: Value = serde_json::from_str(bare).unwrap_or_default();
        answer.require(
            matches!(data["error"]["code"].as_u64(), Some(400..600)),
            "an error has no status",
        );
        events.push(Event { name: String::new(), data });
    }
    events
}

/// That SDK ends a frame at the first LF LF that has arrived, and only failing that at CR LF CR LF. A frame has to be
/// empty, or `data:` and JSON.
fn is_framed_for_go(mut rest: &str) -> bool {
    while !rest.is_empty() {
        let split = rest.split_once("\n\n").or_else(|| rest.split_once("\r\n\r\n"));
        let (frame, after) = split.unwrap_or((rest, ""));
        let is_json = |data| serde_json::from_str::<Value>(data).is_ok();
        if !frame.is_empty() && !frame.strip_prefix("data:").is_some_and(is_json) {
            return false;
        }
        rest = after;
    }
    true
}

pub(super) fn assemble(events: &[Event], answer: &mut Answer) -> Value {
    let (mut reply, mut parts) = (json!({}), Vec::new());
    for Event { data: chunk, .. } in events {
        answer.require(chunk.is_object(), "an event is not a JSON object");
        if !chunk["error"].is_null() {
            answer.error = Some(error_of(chunk));
            continue;
        }
        let own = elements(&chunk["candidates"][0]["content"]["parts"]);
        answer.require(!own.is_empty(), "a chunk has no part");
        answer
            .require(reply["candidates"][0]["finishReason"].is_null(), "a chunk after the finish");
        answer.require(
            reply["responseId"].is_null() || reply["responseId"] == chunk["responseId"],
            "the id changed",
        );
        parts.extend_from_slice(own);
        reply = chunk.clone();
    }
    if let Some(kept) = reply.pointer_mut("/candidates/0/content/parts") {
        *kept = parts.into();
    }
    reply
}

pub(super) fn read(reply: &Value, answer: &mut Answer) {
    let candidate = &reply["candidates"][0];
    for part in elements(&candidate["content"]["parts"]) {
        let text = if part["thought"] == true { &mut answer.reasoning } else { &mut answer.text };
        text.push_str(string(&part["text"]));
        answer
            .calls
            .extend(part.get("functionCall").map(|it| call(&it["name"], &it["name"], &it["args"])));
    }
    answer.read_usage(&reply["usageMetadata"], "promptTokenCount", "candidatesTokenCount");
    answer.finish = match candidate["finishReason"].as_str() {
        None => Finish::Missing,
        Some("STOP") if answer.calls.is_empty() => Finish::Stop,
        Some("STOP") => Finish::Calls,
        Some("MAX_TOKENS") => Finish::OutOfTokens,
        Some(other) => Finish::Other(other.to_owned()),
    };
}
