//! What is stored. Turns are immutable, and are kept as JSON: a new field needs a default.

use serde::{Deserialize, Serialize};

use super::{
    Clue, Footing, Footprint, Freshness, Id, KeeperMemory, Mark, Mirrored, Rung, SessionId, UserLine,
    WholeListing, Window, client_reply::ReplyMarks,
};
use crate::{
    plan::{AgentId, Knowledge, Untold, tokens},
    wire::{Api, Hidden, Recitation, ToolResult},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Session {
    pub id: SessionId,
    pub tenant: String,
    pub name: Option<String>,
    /// The session whose sub-agent this is.
    pub parent: Option<SessionId>,
    /// The session that this one began as a copy of.
    pub origin: Option<SessionId>,
    /// False for the holder of a summary whose conversation is not known yet.
    pub listed: bool,
    /// The most recent turn.
    pub head: Option<Id>,
    pub standing: Standing,
    /// Microseconds since the epoch.
    pub created_at: u64,
    pub active_at: u64,
    pub billing: Billing,
}

/// Where a session's plan stands. A write is stored only if this is still what its writer read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Standing {
    /// The current plan: that of the most recently active branch, or a person's later edit.
    pub revision: Option<Id>,
    /// The latest change that every branch takes up on its next turn. It is stored as `edit`.
    pub bulletin: Option<Id>,
}

/// Totals as the upstream bills them, hidden rounds included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "Usage")]
#[serde(default)]
pub struct Billing {
    pub turns: u64,
    pub rounds: u64,
    pub prompt_tokens: u64,
    pub cached_tokens: u64,
    pub completion_tokens: u64,
    pub recited_tokens: u64,
    pub tool_tokens: u64,
    /// How many of the prompt and completion tokens are our estimate, because the upstream did not say.
    pub estimated_tokens: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TurnRecord {
    pub id: Id,
    pub parent: Option<Id>,
    pub api: Api,
    pub recognised_by: Clue,
    /// The ancestors whose insertions were still in this one's request: so many from its parent back, and then
    /// those beyond turns that the client has dropped.
    pub reach: usize,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub further: Vec<Stretch>,
    pub outline: Outline,
    /// How many of the model's replies came before the end of its request. A later one with fewer has been cut.
    #[serde(default)]
    pub replies_held: usize,
    /// The part of `outline.opening` that is not the system prompt's. The first release did not record it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub users_opening: Option<usize>,
    /// The recitations of earlier turns than this are not put back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recitations_from: Option<Id>,
    /// What it inserted, and all that its context had of ours at its end. The first release did not count them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inserted: Footprint,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub footprint: Option<Footprint>,
    /// What kind of agent sent it, and the end of what the user had just said, if anything.
    #[serde(default)]
    pub client: Option<Mark>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user_line: Option<UserLine>,
    pub reply: ReplyMarks,
    pub offered_tool: bool,
    /// Where its last round stood, and the rungs that refusals took it down to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rung: Rung,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps_down: Vec<Rung>,
    /// A program that runs upstream reads the results of its calls.
    #[serde(default, skip_serializing_if = "is_default")]
    pub awaits_program: bool,
    /// Its reply has a call of the server's own that is unanswered, so nothing may follow the client's results.
    #[serde(default, skip_serializing_if = "is_default")]
    pub awaits_server: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recitation: Option<Recitation>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hidden: Option<Hidden>,
    /// The last of our results in `hidden` shows the plan as this turn left it.
    #[serde(default)]
    pub ends_with_checklist: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mirrored: Option<Mirrored>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub continuation: Option<Continuation>,
    /// Set on a summariser's side request, which is no part of its parent's branch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<Vec<SummaryLine>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub summariser: Summariser,
    pub state: State,
}

/// So many turns, from `newest` back through its ancestors.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Stretch {
    pub newest: Option<Id>,
    pub count: usize,
}

/// Just enough of a request to find its end in a later one, and to notice a retry or a compaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outline {
    pub tail: Mark,
    pub entries: usize,
    /// Bytes before the first reply.
    pub opening: usize,
    /// How its system prompt begins. The first release did not record it.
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
        let is_near = |(one, other): (usize, usize)| one.max(other) <= 2 * one.min(other) + SLACK_BYTES;
        self.first_line == other.first_line && self.bytes.zip(other.bytes).is_none_or(is_near)
    }
}

/// How sure it is that a reply was made to replace a history.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Summariser {
    /// A client's profile says so, or the route does.
    #[default]
    Known,
    /// The prompt asks for a summary, which may be meant for a person.
    Likely,
    /// The reply leads nowhere. It can only cast doubt on a summary that reads the same.
    Unlikely,
}

/// One of the lines by which a summary is known.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SummaryLine {
    /// What it is looked up by.
    pub end: Mark,
    /// Its length and its mark, unless it is a `compaction` item.
    pub(super) whole: Option<(usize, Mark)>,
}

/// How a request that names this turn's response continues upstream.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Continuation {
    /// The last round's id, and the id that the client knows this response's predecessor by.
    pub response_id: String,
    #[serde(rename = "shown_previous_id")]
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

