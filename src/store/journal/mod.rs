//! The journal: a commit appends one row, and what is derived from such rows is folded into the tables in batches.
//!
//! A plan is never left to the fold: its revisions are in their tables when its commit ends. The fold adds a turn's
//! place in `turns`, its marks, its session's totals and activity, and its charge.
//!
//! Every statement sees the tables folded, unless it is marked as [`Statement::aside`]. A turn's own reads take
//! what is missing from [`Recent`] instead, which for a warm turn has all of it.
//!
//! PostgreSQL has no journal, and folds each [`Entry`] in its own commit. A watermark needs rows to arrive in the order
//! of their commits, which there would take a lock that every replica's turns wait for.

mod entry;
pub(super) mod leads;
mod recent;
mod sums;

use std::{collections::BTreeMap, sync::MutexGuard};

use async_trait::async_trait;

pub(super) use self::{
    entry::{Entry, UNFOLDED},
    recent::Recent,
    sums::Sums,
};
use super::{Result, Row, Statement, Store, engine::sql};
use crate::{
    session::{Id, Mark, Session, SessionId},
    turn::PlanChange,
};

/// In SQL, the record of the row `t` of `turns`. One that came by the journal stays there.
macro_rules! turn_record {
    () => {
        "coalesce((SELECT unpacked(record) FROM journal WHERE arrival = t.arrival), t.record)"
    };
}
pub(super) use turn_record;

#[async_trait]
pub(super) trait Journal: Send + Sync {
    /// What this process remembers, however old that is.
    fn recent(&self) -> MutexGuard<'_, Recent>;

    /// The same, if it is known without a wait that nobody else has written since.
    fn current(&self) -> Option<MutexGuard<'_, Recent>>;

    /// The epoch of a memory that has all that is committed and not folded. It waits only for a commit of our own.
    async fn current_epoch(&self) -> Option<u64>;
}

/// The journal's part of a commit.
pub(super) struct Append {
    pub entry: Entry,
    /// Of the entry's turn.
    pub record: Option<String>,
    pub guard: Option<Guard>,
    /// The marks by which the next turn is likely to come. All that they lead to is remembered.
    pub expected: Vec<Mark>,
    /// One of the commit's statements reads what earlier entries add.
    pub needs_fold: bool,
}

/// What has to hold of a session for a commit to be stored in it.
pub(super) struct Guard {
    pub session: SessionId,
    /// A name's id is used again after a deletion.
    pub created_at: u64,
    /// Its row, if the commit is to make that.
    pub new: Option<Session>,
    pub change: Option<PlanChange>,
    /// With a change, no turn that began after this one may have been committed.
    pub newest_turn: Option<Id>,
}

impl Guard {
    /// The session with its plan moved, if it is as it has to be.
    pub fn pass(&self, stored: Option<Session>) -> Option<Session> {
        let mut session = stored.or_else(|| self.new.clone())?;
        if let Some(PlanChange { from, to }) = self.change {
            if session.standing != from
                || self.newest_turn.is_some_and(|id| session.head > Some(id))
            {
                return None;
            }
            session.standing = to;
        }
        (session.created_at == self.created_at).then_some(session)
    }

    /// The same in SQL, for the tables as they are. It holds the session's row for the rest of the commit.
    pub fn statement(&self) -> Statement {
        let (from, to) = self.change.map(|change| (change.from, change.to)).unwrap_or_default();
        sql!(
            "UPDATE sessions SET revision = CASE WHEN ?3 = 1 THEN ?4 ELSE revision END,
                 edit = CASE WHEN ?3 = 1 THEN ?5 ELSE edit END
             WHERE id = ?1 AND created_at = ?2 AND (?3 = 0 OR (revision IS NOT DISTINCT FROM ?6
                 AND edit IS NOT DISTINCT FROM ?7 AND coalesce(head <= ?8, TRUE)))",
            self.session,
            self.created_at,
            u64::from(self.change.is_some()),
            to.revision,
            to.bulletin,
            from.revision,
            from.bulletin,
            self.newest_turn
        )
        .required()
    }
}

/// What folds the `rows` that [`UNFOLDED`] gave, and moves the watermark past them.
pub(super) fn fold(rows: Vec<Row>) -> Result<Vec<Statement>> {
    let (mut sums, mut leads) = (Sums::default(), BTreeMap::new());
    for mut row in rows {
        let (arrival, follows_progress) = (row.take()?, row.take::<Option<u64>>()? == Some(1));
        let mut entry = Entry::read(&mut row)?;
        let marks = std::mem::take(&mut entry.marks).into_iter();
        leads.extend(marks.filter_map(|mark| Some(((mark, entry.session?), arrival))));
        sums.add(entry, follows_progress);
    }
    let leads = leads
        .into_iter()
        .map(|((mark, session), arrival)| leads::insertion(mark, session, arrival));
    let rest = [
        "INSERT INTO turns SELECT session, turn, parent, 0, '', arrival FROM journal
         WHERE arrival > (SELECT arrival FROM watermark) AND turn IS NOT NULL ORDER BY session, turn
         ON CONFLICT DO NOTHING",
        "DELETE FROM journal WHERE arrival > (SELECT arrival FROM watermark) AND turn IS NULL",
        "UPDATE watermark SET arrival = coalesce((SELECT max(arrival) FROM journal), 0)",
    ];
    Ok(sums
        .of_sessions()
        .chain(leads)
        .chain(sums.of_marks_and_charges())
        .chain(rest.map(|rest| sql!(rest)))
        .collect())
}

impl Store {
    /// `statements`, unless the engine has no journal.
    pub(super) fn if_journal<S: IntoIterator<Item = Statement>>(
        &self,
        statements: impl FnOnce() -> S,
    ) -> impl Iterator<Item = Statement> {
        self.engine.journal().map(|_| statements()).into_iter().flatten()
    }

    /// What memory has for `question`, unless another process may have changed that.
    pub(super) fn recall<T>(&self, question: impl FnOnce(&Recent) -> Option<T>) -> Option<T> {
        question(&*self.engine.journal()?.current()?)
    }

    /// Reads the tables without a fold. `complete` adds to their rows what is remembered, which is never older.
    pub(super) async fn read_with_recent<T>(
        &self,
        statements: Vec<Statement>,
        complete: impl FnOnce(Vec<Vec<Row>>, &mut Recent) -> Result<T>,
    ) -> Result<T> {
        let reading = async {
            if let Some(journal) = self.engine.journal()
                && let Some(epoch) = journal.current_epoch().await
            {
                let unfolded = statements.iter().cloned().map(Statement::aside).collect();
                let rows = self.engine.read(unfolded).await?;
                let mut recent = journal.recent();
                if recent.epoch() == Some(epoch) {
                    return complete(rows, &mut recent);
                }
            }
            complete(self.engine.read(statements).await?, &mut Recent::default())
        };
        self.watched("read", self.in_time(reading)).await
    }
}
