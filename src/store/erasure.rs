//! Takes what has been deleted out of the database's files.

use std::time::Duration;

use tokio::{sync::Mutex, time::Instant};

use super::{Result, Row, Store, engine::sql, micros, now};

/// Writes wait for an erasure, so the next is put off by this many times as long as the last took.
const REST_FACTOR: u32 = 3;
const LONGEST_REST: Duration = Duration::from_secs(2);
const IDLE_AFTER: Duration = Duration::from_secs(60);
/// A turn that comes during a rewrite must not run out of time, so a rewrite gets this share of `store.timeout`.
const TIMEOUT_SHARE: u32 = 3;

/// Locked during an erasure, so that deletions that come together share the next.
#[derive(Default)]
pub(super) struct Eraser(Mutex<Last>);

#[derive(Default)]
struct Last {
    /// When the last one that worked began.
    began_at: u64,
    rests_until: Option<Instant>,
}

impl Store {
    /// Whether an erasure that began after `time` has worked. It is for the commands, which have no log.
    pub async fn has_erased_since(&self, time: u64) -> bool {
        self.eraser.0.lock().await.began_at >= time
    }

    /// Rewrites a large store that may have stray copies of deleted text, unless it is in use.
    pub async fn finish_erasing_if_idle(&self) -> Result<()> {
        let active_at =
            self.one(sql!("SELECT max(active_at) FROM sessions"), Row::take::<Option<u64>>).await?;
        if now().saturating_sub(active_at.flatten().unwrap_or(0)) >= micros(IDLE_AFTER) {
            self.finish_erasing_within(Some(self.timeout / TIMEOUT_SHARE)).await;
        }
        Ok(())
    }

    /// The same for a process that is ending, however long it takes.
    pub async fn finish_erasing(&self) {
        self.finish_erasing_within(None).await;
    }

    async fn finish_erasing_within(&self, limit: Option<Duration>) {
        let _erasing = self.eraser.0.lock().await;
        if let Err(error) = self.engine.finish_erasing(limit).await {
            tracing::warn!(%error, "the store may have stray copies of deleted text until it is rewritten");
        }
    }

    /// Says whether all that was deleted by `time` is gone. If not, the next sweep tries again.
    pub(super) async fn erase_deleted_by(&self, time: u64) -> bool {
        let erasing = async {
            let mut last = self.eraser.0.lock().await;
            if last.began_at > time {
                return Ok(());
            }
            if let Some(end) = last.rests_until {
                tokio::time::sleep_until(end).await;
            }
            let (began_at, started) = (now(), Instant::now());
            let outcome = self.engine.erase().await;
            last.rests_until =
                Some(Instant::now() + (started.elapsed() * REST_FACTOR).min(LONGEST_REST));
            outcome.map(|()| last.began_at = began_at)
        };
        let outcome = self.in_time(erasing).await;
        outcome
            .inspect_err(
                |error| tracing::warn!(%error, "deleted text is still in the store's files"),
            )
            .is_ok()
    }
}
