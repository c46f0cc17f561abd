//! Puts a blank line between the texts of different rounds.

use crate::wire::{Edits, Json, json};

pub const BLANK_LINE: &str = "\n\n";

#[derive(Default)]
pub struct Joiner {
    has_passed_text: bool,
    owed: bool,
    /// The length of all the blank lines so far.
    pub added: usize,
}

impl Joiner {
    /// Call with each string of text on its way to the client. Says whether it got the blank line.
    pub fn pass(&mut self, text: Json<'_>, edits: &mut Edits) -> bool {
        if !text.is_string() || text.is_blank() {
            return false;
        }
        self.has_passed_text = self.has_passed_text || !text.text().trim().is_empty();
        if self.owed {
            edits.prepend_text(text, BLANK_LINE);
            self.added += BLANK_LINE.len();
        }
        std::mem::take(&mut self.owed)
    }

    /// The same, for a string in whose place the client may get `changed`.
    pub fn pass_as(&mut self, text: Json<'_>, changed: Option<&str>, edits: &mut Edits) -> bool {
        let Some(changed) = changed else { return self.pass(text, edits) };
        let joined = self.join(changed);
        edits.replace(text, json::quote(&joined));
        joined.len() > changed.len()
    }

    /// `text`, after the blank line if that is owed.
    pub fn join(&mut self, text: &str) -> String {
        self.has_passed_text = self.has_passed_text || !text.trim().is_empty();
        if !text.is_empty() && std::mem::take(&mut self.owed) {
            self.added += BLANK_LINE.len();
            return format!("{BLANK_LINE}{text}");
        }
        text.to_owned()
    }

    pub fn next_round(&mut self) {
        self.owed = self.has_passed_text;
    }
}
