//! Sends finished spans to the trace collector, in batches.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use bytes::Bytes;
use http::{Request, header::CONTENT_TYPE};
use serde_json::Value;
use tokio::{
    sync::mpsc,
    time::{sleep, timeout},
};

use crate::{config::BaseUrl, proxy::Proxy, telemetry::Tracer, wire::Api};

const SPANS_PER_MESSAGE: usize = 512;
/// Lets a batch gather.
const PAUSE: Duration = Duration::from_millis(200);
const SEND_TIME: Duration = Duration::from_secs(10);

pub(super) async fn run(proxy: Arc<Proxy>, mut finished: mpsc::Receiver<Value>, collector: BaseUrl) {
    loop {
        let mut spans = Vec::new();
        let count = finished.recv_many(&mut spans, SPANS_PER_MESSAGE).await;
        if count == 0 {
            return;
        }
        if let Err(error) = send(&proxy, &collector, spans).await {
            tracing::warn!(%error, dropped = count, "the trace collector did not take the spans");
        }
        if count < SPANS_PER_MESSAGE {
            sleep(PAUSE).await;
        }
    }
}

async fn send(proxy: &Proxy, collector: &BaseUrl, spans: Vec<Value>) -> Result<()> {
    let route = if collector.to_string().ends_with("/traces") { "/v1" } else { "/v1/traces" };
    let request = Request::post(collector.join(Api::Chat, route, None)?)
        .header(CONTENT_TYPE, "application/json")
        .body(Bytes::from(Tracer::message(&spans)).into())?;
    let settings = proxy.settings.load_full();
    let reply = timeout(SEND_TIME, settings.client.send(request)).await??;
    ensure!(reply.status().is_success(), "it answered {}", reply.status());
    Ok(())
}
