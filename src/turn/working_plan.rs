//! The plan while a turn lasts, and what the model knows of it.

use std::sync::Arc;

use super::{Input, PlanSource, Proposal, claims::TakenItems, revisions::Revisions};
use crate::{
    plan::{Accepted, Concern, Focus, Knowledge, Listing, Plan, Rules, Write, WriteError, Writer, tool},
    session::{
        Author, CountedListing, Footing, Id, Mirrored, MirroredCall, NativeTool, News, Revision, State, Task,
    },
    wire::{Kind, Reply, Request, Role},
};

/// Writes in one turn. Each is stored whole, so their number is bounded too.
const MAX_WRITES: usize = 64;

/// The one owner of a branch's [`State`]: it takes that over from the last turn, and nothing else changes it.
#[derive(Clone)]
pub(super) struct WorkingPlan<'r> {
    state: State,
    /// The state before this turn told the model anything.
    inherited: State,
    revisions: Revisions,
    claims: TakenItems,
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
        let mut this = Self {
            state: State::default(),
            inherited: State::default(),
            revisions: Revisions::new(start),
            claims: TakenItems::lapsing_after(input.options.claim_time),
            mirrored: None,
            just_listed: false,
            ids_known: false,
            tool_offered: false,
            native_tools: input.native_tools.clone(),
            turn: start.id,
            rules: input.options.rules,
            calls_run: 0,
        };
        if let Some(parent) = start.parent() {
            this.state = parent.state.clone();
            // What one API's upstream refused says nothing of another's.
            this.state.tool_refused &= parent.api == request.api;
        }
        this.state.agent = start.agent;
        if request.since_last_reply().any(|entry| entry.role == Role::User) {
            this.state.task = Task::default();
        }

        let mut plan = this.current().clone();
        let mut author = Author::Branch;
        if let Some(corrected) = this.corrected_by_results(input) {
            plan = corrected;
            author = Author::ClientTool;
        }
        match &start.plan_source {
            PlanSource::Branch => {}
            PlanSource::Session => {
                this.state.knowledge = Knowledge::of_newcomer(&plan);
                this.forget_ids();
            }
            PlanSource::Copy { news_of_source } => {
                plan = this.hear(plan, news_of_source);
                author = Author::Copy;
                this.revisions.leave_behind();
            }
        }
        this.rebase(plan, &start.news, author);
        this.inherited = this.state.clone();
        this
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn inherited(&self) -> &State {
        &self.inherited
    }

    pub fn current(&self) -> &Plan {
        self.revisions.plan()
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

    /// Whether there is more to tell than a checklist of this revision has said.
    pub fn has_news(&self) -> bool {
        self.state.knowledge.has_news() || !self.taken().is_empty()
    }

    /// The recitation of the plan as it stands, unless there is nothing to say.
    pub fn recitation(&self) -> Option<CountedListing> {
        let uses_ids = self.tool_offered || self.native_tools.iter().any(|tool| tool.needs_ids());
        self.revisions.own()?.recitation(
            self.rules.budget,
            self.focus(self.current()),
            uses_ids && !self.ids_known,
        )
    }

    pub fn is_superseded(&self) -> bool {
        self.revisions.is_superseded()
    }

    pub fn proposal(&self) -> Proposal {
        self.revisions.proposal()
    }

    pub fn note_saved(&mut self) {
        self.revisions.note_saved();
        self.state.bulletin = self.revisions.bulletin();
    }

    pub fn unsaved(&self) -> &[Arc<Revision>] {
        self.revisions.unsaved()
    }

    /// Goes back to how things were before a write that was not stored.
    pub fn roll_back(&mut self, mut before: Self) {
        before.revisions.skip_ids_of(&self.revisions);
        *self = before;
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
            self.state.knowledge = self.inherited.knowledge.clone();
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
        self.state.knowledge.note_listed(self.revisions.plan(), listing);
        self.state.listed = self.state.revision;
        self.state.turns_since_listed = 0;
    }

    /// The stop guard has spoken.
    pub fn note_reminded(&mut self) {
        let summary = self.current().summary();
        self.state.task.reminders += 1;
        self.state.task.closed_at_reminder = summary.completed + summary.cancelled;
    }

    /// Takes up what others have done during the turn.
    pub fn catch_up(&mut self, news: &News) {
        self.rebase(self.current().clone(), news, Author::Branch);
    }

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
        let calls: Vec<_> = native.map(MirroredCall::of).collect();
        if calls.is_empty() {
            return;
        }
        let mirrored = Mirrored { before: self.state.revision, calls };
        let taken = self.taken();
        let (plan, knowledge) =
            mirrored.replay(self.current(), self.writer(&taken), &self.native_tools, None, &self.rules);
        self.state.knowledge = knowledge;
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

    fn rebase(&mut self, plan: Plan, news: &News, author: Author) {
        let plan = self.hear(plan, news);
        self.revisions.rebase(plan, news, author);
        self.state.revision = self.revisions.own().map(|own| own.id);
        self.state.bulletin = self.revisions.bulletin();
        self.claims.update(news);
    }

    fn hear(&mut self, plan: Plan, news: &News) -> Plan {
        if !news.changes.is_empty() {
            self.forget_ids();
            self.just_listed = false;
        }
        news.apply(plan, &mut self.state.knowledge)
    }

    fn forget_ids(&mut self) {
        self.state.ids_given_in = None;
        self.ids_known = false;
    }

    fn taken(&self) -> Vec<String> {
        self.claims.taken_in(self.current())
    }

    fn focus(&self, plan: &Plan) -> Focus {
        Focus { taken: self.claims.taken_in(plan), ..self.state.knowledge.focus(plan) }
    }

    fn writer<'w>(&'w self, taken: &'w [String]) -> Writer<'w> {
        Writer { knowledge: &self.state.knowledge, agent: self.state.agent, taken }
    }

    /// The plan, if the results of the calls that the last turn mirrored show that they did something else.
    fn corrected_by_results(&mut self, input: &Input<'_>) -> Option<Plan> {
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
