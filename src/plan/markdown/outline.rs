//! Finds the items in a file, with the lines that belong to each.

use std::collections::HashSet;

use super::{
    EMPTY_PLAN, at_line,
    inline::{self, Label},
    line::{Line, Mark},
};
use crate::plan::Status;

/// Bounds memory before the plan's own limits apply.
const MAX_ENTRIES: usize = 100_000;
/// A line this long may have been wrapped by an editor.
const WRAP_CHARS: usize = 60;
const HOW: &str = "write each item on its own line, as `- [ ] text`";

pub struct Task {
    pub mark: Status,
    pub label: Label,
    pub note: Option<String>,
}

/// A list item, with or without a box.
struct Entry {
    number: usize,
    indent: usize,
    is_quoted: bool,
    bullet: Option<char>,
    mark: Option<Status>,
    has_stray_box: bool,
    parent: Option<usize>,
    /// The index of the first entry of its list.
    list: usize,
    source: String,
    note: String,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Previous {
    #[default]
    Break,
    Label {
        may_wrap: bool,
    },
    Note,
}

#[derive(Default)]
struct Outline {
    entries: Vec<Entry>,
    /// The entries that a line can still belong to, outermost first.
    open: Vec<usize>,
    previous: Previous,
    /// Why this is not an empty plan, should it have no items.
    prose: Option<String>,
    heading: Option<String>,
}

pub fn tasks(text: &str) -> Result<Vec<Task>, String> {
    let mut outline = Outline::default();
    let mut lines = (1..).zip(text.lines());
    while let Some((mut number, mut raw)) = lines.next() {
        let mut line = Line::read(raw);
        let mut is_comment = false;
        while let Some(comment) = line.body.strip_prefix("<!--").filter(|it| inline::id_in(it).is_none()) {
            outline.heading = None;
            outline.prose.take_if(|_| line.body == EMPTY_PLAN);
            (number, raw) = skip_comment(number, comment, &mut lines)?;
            (line, is_comment) = (Line::read(raw), true);
        }
        match line.fence() {
            Some(fence) => outline.code_block(number, &line, fence, &mut lines)?,
            None if is_comment && line.body.is_empty() => {}
            None => outline.line(number, &line)?,
        }
    }
    outline.finish()
}

/// What follows the comment, and on which line.
fn skip_comment<'s>(
    number: usize,
    start: &'s str,
    lines: impl Iterator<Item = (usize, &'s str)>,
) -> Result<(usize, &'s str), String> {
    let mut lines = std::iter::once((number, start)).chain(lines);
    let end = lines.find_map(|(number, line)| Some((number, line.split_once("-->")?.1)));
    end.ok_or_else(|| at_line(number, "this comment is never closed; end it with `-->`"))
}

impl Outline {
    fn line(&mut self, number: usize, line: &Line<'_>) -> Result<(), String> {
        let is_in_quote = self.last().is_some_and(|entry| entry.is_quoted);
        let is_remark = line.quote.is_some() && !is_in_quote;
        if line.mark.is_some() || (line.bullet.is_some() && !line.is_rule() && !is_remark) {
            return self.entry(number, line);
        }
        if line.body.is_empty() && !(is_remark && self.previous == Previous::Note) {
            self.previous = Previous::Break;
            return Ok(());
        }
        let previous = std::mem::replace(&mut self.previous, Previous::Note);
        let follows = match previous {
            Previous::Break => false,
            _ if is_remark => true,
            Previous::Label { may_wrap } => continues_unindented(line, may_wrap),
            Previous::Note => false,
        };
        if !follows {
            self.close_outside(line);
        }
        let Some(entry) = self.last() else {
            return self.prose(number, line);
        };
        if matches!(previous, Previous::Label { .. }) && !is_remark && !line.is_rule() {
            entry.source.push(' ');
            entry.source += line.body;
            self.previous = Previous::Label { may_wrap: may_wrap(line) };
        } else {
            entry.note.push('\n');
            entry.note += &inline::unescape(line.body);
        }
        Ok(())
    }

    fn entry(&mut self, number: usize, line: &Line<'_>) -> Result<(), String> {
        let mark = match line.mark {
            Some(Mark::Unknown(mark)) => {
                let known = "[ ], [x], [/] (in progress), [!] (blocked) or [-] (cancelled)";
                return Err(at_line(
                    number,
                    &format!("[{}] is not a status; use {known}", mark.escape_debug()),
                ));
            }
            Some(Mark::Status(status)) => Some(status),
            None => None,
        };
        let index = self.entries.len();
        if index == MAX_ENTRIES {
            return Err(at_line(number, &format!("the file has more than {MAX_ENTRIES} list items")));
        }
        let mut sibling = None;
        while let Some(closed) = self.open.pop_if(|open| line.indent < self.entries[*open].indent + 2) {
            sibling = Some(&self.entries[closed]);
        }
        let sibling = sibling.filter(|it| it.bullet == line.bullet || self.previous != Previous::Break);
        self.entries.push(Entry {
            number,
            indent: line.indent,
            is_quoted: line.quote.is_some(),
            bullet: line.bullet,
            mark,
            has_stray_box: line.has_stray_box(),
            parent: self.open.last().copied(),
            list: sibling.map_or(index, |sibling| sibling.list),
            source: line.text.to_owned(),
            note: String::new(),
        });
        self.open.push(index);
        self.previous = Previous::Label { may_wrap: may_wrap(line) };
        Ok(())
    }

