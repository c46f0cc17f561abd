//! Counts tokens with tiktoken's vocabulary, word pattern and merging.
//!
//! Its own `CoreBPE` also builds two tables for decoding, which take most of its memory and of its time to load.

mod remembered;
mod words;

use std::sync::LazyLock;

use rustc_hash::{FxBuildHasher, FxHashMap};
use tiktoken_rs::{Rank, byte_pair_split};

pub(super) use self::remembered::Remembered;

/// From `build.rs`: the tokens in order of rank, each after a byte that gives its length.
const VOCABULARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/vocabulary"));
const TOKENS: usize = 199_998;
/// The pattern fails on very long runs of one character.
const MAX_TEXT_BYTES: usize = 8 * 1024;
/// Merging is quadratic in a word's length.
const MAX_WORD_BYTES: usize = 1024;

/// Loaded by the first count, so a process that sees no plan never pays for it. That count holds its worker for
/// some tens of milliseconds.
pub(super) static TOKENIZER: LazyLock<Tokenizer> = LazyLock::new(Tokenizer::load);

/// The vocabulary is too large to stay in the processor's cache, and most words are the same few.
static WORDS: Remembered = Remembered::new();

pub(super) struct Tokenizer {
    ranks: FxHashMap<Vec<u8>, Rank>,
}

impl Tokenizer {
    fn load() -> Self {
        let mut ranks = FxHashMap::with_capacity_and_hasher(TOKENS, FxBuildHasher);
        let mut start = 0;
        for rank in 0..TOKENS as Rank {
            let end = start + 1 + VOCABULARY[start] as usize;
            ranks.insert(VOCABULARY[start + 1..end].to_vec(), rank);
            start = end;
        }
        Self { ranks }
    }

    /// Exact within the two limits above. What is longer is cut, with one token to spare for each cut.
    pub fn count(&self, text: &str) -> usize {
        let (mut rest, mut total) = (text, 0);
        while !rest.is_empty() {
            let (piece, after) = rest.split_at(rest.floor_char_boundary(MAX_TEXT_BYTES));
            for word in words::of(piece) {
                total += match word.len() {
                    1 => 1,
                    _ => WORDS.count(word, || self.count_in_word(word.as_bytes())),
                };
            }
            total += usize::from(!after.is_empty());
            rest = after;
        }
        total
    }

    fn count_in_word(&self, word: &[u8]) -> usize {
        let count = |part| match self.ranks.contains_key(part) {
            true => 1,
            false => byte_pair_split(part, &self.ranks).len(),
        };
        let cuts = word.len().saturating_sub(1) / MAX_WORD_BYTES;
        word.chunks(MAX_WORD_BYTES).map(count).sum::<usize>() + cuts
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::{TOKENIZER, VOCABULARY};

    fn reference(text: &str) -> usize {
        tiktoken_rs::o200k_base_singleton().encode_ordinary(text).len()
    }

    #[test]
    fn loads_the_whole_vocabulary() {
        assert_eq!(
            TOKENIZER.ranks.keys().map(|token| 1 + token.len()).sum::<usize>(),
            VOCABULARY.len()
        );
    }

    #[test]
    fn a_run_that_is_cut_is_counted_a_little_high() {
        for unit in ["a", " ", "=", "é", "語", "😀", "word", "\n"] {
            let text = unit.repeat(9000 / unit.len());
            let (count, exact) = (TOKENIZER.count(&text), reference(&text));
            assert!((exact..=exact + 32).contains(&count), "{unit:?}: {count} for {exact}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn counts_as_tiktoken_does(text in "(\\PC{0,12}|[a-zA-Z]{1,150}|[ -~]{0,20}|\\s{1,3}){0,6}") {
            prop_assert_eq!(TOKENIZER.count(&text), reference(&text));
        }
    }
}
