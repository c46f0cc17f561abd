//! What a turn stores for the trails of later ones.

use std::ops::Range;

use super::{AnsweredCall, Trail};
use crate::{
    session::{MirroredCall, Placement, Repeats, State, Stretch, TrailRecord},
    turn::{Input, Ladder, Order},
    wire::Role,
};

/// Of one reply. No budget that is in use has room for more.
const MAX_CALLS: usize = 256;
/// So many turns that are not needed are still loaded, rather than listing what lies beyond them apart.
const MAX_BRIDGED_TURNS: usize = 8;
/// Of the stretches that are older than every call that is put back.
const MAX_OLDER_STRETCHES: usize = 8;

/// What a request adds to its conversation's trail.
pub(super) struct Step {
    /// How many calls it answers, and those of them that may be put back.
    answered: usize,
    kept: Vec<AnsweredCall>,
    pub repeats: Repeats,
}

impl Step {
    /// `place` is where the last turn is in the request. `None` if the request does not go on from there.
    pub fn of(input: &Input<'_>, place: Option<&Placement>) -> Option<Self> {
        let (request, parent) = (input.request(), input.start.parent()?);
        let place =
            place.filter(|place| place.end().is_some() && !input.start.clue.begins_afresh())?;
        let last = request.replies().next_back().map(|(at, _)| at);
        let pieces = last.filter(|_| place.reply >= last).into_iter().flat_map(|last| {
            let entries = input.evidence.first_piece(parent, last)..=last;
            entries.filter(|at| request.entries[*at].role == Role::Assistant)
        });
        let results = pieces.flat_map(|reply| request.results_after(Some(reply)));
        let answered: Vec<_> = results.filter_map(|(call, result)| Some((call?, result))).collect();

        let is_kept =
            |name: &str| !input.keeps_out && !MirroredCall::is_for(name, &input.native_tools);
        let kept = answered.iter().filter(|(call, _)| is_kept(&call.name.text())).take(MAX_CALLS);
        let kept = kept.enumerate().filter_map(|(nth, (call, result))| {
            AnsweredCall::new(call, result, input.start.id, nth)
        });
        let repeats = match parent.trail.repeats.clone() {
            _ if Order::of(input).is_some() => Repeats::default(),
            repeats if answered.is_empty() => repeats,
            repeats => repeats.after(&answered, input.evidence),
        };
        Some(Self { answered: answered.len(), kept: kept.collect(), repeats })
    }
}

impl Trail {
    /// `state` is as the turn leaves it.
    pub fn record(
        &self,
        input: &Input<'_>,
        state: &State,
        ladder: &Ladder,
        finished: bool,
    ) -> TrailRecord {
        if input.options.trail_budget == 0 {
            return TrailRecord::default();
        }
        let Some((parent, step)) = input.start.parent().zip(self.step.as_ref()) else {
            let calls = input.request().replies().map(|(_, reply)| reply.calls().count()).sum();
            return TrailRecord { calls, ..TrailRecord::default() };
        };
        let before = &parent.trail;
        let calls = before.calls + step.answered;
        let (reach, further) = match self.shown {
            Some(_) => self.stretches(input),
            None if calls == 0 => (0, Vec::new()),
            None => (before.reach + 1, before.further.clone()),
        };
        let was_refused = finished && ladder.has_shown_trail_refused();
        let refusals = before.refusals + u32::from(was_refused);
        TrailRecord {
            answered: Some(&step.kept)
                .filter(|kept| !kept.is_empty())
                .and_then(|kept| input.sealer.seal(input.start.id, kept)),
            calls,
            reach,
            further,
            since_cut: self.shown,
            refusals,
            turns_off: match was_refused {
                true => Ladder::patience(refusals + 1),
                false => before.turns_off.saturating_sub(1),
            },
            repeats: match state.revision == parent.state.revision {
                true => step.repeats.clone(),
                false => Repeats::default(),
            },
        }
    }

    /// The turns that the request has, or whose calls are missing, each with the child that has sealed its calls.
    fn stretches(&self, input: &Input<'_>) -> (usize, Vec<Stretch>) {
        let past = &input.start.past;
        let mut is_needed: Vec<_> =
            self.presences.iter().map(|presence| presence.is_landmark).collect();
        self.missing.iter().for_each(|missing| is_needed[missing.turn] = true);
        let follows_gap = |at: usize| Stretch::begins_at(past, at);

        let mut runs: Vec<Range<usize>> = Vec::new();
        let mut current = 0..0;
        for at in (0..past.len()).filter(|at| is_needed[*at]) {
            if at - current.end > MAX_BRIDGED_TURNS || (current.end..=at).any(follows_gap) {
                let child = if follows_gap(at) { at } else { at - 1 };
                runs.push(std::mem::replace(&mut current, child..at));
            }
            current.end = at + 1;
        }
        runs.push(current);
        let oldest_missing = self.missing.last().map_or(0, |missing| missing.turn);
        runs.truncate(
            runs.partition_point(|run| run.start <= oldest_missing) + MAX_OLDER_STRETCHES,
        );
        let stretch = |run: &Range<usize>| Stretch::of(&past[run.clone()]);
        (runs[0].len(), runs[1..].iter().map(stretch).collect())
    }
}
