//! What a branch remembers of how its plan has been kept and shown.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Id, Mark};
use crate::{plan::Age, wire::Phrasing};

/// How long ago the plan was last written, whether or not that changed it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Freshness {
    pub turns: u32,
    /// Microseconds since the epoch.
    pub written_at: u64,
    pub user_has_spoken: bool,
    /// There has been work since that the keeper could not weigh.
    pub is_behind: bool,
}

/// The last whole listing that the model was given. Short recitations lean on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WholeListing {
    pub turn: Id,
    /// What it said beside the plan: its age, and how many items other agents had.
    pub age: Age,
    pub taken: usize,
    /// Roughly what has followed it. Counted only once recitations may be short.
    pub tokens_since: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct KeeperMemory {
    /// The first phrasing that the upstream has not refused, and the model for which that is known.
    #[serde(rename = "refused", skip_serializing_if = "Phrasing::is_first")]
    pub phrasing: Phrasing,
    pub model: Mark,
    /// Turns in a row in which a question failed, and how many are still to go by without any.
    pub failures: u32,
    pub turns_of_rest: u32,
    /// The model keeps the plan itself, with the client's todo tool.
    pub has_yielded: bool,
    /// The plan may not be what the user last asked for, so no step of it is given as an order.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_in_doubt: bool,
    /// The user's messages that are still to be asked about, oldest first, and how often each one's question has failed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unheard: Vec<(Mark, u32)>,
}

/// Tokens of ours in a context.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(default)]
pub struct Footprint {
    pub tool: usize,
    pub recitations: usize,
    /// Calls of our tool, their results, and reminders. An estimate.
    pub writes: usize,
    /// Calls that were put back after a cut. An estimate.
    pub trail: usize,
}

impl Freshness {
    pub fn written_in(turn: Id) -> Self {
        Self { written_at: turn.micros(), ..Self::default() }
    }

    /// In `turn`, for a plan whose revision is `revision`. The weightiest warning stands for them all.
    pub fn age(&self, revision: Id, turn: Id) -> Age {
        if self.is_behind {
            return Age::Behind;
        }
        if self.user_has_spoken {
            return Age::BeforeUsersMessage;
        }
        let written_at = self.written_at.max(revision.micros());
        Age::after(self.turns, Duration::from_micros(turn.micros().saturating_sub(written_at)))
    }
}
