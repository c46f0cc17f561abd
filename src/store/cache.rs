//! A bounded cache of records that never change, so that no process can hold a stale one.
//!
//! A turn needs all of its branch, and one missing record costs a read. So sessions leave whole, idlest first.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
};

use dashmap::DashMap;

use super::now;
use crate::session::{Id, SessionId};

/// One session may fill this share of the cache. Beyond it, its oldest records go.
const SESSION_SHARE: usize = 4;

pub(super) struct Cache<T> {
    sessions: DashMap<SessionId, Shelf<T>>,
    size: AtomicUsize,
    limit: usize,
    sweeping: Mutex<()>,
}

/// One session's records, each with its size.
struct Shelf<T> {
    records: BTreeMap<Id, (Arc<T>, usize)>,
    size: usize,
    used_at: AtomicU64,
}

impl<T> Cache<T> {
    pub fn new(limit: usize) -> Self {
        Self {
            sessions: DashMap::new(),
            size: AtomicUsize::new(0),
            limit,
            sweeping: Mutex::new(()),
        }
    }

    pub fn get(&self, session: SessionId, id: Id) -> Option<Arc<T>> {
        self.chain(session, id, 1, |_| None).pop()
    }

    /// Up to `count` records, from `first` back, for as long as the `next` of each is here and is older.
    pub fn chain(
        &self,
        session: SessionId,
        first: Id,
        count: usize,
        next: impl Fn(&T) -> Option<Id>,
    ) -> Vec<Arc<T>> {
        let Some(shelf) = self.sessions.get(&session) else { return Vec::new() };
        shelf.used_at.store(now(), Relaxed);
        let (mut chain, mut wanted) = (Vec::new(), Some(first));
        // The next is nearly always the neighbour, and to go by that lets the processor fetch many records at once.
        for (id, (record, _)) in shelf.records.range(..=first).rev() {
            if chain.len() == count || wanted.is_none_or(|wanted| *id < wanted) {
                break;
            }
            if Some(*id) == wanted {
                wanted = next(record);
                chain.push(record.clone());
            }
        }
        chain
    }

    /// `stored_size` is the length of the record's JSON, which stands in for what it has on the heap.
    pub fn put(&self, session: SessionId, id: Id, record: Arc<T>, stored_size: usize) {
        let size = stored_size + size_of::<T>();
        let mut shelf = self.sessions.entry(session).or_insert_with(Shelf::new);
        self.size.fetch_add(size, Relaxed);
        self.size.fetch_sub(shelf.put(id, record, size, self.limit / SESSION_SHARE), Relaxed);
        drop(shelf);
        if self.size.load(Relaxed) > self.limit
            && let Ok(_alone) = self.sweeping.try_lock()
        {
            self.free_an_eighth();
        }
    }

    pub fn forget(&self, session: SessionId) {
        if let Some((_, shelf)) = self.sessions.remove(&session) {
            self.size.fetch_sub(shelf.size, Relaxed);
        }
    }

    pub fn forget_unused_since(&self, time: u64) {
        let idle = self.idlest_first().take_while(|(used_at, _)| *used_at < time);
        idle.for_each(|(_, session)| self.forget(session));
    }

    fn free_an_eighth(&self) {
        let is_full = || self.size.load(Relaxed) > self.limit - self.limit / 8;
        self.idlest_first().take_while(|_| is_full()).for_each(|(_, session)| self.forget(session));
    }

    fn idlest_first(&self) -> impl Iterator<Item = (u64, SessionId)> {
        let mut sessions: Vec<_> =
            self.sessions.iter().map(|it| (it.used_at.load(Relaxed), *it.key())).collect();
        sessions.sort_unstable();
        sessions.into_iter()
    }
}

impl<T> Shelf<T> {
    fn new() -> Self {
        Self { records: BTreeMap::new(), size: 0, used_at: AtomicU64::new(0) }
    }

    /// Gives the size of what has had to go.
    fn put(&mut self, id: Id, record: Arc<T>, size: usize, limit: usize) -> usize {
        *self.used_at.get_mut() = now();
        let grown = self.size + size;
        self.size =
            grown - self.records.insert(id, (record, size)).map_or(0, |(_, replaced)| replaced);
        while self.size > limit
            && let Some((_, (_, oldest))) = self.records.pop_first()
        {
            self.size -= oldest;
        }
        grown - self.size
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each record is its number, and takes 1,000 bytes.
    fn put(cache: &Cache<u64>, session: u128, numbers: std::ops::Range<u64>) {
        numbers.for_each(|n| cache.put(SessionId::new(session), Id::new(n, 0), Arc::new(n), 992));
    }

    fn held(cache: &Cache<u64>, session: u128, newest: u64) -> usize {
        let previous = |n: &u64| Some(Id::new(n.checked_sub(1)?, 0));
        cache.chain(SessionId::new(session), Id::new(newest, 0), usize::MAX, previous).len()
    }

    #[test]
    fn stays_within_its_limit_and_keeps_whole_the_sessions_that_are_used() {
        let cache = Cache::new(100_000);
        put(&cache, u128::MAX, 0..10);
        for session in 0..1000 {
            put(&cache, session, 0..10);
            assert!(cache.size.load(Relaxed) <= 100_000);
            assert_eq!(held(&cache, u128::MAX, 9), 10);
        }
        let counts: Vec<_> =
            (0..1000).map(|session| held(&cache, session, 9)).filter(|count| *count > 0).collect();
        assert!(counts.len() >= 7 && counts.iter().all(|count| *count == 10), "{counts:?}");
    }

    #[test]
    fn a_long_session_loses_its_oldest_records_and_not_other_sessions() {
        let cache = Cache::new(100_000);
        put(&cache, 1, 0..10);
        put(&cache, 2, 0..1000);
        assert_eq!([held(&cache, 1, 9), held(&cache, 2, 999)], [10, 25]);

        cache.forget_unused_since(u64::MAX);
        assert_eq!(cache.size.load(Relaxed), 0);
    }
}
