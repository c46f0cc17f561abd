//! Marks that find a reply whose random call ids the client has changed.
//!
//! - An id that is shortened, re-punctuated or added to still has a **piece** of the one that we relayed.
//! - A hashed id has nothing of it, so the reply is known by a **sketch** of the history that led to it.
//!
//! Both marks cover the reply's content, and every turn with a random id records both. A conversation that looks
//! like another therefore finds both, and a tie starts a new session.

use serde::{Deserialize, Serialize};

use super::{ClientReply, Mark, Marker, text::is_random};
use crate::wire::{Entry, Kind, Role};

const PIECE_BYTES: usize = 8;
const MAX_PIECES: usize = 96;

/// A sketch has the opening messages and so many of the last, so it costs the same however long the history is.
/// Results can be large, so it has only their length and so much of each end.
const SKETCHED_ENTRIES: usize = 8;
const SKETCHED_BYTES: usize = 128;

/// A reply with a random call id, apart from its ids.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Likeness {
    pub content: Mark,
    /// The form of its first call's id.
    id_form: Mark,
}

impl Likeness {
    /// `None` for a reply without calls.
    pub fn of(reply: &ClientReply<'_>, marker: &Marker) -> Option<Self> {
        let id_form = marker.mark("id form", [form_of(&reply.calls.first()?.id)]);
        Some(Self { content: reply.content_mark(marker), id_form })
    }

    /// Whether this is `sent` with its ids rewritten. An id of the same form is rather another that the upstream made.
    pub fn is_rewritten(self, sent: Self) -> bool {
        self.content == sent.content && self.id_form != sent.id_form
    }

    /// The mark that `reply` leaves: the start of the longest word of its id, which is the random one.
    pub fn piece_of_sent(self, reply: &ClientReply<'_>, marker: &Marker) -> Option<Mark> {
        let id = &reply.calls.first().filter(|call| is_random(&call.id, &call.name))?.id;
        let words = id.as_bytes().split(|byte| !byte.is_ascii_alphanumeric());
        let longest = words.rev().max_by_key(|word| word.len())?;
        Some(self.piece(longest.get(..PIECE_BYTES)?, marker))
    }

    /// The marks that it may have left, going by the id that it has come back with.
    pub fn pieces_of_returned(self, reply: &ClientReply<'_>, marker: &Marker) -> Vec<Mark> {
        let id = reply.calls.first().map_or("", |call| &call.id);
        let letters: Vec<_> = id.bytes().filter(u8::is_ascii_alphanumeric).collect();
        letters
            .windows(PIECE_BYTES)
            .take(MAX_PIECES)
            .map(|piece| self.piece(piece, marker))
            .collect()
    }

    /// The mark of this reply after `history`.
    pub fn sketch(self, history: &[Entry<'_>], marker: &Marker) -> Mark {
        let opening =
            history.iter().take_while(|entry| entry.role != Role::Assistant).take(SKETCHED_ENTRIES);
        let mut sketch = self.content.to_bytes().to_vec();
        sketch.extend((history.len() as u64).to_le_bytes());
        for entry in opening.chain(history.iter().rev().take(SKETCHED_ENTRIES)) {
            for block in
                entry.blocks.iter().filter(|block| matches!(block.kind, Kind::Text | Kind::Call))
            {
                let text = block.text.raw().as_bytes();
                let end = if entry.role == Role::Result {
                    text.len().min(SKETCHED_BYTES)
                } else {
                    text.len()
                };
                sketch.extend((text.len() as u64).to_le_bytes());
                sketch.extend_from_slice(&text[..end]);
                sketch.extend_from_slice(&text[end.max(text.len() - end)..]);
            }
        }
        marker.mark("sketch", [sketch])
    }

    fn piece(self, piece: &[u8], marker: &Marker) -> Mark {
        marker.mark("id piece", [&self.content.to_bytes(), piece])
    }
}

/// An id's prefix, length and punctuation: `call_Vx9a-Q2` has the form `call_....-..`.
fn form_of(id: &str) -> String {
    let prefix =
        id.find(|c: char| !c.is_ascii_lowercase()).filter(|at| id[*at..].starts_with(['_', '-']));
    let (prefix, rest) = id.split_at(prefix.unwrap_or(0));
    prefix
        .chars()
        .chain(rest.chars().map(|c| if c.is_ascii_alphanumeric() { '.' } else { c }))
        .collect()
}
