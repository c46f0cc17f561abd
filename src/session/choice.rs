//! Which of the summaries that a request holds it goes on from.

use std::sync::Arc;

use super::{Hit, Hits, Mark, TurnRecord};

/// A summary of which the request holds at least half.
pub struct Candidate {
    pub hit: Hit,
    pub record: Arc<TurnRecord>,
    /// The reply to a request that only might have been a summariser's. It can cast doubt, but leads nowhere.
    pub is_guess: bool,
    /// The marks of the lines that are held.
    pub held: Vec<Mark>,
    /// Whether it is of the session that the request names; the share of it that is held; the count.
    pub rank: (bool, usize, usize),
}

pub enum Choice<'c> {
    Nothing,
    Doubt,
    One(&'c Candidate),
}

/// The newest whole summary of the session that fits best, unless another session fits as well.
pub fn choose<'c>(candidates: &'c [Candidate], hits: &Hits) -> Choice<'c> {
    let best = candidates.iter().max_by_key(|it| (!it.is_guess, it.rank, it.record.parent.is_some()));
    let Some(best) = best else { return Choice::Nothing };
    let is_rival = |other: &Candidate| {
        // A summary that has joined a session keeps its id, and is no rival to itself.
        other.hit.session != best.hit.session
            && other.hit.turn != best.hit.turn
            && other.rank >= best.rank
            && (!other.is_guess || other.held.iter().any(|line| best.held.contains(line)))
    };
    // Stock lines list only some of their sessions, so with nothing else to go by a rival may be out of sight.
    let is_telling = best.rank.0 || best.held.iter().any(|line| hits.of(line).len() < Hits::LIMIT);
    if candidates.iter().any(is_rival) || !is_telling {
        return Choice::Doubt;
    }
    let own = candidates.iter().filter(|it| it.hit.session == best.hit.session && !it.is_guess);
    own.max_by_key(|it| (it.rank.1, it.hit.turn)).map_or(Choice::Nothing, Choice::One)
}
