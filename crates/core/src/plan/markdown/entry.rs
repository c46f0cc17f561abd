//! Decides what each list entry is: an item of the plan, part of a note, a finding, or prose.

use std::{collections::HashSet, ops::Range};

use super::{
    commonmark::unescape,
    error::{MarkdownError, MarkdownFault},
    headings::Heading,
    label::Label,
    line::{BoxMark, LineStart},
};
use crate::plan::{Status, notes::SEPARATOR};

/// A model's part of a note has a line of its own, `> agent: …`, which stands for this and then itself.
pub const BAR: &str = " | ";
/// Past these, remarks are only counted.
const MAX_REMARKS: usize = 5;

/// Some lines of the file, by index, and what they say.
#[derive(Clone, Debug, Default)]
pub struct Passage {
    pub lines: Range<usize>,
    pub text: String,
}

/// An entry of a list, with or without a box.
pub struct ListEntry<'s> {
    /// Its first line.
    pub line: LineStart<'s>,
    pub parent: Option<usize>,
    /// The index of the first entry of its list.
    pub list: usize,
    pub heading: usize,
    /// What follows the box, with any wrapped lines.
    pub label: Passage,
    pub note: Vec<Passage>,
}

/// An item as a file has it.
#[derive(Clone, Debug, Default)]
pub struct FileItem {
    pub id: Option<String>,
    pub content: String,
    pub status: Status,
    /// Its text has a status in it, as a tag or by being struck out.
    pub is_tagged: bool,
    pub label: Range<usize>,
    pub note: Vec<Passage>,
    /// Just below all that is nested in it.
    pub end: usize,
    pub parent: Option<usize>,
    pub heading: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Lists {
    pub tasks: Vec<FileItem>,
    pub findings: Vec<Passage>,
    pub remarks: Vec<String>,
    /// Why each entry that is none of those is no item.
    pub skipped: Vec<MarkdownError>,
}

/// What an entry is, or is part of.
#[derive(Clone, Copy)]
enum NoteOwner {
    FileItem(usize),
    Finding(usize),
    Prose,
}

pub fn opens_models_note(line: &str) -> bool {
    line.starts_with(SEPARATOR.trim_start_matches(BAR))
}

impl FileItem {
    pub fn note(&self) -> Option<String> {
        let mut note = String::new();
        for Passage { text, .. } in &self.note {
            match text.starts_with(SEPARATOR) {
                true if note.is_empty() => note += text.trim_start_matches(BAR),
                true => note += text,
                false => note.extend(["\n", text]),
            }
        }
        Some(note.trim().to_owned()).filter(|note| !note.is_empty())
    }

    /// Its lines, without those of its sub-items.
    pub fn own_lines(&self) -> impl Iterator<Item = Range<usize>> {
        [self.label.clone()]
            .into_iter()
            .chain(self.note.iter().map(|passage| passage.lines.clone()))
    }
}

impl Lists {
    /// An entry with a box is an item. Any other is a note to the item that it is nested in, else a finding if it
    /// is under that heading, else prose. `dash` is what `[-]` means in this file, if that is known.
    pub fn of(
        mut entries: Vec<ListEntry<'_>>,
        headings: &[Heading],
        dash: Option<Status>,
    ) -> Result<Self, MarkdownError> {
        unbox_summaries(&mut entries);
        let mut boxes: Vec<Range<usize>> = vec![0..0; entries.len()];
        for (at, entry) in entries.iter().enumerate().filter(|(_, entry)| entry.has_box()) {
            let span = &mut boxes[entry.list];
            *span = if span.end == 0 { at } else { span.start }..at + 1;
        }

        let mut lists = Self::default();
        let mut owners = Vec::new();
        let mut doubtful = Vec::new();
        for (at, entry) in entries.iter().enumerate() {
            let above = entry.parent.map_or(NoteOwner::Prose, |parent| owners[parent]);
            let number = entry.label.lines.start + 1;
            if entry.has_box() {
                let mut task = entry.task(dash)?;
                if let NoteOwner::FileItem(parent) = above {
                    task.parent = Some(parent);
                }
                if !task.content.is_empty() {
                    owners.push(NoteOwner::FileItem(lists.tasks.len()));
                    lists.tasks.push(task);
                    continue;
                }
                let has_details = entries
                    .get(at + 1)
                    .is_some_and(|next| next.parent == Some(at) && !next.has_box());
                if has_details || task.note().is_some() {
                    return Err(MarkdownFault::NoteWithoutText.at(number));
                }
                // Editors leave an empty box after the last item.
                lists.skipped.push(MarkdownFault::NoText.at(number));
                owners.push(above);
                continue;
            }
            let is_finding = headings[entry.heading].is_findings;
            let is_below_box = boxes[entry.list].end > 0 && boxes[entry.list].start < at;
            if let Some(letter) = entry.line.label_letter().filter(|_| is_below_box && !is_finding)
            {
                return Err(MarkdownFault::UnknownMark(letter).at(number));
            }
            owners.push(lists.add_plain(entry, above, is_finding)?);
            if boxes[entry.list].contains(&at) && !is_finding && !entry.line.is_status_line() {
                doubtful.push((number, matches!(above, NoteOwner::FileItem(_))));
            }
        }
        lists.close_tasks();
        lists.remarks = remarks(&doubtful);
        Ok(lists)
    }

