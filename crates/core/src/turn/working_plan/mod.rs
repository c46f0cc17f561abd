//! The plan while a turn lasts, and what the model knows of it.

mod listings;
mod writes;

use std::sync::Arc;

pub(super) use self::writes::{Covers, Effect, Written};
use super::{
    Input, Keeper, Order, PlanSource, Proposal, claims::TakenItems, recitation, revisions::Revisions,
};
use crate::{
    plan::{Knowledge, Plan, Rules, tool},
    session::{Author, Footing, Freshness, Id, Mirrored, NativeTool, News, Revision, State, Task, Window},
    wire::{Request, Role},
};

/// The one owner of a branch's [`State`]: it takes that over from the last turn, and nothing else changes it.
#[derive(Clone)]
pub(super) struct WorkingPlan {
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
    /// The user has said something new in this request.
    has_new_order: bool,
    /// Recitations may be short, so the tokens since the last whole one are counted.
    counts_distance: bool,
    keeper: Keeper,
    native_tools: Vec<Arc<NativeTool>>,
    turn: Id,
    rules: Rules,
    calls_run: usize,
}

impl WorkingPlan {
    pub fn open(input: &Input<'_>) -> Self {
        let start = &input.start;
        let request = input.request();
        let last_footprint = start.parent().and_then(|parent| parent.footprint).unwrap_or_default();
        let mut this = Self {
            state: State::default(),
            inherited: State::default(),
            revisions: Revisions::new(start),
            claims: TakenItems::lapsing_after(input.options.claim_time),
            mirrored: None,
            just_listed: false,
            ids_known: false,
            tool_offered: false,
            has_new_order: false,
            counts_distance: recitation::is_over_budget(input, last_footprint),
            keeper: input.options.keeper,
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
        if start.parent().is_none() || matches!(start.plan_source, PlanSource::Session { .. }) {
            this.state.recites_after_results = input.request().distrusts_results;
        }
        let told_in_result = std::mem::take(&mut this.state.told_in_result);
        if input.is_cut() {
            this.state.knowledge.retell(&told_in_result);
        }
        this.state.agent = start.agent;
        if request.since_last_reply().any(|entry| entry.role == Role::User) {
            this.state.task = Task::default();
        }
        if let Some(order) = Order::of(input) {
            this.has_new_order = order.is_new(input, this.state.order);
            this.state.freshness.user_has_spoken |= this.has_new_order;
            this.state.order = Some(order.mark);
        }

        let mut plan = this.current().clone();
        let mut author = Author::Branch;
        if let Some(corrected) = this.corrected_by_results(input) {
            plan = corrected;
            author = Author::ClientTool;
        }
        match &start.plan_source {
            PlanSource::Branch => {}
            PlanSource::Session { untold } => {
                this.state.knowledge = Knowledge::of_newcomer(&plan);
                this.state.knowledge.retell(untold);
                // A plan that is handed over is this agent's task, though it has yet to write it.
                this.state.task.touched_plan = true;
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

    pub fn is_tool_offered(&self) -> bool {
        self.tool_offered
    }

    pub fn has_new_order(&self) -> bool {
        self.has_new_order
    }

    pub fn wording(&self) -> &'static tool::Wording {
        tool::wording(self.state.wording.unwrap_or(0))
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
        self.state.freshness.turns = self.state.freshness.turns.saturating_add(1);
        self.note_distance(request.since_last_reply().map(|entry| entry.text()));
    }

    pub fn note_tool_offered(&mut self, is_offered: bool) {
        self.tool_offered = is_offered;
    }

    pub fn set_footing(&mut self, footing: Footing) {
        self.state.footing = footing;
    }

    pub fn set_window(&mut self, window: Option<Window>) {
        self.state.window = window;
    }

    /// The model has met a recitation after its results with silence.
    pub fn recite_inside_results(&mut self) {
        self.state.recites_after_results = false;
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
            self.note_fresh();
        }
        news.apply(plan, &mut self.state.knowledge)
    }

    fn forget_ids(&mut self) {
        self.state.ids_given_in = None;
        self.ids_known = false;
    }

    fn note_fresh(&mut self) {
        self.state.freshness = Freshness::written_in(self.turn);
    }

    /// The ids of the items that other agents have in progress.
    pub fn taken(&self) -> Vec<String> {
        self.claims.taken_in(self.current())
    }
}
