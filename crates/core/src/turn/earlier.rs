//! The earlier turns of the branch: where they are in the request, and what of theirs is put back.

use std::{collections::HashSet, ops::Range, sync::Arc};

use super::{Input, Trail};
use crate::{
    session::{Footprint, Id, Placement, Shed, State, Stretch, TurnRecord},
    wire::{Hidden, Link, Rewrite},
};

/// What a turn costs to load, however little it inserted.
const BYTES_PER_TURN: usize = 256;
/// A few turns that the request lacks are still looked for in the next. More are not, or a client that keeps its
/// first exchange and a window of the last would cost more with every turn.
const MAX_MISSING_TURNS: usize = 16;
/// Every turn's record lists the gaps that this leaves.
const MAX_GAPS: usize = 8;

pub(super) struct Earlier {
    /// One for each turn of the branch, newest first. None for a request that holds no history.
    placements: Vec<Placement>,
    /// The entries that cannot go without their reasoning, which in turn needs the hidden rounds that followed it.
    tied_replies: HashSet<usize>,
    /// The recitations of earlier turns than this are left out.
    pub recitations_from: Option<Id>,
    /// The calls of those that the request lacks.
    pub trail: Trail,
}

/// What has been put back.
#[derive(Default)]
pub(super) struct Restored {
    /// The turns whose calls all went back, and those whose recitation did.
    pub calls: Vec<Id>,
    pub recitations: Vec<Id>,
    pub footprint: Footprint,
}

impl Earlier {
    pub fn find(input: &Input<'_>) -> Self {
        let request = input.request();
        let start = &input.start;
        start.branch.iter().for_each(|turn| turn.warm());
        let placements = match request.link {
            Some(_) => Vec::new(),
            None => input.evidence.place_branch(&start.branch, start.position),
        };
        let tied_replies = tied_replies(input, &placements);
        let trail = Trail::find(input, placements.first());
        Self { placements, tied_replies, recitations_from: recitations_from(input), trail }
    }

    /// Where the last turn is.
    pub fn parent(&self) -> Option<&Placement> {
        self.placements.first()
    }

    /// Leaves out all that was inserted before this turn.
    pub fn shed_all(&self, input: &Input<'_>) -> Shed {
        let first = State::default();
        let inherited = input.start.parent().map_or(&first, |parent| &parent.state);
        let facts = input.facts();
        let had_our_tool = inherited.tools.wording.is_some();
        let is_bound = self.placed(input).any(|(turn, _)| {
            (facts.reasoning_is_bound_to_context && (had_our_tool || turn.has_insertions()))
                || (facts.reasoning_needs_its_calls && turn.inserted.hidden.is_some())
        });
        let dropped_before = inherited.upstream.footing.drops_reasoning();
        Shed {
            before: input.start.id,
            drops_reasoning: (is_bound || dropped_before)
                && !inherited.upstream.footing.keeps_reasoning
                && input.request().has_reasoning(),
        }
    }

    /// Whether we would put back signed reasoning that a cut has spoilt. The client has dropped its own for that reason.
    pub fn has_spoilt_reasoning(&self, input: &Input<'_>) -> bool {
        let mut hidden = self.placed(input).filter_map(|(turn, _)| turn.inserted.hidden.as_ref());
        input.facts().reasoning_is_bound_to_context
            && input.is_cut()
            && !input.request().has_reasoning()
            && hidden.any(Hidden::has_reasoning)
    }

    /// Roughly the bytes of the turns that the next one would have to load.
    pub fn size(&self, input: &Input<'_>, shed: Option<Shed>) -> usize {
        let turns =
            self.needed(input, shed).into_iter().flat_map(|stretch| &input.start.branch[stretch]);
        turns
            .filter(|turn| is_kept(turn, shed))
            .map(|turn| BYTES_PER_TURN + turn.inserted_bytes())
            .sum()
    }

    /// The turns that the next one has to find: how many from the last turn back, and those beyond gaps.
    pub fn reach(&self, input: &Input<'_>, shed: Option<Shed>) -> (usize, Vec<Stretch>) {
        let mut needed = self.needed(input, shed).into_iter();
        let stretch = |turns: Range<usize>| Stretch::of(&input.start.branch[turns]);
        (needed.next().unwrap_or_default().len(), needed.map(stretch).collect())
    }

    /// The same, as positions in the branch. The first begins at 0, and may be empty.
    fn needed(&self, input: &Input<'_>, shed: Option<Shed>) -> Vec<Range<usize>> {
        let branch = &input.start.branch;
        let follows_gap = |at: usize| Stretch::begins_at(branch, at);
        let mut spare_gaps = MAX_GAPS
            .saturating_sub(input.start.parent().map_or(0, |parent| parent.lineage.further.len()));
        let (mut stretches, mut current) = (Vec::new(), 0..0);
        for at in (0..self.depth(input, shed)).filter(|at| self.placements[*at].end().is_some()) {
            let has_gap = (current.end..=at).any(follows_gap);
            let opens_gap = !has_gap && at - current.end > MAX_MISSING_TURNS && spare_gaps > 0;
            if has_gap || opens_gap {
                stretches.push(std::mem::replace(&mut current, at..at));
            }
            spare_gaps -= usize::from(opens_gap);
            current.end = at + 1;
        }
        stretches.push(current);
        stretches
    }

