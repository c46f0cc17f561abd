//! Decides which list entries are items of the plan.

use std::collections::HashSet;

use super::{
    commonmark::unescape,
    error::{Fault, MarkdownError},
    label::Label,
    line::Line,
};
use crate::plan::{Draft, Status};

/// An entry of a list, with or without a box.
pub struct Entry<'s> {
    /// Its first line, and the number of that.
    pub line: Line<'s>,
    pub number: usize,
    pub mark: Option<Status>,
    pub parent: Option<usize>,
    /// The index of the first entry of its list.
    pub list: usize,
    /// What follows the box, with any wrapped lines.
    pub source: String,
    pub note: String,
}

/// An entry is an item if its list has a box at any depth, else a note to the item above it, else prose.
/// But one with no box under a closed item is a detail of that, and no work that is left.
/// `if_none` is the error for a file without entries that is not an empty plan.
pub fn drafts(entries: Vec<Entry<'_>>, if_none: Option<MarkdownError>) -> Result<Vec<Draft>, MarkdownError> {
    let checklists = checklists(&entries);
    let mut items = Vec::new();
    let mut owners: Vec<Option<usize>> = Vec::new();
    let mut is_closed: Vec<bool> = Vec::new();
    let mut skipped = None;
    for entry in entries {
        let mut owner = entry.parent.and_then(|parent| owners[parent]);
        let is_detail = entry.mark.is_none() && owner.is_some_and(|owner| is_closed[owner]);
        if checklists.contains(&entry.list) && !is_detail {
            if let Some(letter) = entry.line.label_letter() {
                return Err(Fault::UnknownMark(letter).at(entry.number));
            }
            owner = Some(items.len());
            is_closed.push(entry.draft().status.is_some_and(|status| !status.is_open()));
            items.push(entry);
        } else if let Some(owner) = owner {
            let bullet = entry.line.lead();
            items[owner].note += &format!("\n{bullet}{}{}", unescape(&entry.source), entry.note);
        } else if entry.line.has_stray_box() {
            return Err(Fault::StrayBox.at(entry.number));
        } else {
            skipped.get_or_insert(Fault::NoBoxes.at(entry.number));
        }
        owners.push(owner);
    }

    let mut drafts = Vec::new();
    for item in items {
        match item.draft() {
            draft if draft.content.is_some() => drafts.push(draft),
            draft if draft.note.is_some() => return Err(Fault::NoteWithoutText.at(item.number)),
            // Editors leave an empty box after the last item.
            _ => _ = skipped.get_or_insert(Fault::NoText.at(item.number)),
        }
    }
    match skipped.or(if_none) {
        Some(fault) if drafts.is_empty() => Err(fault),
        _ => Ok(drafts),
    }
}

impl Entry<'_> {
    fn draft(&self) -> Draft {
        let Label { content, id, status } = Label::read(&self.source);
        let filled = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
        // A mark in the box is the likelier edit, so it beats a tag that was left in place.
        let status = self.mark.filter(|mark| *mark != Status::Pending).or(status).unwrap_or_default();
        let ending = if self.line.is_optional { " (optional)" } else { "" };
        let content = filled(&content).map(|content| content + ending);
        Draft { id, content, status: Some(status), note: filled(&self.note) }
    }
}

fn checklists(entries: &[Entry<'_>]) -> HashSet<usize> {
    let mut lists = HashSet::new();
    for boxed in entries.iter().filter(|entry| entry.mark.is_some()) {
        let mut next = Some(boxed);
        while let Some(entry) = next.filter(|entry| lists.insert(entry.list)) {
            next = entry.parent.map(|parent| &entries[parent]);
        }
    }
    lists
}
