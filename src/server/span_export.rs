//! Sends finished spans to the trace collector, in batches.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, anyhow};
use serde_json::Value;
use tokio::{sync::mpsc, time::timeout};
use tokio_util::sync::CancellationToken;

use crate::{proxy::Proxy, telemetry::Collector, transport::headers::retry_after};

const SPANS_PER_MESSAGE: usize = 512;
/// Lets a batch gather.
const PAUSE: Duration = Duration::from_millis(200);
/// The only statuses after which OTLP allows a retry.
const PASSING: [u16; 4] = [429, 502, 503, 504];
const MAX_RETRIES: u32 = 5;
const FIRST_BACKOFF: Duration = Duration::from_secs(1);
const MAX_RETRY_AFTER: Duration = Duration::from_mins(5);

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
        if let Err(error) = deliver(&proxy, &collector, &spans, &closing).await {
            tracing::warn!(%error, dropped = count, "the trace collector did not take the spans");
        }
        if count < SPANS_PER_MESSAGE {
            _ = timeout(PAUSE, closing.cancelled()).await;
        }
    }
}

/// As OTLP has it: no answer or a passing error is tried again, after the pause that the collector asks for or else a
/// growing one with jitter. A shutdown waits for no pause.
async fn deliver(
    proxy: &Proxy,
    collector: &Collector,
    spans: &[Value],
    closing: &CancellationToken,
) -> Result<()> {
    let mut retries = 0;
    loop {
        let settings = proxy.settings.load_full();
        let sending = settings.client.send(collector.request(spans).map(Into::into));
        let (error, asked_pause) = match timeout(collector.timeout, sending).await {
            Ok(Ok(reply)) if reply.status().is_success() => return Ok(()),
            Ok(Ok(reply)) => {
                let error = anyhow!("it answered {}", reply.status());
                if !PASSING.contains(&reply.status().as_u16()) {
                    return Err(error);
                }
                (error, retry_after(reply.headers()))
            }
            Ok(Err(error)) => (error.into(), None),
            Err(_) => (anyhow!("no answer in time"), None),
        };
        let backoff = (FIRST_BACKOFF * (1 << retries)).mul_f64(rand::random_range(0.5..1.0));
        let pause = asked_pause.unwrap_or(backoff);
        if retries == MAX_RETRIES
            || pause > MAX_RETRY_AFTER
            || timeout(pause, closing.cancelled()).await.is_ok()
        {
            return Err(error);
        }
        retries += 1;
    }
}
