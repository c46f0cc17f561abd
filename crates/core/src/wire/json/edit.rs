//! Changes to a JSON document, as replacements of byte ranges. Every other byte stays as it came.

use std::{collections::BTreeSet, ops::Range};

use bytes::{Bytes, BytesMut};

use super::{Json, Pieces, quote, strings};

/// A shorter run of the document costs less to copy than to send as a piece of its own.
const MIN_SHARED_BYTES: usize = 8 * 1024;

/// Edits are given by the values they apply to. One that falls inside a replaced value is ignored,
/// and insertions at one place keep the order in which they were made.
#[derive(Clone, Default)]
pub struct Edits {
    /// What each replaces in the document, and where its text is in `texts`.
    replacements: Vec<(Range<usize>, Range<usize>)>,
    texts: String,
    /// Where the empty containers end that have been given an element, so that the next gets a comma.
    filled: BTreeSet<usize>,
    /// Where the containers end that have lost every element, and so count as empty.
    emptied: BTreeSet<usize>,
}

/// Where a text is in the edits that prepared it.
#[derive(Clone)]
pub struct Prepared(Range<usize>);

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
            let is_empty = container.is_blank() || self.emptied.contains(&end);
            let is_first = is_empty && self.filled.insert(end);
            self.insert(end, |texts| texts.extend([if is_first { "" } else { "," }, elements]));
        }
    }

    pub fn set(&mut self, object: Json<'_>, key: &str, json: &str) {
        match object.get(key) {
            value if value.exists() => self.replace(value, json),
            _ => self.push(object, &format!("{}:{json}", quote(key))),
        }
    }

    /// Removes members of `object`. Call it once for an object, and before any [`Self::push`] to that object.
    pub fn remove(&mut self, object: Json<'_>, keys: &[&str]) {
        let members = object.members().map(|(key, value)| {
            (key.span().start..value.span().end, !keys.iter().any(|name| key.is(name)))
        });
        self.retain_spans(object, members.collect());
    }

    /// Removes elements of `array`. Call it once for an array, and before any [`Self::push`] to that array.
    pub fn retain(&mut self, array: Json<'_>, mut keep: impl FnMut(Json<'_>) -> bool) {
        self.retain_spans(array, array.items().map(|item| (item.span(), keep(item))).collect());
    }

    /// Keeps a text that may be added to many strings, so that it is escaped only once.
    pub fn prepare(&mut self, pieces: &[&str]) -> Prepared {
        let start = self.texts.len();
        pieces.iter().for_each(|text| strings::escape(text, &mut self.texts));
        Prepared(start..self.texts.len())
    }

    pub fn append_text(&mut self, string: Json<'_>, text: &Prepared) {
        if string.is_string() {
            let end = string.span().end - 1;
            self.replacements.push((end..end, text.0.clone()));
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

    /// Like [`Self::apply`], but long runs of `source` are shared and not copied.
    pub fn apply_in_pieces(&self, source: &Bytes) -> Pieces {
        let runs: Vec<_> = self.runs(0..source.len()).collect();
        let copied_bytes = |(kept, new): &(Range<usize>, &[u8])| match kept.len() {
            ..MIN_SHARED_BYTES => kept.len() + new.len(),
            _ => new.len(),
        };
        let mut copied = BytesMut::with_capacity(runs.iter().map(copied_bytes).sum());
        let mut pieces = Pieces::default();
        for (kept, new) in runs {
            if kept.len() < MIN_SHARED_BYTES {
                copied.extend_from_slice(&source[kept]);
            } else {
                pieces.push(copied.split().freeze());
                pieces.push(source.slice(kept));
            }
            copied.extend_from_slice(new);
        }
        pieces.push(copied.freeze());
        pieces
    }

    fn apply_at(&self, source: &[u8], offset: usize) -> Vec<u8> {
        let mut out = Vec::with_capacity(source.len() + self.texts.len());
        for (kept, new) in self.runs(offset..offset + source.len()) {
            out.extend_from_slice(&source[kept.start - offset..kept.end - offset]);
            out.extend_from_slice(new);
        }
        out
    }

    /// Each run of the document that is kept, and the new text that follows it.
    fn runs(&self, within: Range<usize>) -> impl Iterator<Item = (Range<usize>, &[u8])> {
        let mut sorted = self.replacements.clone();
        sorted.sort_by_key(|(span, _)| (span.start, span.end));
        let mut done = within.start;
        sorted.into_iter().chain([(within.end..within.end, 0..0)]).filter_map(move |(span, new)| {
            (span.start >= done).then(|| {
                (std::mem::replace(&mut done, span.end)..span.start, &self.texts.as_bytes()[new])
            })
        })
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
    fn retain_spans(&mut self, container: Json<'_>, elements: Vec<(Range<usize>, bool)>) {
        let first_kept = elements.iter().position(|(_, keep)| *keep).unwrap_or(elements.len());
        if !elements.is_empty() && first_kept == elements.len() {
            self.emptied.insert(container.span().end - 1);
        }
        for (index, (span, _)) in elements.iter().enumerate().filter(|(_, (_, keep))| !keep) {
            let with_comma = match index < first_kept {
                true => {
                    span.start..elements.get(index + 1).map_or(span.end, |(next, _)| next.start)
                }
                false => elements[index - 1].0.end..span.end,
            };
            self.replace_span(with_comma, "");
        }
    }
}

#[cfg(test)]
mod tests {
    use bytes::Buf;
    use proptest::prelude::*;

    use super::*;
    use crate::wire::json::Document;

    #[test]
    fn an_array_that_lost_every_element_takes_new_ones() {
        let document = Document::parse("[1,2]").unwrap();
        let mut edits = Edits::default();
        edits.retain(document.root(), |_| false);
        edits.push(document.root(), "3");
        edits.push(document.root(), "4");
        assert_eq!(edits.apply(document.bytes()), "[3,4]");
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn pieces_read_as_the_whole_however_they_are_consumed(
            spans in prop::collection::vec((0..50_000usize, 0..3usize, "[A-Z]{0,3}"), 0..8),
            step in 500..20_000usize,
        ) {
            let source: Bytes = (0..50_002).map(|at| b'a' + (at % 23) as u8).collect();
            let mut edits = Edits::default();
            spans.iter().for_each(|(start, length, new)| edits.replace_span(*start..start + length, new));
            let (whole, mut pieces) = (edits.apply(&source), edits.apply_in_pieces(&source));
            for at in (0..whole.len()).step_by(step) {
                prop_assert!(pieces.clone().joined() == whole[at..]);
                pieces.advance(step.min(whole.len() - at));
            }
            prop_assert!(!pieces.has_remaining() && pieces.chunk().is_empty());
        }
    }
}
