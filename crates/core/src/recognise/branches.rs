//! Which branch a summary is of.
//!
//! A summariser that replays the conversation shows where its branch ends. One that is sent a transcript shows only
//! the newest turn that it quotes, and the turns below that may be its conversation's or a fork's. A turn that merely
//! answered the calls of its parent is taken to be its conversation's. One for which the user spoke is if the
//! transcript has those words. Where that leaves ends with different plans, the summary leads to none.
//!
//! Example: after turn 40, a fork is told "Try it with a cache." and writes its own plan. The transcript has turn 40
//! and the user's earlier words but not those, so the summary leads to turn 40.

use std::{collections::HashSet, sync::Arc};

use super::{
    Records,
    search::{Found, Lead, Search},
};
use crate::{
    recognise::records::Result,
    session::{Clue, Hit, Id, SessionId, SummaryRecord, TurnRecord, UserLine},
};

/// The most turns that are read below a quoted one. With more, the branch is in doubt.
const MAX_TURNS: usize = 512;
/// How far up a turn is looked for in which the user spoke, to learn whether the transcript has the user's words.
const MAX_ANCESTORS: usize = 64;

/// Whether a turn is of the branch that its parent is of.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kinship {
    No,
    Unknown,
    /// Nothing was added for it but results, or a summary.
    Plain,
    Cited,
}

/// What a summariser's transcript would have of a turn that it was sent.
#[derive(Clone, Copy, Default)]
struct Quoted {
    /// The request is a side request, so it may have a transcript at all.
    is_present: bool,
    has_ids: bool,
    has_users_words: bool,
}

/// The end of the branch that a summariser was sent, of which `quoted` is the newest turn that it quotes.
pub(super) async fn after_quote(
    search: &Search<'_, '_, impl Records>,
    quoted: Found,
    has_ids: bool,
) -> Result<Lead> {
    let Some(below) = below(search, &quoted).await? else { return Ok(Lead::Doubt) };
    let has_users_words =
        !below.is_empty() && has_users_words(search, quoted.session, quoted.turn.id).await?;
    let transcript = Quoted { is_present: true, has_ids, has_users_words };
    Ok(end_of_branch(quoted, &below, |turn| transcript.fit(search, turn)))
}

/// The turn that a request with a summary of `summarised` continues. Its conversation may have gone on while the
/// summary was made, but what was below it before then has been weighed already.
pub(super) async fn after_summary(
    search: &Search<'_, '_, impl Records>,
    summarised: Found,
) -> Result<Lead> {
    let Some(below) = below(search, &summarised).await? else { return Ok(Lead::Doubt) };
    let root = summarised.turn.id;
    let made_at = search.summary.as_ref().map_or(0, |summary| summary.id.micros());
    let is_side = search.declared.side.is_some();
    let holds_reply = search.evidence.request.replies().next().is_some();
    let outline = search.evidence.outline();
    let fit = |turn: &TurnRecord| {
        if turn.parent != Some(root) {
            return Quoted { is_present: is_side, ..Quoted::default() }.fit(search, turn);
        }
        let follows = match turn.course.recognised_by {
            // A request with nothing but the summary is a retry of such a turn, a rewind or a fork.
            Clue::Summary => is_side || (holds_reply && turn.request.outline != outline),
            _ => turn.request.user_line.is_none(),
        };
        if follows && turn.id.micros() > made_at { Kinship::Plain } else { Kinship::No }
    };
    Ok(end_of_branch(summarised, &below, fit))
}

/// The turns that have continued `summarised` since its summary was asked for.
pub(super) async fn next_turns_since(
    search: &Search<'_, '_, impl Records>,
    summarised: &Found,
    summary: &SummaryRecord,
) -> Result<Vec<Arc<TurnRecord>>> {
    let later = search.records.turns_after(summarised.session, summary.id).await?;
    let is_next = |(id, parent): &(Id, Option<Id>)| {
        *parent == Some(summarised.turn.id) && id.micros() > summary.id.micros()
    };
    let mut turns = Vec::new();
    for (turn, _) in later.into_iter().filter(is_next).take(MAX_TURNS) {
        turns.extend(search.turn(Hit { session: summarised.session, turn }).await?);
    }
    turns.retain(|turn| turn.is_finished() && turn.course.recognised_by != Clue::Name);
    Ok(turns)
}

