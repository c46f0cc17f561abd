//! Sends finished spans to the trace collector, in batches.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use serde_json::Value;
use tokio::{sync::mpsc, time::timeout};
use tokio_util::sync::CancellationToken;

use crate::{proxy::Proxy, telemetry::Collector};

const SPANS_PER_MESSAGE: usize = 512;
/// Lets a batch gather.
const PAUSE: Duration = Duration::from_millis(200);

/// Once `closing` is cancelled, it sends those that are left, and ends.
pub(super) async fn run(
    proxy: Arc<Proxy>,
    mut finished: mpsc::Receiver<Value>,
    collector: Collector,
    closing: CancellationToken,
) {
    loop {
        let mut spans = Vec::new();
        let count = tokio::select! {
            biased;
            count = finished.recv_many(&mut spans, SPANS_PER_MESSAGE) => count,
            () = closing.cancelled() => 0,
        };
        if count == 0 {
            return;
        }
        if let Err(error) = send(&proxy, &collector, &spans).await {
            tracing::warn!(%error, dropped = count, "the trace collector did not take the spans");
        }
        if count < SPANS_PER_MESSAGE {
            _ = timeout(PAUSE, closing.cancelled()).await;
        }
    }
}

async fn send(proxy: &Proxy, collector: &Collector, spans: &[Value]) -> Result<()> {
    let settings = proxy.settings.load_full();
    let reply =
        timeout(collector.timeout, settings.client.send(collector.request(spans).map(Into::into)))
            .await??;
    ensure!(reply.status().is_success(), "it answered {}", reply.status());
    Ok(())
}
