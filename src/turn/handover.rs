//! When a reply that called only our tool has to go to the client all the same.

use super::Input;
use crate::wire::{Finish, Kind, Reply};

const MAX_REMARK_CHARS: usize = 200;

pub(super) fn ends_turn(reply: &Reply, input: &Input<'_>) -> bool {
    reply.finish == Finish::Interrupted || input.request().choices > 1 || may_act_in_text(reply, input)
}

/// A client without tools may act on the model's text. Asked again before that action has run, the model could
/// only repeat it or make up its result.
fn may_act_in_text(reply: &Reply, input: &Input<'_>) -> bool {
    !input.has_tools() && !reply.of_kind(Kind::Text).all(|part| is_mere_remark(part.text.trim()))
}

/// One short line of prose, such as "Let me plan this first." It has no markup and no label, and does not begin as
/// a command or a keyword does.
fn is_mere_remark(text: &str) -> bool {
    let words = text.trim_end_matches([':', '：']);
    let is_prose = |c: char| c.is_alphanumeric() || " ,.;!'’-—…，、。！".contains(c);
    let is_keyword = words.chars().take(2).filter(|c| c.is_uppercase()).count() == 2;
    words.chars().count() <= MAX_REMARK_CHARS
        && words.chars().all(is_prose)
        && !words.starts_with(|c: char| c.is_lowercase() || c.is_ascii_punctuation())
        && !is_keyword
}
