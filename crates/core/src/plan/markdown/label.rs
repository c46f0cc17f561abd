//! Reads the text of an item, with the id and the status that are written into it.

use super::commonmark::{Inline, id_in, pieces, unescape};
use crate::plan::Status;

/// What follows an item's box.
pub struct Label {
    pub content: String,
    pub id: Option<String>,
    pub status: Option<Status>,
}

impl Label {
    pub fn read(source: &str) -> Self {
        let mut text = String::new();
        let mut id = None;
        let mut status = None;
        let mut copied = 0;
        for piece in pieces(source) {
            let Inline::Comment { inside, range } = piece else { continue };
            text += &source[copied..range.start];
            text.truncate(text.trim_end().len());
            copied = range.end;
            if id.is_none()
                && let Some(found) = id_in(inside)
            {
                id = Some(unescape(found));
                // People add words at the end of the line, after the tag and the id.
                status = take_tag(&mut text);
            }
        }
        text += &source[copied..];
        let status = take_tag(&mut text).or(status);

        let text = text.trim();
        let struck = text.strip_prefix("~~").and_then(|text| text.strip_suffix("~~"));
        let struck = struck.filter(|inner| !inner.contains("~~"));
        Self {
            content: unescape(struck.unwrap_or(text)),
            id: id.filter(|id| !id.is_empty()),
            status: if struck.is_some() { Some(Status::Cancelled) } else { status },
        }
    }
}

fn take_tag(text: &mut String) -> Option<Status> {
    let (rest, status) = split_tag(text)?;
    text.truncate(rest.len());
    Some(status)
}

/// Splits `text *(blocked)*`, with any emphasis or none, into the text and the status.
pub fn split_tag(source: &str) -> Option<(&str, Status)> {
    let (text, tag) =
        source.trim_end().trim_end_matches(['*', '_']).strip_suffix(')')?.rsplit_once('(')?;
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
