//! One entry of a request's history, and its blocks, whatever the API.

use std::borrow::Cow;

use super::{Json, Kind, gemini, reply::is_reasoning_part};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    System,
    User,
    /// One whole reply of the model.
    Assistant,
    /// One tool result.
    Result,
    Other,
}

pub struct Entry<'d> {
    pub role: Role,
    /// The object that is this entry: a message, an item or a block.
    pub node: Json<'d>,
    /// The element of the history in which the entry ends. Absent for a top-level system prompt.
    pub last_element: Json<'d>,
    /// A string or an array of parts.
    pub content: Json<'d>,
    pub blocks: Vec<Block<'d>>,
    /// The call that a result answers.
    pub call_id: Json<'d>,
}

#[derive(Clone, Copy)]
pub struct Block<'d> {
    pub kind: Kind,
    pub node: Json<'d>,
    /// The text. A call's arguments, and a result, may be an object instead.
    pub text: Json<'d>,
    pub call_id: Json<'d>,
    pub item_id: Json<'d>,
    pub name: Json<'d>,
}

impl<'d> Entry<'d> {
    /// Whether it is a reply with items whose ids we cannot take away: references, and the server's own calls.
    pub fn has_items_tied_to_reasoning(&self) -> bool {
        let is_tied = |block: &Block<'_>| match block.kind {
            Kind::Reference => true,
            Kind::Opaque => block.item_id.is_set() && !block.is_reasoning(),
            Kind::Text | Kind::Call | Kind::OurCall => false,
        };
        self.role == Role::Assistant && self.blocks.iter().any(is_tied)
    }

    /// Whether it is a reply that Gemini has signed, on its own API or on Chat.
    pub fn is_signed(&self) -> bool {
        self.blocks.iter().any(|block| {
            let on_chat = block.node.get("extra_content").get("google").get("thought_signature");
            block.signature().is_some() || on_chat.is_set()
        })
    }

    /// An entry whose blocks are the parts of `content`.
    pub(super) fn new(role: Role, node: Json<'d>, content: Json<'d>) -> Self {
        let blocks = if content.is_string() {
            vec![Block { text: content, ..Block::new(Kind::Text, content) }]
        } else {
            content.items().map(Block::part).collect()
        };
        Self { role, node, last_element: node, content, blocks, call_id: node.absent() }
    }

    /// A system prompt that is not in the history.
    pub(super) fn preamble(content: Json<'d>) -> Option<Self> {
        content.is_set().then(|| Self::new(Role::System, content.absent(), content))
    }

    pub fn of_kind(&self, kind: Kind) -> impl DoubleEndedIterator<Item = &Block<'d>> {
        self.blocks.iter().filter(move |block| block.kind == kind)
    }

    pub fn calls(&self) -> impl DoubleEndedIterator<Item = &Block<'d>> {
        self.of_kind(Kind::Call)
    }

    /// All of its text, a block to a line.
    pub fn text(&self) -> Cow<'d, str> {
        let texts = self.of_kind(Kind::Text).map(|block| text_or_json(block.text));
        texts.reduce(|all, next| Cow::Owned(all.into_owned() + "\n" + &next)).unwrap_or_default()
    }

    /// Whether text can be added to it. Some kinds of result, such as search results, must stand alone.
    pub(super) fn takes_text(&self) -> bool {
        const MIXABLE: [&str; 5] = ["text", "image", "document", "file", "audio"];
        let mixes = |block: &Block<'_>| {
            let kind = block.node.get("type").text();
            block.kind == Kind::Text || MIXABLE.iter().any(|mixable| kind.contains(mixable))
        };
        match self.role {
            Role::User => true,
            Role::Result => !self.is_opaque() && self.blocks.iter().all(mixes),
            Role::System | Role::Assistant | Role::Other => false,
        }
    }

    /// Whether it is a result that is one block of a message, and not an element of the history.
    pub(super) fn is_result_within_message(&self) -> bool {
        self.role == Role::Result && self.node.span() != self.last_element.span()
    }

    /// Whether it is one item that we carry whole.
    fn is_opaque(&self) -> bool {
        self.blocks.first().is_some_and(|block| block.node.span() == self.node.span())
    }

    pub fn is_error(&self) -> bool {
        self.node.get("is_error").is_true() || gemini::reports_error(self.node)
    }
}

impl<'d> Block<'d> {
    pub(super) fn new(kind: Kind, node: Json<'d>) -> Self {
        let none = node.absent();
        Self { kind, node, text: none, call_id: none, item_id: none, name: none }
    }

    /// A content part: text if it has any.
    pub(super) fn part(node: Json<'d>) -> Self {
        match if node.is_string() { node } else { node.get("text") } {
            text if text.is_string() => Self { text, ..Self::new(Kind::Text, node) },
            _ => Self::new(Kind::Opaque, node),
        }
    }

    pub(super) fn is_reasoning(&self) -> bool {
        self.kind == Kind::Opaque && is_reasoning_part(self.node)
    }

    /// Gemini's signature for the thinking that led to it, as JSON.
    pub fn signature(&self) -> Option<&'d str> {
        Some(gemini::signature(self.node)).filter(|signature| signature.is_string()).map(Json::raw)
    }

    /// A call's arguments as JSON text.
    pub fn arguments(&self) -> Cow<'d, str> {
        text_or_json(self.text)
    }
}

/// Arguments and results are a string on some APIs and servers, and an object on others.
pub(super) fn text_or_json(value: Json<'_>) -> Cow<'_, str> {
    if value.is_object() { Cow::Borrowed(value.raw()) } else { value.text() }
}

impl Role {
    pub(super) fn named(role: Json<'_>) -> Self {
        match &*role.text() {
            "system" | "developer" => Self::System,
            "user" => Self::User,
            "assistant" => Self::Assistant,
            "tool" | "function" => Self::Result,
            _ => Self::Other,
        }
    }
}
