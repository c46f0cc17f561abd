//! Gemini. Calls have no ids, the first one is signed, and the last chunk has both content and the finish.

use bytes::Bytes;
use serde_json::{Value, json};

use super::{MODEL, deltas, object_of, tokens};
use crate::ids::random_id;
use crate::reply::Part;
use crate::{Reply, Seen};

pub(super) fn wants_events(seen: &Seen) -> bool {
    seen.path.contains("alt=sse")
}

pub(super) fn response(seen: &Seen, reply: &Reply) -> Value {
    chunk(seen, reply, &random_id(""), &parts(reply, |text| vec![text.to_owned()]), true)
}

pub(super) fn events(seen: &Seen, reply: &Reply) -> Vec<Bytes> {
    let (id, parts) = (random_id(""), parts(reply, deltas));
    let event = |(at, part): (usize, &Value)| {
        let is_last = at + 1 == parts.len();
        let chunk = chunk(seen, reply, &id, std::slice::from_ref(part), is_last);
        if wants_events(seen) {
            return format!("data: {chunk}\r\n\r\n").into();
        }
        format!(
            "{}{chunk:#}{}",
            if at == 0 { "[" } else { "\n,\r\n" },
            if is_last { "\n]" } else { "" }
        )
        .into()
    };
    parts.iter().enumerate().map(event).collect()
}

fn parts(reply: &Reply, pieces: impl Fn(&str) -> Vec<String>) -> Vec<Value> {
    let thinks = reply.parts.iter().any(|part| matches!(part, Part::Reasoning(_)));
    let mut signature = reply
        .thought_signature
        .clone()
        .or(thinks.then(|| [(); 5].map(|()| random_id("")).join("/")));
    let mut all = Vec::new();
    for part in &reply.parts {
        match part {
            Part::Reasoning(text) => {
                all.extend(pieces(text).iter().map(|it| json!({"text": it, "thought": true})))
            }
            Part::Text(text) => all.extend(pieces(text).iter().map(|it| json!({"text": it}))),
            Part::Call { name, arguments, id } => {
                let mut part =
                    json!({"functionCall": {"name": name, "args": object_of(arguments)}});
                if let Some(id) = id {
                    part["functionCall"]["id"] = id.as_str().into();
                }
                if let Some(signature) = signature.take() {
                    part["thoughtSignature"] = signature.into();
                }
                all.push(part);
            }
        }
    }
    // With no call to bear it, a signature comes last, on no text.
    all.extend(signature.map(|signature| json!({"text": "", "thoughtSignature": signature})));
    if all.is_empty() { vec![json!({"text": ""})] } else { all }
}

fn chunk(seen: &Seen, reply: &Reply, id: &str, parts: &[Value], is_last: bool) -> Value {
    let (prompt, completion) = tokens(seen, reply);
    let mut chunk = json!({
        "candidates": [{"content": {"parts": parts, "role": "model"}, "index": 0}],
        "usageMetadata": {"promptTokenCount": prompt, "totalTokenCount": prompt},
        "modelVersion": MODEL, "responseId": id,
    });
    if is_last {
        chunk["candidates"][0]["finishReason"] =
            if reply.out_of_tokens { "MAX_TOKENS" } else { "STOP" }.into();
        chunk["usageMetadata"]["candidatesTokenCount"] = completion.into();
        chunk["usageMetadata"]["totalTokenCount"] = prompt.saturating_add(completion).into();
    }
    chunk
}
