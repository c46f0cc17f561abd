//! The one thread that writes. It commits together whatever is waiting.

use std::{
    fs::File,
    sync::{Arc, Mutex, PoisonError},
};

use rusqlite::Connection;
use tokio::sync::mpsc;

use super::{Job, statements};
use crate::store::engine::{Durability, Result, StoreError};

const MAX_BATCH: usize = 256;

pub(super) struct Writer {
    connection: Arc<Mutex<Connection>>,
    /// SQLite's write-ahead log, which has every commit that a checkpoint has not synced. We sync it ourselves,
    /// so that the connection is free for lookups while the disk works. SQLite holds no lock on this file.
    log: File,
}

impl Writer {
    /// The connection must be in WAL mode, and have been read from.
    pub fn new(connection: Arc<Mutex<Connection>>, mut database: std::ffi::OsString) -> Result<Self> {
        database.push("-wal");
        Ok(Self { connection, log: File::options().write(true).open(database).map_err(StoreError::new)? })
    }

    pub fn serve(self, mut queue: mpsc::Receiver<Job<bool>>) {
        let mut batch = Vec::new();
        while queue.blocking_recv_many(&mut batch, MAX_BATCH) > 0 {
            let (outcomes, mut unsynced) = (self.commit(&batch), Vec::new());
            for (job, outcome) in batch.drain(..).zip(outcomes) {
                match outcome {
                    Ok(applied) if job.durability == Durability::Synced => {
                        unsynced.push((job.reply, applied))
                    }
                    outcome => _ = job.reply.send(outcome),
                }
            }
            if !unsynced.is_empty() {
                let synced = self.log.sync_data().map_err(StoreError::new);
                for (reply, applied) in unsynced {
                    _ = reply.send(synced.clone().map(|()| applied));
                }
            }
        }
    }

    /// A savepoint for each job would copy every page that it changes. So when one fails, the rest are run again.
    fn commit(&self, batch: &[Job<bool>]) -> Vec<Result<bool>> {
        let connection = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        let mut failures = vec![None; batch.len()];
        loop {
            let mut running = None;
            let outcome = statements::write(&connection, || {
                for (at, job) in batch.iter().enumerate().filter(|(at, _)| failures[*at].is_none()) {
                    running = Some(at);
                    if !statements::execute(&connection, &job.statements)? {
                        return Ok(false);
                    }
                }
                running = None;
                Ok(true)
            });
            match running {
                Some(at) => failures[at] = Some(outcome),
                None => {
                    return failures.into_iter().map(|failure| failure.unwrap_or(outcome.clone())).collect();
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot;

    use super::*;
    use crate::store::engine::{Statement, sql};

    #[test]
    fn a_job_that_fails_leaves_nothing_and_the_rest_of_its_batch_is_applied_once() {
        let connection = Connection::open_in_memory().unwrap();
        connection.execute_batch("CREATE TABLE numbers (n INTEGER CHECK (n > 0))").unwrap();
        let writer =
            Writer { connection: Arc::new(Mutex::new(connection)), log: tempfile::tempfile().unwrap() };
        let add = |n: u64| sql!("INSERT INTO numbers VALUES (?1)", n);
        let job = |statements: Vec<Statement>| Job {
            statements,
            durability: Durability::Synced,
            reply: oneshot::channel().0,
        };

        let outcomes = writer.commit(&[
            job(vec![add(1)]),
            job(vec![add(2), sql!("DELETE FROM numbers WHERE n = 9").required()]),
            job(vec![add(3)]),
            job(vec![add(4), add(0)]),
            job(vec![add(5)]),
        ]);

        let outcomes: Vec<_> = outcomes.into_iter().map(Result::ok).collect();
        assert_eq!(outcomes, [Some(true), Some(false), Some(true), None, Some(true)]);
        let connection = writer.connection.lock().unwrap();
        let stored =
            connection.query_row("SELECT group_concat(n) FROM numbers", [], |row| row.get::<_, String>(0));
        assert_eq!(stored.unwrap(), "1,3,5");
    }
}
