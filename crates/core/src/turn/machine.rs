//! The decisions of a turn: what follows each reply, and each failure.

use std::{collections::VecDeque, time::Duration};

use bytes::Buf;

use super::{
    Action, Attempt, Commit, Composer, Conclusion, Event, Input, Round, Transcript, WorkingPlan,
    checking::Pause,
    handover,
    loop_guard::{LoopGuard, Stage},
    recitation, record,
    refusal::{self, Cause},
    room, silence, stop_guard,
    working_plan::{Effect, Written},
};
use crate::{
    plan::{Focus, Write, WriteError},
    session::{Billing, Rung},
    wire::{Finish, Kind, Purpose, Reply, ToolResult},
};

const NUDGE: &str =
    "\nThe plan is up to date. Go on with the work now, without another todo_write call.";
/// A model that is offered only our tool may plan a plain question, and then talk about its plan.
const BACK_TO_QUESTION: &str = "\nNow reply to the user's message itself, with the answer only.";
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
/// Replied(todo_write)  → Save (the new plan)
/// Overtaken(an edit)   → Save (the same write, on top of the edit)
/// Ready                → Send (the same request, then the call and our result)
/// Replied(shell)       → Commit (the turn)
/// Ready                → End (complete)
/// ```
pub struct Turn<'r> {
    input: Input<'r>,
    plan: WorkingPlan,
    composer: Composer<'r>,
    transcript: Transcript,
    loop_guard: LoopGuard,
    /// Actions that are decided, and not yet handed out.
    queue: VecDeque<Action>,
    /// The last reply, while what it did to the plan is not stored.
    pending: Option<Pending>,
    /// Set while claims are checked. Then the turn begins, or else the pending reply is judged.
    pause: Option<Pause>,
    was_silent: bool,
    retries: u32,
    /// The size of the last round's request.
    sent_bytes: usize,
    added: Billing,
    /// Set while the commit is under way.
    conclusion: Option<Conclusion>,
}

/// What it takes to run a reply's writes again, if someone else's come first.
struct Pending {
    reply: Reply,
    writes: Vec<Result<Write, WriteError>>,
    before: WorkingPlan,
    /// What the writes came to, if the reply is not judged until they are saved.
    unjudged: Option<Vec<Written>>,
}

impl<'r> Turn<'r> {
    pub fn new(input: Input<'r>) -> Self {
        let plan = WorkingPlan::open(&input);
        Self::after_keeper(input, plan)
    }

    pub(super) fn after_keeper(input: Input<'r>, mut plan: WorkingPlan) -> Self {
        let mut transcript = Transcript::new(input.request().api.dialect(), input.start.id);
        plan.note_request(input.request());
        let composer = Composer::new(&input, &plan, &mut transcript);
        let mut turn = Self {
            transcript,
            added: Billing::default(),
            input,
            plan,
            composer,
            loop_guard: LoopGuard::default(),
            queue: VecDeque::new(),
            pending: None,
            pause: None,
            was_silent: false,
            retries: 0,
            conclusion: None,
            sent_bytes: 0,
        };
        if !turn.pause_for_checks() {
            turn.begin();
        }
        turn
    }

    fn begin(&mut self) {
        self.note_context();
        self.send(Attempt::First);
    }

    pub fn handle(&mut self, event: Event) -> Action {
        if self.queue.is_empty() {
            match (self.conclusion.take(), event) {
                (Some(conclusion), Event::Ready) => return Action::End(conclusion),
                (Some(_), Event::Aborted) => return Action::End(Conclusion::Failed),
                (_, event) => self.hear(event),
            }
        }
        self.queue.pop_front().unwrap_or(Action::End(Conclusion::Failed))
    }

    /// What we have added to its prompts: each recitation once, and the tool's definition in each round.
    pub fn added(&self) -> Billing {
        self.added
    }

    pub fn has_recited(&self) -> bool {
        self.composer.context.recitation.is_some()
    }

    /// Where the last round stood, and the rungs that the turn went down to.
    pub fn rungs(&self) -> (Rung, &[Rung]) {
        (self.composer.ladder.rung, &self.composer.ladder.steps)
    }

