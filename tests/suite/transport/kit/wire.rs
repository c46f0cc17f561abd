//! Bare sockets, for what no HTTP library would send.

use std::net::SocketAddr;

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use super::{patiently, text};
use crate::support::http::Response;

pub struct Port {
    pub address: SocketAddr,
    listener: TcpListener,
}

pub struct Wire {
    pub socket: TcpStream,
    unread: Vec<u8>,
}

impl Port {
    pub async fn open() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        Self { address: listener.local_addr().unwrap(), listener }
    }

    pub async fn accept(&self) -> Wire {
        Wire {
            socket: patiently("a connection", self.listener.accept()).await.unwrap().0,
            unread: Vec::new(),
        }
    }

    /// Accepts a connection, and reads a whole request from it.
    pub async fn asked(&self) -> Wire {
        let mut wire = self.accept().await;
        wire.message().await;
        wire
    }
}

impl Wire {
    /// Connects, and sends `bytes`.
    pub async fn to(address: SocketAddr, bytes: impl AsRef<[u8]>) -> Self {
        let mut wire =
            Self { socket: TcpStream::connect(address).await.unwrap(), unread: Vec::new() };
        wire.send(bytes).await;
        wire
    }

    pub async fn send(&mut self, bytes: impl AsRef<[u8]>) {
        assert!(self.try_send(bytes).await, "the peer has gone");
    }

    pub async fn try_send(&mut self, bytes: impl AsRef<[u8]>) -> bool {
        patiently("the peer to read", self.socket.write_all(bytes.as_ref())).await.is_ok()
    }

    /// Sends `piece` again and again until the peer hangs up. Says how many bytes it took.
    pub async fn flood(&mut self, piece: &[u8], at_most: usize) -> usize {
        let mut sent = 0;
        while self.try_send(piece).await {
            sent += piece.len();
            assert!(sent < at_most, "the peer has taken {sent} bytes, and still reads");
        }
        sent
    }

    /// Takes what has come, up to and with `end`.
    pub async fn until(&mut self, end: &str) -> String {
        loop {
            if let Some(at) = memchr::memmem::find(&self.unread, end.as_bytes()) {
                return text(self.unread.drain(..at + end.len()).as_slice());
            }
            assert!(self.read().await, "closed before {end:?}, after {:.2000}", text(&self.unread));
        }
    }

    pub async fn head(&mut self) -> String {
        self.until("\r\n\r\n").await
    }

    /// A head, and a body of the length that it gives.
    pub async fn message(&mut self) -> (String, Vec<u8>) {
        let head = self.head().await;
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let length = length.map_or(0, |length| length.parse().unwrap());
        while self.unread.len() < length {
            assert!(self.read().await, "closed in the body of {head}");
        }
        (head, self.unread.drain(..length).collect())
    }

    pub async fn reply(&mut self) -> Response {
        let (head, body) = self.message().await;
        let fields = head.lines().filter_map(|line| line.split_once(": "));
        let headers =
            fields.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        Response { status: head[9..12].parse().unwrap(), headers, body, broken: false }
    }

    /// Waits for the peer to hang up, and gives what it sent until then.
    pub async fn closed(&mut self) -> String {
        while self.read().await {}
        text(&std::mem::take(&mut self.unread))
    }

    pub fn reset(self) {
        self.socket.set_zero_linger().unwrap();
    }

    async fn read(&mut self) -> bool {
        self.unread.reserve(16 * 1024);
        patiently("the peer to write", self.socket.read_buf(&mut self.unread))
            .await
            .is_ok_and(|read| read > 0)
    }
}

/// One piece of a chunked body. An empty one ends it.
pub fn chunk(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [format!("{:x}\r\n", bytes.as_ref().len()).as_bytes(), bytes.as_ref(), b"\r\n"].concat()
}
