//! What people know a session by, and how its plan is getting on.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::plan::Plan;

/// None of these comes from the client's messages.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Labels {
    /// Given by a person. Without it, the plan's first item is the title.
    pub title: Option<String>,
    pub project: Option<String>,
    /// The git branch that a `run` last worked on it under.
    pub git_branch: Option<String>,
    pub client: Option<String>,
    pub model: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PlanState {
    Active,
    Blocked,
    Stalled,
    Finished,
}

/// Why a session is stalled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stall {
    /// The same calls keep bringing the same results
    Circles,
    /// Its plan has made no progress for `stalled.after_turns`
    Turns,
    /// Its plan has made no progress for `stalled.after`
    Time,
}

/// An active plan is stalled once it has gone either of these without progress.
#[derive(Clone, Copy, Debug)]
pub struct Stalling {
    pub time: Duration,
    pub turns: u64,
}

impl PlanState {
    pub const ALL: [Self; 4] = [Self::Active, Self::Blocked, Self::Stalled, Self::Finished];
    pub const UNFINISHED: [Self; 3] = [Self::Active, Self::Blocked, Self::Stalled];

    /// As far as its items tell, so never `Stalled`. A plan with no items has no state.
    pub fn of(plan: &Plan) -> Option<Self> {
        match plan.open_items().next() {
            _ if plan.items.is_empty() => None,
            None => Some(Self::Finished),
            Some(_) if plan.summary().blocked > 0 => Some(Self::Blocked),
            Some(_) => Some(Self::Active),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Active => "active",
            Self::Blocked => "blocked",
            Self::Stalled => "stalled",
            Self::Finished => "finished",
        }
    }
}

impl std::str::FromStr for PlanState {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let found =
            Self::ALL.into_iter().find(|state| name.trim().eq_ignore_ascii_case(state.name()));
        found.ok_or("a status is active, blocked, stalled or finished")
    }
}
