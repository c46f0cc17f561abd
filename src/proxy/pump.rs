//! Moves one round's events from the upstream, through the splicer, to the client.

use std::task::Poll;

use bytes::Bytes;

use super::{downstream::Stream, stop::Stop};
use crate::{
    config::Limits,
    gateway::{Code, Problem},
    transport::{
        body::Reservation,
        upstream::{Reader, broken, check_size},
    },
    wire::{Decoder, Event, Flow, Framing},
};

/// Events that have already arrived go to the client in one write, up to this size.
const MAX_WRITE_BYTES: usize = 32 * 1024;

pub(super) struct Pump<'l> {
    decoder: Box<dyn Decoder>,
    has_events: bool,
    reservation: Reservation,
    limits: &'l Limits,
}

/// Why no more events come. Whether the round had finished by then is for the splicer to say.
pub(super) enum Dry {
    Ended,
    ConnectionFailed(Problem),
}

impl<'l> Pump<'l> {
    pub fn new(framing: Framing, limits: &'l Limits, reservation: Reservation) -> Self {
        Self { decoder: framing.decoder(limits.sse_event.0 as usize), has_events: false, reservation, limits }
    }

    pub fn has_events(&self) -> bool {
        self.has_events
    }

    pub async fn run(&mut self, reader: &mut Reader, stream: &mut Stream) -> Result<Dry, Stop> {
        loop {
            let has_room = stream.unsent_bytes() < MAX_WRITE_BYTES;
            let arrived = if has_room { already_arrived(reader).await } else { None };
            let next = match arrived {
                Some(next) => next,
                None => stream.during(reader.next()).await?,
            };
            match next {
                Ok(Some(chunk)) if self.feed(&chunk, stream)? == Flow::RoundOver => return Ok(Dry::Ended),
                Ok(Some(_)) => stream.keep_alive_if_due(),
                Ok(None) => {
                    if let Some(event) = self.decoder.last_event() {
                        self.splice(event, stream)?;
                    }
                    return Ok(Dry::Ended);
                }
                Err(cause) => return Ok(Dry::ConnectionFailed(cause)),
            }
        }
    }

    fn feed(&mut self, chunk: &[u8], stream: &mut Stream) -> Result<Flow, Problem> {
        self.decoder.push(chunk);
        while let Some(event) =
            self.decoder.next_event().map_err(|error| Code::ReplyTooLarge.because(error.to_string()))?
        {
            if self.splice(event, stream)? == Flow::RoundOver {
                return Ok(Flow::RoundOver);
            }
        }
        check_size(stream.retained_bytes(), self.limits.reply_body)?;
        self.reservation.grow_to(stream.retained_bytes() + self.decoder.buffered())?;
        Ok(Flow::More)
    }

    fn splice(&mut self, event: Event, stream: &mut Stream) -> Result<Flow, Problem> {
        self.has_events = true;
        stream.splice(|splicer, out| splicer.event(event, out)).map_err(|fault| broken(&fault))
    }
}

impl Dry {
    /// What is wrong with the stream: the connection's failure, or else `otherwise`.
    pub fn into_problem(self, otherwise: &str) -> Problem {
        match self {
            Self::Ended => broken(&otherwise),
            Self::ConnectionFailed(problem) => problem,
        }
    }
}

/// The next chunk, if it takes no waiting. The connection's task hands over one chunk at a time, so it gets one turn to run.
async fn already_arrived(reader: &mut Reader) -> Option<Result<Option<Bytes>, Problem>> {
    let mut next = std::pin::pin!(reader.next());
    let mut has_yielded = false;
    std::future::poll_fn(|context| match next.as_mut().poll(context) {
        Poll::Ready(next) => Poll::Ready(Some(next)),
        Poll::Pending if std::mem::replace(&mut has_yielded, true) => Poll::Ready(None),
        Poll::Pending => {
            context.waker().wake_by_ref();
            Poll::Pending
        }
    })
    .await
}
