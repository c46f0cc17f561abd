//! Applies a write to a plan.

use std::collections::{HashMap, HashSet};

use super::{Concern, Draft, Guard, Item, ItemFault, Listing, Plan, Rules, Write, WriteError, guard};

const MAX_ID_CHARS: usize = 64;

/// A write that passed every rule.
#[derive(Debug)]
pub struct Accepted {
    pub plan: Plan,
    pub concerns: Vec<Concern>,
    /// Ids that the writer did not send, and so may not know.
    unknown_ids: HashSet<String>,
    /// Items that the write omitted and that were kept because its writer's last listing left them out.
    kept: usize,
}

impl Plan {
    /// `unseen` has the ids of the open items that the writer's last listing left out.
    pub fn apply(&self, write: &Write, unseen: &[String], rules: &Rules) -> Result<Accepted, WriteError> {
        check(write, rules)?;
        let mut ids = FreshIds::new(self, write);
        let (items, kept) = if write.merge {
            (self.merge(&write.drafts, &mut ids)?, 0)
        } else {
            self.replace(&write.drafts, unseen, &mut ids)?
        };
        check_count(items.len(), rules)?;

        let plan = Plan { items };
        let concerns = if rules.guard == Guard::Off { Vec::new() } else { guard::inspect(self, &plan) };
        if rules.guard == Guard::Strict && !concerns.is_empty() {
            return Err(WriteError::Guarded(concerns));
        }
        let mut unknown_ids = ids.assigned;
        if !write.merge {
            let sent: HashSet<_> = write.drafts.iter().filter_map(|draft| draft.id.as_ref()).collect();
            unknown_ids
                .extend(plan.items.iter().map(|item| &item.id).filter(|id| !sent.contains(id)).cloned());
        }
        Ok(Accepted { plan, concerns, unknown_ids, kept })
    }

    fn replace(
        &self,
        drafts: &[Draft],
        unseen: &[String],
        ids: &mut FreshIds,
    ) -> Result<(Vec<Item>, usize), WriteError> {
        let written: HashSet<_> = drafts.iter().filter_map(|draft| draft.content.as_ref()).collect();
        let kept: Vec<_> = self
            .open_items()
            .filter(|item| {
                !drafts.is_empty() && unseen.contains(&item.id) && !written.contains(&item.content)
            })
            .collect();
        let sent: HashSet<_> = drafts.iter().filter_map(|draft| draft.id.as_ref()).collect();
        let mut unclaimed_ids: HashMap<&String, Vec<&String>> = HashMap::new();
        for item in self.items.iter().rev().filter(|item| !sent.contains(&item.id)) {
            unclaimed_ids.entry(&item.content).or_default().push(&item.id);
        }

        let mut items = Vec::new();
        for (index, draft) in drafts.iter().enumerate() {
            let content = required_content(draft, index)?;
            let id = (draft.id.as_ref().filter(|id| kept.iter().all(|item| item.id != **id)))
                .or_else(|| unclaimed_ids.get_mut(content)?.pop())
                .map_or_else(|| ids.assign(), String::clone);
            items.push(new_item(id, content, draft));
        }
        items.extend(kept.iter().copied().cloned());
        Ok((items, kept.len()))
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
                items.push(new_item(draft.id.clone().unwrap_or_else(|| ids.assign()), content, draft));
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

impl Accepted {
    /// The tool's result: the checklist, then what was kept and what the guard noticed.
    /// With `all_ids`, every item shows its id.
    pub fn result(&self, budget: usize, all_ids: bool) -> Listing {
        let mut listing = self.plan.checklist(budget, &|item| all_ids || self.unknown_ids.contains(&item.id));
        if self.kept > 0 {
            listing.text += &format!(
                "\nKept {} open item(s) that the last listing had no room for and this call omitted.",
                self.kept
            );
        }
        for concern in &self.concerns {
            listing.text += &format!("\nNote: {concern}.");
        }
        listing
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
    Item { id, content: content.to_owned(), status: draft.status.unwrap_or_default(), note: note_of(draft) }
}

fn note_of(draft: &Draft) -> Option<String> {
    draft.note.clone().filter(|note| !note.is_empty())
}

/// Counts on from the highest numeric id in use, so that a new item never takes a dropped item's id.
struct FreshIds {
    last: u64,
    assigned: HashSet<String>,
    taken: HashSet<String>,
}

impl FreshIds {
    fn new(plan: &Plan, write: &Write) -> Self {
        let sent = write.drafts.iter().filter_map(|draft| draft.id.clone());
        let taken: HashSet<_> = plan.items.iter().map(|item| item.id.clone()).chain(sent).collect();
        let last = plan.items.iter().filter_map(|item| item.id.parse::<u32>().ok()).max().unwrap_or(0);
        Self { last: last.into(), assigned: HashSet::new(), taken }
    }

    fn assign(&mut self) -> String {
        loop {
            self.last += 1;
            let id = self.last.to_string();
            if !self.taken.contains(&id) {
                self.assigned.insert(id.clone());
                return id;
            }
        }
    }
}
