//! What outlives the process: sessions, their turns and revisions, marks, gateway keys, usage and events.

mod backup;
mod cache;
mod commit;
mod deliveries;
mod documents;
mod engine;
mod erasure;
mod expiry;
mod feed;
mod health;
mod journal;
mod keys;
mod labels;
mod overviews;
mod plans;
mod postgres;
mod pruning;
mod retention;
mod schema;
mod search;
mod sessions;
mod spending;
mod sqlite;
mod turn_tree;
mod upgrade;
mod witness;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64},
    },
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use tokio::time::{Instant, timeout, timeout_at};

use self::{
    cache::Cache,
    engine::{Decision, Durability, Engine, Row, Statement, Write, sql},
    erasure::Eraser,
    health::Health,
    spending::Backlog,
    witness::Witness,
};
pub use self::{
    commit::Stamp,
    deliveries::Delivery,
    documents::GivenDocument,
    engine::{Result, StoreError},
    feed::{Change, Feed},
    keys::{FoundKey, Key},
    labels::Relabelling,
    overviews::Overview,
    plans::Logged,
    retention::Retention,
    search::Filter,
    spending::{Charge, DAY, Grouping, Receipt},
};
use crate::{
    config::Config,
    session::{Id, Revision, TurnRecord},
    telemetry::metrics,
};

const RETRY_PAUSE: Duration = Duration::from_millis(200);
/// A commit that is under way when its time is up gets this share of it again, since its outcome would be unknown.
const GRACE_SHARE: u32 = 10;

pub struct Store {
    engine: Box<dyn Engine>,
    timeout: Duration,
    /// Keys every hash that we store.
    secret: [u8; 32],
    turns: Cache<TurnRecord>,
    revisions: Cache<Revision>,
    health: Health,
    backlog: Backlog,
    eraser: Eraser,
    last_commit_at: AtomicU64,
    /// Once it has been seen to have a gateway key, no loss of that opens the gateway.
    is_known_to_have_keys: AtomicBool,
}

impl Store {
    /// Opens, creates or migrates the store that `config` names.
    pub async fn open(config: &Config) -> anyhow::Result<Arc<Self>> {
        Self::open_before(Witness::of(config), config).await
    }

    async fn open_before(witness: Witness, config: &Config) -> anyhow::Result<Arc<Self>> {
        let timeout = config.store.timeout;
        let (place, engine): (_, Result<Box<dyn Engine>>) = match &config.store.url {
            Some(url) => {
                let opening = postgres::Postgres::open(url.reveal(), config);
                (
                    "PostgreSQL".into(),
                    within(timeout, opening).await.map(|engine| Box::new(engine) as _),
                )
            }
            None => {
                let path = config.create_data_dir()?.join("plantail.db");
                // Opening an empty file would discard the WAL beside it.
                let opening = async {
                    if !path.metadata().is_ok_and(|file| file.len() > 0) {
                        witness.allow_empty_store()?;
                    }
                    sqlite::Sqlite::open(path.clone(), timeout).await
                };
                (path.display().to_string(), opening.await.map(|engine| Box::new(engine) as _))
            }
        };
        let opened = async { Self::on(engine?, config, &witness).await };
        let store = opened
            .await
            .map_err(|error| anyhow::anyhow!("cannot open the store ({place}): {error}"))?;
        witness.note_store(config);
        Ok(Arc::new(store))
    }

    async fn on(engine: Box<dyn Engine>, config: &Config, witness: &Witness) -> Result<Self> {
        let cache = usize::try_from(config.store.cache.as_u64()).unwrap_or(usize::MAX);
        let mut store = Self {
            engine,
            timeout: config.store.timeout,
            secret: [0; 32],
            turns: Cache::new(cache / 4 * 3),
            revisions: Cache::new(cache / 4),
            health: Health::default(),
            backlog: Backlog::default(),
            eraser: Eraser::default(),
            last_commit_at: 0.into(),
            is_known_to_have_keys: false.into(),
        };
        store.secret = match store.stored_secret().await? {
            Some(secret) => secret,
            None => {
                witness.allow_empty_store()?;
                store.create_secret().await?
            }
        };
        store.upgrade_if_due().await?;
        Ok(store)
    }

    pub fn secret(&self) -> &[u8; 32] {
        &self.secret
    }

