//! Keeps citations pointing at their words when text is put before them.

use crate::wire::{Edits, Json};

/// Moves the positions in one annotation on by `chars`. Chat Completions nests them, and Responses does not.
pub fn shift_citations(annotation: Json<'_>, chars: usize, edits: &mut Edits) {
    let nested = annotation.get(&annotation.get("type").text());
    let positions = if nested.is_object() {
        [nested.get("start_index"), nested.get("end_index"), nested.get("index")]
    } else {
        annotation.pick(["start_index", "end_index", "index"])
    };
    for position in positions {
        if let Some(at) = position.number() {
            edits.replace(position, at.saturating_add(chars as u64).to_string());
        }
    }
}
