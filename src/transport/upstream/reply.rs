//! An upstream's reply, which may not fall silent for long.

use std::{
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use bytes::Bytes;
use bytesize::ByteSize;
use futures_util::{FutureExt, StreamExt, stream};
use http::{Response, header::CONTENT_TYPE, response::Parts};
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, Incoming, SizeHint};

use super::{Pool, silence};
use crate::{
    gateway::{Code, Problem},
    transport::{
        body::{ByteStream, Fault, Reservation, Timed, decoded},
        headers::remove_body_headers,
    },
    wire::Framing,
};

/// How long the end of a body is waited for after its last event, so that its connection can be used again.
const DRAIN_TIME: Duration = Duration::from_secs(1);

pub type UpstreamResponse = Response<ReplyBody>;

pub struct ReplyBody {
    body: Timed,
    _pool: Option<Arc<Pool>>,
}

/// A reply that we read ourselves.
pub struct ReplyReader {
    chunks: ByteStream,
}

impl ReplyBody {
    pub(super) fn new(body: Incoming, idle_time: Duration, pool: Option<Arc<Pool>>) -> Self {
        Self { body: Timed::new(body, idle_time), _pool: pool }
    }
}

impl Body for ReplyBody {
    type Data = Bytes;
    type Error = Problem;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Problem>>> {
        Pin::new(&mut self.body).poll_frame(context).map_err(|fault| match fault {
            Fault::Silent(time) => silence(time),
            Fault::Broken(error) => broken(&error),
        })
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl ReplyReader {
    /// The head no longer says how the body was encoded, or how long it was.
    pub fn open(reply: UpstreamResponse) -> Result<(Parts, Self), Problem> {
        let (mut head, body) = reply.into_parts();
        let chunks =
            decoded(body.map_err(io::Error::other).into_data_stream().boxed(), &head.headers);
        let chunks = chunks.ok_or_else(|| {
            Code::UpstreamBroken
                .because("the upstream's reply has a Content-Encoding that was not asked for")
        })?;
        remove_body_headers(&mut head.headers);
        Ok((head, Self { chunks }))
    }

    pub async fn next(&mut self) -> Result<Option<Bytes>, Problem> {
        let next = self.chunks.next().await;
        if next.is_none() {
            // It is read again if something is put back, which a stream that has ended need not bear.
            self.chunks = stream::empty().boxed();
        }
        next.transpose().map_err(|error| error.downcast().unwrap_or_else(|error| broken(&error)))
    }

    /// Some servers label an event stream as JSON, or not at all.
    pub async fn is_stream(
        &mut self,
        head: &Parts,
        framing: Framing,
        was_asked_for: bool,
    ) -> Result<bool, Problem> {
        let is_labelled = is_labelled_stream(&head.headers, framing);
        if is_labelled || !was_asked_for {
            return Ok(is_labelled);
        }
        let Some(first) = self.next().await? else { return Ok(false) };
        let is_stream = framing.begins(&first);
        self.put_back(first);
        Ok(is_stream)
    }

    /// Makes `read` the next chunk.
    pub fn put_back(&mut self, read: Bytes) {
        let rest = std::mem::replace(&mut self.chunks, stream::empty().boxed());
        self.chunks = stream::iter([Ok(read)]).chain(rest).boxed();
    }

    pub async fn collect(
        mut self,
        limit: ByteSize,
        reservation: &mut Reservation,
    ) -> Result<Bytes, Problem> {
        let mut bytes = Vec::new();
        while let Some(chunk) = self.next().await? {
            check_size(bytes.len() + chunk.len(), limit)?;
            reservation.add(chunk.len())?;
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes.into())
    }

    /// Reads what follows the last event, without making anyone wait.
    pub fn drain(mut self) {
        if !matches!(self.chunks.next().now_or_never(), Some(None)) {
            tokio::spawn(tokio::time::timeout(DRAIN_TIME, async move {
                while let Some(Ok(_)) = self.chunks.next().await {}
            }));
        }
    }
}

pub fn is_labelled_stream(headers: &http::HeaderMap, framing: Framing) -> bool {
    let expected = framing.media_type().as_bytes();
    let label = headers.get(CONTENT_TYPE).and_then(|value| value.as_bytes().get(..expected.len()));
    label.is_some_and(|label| label.eq_ignore_ascii_case(expected))
}

pub fn check_size(size: usize, limit: ByteSize) -> Result<(), Problem> {
    if size as u64 > limit.0 {
        return Err(Code::ReplyTooLarge
            .because(format!("the upstream's reply is over {limit} (limits.reply_body)")));
    }
    Ok(())
}

pub fn broken(cause: &dyn std::fmt::Display) -> Problem {
    Code::UpstreamBroken.because(format!("the upstream's reply is broken ({cause}); retry"))
}
