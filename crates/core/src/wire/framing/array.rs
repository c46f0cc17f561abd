//! One JSON array, whose elements are sent as they are made.

use bytes::{Buf, BytesMut};

use super::{Decoder, EventTooLarge, StreamEvent};

/// Gives each object that is within no other. The brackets and commas between them are the writer's to make anew.
#[derive(Default)]
pub(super) struct ArrayDecoder {
    buffer: BytesMut,
    limit: usize,
    /// How far `buffer` has been searched, and what is open there.
    searched: usize,
    depth: usize,
    is_in_string: bool,
    is_escaped: bool,
}

impl ArrayDecoder {
    pub fn new(limit: usize) -> Self {
        Self { limit, ..Self::default() }
    }

    fn object_end(&mut self) -> Option<usize> {
        if self.depth == 0 {
            self.buffer.advance(memchr::memchr(b'{', &self.buffer).unwrap_or(self.buffer.len()));
        }
        while let Some(&byte) = self.buffer.get(self.searched) {
            self.searched += 1;
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'"' => self.is_in_string = !self.is_in_string,
                _ if self.is_in_string => self.is_escaped = byte == b'\\',
                b'{' => self.depth += 1,
                b'}' => self.depth -= 1,
                _ => {}
            }
            if self.depth == 0 {
                return Some(std::mem::take(&mut self.searched));
            }
        }
        None
    }
}

impl Decoder for ArrayDecoder {
    fn push(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    fn next_event(&mut self) -> Result<Option<StreamEvent>, EventTooLarge> {
        let end = self.object_end();
        if end.unwrap_or(self.buffer.len()) > self.limit {
            return Err(EventTooLarge(self.limit));
        }
        Ok(end.map(|end| StreamEvent {
            data: Some(self.buffer.split_to(end).freeze()),
            ..StreamEvent::default()
        }))
    }

    fn last_event(&mut self) -> Option<StreamEvent> {
        None
    }

    fn buffered(&self) -> usize {
        self.buffer.len()
    }
}
