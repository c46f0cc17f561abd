//! The rules that find a reply of ours in the request.
//!
//! - **`link`.** A request that names a stored response or conversation continues the turn that made it.
//!   Example: `"previous_response_id": "resp_68af…"`. So does one with Gemini's `continuationToken`.
//! - **`call_id`.** A request with a random id that we relayed continues the turn that relayed it.
//!   Example: an assistant message with the call `call_Vx9aQ2mKp0`, or with that word in its text.
//!   If the client has rewritten the id, a piece of it is enough beside the same text and calls.
//! - **`history`.** Where ids recur, a request continues the turn that had the same messages and gave the same
//!   reply. Example: "Fix the parser", then a reply with `call_0`. This also finds a reply whose id was hashed.
//!   Failing that, the same last three replies and results are enough, as a sliding window has them.
//! - **`summary`.** A reply with a `compaction` block that we relayed continues the turn that relayed it.
//! - **`reply_text`.** Failing all else, a long reply without calls is enough, wherever it stands.
//!   Example: a client that has dropped everything but the model's last answer.
//!
//! A newer reply outranks an older one. If a mark leads to several sessions, only a name can settle it.

use super::{
    Records,
    search::{Found, Lead, Search},
};
use crate::{
    recognise::records::Result,
    session::{Clue, Evidence, Hit, Hits, Mark},
};

/// How far back a request is searched for a turn of ours, in replies.
const HISTORY_DEPTH: usize = 8;
const REWRITTEN_DEPTH: usize = 4;
const ID_DEPTH: usize = 64;

/// Replies after the last one that a mark led to.
const MAX_STEPS: usize = 256;

/// Marks that all lead to one turn, if to any.
struct Probe {
    clue: Clue,
    /// Where that turn's reply is in the request.
    position: Option<usize>,
    /// Within one session, an earlier mark's turn is the likelier.
    marks: Vec<Mark>,
    /// They count only for a reply whose ids the client has rewritten.
    needs_rewritten_ids: bool,
    /// They leave out the opening messages, by which a later probe may still tell two sessions apart.
    yields_to_tie: bool,
}

impl Probe {
    fn new(position: Option<usize>, clue: Clue, marks: Vec<Mark>) -> Self {
        Self { clue, position, marks, needs_rewritten_ids: false, yields_to_tie: false }
    }

    fn at(position: usize, clue: Clue, marks: Vec<Mark>) -> Self {
        Self::new(Some(position), clue, marks)
    }
}

pub(super) async fn by_link_id_or_history(
    search: &mut Search<'_, '_, impl Records>,
) -> Result<Lead> {
    let evidence = search.evidence;
    if let Some(link) = evidence.request.link {
        let marks = vec![evidence.marker.link(&link.id())];
        return follow(search, vec![Probe::new(None, Clue::Link, marks)]).await;
    }
    if let Some(token) = evidence.request.resume_token {
        let marks = vec![evidence.resume_mark(&token.text())];
        if let lead @ Lead::Turn(_) =
            follow(search, vec![Probe::new(None, Clue::Link, marks)]).await?
        {
            return Ok(lead);
        }
    }
    // Each takes more work than the one before, and the first settles an agent's ordinary next request.
    for probes in [probes_of_newest_reply, probes_of_rewritten_reply, probes_of_recent_replies] {
        if let lead @ (Lead::Turn(_) | Lead::Doubt) = follow(search, probes(evidence)).await? {
            return Ok(lead);
        }
    }
    Ok(Lead::Nothing)
}

/// A quick test, by the request's newest reply with a call alone.
pub async fn last_call_may_be_ours(
    records: &impl Records,
    evidence: &Evidence<'_>,
) -> Result<bool> {
    let mut replies = evidence.request.replies();
    let Some((at, _)) = replies.rfind(|(_, reply)| reply.calls().next().is_some()) else {
        return Ok(false);
    };
    // Even a random id may be one that the client has made up, for a call that came without.
    let mut probes = rewritten_content_probes(evidence, at);
    if !evidence.has_random_call_id(at) {
        probes.extend(content_probes(evidence, at));
    }
    let (pieces, sketches) = evidence.rewritten_id_marks(at);
    let mut marks = [evidence.id_marks(at), pieces, sketches].concat();
    marks.extend(probes.into_iter().flat_map(|probe| probe.marks));
    let mut hits = Hits::default();
    records.look_up(marks, None, &mut hits).await?;
    Ok(!hits.sessions.is_empty())
}

pub(super) async fn by_long_text(search: &mut Search<'_, '_, impl Records>) -> Result<Lead> {
    follow(search, probes_of_long_texts(search.evidence)).await
}

/// With a random id, these hash none of the request's text.
fn probes_of_newest_reply(evidence: &Evidence<'_>) -> Vec<Probe> {
    let Some((at, _)) = evidence.request.replies().next_back() else { return Vec::new() };
    let mut probes = vec![id_probe(evidence, at)];
    if !evidence.has_random_call_id(at) {
        probes.extend(content_probes(evidence, at));
    }
    probes
}

fn probes_of_rewritten_reply(evidence: &Evidence<'_>) -> Vec<Probe> {
    match evidence.request.replies().next_back() {
        Some((at, _)) if !evidence.has_random_call_id(at) => rewritten_content_probes(evidence, at),
        _ => Vec::new(),
    }
}

