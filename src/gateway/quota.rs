//! The limits on a gateway key. Rates and concurrency are counted in each process.

use std::{
    num::NonZeroU32,
    sync::{Arc, Mutex, PoisonError},
};

use dashmap::DashMap;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter, clock::Clock};

use super::{Access, Caller, Code, Problem};
use crate::store::{DAY, now};

/// By the key's id. Only keys that are in the store get here.
#[derive(Default)]
pub struct Quotas(DashMap<String, Allowance>);

/// A key's limits may differ from one request to the next.
#[derive(Default)]
struct Allowance {
    /// With the limit that it was made for.
    requests: Option<(u64, DefaultDirectRateLimiter)>,
    /// Each turn under way holds a clone.
    turns: Arc<()>,
}

/// One of a key's concurrent turns, taken for as long as a model is at work for it.
pub struct TurnSlot(Mutex<Option<Arc<()>>>);

impl Quotas {
    pub fn admit(&self, caller: &Caller, is_turn: bool) -> Result<Option<TurnSlot>, Problem> {
        let Access::Key(key, _) = &caller.access else { return Ok(None) };
        let mut allowance = self.0.entry(key.id.clone()).or_default();
        if is_turn {
            Self::check_tokens(caller)?;
            key.limits.concurrent_turns.map_or(Ok(()), |limit| allowance.check_turns(limit))?;
        }
        key.limits.requests_per_minute.map_or(Ok(()), |limit| allowance.take_request(limit))?;
        Ok(is_turn.then(|| TurnSlot(Some(allowance.turns.clone()).into())))
    }

    /// What a request will cost is not known yet, so those under way can take a key past its limit.
    pub fn check_tokens(caller: &Caller) -> Result<(), Problem> {
        if let Access::Key(key, today) = &caller.access
            && let Some(limit) = key.spent_limit(*today)
        {
            let message = format!(
                "this key has used its {limit} tokens for today; they renew at midnight UTC"
            );
            let seconds_left_today = (DAY - now() % DAY).div_ceil(1_000_000);
            return Err(Code::TokenLimit.because(message).retry_after(seconds_left_today));
        }
        Ok(())
    }
}

impl TurnSlot {
    pub fn release(&self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}

impl Allowance {
    fn check_turns(&self, limit: u64) -> Result<(), Problem> {
        let under_way = Arc::strong_count(&self.turns) as u64 - 1;
        if under_way >= limit {
            let message = format!("this key has {under_way} turns under way; wait for one to end");
            return Err(Code::ConcurrencyLimit.because(message).retry_after(1));
        }
        Ok(())
    }

    fn take_request(&mut self, limit: u64) -> Result<(), Problem> {
        self.requests.take_if(|(made_for, _)| *made_for != limit);
        let (_, requests) = self.requests.get_or_insert_with(|| {
            let narrow = NonZeroU32::new(u32::try_from(limit).unwrap_or(u32::MAX))
                .unwrap_or(NonZeroU32::MIN);
            (limit, RateLimiter::direct(Quota::per_minute(narrow)))
        });
        requests.check().map_err(|refusal| {
            let wait = refusal.wait_time_from(requests.clock().now());
            let message = format!("this key's limit on requests is {limit} a minute; slow down");
            Code::RateLimit.because(message).retry_after(wait.as_secs() + 1)
        })
    }
}
