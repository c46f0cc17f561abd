//! Commits a turn, with its marks and revisions, in one transaction.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use super::{
    Charge, Durability, Receipt, Result, Statement, Store, StoreError, Write,
    engine::sql,
    journal::{Append, Entry, Guard, Sums},
    labels, now,
    plans::append_revision,
    sessions::{creation, lock},
    to_json,
};
use crate::{
    recognise::Destination,
    session::{
        Billing, Id, Labels, Mark, Marked, PlanState, Revision, Session, SessionId, Standing,
        TurnRecord,
    },
    turn::{Commit, PlanChange},
};

/// What the proxy adds to a [`Commit`]: whose it is, what it cost, and how sure it has to be.
#[derive(Default)]
pub struct Stamp<'s> {
    /// The plan changes only if no turn that began after this one has been committed.
    pub newest_turn: Option<Id>,
    /// The mark of an agent that is heard from by this commit.
    pub agent: Option<Mark>,
    pub labels: Labels,
    pub charge: Option<&'s Charge>,
    /// It has to survive a power cut.
    pub sync: bool,
}

/// A commit with its records as JSON, which every try to store it uses.
struct Prepared<'c> {
    to: &'c Destination,
    commit: &'c Commit,
    stamp: &'c Stamp<'c>,
    revisions: Vec<(&'c Arc<Revision>, String)>,
    turn: Option<(&'c Arc<TurnRecord>, String)>,
    copies: Vec<(&'c Arc<TurnRecord>, String)>,
    summary: Option<String>,
    /// The revision that the session moves to, if it does. A branch may have none.
    new_plan: Option<Option<Arc<Revision>>>,
}

impl Store {
    /// Says whether it was stored. It is not if its session has been deleted, even if a new one has that id.
    pub async fn commit(
        &self,
        to: &Destination,
        commit: &Commit,
        stamp: Stamp<'_>,
    ) -> Result<bool> {
        let id = to.session.id;
        let copied = to.copied_turns.iter().filter(|_| commit.turn.is_some());
        let prepared = Prepared {
            to,
            commit,
            stamp: &stamp,
            revisions: commit.revisions.iter().map(with_json).collect::<Result<_>>()?,
            turn: commit.turn.as_ref().map(|turn| with_json(&turn.record)).transpose()?,
            copies: copied.map(with_json).collect::<Result<_>>()?,
            summary: commit.summary.as_ref().map(|summary| to_json(&summary.record)).transpose()?,
            new_plan: self.new_plan(id, commit).await?,
        };
        let own = prepared.own();
        if let Some((receipt, turn)) = prepared.receipt().zip(own) {
            receipt.turn.get_or_init(|| (id, turn));
        }

        let write = || match self.engine.journal() {
            Some(_) => prepared.appended(self.time_of_commit()),
            None => prepared.folded(now()).into(),
        };
        let durability = if stamp.sync { Durability::Synced } else { Durability::Committed };
        // Only PostgreSQL's commits are ever tried again.
        if !self.write_patiently(write, durability).await?
            && (self.engine.journal().is_some()
                || !self.has_stored(id, own, commit, &stamp).await?)
        {
            return Ok(false);
        }
        for (revision, json) in &prepared.revisions {
            self.revisions.put(id, revision.id, Arc::clone(revision), json.len());
        }
        for (turn, json) in prepared.copies.iter().chain(&prepared.turn) {
            self.turns.put(id, turn.id, Arc::clone(turn), json.len());
        }
        Ok(true)
    }

    /// Forgets that the agents of `run` were heard from, so that their claims lapse at once.
    pub async fn release(&self, session: SessionId, run: u64) -> Result<()> {
        let forget = sql!(
            "DELETE FROM marks WHERE session = ?1 AND substr(turn, 9) = ?2",
            session,
            run.to_be_bytes()
        );
        self.write(vec![lock(session), forget], Durability::Committed).await.map(drop)
    }

    /// A fold tells by it which turns came after a plan's progress, so it follows no small step back of the clock.
    fn time_of_commit(&self) -> u64 {
        const SMALL_STEP: u64 = 60_000_000;
        let now = now();
        let after =
            |last: u64| if (now..now + SMALL_STEP).contains(&last) { last + 1 } else { now };
        after(self.last_commit_at.update(Relaxed, Relaxed, after))
    }

    /// It may be one that is stored already.
    async fn new_plan(
        &self,
        session: SessionId,
        commit: &Commit,
    ) -> Result<Option<Option<Arc<Revision>>>> {
        let Some(PlanChange { to, .. }) =
            commit.change.filter(|it| it.from.revision != it.to.revision)
        else {
            return Ok(None);
        };
        Ok(Some(match commit.revisions.iter().find(|revision| Some(revision.id) == to.revision) {
            Some(revision) => Some(revision.clone()),
            None => self.revision(session, to.revision).await?,
        }))
    }

    /// Whether an earlier try at `commit` worked, though its answer was lost.
    async fn has_stored(
        &self,
        session: SessionId,
        own: Option<Id>,
        commit: &Commit,
        stamp: &Stamp<'_>,
    ) -> Result<bool> {
        let query = match (own, commit.revisions.last()) {
            (Some(own), _) => {
                sql!("SELECT id FROM turns WHERE session = ?1 AND id = ?2", session, own)
            }
            (_, Some(last)) => {
                sql!("SELECT id FROM revisions WHERE session = ?1 AND id = ?2", session, last.id)
            }
            _ => match stamp.charge.and_then(|charge| charge.receipt.as_ref()) {
                Some(receipt) => sql!("SELECT mark FROM owned WHERE mark = ?1", receipt.mark),
                None => return Ok(false),
            },
        };
        Ok(self.one(query.lookup(), |_| Ok(())).await.map_err(StoreError::doubted)?.is_some())
    }
}

impl Prepared<'_> {
    /// For a plain turn, this has no statement but the journal's own.
    fn appended(&self, at: u64) -> Write {
        let (guard, entry) = (self.guard(), self.entry(at));
        let move_of_plan = self.commit.moves_plan().then(|| guard.statement());
        let statements = (self.creation().chain(move_of_plan))
            .chain(self.revisions_and_events(at))
            .chain(self.progress_and_records(at))
            .chain(self.own_receipt());
        let append = Append {
            record: self.turn.as_ref().map(|(_, json)| json.clone()),
            expected: self
                .commit
                .turn
                .as_ref()
                .map(|turn| turn.expected.clone())
                .unwrap_or_default(),
            needs_fold: self.begins_to_circle()
                || (self.own().is_none() && self.receipt().is_some_and(Receipt::names_turn)),
            guard: Some(guard),
            entry,
        };
        Write { statements: statements.collect(), append: Some(Box::new(append)) }
    }

    fn folded(&self, at: u64) -> Vec<Statement> {
        let sums = Sums::of(self.entry(at));
        let turn =
            self.turn.as_ref().map(|(turn, json)| self.record(turn.id, turn.parent, false, json));
        (self.creation().chain([self.guard().statement()]))
            .chain(self.revisions_and_events(at))
            .chain(sums.of_sessions())
            .chain(self.progress_and_records(at))
            .chain(turn)
            .chain(sums.of_marks_and_charges())
            .chain(self.own_receipt())
            .collect()
    }

    fn guard(&self) -> Guard {
        let session = &self.to.session;
        let as_created = || Session {
            head: None,
            standing: Standing::default(),
            active_at: session.created_at,
            billing: Billing::default(),
            ..session.clone()
        };
        Guard {
            session: session.id,
            created_at: session.created_at,
            new: self.to.is_new.then(as_created),
            change: self.commit.change,
            newest_turn: self.stamp.newest_turn,
        }
    }

    fn entry(&self, at: u64) -> Entry {
        let turn = self.commit.turn.as_ref();
        let of_summary =
            self.commit.summary.iter().flat_map(|Marked { record, marks, .. }| {
                marks.iter().map(|mark| (*mark, record.id))
            });
        // An agent's mark leads to no turn, but to the time and to the number of its run.
        let of_agent = self
            .stamp
            .agent
            .map(|mark| (mark, Id::new(at, self.to.run.unwrap_or_else(rand::random))));
        let other_marks: Vec<_> = of_summary.chain(of_agent).collect();
        let mut marks = turn.map(|turn| turn.marks.clone()).unwrap_or_default();
        marks.retain(|mark| other_marks.iter().all(|(other, _)| other != mark));
        Entry {
            at,
            session: Some(self.to.session.id),
            turn: turn.map(|turn| turn.record.id),
            parent: turn.and_then(|turn| turn.record.parent),
            marks,
            other_marks,
            labels: self.stamp.labels.clone(),
            is_circling: turn.map(|turn| turn.record.trail.repeats.turns_circling > 0),
            charge: self.stamp.charge.cloned(),
        }
    }

    fn creation(&self) -> impl Iterator<Item = Statement> {
        self.to.is_new.then(|| creation(&self.to.session)).into_iter().flatten()
    }

    /// The event goes by the labels as they were, so that a retry is no news.
    fn revisions_and_events(&self, at: u64) -> impl Iterator<Item = Statement> {
        let id = self.to.session.id;
        let circle =
            self.begins_to_circle().then(|| labels::event(id, PlanState::Stalled, at, None));
        let revisions = self.revisions.iter();
        revisions
            .flat_map(move |(revision, json)| append_revision(id, revision.id, json))
            .chain(circle)
    }

    /// Progress is that of the plan. The records are those other than the turn's own.
    fn progress_and_records(&self, at: u64) -> impl Iterator<Item = Statement> {
        let Session { id, billing, .. } = self.to.session;
        let is_first_turn =
            billing.turns == 0 && self.turn.is_some() && self.stamp.charge.is_some();
        let plan = self
            .new_plan
            .iter()
            .flat_map(move |new| labels::revision_change(id, new.as_deref(), at));
        let copies =
            self.copies.iter().map(|(turn, json)| self.record(turn.id, turn.parent, false, json));
        let summary = self.commit.summary.iter().zip(&self.summary);
        let summary = summary.map(|(summary, json)| {
            self.record(summary.record.id, summary.record.parent, true, json)
        });
        is_first_turn
            .then(|| labels::first_turn(id, at))
            .into_iter()
            .chain(plan)
            .chain(copies)
            .chain(summary)
    }

    fn record(&self, id: Id, parent: Option<Id>, is_summary: bool, json: &str) -> Statement {
        let insert = "INSERT INTO turns VALUES (?1, ?2, ?3, ?4, ?5, NULL) ON CONFLICT DO NOTHING";
        // Its being there already means that this is a retry of a commit that worked.
        Statement {
            required: self.own() == Some(id),
            ..sql!(insert, self.to.session.id, id, parent, u64::from(is_summary), json)
        }
    }

    /// The record by which a commit is known to be stored.
    fn own(&self) -> Option<Id> {
        let summary = self.commit.summary.as_ref().map(|summary| summary.record.id);
        self.turn.as_ref().map(|(turn, _)| turn.id).or(summary)
    }

    fn receipt(&self) -> Option<&Receipt> {
        self.stamp.charge?.receipt.as_ref()
    }

    /// For a commit that has no record.
    fn own_receipt(&self) -> Option<Statement> {
        self.receipt().filter(|_| self.own().is_none()).map(Receipt::statement)
    }

    fn begins_to_circle(&self) -> bool {
        self.turn.as_ref().is_some_and(|(turn, _)| turn.trail.repeats.turns_circling == 1)
    }
}

fn with_json<T: serde::Serialize>(record: &Arc<T>) -> Result<(&Arc<T>, String)> {
    Ok((record, to_json(record)?))
}
