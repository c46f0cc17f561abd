//! A bounded cache of records that never change, so that no process can hold a stale one.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
};

use dashmap::DashMap;

use crate::session::{Id, SessionId};

pub(super) struct Cache<T> {
    entries: DashMap<(SessionId, Id), Entry<T>>,
    size: AtomicUsize,
    limit: usize,
    sweeping: Mutex<()>,
}

struct Entry<T> {
    record: Arc<T>,
    size: usize,
    used: AtomicBool,
}

impl<T> Cache<T> {
    pub fn new(limit: usize) -> Self {
        Self { entries: DashMap::new(), size: AtomicUsize::new(0), limit, sweeping: Mutex::new(()) }
    }

    pub fn get(&self, session: SessionId, id: Id) -> Option<Arc<T>> {
        let entry = self.entries.get(&(session, id))?;
        entry.used.store(true, Relaxed);
        Some(entry.record.clone())
    }

    /// `stored_size` is the length of the record's JSON, which stands in for what it has on the heap.
    pub fn put(&self, session: SessionId, id: Id, record: Arc<T>, stored_size: usize) {
        let size = stored_size + size_of::<T>();
        self.size.fetch_add(size, Relaxed);
        if let Some(old) =
            self.entries.insert((session, id), Entry { record, size, used: AtomicBool::new(true) })
        {
            self.size.fetch_sub(old.size, Relaxed);
        }
        if self.size.load(Relaxed) > self.limit
            && let Ok(_alone) = self.sweeping.try_lock()
        {
            self.sweep();
        }
    }

    pub fn forget(&self, session: SessionId) {
        self.entries.retain(|(of, _), entry| {
            if *of == session {
                self.size.fetch_sub(entry.size, Relaxed);
            }
            *of != session
        });
    }

    /// Frees an eighth: first of what has not been used since the last sweep, then of anything.
    fn sweep(&self) {
        let is_full = || self.size.load(Relaxed) > self.limit - self.limit / 8;
        for _ in 0..2 {
            self.entries.retain(|_, entry| {
                let keep = entry.used.swap(false, Relaxed) || !is_full();
                if !keep {
                    self.size.fetch_sub(entry.size, Relaxed);
                }
                keep
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stays_within_its_limit_and_keeps_what_is_used() {
        let (cache, session) = (Cache::new(100_000), SessionId::new(1));
        for n in 0..10_000 {
            cache.put(session, Id::new(n, 0), Arc::new(n), 992);
            assert!(cache.entries.len() <= 100);
            // The first sweep finds everything new, and may take anything.
            if n == 500 {
                cache.put(session, Id::new(0, 1), Arc::new(0), 992);
            }
            assert_eq!(cache.get(session, Id::new(0, 1)).is_some(), n >= 500);
        }
    }
}
