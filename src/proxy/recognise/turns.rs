//! Evidence that leads to one turn: links, ids, histories and long replies.

use super::{Found, Lead, Search};
use crate::{
    session::{Hit, Probe, Verdict},
    store::Result,
};

/// Replies after the last one that a mark led to.
const MAX_STEPS: usize = 256;

impl Search<'_, '_> {
    /// The first probe that leads anywhere decides.
    pub(super) async fn by_probes(&mut self, probes: Vec<Probe>) -> Result<Lead> {
        self.look_up(probes.iter().flat_map(|probe| &probe.marks).copied().collect()).await?;
        for probe in probes {
            let hit = match self.hits.verdict(&probe.marks) {
                Verdict::Nothing => continue,
                Verdict::One(hit) => hit,
                Verdict::Tie(hits) => match self.only_one_under_name(&hits) {
                    Some(hit) => hit,
                    None => return Ok(Lead::Doubt),
                },
            };
            match self.load(hit, probe.clue, probe.position).await? {
                Some(found) if found.turn.summary.is_some() => self.continues_side = true,
                Some(found) => return self.follow_children(found).await.map(Lead::Turn),
                None => {}
            }
        }
        Ok(Lead::Nothing)
    }

    pub(super) fn only_one_under_name(&self, hits: &[Hit]) -> Option<Hit> {
        let mut under_name = hits.iter().filter(|hit| self.is_under_name(hit.session));
        under_name.next().filter(|_| under_name.next().is_none()).copied()
    }

    /// Goes on through the turns that the request also holds, but that left no mark we could find.
    async fn follow_children(&self, mut found: Found) -> Result<Found> {
        let Some(mut at) = found.position.filter(|at| self.evidence.may_hold_turn_after(*at)) else {
            return Ok(found);
        };
        let later = self.store.turns_after(found.session, found.turn.id).await?;
        for _ in 0..MAX_STEPS {
            let mut children = Vec::new();
            for (id, _) in
                later.iter().rev().filter(|(_, parent)| *parent == Some(found.turn.id)).take(MAX_STEPS)
            {
                children.extend(self.store.turn(found.session, *id).await?);
            }
            let Some((turn, placement)) = self.evidence.next_turn(&children, at) else { break };
            (found.turn, found.position, at) = (turn, placement.reply, placement.end().unwrap_or(at));
        }
        Ok(found)
    }
}
