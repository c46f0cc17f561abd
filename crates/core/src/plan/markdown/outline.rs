//! Finds the list entries in a file, with the lines that belong to each.
//!
//! Any deeper indentation nests. CommonMark's rules would take an indented list for code, and lose its items.

use std::ops::Range;

use super::{
    EMPTY_PLAN,
    check_lines::command_in,
    commonmark::{self, opens_comment, unescape},
    cursor::FrontMatter,
    entry::{BAR, ListEntry, Lists, Passage, opens_models_note},
    error::{MarkdownError, MarkdownFault},
    headings::{self, Heading},
    kiro,
    line::{BoxMark, LineStart},
    source::Source,
};
use crate::plan::Status;

/// Bounds memory before the plan's own limits apply.
const MAX_ENTRIES: usize = 100_000;
/// A line this long may have been wrapped by an editor.
const WRAP_CHARS: usize = 60;

/// What the line above was.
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
struct ListReader<'s> {
    entries: Vec<ListEntry<'s>>,
    /// The entries that a line can still belong to, outermost first.
    open: Vec<usize>,
    previous: Previous,
    /// Why this is not an empty plan, should it have no items.
    prose: Option<MarkdownError>,
    heading: Option<MarkdownError>,
    /// The number of the last line that says that the plan is empty.
    said_empty: usize,
    /// The number and the text of the last line of prose, and whether it began a paragraph.
    last_prose: Option<(usize, &'s str, bool)>,
    ignores_boxes: bool,
    outline: Structure,
}

pub struct Structure {
    pub lists: Lists,
    pub headings: Vec<Heading>,
    /// What `[-]` means in this file, if that is known.
    pub dash: Option<Status>,
    /// Comments, and front matter that holds the items.
    pub hidden: Vec<Range<usize>>,
}

impl Default for Structure {
    fn default() -> Self {
        Self {
            lists: Lists::default(),
            headings: vec![Heading::default()],
            dash: None,
            hidden: Vec::new(),
        }
    }
}

impl Structure {
    /// With `front_matter`, the items are in that, and a box below it is only text.
    pub fn read(
        source: &Source,
        front_matter: Option<&FrontMatter>,
    ) -> Result<Self, MarkdownError> {
        let top = front_matter.map_or(0, |it| it.end);
        let lines: Vec<_> =
            (0..source.len()).map(|at| if at < top { "" } else { source.line(at) }).collect();
        let mut blocks = commonmark::blocks(lines.iter().map(|line| LineStart::read(line).body))
            .into_iter()
            .peekable();
        let mut reader =
            ListReader { ignores_boxes: front_matter.is_some(), ..ListReader::default() };
        reader.outline.hidden.push(0..top);
        let mut index = 0;
        while index < lines.len() {
            let number = index + 1;
            let Some(block) = blocks.next_if(|block| block.lines.start == index) else {
                reader.line(number, LineStart::read(lines[index]))?;
                index += 1;
                continue;
            };
            index = block.lines.end;
            if block.is_comment {
                reader.comment(number, &lines[block.lines])?;
            } else {
                reader.code_block(number, &lines[block.lines], block.is_closed)?;
            }
        }

        let ListReader { entries, mut outline, prose, heading, said_empty, .. } = reader;
        headings::nest(&mut outline.headings);
        outline.dash = kiro::is_its_form(&lines, &entries).then_some(Status::InProgress);
        outline.lists = Lists::of(entries, &outline.headings, outline.dash)?;
        if let Some(front_matter) = front_matter {
            outline.lists.tasks = front_matter.tasks()?;
            return Ok(outline);
        }
        let skipped =
            std::mem::take(&mut outline.lists.skipped).into_iter().find(|it| it.line > said_empty);
        match skipped.or(prose).or(heading) {
            Some(fault) if outline.lists.tasks.is_empty() => Err(fault),
            _ => Ok(outline),
        }
    }
}

impl<'s> ListReader<'s> {
    fn line(&mut self, number: usize, mut line: LineStart<'s>) -> Result<(), MarkdownError> {
        line.mark.take_if(|_| self.ignores_boxes);
        let is_in_quote = self.last().is_some_and(|entry| entry.line.quote.is_some());
        let is_remark = line.quote.is_some() && !is_in_quote;
        if line.mark.is_some() || (line.bullet.is_some() && !line.is_rule() && !is_remark) {
            return self.entry(number, line);
        }
        if line.body.is_empty() && !(is_remark && self.previous == Previous::Note) {
            self.previous = Previous::Break;
            return Ok(());
        }
        let previous = std::mem::replace(&mut self.previous, Previous::Note);
        let is_check = command_in(&line).is_some();
        let follows = match previous {
            Previous::Break => false,
            _ if is_remark => true,
            Previous::Label { may_wrap } => continues_unindented(&line, may_wrap),
            Previous::Note => false,
        };
        if !follows {
            self.close_outside(&line);
        }
        let Some(entry) = self.last() else {
            return self.prose(number, &line);
        };
        let is_apart = is_remark || is_check || line.is_rule();
        if matches!(previous, Previous::Label { .. }) && !is_apart {
            entry.label.text.extend([" ", line.body]);
            entry.label.lines.end = number;
            self.previous = Previous::Label { may_wrap: may_wrap(&line) };
        } else {
            let bar = if opens_models_note(line.body) { BAR } else { "" };
            entry.note.push(Passage {
                lines: number - 1..number,
                text: bar.to_owned() + &unescape(line.body),
            });
        }
        Ok(())
    }

