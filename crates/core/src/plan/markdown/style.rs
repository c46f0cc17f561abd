//! Writes an item's lines the way that a document's other items are written.

use super::{
    PlanDocument,
    entry::{BAR, FileItem},
    escape,
    label::{Label, split_tag},
    line::{BoxMark, LineStart},
    source::Source,
};
use crate::plan::{Item, Status, notes::SEPARATOR};

pub struct Style<'d> {
    source: &'d Source,
    /// The first box that the document has for each status.
    boxes: Vec<(Status, &'d str)>,
    /// What `[-]` may be taken to mean.
    dash: Option<Status>,
    /// It is in our own form, with ids, and `*(blocked)*` and the like after the text.
    uses_ids: bool,
    uses_symbols: bool,
    /// How much further in than its parent a sub-item begins.
    step: Option<&'d str>,
}

/// What stands before a box.
#[derive(Clone)]
pub struct LinePrefix {
    pub margin: String,
    pub bullet: String,
}

/// The first line of a task, in its parts.
pub struct TaskLine<'d> {
    /// The end of a comment that shares the line.
    pub comment: &'d str,
    margin: &'d str,
    bullet: &'d str,
    checkbox: &'d str,
    rest: &'d str,
    mark: Option<BoxMark>,
}

impl<'d> TaskLine<'d> {
    pub fn of(source: &'d Source, task: &FileItem) -> Self {
        let whole = source.line(task.label.start);
        let mut line = whole;
        let mut start = LineStart::read(line);
        while let Some((_, rest)) = line.split_once("-->").filter(|_| start.mark.is_none()) {
            line = rest.trim_start();
            start = LineStart::read(line);
        }
        let (margin, body) = line.split_at(start.margin.len());
        let (bullet, boxed) = body.split_at(start.box_at);
        let (checkbox, rest) = boxed.split_at(start.checkbox.len());
        Self {
            comment: &whole[..whole.len() - line.len()],
            margin,
            bullet,
            checkbox,
            rest,
            mark: start.mark,
        }
    }

    pub fn lead(&self) -> LinePrefix {
        LinePrefix { margin: self.margin.to_owned(), bullet: self.bullet.to_owned() }
    }
}

impl Default for LinePrefix {
    fn default() -> Self {
        Self { margin: String::new(), bullet: "- ".into() }
    }
}

impl LinePrefix {
    /// That of the next entry of the same list: `4. ` follows `3. `.
    pub fn next(&self) -> Self {
        let after_number = self.bullet.trim_start_matches(|c: char| c.is_ascii_digit());
        let number = self.bullet[..self.bullet.len() - after_number.len()].parse::<u32>();
        let bullet = match number {
            _ if after_number.contains(char::is_alphanumeric) => "- ".to_owned(),
            Ok(number) => format!("{}{after_number}", number.saturating_add(1)),
            Err(_) => self.bullet.clone(),
        };
        Self { margin: self.margin.clone(), bullet }
    }

    /// The margin of what is nested under it.
    fn inside(&self) -> String {
        format!("{}{}", self.margin, " ".repeat(self.bullet.chars().count().max(2)))
    }

    pub fn note_lines(&self, note: &str) -> Vec<String> {
        let margin = self.inside();
        // In a quote, only a break tells a note from a wrapped line.
        let gap = self.margin.contains('>').then(|| self.margin.trim_end().to_owned());
        let own = note.strip_prefix(SEPARATOR);
        let mut lines: Vec<_> = escape::note(own.unwrap_or(note)).collect();
        if own.is_some() {
            lines[0].insert_str(0, SEPARATOR.trim_start_matches(BAR));
        }
        gap.into_iter()
            .chain(lines.iter().map(|line| format!("{margin}> {line}").trim_end().into()))
            .collect()
    }
}

impl<'d> Style<'d> {
    pub fn of(document: &'d PlanDocument, dash: Option<Status>) -> Self {
        let (source, tasks) = (&document.source, &document.tasks);
        let mut boxes = Vec::from_iter(dash.map(|status| (status, "[-]")));
        let (mut step, mut uses_symbols) = (None, !tasks.is_empty());
        for task in tasks.iter().filter(|_| document.front_matter.is_none()) {
            let line = TaskLine::of(source, task);
            let is_symbol = !line.checkbox.ends_with(']');
            uses_symbols &= is_symbol;
            // Only a box that reads the same on any line is copied.
            let is_plain = line.checkbox.starts_with('[') && line.checkbox.chars().count() == 3;
            if let Some(BoxMark::Status(status)) = line.mark.filter(|_| is_plain || is_symbol)
                && !boxes.contains(&(status, line.checkbox))
            {
                boxes.push((status, line.checkbox));
            }
            if let Some(parent) = task.parent.filter(|_| step.is_none()) {
                step = line.margin.strip_prefix(TaskLine::of(source, &tasks[parent]).margin);
                step = step
                    .filter(|step| step.trim().is_empty() && (step.len() >= 2 || *step == "\t"));
            }
        }
        boxes.retain(|(_, checkbox)| checkbox.ends_with(']') != uses_symbols);
        Self { source, boxes, dash, uses_ids: document.has_ids, uses_symbols, step }
    }

