//! The embedded store. One thread writes, and commits together whatever is waiting; others read.

mod files;
mod memory;
mod packing;
mod presence;
mod statements;
mod tidying;
mod writer;

use std::{
    convert::Infallible,
    path::{Path, PathBuf},
    sync::{Arc, MutexGuard, atomic::Ordering::SeqCst},
    time::{Duration, Instant},
};

use async_trait::async_trait;
use memchr::memmem::Finder;
use rusqlite::{
    Connection, ErrorCode, TransactionBehavior,
    functions::{Context, FunctionFlags},
};
use tokio::sync::{mpsc, oneshot};

use self::{
    files::{Files, create_private},
    memory::Memory,
    presence::Presence,
    writer::{Job, Writer},
};
use super::{
    engine::{Decision, Durability, Engine, Reach, Result, Row, Statement, StoreError, Write},
    journal::{Journal, Recent},
    schema,
};

const QUEUE: usize = 1024;
/// Commits rewrite the same pages, and a checkpoint copies each once: at four times SQLite's default, it copies fewer.
const CHECKPOINT_PAGES: i64 = 4000;
/// How long an erasure waits for other processes, at most. A command that ends waits for it too.
const ERASURE_PATIENCE: Duration = Duration::from_secs(3);
/// The first format whose deleted rows were zeroed.
const FIRST_WITH_SECURE_DELETE: usize = 4;

/// No query runs on the caller's thread, where no timeout could end a wait for the disk.
pub(super) struct Sqlite {
    /// A turn that is not warm looks keys up, so that has a thread that no listing or export can hold.
    lookups: mpsc::Sender<Read>,
    reads: mpsc::Sender<Read>,
    scans: mpsc::Sender<Read>,
    writes: mpsc::Sender<Job>,
    memory: Arc<Memory>,
    path: PathBuf,
    presence: Arc<Presence>,
}

/// It sends its own answer.
type Read = Box<dyn FnOnce(&Connection) + Send>;

impl Sqlite {
    /// `patience` is how long to wait for another process's lock.
    pub async fn open(path: PathBuf, patience: Duration) -> Result<Self> {
        tokio::task::spawn_blocking(move || Self::start(&path, patience))
            .await
            .map_err(StoreError::new)?
    }

    fn start(path: &Path, patience: Duration) -> Result<Self> {
        create_private(path).map_err(StoreError::new)?;
        let mut writer = connect(path, patience)?;
        writer.pragma_update(None, "wal_autocheckpoint", CHECKPOINT_PAGES)?;
        packing::enable_packing(&writer)?;
        enter_wal_mode(&writer, patience)?;
        if (1..FIRST_WITH_SECURE_DELETE).contains(&migrate(&mut writer)?)
            && let Err(error) = tidying::rewrite(path, ERASURE_PATIENCE)
        {
            tracing::warn!(%error, "text that an older release deleted is still in the store's files");
        }
        let memory = Arc::new(Memory::of(path).map_err(StoreError::new)?);
        let mut writer = Writer::new(writer, Files::of(path), memory.clone());
        let (writes, queue) = mpsc::channel(QUEUE);
        spawn("store-writer", move || writer.serve(queue))?;
        Ok(Self {
            lookups: start_reader(connect(path, patience)?)?,
            reads: start_reader(connect(path, patience)?)?,
            scans: start_reader(connect(path, patience)?)?,
            writes,
            memory,
            path: path.into(),
            presence: Arc::new(Presence::beside(path)),
        })
    }

    /// Others can then read without the lock that a fold needs.
    async fn try_to_fold(&self) {
        if !self.memory.is_all_folded() {
            _ = self.wait_for_writer(true).await;
        }
    }

    async fn wait_for_writer(&self, needs_fold: bool) -> Result<bool> {
        let job = |reply| {
            let mut job =
                Job::new(Write::default(), Durability::Committed, Decision::default(), reply);
            job.needs_fold = needs_fold;
            job
        };
        submit(&self.writes, job).await
    }
}

#[async_trait]
impl Journal for Sqlite {
    fn recent(&self) -> MutexGuard<'_, Recent> {
        self.memory.recent()
    }

    fn current(&self) -> Option<MutexGuard<'_, Recent>> {
        self.memory.current()
    }

    async fn current_epoch(&self) -> Option<u64> {
        let is_current = self.memory.current().is_some()
            || (self.memory.is_committing.load(SeqCst)
                && self.wait_for_writer(false).await.ok()?);
        self.memory.recent().epoch().filter(|_| is_current)
    }
}

#[async_trait]
impl Engine for Sqlite {
    async fn read(&self, statements: Vec<Statement>) -> Result<Vec<Vec<Row>>> {
        let queue = match statements.iter().map(|statement| statement.reach).max() {
            Some(Reach::Lookup) | None => &self.lookups,
            Some(Reach::Range) => &self.reads,
            Some(Reach::Scan) => &self.scans,
        };
        let statements = Arc::<[_]>::from(statements);
        if statements.iter().all(|statement| statement.is_aside) || self.memory.is_all_folded() {
            return read_on(queue, statements, statements::read).await;
        }
        if let Some(rows) = read_on(queue, statements.clone(), statements::read_if_folded).await? {
            return Ok(rows);
        }
        match self.wait_for_writer(true).await {
            Ok(_) => read_on(queue, statements, statements::read).await,
            Err(_) => read_on(queue, statements, statements::read_as_if_folded).await,
        }
    }

