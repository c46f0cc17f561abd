//! Counts tokens with tiktoken's vocabulary, word pattern and merging.
//!
//! Its own `CoreBPE` copies every token into three tables, which take 45 MiB and a quarter of a second to load. This
//! has one table, of positions in the binary's own copy.

mod remembered;
mod words;

use std::{hash::BuildHasher, sync::LazyLock};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

pub(super) use self::remembered::Remembered;

/// From `build.rs`: the tokens in order of rank, each after a byte that gives its length.
const VOCABULARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/vocabulary"));
const TOKENS: usize = 199_998;
/// The pattern fails on very long runs of one character.
const MAX_TEXT_BYTES: usize = 8 * 1024;
/// Merging is quadratic in a word's length.
const MAX_WORD_BYTES: usize = 1024;

/// Loaded by the first count, so a process that sees no plan never pays for it.
pub(super) static TOKENIZER: LazyLock<Tokenizer> = LazyLock::new(Tokenizer::load);

/// The vocabulary is too large to stay in the processor's cache, and most words are the same few.
static WORDS: Remembered = Remembered::new();

/// Where a token is in [`VOCABULARY`], which orders tokens as their ranks do.
type Rank = u32;
const NO_TOKEN: Rank = Rank::MAX;

pub(super) struct Tokenizer {
    ranks: HashTable<Rank>,
}

impl Tokenizer {
    fn load() -> Self {
        let hash = |rank: &Rank| FxBuildHasher.hash_one(token(*rank));
        let (mut ranks, mut rank) = (HashTable::with_capacity(TOKENS), 0);
        for _ in 0..TOKENS {
            ranks.insert_unique(hash(&rank), rank, hash);
            rank += 1 + token(rank).len() as Rank;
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
        let count = |part| if self.rank(part) == NO_TOKEN { self.merge(part) } else { 1 };
        let cuts = word.len().saturating_sub(1) / MAX_WORD_BYTES;
        word.chunks(MAX_WORD_BYTES).map(count).sum::<usize>() + cuts
    }

    /// From single bytes, joins the two neighbours that make the best-ranked token, until none make one. Gives how many
    /// pieces are left.
    fn merge(&self, word: &[u8]) -> usize {
        let mut bounds = Vec::from_iter(0..=word.len());
        let mut joins = Vec::from_iter(word.windows(2).map(|pair| self.rank(pair)));
        while let Some(at) = (0..joins.len()).min_by_key(|at| joins[*at])
            && joins[at] != NO_TOKEN
        {
            bounds.remove(at + 1);
            joins.remove(at);
            for near in at.saturating_sub(1)..joins.len().min(at + 1) {
                joins[near] = self.rank(&word[bounds[near]..bounds[near + 2]]);
            }
        }
        bounds.len() - 1
    }

    fn rank(&self, bytes: &[u8]) -> Rank {
        let found = self.ranks.find(FxBuildHasher.hash_one(bytes), |rank| token(*rank) == bytes);
        found.copied().unwrap_or(NO_TOKEN)
    }
}

fn token(rank: Rank) -> &'static [u8] {
    let start = rank as usize + 1;
    &VOCABULARY[start..start + VOCABULARY[start - 1] as usize]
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
            TOKENIZER.ranks.iter().map(|rank| 1 + super::token(*rank).len()).sum::<usize>(),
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
