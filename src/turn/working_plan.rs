//! The plan while a turn lasts, and what the model knows of it.

use std::sync::Arc;

use super::{Input, PlanSource};
use crate::{
    plan::{Accepted, Concern, Listing, Plan, Rules, Write, WriteError, tool},
    session::{
        Author, CountedListing, Footing, Id, Mirrored, MirroredCall, NativeTool, Revision, State, Task,
    },
    wire::{Kind, Reply, Request, Role},
};

/// Writes in one turn. Each is stored whole, so their number is bounded too.
const MAX_WRITES: usize = 64;

/// The one owner of a branch's [`State`]: it takes that over from the last turn, and nothing else changes it.
pub(super) struct WorkingPlan<'r> {
    state: State,
    /// The state before this turn did anything.
    inherited: State,
    revision: Option<Arc<Revision>>,
    /// Revisions that have not been handed out for storing.
    unsaved: Vec<Arc<Revision>>,
    mirrored: Option<Mirrored>,
    /// Our last result lists the plan as it now is.
    just_listed: bool,
    /// The context has the call and the result that gave the model every id.
    ids_known: bool,
    /// The model can call our tool.
    tool_offered: bool,
    native_tools: Vec<&'r NativeTool>,
    turn: Id,
    rules: Rules,
    revisions_made: usize,
    calls_run: usize,
}

/// What one call of our tool came to.
pub(super) struct Written {
    /// The tool's result.
    pub text: String,
    pub effect: Effect,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    Changed,
    Unchanged,
    Rejected,
}

impl<'r> WorkingPlan<'r> {
    pub fn open(input: &Input<'r>) -> Self {
        let start = &input.start;
        let request = input.request();
        let mut plan = Self {
            state: State::default(),
            inherited: State::default(),
            revision: start.plan.clone(),
            unsaved: Vec::new(),
            mirrored: None,
            just_listed: false,
            ids_known: false,
            tool_offered: false,
            native_tools: input.native_tools.clone(),
            turn: start.id,
            rules: input.options.rules,
            revisions_made: 0,
            calls_run: 0,
        };
        if let Some(parent) = start.parent() {
            plan.state = parent.state.clone();
            // What one API's upstream refused says nothing of another's.
            plan.state.tool_refused &= parent.api == request.api;
        }
        if let Some(edit) = start.missed_edit {
            plan.note_edit(edit);
        }
        let follows_branch = plan.take_from(start.plan_source);
        plan.inherited = plan.state.clone();

        if request.since_last_reply().any(|entry| entry.role == Role::User) {
            plan.state.task = Task::default();
        }
        if follows_branch
            && let Some(before) = &start.before_mirroring
            && let Some(mirrored) = start.parent().and_then(|parent| parent.mirrored.as_ref())
        {
            plan.confirm(mirrored, before, request);
        }
        plan
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn inherited(&self) -> &State {
        &self.inherited
    }

    pub fn current(&self) -> &Plan {
        self.revision.as_ref().map_or(Plan::NONE, |revision| &revision.plan)
    }

    pub fn mirrored(&self) -> Option<&Mirrored> {
        self.mirrored.as_ref()
    }

    pub fn was_just_listed(&self) -> bool {
        self.just_listed
    }

    pub fn is_tool_offered(&self) -> bool {
        self.tool_offered
    }

    /// The recitation of the plan as it stands, unless nothing is open.
    pub fn recitation(&self) -> Option<CountedListing> {
        let uses_ids = self.tool_offered || self.native_tools.iter().any(|tool| tool.needs_ids());
        self.revision.as_ref()?.recitation(self.rules.budget, uses_ids && !self.ids_known)
    }

    /// Revisions made since this was last called.
    pub fn take_unsaved(&mut self) -> Vec<Arc<Revision>> {
        std::mem::take(&mut self.unsaved)
    }

    /// The wording of our tool, which a branch keeps from when it was first offered.
    pub fn fix_wording(&mut self) -> &'static tool::Wording {
        tool::wording(*self.state.wording.get_or_insert(tool::NEWEST_WORDING))
    }

    /// The conversation goes to the model once more.
    pub fn note_request(&mut self, request: &Request<'_>) {
        self.state.had_tools |= !request.tools.is_empty();
        self.state.turns_since_listed = self.state.turns_since_listed.saturating_add(1);
    }

    pub fn note_tool_offered(&mut self, is_offered: bool) {
        self.tool_offered = is_offered;
    }

    /// The context no longer has any listing. `was_sent` is false if the model never got the last one.
    pub fn note_listings_shed(&mut self, was_sent: bool) {
        self.state.listed = None;
        self.just_listed = false;
        if !was_sent {
            self.state.edit_untold = self.inherited.edit_untold;
        }
    }

    pub fn set_footing(&mut self, footing: Footing) {
        self.state.footing = footing;
    }

    /// `is_in_context` says whether a turn's calls and results are in the context.
    pub fn note_restored(&mut self, is_in_context: impl Fn(Id) -> bool) {
        self.ids_known = self.state.ids_given_in.is_some_and(is_in_context);
    }

    /// The model is given `listing`.
    pub fn note_listed(&mut self, listing: &Listing) {
        self.state.unseen.clone_from(&listing.unseen);
        self.state.listed = self.state.revision;
        self.state.turns_since_listed = 0;
        self.state.edit_untold = false;
    }

    /// The stop guard has spoken.
    pub fn note_reminded(&mut self) {
        let summary = self.current().summary();
        self.state.task.reminders += 1;
        self.state.task.closed_at_reminder = summary.completed + summary.cancelled;
    }

