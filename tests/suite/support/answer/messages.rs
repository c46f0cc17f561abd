use super::{Answer, Event, Finish, append, call};
use crate::support::{Value, elements, json, string};

pub(super) fn assemble(events: &[Event], answer: &mut Answer) -> Value {
    let (mut message, mut blocks) = (Value::Null, Vec::new());
    let (mut open, mut input) = (None, String::new());
    let (mut closings, mut stopped) = (0, false);
    for Event { name, data } in events {
        answer.require(data["type"] == **name, "an event's name is not its type");
        answer.require(!stopped && answer.error.is_none(), "an event after the end");
        let index = data["index"].as_u64().map(|index| index as usize);
        match name.as_str() {
            "ping" => {}
            "error" => answer.error = Some(data["error"].clone()),
            "message_start" => {
                answer.require(message.is_null(), "a second message_start");
                message = data["message"].clone();
            }
            _ if message.is_null() => answer.require(false, "an event before message_start"),
            "content_block_start" => {
                answer.require(index == Some(blocks.len()), "block indices are not 0, 1, 2...");
                answer.require(open.is_none() && closings == 0, "a block starts out of turn");
                open = Some(blocks.len());
                blocks.push(data["content_block"].clone());
            }
            "content_block_delta" | "content_block_stop" => {
                answer.require(
                    open.is_some() && index == open,
                    "an event for a block that is not open",
                );
                let Some(block) = open.map(|open| &mut blocks[open]) else { continue };
                for key in ["text", "thinking", "signature"]
                    .into_iter()
                    .filter(|key| data["delta"][key].is_string())
                {
                    append(&mut block[key], &data["delta"][key]);
                }
                input += string(&data["delta"]["partial_json"]);
                if name == "content_block_stop" {
                    if !input.is_empty() {
                        block["input"] = serde_json::from_str(&input).unwrap_or_else(|_| json!({}));
                    }
                    (open, input) = (None, String::new());
                    if data["incomplete"] == true {
                        blocks.pop();
                    }
                }
            }
            "message_delta" => {
                closings += 1;
                message["stop_reason"] = data["delta"]["stop_reason"].clone();
                if data["delta"]["container"].is_object() {
                    message["container"] = data["delta"]["container"].clone();
                }
                for (key, count) in
                    data["usage"].as_object().into_iter().flatten().filter(|(_, it)| !it.is_null())
                {
                    message["usage"][key] = count.clone();
                }
            }
            "message_stop" => stopped = true,
            _ => {}
        }
    }
    if answer.error.is_none() {
        answer.require(
            stopped && closings == 1,
            "not exactly one message_delta and one message_stop",
        );
        answer.require(open.is_none(), "a block was left open");
    }
    message["content"] = blocks.into();
    message
}

pub(super) fn read(reply: &Value, answer: &mut Answer) {
    for block in elements(&reply["content"]) {
        match string(&block["type"]) {
            "text" => answer.text += string(&block["text"]),
            "thinking" => answer.reasoning += string(&block["thinking"]),
            "tool_use" => answer.calls.push(call(&block["id"], &block["name"], &block["input"])),
            _ => {}
        }
    }
    answer.read_usage(&reply["usage"], "input_tokens", "output_tokens");
    answer.finish = match reply["stop_reason"].as_str() {
        None => Finish::Missing,
        Some("end_turn") => Finish::Stop,
        Some("tool_use") => Finish::Calls,
        Some("max_tokens") => Finish::OutOfTokens,
        Some(other) => Finish::Other(other.to_owned()),
    };
}
