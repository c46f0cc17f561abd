//! An error on its way to the client.

use std::{collections::HashSet, time::Duration};

use bytes::Bytes;

use super::{Document, Json, Object, Setup, splice::words_of_error};

const MALFORMED_CALL: &str = "MALFORMED_FUNCTION_CALL";
/// What servers and their parsers say of a call that they cannot read.
const OF_A_CALL: [&str; 9] = [
    "tool",
    "function",
    "pars",
    "syntax",
    "json",
    "xml",
    "invalid character",
    "unexpected end",
    "unexpected eof",
];

/// An error, before it is given an API's shape.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Failure {
    pub status: u16,
    pub code: String,
    pub message: String,
    /// The upstream's own error object. It is empty for an error of ours.
    pub original: Object,
}

/// The error that the upstream ended a streamed round with.
pub struct ErrorEvent {
    pub body: Bytes,
    pub relayed: Relayed,
}

/// What the client has got of a round.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Relayed {
    Nothing,
    /// Only words, which the splicer can close and another round can follow.
    Text,
    /// Something that the client would act on or send back, such as a call or signed reasoning.
    Binding,
}

impl Relayed {
    pub(super) fn of(has_binding: bool, has_text: bool) -> Self {
        match (has_binding, has_text) {
            (true, _) => Self::Binding,
            (false, true) => Self::Text,
            (false, false) => Self::Nothing,
        }
    }
}

impl ErrorEvent {
    /// Whether the turn may try another round in this one's place. After text that is done only for an error that the
    /// client might not have met without us.
    pub fn allows_another_round(&self, setup: &Setup) -> bool {
        match self.relayed {
            Relayed::Nothing => true,
            Relayed::Text => setup.may_be_about_our_call(&self.body),
            Relayed::Binding => false,
        }
    }
}

impl Setup {
    /// Whether `error` may be about a call of ours that the server could not parse. It need not name a tool: Ollama
    /// passes on its parser's bare words. One that names only a tool of the client's is about that.
    pub fn may_be_about_our_call(&self, error: &Bytes) -> bool {
        if self.is_our_tool_named_in(error) {
            return true;
        }
        let failure = Failure::from_upstream(200, error.clone());
        let said = match failure.original.get("finishMessage") {
            Some(message) => message,
            None => &failure.message,
        };
        let text = format!("{} {said}", failure.code).to_lowercase();
        let is_of_call = failure.original.is_empty()
            || memchr::memmem::find(error, MALFORMED_CALL.as_bytes()).is_some()
            || OF_A_CALL.iter().any(|word| text.contains(word));
        // Our items may say anything, such as the name of a tool.
        self.knows_tool()
            && is_of_call
            && (text.contains("todos") || !self.names_clients_tool(said))
    }

    fn names_clients_tool(&self, text: &str) -> bool {
        let Ok(request) = Document::parse(self.request.clone()) else { return false };
        let words: HashSet<_> = words_of_error(text).collect();
        declares_any(request.root().get("tools"), &words)
    }
}

/// The document's depth limit bounds this.
fn declares_any(tools: Json<'_>, names: &HashSet<&str>) -> bool {
    let members =
        tools.pick(["function", "functionDeclarations", "function_declarations", "tools"]);
    names.contains(&*tools.get("name").text())
        || tools.items().chain(members).any(|inner| inner.exists() && declares_any(inner, names))
}

impl Failure {
    /// An upstream's error reply, for a client whose stream has already begun. It may have come within a 200.
    pub fn from_upstream(status: u16, body: Bytes) -> Self {
        let mut failure = Self {
            status: if status < 400 { 502 } else { status },
            code: "plantail_upstream_error".into(),
            message: format!("the upstream answered with status {status}"),
            original: Object::default(),
        };
        if let Ok(document) = Document::parse(body) {
            // Gemini puts it in an array when that is how it streams, and Ollama's is only a string.
            let body = document.root().first().or(document.root());
            let error = body.get("error").or(body);
            if error.is_string() {
                failure.message = error.text().into_owned();
            } else if error.is_object() {
                failure.original = Object::of(error);
            }
            for (field, value) in [(&mut failure.code, "code"), (&mut failure.message, "message")] {
                if error.get(value).is_string() {
                    *field = error.get(value).text().into_owned();
                }
            }
        }
        failure
    }

    /// The pause that an error asks for in a `RetryInfo`. Google sends no `Retry-After`.
    pub fn pause_asked_in(body: &Bytes) -> Option<Duration> {
        let document = Document::parse(body.clone()).ok()?;
        let details = document.root().first().or(document.root()).get("error").get("details");
        let delay =
            details.items().map(|detail| detail.get("retryDelay")).find(|it| it.is_string())?;
        Duration::try_from_secs_f64(delay.text().strip_suffix('s')?.parse().ok()?).ok()
    }

    /// The body of an error on OpenAI's APIs.
    pub(super) fn openai_body(&self) -> String {
        let kind = if self.status < 500 { "invalid_request_error" } else { "server_error" };
        let error = Object::default()
            .with_text("message", &self.message)
            .with_text("type", kind)
            .with("param", "null")
            .with_text("code", &self.code);
        Object::default().with("error", error.json()).json()
    }
}

/// The error in a reply whose status said that all was well.
pub fn error_within<'d>(reply: Json<'d>, setup: &Setup) -> Option<Json<'d>> {
    stated_error(reply).or_else(|| botched_call(reply, setup))
}

pub(super) fn stated_error(reply: Json<'_>) -> Option<Json<'_>> {
    let error = Some(reply.get("error")).filter(|error| error.is_object() || error.is_string());
    error.filter(|error| !error.is_blank())
}

/// The candidate or the choice that Gemini finished because it could not parse a call, if that may have been ours.
pub(super) fn botched_call<'d>(reply: Json<'d>, setup: &Setup) -> Option<Json<'d>> {
    let [candidates, choices] = reply.pick(["candidates", "choices"]);
    let first = candidates.or(choices).first();
    let [reason, chat_reason] = first.pick(["finishReason", "finish_reason"]);
    let is_ours = || setup.may_be_about_our_call(&Bytes::copy_from_slice(first.bytes()));
    (reason.or(chat_reason).text().ends_with(MALFORMED_CALL) && is_ours()).then_some(first)
}
