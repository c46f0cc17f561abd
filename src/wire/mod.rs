//! The wire formats. Each API is a [`Dialect`] that reads into, and writes from, one neutral model. No I/O.

mod chat;
mod edit;
mod hidden;
pub mod json;
mod messages;
mod object;
mod pieces;
mod reply;
mod request;
pub mod responses;
mod rewrite;
mod scan;
pub mod shown;
pub mod sse;
mod strings;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

pub use self::{
    edit::Edits,
    hidden::{Hidden, HiddenRound, LastRound, ToolResult},
    json::{Document, Json},
    object::Object,
    pieces::Pieces,
    reply::{Ending, Failure, Flow, Kind, Malformed, Part, Said, Setup, Splicer, Usage},
    request::{Block, Entry, Link, Request, Role, Tool},
    rewrite::{Recitation, Rewrite},
};
use crate::plan::tool::Wording;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Api {
    Chat,
    Responses,
    Messages,
}

impl Api {
    pub fn dialect(self) -> &'static dyn Dialect {
        match self {
            Self::Chat => &chat::Chat,
            Self::Responses => &responses::Responses,
            Self::Messages => &messages::Messages,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Chat => "chat",
            Self::Responses => "responses",
            Self::Messages => "messages",
        }
    }
}

/// All that differs between the APIs. Strings in and out are JSON text unless they are called `text`.
pub trait Dialect: Sync {
    /// `root` is an object. The error names what is wrong with it.
    fn read_request<'d>(&self, root: Json<'d>) -> Result<Request<'d>, &'static str>;

    fn tool_definition(&self, wording: &Wording, request: &Request<'_>) -> String;

    /// A content part of a user message or a tool result.
    fn text_part(&self, text: &str) -> String {
        Object::default().with_text("type", "text").with_text("text", text).json()
    }

    /// Our call as it is replayed. Its arguments are a JSON object.
    fn our_call(&self, call: &Part) -> String;

    fn tool_result(&self, result: &ToolResult) -> String;

    /// The history elements for one reply of the model. `message` has the fields beside its parts.
    fn reply_elements(&self, message: Object, parts: &[(Kind, String)]) -> Vec<String>;

    /// The history elements that hold rendered tool results.
    fn result_elements(&self, results: Vec<String>) -> Vec<String> {
        results
    }

    fn splicer(&self, setup: Setup) -> Box<dyn Splicer>;

    /// Reads a reply that was not streamed.
    fn read_reply(&self, reply: Json<'_>, setup: &Setup) -> Said;

    /// The one reply that the client gets for rounds that were not streamed.
    fn merge_replies(&self, earlier: &[Document], last: &Document, setup: &Setup) -> Bytes;

    /// Adds text of our own to a reply that was not streamed.
    fn add_text(&self, reply: Json<'_>, text: &str, edits: &mut Edits);

    fn error_body(&self, failure: &Failure) -> String {
        let kind = if failure.status < 500 { "invalid_request_error" } else { "server_error" };
        let error = Object::default().with_text("message", &failure.message).with_text("type", kind);
        Object::default()
            .with("error", error.with("param", "null").with_text("code", &failure.code).json())
            .json()
    }
}

/// A content part, from a part or a bare string.
fn text_as_part(raw: &str) -> String {
    match raw.starts_with('"') {
        true => Object::default().with_text("type", "text").with("text", raw).json(),
        false => raw.to_owned(),
    }
}

/// The strings of text in `content`, which is a string or an array of parts.
fn texts(content: Json<'_>) -> impl Iterator<Item = Json<'_>> {
    std::iter::once(content)
        .chain(content.items().map(|part| part.get("text")))
        .filter(|text| text.is_string())
}
