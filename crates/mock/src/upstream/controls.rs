//! How a test steers and inspects the server.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use tokio::io::{AsyncRead, AsyncWrite};

use super::{Log, Upstream, serve, while_alive};
use crate::store::Store;
use crate::{Reply, Seen, lock, render, strict};

type RefusalWatcher = Box<dyn Fn(&str) + Send>;

#[derive(Default)]
pub(super) struct Controls {
    queue: Mutex<VecDeque<Reply>>,
    preempting: Mutex<Option<Reply>>,
    strict: AtomicBool,
    refusals: Mutex<Log<String>>,
    refusal_watcher: Mutex<Option<RefusalWatcher>>,
}

impl Controls {
    /// The reply that comes before any route: a preempting one, or else a refusal by strict mode.
    pub fn intercept(&self, seen: &Seen, store: &Mutex<Store>) -> Option<Reply> {
        if let Some(reply) = lock(&self.preempting).take() {
            return Some(reply);
        }
        if !self.strict.load(SeqCst) {
            return None;
        }
        let reason = strict::check(seen, &lock(store)).err()?;
        lock(&self.refusals).note(&reason);
        if let Some(watcher) = &*lock(&self.refusal_watcher) {
            watcher(&reason);
        }
        Some(render::error(seen, 400, &reason))
    }

    pub fn next_queued(&self) -> Option<Reply> {
        lock(&self.queue).pop_front()
    }
}

impl Upstream {
    /// Gives these replies in order, and status 500 once they have run out.
    pub async fn replying(replies: Vec<Reply>) -> io::Result<Self> {
        let run_out = |seen: &Seen| render::error(seen, 500, "the script has no reply left");
        let upstream = Self::start(run_out).await?;
        lock(&upstream.shared.controls.queue).extend(replies);
        Ok(upstream)
    }

    /// Queues a reply. The script is asked only when the queue is empty.
    pub fn push(&self, reply: Reply) {
        lock(&self.shared.controls.queue).push_back(reply);
    }

    /// Answers the very next request with this raw reply, even if its route is built in.
    pub fn preempt(&self, reply: Reply) {
        *lock(&self.shared.controls.preempting) = Some(reply);
    }

    /// Empties the queue, and says how many replies nobody had asked for.
    pub fn discard_queued(&self) -> usize {
        lock(&self.shared.controls.queue).drain(..).count()
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// How many requests have been logged, including any that the log has since dropped.
    pub fn seen_count(&self) -> usize {
        lock(&self.shared.seen).count
    }

    /// The requests since [`Self::seen_count`] was `count`.
    pub fn seen_since(&self, count: usize) -> Vec<Seen> {
        let seen = lock(&self.shared.seen);
        let newer = seen.count.saturating_sub(count);
        seen.entries.iter().skip(seen.entries.len().saturating_sub(newer)).cloned().collect()
    }

    /// Benches switch the log of requests off.
    pub fn set_logging(&self, logging: bool) {
        lock(&self.shared.seen).is_on = logging;
    }

    /// Refuse what real upstreams refuse. A refused request does not reach the script or the queue.
    pub fn set_strict(&self, strict: bool) {
        self.shared.controls.strict.store(strict, SeqCst);
    }

    /// Why strict mode refused each request that it did.
    pub fn refusals(&self) -> Vec<String> {
        lock(&self.shared.controls.refusals).to_vec()
    }

    /// Reports each refusal before the peer is told of it.
    pub fn on_refusal(&self, watcher: impl Fn(&str) + Send + 'static) {
        *lock(&self.shared.controls.refusal_watcher) = Some(Box::new(watcher));
    }

    /// How many replies the peer walked away from before their last event.
    pub fn abandoned(&self) -> usize {
        self.shared.abandoned.load(SeqCst)
    }

    /// Serves a connection accepted elsewhere, say behind TLS. The future does not borrow `self`.
    pub fn serve_connection<Io>(&self, io: Io) -> impl Future<Output = ()> + Send + use<Io>
    where
        Io: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        while_alive(self.alive.subscribe(), serve(io, self.shared.clone()))
    }
}
