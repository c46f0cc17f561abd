//! Changes to a JSON document, as replacements of byte ranges. Every other byte stays as it came.

use std::ops::Range;

use bytes::Bytes;

use super::{
    json::{Json, quote},
    strings,
};

/// Edits are given by the values they apply to. One that falls inside a replaced value is ignored,
/// and insertions at one place keep the order in which they were made.
#[derive(Clone, Default)]
pub struct Edits {
    /// What each replaces in the document, and where its text is in `texts`.
    replacements: Vec<(Range<usize>, Range<usize>)>,
    texts: String,
    /// Where the empty containers end that have been given an element, so that the next gets a comma.
    filled: Vec<usize>,
}

impl Edits {
    pub fn is_empty(&self) -> bool {
        self.replacements.is_empty()
    }

    /// Does nothing if `value` is absent or already reads `json`.
    pub fn replace(&mut self, value: Json<'_>, json: impl AsRef<str>) {
        if value.exists() && value.bytes() != json.as_ref().as_bytes() {
            self.replace_span(value.span(), json);
        }
    }

    pub fn replace_span(&mut self, span: Range<usize>, json: impl AsRef<str>) {
        self.add(span, |texts| *texts += json.as_ref());
    }

    /// Inserts elements ahead of the array element `item`.
    pub fn insert_before(&mut self, item: Json<'_>, elements: &str) {
        self.insert(item.span().start, |texts| texts.extend([elements, ","]));
    }

    pub fn insert_after(&mut self, item: Json<'_>, elements: &str) {
        self.insert(item.span().end, |texts| texts.extend([",", elements]));
    }

    /// Adds elements at the end of an array, or members at the end of an object.
    pub fn push(&mut self, container: Json<'_>, elements: &str) {
        if container.is_array() || container.is_object() {
            let end = container.span().end - 1;
            let is_first = container.is_blank() && !self.filled.contains(&end);
            if is_first {
                self.filled.push(end);
            }
            self.insert(end, |texts| texts.extend([if is_first { "" } else { "," }, elements]));
        }
    }

    pub fn set(&mut self, object: Json<'_>, key: &str, json: &str) {
        match object.get(key) {
            value if value.exists() => self.replace(value, json),
            _ => self.push(object, &format!("{}:{json}", quote(key))),
        }
    }

    /// Removes members of `object`. Call it once for an object, and add no member to that object.
    pub fn remove(&mut self, object: Json<'_>, keys: &[&str]) {
        let members = object
            .members()
            .map(|(key, value)| (key.span().start..value.span().end, !keys.iter().any(|name| key.is(name))));
        self.retain_spans(members.collect());
    }

    /// Removes elements of `array`, on the same terms as [`Self::remove`].
    pub fn retain(&mut self, array: Json<'_>, mut keep: impl FnMut(Json<'_>) -> bool) {
        self.retain_spans(array.items().map(|item| (item.span(), keep(item))).collect());
    }

    pub fn append_text(&mut self, string: Json<'_>, pieces: &[&str]) {
        if string.is_string() {
            self.insert(string.span().end - 1, |texts| {
                pieces.iter().for_each(|text| strings::escape(text, texts))
            });
        }
    }

    pub fn prepend_text(&mut self, string: Json<'_>, text: &str) {
        if string.is_string() {
            self.insert(string.span().start + 1, |texts| strings::escape(text, texts));
        }
    }

    pub fn apply(&self, source: &Bytes) -> Bytes {
        if self.is_empty() {
            return source.clone();
        }
        self.apply_at(source, 0).into()
    }

    /// The text of `value` with the edits, which must all lie within it.
    pub fn apply_to(&self, value: Json<'_>) -> String {
        if self.is_empty() {
            return value.raw().to_owned();
        }
        // Edits begin and end on ASCII and insert strings.
        String::from_utf8(self.apply_at(value.bytes(), value.span().start)).unwrap_or_default()
    }

    fn apply_at(&self, source: &[u8], offset: usize) -> Vec<u8> {
        let mut sorted: Vec<_> = self.replacements.iter().collect();
        sorted.sort_by_key(|(span, _)| (span.start, span.end));
        let mut out = Vec::with_capacity(source.len() + self.texts.len());
        let mut done = offset;
        for (span, new) in sorted {
            if span.start >= done {
                out.extend_from_slice(&source[done - offset..span.start - offset]);
                out.extend_from_slice(&self.texts.as_bytes()[new.clone()]);
                done = span.end;
            }
        }
        out.extend_from_slice(&source[done - offset..]);
        out
    }

    fn insert(&mut self, at: usize, write: impl FnOnce(&mut String)) {
        self.add(at..at, write);
    }

    fn add(&mut self, span: Range<usize>, write: impl FnOnce(&mut String)) {
        let start = self.texts.len();
        write(&mut self.texts);
        self.replacements.push((span, start..self.texts.len()));
    }

    /// A removed element takes the comma before it, or the one after it if nothing is kept before it.
    fn retain_spans(&mut self, elements: Vec<(Range<usize>, bool)>) {
        let first_kept = elements.iter().position(|(_, keep)| *keep).unwrap_or(elements.len());
        for (index, (span, _)) in elements.iter().enumerate().filter(|(_, (_, keep))| !keep) {
            let with_comma = match index < first_kept {
                true => span.start..elements.get(index + 1).map_or(span.end, |(next, _)| next.start),
                false => elements[index - 1].0.end..span.end,
            };
            self.replace_span(with_comma, "");
        }
    }
}