    /// Whether the model refused a request whose only tool was ours, and was then asked without it.
    pub fn was_refused_tools(&self) -> bool {
        !self.input.has_tools()
            && self.composer.ladder.has_shown_tools_refused(self.plan.state().tools.used_tool)
    }

    fn hear(&mut self, event: Event) {
        let request = self.input.request().root;
        if let Some(pause) = self.pause.take().filter(|_| !matches!(event, Event::Aborted)) {
            return self.hear_in_pause(pause, event);
        }
        match event {
            Event::Ready => self.judge_saved(),
            Event::Overtaken(news) => {
                if let Some((reply, writes)) = self.take_back() {
                    self.plan.catch_up(&news);
                    self.run_writes(reply, writes);
                }
            }
            Event::NotSaved(reason) => {
                if let Some((reply, writes)) = self.take_back() {
                    let written = writes.iter().map(|_| self.plan.reject(reason)).collect();
                    self.judge(reply, writes, written);
                }
            }
            // A compacted history may repeat old calls of ours, which must not run again.
            Event::Replied(reply) if self.input.purpose == Purpose::Compact => {
                self.end_with_unrun(reply, Conclusion::Complete);
            }
            Event::Replied(reply) => {
                self.count_tool();
                self.composer.ladder.note_answered();
                self.note_count(&reply);
                if self.is_silenced_by_recitation(&reply) {
                    return self.ask_again_after_silence(reply);
                }
                self.note_read();
                self.plan.note_distance(reply.parts.iter().map(|part| &part.text));
                let writes =
                    reply.of_kind(Kind::OurCall).map(|call| Write::parse(&call.text)).collect();
                self.run_writes(reply, writes);
            }
            Event::BrokeOff(reply) => self.end_with_unrun(reply, Conclusion::Failed),
            Event::Refused { status, body, retry_after } => {
                match refusal::cause_of(status, &body, request) {
                    Cause::Passing
                        if retry_after.is_none()
                            && self.composer.setup.knows_tool()
                            && refusal::may_be_our_doing(status, &body) =>
                    {
                        self.try_again_or_step_down()
                    }
                    Cause::Passing => self.retry(retry_after),
                    cause => self.step_down(cause),
                }
            }
            Event::RefusedWithin { error, response_id } => {
                self.transcript.note_failed(response_id);
                match refusal::cause_within(&error, request) {
                    Cause::Chance => self.try_again_or_step_down(),
                    cause => self.step_down(cause),
                }
            }
            Event::Unanswered => self.retry(None),
            Event::Aborted => {
                if let Some((reply, _)) = self.take_back() {
                    self.transcript.push_unrun(reply);
                }
                self.end(Conclusion::Failed);
            }
            // The client may go on from a context that we have changed, though nothing answered it.
            Event::ClientLeft if self.composer.context.recitation.is_some() => {
                self.end_with_record(Conclusion::Failed)
            }
            Event::ClientLeft => self.end(Conclusion::Failed),
        }
    }

    /// Writes are saved before the model or the client hears of them. Those of a reply that ends the turn go with
    /// its commit, so that both are stored or neither is.
    fn run_writes(&mut self, reply: Reply, writes: Vec<Result<Write, WriteError>>) {
        let options = &self.input.options;
        let is_mirrored = reply.of_kind(Kind::Call).any(|call| self.plan.mirrors(&call.name));
        let may_be_stopped = options.stop_guard || options.rules.checks.is_some();
        let may_go_on = !reply.has(Kind::Call) && (!writes.is_empty() || may_be_stopped);
        let saves_first = may_go_on || (options.shows_plan && !writes.is_empty());
        let may_change = !writes.is_empty() || is_mirrored || self.plan.commit().moves_plan();
        let is_contested = self.input.changes_session()
            && !self.plan.is_superseded()
            && (saves_first || may_change);

        let before = is_contested.then(|| self.plan.clone());
        let written = self.plan.run(&writes);
        self.plan.mirror(&reply);
        match before {
            Some(before) if saves_first => {
                self.queue.push_back(Action::Save(self.plan.commit().into()));
                self.pending = Some(Pending { reply, writes, before, unjudged: Some(written) });
            }
            Some(before) => {
                self.pending = Some(Pending {
                    reply: reply.clone(),
                    writes: writes.clone(),
                    before,
                    unjudged: None,
                });
                self.judge(reply, writes, written);
            }
            None => self.judge(reply, writes, written),
        }
    }

