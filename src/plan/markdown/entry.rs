//! Decides which list entries are items of the plan.

use std::collections::HashSet;

use super::{
    at_line,
    inline::{self, Label},
};
use crate::plan::{Draft, Status};

pub const HOW: &str = "write each item on its own line, as `- [ ] text`";

/// An entry of a list, with or without a box.
pub struct Entry {
    /// Of its first line.
    pub number: usize,
    pub indent: usize,
    pub is_quoted: bool,
    pub bullet: Option<char>,
    pub mark: Option<Status>,
    pub has_stray_box: bool,
    pub parent: Option<usize>,
    /// The index of the first entry of its list.
    pub list: usize,
    /// The bullet and the box, as typed.
    pub lead: String,
    pub source: String,
    pub note: String,
}

/// An entry is an item if its list has a box at any depth, else a note to the item above it, else prose.
/// `if_none` is the error for a file without entries that is not an empty plan.
pub fn drafts(entries: Vec<Entry>, if_none: Option<String>) -> Result<Vec<Draft>, String> {
    let checklists = checklists(&entries);
    let mut items: Vec<Entry> = Vec::new();
    let mut owners: Vec<Option<usize>> = Vec::new();
    let mut skipped = None;
    for entry in entries {
        let mut owner = entry.parent.and_then(|parent| owners[parent]);
        if checklists.contains(&entry.list) {
            owner = Some(items.len());
            items.push(entry);
        } else if let Some(owner) = owner {
            items[owner].note +=
                &format!("\n{}{}{}", entry.lead, inline::unescape(&entry.source), entry.note);
        } else if entry.has_stray_box {
            return Err(stray_box(entry.number));
        } else {
            skipped
                .get_or_insert_with(|| at_line(entry.number, &format!("this list has no checkboxes; {HOW}")));
        }
        owners.push(owner);
    }

    let mut drafts = Vec::new();
    for item in items {
        match item.draft() {
            draft if draft.content.is_some() => drafts.push(draft),
            draft if draft.note.is_some() => {
                return Err(at_line(item.number, "this item has a note but no text"));
            }
            // Editors leave an empty box after the last item.
            _ => _ = skipped.get_or_insert_with(|| at_line(item.number, "this item has no text")),
        }
    }
    match skipped.or(if_none) {
        Some(fault) if drafts.is_empty() => Err(fault),
        _ => Ok(drafts),
    }
}

pub fn stray_box(number: usize) -> String {
    at_line(number, &format!("this checkbox does not begin an item; {HOW}"))
}

impl Entry {
    fn draft(&self) -> Draft {
        let Label { content, id, status } = Label::read(&self.source);
        let filled = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
        // A mark in the box is the likelier edit, so it beats a tag that was left in place.
        let status = self.mark.filter(|mark| *mark != Status::Pending).or(status).unwrap_or_default();
        Draft { id, content: filled(&content), status: Some(status), note: filled(&self.note) }
    }
}

fn checklists(entries: &[Entry]) -> HashSet<usize> {
    let mut lists = HashSet::new();
    for boxed in entries.iter().filter(|entry| entry.mark.is_some()) {
        let mut next = Some(boxed);
        while let Some(entry) = next.filter(|entry| lists.insert(entry.list)) {
            next = entry.parent.map(|parent| &entries[parent]);
        }
    }
    lists
}