    fn add_plain(
        &mut self,
        entry: &ListEntry<'_>,
        above: NoteOwner,
        is_finding: bool,
    ) -> Result<NoteOwner, MarkdownError> {
        let Passage { lines, text } = &entry.label;
        let finding = match above {
            NoteOwner::FileItem(task) => {
                let text = format!("{}{}", entry.line.lead(), unescape(text));
                self.tasks[task].note.push(Passage { lines: lines.clone(), text });
                self.tasks[task].note.extend(entry.note.iter().cloned());
                return Ok(above);
            }
            NoteOwner::Finding(finding) => finding,
            NoteOwner::Prose if is_finding => {
                self.findings.push(Passage { lines: lines.clone(), text: String::new() });
                self.findings.len() - 1
            }
            NoteOwner::Prose if entry.line.has_stray_box() => {
                return Err(MarkdownFault::StrayBox.at(lines.start + 1));
            }
            NoteOwner::Prose => {
                self.skipped.push(MarkdownFault::NoBoxes.at(lines.start + 1));
                return Ok(above);
            }
        };
        let whole = &mut self.findings[finding];
        for part in
            [&Passage { lines: lines.clone(), text: unescape(text) }].into_iter().chain(&entry.note)
        {
            whole.lines.end = whole.lines.end.max(part.lines.end);
            for word in part.text.split_whitespace() {
                whole.text.extend([if whole.text.is_empty() { "" } else { " " }, word]);
            }
        }
        Ok(NoteOwner::Finding(finding))
    }

    fn close_tasks(&mut self) {
        let mut ids = HashSet::new();
        for task in &mut self.tasks {
            // A copied line is a new item.
            task.id.take_if(|id| !ids.insert(id.clone()));
            task.note.sort_by_key(|passage| passage.lines.start);
            task.end = task.own_lines().map(|lines| lines.end).max().unwrap_or_default();
        }
        for at in (0..self.tasks.len()).rev() {
            if let Some(parent) = self.tasks[at].parent {
                self.tasks[parent].end = self.tasks[parent].end.max(self.tasks[at].end);
            }
        }
    }
}

impl ListEntry<'_> {
    pub fn has_box(&self) -> bool {
        self.line.mark.is_some()
    }

    fn task(&self, dash: Option<Status>) -> Result<FileItem, MarkdownError> {
        let Label { content, id, status: tag } = Label::read(&self.label.text);
        let status = match self.line.mark {
            Some(BoxMark::Dash) => {
                let said =
                    tag.filter(|status| matches!(status, Status::InProgress | Status::Cancelled));
                said.or(dash).ok_or(MarkdownFault::UnclearDash.at(self.label.lines.start + 1))?
            }
            // A mark in the box is the likelier edit, so it beats a tag that was left in place.
            Some(BoxMark::Status(mark)) if mark != Status::Pending => mark,
            _ => tag.unwrap_or_default(),
        };
        let mut content = content.trim().to_owned();
        if self.line.is_optional && !content.is_empty() {
            content += " (optional)";
        }
        Ok(FileItem {
            id,
            content,
            status,
            is_tagged: tag.is_some(),
            label: self.label.lines.clone(),
            note: self.note.clone(),
            heading: self.heading,
            ..FileItem::default()
        })
    }
}

/// In a file of real boxes, a list that has only ticks such as `✅` sums up, and holds no work.
fn unbox_summaries(entries: &mut [ListEntry<'_>]) {
    let real: HashSet<_> =
        entries.iter().filter(|it| it.line.checkbox.ends_with(']')).map(|it| it.list).collect();
    for entry in entries.iter_mut().filter(|entry| !real.is_empty() && !real.contains(&entry.list))
    {
        if entry.line.checkbox.starts_with(['✓', '✔', '✅']) {
            entry.line.mark = None;
        }
    }
}

/// Each of `doubtful` is a line's number, and whether it was read as a note.
fn remarks(doubtful: &[(usize, bool)]) -> Vec<String> {
    let remark = |(number, is_note): &(usize, bool)| {
        let reading = if *is_note { "a note" } else { "text" };
        format!(
            "line {number}: this bullet has no box, so it was read as {reading}; add `[ ]` to make it an item"
        )
    };
    let more = doubtful.len().saturating_sub(MAX_REMARKS);
    let rest =
        (more > 0).then(|| format!("{more} more bullets with no box were read in the same way"));
    doubtful.iter().take(MAX_REMARKS).map(remark).chain(rest).collect()
}
