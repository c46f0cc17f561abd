//! The wire formats. Each API is a [`Dialect`] that reads into, and writes from, one neutral model. No I/O.

mod chat;
mod chunked;
mod entry;
mod facts;
mod failure;
mod framing;
mod gemini;
mod hidden;
pub mod json;
mod messages;
mod ollama;
mod our_name;
mod past_calls;
pub mod plan_display;
mod question;
mod reply;
mod request;
pub mod responses;
mod rewrite;
mod spent;
mod splice;
mod text;
mod usage;
mod whole;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

pub use self::{
    entry::{Block, Entry, Role},
    facts::{Facts, Purpose},
    failure::{ErrorEvent, Failure, Relayed, error_within},
    framing::{Decoder, Encoder, Framing, StreamEvent},
    hidden::{Hidden, HiddenRound, LastRound, ToolResult},
    json::{Document, Edits, Json, Object, Pieces},
    past_calls::{PastCall, PastReplies},
    question::{Phrasing, Question},
    reply::{Finish, Kind, Part, Reply, is_reasoning},
    request::{BadRequest, Link, Request, Tool},
    rewrite::{Recitation, Rewrite},
    spent::Spent,
    splice::{Ending, Flow, Malformed, Setup, Splicer},
    usage::Usage,
};
use crate::plan::tool::Wording;

// To add an API, add it here. The compiler then asks for its dialect, and for how its upstream is called.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::VariantArray,
    schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Api {
    Chat,
    Responses,
    Messages,
    Gemini,
    Ollama,
}

impl Api {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    pub fn dialect(self) -> &'static dyn Dialect {
        match self {
            Self::Chat => &chat::Chat,
            Self::Responses => &responses::Responses,
            Self::Messages => &messages::Messages,
            Self::Gemini => &gemini::Gemini,
            Self::Ollama => &ollama::Ollama,
        }
    }

    pub fn facts(self) -> &'static Facts {
        self.dialect().facts()
    }

    pub fn name(self) -> &'static str {
        self.facts().name
    }
}

/// All that differs between the APIs. Strings in and out are JSON text unless they are called `text`.
///
/// No method has a default, so that a new API cannot inherit another's habits by mistake.
pub trait Dialect: Sync {
    fn facts(&self) -> &'static Facts;

    /// Why a request that the API takes has no conversation that we could add to, if that is so.
    fn reason_to_pass(&self, root: Json<'_>) -> Option<&'static str>;

    /// `root` is an object.
    fn read_request<'d>(&self, root: Json<'d>) -> Result<Request<'d>, BadRequest>;

    fn tool_definition(&self, wording: &Wording, request: &Request<'_>) -> String;

    /// A content part of a user message or a tool result.
    fn text_part(&self, text: &str) -> String;

    /// The history element for a message of the user's.
    fn user_message(&self, text: &str) -> String;

    fn model_message(&self, text: &str) -> String;

    /// A call that we put in the history. Its arguments are a JSON object.
    fn our_call(&self, call: &Part) -> String;

    fn tool_result(&self, result: &ToolResult) -> String;

    /// The history elements for one reply of the model. `message` has the fields beside its parts.
    fn reply_elements(&self, message: Object, parts: &[(Kind, String)]) -> Vec<String>;

    /// The history elements that hold rendered tool results.
    fn result_elements(&self, results: Vec<String>) -> Vec<String>;

    /// Makes `request` fit to follow hidden rounds: it gets what is left of its limits, and no token twice.
    fn carry_over(&self, request: Json<'_>, spent: &Spent, edits: &mut Edits);

    fn splicer(&self, setup: Setup) -> Box<dyn Splicer>;

    /// Filters the text of a reply that was not streamed: markup of our tool becomes real calls, and echoes go.
    fn lift_calls(&self, reply: Json<'_>, setup: &Setup, edits: &mut Edits);

    /// Reads a reply that was not streamed.
    fn read_reply(&self, reply: Json<'_>, setup: &Setup) -> Reply;

    /// The one reply that the client gets for rounds that were not streamed.
    fn merge_replies(&self, earlier: &[Document], last: &Document, setup: &Setup) -> Bytes;

    /// Adds text of our own to a reply that was not streamed.
    fn add_text(&self, reply: Json<'_>, text: &str, edits: &mut Edits);

    /// The request for a question of our own to the model of `client_request`. It is not stored.
    fn question(
        &self,
        question: &Question,
        phrasing: &Phrasing,
        client_request: Json<'_>,
    ) -> Object;

    fn error_body(&self, failure: &Failure) -> String;
}

/// A message in the form that most APIs take.
fn plain_message(role: &str, text: &str) -> String {
    Object::default().with_text("role", role).with_text("content", text).json()
}

fn typed_text(kind: &str, text: &str) -> String {
    Object::default().with_text("type", kind).with_text("text", text).json()
}

/// A content part, from a part or a bare string.
fn text_as_part(raw: &str) -> String {
    if !raw.starts_with('"') {
        return raw.to_owned();
    }
    Object::default().with_text("type", "text").with("text", raw).json()
}

/// The strings of text in `content`, which is a string or an array of parts.
fn texts(content: Json<'_>) -> impl Iterator<Item = Json<'_>> {
    std::iter::once(content)
        .chain(content.items().map(|part| part.get("text")))
        .filter(|text| text.is_string())
}
