//! The shared store. Statements are pipelined, so a read costs one round trip and a write two, however long they are.
//!
//! No statement is prepared under a name, since a pooler such as PgBouncer gives each transaction any connection.

mod connector;
mod url;

use std::error::Error;

use async_trait::async_trait;
use deadpool_postgres::{Manager, ManagerConfig, Object, Pool, PoolError};
use futures_util::future::join_all;
use tokio::sync::Semaphore;
use tokio_postgres::{
    Client, IsolationLevel,
    error::{DbError, Severity, SqlState},
    types::{ToSql, Type},
};

use super::{
    engine::{
        Decision, Durability, Engine, Reach, Result, Row, Statement, StoreError, Value, Write,
    },
    schema,
};
use crate::config::Config;

/// The advisory lock that replicas take to migrate: "plantail" in ASCII.
const MIGRATION_LOCK: i64 = i64::from_be_bytes(*b"plantail");
const MAX_SCANS: usize = 1;
/// Whatever the server's default is: a statement that waited for a lock has to see what its holder wrote.
const BEGIN_WRITE: &str = "BEGIN ISOLATION LEVEL READ COMMITTED";

pub(super) struct Postgres {
    pool: Pool,
    /// Leaves the rest of the pool to turns.
    scans: Semaphore,
}

/// A connection that goes back to the pool only if its work was finished. One that timed out may never answer.
struct Lease(Option<Object>);

impl Postgres {
    pub async fn open(url: &str, settings: &Config) -> Result<Self> {
        let (mut config, connector) = url::read(url, settings)?;
        config.connect_timeout(settings.store.timeout).tcp_user_timeout(settings.store.timeout);
        if config.get_application_name().is_none() {
            config.application_name("plantail");
        }
        let manager = Manager::from_connect(config, connector, ManagerConfig::default());
        let pool = Pool::builder(manager).max_size(settings.store.connections);
        let this =
            Self { pool: pool.build().map_err(StoreError::new)?, scans: Semaphore::new(MAX_SCANS) };
        this.leased(migrate).await?;
        Ok(this)
    }

    async fn leased<T>(&self, work: impl AsyncFnOnce(&mut Object) -> Result<T>) -> Result<T> {
        let mut lease = Lease(None);
        let done = work(lease.0.insert(self.pool.get().await?)).await?;
        drop(lease.0.take());
        Ok(done)
    }
}

#[async_trait]
impl Engine for Postgres {
    async fn read(&self, statements: Vec<Statement>) -> Result<Vec<Vec<Row>>> {
        let is_scan = statements.iter().any(|statement| statement.reach == Reach::Scan);
        let _permit = if is_scan { self.scans.acquire().await.ok() } else { None };
        self.leased(async |client| {
            if let [statement] = &statements[..] {
                return Ok(vec![query(client, statement).await?]);
            }
            let begin = client.batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ");
            let queries =
                pipelined(statements.iter().map(|statement| query(client, statement)).collect());
            let (begun, rows, ended) =
                tokio::join!(biased; begin, queries, client.batch_execute("COMMIT"));
            begun?;
            let rows = rows?;
            ended?;
            Ok(rows)
        })
        .await
    }

    /// Every commit is as durable as the server is set to make it.
    async fn write(
        &self,
        Write { statements, .. }: Write,
        _: Durability,
        decision: Decision,
    ) -> Result<bool> {
        self.leased(async |client| {
            let changed = begin_with(client, &statements).await?;
            let applied = statements
                .iter()
                .zip(changed)
                .all(|(statement, changed)| !statement.required || changed > 0);
            let applied = applied && decision.commit();
            if applied {
                client.batch_execute("COMMIT").await.map_err(|error| {
                    // Only the server's own refusal shows that nothing was stored. A pooler's, or the end of the
                    // connection, is fatal.
                    let severity = error.as_db_error().and_then(DbError::parsed_severity);
                    let error = StoreError::from(error);
                    if severity == Some(Severity::Error) { error } else { error.doubted() }
                })?
            } else {
                client.batch_execute("ROLLBACK").await?
            }
            Ok(applied)
        })
        .await
    }
}

/// Begins a write and gives the rows that each statement has changed. After an error its connection must be closed.
async fn begin_with(client: &Client, statements: &[Statement]) -> Result<Vec<u64>> {
    let sent = join_all(statements.iter().map(|statement| execute(client, statement)));
    let (begun, changed) = tokio::join!(biased; client.batch_execute(BEGIN_WRITE), sent);
    match begun {
        Ok(()) => changed.into_iter().collect(),
        // Outside a transaction, a statement that works is stored at once.
        Err(error) if changed.iter().any(Result::is_ok) => Err(StoreError::new(error).doubted()),
        Err(error) => Err(error.into()),
    }
}

