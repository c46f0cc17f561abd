//! A request as the upstream received it.

use std::sync::Arc;

use bytes::Bytes;
use hyper::{HeaderMap, Method};
use serde::Serialize;
use serde_json::Value;

use super::context::{self, Message};
use super::store::Input;
use super::{elements, string};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    Chat,
    Responses,
    Messages,
    Gemini,
    Ollama,
}

#[derive(Clone, Debug)]
pub struct Seen {
    pub method: Method,
    /// With the query, if there was one.
    pub path: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub(super) request: Arc<Value>,
    /// Responses only: the items as the store resolved them when the request arrived.
    pub(super) input: Input,
}

impl Seen {
    /// The API whose routes include this path; `None` for a path like `/v1/models`.
    pub fn api(&self) -> Option<Api> {
        match self.route().as_slice() {
            ["chat", "completions"] => Some(Api::Chat),
            ["responses" | "conversations", ..] => Some(Api::Responses),
            ["messages", ..] => Some(Api::Messages),
            ["api", "chat"] => Some(Api::Ollama),
            _ => match self.verb()? {
                "rawPredict" | "streamRawPredict" => Some(Api::Messages),
                "generateContent" | "streamGenerateContent" | "countTokens" => Some(Api::Gemini),
                _ => None,
            },
        }
    }

    /// Whether this asks the model for a reply, as opposed to counting tokens or reading the store.
    pub fn is_model_request(&self) -> bool {
        let is_turn = matches!(
            self.route().as_slice(),
            ["chat", "completions"] | ["responses" | "messages"] | ["api", "chat"]
        );
        let has_verb_of_turn =
            self.api().is_some() && self.verb().is_some_and(|verb| verb != "countTokens");
        self.method == Method::POST && (is_turn || has_verb_of_turn)
    }

    /// Everything the model would read, stored history included.
    pub fn context(&self) -> Vec<Message> {
        match self.api() {
            Some(Api::Chat) => context::of_chat(&self.request),
            Some(Api::Responses) => context::of_responses(&self.request, &self.input.items),
            Some(Api::Messages) => context::of_messages(&self.request),
            Some(Api::Gemini) => context::of_gemini(&self.request),
            Some(Api::Ollama) => context::of_ollama(&self.request),
            None => Vec::new(),
        }
    }

    /// The text that ends the context.
    pub fn last_text(&self) -> String {
        self.context().pop().map(|message| message.text).unwrap_or_default()
    }

    /// The path's segments after `/v1`, whatever a gateway has put before that, and after Azure's own.
    pub(super) fn route(&self) -> Vec<&str> {
        let path = self.path.split_once('?').map_or(self.path.as_str(), |(path, _query)| path);
        let path = path.split_once("/v1/").map_or(path, |(_base, route)| route);
        let segments: Vec<_> = path.split('/').filter(|segment| !segment.is_empty()).collect();
        match segments.as_slice() {
            ["openai", "deployments", _, route @ ..]
            | ["openai", route @ ..]
            | ["backend-api", "codex", route @ ..]
            | route => route.to_vec(),
        }
    }

    /// What follows the model's name in one of Google's paths.
    pub(super) fn verb(&self) -> Option<&str> {
        Some(self.route().last()?.rsplit_once(':')?.1)
    }

    pub(super) fn streams(&self) -> bool {
        match self.api() {
            Some(Api::Gemini) => self.verb() == Some("streamGenerateContent"),
            Some(Api::Ollama) => self.request["stream"] != false,
            _ => self.request["stream"] == true,
        }
    }

    /// The usual four bytes a token; a script that cares states its own figures.
    pub(super) fn estimated_tokens(&self) -> u64 {
        self.body.len().div_ceil(4) as u64
    }
}

impl Seen {
    /// The body, or `Null` if it is not JSON.
    pub fn json(&self) -> Value {
        Value::clone(&self.request)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The declared tools in order, then those of any `additional_tools` item.
    pub fn tool_names(&self) -> Vec<String> {
        let additional = self.input.items.iter().filter(|item| item["type"] == "additional_tools");
        elements(&self.request["tools"])
            .iter()
            .chain(additional.flat_map(|item| elements(&item["tools"])))
            .flat_map(|tool| {
                tool.get("functionDeclarations").map_or(std::slice::from_ref(tool), elements)
            })
            .filter_map(|tool| tool.get(string(&tool["type"])).unwrap_or(tool)["name"].as_str())
            .map(str::to_owned)
            .collect()
    }
}
