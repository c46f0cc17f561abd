//! Changes as server-sent events. Each watcher reads the store for itself, so a slow one delays only itself.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderValue, Response};
use serde_json::{Value, json};
use tokio::sync::broadcast::{Receiver, error::TryRecvError};

use super::{Call, Desk, private, views};
use crate::{
    proxy::body::{Body, Writer},
    session::SessionId,
    store::Change,
};

const HEARTBEAT: Duration = Duration::from_secs(15);
/// Revisions told at once. A watcher that missed more finds them in the log.
const MAX_REVISIONS: u64 = 256;

struct Watcher {
    call: Call,
    desk: Desk,
    writer: Writer,
    changes: Receiver<Change>,
    /// The one session that is watched, and the number of the last revision told.
    only: Option<SessionId>,
    told: Option<u64>,
    last_view: Value,
}

pub(super) fn follow(call: Call, desk: Desk, only: Option<SessionId>) -> Response<Body> {
    let (writer, body) = Body::written(call.settings.config.limits.client_idle_time);
    let mut watcher = Watcher {
        changes: call.feed.subscribe(),
        call,
        desk,
        writer,
        only,
        told: None,
        last_view: Value::Null,
    };
    tokio::spawn(async move {
        watcher.run().await;
        _ = watcher.writer.end(Bytes::new()).await;
    });
    let mut response = private("text/event-stream", body);
    response.headers_mut().insert("x-accel-buffering", HeaderValue::from_static("no"));
    response
}

impl Watcher {
    /// Ends when the client leaves or falls behind, or anything fails. The client then reconnects.
    async fn run(&mut self) -> Option<()> {
        match self.only {
            Some(session) => self.tell(session).await?,
            None => self.writer.write(": watching\n\n").await.ok()?,
        }
        let mut heartbeat = tokio::time::interval_at(tokio::time::Instant::now() + HEARTBEAT, HEARTBEAT);
        loop {
            let mut changed = tokio::select! {
                change = self.changes.recv() => vec![change.ok()?],
                _ = heartbeat.tick() => {
                    self.writer.write(": watching\n\n").await.ok()?;
                    continue;
                }
                _ = self.writer.left() => return None,
                () = self.call.stopping.cancelled() => return None,
            };
            for _ in 0..self.changes.len() {
                match self.changes.try_recv() {
                    Err(TryRecvError::Lagged(_)) => return None,
                    change => changed.extend(change),
                }
            }
            changed.retain(|change| {
                self.desk.tenant().is_none_or(|tenant| *change.tenant == *tenant)
                    && self.only.is_none_or(|only| only == change.session)
            });
            if !changed.is_empty() {
                self.check_access().await?;
            }
            for change in changed {
                self.tell(change.session).await?;
            }
        }
    }

    /// A key may have been revoked, or the admin token changed, since the stream began.
    async fn check_access(&self) -> Option<()> {
        let settings = self.call.proxy.settings.load_full();
        settings.gate.identify(&self.call.request, self.call.peer).await.ok()?;
        (settings.admin_token == self.call.settings.admin_token).then_some(())
    }

    async fn tell(&mut self, session: SessionId) -> Option<()> {
        let Some(overview) = self.desk.store.overview(session).await.ok()? else {
            self.send("deleted", &json!({"id": session})).await?;
            return self.only.is_none().then_some(());
        };
        if self.only.is_some() {
            let newest = if self.told.is_some() { MAX_REVISIONS } else { 1 };
            let log = self
                .desk
                .store
                .revision_log(session, self.told.unwrap_or(0) + 1..u64::MAX, newest)
                .await
                .ok()?;
            for logged in log.iter().rev().filter(|_| self.told.is_some()) {
                self.send("revision", &views::revision(logged)).await?;
            }
            self.told = log.first().map(|logged| logged.number).or(self.told).or(Some(0));
        }
        let view = views::session(&overview);
        if view != self.last_view {
            self.send("session", &view).await?;
            self.last_view = view;
        }
        Some(())
    }

    async fn send(&self, name: &str, data: &Value) -> Option<()> {
        self.writer.write(format!("event: {name}\ndata: {data}\n\n")).await.ok()
    }
}
