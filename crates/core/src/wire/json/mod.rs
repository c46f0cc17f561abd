//! JSON that is validated once and then read by byte range, so that it can be edited without being rewritten.

mod edit;
mod object;
mod pieces;
mod scan;
mod stitcher;
mod strings;

use std::{borrow::Cow, ops::Range};

use bytes::Bytes;

use self::scan::{ESCAPED, Index, Node};
pub use self::{
    edit::{Edits, Prepared},
    object::Object,
    pieces::Pieces,
    scan::SyntaxError,
    stitcher::Stitcher,
};

/// A valid JSON text with the position of every value in it.
pub struct Document {
    text: Text,
    nodes: Vec<Node>,
    listed: usize,
}

type Str<'t> = &'t str;

self_cell::self_cell!(
    /// Bytes that are known to be UTF-8, so that no value has to be checked again.
    struct Text {
        owner: Bytes,
        #[covariant]
        dependent: Str,
    }
);

/// A value in a [`Document`], or the absence of one. Reading what is not there gives nothing, never a panic,
/// so a missing field, a `null` and a value of the wrong type all read alike.
#[derive(Clone, Copy)]
pub struct Json<'d> {
    document: &'d Document,
    index: usize,
}

const ABSENT: usize = usize::MAX;

/// A node of the index, which is held twice while the index grows.
const BYTES_PER_VALUE: usize = 32;
/// An element of a request's lists becomes an entry or a block, with its marks and its place.
const BYTES_PER_LISTED: usize = 224;

impl Document {
    pub fn parse(bytes: impl Into<Bytes>) -> Result<Self, SyntaxError> {
        Self::parse_within(bytes.into(), usize::MAX)
    }

    /// Gives up before its index takes more than `room` bytes.
    pub fn parse_within(bytes: Bytes, room: usize) -> Result<Self, SyntaxError> {
        let text = Text::try_new(bytes, |bytes| scan::as_text(bytes))?;
        let Index { nodes, listed } = scan::scan(text.borrow_owner(), room / BYTES_PER_VALUE)?;
        Ok(Self { text, nodes, listed })
    }

    pub fn root(&self) -> Json<'_> {
        Json { document: self, index: 0 }
    }

    /// The most memory, beside its text, that it takes to hold it and read it as a request.
    pub fn overhead(&self) -> usize {
        self.nodes.len() * BYTES_PER_VALUE + self.listed * BYTES_PER_LISTED
    }

    pub fn bytes(&self) -> &Bytes {
        self.text.borrow_owner()
    }

    fn text(&self) -> &str {
        self.text.borrow_dependent()
    }
}

impl<'d> Json<'d> {
    /// The member `key`. Of repeated keys the last counts, as in most parsers.
    #[inline]
    pub fn get(self, key: &str) -> Self {
        let [value] = self.pick([key]);
        value
    }

    /// Several different members, in one pass.
    #[inline]
    pub fn pick<const N: usize>(self, keys: [&str; N]) -> [Self; N] {
        let mut found = [self.absent(); N];
        let (nodes, text) = (&self.document.nodes[..], self.document.text().as_bytes());
        let (mut index, end) = self.inside(b'{');
        while index < end {
            let (name, value) = (nodes[index], Self { index: index + 1, ..self });
            let written = &text[name.start as usize + 1..name.end as usize - 1];
            let is_key = |key: &&str| match name.tag() {
                ESCAPED => Self { index, ..self }.decodes_to(key),
                _ => written == key.as_bytes(),
            };
            if let Some(at) = keys.iter().position(is_key) {
                found[at] = value;
            }
            index = nodes[value.index].after();
        }
        found
    }

    pub fn members(self) -> impl Iterator<Item = (Self, Self)> {
        let mut children = self.children(b'{');
        std::iter::from_fn(move || Some((children.next()?, children.next()?)))
    }

    pub fn items(self) -> impl Iterator<Item = Self> {
        self.children(b'[')
    }

    /// The first item of an array.
    pub fn first(self) -> Self {
        self.items().next().unwrap_or(self.absent())
    }

    /// This value if it is set, else `other`.
    pub fn or(self, other: Self) -> Self {
        if self.is_set() { self } else { other }
    }

    pub fn absent(self) -> Self {
        Self { index: ABSENT, ..self }
    }

    pub fn exists(self) -> bool {
        self.index != ABSENT
    }

