//! Token counts, in tiktoken's `o200k_base`.

use super::tokenizer::{Remembered, TOKENIZER};

/// Text is never this dense in practice, so anything longer is over budget without being counted.
const MAX_BYTES_PER_TOKEN: usize = 16;

/// Exact for lines of up to 8 KiB with words of up to 1 KiB. Others are counted a little high.
pub fn count(text: &str) -> usize {
    let (mut start, mut total) = (0, 0);
    for (end, _) in text.match_indices('\n') {
        // The tokenizer carries a line break on only into whitespace and slashes.
        if text[end + 1..].starts_with(|next: char| !next.is_whitespace() && next != '/') {
            total += count_remembered(&text[start..=end]);
            start = end + 1;
        }
    }
    total + count_remembered(&text[start..])
}

/// A write changes few lines of a plan, and its result and its recitation have the same ones.
fn count_remembered(line: &str) -> usize {
    static LINES: Remembered = Remembered::new();
    LINES.count(line, || TOKENIZER.count(line))
}

/// For text that may be long, and whose count need not be exact: a sample from its middle stands for the rest.
pub fn estimate(text: &str) -> usize {
    const SAMPLE_BYTES: usize = 128;
    let start = text.floor_char_boundary(text.len().saturating_sub(SAMPLE_BYTES) / 2);
    let sample = &text[start..text.floor_char_boundary(start + SAMPLE_BYTES)];
    TOKENIZER.count(sample) * text.len() / sample.len().max(1)
}

pub(super) fn fits(text: &str, budget: usize) -> bool {
    // A token is at least one byte.
    text.len() <= budget || (text.len() / MAX_BYTES_PER_TOKEN <= budget && count(text) <= budget)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded(2000))]

        #[test]
        fn counting_by_line_gives_the_tokenizers_count(
            pieces in prop::collection::vec(prop::sample::select(&[
                "\n", "\n", "\r", " ", "\t", "\u{85}", "\u{a0}", "/", ")", "<", "☐", "word", "Word", "'s", "12", "\u{301}",
            ]), 0..24),
        ) {
            let text = pieces.concat();
            prop_assert_eq!(super::count(&text), tiktoken_rs::o200k_base_singleton().encode_ordinary(&text).len());
        }
    }
}
