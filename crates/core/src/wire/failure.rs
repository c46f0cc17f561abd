//! An error on its way to the client.

use std::time::Duration;

use bytes::Bytes;

use super::{Document, Json, Object, Setup, gemini};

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
    /// Whether the turn may try another round in this one's place. After text that is done only for an error about our
    /// tool, which the client would not have met without us.
    pub fn allows_another_round(&self, setup: &Setup) -> bool {
        match self.relayed {
            Relayed::Nothing => true,
            Relayed::Text => setup.is_our_tool_named_in(&self.body),
            Relayed::Binding => false,
        }
    }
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
    let error = Some(reply.get("error")).filter(|error| error.is_object() || error.is_string());
    error.filter(|error| !error.is_blank()).or_else(|| gemini::botched_call_of_ours(reply, setup))
}
