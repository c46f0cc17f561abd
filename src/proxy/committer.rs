//! Writes a turn to the store: its revisions after each hidden round, and all the rest at its end.

use std::sync::Arc;

use super::Exchange;
use crate::{
    config::OnFailure,
    gateway::Problem,
    recognise::{Destination, Recognised},
    session::{Billing, Id, Revision, SessionId, State},
    store::{self, Commit, Store},
    turn::{Marked, Outcome, Start, ToStore},
    wire::Purpose,
};

pub(super) struct Committer<'r> {
    store: &'r Store,
    on_failure: OnFailure,
    destination: Destination,
    /// A turn of the conversation: no side request, and no count of tokens.
    is_turn: bool,
    unsaved: Vec<Arc<Revision>>,
    /// This turn changed the plan, so its commit has to reach the disk.
    has_written: bool,
}

impl<'r> Committer<'r> {
    /// Stores what recognition has learnt, and refuses a request that would give its tenant too many sessions.
    pub async fn admit<'s>(
        exchange: &'r Exchange,
        purpose: Purpose,
        recognised: Recognised<'s>,
    ) -> Result<(Start<'s>, Self), Problem> {
        let Recognised { start, mut destination, traced_summary } = recognised;
        let store = &exchange.proxy.store;
        let config = &exchange.settings.config;
        if let Some(traced) = traced_summary {
            let turn = Some((Arc::new(traced.record), traced.marks));
            store.commit(Commit { turn, ..Commit::to(&traced.session, false) }).await?;
        }
        // A summary of unknown origin is kept in a session too.
        let is_stored = purpose != Purpose::Count && (start.side.is_none() || start.summary_prompt.is_some());
        if destination.is_new && is_stored {
            let tenant = &exchange.caller.tenant.name;
            exchange.proxy.quotas.admit_session(store, tenant, config.limits.sessions_per_tenant).await?;
        }
        let committer = Self {
            store,
            on_failure: if exchange.is_off() { OnFailure::Bypass } else { config.store.on_failure },
            is_turn: purpose == Purpose::Turn && start.side.is_none(),
            unsaved: Vec::from_iter(destination.copied_plan.take()),
            destination,
            has_written: false,
        };
        Ok((start, committer))
    }

    /// `None` for a side request that belongs to no session we know.
    pub fn session(&self) -> Option<SessionId> {
        let Destination { session, is_new, .. } = &self.destination;
        let is_known = !is_new && session.listed;
        (self.is_turn || is_known).then_some(session.id)
    }

    /// A person's edit, if the latest is not `known`. If the store does not answer, the commit still leaves the
    /// edit in place.
    pub async fn edit_since(&self, known: Option<Id>) -> Option<Arc<Revision>> {
        let session = self.store.session(self.destination.session.id).await.ok()??;
        if session.edit == known {
            return None;
        }
        self.store.revision(session.id, session.edit).await.ok()?
    }

    /// Lets watchers see a hidden round's write at once. What fails here is left for the commit.
    pub async fn publish(&mut self, revisions: Vec<Arc<Revision>>, state: &State) {
        self.add(revisions);
        if self.unsaved.is_empty() {
            return;
        }
        let commit = Commit { revisions: &self.unsaved, current: Some(state), ..self.empty_commit() };
        if self.store.commit(commit).await.is_ok() {
            self.unsaved.clear();
            self.destination.is_new = false;
        }
    }

    pub async fn commit(&mut self, outcome: &Outcome) -> Result<(), Problem> {
        let committed = self.store_outcome(outcome).await.map_err(Problem::from);
        match self.on_failure {
            OnFailure::Bypass => Ok(()),
            _ => committed,
        }
    }

    async fn store_outcome(&mut self, outcome: &Outcome) -> store::Result<()> {
        match &outcome.to_store {
            ToStore::Nothing => Ok(()),
            ToStore::Side { summary: None } if self.destination.is_new => Ok(()),
            ToStore::Side { summary } => {
                self.store_aside(summary.as_ref(), Billing { turns: 0, ..outcome.billing }).await
            }
            ToStore::Turn { turn, revisions, summary } => {
                self.add(revisions.clone());
                let commit = Commit {
                    copied: &self.destination.copied_turns,
                    revisions: &self.unsaved,
                    turn: Some((turn.record.clone(), turn.marks.clone())),
                    current: Some(&turn.record.state),
                    billing: outcome.billing,
                    sync: self.has_written,
                    ..self.empty_commit()
                };
                self.store.commit(commit).await?;
                match summary {
                    Some(summary) => self.store_aside(Some(summary), Billing::default()).await,
                    None => Ok(()),
                }
            }
        }
    }

    /// A commit that leaves the session's current branch as it is.
    async fn store_aside(&self, summary: Option<&Marked>, billing: Billing) -> store::Result<()> {
        let turn = summary.map(|summary| (summary.record.clone(), summary.marks.clone()));
        self.store.commit(Commit { turn, billing, ..self.empty_commit() }).await
    }

    fn add(&mut self, revisions: Vec<Arc<Revision>>) {
        self.unsaved.extend(revisions);
        self.has_written |= !self.unsaved.is_empty();
    }

    fn empty_commit(&self) -> Commit<'_> {
        Commit::to(&self.destination.session, self.destination.is_new)
    }
}