    /// The lead of the first sub-item of the item that has `parent`.
    pub fn below(&self, parent: &LinePrefix) -> LinePrefix {
        let fits = |step: &&str| match *step {
            "\t" => !parent.margin.contains(' '),
            spaces => spaces.len() >= parent.bullet.chars().count(),
        };
        let margin = self
            .step
            .filter(fits)
            .map_or_else(|| parent.inside(), |step| format!("{}{step}", parent.margin));
        let is_counted = parent.bullet.contains(|c: char| c.is_alphanumeric() || c == '#');
        LinePrefix { margin, bullet: if is_counted { "- ".into() } else { parent.bullet.clone() } }
    }

    fn checkbox(&self, status: Status, lead: &LinePrefix) -> String {
        if let Some((_, checkbox)) = self.boxes.iter().find(|(its, _)| *its == status) {
            return (*checkbox).to_owned();
        }
        match status {
            _ if self.uses_symbols => status.symbol().to_string(),
            Status::Pending => "[ ]".into(),
            Status::InProgress => "[/]".into(),
            Status::Completed => "[x]".into(),
            Status::Blocked => "[!]".into(),
            // A word is a box only after a bullet.
            Status::Cancelled if LineStart::read(&lead.bullet).bullet.is_some() => {
                "[cancelled]".into()
            }
            Status::Cancelled => format!("[{}]", status.symbol()),
        }
    }

    fn is_said_in_text(&self, status: Status) -> bool {
        let has_box = self.boxes.iter().any(|(its, _)| *its == status);
        self.uses_ids && !has_box && !matches!(status, Status::Pending | Status::Completed)
    }

    pub fn new_line(&self, item: &Item, lead: &LinePrefix) -> String {
        self.line(item, &escape::content(&item.content), self.uses_ids, lead)
    }

    fn line(&self, item: &Item, typed: &str, has_id: bool, lead: &LinePrefix) -> String {
        let (boxed, text) = match self.is_said_in_text(item.status) {
            true => (Status::Pending, super::tagged(typed, item.status)),
            false => (item.status, typed.to_owned()),
        };
        let id =
            if has_id { format!(" <!-- id: {} -->", escape::id(&item.id)) } else { String::new() };
        format!("{}{}{} {text}{id}", lead.margin, lead.bullet, self.checkbox(boxed, lead))
    }

    /// The lines of `task` down to its note, changed as little as it takes to say `item` after `lead`.
    pub fn label(&self, task: &FileItem, item: &Item, lead: &LinePrefix) -> Vec<String> {
        let first = TaskLine::of(self.source, task);
        let anew =
            || vec![self.line(item, &escape::content(&item.content), task.id.is_some(), lead)];
        if task.content != item.content || task.id.as_ref().is_some_and(|id| *id != item.id) {
            return anew();
        }
        let wrapped = task.label.clone().skip(1).map(|line| self.source.line(line));
        let mut lines: Vec<_> =
            [first.rest].into_iter().chain(wrapped).map(str::to_owned).collect();
        let is_unclear =
            matches!(first.mark, Some(BoxMark::Dash)) && self.dash.is_none() && !task.is_tagged;
        let needs_bullet = first.bullet != lead.bullet && first.checkbox.chars().count() > 3;
        let mut checkbox = first.checkbox.to_owned();
        if task.status != item.status || is_unclear || needs_bullet {
            let tag = Some(item.status).filter(|status| self.is_said_in_text(*status));
            if (task.is_tagged || tag.is_some()) && !retag(&mut lines, tag) {
                return anew();
            }
            checkbox =
                self.checkbox(if tag.is_some() { Status::Pending } else { item.status }, lead);
            // `[x](a)` is a link.
            if lines[0].starts_with(['(', '[', ':']) {
                checkbox.push(' ');
            }
        }
        lines[0] = format!("{}{}{checkbox}{}", lead.margin, lead.bullet, lines[0]);
        lines
    }
}

/// Makes the text after a box say `status`, or none. Gives whether it then reads so, and otherwise as before.
fn retag(lines: &mut [String], status: Option<Status>) -> bool {
    let before = Label::read(&lines.join(" "));
    let is_text = |line: &String| !line.trim_start().starts_with("<!--");
    let Some(last) = lines.iter().rposition(is_text) else { return false };
    let line = lines[last].clone();
    let comment =
        line.rfind("<!--").filter(|_| line.trim_end().ends_with("-->")).unwrap_or(line.len());
    let (text, tail) = line.split_at(line[..comment].trim_end().len());
    let text = split_tag(text).map_or(text, |(text, _)| text);
    let is_struck = text.ends_with("~~") && lines[0].trim_start().starts_with("~~");
    lines[last] = text[..text.len() - if is_struck { 2 } else { 0 }].to_owned();
    if is_struck {
        lines[0] = lines[0].replacen("~~", "", 1);
    }
    if let Some(status) = status {
        let (opening, closing) = super::tag(status);
        let start = lines[0].len() - lines[0].trim_start().len();
        lines[0].insert_str(start, opening);
        lines[last] += closing;
    }
    lines[last] += tail;
    let after = Label::read(&lines.join(" "));
    after.status == status && after.content.trim() == before.content.trim()
}
