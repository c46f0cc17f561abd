//! What a reply is grounded in. The client gets the sources of every round, as one list.

use serde_json::Value;

use crate::wire::{Edits, Json, usage::add};

/// The members of a candidate that say where its words are from.
pub(super) const KEYS: [&str; 3] = ["groundingMetadata", "citationMetadata", "urlContextMetadata"];

pub(super) fn has_any(candidate: Json<'_>) -> bool {
    candidate.pick(KEYS).iter().any(|sources| !sources.is_blank())
}

/// Supports number the sources of a whole stream, of which each chunk has only the new ones.
pub(super) fn count(candidate: Json<'_>) -> usize {
    candidate.get("groundingMetadata").get("groundingChunks").items().count()
}

/// Makes the supports count the `earlier` rounds' sources too.
pub(super) fn renumber(candidate: Json<'_>, earlier: usize, edits: &mut Edits) {
    let supports = candidate.get("groundingMetadata").get("groundingSupports").items();
    for index in supports.flat_map(|support| support.get("groundingChunkIndices").items()) {
        if let Some(number) = index.number() {
            edits.replace(index, number.saturating_add(earlier as u64).to_string());
        }
    }
}

/// Gives the last of `candidates` the sources of them all. Of the search suggestions, which are one piece of HTML, the
/// latest stand.
pub(super) fn gather(candidates: &[Json<'_>], edits: &mut Edits) {
    let Some((last, earlier)) = candidates.split_last() else { return };
    for key in KEYS.into_iter().filter(|key| earlier.iter().any(|it| !it.get(key).is_blank())) {
        let mut all = Value::Null;
        for candidate in candidates {
            add(&mut all, crate::json_tree::parse(candidate.get(key).raw()).unwrap_or_default());
        }
        edits.set(*last, key, &all.to_string());
    }
}
