//! Replies made of given Responses items or Messages blocks, which the scripted upstream could not make up itself.

use super::{Agent, Api, Reply, TOOL, Value, elements, event, json, stream, string, todos};

pub fn id(prefix: &str) -> String {
    format!("{prefix}_Zq9{:024x}", rand::random::<u128>() >> 32)
}

pub fn text(api: Api, text: &str) -> Value {
    if api == Api::Messages {
        return json!({"type": "text", "text": text});
    }
    let content = [json!({"type": "output_text", "text": text, "annotations": []})];
    json!({"type": "message", "id": id("msg"), "role": "assistant", "status": "completed", "content": content})
}

pub fn call(api: Api, name: &str, arguments: &Value) -> Value {
    if api == Api::Messages {
        return json!({"type": "tool_use", "id": id("toolu"), "name": name, "input": arguments});
    }
    json!({"type": "function_call", "call_id": id("call"), "name": name, "arguments": arguments.to_string(), "id": id("fc")})
}

pub fn plan(api: Api, items: &[&str]) -> Value {
    call(api, TOOL, &todos(items))
}

pub fn work(api: Api) -> Value {
    call(api, "shell", &json!({}))
}

pub fn reply(agent: &Agent, items: &[Value]) -> Reply {
    reply_with(agent, items, json!({}))
}

/// `members` replace the usual ones of the message or the response.
pub fn reply_with(agent: &Agent, items: &[Value], members: Value) -> Reply {
    let usage = json!({"input_tokens": 10, "output_tokens": 5});
    let mut whole = if agent.api == Api::Messages {
        let stop_reason = if items.iter().any(|item| item["type"] == "tool_use") {
            "tool_use"
        } else {
            "end_turn"
        };
        json!({"id": id("msg"), "type": "message", "role": "assistant", "content": items, "stop_reason": stop_reason, "usage": usage})
    } else {
        json!({"id": id("resp"), "object": "response", "status": "completed", "output": items, "usage": usage})
    };
    whole.as_object_mut().unwrap().extend(members.as_object().cloned().unwrap());
    if !agent.streams {
        return Reply::status(200, whole);
    }
    let events =
        if agent.api == Api::Messages { message_events(&whole) } else { response_events(&whole) };
    stream(events.iter().map(event))
}

pub fn message_events(whole: &Value) -> Vec<Value> {
    let opening = json!({"id": whole["id"], "type": "message", "role": "assistant", "content": [], "usage": whole["usage"]});
    let mut events = vec![json!({"type": "message_start", "message": opening})];
    for (index, block) in elements(&whole["content"]).iter().enumerate() {
        let mut start = block.clone();
        let input = start.get_mut("input").map(|input| std::mem::replace(input, json!({})));
        let delta = input
            .map(|input| json!({"type": "input_json_delta", "partial_json": input.to_string()}));
        events.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
        events.extend(
            delta.map(
                |delta| json!({"type": "content_block_delta", "index": index, "delta": delta}),
            ),
        );
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let delta = json!({"stop_reason": whole["stop_reason"], "container": whole["container"]});
    events.push(json!({"type": "message_delta", "delta": delta, "usage": whole["usage"]}));
    events.push(json!({"type": "message_stop"}));
    events
}

fn response_events(whole: &Value) -> Vec<Value> {
    let opening =
        json!({"id": whole["id"], "object": "response", "status": "in_progress", "output": []});
    let mut events = vec![json!({"type": "response.created", "response": opening})];
    for (index, item) in elements(&whole["output"]).iter().enumerate() {
        let mut added = item.clone();
        if item["type"] == "message" {
            added["content"] = json!([]);
        }
        events.push(
            json!({"type": "response.output_item.added", "output_index": index, "item": added}),
        );
        if item["type"] == "message" {
            let part = &item["content"][0];
            let mut about = |kind: &str, key: &str, value: &Value| {
                events.push(json!({"type": kind, "output_index": index, "item_id": item["id"], "content_index": 0, key: value}));
            };
            about("response.output_text.delta", "delta", &part["text"]);
            for annotation in elements(&part["annotations"]) {
                about("response.output_text.annotation.added", "annotation", annotation);
            }
            about("response.content_part.done", "part", part);
        }
        events.push(
            json!({"type": "response.output_item.done", "output_index": index, "item": item}),
        );
    }
    events
        .push(json!({"type": format!("response.{}", string(&whole["status"])), "response": whole}));
    for (number, event) in events.iter_mut().enumerate() {
        event["sequence_number"] = number.into();
    }
    events
}
