//! Server-sent events: splits a byte stream into events that remember their own bytes.

use bytes::{Bytes, BytesMut};

use super::{Document, Edits};

#[derive(Clone, Debug)]
pub struct Event {
    /// The event as it came, with the blank line that ended it.
    raw: Bytes,
    /// `None` for a comment or a stray line end.
    data: Option<Bytes>,
    name: Option<Bytes>,
}

#[derive(Debug, thiserror::Error)]
#[error("an event is over the limit of {0} bytes (limits.sse_event)")]
pub struct EventTooLarge(usize);

pub struct Decoder {
    buffer: BytesMut,
    limit: usize,
    /// How far `buffer` has been searched, so that a long event is read once however it is cut.
    searched: usize,
    line_start: usize,
    /// The last byte searched was a CR, so an LF that comes next belongs to it.
    after_cr: bool,
}

impl Decoder {
    pub fn new(limit: usize) -> Self {
        Self { buffer: BytesMut::new(), limit, searched: 0, line_start: 0, after_cr: false }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    /// The stream is over. Some servers omit the last blank line, so what is left counts if it is whole.
    pub fn last_event(&mut self) -> Option<Event> {
        self.push(if self.buffer.ends_with(b"\n") { b"\n" } else { b"\n\n" });
        self.next_event().ok()?.filter(|event| event.is_end_marker() || event.document().is_some())
    }

    pub fn buffered(&self) -> usize {
        self.buffer.len()
    }

    pub fn next_event(&mut self) -> Result<Option<Event>, EventTooLarge> {
        let end = self.event_end();
        if end.unwrap_or(self.buffer.len()) > self.limit {
            return Err(EventTooLarge(self.limit));
        }
        Ok(end.map(|end| {
            (self.searched, self.line_start) = (0, 0);
            Event::parse(self.buffer.split_to(end).freeze())
        }))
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
            self.after_cr = self.buffer[at] == b'\r';
            (self.searched, self.line_start) = (at + 1, at + 1);
        }
    }
}

impl Event {
    fn parse(raw: Bytes) -> Self {
        let (mut first, mut more, mut name) = (None, Vec::new(), None);
        // Depending on how the stream was cut, the LF of the previous event's last CRLF may come first.
        let rest = raw.strip_prefix(b"\n").unwrap_or(&raw);
        let mut rest = rest.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(rest);
        while let Some(end) = memchr::memchr2(b'\n', b'\r', rest) {
            if let Some(value) = rest[..end].strip_prefix(b"data:") {
                let line = value.strip_prefix(b" ").unwrap_or(value);
                match first {
                    None => first = Some(line),
                    Some(_) => more.extend([b"\n", line]),
                }
            } else if let Some(value) = rest[..end].strip_prefix(b"event:") {
                name = Some(raw.slice_ref(value.trim_ascii()));
            }
            rest = &rest[end + 1..];
        }
        let data = first.map(|first| match more.is_empty() {
            true => raw.slice_ref(first),
            false => [first, &more.concat()].concat().into(),
        });
        Self { raw, data, name }
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.name.as_deref() == Some(name.as_bytes())
    }

    pub fn is_end_marker(&self) -> bool {
        self.data.as_ref().is_some_and(|data| data.trim_ascii() == b"[DONE]")
    }

    pub fn document(&self) -> Option<Document> {
        Document::parse(self.data.clone()?).ok()
    }

    pub fn mentions(&self, text: &str) -> bool {
        self.data.as_ref().is_some_and(|data| memchr::memmem::find(data, text.as_bytes()).is_some())
    }

    pub fn size(&self) -> usize {
        self.raw.len()
    }

    pub fn forward(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.raw);
    }

    /// This event with `edits` made to its data.
    pub fn edited(self, edits: &Edits) -> Self {
        match &self.data {
            Some(data) if !edits.is_empty() => Self::framed(self.name.clone(), edits.apply(data)),
            _ => self,
        }
    }

    pub fn new(name: Option<&'static str>, data: String) -> Self {
        Self::framed(name.map(Bytes::from), data.into())
    }

    fn framed(name: Option<Bytes>, data: Bytes) -> Self {
        let mut raw = name.as_deref().map(|name| [b"event: ", name, b"\n"].concat()).unwrap_or_default();
        for line in data.split(|byte| *byte == b'\n') {
            raw.extend([b"data: ", line, b"\n"].concat());
        }
        raw.push(b'\n');
        Self { raw: raw.into(), data: Some(data), name }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn an_endless_event_is_refused() {
        let mut decoder = Decoder::new(8);
        decoder.push(b"data: 123456789");
        assert!(decoder.next_event().is_err());
    }

    #[test]
    fn a_byte_order_mark_is_skipped_after_a_split_line_ending() {
        let mut decoder = Decoder::new(100);
        decoder.push(b"data: 1\r\n\r");
        decoder.next_event().unwrap().unwrap();
        decoder.push("\n\u{feff}data: 2\r\n\r\n".as_bytes());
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
            let (mut decoder, mut events) = (Decoder::new(100), Vec::new());
            for chunk in stream.as_bytes().chunks(size) {
                decoder.push(chunk);
                events.extend(std::iter::from_fn(|| decoder.next_event().unwrap()));
            }
            let data: Vec<_> = events.iter().filter_map(|event| event.data.clone()).collect();
            prop_assert_eq!(data, ["é", "a\nb", "last"]);
            prop_assert!(events[2].is_named("two"));
            let mut forwarded = Vec::new();
            events.iter().for_each(|event| event.forward(&mut forwarded));
            forwarded.extend_from_slice(&decoder.buffer);
            prop_assert_eq!(forwarded, stream.as_bytes());
        }
    }
}
