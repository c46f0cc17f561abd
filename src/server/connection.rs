//! One client connection, and the limits on how slowly it may send and read.

use std::{
    convert::Infallible,
    net::IpAddr,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use hyper::service::service_fn;
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::conn::auto,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    sync::OwnedSemaphorePermit,
};
use tokio_io_timeout::TimeoutWriter;
use tokio_rustls::TlsAcceptor;

use super::{Shared, routing};
use crate::telemetry::metrics;

/// Also bounds a request's headers. A connection keeps its read buffer for as long as it is open.
const MAX_READ_BUFFER: usize = 64 * 1024;

pub(super) fn spawn(shared: Arc<Shared>, socket: TcpStream, peer: IpAddr, slot: OwnedSemaphorePermit) {
    // One that comes during shutdown only gets to hear about it, and is not waited for.
    let awaited = (!shared.stopping.is_cancelled()).then(|| shared.proxy.tasks.token());
    tokio::spawn(async move {
        metrics().connections.inc();
        let limits = shared.proxy.settings.load().config.limits.clone();
        _ = socket.set_nodelay(true);
        let mut socket = Box::pin(TimeoutWriter::new(socket));
        socket.as_mut().set_timeout_pinned(Some(limits.client_idle_time));
        match shared.tls.load_full() {
            None => Box::pin(serve(&shared, socket, peer, limits.header_time)).await,
            Some(tls) => {
                if let Ok(Ok(socket)) =
                    Box::pin(tokio::time::timeout(limits.header_time, TlsAcceptor::from(tls).accept(socket)))
                        .await
                {
                    Box::pin(serve(&shared, socket, peer, limits.header_time)).await;
                }
            }
        }
        metrics().connections.dec();
        drop((slot, awaited));
    });
}

async fn serve(
    shared: &Arc<Shared>,
    socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    peer: IpAddr,
    header_time: std::time::Duration,
) {
    let has_asked = AtomicBool::new(false);
    let service = service_fn(|request| {
        has_asked.store(true, Relaxed);
        let shared = shared.clone();
        Box::pin(async move { Ok::<_, Infallible>(routing::respond(&shared, request, peer).await) })
    });
    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder.http1().timer(TokioTimer::new()).header_read_timeout(header_time).max_buf_size(MAX_READ_BUFFER);
    builder.http2().timer(TokioTimer::new()).keep_alive_interval(header_time).keep_alive_timeout(header_time);
    let mut connection = pin!(builder.serve_connection_with_upgrades(TokioIo::new(socket), service));

    // hyper's own timer starts only once it knows which protocol the client speaks.
    let is_silent = async {
        tokio::time::sleep(header_time).await;
        if has_asked.load(Relaxed) {
            std::future::pending::<()>().await;
        }
    };
    tokio::select! {
        biased;
        _ = connection.as_mut() => return,
        () = is_silent => return,
        () = shared.stopping.cancelled(), if !shared.stopping.is_cancelled() => connection.as_mut().graceful_shutdown(),
    }
    _ = connection.await;
}
