//! The server, and the handle by which a test steers and inspects it.

use std::collections::VecDeque;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, watch};
use tokio::time::{sleep, timeout};

use super::delivery::{Body, deliver};
use super::store::{Input, Store};
use super::{Api, Reply, Seen, render, routes, strict};

const MAX_CONNECTIONS: usize = 16_384;
const MAX_BODY_BYTES: usize = 256 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(60);
const ACCEPT_RETRY: Duration = Duration::from_millis(10);
/// The logs of requests and refusals keep their newest entries.
const MAX_LOG_ENTRIES: usize = 2_048;

/// A model server on a free loopback port, speaking HTTP/1.1 and HTTP/2. It stops when dropped.
pub struct Upstream {
    address: SocketAddr,
    shared: Arc<Shared>,
    /// Never sent on: every task ends when it is dropped.
    alive: watch::Sender<()>,
}

impl Upstream {
    /// The script answers model requests, and requests for any route that is not built in.
    pub async fn start(script: impl Fn(&Seen) -> Reply + Send + Sync + 'static) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let shared = Arc::new(Shared {
            script: Box::new(script),
            queue: Mutex::default(),
            preempting: Mutex::default(),
            store: Mutex::default(),
            seen: Mutex::default(),
            seen_count: AtomicUsize::new(0),
            refusals: Mutex::default(),
            logging: AtomicBool::new(true),
            strict: AtomicBool::new(false),
            abandoned: Arc::default(),
            refusal_watcher: Mutex::default(),
        });
        let upstream = Self { address: listener.local_addr()?, shared, alive: watch::Sender::new(()) };
        let accepting = accept(listener, upstream.shared.clone(), upstream.alive.subscribe());
        tokio::spawn(while_alive(upstream.alive.subscribe(), accepting));
        Ok(upstream)
    }

    /// Gives these replies in order, and status 500 once they have run out.
    pub async fn replying(replies: Vec<Reply>) -> io::Result<Self> {
        let run_out = |seen: &Seen| render::error(seen, 500, "the script has no reply left");
        let upstream = Self::start(run_out).await?;
        lock(&upstream.shared.queue).extend(replies);
        Ok(upstream)
    }

    /// Queues a reply. The script is asked only when the queue is empty.
    pub fn push(&self, reply: Reply) {
        lock(&self.shared.queue).push_back(reply);
    }

    /// Answers the very next request with this raw reply, even if its route is built in.
    pub fn preempt(&self, reply: Reply) {
        *lock(&self.shared.preempting) = Some(reply);
    }

    /// Empties the queue, and says how many replies nobody had asked for.
    pub fn discard_queued(&self) -> usize {
        lock(&self.shared.queue).drain(..).count()
    }

    /// The base URL, as an OpenAI SDK takes it.
    pub fn url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The requests so far, oldest first, refused ones included.
    pub fn seen(&self) -> Vec<Seen> {
        lock(&self.shared.seen).iter().cloned().collect()
    }

    /// How many requests have been logged, including any that the log has since dropped.
    pub fn seen_count(&self) -> usize {
        self.shared.seen_count.load(SeqCst)
    }

    /// The requests since [`Self::seen_count`] was `count`.
    pub fn seen_since(&self, count: usize) -> Vec<Seen> {
        let seen = lock(&self.shared.seen);
        let newer = self.seen_count().saturating_sub(count);
        seen.iter().skip(seen.len().saturating_sub(newer)).cloned().collect()
    }

    /// Benches switch the log of requests off.
    pub fn set_logging(&self, logging: bool) {
        self.shared.logging.store(logging, SeqCst);
    }

    /// Refuse what real upstreams refuse. A refused request does not reach the script or the queue.
    pub fn set_strict(&self, strict: bool) {
        self.shared.strict.store(strict, SeqCst);
    }

    /// Why strict mode refused each request that it did.
    pub fn refusals(&self) -> Vec<String> {
        lock(&self.shared.refusals).iter().cloned().collect()
    }

    /// Reports each refusal before the peer is told of it.
    pub fn on_refusal(&self, watcher: impl Fn(&str) + Send + 'static) {
        *lock(&self.shared.refusal_watcher) = Some(Box::new(watcher));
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

type RefusalWatcher = Box<dyn Fn(&str) + Send>;

struct Shared {
    script: Box<dyn Fn(&Seen) -> Reply + Send + Sync>,
    queue: Mutex<VecDeque<Reply>>,
    preempting: Mutex<Option<Reply>>,
    store: Mutex<Store>,
    seen: Mutex<VecDeque<Seen>>,
    /// Changes only while `seen` is locked.
    seen_count: AtomicUsize,
    refusals: Mutex<VecDeque<String>>,
    logging: AtomicBool,
    strict: AtomicBool,
    abandoned: Arc<AtomicUsize>,
    refusal_watcher: Mutex<Option<RefusalWatcher>>,
}

impl Shared {
    async fn respond(self: Arc<Self>, request: Request<Incoming>) -> io::Result<Response<Body>> {
        let mut seen = read(request).await?;
        if seen.api() == Some(Api::Responses) {
            seen.input = lock(&self.store).resolve(&seen.request);
        }
        if self.logging.load(SeqCst) {
            let mut log = lock(&self.seen);
            note(&mut log, seen.clone());
            self.seen_count.fetch_add(1, SeqCst);
        }
        deliver(self.answer(&seen), self.abandoned.clone()).await
    }

    fn answer(&self, seen: &Seen) -> Reply {
        if let Some(reply) = lock(&self.preempting).take() {
            return reply;
        }
        if let Some(reason) = self.refusal(seen) {
            return render::error(seen, 400, &reason);
        }
        if let Some(reply) = routes::built_in(seen, &mut lock(&self.store)) {
            return reply;
        }
        let queued = lock(&self.queue).pop_front();
        let reply = queued.unwrap_or_else(|| (self.script)(seen));
        render::for_request(seen, reply, &self.store)
    }

    fn refusal(&self, seen: &Seen) -> Option<String> {
        if !self.strict.load(SeqCst) {
            return None;
        }
        let reason = strict::check(seen, &lock(&self.store)).err()?;
        note(&mut lock(&self.refusals), reason.clone());
        if let Some(watcher) = &*lock(&self.refusal_watcher) {
            watcher(&reason);
        }
        Some(reason)
    }
}

async fn accept(listener: TcpListener, shared: Arc<Shared>, alive: watch::Receiver<()>) {
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(slot) = slots.clone().acquire_owned().await {
        let Ok((socket, _)) = listener.accept().await else {
            sleep(ACCEPT_RETRY).await;
            continue;
        };
        // Nagle's algorithm would hold back small events. Failing to switch it off costs only time.
        let _ = socket.set_nodelay(true);
        let connection = while_alive(alive.clone(), serve(socket, shared.clone()));
        tokio::spawn(async move {
            connection.await;
            drop(slot);
        });
    }
}

async fn serve(io: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, shared: Arc<Shared>) {
    let service = service_fn(move |request| shared.clone().respond(request));
    // Peers that leave and scripts that break streams are routine here, and the peer sees both.
    let _ = auto::Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(io), service).await;
}

async fn while_alive(mut alive: watch::Receiver<()>, work: impl Future<Output = ()>) {
    tokio::select! {
        biased;
        _ = alive.changed() => {}
        () = work => {}
    }
}

async fn read(request: Request<Incoming>) -> io::Result<Seen> {
    let (head, body) = request.into_parts();
    let body = timeout(BODY_TIMEOUT, Limited::new(body, MAX_BODY_BYTES).collect()).await?;
    let body = body.map_err(io::Error::other)?.to_bytes();
    let json = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body);
    Ok(Seen {
        method: head.method,
        path: head.uri.path_and_query().map(ToString::to_string).unwrap_or_default(),
        headers: head.headers,
        request: Arc::new(serde_json::from_slice(json).unwrap_or_default()),
        input: Input::default(),
        body,
    })
}

fn note<T>(log: &mut VecDeque<T>, entry: T) {
    if log.len() == MAX_LOG_ENTRIES {
        log.pop_front();
    }
    log.push_back(entry);
}

/// One failed assertion in a script should not hide the logs from the test that reports it.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
