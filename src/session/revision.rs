//! One version of a plan. It is immutable, and is kept as JSON: a new field needs a default.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::Id;
use crate::plan::{AgentId, Changes, Concern, Focus, Listing, Plan, tokens};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Revision {
    pub id: Id,
    pub plan: Plan,
    pub author: Author,
    #[serde(default)]
    pub changes: Changes,
    #[serde(default)]
    pub concerns: Vec<Concern>,
    /// Set for a person's edit and for a write to a shared plan. An edit from the first release lacks it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bulletin: Option<Bulletin>,
    /// Without ids and with them, so that a revision is counted once.
    #[serde(skip)]
    recitations: [OnceLock<Counted>; 2],
}

/// Makes a revision a change that the session's other branches take up. Bulletins form a chain, newest first.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Bulletin {
    /// The bulletin before this one.
    pub previous: Option<Id>,
    /// The revision that was changed.
    pub base: Option<Id>,
    /// `None` for a person.
    pub agent: Option<AgentId>,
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
    /// The plan of a retry, a rewind or a fork, with what others have changed since.
    Branch,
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

impl Revision {
    pub fn new(id: Id, before: &Plan, plan: Plan, author: Author, concerns: Vec<Concern>) -> Self {
        Self {
            id,
            changes: Changes::between(before, &plan),
            plan,
            author,
            concerns,
            bulletin: None,
            recitations: Default::default(),
        }
    }

    pub fn plan_of(revision: Option<&Self>) -> &Plan {
        revision.map_or(Plan::NONE, |revision| &revision.plan)
    }

    /// The first release did not mark a person's items. In an edit of its, they are those that the edit wrote.
    pub fn upgraded(mut self) -> Self {
        if self.author == Author::Person && self.bulletin.is_none() {
            let Changes { added, reworded, .. } = &self.changes;
            for item in &mut self.plan.items {
                item.provenance.by_person = added.contains(&item.content) || reworded.contains(&item.content);
            }
        }
        self
    }

    /// The recitation, unless there is nothing to say.
    pub fn recitation(&self, budget: usize, mut focus: Focus, with_ids: bool) -> Option<CountedListing> {
        let is_usual = focus == Focus::default();
        focus.edited_by_person |= self.author == Author::Person;
        let count = || {
            let listing = self.plan.recitation(budget, &focus, with_ids)?;
            Some(CountedListing { tokens: tokens::count(&listing.text), listing })
        };
        if !is_usual {
            return count();
        }
        let counted =
            self.recitations[usize::from(with_ids)].get_or_init(|| Counted { budget, recitation: count() });
        if counted.budget == budget { counted.recitation.clone() } else { count() }
    }
}
