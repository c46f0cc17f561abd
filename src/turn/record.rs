//! What a turn leaves in the store.

use super::{Reason, Stage, Turn};
use crate::{
    session::{Continuation, Hits, Id, Lines, Mark, Reply, TurnRecord},
    wire::{Api, Hidden, LastRound, Link},
};

impl Turn<'_> {
    /// The turn's record and the marks that lead to it. `finished` is false if the reply broke off.
    pub fn record(&self, finished: bool) -> (TurnRecord, Vec<Mark>) {
        let (reply, mut marks) = self.evidence.marks_of_reply(&Reply::shown(&self.heard), finished);
        let continuation = self.continuation();
        if continuation.is_some() {
            let shown_ids = self.heard.iter().filter_map(|said| said.response_id.as_deref());
            marks.extend(shown_ids.map(|id| self.evidence.marker.link(id)));
            if let Some(link @ Link::Conversation(_)) = self.evidence.request.link {
                marks.push(self.evidence.marker.link(&link.id()));
            }
        }
        let mut state = self.ledger.state.clone();
        state.tool_refused |=
            finished && !state.used_tool && self.stage == Stage::Fallback(Reason::Refused { of_tools: true });
        let record = TurnRecord {
            id: self.start.id,
            parent: self.start.branch.first().map(|parent| parent.id),
            api: self.evidence.request.api,
            recognised_by: self.start.clue,
            reach: self.prepared.reach,
            outline: self.evidence.outline(),
            reply,
            offered_tool: self.ledger.offers_tool && !self.fell_back(),
            recitation: self.prepared.recitation.clone(),
            hidden: self.kept_from_client(state.tool_refused),
            ends_with_checklist: self.ledger.just_listed,
            mirrored: self.ledger.mirrored.clone(),
            continuation,
            summary: None,
            state,
        };
        (record, marks)
    }

    /// The record of a summariser's side request, unless its reply has nothing to be known by.
    /// `hits` is what the request's own lines led to.
    pub fn summary_record(&self, lines: &Lines<'_>, hits: &Hits) -> Option<(TurnRecord, Vec<Mark>)> {
        let summary = Some(lines.of_summary(&self.heard, hits)).filter(|marks| !marks.is_empty())?;
        let mut marks: Vec<_> = summary.iter().map(|line| line.end).collect();
        marks.extend(self.start.side.map(|_| self.evidence.mark_of_side_reply(&Reply::shown(&self.heard))));
        let record = TurnRecord {
            // A turn that only may be a summariser's has a record of its own too.
            id: Id::new(self.start.id.micros(), !self.start.id.random()),
            summary: Some(summary),
            hidden: None,
            mirrored: None,
            continuation: None,
            state: self.start.state.clone(),
            ..self.record(true).0
        };
        Some((record, marks))
    }

    fn kept_from_client(&self, tool_refused: bool) -> Option<Hidden> {
        let api = self.evidence.request.api;
        // Rounds that the upstream refused to take back would be refused in every later turn too.
        let was_refused = matches!(self.stage, Stage::Fallback(Reason::Refused { .. }));
        let rounds = if was_refused && api == Api::Chat { Vec::new() } else { self.hidden.clone() };
        let last = match (self.heard.last(), &self.last_results) {
            (Some(said), Some(results)) => LastRound::new(said, results.clone(), api.dialect()),
            _ => LastRound::default(),
        };
        let unsigned = self.fell_back() && api == Api::Messages && !tool_refused;
        (!rounds.is_empty() || !last.results.is_empty() || unsigned).then_some(Hidden {
            rounds,
            last,
            unsigned,
        })
    }

    fn continuation(&self) -> Option<Continuation> {
        let last = self.heard.iter().rposition(|said| said.response_id.is_some())?;
        let owed = self.hidden.get(last).map(|round| &round.results).or(self.last_results.as_ref());
        let setup = self.setup();
        Some(Continuation {
            response_id: self.heard[last].response_id.clone()?,
            shown_previous_id: setup.previous_response_id,
            owed: owed.cloned().unwrap_or_default(),
            added_tool: setup.added_tool,
        })
    }
}