    /// Gives several steps that depend on the store one `store.timeout` between them.
    pub async fn in_time<T>(&self, steps: impl Future<Output = Result<T>>) -> Result<T> {
        within(self.timeout, steps).await
    }

    /// Moves SQLite's WAL into the database file, for a process that may be the last to write. Nothing is lost if it fails.
    pub async fn checkpoint(&self) {
        if let Err(error) = self.in_time(self.engine.checkpoint()).await {
            tracing::warn!(%error, "plantail.db is not whole without plantail.db-wal");
        }
    }

    async fn create_secret(&self) -> Result<[u8; 32]> {
        let insert = sql!(
            "INSERT INTO secret VALUES (1, ?1) ON CONFLICT DO NOTHING",
            rand::random::<[u8; 32]>()
        );
        self.write(vec![insert], Durability::Synced).await?;
        self.stored_secret().await?.ok_or_else(|| StoreError::new("the secret was not stored"))
    }

    async fn stored_secret(&self) -> Result<Option<[u8; 32]>> {
        self.one(sql!("SELECT value FROM secret").aside(), Row::take).await
    }

    async fn one<T>(
        &self,
        statement: Statement,
        convert: impl FnMut(&mut Row) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.all(statement, convert).await?.pop())
    }

    async fn all<T>(
        &self,
        statement: Statement,
        mut convert: impl FnMut(&mut Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.read(vec![statement]).await?.iter_mut().flatten().map(&mut convert).collect()
    }

    async fn read(&self, statements: Vec<Statement>) -> Result<Vec<Vec<Row>>> {
        self.watched("read", self.in_time(self.engine.read(statements))).await
    }

    async fn write(&self, statements: Vec<Statement>, durability: Durability) -> Result<bool> {
        self.write_by(Instant::now() + self.timeout, statements.into(), durability).await
    }

    /// A write that runs out of time is called off, so that it is not applied after it has been refused.
    async fn write_by(
        &self,
        deadline: Instant,
        write: Write,
        durability: Durability,
    ) -> Result<bool> {
        let decision = Decision::default();
        let mut writing = self.engine.write(write, durability, decision.clone());
        let in_time = async {
            match timeout_at(deadline, &mut writing).await {
                Ok(outcome) => outcome,
                Err(_) if decision.call_off() => Err(timed_out(self.timeout)),
                Err(_) => timeout(self.timeout / GRACE_SHARE, writing)
                    .await
                    .map_err(|_| StoreError::in_doubt())?,
            }
        };
        self.watched("write", in_time).await
    }

    /// A write that waits out a restart of the database. It may be applied twice, so it must be idempotent.
    async fn write_patiently(
        &self,
        write: impl Fn() -> Write,
        durability: Durability,
    ) -> Result<bool> {
        let deadline = Instant::now() + self.timeout;
        let mut is_in_doubt = false;
        loop {
            let mut error = match self.write_by(deadline, write(), durability).await {
                Ok(applied) => return Ok(applied),
                Err(error) => error,
            };
            // That a later try has failed says nothing of an earlier one.
            is_in_doubt |= error.is_in_doubt;
            error.is_in_doubt = is_in_doubt;
            if !error.is_transient || Instant::now() + RETRY_PAUSE >= deadline {
                return Err(error);
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    async fn watched<T>(
        &self,
        operation: &'static str,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let started = Instant::now();
        let outcome = work.await;
        metrics().store_operation(operation, started.elapsed(), outcome.is_ok());
        if outcome.is_err() {
            self.health.note_failure();
        }
        outcome
    }
}

async fn within<T>(time: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(time, work).await.map_err(|_| timed_out(time))?
}

fn timed_out(timeout: Duration) -> StoreError {
    StoreError::new(format!("no answer in {} (store.timeout)", humantime::format_duration(timeout)))
}

/// Microseconds since the epoch, the unit of every stored time.
pub fn now() -> u64 {
    micros(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default())
}

pub fn new_id() -> Id {
    Id::new(now(), rand::random())
}

fn micros(duration: Duration) -> u64 {
    duration.as_micros().try_into().unwrap_or(u64::MAX)
}

fn to_json(record: &impl serde::Serialize) -> Result<String> {
    serde_json::to_string(record).map_err(StoreError::new)
}
