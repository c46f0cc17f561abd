//! The record of a turn. It is immutable, and is kept as JSON: a new field needs a default.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Clue, Footprint, Id, Mark, Mirrored, Rung, State, TrailRecord, UserLine,
    client_reply::ReplyMarks, is_default,
};
use crate::wire::{Api, Hidden, Recitation, ToolResult};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TurnRecord {
    pub id: Id,
    pub parent: Option<Id>,
    pub course: Course,
    /// By these two, recognition finds the turn in a later request.
    pub request: RequestMarks,
    pub reply: ReplyMarks,
    pub lineage: Lineage,
    pub inserted: Insertions,
    #[serde(default)]
    pub awaited: Awaited,
    pub state: State,
    #[serde(default, skip_serializing_if = "is_default")]
    pub trail: TrailRecord,
}

/// How a request went, as the plan API tells it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Course {
    pub api: Api,
    pub recognised_by: Clue,
    pub offered_tool: bool,
    /// Where its last round stood, and the rungs that refusals took it down to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rung: Rung,
    #[serde(default, skip_serializing_if = "is_default")]
    pub steps_down: Vec<Rung>,
    /// All that its context had of ours at its end, if that was counted.
    pub footprint: Option<Footprint>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub keeper_failures: u32,
}

/// A field that is `None` is not known, and rules nothing out.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct RequestMarks {
    pub outline: Outline,
    /// How many of the model's replies came before its end. A later request with fewer has been cut.
    #[serde(default)]
    pub replies_held: usize,
    /// The part of `outline.opening` that is not the system prompt's.
    pub users_opening: Option<usize>,
    /// What kind of agent sent it, and the end of what the user had just said, if anything.
    pub client: Option<Mark>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user_line: Option<UserLine>,
    /// [`Evidence::sender`](super::Evidence::sender), kept only if the reply handed out work.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sender: Option<Mark>,
}

/// The ancestors whose insertions were still in a turn's request.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Lineage {
    /// So many from its parent back, and then those beyond turns that the client has dropped.
    pub reach: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub further: Vec<Stretch>,
    /// The recitations of earlier turns than this are not put back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recitations_from: Option<Id>,
}

/// What a turn added to the conversation, which later requests get back.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Insertions {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recitation: Option<Recitation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hidden: Option<Hidden>,
    /// The last of our results in `hidden` shows the plan as this turn left it.
    #[serde(skip_serializing_if = "is_default")]
    pub ends_with_checklist: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub tokens: Footprint,
}

/// What a reply has left open for the next request.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Awaited {
    /// A program that runs upstream reads the results of its calls.
    #[serde(skip_serializing_if = "is_default")]
    pub by_program: bool,
    /// A call of the server's own is unanswered, so nothing may follow the client's results.
    #[serde(skip_serializing_if = "is_default")]
    pub by_server: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mirrored: Option<Mirrored>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub continuation: Option<Continuation>,
}

/// So many turns, from `newest` back through its ancestors.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stretch {
    pub newest: Option<Id>,
    pub count: usize,
}

impl Stretch {
    /// `turns` run from one back through its ancestors.
    pub fn of(turns: &[Arc<TurnRecord>]) -> Self {
        Self { newest: turns.first().map(|turn| turn.id), count: turns.len() }
    }

    /// Whether a new one begins at `at`, in `turns` that were loaded from several.
    pub fn begins_at(turns: &[Arc<TurnRecord>], at: usize) -> bool {
        at > 0 && turns[at - 1].parent != Some(turns[at].id)
    }
}

/// Just enough of a request to find its end in a later one, and to notice a retry or a compaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outline {
    pub tail: Mark,
    pub entries: usize,
    /// Bytes before the first reply.
    pub opening: usize,
    /// How its system prompt begins.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instructions: Option<Mark>,
}

/// Enough of a system prompt to tell whether another is the same agent's.
#[derive(Clone, Copy, Debug)]
pub struct Instructions {
    pub first_line: Mark,
    pub bytes: Option<usize>,
}

impl Instructions {
    /// An agent changes parts of its prompt from turn to turn. A program that begins all its prompts with the same
    /// line gives itself away by their lengths.
    pub fn resemble(self, other: Self) -> bool {
        const SLACK_BYTES: usize = 1024;
        let is_near =
            |(one, other): (usize, usize)| one.max(other) <= 2 * one.min(other) + SLACK_BYTES;
        self.first_line == other.first_line && self.bytes.zip(other.bytes).is_none_or(is_near)
    }
}

