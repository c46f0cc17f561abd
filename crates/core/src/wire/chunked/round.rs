//! What has come of one round.

use crate::wire::{
    Block, Finish, Kind, Object, Part, Reply, Setup,
    json::{self, Stitcher},
    text::TextStream,
};

#[derive(Default)]
pub(super) struct ChunkRound {
    pub parts: Vec<Part>,
    pub text: TextStream,
    /// How much of the text is in `parts` already.
    text_taken: usize,
    pub thinking: String,
    pub thinking_stitcher: Stitcher,
    pub relayed_calls: usize,
}

impl ChunkRound {
    /// Whether the client has got any text or reasoning.
    pub fn says_anything(&self) -> bool {
        !self.text.visible.is_empty() || !self.thinking.is_empty()
    }

    /// Makes a part of the text since the last one. A seal stays on the very text that it came with.
    pub fn end_text_part(&mut self, seal: Object, render: impl Fn(&str) -> String) {
        let text = self.text.visible[self.text_taken..].to_owned();
        self.text_taken = self.text.visible.len();
        if !text.is_empty() {
            let raw = match render(&text) {
                plain if seal.is_empty() => plain,
                plain => Object::parse(&plain).with_all(&seal).json(),
            };
            self.parts.push(Part { kind: Kind::Text, text, raw, extra: seal, ..Part::default() });
        }
    }

    /// Says whose call it is.
    pub fn add_call(&mut self, call: &Block<'_>, seal: Object, setup: &Setup) -> Kind {
        let name = call.name.text().into_owned();
        let kind = setup.kind_of_call(&name);
        self.relayed_calls += usize::from(kind == Kind::Call);
        let (call_id, text) = (call.call_id.text().into_owned(), call.arguments().into_owned());
        self.parts.push(Part { kind, name, call_id, text, extra: seal, ..Part::default() });
        kind
    }

    pub fn take_reply(&mut self, finish: Finish) -> Reply {
        let mut parts = std::mem::take(&mut self.parts);
        parts.extend(self.text.take_calls());
        let mut fields = Object::default();
        if !self.thinking.is_empty() {
            fields = fields.with("thinking", json::quote(&self.thinking));
        }
        Reply { parts, fields, finish, ..Reply::default() }
    }
}
