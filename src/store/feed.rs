//! Tells watchers which sessions have changed, in this process or any other.
//!
//! It polls, and only while someone watches. That works alike on both engines, misses nothing across a
//! restart of the database, and leaves a turn nothing to do for a watcher.

use std::{collections::HashSet, sync::Arc, time::Duration};

use tokio::sync::broadcast;

use super::{Result, Store, engine::sql, micros, now};
use crate::session::SessionId;

const PERIOD: Duration = Duration::from_millis(200);
/// Each poll looks this far behind the last, for slow commits and for other hosts' clocks.
const OVERLAP: Duration = Duration::from_secs(10);
const MAX_CHANGES: u64 = 16_384;

#[derive(Clone, Debug)]
pub struct Change {
    pub session: SessionId,
    pub tenant: Arc<str>,
}

/// Stops when the last clone is dropped.
#[derive(Clone)]
pub struct Feed(broadcast::Sender<Change>);

impl Feed {
    pub fn start(store: Arc<Store>) -> Self {
        let sender = broadcast::Sender::new(MAX_CHANGES as usize);
        tokio::spawn(follow(store, sender.downgrade()));
        Self(sender)
    }

    /// A change may be told more than once, and several as one. Read the session to learn what it was.
    pub fn subscribe(&self) -> broadcast::Receiver<Change> {
        self.0.subscribe()
    }
}

async fn follow(store: Arc<Store>, watchers: broadcast::WeakSender<Change>) {
    let (mut polled_at, mut told) = (now(), HashSet::new());
    loop {
        tokio::time::sleep(PERIOD).await;
        let (Some(watchers), started_at) = (watchers.upgrade(), now()) else { return };
        if watchers.receiver_count() > 0 {
            // Every other user of the store reports its failure.
            let Ok(changes) =
                changes_since(&store, polled_at.saturating_sub(micros(OVERLAP))).await
            else {
                continue;
            };
            let earlier = std::mem::take(&mut told);
            for (change, at) in changes {
                told.insert((change.session, at));
                if !earlier.contains(&(change.session, at)) {
                    _ = watchers.send(change);
                }
            }
        }
        polled_at = started_at;
    }
}

async fn changes_since(store: &Store, since: u64) -> Result<Vec<(Change, u64)>> {
    let changes = sql!(
        "SELECT id, tenant, active_at FROM sessions WHERE active_at > ?1 AND listed = 1
         UNION ALL SELECT session, tenant, relabelled_at FROM labels WHERE relabelled_at > ?1
         UNION ALL SELECT session, tenant, deleted_at FROM deletions WHERE deleted_at > ?1
         ORDER BY 3 DESC LIMIT ?2",
        since,
        MAX_CHANGES
    );
    let change = |row: &mut super::Row| {
        Ok((Change { session: row.take()?, tenant: row.take::<String>()?.into() }, row.take()?))
    };
    store.all(changes, change).await.map(|changes| changes.into_iter().rev().collect())
}