    /// Puts a person's edit in place of the plan.
    pub fn take_edit(&mut self, edit: Arc<Revision>) {
        self.note_edit(edit.id);
        self.revision = Some(edit);
    }

    /// Runs the calls of one reply.
    pub fn run(&mut self, writes: &[Result<Write, WriteError>]) -> Vec<Written> {
        // Every call of this reply was written before the model could read of the edit.
        let is_stale = self.state.edit_untold;
        let run_one = |write: &Result<Write, WriteError>| {
            self.calls_run += 1;
            self.state.used_tool = true;
            match write {
                _ if is_stale => self.reject_as_stale(),
                _ if self.calls_run > MAX_WRITES => {
                    self.reject(&format_args!("more than {MAX_WRITES} calls in one turn"))
                }
                Ok(write) => self.write(write),
                Err(fault) => self.reject(fault),
            }
        };
        writes.iter().map(run_one).collect()
    }

    /// Follows the calls to the client's own todo tool that `reply` has.
    pub fn mirror(&mut self, reply: &Reply) {
        let native = reply.of_kind(Kind::Call).filter(|call| self.mirrors(&call.name));
        let calls: Vec<_> = native.map(MirroredCall::of).collect();
        if calls.is_empty() || self.state.edit_untold {
            return;
        }
        let mirrored = Mirrored { before: self.state.revision, calls };
        self.adopt(mirrored.replay(self.current(), &self.native_tools, None, &self.rules));
        self.mirrored = Some(mirrored);
    }

    /// Whether this is the name of a todo tool of the client's.
    pub fn mirrors(&self, tool_name: &str) -> bool {
        MirroredCall::is_for(tool_name, &self.native_tools)
    }

    /// Says whether the plan is still the one that the branch had.
    fn take_from(&mut self, source: PlanSource) -> bool {
        match source {
            PlanSource::Branch => true,
            PlanSource::Copy => {
                self.state.revision = self.revision.as_ref().map(|copy| copy.id);
                self.state.edit = None;
                true
            }
            PlanSource::Session { revision, edit } => {
                let is_same = self.state.revision == revision;
                if !is_same {
                    self.forget_ids();
                    self.state.edit_untold = edit.is_some() && revision == edit;
                }
                self.state.revision = revision;
                self.state.edit = edit;
                is_same
            }
        }
    }

    fn note_edit(&mut self, edit: Id) {
        self.state.revision = Some(edit);
        self.state.edit = Some(edit);
        self.state.edit_untold = true;
        self.forget_ids();
    }

    fn forget_ids(&mut self) {
        self.state.ids_given_in = None;
        self.ids_known = false;
    }

    /// Applies the last turn's mirrored calls again, now that their results are known.
    fn confirm(&mut self, mirrored: &Mirrored, before: &Plan, request: &Request<'_>) {
        let is_answered = mirrored.calls.iter().any(|call| call.result_in(request).is_some());
        if is_answered && mirrored.calls.iter().all(|call| self.mirrors(&call.name)) {
            self.adopt(mirrored.replay(before, &self.native_tools, Some(request), &self.rules));
        }
    }

    /// Takes the list that the client's own tool has made.
    fn adopt(&mut self, plan: Plan) {
        if plan != *self.current() {
            self.revise(plan, Author::ClientTool, Vec::new());
            self.state.ids_given_in = None;
            self.state.unseen.clear();
            self.just_listed = false;
        }
    }

    fn write(&mut self, write: &Write) -> Written {
        let accepted = match self.current().apply(write, &self.state.unseen, &self.rules) {
            Ok(accepted) => accepted,
            Err(fault) => return self.reject(&fault),
        };
        let listing = self.list_with_needed_ids(write, &accepted);
        let effect = if accepted.plan == *self.current() { Effect::Unchanged } else { Effect::Changed };
        if effect == Effect::Changed {
            self.revise(accepted.plan, Author::Model, accepted.concerns);
        }
        self.note_listed(&listing);
        self.just_listed = true;
        Written { text: listing.text, effect }
    }

    /// The result of a write, with the ids that the model lacks. Notes whether it then has them all.
    fn list_with_needed_ids(&mut self, write: &Write, accepted: &Accepted) -> Listing {
        let relies_on_ids = write.merge && !self.current().items.is_empty();
        let listing = accepted.result(self.rules.budget, relies_on_ids && !self.ids_known);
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

    fn reject(&mut self, fault: &dyn std::fmt::Display) -> Written {
        self.just_listed = false;
        Written { text: format!("Error: {fault}. The plan was not changed."), effect: Effect::Rejected }
    }

    fn reject_as_stale(&mut self) -> Written {
        let listing = self.current().checklist(self.rules.budget, &|_| true);
        self.note_listed(&listing);
        self.just_listed = true;
        let text = format!(
            "Error: the user edited the plan before this write, so it was not applied. The plan is now:\n{}",
            listing.text
        );
        Written { text, effect: Effect::Rejected }
    }

    fn revise(&mut self, plan: Plan, author: Author, concerns: Vec<Concern>) {
        self.revisions_made += 1;
        let id = self.turn.nth(self.revisions_made);
        let revision = Arc::new(Revision::new(id, self.current(), plan, author, concerns));
        self.state.revision = Some(id);
        self.state.task.touched_plan = true;
        self.unsaved.push(revision.clone());
        self.revision = Some(revision);
    }
}
