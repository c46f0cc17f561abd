//! Work on the database's files as a whole. It has a connection of its own, so that it holds up no read.

use std::{
    path::Path,
    sync::mpsc::{self, RecvTimeoutError},
    time::{Duration, Instant},
};

use rusqlite::{Connection, OpenFlags, OptionalExtension};

use crate::store::{
    engine::{Result, StoreError},
    upgrade,
};

/// While a checkpoint waits for a reader, no process can write. So it soon gives way for as long again.
const CHECKPOINT_PATIENCE: Duration = Duration::from_millis(250);
/// Writes wait while the file is rewritten, so a larger one is left for [`rewrite_if_due`].
const MAX_REWRITTEN_BYTES: i64 = 32 << 20;

/// Moves the WAL into the database, and empties it.
pub(super) fn checkpoint(path: &Path) -> Result<()> {
    empty_wal(&open(path)?, Duration::ZERO)
}

/// `secure_delete` has zeroed each deleted row. But when SQLite moves a row between pages it may leave a copy in the
/// unused part of one, which only a rewrite removes.
pub(super) fn erase(path: &Path, patience: Duration) -> Result<()> {
    let connection = open(path)?;
    connection.busy_timeout(patience)?;
    let used = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
    if connection.query_row(used, [], |row| row.get::<_, i64>(0))? <= MAX_REWRITTEN_BYTES {
        connection.execute_batch("PRAGMA temp_store = MEMORY; VACUUM")?;
    } else {
        connection.execute_batch(
            "INSERT INTO settings VALUES ('rewrite_due', 1) ON CONFLICT (name) DO UPDATE SET value = value + 1",
        )?;
    }
    empty_wal(&connection, patience)
}

/// Does the rewrite that [`erase`] has put off. It is given up after `limit`, and stays due.
pub(super) fn rewrite_if_due(path: &Path, limit: Duration, patience: Duration) -> Result<()> {
    let connection = open(path)?;
    connection.busy_timeout(patience)?;
    let due = "SELECT value FROM settings WHERE name = 'rewrite_due'";
    let Some(erasures) = connection.query_row(due, [], |row| row.get::<_, i64>(0)).optional()?
    else {
        return Ok(());
    };
    let (running, ended) = mpsc::channel::<()>();
    let vacuum = connection.get_interrupt_handle();
    super::spawn("store-timer", move || {
        if ended.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
            vacuum.interrupt();
        }
    })?;
    connection.execute_batch("VACUUM")?;
    drop(running);
    // This kind copies the pages without holding up any write.
    connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE)")?;
    empty_wal(&connection, patience)?;
    // An erasure that has come meanwhile needs a rewrite of its own.
    connection
        .execute("DELETE FROM settings WHERE name = 'rewrite_due' AND value = ?1", [erasures])?;
    Ok(())
}

/// For a store that was written without `secure_delete`, and so may have old text anywhere.
pub(super) fn rewrite(path: &Path, patience: Duration) -> Result<()> {
    if path.metadata().is_ok_and(|file| file.len() > MAX_REWRITTEN_BYTES as u64) {
        upgrade::report("rewriting its file");
    }
    let connection = open(path)?;
    connection.busy_timeout(patience)?;
    connection.execute_batch("VACUUM")?;
    empty_wal(&connection, patience)
}

/// It must not make a new database where ours has been deleted.
fn open(path: &Path) -> Result<Connection> {
    Ok(Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?)
}

fn empty_wal(connection: &Connection, patience: Duration) -> Result<()> {
    connection.busy_timeout(CHECKPOINT_PATIENCE)?;
    let started = Instant::now();
    while connection
        .query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0))?
    {
        if started.elapsed() >= patience {
            return Err(StoreError::new("another process is using the database"));
        }
        std::thread::sleep(CHECKPOINT_PATIENCE);
    }
    Ok(())
}
