//! What a turn stores so that calls can be put back after a cut. `turn/trail/` writes and reads it.

use serde::{Deserialize, Serialize};

use super::{Repeats, Sealed, Stretch, is_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TrailRecord {
    /// The calls of the parent's reply that this turn's request answered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answered: Option<Sealed>,
    /// How many calls the conversation has had answered.
    pub calls: usize,
    /// The ancestors whose calls may be put back: so many from its parent back, and then those beyond gaps.
    pub reach: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub further: Vec<Stretch>,
    /// Set once the client has cut its history.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since_cut: Option<Shown>,
    /// How often the upstream has refused a request for its trail, and the turns that are still to go without one.
    #[serde(skip_serializing_if = "is_default")]
    pub refusals: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub turns_off: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub repeats: Repeats,
}

/// What every request has of the missing calls until the next cut, so that each extends the last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Shown {
    /// So many of the newest are put back.
    pub calls: usize,
    /// All that are missing, these included.
    pub of: usize,
}

impl TrailRecord {
    pub fn was_shown(&self) -> bool {
        self.since_cut.is_some_and(|shown| shown.calls > 0)
    }
}
