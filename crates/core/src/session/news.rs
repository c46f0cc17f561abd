//! What others have done to a session's plan since a branch last looked.

use std::sync::Arc;

use super::{Author, Id, Revision};
use crate::plan::{AgentId, Knowledge, Plan};

#[derive(Clone, Debug, Default)]
pub struct News {
    /// The changes of people and of other agents, oldest first.
    pub changes: Vec<OthersChange>,
    /// The session's current plan, and its latest bulletin.
    pub current: Option<Arc<Revision>>,
    pub bulletin: Option<Id>,
    /// The other agents that have an item in progress, each with the time when it was last heard from.
    pub at_work: Vec<(AgentId, u64)>,
    /// When this was read. Times are microseconds since the epoch.
    pub read_at: u64,
    /// A turn of the same agent has begun after this one and got ahead of it, so this one may be abandoned.
    pub supersedes: bool,
}

#[derive(Clone, Debug)]
pub enum OthersChange {
    /// From one revision to another.
    Step { base: Option<Arc<Revision>>, revision: Arc<Revision> },
    /// It is not known what was changed, so the plan is taken whole.
    Whole { revision: Arc<Revision>, by_person: bool },
}

impl News {
    pub fn has_edit(&self) -> bool {
        self.changes.iter().any(OthersChange::is_by_person)
    }

    /// A branch's plan after these changes, which its model has yet to hear of.
    pub fn apply(&self, mut plan: Plan, knowledge: &mut Knowledge) -> Plan {
        for change in &self.changes {
            let changed = match change {
                OthersChange::Step { base, revision } => {
                    plan.following(Revision::plan_of(base.as_deref()), &revision.plan)
                }
                OthersChange::Whole { revision, .. } => revision.plan.clone(),
            };
            knowledge.note_change(&plan);
            if change.is_by_person() {
                knowledge.note_edit(&plan, &changed);
            }
            plan = changed;
        }
        plan
    }
}

impl OthersChange {
    fn is_by_person(&self) -> bool {
        match self {
            Self::Step { revision, .. } => revision.author == Author::Person,
            Self::Whole { by_person, .. } => *by_person,
        }
    }
}
