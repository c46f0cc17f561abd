//! What `pulldown-cmark` reads for us: code blocks, comments, code spans, escapes and character references.
//!
//! It is given a copy in which all other markup is masked, and its offsets lead back to what was typed.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag};

/// Makes a line that begins with it plain text.
const PLAIN: &str = "x";
/// The characters whose names are decoded. Any other name, such as `&copy;`, stays as typed.
const NAMED: [&str; 6] = ["&", "<", ">", "\"", "'", "\u{a0}"];

/// Lines that hold no items, whatever they look like.
pub struct CodeOrComment {
    pub is_comment: bool,
    /// Indexes, from 0.
    pub lines: Range<usize>,
    pub is_closed: bool,
}

/// A part of one line.
pub enum Inline<'s> {
    /// With any escape undone.
    Text(String),
    Comment {
        inside: &'s str,
        range: Range<usize>,
    },
}

/// The code blocks and comments among lines that have lost their margins, so that no indentation ends one.
pub fn blocks<'s>(lines: impl Iterator<Item = &'s str>) -> Vec<CodeOrComment> {
    let mut masked = String::new();
    let mut starts = Vec::new();
    for line in lines {
        starts.push(masked.len());
        // `~~~ Phase 2 ~~~` is a title.
        let is_fence = line.starts_with('`')
            || (line.starts_with('~') && !line.trim_start_matches('~').contains('~'));
        if !is_fence && !opens_comment(line) {
            masked += PLAIN;
        }
        // Where one comment ends and the next begins, the two are one block.
        match line.rsplit_once("-->") {
            Some((_, after)) if opens_comment(after.trim_start()) => {
                masked += &line.replace("-->", "")
            }
            _ => masked += line,
        }
        masked.push('\n');
    }
    // Only a block that is never closed takes in this last line.
    masked += PLAIN;
    let line_at = |offset| starts.partition_point(|start| *start < offset);
    Parser::new(&masked)
        .into_offset_iter()
        .filter(|(event, _)| matches!(event, Event::Start(Tag::CodeBlock(_) | Tag::HtmlBlock)))
        .map(|(event, range)| CodeOrComment {
            is_comment: event == Event::Start(Tag::HtmlBlock),
            lines: line_at(range.start)..line_at(range.end),
            is_closed: range.end < masked.len(),
        })
        .collect()
}

/// A comment that holds an id does not count, since it belongs to the item above it.
pub fn opens_comment(line: &str) -> bool {
    line.strip_prefix("<!--").is_some_and(|inside| id_in(inside).is_none())
}

pub fn id_in(comment: &str) -> Option<&str> {
    Some(comment.trim_start().strip_prefix("id")?.trim_start().strip_prefix(':')?.trim())
}

/// Removes comments and undoes escapes: `2 \* *a* &lt; <!-- b -->` gives `2 * *a* < `.
pub fn unescape(line: &str) -> String {
    let text = |piece| match piece {
        Inline::Text(text) => Some(text),
        Inline::Comment { .. } => None,
    };
    pieces(line).into_iter().filter_map(text).collect()
}

pub fn pieces(line: &str) -> Vec<Inline<'_>> {
    // Emphasis, links and tags stay as typed, so that `__init__.py` and `Vec<T>` reach the model whole.
    let is_masked = |at: usize, c| "*_[]<".contains(c) && !line[at..].starts_with("<!--");
    let mut masked = PLAIN.to_owned();
    masked.extend(line.char_indices().map(|(at, c)| if is_masked(at, c) { '%' } else { c }));

    let mut pieces = Vec::new();
    for (event, found) in Parser::new(&masked).into_offset_iter() {
        let range = found.start.saturating_sub(PLAIN.len())..found.end - PLAIN.len();
        let typed = &line[range.clone()];
        pieces.push(match event {
            Event::InlineHtml(_) => {
                let inside = typed.get("<!--".len()..typed.len() - "-->".len());
                Inline::Comment { inside: inside.unwrap_or_default(), range }
            }
            Event::Text(text) if *text != masked[found] => {
                Inline::Text(referenced(typed, &text).into())
            }
            Event::Text(_) | Event::Code(_) => Inline::Text(typed.into()),
            _ => continue,
        });
    }
    pieces
}

fn referenced<'s>(reference: &'s str, decoded: &'s str) -> &'s str {
    match reference {
        // CommonMark has no NUL, but an item that holds one must read back.
        "&#0;" => "\0",
        _ if reference.starts_with("&#") || NAMED.contains(&decoded) => decoded,
        _ => reference,
    }
}
