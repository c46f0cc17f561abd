//! The **`summary`** rule: a request that has half of the long lines of a summary that we relayed continues
//! the branch that was summarised.
//!
//! Example: a client asks the model to sum up turn 40, and then starts over with "Here is what happened so
//! far: …" and that text. The request goes on from turn 40.

use std::{cmp::Reverse, collections::HashMap, sync::Arc};

use super::{
    Records, branches,
    search::{Found, Lead, Search},
};
use crate::{
    recognise::records::Result,
    session::{Clue, Hit, Hits, Mark, Marked, Session, Summariser, SummaryRecord},
};

/// Summaries that share a line with the request, of which those that share most are read.
const MAX_CANDIDATES: usize = 32;
/// The most replies that a client is taken to keep through a compaction.
const MAX_KEPT_REPLIES: usize = 8;

/// A summary of which the request has at least half.
struct Candidate {
    hit: Hit,
    record: SummaryRecord,
    /// The reply to a request that only might have been a summariser's. It can cast doubt, but leads nowhere.
    is_guess: bool,
    /// The marks of the lines that the request has.
    lines: Vec<Mark>,
    fit: Overlap,
}

/// How well a summary fits. An earlier field outweighs the later ones.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Overlap {
    is_under_name: bool,
    thousandths: usize,
    lines: usize,
}

/// The turn that was summarised by the summary in this request.
pub(super) async fn summarised_turn(search: &mut Search<'_, '_, impl Records>) -> Result<Lead> {
    let marks: Vec<_> = search.lines().summary_marks().collect();
    search.look_up(marks.clone()).await?;
    if search.continues_side {
        return Ok(Lead::Nothing);
    }
    let candidates = candidates(search, &marks).await?;
    let best =
        candidates.iter().max_by_key(|it| (!it.is_guess, it.fit, it.record.parent.is_some()));
    let Some(best) = best else { return Ok(Lead::Nothing) };
    if is_in_doubt(best, &candidates, &search.hits) {
        return Ok(Lead::Doubt);
    }
    // Within the session that fits best, the newest of its most complete summaries counts.
    let of_session =
        candidates.iter().filter(|it| it.hit.session == best.hit.session && !it.is_guess);
    let Some(newest) = of_session.max_by_key(|it| (it.fit.thousandths, it.hit.turn)) else {
        return Ok(Lead::Nothing);
    };
    let Some(summarised) = newest.record.parent else {
        search.orphan = Some(newest.record.clone());
        return Ok(Lead::Nothing);
    };
    let found = search.load(Hit { turn: summarised, ..newest.hit }, Clue::Summary, None).await?;
    let Some(found) = found else { return Ok(Lead::Nothing) };
    // A summariser that was known only by a shared name could have been any agent's, so the name alone decides.
    let is_anyones =
        newest.record.course.recognised_by == Clue::Name && search.shares(found.session);
    if is_anyones || !has_replaced_history(search, &newest.record, &found).await? {
        return Ok(Lead::Nothing);
    }
    search.summary = Some(newest.record.clone());
    Ok(Lead::Turn(found))
}

/// A summary may have been pasted here by a person. It has replaced a history if the request is from the same kind of
/// agent, and the conversation has not gone on without it. If a profile vouches for it, one of those is enough.
async fn has_replaced_history(
    search: &Search<'_, '_, impl Records>,
    summary: &SummaryRecord,
    summarised: &Found,
) -> Result<bool> {
    let client = search.evidence.client();
    let is_same_client = summarised.turn.request.client.is_none_or(|theirs| theirs == client);
    // The next summariser is sent this summary too, and is not the agent.
    let is_summariser =
        search.declared.side.is_some() || search.declared.summariser == Summariser::Likely;
    let is_vouched_for = summary.summariser == Summariser::Known;
    if is_vouched_for
        && (is_same_client || is_summariser || search.is_under_name(summarised.session))
    {
        return Ok(true);
    }
    let next_turns = branches::next_turns_since(search, summarised, summary).await?;
    let mut users = next_turns.iter().filter(|turn| turn.course.recognised_by == Clue::Summary);
    if is_vouched_for {
        return Ok(next_turns.is_empty() || users.any(|turn| turn.request.client == Some(client)));
    }
    let is_in_use = users.next().is_some();
    Ok(if is_same_client { is_in_use || next_turns.is_empty() } else { is_in_use && is_summariser })
}

