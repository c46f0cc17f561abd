//! A file as lines of text, and the way back to its bytes.

use std::{
    collections::{BTreeMap, HashMap},
    ops::Range,
};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::{
    MAX_MARKUP,
    error::{MarkdownError, MarkdownFault},
    line::LineStart,
};

#[derive(Clone, Debug, Default)]
pub struct Source {
    text: String,
    /// Without their ends.
    lines: Vec<Range<usize>>,
    /// What its byte-order mark says, if it has one.
    marked: Option<&'static Encoding>,
}

/// Changes to a source, by the index of the line.
#[derive(Default)]
pub struct LineEdits {
    /// `None` removes the line.
    replaced: HashMap<usize, Option<String>>,
    /// Above the line, in the order in which they came.
    inserted: BTreeMap<usize, Vec<String>>,
    /// The lines above this one are YAML, which needs no empty line to end an item.
    pub markdown_from: usize,
}

impl LineEdits {
    pub fn replace(&mut self, line: usize, text: String) {
        self.replaced.insert(line, Some(text));
    }

    pub fn remove(&mut self, lines: Range<usize>) {
        self.replaced.extend(lines.map(|line| (line, None)));
    }

    /// An empty line is left out at the top of the file, and below another.
    pub fn insert(&mut self, above: usize, lines: impl IntoIterator<Item = String>) {
        for line in lines {
            self.inserted.entry(above).or_default().push(line);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.replaced.is_empty() && self.inserted.is_empty()
    }
}

impl Source {
    /// It is UTF-8, unless a byte-order mark says otherwise.
    pub fn decode(bytes: &[u8]) -> Result<Self, MarkdownError> {
        let (text, _, is_malformed) = UTF_8.decode(bytes);
        let mut lines = Vec::new();
        let (mut start, mut markup) = (0, 0);
        for (at, c) in text.char_indices() {
            let ends_line = at >= start && (c == '\n' || c == '\r');
            markup += usize::from(ends_line || c.is_ascii_punctuation());
            let fault = match c {
                '\0' => MarkdownFault::NulByte,
                // An item would not be seen behind a colour code.
                '\x1b' => MarkdownFault::TerminalCode,
                char::REPLACEMENT_CHARACTER if is_malformed => MarkdownFault::NotText,
                _ if markup > MAX_MARKUP => MarkdownFault::TooMuchMarkup(MAX_MARKUP),
                '<' | '>' if at == start && is_conflict_marker(&text[at..]) => {
                    MarkdownFault::Conflict
                }
                _ if ends_line => {
                    lines.push(start..at);
                    start = at + if text[at..].starts_with("\r\n") { 2 } else { 1 };
                    continue;
                }
                _ => continue,
            };
            return Err(fault.at(lines.len() + 1));
        }
        if start < text.len() {
            lines.push(start..text.len());
        }
        let marked = Encoding::for_bom(bytes).map(|(encoding, _)| encoding);
        Ok(Self { text: text.into_owned(), lines, marked })
    }

    pub fn len(&self) -> usize {
        self.lines.len()
    }

    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }

    /// Empty past the end.
    pub fn line(&self, index: usize) -> &str {
        self.lines.get(index).map_or("", |range| &self.text[range.clone()])
    }

    /// The place just below the last line above `end` that has text.
    pub fn end_of_text(&self, end: usize) -> usize {
        (0..end).rfind(|line| !self.line(*line).trim().is_empty()).map_or(0, |line| line + 1)
    }

    fn ending(&self, index: usize) -> &str {
        let next = self.lines.get(index + 1).map_or(self.text.len(), |next| next.start);
        self.lines.get(index).map_or("", |line| &self.text[line.end..next])
    }

    /// The file's bytes. New lines end as its first one does.
    pub fn edited(&self, edits: &LineEdits) -> Vec<u8> {
        let usual = Some(self.ending(0)).filter(|ending| !ending.is_empty()).unwrap_or("\n");
        let mut lines: Vec<(&str, &str)> = Vec::with_capacity(self.len());
        let mut is_below_edit = false;
        for index in 0..=self.len() {
            let ends_blank = |lines: &[(&str, &str)]| {
                lines.last().is_none_or(|(text, _)| text.trim().is_empty())
            };
            for line in edits.inserted.get(&index).into_iter().flatten() {
                if !line.is_empty() || !ends_blank(&lines) {
                    lines.push((line, usual));
                }
                is_below_edit = true;
            }
            let text = match edits.replaced.get(&index) {
                _ if index == self.len() => break,
                Some(Some(text)) => text,
                Some(None) => {
                    is_below_edit = true;
                    continue;
                }
                None => self.line(index),
            };
            if std::mem::take(&mut is_below_edit)
                && !ends_blank(&lines)
                && index >= edits.markdown_from
                && could_join_item(text)
            {
                lines.push(("", usual));
            }
            lines.push((
                text,
                Some(self.ending(index)).filter(|ending| !ending.is_empty()).unwrap_or(usual),
            ));
        }
        if let Some(last) =
            lines.last_mut().filter(|_| !self.text.is_empty() && !self.text.ends_with(['\r', '\n']))
        {
            last.1 = "";
        }
        self.encode(lines.into_iter().flat_map(|(text, ending)| [text, ending]))
    }

    fn encode<'t>(&self, parts: impl Iterator<Item = &'t str>) -> Vec<u8> {
        let mut text = String::from(if self.marked.is_some() { "\u{feff}" } else { "" });
        text.extend(parts);
        match self.marked {
            Some(encoding) if encoding == UTF_16LE => {
                text.encode_utf16().flat_map(u16::to_le_bytes).collect()
            }
            Some(encoding) if encoding == UTF_16BE => {
                text.encode_utf16().flat_map(u16::to_be_bytes).collect()
            }
            _ => text.into_bytes(),
        }
    }
}

/// Whether the line could be read as more of an item right above it.
fn could_join_item(line: &str) -> bool {
    let line = LineStart::read(line);
    let stands_alone =
        line.body.is_empty() || line.bullet.is_some() || line.mark.is_some() || line.is_heading();
    !stands_alone && line.quote.unwrap_or(line.indent) == 0
}

fn is_conflict_marker(line: &str) -> bool {
    line.starts_with("<<<<<<< ") || line.starts_with(">>>>>>> ")
}
