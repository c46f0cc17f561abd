//! Writes to the plan: through our tool, through the client's, and by the keeper.

use super::WorkingPlan;
use crate::{
    plan::{Accepted, Concern, Guard, Knowledge, Listing, Plan, Rules, Write, WriteError, Writer},
    session::{Author, KeeperMemory, Mirrored, MirroredCall},
    turn::Input,
    wire::{Kind, Reply},
};

/// Writes in one turn. Each is stored whole, so their number is bounded too.
const MAX_WRITES: usize = 64;
/// Of a client's own todo tools, in one reply. Some take a call for each item, and each is looked for among all results.
const MAX_MIRRORED_CALLS: usize = 512;

/// What one call of our tool came to.
pub(in crate::turn) struct Written {
    /// The tool's result.
    pub text: String,
    pub effect: Effect,
}

/// Which doubts about the plan a write of the keeper's settles. It has seen one message or result, and not the rest.
#[derive(Clone, Copy)]
pub(in crate::turn) struct Covers {
    pub users_message: bool,
    pub missed_work: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::turn) enum Effect {
    Changed,
    Unchanged,
    Rejected,
}

impl WorkingPlan {
    /// Runs the calls of one reply.
    pub fn run(&mut self, writes: &[Result<Write, WriteError>]) -> Vec<Written> {
        let mut last_listing = None;
        let mut results = Vec::new();
        for write in writes {
            self.calls_run += 1;
            self.state.used_tool = true;
            let applied = match write {
                _ if self.calls_run > MAX_WRITES => Err(format!("more than {MAX_WRITES} calls in one turn")),
                Ok(write) => self.write(write).map_err(|fault| fault.to_string()),
                Err(fault) => Err(fault.to_string()),
            };
            results.push(match applied {
                Ok((listing, effect)) => {
                    self.just_listed = true;
                    Written { text: last_listing.insert(listing).text.clone(), effect }
                }
                Err(fault) => self.reject(&fault),
            });
        }
        // Only now, since every call of the reply was written before the model could read any of the results.
        if let Some(listing) = last_listing {
            self.state.told_in_result = self.state.knowledge.untold();
            self.note_listed(&listing);
        }
        results
    }

    /// Answers a call without running it.
    pub fn reject(&mut self, fault: &str) -> Written {
        self.state.used_tool = true;
        self.just_listed = false;
        Written { text: format!("Error: {fault}. The plan was not changed."), effect: Effect::Rejected }
    }

    /// Follows the calls to the client's own todo tool that `reply` has.
    pub fn mirror(&mut self, reply: &Reply) {
        let native = reply.of_kind(Kind::Call).filter(|call| self.mirrors(&call.name));
        let calls: Vec<_> = native.take(MAX_MIRRORED_CALLS).map(MirroredCall::of).collect();
        if calls.is_empty() {
            return;
        }
        let mirrored = Mirrored { before: self.state.revision, calls };
        let taken = self.taken();
        let (plan, knowledge) =
            mirrored.replay(self.current(), self.writer(&taken), &self.native_tools, None, &self.rules);
        self.state.knowledge = knowledge;
        self.note_fresh();
        if plan != *self.current() {
            self.revise(plan, Author::ClientTool, Vec::new());
            self.state.ids_given_in = None;
            self.just_listed = false;
        }
        self.mirrored = Some(mirrored);
    }

    /// Whether this is the name of a todo tool of the client's.
    pub fn mirrors(&self, tool_name: &str) -> bool {
        MirroredCall::is_for(tool_name, &self.native_tools)
    }

    /// The keeper sees the plan as it is, and the model has yet to hear of what it writes.
    pub fn write_as_keeper(&mut self, write: &Write, covers: Covers) -> Result<(), WriteError> {
        let (knows_all, taken) = (Knowledge::default(), self.taken());
        let writer = Writer { knowledge: &knows_all, agent: self.state.agent, taken: &taken };
        let plan = self.current().apply(write, writer, &Rules { guard: Guard::Off, ..self.rules })?.plan;
        if plan != *self.current() {
            self.state.knowledge.note_change(self.revisions.plan());
            self.revise(plan, Author::Keeper, Vec::new());
            self.forget_ids();
            let before = self.state.freshness;
            self.note_fresh();
            self.state.freshness.user_has_spoken = before.user_has_spoken && !covers.users_message;
            self.state.freshness.is_behind = before.is_behind && !covers.missed_work;
        }
        Ok(())
    }

    /// The keeper is done with this turn. What it did stands on any rung.
    pub fn note_kept(&mut self, memory: KeeperMemory, has_missed_work: bool) {
        self.state.keeper = memory;
        self.state.freshness.is_behind |= has_missed_work && self.current().open_items().next().is_some();
        self.inherited = self.state.clone();
    }

    fn writer<'w>(&'w self, taken: &'w [String]) -> Writer<'w> {
        Writer { knowledge: &self.state.knowledge, agent: self.state.agent, taken }
    }

    /// The plan, if the results of the calls that the last turn mirrored show that they did something else.
    pub(super) fn corrected_by_results(&mut self, input: &Input<'_>) -> Option<Plan> {
        let before = input.start.before_mirroring.as_ref()?;
        let mirrored = input.start.parent()?.mirrored.as_ref()?;
        let is_answered = mirrored.calls.iter().any(|call| call.result_in(input.request()).is_some());
        if !is_answered || !mirrored.calls.iter().all(|call| self.mirrors(&call.name)) {
            return None;
        }
        let knows_all = Knowledge::default();
        let writer = Writer { agent: self.state.agent, ..Writer::alone(&knows_all) };
        let replay = |request| mirrored.replay(before, writer, &self.native_tools, request, &self.rules).0;
        let corrected = self.current().following(&replay(None), &replay(Some(input.request())));
        if corrected == *self.current() {
            return None;
        }
        self.forget_ids();
        self.state.task.touched_plan = true;
        Some(corrected)
    }

    fn write(&mut self, write: &Write) -> Result<(Listing, Effect), WriteError> {
        let accepted = self.current().apply(write, self.writer(&self.taken()), &self.rules)?;
        self.state.knowledge.note_written(&accepted);
        self.note_fresh();
        let listing = self.list_with_needed_ids(write, &accepted);
        if accepted.plan == *self.current() {
            return Ok((listing, Effect::Unchanged));
        }
        self.revise(accepted.plan, Author::Model, accepted.concerns);
        Ok((listing, Effect::Changed))
    }

    /// The result of a write, with the ids that the model lacks. Notes whether it then has them all.
    fn list_with_needed_ids(&mut self, write: &Write, accepted: &Accepted) -> Listing {
        let relies_on_ids = write.merge && !self.current().items.is_empty();
        let listing =
            accepted.result(self.rules.budget, relies_on_ids && !self.ids_known, self.focus(&accepted.plan));
        let sent_every_id = write.drafts.iter().all(|draft| draft.id.is_some())
            && accepted.plan.items.len() == write.drafts.len();
        if !listing.unseen.is_empty() && !sent_every_id {
            self.forget_ids();
        } else if !relies_on_ids || !self.ids_known {
            self.state.ids_given_in = Some(self.turn);
            self.ids_known = true;
        }
        listing
    }

    fn revise(&mut self, plan: Plan, author: Author, concerns: Vec<Concern>) {
        self.revisions.revise(plan, author, concerns);
        self.state.revision = self.revisions.own().map(|own| own.id);
        self.state.task.touched_plan = true;
    }
}
