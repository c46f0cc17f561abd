//! Token counts, in tiktoken's `o200k_base`.

use std::{
    hash::{BuildHasher, RandomState},
    sync::{
        LazyLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use super::tokenizer::TOKENIZER;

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
    const COUNT_BITS: u32 = 14;
    /// The low bits of a line's hash choose its slot, which holds the rest of the hash above the count.
    static SLOTS: [AtomicU64; 1 << COUNT_BITS] = [const { AtomicU64::new(0) }; _];
    static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);

    let hash = HASHER.hash_one(line);
    let slot = &SLOTS[hash as usize % SLOTS.len()];
    let known = slot.load(Relaxed);
    if known >> COUNT_BITS == hash >> COUNT_BITS {
        return known as usize % SLOTS.len();
    }
    let count = TOKENIZER.count(line);
    if count < SLOTS.len() {
        slot.store(hash >> COUNT_BITS << COUNT_BITS | count as u64, Relaxed);
    }
    count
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
