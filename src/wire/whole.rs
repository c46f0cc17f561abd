//! What the APIs share in merging replies that were not streamed.

use super::{Edits, Json};

/// These say how one round ended, which is not how the reply did.
const OF_ONE_ROUND: [&str; 4] = ["stop_details", "incomplete_content", "incomplete_details", "error"];

/// Gives an object of the last round's each object or array that only earlier rounds have, such as a container or a
/// moderation verdict. `merged` are the members that the caller merges itself.
pub(super) fn keep_earlier_members<'d>(
    earlier: impl DoubleEndedIterator<Item = Json<'d>>,
    last: Json<'_>,
    merged: &[&str],
    edits: &mut Edits,
) {
    let mut kept = Vec::new();
    for (key, value) in earlier.rev().flat_map(Json::members) {
        let key = key.text();
        let is_elsewhere = OF_ONE_ROUND.contains(&&*key) || merged.contains(&&*key) || kept.contains(&key);
        if is_structured(value) && !is_elsewhere && !last.get(&key).is_set() {
            edits.set(last, &key, value.raw());
            kept.push(key);
        }
    }
}

/// An object or an array with something in it.
pub(super) fn is_structured(value: Json<'_>) -> bool {
    (value.is_object() || value.is_array()) && !value.is_blank()
}
