//! One JSON document on each line.

use bytes::{Bytes, BytesMut};

use super::{Decoder, EventTooLarge, StreamEvent};

pub(super) struct LineDecoder {
    buffer: BytesMut,
    limit: usize,
    /// How far `buffer` has been searched, so that a long line is read once however it is cut.
    searched: usize,
}

impl LineDecoder {
    pub fn new(limit: usize) -> Self {
        Self { buffer: BytesMut::new(), limit, searched: 0 }
    }
}

impl Decoder for LineDecoder {
    fn push(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    fn next_event(&mut self) -> Result<Option<StreamEvent>, EventTooLarge> {
        let end =
            memchr::memchr(b'\n', &self.buffer[self.searched..]).map(|at| self.searched + at + 1);
        if end.unwrap_or(self.buffer.len()) > self.limit {
            return Err(EventTooLarge(self.limit));
        }
        self.searched = if end.is_some() { 0 } else { self.buffer.len() };
        Ok(end.map(|end| parse(self.buffer.split_to(end).freeze())))
    }

    fn last_event(&mut self) -> Option<StreamEvent> {
        self.push(b"\n");
        self.next_event().ok()?.filter(|event| event.document().is_some())
    }

    fn buffered(&self) -> usize {
        self.buffer.len()
    }
}

fn parse(line: Bytes) -> StreamEvent {
    let data = Some(line.slice_ref(line.trim_ascii())).filter(|data| !data.is_empty());
    StreamEvent { data, frame: Some(line), ..StreamEvent::default() }
}

/// In JSON a line break can only be whitespace.
pub(super) fn write(data: &[u8], out: &mut Vec<u8>) {
    out.extend(data.iter().filter(|byte| **byte != b'\n'));
    out.push(b'\n');
}
