//! A body that may not fall silent for long.

use std::{
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::Bytes;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use tokio::time::{Instant, Sleep};

pub struct Timed {
    body: Incoming,
    patience: Duration,
    deadline: Pin<Box<Sleep>>,
    /// The silence is timed from when we ask, since a slow reader may keep us from asking.
    is_waiting: bool,
}

pub enum Fault {
    Silent(Duration),
    Broken(hyper::Error),
}

impl Timed {
    pub fn new(body: Incoming, patience: Duration) -> Self {
        Self { body, patience, deadline: Box::pin(tokio::time::sleep(patience)), is_waiting: false }
    }
}

impl Body for Timed {
    type Data = Bytes;
    type Error = Fault;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Fault>>> {
        let this = &mut *self;
        if let Poll::Ready(frame) = Pin::new(&mut this.body).poll_frame(context) {
            this.is_waiting = false;
            return Poll::Ready(frame.map(|frame| frame.map_err(Fault::Broken)));
        }
        if !std::mem::replace(&mut this.is_waiting, true) {
            this.deadline.as_mut().reset(Instant::now() + this.patience);
        }
        ready!(this.deadline.as_mut().poll(context));
        Poll::Ready(Some(Err(Fault::Silent(this.patience))))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

#[cfg(test)]
mod tests {
    use http_body_util::BodyExt;
    use hyper_util::rt::TokioIo;
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt, DuplexStream},
        time::sleep,
    };

    use super::*;

    const PATIENCE: Duration = Duration::from_secs(60);
    const MOMENT: Duration = Duration::from_secs(1);
    const CHUNK: &[u8] = b"1\r\na\r\n";
    const LAST_CHUNK: &[u8] = b"0\r\n\r\n";

    /// The body of a chunked reply, and the peer's end of its connection, which is in memory.
    async fn open() -> (Timed, DuplexStream) {
        let (near, mut peer) = tokio::io::duplex(4096);
        let (mut client, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(near)).await.unwrap();
        tokio::spawn(connection);
        let reply = client.send_request(http::Request::new(String::new()));
        // hyper refuses a reply that comes before its request.
        peer.read_u8().await.unwrap();
        peer.write_all(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n").await.unwrap();
        (Timed::new(reply.await.unwrap().into_body(), PATIENCE), peer)
    }

    #[tokio::test(start_paused = true)]
    async fn a_silent_body_fails_when_the_patience_is_up() {
        let (mut body, _peer) = open().await;
        let asked = Instant::now();
        assert!(matches!(body.frame().await, Some(Err(Fault::Silent(PATIENCE)))));
        assert_eq!(asked.elapsed(), PATIENCE);
    }

    #[tokio::test(start_paused = true)]
    async fn each_piece_starts_the_wait_again() {
        let (body, mut peer) = open().await;
        tokio::spawn(async move {
            for piece in [CHUNK, CHUNK, CHUNK, LAST_CHUNK] {
                sleep(PATIENCE - MOMENT).await;
                peer.write_all(piece).await.unwrap();
            }
        });
        let whole = body.collect().await.ok().expect("no silence was too long");
        assert_eq!(whole.to_bytes(), "aaa");
    }

    #[tokio::test(start_paused = true)]
    async fn the_silence_is_timed_from_when_the_reader_asks() {
        let (mut body, mut peer) = open().await;
        peer.write_all(CHUNK).await.unwrap();
        assert!(matches!(body.frame().await, Some(Ok(_))));
        sleep(10 * PATIENCE).await;

        let asked = Instant::now();
        assert!(matches!(body.frame().await, Some(Err(Fault::Silent(_)))));
        assert_eq!(asked.elapsed(), PATIENCE);
    }

    #[tokio::test(start_paused = true)]
    async fn asking_again_does_not_extend_the_wait() {
        let (mut body, _peer) = open().await;
        let asked = Instant::now();
        assert!(tokio::time::timeout(PATIENCE - MOMENT, body.frame()).await.is_err());
        assert!(matches!(body.frame().await, Some(Err(Fault::Silent(_)))));
        assert_eq!(asked.elapsed(), PATIENCE);
    }

    #[tokio::test(start_paused = true)]
    async fn a_peer_that_hangs_up_is_broken_and_not_silent() {
        let (mut body, peer) = open().await;
        drop(peer);
        assert!(matches!(body.frame().await, Some(Err(Fault::Broken(_)))));
    }
}
