//! Gateway keys, and what each has used.

use std::sync::atomic::Ordering::SeqCst;

use serde::Serialize;

use super::{
    DAY, Durability, Result, Row, Store,
    engine::sql,
    now,
    sessions::{billing, select_session, session},
};
use crate::session::{Billing, Session};

#[derive(Clone, Debug, Default)]
pub struct Key {
    pub id: String,
    pub owner: String,
    pub created_at: u64,
    pub revoked_at: Option<u64>,
    pub expires_at: Option<u64>,
    /// It opens `/metrics` and nothing else, and does not make a gateway need keys.
    pub is_for_metrics: bool,
    pub limits: KeyLimits,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct KeyLimits {
    pub requests_per_minute: Option<u64>,
    pub concurrent_turns: Option<u64>,
    pub tokens_per_day: Option<u64>,
}

pub struct FoundKey {
    pub key: Key,
    /// Today is UTC's.
    pub tokens_today: u64,
    pub named: Option<Session>,
}

/// Keys that fit `$which`, each with its usage from day `?1` on. Our own and estimated tokens are not kept by key.
macro_rules! select_keys {
    ($which:expr) => {
        concat!(
            "SELECT k.id, k.owner, k.created_at, k.revoked_at, k.expires_at, k.metrics_only,
                 k.requests_per_minute, k.concurrent_turns, k.tokens_per_day,
                 CAST(sum(u.turns) AS BIGINT), CAST(sum(u.rounds) AS BIGINT), CAST(sum(u.prompt_tokens) AS BIGINT),
                 CAST(sum(u.cached_tokens) AS BIGINT), CAST(sum(u.completion_tokens) AS BIGINT),
                 CAST(0 AS BIGINT), CAST(0 AS BIGINT), CAST(0 AS BIGINT)
             FROM keys AS k LEFT JOIN usage AS u ON u.key = k.id AND u.day >= ?1 ",
            $which,
            " GROUP BY k.id ORDER BY k.created_at"
        )
    };
}

impl Store {
    pub async fn add_key(&self, key: &Key, hash: [u8; 32]) -> Result<()> {
        let KeyLimits { requests_per_minute, concurrent_turns, tokens_per_day } = key.limits;
        let insert = sql!(
            "INSERT INTO keys VALUES (?1, ?2, ?3, ?4, NULL, ?5, ?6, ?7, ?8, ?9)",
            key.id,
            hash,
            key.owner,
            key.created_at,
            requests_per_minute,
            concurrent_turns,
            tokens_per_day,
            key.expires_at,
            u64::from(key.is_for_metrics)
        );
        self.write(vec![insert], Durability::Synced).await.map(drop)
    }

    /// Stores its limits and its expiry.
    pub async fn update_key(&self, key: &Key) -> Result<()> {
        let update = sql!(
            "UPDATE keys SET requests_per_minute = ?2, concurrent_turns = ?3, tokens_per_day = ?4, expires_at = ?5
             WHERE id = ?1",
            key.id,
            key.limits.requests_per_minute,
            key.limits.concurrent_turns,
            key.limits.tokens_per_day,
            key.expires_at
        );
        self.write(vec![update], Durability::Synced).await.map(drop)
    }

    /// It keeps its id, and so its limits and its usage.
    pub async fn rehash_key(&self, id: &str, hash: [u8; 32]) -> Result<()> {
        let update = sql!("UPDATE keys SET hash = ?2 WHERE id = ?1", id, hash);
        self.write(vec![update], Durability::Synced).await.map(drop)
    }

    /// The row stays, so that revoking the last key does not open the gateway to everyone.
    pub async fn revoke_key(&self, id: &str) -> Result<bool> {
        let revoke =
            sql!("UPDATE keys SET revoked_at = coalesce(revoked_at, ?2) WHERE id = ?1", id, now());
        self.write(vec![revoke.required()], Durability::Synced).await
    }

    /// Whether every request needs a gateway key.
    pub async fn has_keys(&self) -> Result<bool> {
        if !self.is_known_to_have_keys() {
            let any = sql!("SELECT id FROM keys WHERE metrics_only = 0 LIMIT 1");
            let is_found = self.one(any.lookup().aside(), Row::take::<String>).await?.is_some();
            self.is_known_to_have_keys.fetch_or(is_found, SeqCst);
        }
        Ok(self.is_known_to_have_keys())
    }

    /// The same without a read, by what this process has seen of the store so far.
    pub fn is_known_to_have_keys(&self) -> bool {
        self.is_known_to_have_keys.load(SeqCst)
    }

    /// The key with this hash. Its owner's session that is called `name` comes in the same read, to spare a turn one.
    pub async fn key(&self, hash: [u8; 32], name: Option<&str>) -> Result<Option<FoundKey>> {
        let today = now() / DAY;
        let remembered = self.recall(|recent| {
            let key = recent.key(&hash)?.clone();
            Some(FoundKey { tokens_today: recent.tokens(&key.id, today)?, key, named: None })
        });
        if remembered.is_some() {
            return Ok(remembered);
        }
        let named = select_session!(
            " FROM keys AS k JOIN sessions AS s ON s.name = ?2 AND s.tenant = 'key:' || k.owner WHERE k.hash = ?1"
        );
        let mut queries = vec![sql!(select_keys!("WHERE k.hash = ?2"), today, hash).lookup()];
        queries.extend(name.map(|name| sql!(named, hash, name).lookup()));
        self.read_with_recent(queries, |rows, recent| {
            let mut rows = rows.into_iter().map(|mut rows| rows.pop());
            let Some(mut row) = rows.next().flatten() else { return Ok(None) };
            let (key, usage) = key(&mut row)?;
            self.is_known_to_have_keys.fetch_or(!key.is_for_metrics, SeqCst);
            recent.learn_key(hash, key.clone());
            let named = rows.next().flatten().as_mut().map(session).transpose()?;
            Ok(Some(FoundKey {
                tokens_today: recent.learn_tokens(&key.id, today, usage.tokens()),
                named: named.and_then(|named| recent.newest(named.id, Some(named))),
                key,
            }))
        })
        .await
    }

    /// Every key, and its usage over the last `days`, today included.
    pub async fn keys(&self, days: u64) -> Result<Vec<(Key, Billing)>> {
        self.all(sql!(select_keys!(""), (now() / DAY + 1).saturating_sub(days)), key).await
    }
}

impl Key {
    pub fn has_expired(&self) -> bool {
        self.expires_at.is_some_and(|at| at <= now())
    }

    pub fn is_live(&self) -> bool {
        self.revoked_at.is_none() && !self.has_expired()
    }

    /// Its daily limit on tokens, if today's have reached that.
    pub fn spent_limit(&self, tokens_today: u64) -> Option<u64> {
        self.limits.tokens_per_day.filter(|limit| tokens_today >= *limit)
    }
}

fn key(row: &mut Row) -> Result<(Key, Billing)> {
    let key = Key {
        id: row.take()?,
        owner: row.take()?,
        created_at: row.take()?,
        revoked_at: row.take()?,
        expires_at: row.take()?,
        is_for_metrics: row.take::<u64>()? != 0,
        limits: KeyLimits {
            requests_per_minute: row.take()?,
            concurrent_turns: row.take()?,
            tokens_per_day: row.take()?,
        },
    };
    Ok((key, billing(row)?))
}
