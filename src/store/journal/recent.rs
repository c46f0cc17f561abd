//! What a process remembers of the store, for as long as only its own commits change that.
//!
//! It has every session, mark, turn and charge that an unfolded entry touches. So whatever it lacks is right in the
//! tables, and whatever it has is at least as new as they are. It is forgotten all at once, which begins a new epoch.

use std::collections::HashMap;

use rustc_hash::FxHashMap;

use super::Entry;
use crate::{
    session::{Hit, Hits, Id, Mark, Session, SessionId},
    store::Key,
};

/// With more than so many things remembered, all are folded and forgotten. That is a few megabytes.
const LIMIT: usize = 1 << 16;
/// A session's row is larger than the other things.
const SESSION_WEIGHT: usize = 4;

#[derive(Default)]
pub struct Recent {
    epoch: u64,
    /// It does have all that is not folded.
    is_sound: bool,
    /// `None` if there is no such session. A client can choose the id that is asked for, though not a mark.
    sessions: HashMap<SessionId, Option<Session>>,
    leads: FxHashMap<Mark, Leads>,
    /// Each turn with its parent.
    turns: FxHashMap<SessionId, Vec<(Id, Option<Id>)>>,
    turn_count: usize,
    /// When each was last used.
    owned: FxHashMap<Mark, u64>,
    /// By their hashes.
    keys: HashMap<[u8; 32], Key>,
    /// By a key's id and the day.
    tokens: HashMap<(String, u64), u64>,
}

#[derive(Default)]
struct Leads {
    /// As many as a look-up lists, in the order of their sessions.
    hits: Vec<Hit>,
    /// Those that are folded are among them.
    is_whole: bool,
}

impl Recent {
    /// `None` while some of what is not folded may be missing.
    pub fn epoch(&self) -> Option<u64> {
        self.is_sound.then_some(self.epoch)
    }

    /// For when others have written, and until that is folded.
    pub fn forget(&mut self) {
        *self = Self { epoch: self.epoch + 1, ..Self::default() };
    }

    /// What is remembered then makes up for all that is appended later.
    pub fn note_all_folded(&mut self) {
        self.is_sound = true;
    }

    /// `sessions` are those of the entries, as their commits have left them.
    pub fn note_appended<'e>(
        &mut self,
        entries: impl Iterator<Item = &'e Entry>,
        sessions: impl Iterator<Item = Session>,
    ) {
        self.sessions.extend(sessions.map(|session| (session.id, Some(session))));
        for entry in entries {
            for (mark, hit) in entry.leads() {
                self.leads.entry(mark).or_default().add(hit, |known| *known = hit);
            }
            if let Some((session, turn)) = entry.session.zip(entry.turn) {
                self.turns.entry(session).or_default().push((turn, entry.parent));
                self.turn_count += 1;
            }
            let Some(charge) = &entry.charge else { continue };
            self.owned.extend(charge.owned.iter().map(|mark| (*mark, entry.at)));
            if let Some(key) = charge.key.clone() {
                let add = |sum: &mut u64| *sum = sum.saturating_add(charge.billing.tokens());
                self.tokens.entry((key, charge.day)).and_modify(add);
            }
        }
    }

    pub fn session(&self, id: SessionId) -> Option<Option<Session>> {
        self.sessions.get(&id).cloned()
    }

    /// The session that the tables have as `stored`.
    pub fn newest(&mut self, id: SessionId, stored: Option<Session>) -> Option<Session> {
        if self.is_full() {
            return self.session(id).unwrap_or(stored);
        }
        self.sessions.entry(id).or_insert(stored).clone()
    }

    pub fn hits(&self, mark: Mark) -> &[Hit] {
        self.leads.get(&mark).map_or(&[], |leads| &leads.hits)
    }

    /// All that `mark` leads to, with the sessions, if that is known.
    pub fn all_hits(&self, mark: Mark) -> Option<Vec<(Hit, Session)>> {
        let leads =
            self.leads.get(&mark).filter(|it| it.is_whole && it.hits.len() < Hits::LIMIT)?;
        leads.hits.iter().map(|hit| Some((*hit, self.session(hit.session)??))).collect()
    }

    /// `folded` are the first of the mark's hits in the tables.
    pub fn learn_mark(&mut self, mark: Mark, folded: Vec<Hit>) {
        let leads = self.leads.entry(mark).or_default();
        folded.into_iter().for_each(|hit| leads.add(hit, |_newer| ()));
        leads.is_whole = true;
    }

    pub fn turns_after(
        &self,
        session: SessionId,
        id: Id,
    ) -> impl Iterator<Item = (Id, Option<Id>)> {
        self.turns.get(&session).into_iter().flatten().copied().filter(move |(turn, _)| *turn > id)
    }

    pub fn owned_at(&self, mark: Mark) -> Option<u64> {
        self.owned.get(&mark).copied()
    }

    pub fn key(&self, hash: &[u8; 32]) -> Option<&Key> {
        self.keys.get(hash)
    }

    pub fn learn_key(&mut self, hash: [u8; 32], key: Key) {
        self.keys.insert(hash, key);
    }

    pub fn tokens(&self, key: &str, day: u64) -> Option<u64> {
        self.tokens.get(&(key.to_owned(), day)).copied()
    }

    /// Gives the key's tokens of `day`, of which the tables have `folded`.
    pub fn learn_tokens(&mut self, key: &str, day: u64, folded: u64) -> u64 {
        *self.tokens.entry((key.to_owned(), day)).or_insert(folded)
    }

    pub fn is_full(&self) -> bool {
        let small = self.leads.len() + self.turn_count + self.owned.len();
        small + self.sessions.len() * SESSION_WEIGHT > LIMIT
    }
}

impl Leads {
    fn add(&mut self, hit: Hit, if_known: impl FnOnce(&mut Hit)) {
        match self.hits.binary_search_by_key(&hit.session, |known| known.session) {
            Ok(at) => if_known(&mut self.hits[at]),
            Err(at) => {
                // Nearly every mark leads to one session.
                self.hits.reserve_exact(1);
                self.hits.insert(at, hit);
                self.hits.truncate(Hits::LIMIT);
            }
        }
    }
}
