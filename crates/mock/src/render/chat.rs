//! Chat Completions.

use bytes::Bytes;
use serde_json::{Value, json};

use super::{CREATED_AT, call_id, deltas, model, tokens};
use crate::ids::random_id;
use crate::reply::Part;
use crate::{Reply, Seen, string};

pub(super) fn completion(seen: &Seen, reply: &Reply) -> Value {
    let content = if reply.has_calls() { Value::Null } else { "".into() };
    let mut message = json!({"role": "assistant", "content": content, "refusal": null});
    let mut calls = Vec::new();
    for part in &reply.parts {
        match part {
            Part::Reasoning(text) => append(&mut message["reasoning_content"], text),
            Part::Text(text) => append(&mut message["content"], text),
            Part::Call { name, arguments, id } => {
                calls.push(call(reply, calls.len(), id, name, arguments))
            }
        }
    }
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    json!({
        "id": random_id("chatcmpl-"), "object": "chat.completion", "created": CREATED_AT, "model": model(seen),
        "choices": [{"index": 0, "message": message, "logprobs": null, "finish_reason": finish_reason(reply)}],
        "usage": usage(seen, reply),
    })
}

pub(super) fn events(seen: &Seen, reply: &Reply) -> Vec<Bytes> {
    let id = random_id("chatcmpl-");
    let chunk = |choices: Value| {
        json!({
            "id": id, "object": "chat.completion.chunk", "created": CREATED_AT, "model": model(seen),
            "choices": choices,
        })
    };
    let choice = |delta: Value, finish: Option<&str>| {
        chunk(json!([{"index": 0, "delta": delta, "logprobs": null, "finish_reason": finish}]))
    };

    let mut chunks: Vec<_> =
        message_deltas(reply).into_iter().map(|delta| choice(delta, None)).collect();
    chunks.push(choice(json!({}), Some(finish_reason(reply))));
    if seen.request["stream_options"]["include_usage"] == true {
        let mut last = chunk(json!([]));
        last["usage"] = usage(seen, reply);
        chunks.push(last);
    }
    let events = chunks.iter().map(|chunk| format!("data: {chunk}\n\n").into());
    events.chain([Bytes::from_static(b"data: [DONE]\n\n")]).collect()
}

fn message_deltas(reply: &Reply) -> Vec<Value> {
    let mut all = vec![json!({"role": "assistant", "content": ""})];
    let mut index = 0;
    for part in &reply.parts {
        match part {
            Part::Reasoning(text) => {
                all.extend(deltas(text).iter().map(|piece| json!({"reasoning_content": piece})));
            }
            Part::Text(text) => {
                all.extend(deltas(text).iter().map(|piece| json!({"content": piece})))
            }
            Part::Call { name, arguments, id } => {
                let mut opening = call(reply, index, id, name, "");
                opening["index"] = index.into();
                all.push(json!({"tool_calls": [opening]}));
                for piece in deltas(arguments) {
                    all.push(
                        json!({"tool_calls": [{"index": index, "function": {"arguments": piece}}]}),
                    );
                }
                index += 1;
            }
        }
    }
    all
}

fn call(reply: &Reply, index: usize, id: &Option<String>, name: &str, arguments: &str) -> Value {
    let function = json!({"name": name, "arguments": arguments});
    let mut call = json!({"id": call_id(id, "call_"), "type": "function", "function": function});
    // Gemini signs only the first of parallel calls.
    if let (0, Some(signature)) = (index, &reply.thought_signature) {
        call["extra_content"] = json!({"google": {"thought_signature": signature}});
    }
    call
}

fn append(field: &mut Value, text: &str) {
    *field = format!("{}{text}", string(field)).into();
}

fn finish_reason(reply: &Reply) -> &'static str {
    match (reply.out_of_tokens, reply.has_calls()) {
        (true, _) => "length",
        (false, true) => "tool_calls",
        (false, false) => "stop",
    }
}

fn usage(seen: &Seen, reply: &Reply) -> Value {
    let (prompt, completion) = tokens(seen, reply);
    let total = prompt.saturating_add(completion);
    json!({"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": total})
}
