//! Ollama's `/api/chat`.

use bytes::Bytes;
use serde_json::{Value, json};

use super::{call_id, deltas, model, object_of, tokens};
use crate::reply::Part;
use crate::{Reply, Seen, elements, string};

pub(super) fn response(seen: &Seen, reply: &Reply) -> Value {
    let pieces = pieces(reply);
    let mut message = json!({});
    for key in ["content", "thinking"] {
        let text: String = pieces.iter().map(|piece| string(&piece[key])).collect();
        if !text.is_empty() {
            message[key] = text.into();
        }
    }
    if reply.has_calls() {
        message["tool_calls"] =
            pieces.iter().flat_map(|piece| elements(&piece["tool_calls"])).cloned().collect();
    }
    last_chunk(seen, reply, message)
}

pub(super) fn lines(seen: &Seen, reply: &Reply) -> Vec<Bytes> {
    let chunks = pieces(reply).into_iter().map(|piece| chunk(seen, piece));
    chunks
        .chain([last_chunk(seen, reply, json!({}))])
        .map(|chunk| format!("{chunk}\n").into())
        .collect()
}

fn pieces(reply: &Reply) -> Vec<Value> {
    let (mut all, mut index) = (Vec::new(), 0);
    for part in &reply.parts {
        match part {
            Part::Reasoning(text) => {
                all.extend(deltas(text).iter().map(|piece| json!({"thinking": piece})))
            }
            Part::Text(text) => {
                all.extend(deltas(text).iter().map(|piece| json!({"content": piece})))
            }
            Part::Call { name, arguments, id } => {
                let function =
                    json!({"index": index, "name": name, "arguments": object_of(arguments)});
                all.push(
                    json!({"tool_calls": [{"id": call_id(id, "call_"), "function": function}]}),
                );
                index += 1;
            }
        }
    }
    all
}

fn chunk(seen: &Seen, mut message: Value) -> Value {
    message["role"] = "assistant".into();
    message["content"] = string(&message["content"]).into();
    json!({"model": model(seen), "created_at": "2026-01-01T00:00:00Z", "message": message, "done": false})
}

fn last_chunk(seen: &Seen, reply: &Reply, message: Value) -> Value {
    let (mut chunk, (prompt, completion)) = (chunk(seen, message), tokens(seen, reply));
    chunk["done"] = true.into();
    chunk["done_reason"] = if reply.out_of_tokens { "length" } else { "stop" }.into();
    chunk["prompt_eval_count"] = prompt.into();
    chunk["eval_count"] = completion.into();
    chunk
}
