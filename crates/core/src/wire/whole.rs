//! What the APIs share in merging replies that were not streamed.

use super::{
    Document, Edits, Json, json,
    text::Joiner,
    usage::{EarlierUsage, UsageNames},
};

/// These say how one round ended, which is not how the reply did.
const OF_ONE_ROUND: [&str; 4] =
    ["stop_details", "incomplete_content", "incomplete_details", "error"];

/// Adds the earlier rounds' usage to the `last` reply's, and keeps the members that only they have.
pub(super) fn keep_earlier_rounds(
    earlier: &[Document],
    last: Json<'_>,
    merged: &[&str],
    names: &UsageNames,
    edits: &mut Edits,
) {
    keep_earlier_members(earlier.iter().map(Document::root), last, merged, edits);
    EarlierUsage::of(earlier, names).add_to(last.get("usage"), edits);
}

/// The parts of all the rounds in order, as JSON. `pass` takes a part's text through the joiner.
pub(super) fn joined_parts<'d>(
    rounds: impl Iterator<Item = impl Iterator<Item = Json<'d>>>,
    pass: impl Fn(Json<'d>, &mut Joiner, &mut Edits),
) -> Vec<String> {
    let (mut joiner, mut joined) = (Joiner::default(), Vec::new());
    for parts in rounds {
        for part in parts {
            let mut edits = Edits::default();
            pass(part, &mut joiner, &mut edits);
            joined.push(edits.apply_to(part));
        }
        joiner.next_round();
    }
    joined
}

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
        let is_elsewhere =
            OF_ONE_ROUND.contains(&&*key) || merged.contains(&&*key) || kept.contains(&key);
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
