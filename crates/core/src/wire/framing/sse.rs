//! Server-sent events.

use bytes::{Bytes, BytesMut};

use super::{Decoder, EventTooLarge, StreamEvent};

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

pub(super) struct SseDecoder {
    buffer: BytesMut,
    limit: usize,
    /// How far `buffer` has been searched, so that a long event is read once however it is cut.
    searched: usize,
    line_start: usize,
    /// The last byte searched was a CR, so an LF that comes next belongs to it.
    after_cr: bool,
    /// That of the last event.
    line_end: &'static [u8],
}

impl Decoder for SseDecoder {
    fn push(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    fn next_event(&mut self) -> Result<Option<StreamEvent>, EventTooLarge> {
        let end = self.event_end();
        if end.unwrap_or(self.buffer.len()) > self.limit {
            return Err(EventTooLarge(self.limit));
        }
        let Some(end) = end else { return Ok(None) };
        self.searched = 0;
        self.line_start = 0;
        self.line_end = line_end_of(&self.buffer[..end]);
        Ok(Some(parse(self.buffer.split_to(end).freeze())))
    }

    /// Some servers omit the last blank line, so what is left counts if it is whole.
    fn last_event(&mut self) -> Option<StreamEvent> {
        let missing = if self.buffer.ends_with(b"\n") { 1 } else { 2 };
        self.push(&self.line_end.repeat(missing));
        self.next_event().ok()?.filter(|event| event.is_end_marker() || event.document().is_some())
    }

    fn buffered(&self) -> usize {
        self.buffer.len()
    }
}

impl SseDecoder {
    pub fn new(limit: usize) -> Self {
        Self {
            buffer: BytesMut::new(),
            limit,
            searched: 0,
            line_start: 0,
            after_cr: false,
            line_end: b"\n",
        }
    }

    fn event_end(&mut self) -> Option<usize> {
        let mut blank_line = false;
        loop {
            if self.after_cr && self.searched < self.buffer.len() {
                self.after_cr = false;
                self.searched += usize::from(self.buffer[self.searched] == b'\n');
                self.line_start = self.searched;
            }
            if blank_line {
                return Some(self.searched);
            }
            let Some(offset) = memchr::memchr2(b'\n', b'\r', &self.buffer[self.searched..]) else {
                self.searched = self.buffer.len();
                return None;
            };
            let at = self.searched + offset;
            blank_line = at == self.line_start;
            // An event takes its last LF along. Else that would be lost with the next event, if that is hidden.
            if blank_line && self.buffer[at..] == *b"\r" && !self.buffer.ends_with(b"\r\r") {
                self.searched = at;
                return None;
            }
            self.after_cr = self.buffer[at] == b'\r';
            self.searched = at + 1;
            self.line_start = at + 1;
        }
    }
}

fn parse(frame: Bytes) -> StreamEvent {
    let mut name = None;
    let mut first_line = None;
    let mut more_lines = Vec::new();
    // Depending on how the stream was cut, the LF of the previous event's last CRLF may come first.
    let rest = frame.strip_prefix(b"\n").unwrap_or(&frame);
    let mut rest = rest.strip_prefix(BYTE_ORDER_MARK).unwrap_or(rest);
    while let Some(end) = memchr::memchr2(b'\n', b'\r', rest) {
        if let Some(value) = rest[..end].strip_prefix(b"data:") {
            let line = value.strip_prefix(b" ").unwrap_or(value);
            match first_line {
                None => first_line = Some(line),
                Some(_) => more_lines.extend([b"\n", line]),
            }
        } else if let Some(value) = rest[..end].strip_prefix(b"event:") {
            name = Some(frame.slice_ref(value.trim_ascii()));
        }
        rest = &rest[end + 1..];
    }
    let data = match first_line {
        Some(line) if more_lines.is_empty() => Some(frame.slice_ref(line)),
        Some(line) => Some([line, &more_lines.concat()].concat().into()),
        None => match bare_error(&frame) {
            Some(error) => return error,
            None => None,
        },
    };
    StreamEvent { name, data, frame: Some(frame), is_bare: false }
}

/// An error that stands in a stream as plain JSON, which a reader of events would skip. It loses its frame, so that it is
/// written in the form that the API's clients do read.
fn bare_error(frame: &Bytes) -> Option<StreamEvent> {
    let json = Some(frame.trim_ascii()).filter(|text| text.starts_with(b"{"))?;
    Some(StreamEvent { data: Some(frame.slice_ref(json)), ..StreamEvent::default() })
        .filter(StreamEvent::holds_error)
}

pub(super) fn line_end_of(frame: &[u8]) -> &'static [u8] {
    if frame.ends_with(b"\r\n") { b"\r\n" } else { b"\n" }
}

pub(super) fn write(name: Option<&[u8]>, data: &[u8], line_end: &[u8], out: &mut Vec<u8>) {
    let mut write_line = |field: &[u8], value: &[u8]| {
        out.extend_from_slice(field);
        out.extend_from_slice(value);
        out.extend_from_slice(line_end);
    };
    if let Some(name) = name {
        write_line(b"event: ", name);
    }
    for line in data.split(|byte| *byte == b'\n') {
        write_line(b"data: ", line);
    }
    out.extend_from_slice(line_end);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::{super::Framing, *};

    #[test]
    fn a_byte_order_mark_is_skipped_after_a_split_line_ending() {
        let mut decoder = SseDecoder::new(100);
        decoder.push(b"data: 1\r\n\r");
        assert!(decoder.next_event().unwrap().is_none());
        decoder.push("\n\u{feff}data: 2\r\n\r\n".as_bytes());
        assert_eq!(decoder.next_event().unwrap().unwrap().frame.unwrap(), "data: 1\r\n\r\n");
        assert_eq!(decoder.next_event().unwrap().unwrap().data.unwrap(), "2");
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn any_line_ending_and_any_chunking_give_the_same_events(
            ending in prop::sample::select(&["\n", "\r\n", "\r"]),
            size in 1..40usize,
        ) {
            let stream = "\u{feff}data: é\n\n: note\n\nevent: two\ndata:a\ndata: b\n\ndata: last\n\n".replace('\n', ending);
            let (mut decoder, mut events) = (SseDecoder::new(100), Vec::new());
            for chunk in stream.as_bytes().chunks(size) {
                decoder.push(chunk);
                events.extend(std::iter::from_fn(|| decoder.next_event().unwrap()));
            }
            let data: Vec<_> = events.iter().filter_map(|event| event.data.clone()).collect();
            prop_assert_eq!(data, ["é", "a\nb", "last"]);
            prop_assert!(events[2].is_named("two"));
            let mut forwarded = Vec::new();
            events.iter().for_each(|event| Framing::Sse.encoder().write(event, &mut forwarded));
            forwarded.extend_from_slice(&decoder.buffer);
            prop_assert_eq!(forwarded, stream.as_bytes());
        }
    }
}
