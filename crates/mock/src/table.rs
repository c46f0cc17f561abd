//! The bounded map in which the upstream remembers things.

use std::collections::{HashMap, VecDeque};

/// The most that each table holds, in bytes of the requests behind its entries.
const TABLE_BYTES: usize = 32 << 20;
/// Charged for every entry, which also bounds their number.
const ENTRY_BYTES: usize = 2 << 10;

/// A map that forgets its oldest keys when it is full.
pub(super) struct Table<V> {
    entries: HashMap<String, V>,
    order: VecDeque<(String, usize)>,
    bytes: usize,
}

impl<V> Default for Table<V> {
    fn default() -> Self {
        Self { entries: HashMap::new(), order: VecDeque::new(), bytes: 0 }
    }
}

impl<V> Table<V> {
    pub fn get(&self, key: &str) -> Option<&V> {
        self.entries.get(key)
    }

    pub fn insert(&mut self, key: &str, value: V, bytes: usize) {
        if self.entries.insert(key.to_owned(), value).is_some() {
            return;
        }
        let bytes = bytes + ENTRY_BYTES;
        while self.bytes + bytes > TABLE_BYTES
            && let Some((oldest, freed)) = self.order.pop_front()
        {
            self.entries.remove(&oldest);
            self.bytes -= freed;
        }
        self.order.push_back((key.to_owned(), bytes));
        self.bytes += bytes;
    }
}
