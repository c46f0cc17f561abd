//! The content blocks of a reply: what each is, and how one is put together from its deltas.

use std::collections::HashSet;

use crate::wire::{
    Document, Finish, Json, Kind, Object, Part, Reply, Setup,
    json::{self, Stitcher},
    text::TextStream,
};

pub(super) fn kind_of(block: Json<'_>, setup: &Setup) -> Kind {
    match &*block.get("type").text() {
        "text" => Kind::Text,
        "tool_use" => setup.kind_of_call(&block.get("name").text()),
        _ => Kind::Opaque,
    }
}

pub(super) fn part(block: Json<'_>, setup: &Setup) -> Part {
    let mut part = Part { kind: kind_of(block, setup), ..Part::default() };
    match part.kind {
        Kind::Call | Kind::OurCall => {
            part.call_id = block.get("id").text().into_owned();
            part.name = block.get("name").text().into_owned();
            let input = block.get("input");
            let is_our_text = part.kind == Kind::OurCall && input.is_string();
            part.text =
                if is_our_text { input.text().into_owned() } else { input.raw().to_owned() };
            if part.kind == Kind::OurCall {
                part.extra = Object::of(block)
                    .keeping(|key, _| !matches!(key, "type" | "id" | "name" | "input"));
            }
        }
        Kind::Text => {
            part.text = block.get("text").text().into_owned();
            // A blank text block is refused in a request.
            if !part.text.trim().is_empty() {
                part.raw = block.raw().to_owned();
            }
        }
        _ => part.raw = block.raw().to_owned(),
    }
    part
}

/// Whether the upstream's own code made this call, and not the model.
pub(super) fn is_for_program(block: Json<'_>) -> bool {
    let caller = block.get("caller").get("type");
    block.get("type").is("tool_use") && caller.is_set() && !caller.is("direct")
}

/// Whether a block of a type that we do not know has the shape of a call, and nothing in the reply answers it.
/// The upstream runs its own tools (`server_…`, `mcp_…`) in the next request if not in this one.
pub(super) fn awaits_unknown_answer(reply: &Reply) -> bool {
    let blocks: Vec<_> = reply.of_kind(Kind::Opaque).map(|part| Object::parse(&part.raw)).collect();
    let answered: HashSet<_> = blocks.iter().filter_map(|block| block.get("tool_use_id")).collect();
    blocks.iter().any(|block| {
        let kind = block.get("type").unwrap_or_default();
        let is_servers = kind.starts_with("\"server_") || kind.starts_with("\"mcp_");
        let is_unanswered = block.get("id").is_some_and(|id| !answered.contains(id));
        is_unanswered && block.get("input").is_some() && !is_servers
    })
}

/// `finish`, unless the client has to answer something first.
pub(super) fn finish_given(reply: &Reply, finish: Finish) -> Finish {
    if awaits_unknown_answer(reply) { Finish::Interrupted } else { finish }
}

/// A content block being put together from its deltas.
pub(super) struct Assembly {
    pub upstream_index: Option<u64>,
    /// `None` for what the client does not get.
    pub client_index: Option<usize>,
    pub kind: Kind,
    pub text: TextStream,
    pub state: BlockState,
    /// The block as it opened, with the members that a delta gives whole.
    start: Object,
    /// Members other than `text` that arrive a little at a time.
    strings: Vec<Growing>,
    input: Growing,
    citations: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum BlockState {
    Open,
    Stopped,
    /// The upstream has taken it back, and the SDKs delete it.
    Incomplete,
}

#[derive(Default)]
struct Growing {
    key: String,
    text: String,
    stitcher: Stitcher,
}

impl Assembly {
    /// The block's opening text is for the caller to push, as is that of each delta.
    pub fn new(event: Json<'_>, kind: Kind, client_index: Option<usize>) -> Self {
        Self {
            upstream_index: event.get("index").number(),
            client_index,
            kind,
            text: TextStream::default(),
            state: BlockState::Open,
            start: Object::of(event.get("content_block")),
            strings: Vec::new(),
            input: Growing::default(),
            citations: Vec::new(),
        }
    }

    /// Whatever a delta's type, its strings add to the block's members of the same names, and its other values
    /// replace them.
    pub fn absorb(&mut self, delta: Json<'_>) {
        for (key, value) in delta.members().filter(|(_, value)| value.is_set()) {
            match &*key.text() {
                "type" => {}
                "text" if self.kind == Kind::Text => {}
                "partial_json" => self.input.push(value),
                "citation" => self.citations.push(value.raw().to_owned()),
                key if value.is_string() => self.string(key).push(value),
                key => self.start = std::mem::take(&mut self.start).with(key, value.raw()),
            }
        }
    }

    pub fn to_part(&self, setup: &Setup) -> Option<Part> {
        let mut block = self.start.clone();
        for string in &self.strings {
            block = block.with_text(&string.key, &string.text);
        }
        if self.kind == Kind::Text {
            block = block.with_text("text", &self.text.visible);
        }
        if !self.citations.is_empty() {
            block = block.with("citations", json::array(&self.citations));
        }
        // A blank input means the `{}` that the block started with.
        let input = &self.input.text;
        let has_input = !input.trim().is_empty();
        if self.kind == Kind::Opaque && has_input && Document::parse(input.clone()).is_ok() {
            block = block.with("input", input);
        }
        let mut part = part(Document::parse(block.json()).ok()?.root(), setup);
        if has_input {
            part.text.clone_from(input);
        }
        // Thinking that broke off has no signature, and would be refused in every later request.
        if self.kind == Kind::Opaque && self.state == BlockState::Open {
            part.text = std::mem::take(&mut part.raw);
        }
        Some(part)
    }

    /// A local server signs no thinking, and takes it back in any context.
    pub fn is_unsigned_thinking(&self) -> bool {
        let is_signed = self.start.get("signature").is_some_and(|it| it.len() > "null".len())
            || self.strings.iter().any(|it| it.key == "signature" && !it.text.is_empty());
        self.start.get("type") == Some("\"thinking\"") && !is_signed
    }

    fn string(&mut self, key: &str) -> &mut Growing {
        let at = self.strings.iter().position(|string| string.key == key).unwrap_or_else(|| {
            let opening = self.start.get(key).and_then(|raw| serde_json::from_str(raw).ok());
            self.strings.push(Growing {
                key: key.into(),
                text: opening.unwrap_or_default(),
                ..Growing::default()
            });
            self.strings.len() - 1
        });
        &mut self.strings[at]
    }
}

impl Growing {
    fn push(&mut self, piece: Json<'_>) {
        self.text += &self.stitcher.text(piece);
    }
}
