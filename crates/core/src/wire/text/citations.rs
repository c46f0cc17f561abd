//! Keeps citations pointing at their words when text is put before them or taken out.

use std::ops::Range;

use crate::wire::{Edits, Json};

/// Far more than a model writes. Every citation goes through all of them.
const MAX_CUTS: usize = 1024;

/// What has been taken out of a text, in characters or in bytes. Each is a range of the text as the cuts before it left it.
#[derive(Default)]
pub struct Cuts(Vec<Range<usize>>);

impl Cuts {
    pub const NONE: &Self = &Self(Vec::new());

    pub fn add(&mut self, at: usize, length: usize) {
        if self.0.len() < MAX_CUTS {
            self.0.push(at..at + length);
        }
    }

    /// Adds the cuts of a text that follows `offset` characters.
    pub fn append(&mut self, later: &Self, offset: usize) {
        later.0.iter().for_each(|cut| self.add(offset + cut.start, cut.len()));
    }

    /// A position within a cut goes to where the cut was.
    pub fn moved(&self, position: u64) -> u64 {
        self.0.iter().fold(position, |at, cut| {
            at - at.saturating_sub(cut.start as u64).min(cut.len() as u64)
        })
    }
}

/// Moves the positions in one annotation back over `cuts`, and then on by `chars`. Chat Completions nests them, and
/// Responses does not.
pub fn shift_citations(annotation: Json<'_>, cuts: &Cuts, chars: usize, edits: &mut Edits) {
    let nested = annotation.get(&annotation.get("type").text());
    let positions = if nested.is_object() {
        [nested.get("start_index"), nested.get("end_index"), nested.get("index")]
    } else {
        annotation.pick(["start_index", "end_index", "index"])
    };
    for position in positions {
        let Some(at) = position.number() else { continue };
        let moved = cuts.moved(at).saturating_add(chars as u64);
        if moved != at {
            edits.replace(position, moved.to_string());
        }
    }
}
