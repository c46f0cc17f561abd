//! What the rules conclude.

use std::sync::Arc;

use super::search::{Found, Named};
use crate::session::{Clue, Session, TurnRecord};

/// Where a turn comes from.
pub(super) enum Origin {
    /// It follows a turn of its own session.
    Continued {
        session: Session,
        found: Found,
    },
    /// It follows a turn of `source`, but under a name that stands for another session.
    Copied {
        source: Session,
        found: Found,
        named: Box<Named>,
    },
    /// It holds no known turn, and takes over the current plan of the session that it names.
    Resumed {
        session: Session,
        head: Option<Arc<TurnRecord>>,
    },
    New {
        session: Session,
        clue: Clue,
    },
}

/// Where a turn is to be committed.
pub struct Destination {
    pub session: Session,
    pub is_new: bool,
    /// The number of the `plantail run` that the turn is stored for, which gives up its claims when it ends.
    pub run: Option<u64>,
    /// What a copy takes with it from the session that it began in.
    pub copied_turns: Vec<Arc<TurnRecord>>,
}

impl Destination {
    pub fn new(session: Session, is_new: bool) -> Self {
        Self { session, is_new, run: None, copied_turns: Vec::new() }
    }
}
