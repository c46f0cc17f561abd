//! Splits text into the words that tiktoken merges one at a time.
//!
//! Its pattern needs a backtracking engine, which takes ten times as long as all the rest of counting. So the pattern
//! is also written out here for ASCII, and the engine gets only the words that have, or are next to, anything else.

use std::sync::LazyLock;

use fancy_regex::Regex;
use tiktoken_rs::O200K_BASE_PAT_STR;

const CONTRACTIONS: [&[u8]; 7] = [b"'s", b"'t", b"'re", b"'ve", b"'m", b"'ll", b"'d"];

static PATTERN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(O200K_BASE_PAT_STR).expect("tiktoken's pattern is valid"));

/// `"It's 1024 BYTES!"` is `"It's"`, `" "`, `"102"`, `"4"`, `" BYTES"` and `"!"`.
pub(super) fn of(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let by_pattern = || Some(PATTERN.find(text).ok()??.end());
        let end = (!text.is_empty()).then(|| end_in_ascii(text.as_bytes()).or_else(by_pattern))?;
        let word;
        (word, text) = text.split_at(end.unwrap_or(text.len()));
        Some(word)
    })
}

/// Where the first word ends. `None` if that depends on a character beyond ASCII.
fn end_in_ascii(text: &[u8]) -> Option<usize> {
    let first = *text.first().filter(|first| first.is_ascii())?;
    if first.is_ascii_digit() {
        return end_of_run(&text[..text.len().min(3)], 0, u8::is_ascii_digit);
    }

    let start = usize::from(!first.is_ascii_alphabetic() && !is_break(&first));
    let capitals = end_of_run(text, start, u8::is_ascii_uppercase)?;
    let letters = end_of_run(text, capitals, u8::is_ascii_lowercase)?;
    if letters > start {
        let rest = &text[letters..text.len().min(letters + 3)];
        if !rest.starts_with(b"'") {
            return Some(letters);
        }
        let follows =
            |it: &&[u8]| rest.get(..it.len()).is_some_and(|at| at.eq_ignore_ascii_case(it));
        let contraction = CONTRACTIONS.into_iter().find(follows).unwrap_or_default();
        return rest.is_ascii().then_some(letters + contraction.len());
    }

    let start = usize::from(first == b' ');
    let signs = end_of_run(text, start, |byte| !byte.is_ascii_alphanumeric() && !is_space(byte))?;
    if signs > start {
        return end_of_run(text, signs, |byte| is_break(byte) || *byte == b'/');
    }

    let spaces = end_of_run(text, 0, is_space)?;
    Some(match text[..spaces].iter().rposition(is_break) {
        Some(last_break) => last_break + 1,
        // The last space goes with the next word.
        None if spaces > 1 && spaces < text.len() => spaces - 1,
        None => spaces,
    })
}

/// `None` if it meets a character beyond ASCII.
fn end_of_run(text: &[u8], start: usize, is_within: impl Fn(&u8) -> bool) -> Option<usize> {
    let run = text[start..].iter().take_while(|byte| byte.is_ascii() && is_within(byte));
    Some(start + run.count()).filter(|end| text.get(*end).is_none_or(u8::is_ascii))
}

fn is_break(byte: &u8) -> bool {
    matches!(byte, b'\r' | b'\n')
}

fn is_space(byte: &u8) -> bool {
    matches!(byte, b'\t'..=b'\r' | b' ')
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded(5000))]

        #[test]
        fn splits_as_the_pattern_does(
            text in "([\\x00-\\x7f]|[ \t\r\n/]{1,3}|[a-zA-Z]{1,3}|[0-9]{1,4}|'([sStTmdſ]|re|VE|ll?)?|[éÉ語٣²☐\u{a0}\u{85}\u{301}]){0,12}",
        ) {
            let expected: Vec<_> = super::PATTERN.find_iter(&text).map(|word| word.unwrap().as_str()).collect();
            prop_assert_eq!(super::of(&text).collect::<Vec<_>>(), expected);
        }
    }
}
