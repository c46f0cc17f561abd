//! Moves one round's events from the upstream, through the splicer, to the client.

use std::{task::Poll, time::Duration};

use bytes::Bytes;

use super::{Exchange, downstream::Stream, stop::Stop};
use crate::{
    config::Limits,
    gateway::{Code, Problem},
    transport::{
        body::{Left, Reservation},
        upstream::{ReplyReader, broken, check_size},
    },
    wire::{Decoder, Flow, Framing, StreamEvent},
};

/// Events that have already arrived go to the client in one write, up to this size.
const MAX_WRITE_BYTES: usize = 32 * 1024;

/// How long the end of a body is waited for once the client has the finish.
const END_MARKER_TIME: Duration = Duration::from_secs(1);

pub(super) struct Pump<'l> {
    reader: ReplyReader,
    decoder: Box<dyn Decoder>,
    has_events: bool,
    /// Nothing can follow what has been read.
    is_spent: bool,
    reservation: Reservation,
    limits: &'l Limits,
    /// Is given the ids that the events have.
    pub receiver: Option<&'l Exchange>,
}

impl<'l> Pump<'l> {
    pub fn new(
        reader: ReplyReader,
        framing: Framing,
        limits: &'l Limits,
        reservation: Reservation,
    ) -> Self {
        Self {
            decoder: framing.decoder(limits.sse_event.0 as usize),
            reader,
            has_events: false,
            is_spent: false,
            reservation,
            limits,
            receiver: None,
        }
    }

    pub fn has_events(&self) -> bool {
        self.has_events
    }

    /// Runs until no more events come, and gives the connection's failure if that is why. Whether the round had
    /// finished by then is for the splicer to say.
    pub async fn run(&mut self, stream: &mut Stream) -> Result<Option<Problem>, Stop> {
        loop {
            match self.next_chunk(stream).await? {
                Ok(Some(chunk)) if self.feed(&chunk, stream)? == Flow::RoundOver => {
                    return Ok(None);
                }
                Ok(Some(_)) => stream.keep_alive_if_due(),
                Ok(None) => {
                    self.is_spent = true;
                    if let Some(event) = self.decoder.last_event() {
                        self.splice(event, stream)?;
                    }
                    return Ok(None);
                }
                Err(cause) => {
                    // An upstream may drop the connection as soon as it has said why.
                    if let Some(error) = self.decoder.last_event().filter(StreamEvent::holds_error)
                    {
                        self.splice(error, stream)?;
                    }
                    return Ok(Some(cause));
                }
            }
        }
    }

    /// Passes on the `[DONE]` that some gateways put after any API's last event.
    pub async fn relay_end_marker(&mut self, stream: &mut Stream) {
        if !self.is_spent
            && let Ok(Some(marker)) =
                tokio::time::timeout(END_MARKER_TIME, self.end_marker(stream)).await
        {
            stream.splice(|_, out| out.push(marker));
        }
    }

    /// Reads the rest without making anyone wait, so that the connection can be used again.
    pub fn drain(self) {
        self.reader.drain();
    }

    async fn end_marker(&mut self, stream: &mut Stream) -> Option<StreamEvent> {
        loop {
            while let Some(event) = self.decoder.next_event().ok()? {
                if event.is_end_marker() {
                    return Some(event);
                }
            }
            match self.next_chunk(stream).await.ok()?.ok()? {
                Some(chunk) => self.decoder.push(&chunk),
                None => return self.decoder.last_event().filter(StreamEvent::is_end_marker),
            }
        }
    }

    /// Sends the client what is waiting, unless more has arrived that can go with it.
    async fn next_chunk(
        &mut self,
        stream: &mut Stream,
    ) -> Result<Result<Option<Bytes>, Problem>, Left> {
        if stream.unsent_bytes() < MAX_WRITE_BYTES
            && let Some(next) = already_arrived(&mut self.reader).await
        {
            return Ok(next);
        }
        stream.during(self.reader.next()).await
    }

    fn feed(&mut self, chunk: &[u8], stream: &mut Stream) -> Result<Flow, Problem> {
        self.decoder.push(chunk);
        while let Some(event) = self
            .decoder
            .next_event()
            .map_err(|error| Code::ReplyTooLarge.because(error.to_string()))?
        {
            if self.splice(event, stream)? == Flow::RoundOver {
                return Ok(Flow::RoundOver);
            }
        }
        check_size(stream.retained_bytes(), self.limits.reply_body)?;
        self.reservation.grow_to(stream.retained_bytes() + self.decoder.buffered())?;
        Ok(Flow::More)
    }

    fn splice(&mut self, event: StreamEvent, stream: &mut Stream) -> Result<Flow, Problem> {
        self.has_events = true;
        stream.imitate(&event);
        if let Some(exchange) = self.receiver
            && let Some(document) = event.document()
        {
            exchange.note_given(document.root());
        }
        self.is_spent |= event.is_end_marker();
        stream.splice(|splicer, out| splicer.event(event, out)).map_err(|fault| broken(&fault))
    }
}

/// The next chunk, if it takes no waiting. The connection's task hands over one chunk at a time, so it gets one turn to run.
async fn already_arrived(reader: &mut ReplyReader) -> Option<Result<Option<Bytes>, Problem>> {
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
