//! A model's note stands beside another author's, and never in its place.
//!
//! Example: a person notes "not before Friday", and a model then notes "backup done". The item's note becomes
//! "not before Friday | agent: backup done". The model's next note replaces only what follows the bar.

use super::{Item, Party};

pub(super) const SEPARATOR: &str = " | agent: ";

impl Item {
    /// The part of its note that is not `party`'s to change.
    pub(super) fn others_note(&self, party: Party) -> &str {
        let note = self.note.as_deref().unwrap_or_default();
        let (author, start) = self.provenance.last_note();
        if author == party { note.get(..start).unwrap_or(note) } else { note }
    }

    /// Its note once `party` has written `note`, and who has then written the end of that, from where.
    pub(super) fn note_after(
        &self,
        party: Party,
        note: Option<&str>,
        max_chars: usize,
    ) -> (Option<String>, Option<(Party, usize)>) {
        let (others, note) = (self.others_note(party), note.unwrap_or_default());
        // A model that sends the whole list copies the note that it was shown.
        let own = if others.is_empty() { note } else { note.strip_prefix(others).unwrap_or(note) };
        let own = own.strip_prefix(SEPARATOR).unwrap_or(own).trim();
        let is_repeated = !own.is_empty() && others.contains(own);
        if note == self.note.as_deref().unwrap_or_default() || is_repeated {
            return (self.note.clone(), self.provenance.noted_by);
        }
        let separator = if others.is_empty() { "" } else { SEPARATOR };
        let room = max_chars.saturating_sub(others.chars().count() + separator.len());
        let own: String = own.chars().take(room).collect();
        let whole =
            if own.is_empty() { others.to_owned() } else { format!("{others}{separator}{own}") };
        let is_implied =
            whole.is_empty() || (others.is_empty() && self.provenance.is_own_of(party));
        (
            Some(whole).filter(|whole| !whole.is_empty()),
            (!is_implied).then_some((party, others.len())),
        )
    }
}
