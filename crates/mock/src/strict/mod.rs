//! The requests that real upstreams refuse, by their documented rules.

mod gemini;
mod messages;
mod responses;

use std::collections::HashSet;

use super::store::Store;
use super::{Api, Role, Seen, elements, string};

/// `Err` says why the request is refused.
type Verdict = Result<(), String>;

pub(super) fn check(seen: &Seen, store: &Store) -> Verdict {
    let Some(api) = seen.api() else { return Ok(()) };
    if seen.is_model_request() && !seen.request.is_object() {
        return Err("the body is not a JSON object".into());
    }
    if let Some(reference) = &seen.input.unknown {
        return Err(format!("unknown {reference}"));
    }
    match api {
        Api::Chat => chat_replies_are_not_empty(seen)?,
        Api::Responses => responses::check(seen, store)?,
        Api::Messages => messages::check(&seen.request)?,
        Api::Gemini => gemini::check(seen)?,
        Api::Ollama => ollama_types_are_kept(seen)?,
    }
    if let Some(name) = first_repeat(seen.tool_names().iter().map(String::as_str)) {
        return Err(format!("repeated tool name '{name}'"));
    }
    calls_match_results(seen, api)
}

fn chat_replies_are_not_empty(seen: &Seen) -> Verdict {
    let empty = elements(&seen.request["messages"]).iter().position(|message| {
        message["role"] == "assistant"
            && super::context::text_of(&message["content"]).is_empty()
            && elements(&message["tool_calls"]).is_empty()
            && string(&message["refusal"]).is_empty()
            && message["function_call"].is_null()
    });
    empty.map_or(Ok(()), |index| Err(format!("messages.{index}: empty assistant message")))
}

fn ollama_types_are_kept(seen: &Seen) -> Verdict {
    let mistyped = elements(&seen.request["messages"]).iter().position(|message| {
        let mut calls = elements(&message["tool_calls"]).iter();
        !(message["content"].is_string() || message["content"].is_null())
            || calls.any(|call| !call["function"]["arguments"].is_object())
    });
    mistyped.map_or(Ok(()), |index| Err(format!("messages.{index}: cannot unmarshal")))
}

fn calls_match_results(seen: &Seen, api: Api) -> Verdict {
    let context = seen.context();
    let mut waiting: Vec<&str> = Vec::new();
    for message in &context {
        if message.role == Role::Tool {
            let id = message.call_id.as_deref().unwrap_or_default();
            let call = waiting.iter().position(|call| *call == id);
            waiting.remove(call.ok_or_else(|| format!("result without a call: '{id}'"))?);
        } else if api != Api::Responses && !waiting.is_empty() {
            // Only Responses lets other items come between a call and its result.
            break;
        }
        waiting.extend(message.calls.iter().map(|call| call.id.as_str()));
    }
    waiting.first().map_or(Ok(()), |id| Err(format!("unanswered call '{id}'")))
}

fn first_repeat<'a>(mut names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let mut earlier = HashSet::new();
    names.find(|name| !earlier.insert(*name))
}
