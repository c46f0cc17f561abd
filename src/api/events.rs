//! Changes as server-sent events. Each watcher reads the store for itself, so a slow one delays only itself.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderValue, Response};
use serde::Serialize;
use serde_json::json;
use tokio::sync::broadcast::{Receiver, error::TryRecvError};

use super::{HttpCall, RevisionView, Scope, SessionView, private};
use crate::{
    session::SessionId,
    store::Change,
    transport::body::{Body, BodyWriter},
};

const HEARTBEAT: Duration = Duration::from_secs(15);
/// Revisions told at once. A watcher that missed more finds them in the log.
const MAX_REVISIONS: u64 = 256;

struct Watcher {
    call: HttpCall,
    scope: Scope,
    writer: BodyWriter,
    changes: Receiver<Change>,
    /// The one session that is watched, unless all are.
    only: Option<SessionId>,
    /// The number of that session's newest revision when it was last read.
    last_revision: Option<u64>,
    last_view: Option<SessionView>,
}

pub(super) fn follow(call: HttpCall, scope: Scope, only: Option<SessionId>) -> Response<Body> {
    let (writer, body) = Body::written(call.settings.config.limits.client_idle_time);
    let mut watcher = Watcher {
        changes: call.feed.subscribe(),
        call,
        scope,
        writer,
        only,
        last_revision: None,
        last_view: None,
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
        let mut heartbeat =
            tokio::time::interval_at(tokio::time::Instant::now() + HEARTBEAT, HEARTBEAT);
        loop {
            let mut changed = tokio::select! {
                change = self.changes.recv() => vec![change.ok()?],
                _ = heartbeat.tick() => {
                    self.check_access().await?;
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
                self.scope.tenant().is_none_or(|tenant| *change.tenant == *tenant)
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
        settings.gate.identify(&self.call.request, self.call.peer, None).await.ok()?;
        (settings.admin_token == self.call.settings.admin_token).then_some(())
    }

    async fn tell(&mut self, session: SessionId) -> Option<()> {
        let Some(overview) = self.scope.store.overview(session).await.ok()? else {
            self.send("deleted", json!({"id": session})).await?;
            return self.only.is_none().then_some(());
        };
        if !self.scope.covers(&overview) {
            return Some(());
        }
        if self.only.is_some() {
            self.tell_revisions(session).await?;
        }
        let view = self.scope.view(&overview);
        if self.last_view.as_ref() != Some(&view) {
            self.send("session", &view).await?;
            self.last_view = Some(view);
        }
        Some(())
    }

    /// The first call only notes where the log ends, since a watcher is told of what happens after it came.
    async fn tell_revisions(&mut self, session: SessionId) -> Option<()> {
        let store = &self.scope.store;
        let newest = store
            .revision_log(session, 1..u64::MAX, 1)
            .await
            .ok()?
            .first()
            .map_or(0, |it| it.number);
        let told = self.last_revision.replace(newest).unwrap_or(newest);
        // One at a time, since each may be megabytes and the watcher may be slow.
        for number in told.max(newest.saturating_sub(MAX_REVISIONS)) + 1..=newest {
            if let Some(logged) =
                store.revision_log(session, number..number + 1, 1).await.ok()?.first()
            {
                self.send("revision", RevisionView::new(logged)).await?;
            }
        }
        Some(())
    }

    async fn send(&self, name: &str, data: impl Serialize) -> Option<()> {
        let data = json!(data);
        self.writer.write(format!("event: {name}\ndata: {data}\n\n")).await.ok()
    }
}
