//! Anthropic Messages.

use bytes::Bytes;
use serde_json::{Value, json};

use super::{call_id, deltas, model, named_event, tokens};
use crate::ids::random_id;
use crate::reply::Part;
use crate::signature::Prefix;
use crate::{Reply, Seen, elements};

pub(super) fn message(seen: &Seen, reply: &Reply) -> Value {
    let (input_tokens, output_tokens) = tokens(seen, reply);
    let stop_reason = match (reply.out_of_tokens, reply.has_calls()) {
        (true, _) => "max_tokens",
        (false, true) => "tool_use",
        (false, false) => "end_turn",
    };
    json!({
        "id": random_id("msg_"), "type": "message", "role": "assistant", "model": model(seen),
        "content": content(seen, reply), "stop_reason": stop_reason, "stop_sequence": null,
        "usage": {
            "input_tokens": input_tokens, "output_tokens": output_tokens,
            "cache_creation_input_tokens": 0, "cache_read_input_tokens": 0,
        },
    })
}

pub(super) fn events(message: &Value, reply: &Reply) -> Vec<Bytes> {
    let mut opening = message.clone();
    opening["content"] = json!([]);
    opening["stop_reason"] = Value::Null;
    opening["usage"]["output_tokens"] = 1.into();

    let mut events =
        vec![json!({"type": "message_start", "message": opening}), json!({"type": "ping"})];
    for (index, (part, block)) in reply.parts.iter().zip(elements(&message["content"])).enumerate()
    {
        let (start, deltas) = in_pieces(part, block);
        events.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
        for delta in deltas {
            events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        }
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let ending = json!({"stop_reason": message["stop_reason"], "stop_sequence": null});
    events.push(json!({"type": "message_delta", "delta": ending, "usage": message["usage"]}));
    events.push(json!({"type": "message_stop"}));
    events.iter().map(named_event).collect()
}

/// One block for each part.
fn content(seen: &Seen, reply: &Reply) -> Vec<Value> {
    let mut blocks: Vec<Value> = Vec::new();
    for part in &reply.parts {
        blocks.push(match part {
            Part::Reasoning(text) => {
                let mut prefix = Prefix::after_messages(&seen.request);
                blocks.iter().for_each(|earlier| prefix.push("assistant", earlier));
                json!({"type": "thinking", "thinking": text, "signature": prefix.sign(text)})
            }
            Part::Text(text) => json!({"type": "text", "text": text}),
            Part::Call { name, arguments, id } => {
                // Only a stream can carry arguments that are not JSON.
                let input = serde_json::from_str(arguments).unwrap_or_else(|_| json!({}));
                json!({"type": "tool_use", "id": call_id(id, "toolu_"), "name": name, "input": input})
            }
        });
    }
    blocks
}

/// A block as it starts, and the deltas that complete it.
fn in_pieces(part: &Part, block: &Value) -> (Value, Vec<Value>) {
    let pieces = |text: &str, kind: &str, field: &str| -> Vec<Value> {
        deltas(text).iter().map(|piece| json!({"type": kind, field: piece})).collect()
    };
    match part {
        Part::Reasoning(text) => {
            let mut deltas = pieces(text, "thinking_delta", "thinking");
            deltas.push(json!({"type": "signature_delta", "signature": block["signature"]}));
            (json!({"type": "thinking", "thinking": "", "signature": ""}), deltas)
        }
        Part::Text(text) => {
            (json!({"type": "text", "text": ""}), pieces(text, "text_delta", "text"))
        }
        Part::Call { name, arguments, .. } => {
            // Anthropic opens every call with a blank delta.
            let mut deltas = vec![json!({"type": "input_json_delta", "partial_json": ""})];
            deltas.extend(pieces(arguments, "input_json_delta", "partial_json"));
            (json!({"type": "tool_use", "id": block["id"], "name": name, "input": {}}), deltas)
        }
    }
}
