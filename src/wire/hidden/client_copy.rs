//! The client's copy of a reply, as the rounds that made it claim their parts.

use std::borrow::Cow;

use super::Slot;
use crate::wire::{Block, Edits, Entry, Kind, Object, Role, json, text::BLANK_LINE};

/// The blocks of the client's copy that no round has claimed yet.
#[derive(Default)]
pub(super) struct ClientCopy<'d> {
    blocks: Vec<CopiedBlock<'d>>,
}

pub(super) struct CopiedBlock<'d> {
    block: Block<'d>,
    /// What is left of its text, once the start has been claimed.
    rest: Option<String>,
}

impl<'d> ClientCopy<'d> {
    /// An entry that is not the model's by its role is one item of a type that we do not know.
    pub fn new(reply: &[Entry<'d>]) -> Self {
        let mut blocks = Vec::new();
        for entry in reply {
            if entry.role == Role::Assistant {
                blocks.extend(&entry.blocks);
            } else {
                blocks.push(Block { item_id: entry.node.get("id"), ..Block::new(Kind::Opaque, entry.node) });
            }
        }
        Self { blocks: blocks.into_iter().map(|block| CopiedBlock { block, rest: None }).collect() }
    }

    pub fn blocks(&self) -> impl Iterator<Item = &Block<'d>> {
        self.blocks.iter().map(|copied| &copied.block)
    }

    pub fn take(&mut self, slot: &Slot) -> Option<CopiedBlock<'d>> {
        self.blocks.retain(|copied| !copied.is_spent());
        let at = (self.blocks.iter().position(|copied| slot.is(&copied.block)))
            .or_else(|| self.blocks.iter().position(|copied| copied.block.kind == slot.kind))?;
        Some(self.blocks.remove(at))
    }

    /// Removes what the client holds of a stored part. Returns the block, if all of it went.
    pub fn remove(&mut self, slot: &Slot) -> Option<Block<'d>> {
        let by_id = self.blocks.iter().position(|copied| slot.is(&copied.block));
        if let Some(at) = by_id.or_else(|| self.first_of_type(slot)) {
            return Some(self.blocks.remove(at).block);
        }
        let text = Some(slot.text.trim()).filter(|text| !text.is_empty())?;
        let copied = self.first_text()?;
        // Clients trim, so whitespace at the ends may be missing.
        let whole = copied.text();
        let rest = whole.trim_start().strip_prefix(text)?;
        copied.rest =
            Some(rest.strip_prefix(&slot.text[slot.text.trim_end().len()..]).unwrap_or(rest).to_owned());
        copied.is_spent().then_some(copied.block)
    }

    pub fn strip_blank_line(&mut self) {
        if let Some(copied) = self.first_text()
            && let Some(rest) = copied.text().strip_prefix(BLANK_LINE)
        {
            copied.rest = Some(rest.to_owned());
        }
    }

    /// What no round has claimed. Reasoning that is not on record has no place that it would be accepted in.
    pub fn unclaimed(&self) -> impl Iterator<Item = &CopiedBlock<'d>> {
        self.blocks.iter().filter(|copied| !copied.block.is_reasoning() && !copied.is_spent())
    }

    /// Where an opaque part is, if it has no id to go by.
    fn first_of_type(&self, slot: &Slot) -> Option<usize> {
        if slot.kind != Kind::Opaque {
            return None;
        }
        let part = Object::parse(&slot.raw);
        let kind = part.get("type")?;
        self.blocks().position(|block| {
            let lacks_id = slot.item_id.is_empty() || !block.item_id.is_set();
            lacks_id && block.node.get("type").raw() == kind
        })
    }

    fn first_text(&mut self) -> Option<&mut CopiedBlock<'d>> {
        self.blocks.iter_mut().find(|copied| copied.block.kind == Kind::Text && !copied.is_spent())
    }
}

impl CopiedBlock<'_> {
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