fn probes_of_recent_replies(evidence: &Evidence<'_>) -> Vec<Probe> {
    let (mut probes, mut sketches) = (Vec::new(), Vec::new());
    for (age, (at, _)) in evidence.request.replies().rev().take(ID_DEPTH).enumerate() {
        probes.push(id_probe(evidence, at));
        if age < HISTORY_DEPTH {
            probes.extend(content_probes(evidence, at));
            probes.extend(rewritten_content_probes(evidence, at));
        }
        if age < REWRITTEN_DEPTH {
            let probe =
                |clue, marks| Probe { needs_rewritten_ids: true, ..Probe::at(at, clue, marks) };
            let (pieces, sketch) = evidence.rewritten_id_marks(at);
            probes.push(probe(Clue::CallId, pieces));
            sketches.push(probe(Clue::History, sketch));
        }
    }
    // Sketches tie most easily, which must not hide what an older reply would settle.
    probes.extend(sketches);
    probes
}

fn probes_of_long_texts(evidence: &Evidence<'_>) -> Vec<Probe> {
    let without_calls =
        evidence.request.replies().rev().filter(|(_, reply)| reply.calls().next().is_none());
    let probe = |at| {
        let marks = vec![evidence.text_mark(at)?];
        Some(Probe::at(at, Clue::ReplyText, marks))
    };
    without_calls.take(HISTORY_DEPTH).filter_map(|(at, _)| probe(at)).collect()
}

fn id_probe(evidence: &Evidence<'_>, at: usize) -> Probe {
    Probe::at(at, Clue::CallId, evidence.id_marks(at))
}

/// The probes that have to read the text of the reply at `at`, strongest first.
fn content_probes(evidence: &Evidence<'_>, at: usize) -> Vec<Probe> {
    let probe = |clue, marks| Probe::at(at, clue, marks);
    vec![
        probe(Clue::Summary, Vec::from_iter(evidence.compaction_mark(at))),
        probe(Clue::History, evidence.history_marks(at)),
        Probe {
            yields_to_tie: true,
            ..probe(Clue::History, Vec::from_iter(evidence.recent_history_mark(at)))
        },
    ]
}

/// The same, for a client that has changed that reply or those before it.
fn rewritten_content_probes(evidence: &Evidence<'_>, at: usize) -> Vec<Probe> {
    let probe = |clue, marks| Probe::at(at, clue, marks);
    let mut probes = vec![
        probe(Clue::History, evidence.rewritten_history_marks(at)),
        probe(Clue::CallId, evidence.flattened_id_marks(at)),
    ];
    probes.extend(evidence.shortened_history_marks(at).map(|marks| probe(Clue::History, marks)));
    probes
}

/// The first probe that leads anywhere decides.
async fn follow(search: &mut Search<'_, '_, impl Records>, probes: Vec<Probe>) -> Result<Lead> {
    let mut has_read = false;
    for (at, probe) in probes.iter().enumerate() {
        // One read serves all the probes that are left.
        if !has_read && !search.records.look_up_in_memory(&probe.marks, &mut search.hits) {
            has_read = true;
            search.look_up(probes[at..].iter().flat_map(|it| &it.marks).copied().collect()).await?;
        }
        let mut hits = search.hits.sessions_of(&probe.marks);
        if hits.len() > 1 {
            hits.retain(|hit| search.is_under_name(hit.session));
            if hits.len() != 1 && probe.yields_to_tie {
                continue;
            }
            if hits.len() != 1 {
                return Ok(Lead::Doubt);
            }
        }
        let Some(hit) = hits.pop() else { continue };
        match search.load(hit, probe.clue, probe.position).await? {
            Some(found)
                if probe.needs_rewritten_ids && !has_rewritten_ids(search.evidence, &found) => {}
            Some(found) => return follow_children(search, found).await.map(Lead::Turn),
            None => search.continues_side |= search.records.summary(hit).await?.is_some(),
        }
    }
    Ok(Lead::Nothing)
}

fn has_rewritten_ids(evidence: &Evidence<'_>, found: &Found) -> bool {
    found.position.is_some_and(|at| evidence.has_rewritten_ids_of(&found.turn, at))
}

/// Goes on through the later turns that the request also holds, but that left no mark we could find.
async fn follow_children(search: &Search<'_, '_, impl Records>, mut found: Found) -> Result<Found> {
    let evidence = search.evidence;
    let Some(mut at) = found.position.filter(|at| evidence.may_hold_turn_after(*at)) else {
        return Ok(found);
    };
    let later = search.records.turns_after(found.session, found.turn.id).await?;
    for _ in 0..MAX_STEPS {
        let newest_children =
            later.iter().rev().filter(|(_, parent)| *parent == Some(found.turn.id));
        let ids: Vec<_> = newest_children.take(MAX_STEPS).map(|(id, _)| *id).collect();
        let mut children = Vec::new();
        for turn in ids {
            children.extend(search.turn(Hit { session: found.session, turn }).await?);
        }
        let Some((turn, placement)) = evidence.next_turn(&children, at) else { break };
        found.turn = turn;
        found.position = placement.reply;
        at = placement.end().unwrap_or(at);
    }
    Ok(found)
}
