//! Work that goes on beside the requests.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::{Request, header::CONTENT_TYPE};
use serde_json::Value;
use tokio::sync::mpsc;

use crate::{config::BaseUrl, proxy::Proxy, telemetry::Tracer, wire::Api};

const LONGEST_SWEEP_PAUSE: Duration = Duration::from_secs(300);
const SHORTEST_SWEEP_PAUSE: Duration = Duration::from_millis(200);
const SPANS_PER_MESSAGE: usize = 512;
const EXPORT_PAUSE: Duration = Duration::from_millis(200);
const EXPORT_TIME: Duration = Duration::from_secs(10);

pub(super) async fn expire(proxy: Arc<Proxy>) {
    let store = proxy.settings.load().config.store.clone();
    let (with_plan, without_plan) = (store.expire_after, store.expire_without_plan_after);
    loop {
        if let Err(error) = proxy.store.expire(with_plan, without_plan).await {
            tracing::warn!(%error, "cannot expire idle sessions");
        }
        tokio::time::sleep(
            (with_plan.min(without_plan) / 4).clamp(SHORTEST_SWEEP_PAUSE, LONGEST_SWEEP_PAUSE),
        )
        .await;
    }
}

pub(super) async fn export_spans(proxy: Arc<Proxy>, mut finished: mpsc::Receiver<Value>, collector: BaseUrl) {
    let route = if collector.to_string().ends_with("/traces") { "" } else { "/traces" };
    let mut spans = Vec::new();
    while finished.recv_many(&mut spans, SPANS_PER_MESSAGE).await > 0 {
        let send = async {
            let request = Request::post(collector.join(Api::Chat, route, None)?)
                .header(CONTENT_TYPE, "application/json");
            let reply = proxy
                .settings
                .load_full()
                .client
                .send(request.body(Bytes::from(Tracer::message(&spans)).into())?)
                .await?;
            anyhow::ensure!(reply.status().is_success(), "it answered {}", reply.status());
            Ok(())
        };
        if let Err(error) =
            tokio::time::timeout(EXPORT_TIME, send).await.unwrap_or_else(|late| Err(late.into()))
        {
            tracing::warn!(%error, dropped = spans.len(), "the trace collector did not take the spans");
        }
        if std::mem::take(&mut spans).len() < SPANS_PER_MESSAGE {
            tokio::time::sleep(EXPORT_PAUSE).await;
        }
    }
}
