//! What a turn writes to the store, and when.

use std::sync::Arc;

use super::{Exchange, endpoint::Purpose, recognise::Place};
use crate::{
    config::OnFailure,
    gateway::Problem,
    session::{Billing, Clue, Revision, SessionId, Side},
    store::{self, Commit, Store},
    turn::{Start, Turn},
    wire::Said,
};

pub(super) struct Journal<'r> {
    store: &'r Store,
    on_failure: OnFailure,
    place: Place<'r>,
    purpose: Purpose,
    pub clue: Clue,
    pub side: Option<Side>,
    unsaved: Vec<Arc<Revision>>,
    /// This turn changed the plan, so its commit has to reach the disk.
    has_written: bool,
}

impl<'r> Journal<'r> {
    pub fn new(exchange: &'r Exchange, mut place: Place<'r>, start: &Start, purpose: Purpose) -> Self {
        Self {
            store: &exchange.proxy.store,
            on_failure: exchange.settings.config.store.on_failure,
            unsaved: Vec::from_iter(place.copied_plan.take()),
            place,
            purpose,
            clue: start.clue,
            side: start.side,
            has_written: false,
        }
    }

    /// `None` for a side request that belongs to no session we know.
    pub fn session(&self) -> Option<SessionId> {
        (self.is_turn() || (!self.place.is_new && self.place.session.listed)).then_some(self.place.session.id)
    }

    /// A summary of unknown origin is kept in a session too.
    pub fn creates_session(&self) -> bool {
        self.place.is_new
            && self.purpose != Purpose::Count
            && (self.side.is_none() || self.place.lines.is_some())
    }

    /// Gives the turn an edit that a person made while the model was writing.
    /// If the store does not answer, the commit still leaves the edit in place.
    pub async fn look_for_edit(&self, turn: &mut Turn<'_>, said: &Said) {
        let (store, id) = (self.store, self.place.session.id);
        if self.is_turn()
            && turn.depends_on_plan(said)
            && let Ok(Some(session)) = store.session(id).await
            && session.edit != turn.state().edit
            && let Ok(Some(edit)) = store.revision(id, session.edit).await
        {
            turn.edited(edit);
        }
    }

    /// Lets watchers see a hidden round's write at once. What fails here is left for the commit.
    pub async fn save_revisions(&mut self, turn: &mut Turn<'_>) {
        self.collect_revisions(turn);
        if !self.unsaved.is_empty() && self.is_turn() {
            let commit =
                Commit { revisions: &self.unsaved, current: Some(turn.state()), ..self.empty_commit() };
            if self.store.commit(commit).await.is_ok() {
                self.unsaved.clear();
                self.place.is_new = false;
            }
        }
    }

    /// `finished` is false if the client did not get a whole reply.
    pub async fn commit(&mut self, turn: &mut Turn<'_>, finished: bool) -> Result<(), Problem> {
        let committed = match self.side {
            _ if self.purpose == Purpose::Count => Ok(()),
            Some(_) => self.commit_aside(turn, finished, Billing { turns: 0, ..turn.billing }).await,
            None => {
                self.collect_revisions(turn);
                let (record, marks) = turn.record(finished);
                let commit = Commit {
                    copied: &self.place.copied_turns,
                    revisions: &self.unsaved,
                    turn: Some((Arc::new(record), marks)),
                    current: Some(turn.state()),
                    billing: turn.billing,
                    sync: self.has_written,
                    ..self.empty_commit()
                };
                match self.store.commit(commit).await {
                    Ok(()) if self.place.lines.is_some() => {
                        self.commit_aside(turn, finished, Billing::default()).await
                    }
                    committed => committed,
                }
            }
        };
        match committed.map_err(Problem::from) {
            Err(_) if self.on_failure == OnFailure::Bypass => Ok(()),
            committed => committed,
        }
    }

    /// A side request is billed to its session, and leaves nothing else unless its reply is a summary.
    async fn commit_aside(&self, turn: &Turn<'_>, finished: bool, billing: Billing) -> store::Result<()> {
        let summary = match self.place.lines.as_ref().filter(|_| finished) {
            Some(lines) => turn.summary_record(lines, &self.place.hits),
            None => None,
        };
        if summary.is_none() && self.place.is_new {
            return Ok(());
        }
        let commit = Commit {
            turn: summary.map(|(record, marks)| (Arc::new(record), marks)),
            billing,
            ..self.empty_commit()
        };
        self.store.commit(commit).await
    }

    fn collect_revisions(&mut self, turn: &mut Turn<'_>) {
        self.unsaved.extend(turn.take_revisions());
        self.has_written |= !self.unsaved.is_empty();
    }

    fn empty_commit(&self) -> Commit<'_> {
        Commit::to(&self.place.session, self.place.is_new)
    }

    fn is_turn(&self) -> bool {
        self.purpose == Purpose::Turn && self.side.is_none()
    }
}
