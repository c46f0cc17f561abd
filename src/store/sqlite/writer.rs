//! The one thread that writes. It commits together whatever is waiting.

use std::{
    collections::HashMap,
    sync::{Arc, atomic::Ordering::SeqCst},
};

use rusqlite::Connection;
use tokio::sync::{mpsc, oneshot};

use super::{Files, Memory, statements};
use crate::{
    session::{Hit, Hits, Session, SessionId},
    store::{
        engine::{Decision, Durability, Result, Row, Statement, Write, sql},
        journal::{Append, leads::led_to},
        sessions,
    },
};

const MAX_BATCH: usize = 256;
/// A larger fold writes fewer pages for each turn, and holds up the commits behind it for longer.
const MAX_UNFOLDED: u64 = 4096;

pub(super) struct Job {
    write: Write,
    pub needs_fold: bool,
    /// It may change what is remembered, in ways that only the tables can tell.
    outdates_memory: bool,
    durability: Durability,
    decision: Decision,
    reply: oneshot::Sender<Result<bool>>,
}

pub(super) struct Writer {
    connection: Connection,
    files: Files,
    memory: Arc<Memory>,
    /// `None` until all that others have written is folded.
    seen: Option<Seen>,
}

/// The store as this connection has left it.
#[derive(Clone, Copy)]
struct Seen {
    /// SQLite's `data_version`, which only another connection's commit changes.
    version: u64,
    watermark: u64,
    last_arrival: u64,
}

/// The sessions that a transaction has changed so far.
type Changed = HashMap<SessionId, Session>;

impl Writer {
    pub fn new(connection: Connection, files: Files, memory: Arc<Memory>) -> Self {
        Self { connection, files, memory, seen: None }
    }

    pub fn serve(&mut self, mut queue: mpsc::Receiver<Job>) {
        let mut batch = Vec::new();
        while let Some(first) = queue.blocking_recv() {
            // On a busy core this lets other turns reach their commits, which then share pages and a sync. On an idle
            // one it returns at once.
            std::thread::yield_now();
            batch.push(first);
            batch.extend(std::iter::from_fn(|| queue.try_recv().ok()).take(MAX_BATCH - 1));
            while let Some(count) = batch.chunk_by(Job::shares_transaction).next().map(<[_]>::len) {
                let outcomes = self.answer(&batch[..count]);
                for (job, outcome) in batch.drain(..count).zip(outcomes) {
                    _ = job.reply.send(outcome);
                }
            }
        }
    }

    /// A job with nothing to do is told whether the memory is current.
    fn answer(&mut self, jobs: &[Job]) -> Vec<Result<bool>> {
        let outcomes = match self.files.check_in_place() {
            _ if jobs.iter().all(Job::is_empty) => None,
            Ok(()) => Some(self.commit_durably(jobs)),
            Err(error) => Some(vec![Err(error); jobs.len()]),
        };
        // In this order, a commit of another's is in the version if it is in the header.
        let (header, version) = (self.memory.header(), self.version().ok());
        let seen = self.seen.filter(|seen| Some(seen.version) == version);
        self.memory.note_true_of(header.zip(seen.map(|seen| seen.unfolded() == 0)));
        self.memory.is_committing.store(false, SeqCst);
        outcomes.unwrap_or_else(|| vec![Ok(seen.is_some()); jobs.len()])
    }

    /// The sync has to be SQLite's own, within the commit: only then does a write whose sync fails stay unapplied.
    fn commit_durably(&mut self, jobs: &[Job]) -> Vec<Result<bool>> {
        if jobs.iter().all(|job| job.durability == Durability::Committed) {
            return self.commit(jobs);
        }
        if let Err(error) = self.connection.execute_batch("PRAGMA synchronous = FULL") {
            return vec![Err(error.into()); jobs.len()];
        }
        let outcomes = self.commit(jobs);
        // If this fails, later commits are only slower.
        _ = self.connection.execute_batch("PRAGMA synchronous = NORMAL");
        outcomes
    }

