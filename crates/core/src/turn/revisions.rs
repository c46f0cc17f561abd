//! The revisions of a turn: its branch's, the session's, and those that are still to be stored.

use std::sync::Arc;

use super::{Commit, PlanChange, Start};
use crate::{
    plan::{AgentId, Concern, DroppedWork, Party, Plan},
    session::{Author, Bulletin, Id, News, Revision, Standing},
};

#[derive(Clone)]
pub(super) struct Revisions {
    /// The branch's plan.
    own: Option<Arc<Revision>>,
    /// The session's plan and its latest bulletin, as they were last read or written.
    current: Option<Arc<Revision>>,
    bulletin: Option<Id>,
    unsaved: Vec<Arc<Revision>>,
    /// A later turn has got ahead of this one, which therefore leaves the session's plan alone.
    is_superseded: bool,
    agent: Option<AgentId>,
    client: Option<String>,
    turn: Id,
    made: usize,
}

impl Revisions {
    /// [`Self::rebase`] has to follow.
    pub fn new(start: &Start<'_>) -> Self {
        Self {
            own: start.plan.clone(),
            current: None,
            bulletin: None,
            unsaved: Vec::new(),
            is_superseded: false,
            agent: start.agent,
            client: start.client.clone(),
            turn: start.id,
            made: 0,
        }
    }

    pub fn own(&self) -> Option<&Revision> {
        self.own.as_deref()
    }

    pub fn plan(&self) -> &Plan {
        Revision::plan_of(self.own())
    }

    /// The last bulletin that the branch has taken up.
    pub fn bulletin(&self) -> Option<Id> {
        self.bulletin
    }

    pub fn is_superseded(&self) -> bool {
        self.is_superseded
    }

    pub fn unsaved(&self) -> &[Arc<Revision>] {
        &self.unsaved
    }

    /// The branch's revision is of another session, so it cannot go on being used.
    pub fn leave_behind(&mut self) {
        self.own = None;
    }

    /// Makes `plan` the branch's, on top of the session as `news` has it. `author` is for a revision that this needs.
    pub fn rebase(&mut self, plan: Plan, news: &News, author: Author) {
        let dropped = std::mem::take(&mut self.unsaved);
        self.current.clone_from(&news.current);
        self.bulletin = news.bulletin;
        self.is_superseded |= news.supersedes;

        // Other agents follow a shared plan change by change, so there even a switch of branch is a revision.
        let is_followed = self.agent.is_some() && !self.is_superseded;
        if plan == *Revision::plan_of(self.current.as_deref()) {
            self.own.clone_from(&self.current);
        } else if is_followed || !dropped.is_empty() || plan != *self.plan() {
            if is_followed {
                self.own.clone_from(&self.current);
            }
            self.revise(plan, dropped.first().map_or(author, |first| first.author), Vec::new());
        }
    }

    pub fn revise(&mut self, plan: Plan, author: Author, concerns: Vec<Concern>) {
        self.made += 1;
        let mut revision =
            Revision::new(self.turn.nth(self.made), self.plan(), plan, author, concerns);
        revision.by.clone_from(&self.client);
        // What a branch of an unshared plan loses as it catches up, someone else has removed.
        if author != Author::Branch || self.agent.is_some() {
            revision.dropped_work =
                DroppedWork::between(self.plan(), &revision.plan, Party::of_model(self.agent));
        }
        // Even a plan that is one conversation's may be joined by another at any moment.
        revision.bulletin = Some(Bulletin {
            previous: self.unsaved.last().map(|last| last.id).or(self.bulletin),
            base: self.own().map(|own| own.id),
            agent: Some(self.agent.unwrap_or(AgentId::FIRST)),
        });
        let revision = Arc::new(revision);
        self.unsaved.push(revision.clone());
        self.own = Some(revision);
    }

    /// What would make the branch's plan the session's.
    pub fn commit(&self) -> Commit {
        let revisions = if self.is_superseded { Vec::new() } else { self.unsaved.clone() };
        Commit { revisions, change: Some(self.change()), ..Commit::default() }
    }

    fn change(&self) -> PlanChange {
        let from =
            Standing { revision: self.current.as_ref().map(|it| it.id), bulletin: self.bulletin };
        let announced = self.unsaved.last().filter(|last| last.bulletin.is_some());
        let to = Standing {
            revision: self.own().map(|own| own.id),
            bulletin: announced.map(|last| last.id).or(self.bulletin),
        };
        PlanChange { from, to: if self.is_superseded { from } else { to } }
    }

    /// The proposal has been stored, or will be in the same transaction as the turn.
    pub fn note_saved(&mut self) {
        if !self.is_superseded {
            self.bulletin = self.change().to.bulletin;
            self.current.clone_from(&self.own);
            self.unsaved.clear();
        }
    }

    /// A write that is given up may have reached the store, so its id is not used again.
    pub fn skip_ids_of(&mut self, given_up: &Self) {
        self.made = given_up.made;
    }
}
