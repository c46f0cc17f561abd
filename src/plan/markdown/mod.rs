//! todo.md: the plan as a GitHub task list, and a person's checklist as a write. See docs/todo-md.md.
//!
//! Reading is more lenient than CommonMark, which sees no task in `-[ ] a`, in an indented list or in one
//! right under `<details>`, and which does not keep the source of `__init__.py`.

mod encoding;
mod entry;
mod escape;
mod inline;
mod line;
mod outline;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use super::{Item, Plan, Status, Write};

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
    /// A replace with the items of a checklist. The error is worded for a person.
    pub fn from_markdown(bytes: &[u8]) -> Result<Self, String> {
        let mut drafts = outline::drafts(&encoding::decode(bytes)?)?;
        let mut ids = HashSet::new();
        for draft in &mut drafts {
            // A copied line is a new item.
            draft.id.take_if(|id| !ids.insert(id.clone()));
        }
        Ok(Self { drafts, merge: false })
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

fn at_line(number: usize, fault: &str) -> String {
    format!("line {number}: {fault}")
}
