//! Builds JSON objects.

use super::{Document, Json, push_quoted, quote};

/// An object under construction, whose members keep their order and their values' bytes.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(transparent)]
pub struct Object(Vec<(String, String)>);

impl Object {
    pub fn of(object: Json<'_>) -> Self {
        Self(
            object
                .members()
                .map(|(key, value)| (key.text().into_owned(), value.raw().to_owned()))
                .collect(),
        )
    }

    /// The members of the JSON text `raw`; none if it is not an object.
    pub fn parse(raw: &str) -> Self {
        Document::parse(raw.to_owned())
            .map(|document| Self::of(document.root()))
            .unwrap_or_default()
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
        let size: usize = self.0.iter().map(|(key, value)| key.len() + value.len() + 6).sum();
        let mut out = String::with_capacity(size + 4);
        out.push('{');
        for (key, value) in &self.0 {
            if out.len() > 1 {
                out.push(',');
            }
            push_quoted(key, &mut out);
            out.push(':');
            out += value;
        }
        out + "}"
    }
}
