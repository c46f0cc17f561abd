//! Whether the store can write, so that no tokens are bought for a turn that could not be kept or charged.
//!
//! Any failure makes the store suspect, and only a probe clears it. A false alarm thus costs one write, and the
//! first request after an outage ends it.

use std::{
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    time::Instant,
};

use tokio::sync::Mutex;

use super::{Durability, Result, Store, StoreError, engine::sql};

/// More than a usual turn writes. A disk that is full still has room for less, in what a failed write left.
const BALLAST_BYTES: usize = 128 << 10;
const TOKEN_BYTES: usize = 16;

#[derive(Default)]
pub(super) struct Health {
    is_suspect: AtomicBool,
    /// Locked during a probe. It holds when the last one ended, and how.
    last_probe: Mutex<Option<(Instant, Result<()>)>>,
}

impl Health {
    pub fn note_failure(&self) {
        self.is_suspect.store(true, SeqCst);
    }

    pub fn is_suspect(&self) -> bool {
        self.is_suspect.load(SeqCst)
    }
}

impl Store {
    /// Costs nothing, unless the store has failed since it was last seen to write.
    pub async fn check_writable(&self) -> Result<()> {
        if self.health.is_suspect() { Box::pin(self.probe()).await } else { Ok(()) }
    }

    /// Tries a write. Those who ask during one get its outcome.
    pub async fn probe(&self) -> Result<()> {
        let asked_at = Instant::now();
        let shared = async {
            let mut last = self.health.last_probe.lock().await;
            if let Some((_, outcome)) = last.as_ref().filter(|(ended_at, _)| *ended_at > asked_at) {
                return outcome.clone();
            }
            let outcome = self.write_probe().await;
            *last = Some((Instant::now(), outcome.clone()));
            outcome
        };
        self.in_time(shared).await.inspect_err(|_| self.health.note_failure())
    }

    async fn write_probe(&self) -> Result<()> {
        let was_suspect = self.health.is_suspect();
        // Random, since a database skips a write that changes nothing, and compresses one that repeats.
        let mut ballast = vec![0; if was_suspect { BALLAST_BYTES } else { TOKEN_BYTES }];
        rand::fill(&mut ballast[..]);
        let probe = sql!(
            "INSERT INTO probe SELECT id, ?2 FROM secret WHERE value = ?1
             ON CONFLICT (id) DO UPDATE SET ballast = excluded.ballast",
            self.secret,
            ballast
        );
        // A store that has failed is sound again only if it can fold too.
        let probe = if was_suspect { probe } else { probe.aside() };
        if !self.write(vec![probe.required()], Durability::Committed).await? {
            return Err(StoreError::new(
                "the database has been emptied or replaced; restart plantail",
            ));
        }
        // A replica with no traffic has to know of keys too, before the store can lose them.
        self.has_keys().await?;
        if was_suspect {
            self.health.is_suspect.store(false, SeqCst);
        }
        Ok(())
    }
}