/// How a request that names this turn's response continues upstream.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Continuation {
    /// The last round's id, and the id that the client knows this response's predecessor by.
    pub response_id: String,
    pub client_previous_id: String,
    /// The ids of the turn's other rounds. The upstream stores each as a response of its own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_rounds: Vec<String>,
    /// Results for calls of ours that the stored response ends in.
    pub owed: Vec<ToolResult>,
    pub added_tool: bool,
    /// The client's todo tools, and those named like ours, for a request that inherits its tools.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub client_tools: Vec<String>,
}

impl TurnRecord {
    /// How far back a stored response's input items are cleaned.
    pub const MAX_STORED_TURNS: usize = 2048;

    /// The ancestors that the next turn has to find in its request, newest first.
    pub fn context(&self) -> impl Iterator<Item = Stretch> {
        self.ancestors(self.lineage.reach, &self.lineage.further)
    }

    /// The ancestors whose calls a later request may lack, newest first.
    pub fn past(&self) -> impl Iterator<Item = Stretch> {
        self.ancestors(self.trail.reach, &self.trail.further)
    }

    fn ancestors(&self, reach: usize, further: &[Stretch]) -> impl Iterator<Item = Stretch> {
        [Stretch { newest: self.parent, count: reach }].into_iter().chain(further.iter().copied())
    }

    /// Both of those, and the ones that a request for a stored response may need.
    pub fn ancestors_needed(&self) -> impl Iterator<Item = Stretch> {
        let stored = Stretch { newest: self.parent, count: Self::MAX_STORED_TURNS };
        self.context()
            .chain(self.past())
            .chain(self.awaited.continuation.is_some().then_some(stored))
    }

    /// The last listing of the plan that this turn gave the model.
    pub fn last_listing(&self) -> Option<&str> {
        let result = self
            .inserted
            .hidden
            .as_ref()
            .filter(|_| self.inserted.ends_with_checklist)
            .and_then(|hidden| hidden.results().next_back());
        result.map(|result| &*result.text).or(self
            .inserted
            .recitation
            .as_ref()
            .map(|recitation| &*recitation.text))
    }

    /// Roughly the bytes that its insertions add to a request.
    pub fn inserted_bytes(&self) -> usize {
        let recited =
            self.inserted.recitation.as_ref().map_or(0, |recitation| recitation.text.len());
        recited + self.inserted.hidden.as_ref().map_or(0, Hidden::size)
    }

    /// Reads a little of all that placing it and putting it back will read. Between two turns a branch leaves the
    /// processor's cache. A loop that does only this waits for many records at once, and not for each in turn.
    pub fn warm(&self) {
        let recitation = self.inserted.recitation.as_ref().and_then(|it| it.text.bytes().next());
        let Self { course, request, reply, .. } = self;
        std::hint::black_box((
            course.api,
            request.outline.tail,
            reply.ids.first().copied(),
            recitation,
        ));
        self.inserted.hidden.iter().for_each(Hidden::warm);
    }

    /// Whether the two had like requests, and replies that no random id tells apart.
    pub fn looks_like(&self, other: &Self) -> bool {
        let content = |turn: &Self| turn.reply.content.map(|content| content.exact);
        self.request.outline == other.request.outline
            && content(self).is_some()
            && content(self) == content(other)
    }

    /// The system prompt of its request, if that was recorded.
    pub fn instructions(&self) -> Option<Instructions> {
        let bytes = self
            .request
            .users_opening
            .map(|users| self.request.outline.opening.saturating_sub(users));
        Some(Instructions { first_line: self.request.outline.instructions?, bytes })
    }

    /// Whether the client got a whole reply.
    pub fn is_finished(&self) -> bool {
        !self.reply.unfinished
    }

    /// The marks of the random ids in its reply.
    pub fn id_marks(&self) -> &[Mark] {
        &self.reply.ids
    }

    /// Whether its reply had a random call id.
    pub fn has_call_id(&self) -> bool {
        self.reply.content.is_none()
    }

    pub fn has_insertions(&self) -> bool {
        self.inserted.recitation.is_some()
            || self.inserted.hidden.is_some()
            || self.trail.was_shown()
    }
}
