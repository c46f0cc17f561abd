//! The record of a reply that may come back in place of a history.

use serde::{Deserialize, Serialize};

use super::{Course, Id, Mark};

/// It is no part of any branch. It only leads to the turn that it sums up.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SummaryRecord {
    pub id: Id,
    /// The turn that it sums up, if that is known.
    pub parent: Option<Id>,
    pub course: Course,
    pub lines: Vec<SummaryLine>,
    #[serde(default)]
    pub summariser: Summariser,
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
    /// It is of the text that a reply in JSON holds. A client brings back either that text or the JSON.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_unwrapped: bool,
}
