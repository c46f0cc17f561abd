//! A recitation that the model has copied into its own text.

use super::syntax::Reading;
use crate::plan::{self, is_listing_line};

const OPENING: &str = plan::OPENING.trim_ascii();
const CLOSING: &str = plan::CLOSING.trim_ascii();

/// Text is kept back while it may be an echo, so an echo is only so long.
const MAX_BYTES: usize = 16 * 1024;

/// Whether `text` begins with an echo. `is_whole` says that no more of it will come.
pub(super) fn read(text: &str, is_whole: bool) -> Reading {
    let is_open_ended = !is_whole && text.len() < MAX_BYTES;
    let text = &text[..text.floor_char_boundary(MAX_BYTES)];
    let Some(body) = text.strip_prefix(OPENING) else {
        return if is_open_ended && OPENING.starts_with(text) {
            Reading::Undecided
        } else {
            Reading::Text
        };
    };
    let start = body.trim_start_matches([' ', '\r']);
    if is_open_ended && start.len() < plan::DECIDING_BYTES && !start.contains('\n') {
        return Reading::Undecided;
    }
    // A sentence that names the tag is no echo.
    if !start.starts_with('\n') && !is_listing_line(start) {
        return Reading::Text;
    }
    let rest = match start.split_once(CLOSING) {
        Some((inside, rest)) if !inside.contains(OPENING) && !goes_on_to_prose(inside) => rest,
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

/// A closing tag after a new paragraph of the model's own is not the echo's.
fn goes_on_to_prose(inside: &str) -> bool {
    let mut later = inside.lines().skip(1).skip_while(|line| !line.trim().is_empty());
    later.any(|line| !line.trim().is_empty() && !is_listing_line(line))
}

/// An echo without its closing tag ends before the first line that does not read as a listing's.
fn listing_length(body: &str) -> usize {
    let listing = body.strip_prefix('\n').unwrap_or(body);
    let lines = listing.split_inclusive('\n').take_while(|line| is_listing_line(line));
    match lines.map(str::len).sum() {
        0 => 0,
        length => body.len() - listing.len() + length,
    }
}
