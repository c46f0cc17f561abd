//! The client's copy of a reply, as the rounds that made it claim their parts.

use std::borrow::Cow;

use super::Slot;
use crate::wire::{Block, Edits, Entry, Kind, Object, json, reply::BLANK_LINE};

/// The blocks of the client's copy that no round has claimed yet.
#[derive(Default)]
pub(super) struct Held<'d> {
    blocks: Vec<HeldBlock<'d>>,
}

pub(super) struct HeldBlock<'d> {
    block: Block<'d>,
    /// What is left of its text, once the start has been claimed.
    rest: Option<String>,
}

impl<'d> Held<'d> {
    pub fn new(reply: &Entry<'d>) -> Self {
        Self { blocks: reply.blocks.iter().map(|block| HeldBlock { block: *block, rest: None }).collect() }
    }

    pub fn take(&mut self, slot: &Slot) -> Option<HeldBlock<'d>> {
        self.blocks.retain(|held| !held.is_spent());
        let at = (self.blocks.iter().position(|held| slot.is(&held.block)))
            .or_else(|| self.blocks.iter().position(|held| held.block.kind == slot.kind))?;
        Some(self.blocks.remove(at))
    }

    /// Removes what the client holds of a stored part. Returns the block, if all of it went.
    pub fn remove(&mut self, slot: &Slot) -> Option<Block<'d>> {
        if let Some(at) = self.blocks.iter().position(|held| slot.is(&held.block)) {
            return Some(self.blocks.remove(at).block);
        }
        let text = Some(slot.text.trim()).filter(|text| !text.is_empty())?;
        let held = self.first_text()?;
        // Clients trim, so whitespace at the ends may be missing.
        let whole = held.text();
        let rest = whole.trim_start().strip_prefix(text)?;
        held.rest =
            Some(rest.strip_prefix(&slot.text[slot.text.trim_end().len()..]).unwrap_or(rest).to_owned());
        held.is_spent().then_some(held.block)
    }

    pub fn strip_blank_line(&mut self) {
        if let Some(held) = self.first_text()
            && let Some(rest) = held.text().strip_prefix(BLANK_LINE)
        {
            held.rest = Some(rest.to_owned());
        }
    }

    /// The text and calls that no round has claimed.
    pub fn unclaimed(&self) -> impl Iterator<Item = &HeldBlock<'d>> {
        self.blocks.iter().filter(|held| held.block.kind != Kind::Opaque && !held.is_spent())
    }

    fn first_text(&mut self) -> Option<&mut HeldBlock<'d>> {
        self.blocks.iter_mut().find(|held| held.block.kind == Kind::Text && !held.is_spent())
    }
}

impl HeldBlock<'_> {
    fn text(&self) -> Cow<'_, str> {
        self.rest.as_deref().map_or_else(|| self.block.text.text(), Cow::Borrowed)
    }

    fn is_spent(&self) -> bool {
        self.block.kind == Kind::Text && self.text().trim().is_empty()
    }

    pub fn render(&self, extra: &Object) -> (Kind, String) {
        let mut edits = Edits::default();
        if let Some(rest) = &self.rest {
            edits.replace(self.block.text, json::quote(rest));
        }
        if self.block.kind != Kind::Reference {
            extra.members().for_each(|(key, value)| edits.set(self.block.node, key, value));
        }
        (self.block.kind, edits.apply_to(self.block.node))
    }
}
