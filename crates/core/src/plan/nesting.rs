//! Where items stand: in which section, and under which parent.

use std::collections::{HashMap, HashSet};

use super::{
    Draft, Item, ItemFault, Plan, WriteError,
    pairing::{Ids, old_places},
};

/// An item that would be deeper than this stands beside its parent.
const MAX_DEPTH: usize = 16;

impl Plan {
    pub(super) fn is_flat(&self) -> bool {
        self.items.iter().all(|item| item.section.is_none() && item.parent.is_none())
    }

    /// Places the items of a whole list, one for each draft. What a draft does not say is as in `old`, and a new item
    /// joins the section of the one before it.
    pub(super) fn place_as_listed(
        &mut self,
        drafts: &[Draft],
        old: &Self,
    ) -> Result<(), WriteError> {
        let is_placed = |draft: &Draft| {
            draft.section.is_some() || draft.parent.is_some() || draft.under.is_some()
        };
        if old.is_flat() && !drafts.iter().any(is_placed) {
            return Ok(());
        }
        let olds: Vec<_> = old_places(old, self, Ids::MayBeReused)
            .into_iter()
            .map(|at| Some(&old.items[at?]))
            .collect();
        let mut new_ids = HashMap::new();
        let mut earlier_ids = HashSet::new();
        let old_ids: HashSet<_> = old.items.iter().map(|item| &*item.id).collect();
        for (at, (draft, old)) in drafts.iter().zip(olds).enumerate() {
            let (earlier, rest) = self.items.split_at_mut(at);
            let item = &mut rest[0];
            item.parent = match (draft.under, draft.parent.as_deref()) {
                (Some(under), _) => earlier.get(under).map(|parent| parent.id.clone()),
                (None, Some("")) => None,
                // One that the list leaves out may yet stay in the plan.
                (None, Some(id)) if earlier_ids.contains(id) || old_ids.contains(id) => {
                    Some(id.to_owned())
                }
                (None, Some(id)) => return Err(ItemFault::UnknownParent(id.to_owned()).at(at)),
                (None, None) => old.and_then(|old| new_ids.get(old.parent.as_ref()?)).cloned(),
            };
            item.section = match &draft.section {
                Some(title) => Some(title.clone()).filter(|title| !title.is_empty()),
                None => old.or(earlier.last()).and_then(|item| item.section.clone()),
            };
            new_ids.extend(old.map(|old| (&old.id, item.id.clone())));
            earlier_ids.insert(item.id.clone());
        }
        Ok(())
    }
}

/// Adds the `item` that `draft` has made: at the end of its parent's steps, of its section, or else of the plan.
pub(super) fn insert(
    items: &mut Vec<Item>,
    mut item: Item,
    draft: &Draft,
) -> Result<(), ItemFault> {
    item.parent = draft.parent.clone().filter(|id| !id.is_empty());
    if let Some(id) = item.parent.as_ref().filter(|id| items.iter().all(|item| item.id != **id)) {
        return Err(ItemFault::UnknownParent(id.clone()));
    }
    let section = draft.section.clone().filter(|title| !title.is_empty());
    let last = items.iter().rposition(|item| section.is_some() && item.section == section);
    item.section = section.or_else(|| items.last()?.section.clone());
    items.insert(last.map_or(items.len(), |at| at + 1), item);
    *items = nested(std::mem::take(items));
    Ok(())
}

/// The items with each one's steps right after it, in its section. A parent has to come before its steps.
pub(super) fn nested(mut items: Vec<Item>) -> Vec<Item> {
    if items.iter().all(|item| item.parent.is_none()) {
        return items;
    }
    // A path has the places of an item's ancestors, and then its own.
    let mut paths: Vec<Vec<usize>> = Vec::new();
    let mut places: HashMap<String, usize> = HashMap::new();
    for at in 0..items.len() {
        let parent = items[at].parent.as_ref().and_then(|id| places.get(id));
        let mut path = parent.map(|parent| paths[*parent].clone()).unwrap_or_default();
        path.truncate(MAX_DEPTH);
        items[at].parent = path.last().map(|parent| items[*parent].id.clone());
        items[at].section = items[*path.first().unwrap_or(&at)].section.clone();
        path.push(at);
        paths.push(path);
        places.insert(items[at].id.clone(), at);
    }
    let mut placed: Vec<_> = paths.into_iter().zip(items).collect();
    placed.sort_by(|(one, _), (other, _)| one.cmp(other));
    placed.into_iter().map(|(_, item)| item).collect()
}
