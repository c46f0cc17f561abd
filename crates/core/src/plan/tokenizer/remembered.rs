//! Remembers the counts of tokens in recent texts, in a fixed space and without a lock.

use std::{
    hash::{BuildHasher, RandomState},
    sync::{
        LazyLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

const COUNT_BITS: u32 = 14;
const SLOTS: usize = 1 << COUNT_BITS;

static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);

/// The low bits of a text's hash choose its slot, which holds the rest of the hash above the count.
pub struct Remembered([AtomicU64; SLOTS]);

impl Remembered {
    pub const fn new() -> Self {
        Self([const { AtomicU64::new(0) }; _])
    }

    pub fn count(&self, text: &str, count_afresh: impl FnOnce() -> usize) -> usize {
        let hash = HASHER.hash_one(text);
        let slot = &self.0[hash as usize % SLOTS];
        let known = slot.load(Relaxed);
        if known >> COUNT_BITS == hash >> COUNT_BITS {
            return known as usize % SLOTS;
        }
        let count = count_afresh();
        if count < SLOTS {
            slot.store(hash >> COUNT_BITS << COUNT_BITS | count as u64, Relaxed);
        }
        count
    }
}