    /// A claim is checked now only if the client has nothing of the reply to carry out first.
    fn judge_saved(&mut self) {
        let Some(Pending { reply, unjudged: Some(_), .. }) = &self.pending else { return };
        let is_all_done = !reply.has(Kind::Call) && !handover::ends_turn(reply, &self.input);
        self.plan.note_saved();
        if !(is_all_done && self.pause_for_checks()) {
            self.judge_pending();
        }
    }

    fn judge_pending(&mut self) {
        if let Some(Pending { reply, writes, unjudged: Some(written), .. }) = self.pending.take() {
            self.judge(reply, writes, written);
        }
    }

    /// Says whether there are claims to check.
    fn pause_for_checks(&mut self) -> bool {
        let may_pause = self.input.changes_session() && !self.input.keeps_out;
        let begun = may_pause.then(|| Pause::begin(&mut self.plan)).flatten();
        self.go_on_pausing(begun)
    }

    fn go_on_pausing(&mut self, next: Option<(Pause, Action)>) -> bool {
        let (pause, action) = next.unzip();
        self.pause = pause;
        self.queue.extend(action);
        pause.is_some()
    }

    fn hear_in_pause(&mut self, pause: Pause, event: Event) {
        let next = pause.hear(event, &mut self.plan);
        if self.go_on_pausing(next) {
            return;
        }
        if self.pending.is_some() {
            return self.judge_pending();
        }
        // The first request is to tell what came of the checks.
        self.composer = Composer::new(&self.input, &self.plan, &mut self.transcript);
        self.begin();
    }

    /// Undoes what the pending reply did.
    fn take_back(&mut self) -> Option<(Reply, Vec<Result<Write, WriteError>>)> {
        let Pending { reply, writes, before, .. } = self.pending.take()?;
        self.plan.roll_back(before);
        self.transcript.take_back_last();
        Some((reply, writes))
    }

    /// Decides from the calls that a round made, whatever reason the upstream gave for stopping.
    fn judge(
        &mut self,
        mut reply: Reply,
        writes: Vec<Result<Write, WriteError>>,
        written: Vec<Written>,
    ) {
        let effects: Vec<_> = written.iter().map(|written| written.effect).collect();
        let results = self.transcript.answer(
            &self.input,
            &mut reply,
            written.into_iter().map(|written| written.text),
        );
        if effects.contains(&Effect::Changed) {
            self.show_plan();
        }

        if !results.is_empty() && !reply.has(Kind::Call) {
            let writes = writes.into_iter().map(Result::ok).collect();
            let earlier_rounds = self.transcript.hidden().len();
            let is_looping = self.loop_guard.is_idle(writes, &effects, earlier_rounds)
                || earlier_rounds + 1 >= self.input.options.hidden_rounds;
            self.hide_round(reply, results, is_looping);
        } else if results.is_empty()
            && !self
                .input
                .request()
                .is_limit_spent_by(self.transcript.replies().iter().chain([&reply]))
            && let Some(reminder) =
                self.prompt_after_silence(&reply).or_else(|| self.reminder_after(&reply))
        {
            self.transcript.push_hidden(reply, results, Some(reminder));
            self.next_round();
        } else {
            // A reply that ran out of tokens says so itself.
            let is_at_limit =
                self.loop_guard.stage == Stage::Last && reply.finish != Finish::OutOfTokens;
            self.transcript.push_last(reply, results);
            if is_at_limit { self.end_at_round_limit() } else { self.end(Conclusion::Complete) }
        }
    }

    /// Text after a result can make a model take its turn to be over. A body that counts no prompt is no model's reply.
    fn is_silenced_by_recitation(&self, reply: &Reply) -> bool {
        let recitation = self.composer.context.recitation.as_ref();
        recitation.is_some_and(|recitation| recitation.follows_results)
            && self.transcript.is_empty()
            && reply.is_silent()
            && reply.usage.input > 0
            && !reply.was_filtered
            && reply.finish == Finish::Chosen
    }

