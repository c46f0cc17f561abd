//! What outlives the process: sessions, their turns and revisions, marks, and gateway keys.

mod backup;
mod cache;
mod commit;
mod engine;
mod expiry;
mod feed;
mod keys;
mod labels;
mod overviews;
mod plans;
mod postgres;
mod schema;
mod sessions;
mod sqlite;
mod turn_tree;

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use self::{
    cache::Cache,
    engine::{Decision, Durability, Engine, Row, Statement, sql},
};
pub use self::{
    commit::{Commit, PlanChange},
    engine::{Result, StoreError},
    feed::{Change, Feed},
    keys::{Key, KeyLimits, KeyUsage},
    labels::Relabelling,
    overviews::{Filter, Overview},
    plans::Logged,
};
use crate::{
    config::Config,
    session::{Id, Revision, TurnRecord},
    telemetry::metrics,
};

const RETRY_PAUSE: Duration = Duration::from_millis(200);

pub struct Store {
    engine: Box<dyn Engine>,
    timeout: Duration,
    /// Keys every hash that we store.
    secret: [u8; 32],
    turns: Cache<TurnRecord>,
    revisions: Cache<Revision>,
}

impl Store {
    /// Opens, creates or migrates the store that `config` names.
    pub async fn open(config: &Config) -> anyhow::Result<Arc<Self>> {
        let timeout = config.store.timeout;
        let (place, engine): (_, Result<Box<dyn Engine>>) = match &config.store.url {
            Some(url) => {
                let opening = postgres::Postgres::open(
                    url.reveal(),
                    config.store.connections,
                    timeout,
                    config.client_tls()?,
                );
                ("PostgreSQL".into(), within(timeout, opening).await.map(|engine| Box::new(engine) as _))
            }
            None => {
                let path: PathBuf = config.create_data_dir()?.join("plantail.db");
                (
                    path.display().to_string(),
                    sqlite::Sqlite::open(path, timeout).await.map(|engine| Box::new(engine) as _),
                )
            }
        };
        let cache = usize::try_from(config.store.cache.as_u64()).unwrap_or(usize::MAX);
        let (turns, revisions) = (Cache::new(cache / 4 * 3), Cache::new(cache / 4));
        let opened = async {
            let mut store = Self { engine: engine?, timeout, secret: [0; 32], turns, revisions };
            store.secret = store.load_secret().await?;
            if store.lacks_labels().await? {
                store.label_the_rest().await?;
            }
            Ok(Arc::new(store))
        };
        opened.await.map_err(|error: StoreError| anyhow::anyhow!("cannot open the store ({place}): {error}"))
    }

    pub fn secret(&self) -> &[u8; 32] {
        &self.secret
    }

    pub async fn ping(&self) -> Result<()> {
        self.stored_secret().await.map(drop)
    }

    async fn load_secret(&self) -> Result<[u8; 32]> {
        if let Some(secret) = self.stored_secret().await? {
            return Ok(secret);
        }
        let insert =
            sql!("INSERT INTO secret VALUES (1, ?1) ON CONFLICT DO NOTHING", rand::random::<[u8; 32]>());
        self.write(vec![insert], Durability::Synced).await?;
        self.stored_secret().await?.ok_or_else(|| StoreError::new("the secret was not stored"))
    }

    async fn stored_secret(&self) -> Result<Option<[u8; 32]>> {
        self.one(sql!("SELECT value FROM secret"), Row::take).await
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
        measured("read", within(self.timeout, self.engine.read(statements))).await
    }

    /// A write that runs out of time is called off, so that it is not applied after it has been refused. One that is
    /// already being committed cannot be, and gets as long again.
    async fn write(&self, statements: Vec<Statement>, durability: Durability) -> Result<bool> {
        let decision = Decision::default();
        let mut writing = self.engine.write(statements, durability, decision.clone());
        let in_time = async {
            match tokio::time::timeout(self.timeout, &mut writing).await {
                Ok(outcome) => outcome,
                Err(_) if decision.call_off() => Err(timed_out(self.timeout)),
                Err(_) => {
                    tokio::time::timeout(self.timeout, writing).await.map_err(|_| StoreError::in_doubt())?
                }
            }
        };
        measured("write", in_time).await
    }

    /// A write that waits out a restart of the database. It may be applied twice, so it must be idempotent.
    async fn write_patiently(
        &self,
        statements: impl Fn() -> Vec<Statement>,
        durability: Durability,
    ) -> Result<bool> {
        let started = Instant::now();
        loop {
            match self.write(statements(), durability).await {
                Err(error) if error.is_transient && started.elapsed() < self.timeout => {
                    tokio::time::sleep(RETRY_PAUSE).await
                }
                outcome => return outcome,
            }
        }
    }
}

async fn measured<T>(operation: &'static str, work: impl Future<Output = Result<T>>) -> Result<T> {
    let started = Instant::now();
    let outcome = work.await;
    metrics().store_operation(operation, started.elapsed(), outcome.is_ok());
    outcome
}

async fn within<T>(timeout: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(timeout, work).await.map_err(|_| timed_out(timeout))?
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