    /// A savepoint for each job would copy every page that it changes. So when one fails, the rest are run again.
    fn commit(&mut self, jobs: &[Job]) -> Vec<Result<bool>> {
        let mut failures = vec![None; jobs.len()];
        loop {
            let (mut running, mut done, mut changed) = (None, None, Changed::new());
            let mut applied = Vec::with_capacity(jobs.len());
            let outcome = statements::write(&self.connection, || {
                let (mut seen, has_folded) = self.fold_if_due(jobs)?;
                for (at, job) in jobs.iter().enumerate() {
                    running = Some(at);
                    if failures[at].is_some() {
                        continue;
                    }
                    if !self.passes_guard(job, &mut changed)? {
                        failures[at] = Some(Ok(false));
                    } else if self.run(job, &mut seen)? && job.decision.commit() {
                        applied.push(job);
                    } else {
                        return Ok(false);
                    }
                }
                (running, done) = (None, Some((seen, has_folded)));
                Ok(true)
            });
            if let Some(at) = running {
                failures[at] = Some(outcome);
                continue;
            }
            if let Some((seen, has_folded)) = done {
                // What a failed commit has left is for the tables to say.
                self.seen = outcome.is_ok().then_some(seen);
                if outcome.is_ok() {
                    self.remember(&applied, has_folded, changed);
                }
            }
            return failures
                .into_iter()
                .map(|failure| failure.unwrap_or(outcome.clone()))
                .collect();
        }
    }

    /// Begins a transaction's work, and also says whether all is folded. What others have written is folded at once,
    /// since the memory lacks it.
    fn fold_if_due(&self, jobs: &[Job]) -> Result<(Seen, bool)> {
        self.memory.is_committing.store(true, SeqCst);
        let version = self.version()?;
        let seen = self.seen.filter(|seen| seen.version == version);
        let mut recent = self.memory.recent();
        if seen.is_none() || recent.is_full() {
            recent.forget();
        }
        let may_wait = recent.epoch().is_some() && jobs.iter().all(|job| !job.needs_fold);
        drop(recent);
        if let Some(seen) =
            seen.filter(|it| it.unfolded() <= if may_wait { MAX_UNFOLDED } else { 0 })
        {
            return Ok((seen, seen.unfolded() == 0));
        }
        let watermark = statements::fold(&self.connection)?;
        Ok((Seen { version, watermark, last_arrival: watermark }, true))
    }

    /// If it does, its session is among the `changed`.
    fn passes_guard(&self, job: &Job, changed: &mut Changed) -> Result<bool> {
        let Some(Append { guard: Some(guard), entry, .. }) = job.write.append.as_deref() else {
            return Ok(true);
        };
        let stored = match changed.get(&guard.session) {
            None => self.session(guard.session)?,
            changed => changed.cloned(),
        };
        let Some(mut session) = guard.pass(stored) else { return Ok(false) };
        entry.add_to(&mut session);
        changed.insert(session.id, session);
        Ok(true)
    }

    fn run(&self, job: &Job, seen: &mut Seen) -> Result<bool> {
        let Some(append) = &job.write.append else {
            return statements::execute(&self.connection, &job.write.statements);
        };
        self.learn_what_is_folded(append)?;
        seen.last_arrival += 1;
        let row = append.entry.insertion(seen.last_arrival, append.record.as_deref());
        Ok(statements::execute(&self.connection, &job.write.statements)?
            && statements::execute(&self.connection, &[row])?)
    }

    fn session(&self, id: SessionId) -> Result<Option<Session>> {
        let remembered = self.memory.recent().session(id);
        match remembered {
            Some(session) => Ok(session),
            None => Ok(self.all(&sessions::by_id(id), sessions::session)?.pop()),
        }
    }

