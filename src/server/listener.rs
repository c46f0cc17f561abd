//! Accepts connections, as many as the limit allows, until the server stops.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use tokio::{
    net::{TcpListener, TcpSocket, TcpStream},
    sync::Semaphore,
};

use super::{Shared, connection, peer::Peer};

const BACKLOG: u32 = 4096;
/// Connections beyond `limits.connections`, for saying so and for health checks. Any more wait in the backlog.
const EXCESS_CONNECTIONS: usize = 64;
/// How many connections get a read buffer of full size.
const ROOMY_CONNECTIONS: usize = 128;
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

struct Slots {
    limit: usize,
    within: Arc<Semaphore>,
    excess: Arc<Semaphore>,
}

pub(super) fn bind(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(cfg!(unix))?;
    // Accepted sockets inherit it.
    socket.set_keepalive(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

pub(super) async fn accept(listener: TcpListener, shared: Arc<Shared>, limit: u32) {
    let limit = limit.min(1 << 24) as usize;
    let slots = Slots {
        limit,
        within: Semaphore::new(limit).into(),
        excess: Semaphore::new(EXCESS_CONNECTIONS).into(),
    };
    while let Some(accepted) = shared.stopping.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((socket, address)) => slots.serve(&shared, socket, address).await,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(ACCEPT_RETRY).await;
            }
        }
    }
    for (socket, address) in close(listener) {
        slots.serve(&shared, socket, address).await;
    }
}

/// Gives the connections that were waiting, which closing would reset. Their clients may have sent a request, and then
/// cannot know that it is safe to send it elsewhere.
fn close(listener: TcpListener) -> Vec<(TcpStream, SocketAddr)> {
    let Ok(listener) = listener.into_std() else { return Vec::new() };
    let waiting: Vec<_> = (0..BACKLOG).map_while(|_| listener.accept().ok()).collect();
    drop(listener);
    let adopt = |(socket, address): (std::net::TcpStream, _)| {
        socket.set_nonblocking(true).ok()?;
        Some((TcpStream::from_std(socket).ok()?, address))
    };
    waiting.into_iter().filter_map(adopt).collect()
}

impl Slots {
    async fn serve(&self, shared: &Arc<Shared>, socket: TcpStream, address: SocketAddr) {
        let (permit, is_excess) = tokio::select! {
            biased;
            Ok(permit) = self.within.clone().acquire_owned() => (permit, false),
            Ok(permit) = self.excess.clone().acquire_owned(), if self.within.available_permits() == 0 => (permit, true),
        };
        let is_one_of_many = self.limit - self.within.available_permits() > ROOMY_CONNECTIONS;
        connection::spawn(
            shared.clone(),
            socket,
            Peer { address: address.ip(), is_excess, is_one_of_many },
            permit,
        );
    }
}
