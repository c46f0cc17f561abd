//! What the model replied in one round, read the same way whatever its API.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{Document, Json, Object, Usage, gemini};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Text,
    /// A call to one of the client's tools.
    Call,
    OurCall,
    /// Stands for an item that the upstream stores.
    Reference,
    /// Reasoning, an image, a server's own tool: carried, never read.
    #[default]
    Opaque,
}

/// One round's reply.
#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub parts: Vec<Part>,
    /// Reasoning and signatures that sit beside the parts, under the upstream's own names.
    pub fields: Object,
    pub usage: Usage,
    /// What the upstream bills beside that for work of its own, such as a compaction.
    pub usage_apart: Usage,
    /// The id by which a later request can continue from this round.
    pub response_id: Option<String>,
    /// The reply is not over. The same request with this token gets the rest.
    pub resume_token: Option<String>,
    pub finish: Finish,
    /// Why the model declined, where that is not among the parts.
    pub refusal: String,
    /// Calls to the server's own tools.
    pub hosted_calls: u64,
    /// The id of the sandbox that those ran in, which the next request has to name.
    pub container: Option<String>,
    /// The client's calls were made by a program that runs upstream, and that program reads their results.
    pub awaits_program: bool,
    /// Something of ours was kept from the client: a call, or an echo.
    pub was_filtered: bool,
}

/// Why a round ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Finish {
    /// The model chose to stop.
    #[default]
    Chosen,
    OutOfTokens,
    /// A refusal, a filter, a pause, or anything else that the client has to know of before the work goes on.
    Interrupted,
}

#[derive(Clone, Debug, Default)]
pub struct Part {
    pub kind: Kind,
    /// The text, or a call's arguments.
    pub text: String,
    pub call_id: String,
    pub item_id: String,
    pub name: String,
    /// The part as it is replayed. Empty for calls, and for what cannot be replayed.
    pub raw: String,
    /// Fields that must go back with the part and that clients drop, such as signatures.
    pub extra: Object,
}

impl Part {
    /// Gemini's signature for the thinking that led to it, as JSON.
    pub fn signature(&self) -> Option<&str> {
        self.extra.get(gemini::SIGNATURE)
    }
}

impl Reply {
    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Part> {
        self.parts.iter().filter(move |part| part.kind == kind)
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.of_kind(kind).next().is_some()
    }

    /// On Chat, Gemini signs the message if it has no call. A call that we then make of its text needs a signature too.
    pub fn sign_written_call(&mut self) {
        let is_geminis =
            self.fields.get("extra_content").is_some_and(|it| it.contains("thought_signature"));
        let first =
            self.parts.iter_mut().find(|part| matches!(part.kind, Kind::Call | Kind::OurCall));
        if let Some(call) =
            first.filter(|call| is_geminis && call.kind == Kind::OurCall && call.extra.is_empty())
        {
            call.extra = gemini::no_signature_on_chat();
        }
    }

    pub fn has_text(&self) -> bool {
        self.of_kind(Kind::Text).any(|part| !part.text.trim().is_empty())
    }

    /// Whether a call of the server's own is still unanswered. The upstream then takes nothing but results next.
    pub fn awaits_server(&self) -> bool {
        let opaque: Vec<_> =
            self.of_kind(Kind::Opaque).map(|part| Object::parse(&part.raw)).collect();
        let is_call =
            |part: &&Object| part.get("type").is_some_and(|kind| kind.ends_with("tool_use\""));
        let is_answered =
            |call: &Object| opaque.iter().any(|part| part.get("tool_use_id") == call.get("id"));
        !opaque.iter().filter(is_call).all(is_answered)
    }

    /// Whether it has nothing but reasoning and blank text.
    pub fn is_silent(&self) -> bool {
        self.parts.iter().all(|part| match part.kind {
            Kind::Text => part.text.trim().is_empty(),
            Kind::Opaque => part.raw.is_empty() || is_reasoning(&part.raw),
            Kind::Call | Kind::OurCall | Kind::Reference => false,
        })
    }
}

pub fn is_reasoning(part: &str) -> bool {
    Document::parse(part.to_owned()).is_ok_and(|part| is_reasoning_part(part.root()))
}

pub(super) fn is_reasoning_part(part: Json<'_>) -> bool {
    let kind = type_of(part);
    kind.contains("thinking") || kind.contains("reasoning")
}

/// What kind of part it is, in the upstream's own word; empty if that cannot be told.
pub(super) fn type_of(part: Json<'_>) -> Cow<'_, str> {
    match part.get("type") {
        kind if kind.exists() => kind.text(),
        _ => gemini::type_of(part),
    }
}
