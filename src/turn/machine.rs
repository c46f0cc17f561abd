//! The decisions of a turn: what follows each reply, and each failure.

use std::{collections::VecDeque, time::Duration};

use super::{
    Action, Attempt, Conclusion, Event, Input, Outcome, Round, Sender, ToStore, Transcript, WorkingPlan,
    handover, recitation,
    record::Played,
    refusal::{self, Cause},
    stop_guard,
    working_plan::Effect,
};
use crate::{
    plan::{Write, tool},
    session::{Billing, CountedListing},
    wire::{Finish, Kind, Purpose, Reply, ToolResult},
};

const NUDGE: &str = "\nThe plan is up to date. Go on with the work now, without another todo_write call.";
const AFTER_SILENCE: &str = "The plan is saved. Now go on with the work, or give your answer.";
const MAX_RETRIES: u32 = 2;
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
/// An upstream that asks for a longer pause than this gets no retry, and the client gets its error.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(30);

/// One client request and its reply.
///
/// Give [`Turn::handle`] `Event::Ready`. Do the [`Action`] that it returns, give it what came of that, and so on
/// until it returns `Action::End`. Each action says which events answer it. The turn always ends: its hidden
/// rounds, its retries and its steps down the ladder are all bounded.
///
/// A model that writes its plan and then calls the client's tool:
///
/// ```text
/// Ready                → Send (the client's request, with our tool)
/// Replied(todo_write)  → LookForEdit
/// Ready                → Publish (the new plan)
/// Ready                → Send (the same request, then the call and our result)
/// Replied(shell)       → End (complete)
/// ```
pub struct Turn<'r> {
    input: Input<'r>,
    plan: WorkingPlan<'r>,
    sender: Sender<'r>,
    transcript: Transcript,
    stage: Stage,
    /// Actions that are decided, and not yet handed out.
    queue: VecDeque<Action>,
    /// A reply that waits until it is known whether a person has edited the plan.
    unjudged: Option<Reply>,
    /// The last hidden round's, to notice a model that repeats itself. `None` for one that could not be read.
    last_writes: Vec<Option<Write>>,
    was_silent: bool,
    retries: u32,
    billing: Billing,
}

/// How far a model has gone in calling only our tool.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Open,
    /// It has been told to go on with the work.
    Nudged,
    /// It has lost the tool, and has one round left.
    Last,
}

impl<'r> Turn<'r> {
    pub fn new(input: Input<'r>) -> Self {
        let mut plan = WorkingPlan::open(&input);
        let sender = Sender::new(&input, &mut plan);
        let mut turn = Self {
            transcript: Transcript::new(input.request().api.dialect(), input.start.id),
            billing: Billing {
                turns: 1,
                recited_tokens: sender.context.recited_tokens as u64,
                ..Billing::default()
            },
            input,
            plan,
            sender,
            stage: Stage::Open,
            queue: VecDeque::new(),
            unjudged: None,
            last_writes: Vec::new(),
            was_silent: false,
            retries: 0,
        };
        turn.send(Attempt::First);
        turn
    }

    pub fn handle(&mut self, event: Event) -> Action {
        let request = self.input.request().root;
        match event {
            Event::Ready => {}
            Event::Edited(edit) => self.plan.take_edit(edit),
            // A compacted history may repeat old calls of ours, which must not run again.
            Event::Replied(reply) if self.input.purpose == Purpose::Compact => {
                self.end_with_unrun(reply, Conclusion::Complete);
            }
            Event::Replied(reply) if self.depends_on_plan(&reply) => {
                self.unjudged = Some(reply);
                return Action::LookForEdit { known: self.plan.state().edit };
            }
            Event::Replied(reply) => self.judge(reply),
            Event::BrokeOff(reply) => self.end_with_unrun(reply, Conclusion::Failed),
            Event::Refused { status, body, retry_after } => match refusal::cause_of(status, &body, request) {
                Cause::Passing => self.retry(retry_after),
                cause => self.step_down(cause),
            },
            Event::RefusedWithin(body) => match refusal::cause_within(&body, request) {
                // A step down costs the cache and tied reasoning, which is too much for what may not happen again.
                Cause::Chance if self.retries == 0 => self.send_again(Duration::ZERO),
                cause => self.step_down(cause),
            },
            Event::Unanswered => self.retry(None),
            Event::Aborted => self.end(Conclusion::Failed),
            // The client may go on from a context that we have changed, though nothing answered it.
            Event::ClientLeft if self.sender.context.recitation.is_some() => {
                self.end_with_record(Conclusion::Failed)
            }
            Event::ClientLeft => self.end(Conclusion::Failed),
        }
        if let Some(reply) = self.unjudged.take() {
            self.judge(reply);
        }
        self.queue.pop_front().unwrap_or_else(|| self.ending(Conclusion::Failed, ToStore::Nothing))
    }

