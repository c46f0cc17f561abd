//! One event of a stream, whatever its framing.

use bytes::Bytes;

use crate::wire::json::{Document, Edits};

#[derive(Clone, Debug, Default)]
pub struct StreamEvent {
    pub(super) name: Option<Bytes>,
    /// `None` for a comment or a stray line end.
    pub(super) data: Option<Bytes>,
    /// The bytes that it came in, until it is edited.
    pub(super) frame: Option<Bytes>,
    pub(super) is_bare: bool,
}

impl StreamEvent {
    pub fn new(name: Option<&'static str>, data: String) -> Self {
        Self { name: name.map(Bytes::from), data: Some(data.into()), ..Self::default() }
    }

    /// Among server-sent events, this is written with no `data:` before it. That is how Gemini ends a stream that fails.
    pub fn bare(self) -> Self {
        Self { is_bare: true, frame: None, ..self }
    }

    pub fn is_bare(&self) -> bool {
        self.is_bare
    }

    pub fn holds_error(&self) -> bool {
        self.document().is_some_and(|document| document.root().get("error").is_set())
    }

    /// Blank lines, which mean nothing between events or between the elements of an array.
    pub fn blank() -> Self {
        Self::default()
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.name.as_deref() == Some(name.as_bytes())
    }

    pub fn is_end_marker(&self) -> bool {
        self.data.as_ref().is_some_and(|data| data.trim_ascii() == b"[DONE]")
    }

    pub fn document(&self) -> Option<Document> {
        Document::parse(self.data.clone()?).ok()
    }

    pub fn mentions(&self, text: &str) -> bool {
        self.data.as_ref().is_some_and(|data| memchr::memmem::find(data, text.as_bytes()).is_some())
    }

    pub fn size(&self) -> usize {
        self.frame.as_ref().or(self.data.as_ref()).map_or(0, Bytes::len)
    }

    /// This event with `edits` made to its data.
    pub fn edited(self, edits: &Edits) -> Self {
        match &self.data {
            Some(data) if !edits.is_empty() => {
                Self { data: Some(edits.apply(data)), frame: None, ..self }
            }
            _ => self,
        }
    }
}