    /// How far into the branch the oldest turn is that the next one has to find.
    fn depth(&self, input: &Input<'_>, shed: Option<Shed>) -> usize {
        // The oldest turn that is kept marks where the reasoning that is left out ends.
        let drops_reasoning = shed.is_some_and(|shed| shed.drops_reasoning);
        let is_needed = |(turn, placement): (&Arc<TurnRecord>, &Placement)| {
            let is_wanted = is_kept(turn, shed)
                && (self.keeps_recitation_of(turn)
                    || turn.inserted.hidden.is_some()
                    || drops_reasoning);
            placement.end().is_some() && (is_wanted || self.needs_rounds_of(turn, placement))
        };
        input
            .start
            .branch
            .iter()
            .zip(&self.placements)
            .rposition(is_needed)
            .map_or(0, |index| index + 1)
    }

    /// Puts back hidden rounds, and the newest `recitations` recitations.
    pub fn restore(
        &self,
        rewrite: &mut Rewrite<'_>,
        input: &Input<'_>,
        shed: Option<Shed>,
        recitations: usize,
    ) -> Restored {
        if shed.is_some_and(|shed| shed.drops_reasoning) {
            let oldest_kept = self.placed(input).rfind(|(turn, _)| is_kept(turn, shed));
            let start = oldest_kept.and_then(|(_, place)| {
                place.tail.or(place.reply_entries().map(|reply| *reply.start()))
            });
            let end = start.unwrap_or(usize::MAX);
            rewrite.drop_reasoning(|at| at < end && !self.tied_replies.contains(&at));
        }
        let recites = |turn: &TurnRecord, place: &Placement| {
            is_kept(turn, shed) && self.keeps_recitation_of(turn) && place.tail.is_some()
        };
        let reciting = self.placed(input).filter(|(turn, place)| recites(turn, place));
        let mut to_skip = reciting.count().saturating_sub(recitations);

        let mut restored = Restored::default();
        for (turn, place) in self.placed(input).rev() {
            match &turn.inserted.recitation {
                Some(_) if !recites(turn, place) => {}
                Some(_) if to_skip > 0 => to_skip -= 1,
                Some(recitation) => {
                    rewrite.recite(place.tail, recitation);
                    restored.recitations.push(turn.id);
                    restored.footprint.recitations += turn.inserted.tokens.recitations;
                }
                None => {}
            }
            let Some(hidden) = &turn.inserted.hidden else { continue };
            if !is_kept(turn, shed) && !self.needs_rounds_of(turn, place) {
                continue;
            }
            match (place.reply_entries(), place.tail) {
                (Some(reply), _) if rewrite.restore(reply.clone(), hidden) => {
                    restored.calls.push(turn.id)
                }
                (None, Some(tail)) => rewrite.restore_unanswered(tail, &hidden.rounds),
                _ => continue,
            }
            restored.footprint.writes += turn.inserted.tokens.writes;
        }
        restored
    }

    fn keeps_recitation_of(&self, turn: &TurnRecord) -> bool {
        turn.inserted.recitation.is_some() && Some(turn.id) >= self.recitations_from
    }

    /// Whether the client's copy of this turn's reply is refused without what we kept from it.
    fn needs_rounds_of(&self, turn: &TurnRecord, place: &Placement) -> bool {
        let is_tied = place.reply.is_some_and(|at| self.tied_replies.contains(&at));
        turn.inserted.hidden.as_ref().is_some_and(|hidden| is_tied || hidden.signs_client_calls())
    }

    /// The turns that the request holds, newest first.
    fn placed<'s>(
        &'s self,
        input: &'s Input<'_>,
    ) -> impl DoubleEndedIterator<Item = (&'s TurnRecord, &'s Placement)> {
        let all = input.start.branch.iter().map(|turn| &**turn).zip(&self.placements);
        all.filter(|(_, placement)| placement.end().is_some())
    }
}

/// Continues a stored reply from its last round, and answers the calls of ours that it ends in.
pub(super) fn link(rewrite: &mut Rewrite<'_>, input: &Input<'_>) {
    if input.start.linked
        && let Some(parent) = input.start.parent()
        && let Some(continuation) = &parent.awaited.continuation
    {
        // A client takes a failed turn to have left nothing in its conversation, but a hidden round stored the input.
        let repeated = match input.request().link {
            Some(Link::Conversation(_)) => input.evidence.end_of_retried(parent),
            _ => None,
        };
        rewrite.relink(&continuation.response_id);
        rewrite.answer_stored_calls(&continuation.owed, repeated);
    }
}

/// A cut has lost the prompt cache already, so older recitations would only tell the model of an older plan.
fn recitations_from(input: &Input<'_>) -> Option<Id> {
    let are_signed =
        || input.facts().reasoning_is_bound_to_context && input.request().has_reasoning();
    if input.is_cut() && !are_signed() {
        return Some(input.start.id);
    }
    input.start.parent()?.lineage.recitations_from
}

/// A turn's reply may be several entries, which are restored as one and so are tied as one.
fn tied_replies(input: &Input<'_>, placements: &[Placement]) -> HashSet<usize> {
    if !input.facts().reasoning_needs_its_calls {
        return HashSet::new();
    }
    let replies = input.request().replies();
    let mut tied: HashSet<_> = replies
        .filter(|(_, reply)| reply.has_items_tied_to_reasoning())
        .map(|(at, _)| at)
        .collect();
    for entries in placements.iter().filter_map(|place| place.reply_entries()) {
        if entries.clone().any(|at| tied.contains(&at)) {
            tied.extend(entries);
        }
    }
    tied
}

fn is_kept(turn: &TurnRecord, shed: Option<Shed>) -> bool {
    shed.is_none_or(|shed| turn.id >= shed.before)
}
