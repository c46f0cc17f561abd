//! The last words that the user spoke before a turn, by which a transcript shows that it has that turn.
//!
//! Only letters and digits count, since a transcript may be JSON, or may have escapes of its own.

use serde::{Deserialize, Serialize};

use super::{Mark, Marker};
use crate::wire::{Request, Role};

const MAX_LETTERS: usize = 24;
/// What a message may end at in a transcript, and how many such places are tried, from the end.
const DELIMITERS: [char; 5] = ['\n', '"', '\'', '\\', '<'];
const MAX_PLACES: usize = 8192;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct UserLine {
    length: usize,
    mark: Mark,
}

impl UserLine {
    /// `None` if the user has said nothing since the last reply.
    pub fn of(request: &Request<'_>, marker: &Marker) -> Option<Self> {
        let text = request.since_last_reply().find(|entry| entry.role == Role::User)?.text();
        let line = text.trim_end().lines().next_back().unwrap_or_default();
        let mut end: Vec<_> = letters(line).rev().take(MAX_LETTERS).collect();
        end.reverse();
        Some(Self { length: end.len(), mark: marker.mark("user line", [end]) })
    }

    /// Whether a transcript in `request` has a message that ends so.
    pub fn is_quoted_in(self, request: &Request<'_>, marker: &Marker) -> bool {
        let (mut all, mut ends) = (Vec::new(), Vec::new());
        for entry in request.entries.iter().filter(|entry| entry.role == Role::User) {
            for piece in entry.text().split(DELIMITERS) {
                all.extend(letters(piece));
                ends.push(all.len());
            }
        }
        ends.dedup();
        let ends_so = |end: usize| {
            let start = end.checked_sub(self.length);
            start.is_some_and(|start| marker.mark("user line", [&all[start..end]]) == self.mark)
        };
        self.length > 0 && ends.into_iter().rev().take(MAX_PLACES).any(ends_so)
    }
}

fn letters(text: &str) -> impl DoubleEndedIterator<Item = u8> {
    text.bytes().filter(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii())
}
