//! What a turn hands down its branch.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Footing, Freshness, Id, KeeperMemory, Mark, WholeListing, Window, is_default};
use crate::plan::{AgentId, Knowledge, Scratchpad, ToldProse, Untold};

/// Only `turn::WorkingPlan` changes it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub revision: Option<Id>,
    /// The last bulletin that this branch has taken up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bulletin: Option<Id>,
    /// The conversation that the branch is part of, in a plan that agents share.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<AgentId>,
    pub told: Told,
    #[serde(skip_serializing_if = "is_default")]
    pub freshness: Freshness,
    pub tools: ToolUse,
    /// The client's own todo list, once the conversation has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scratchpad: Option<Arc<Scratchpad>>,
    /// The user's latest message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub order: Option<Mark>,
    #[serde(skip_serializing_if = "is_default")]
    pub task: Task,
    #[serde(skip_serializing_if = "is_default")]
    pub keeper: KeeperMemory,
    #[serde(skip_serializing_if = "is_default")]
    pub upstream: Lessons,
}

/// What the model has had of the plan.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Told {
    pub knowledge: Knowledge,
    /// The revision last listed for it, and the turns since.
    pub listed: Option<Id>,
    pub turns_since_listed: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub whole_listing: Option<WholeListing>,
    /// The edits that this turn's results told of. A client that cuts its history now takes those results with it.
    #[serde(skip_serializing_if = "is_default")]
    pub in_result: Untold,
    /// The turn from whose call and result it knows every id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ids_given_in: Option<Id>,
    /// What it has been told of the prose, and the first of the turns that told it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prose: Option<(Id, ToldProse)>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolUse {
    /// The wording of our tool, from when it was first offered.
    pub wording: Option<usize>,
    /// The client has had tools of its own.
    pub had_tools: bool,
    /// The model has called ours.
    pub used_tool: bool,
    /// How many turns have had ours since the user last spoke, up to the number that matters.
    #[serde(skip_serializing_if = "is_default")]
    pub offers: u8,
    /// Ours is left out until the next cut, or until there is a plan.
    #[serde(skip_serializing_if = "is_default")]
    pub is_set_aside: bool,
}

/// What the branch has learnt of its upstream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lessons {
    #[serde(skip_serializing_if = "is_default")]
    pub footing: Footing,
    /// Recitations go after the results, where the API calls for that. An empty reply to one ends it.
    #[serde(skip_serializing_if = "is_default")]
    pub recites_after_results: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window: Option<Window>,
}

/// What has happened since the user last spoke.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Task {
    pub touched_plan: bool,
    /// The stop guard's, and how many items were closed at the last one.
    pub reminders: u32,
    pub closed_at_reminder: usize,
}
