//! The embedded store. One thread writes, and commits together whatever is waiting; others read.

use std::{
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use async_trait::async_trait;
use rusqlite::{
    Connection, ErrorCode, ToSql, TransactionBehavior, params_from_iter,
    types::{Assign, ValueRef},
};
use tokio::sync::{mpsc, oneshot};

use super::{
    engine::{Durability, Engine, Result, Row, Statement, StoreError, Value},
    schema,
};

const QUEUE: usize = 1024;
const MAX_BATCH: usize = 256;

pub(super) struct Sqlite {
    /// Every turn looks marks up, so that has a thread that no listing or export can hold.
    lookups: mpsc::Sender<Job<Vec<Vec<Row>>>>,
    reads: mpsc::Sender<Job<Vec<Vec<Row>>>>,
    writes: mpsc::Sender<Job<bool>>,
}

struct Job<T> {
    statements: Vec<Statement>,
    durability: Durability,
    reply: oneshot::Sender<Result<T>>,
}

impl Sqlite {
    /// `patience` is how long to wait for another process's lock.
    pub async fn open(path: PathBuf, patience: Duration) -> Result<Self> {
        tokio::task::spawn_blocking(move || Self::start(&path, patience)).await.map_err(StoreError::new)?
    }

    fn start(path: &Path, patience: Duration) -> Result<Self> {
        create_private(path).map_err(StoreError::new)?;
        let mut writer = connect(path, patience)?;
        enter_wal_mode(&writer, patience)?;
        migrate(&mut writer)?;
        let (writes, queue) = mpsc::channel(QUEUE);
        spawn("store-writer", move || write_batches(writer, queue))?;

        let start_reader = || {
            let (mut reader, (reads, mut queue)) = (connect(path, patience)?, mpsc::channel::<Job<_>>(QUEUE));
            let serve = move || {
                while let Some(job) = queue.blocking_recv() {
                    // After a stall, the queue is full of reads that nobody waits for.
                    if !job.reply.is_closed() {
                        _ = job.reply.send(read(&mut reader, &job.statements));
                    }
                }
            };
            spawn("store-reader", serve).map(|()| reads)
        };
        Ok(Self { lookups: start_reader()?, reads: start_reader()?, writes })
    }
}

#[async_trait]
impl Engine for Sqlite {
    async fn read(&self, statements: Vec<Statement>) -> Result<Vec<Vec<Row>>> {
        let is_lookup = statements.iter().all(|statement| matches!(statement.values[..], [Value::Each(_)]));
        submit(if is_lookup { &self.lookups } else { &self.reads }, statements, Durability::Committed).await
    }

    async fn write(&self, statements: Vec<Statement>, durability: Durability) -> Result<bool> {
        submit(&self.writes, statements, durability).await
    }
}

async fn submit<T>(
    queue: &mpsc::Sender<Job<T>>,
    statements: Vec<Statement>,
    durability: Durability,
) -> Result<T> {
    let (reply, answer) = oneshot::channel();
    _ = queue.send(Job { statements, durability, reply }).await;
    answer.await.map_err(|_| StoreError::new("the store's thread has stopped"))?
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<()> {
    std::thread::Builder::new().name(name.into()).spawn(work).map(drop).map_err(StoreError::new)
}

/// SQLite gives its other files the mode of this one.
fn create_private(path: &Path) -> std::io::Result<()> {
    let mut options = std::fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    match options.write(true).create_new(true).open(path) {
        Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

fn connect(path: &Path, patience: Duration) -> Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(patience.min(Duration::from_secs(3600)))?;
    connection.set_prepared_statement_cache_capacity(64);
    connection.execute_batch(
        "PRAGMA synchronous = NORMAL; PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 67108864;",
    )?;
    Ok(connection)
}

/// SQLite does not wait for the lock that this needs, and processes do start together.
fn enter_wal_mode(connection: &Connection, patience: Duration) -> Result<()> {
    let started = Instant::now();
    loop {
        match connection.pragma_update(None, "journal_mode", "WAL") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && started.elapsed() < patience =>
            {
                std::thread::sleep(Duration::from_millis(10));
            }
            outcome => return Ok(outcome?),
        }
    }
}

fn migrate(connection: &mut Connection) -> Result<()> {
    let pending = |connection: &Connection| {
        schema::migrations_after(connection.pragma_query_value(None, "user_version", |row| row.get(0))?)
    };
    if pending(connection)?.is_empty() {
        return Ok(());
    }
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    pending(&transaction)?.iter().try_for_each(|migration| transaction.execute_batch(migration))?;
    transaction.pragma_update(None, "user_version", schema::VERSION as i64)?;
    Ok(transaction.commit()?)
}

fn read(connection: &mut Connection, statements: &[Statement]) -> Result<Vec<Vec<Row>>> {
    let query = |statement: &Statement| {
        let (mut prepared, mut rows) = (connection.prepare_cached(statement.sql)?, Vec::new());
        let columns = prepared.column_count();
        let mut collect = |mut found: rusqlite::Rows<'_>| {
            while let Some(row) = found.next()? {
                rows.push(Row::new(
                    (0..columns).map(|at| row.get_ref(at).map(value)).collect::<rusqlite::Result<_>>()?,
                ));
            }
            Ok::<_, StoreError>(())
        };
        match &statement.values[..] {
            [Value::Each(keys)] => keys.iter().try_for_each(|key| collect(prepared.query([key])?))?,
            values => collect(prepared.query(params_from_iter(values))?)?,
        }
        Ok(rows)
    };
    in_transaction(connection, "BEGIN", || statements.iter().map(query).collect())
}

fn write_batches(connection: Connection, mut queue: mpsc::Receiver<Job<bool>>) {
    let mut batch = Vec::new();
    while queue.blocking_recv_many(&mut batch, MAX_BATCH) > 0 {
        let outcomes = write(&connection, &batch);
        for (at, job) in batch.drain(..).enumerate() {
            _ = job
                .reply
                .send(outcomes.as_ref().map_err(StoreError::clone).and_then(|each| each[at].clone()));
        }
    }
}

/// A job that fails takes the others with it only if SQLite has ended the transaction.
fn write(connection: &Connection, batch: &[Job<bool>]) -> Result<Vec<Result<bool>>> {
    let execute = |job: &Job<bool>| {
        for statement in &job.statements {
            let changed =
                connection.prepare_cached(statement.sql)?.execute(params_from_iter(&statement.values))?;
            if statement.required && changed == 0 {
                return Ok(false);
            }
        }
        Ok(true)
    };
    let apply = |job| {
        run(connection, "SAVEPOINT job")?;
        let outcome = execute(job);
        match outcome {
            Ok(true) => {}
            Err(error) if connection.is_autocommit() => return Err(error),
            _ => run(connection, "ROLLBACK TO job")?,
        }
        run(connection, "RELEASE job").map(|()| outcome)
    };
    let commit = || in_transaction(connection, "BEGIN IMMEDIATE", || batch.iter().map(apply).collect());
    if batch.iter().all(|job| job.durability == Durability::Committed) {
        return commit();
    }
    connection.execute_batch("PRAGMA synchronous = FULL")?;
    let outcomes = commit();
    connection.execute_batch("PRAGMA synchronous = NORMAL")?;
    outcomes
}

/// rusqlite's own transactions compile `BEGIN` and `COMMIT` anew each time.
fn in_transaction<T>(connection: &Connection, begin: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let outcome = run(connection, begin)
        .and_then(|()| work())
        .and_then(|done| run(connection, "COMMIT").map(|()| done));
    if !connection.is_autocommit() {
        run(connection, "ROLLBACK")?;
    }
    outcome
}

fn run(connection: &Connection, sql: &str) -> Result<()> {
    Ok(connection.prepare_cached(sql)?.execute([]).map(drop)?)
}

fn value(column: ValueRef<'_>) -> Value {
    match column {
        ValueRef::Integer(number) => Value::Int(Some(number)),
        // A sum that outgrew an integer.
        ValueRef::Real(number) => Value::Int(Some(number as i64)),
        ValueRef::Text(text) => Value::Text(Some(String::from_utf8_lossy(text).into_owned())),
        ValueRef::Blob(bytes) => Value::Blob(Some(bytes.to_vec())),
        ValueRef::Null => Value::Blob(None),
    }
}

impl ToSql for Value {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        match self {
            Self::Int(number) => number.to_sql(parameter),
            Self::Text(text) => text.to_sql(parameter),
            Self::Blob(bytes) => bytes.to_sql(parameter),
            Self::Each(_) => Err(rusqlite::Error::InvalidQuery),
        }
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        Self::new(error)
    }
}
