//! Gateway keys, what each has used, and which stored responses are whose.

use serde::Serialize;

use super::{Durability, Result, Row, Store, engine::sql, now};
use crate::session::{Billing, Mark};

const DAY: u64 = 86_400_000_000;
/// A minute. Spares most turns a second write.
const RENEW_AFTER: u64 = 60_000_000;

#[derive(Clone, Debug)]
pub struct Key {
    pub id: String,
    pub owner: String,
    pub created_at: u64,
    pub revoked_at: Option<u64>,
    pub limits: KeyLimits,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct KeyLimits {
    pub requests_per_minute: Option<u64>,
    pub concurrent_turns: Option<u64>,
    pub tokens_per_day: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct KeyUsage {
    pub turns: u64,
    pub rounds: u64,
    pub prompt_tokens: u64,
    pub cached_tokens: u64,
    pub completion_tokens: u64,
}

/// Keys that fit `$which`, each with its usage from day `?1` on.
macro_rules! select_keys {
    ($which:expr) => {
        concat!(
            "SELECT k.id, k.owner, k.created_at, k.revoked_at, k.requests_per_minute, k.concurrent_turns, k.tokens_per_day,
                 CAST(sum(u.turns) AS BIGINT), CAST(sum(u.rounds) AS BIGINT), CAST(sum(u.prompt_tokens) AS BIGINT),
                 CAST(sum(u.cached_tokens) AS BIGINT), CAST(sum(u.completion_tokens) AS BIGINT)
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
            "INSERT INTO keys VALUES (?1, ?2, ?3, ?4, NULL, ?5, ?6, ?7)",
            key.id,
            hash,
            key.owner,
            key.created_at,
            requests_per_minute,
            concurrent_turns,
            tokens_per_day
        );
        self.write(vec![insert], Durability::Synced).await.map(drop)
    }

    /// The row stays, so that revoking the last key does not open the gateway to everyone.
    pub async fn revoke_key(&self, id: &str) -> Result<bool> {
        let revoke = sql!("UPDATE keys SET revoked_at = coalesce(revoked_at, ?2) WHERE id = ?1", id, now());
        self.write(vec![revoke.required()], Durability::Synced).await
    }

    pub async fn has_keys(&self) -> Result<bool> {
        Ok(self.one(sql!("SELECT id FROM keys LIMIT 1").lookup(), Row::take::<String>).await?.is_some())
    }

    /// The key with this hash, and its usage today (UTC).
    pub async fn key(&self, hash: [u8; 32]) -> Result<Option<(Key, KeyUsage)>> {
        self.one(sql!(select_keys!("WHERE k.hash = ?2"), now() / DAY, hash).lookup(), key).await
    }

    /// Every key, and its usage over the last `days`, today included.
    pub async fn keys(&self, days: u64) -> Result<Vec<(Key, KeyUsage)>> {
        self.all(sql!(select_keys!(""), (now() / DAY + 1).saturating_sub(days)), key).await
    }

    /// Adds to a key's usage, and notes the marks of ids that a tenant was given or has used.
    pub async fn account(&self, key: Option<&str>, billing: Billing, owned: &[Mark]) -> Result<()> {
        let charge = |key: &str| {
            sql!(
                "INSERT INTO usage VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (key, day) DO UPDATE SET
                     turns = usage.turns + ?3, rounds = usage.rounds + ?4, prompt_tokens = usage.prompt_tokens + ?5,
                     cached_tokens = usage.cached_tokens + ?6, completion_tokens = usage.completion_tokens + ?7",
                key, now() / DAY, billing.turns, billing.rounds, billing.prompt_tokens, billing.cached_tokens, billing.completion_tokens
            )
        };
        let own = |mark: &Mark| {
            sql!(
                "INSERT INTO owned VALUES (?1, ?2) ON CONFLICT (mark) DO UPDATE SET used_at = ?2",
                *mark,
                now()
            )
        };
        // If the database is lost in mid-commit, a turn may be charged twice; the other way is not at all.
        self.write_patiently(
            || key.map(charge).into_iter().chain(owned.iter().map(own)).collect(),
            Durability::Committed,
        )
        .await
        .map(drop)
    }

    /// Asking counts as a use, so a conversation's id expires only when it is idle.
    pub async fn is_owned(&self, mark: Mark) -> Result<bool> {
        let used_at =
            self.one(sql!("SELECT used_at FROM owned WHERE mark = ?1", mark).lookup(), Row::take).await?;
        if used_at.is_some_and(|used_at: u64| now().saturating_sub(used_at) > RENEW_AFTER) {
            self.account(None, Billing::default(), &[mark]).await?;
        }
        Ok(used_at.is_some())
    }
}

impl KeyUsage {
    pub fn tokens(&self) -> u64 {
        self.prompt_tokens.saturating_add(self.completion_tokens)
    }

    /// Until the day's usage starts again.
    pub fn seconds_left_today() -> u64 {
        (DAY - now() % DAY).div_ceil(1_000_000)
    }
}

fn key(row: &mut Row) -> Result<(Key, KeyUsage)> {
    let key = Key {
        id: row.take()?,
        owner: row.take()?,
        created_at: row.take()?,
        revoked_at: row.take()?,
        limits: KeyLimits {
            requests_per_minute: row.take()?,
            concurrent_turns: row.take()?,
            tokens_per_day: row.take()?,
        },
    };
    let mut sum = || row.take::<Option<u64>>().map(Option::unwrap_or_default);
    Ok((
        key,
        KeyUsage {
            turns: sum()?,
            rounds: sum()?,
            prompt_tokens: sum()?,
            cached_tokens: sum()?,
            completion_tokens: sum()?,
        },
    ))
}