    /// Present and not `null`.
    pub fn is_set(self) -> bool {
        !matches!(self.tag(), 0 | b'n')
    }

    pub fn is_object(self) -> bool {
        self.tag() == b'{'
    }

    pub fn is_array(self) -> bool {
        self.tag() == b'['
    }

    pub fn is_string(self) -> bool {
        matches!(self.tag(), b'"' | ESCAPED)
    }

    pub fn is_true(self) -> bool {
        self.tag() == b't'
    }

    pub fn is_false(self) -> bool {
        self.tag() == b'f'
    }

    /// Absent, `null`, `""`, `[]` or `{}`.
    pub fn is_blank(self) -> bool {
        match self.tag() {
            b'"' => self.span().len() == 2,
            b'[' | b'{' => self.node().after() == self.index + 1,
            _ => !self.is_set(),
        }
    }

    /// Whether this is the string `text`.
    #[inline]
    pub fn is(self, text: &str) -> bool {
        let Range { start, end } = self.span();
        match self.tag() {
            b'"' => {
                end - start == text.len() + 2
                    && self.document.text().as_bytes()[start + 1..end - 1] == *text.as_bytes()
            }
            ESCAPED => self.decodes_to(text),
            _ => false,
        }
    }

    #[cold]
    fn decodes_to(self, text: &str) -> bool {
        (text.len()..=text.len() * 6).contains(&(self.span().len() - 2)) && self.text() == text
    }

    /// The string's value; empty for anything else. A lone surrogate reads as U+FFFD.
    #[inline]
    pub fn text(self) -> Cow<'d, str> {
        let inside = || &self.document.text()[self.span().start + 1..self.span().end - 1];
        match self.tag() {
            b'"' => Cow::Borrowed(inside()),
            ESCAPED => Cow::Owned(strings::unescape(inside())),
            _ => Cow::Borrowed(""),
        }
    }

    pub fn number(self) -> Option<u64> {
        self.raw().parse().ok()
    }

    /// The value as it was written; empty if absent.
    pub fn raw(self) -> &'d str {
        &self.document.text()[self.span()]
    }

    #[inline]
    pub fn span(self) -> Range<usize> {
        self.node().start as usize..self.node().end as usize
    }

    pub fn bytes(self) -> &'d [u8] {
        &self.document.bytes()[self.span()]
    }

    #[inline]
    fn node(self) -> Node {
        self.document.nodes.get(self.index).copied().unwrap_or(Node::ABSENT)
    }

    #[inline]
    fn tag(self) -> u8 {
        self.node().tag()
    }

    /// The indices of the nodes within this one, if it begins with `opener`.
    #[inline]
    fn inside(self, opener: u8) -> (usize, usize) {
        if self.tag() == opener { (self.index + 1, self.node().after()) } else { (0, 0) }
    }

    fn children(self, opener: u8) -> impl Iterator<Item = Self> {
        let (mut index, end) = self.inside(opener);
        std::iter::from_fn(move || {
            let child = (index < end).then_some(Self { index, ..self })?;
            index = child.node().after();
            Some(child)
        })
    }
}

/// `text` as a JSON string.
pub fn quote(text: &str) -> String {
    let mut out = String::with_capacity(text.len() + text.len() / 8 + 2);
    push_quoted(text, &mut out);
    out
}

fn push_quoted(text: &str, out: &mut String) {
    out.push('"');
    strings::escape(text, out);
    out.push('"');
}

/// One JSON string of all those among `values` that are JSON strings.
pub fn concatenated<'v>(values: impl IntoIterator<Item = &'v str>) -> String {
    let insides = values.into_iter().filter_map(|value| value.strip_prefix('"')?.strip_suffix('"'));
    format!("\"{}\"", insides.collect::<String>())
}

/// An array of values that already are JSON.
pub fn array<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    let mut out = String::from("[");
    push_joined(items, &mut out);
    out + "]"
}

pub fn join<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    let mut out = String::new();
    push_joined(items, &mut out);
    out
}

fn push_joined<T: AsRef<str>>(items: impl IntoIterator<Item = T>, out: &mut String) {
    let start = out.len();
    for item in items {
        // With room for a comma and a closing bracket.
        out.reserve(item.as_ref().len() + 2);
        if out.len() > start {
            out.push(',');
        }
        *out += item.as_ref();
    }
}
