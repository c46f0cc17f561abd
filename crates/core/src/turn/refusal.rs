//! What an upstream's error says about its cause.

use bytes::Bytes;

use crate::wire::{Document, Json};

/// An error's cause is near its start.
const MAX_READ_BYTES: usize = 16 * 1024;
const MAX_WORDS: usize = 64;

/// What OpenAI says, with a 429, of one request that is over the limit of tokens a minute.
const TOO_LARGE: &str = "request too large";
/// How upstreams say that a request is too long.
const TOO_LONG: [&str; 16] = [
    TOO_LARGE,
    "too many tokens",
    "token limit",
    "context_length",
    "context length",
    "context window",
    "context size",
    "context_size",
    "context limit",
    "maximum context",
    "prompt is too long",
    "input is too long",
    "maximum prompt length",
    "input token count",
    "reduce the length",
    // Ollama, once it has dropped the user's message to make room.
    "no user query found",
];

/// Groq and Gemini check the model's calls themselves, and so does Ollama.
const OF_A_BOTCHED_CALL: [&str; 3] =
    ["tool_use_failed", "malformed_function_call", "error parsing tool call"];
/// Gemini answers 400 to a key that is wrong.
const OF_THE_KEY: [&str; 1] = ["api_key_invalid"];
const OF_TOOLS: [&str; 2] = ["tool", "function"];
/// A local server answers 500 when its chat template cannot render a history.
const OF_TEMPLATES: [&str; 2] = ["template", "jinja"];
const OF_REASONING: [&str; 2] = ["thinking", "reasoning"];
/// With one of these, an error is about reasoning in the history, and not about a setting.
const OF_HISTORY: [&str; 4] = ["block", "item", "content", "messages"];
const OF_THE_SERVER: [&str; 3] = ["server_error", "api_error", "internal"];
/// The other parts of a request that we change.
const OF_OUR_PLACES: [&str; 6] = ["message", "content", "input", "prompt", "token", "plan"];
/// The kinds of error within a reply that say nothing about the request.
const OF_THE_SERVICE: [&str; 7] =
    ["overloaded", "rate_limit", "quota", "billing", "timeout", "authentication", "permission"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    TooLong,
    /// Reasoning that does not fit the context that it is in.
    Reasoning,
    /// Something that says nothing about the next reply: a call that the model got wrong, or a fault of the
    /// server's within a reply.
    Chance,
    /// A request that has tools.
    Tools,
    /// Something in the request, which may well be what we added.
    Request,
    /// Something that we do not touch, such as the model's name or a temperature.
    Unrelated,
    /// The upstream is busy or out of order.
    Passing,
    /// Nothing that another attempt would mend.
    Lasting,
}

/// Words only choose the next rung. Whatever they say, a refused request ends as the client's own.
pub(super) fn cause_of(status: u16, body: &Bytes, request: Json<'_>) -> Cause {
    let text = lowercase(body);
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    let is_refusal = matches!(status, 400 | 403 | 404 | 422)
        || (status == 500 && (says(&OF_TOOLS) || says(&OF_TEMPLATES)));
    let is_passing = status == 429 || status >= 500;
    // Such an error may quote the call, whose items may have any words.
    if is_refusal && says(&OF_A_BOTCHED_CALL) {
        Cause::Chance
    } else if status == 413
        || ((is_refusal || status >= 500) && says(&TOO_LONG))
        || (status == 429 && says(&[TOO_LARGE]))
    {
        Cause::TooLong
    } else if !is_refusal || says(&OF_THE_KEY) {
        if is_passing { Cause::Passing } else { Cause::Lasting }
    } else if text.contains("signature") || (says(&OF_REASONING) && says(&OF_HISTORY)) {
        Cause::Reasoning
    } else if says(&OF_TOOLS) {
        Cause::Tools
    } else if is_unrelated(status, body, request) {
        Cause::Unrelated
    } else {
        Cause::Request
    }
}

/// For an error that came within a reply. It is the client's to retry, as the stream has begun.
pub(super) fn cause_within(body: &Bytes, request: Json<'_>) -> Cause {
    let stated = Document::parse(body.clone()).ok().and_then(|document| {
        let error = document.root().get("error").or(document.root());
        let numbers = error.pick(["status_code", "status", "code"]).map(Json::number);
        numbers.into_iter().flatten().find(|status| (400..600).contains(status))
    });
    let text = lowercase(body);
    let unstated = if is_of_the_service(&text) { 503 } else { 400 };
    match cause_of(stated.unwrap_or(unstated) as u16, body, request) {
        Cause::Passing if stated == Some(500) && !is_of_the_service(&text) => Cause::Chance,
        Cause::Passing => Cause::Lasting,
        // An error that is only a string has no kind, so it may be a parser's.
        Cause::Request | Cause::Unrelated
            if body.starts_with(b"\"") || OF_THE_SERVER.iter().any(|kind| text.contains(kind)) =>
        {
            Cause::Chance
        }
        cause => cause,
    }
}

/// Whether an error that seems to be passing may come of a call that the model botched, or of something else that we
/// added. A server answers 500 to that, in its parser's or its template's own words.
pub(super) fn may_be_our_doing(status: u16, body: &Bytes) -> bool {
    status == 500 && !is_of_the_service(&lowercase(body))
}

fn is_of_the_service(text: &str) -> bool {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    says(&OF_THE_SERVICE) && !says(&OF_A_BOTCHED_CALL)
}

/// Whether the error names none of the places that we change, and is of a route or names another member.
fn is_unrelated(status: u16, body: &Bytes, request: Json<'_>) -> bool {
    let text = match Document::parse(body.clone()) {
        Ok(document) => {
            let body = document.root().first().or(document.root());
            let error = body.get("error").or(body);
            let texts = [error, error.get("message"), error.get("param"), error.get("detail")]
                .map(Json::text);
            lowercase(texts.join(" ").as_bytes())
        }
        Err(_) => lowercase(body),
    };
    let mut words = text.split(|c: char| !c.is_alphanumeric() && c != '_').take(MAX_WORDS);
    !OF_OUR_PLACES.iter().any(|place| text.contains(place))
        && (matches!(status, 403 | 404) || words.any(|word| request.get(word).exists()))
}

fn lowercase(body: &[u8]) -> String {
    String::from_utf8_lossy(&body[..body.len().min(MAX_READ_BYTES)]).to_lowercase()
}
