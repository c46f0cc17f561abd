use super::{Answer, Event, Finish, append, call, text_of};
use crate::support::{Value, elements, json, string};

pub(super) fn assemble(events: &[Event], answer: &mut Answer) -> Value {
    let mut reply = json!({"choices": []});
    let mut ended = false;
    for Event { data: chunk, .. } in events {
        answer.require(!ended, "an event after the end marker");
        ended |= chunk == "[DONE]";
        answer.require(ended || chunk.is_object(), "an event is not a JSON object");
        if !chunk["error"].is_null() {
            answer.error = Some(chunk["error"].clone());
        }
        if !string(&chunk["id"]).is_empty() {
            answer.require(reply["id"].is_null() || reply["id"] == chunk["id"], "the id changed");
            reply["id"] = chunk["id"].clone();
        }
        if chunk["usage"].is_object() {
            reply["usage"] = chunk["usage"].clone();
        }
        let choices = reply["choices"].as_array_mut().unwrap();
        for piece in elements(&chunk["choices"]) {
            let index = piece["index"].as_u64().unwrap_or(0) as usize;
            choices.resize(choices.len().max(index + 1), json!({"message": {"tool_calls": []}}));
            add(&mut choices[index], piece, answer);
        }
    }
    answer.require(ended || answer.error.is_some(), "no end marker");
    reply
}

fn add(choice: &mut Value, piece: &Value, answer: &mut Answer) {
    let (delta, was_finished) = (&piece["delta"], !choice["finish_reason"].is_null());
    if !string(&piece["finish_reason"]).is_empty() {
        answer.require(!was_finished, "a second finish");
        choice["finish_reason"] = piece["finish_reason"].clone();
    }
    let text = text_of(&delta["content"]);
    let says_more = !text.is_empty() || !elements(&delta["tool_calls"]).is_empty();
    answer.require(!was_finished || !says_more, "content after the finish");

    let message = &mut choice["message"];
    if !text.is_empty() {
        append(&mut message["content"], &text.into());
    }
    for key in ["role", "reasoning_content", "reasoning"] {
        append(&mut message[key], &delta[key]);
    }
    let calls = message["tool_calls"].as_array_mut().unwrap();
    for fragment in elements(&delta["tool_calls"]) {
        // The index is a position in the list, and repeated strings are concatenated.
        let index = fragment["index"].as_u64().map(|index| index as usize);
        answer.require(
            index.is_some_and(|index| index <= calls.len()),
            "call indices are not 0, 1, 2...",
        );
        let is_new = !string(&fragment["function"]["name"]).is_empty();
        let guess = calls.len().saturating_sub(usize::from(!is_new));
        let index =
            index.filter(|index| *index < calls.len() || is_new).unwrap_or(guess).min(calls.len());
        if index == calls.len() {
            calls.push(json!({"type": "function"}));
        }
        answer.require(
            string(&calls[index]["id"]).is_empty() || string(&fragment["id"]).is_empty(),
            "a repeated call id",
        );
        append(&mut calls[index]["id"], &fragment["id"]);
        for key in ["name", "arguments"] {
            append(&mut calls[index]["function"][key], &fragment["function"][key]);
        }
    }
}

pub(super) fn read(reply: &Value, answer: &mut Answer) {
    let message = &reply["choices"][0]["message"];
    answer
        .require(answer.error.is_some() || message["role"] == "assistant", "not exactly one role");
    answer.text = text_of(&message["content"]);
    answer.reasoning =
        [string(&message["reasoning_content"]), string(&message["reasoning"])].concat();
    let read_call =
        |it: &Value| call(&it["id"], &it["function"]["name"], &it["function"]["arguments"]);
    answer.calls = elements(&message["tool_calls"]).iter().map(read_call).collect();
    answer.read_usage(&reply["usage"], "prompt_tokens", "completion_tokens");
    answer.finish = match reply["choices"][0]["finish_reason"].as_str() {
        None => Finish::Missing,
        Some("stop") => Finish::Stop,
        Some("tool_calls") => Finish::Calls,
        Some("length") => Finish::OutOfTokens,
        Some(other) => Finish::Other(other.to_owned()),
    };
}