    fn entry(&mut self, number: usize, line: LineStart<'s>) -> Result<(), MarkdownError> {
        if let Some(BoxMark::Unknown(mark)) = line.mark {
            return Err(MarkdownFault::UnknownMark(mark).at(number));
        }
        let index = self.entries.len();
        if index == MAX_ENTRIES {
            return Err(MarkdownFault::TooManyEntries(MAX_ENTRIES).at(number));
        }
        let mut sibling = None;
        while let Some(closed) =
            self.open.pop_if(|open| line.indent < self.entries[*open].line.indent + 2)
        {
            sibling = Some(&self.entries[closed]);
        }
        // A blank line and another bullet set a checklist off from a plain list above it.
        let is_joined = self.previous != Previous::Break;
        let sibling =
            sibling.filter(|it| is_joined || it.line.bullet == line.bullet || it.has_box());
        let list = sibling.map_or(index, |sibling| sibling.list);
        let parent = self.open.last().copied();
        let label = Passage { lines: number - 1..number, text: line.text.to_owned() };
        let heading = self.outline.headings.len() - 1;
        self.previous = Previous::Label { may_wrap: may_wrap(&line) };
        self.entries.push(ListEntry { line, parent, list, heading, label, note: Vec::new() });
        self.open.push(index);
        Ok(())
    }

    fn prose(&mut self, number: usize, line: &LineStart<'s>) -> Result<(), MarkdownError> {
        self.previous = Previous::Break;
        if line.has_stray_box() && !self.ignores_boxes {
            return Err(MarkdownFault::StrayBox.at(number));
        }
        let above = self.last_prose.take().filter(|(its_number, ..)| its_number + 1 == number);
        let underline =
            ['=', '-'].into_iter().position(|mark| line.body.chars().all(|c| c == mark));
        if line.is_heading() && line.quote.is_none() {
            let text = line.body.trim_start_matches('#');
            let level = line.body.len() - text.len();
            let text = text.trim_end_matches('#').strip_suffix(' ').unwrap_or(text);
            self.outline.headings.push(Heading::new(
                number - 1..number,
                level,
                unescape(text).trim().into(),
            ));
        } else if let (Some((_, text, true)), Some(depth), true) =
            (above, underline, line.is_rule())
        {
            self.outline.headings.push(Heading::new(number - 2..number, depth + 1, unescape(text)));
        } else {
            self.last_prose = Some((number, line.body, above.is_none() && !line.is_rule()));
        }
        let first = if line.is_heading() { &mut self.heading } else { &mut self.prose };
        first.get_or_insert(MarkdownFault::NoChecklist.at(number));
        Ok(())
    }

    /// A comment makes the headings above it an empty plan's. What follows it on its last line is read as a line.
    fn comment(&mut self, number: usize, lines: &[&'s str]) -> Result<(), MarkdownError> {
        self.heading = None;
        if LineStart::read(lines[0]).body == EMPTY_PLAN {
            (self.prose, self.said_empty) = (None, number);
        }
        let mut rest = lines[lines.len() - 1];
        loop {
            rest = rest
                .split_once("-->")
                .ok_or(MarkdownFault::UnclosedComment.at(number))?
                .1
                .trim_start();
            if !opens_comment(rest) {
                break;
            }
        }
        let line = LineStart::read(rest);
        self.outline
            .hidden
            .push(number - 1..number - 1 + lines.len() - usize::from(!line.body.is_empty()));
        if line.body.is_empty() { Ok(()) } else { self.line(number + lines.len() - 1, line) }
    }

    /// Code under an item is part of its note. Any other only shows something.
    fn code_block(
        &mut self,
        number: usize,
        lines: &[&'s str],
        is_closed: bool,
    ) -> Result<(), MarkdownError> {
        let opening = LineStart::read(lines[0]);
        let has_items = lines[1..].iter().any(|line| LineStart::read(line).mark.is_some());
        if has_items && !is_closed {
            return Err(MarkdownFault::UnclosedCode.at(number));
        }
        self.previous = Previous::Break;
        self.close_outside(&opening);
        match self.last() {
            Some(entry) => {
                let mut text = opening.body.to_owned();
                for line in &lines[1..] {
                    let margin =
                        line.bytes().take(opening.indent).take_while(|byte| b" \t>".contains(byte));
                    text.extend(["\n", &line[margin.count()..]]);
                }
                entry.note.push(Passage { lines: number - 1..number - 1 + lines.len(), text });
            }
            None if has_items => self.prose = Some(MarkdownFault::ChecklistInCode.at(number)),
            None => self.prose(number, &opening)?,
        }
        Ok(())
    }

    fn close_outside(&mut self, line: &LineStart<'_>) {
        let is_outside = |entry: &LineStart<'_>| match (line.quote, entry.quote) {
            (Some(column), None) => column <= entry.indent,
            _ => line.indent <= entry.indent,
        };
        while self.open.pop_if(|open| is_outside(&self.entries[*open].line)).is_some() {}
    }

    fn last(&mut self) -> Option<&mut ListEntry<'s>> {
        self.entries.get_mut(*self.open.last()?)
    }
}

fn may_wrap(line: &LineStart<'_>) -> bool {
    line.body.chars().nth(WRAP_CHARS).is_some() && !line.body.ends_with("-->")
}

/// CommonMark joins any line to the item above it, but `Phase 2:` or `Thanks!` is not meant that way.
fn continues_unindented(line: &LineStart<'_>, may_wrap: bool) -> bool {
    let is_words = line.body.starts_with(|c: char| c.is_alphanumeric() || "`([\"'".contains(c));
    line.body.starts_with("<!--")
        || (!line.body.ends_with(':')
            && (line.body.starts_with(char::is_lowercase) || (may_wrap && is_words)))
}
