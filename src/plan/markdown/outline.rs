//! Finds the list entries in a file, with the lines that belong to each.

use super::{
    EMPTY_PLAN, at_line,
    entry::{self, Entry, HOW, stray_box},
    inline,
    line::{Line, Mark},
};
use crate::plan::Draft;

/// Bounds memory before the plan's own limits apply.
const MAX_ENTRIES: usize = 100_000;
/// A line this long may have been wrapped by an editor.
const WRAP_CHARS: usize = 60;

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

pub fn drafts(text: &str) -> Result<Vec<Draft>, String> {
    let mut outline = Outline::default();
    let mut lines = (1..).zip(text.lines());
    while let Some((mut number, mut raw)) = lines.next() {
        let mut line = Line::read(raw);
        let is_comment = comment(line.body).is_some();
        if is_comment {
            outline.heading = None;
            outline.prose.take_if(|_| line.body == EMPTY_PLAN);
            raw = line.body;
            while let Some(start) = comment(raw) {
                (number, raw) = skip_comment(number, start, &mut lines)?;
            }
            line = Line::read(raw.trim_start());
        }
        match line.fence() {
            Some(fence) => outline.code_block(number, &line, fence, &mut lines)?,
            None if is_comment && line.body.is_empty() => {}
            None => outline.line(number, &line)?,
        }
    }
    entry::drafts(outline.entries, outline.prose.or(outline.heading))
}

/// What follows the opening of a comment. One that holds an id is left to its item.
fn comment(text: &str) -> Option<&str> {
    text.trim_start().strip_prefix("<!--").filter(|rest| inline::id_in(rest).is_none())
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
        // A blank line and another bullet set a checklist off from a plain list above it.
        let is_joined = self.previous != Previous::Break;
        let sibling = sibling.filter(|it| is_joined || it.bullet == line.bullet || it.mark.is_some());
        self.entries.push(Entry {
            number,
            indent: line.indent,
            is_quoted: line.quote.is_some(),
            bullet: line.bullet,
            mark,
            has_stray_box: line.has_stray_box(),
            parent: self.open.last().copied(),
            list: sibling.map_or(index, |sibling| sibling.list),
            lead: line.body.strip_suffix(line.text).unwrap_or_default().to_owned(),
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