/// What a turn hands down its branch. Only `turn::WorkingPlan` changes it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub revision: Option<Id>,
    /// The last bulletin that this branch has taken up.
    #[serde(rename = "edit")]
    pub bulletin: Option<Id>,
    /// The conversation that the branch is part of, in a plan that agents share.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<AgentId>,
    #[serde(flatten)]
    pub knowledge: Knowledge,
    /// The wording of our tool, from when it was first offered.
    pub wording: Option<usize>,
    pub had_tools: bool,
    pub used_tool: bool,
    /// The upstream works only without our tool. Read from older turns; a new refusal goes in `footing`.
    pub tool_refused: bool,
    /// The revision last listed for the model, and the turns since.
    #[serde(rename = "shown")]
    pub listed: Option<Id>,
    #[serde(rename = "turns_since_shown")]
    pub turns_since_listed: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub whole_listing: Option<WholeListing>,
    #[serde(skip_serializing_if = "is_default")]
    pub freshness: Freshness,
    /// The edits that this turn's results told of. A client that cuts its history now takes those results with it.
    #[serde(skip_serializing_if = "is_default")]
    pub told_in_result: Untold,
    /// The user's latest message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub order: Option<Mark>,
    #[serde(skip_serializing_if = "is_default")]
    pub keeper: KeeperMemory,
    /// The turn from whose call and result the model knows every id.
    pub ids_given_in: Option<Id>,
    pub task: Task,
    #[serde(skip_serializing_if = "is_default")]
    pub footing: Footing,
    /// Recitations go after the results, where the API calls for that. An empty reply to one ends it.
    #[serde(skip_serializing_if = "is_default")]
    pub recites_after_results: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window: Option<Window>,
}

/// What has happened since the user last spoke.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Task {
    pub touched_plan: bool,
    /// The stop guard's, and how many items were closed at the last one.
    pub reminders: u32,
    pub closed_at_reminder: usize,
}

impl Session {
    pub fn new(id: SessionId, tenant: &str, now: u64) -> Self {
        Self {
            id,
            tenant: tenant.to_owned(),
            name: None,
            parent: None,
            origin: None,
            listed: true,
            head: None,
            standing: Standing::default(),
            created_at: now,
            active_at: now,
            billing: Billing::default(),
        }
    }
}

impl TurnRecord {
    /// How far back a stored response's input items are cleaned.
    pub const MAX_STORED_TURNS: usize = 2048;

    /// The ancestors that the next turn has to find in its request, newest first.
    pub fn context(&self) -> impl Iterator<Item = Stretch> {
        [Stretch { newest: self.parent, count: self.reach }].into_iter().chain(self.further.iter().copied())
    }

    /// Those, and the ones that a request for a stored response may need.
    pub fn ancestors_needed(&self) -> impl Iterator<Item = Stretch> {
        let stored = Stretch { newest: self.parent, count: Self::MAX_STORED_TURNS };
        self.context().chain(self.continuation.is_some().then_some(stored))
    }

    /// The last listing of the plan that this turn gave the model.
    pub fn last_listing(&self) -> Option<&str> {
        let result = self
            .hidden
            .as_ref()
            .filter(|_| self.ends_with_checklist)
            .and_then(|hidden| hidden.results().next_back());
        result.map(|result| &*result.text).or(self.recitation.as_ref().map(|recitation| &*recitation.text))
    }

    /// Roughly the bytes that its insertions add to a request.
    pub fn inserted_bytes(&self) -> usize {
        let recited = self.recitation.as_ref().map_or(0, |recitation| recitation.text.len());
        recited + self.hidden.as_ref().map_or(0, Hidden::size)
    }

    pub fn inserted_tokens(&self) -> Footprint {
        if self.footprint.is_some() {
            return self.inserted;
        }
        Footprint {
            tool: 0,
            recitations: self.recitation.as_ref().map_or(0, |recitation| tokens::count(&recitation.text)),
            writes: self.hidden.as_ref().map_or(0, Hidden::tokens),
        }
    }

    /// Whether the two had like requests, and replies that no random id tells apart.
    pub fn looks_like(&self, other: &Self) -> bool {
        let content = |turn: &Self| turn.reply.content.map(|content| content.exact);
        self.outline == other.outline && content(self).is_some() && content(self) == content(other)
    }

    /// The system prompt of its request, if that was recorded.
    pub fn instructions(&self) -> Option<Instructions> {
        let bytes = self.users_opening.map(|users| self.outline.opening.saturating_sub(users));
        Some(Instructions { first_line: self.outline.instructions?, bytes })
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
        self.recitation.is_some() || self.hidden.is_some()
    }
}

impl std::ops::AddAssign for Billing {
    fn add_assign(&mut self, more: Self) {
        for (total, more) in [
            (&mut self.turns, more.turns),
            (&mut self.rounds, more.rounds),
            (&mut self.prompt_tokens, more.prompt_tokens),
            (&mut self.cached_tokens, more.cached_tokens),
            (&mut self.completion_tokens, more.completion_tokens),
            (&mut self.recited_tokens, more.recited_tokens),
            (&mut self.tool_tokens, more.tool_tokens),
            (&mut self.estimated_tokens, more.estimated_tokens),
        ] {
            *total = total.saturating_add(more);
        }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
