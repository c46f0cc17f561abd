//! What the store needs done for as long as the server runs.

use std::{sync::Arc, time::Duration};

use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::{
    proxy::Proxy,
    store::{self, Store},
    webhooks,
};

const LONGEST_PAUSE: Duration = Duration::from_secs(300);
const SHORTEST_PAUSE: Duration = Duration::from_millis(200);
/// A minute, for other hosts' clocks and for slow commits.
const CLOCK_SKEW_MICROS: u64 = 60_000_000;
const BACKLOG_PAUSE: Duration = Duration::from_millis(500);

/// Deletes idle sessions, labels those of an older release, and keeps the webhooks from being forgotten.
pub(super) async fn sweep(proxy: Arc<Proxy>) {
    let settings = proxy.settings.load().config.store.clone();
    let with_plan = settings.expire_after;
    let without_plan = settings.expire_without_plan_after;
    let pause = (with_plan.min(without_plan) / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
    let mut labelled_until = 0;
    loop {
        if let Err(error) = proxy.store.expire(with_plan, without_plan).await {
            tracing::warn!(%error, "cannot expire idle sessions");
        }
        tokio::time::sleep(pause).await;
        let began_at = store::now();
        match proxy.store.label_any_new(labelled_until).await {
            Ok(()) => labelled_until = began_at.saturating_sub(CLOCK_SKEW_MICROS),
            Err(error) => tracing::warn!(%error, "cannot label the sessions of an older release"),
        }
        if let Err(error) = webhooks::register(&proxy.store, &proxy.settings.load_full().config).await {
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
