//! What a script answers, in no API's terms.

use std::fmt::Display;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::delivery::{Cut, Delivery, Gate};

/// As JSON, either `{"status": 429, "body": "..."}` or
/// `{"parts": [{"reasoning": "..."}, {"text": "..."}, {"call": {"name": "...", "arguments": {}}}]}`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[must_use]
pub struct Reply {
    pub(super) parts: Vec<Part>,
    pub(super) prompt_tokens: Option<u64>,
    pub(super) completion_tokens: Option<u64>,
    pub(super) thought_signature: Option<String>,
    pub(super) out_of_tokens: bool,
    /// When set, `body` is sent as it is and nothing is rendered.
    pub(super) status: Option<u16>,
    #[serde(deserialize_with = "one_chunk")]
    pub(super) body: Vec<Bytes>,
    pub(super) headers: Vec<(String, String)>,
    #[serde(skip)]
    pub(super) delivery: Delivery,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
pub(super) enum Part {
    Reasoning(String),
    Text(String),
    Call {
        name: String,
        #[serde(deserialize_with = "json_text")]
        arguments: String,
        id: Option<String>,
    },
}

impl Reply {
    pub fn empty() -> Self {
        Self::default()
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self::empty().and_text(text)
    }

    pub fn call(name: impl Into<String>, arguments: Value) -> Self {
        Self::empty().and_call(name, arguments)
    }

    /// A call whose arguments are exactly this text, JSON or not.
    pub fn raw_call(name: impl Into<String>, arguments: impl Into<String>) -> Self {
        Self::empty().and_raw_call(name, arguments)
    }

    /// This status with this JSON body, whatever was asked.
    pub fn status(status: u16, body: impl Display) -> Self {
        Self::raw(status, &[], [body.to_string()])
    }

    /// Exactly these chunks, each counting as one event. The content type defaults to JSON.
    pub fn raw(
        status: u16,
        headers: &[(&str, &str)],
        chunks: impl IntoIterator<Item = impl Into<Bytes>>,
    ) -> Self {
        let body = chunks.into_iter().map(Into::into).collect();
        let reply = Self { status: Some(status), body, ..Self::empty() };
        headers.iter().fold(reply, |reply, (name, value)| reply.header(name, value))
    }

    pub fn and_text(mut self, text: impl Into<String>) -> Self {
        self.parts.push(Part::Text(text.into()));
        self
    }

    pub fn and_call(self, name: impl Into<String>, arguments: Value) -> Self {
        self.and_raw_call(name, arguments.to_string())
    }

    pub fn and_raw_call(mut self, name: impl Into<String>, arguments: impl Into<String>) -> Self {
        self.parts.push(Part::Call { name: name.into(), arguments: arguments.into(), id: None });
        self
    }

    /// Reasoning after the parts so far, as in interleaved thinking.
    pub fn and_reasoning(mut self, text: impl Into<String>) -> Self {
        self.parts.push(Part::Reasoning(text.into()));
        self
    }

    /// Reasoning that opens the reply.
    pub fn reasoning(mut self, text: impl Into<String>) -> Self {
        self.parts.insert(0, Part::Reasoning(text.into()));
        self
    }

    /// Fixes the id of the call just added, which is otherwise random.
    ///
    /// # Panics
    /// If the last part is not a call.
    pub fn call_id(mut self, fixed: impl Into<String>) -> Self {
        let Some(Part::Call { id, .. }) = self.parts.last_mut() else {
            panic!("`call_id` must follow a call");
        };
        *id = Some(fixed.into());
        self
    }

    /// Signs the first call as Gemini does. Chat only.
    pub fn thought_signature(mut self, signature: impl Into<String>) -> Self {
        self.thought_signature = Some(signature.into());
        self
    }

    /// As with OpenAI, a chat stream reports usage only if `stream_options.include_usage` asks.
    pub fn usage(mut self, prompt_tokens: u64, completion_tokens: u64) -> Self {
        self.prompt_tokens = Some(prompt_tokens);
        self.completion_tokens = Some(completion_tokens);
        self
    }

    /// Finishes with `length`, `incomplete` or `max_tokens`.
    pub fn out_of_tokens(mut self) -> Self {
        self.out_of_tokens = true;
        self
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Waits this long before sending the response headers.
    pub fn delayed(mut self, delay: Duration) -> Self {
        self.delivery.delay = delay;
        self
    }

    /// Waits this long between events.
    pub fn paced(mut self, pause: Duration) -> Self {
        self.delivery.pause = pause;
        self
    }

    /// Sends this many events, and the rest once the gate is released.
    pub fn held_after(mut self, events: usize, gate: &Gate) -> Self {
        self.delivery.hold = Some((events, gate.clone()));
        self
    }

    /// Sends this many events, then breaks the connection.
    pub fn broken_after(mut self, events: usize) -> Self {
        self.delivery.cut = Some((events, Cut::Broken));
        self
    }

    /// Sends this many events, then ends the HTTP body as if nothing were missing.
    pub fn ended_after(mut self, events: usize) -> Self {
        self.delivery.cut = Some((events, Cut::Clean));
        self
    }

    pub(super) fn has_calls(&self) -> bool {
        self.parts.iter().any(|part| matches!(part, Part::Call { .. }))
    }
}

/// A string stands for itself, so that a script can send text that is not JSON.
fn json_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(match Value::deserialize(deserializer)? {
        Value::String(text) => text,
        value => value.to_string(),
    })
}

fn one_chunk<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Bytes>, D::Error> {
    Ok(vec![json_text(deserializer)?.into()])
}
