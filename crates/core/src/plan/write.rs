//! What a write asks for, taken at its word. How much of that is granted is for `rule.rs`.

use std::collections::{HashMap, HashSet, VecDeque};

use super::{
    Draft, Item, ItemFault, Plan, Rules, Status, Write, WriteError, nesting, pairing::ids_by_place,
};

pub(super) const MAX_ID_CHARS: usize = 64;

impl Plan {
    /// This plan as `write` would have it. No new item gets an id that `current` has.
    pub(super) fn rewritten(
        &self,
        write: &Write,
        current: &Self,
        rules: &Rules,
    ) -> Result<Self, WriteError> {
        check(write, rules)?;
        let sent = write.drafts.iter().filter_map(|draft| draft.id.as_ref());
        let mut ids = FreshIds::after(self.items.iter().chain(&current.items), sent);
        let items = if write.merge {
            self.merge(&write.drafts, &mut ids)?
        } else {
            self.replace(&write.drafts, &mut ids)?
        };
        check_count(items.len(), rules)?;
        let mut plan = Self::of(items);
        if !write.merge {
            plan.place_as_listed(&write.drafts, self)?;
        }
        Ok(plan)
    }

    fn replace(&self, drafts: &[Draft], ids: &mut FreshIds) -> Result<Vec<Item>, WriteError> {
        let mut sent: HashSet<_> = drafts.iter().filter_map(|draft| draft.id.as_ref()).collect();
        let placed = ids_by_place(self, drafts, &sent);
        sent.extend(placed.values());
        let mut unclaimed: HashMap<&String, VecDeque<&Item>> = HashMap::new();
        for item in self.items.iter().filter(|item| !sent.contains(&item.id)) {
            unclaimed.entry(&item.content).or_default().push_back(item);
        }
        let blocked = self.items.iter().filter(|item| item.status == Status::Blocked);
        let blocked: HashSet<_> = blocked.map(|item| &item.content).collect();

        let mut items = Vec::new();
        for (index, draft) in drafts.iter().enumerate() {
            let content = required_content(draft, index)?;
            let id = draft.id.as_ref().or(placed.get(&index).copied()).or_else(|| {
                let alike = unclaimed.get_mut(content)?;
                let Some(title) = &draft.section else { return Some(&alike.pop_front()?.id) };
                // One text can be a step of many sections, and each is other work.
                let at = alike
                    .iter()
                    .position(|old| old.section.as_deref().unwrap_or_default() == title);
                Some(&alike.remove(at?)?.id)
            });
            let mut item = new_item(id.map_or_else(|| ids.assign(), String::clone), content, draft);
            // A block is lifted only in so many words.
            if draft.status.is_none() && blocked.contains(content) {
                item.status = Status::Blocked;
            }
            items.push(item);
        }
        Ok(items)
    }

    fn merge(&self, drafts: &[Draft], ids: &mut FreshIds) -> Result<Vec<Item>, WriteError> {
        let mut items = self.items.clone();
        for (index, draft) in drafts.iter().enumerate() {
            let known = items.iter_mut().find(|item| match &draft.id {
                Some(id) => item.id == *id,
                None => draft.content.as_ref() == Some(&item.content),
            });
            let Some(item) = known else {
                let content = required_content(draft, index)?;
                let item =
                    new_item(draft.id.clone().unwrap_or_else(|| ids.assign()), content, draft);
                nesting::insert(&mut items, item, draft).map_err(|fault| fault.at(index))?;
                continue;
            };
            item.status = draft.status.unwrap_or(item.status);
            if let Some(content) = &draft.content {
                item.content.clone_from(content);
            }
            if draft.note.is_some() {
                item.note = note_of(draft);
            }
        }
        Ok(items)
    }
}

fn check(write: &Write, rules: &Rules) -> Result<(), WriteError> {
    check_count(write.drafts.len(), rules)?;
    let mut ids = HashSet::new();
    for (index, draft) in write.drafts.iter().enumerate() {
        let fields = [
            ("id", &draft.id, MAX_ID_CHARS),
            ("content", &draft.content, rules.max_item_chars),
            ("note", &draft.note, rules.max_item_chars),
            ("section", &draft.section, rules.max_item_chars),
        ];
        for (field, text, limit) in fields {
            if text.as_ref().is_some_and(|text| text.chars().nth(limit).is_some()) {
                return Err(ItemFault::TooLong { field, limit }.at(index));
            }
        }
        if let Some(id) = draft.id.as_ref().filter(|id| !ids.insert(*id)) {
            return Err(ItemFault::RepeatedId(id.clone()).at(index));
        }
    }
    Ok(())
}

fn check_count(items: usize, rules: &Rules) -> Result<(), WriteError> {
    if items > rules.max_items {
        return Err(WriteError::TooManyItems { items, limit: rules.max_items });
    }
    Ok(())
}

fn required_content(draft: &Draft, index: usize) -> Result<&String, WriteError> {
    let fault = if draft.id.is_some() { ItemFault::OnlyId } else { ItemFault::NoContent };
    draft.content.as_ref().ok_or(fault.at(index))
}

fn new_item(id: String, content: &str, draft: &Draft) -> Item {
    let section = draft.section.clone().filter(|title| !title.is_empty());
    Item {
        section,
        ..Item::new(id, content.to_owned(), draft.status.unwrap_or_default(), note_of(draft))
    }
}

fn note_of(draft: &Draft) -> Option<String> {
    draft.note.clone().filter(|note| !note.is_empty())
}

/// Counts on from the highest numeric id in use, so that a new item never takes a dropped item's id.
pub(super) struct FreshIds {
    last: u64,
    taken: HashSet<u64>,
}

impl FreshIds {
    pub fn after<'p>(
        items: impl Iterator<Item = &'p Item>,
        sent: impl IntoIterator<Item = &'p String>,
    ) -> Self {
        let mut taken: HashSet<u64> = items.filter_map(|item| item.id.parse().ok()).collect();
        let last = taken.iter().copied().filter(|id| u32::try_from(*id).is_ok()).max().unwrap_or(0);
        taken.extend(sent.into_iter().filter_map(|id| id.parse::<u64>().ok()));
        Self { last, taken }
    }

    pub fn assign(&mut self) -> String {
        self.last += 1;
        while self.taken.contains(&self.last) {
            self.last += 1;
        }
        self.last.to_string()
    }
}
