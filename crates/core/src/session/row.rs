//! A session's row: the one stored thing that changes.

use serde::{Deserialize, Serialize};

use super::{Id, SessionId};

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
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
)]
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

impl Billing {
    pub fn tokens(&self) -> u64 {
        self.prompt_tokens.saturating_add(self.completion_tokens)
    }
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
