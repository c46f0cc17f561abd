//! What the store needs done for as long as the server runs.

use std::{sync::Arc, time::Duration};

use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::{proxy::Proxy, store::Store, webhooks};

const LONGEST_PAUSE: Duration = Duration::from_secs(300);
const SHORTEST_PAUSE: Duration = Duration::from_millis(200);
const BACKLOG_PAUSE: Duration = Duration::from_millis(500);

/// Deletes idle sessions, erases what was deleted, and keeps the webhooks from being forgotten.
pub(super) async fn sweep(proxy: Arc<Proxy>) {
    let mut pause = LONGEST_PAUSE;
    loop {
        match proxy.store.expire().await {
            Ok(kept) => {
                pause =
                    (kept.with_plan.min(kept.without_plan) / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
            }
            Err(error) => tracing::warn!(%error, "cannot expire idle sessions"),
        }
        if let Err(error) = proxy.store.finish_erasing_if_idle().await {
            tracing::warn!(%error, "cannot tell whether the store is idle");
        }
        tokio::time::sleep(pause).await;
        if let Err(error) =
            webhooks::register(&proxy.store, &proxy.settings.load_full().config).await
        {
            tracing::warn!(%error, "cannot renew the webhooks");
        }
    }
}

/// Records the charges that the store could not take at the time. Once `closing` is cancelled, it tries once more.
pub(super) async fn settle_backlog(store: Arc<Store>, closing: CancellationToken) {
    while !closing.is_cancelled() {
        closing.run_until_cancelled(store.backlog_grows()).await;
        while store.clear_backlog().await.is_err() && !closing.is_cancelled() {
            _ = timeout(BACKLOG_PAUSE, closing.cancelled()).await;
        }
    }
}