    /// Whether what follows `reply` depends on the plan, so that a person's edit has to be known first.
    fn depends_on_plan(&self, reply: &Reply) -> bool {
        let writes =
            reply.has(Kind::OurCall) || reply.of_kind(Kind::Call).any(|call| self.plan.mirrors(&call.name));
        let may_be_reminded = self.input.options.stop_guard && !reply.has(Kind::Call);
        self.input.changes_session() && (writes || may_be_reminded)
    }

    /// Decides from the calls that a round made, whatever reason the upstream gave for stopping.
    fn judge(&mut self, mut reply: Reply) {
        self.bill(&reply);
        self.sender.ladder.note_answered();
        let writes: Vec<_> = reply.of_kind(Kind::OurCall).map(|call| Write::parse(&call.text)).collect();
        let written = self.plan.run(&writes);
        let effects: Vec<_> = written.iter().map(|written| written.effect).collect();
        let results = self.transcript.answer(&mut reply, written.into_iter().map(|written| written.text));
        self.plan.mirror(&reply);
        if effects.contains(&Effect::Changed) {
            self.show_plan();
        }

        if !results.is_empty() && !reply.has(Kind::Call) {
            let writes = writes.into_iter().map(Result::ok).collect();
            let is_looping = self.is_looping(writes, &effects);
            self.hide_round(reply, results, is_looping);
        } else if results.is_empty()
            && let Some(reminder) = self.prompt_after_silence(&reply).or_else(|| self.reminder_after(&reply))
        {
            self.transcript.push_hidden(reply, results, Some(reminder));
            self.next_round();
        } else {
            self.transcript.push_last(reply, results);
            match self.stage {
                Stage::Last => self.end_at_round_limit(),
                _ => self.end(Conclusion::Complete),
            }
        }
    }

    /// A small model varies how it words a write that it repeats, so one that changes nothing counts too.
    fn is_looping(&mut self, writes: Vec<Option<Write>>, effects: &[Effect]) -> bool {
        let earlier_rounds = self.transcript.hidden().len();
        let repeats = writes == self.last_writes;
        let changes_nothing = earlier_rounds > 0 && effects.iter().all(|effect| *effect == Effect::Unchanged);
        self.last_writes = writes;
        repeats || changes_nothing || earlier_rounds + 1 >= self.input.options.hidden_rounds
    }

    /// Answers a round that called only our tool. A model that loops is nudged once, and then loses the tool.
    fn hide_round(&mut self, reply: Reply, mut results: Vec<ToolResult>, is_looping: bool) {
        if let Some(last) = results.last_mut() {
            if is_looping {
                last.text += NUDGE;
            }
            if self.sender.ladder.rung.recites()
                && recitation::follows_result(&self.input, &self.plan)
                && let Some(counted) = self.recite()
            {
                last.recite(&counted.listing.text);
            }
        }
        let ends_turn = handover::ends_turn(&reply, &self.input);
        self.transcript.push_hidden(reply, results, None);
        if ends_turn {
            return self.end(Conclusion::Complete);
        }
        match self.stage {
            Stage::Last => return self.end_at_round_limit(),
            Stage::Nudged => {
                self.stage = Stage::Last;
                self.sender.withdraw_tool(&self.input, &mut self.plan, &mut self.transcript);
                self.billing.recited_tokens += self.sender.context.recited_tokens as u64;
            }
            Stage::Open if is_looping => self.stage = Stage::Nudged,
            Stage::Open => {}
        }
        self.next_round();
    }

    /// A model may take its write for its whole answer. It is asked once more, so that the client gets something.
    fn prompt_after_silence(&mut self, reply: &Reply) -> Option<String> {
        let follows_write = !self.transcript.current().is_empty() && !self.transcript.has_output();
        let asks_again =
            follows_write && reply.is_silent() && reply.finish == Finish::Chosen && !self.was_silent;
        self.was_silent |= asks_again;
        asks_again.then(|| AFTER_SILENCE.to_owned())
    }

    /// The stop guard's message, if the turn should not end with `reply`.
    fn reminder_after(&mut self, reply: &Reply) -> Option<String> {
        let is_unhindered = self.stage == Stage::Open && self.sender.ladder.rung.has_tool();
        if !is_unhindered || !stop_guard::objects_to(reply, &self.input, &self.plan) {
            return None;
        }
        let counted = self.recite()?;
        self.plan.note_reminded();
        Some(stop_guard::reminder(&counted.listing.text))
    }

