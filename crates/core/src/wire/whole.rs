//! What the APIs share in merging replies that were not streamed.

use super::{Edits, Json, json};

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

/// Puts any number of items in place of each one of `array` for which `replacement` gives some.
pub(super) fn replace_items(
    array: Json<'_>,
    edits: &mut Edits,
    replacement: impl Fn(Json<'_>) -> Option<Vec<String>>,
) {
    let replacements: Vec<_> = array.items().map(replacement).collect();
    if replacements.iter().any(Option::is_some) {
        let paired = array.items().zip(replacements);
        let items = paired.flat_map(|(old, new)| new.unwrap_or_else(|| vec![old.raw().to_owned()]));
        edits.replace(array, json::array(items));
    }
}
