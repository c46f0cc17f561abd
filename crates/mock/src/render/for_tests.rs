//! Rendering with no server, for tests and benchmarks that feed a parser directly.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use hyper::{HeaderMap, Method};
use serde_json::Value;

use super::for_request;
use crate::store::Input;
use crate::{Api, Reply, Seen};

impl Reply {
    /// The events, or the one body, that an upstream would send for `request`. Its `stream` counts on Gemini too.
    pub fn render(self, api: Api, request: &Value) -> Vec<Bytes> {
        let streams = request["stream"] == true;
        let path = match api {
            Api::Chat => "/v1/chat/completions",
            Api::Responses => "/v1/responses",
            Api::Messages => "/v1/messages",
            Api::Gemini if streams => "/v1beta/models/scripted:streamGenerateContent?alt=sse",
            Api::Gemini => "/v1beta/models/scripted:generateContent",
            Api::Ollama => "/api/chat",
        };
        let seen = Seen {
            method: Method::POST,
            path: path.into(),
            headers: HeaderMap::new(),
            body: request.to_string().into(),
            request: Arc::new(request.clone()),
            input: Input::default(),
        };
        for_request(&seen, self, &Mutex::default()).body
    }
}
