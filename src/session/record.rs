//! What is stored. Turns and revisions are immutable, and are kept as JSON: a new field needs a default.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::{Clue, Footing, Id, Mark, Mirrored, Rung, SessionId, history::ReplyMarks};
use crate::{
    plan::{Changes, Concern, Listing, Plan, RecitationStyle, tokens},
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
    /// The current plan: that of the most recently active branch, or a person's later edit.
    pub revision: Option<Id>,
    /// A person's latest edit. Every branch takes it up on its next turn.
    pub edit: Option<Id>,
    /// Microseconds since the epoch.
    pub created_at: u64,
    pub active_at: u64,
    pub billing: Billing,
}

/// Totals as the upstream bills them, hidden rounds included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Billing {
    pub turns: u64,
    pub rounds: u64,
    pub prompt_tokens: u64,
    pub cached_tokens: u64,
    pub completion_tokens: u64,
    pub recited_tokens: u64,
    pub tool_tokens: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Revision {
    pub id: Id,
    pub plan: Plan,
    pub author: Author,
    #[serde(default)]
    pub changes: Changes,
    #[serde(default)]
    pub concerns: Vec<Concern>,
    /// Without ids and with them, so that a revision is counted once.
    #[serde(skip)]
    recitations: [OnceLock<Counted>; 2],
}

#[derive(Clone, Debug)]
pub struct CountedListing {
    pub listing: Listing,
    pub tokens: usize,
}

#[derive(Clone, Debug)]
struct Counted {
    budget: usize,
    recitation: Option<CountedListing>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Author {
    Model,
    /// Mirrored from the client's own todo tool.
    ClientTool,
    Person,
    /// Taken from the session that this one was forked from.
    Copy,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TurnRecord {
    pub id: Id,
    pub parent: Option<Id>,
    pub api: Api,
    pub recognised_by: Clue,
    /// How many ancestors back the oldest turn is whose insertions were still in this one's request.
    pub reach: usize,
    pub outline: Outline,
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
    pub state: State,
}

/// Just enough of a request to find its end in a later one, and to notice a retry or a compaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outline {
    pub tail: Mark,
    pub entries: usize,
    /// Bytes before the first reply.
    pub opening: usize,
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
    /// The last edit by a person that this branch has taken up.
    pub edit: Option<Id>,
    /// The model has not been told of that edit yet.
    pub edit_untold: bool,
    /// The wording of our tool, from when it was first offered.
    pub wording: Option<usize>,
    pub had_tools: bool,
    pub used_tool: bool,
    /// The upstream works only without our tool. Read from older turns; a new refusal goes in `footing`.
    pub tool_refused: bool,
    /// The open items that the last listing left out.
    pub unseen: Vec<String>,
    /// The revision last listed for the model, and the turns since.
    #[serde(rename = "shown")]
    pub listed: Option<Id>,
    #[serde(rename = "turns_since_shown")]
    pub turns_since_listed: u32,
    /// The turn from whose call and result the model knows every id.
    pub ids_given_in: Option<Id>,
    pub task: Task,
    #[serde(skip_serializing_if = "is_default")]
    pub footing: Footing,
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
            revision: None,
            edit: None,
            created_at: now,
            active_at: now,
            billing: Billing::default(),
        }
    }
}

impl Revision {
    pub fn new(id: Id, before: &Plan, plan: Plan, author: Author, concerns: Vec<Concern>) -> Self {
        Self {
            id,
            changes: Changes::between(before, &plan),
            plan,
            author,
            concerns,
            recitations: Default::default(),
        }
    }

    /// The recitation, unless nothing is open.
    pub fn recitation(&self, budget: usize, with_ids: bool) -> Option<CountedListing> {
        let count = || {
            let listing = self.plan.recitation(
                budget,
                RecitationStyle { with_ids, edited_by_person: self.author == Author::Person },
            );
            listing.map(|listing| CountedListing { tokens: tokens::count(&listing.text), listing })
        };
        match self.recitations[usize::from(with_ids)].get_or_init(|| Counted { budget, recitation: count() })
        {
            counted if counted.budget == budget => counted.recitation.clone(),
            _ => count(),
        }
    }
}

impl TurnRecord {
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
        ] {
            *total = total.saturating_add(more);
        }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
