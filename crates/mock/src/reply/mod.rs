//! What a script answers, in no API's terms.

mod for_tests;

use std::fmt::Display;

use bytes::Bytes;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::pacing::Pacing;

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
    pub(super) pacing: Pacing,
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

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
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
