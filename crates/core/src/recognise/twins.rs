//! Two agents under one name that cannot be told apart: they were sent the same, and replied the same with `call_0`.
//!
//! The history of either leads to the later one's turn. Taken for one agent, they would be its forks, and would undo
//! each other's ticks. So whoever goes on from such a turn counts as a new agent, and takes up every change.

use std::time::Duration;

use super::{
    Records,
    search::{Found, Search},
};
use crate::{
    recognise::records::Result,
    session::{Clue, Hit, Id},
};

/// A twin is looked for among so many turns nearest to the one found, none of them older than it by this much.
const NEAREST_TURNS: usize = 16;
const LONGEST_LEAD: Duration = Duration::from_mins(15);

pub(super) async fn has_twin(search: &Search<'_, '_, impl Records>, found: &Found) -> Result<bool> {
    if found.clue != Clue::History || !search.shares(found.session) {
        return Ok(false);
    }
    let began = found.turn.id.micros();
    let earliest = Id::new(began.saturating_sub(LONGEST_LEAD.as_micros() as u64), 0);
    let mut recent = search.records.turns_after(found.session, earliest).await?;
    recent.sort_by_key(|(id, _)| id.micros().abs_diff(began));
    for (turn, _) in recent.into_iter().take(NEAREST_TURNS) {
        let Some(other) = search.turn(Hit { session: found.session, turn }).await? else {
            continue;
        };
        if other.state.agent != found.turn.state.agent && other.looks_like(&found.turn) {
            return Ok(true);
        }
    }
    Ok(false)
}
