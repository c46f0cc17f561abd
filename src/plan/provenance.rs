//! Whose an item is.

use serde::{Deserialize, Serialize};

/// One of the conversations that work a shared plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentId {
    /// When its first turn began, in microseconds since the epoch.
    pub arrived: u64,
    /// Tells apart agents that arrive together.
    pub tag: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Provenance {
    /// A person wrote or changed the item, so no model may drop it while it is open.
    pub by_person: bool,
    /// The agent that has the item in progress, in a shared plan.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_by: Option<AgentId>,
}

impl Provenance {
    pub(super) fn is_plain(&self) -> bool {
        *self == Self::default()
    }
}
