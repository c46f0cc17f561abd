//! Reads the text of an item. Escapes are undone and comments removed; code, emphasis and links stay as typed.

use crate::plan::Status;

/// Longer than any character's name, and bounds the search for its end.
const MAX_REFERENCE_BYTES: usize = 40;
/// Delimiters that are never closed, after which the rest is text. Each costs a search to the end.
const MAX_UNCLOSED: usize = 16;

/// What follows an item's box.
pub struct Label {
    pub content: String,
    pub id: Option<String>,
    pub status: Option<Status>,
}

enum Piece<'s> {
    Verbatim,
    Escaped(char),
    Comment(&'s str),
}

impl Label {
    pub fn read(source: &str) -> Self {
        let (mut text, mut id, mut status) = (String::new(), None, None);
        let mut take_tag = |text: &mut String| {
            if let Some((rest, tag)) = split_tag(text) {
                status = Some(tag);
                text.truncate(rest.len());
            }
        };
        for (piece, raw) in pieces(source) {
            let Piece::Comment(comment) = piece else {
                text += raw;
                continue;
            };
            text.truncate(text.trim_end().len());
            if let Some(found) = id_in(comment).filter(|_| id.is_none()) {
                id = Some(unescape(found));
                // People add words at the end of the line, after the tag and the id.
                take_tag(&mut text);
            }
        }
        take_tag(&mut text);

        let text = text.trim();
        let struck = text.strip_prefix("~~").and_then(|text| text.strip_suffix("~~"));
        let struck = struck.filter(|inner| !inner.contains("~~"));
        Self {
            content: unescape(struck.unwrap_or(text)),
            id: id.filter(|id| !id.is_empty()),
            status: struck.map(|_| Status::Cancelled).or(status),
        }
    }
}

pub fn unescape(source: &str) -> String {
    let mut out = String::new();
    for (piece, raw) in pieces(source) {
        match piece {
            Piece::Verbatim => out += raw,
            Piece::Escaped(c) => out.push(c),
            Piece::Comment(_) => {}
        }
    }
    out
}

pub fn id_in(comment: &str) -> Option<&str> {
    Some(comment.trim_start().strip_prefix("id")?.trim_start().strip_prefix(':')?.trim())
}

/// Splits `text *(blocked)*`, with any emphasis or none, into the text and the status.
pub fn split_tag(source: &str) -> Option<(&str, Status)> {
    let (text, tag) = source.trim_end().trim_end_matches(['*', '_']).strip_suffix(')')?.rsplit_once('(')?;
    let status = match tag.to_ascii_lowercase().replace(['-', '_', '\u{a0}'], " ").as_str() {
        "in progress" => Status::InProgress,
        "blocked" => Status::Blocked,
        "cancelled" | "canceled" => Status::Cancelled,
        _ => return None,
    };
    let opened = text.len() - text.trim_end_matches(['*', '_']).len();
    let closed = source.trim_end().len() - text.len() - tag.len() - "()".len();
    let text = text[..text.len() - opened].strip_suffix(char::is_whitespace)?.trim_end();
    (opened == closed && !text.is_empty()).then_some((text, status))
}

/// The `amp` of `&amp;`, given what follows the ampersand.
pub fn reference_name(rest: &str) -> Option<&str> {
    let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'#';
    let (name, after) = rest.split_at(rest.bytes().take(MAX_REFERENCE_BYTES).take_while(is_in_name).count());
    (!name.is_empty() && after.starts_with(';')).then_some(name)
}

/// Each piece of `rest`, with its source.
fn pieces(mut rest: &str) -> impl Iterator<Item = (Piece<'_>, &str)> {
    let mut unclosed = 0;
    std::iter::from_fn(move || {
        let first = rest.chars().next()?;
        let mut or_text = |found: Option<_>, opener: usize| {
            unclosed += usize::from(found.is_none());
            found.unwrap_or((Piece::Verbatim, if unclosed > MAX_UNCLOSED { rest.len() } else { opener }))
        };
        let (piece, length) = match rest.as_bytes() {
            [b'\\', next, ..] if next.is_ascii_punctuation() => (Piece::Escaped(char::from(*next)), 2),
            [b'&', ..] => reference(&rest[1..]).unwrap_or((Piece::Verbatim, 1)),
            [b'`', ..] => or_text(code_span(rest), backticks(rest)),
            [b'<', b'!', b'-', b'-', ..] => or_text(comment(rest), 1),
            _ => (Piece::Verbatim, first.len_utf8()),
        };
        let (raw, after) = rest.split_at(length);
        rest = after;
        Some((piece, raw))
    })
}

fn reference(rest: &str) -> Option<(Piece<'_>, usize)> {
    let name = reference_name(rest)?;
    let c = match name.as_bytes() {
        b"amp" => '&',
        b"lt" => '<',
        b"gt" => '>',
        b"quot" => '"',
        b"apos" => '\'',
        b"nbsp" => '\u{a0}',
        [b'#', b'x' | b'X', ..] => char::from_u32(u32::from_str_radix(&name[2..], 16).ok()?)?,
        [b'#', ..] => char::from_u32(name[1..].parse().ok()?)?,
        _ => return None,
    };
    Some((Piece::Escaped(c), name.len() + "&;".len()))
}

fn comment(source: &str) -> Option<(Piece<'_>, usize)> {
    let (inner, after) = source.strip_prefix("<!--")?.split_once("-->")?;
    Some((Piece::Comment(inner), source.len() - after.len()))
}

fn code_span(source: &str) -> Option<(Piece<'_>, usize)> {
    let opener = backticks(source);
    let mut end = opener;
    loop {
        end += source[end..].find('`')?;
        let run = backticks(&source[end..]);
        end += run;
        if run == opener {
            return Some((Piece::Verbatim, end));
        }
    }
}

fn backticks(source: &str) -> usize {
    source.bytes().take_while(|byte| *byte == b'`').count()
}
