//! Evidence in a request's lines: a summary that we relayed, or replies that it quotes.

use std::{collections::HashMap, sync::Arc};

use super::{Found, Lead, Search};
use crate::{
    session::{Candidate, Choice, Clue, Hit, Side, TurnRecord, Verdict, choose, tip_of_branch},
    store::{Commit, Result},
};

/// Summaries that share a line with the request, of which those that share most are read.
const MAX_CANDIDATES: usize = 32;
const MAX_KEPT_REPLIES: usize = 8;

impl Search<'_, '_> {
    /// The turn that was summarised by the summary in this request.
    pub(super) async fn held_summary(&mut self) -> Result<Lead> {
        let marks: Vec<_> = self.lines().summary_marks().collect();
        self.look_up(marks.clone()).await?;
        if self.continues_side {
            return Ok(Lead::Nothing);
        }
        let mut shared = HashMap::<Hit, usize>::new();
        marks
            .iter()
            .flat_map(|mark| self.hits.of(mark))
            .for_each(|hit| *shared.entry(*hit).or_default() += 1);
        let mut shared: Vec<_> = shared.into_iter().collect();
        shared.sort_unstable_by_key(|(hit, lines)| std::cmp::Reverse((*lines, hit.turn)));

        let mut candidates = Vec::new();
        for (hit, _) in shared.into_iter().take(MAX_CANDIDATES) {
            let Some(record) = self.store.turn(hit.session, hit.turn).await? else { continue };
            let is_listed = self.hits.sessions.get(&hit.session).is_none_or(|session| session.listed);
            let is_guess = record.parent.is_none() && is_listed;
            let lines = record.summary.as_deref().unwrap_or_default();
            if let Some(held) = self.lines().held_of(lines, !is_guess) {
                let rank = (
                    self.is_under_name(hit.session) && !is_guess,
                    held.len() * 1000 / lines.len(),
                    held.len(),
                );
                candidates.push(Candidate { hit, record, is_guess, held, rank });
            }
        }
        let best = match choose(&candidates, &self.hits) {
            Choice::One(best) => best,
            Choice::Nothing => return Ok(Lead::Nothing),
            Choice::Doubt => return Ok(Lead::Doubt),
        };
        let Some(summarised) = best.record.parent else {
            self.orphan = Some(best.record.clone());
            return Ok(Lead::Nothing);
        };
        let found = self.load(Hit { turn: summarised, ..best.hit }, Clue::Summary, None).await?;
        Ok(found.map_or(Lead::Nothing, Lead::Turn))
    }

    /// Clients keep some old messages through a compaction. Those must not hide the turns that were summarised.
    pub(super) async fn weigh_against_summary(&mut self, found: Found) -> Result<Lead> {
        match self.held_summary().await? {
            Lead::Turn(summarised)
                if summarised.session == found.session && summarised.turn.id > found.turn.id =>
            {
                self.tip_after(summarised).await.map(Lead::Turn)
            }
            Lead::Doubt if self.may_be_a_likeness(&found) => Ok(Lead::Doubt),
            _ => Ok(Lead::Turn(found)),
        }
    }

    /// A stock summary and the few replies kept with it can read exactly like another conversation's start.
    pub(super) fn may_be_a_likeness(&self, found: &Found) -> bool {
        found.clue == Clue::History
            && found.turn.state.revision.is_some()
            && !self.is_under_name(found.session)
            && self.evidence.request.replies().nth(MAX_KEPT_REPLIES).is_none()
    }

    /// The newest turn of the summarised branch, short of an earlier attempt at this same request.
    pub(super) async fn tip_after(&self, mut found: Found) -> Result<Found> {
        let later = self.store.turns_after(found.session, found.turn.id).await?;
        let (path, outline) = (tip_of_branch(found.turn.id, &later), self.evidence.outline());
        // A client that keeps a `compaction` item keeps what followed it too, so without that it has branched.
        let is_exact = self.evidence.request.compactions().next().is_some()
            && self.evidence.request.replies().next().is_none();
        for turn in
            self.store.ancestry(found.session, path.last().copied(), path.len()).await?.into_iter().rev()
        {
            if turn.recognised_by == Clue::Summary && (is_exact || turn.outline == outline) {
                break;
            }
            found.turn = turn;
        }
        Ok(found)
    }

    /// Traces a side request by the replies that it quotes. A request without tools that does so is one.
    pub(super) async fn by_quotes(&mut self, summary: &Lead) -> Result<Option<Found>> {
        if self.continues_side || (self.side.is_none() && !self.evidence.request.tools.is_empty()) {
            return Ok(None);
        }
        // Replies in their own role make a conversation, however its client has rewritten the rest.
        let is_side = self.side.is_some();
        let (ids, lines) = self.lines().quotes(is_side);
        self.look_up([&ids[..], &lines].concat()).await?;
        let by_id = match self.hits.verdict(&ids) {
            Verdict::One(_) => ids.iter().flat_map(|id| self.hits.of(id)).max_by_key(|hit| hit.turn).copied(),
            _ => None,
        };
        let by_line =
            self.hits.common_source(&lines).filter(|line| by_id.is_none_or(|id| id.session == line.session));
        let Some(hit) = by_id.into_iter().chain(by_line).max_by_key(|hit| hit.turn) else { return Ok(None) };
        let adds_to_summary = match summary {
            Lead::Turn(summarised) => hit.session == summarised.session && hit.turn > summarised.turn.id,
            _ => true,
        };
        if !adds_to_summary || (self.named.is_some() && !self.is_under_name(hit.session)) {
            return Ok(None);
        }
        if !is_side {
            if let Lead::Turn(found) = self.by_probes(self.evidence.text_probes()).await? {
                return Ok(Some(found));
            }
            self.side = Some(Side { summarises: true });
        }
        self.load(hit, Clue::Quote, None).await
    }

    /// A summary whose conversation was not known joins the first one that is seen with it.
    pub(super) async fn join_orphan(&mut self, lead: &Lead) -> Result<()> {
        let (Some(orphan), Lead::Turn(found)) = (self.orphan.take(), lead) else { return Ok(()) };
        let Some(session) = self.hits.sessions.get(&found.session) else { return Ok(()) };
        let marks = orphan.summary.iter().flatten().map(|line| line.end).collect();
        let record = TurnRecord { parent: Some(found.turn.id), ..TurnRecord::clone(&orphan) };
        self.store
            .commit(Commit { turn: Some((Arc::new(record), marks)), ..Commit::to(session, false) })
            .await
    }
}
