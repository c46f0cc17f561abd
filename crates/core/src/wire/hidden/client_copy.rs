//! The client's copy of a reply, as the rounds that made it take their parts.

use std::{borrow::Cow, collections::VecDeque};

use super::Slot;
use crate::wire::{
    Block, Document, Edits, Entry, Facts, Kind, Object, Role, gemini, json, reply::type_of,
    text::BLANK_LINE,
};

/// Parts are taken in their order, which clients mostly keep. So one is looked for only among so many.
const LOOKAHEAD: usize = 256;

/// The blocks of the client's copy that no round has taken yet.
#[derive(Default)]
pub(super) struct ClientCopy<'d> {
    blocks: VecDeque<CopiedBlock<'d>>,
}

pub(super) struct CopiedBlock<'d> {
    block: Block<'d>,
    /// Its text, once the start has been taken or further pieces have been joined to it.
    rest: Option<String>,
    /// An earlier round has taken its start, and with it any signature that it bears.
    is_cut: bool,
    /// It is a piece of a text, so even whitespace is something.
    is_piece: bool,
}

impl<'d> ClientCopy<'d> {
    /// An entry that is not the model's by its role is one item of a type that we do not know.
    pub fn new(reply: &[Entry<'d>], facts: &Facts) -> Self {
        let mut blocks = Vec::new();
        for entry in reply {
            if entry.role == Role::Assistant {
                blocks.extend(&entry.blocks);
            } else {
                blocks.push(Block {
                    item_id: entry.node.get("id"),
                    ..Block::new(Kind::Opaque, entry.node)
                });
            }
        }
        let mut copy = Self::default();
        for block in blocks {
            match copy.blocks.back_mut() {
                Some(last)
                    if facts.replies_come_back_in_pieces
                        && is_plain_text(&last.block)
                        && is_plain_text(&block) =>
                {
                    let start = last.block.text;
                    *last.rest.get_or_insert_with(|| start.text().into_owned()) +=
                        &block.text.text();
                }
                _ => copy.blocks.push_back(CopiedBlock {
                    block,
                    rest: None,
                    is_cut: false,
                    is_piece: facts.replies_come_back_in_pieces,
                }),
            }
        }
        copy
    }

    pub fn blocks(&self) -> impl Iterator<Item = &Block<'d>> {
        self.blocks.iter().map(|copied| &copied.block)
    }

    pub fn take(&mut self, slot: &Slot) -> Option<CopiedBlock<'d>> {
        while self.blocks.pop_front_if(|copied| copied.is_spent()).is_some() {}
        let by_id = self.position(|copied| slot.is(&copied.block) && !copied.is_spent());
        let at = by_id.or_else(|| {
            self.position(|copied| copied.block.kind == slot.kind && !copied.is_spent())
        })?;
        self.blocks.remove(at)
    }

    /// Removes what the client holds of a stored part. Returns the block, if all of it went.
    pub fn remove(&mut self, slot: &Slot) -> Option<Block<'d>> {
        let by_id = self.position(|copied| slot.is(&copied.block));
        if let Some(at) = by_id.or_else(|| self.first_of_type(slot)) {
            return Some(self.blocks.remove(at)?.block);
        }
        let copied = self.first_text().filter(|_| !slot.text.is_empty())?;
        let whole = copied.text();
        let as_sent = whole.strip_prefix(&slot.text).filter(|_| copied.is_piece);
        copied.rest = Some(as_sent.or_else(|| after_trimmed(&whole, &slot.text))?.to_owned());
        copied.is_cut = true;
        copied.is_spent().then_some(copied.block)
    }

    pub fn strip_blank_line(&mut self) {
        if let Some(copied) = self.first_text()
            && let Some(rest) = copied.text().strip_prefix(BLANK_LINE)
        {
            copied.rest = Some(rest.to_owned());
        }
    }

    /// What no round has taken. Reasoning that is not on record has no place that it would be accepted in.
    pub fn untaken(&self) -> impl Iterator<Item = &CopiedBlock<'d>> {
        self.blocks.iter().filter(|copied| !copied.block.is_reasoning() && !copied.is_spent())
    }

    /// Where an opaque part is, if it has no id to go by.
    fn first_of_type(&self, slot: &Slot) -> Option<usize> {
        if slot.kind != Kind::Opaque {
            return None;
        }
        let part = Document::parse(slot.raw.clone()).ok()?;
        let kind = Some(type_of(part.root())).filter(|kind| !kind.is_empty())?;
        self.position(|CopiedBlock { block, .. }| {
            let lacks_id = slot.item_id.is_empty() || !block.item_id.is_set();
            lacks_id && type_of(block.node) == kind
        })
    }

    fn first_text(&mut self) -> Option<&mut CopiedBlock<'d>> {
        let at = self.position(|copied| copied.block.kind == Kind::Text && !copied.is_spent())?;
        self.blocks.get_mut(at)
    }

    fn position(&self, is_wanted: impl Fn(&CopiedBlock<'d>) -> bool) -> Option<usize> {
        self.blocks.iter().take(LOOKAHEAD).position(is_wanted)
    }
}

impl CopiedBlock<'_> {
    fn text(&self) -> Cow<'_, str> {
        self.rest.as_deref().map_or_else(|| self.block.text.text(), Cow::Borrowed)
    }

    fn is_spent(&self) -> bool {
        let text = || self.text();
        self.block.kind == Kind::Text
            && if self.is_piece { text().is_empty() } else { text().trim().is_empty() }
    }

    pub fn render(&self, extra: &Object) -> (Kind, String) {
        if self.is_cut && gemini::is_signed(self.block.node) {
            return (
                Kind::Text,
                Object::default().with_text("text", &self.text()).with_all(extra).json(),
            );
        }
        let mut edits = Edits::default();
        if let Some(rest) = &self.rest {
            edits.replace(self.block.text, json::quote(rest));
        }
        if self.block.kind != Kind::Reference {
            // The client may have kept a signature under its other spelling.
            let missing =
                extra.members().filter(|(key, _)| !gemini::has_respelled(self.block.node, key));
            missing.for_each(|(key, value)| edits.set(self.block.node, key, value));
        }
        (self.block.kind, edits.apply_to(self.block.node))
    }
}

/// Whether it is text that may be joined to its neighbours.
fn is_plain_text(block: &Block<'_>) -> bool {
    block.kind == Kind::Text && !gemini::is_signed(block.node)
}

/// What follows `start` in `whole`. Clients trim, so whitespace at the ends may be missing.
fn after_trimmed<'t>(whole: &'t str, start: &str) -> Option<&'t str> {
    let words = Some(start.trim()).filter(|words| !words.is_empty())?;
    let rest = whole.trim_start().strip_prefix(words)?;
    Some(rest.strip_prefix(&start[start.trim_end().len()..]).unwrap_or(rest))
}
