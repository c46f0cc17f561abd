//! Deletes idle sessions, and labels those of an older release, for as long as the server runs.

use std::{sync::Arc, time::Duration};

use crate::proxy::Proxy;

const LONGEST_PAUSE: Duration = Duration::from_secs(300);
const SHORTEST_PAUSE: Duration = Duration::from_millis(200);

pub(super) async fn run(proxy: Arc<Proxy>) {
    let settings = proxy.settings.load().config.store.clone();
    let with_plan = settings.expire_after;
    let without_plan = settings.expire_without_plan_after;
    let pause = (with_plan.min(without_plan) / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
    loop {
        if let Err(error) = proxy.store.expire(with_plan, without_plan).await {
            tracing::warn!(%error, "cannot expire idle sessions");
        }
        tokio::time::sleep(pause).await;
        if let Err(error) = proxy.store.label_the_rest().await {
            tracing::warn!(%error, "cannot label the sessions of an older release");
        }
    }
}
