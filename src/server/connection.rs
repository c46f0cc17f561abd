//! One client connection, and the limits on how slowly it may send and read.

use std::{
    convert::Infallible,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use http::{HeaderValue, Request, StatusCode, Version, header::CONNECTION};
use hyper::service::service_fn;
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::conn::auto,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    sync::OwnedSemaphorePermit,
    time::{sleep, timeout},
};
use tokio_io_timeout::TimeoutWriter;
use tokio_rustls::TlsAcceptor;
use tokio_util::io::InspectReader;

use super::{
    Shared,
    peer::Peer,
    routing,
    small_reads::{SmallReads, copy_head_out_of_buffer},
};
use crate::{config::Limits, telemetry::metrics};

/// A connection keeps its read buffer for as long as it is open.
const MAX_READ_BUFFER: usize = routing::MAX_HEADER_BYTES;
const FIRST_REQUEST_TIME: Duration = Duration::from_secs(1);

/// Counts a socket for as long as it is open. After an upgrade, that is longer than we speak HTTP on it.
struct OpenSocket {
    _permit: OwnedSemaphorePermit,
}

/// Tells when a connection is of no more use. hyper times only HTTP/1, and only from its first byte.
#[derive(Default)]
struct Activity {
    has_asked: AtomicBool,
    is_http1: AtomicBool,
}

pub(super) fn spawn(
    shared: Arc<Shared>,
    socket: TcpStream,
    peer: Peer,
    permit: OwnedSemaphorePermit,
) {
    let awaited = shared.proxy.tasks.token();
    let slot = OpenSocket::new(permit);
    let cutting = shared.cutting.clone();
    tokio::spawn(cutting.run_until_cancelled_owned(async move {
        let limits = shared.proxy.settings.load().config.limits.clone();
        _ = socket.set_nodelay(true);
        let mut socket =
            Box::pin(TimeoutWriter::new(InspectReader::new(socket, move |_| slot.keep())));
        socket.as_mut().set_timeout_pinned(Some(limits.client_idle_time));
        match shared.tls.load_full() {
            None => Box::pin(serve(&shared, socket, peer, &limits)).await,
            Some(tls) => {
                let handshake =
                    Box::pin(timeout(limits.header_time, TlsAcceptor::from(tls).accept(socket)));
                let socket = tokio::select! {
                    socket = handshake => socket,
                    () = until_stop(&shared, None) => return,
                };
                if let Ok(Ok(socket)) = socket {
                    Box::pin(serve(&shared, socket, peer, &limits)).await;
                }
            }
        }
        drop(awaited);
    }));
}

async fn serve(
    shared: &Arc<Shared>,
    socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    peer: Peer,
    limits: &Limits,
) {
    let (activity, patience) = (Arc::new(Activity::default()), limits.client_idle_time);
    let service = service_fn(|mut request: Request<_>| {
        if peer.is_one_of_many {
            copy_head_out_of_buffer(&mut request);
        }
        let (shared, stream) = (shared.clone(), activity.note(request.version()));
        Box::pin(async move {
            let mut response = routing::respond(&shared, request, peer).await;
            match stream {
                // A stream that is not read leaves the socket writable, so the socket's timer cannot see it.
                Some(stream) => {
                    response = response.map(|body| body.abandoned_if_unread(patience, stream))
                }
                None if response.status() == StatusCode::SWITCHING_PROTOCOLS => {}
                None if peer.is_excess || shared.draining.is_cancelled() => {
                    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
                }
                None => {}
            }
            Ok::<_, Infallible>(response)
        })
    });
    let (mut builder, header_time) = (auto::Builder::new(TokioExecutor::new()), limits.header_time);
    builder
        .http1()
        .timer(TokioTimer::new())
        .header_read_timeout(header_time)
        .max_buf_size(MAX_READ_BUFFER);
    builder
        .http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(header_time)
        .keep_alive_timeout(header_time);
    builder.http2().max_header_list_size(MAX_READ_BUFFER as u32);
    let socket = TokioIo::new(SmallReads::only_if(peer.is_one_of_many, socket));
    let mut connection = pin!(builder.serve_connection_with_upgrades(socket, service));

    tokio::select! {
        biased;
        _ = connection.as_mut() => return,
        () = activity.idle_for(header_time) => {}
        () = until_stop(shared, Some(&activity)) => {}
    }
    connection.as_mut().graceful_shutdown();
    // A client that has stopped taking part would never let the shutdown finish.
    tokio::select! {
        biased;
        _ = connection => {}
        () = activity.idle_for(header_time) => {}
    }
}

/// A client that has just connected is about to ask, and would take a close for a failure.
async fn until_stop(shared: &Shared, activity: Option<&Activity>) {
    shared.stopping.cancelled().await;
    if !activity.is_some_and(|activity| activity.is_http1.load(Relaxed)) {
        sleep(FIRST_REQUEST_TIME).await;
    }
}

impl Activity {
    /// An HTTP/2 stream is under way until what this gives is dropped.
    fn note(self: &Arc<Self>, version: Version) -> Option<Arc<Self>> {
        self.has_asked.store(true, Relaxed);
        self.is_http1.store(version < Version::HTTP_2, Relaxed);
        (version >= Version::HTTP_2).then(|| self.clone())
    }

    async fn idle_for(self: &Arc<Self>, time: Duration) {
        while !self.is_http1.load(Relaxed) {
            let had_streams = Arc::strong_count(self) > 1;
            sleep(time).await;
            if !self.has_asked.swap(false, Relaxed) && !had_streams {
                return;
            }
        }
        std::future::pending().await
    }
}

impl OpenSocket {
    fn new(permit: OwnedSemaphorePermit) -> Self {
        metrics().connections.inc();
        Self { _permit: permit }
    }

    /// Calling this is how the socket's closure comes to own the slot.
    fn keep(&self) {}
}

impl Drop for OpenSocket {
    fn drop(&mut self) {
        metrics().connections.dec();
    }
}
