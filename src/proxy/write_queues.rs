//! Turns that have lost the race for a plan try again one at a time, so that the slowest is not beaten for ever.
//!
//! A queue only lessens contention. The store's compare-and-swap still decides, among replicas too.

use std::{
    hash::{BuildHasher, RandomState},
    time::Duration,
};

use tokio::sync::{Mutex, MutexGuard};

use crate::session::SessionId;

/// Sessions share them, so there is nothing to clean up.
const QUEUES: usize = 256;

pub(super) struct WriteQueues {
    queues: Vec<Mutex<()>>,
    hasher: RandomState,
}

impl WriteQueues {
    pub fn new() -> Self {
        Self { queues: (0..QUEUES).map(|_| Mutex::default()).collect(), hasher: RandomState::new() }
    }

    /// Waits for those who came earlier. After `patience` it gives `None`, and the turn takes its chance.
    pub async fn front(
        &self,
        session: SessionId,
        patience: Duration,
    ) -> Option<MutexGuard<'_, ()>> {
        let queue = &self.queues[self.hasher.hash_one(session) as usize % QUEUES];
        tokio::time::timeout(patience, queue.lock()).await.ok()
    }
}
