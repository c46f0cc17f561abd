//! Which item of an old plan each item of a new one is.

use std::collections::HashSet;

use super::{Item, Plan};

/// What it means that two items with different texts have one id.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ids {
    /// They are the same item.
    Kept,
    /// The list may have been numbered afresh, so they are the same only if one text rewords the other.
    MayBeReused,
}

pub(super) struct Pairing<'p> {
    pub pairs: Vec<(Option<&'p Item>, &'p Item)>,
    pub dropped: Vec<&'p Item>,
}

impl<'p> Pairing<'p> {
    pub fn new(before: &'p Plan, after: &'p Plan, ids: Ids) -> Self {
        let places = old_places(before, after, ids);
        let paired: HashSet<_> = places.iter().flatten().collect();
        let unpaired = before.items.iter().enumerate().filter(|(at, _)| !paired.contains(at));
        Self {
            dropped: unpaired.map(|(_, item)| item).collect(),
            pairs: places.iter().map(|at| at.map(|at| &before.items[at])).zip(&after.items).collect(),
        }
    }
}

/// For each item of `after`, its place in `before`. Text is better evidence than an id, because models renumber
/// when they rewrite a list.
pub(super) fn old_places(before: &Plan, after: &Plan, ids: Ids) -> Vec<Option<usize>> {
    type Test<'f> = &'f dyn Fn(&Item, &Item) -> bool;
    let likenesses: [Test<'_>; 3] = [
        &|old, new| old.id == new.id && old.content == new.content,
        &|old, new| old.content == new.content,
        &|old, new| old.id == new.id && (ids == Ids::Kept || rewords(&old.content, &new.content)),
    ];
    let mut free: Vec<_> = (0..before.items.len()).collect();
    let mut places = vec![None; after.items.len()];
    for is_alike in likenesses {
        for (place, new) in places.iter_mut().zip(&after.items).filter(|(place, _)| place.is_none()) {
            let found = free.iter().position(|at| is_alike(&before.items[*at], new));
            *place = found.map(|index| free.remove(index));
        }
    }
    places
}

pub(super) fn is_same_work(old: &str, new: &str) -> bool {
    old == new || rewords(old, new)
}

/// Whether one text has all the words of the other, as "Fix the parser" has those of "fix parser".
fn rewords(old: &str, new: &str) -> bool {
    let words = |text: &str| -> HashSet<String> {
        let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        words.map(str::to_lowercase).collect()
    };
    let (old, new) = (words(old), words(new));
    !old.is_disjoint(&new) && (old.is_subset(&new) || new.is_subset(&old))
}
