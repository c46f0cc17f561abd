//! The server, and the handle that keeps it running.

mod controls;

use std::collections::VecDeque;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex};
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
use super::{Api, Reply, Seen, lock, render, routes};

const MAX_CONNECTIONS: usize = 16_384;
const MAX_BODY_BYTES: usize = 256 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(60);
const ACCEPT_RETRY: Duration = Duration::from_millis(10);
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
    pub async fn start(
        script: impl Fn(&Seen) -> Reply + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let shared = Arc::new(Shared {
            script: Box::new(script),
            store: Mutex::default(),
            seen: Mutex::default(),
            abandoned: Arc::default(),
            controls: Default::default(),
        });
        let upstream =
            Self { address: listener.local_addr()?, shared, alive: watch::Sender::new(()) };
        let accepting = accept(listener, upstream.shared.clone(), upstream.alive.subscribe());
        tokio::spawn(while_alive(upstream.alive.subscribe(), accepting));
        Ok(upstream)
    }

    /// The base URL, as an OpenAI SDK takes it.
    pub fn url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    /// The requests so far, oldest first, refused ones included.
    pub fn seen(&self) -> Vec<Seen> {
        lock(&self.shared.seen).to_vec()
    }
}

struct Shared {
    script: Box<dyn Fn(&Seen) -> Reply + Send + Sync>,
    store: Mutex<Store>,
    seen: Mutex<Log<Seen>>,
    abandoned: Arc<AtomicUsize>,
    controls: controls::Controls,
}

impl Shared {
    async fn respond(self: Arc<Self>, request: Request<Incoming>) -> io::Result<Response<Body>> {
        let mut seen = read(request).await?;
        if seen.api() == Some(Api::Responses) {
            seen.input = lock(&self.store).resolve(&seen.request);
        }
        match lock(&self.store).threads.expand(&seen.request) {
            Some(Ok(whole)) => seen.request = Arc::new(whole),
            Some(Err(unknown)) => seen.input.unknown = Some(unknown),
            None => {}
        }
        lock(&self.seen).note(&seen);
        deliver(self.answer(&seen), self.abandoned.clone()).await
    }

    fn answer(&self, seen: &Seen) -> Reply {
        if let Some(reply) = self.controls.intercept(seen, &self.store) {
            return reply;
        }
        if let Some(reply) = routes::built_in(seen, &mut lock(&self.store)) {
            return reply;
        }
        if let Some(reply) = self.controls.next_queued() {
            return render::for_request(seen, reply, &self.store);
        }
        render::for_request(seen, (self.script)(seen), &self.store)
    }
}

/// Keeps its newest entries.
struct Log<T> {
    entries: VecDeque<T>,
    /// Includes the entries that have since been dropped.
    count: usize,
    is_on: bool,
}

impl<T> Default for Log<T> {
    fn default() -> Self {
        Self { entries: VecDeque::new(), count: 0, is_on: true }
    }
}

impl<T: Clone> Log<T> {
    fn note(&mut self, entry: &T) {
        if !self.is_on {
            return;
        }
        if self.entries.len() == MAX_LOG_ENTRIES {
            self.entries.pop_front();
        }
        self.entries.push_back(entry.clone());
        self.count += 1;
    }

    fn to_vec(&self) -> Vec<T> {
        self.entries.iter().cloned().collect()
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
    let _ =
        auto::Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(io), service).await;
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
