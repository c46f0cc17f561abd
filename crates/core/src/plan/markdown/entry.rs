//! Decides which list entries are items of the plan.

use std::collections::HashSet;

use super::{
    commonmark::unescape,
    error::{MarkdownError, MarkdownFault},
    label::Label,
    line::{BoxMark, LineStart},
};
use crate::plan::{Draft, Status};

/// An entry of a list, with or without a box.
pub struct ListEntry<'s> {
    /// Its first line, and the number of that.
    pub line: LineStart<'s>,
    pub number: usize,
    pub parent: Option<usize>,
    /// The index of the first entry of its list.
    pub list: usize,
    /// What follows the box, with any wrapped lines.
    pub source: String,
    pub note: String,
}

/// An entry is an item if its list has a box at any depth, else a note to the item above it, else prose.
/// But one with no box under a closed item is a detail of that, and no work that is left.
/// `dash` is what `[-]` means in this file, if that is known.
/// `if_none` is the error for a file without entries that is not an empty plan.
pub fn drafts(
    entries: Vec<ListEntry<'_>>,
    dash: Option<Status>,
    if_none: Option<MarkdownError>,
) -> Result<Vec<Draft>, MarkdownError> {
    let checklists = checklists(&entries);
    let mut items = Vec::new();
    let mut owners: Vec<Option<usize>> = Vec::new();
    let mut is_closed: Vec<bool> = Vec::new();
    let mut skipped = None;
    for entry in entries {
        let mut owner = entry.parent.and_then(|parent| owners[parent]);
        let is_detail = !entry.has_box() && owner.is_some_and(|owner| is_closed[owner]);
        if checklists.contains(&entry.list) && !is_detail {
            if let Some(letter) = entry.line.label_letter() {
                return Err(MarkdownFault::UnknownMark(letter).at(entry.number));
            }
            owner = Some(items.len());
            is_closed.push(entry.draft(dash)?.status.is_some_and(|status| !status.is_open()));
            items.push(entry);
        } else if let Some(owner) = owner {
            let bullet = entry.line.lead();
            items[owner].note += &format!("\n{bullet}{}{}", unescape(&entry.source), entry.note);
        } else if entry.line.has_stray_box() {
            return Err(MarkdownFault::StrayBox.at(entry.number));
        } else {
            skipped.get_or_insert(MarkdownFault::NoBoxes.at(entry.number));
        }
        owners.push(owner);
    }

    let mut drafts = Vec::new();
    for item in items {
        match item.draft(dash)? {
            draft if draft.content.is_some() => drafts.push(draft),
            draft if draft.note.is_some() => return Err(MarkdownFault::NoteWithoutText.at(item.number)),
            // Editors leave an empty box after the last item.
            _ => _ = skipped.get_or_insert(MarkdownFault::NoText.at(item.number)),
        }
    }
    match skipped.or(if_none) {
        Some(fault) if drafts.is_empty() => Err(fault),
        _ => Ok(drafts),
    }
}

impl ListEntry<'_> {
    pub fn has_box(&self) -> bool {
        self.line.mark.is_some()
    }

    fn draft(&self, dash: Option<Status>) -> Result<Draft, MarkdownError> {
        let Label { content, id, status } = Label::read(&self.source);
        let filled = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
        let status = match self.line.mark {
            Some(BoxMark::Dash) => {
                let said = status.filter(|status| matches!(status, Status::InProgress | Status::Cancelled));
                said.or(dash).ok_or(MarkdownFault::UnclearDash.at(self.number))?
            }
            // A mark in the box is the likelier edit, so it beats a tag that was left in place.
            Some(BoxMark::Status(mark)) if mark != Status::Pending => mark,
            _ => status.unwrap_or_default(),
        };
        let ending = if self.line.is_optional { " (optional)" } else { "" };
        let content = filled(&content).map(|content| content + ending);
        Ok(Draft { id, content, status: Some(status), note: filled(&self.note), ..Draft::default() })
    }
}

fn checklists(entries: &[ListEntry<'_>]) -> HashSet<usize> {
    let mut lists = HashSet::new();
    for boxed in entries.iter().filter(|entry| entry.has_box()) {
        let mut next = Some(boxed);
        while let Some(entry) = next.filter(|entry| lists.insert(entry.list)) {
            next = entry.parent.map(|parent| &entries[parent]);
        }
    }
    lists
}
