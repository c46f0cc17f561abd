//! The one thread that writes. It commits together whatever is waiting.

use std::sync::{Mutex, PoisonError};

use rusqlite::Connection;
use tokio::sync::mpsc;

use super::{Files, Job, statements};
use crate::store::engine::{Durability, Result};

const MAX_BATCH: usize = 256;

pub(super) fn serve(
    connection: &Mutex<Connection>,
    files: &Files,
    mut queue: mpsc::Receiver<Job<bool>>,
) {
    let mut batch = Vec::new();
    while let Some(first) = queue.blocking_recv() {
        // On a busy core this lets other turns reach their commits, which then share pages and a sync. On an idle
        // one it returns at once.
        std::thread::yield_now();
        batch.push(first);
        batch.extend(std::iter::from_fn(|| queue.try_recv().ok()).take(MAX_BATCH - 1));
        // The lock is let go before anyone is woken, so that their next lookup finds it free.
        let outcomes = match files.check_in_place() {
            Ok(()) => {
                commit_durably(&connection.lock().unwrap_or_else(PoisonError::into_inner), &batch)
            }
            Err(error) => vec![Err(error); batch.len()],
        };
        for (job, outcome) in batch.drain(..).zip(outcomes) {
            _ = job.reply.send(outcome);
        }
    }
}

/// The sync has to be SQLite's own, within the commit: only then does a write whose sync fails stay unapplied.
fn commit_durably(connection: &Connection, batch: &[Job<bool>]) -> Vec<Result<bool>> {
    if batch.iter().all(|job| job.durability == Durability::Committed) {
        return commit(connection, batch);
    }
    if let Err(error) = connection.execute_batch("PRAGMA synchronous = FULL") {
        return vec![Err(error.into()); batch.len()];
    }
    let outcomes = commit(connection, batch);
    // If this fails, later commits are only slower.
    _ = connection.execute_batch("PRAGMA synchronous = NORMAL");
    outcomes
}

/// A savepoint for each job would copy every page that it changes. So when one fails, the rest are run again.
fn commit(connection: &Connection, batch: &[Job<bool>]) -> Vec<Result<bool>> {
    let mut failures = vec![None; batch.len()];
    loop {
        let mut running = None;
        let outcome = statements::write(connection, || {
            for (at, job) in batch.iter().enumerate().filter(|(at, _)| failures[*at].is_none()) {
                running = Some(at);
                if !statements::execute(connection, &job.statements)? || !job.decision.commit() {
                    return Ok(false);
                }
            }
            running = None;
            Ok(true)
        });
        match running {
            Some(at) => failures[at] = Some(outcome),
            None => {
                return failures
                    .into_iter()
                    .map(|failure| failure.unwrap_or(outcome.clone()))
                    .collect();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot;

    use super::*;
    use crate::store::engine::{Decision, Statement, sql};

    #[test]
    fn a_job_that_fails_leaves_nothing_and_the_rest_of_its_batch_is_applied_once() {
        let connection = Connection::open_in_memory().unwrap();
        connection.execute_batch("CREATE TABLE numbers (n INTEGER CHECK (n > 0))").unwrap();
        let add = |n: u64| sql!("INSERT INTO numbers VALUES (?1)", n);
        let job = |statements: Vec<Statement>| Job {
            statements,
            durability: Durability::Synced,
            decision: Decision::default(),
            reply: oneshot::channel().0,
        };

        let outcomes = commit(
            &connection,
            &[
                job(vec![add(1)]),
                job(vec![add(2), sql!("DELETE FROM numbers WHERE n = 9").required()]),
                job(vec![add(3)]),
                job(vec![add(4), add(0)]),
                job(vec![add(5)]),
            ],
        );

        let outcomes: Vec<_> = outcomes.into_iter().map(Result::ok).collect();
        assert_eq!(outcomes, [Some(true), Some(false), Some(true), None, Some(true)]);
        let stored = connection
            .query_row("SELECT group_concat(n) FROM numbers", [], |row| row.get::<_, String>(0));
        assert_eq!(stored.unwrap(), "1,3,5");
    }

    #[tokio::test]
    async fn each_commit_is_as_durable_as_its_job_asks() {
        let connection = Connection::open_in_memory().unwrap();
        connection.execute_batch("CREATE TABLE levels (level INTEGER)").unwrap();
        let (connection, (jobs, queue)) = (Mutex::new(connection), mpsc::channel(1));
        let writer = std::thread::spawn(move || {
            serve(&connection, &Files::default(), queue);
            connection.into_inner().unwrap()
        });
        for durability in
            [Durability::Synced, Durability::Committed, Durability::Synced, Durability::Synced]
        {
            let note = sql!("INSERT INTO levels SELECT * FROM pragma_synchronous");
            assert!(
                super::super::submit(&jobs, vec![note], durability, Decision::default())
                    .await
                    .unwrap()
            );
        }
        drop(jobs);

        let levels =
            writer.join().unwrap().query_row("SELECT group_concat(level) FROM levels", [], |row| {
                row.get::<_, String>(0)
            });
        assert_eq!(levels.unwrap(), "2,1,2,2", "SQLite calls NORMAL 1, and FULL 2");
    }
}
