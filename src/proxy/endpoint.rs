//! What a route under `/v1` is to us.

use http::{HeaderMap, Method};
use percent_encoding::percent_decode_str;

use crate::{
    gateway::{Code, Problem},
    wire::{Api, Purpose},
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

impl Endpoint {
    pub fn of(method: &Method, route: &str) -> Result<Self, Problem> {
        // An upstream would resolve these, to a route that we never checked.
        let decoded = percent_decode_str(route).decode_utf8_lossy();
        if decoded.split(['/', '\\', ';']).any(|segment| segment == "..") {
            return Err(Code::BadRequest.because("the path has a `..` segment"));
        }
        let path = Vec::from_iter(segments(&decoded));
        let is_post = method == Method::POST;
        let mut model_routes = Api::ALL.iter().flat_map(|api| api.facts().model_routes);
        if is_post && let Some((_, purpose)) = model_routes.find(|(route, _)| *route == path) {
            return Ok(Self::Model(*purpose));
        }
        Ok(match (is_post, &path[..]) {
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
    let decoded = percent_decode_str(route).decode_utf8_lossy();
    let root = segments(&decoded).next().unwrap_or_default();
    match Api::ALL.iter().find(|api| api.facts().route_roots.contains(&root)) {
        Some(api) => *api,
        None if headers.contains_key("anthropic-version") || headers.contains_key("x-api-key") => {
            Api::Messages
        }
        None => Api::Chat,
    }
}

fn segments(route: &str) -> impl Iterator<Item = &str> {
    route.split('/').filter(|segment| !matches!(*segment, "" | "."))
}