/// A summary outranks a reply in the request that is older than the summarised turn, because clients keep
/// some old messages through a compaction.
pub(super) async fn weigh_against(
    search: &mut Search<'_, '_, impl Records>,
    found: Found,
) -> Result<Lead> {
    if is_ordinary_next_request(search, &found) {
        return Ok(Lead::Turn(found));
    }
    match summarised_turn(search).await? {
        Lead::Turn(summarised)
            if summarised.session == found.session && summarised.turn.id > found.turn.id =>
        {
            branches::after_summary(search, summarised).await
        }
        Lead::Doubt if may_be_a_likeness(search, &found) => Ok(Lead::Doubt),
        _ => Ok(Lead::Turn(found)),
    }
}

/// A summary whose conversation was not known joins the first one that is seen with it.
pub(super) fn trace_orphan(
    search: &mut Search<'_, '_, impl Records>,
    lead: &Lead,
) -> Option<(Session, Marked<Arc<SummaryRecord>>)> {
    let orphan = search.orphan.take()?;
    let Lead::Turn(found) = lead else { return None };
    let marks = orphan.lines.iter().map(|line| line.end).collect();
    let record = Arc::new(SummaryRecord { parent: Some(found.turn.id), ..orphan });
    Some((search.hits.sessions.get(&found.session)?.clone(), Marked::new(record, marks)))
}

/// A request that only adds to its session's latest turn holds no new summary, so its lines are not read.
fn is_ordinary_next_request(search: &Search<'_, '_, impl Records>, found: &Found) -> bool {
    let head = search.hits.sessions.get(&found.session).and_then(|session| session.head);
    head == Some(found.turn.id)
        && !search.declared.side.is_some_and(|side| side.summarises)
        && !search.evidence.may_have_new_summary_since(&found.turn)
        && !may_be_a_likeness(search, found)
}

/// A stock summary and the few replies kept with it can read exactly like another conversation's start.
fn may_be_a_likeness(search: &Search<'_, '_, impl Records>, found: &Found) -> bool {
    found.clue == Clue::History
        && found.turn.state.revision.is_some()
        && !search.is_under_name(found.session)
        && search.evidence.request.replies().nth(MAX_KEPT_REPLIES).is_none()
}

async fn candidates(
    search: &mut Search<'_, '_, impl Records>,
    marks: &[Mark],
) -> Result<Vec<Candidate>> {
    let mut shared_lines = HashMap::<Hit, usize>::new();
    for hit in marks.iter().flat_map(|mark| search.hits.of(mark)) {
        *shared_lines.entry(*hit).or_default() += 1;
    }
    let mut likeliest: Vec<_> = shared_lines.into_iter().collect();
    likeliest.sort_unstable_by_key(|(hit, lines)| Reverse((*lines, hit.turn)));
    likeliest.truncate(MAX_CANDIDATES);

    let mut candidates = Vec::new();
    for (hit, _) in likeliest {
        let Some(record) = search.records.summary(hit).await? else { continue };
        let is_listed = search.hits.sessions.get(&hit.session).is_none_or(|session| session.listed);
        let is_guess =
            (record.parent.is_none() && is_listed) || record.summariser == Summariser::Unlikely;
        let summary = &record.lines;
        let Some(lines) = search.lines().quoted_from(summary, !is_guess) else { continue };
        let fit = Overlap {
            is_under_name: search.is_under_name(hit.session) && !is_guess,
            thousandths: lines.len() * 1000 / summary.len(),
            lines: lines.len(),
        };
        candidates.push(Candidate { hit, record, is_guess, lines, fit });
    }
    Ok(candidates)
}

/// Whether another session's summary fits as well as `best`, or might.
fn is_in_doubt(best: &Candidate, candidates: &[Candidate], hits: &Hits) -> bool {
    let is_rival = |other: &Candidate| {
        // Some clients sum up a history in parts, of which one may not have been traced.
        let both_lead_somewhere =
            !other.is_guess && other.record.parent.is_some() && best.record.parent.is_some();
        // A summary that has joined a session keeps its id, and is no rival to itself.
        other.hit.session != best.hit.session
            && other.hit.turn != best.hit.turn
            && other.fit >= best.fit
            && (both_lead_somewhere || other.lines.iter().any(|line| best.lines.contains(line)))
    };
    // Stock lines list only some of their sessions, so with nothing else to go by a rival may be out of sight.
    let has_rare_line = best.lines.iter().any(|line| hits.of(line).len() < Hits::LIMIT);
    candidates.iter().any(is_rival) || !(best.fit.is_under_name || has_rare_line)
}
