//! The trail: the calls that a client has cut from its history, put back where they were, without their results.
//!
//! Each turn seals the calls that its request answers. After a cut, the branch's turns are looked for in the request,
//! and the calls of those that are missing go before the next reply that is there.

mod answered;
mod record;
mod spots;

use self::{
    answered::AnsweredCall,
    record::Step,
    spots::{Presence, Spot},
};
use super::Input;
use crate::{
    plan::tokens,
    session::{MirroredCall, Placement, Shown, TurnRecord},
    wire::{PastCall, PastReplies, Rewrite},
};

/// Roughly what a chat template puts around a call and its result.
const FRAME_TOKENS: usize = 24;

#[derive(Default)]
pub(super) struct Trail {
    step: Option<Step>,
    /// One for each turn of `Start::past`.
    presences: Vec<Presence>,
    /// The missing calls that the budget has room for, newest first.
    missing: Vec<Missing>,
    /// How many of those this turn puts back. `None` if its history has never been cut.
    shown: Option<Shown>,
}

struct Missing {
    call: PastCall,
    tokens: usize,
    /// The position in `Start::past` of the turn that made it.
    turn: usize,
    spot: Spot,
}

impl Trail {
    /// `place` is where the last turn is in the request.
    pub fn find(input: &Input<'_>, place: Option<&Placement>) -> Self {
        let start = &input.start;
        if input.options.trail_budget == 0 {
            return Self::default();
        }
        let step = Step::of(input, place);
        let Some(parent) = start.past.first() else { return Self { step, ..Self::default() } };
        let presences = spots::of_past_turns(input);
        let missing = within_budget(input, &presences);
        let shown = match parent.trail.since_cut {
            // A client that sends again what it had cut has changed its history as much as by a cut.
            Some(before) if !input.is_cut() && before.calls <= missing.len() => before,
            // A side request has what it chose to have.
            _ if input.is_side() || parent.trail.turns_off > 0 => Shown::default(),
            _ => Shown { calls: missing.len(), of: calls_missing(input, parent) },
        };
        Self { step, presences, missing, shown: Some(shown) }
    }

    /// Whether this request's results have shown that the model goes in circles.
    pub fn closes_circle(&self) -> bool {
        self.step.as_ref().is_some_and(|step| step.repeats.turns_circling == 1)
    }

    /// Leaves out the older half, until the next cut.
    pub fn halve(&mut self) {
        self.shown.iter_mut().for_each(|shown| shown.calls /= 2);
    }

    /// Leaves it all out, until the next cut.
    pub fn shed(&mut self) {
        self.shown.iter_mut().for_each(|shown| shown.calls = 0);
    }

    /// Gives the tokens that it has added.
    pub fn put_back(&self, rewrite: &mut Rewrite<'_>, input: &Input<'_>) -> usize {
        let folded = self.shown.map(|shown| shown.of.saturating_sub(shown.calls));
        let mut folded = folded.filter(|folded| *folded > 0);
        for gap in self.shown().chunk_by(|one, other| one.spot == other.spot).rev() {
            let replies = gap.chunk_by(|one, other| one.turn == other.turn).rev();
            let calls_of =
                |reply: &[Missing]| reply.iter().rev().map(|it| it.call.clone()).collect();
            let mut replies: Vec<Vec<PastCall>> = replies.map(calls_of).collect();
            if let Some(folded) = folded.take() {
                replies[0][0].result += &count_of(folded);
            }
            let spot = gap[0].spot;
            let turn = &input.start.past[spot.next_turn];
            let next_reply = &input.request().entries[spot.next_reply];
            let is_signed = next_reply.is_signed()
                || turn.inserted.hidden.as_ref().is_some_and(|hidden| hidden.signs_client_calls());
            let past = PastReplies { replies, next_reply, is_signed };
            rewrite.put_back(spot.before, &past);
        }
        self.shown().iter().map(|missing| missing.tokens).sum()
    }

    fn shown(&self) -> &[Missing] {
        &self.missing[..self.shown.unwrap_or_default().calls]
    }
}

/// A call of a tool that is gone would be imitated in vain, and an old todo list would contradict the plan.
fn within_budget(input: &Input<'_>, presences: &[Presence]) -> Vec<Missing> {
    let past = &input.start.past;
    let is_wanted = |call: &AnsweredCall| {
        input.request().declares(&call.name)
            && !MirroredCall::is_for(&call.name, &input.native_tools)
    };
    // One frame is kept back for the count of those that do not fit.
    let mut room = input.options.trail_budget.saturating_sub(FRAME_TOKENS);
    let mut missing = Vec::new();
    for (turn, presence) in presences.iter().enumerate() {
        let Some(spot) = presence.spot else { continue };
        let child = &past[turn - 1];
        let sealed = child.trail.answered.as_ref().filter(|_| child.parent == Some(past[turn].id));
        let calls: Vec<AnsweredCall> =
            sealed.and_then(|sealed| input.sealer.open(child.id, sealed)).unwrap_or_default();
        for call in calls.into_iter().rev().filter(is_wanted).map(AnsweredCall::into_past_call) {
            let texts = [&call.name, &call.arguments, &call.result];
            let tokens =
                FRAME_TOKENS + texts.into_iter().map(|text| tokens::count(text)).sum::<usize>();
            let Some(left) = room.checked_sub(tokens) else { return missing };
            room = left;
            missing.push(Missing { call, tokens, turn, spot });
        }
    }
    missing
}

/// How many of the calls that were answered before the reply of `parent` the request lacks.
fn calls_missing(input: &Input<'_>, parent: &TurnRecord) -> usize {
    let replies = || input.request().replies();
    let last = replies().next_back().map(|(at, _)| input.evidence.first_piece(parent, at));
    let earlier = replies().take_while(|(at, _)| Some(*at) < last);
    parent.trail.calls.saturating_sub(earlier.map(|(_, reply)| reply.calls().count()).sum())
}

fn count_of(folded: usize) -> String {
    match folded {
        1 => " [1 earlier call is not shown]".into(),
        _ => format!(" [{folded} earlier calls are not shown]"),
    }
}
