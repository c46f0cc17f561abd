use super::{Answer, Event, Finish, append, call, error_of};
use crate::support::{Value, elements, json, string};

pub(super) fn assemble(events: &[Event], answer: &mut Answer) -> Value {
    let (mut reply, mut message, mut calls) = (json!({}), json!({"role": "assistant"}), Vec::new());
    for Event { data: chunk, .. } in events {
        answer.require(chunk.is_object(), "a line is not a JSON object");
        answer.require(reply["done"] != true, "a chunk after the finish");
        if !chunk["error"].is_null() {
            answer.error = Some(error_of(chunk));
        } else if chunk.is_object() {
            reply = chunk.clone();
        }
        for key in
            ["content", "thinking"].into_iter().filter(|key| chunk["message"][key].is_string())
        {
            append(&mut message[key], &chunk["message"][key]);
        }
        calls.extend_from_slice(elements(&chunk["message"]["tool_calls"]));
    }
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    reply["message"] = message;
    reply
}

pub(super) fn read(reply: &Value, answer: &mut Answer) {
    let message = &reply["message"];
    answer.text = string(&message["content"]).to_owned();
    answer.reasoning = string(&message["thinking"]).to_owned();
    let functions = elements(&message["tool_calls"]).iter().map(|it| &it["function"]);
    answer.calls = functions.map(|it| call(&it["name"], &it["name"], &it["arguments"])).collect();
    answer.read_usage(reply, "prompt_eval_count", "eval_count");
    answer.finish = match reply["done_reason"].as_str() {
        _ if reply["done"] != true => Finish::Missing,
        Some("length") => Finish::OutOfTokens,
        _ if answer.calls.is_empty() => Finish::Stop,
        _ => Finish::Calls,
    };
}