    /// The branch recites inside results from now on. The client has been sent any reasoning that the reply had,
    /// which is signed together with this context, so then the context has to stay.
    fn ask_again_after_silence(&mut self, reply: Reply) {
        self.was_silent = true;
        self.plan.recite_inside_results();
        let prompt =
            reply.parts.iter().any(|part| !part.raw.is_empty()).then(|| silence::GO_ON.to_owned());
        if prompt.is_none() {
            self.composer.recite_inside_result(&self.input, &self.plan);
            self.note_context();
        } else {
            self.note_read();
        }
        self.transcript.push_hidden(reply, Vec::new(), prompt);
        self.next_round();
    }

    /// Answers a round that called only our tool. A model that loops is nudged once, and then loses the tool. So does
    /// one that has spent the request's limit.
    fn hide_round(&mut self, reply: Reply, mut results: Vec<ToolResult>, is_looping: bool) {
        if let Some(last) = results.last_mut() {
            let is_first_write = self.input.start.plan.is_none() && self.transcript.is_empty();
            if is_looping {
                last.text += NUDGE;
            } else if is_first_write && !self.input.has_tools() && self.plan.was_just_listed() {
                last.text += BACK_TO_QUESTION;
            }
            if self.composer.ladder.rung.recites()
                && recitation::follows_result(&self.input, &self.plan)
                && let Some(recitation) = self.recite()
            {
                last.recite(&recitation);
            }
        }
        let ends_turn = handover::ends_turn(&reply, &self.input);
        self.transcript.push_hidden(reply, results, None);
        if ends_turn {
            return self.end(Conclusion::Complete);
        }
        let is_spent = self.input.request().is_limit_spent_by(self.transcript.replies().iter());
        match self.loop_guard.stage {
            Stage::Last => return self.end_at_round_limit(),
            Stage::Open if !is_spent && !is_looping => {}
            Stage::Open if !is_spent => self.loop_guard.stage = Stage::Nudged,
            Stage::Open | Stage::Nudged => {
                self.loop_guard.stage = Stage::Last;
                self.composer.withdraw_tool(&self.input, &self.plan, &mut self.transcript);
                self.note_context();
            }
        }
        self.next_round();
    }

    fn prompt_after_silence(&mut self, reply: &Reply) -> Option<String> {
        let prompt = silence::prompt_after(reply, &self.transcript).filter(|_| !self.was_silent)?;
        self.was_silent = true;
        Some(prompt.to_owned())
    }

    /// The stop guard's message, if the turn should not end with `reply`.
    fn reminder_after(&mut self, reply: &Reply) -> Option<String> {
        let is_unhindered =
            self.loop_guard.stage == Stage::Open && self.composer.ladder.rung.has_tool();
        if !is_unhindered || !stop_guard::objects_to(reply, &self.input, &self.plan) {
            return None;
        }
        let recitation = self.recite()?;
        self.plan.note_reminded();
        Some(stop_guard::reminder(&recitation))
    }

    fn step_down(&mut self, cause: Cause) {
        let refused_tokens = self.composer.context.recited_tokens as u64;
        let was_answered = !self.transcript.current().is_empty();
        if !self.composer.step_down(cause, &self.input, &self.plan, &mut self.transcript) {
            return self.end(Conclusion::Failed);
        }
        // A refused request is not billed.
        if !was_answered {
            self.added.recited_tokens -= refused_tokens;
        }
        self.note_context();
        let ladder = &self.composer.ladder;
        self.send(Attempt::StepDown(*ladder.steps.last().unwrap_or(&ladder.rung)));
    }

    /// A step down costs the cache and tied reasoning, which is too much for what may not happen again.
    fn try_again_or_step_down(&mut self) {
        if self.retries == 0 {
            self.send_again(Duration::ZERO)
        } else {
            self.step_down(Cause::Chance)
        }
    }

