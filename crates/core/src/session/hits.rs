//! What marks led to.

use std::collections::HashMap;

use super::{Id, Mark, Session, SessionId};

/// The newest turn of one session that left a mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Hit {
    pub session: SessionId,
    pub turn: Id,
}

/// What marks led to. A mark lists at most [`Hits::LIMIT`] sessions.
#[derive(Debug, Default)]
pub struct Hits {
    by_mark: HashMap<Mark, Vec<Hit>>,
    /// The sessions that were hit.
    pub sessions: HashMap<SessionId, Session>,
}

impl Hits {
    pub const LIMIT: usize = 8;

    pub fn of(&self, mark: &Mark) -> &[Hit] {
        self.by_mark.get(mark).map_or(&[], Vec::as_slice)
    }

    /// Notes that `mark` is being looked up. Says whether that is for the first time.
    pub fn note_asked(&mut self, mark: Mark) -> bool {
        let before = self.by_mark.len();
        self.by_mark.entry(mark).or_default();
        self.by_mark.len() > before
    }

    pub fn add(&mut self, mark: Mark, hit: Hit) {
        self.by_mark.entry(mark).or_default().push(hit);
    }

    /// For each session that any of `marks` leads to, the turn that the earliest of them leads to.
    pub fn sessions_of(&self, marks: &[Mark]) -> Vec<Hit> {
        let mut sessions: Vec<Hit> = Vec::new();
        for hit in marks.iter().flat_map(|mark| self.of(mark)) {
            if sessions.iter().all(|known| known.session != hit.session) {
                sessions.push(*hit);
            }
        }
        sessions
    }
}
