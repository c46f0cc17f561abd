//! What a route under `/v1` is to us.

use http::{HeaderMap, Method};
use percent_encoding::percent_decode_str;

use crate::{
    gateway::{Code, Problem},
    wire::Api,
};

pub(super) enum Endpoint {
    /// Takes a conversation.
    Model(Purpose),
    StoredResponse {
        id: String,
        rest: String,
    },
    NewConversation,
    Conversation {
        id: String,
    },
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    Turn,
    /// Rewritten as a turn would be, but changes nothing.
    Count,
    Compact,
}

impl Endpoint {
    pub fn of(method: &Method, route: &str) -> Result<Self, Problem> {
        // An upstream would resolve these, to a route that we never checked.
        let decoded = percent_decode_str(route).decode_utf8_lossy();
        if decoded.split(['/', '\\', ';']).any(|segment| segment == "..") {
            return Err(Code::BadRequest.because("the path has a `..` segment"));
        }
        Ok(match (method == Method::POST, &Vec::from_iter(segments(&decoded))[..]) {
            (true, ["chat", "completions"] | ["responses" | "messages"]) => Self::Model(Purpose::Turn),
            (true, ["responses", "input_tokens"] | ["messages", "count_tokens"]) => {
                Self::Model(Purpose::Count)
            }
            (true, ["responses", "compact"]) => Self::Model(Purpose::Compact),
            (_, ["responses", id, ..]) => Self::StoredResponse {
                id: (*id).into(),
                rest: segments(route).skip(2).flat_map(|segment| ["/", segment]).collect(),
            },
            (true, ["conversations"]) => Self::NewConversation,
            (_, ["conversations", id, ..]) => Self::Conversation { id: (*id).into() },
            _ => Self::Other,
        })
    }

    pub fn runs_model(&self) -> bool {
        matches!(self, Self::Model(Purpose::Turn | Purpose::Compact))
    }
}

/// The API that a route belongs to. For one that both vendors have, such as `/models`, the headers tell.
pub fn api_of(route: &str, headers: &HeaderMap) -> Api {
    match segments(&percent_decode_str(route).decode_utf8_lossy()).next() {
        Some("chat") => Api::Chat,
        Some("responses" | "conversations") => Api::Responses,
        Some("messages") => Api::Messages,
        _ if headers.contains_key("anthropic-version") || headers.contains_key("x-api-key") => Api::Messages,
        _ => Api::Chat,
    }
}

fn segments(route: &str) -> impl Iterator<Item = &str> {
    route.split('/').filter(|segment| !matches!(*segment, "" | "."))
}
