//! How the events of a stream lie in its bytes. Splicers take events and give events, and know none of this.

mod event;
mod sse;

pub use self::event::Event;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    /// Server-sent events.
    Sse,
}

/// Splits a byte stream into events, however it is cut.
pub trait Decoder: Send {
    fn push(&mut self, bytes: &[u8]);
    fn next_event(&mut self) -> Result<Option<Event>, EventTooLarge>;
    /// The stream is over. Gives what is left, if that is a whole event.
    fn last_event(&mut self) -> Option<Event>;
    /// The bytes that are not yet part of an event.
    fn buffered(&self) -> usize;
}

#[derive(Debug, thiserror::Error)]
#[error("an event is over the limit of {0} bytes (limits.sse_event)")]
pub struct EventTooLarge(usize);

impl Framing {
    pub fn decoder(self, max_event_bytes: usize) -> Box<dyn Decoder> {
        match self {
            Self::Sse => Box::new(sse::SseDecoder::new(max_event_bytes)),
        }
    }

    /// An event that has not been edited keeps the bytes that it came in.
    pub fn write(self, event: &Event, out: &mut Vec<u8>) {
        if let Some(frame) = &event.frame {
            return out.extend_from_slice(frame);
        }
        let data = event.data.as_deref().unwrap_or_default();
        match self {
            Self::Sse => sse::write(event.name.as_deref(), data, out),
        }
    }

    pub fn media_type(self) -> &'static str {
        match self {
            Self::Sse => "text/event-stream",
        }
    }

    /// Whether a body that begins with `start` is such a stream, and not one JSON document.
    pub fn begins(self, start: &[u8]) -> bool {
        let opener = start.iter().copied().find(u8::is_ascii_graphic);
        match self {
            // `data:`, `event:` or a comment.
            Self::Sse => matches!(opener, Some(b'd' | b'e' | b':')),
        }
    }
}
