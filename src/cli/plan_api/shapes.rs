//! What the commands read of the plan API's answers.

use std::time::SystemTime;

use serde::Deserialize;

use crate::{
    plan::{Changes, Concern, DroppedWork, Plan},
    session::{Author, Billing, PlanState},
};

#[derive(Clone, Deserialize)]
pub struct Session {
    pub id: String,
    pub name: Option<String>,
    pub title: Option<String>,
    #[serde(default)]
    pub has_own_title: bool,
    pub status: Option<PlanState>,
    pub project: Option<String>,
    pub owner: Option<String>,
    pub tenant: String,
    pub parent: Option<String>,
    pub origin: Option<String>,
    pub revision: u64,
    pub etag: String,
    pub todos: Plan,
    /// The ids of the items that were cancelled by a model whose own they were not.
    #[serde(default)]
    pub abandoned: Vec<String>,
    pub usage: Billing,
    #[serde(with = "humantime_serde")]
    pub created_at: SystemTime,
    #[serde(with = "humantime_serde")]
    pub active_at: SystemTime,
}

#[derive(Deserialize)]
pub struct Revision {
    pub revision: u64,
    #[serde(with = "humantime_serde")]
    pub at: SystemTime,
    pub author: Author,
    pub by: Option<String>,
    pub restores: Option<u64>,
    pub changes: Changes,
    pub concerns: Vec<Concern>,
    #[serde(default)]
    pub dropped_work: Vec<DroppedWork>,
}

#[derive(Deserialize)]
pub struct Usage {
    pub from: String,
    pub to: String,
    pub usage: Vec<UsageRow>,
    pub total: Billing,
}

#[derive(Deserialize)]
pub struct UsageRow {
    #[serde(rename = "owner", alias = "model", alias = "day")]
    pub name: Option<String>,
    #[serde(flatten)]
    pub billing: Billing,
}

/// An answer as it was read, and as it came, for `--json`.
pub struct Answer<T> {
    pub read: T,
    pub json: serde_json::Value,
}