    fn prose(&mut self, number: usize, line: &Line<'_>) -> Result<(), String> {
        self.previous = Previous::Break;
        if line.has_stray_box() {
            return Err(stray_box(number));
        }
        let first = if line.is_heading() { &mut self.heading } else { &mut self.prose };
        first.get_or_insert_with(|| at_line(number, &format!("there is text but no checklist; {HOW}")));
        Ok(())
    }

    /// Code under an item is part of its note. Any other only shows something.
    fn code_block<'s>(
        &mut self,
        number: usize,
        opening: &Line<'_>,
        fence: &str,
        lines: impl Iterator<Item = (usize, &'s str)>,
    ) -> Result<(), String> {
        let (mut code, mut has_items, mut is_closed) = (format!("\n{}", opening.body), false, false);
        for (_, raw) in lines {
            let line = Line::read(raw);
            let margin = raw.bytes().take(opening.indent).take_while(|byte| b" \t>".contains(byte)).count();
            code.push('\n');
            code += &raw[margin..];
            has_items |= line.mark.is_some();
            is_closed = line.fence() == Some(line.body) && line.body.starts_with(fence);
            if is_closed {
                break;
            }
        }
        if has_items && !is_closed {
            return Err(at_line(number, "this code block is never closed, and hides the items below it"));
        }
        self.previous = Previous::Break;
        self.close_outside(opening);
        match self.last() {
            Some(entry) => entry.note += &code,
            None if has_items => {
                self.prose =
                    Some(at_line(number, "the only checklist is in this code block; remove the fences"));
            }
            None => self.prose(number, opening)?,
        }
        Ok(())
    }

    fn close_outside(&mut self, line: &Line<'_>) {
        let is_outside =
            |entry: &Entry| line.quote.filter(|_| !entry.is_quoted).unwrap_or(line.indent) <= entry.indent;
        while self.open.pop_if(|open| is_outside(&self.entries[*open])).is_some() {}
    }

    fn last(&mut self) -> Option<&mut Entry> {
        self.entries.get_mut(*self.open.last()?)
    }

    /// An entry without a box is an item if its list has boxes, else a note to the item above it, else prose.
    fn finish(self) -> Result<Vec<Task>, String> {
        let checklists: HashSet<_> =
            self.entries.iter().filter(|it| it.mark.is_some()).map(|it| it.list).collect();
        let mut tasks: Vec<(Entry, Label)> = Vec::new();
        let mut owners: Vec<Option<usize>> = Vec::new();
        let mut fault = None;
        for entry in self.entries {
            let mut owner = entry.parent.and_then(|parent| owners[parent]);
            if checklists.contains(&entry.list) {
                owner = Some(tasks.len());
                let label = Label::read(&entry.source);
                tasks.push((entry, label));
            } else if let Some(owner) = owner {
                tasks[owner].0.note += &format!("\n- {}{}", inline::unescape(&entry.source), entry.note);
            } else if entry.has_stray_box {
                return Err(stray_box(entry.number));
            } else {
                fault.get_or_insert_with(|| {
                    at_line(entry.number, &format!("this list has no checkboxes; {HOW}"))
                });
            }
            owners.push(owner);
        }

        let mut filled = Vec::new();
        for (entry, label) in tasks {
            let note = Some(entry.note.trim().to_owned()).filter(|note| !note.is_empty());
            match (label.content.is_empty(), &note) {
                (false, _) => filled.push(Task { mark: entry.mark.unwrap_or_default(), label, note }),
                (true, Some(_)) => return Err(at_line(entry.number, "this item has a note but no text")),
                // Editors leave an empty box after the last item.
                (true, None) => {
                    _ = fault.get_or_insert_with(|| at_line(entry.number, "this item has no text"))
                }
            }
        }
        match fault.or(self.prose).or(self.heading) {
            Some(fault) if filled.is_empty() => Err(fault),
            _ => Ok(filled),
        }
    }
}

fn stray_box(number: usize) -> String {
    at_line(number, &format!("this checkbox does not begin an item; {HOW}"))
}

fn may_wrap(line: &Line<'_>) -> bool {
    line.body.chars().nth(WRAP_CHARS).is_some() && !line.body.ends_with("-->")
}

/// CommonMark joins any line to the item above it, but `Phase 2:` or `Thanks!` is not meant that way.
fn continues_unindented(line: &Line<'_>, may_wrap: bool) -> bool {
    let is_words = line.body.starts_with(|c: char| c.is_alphanumeric() || "`([\"'".contains(c));
    line.body.starts_with("<!--")
        || (!line.body.ends_with(':')
            && (line.body.starts_with(char::is_lowercase) || (may_wrap && is_words)))
}
