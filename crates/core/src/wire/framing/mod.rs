//! How the events of a stream lie in its bytes. Splicers take events and give events, and know none of this.

mod array;
mod event;
mod lines;
mod sse;

pub use self::event::StreamEvent;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    /// Server-sent events.
    Sse,
    /// NDJSON.
    Lines,
    /// One JSON array.
    Array,
}

/// Splits a byte stream into events, however it is cut.
pub trait Decoder: Send {
    fn push(&mut self, bytes: &[u8]);
    fn next_event(&mut self) -> Result<Option<StreamEvent>, EventTooLarge>;
    /// The stream is over. Gives what is left, if that is a whole event.
    fn last_event(&mut self) -> Option<StreamEvent>;
    /// The bytes that are not yet part of an event.
    fn buffered(&self) -> usize;
}

/// Makes one byte stream of events.
pub struct Encoder {
    framing: Framing,
    has_elements: bool,
    /// That of the upstream's first event.
    line_end: Option<&'static [u8]>,
}

#[derive(Debug, thiserror::Error)]
#[error("an event is over the limit of {0} bytes (limits.sse_event)")]
pub struct EventTooLarge(usize);

impl Framing {
    pub fn decoder(self, max_event_bytes: usize) -> Box<dyn Decoder> {
        match self {
            Self::Sse => Box::new(sse::SseDecoder::new(max_event_bytes)),
            Self::Lines => Box::new(lines::LineDecoder::new(max_event_bytes)),
            Self::Array => Box::new(array::ArrayDecoder::new(max_event_bytes)),
        }
    }

    pub fn encoder(self) -> Encoder {
        Encoder { framing: self, has_elements: false, line_end: None }
    }

    pub fn media_type(self) -> &'static str {
        match self {
            Self::Sse => "text/event-stream",
            Self::Lines => "application/x-ndjson",
            Self::Array => "application/json",
        }
    }

    /// Whether a body that begins with `start` is such a stream, and not one JSON document.
    pub fn begins(self, start: &[u8]) -> bool {
        let opener = start.iter().copied().find(u8::is_ascii_graphic);
        match self {
            // `data:`, `event:` or a comment.
            Self::Sse => matches!(opener, Some(b'd' | b'e' | b':')),
            // One document is a stream of one line, unless it is laid out over several.
            Self::Lines => start.trim_ascii_start().starts_with(b"{\""),
            Self::Array => opener == Some(b'['),
        }
    }
}

impl Encoder {
    /// Call with each of the upstream's events. Ours then end their lines as those do: Google's Go SDK looks for
    /// LF LF before it looks for CR LF CR LF, and so misreads a stream that has both.
    pub fn imitate(&mut self, event: &StreamEvent) {
        if self.line_end.is_none() && event.data.is_some() {
            self.line_end = event.frame.as_deref().map(sse::line_end_of);
        }
    }

    /// An event that has not been edited keeps the bytes that it came in.
    pub fn write(&mut self, event: &StreamEvent, out: &mut Vec<u8>) {
        if let Some(frame) = &event.frame {
            return out.extend_from_slice(frame);
        }
        let line_end = self.line_end.unwrap_or(b"\n");
        let Some(data) = event.data.as_deref() else {
            // That SDK would take a single one for the start of the next event.
            return out.extend(line_end.repeat(2));
        };
        match self.framing {
            Framing::Sse if event.is_bare => lines::write(data, out),
            Framing::Sse => sse::write(event.name.as_deref(), data, line_end, out),
            Framing::Lines => lines::write(data, out),
            Framing::Array => {
                let is_first = !std::mem::replace(&mut self.has_elements, true);
                out.extend_from_slice(if is_first { b"[" } else { b"\n,\r\n" });
                out.extend_from_slice(data);
            }
        }
    }

    pub fn end(&self, out: &mut Vec<u8>) {
        if self.framing == Framing::Array {
            out.extend_from_slice(if self.has_elements { b"\n]" } else { b"[]" });
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const DOCUMENTS: [&str; 3] = [r#"{"a":"}\"{é\\"}"#, r#"{"b":[{"c":"]\n"}]}"#, "{}"];

    proptest! {
        #![proptest_config(crate::seeded(64))]

        #[test]
        fn any_chunking_gives_back_the_documents_that_were_written(
            framing in prop::sample::select(&[Framing::Sse, Framing::Lines, Framing::Array]),
            size in 1..40usize,
        ) {
            let (mut encoder, mut stream) = (framing.encoder(), Vec::new());
            for document in DOCUMENTS {
                encoder.write(&StreamEvent::new(None, document.into()), &mut stream);
            }
            encoder.end(&mut stream);
            prop_assert!(framing.begins(&stream));

            let (mut decoder, mut read) = (framing.decoder(40), Vec::new());
            for chunk in stream.chunks(size) {
                decoder.push(chunk);
                read.extend(std::iter::from_fn(|| decoder.next_event().unwrap()?.data));
            }
            prop_assert_eq!(read, DOCUMENTS);
        }
    }

    #[test]
    fn an_endless_event_is_refused() {
        for framing in [Framing::Sse, Framing::Lines, Framing::Array] {
            let mut decoder = framing.decoder(8);
            decoder.push(br#"{"a":"123456789"#);
            assert!(decoder.next_event().is_err(), "{framing:?}");
        }
    }
}