    /// So that the next turn has nothing to read.
    fn learn_what_is_folded(&self, Append { entry, expected, .. }: &Append) -> Result<()> {
        for mark in expected {
            let leads = concat!(
                "SELECT * FROM (SELECT session, turn FROM marks WHERE mark = ?1 LIMIT 8)
                 UNION ALL SELECT * FROM (SELECT j.session, j.turn FROM",
                led_to!(),
                "LIMIT 8)"
            );
            const _: () = assert!(Hits::LIMIT == 8);
            let hit = |row: &mut Row| Ok(Hit { session: row.take()?, turn: row.take()? });
            let mut folded = self.all(&sql!(leads, *mark), hit)?;
            // Of two for one session, the first stands.
            folded.sort_by_key(|hit| std::cmp::Reverse(hit.turn));
            self.memory.recent().learn_mark(*mark, folded);
        }
        if let Some(charge) = &entry.charge
            && let Some(key) = &charge.key
            && self.memory.recent().tokens(key, charge.day).is_none()
        {
            let used =
                "SELECT prompt_tokens + completion_tokens FROM usage WHERE key = ?1 AND day = ?2";
            let folded = self.all(&sql!(used, *key, charge.day), Row::take)?.pop();
            self.memory.recent().learn_tokens(key, charge.day, folded.unwrap_or(0));
        }
        Ok(())
    }

    fn remember(&self, jobs: &[&Job], has_folded: bool, changed: Changed) {
        let mut recent = self.memory.recent();
        if jobs.iter().any(|job| job.outdates_memory) {
            recent.forget();
        }
        if has_folded {
            recent.note_all_folded();
        }
        let entries = jobs.iter().filter_map(|job| job.write.append.as_ref()).map(|it| &it.entry);
        recent.note_appended(entries, changed.into_values());
    }

    fn version(&self) -> Result<u64> {
        statements::number(&self.connection, "PRAGMA data_version")
    }

    fn all<T>(&self, query: &Statement, convert: impl Fn(&mut Row) -> Result<T>) -> Result<Vec<T>> {
        statements::query(&self.connection, query)?.iter_mut().map(convert).collect()
    }
}

impl Job {
    pub fn new(
        write: Write,
        durability: Durability,
        decision: Decision,
        reply: oneshot::Sender<Result<bool>>,
    ) -> Self {
        let outdates_memory =
            write.append.is_none() && write.statements.iter().any(|statement| !statement.is_aside);
        let needs_fold = outdates_memory || write.append.as_ref().is_some_and(|it| it.needs_fold);
        Self { write, needs_fold, outdates_memory, durability, decision, reply }
    }

    fn is_empty(&self) -> bool {
        !self.needs_fold && self.write.append.is_none() && self.write.statements.is_empty()
    }

    /// A transaction folds only at its start, and no append may follow what has outdated the memory.
    fn shares_transaction(&self, next: &Self) -> bool {
        self.outdates_memory == next.outdates_memory && (next.outdates_memory || !next.needs_fold)
    }
}

impl Seen {
    fn unfolded(self) -> u64 {
        self.last_arrival - self.watermark
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::sqlite::{connect, migrate};

    fn writer(folder: &tempfile::TempDir, table: &str) -> Writer {
        let path = folder.path().join("plantail.db");
        let mut connection = connect(&path, std::time::Duration::ZERO).unwrap();
        connection.pragma_update(None, "journal_mode", "WAL").unwrap();
        migrate(&mut connection).unwrap();
        connection.execute_batch(table).unwrap();
        Writer::new(connection, Files::default(), Arc::new(Memory::of(&path).unwrap()))
    }

    fn job(statements: Vec<Statement>, durability: Durability) -> Job {
        Job::new(statements.into(), durability, Decision::default(), oneshot::channel().0)
    }

    fn text(writer: &Writer, query: &str) -> String {
        writer.connection.query_row(query, [], |row| row.get(0)).unwrap()
    }

    #[test]
    fn a_job_that_fails_leaves_nothing_and_the_rest_of_its_batch_is_applied_once() {
        let folder = tempfile::tempdir().unwrap();
        let mut writer = writer(&folder, "CREATE TABLE numbers (n INTEGER CHECK (n > 0))");
        let add = |n: u64| sql!("INSERT INTO numbers VALUES (?1)", n);
        let jobs = [
            vec![add(1)],
            vec![add(2), sql!("DELETE FROM numbers WHERE n = 9").required()],
            vec![add(3)],
            vec![add(4), add(0)],
            vec![add(5)],
        ];

        let outcomes = writer.answer(&jobs.map(|statements| job(statements, Durability::Synced)));

        let outcomes: Vec<_> = outcomes.into_iter().map(Result::ok).collect();
        assert_eq!(outcomes, [Some(true), Some(false), Some(true), None, Some(true)]);
        assert_eq!(text(&writer, "SELECT group_concat(n) FROM numbers"), "1,3,5");
    }

    #[test]
    fn each_commit_is_as_durable_as_its_job_asks() {
        use Durability::{Committed, Synced};

        let folder = tempfile::tempdir().unwrap();
        let mut writer = writer(&folder, "CREATE TABLE levels (level INTEGER)");
        for durability in [Synced, Committed, Synced, Synced] {
            let note = sql!("INSERT INTO levels SELECT * FROM pragma_synchronous");
            assert!(writer.answer(&[job(vec![note], durability)]).remove(0).unwrap());
        }
        let levels = text(&writer, "SELECT group_concat(level) FROM levels");
        assert_eq!(levels, "2,1,2,2", "SQLite calls NORMAL 1, and FULL 2");
    }
}
