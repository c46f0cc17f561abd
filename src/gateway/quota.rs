//! The limits on a gateway key and on a tenant. Rates and concurrency are counted in each process.

use std::{
    num::NonZeroU32,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use dashmap::DashMap;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter, clock::Clock};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{Access, Caller, Code, Problem};
use crate::store::{self, Key, KeyUsage, Store};

/// Counting a tenant's sessions takes a scan, so a count is kept for this long and added to.
const RECOUNT_AFTER: Duration = Duration::from_secs(60);
const MAX_COUNTED_TENANTS: usize = 10_000;
/// Another replica may be first to delete the sessions that we chose.
const ROOM_ATTEMPTS: usize = 3;

#[derive(Default)]
pub struct Quotas {
    /// Only keys that are in the store get here. A key's limits never change.
    keys: DashMap<String, Allowance>,
    sessions: DashMap<String, (u64, Instant)>,
    /// Requests that made room together would all choose the same oldest session.
    making_room: tokio::sync::Mutex<()>,
}

struct Allowance {
    requests: Option<DefaultDirectRateLimiter>,
    turns: Option<Arc<Semaphore>>,
}

/// One of a key's concurrent turns, taken for as long as a model is at work for it.
pub struct TurnSlot(Mutex<Option<OwnedSemaphorePermit>>);

impl Quotas {
    pub fn admit(&self, caller: &Caller, is_turn: bool) -> Result<Option<TurnSlot>, Problem> {
        let Access::Key(key, _) = &caller.access else { return Ok(None) };
        if is_turn {
            Self::check_tokens(caller)?;
        }
        let allowance = self.keys.entry(key.id.clone()).or_insert_with(|| Allowance::new(key));
        let slot = allowance.turns.clone().filter(|_| is_turn).map(Semaphore::try_acquire_owned).transpose();
        let slot = slot.map_err(|_| {
            let limit = key.limits.concurrent_turns.unwrap_or(0);
            Code::ConcurrencyLimit
                .because(format!("this key has {limit} turns under way; wait for one to end"))
                .retry_after(1)
        })?;
        if let Some(requests) = &allowance.requests
            && let Err(refusal) = requests.check()
        {
            let (limit, wait) =
                (key.limits.requests_per_minute.unwrap_or(0), refusal.wait_time_from(requests.clock().now()));
            let message = format!("this key may make {limit} requests a minute; slow down");
            return Err(Code::RateLimit.because(message).retry_after(wait.as_secs() + 1));
        }
        Ok(slot.map(|permit| TurnSlot(Some(permit).into())))
    }

    /// What a request will cost is not known yet, so those under way can take a key past its limit.
    pub fn check_tokens(caller: &Caller) -> Result<(), Problem> {
        if let Access::Key(key, today) = &caller.access
            && let Some(limit) = key.limits.tokens_per_day.filter(|limit| today.tokens() >= *limit)
        {
            let message =
                format!("this key has used its {limit} tokens for today; they renew at midnight UTC");
            return Err(Code::TokenLimit.because(message).retry_after(KeyUsage::seconds_left_today()));
        }
        Ok(())
    }

    /// Makes room for one more session. Old ones without a plan go first; one with a plan never does.
    pub async fn admit_session(&self, store: &Store, tenant: &str, limit: u64) -> Result<(), Problem> {
        if let Some((count, counted_at)) = self.sessions.get_mut(tenant).as_deref_mut()
            && *count < limit
            && counted_at.elapsed() < RECOUNT_AFTER
        {
            *count += 1;
            return Ok(());
        }
        let Some(count) = self.count_with_room(store, tenant, limit).await? else {
            let message = format!(
                "this tenant has {limit} sessions with plans (limits.sessions_per_tenant); delete some"
            );
            return Err(Code::SessionLimit.because(message).retry_after(60));
        };
        if self.sessions.len() >= MAX_COUNTED_TENANTS {
            self.sessions.clear();
        }
        self.sessions.insert(tenant.to_owned(), (count + 1, Instant::now()));
        Ok(())
    }

    /// The tenant's sessions, once there is room among them.
    async fn count_with_room(&self, store: &Store, tenant: &str, limit: u64) -> store::Result<Option<u64>> {
        let mut alone = None;
        for _ in 0..ROOM_ATTEMPTS {
            let count = store.count_sessions(tenant).await?;
            if count < limit {
                return Ok(Some(count));
            }
            if alone.is_none() {
                alone = Some(self.making_room.lock().await);
            }
            // After the limit is lowered, it takes many new sessions to get down to it.
            let deleted = store.make_room(tenant, count - limit + 1 + limit / 100).await?;
            if deleted > 0 {
                return Ok(Some(count.saturating_sub(deleted)));
            }
        }
        Ok(None)
    }
}

impl TurnSlot {
    pub fn release(&self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}

impl Allowance {
    fn new(key: &Key) -> Self {
        let narrow =
            |limit: u64| NonZeroU32::new(u32::try_from(limit).unwrap_or(u32::MAX)).unwrap_or(NonZeroU32::MIN);
        Self {
            requests: key
                .limits
                .requests_per_minute
                .map(|limit| RateLimiter::direct(Quota::per_minute(narrow(limit)))),
            turns: key
                .limits
                .concurrent_turns
                .map(|limit| Arc::new(Semaphore::new(limit.min(1 << 20) as usize))),
        }
    }
}
