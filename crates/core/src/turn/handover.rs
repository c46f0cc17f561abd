//! When a reply that called only our tool has to go to the client all the same.

use super::Input;
use crate::wire::{Finish, Kind, Reply};

const MAX_REMARK_CHARS: usize = 200;

pub(super) fn ends_turn(reply: &Reply, input: &Input<'_>) -> bool {
    reply.finish == Finish::Interrupted
        || input.request().choices > 1
        || may_act_in_text(reply, input)
}

/// A client without tools may act on the model's text. Asked again before that action has run, the model could
/// only repeat it or make up its result.
fn may_act_in_text(reply: &Reply, input: &Input<'_>) -> bool {
    !input.has_tools() && !reply.of_kind(Kind::Text).all(|part| is_mere_remark(part.text.trim()))
}

/// One short line of prose, such as "Let me plan this first." It has no markup and no label, and does not begin as
/// a command or a keyword does. A whole sentence may name a file.
fn is_mere_remark(text: &str) -> bool {
    let words = text.trim_end_matches([':', '：']);
    let is_sentence = text.ends_with(['.', '!', '。', '！', ':', '：']);
    let is_of_a_path = |c: char| is_sentence && "/_".contains(c);
    let is_prose =
        |c: char| c.is_alphanumeric() || " ,.;!'’-—…，、。！".contains(c) || is_of_a_path(c);
    let is_keyword = words.chars().take(2).filter(|c| c.is_uppercase()).count() == 2;
    words.chars().count() <= MAX_REMARK_CHARS
        && words.chars().all(is_prose)
        && !words.starts_with(|c: char| c.is_lowercase() || c.is_ascii_punctuation())
        && !is_keyword
}

#[cfg(test)]
mod tests {
    use super::is_mere_remark;

    #[test]
    fn a_sentence_that_names_a_file_is_a_remark_and_a_command_is_not() {
        assert!(is_mere_remark("The reader in src/load_rows.py keeps amounts as floats."));
        for action in
            ["cat src/load_rows.py", "Read src/load_rows.py", "READ src/.", "Action: read src/."]
        {
            assert!(!is_mere_remark(action), "{action}");
        }
    }
}
