//! JSON that is validated once and then read by byte range, so that it can be edited without being rewritten.

use std::{borrow::Cow, ops::Range};

use bytes::Bytes;

pub use super::scan::SyntaxError;
use super::scan::{self, Node};

/// A valid JSON text with the position of every value in it.
pub struct Document {
    bytes: Bytes,
    nodes: Vec<Node>,
}

/// A value in a [`Document`], or the absence of one. Reading what is not there gives nothing, never a panic,
/// so a missing field, a `null` and a value of the wrong type all read alike.
#[derive(Clone, Copy)]
pub struct Json<'d> {
    document: &'d Document,
    index: usize,
}

const ABSENT: usize = usize::MAX;

impl Document {
    pub fn parse(bytes: impl Into<Bytes>) -> Result<Self, SyntaxError> {
        let bytes = bytes.into();
        let nodes = scan::scan(&bytes)?;
        Ok(Self { bytes, nodes })
    }

    pub fn root(&self) -> Json<'_> {
        Json { document: self, index: 0 }
    }

    /// How many values and keys it has.
    pub fn values(&self) -> usize {
        self.nodes.len()
    }

    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }
}

impl<'d> Json<'d> {
    /// The member `key`. Of repeated keys the last counts, as in most parsers.
    pub fn get(self, key: &str) -> Self {
        let found = self.members().filter(|(name, _)| name.is(key)).last();
        found.map_or(self.absent(), |(_, value)| value)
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
        self.exists() && self.opener() != b'n'
    }

    pub fn is_object(self) -> bool {
        self.opener() == b'{'
    }

    pub fn is_array(self) -> bool {
        self.opener() == b'['
    }

    pub fn is_string(self) -> bool {
        self.opener() == b'"'
    }

    pub fn is_true(self) -> bool {
        self.opener() == b't'
    }

    pub fn is_false(self) -> bool {
        self.opener() == b'f'
    }

    /// Absent, `null`, `""`, `[]` or `{}`.
    pub fn is_blank(self) -> bool {
        match self.opener() {
            b'"' => self.bytes().len() == 2,
            opener @ (b'[' | b'{') => self.children(opener).next().is_none(),
            _ => !self.is_set(),
        }
    }

    /// Whether this is the string `text`, which itself must need no escape.
    pub fn is(self, text: &str) -> bool {
        match self.bytes() {
            [b'"', inner @ .., b'"'] if inner.len() == text.len() => inner == text.as_bytes(),
            [b'"', inner @ .., b'"'] => {
                (text.len()..=text.len() * 6).contains(&inner.len())
                    && inner.contains(&b'\\')
                    && self.text() == text
            }
            _ => false,
        }
    }

    /// The string's value; empty for anything else. A lone surrogate reads as U+FFFD.
    pub fn text(self) -> Cow<'d, str> {
        match self.raw().strip_prefix('"').and_then(|raw| raw.strip_suffix('"')) {
            Some(inner) => scan::unescape(inner),
            None => Cow::Borrowed(""),
        }
    }

    pub fn number(self) -> Option<u64> {
        self.raw().parse().ok()
    }

    /// The value as it was written; empty if absent.
    pub fn raw(self) -> &'d str {
        // The document is valid UTF-8 and values start and end on ASCII.
        simdutf8::basic::from_utf8(self.bytes()).unwrap_or_default()
    }

    pub fn span(self) -> Range<usize> {
        self.document.nodes.get(self.index).map_or(0..0, |node| node.start as usize..node.end as usize)
    }

    fn bytes(self) -> &'d [u8] {
        &self.document.bytes[self.span()]
    }

    fn opener(self) -> u8 {
        self.bytes().first().copied().unwrap_or(0)
    }

    fn children(self, opener: u8) -> impl Iterator<Item = Self> {
        let nodes = &self.document.nodes;
        let (mut index, end) = match self.opener() == opener {
            true => (self.index + 1, nodes[self.index].after as usize),
            false => (0, 0),
        };
        std::iter::from_fn(move || {
            let child = (index < end).then_some(Self { index, ..self })?;
            index = nodes[index].after as usize;
            Some(child)
        })
    }
}

/// `text` as a JSON string.
pub fn quote(text: &str) -> String {
    // Writing a string to memory cannot fail.
    serde_json::to_string(text).unwrap_or_default()
}

/// An array of values that already are JSON.
pub fn array<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    format!("[{}]", join(items))
}

pub fn join<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    let mut out = String::new();
    for item in items {
        if !out.is_empty() {
            out.push(',');
        }
        out += item.as_ref();
    }
    out
}

/// An object under construction, whose members keep their order and their values' bytes.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(transparent)]
pub struct Object(Vec<(String, String)>);

impl Object {
    pub fn of(object: Json<'_>) -> Self {
        Self(object.members().map(|(key, value)| (key.text().into_owned(), value.raw().to_owned())).collect())
    }

    /// The members of the JSON text `raw`; none if it is not an object.
    pub fn parse(raw: &str) -> Self {
        Document::parse(raw.to_owned()).map(|document| Self::of(document.root())).unwrap_or_default()
    }

    /// Sets `key` to the JSON text `value`.
    pub fn with(mut self, key: &str, value: impl Into<String>) -> Self {
        match self.0.iter_mut().rfind(|(name, _)| name == key) {
            Some((_, old)) => *old = value.into(),
            None => self.0.push((key.to_owned(), value.into())),
        }
        self
    }

    pub fn with_text(self, key: &str, text: &str) -> Self {
        self.with(key, quote(text))
    }

    pub fn with_all(self, other: &Self) -> Self {
        other.0.iter().fold(self, |object, (key, value)| object.with(key, value))
    }

    pub fn keeping(mut self, keep: impl Fn(&str, &str) -> bool) -> Self {
        self.0.retain(|(key, value)| keep(key, value));
        self
    }

    pub fn without(self, key: &str) -> Self {
        self.keeping(|name, _| name != key)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().rfind(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    pub fn members(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn json(&self) -> String {
        format!("{{{}}}", join(self.0.iter().map(|(key, value)| format!("{}:{value}", quote(key)))))
    }
}
