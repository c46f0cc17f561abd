//! What a turn leaves in the store.

use std::sync::Arc;

use super::{Composer, Input, Transcript, WorkingPlan};
use crate::{
    session::{
        Awaited, ClientReply, Course, Footprint, Id, Insertions, Lineage, Mark, Marked,
        RequestMarks, Summariser, SummaryRecord, TurnRecord, UserLine,
    },
    wire::{Hidden, Link, Reply},
};

/// `finished` is false if the client did not get a whole reply.
pub(super) fn turn(
    input: &Input<'_>,
    plan: &WorkingPlan,
    composer: &Composer<'_>,
    transcript: &Transcript,
    finished: bool,
) -> Marked<Arc<TurnRecord>> {
    let Input { evidence, start, .. } = input;
    let replies = transcript.replies();
    let Marked { record: reply, mut marks, mut expected } =
        evidence.marks_of_reply(replies, finished);
    // A summary comes back in every later transcript, where it must not pass for the newest reply.
    if start.summary_prompt.as_ref().is_none_or(|prompt| prompt.summariser == Summariser::Unlikely)
    {
        marks.extend(evidence.marks_for_quotes(replies));
    }
    let continuation = transcript.continuation(&composer.setup, client_tools(input));
    if let Some(continuation) = &continuation {
        let first_link = marks.len();
        let response_ids = continuation.other_rounds.iter().chain([&continuation.response_id]);
        marks.extend(response_ids.map(|id| evidence.marker.link(id)));
        if let Some(link @ Link::Conversation(_)) = evidence.request.link {
            marks.push(evidence.marker.link(&link.id()));
        }
        expected.extend(&marks[first_link..]);
    }
    let hidden = kept_from_client(transcript);
    let context = &composer.context;
    let writes = hidden.as_ref().map_or(0, Hidden::tokens);
    let tail = evidence.request.tail();
    let (reach, further) = composer.earlier.reach(input, plan.state().upstream.footing.shed);
    let record = TurnRecord {
        id: start.id,
        parent: start.parent().map(|parent| parent.id),
        course: course(input, plan, composer, writes),
        request: RequestMarks {
            outline: evidence.outline(),
            replies_held: evidence.request.replies().filter(|(at, _)| Some(*at) < tail).count(),
            users_opening: Some(evidence.users_opening()),
            client: client(input),
            user_line: UserLine::of(evidence.request, evidence.marker),
            sender: evidence.sender.filter(|_| reply.hands_out_work()),
        },
        reply,
        lineage: Lineage { reach, further, recitations_from: composer.earlier.recitations_from },
        inserted: Insertions {
            recitation: context.recitation.clone(),
            hidden,
            ends_with_checklist: plan.was_just_listed(),
            tokens: Footprint {
                recitations: context.recited_tokens,
                writes,
                ..Footprint::default()
            },
        },
        awaited: Awaited {
            by_program: replies.last().is_some_and(|reply| reply.awaits_program),
            by_server: evidence.request.distrusts_results
                && replies.last().is_some_and(Reply::awaits_server),
            mirrored: plan.mirrored().cloned(),
            continuation,
        },
        state: plan.state().clone(),
        trail: composer.earlier.trail.record(input, plan.state(), &composer.ladder, finished),
    };
    Marked { record: Arc::new(record), marks, expected }
}

/// The record of the reply as a summary, if it may be one and has anything to be known by.
pub(super) fn summary(
    input: &Input<'_>,
    plan: &WorkingPlan,
    composer: &Composer<'_>,
    transcript: &Transcript,
) -> Option<Marked<Arc<SummaryRecord>>> {
    let Input { evidence, start, .. } = input;
    let prompt = start.summary_prompt.as_ref()?;
    let replies = transcript.replies();
    let lines = prompt.lines.of_summary(replies, &prompt.hits);
    if lines.is_empty() {
        return None;
    }
    let mut marks: Vec<_> = lines.iter().map(|line| line.end).collect();
    if input.is_side() {
        marks.push(evidence.mark_of_side_reply(&ClientReply::relayed(replies)));
    }
    let record = SummaryRecord {
        // A turn that only may be a summariser's has a record of its own too.
        id: Id::new(start.id.micros(), !start.id.random()),
        parent: start.parent().map(|parent| parent.id),
        course: course(
            input,
            plan,
            composer,
            kept_from_client(transcript).as_ref().map_or(0, Hidden::tokens),
        ),
        lines,
        summariser: prompt.summariser,
    };
    Some(Marked::new(Arc::new(record), marks))
}

/// `writes` are the tokens of our calls in this turn.
fn course(input: &Input<'_>, plan: &WorkingPlan, composer: &Composer<'_>, writes: usize) -> Course {
    let footprint = composer.context.footprint;
    Course {
        api: input.request().api,
        recognised_by: input.start.clue,
        offered_tool: plan.is_tool_offered(),
        rung: composer.ladder.rung,
        steps_down: composer.ladder.steps.clone(),
        footprint: Some(Footprint { writes: footprint.writes + writes, ..footprint }),
        keeper_failures: plan.state().keeper.failures,
    }
}

fn client(input: &Input<'_>) -> Option<Mark> {
    match input.start.parent() {
        Some(parent) if input.request().inherits_tools => parent.request.client,
        _ => Some(input.evidence.client()),
    }
}

fn kept_from_client(transcript: &Transcript) -> Option<Hidden> {
    let hidden = Hidden { rounds: transcript.hidden().to_vec(), last: transcript.last_round() };
    (!hidden.rounds.is_empty() || !hidden.last.results.is_empty() || hidden.last.was_emptied)
        .then_some(hidden)
}

fn client_tools(input: &Input<'_>) -> Vec<String> {
    if !input.request().is_stored {
        return Vec::new();
    }
    let mut names = input.lookalikes();
    names.extend(input.native_tools.iter().map(|tool| tool.name().to_owned()));
    names.sort_unstable();
    names.dedup();
    names
}
