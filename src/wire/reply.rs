//! What the model said, read the same way whatever its API, and what every splicer shares.

use serde::{Deserialize, Serialize};

use super::{Document, Edits, Json, Object, sse::Event};
use crate::plan::tool;

/// Goes between the texts of different rounds.
pub(super) const BLANK_LINE: &str = "\n\n";

/// Parts of one reply. Bounds the searches that follow a part from event to event.
pub(super) const MAX_PARTS: usize = 4096;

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
pub struct Said {
    pub parts: Vec<Part>,
    /// Reasoning and signatures that sit beside the parts, under the upstream's own names.
    pub fields: Object,
    pub usage: Usage,
    /// The id by which a later request can continue from this round.
    pub response_id: Option<String>,
    /// The model did not choose to stop: it ran out of tokens, or was filtered or paused.
    pub stopped_early: bool,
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub input: u64,
    pub cached: u64,
    pub output: u64,
    pub reasoning: u64,
}

/// What a splicer knows of the request.
#[derive(Clone, Debug, Default)]
pub struct Setup {
    /// False where `todo_write` is the client's own tool.
    pub hides_calls: bool,
    pub added_tool: bool,
    /// The client's tools whose names could be the start of ours.
    pub lookalikes: Vec<String>,
    pub choices: usize,
    /// Whether the upstream keeps the response, so that its items can be replayed by id.
    pub stored: bool,
    pub previous_response_id: String,
}

/// Joins the event streams of a turn's rounds into the one that the client gets.
///
/// Everything but the events that finish a round is written at once. Those wait for `next_round`,
/// which discards them, or for `finish`, so that a turn is committed before it looks complete.
pub trait Splicer: Send {
    fn event(&mut self, event: Event, out: &mut Vec<u8>) -> Result<Flow, Malformed>;
    /// No more events will come in this round.
    fn end_round(&mut self, out: &mut Vec<u8>) -> (Said, Ending);
    /// Writes text of our own, after a round in which a call of ours was hidden.
    fn say(&mut self, text: &str, out: &mut Vec<u8>);
    fn next_round(&mut self, out: &mut Vec<u8>);
    fn finish(&mut self, out: &mut Vec<u8>);
    fn fail(&mut self, failure: &Failure, out: &mut Vec<u8>);
    /// Writes an event that changes nothing, if the client is being kept waiting by hidden work.
    fn keep_alive(&mut self, out: &mut Vec<u8>);
    /// Roughly the bytes kept for this round.
    fn retained(&self) -> usize;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    More,
    RoundOver,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Complete,
    /// The upstream sent its own error event, which `finish` passes on.
    Failed,
    /// The stream stopped short.
    Cut,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(pub(super) &'static str);

pub(super) const TOO_MANY_PARTS: Malformed = Malformed("a reply has more than 4096 parts");

/// An error, before it is given an API's shape.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub status: u16,
    pub code: String,
    pub message: String,
}

impl Said {
    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Part> {
        self.parts.iter().filter(move |part| part.kind == kind)
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.of_kind(kind).next().is_some()
    }

    pub fn has_text(&self) -> bool {
        self.of_kind(Kind::Text).any(|part| !part.text.trim().is_empty())
    }
}

impl Setup {
    pub(super) fn kind_of_call(&self, name: &str) -> Kind {
        if self.hides_calls && name == tool::NAME { Kind::OurCall } else { Kind::Call }
    }
}

impl Failure {
    /// An upstream's error reply, for a client whose stream has already begun.
    pub fn from_upstream(status: u16, body: bytes::Bytes) -> Self {
        let mut failure = Self {
            status,
            code: "plantail_upstream_error".into(),
            message: format!("the upstream answered with status {status}"),
        };
        if let Ok(document) = Document::parse(body) {
            let error = document.root().get("error").or(document.root());
            for (field, value) in [(&mut failure.code, "code"), (&mut failure.message, "message")] {
                if error.get(value).is_string() {
                    *field = error.get(value).text().into_owned();
                }
            }
        }
        failure
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.cached = self.cached.saturating_add(other.cached);
        self.output = self.output.saturating_add(other.output);
        self.reasoning = self.reasoning.saturating_add(other.reasoning);
    }
}

/// Where an API keeps its counts within `usage`.
pub(super) struct UsageNames {
    pub input: &'static str,
    pub input_details: &'static str,
    pub output: &'static str,
    pub output_details: &'static str,
}

impl UsageNames {
    pub fn read(&self, usage: Json<'_>) -> Usage {
        let count = |value: Json<'_>| value.number().unwrap_or(0);
        Usage {
            input: count(usage.get(self.input)),
            cached: count(usage.get(self.input_details).get("cached_tokens")),
            output: count(usage.get(self.output)),
            reasoning: count(usage.get(self.output_details).get("reasoning_tokens")),
        }
    }

    /// Adds earlier rounds' output. Input stays the last round's, since clients read it as the context size.
    pub fn add_earlier(&self, usage: Json<'_>, earlier: Usage, edits: &mut Edits) {
        for (value, more) in [
            (usage.get(self.output), earlier.output),
            (usage.get("total_tokens"), earlier.output),
            (usage.get(self.output_details).get("reasoning_tokens"), earlier.reasoning),
        ] {
            if let Some(count) = value.number() {
                edits.replace(value, count.saturating_add(more).to_string());
            }
        }
    }

    pub fn total<'d>(&self, usages: impl Iterator<Item = Json<'d>>) -> Usage {
        usages.fold(Usage::default(), |mut total, usage| {
            total += self.read(usage);
            total
        })
    }
}

/// Puts a blank line between the texts of different rounds.
#[derive(Default)]
pub(super) struct Joiner {
    text_shown: bool,
    owed: bool,
}

impl Joiner {
    /// Call with each string of text on its way to the client. Says whether it got the blank line.
    pub fn pass(&mut self, text: Json<'_>, edits: &mut Edits) -> bool {
        if !text.is_string() || text.is_blank() {
            return false;
        }
        self.text_shown = self.text_shown || !text.text().trim().is_empty();
        if self.owed {
            edits.prepend_text(text, BLANK_LINE);
        }
        std::mem::take(&mut self.owed)
    }

    pub fn next_round(&mut self) {
        self.owed = self.text_shown;
    }
}

/// An event that is not JSON goes through as it would directly, unless it might be part of our call.
pub(super) fn pass_unreadable(event: &Event, hiding: bool, setup: &Setup) -> Result<(), Malformed> {
    match (hiding && event.mentions("{")) || (setup.hides_calls && event.mentions(tool::NAME)) {
        true => Err(Malformed("an event is not valid JSON")),
        false => Ok(()),
    }
}