/// Gives the first error, since those after it only say that the transaction has failed.
async fn pipelined<T>(statements: Vec<impl Future<Output = Result<T>>>) -> Result<Vec<T>> {
    join_all(statements).await.into_iter().collect()
}

async fn migrate(client: &mut Object) -> Result<()> {
    let transaction =
        client.build_transaction().isolation_level(IsolationLevel::ReadCommitted).start().await?;
    let encoding: String =
        transaction.query_typed_one("SHOW server_encoding", &[]).await?.try_get(0)?;
    if !matches!(&*encoding, "UTF8" | "SQL_ASCII") {
        return Err(StoreError::new(format!(
            "its encoding is {encoding}; create the database with UTF8"
        )));
    }
    transaction.batch_execute(&format!("SELECT pg_advisory_xact_lock({MIGRATION_LOCK})")).await?;
    transaction
        .batch_execute(
            "CREATE TABLE IF NOT EXISTS plantail_migrations (version BIGINT PRIMARY KEY)",
        )
        .await?;
    let version: i64 = transaction
        .query_typed_one("SELECT count(*) FROM plantail_migrations", &[])
        .await?
        .try_get(0)?;
    for (migration, version) in schema::migrations_after(version)?.iter().zip(version + 1..) {
        let migration = migration
            .replace("BLOB", "BYTEA")
            .replace("INTEGER", "BIGINT")
            .replace(" WITHOUT ROWID", "");
        transaction.batch_execute(&migration).await?;
        transaction
            .batch_execute(&format!("INSERT INTO plantail_migrations VALUES ({version})"))
            .await?;
    }
    Ok(transaction.commit().await?)
}

fn translated(statement: &Statement) -> String {
    // Nothing is ever in the journal here.
    let sql = statement.sql.replace("unpacked(record)", "NULL");
    match statement.values[..] {
        [Value::Each(_)] => {
            let each = sql.replace("?1", "wanted");
            format!("SELECT found.* FROM unnest($1) AS wanted, LATERAL ({each}) AS found")
        }
        _ => sql.replace('?', "$").replace("/* FOR UPDATE */", "FOR UPDATE"),
    }
}

async fn execute(client: &Client, statement: &Statement) -> Result<u64> {
    Ok(client.execute_typed(&translated(statement), &parameters(statement)).await?)
}

async fn query(client: &Client, statement: &Statement) -> Result<Vec<Row>> {
    let rows = client.query_typed(&translated(statement), &parameters(statement)).await?;
    let convert = |row: &tokio_postgres::Row| {
        let values = row.columns().iter().enumerate().map(|(at, column)| match *column.type_() {
            Type::INT8 => row.try_get(at).map(Value::Int),
            Type::BYTEA => row.try_get(at).map(Value::Blob),
            _ => row.try_get(at).map(Value::Text),
        });
        Ok(Row::new(values.collect::<std::result::Result<_, _>>()?))
    };
    rows.iter().map(convert).collect()
}

fn parameters(statement: &Statement) -> Vec<(&(dyn ToSql + Sync), Type)> {
    statement.values.iter().map(typed).collect()
}

fn typed(value: &Value) -> (&(dyn ToSql + Sync), Type) {
    match value {
        Value::Int(number) => (number, Type::INT8),
        Value::Text(text) => (text, Type::TEXT),
        Value::Blob(bytes) => (bytes, Type::BYTEA),
        Value::Each(keys) => (keys, Type::BYTEA_ARRAY),
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        drop(self.0.take().map(Object::take));
    }
}

impl From<tokio_postgres::Error> for StoreError {
    fn from(error: tokio_postgres::Error) -> Self {
        // A database's `detail` may quote a row.
        let mut this = match (error.as_db_error(), error.source()) {
            (Some(refusal), _) => Self::new(refusal.message()),
            (None, Some(cause)) if cause.to_string().contains("certificate") => Self::new(format!(
                "{error}: {cause}; if the server has its own CA, name that in sslrootcert or ca_file"
            )),
            (None, Some(cause)) if cause.to_string().contains("does not support TLS") => Self::new(
                format!("{error}: {cause}; to use it in the clear, put sslmode=disable in its URL"),
            ),
            (None, Some(cause)) => Self::new(format!("{error}: {cause}")),
            (None, None) => Self::new(&error),
        };
        // Classes 08, 40 and 57: a lost connection, a deadlock, a server that is stopping or starting.
        this.is_transient = error.code().is_none_or(|code| {
            matches!(code.code().get(..2), Some("08" | "40" | "57"))
                || *code == SqlState::TOO_MANY_CONNECTIONS
        });
        this
    }
}

impl From<PoolError> for StoreError {
    fn from(error: PoolError) -> Self {
        match error {
            PoolError::Backend(error) => error.into(),
            error => Self::new(error),
        }
    }
}
