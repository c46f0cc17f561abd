//! What a turn leaves in the store.

use std::sync::Arc;

use super::{Input, Marked, Sender, Transcript, WorkingPlan};
use crate::{
    session::{ClientReply, Footprint, Id, Mark, Summariser, TurnRecord, UserLine},
    wire::{Hidden, Link, Reply},
};

/// A turn that has no more rounds to play.
pub(super) struct Played<'t> {
    pub input: &'t Input<'t>,
    pub plan: &'t WorkingPlan,
    pub sender: &'t Sender<'t>,
    pub transcript: &'t Transcript,
    /// False if the client did not get a whole reply.
    pub finished: bool,
}

impl Played<'_> {
    pub fn record(&self) -> Marked {
        let Input { evidence, start, .. } = self.input;
        let replies = self.transcript.replies();
        let (reply, mut marks) = evidence.marks_of_reply(replies, self.finished);
        // A summary comes back in every later transcript, where it must not pass for the newest reply.
        if start.summary_prompt.as_ref().is_none_or(|prompt| prompt.summariser == Summariser::Unlikely) {
            marks.extend(evidence.marks_for_quotes(replies));
        }
        let continuation = self.transcript.continuation(&self.sender.setup, self.client_tools());
        if let Some(continuation) = &continuation {
            let response_ids = continuation.other_rounds.iter().chain([&continuation.response_id]);
            marks.extend(response_ids.map(|id| evidence.marker.link(id)));
            if let Some(link @ Link::Conversation(_)) = evidence.request.link {
                marks.push(evidence.marker.link(&link.id()));
            }
        }
        let hidden = self.kept_from_client();
        let context = &self.sender.context;
        let writes = hidden.as_ref().map_or(0, Hidden::tokens);
        let tail = evidence.request.tail();
        let (reach, further) = self.sender.earlier.reach(self.input, self.plan.state().footing.shed);
        let record = TurnRecord {
            id: start.id,
            parent: start.parent().map(|parent| parent.id),
            api: evidence.request.api,
            recognised_by: start.clue,
            reach,
            further,
            outline: evidence.outline(),
            replies_held: evidence.request.replies().filter(|(at, _)| Some(*at) < tail).count(),
            users_opening: Some(evidence.users_opening()),
            recitations_from: self.sender.earlier.recitations_from,
            inserted: Footprint { tool: 0, recitations: context.recited_tokens, writes },
            footprint: Some(Footprint { writes: context.footprint.writes + writes, ..context.footprint }),
            client: self.client(),
            user_line: UserLine::of(evidence.request, evidence.marker),
            reply,
            offered_tool: self.plan.is_tool_offered(),
            rung: self.sender.ladder.rung,
            steps_down: self.sender.ladder.steps.clone(),
            awaits_program: replies.last().is_some_and(|reply| reply.awaits_program),
            awaits_server: self.input.request().distrusts_results
                && replies.last().is_some_and(Reply::awaits_server),
            recitation: context.recitation.clone(),
            hidden,
            ends_with_checklist: self.plan.was_just_listed(),
            mirrored: self.plan.mirrored().cloned(),
            continuation,
            summary: None,
            summariser: Summariser::default(),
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
            summariser: prompt.summariser,
            hidden: None,
            mirrored: None,
            continuation: None,
            state: self.plan.inherited().clone(),
            ..Arc::unwrap_or_clone(self.record().record)
        };
        Some(Marked { record: Arc::new(record), marks })
    }

    fn client(&self) -> Option<Mark> {
        match self.input.start.parent() {
            Some(parent) if self.input.request().inherits_tools => parent.client,
            _ => Some(self.input.evidence.client()),
        }
    }

    fn kept_from_client(&self) -> Option<Hidden> {
        let hidden = Hidden {
            rounds: self.transcript.hidden().to_vec(),
            last: self.transcript.last_round(),
            unsigned: false,
        };
        (!hidden.rounds.is_empty() || !hidden.last.results.is_empty() || hidden.last.was_emptied)
            .then_some(hidden)
    }

    fn client_tools(&self) -> Vec<String> {
        if !self.input.request().is_stored {
            return Vec::new();
        }
        let mut names = self.input.lookalikes();
        names.extend(self.input.native_tools.iter().map(|tool| tool.name().to_owned()));
        names.sort_unstable();
        names.dedup();
        names
    }
}