    async fn write(
        &self,
        write: Write,
        durability: Durability,
        decision: Decision,
    ) -> Result<bool> {
        submit(&self.writes, |reply| Job::new(write, durability, decision, reply)).await
    }

    fn journal(&self) -> Option<&dyn Journal> {
        Some(self)
    }

    async fn checkpoint(&self) -> Result<()> {
        self.try_to_fold().await;
        let path = self.path.clone();
        tokio::task::spawn_blocking(move || tidying::checkpoint(&path))
            .await
            .map_err(StoreError::new)?
    }

    async fn erase(&self) -> Result<()> {
        let path = self.path.clone();
        tokio::task::spawn_blocking(move || tidying::erase(&path, ERASURE_PATIENCE))
            .await
            .map_err(StoreError::new)?
    }

    async fn finish_erasing(&self, limit: Option<Duration>) -> Result<()> {
        self.try_to_fold().await;
        let (path, presence) = (self.path.clone(), self.presence.clone());
        let rewrite = move || {
            if limit.is_none() && !presence.is_alone() {
                return Ok(());
            }
            tidying::rewrite_if_due(&path, limit.unwrap_or(Duration::MAX), ERASURE_PATIENCE)
        };
        tokio::task::spawn_blocking(rewrite).await.map_err(StoreError::new)?
    }
}

async fn submit<J, T>(
    queue: &mpsc::Sender<J>,
    job: impl FnOnce(oneshot::Sender<Result<T>>) -> J,
) -> Result<T> {
    let (reply, answer) = oneshot::channel();
    _ = queue.send(job(reply)).await;
    answer.await.map_err(|_| StoreError::new("the store's thread has stopped"))?
}

async fn read_on<T: Send + 'static>(
    queue: &mpsc::Sender<Read>,
    statements: Arc<[Statement]>,
    read: fn(&Connection, &[Statement]) -> Result<T>,
) -> Result<T> {
    let job = |reply: oneshot::Sender<_>| -> Read {
        Box::new(move |connection| {
            // After a stall, the queue is full of reads that nobody waits for.
            if !reply.is_closed() {
                _ = reply.send(read(connection, &statements));
            }
        })
    };
    submit(queue, job).await
}

fn start_reader(connection: Connection) -> Result<mpsc::Sender<Read>> {
    packing::enable_unpacking(&connection)?;
    // A fold that is to be taken back must not need the disk.
    connection.execute_batch("PRAGMA cache_spill = OFF")?;
    let (reads, mut queue) = mpsc::channel::<Read>(QUEUE);
    let serve =
        move || std::iter::from_fn(|| queue.blocking_recv()).for_each(|read| read(&connection));
    spawn("store-reader", serve).map(|()| reads)
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<()> {
    std::thread::Builder::new().name(name.into()).spawn(work).map(drop).map_err(StoreError::new)
}

fn connect(path: &Path, patience: Duration) -> Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(patience.min(Duration::from_secs(3600)))?;
    connection.set_prepared_statement_cache_capacity(64);
    connection.execute_batch(
        "PRAGMA synchronous = NORMAL; PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 67108864;",
    )?;
    connection.execute_batch("PRAGMA secure_delete = ON")?;
    // On macOS a plain sync leaves the data in the drive's cache. Other systems ignore these.
    connection.execute_batch("PRAGMA fullfsync = ON; PRAGMA checkpoint_fullfsync = ON;")?;
    let is_pure = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
    connection.create_scalar_function("strpos", 2, is_pure, |call| contains(call))?;
    Ok(connection)
}

/// Stands for PostgreSQL's `strpos`, of which we ask only whether it is above zero. SQLite's own `instr` and `LIKE` go
/// through a text a byte at a time, and take several times as long.
fn contains(call: &Context<'_>) -> rusqlite::Result<bool> {
    let [text, wanted] =
        [0, 1].map(|argument| call.get_raw(argument).as_bytes().unwrap_or_default());
    let finder =
        call.get_or_create_aux(1, |_| Ok::<_, Infallible>(Finder::new(wanted).into_owned()))?;
    Ok(finder.find(text).is_some())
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

/// Gives the version that it found.
fn migrate(connection: &mut Connection) -> Result<usize> {
    let pending = |connection: &Connection| {
        schema::migrations_after(
            connection.pragma_query_value(None, "user_version", |row| row.get(0))?,
        )
    };
    if pending(connection)?.is_empty() {
        return Ok(schema::VERSION);
    }
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let migrations = pending(&transaction)?;
    migrations.iter().try_for_each(|migration| transaction.execute_batch(migration))?;
    transaction.pragma_update(None, "user_version", schema::VERSION as i64)?;
    transaction.commit()?;
    Ok(schema::VERSION - migrations.len())
}
