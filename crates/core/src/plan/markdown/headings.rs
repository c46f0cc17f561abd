//! A document's headings, and how the text under them becomes the brief and the sections.

use std::{collections::HashMap, ops::Range};

use super::{entry::FileItem, line::LineStart, source::Source};
use crate::plan::Section;
use crate::text::cut;

pub const MAX_TITLE_CHARS: usize = 200;
/// How much of the headings above it a section's title carries, and how much of their text.
const MAX_PATH_CHARS: usize = 100;
const MAX_INHERITED_CHARS: usize = 1_000;
const MAX_QUOTED_CHARS: usize = 60;

/// The first of a document's stands for its top, and has level 0.
#[derive(Clone, Debug, Default)]
pub struct Heading {
    pub lines: Range<usize>,
    pub level: usize,
    /// Unique, with the headings above it: `Phase 2 / Tests`. The top and the document's own title have none.
    pub title: String,
    pub is_findings: bool,
    pub parent: usize,
}

impl Heading {
    pub fn new(lines: Range<usize>, level: usize, title: String) -> Self {
        let is_findings =
            title.trim_matches(|c: char| !c.is_alphanumeric()).eq_ignore_ascii_case("findings");
        Self { lines, level, title, is_findings, parent: 0 }
    }
}

/// Gives each heading its parent and its full title.
pub fn nest(headings: &mut [Heading]) {
    let has_one_top = headings.iter().filter(|heading| heading.level == 1).count() == 1;
    if let Some(first) = headings.get_mut(1).filter(|first| first.level == 1 && has_one_top) {
        first.title.clear();
    }
    let mut uses: HashMap<String, usize> = HashMap::new();
    for at in 1..headings.len() {
        let mut parent = at - 1;
        while headings[parent].level >= headings[at].level {
            parent = headings[parent].parent;
        }
        let path = cut(&headings[parent].title, MAX_PATH_CHARS);
        let heading = &mut headings[at];
        heading.parent = parent;
        if heading.title.is_empty() {
            continue;
        }
        let joint = if path.is_empty() { "" } else { " / " };
        let mut title = cut(&format!("{path}{joint}{}", heading.title), MAX_TITLE_CHARS);
        while let Some(count) = uses.get_mut(&title) {
            *count += 1;
            title = format!("{title} ({count})");
        }
        uses.insert(title.clone(), 1);
        heading.title = title;
    }
}

/// The brief and the sections. A section has the text under its heading and under those above it. Text that no
/// item stands under is for the whole plan, so it joins the brief. `is_prose` tells the lines that count.
pub fn prose(
    source: &Source,
    headings: &[Heading],
    tasks: &[FileItem],
    is_prose: &[bool],
) -> (String, Vec<Section>) {
    let mut has_items = vec![false; headings.len()];
    tasks.iter().for_each(|task| has_items[task.heading] = true);
    let mut leads_to_items = has_items.clone();
    for (at, heading) in headings.iter().enumerate().rev() {
        leads_to_items[heading.parent] |= leads_to_items[at];
    }

    let task_at: HashMap<_, _> = tasks.iter().map(|task| (task.label.start, task)).collect();
    let mut texts = vec![String::new(); headings.len()];
    let mut homes = vec![0; headings.len()];
    for (at, heading) in headings.iter().enumerate() {
        let end = headings.get(at + 1).map_or(source.len(), |next| next.lines.start);
        let text = text_of(source, heading.lines.end..end, is_prose, &task_at);
        if leads_to_items[at] && !heading.title.is_empty() {
            homes[at] = if has_items[at] { at } else { homes[heading.parent] };
            texts[at] = cut(&texts[heading.parent], MAX_INHERITED_CHARS);
            if headings[heading.parent].title.is_empty() {
                texts[at].clear();
            }
            append(&mut texts[at], &text);
        } else if !heading.is_findings || !text.is_empty() {
            homes[at] = homes[heading.parent];
            let typed: Vec<_> =
                heading.lines.clone().map(|line| source.line(line).trim()).collect();
            append(&mut texts[homes[at]], &typed.join("\n"));
            append(&mut texts[homes[at]], &text);
        }
    }
    let brief = std::mem::take(&mut texts[0]);
    let all = headings.iter().zip(texts).zip(has_items);
    let sections = all.filter(|((heading, _), has_items)| *has_items && !heading.title.is_empty());
    (
        brief,
        sections
            .map(|((heading, text), _)| Section { title: heading.title.clone(), text })
            .collect(),
    )
}

/// Text between two items says where it stands, since "Do NOT do yet" means nothing without that.
fn text_of(
    source: &Source,
    lines: Range<usize>,
    is_prose: &[bool],
    task_at: &HashMap<usize, &FileItem>,
) -> String {
    let mut text = String::new();
    let (mut is_below_item, mut needs_place) = (false, false);
    for index in lines {
        if let Some(task) = task_at.get(&index) {
            if std::mem::take(&mut needs_place) {
                text.truncate(text.trim_end().len());
                text += &format!(
                    "\n(That stands above the item \"{}\".)\n",
                    cut(&task.content, MAX_QUOTED_CHARS)
                );
            }
            is_below_item = true;
        }
        let line = source.line(index).trim_end();
        if is_prose[index] && !line.is_empty() && !LineStart::read(line).is_rule() {
            text.extend([line, "\n"]);
            needs_place = is_below_item;
        } else if !text.ends_with("\n\n") {
            text.push('\n');
        }
    }
    text.trim().to_owned()
}

fn append(text: &mut String, more: &str) {
    if !text.is_empty() && !more.is_empty() {
        *text += "\n\n";
    }
    *text += more;
}
