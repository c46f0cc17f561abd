//! The keeper: before a turn, plantail asks the model aside what the task's steps are and what the last results
//! finished, and writes the plan itself.

mod answer;
mod deeds;
mod messages;
mod steps;
mod ticks;

use std::{collections::VecDeque, time::Duration};

use bytes::Bytes;

use self::{deeds::Deed, messages::Message, steps::Steps, ticks::Verdict};
use super::{Input, Order, Turn, WorkingPlan, working_plan::Covers};
use crate::{
    plan::{Draft, Item, Status, Write, WriteError},
    session::KeeperMemory,
    wire::{Phrasing, Reply},
};

/// After failing in so many turns in a row, the keeper asks only once in so many turns.
const MAX_FAILURES: u32 = 3;
const TURNS_OF_REST: u32 = 8;

/// Of a question that no later turn could ask. The turn waits meanwhile, so a longer pause is not worth it.
const MAX_RETRIES: u32 = 2;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const MAX_PAUSE: Duration = Duration::from_secs(5);

/// The statuses with which upstreams refuse a schema or a setting.
const REFUSALS: [u16; 5] = [400, 404, 422, 500, 501];

/// The keeper's questions before one turn.
///
/// Send each [`Inquiry::question`], and give [`Inquiry::hear`] what came of it. They always end: there is one for each
/// of a few messages of the user's and of a few results, and a failure is the last but for a few retries.
pub struct Inquiry<'r> {
    input: Input<'r>,
    plan: WorkingPlan,
    memory: KeeperMemory,
    agenda: VecDeque<Matter<'r>>,
    /// The plan had open items before this turn ticked any.
    was_under_way: bool,
    has_missed_work: bool,
    retries: u32,
    pause: Duration,
}

enum Matter<'r> {
    /// Which step did this finish?
    Deed(Deed),
    /// Which steps does this ask for?
    Order(Message<'r>),
}

/// What came of a question.
pub enum Answer {
    Given(Box<Reply>),
    Declined {
        status: u16,
        error: Bytes,
        retry_after: Option<Duration>,
    },
    /// The exchange failed, for this reason.
    Broken(String),
    /// The time was up, or the client left.
    Late,
}

impl<'r> Inquiry<'r> {
    pub fn new(input: Input<'r>) -> Self {
        let plan = WorkingPlan::open(&input);
        let mut memory = plan.state().keeper.clone();
        memory.has_yielded |=
            input.start.parent().is_some_and(|parent| parent.awaited.mirrored.is_some());
        if memory.model != input.model() {
            let KeeperMemory { has_yielded, is_in_doubt, unheard, .. } = memory;
            memory = KeeperMemory {
                model: input.model(),
                has_yielded,
                is_in_doubt,
                unheard,
                ..Default::default()
            };
        }
        let was_under_way = plan.current().open_items().next().is_some();
        let mut inquiry = Self {
            was_under_way,
            input,
            plan,
            memory,
            agenda: VecDeque::new(),
            has_missed_work: false,
            retries: 0,
            pause: Duration::ZERO,
        };
        if !inquiry.memory.has_yielded {
            inquiry.draw_up_agenda();
        }
        if inquiry.memory.turns_of_rest > 0 {
            inquiry.memory.turns_of_rest -= 1;
            inquiry.drop_agenda();
        }
        inquiry
    }

    /// The body of the next request, while there is one.
    pub fn question(&mut self) -> Option<String> {
        if self.free_items().next().is_none() {
            self.agenda.retain(|matter| matches!(matter, Matter::Order(_)));
        }
        self.phrased(&self.memory.phrasing)
    }

    /// How long to wait before that is sent.
    pub fn take_pause(&mut self) -> Duration {
        std::mem::take(&mut self.pause)
    }

    fn phrased(&self, phrasing: &Phrasing) -> Option<String> {
        let max_tokens = self.input.options.keeper_tokens;
        let question = match self.agenda.front()? {
            Matter::Deed(deed) => ticks::question(&self.candidates(), deed, max_tokens),
            Matter::Order(message) => {
                steps::question(&message.order.text, &self.cancellable(), max_tokens)
            }
        };
        let request = self.input.request();
        Some(request.api.dialect().question(&question, phrasing, request.root).json())
    }

