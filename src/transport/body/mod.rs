//! HTTP bodies: the one type that we send, and bounded ways to read the ones we get.

mod buffers;
mod coding;
mod request;
mod timed;

use std::{
    io,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::Bytes;
use http_body_util::{BodyExt, combinators::UnsyncBoxBody};
use hyper::body::{Body as _, Frame, SizeHint};
use tokio::sync::mpsc;

pub use self::{
    buffers::{Buffers, Reservation},
    coding::{ByteStream, decoded},
    request::RequestBody,
    timed::{Fault, Timed},
};

const PIECE_BYTES: usize = 64 * 1024;

pub enum Body {
    Whole(Bytes),
    /// Fails if its [`BodyWriter`] is dropped before the end, so that it cannot look complete.
    Written(mpsc::Receiver<Piece>),
    Relayed(UnsyncBoxBody<Bytes, io::Error>),
}

pub struct Piece {
    bytes: Bytes,
    is_last: bool,
}

pub struct BodyWriter {
    sender: mpsc::Sender<Piece>,
    patience: Duration,
}

/// The client has gone, or has stopped reading.
#[derive(Debug)]
pub struct Left;

impl Body {
    /// `patience` is how long the reader may take over one piece.
    pub fn written(patience: Duration) -> (BodyWriter, Self) {
        let (sender, receiver) = mpsc::channel(2);
        (BodyWriter { sender, patience }, Self::Written(receiver))
    }

    pub fn relayed<B>(body: B) -> Self
    where
        B: hyper::body::Body<Data = Bytes, Error: std::error::Error + Send + Sync> + Send + 'static,
    {
        Self::Relayed(body.map_err(io::Error::other).boxed_unsync())
    }

    /// Lets go of the source, and of `guard`, at the end or when the reader takes over `patience` for a piece.
    pub fn abandoned_if_unread(self, patience: Duration, guard: impl Send + 'static) -> Self {
        if self.is_end_stream() || matches!(&self, Self::Whole(bytes) if bytes.len() <= PIECE_BYTES)
        {
            return self;
        }
        let (writer, body) = Self::written(patience);
        tokio::spawn(async move {
            _ = writer.copy(self).await;
            drop(guard);
        });
        body
    }
}

impl BodyWriter {
    pub async fn write(&self, bytes: impl Into<Bytes>) -> Result<(), Left> {
        self.send(Piece { bytes: bytes.into(), is_last: false }).await
    }

    /// Takes `bytes` if that needs no waiting.
    pub fn offer(&self, bytes: &mut Vec<u8>) {
        if let Ok(room) = self.sender.try_reserve() {
            room.send(Piece { bytes: std::mem::take(bytes).into(), is_last: false });
        }
    }

    pub async fn end(&self, bytes: impl Into<Bytes>) -> Result<(), Left> {
        self.send(Piece { bytes: bytes.into(), is_last: true }).await
    }

    pub async fn left(&self) -> Left {
        self.sender.closed().await;
        Left
    }

    async fn copy(&self, mut source: Body) -> Result<(), Left> {
        loop {
            let mut bytes = tokio::select! {
                biased;
                frame = source.frame() => match frame {
                    Some(Ok(frame)) => frame.into_data().unwrap_or_default(),
                    Some(Err(_)) => return Ok(()),
                    None => return self.end(Bytes::new()).await,
                },
                left = self.left() => return Err(left),
            };
            // A slice would keep all of a large reply in memory.
            while bytes.len() > PIECE_BYTES {
                self.write(bytes.split_to(PIECE_BYTES).to_vec()).await?;
            }
            self.write(bytes).await?;
        }
    }

    async fn send(&self, piece: Piece) -> Result<(), Left> {
        self.sender.send_timeout(piece, self.patience).await.map_err(|_| Left)
    }
}

impl From<Bytes> for Body {
    fn from(bytes: Bytes) -> Self {
        Self::Whole(bytes)
    }
}

impl hyper::body::Body for Body {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let bytes = match &mut *self {
            Self::Relayed(body) => return Pin::new(body).poll_frame(context),
            Self::Whole(bytes) if bytes.is_empty() => return Poll::Ready(None),
            Self::Whole(bytes) => std::mem::take(bytes),
            Self::Written(pieces) => {
                let Some(Piece { bytes, is_last }) = ready!(pieces.poll_recv(context)) else {
                    return Poll::Ready(Some(Err(io::ErrorKind::UnexpectedEof.into())));
                };
                if is_last {
                    *self = Self::Whole(Bytes::new());
                }
                bytes
            }
        };
        Poll::Ready(Some(Ok(Frame::data(bytes))))
    }

    fn is_end_stream(&self) -> bool {
        match self {
            Self::Whole(bytes) => bytes.is_empty(),
            Self::Written(_) => false,
            Self::Relayed(body) => body.is_end_stream(),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Whole(bytes) => SizeHint::with_exact(bytes.len() as u64),
            Self::Written(_) => SizeHint::default(),
            Self::Relayed(body) => body.size_hint(),
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::{
        sync::oneshot,
        time::{Instant, sleep},
    };

    use super::*;

    const PATIENCE: Duration = Duration::from_secs(60);
    const MOMENT: Duration = Duration::from_secs(1);
    /// More than can wait between a writer and its reader.
    const PIECES: usize = 8;

    /// A large body, and a receiver that ends once the body has let go of what it keeps alive.
    fn large_body() -> (Body, oneshot::Receiver<()>) {
        let (kept_alive, let_go) = oneshot::channel();
        let source = Body::Whole(vec![b'a'; PIECES * PIECE_BYTES].into());
        (source.abandoned_if_unread(PATIENCE, kept_alive), let_go)
    }

    #[tokio::test(start_paused = true)]
    async fn a_writer_gives_up_on_a_reader_that_takes_nothing() {
        let (writer, _body) = Body::written(PATIENCE);
        let started = Instant::now();
        while writer.write("a").await.is_ok() {}
        assert_eq!(started.elapsed(), PATIENCE);
    }

    #[tokio::test(start_paused = true)]
    async fn a_writer_does_not_wait_for_a_reader_that_has_gone() {
        let (writer, body) = Body::written(PATIENCE);
        let started = Instant::now();
        drop(body);
        assert!(writer.write("a").await.is_err());
        assert_eq!(started.elapsed(), Duration::ZERO);
    }

    #[tokio::test(start_paused = true)]
    async fn an_unread_body_is_let_go_and_cannot_look_complete() {
        let (body, let_go) = large_body();
        let started = Instant::now();
        _ = let_go.await;
        assert_eq!(started.elapsed(), PATIENCE);
        assert_eq!(body.collect().await.unwrap_err().kind(), io::ErrorKind::UnexpectedEof);
    }

    #[tokio::test(start_paused = true)]
    async fn a_slow_reader_has_the_whole_patience_for_each_piece() {
        let (mut body, _let_go) = large_body();
        let mut received = 0;
        while let Some(frame) = body.frame().await {
            received += frame.unwrap().into_data().unwrap().len();
            sleep(PATIENCE - MOMENT).await;
        }
        assert_eq!(received, PIECES * PIECE_BYTES);
    }

    #[tokio::test(start_paused = true)]
    async fn a_small_body_waits_for_its_reader_however_long() {
        let body = Body::Whole("a".into()).abandoned_if_unread(PATIENCE, ());
        sleep(10 * PATIENCE).await;
        assert_eq!(body.collect().await.unwrap().to_bytes(), "a");
    }
}
