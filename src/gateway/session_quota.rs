//! `limits.sessions_per_tenant`. A new session is stored only when its first turn ends, and holds its place until then.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use dashmap::DashMap;
use tokio::sync::Notify;

use super::{Code, Problem};
use crate::store::{self, Store};

/// Counting a tenant's sessions takes a scan, so a count is kept for this long and added to.
const RECOUNT_AFTER: Duration = Duration::from_secs(60);
const MAX_COUNTED_TENANTS: usize = 10_000;
/// Another replica may be first to delete the sessions that we chose.
const ROOM_ATTEMPTS: usize = 3;

#[derive(Default)]
pub struct SessionQuota(DashMap<String, Arc<Places>>);

/// Drop it when the session is stored, or is not going to be.
pub struct SessionSlot(Arc<Places>);

/// One tenant's.
#[derive(Default)]
struct Places {
    tally: Mutex<Tally>,
    /// Requests that made room together would all choose the same oldest session.
    counting: tokio::sync::Mutex<()>,
    slot_dropped: Notify,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    /// The sessions in the store, and when they were counted.
    counted: Option<(u64, Instant)>,
    /// Slots dropped since that count began. Each may have become a session.
    dropped: u64,
    held: u64,
}

impl SessionQuota {
    /// Old sessions make room, but never open work or a person's plan. If the last places are held by turns under
    /// way, this waits to see whether they get a plan.
    pub async fn admit(
        &self,
        store: &Store,
        tenant: &str,
        limit: u64,
    ) -> Result<SessionSlot, Problem> {
        if self.0.len() >= MAX_COUNTED_TENANTS {
            self.0.retain(|_, places| Arc::strong_count(places) > 1);
        }
        let places = self.0.entry(tenant.to_owned()).or_default().clone();
        if let Some(slot) = places.take_if_under(limit) {
            return Ok(slot);
        }
        let found = store.in_time(places.make_room(store, tenant, limit)).await;
        let tally = *places.tally();
        let (sessions, remedy, wait) = match found {
            Ok(Some(slot)) => return Ok(slot),
            Ok(None) => (
                "with open plans or a person's",
                "delete some with `plantail rm`, or set store.expire_after",
                60,
            ),
            Err(_) if tally.held > 0 && tally.taken() >= limit => {
                ("with plans or under way", "retry shortly", 1)
            }
            Err(error) => return Err(error.into()),
        };
        let message = format!(
            "this tenant has {limit} sessions {sessions} (limits.sessions_per_tenant); {remedy}"
        );
        Err(Code::SessionLimit.because(message).retry_after(wait))
    }
}

impl Places {
    /// It goes on for as long as other turns hold places, so its caller limits its time.
    async fn make_room(
        self: &Arc<Self>,
        store: &Store,
        tenant: &str,
        limit: u64,
    ) -> store::Result<Option<SessionSlot>> {
        let _alone = self.counting.lock().await;
        let mut attempts = 0;
        while attempts < ROOM_ATTEMPTS {
            // The request before this one may have counted, or made room for many.
            if let Some(slot) = self.take_if_under(limit) {
                return Ok(Some(slot));
            }
            self.recount(store, tenant).await?;
            if let Some(slot) = self.take_if_under(limit) {
                return Ok(Some(slot));
            }
            let excess = self.tally().taken().saturating_sub(limit) + 1;
            let deleted = store.make_room(tenant, excess + limit / 100).await?;
            // After the limit is lowered, it takes many new sessions to get down to it.
            if deleted > 0 {
                self.tally()
                    .counted
                    .iter_mut()
                    .for_each(|(count, _)| *count = count.saturating_sub(deleted));
                return Ok(Some(self.take(&mut self.tally())));
            }
            let Tally { held, dropped, .. } = *self.tally();
            let has_moved_since_count = dropped > 0;
            if has_moved_since_count {
                continue;
            }
            if held > 0 {
                self.slot_dropped.notified().await;
            } else {
                attempts += 1;
            }
        }
        Ok(None)
    }

    async fn recount(&self, store: &Store, tenant: &str) -> store::Result<()> {
        let dropped_before = self.tally().dropped;
        let count = store.count_sessions(tenant).await?;
        let mut tally = self.tally();
        tally.counted = Some((count, Instant::now()));
        tally.dropped -= dropped_before;
        Ok(())
    }

    fn take_if_under(self: &Arc<Self>, limit: u64) -> Option<SessionSlot> {
        let mut tally = self.tally();
        (tally.is_fresh() && tally.taken() < limit).then(|| self.take(&mut tally))
    }

    fn take(self: &Arc<Self>, tally: &mut Tally) -> SessionSlot {
        tally.held += 1;
        SessionSlot(self.clone())
    }

    fn tally(&self) -> MutexGuard<'_, Tally> {
        self.tally.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Tally {
    fn is_fresh(&self) -> bool {
        self.counted.is_some_and(|(_, at)| at.elapsed() < RECOUNT_AFTER)
    }

    /// At most this many.
    fn taken(&self) -> u64 {
        self.counted.map_or(0, |(count, _)| count) + self.dropped + self.held
    }
}

impl Drop for SessionSlot {
    fn drop(&mut self) {
        let mut tally = self.0.tally();
        tally.held -= 1;
        tally.dropped += 1;
        self.0.slot_dropped.notify_one();
    }
}
