//! todo.md: the plan as a GitHub task list, and a person's checklist as a write. See docs/todo-md.md.
//!
//! `commonmark` reads what is standard Markdown. `line` and `outline` read the lists, because CommonMark sees no
//! task in `-[ ] a`, in `• [/] a`, in an indented list or in one right under `<details>`.

mod commonmark;
mod entry;
mod error;
mod escape;
mod kiro;
mod label;
mod line;
mod outline;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

pub use self::error::MarkdownError;
use self::error::MarkdownFault;
use super::{Item, Plan, Status, Write};

/// The parser's memory grows by up to this much for each line break and punctuation mark, so those have a limit.
const BYTES_PER_MARKUP: usize = 100;
const MAX_MARKUP: usize = 1_000_000;
/// A file is copied as it is decoded, cleaned and masked.
const COPIES: usize = 3;
/// Stands where the list would, so that the prose above it is not taken for a failed checklist.
const EMPTY_PLAN: &str = "<!-- The plan is empty. -->";

impl Plan {
    pub fn to_markdown(&self) -> String {
        if self.items.is_empty() {
            return format!("{EMPTY_PLAN}\n");
        }
        self.items.iter().map(list_item).collect()
    }
}

impl Write {
    /// The most memory that it takes to read these bytes. As JSON they take no more than as a checklist.
    pub fn memory_to_read(bytes: &[u8]) -> usize {
        let markup =
            bytes.iter().filter(|byte| byte.is_ascii_control() || byte.is_ascii_punctuation()).count();
        markup.min(MAX_MARKUP) * BYTES_PER_MARKUP + bytes.len() * COPIES
    }

    /// A replace with the items of a checklist.
    pub fn from_markdown(bytes: &[u8]) -> Result<Self, MarkdownError> {
        let mut drafts = outline::drafts(&plain_text(bytes)?)?;
        let mut ids = HashSet::new();
        for draft in &mut drafts {
            // A copied line is a new item.
            draft.id.take_if(|id| !ids.insert(id.clone()));
        }
        Ok(Self::list(drafts))
    }
}

fn list_item(item: &Item) -> String {
    let text = escape::content(&item.content);
    let label = match item.status {
        Status::Pending => format!("[ ] {text}"),
        Status::InProgress => format!("[ ] {text} *(in progress)*"),
        Status::Completed => format!("[x] {text}"),
        Status::Blocked => format!("[ ] {text} *(blocked)*"),
        Status::Cancelled => format!("[ ] ~~{text}~~"),
    };
    let mut out = format!("- {label} <!-- id: {} -->\n", escape::id(&item.id));
    for line in item.note.iter().flat_map(|note| escape::note(note)) {
        out += format!("  > {line}").trim_end();
        out.push('\n');
    }
    out
}

/// The file's text, with lines that end in LF. It is UTF-8, unless a byte-order mark says otherwise.
fn plain_text(bytes: &[u8]) -> Result<String, MarkdownError> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut number = 1;
    let mut markup = 0;
    for c in text.chars() {
        markup += usize::from(c == '\n' || c.is_ascii_punctuation());
        match c {
            '\0' => return Err(MarkdownFault::NulByte.at(number)),
            // An item would not be seen behind a colour code.
            '\x1b' => return Err(MarkdownFault::TerminalCode.at(number)),
            char::REPLACEMENT_CHARACTER if is_malformed => return Err(MarkdownFault::NotText.at(number)),
            _ if markup > MAX_MARKUP => return Err(MarkdownFault::TooMuchMarkup(MAX_MARKUP).at(number)),
            '\n' => number += 1,
            _ => {}
        }
    }
    Ok(text)
}