    fn step_down(&mut self, cause: Cause) {
        let refused_tokens = self.sender.context.recited_tokens as u64;
        let was_answered = !self.transcript.current().is_empty();
        if !self.sender.step_down(cause, &self.input, &mut self.plan, &mut self.transcript) {
            return self.end(Conclusion::Failed);
        }
        // A refused request is not billed.
        if !was_answered {
            self.billing.recited_tokens -= refused_tokens;
        }
        self.billing.recited_tokens += self.sender.context.recited_tokens as u64;
        self.send(Attempt::StepDown(self.sender.ladder.rung));
    }

    /// A first round is the client's to retry, as it would be without us.
    fn retry(&mut self, asked_pause: Option<Duration>) {
        let asked_pause = asked_pause.unwrap_or_default();
        if self.transcript.is_empty() || self.retries == MAX_RETRIES || asked_pause > MAX_RETRY_AFTER {
            return self.end(Conclusion::Failed);
        }
        self.send_again(asked_pause);
    }

    fn send_again(&mut self, asked_pause: Duration) {
        self.retries += 1;
        self.send(Attempt::Retry(asked_pause.max(FIRST_BACKOFF * self.retries.pow(2))));
    }

    /// The current recitation, which the model is about to be given.
    fn recite(&mut self) -> Option<CountedListing> {
        let counted = self.plan.recitation()?;
        self.plan.note_listed(&counted.listing);
        self.billing.recited_tokens += counted.tokens as u64;
        Some(counted)
    }

    fn bill(&mut self, reply: &Reply) {
        let has_tool = self.sender.context.adds_tool;
        let wording = tool::wording(self.plan.state().wording.unwrap_or(0));
        self.billing += Billing {
            rounds: 1,
            prompt_tokens: reply.usage.input,
            cached_tokens: reply.usage.cached,
            completion_tokens: reply.usage.output,
            tool_tokens: if has_tool { wording.tokens } else { 0 },
            ..Billing::default()
        };
    }

    fn show_plan(&mut self) {
        let is_wanted = self.input.options.shows_plan && !self.input.keeps_out;
        if is_wanted && !self.input.is_side() && self.input.request().choices == 1 {
            let checklist = self.plan.current().checklist(usize::MAX, &|_| false);
            self.queue.push_back(Action::ShowPlan(checklist.text));
        }
    }

    fn next_round(&mut self) {
        if self.input.changes_session() {
            let revisions = self.plan.take_unsaved();
            self.queue.push_back(Action::Publish { revisions, state: self.plan.state().clone() });
        }
        self.retries = 0;
        self.send(Attempt::Next);
    }

    fn send(&mut self, attempt: Attempt) {
        let body = self.sender.body(&self.input, &self.transcript);
        self.queue.push_back(Action::Send(Round { body, attempt, setup: self.sender.setup.clone() }));
    }

    fn end_with_unrun(&mut self, reply: Reply, conclusion: Conclusion) {
        self.bill(&reply);
        self.transcript.push_unrun(reply);
        self.end(conclusion);
    }

    fn end_at_round_limit(&mut self) {
        let rounds = self.transcript.replies().len();
        self.end(if self.transcript.has_output() {
            Conclusion::Complete
        } else {
            Conclusion::RoundLimit(rounds)
        });
    }

    /// A turn that the upstream never answered leaves nothing.
    fn end(&mut self, conclusion: Conclusion) {
        if self.transcript.is_empty() {
            return self.queue.push_back(self.ending(conclusion, ToStore::Nothing));
        }
        self.end_with_record(conclusion);
    }

    fn end_with_record(&mut self, conclusion: Conclusion) {
        let finished = conclusion == Conclusion::Complete;
        let footing =
            self.sender.footing(&self.input, &self.transcript, finished, self.plan.state().used_tool);
        self.plan.set_footing(footing);
        let revisions = self.plan.take_unsaved();
        let Self { input, plan, sender, transcript, .. } = &*self;
        let played = Played { input, plan, sender, transcript, finished };
        let to_store = match input.purpose {
            Purpose::Count => ToStore::Nothing,
            _ if input.is_side() => ToStore::Side { summary: played.summary() },
            _ => ToStore::Turn { turn: played.record(), revisions, summary: played.summary() },
        };
        self.queue.push_back(self.ending(conclusion, to_store));
    }

    fn ending(&self, conclusion: Conclusion, to_store: ToStore) -> Action {
        Action::End(Box::new(Outcome {
            conclusion,
            to_store,
            billing: self.billing,
            recited: self.sender.context.recitation.is_some(),
            rung: self.sender.ladder.rung,
            steps_down: self.sender.ladder.steps.clone(),
        }))
    }
}