    /// An error says why the keeper has given up for this turn.
    pub fn hear(&mut self, answer: Answer) -> Result<(), String> {
        let heard = match answer {
            Answer::Given(reply) => self.act_on(&reply),
            Answer::Declined { status, error, .. }
                if REFUSALS.contains(&status) && self.rephrase(&error) =>
            {
                return Ok(());
            }
            Answer::Declined { status: 429 | 502.., retry_after, .. }
                if self.retry(retry_after) =>
            {
                return Ok(());
            }
            Answer::Broken(_) if self.retry(None) => return Ok(()),
            Answer::Declined { status, .. } => Err(format!("the upstream answered {status}")),
            Answer::Broken(reason) => Err(reason),
            Answer::Late => {
                Err("the client left, or no answer came within limits.keeper_time".to_owned())
            }
        };
        match heard {
            Ok(()) => {
                self.agenda.pop_front();
                self.memory.failures = 0;
            }
            Err(_) => self.give_up(),
        }
        heard
    }

    pub fn into_turn(mut self) -> Turn<'r> {
        self.claim_step();
        self.plan.note_kept(self.memory, self.has_missed_work);
        Turn::after_keeper(self.input, self.plan)
    }

    /// In a shared plan, the step that this agent is about to be given becomes its own, so that no other is given it.
    fn claim_step(&mut self) {
        let Some(agent) = self.plan.state().agent.filter(|_| !self.memory.has_yielded) else {
            return;
        };
        let is_held = |item: &Item| {
            item.status == Status::InProgress && item.provenance.started_by == Some(agent)
        };
        if self.free_items().any(is_held) {
            return;
        }
        let write = Write::merging(Vec::from_iter(self.start_of_next(&[])));
        // Starting an item that the plan has is within every limit.
        _ = self.plan.write_as_keeper(&write, Covers { users_message: false, missed_work: false });
    }

    fn draw_up_agenda(&mut self) {
        let (deeds, are_all) = Deed::latest(&self.input);
        self.has_missed_work = !are_all;
        self.agenda.extend(deeds.into_iter().map(Matter::Deed));

        // A job that is run again under its name has the order that it had before.
        let starts_over = self.input.request().replies().next().is_none() && !self.was_under_way;
        let mut newest = None;
        if self.plan.has_new_order() || starts_over {
            newest = Order::of(&self.input);
            // With no plan there is nothing to doubt, and one that a person writes later is newer than the message.
            self.memory.is_in_doubt = self.was_under_way;
        }
        let messages = Message::due(&self.input, &std::mem::take(&mut self.memory.unheard), newest);
        self.agenda.extend(messages.into_iter().map(Matter::Order));
    }

    fn act_on(&mut self, reply: &Reply) -> Result<(), String> {
        let written = match self.agenda.front() {
            Some(Matter::Deed(_)) => self.act_on_verdict(answer::read(reply)?),
            Some(Matter::Order(message)) => {
                let steps = answer::read(reply)?;
                // Without tools, any message after the first may be a program's output.
                let is_users = self.input.has_tools() || self.input.start.parent().is_none();
                let is_reliable = is_users && steps::is_shown_whole(&message.order.text);
                // The work that was done while there was no plan has ticked nothing.
                self.has_missed_work |= message.is_late && !self.was_under_way;
                self.act_on_steps(&steps, is_reliable)
            }
            None => Ok(()),
        };
        written.map_err(|fault| fault.to_string())
    }

    fn act_on_verdict(&mut self, verdict: Verdict) -> Result<(), WriteError> {
        let is_free = |item: &&Item| self.free_items().any(|free| free.id == item.id);
        let Some(finished) = ticks::finished(&self.candidates(), verdict).filter(is_free) else {
            return Ok(());
        };
        let write = self.tick(finished);
        // Without tools a result comes as the user's message. One that has finished a step is no order.
        let is_message = !self.input.has_tools();
        let covers = Covers {
            users_message: is_message,
            missed_work: finished.status == Status::InProgress,
        };
        if is_message {
            self.agenda
                .retain(|matter| !matches!(matter, Matter::Order(message) if !message.is_late));
        }
        self.plan.write_as_keeper(&write, covers)
    }

    fn act_on_steps(&mut self, answer: &Steps, is_reliable: bool) -> Result<(), WriteError> {
        let (plan, rules) = (self.plan.current(), &self.input.options.rules);
        let cancelled = answer.cancelled(&self.cancellable());
        let Some(mut write) = answer.write(plan, self.was_under_way, &cancelled, rules) else {
            return Ok(());
        };
        // A model may overlook that the message forbids a step, so any that is older than it stays in doubt.
        let has_older_steps = plan.open_items().any(|item| !cancelled.contains(&item));
        let has_new_steps = write.drafts.iter().any(|draft| draft.content.is_some());
        let follows_message = has_new_steps && !has_older_steps;
        let is_sure = follows_message && is_reliable && answer.fit(rules);
        if cancelled.iter().any(|item| item.status == Status::InProgress) {
            write.drafts.extend(self.start_of_next(&cancelled));
        }
        let covers = Covers { users_message: follows_message, missed_work: !write.merge };
        self.plan.write_as_keeper(&write, covers)?;
        self.memory.is_in_doubt = !is_sure;
        // The steps of a later message join these.
        self.was_under_way = true;
        Ok(())
    }

    fn tick(&self, finished: &Item) -> Write {
        let drafts =
            [set(finished, Status::Completed)].into_iter().chain(self.start_of_next(&[finished]));
        Write::merging(drafts.collect())
    }

    /// Starts the next free item after those that are being `closed`, unless one is in progress.
    fn start_of_next(&self, closed: &[&Item]) -> Option<Draft> {
        let others = self.free_items().filter(|item| !closed.contains(item));
        others
            .min_by_key(|item| item.status != Status::InProgress)
            .map(|item| set(item, Status::InProgress))
    }

    /// Says whether there is another phrasing to try. If all have been refused, it was not the phrasing that was wrong.
    fn rephrase(&mut self, error: &[u8]) -> bool {
        let refused = self.phrased(&self.memory.phrasing);
        let next = self.memory.phrasing.after(error).find(|next| self.phrased(next) != refused);
        let has_next = next.is_some();
        self.memory.phrasing = next.unwrap_or_default();
        has_next
    }

    /// Says whether to ask again in this turn. Later requests will lack a message that the upstream has stored.
    fn retry(&mut self, asked_pause: Option<Duration>) -> bool {
        let request = self.input.request();
        let is_last_chance = (request.is_stored || request.link.is_some())
            && matches!(self.agenda.front(), Some(Matter::Order(_)));
        let pause = asked_pause.unwrap_or(FIRST_PAUSE * (1 << self.retries));
        if !is_last_chance || self.retries == MAX_RETRIES || pause > MAX_PAUSE {
            return false;
        }
        self.retries += 1;
        self.pause = pause;
        true
    }

    fn give_up(&mut self) {
        if let Some(Matter::Order(message)) = self.agenda.front_mut() {
            message.failures += 1;
        }
        self.drop_agenda();
        self.memory.failures = self.memory.failures.saturating_add(1);
        if self.memory.failures >= MAX_FAILURES {
            self.memory.turns_of_rest = TURNS_OF_REST;
        }
    }

    fn drop_agenda(&mut self) {
        for matter in self.agenda.drain(..) {
            match matter {
                Matter::Deed(_) => self.has_missed_work = true,
                Matter::Order(message) => {
                    self.memory.is_in_doubt |= self.was_under_way;
                    self.memory.unheard.extend(message.for_later());
                }
            }
        }
    }

    fn candidates(&self) -> Vec<&Item> {
        ticks::candidates(self.plan.current(), self.free_items())
    }

    /// The open items that no other agent has.
    fn cancellable(&self) -> Vec<&Item> {
        let taken = self.plan.barred_to_keeper();
        let open = self.plan.current().open_items();
        open.filter(|item| !taken.contains(&item.id)).take(steps::MAX_OPEN).collect()
    }

    /// The items that this agent may work on.
    fn free_items(&self) -> impl Iterator<Item = &Item> {
        let taken = self.plan.barred_to_keeper();
        let open = self.plan.current().open_items();
        let is_checked = self.input.options.rules.checks.is_some();
        open.filter(move |item| {
            item.status != Status::Blocked
                && !taken.contains(&item.id)
                && !(is_checked && item.is_claimed())
        })
    }
}

fn set(item: &Item, status: Status) -> Draft {
    Draft { id: Some(item.id.clone()), status: Some(status), ..Draft::default() }
}
