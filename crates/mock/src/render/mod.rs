//! Turns an API-neutral reply into the bytes of the API that was called.

mod chat;
mod for_tests;
mod gemini;
mod messages;
mod ollama;
pub(super) mod responses;

use std::sync::Mutex;

use bytes::Bytes;
use serde_json::{Value, json};

use super::ids::random_id;
use super::reply::Part;
use super::store::Store;
use super::{Api, Reply, Seen, lock, string};

pub(super) const MODEL: &str = "scripted";
pub(super) const CREATED_AT: u64 = 1_767_225_600;
/// About a word, as from a real model.
const DELTA_CHARS: usize = 8;
/// Longer texts get longer deltas.
const MAX_DELTAS: usize = 4_096;

/// Gives the reply its status and body, unless the script has done so itself.
pub(super) fn for_request(seen: &Seen, mut reply: Reply, store: &Mutex<Store>) -> Reply {
    if reply.status.is_some() {
        return reply;
    }
    let Some(api) = seen.api().filter(|_| seen.is_model_request()) else {
        return error(seen, 404, "no such route");
    };
    let streamed = seen.streams();
    reply.body = match api {
        Api::Chat if streamed => chat::events(seen, &reply),
        Api::Chat => whole(&chat::completion(seen, &reply)),
        Api::Gemini if streamed => gemini::events(seen, &reply),
        Api::Gemini => whole(&gemini::response(seen, &reply)),
        Api::Ollama if streamed => ollama::lines(seen, &reply),
        Api::Ollama => whole(&ollama::response(seen, &reply)),
        Api::Messages => {
            let message = messages::message(seen, &reply);
            lock(store).threads.keep(&seen.request, &message, seen.body.len());
            if streamed { messages::events(&message, &reply) } else { whole(&message) }
        }
        Api::Responses => {
            let response = responses::response(seen, &reply);
            lock(store).pair_reasoning(&response);
            if response["store"] == true && reply.pacing.cut.is_none() {
                lock(store).keep(&response, &seen.input, seen.body.len());
            }
            if streamed { responses::events(&response) } else { whole(&response) }
        }
    };
    reply.status = Some(200);
    match api {
        _ if !streamed => reply,
        Api::Gemini if !gemini::wants_events(seen) => reply,
        Api::Ollama => reply.header("content-type", "application/x-ndjson"),
        _ => reply.header("content-type", "text/event-stream; charset=utf-8"),
    }
}

/// An error in the shape of the API that was called.
pub(super) fn error(seen: &Seen, status: u16, message: &str) -> Reply {
    let kind = if status < 500 { "invalid_request_error" } else { "api_error" };
    let body = match seen.api() {
        Some(Api::Messages) => {
            let error = json!({"type": kind, "message": message});
            json!({"type": "error", "error": error, "request_id": random_id("req_")})
        }
        Some(Api::Gemini) => {
            json!({"error": {"code": status, "message": message, "status": "INVALID_ARGUMENT"}})
        }
        Some(Api::Ollama) => json!({"error": message}),
        _ => json!({"error": {"message": message, "type": kind, "param": null, "code": null}}),
    };
    Reply::status(status, body)
}

fn whole(body: &Value) -> Vec<Bytes> {
    vec![body.to_string().into()]
}

/// An SSE event named after its `type`.
fn named_event(data: &Value) -> Bytes {
    format!("event: {}\ndata: {data}\n\n", string(&data["type"])).into()
}

/// Anything longer than a character comes in at least two pieces.
fn deltas(text: &str) -> Vec<String> {
    let chars: Vec<char> = text.chars().collect();
    let size = chars.len().div_ceil(2).clamp(1, DELTA_CHARS).max(chars.len().div_ceil(MAX_DELTAS));
    chars.chunks(size).map(String::from_iter).collect()
}

fn model(seen: &Seen) -> &str {
    seen.request["model"].as_str().unwrap_or(MODEL)
}

/// Prompt and completion tokens: the script's figures, or else estimates.
fn tokens(seen: &Seen, reply: &Reply) -> (u64, u64) {
    let written = reply.parts.iter().map(|part| match part {
        Part::Reasoning(text) | Part::Text(text) | Part::Call { arguments: text, .. } => {
            text.len() as u64
        }
    });
    let prompt = reply.prompt_tokens.unwrap_or(seen.estimated_tokens());
    (prompt, reply.completion_tokens.unwrap_or(written.sum::<u64>().div_ceil(4)))
}

fn call_id(fixed: &Option<String>, prefix: &str) -> String {
    fixed.clone().unwrap_or_else(|| random_id(prefix))
}

/// On some APIs arguments can only be an object.
fn object_of(arguments: &str) -> Value {
    serde_json::from_str(arguments).ok().filter(Value::is_object).unwrap_or(json!({}))
}
