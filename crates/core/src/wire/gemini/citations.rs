//! Keeps grounding supports and citations pointing at their words.
//!
//! Both count bytes, and leave out a position that is 0. A citation counts from the start of the reply's text. So does a
//! support in a stream, but in a whole reply it counts from the start of the part that it names.

use super::part::block;
use crate::wire::{Edits, Json, Kind};

const POSITIONS: [&str; 2] = ["startIndex", "endIndex"];

/// Makes each position one in all the text that the client gets. `moved` does so for one in this round's text.
pub(super) fn shift(
    candidate: Json<'_>,
    is_whole: bool,
    moved: impl Fn(u64) -> u64,
    edits: &mut Edits,
) {
    let mut shift_span = |span: Json<'_>, start: u64| {
        for key in POSITIONS {
            set(span, key, moved(number(span, key).saturating_add(start)), edits);
        }
    };
    let parts = candidate.get("content").get("parts");
    let starts = if is_whole { text_starts(parts.items()) } else { Vec::new() };
    for segment in segments(candidate) {
        shift_span(
            segment,
            starts.get(number(segment, "partIndex") as usize).copied().unwrap_or(0),
        );
    }
    // Vertex has the second name.
    let lists = candidate.get("citationMetadata").pick(["citationSources", "citations"]);
    lists
        .into_iter()
        .flat_map(Json::items)
        .filter(has_span)
        .for_each(|citation| shift_span(citation, 0));
}

/// After [`shift`], makes each support name the one of a whole reply's `parts` that its words begin in.
pub(super) fn place_in_parts(candidate: Json<'_>, parts: &[Json<'_>], edits: &mut Edits) {
    let starts = text_starts(parts.iter().copied());
    for segment in segments(candidate) {
        let after = starts.partition_point(|start| *start <= number(segment, "startIndex"));
        let Some(index) = after.checked_sub(1) else { continue };
        set(segment, "partIndex", index as u64, edits);
        for key in POSITIONS {
            set(segment, key, number(segment, key).saturating_sub(starts[index]), edits);
        }
    }
}

/// For each part, the bytes of text before it.
fn text_starts<'d>(parts: impl Iterator<Item = Json<'d>>) -> Vec<u64> {
    let (mut starts, mut bytes) = (Vec::new(), 0);
    for block in parts.map(block) {
        starts.push(bytes);
        if block.kind == Kind::Text {
            bytes += block.text.text().len() as u64;
        }
    }
    starts
}

fn segments(candidate: Json<'_>) -> impl Iterator<Item = Json<'_>> {
    let supports = candidate.get("groundingMetadata").get("groundingSupports");
    supports.items().map(|support| support.get("segment")).filter(has_span)
}

fn has_span(object: &Json<'_>) -> bool {
    object.get("endIndex").is_set()
}

fn number(object: Json<'_>, key: &str) -> u64 {
    object.get(key).number().unwrap_or(0)
}

fn set(object: Json<'_>, key: &str, value: u64, edits: &mut Edits) {
    if value != number(object, key) {
        edits.set(object, key, &value.to_string());
    }
}
