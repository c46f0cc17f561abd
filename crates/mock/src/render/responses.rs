//! OpenAI Responses.

use bytes::Bytes;
use serde_json::{Value, json};

use super::{CREATED_AT, call_id, deltas, model, named_event, tokens};
use crate::ids::random_id;
use crate::reply::Part;
use crate::store::{conversation_id, encrypted_content};
use crate::{Reply, Seen, elements, string};

pub(super) fn response(seen: &Seen, reply: &Reply) -> Value {
    let request = &*seen.request;
    let encrypted =
        elements(&request["include"]).iter().any(|field| field == "reasoning.encrypted_content");
    let output: Vec<_> = reply.parts.iter().map(|part| item(part, encrypted)).collect();
    let (input_tokens, output_tokens) = tokens(seen, reply);
    let mut response = json!({
        "id": random_id("resp_"), "object": "response", "created_at": CREATED_AT, "model": model(seen),
        "status": if reply.out_of_tokens { "incomplete" } else { "completed" },
        "incomplete_details": reply.out_of_tokens.then(|| json!({"reason": "max_output_tokens"})),
        "error": null, "output": output, "usage": usage(input_tokens, output_tokens),
    });
    for (echoed, default) in [
        ("instructions", Value::Null),
        ("previous_response_id", Value::Null),
        ("tools", json!([])),
        ("tool_choice", json!("auto")),
        ("parallel_tool_calls", json!(true)),
        ("store", json!(true)),
        ("metadata", json!({})),
    ] {
        response[echoed] =
            if request[echoed].is_null() { default } else { request[echoed].clone() };
    }
    if let Some(id) = conversation_id(request) {
        response["conversation"] = json!({"id": id});
    }
    response
}

pub(super) fn events(response: &Value) -> Vec<Bytes> {
    let blank =
        json!({"status": "in_progress", "output": [], "usage": null, "incomplete_details": null});
    let opening = with(response, blank);
    let mut events = vec![
        event("created", json!({"response": opening})),
        event("in_progress", json!({"response": opening})),
    ];
    for (index, item) in elements(&response["output"]).iter().enumerate() {
        let (start, steps) = in_pieces(item);
        events.push(event("output_item.added", json!({"output_index": index, "item": start})));
        let place = json!({"output_index": index, "item_id": item["id"]});
        events.extend(steps.iter().map(|step| with(step, place.clone())));
        events.push(event("output_item.done", json!({"output_index": index, "item": item})));
    }
    events.push(event(string(&response["status"]), json!({"response": response})));

    let numbered = |(number, mut event): (usize, Value)| {
        event["sequence_number"] = number.into();
        named_event(&event)
    };
    events.into_iter().enumerate().map(numbered).collect()
}

pub(crate) fn usage(input_tokens: u64, output_tokens: u64) -> Value {
    json!({
        "input_tokens": input_tokens, "input_tokens_details": {"cached_tokens": 0},
        "output_tokens": output_tokens, "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": input_tokens.saturating_add(output_tokens),
    })
}

fn item(part: &Part, encrypted: bool) -> Value {
    match part {
        Part::Reasoning(text) => {
            let id = random_id("rs_");
            let summary = json!([{"type": "summary_text", "text": text}]);
            let mut item = json!({"id": id, "type": "reasoning", "summary": summary});
            if encrypted {
                item["encrypted_content"] = encrypted_content(&id).into();
            }
            item
        }
        Part::Text(text) => json!({
            "id": random_id("msg_"), "type": "message", "status": "completed", "role": "assistant",
            "content": [{"type": "output_text", "text": text, "annotations": [], "logprobs": []}],
        }),
        Part::Call { name, arguments, id } => json!({
            "id": random_id("fc_"), "type": "function_call", "status": "completed",
            "call_id": call_id(id, "call_"), "name": name, "arguments": arguments,
        }),
    }
}

/// An item as it starts, and the events that complete it.
fn in_pieces(item: &Value) -> (Value, Vec<Value>) {
    match string(&item["type"]) {
        "reasoning" => {
            let place = json!({"summary_index": 0});
            let steps =
                text_part(&item["summary"][0], "reasoning_summary_part", "reasoning_summary_text");
            let steps = steps.iter().map(|step| with(step, place.clone())).collect();
            (with(item, json!({"summary": []})), steps)
        }
        "message" => {
            let place = json!({"content_index": 0, "logprobs": []});
            let steps = text_part(&item["content"][0], "content_part", "output_text");
            let steps = steps.iter().map(|step| with(step, place.clone())).collect();
            (with(item, json!({"status": "in_progress", "content": []})), steps)
        }
        _ => {
            let mut steps = delta_events("function_call_arguments", &item["arguments"]);
            let done = json!({"name": item["name"], "arguments": item["arguments"]});
            steps.push(event("function_call_arguments.done", done));
            (with(item, json!({"status": "in_progress", "arguments": ""})), steps)
        }
    }
}

fn text_part(part: &Value, part_event: &str, text_event: &str) -> Vec<Value> {
    let blank = with(part, json!({"text": ""}));
    let mut steps = vec![event(&format!("{part_event}.added"), json!({"part": blank}))];
    steps.extend(delta_events(text_event, &part["text"]));
    steps.push(event(&format!("{text_event}.done"), json!({"text": part["text"]})));
    steps.push(event(&format!("{part_event}.done"), json!({"part": part})));
    steps
}

fn delta_events(name: &str, text: &Value) -> Vec<Value> {
    let name = format!("{name}.delta");
    deltas(string(text)).iter().map(|piece| event(&name, json!({"delta": piece}))).collect()
}

fn event(name: &str, fields: Value) -> Value {
    with(&json!({"type": format!("response.{name}")}), fields)
}

/// A copy of an object with these fields set.
fn with(object: &Value, fields: Value) -> Value {
    let mut object = object.clone();
    if let (Value::Object(object), Value::Object(fields)) = (&mut object, fields) {
        object.extend(fields);
    }
    object
}
