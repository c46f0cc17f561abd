//! What a turn leaves in the store.

use std::sync::Arc;

use super::{Context, Input, Marked, Stage, Transcript, WorkingPlan};
use crate::{
    session::{ClientReply, Id, TurnRecord},
    wire::{Hidden, Link},
};

/// A turn that has no more rounds to play.
pub(super) struct Played<'t> {
    pub input: &'t Input<'t>,
    pub plan: &'t WorkingPlan<'t>,
    pub context: &'t Context<'t>,
    pub transcript: &'t Transcript,
    pub stage: Stage,
    /// False if the client did not get a whole reply.
    pub finished: bool,
}

impl Played<'_> {
    pub fn record(&self) -> Marked {
        let Input { evidence, start, .. } = self.input;
        let replies = self.transcript.replies();
        let (reply, mut marks) = evidence.marks_of_reply(&ClientReply::relayed(replies), self.finished);
        let continuation = self.transcript.continuation(self.context.setup(self.input));
        if continuation.is_some() {
            let response_ids = replies.iter().filter_map(|reply| reply.response_id.as_deref());
            marks.extend(response_ids.map(|id| evidence.marker.link(id)));
            if let Some(link @ Link::Conversation(_)) = evidence.request.link {
                marks.push(evidence.marker.link(&link.id()));
            }
        }
        let record = TurnRecord {
            id: start.id,
            parent: start.parent().map(|parent| parent.id),
            api: evidence.request.api,
            recognised_by: start.clue,
            reach: self.context.reach(self.input),
            outline: evidence.outline(),
            reply,
            offered_tool: self.plan.is_tool_offered() && !self.stage.is_fallback(),
            recitation: self.context.recitation.clone(),
            hidden: self.kept_from_client(),
            ends_with_checklist: self.plan.was_just_listed(),
            mirrored: self.plan.mirrored().cloned(),
            continuation,
            summary: None,
            state: self.plan.state().clone(),
        };
        Marked { record: Arc::new(record), marks }
    }

    /// The record of the reply as a summary, if it may be one and has anything to be known by.
    pub fn summary(&self) -> Option<Marked> {
        let Input { evidence, start, .. } = self.input;
        let prompt = start.summary_prompt.as_ref()?;
        if !self.finished {
            return None;
        }
        let replies = self.transcript.replies();
        let lines = prompt.lines.of_summary(replies, &prompt.hits);
        if lines.is_empty() {
            return None;
        }
        let mut marks: Vec<_> = lines.iter().map(|line| line.end).collect();
        if self.input.is_side() {
            marks.push(evidence.mark_of_side_reply(&ClientReply::relayed(replies)));
        }
        let record = TurnRecord {
            // A turn that only may be a summariser's has a record of its own too.
            id: Id::new(start.id.micros(), !start.id.random()),
            summary: Some(lines),
            hidden: None,
            mirrored: None,
            continuation: None,
            state: self.plan.inherited().clone(),
            ..Arc::unwrap_or_clone(self.record().record)
        };
        Some(Marked { record: Arc::new(record), marks })
    }

    fn kept_from_client(&self) -> Option<Hidden> {
        let facts = self.input.facts();
        // Rounds that the upstream refused to take back would be refused in every later turn too.
        let drops_rounds = self.stage.follows_refusal() && facts.hidden_rounds_are_optional();
        let hidden = Hidden {
            rounds: if drops_rounds { Vec::new() } else { self.transcript.hidden().to_vec() },
            last: self.transcript.last_round(),
            unsigned: self.stage.is_fallback()
                && facts.reasoning_is_bound_to_context
                && !self.plan.state().tool_refused,
        };
        let changes_reply = !hidden.rounds.is_empty() || !hidden.last.results.is_empty() || hidden.unsigned;
        changes_reply.then_some(hidden)
    }
}
