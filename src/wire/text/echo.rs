//! A recitation that the model has copied into its own text.

use super::syntax::Reading;
use crate::plan::{self, Status};

const OPENING: &str = plan::OPENING.trim_ascii();
const CLOSING: &str = plan::CLOSING.trim_ascii();

/// Text is kept back while it may be an echo, so an echo is only so long.
const MAX_BYTES: usize = 16 * 1024;

/// What `text`, which begins with `<`, turns out to be. `is_whole` says that no more of it will come.
pub(super) fn read(text: &str, is_whole: bool) -> Reading {
    let is_open_ended = !is_whole && text.len() < MAX_BYTES;
    let text = &text[..text.floor_char_boundary(MAX_BYTES)];
    let Some(body) = text.strip_prefix(OPENING) else {
        return if is_open_ended && OPENING.starts_with(text) { Reading::Undecided } else { Reading::Text };
    };
    let start = body.trim_start_matches([' ', '\r']);
    if start.is_empty() && is_open_ended {
        return Reading::Undecided;
    }
    // A sentence that names the tag is no echo.
    if !start.starts_with('\n') && Status::of_line(start).is_none() {
        return Reading::Text;
    }
    let rest = match start.split_once(CLOSING) {
        Some((inside, rest)) if !inside.contains(OPENING) => rest,
        None if is_open_ended => return Reading::Undecided,
        _ => match listing_length(start.split(OPENING).next().unwrap_or_default()) {
            0 => return Reading::Text,
            length => &start[length..],
        },
    };
    match rest.trim_start_matches(['\r', '\n']) {
        "" if is_open_ended => Reading::Undecided,
        rest => Reading::Echo(text.len() - rest.len()),
    }
}

/// An echo without its closing tag takes only the lines up to the last that reads as a listing's.
fn listing_length(body: &str) -> usize {
    let is_listed = |line: &str| {
        Status::of_line(line).is_some() || line.starts_with(['+', '(']) || plan::is_briefing_line(line)
    };
    let (mut at, mut end) = (0, 0);
    for (number, line) in body.split_inclusive('\n').enumerate() {
        if number > 0 && line.trim().is_empty() {
            break;
        }
        at += line.len();
        if is_listed(line) {
            end = at;
        }
    }
    end
}
