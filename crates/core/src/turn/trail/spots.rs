//! Where in a request the calls of each missing turn belong.

use std::cell::LazyCell;

use crate::{session::Mark, turn::Input};

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Spot {
    /// The entry that the calls go before.
    pub before: usize,
    /// The next turn whose reply the request has: its position in `Start::past`, and where that reply ends.
    pub next_turn: usize,
    pub next_reply: usize,
}

/// What the request has of one turn of `Start::past`.
pub(super) struct Presence {
    /// Set if it lacks the turn's calls.
    pub spot: Option<Spot>,
    /// It has the turn's reply, or the user's message that led to it.
    pub is_landmark: bool,
}

/// Calls go before the next reply that is there. Those that came before a message of the user's must not pass for its
/// answer, so they go before that too, even if the reply to it is missing.
///
/// Example: of `"Test", test, "Fix it", read, edit`, the client has kept `"Fix it", edit`. Then `read` goes before
/// `edit`, and `test` before `"Fix it"`.
pub(super) fn of_past_turns(input: &Input<'_>) -> Vec<Presence> {
    let (evidence, past) = (input.evidence, &input.start.past);
    let placements = evidence.place_branch(past, input.start.position);
    let calls = LazyCell::new(|| evidence.call_marks());
    let mut spot: Option<Spot> = None;
    let mut messages: Option<Vec<(usize, Mark)>> = None;
    let mut presences = Vec::with_capacity(past.len());
    for (at, (turn, place)) in past.iter().zip(placements).enumerate() {
        let mut presence = Presence { spot: None, is_landmark: place.reply.is_some() };
        if let Some(reply) = place.reply_entries() {
            let before = evidence.first_piece(turn, *reply.start());
            spot = Some(Spot { before, next_turn: at, next_reply: *reply.end() });
            messages = None;
        } else if !turn.id_marks().iter().any(|id| calls.contains(id)) {
            presence.spot = spot;
        }
        if let Some(spot) = spot.as_mut().filter(|_| turn.request.user_line.is_some()) {
            let led_to_turn = |(entry, mark): &&(usize, Mark)| {
                *entry < spot.before && *mark == turn.request.outline.tail
            };
            let messages =
                messages.get_or_insert_with(|| evidence.users_messages_before(spot.before));
            if let Some((entry, _)) = messages.iter().find(led_to_turn) {
                spot.before = *entry;
                presence.is_landmark = true;
            }
        }
        presences.push(presence);
    }
    presences
}
