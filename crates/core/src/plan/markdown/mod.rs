//! todo.md: the plan as a GitHub task list, and a person's checklist as a write. See docs/todo-md.md.
//!
//! `commonmark` reads what is standard Markdown. `line` and `outline` read the lists, because CommonMark sees no
//! task in `-[ ] a`, in `• [/] a`, in an indented list or in one right under `<details>`.

mod check_lines;
mod commonmark;
mod cursor;
mod document;
mod entry;
mod error;
mod escape;
mod headings;
mod kiro;
mod label;
mod line;
mod outline;
mod pairing;
mod retelling;
mod source;
mod style;
#[cfg(test)]
mod tests;
mod update;
#[cfg(test)]
mod update_tests;

pub use self::{check_lines::CheckLines, document::PlanDocument, error::MarkdownError};
use super::{Draft, Plan, Status, Write};

/// The parser's memory grows by up to this much for each line break and punctuation mark, so those have a limit.
const BYTES_PER_MARKUP: usize = 100;
const MAX_MARKUP: usize = 1_000_000;
/// A file is copied as it is decoded, cleaned and masked.
const COPIES: usize = 3;
/// Stands where the list would, so that the prose above it is not taken for a failed checklist.
const EMPTY_PLAN: &str = "<!-- The plan is empty. -->";

impl Plan {
    /// The plan as a document of our own, in which each item has its id.
    pub fn to_markdown(&self) -> String {
        if self.items.is_empty() && self.prose.is_empty() {
            return format!("{EMPTY_PLAN}\n");
        }
        String::from_utf8_lossy(&PlanDocument::with_ids().updated_to(self)).into_owned()
    }
}

impl Write {
    /// The most memory that it takes to read these bytes. As JSON they take no more than as a checklist.
    pub fn memory_to_read(bytes: &[u8]) -> usize {
        let markup = bytes
            .iter()
            .filter(|byte| byte.is_ascii_control() || byte.is_ascii_punctuation())
            .count();
        markup.min(MAX_MARKUP) * BYTES_PER_MARKUP + bytes.len() * COPIES
    }

    /// A replace with the items of a checklist, as a flat list.
    pub fn from_markdown(bytes: &[u8]) -> Result<Self, MarkdownError> {
        let unplaced = |draft| Draft { section: None, parent: None, under: None, ..draft };
        Ok(Self::list(
            PlanDocument::read(bytes)?.drafts(usize::MAX).into_iter().map(unplaced).collect(),
        ))
    }
}

/// What goes before and after an item's text to say a status that GitHub has no box for.
fn tag(status: Status) -> (&'static str, &'static str) {
    match status {
        Status::Pending | Status::Completed => ("", ""),
        Status::InProgress => ("", " *(in progress)*"),
        Status::Blocked => ("", " *(blocked)*"),
        Status::Cancelled => ("~~", "~~"),
    }
}

fn tagged(text: &str, status: Status) -> String {
    let (opening, closing) = tag(status);
    format!("{opening}{text}{closing}")
}