impl Quoted {
    fn fit(self, search: &Search<'_, '_, impl Records>, turn: &TurnRecord) -> Kinship {
        match turn.request.user_line {
            _ if turn.course.recognised_by == Clue::Summary => Kinship::Plain,
            None => Kinship::Plain,
            Some(_) if self.has_ids && turn.has_call_id() => Kinship::No,
            Some(line) if self.is_present && is_quoted(search, line) => Kinship::Cited,
            Some(_) if self.has_users_words => Kinship::No,
            Some(_) => Kinship::Unknown,
        }
    }
}

/// Goes down by the best fit. Where that is unknown, the branch may end there or go on.
fn end_of_branch(
    mut found: Found,
    below: &[Arc<TurnRecord>],
    fit: impl Fn(&TurnRecord) -> Kinship,
) -> Lead {
    let mut ends = Vec::new();
    let mut ahead = vec![&found.turn];
    while let Some(turn) = ahead.pop() {
        let next: Vec<_> = next_turns(turn, below).map(|next| (fit(next), next)).collect();
        let best = next.iter().map(|(fit, _)| *fit).max().unwrap_or(Kinship::No);
        if best <= Kinship::Unknown {
            ends.push(turn.clone());
        }
        let worst = if best == Kinship::Cited { Kinship::Cited } else { Kinship::Unknown };
        ahead.extend(next.into_iter().filter(|(fit, _)| *fit >= worst).map(|(_, next)| next));
    }
    match ends.split_first() {
        Some((end, others))
            if others.iter().all(|other| other.state.revision == end.state.revision) =>
        {
            found.turn = end.clone();
            Lead::Turn(found)
        }
        _ => Lead::Doubt,
    }
}

/// The children of `parent`, other than attempts that failed or were made again, and that nothing has followed.
fn next_turns<'t>(
    parent: &TurnRecord,
    below: &'t [Arc<TurnRecord>],
) -> impl Iterator<Item = &'t Arc<TurnRecord>> {
    let parent = Some(parent.id);
    let children = move || below.iter().filter(move |turn| turn.parent == parent);
    children().filter(move |turn| {
        let was_retried = children()
            .any(|other| other.id > turn.id && other.request.outline == turn.request.outline);
        let is_followed = || below.iter().any(|other| other.parent == Some(turn.id));
        (turn.is_finished() && !was_retried) || is_followed()
    })
}

/// The turns that descend from `root` in its own conversation, unless they are too many.
async fn below(
    search: &Search<'_, '_, impl Records>,
    root: &Found,
) -> Result<Option<Vec<Arc<TurnRecord>>>> {
    let mut ids = HashSet::from([root.turn.id]);
    let mut turns = Vec::new();
    for (id, parent) in search.records.turns_after(root.session, root.turn.id).await? {
        if !parent.is_some_and(|parent| ids.contains(&parent)) {
            continue;
        }
        if turns.len() == MAX_TURNS {
            return Ok(None);
        }
        let turn = search.turn(Hit { session: root.session, turn: id }).await?;
        // A turn that came by the name alone began another conversation.
        if let Some(turn) = turn.filter(|turn| turn.course.recognised_by != Clue::Name) {
            ids.insert(id);
            turns.push(turn);
        }
    }
    Ok(Some(turns))
}

async fn has_users_words(
    search: &Search<'_, '_, impl Records>,
    session: SessionId,
    turn: Id,
) -> Result<bool> {
    let above = search.records.ancestry(session, Some(turn), MAX_ANCESTORS).await?;
    let last_words = above.iter().find_map(|turn| turn.request.user_line);
    Ok(last_words.is_some_and(|line| is_quoted(search, line)))
}

fn is_quoted(search: &Search<'_, '_, impl Records>, line: UserLine) -> bool {
    line.is_quoted_in(search.evidence.request, search.evidence.marker)
}
