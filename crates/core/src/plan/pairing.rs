//! Which item of an old plan each item of a new one is.

use std::collections::{HashMap, HashSet, VecDeque};

use super::{Draft, Item, Plan};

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
        let mut is_paired = vec![false; before.items.len()];
        places.iter().flatten().for_each(|at| is_paired[*at] = true);
        let unpaired = before.items.iter().enumerate().filter(|(at, _)| !is_paired[*at]);
        Self {
            dropped: unpaired.map(|(_, item)| item).collect(),
            pairs: places
                .iter()
                .map(|at| at.map(|at| &before.items[at]))
                .zip(&after.items)
                .collect(),
        }
    }
}

/// For each item of `after`, its place in `before`. Text is better evidence than an id, because models renumber
/// when they rewrite a list.
pub(super) fn old_places(before: &Plan, after: &Plan, ids: Ids) -> Vec<Option<usize>> {
    let mut places = vec![None; after.items.len()];
    let mut is_free = vec![true; before.items.len()];
    // Most writes leave most items as they were, so those are found without a table.
    for (at, (old, new)) in before.items.iter().zip(&after.items).enumerate() {
        if old.id == new.id && old.content == new.content {
            (places[at], is_free[at]) = (Some(at), false);
        }
    }
    for in_common in [InCommon::IdAndText, InCommon::SectionAndText, InCommon::Text, InCommon::Id] {
        let still_free = is_free.iter().filter(|is_free| **is_free).count();
        if still_free == 0 || !places.contains(&None) {
            break;
        }
        let mut free: HashMap<_, Vec<usize>> = HashMap::with_capacity(still_free);
        for (at, old) in before.items.iter().enumerate().rev().filter(|(at, _)| is_free[*at]) {
            free.entry(in_common.of(old)).or_default().push(at);
        }
        for (place, new) in places.iter_mut().zip(&after.items).filter(|(place, _)| place.is_none())
        {
            let is_it = |at: &usize| {
                in_common != InCommon::Id
                    || ids == Ids::Kept
                    || rewords(&before.items[*at].content, &new.content)
            };
            *place = free.get_mut(&in_common.of(new)).and_then(Vec::pop).filter(is_it);
            place.iter().for_each(|at| is_free[*at] = false);
        }
    }
    places
}

/// By its index, the id of each draft of a document that has an item's section, parent and text. Ids in `sent` are taken.
///
/// Where there are now more or fewer such items, the text above each tells them apart: of `Test, A, Test`, the last is
/// the one that was in `A, Test`.
pub(super) fn ids_by_place<'p>(
    plan: &'p Plan,
    drafts: &[Draft],
    sent: &HashSet<&String>,
) -> HashMap<usize, &'p String> {
    let text_of = |at: usize| drafts.get(at)?.content.as_deref();
    let mut groups: HashMap<_, (Vec<usize>, Vec<usize>)> = HashMap::new();
    for (at, draft) in drafts.iter().enumerate().filter(|(_, draft)| draft.id.is_none()) {
        if let Some((section, text)) = draft.section.as_deref().zip(text_of(at)) {
            groups.entry((section, draft.under.and_then(text_of), text)).or_default().1.push(at);
        }
    }
    let mut ids = HashMap::new();
    if groups.is_empty() {
        return ids;
    }
    let texts: HashMap<_, _> =
        plan.items.iter().map(|item| (&item.id, item.content.as_str())).collect();
    for (at, item) in plan.items.iter().enumerate().filter(|(_, item)| !sent.contains(&item.id)) {
        let parent = item.parent.as_ref().and_then(|id| texts.get(id).copied());
        let place = (item.section.as_deref().unwrap_or_default(), parent, item.content.as_str());
        groups.entry(place).or_default().0.push(at);
    }
    for (mut old, mut new) in groups.into_values() {
        if old.len() != new.len() {
            let mut below: HashMap<_, VecDeque<usize>> = HashMap::new();
            for at in old.drain(..) {
                let above = at.checked_sub(1).map(|above| plan.items[above].content.as_str());
                below.entry(above).or_default().push_back(at);
            }
            new.retain(|at| {
                let same = below
                    .get_mut(&at.checked_sub(1).and_then(text_of))
                    .and_then(VecDeque::pop_front);
                ids.extend(same.map(|same| (*at, &plan.items[same].id)));
                same.is_none()
            });
            old.extend(below.into_values().flatten());
            old.sort_unstable();
        }
        ids.extend(new.into_iter().zip(old).map(|(new, old)| (new, &plan.items[old].id)));
    }
    ids
}

/// What two items have in common.
#[derive(Clone, Copy, PartialEq, Eq)]
enum InCommon {
    IdAndText,
    SectionAndText,
    Text,
    Id,
}

impl InCommon {
    fn of(self, item: &Item) -> (&str, &str) {
        match self {
            Self::IdAndText => (&item.id, &item.content),
            Self::SectionAndText => (item.section.as_deref().unwrap_or_default(), &item.content),
            Self::Text => ("", &item.content),
            Self::Id => (&item.id, ""),
        }
    }
}

/// Whether `new` can only mean `old`. More words may be other work: "Read the docs" is not "Docs".
pub(super) fn is_same_work(old: &str, new: &str) -> bool {
    old == new || has_all_words(old, new)
}

/// Whether one text has all the words of the other, as "Fix the parser" has those of "fix parser".
fn rewords(old: &str, new: &str) -> bool {
    has_all_words(old, new) || has_all_words(new, old)
}

fn has_all_words(longer: &str, shorter: &str) -> bool {
    let words = |text: &str| -> HashSet<String> {
        let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        words.map(str::to_lowercase).collect()
    };
    let shorter = words(shorter);
    !shorter.is_empty() && shorter.is_subset(&words(longer))
}