    /// A first round is the client's to retry, as it would be without us.
    fn retry(&mut self, asked_pause: Option<Duration>) {
        let asked_pause = asked_pause.unwrap_or_default();
        if self.transcript.is_empty()
            || self.retries == MAX_RETRIES
            || asked_pause > MAX_RETRY_AFTER
        {
            return self.end(Conclusion::Failed);
        }
        self.send_again(asked_pause);
    }

    fn send_again(&mut self, asked_pause: Duration) {
        self.retries += 1;
        self.send(Attempt::Retry(asked_pause.max(FIRST_BACKOFF * self.retries.pow(2))));
    }

    /// The rounds from now on are sent with the composer's context, which is new.
    fn note_context(&mut self) {
        self.plan.note_context(&self.composer.context);
        self.added.recited_tokens += self.composer.context.recited_tokens as u64;
    }

    /// The model has been given that context.
    fn note_read(&mut self) {
        if let Some((listing, is_short)) = self.composer.context.unread.take() {
            self.plan.note_recited(&listing, is_short);
        }
    }

    /// The current recitation, which the model is about to be given.
    fn recite(&mut self) -> Option<String> {
        let listing = self.plan.recite()?;
        self.added.recited_tokens += listing.tokens as u64;
        Some(listing.text)
    }

    fn note_count(&mut self, reply: &Reply) {
        let (state, is_first) = (self.plan.state(), self.transcript.is_empty());
        let window =
            room::window_after(&self.input, state, is_first, self.sent_bytes, reply.usage.input);
        self.plan.set_window(window);
    }

    /// Its definition is paid for in each round.
    fn count_tool(&mut self) {
        if self.composer.context.adds_tool {
            self.added.tool_tokens += self.plan.wording().tokens;
        }
    }

    fn show_plan(&mut self) {
        let is_wanted = self.input.options.shows_plan && !self.input.keeps_out;
        if is_wanted && !self.input.is_side() && self.input.request().choices == 1 {
            let checklist =
                self.plan.current().checklist(usize::MAX, &Focus::default(), &|_| false);
            self.queue.push_back(Action::ShowPlan(checklist.text));
        }
    }

    fn next_round(&mut self) {
        self.pending = None;
        self.retries = 0;
        if self.composer.fit_window(&self.input, &self.plan, &mut self.transcript) {
            self.note_context();
        }
        self.send(Attempt::Next);
    }

    fn send(&mut self, attempt: Attempt) {
        let body = self.composer.body(&self.input, &self.transcript);
        self.sent_bytes = body.remaining();
        self.queue.push_back(Action::Send(Round {
            body,
            attempt,
            setup: self.composer.setup.clone(),
        }));
    }

    fn end_with_unrun(&mut self, reply: Reply, conclusion: Conclusion) {
        self.count_tool();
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

    /// A turn that the upstream never answered leaves no record.
    fn end(&mut self, conclusion: Conclusion) {
        if self.transcript.is_empty() {
            return self.commit(Commit::default(), conclusion);
        }
        self.end_with_record(conclusion);
    }

    fn end_with_record(&mut self, conclusion: Conclusion) {
        self.note_read();
        let finished = conclusion == Conclusion::Complete;
        let footing = self.composer.footing(
            &self.input,
            &self.transcript,
            finished,
            self.plan.state().tools.used_tool,
        );
        self.plan.set_footing(footing);
        let mut commit = Commit { revisions: self.plan.unsaved().to_vec(), ..Commit::default() };
        if finished && self.pending.is_some() {
            commit = self.plan.commit();
            self.plan.note_saved();
        }
        let Self { input, plan, composer, transcript, .. } = &*self;
        if input.is_side() || input.purpose == Purpose::Count {
            commit = Commit::default();
        } else {
            commit.turn = Some(record::turn(input, plan, composer, transcript, finished));
        }
        if finished && input.purpose != Purpose::Count {
            commit.summary = record::summary(input, plan, composer, transcript);
        }
        self.commit(commit, conclusion);
    }

    fn commit(&mut self, commit: Commit, conclusion: Conclusion) {
        self.conclusion = Some(conclusion);
        self.queue.push_back(Action::Commit(commit.into()));
    }
}
