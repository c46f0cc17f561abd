//! The plan while a turn lasts, and what the model knows of it.

use std::{sync::Arc, time::Duration};

use super::{
    Commit, Context, Input, Keeper, Native, Order, PlanSource, offer, recitation,
    revisions::Revisions,
};
use crate::{
    plan::{
        Accepted, Age, AgentId, CheckState, Concern, Focus, Form, Guard, Item, Knowledge, Listing,
        Party, Plan, Preface, Rules, Scratchpad, Status, ToldProse, Write, WriteError, Writer,
        tokens, tool,
    },
    session::{
        Author, Footing, Freshness, Id, KeeperMemory, Mirrored, MirroredCall, NativeTool, News,
        Revision, State, Task, ToolUse, WholeListing, Window,
    },
    wire::{Kind, Reply, Request},
};

/// Writes in one turn. Each is stored whole, so their number is bounded too.
const MAX_WRITES: usize = 64;
/// Of a client's own todo tools, in one reply. Some take a call for each item, and each is looked for among all results.
const MAX_MIRRORED_CALLS: usize = 512;

/// What one call of our tool came to.
pub(super) struct Written {
    /// The tool's result.
    pub text: String,
    pub effect: Effect,
}

/// Which doubts about the plan a write of the keeper's settles. It has seen one message or result, and not the rest.
#[derive(Clone, Copy)]
pub(super) struct Covers {
    pub users_message: bool,
    pub missed_work: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    Changed,
    Unchanged,
    Rejected,
}

/// The one owner of a branch's [`State`]: it takes that over from the last turn, and nothing else changes it.
#[derive(Clone)]
pub(super) struct WorkingPlan {
    state: State,
    revisions: Revisions,
    /// How long an idle agent keeps its item, and the other agents whose claims therefore count, each with
    /// whether it has been heard from since this one arrived.
    claim_time: Duration,
    claimants: Vec<(AgentId, bool)>,
    /// The conversation goes on as a new agent, as when it cannot be told from a twin.
    is_relabelled: bool,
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
    prose_budget: usize,
    calls_run: usize,
}

impl WorkingPlan {
    pub fn open(input: &Input<'_>) -> Self {
        let start = &input.start;
        let request = input.request();
        let last_footprint =
            start.parent().and_then(|parent| parent.course.footprint).unwrap_or_default();
        let mut this = Self {
            state: State::default(),
            revisions: Revisions::new(start),
            claim_time: input.options.claim_time,
            claimants: Vec::new(),
            is_relabelled: start.parent().is_some_and(|parent| parent.state.agent != start.agent)
                && request.replies().next().is_some(),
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
            prose_budget: input.options.prose_budget,
            calls_run: 0,
        };
        if let Some(parent) = start.parent() {
            this.state = parent.state.clone();
        }
        if start.parent().is_none() || matches!(start.plan_source, PlanSource::Session { .. }) {
            this.state.upstream.recites_after_results = request.distrusts_results;
        }
        let told_in_result = std::mem::take(&mut this.state.told.in_result);
        if input.is_cut() {
            this.state.told.knowledge.retell(&told_in_result);
        }
        this.state.agent = start.agent;
        this.state.tools = offer::tool_use_after(input, this.state.tools);
        if request.has_users_message_since_reply() {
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
                this.state.told.knowledge = Knowledge::of_newcomer(&plan);
                this.state.told.knowledge.retell(untold);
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
        if let PlanSource::Session { .. } = start.plan_source {
            this.take_over(input);
        }
        this
    }

    /// The request has come by a name, and holds nothing of the turn that it continues.
    fn take_over(&mut self, input: &Input<'_>) {
        // A client's own header names one conversation, so that goes on with its list and its tools.
        if self.state.agent.is_none() && input.start.parent().is_some() {
            return;
        }
        self.state.scratchpad = Some(Arc::default());
        self.state.tools = ToolUse::default();
        if self.keeper == Keeper::Model
            && !self.native_tools.is_empty()
            && self.current().open_items().next().is_some()
        {
            let is_taken =
                input.request().declares(tool::NAME) && input.options.native == Native::Mirror;
            self.state.tools.wording =
                Some(if is_taken { tool::BESIDE_NAMESAKE } else { tool::BESIDE_CLIENTS });
        }
    }

    pub fn state(&self) -> &State {
        &self.state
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
        tool::wording(self.state.tools.wording.unwrap_or(0))
    }

    pub fn is_superseded(&self) -> bool {
        self.revisions.is_superseded()
    }

    pub fn commit(&self) -> Commit {
        self.revisions.commit()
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

    /// The conversation goes to the model once more.
    pub fn note_request(&mut self, request: &Request<'_>) {
        self.state.tools.had_tools |= !request.tools.is_empty();
        self.state.told.turns_since_listed = self.state.told.turns_since_listed.saturating_add(1);
        self.state.freshness.turns = self.state.freshness.turns.saturating_add(1);
        self.note_distance(request.since_last_reply().map(|entry| entry.text()));
    }

    /// The rounds from now on are sent with `context`. Its recitation is not noted until one has been answered.
    pub fn note_context(&mut self, context: &Context<'_>) {
        if context.is_afresh {
            self.state.told.listed = None;
            self.just_listed = false;
        }
        if context.adds_tool {
            self.state.tools.wording.get_or_insert(tool::NEWEST_WORDING);
        }
        self.tool_offered = context.offers_tool;
        self.ids_known = context.has_ids;
        if !context.has_prose {
            self.state.told.prose = None;
        }
    }

    pub fn set_footing(&mut self, footing: Footing) {
        self.state.upstream.footing = footing;
    }

    pub fn set_window(&mut self, window: Option<Window>) {
        self.state.upstream.window = window;
    }

    /// The model has met a recitation after its results with silence.
    pub fn recite_inside_results(&mut self) {
        self.state.upstream.recites_after_results = false;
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
        let mut plan = self.hear(plan, news);
        // Two agents' ticks may finish a plan that neither would have finished alone.
        if let Some(checks) = self.rules.checks.filter(|_| !self.unsaved().is_empty()) {
            plan.hold_finish(Revision::plan_of(news.current.as_deref()), checks, self.state.agent);
        }
        self.revisions.rebase(plan, news, author);
        self.state.revision = self.revisions.own().map(|own| own.id);
        self.state.bulletin = self.revisions.bulletin();
        let arrived = self.state.agent.map_or(0, |agent| agent.arrived);
        let is_active = |heard: u64| {
            Duration::from_micros(news.read_at.saturating_sub(heard)) < self.claim_time
        };
        let active = news.at_work.iter().filter(|(_, heard)| is_active(*heard));
        self.claimants = active.map(|(agent, heard)| (*agent, *heard > arrived)).collect();
    }

    /// Keeps the client's list pointing at the same items.
    fn follow(list: &mut Option<Arc<Scratchpad>>, before: &Plan, after: &Plan) {
        if let Some(list) = list.as_mut().filter(|list| !list.is_empty() && before != after) {
            *list = Arc::new(list.following(before, after));
        }
    }

    fn hear(&mut self, plan: Plan, news: &News) -> Plan {
        if news.changes.is_empty() {
            return plan;
        }
        self.forget_ids();
        self.just_listed = false;
        self.note_fresh();
        let changed = news.apply(plan.clone(), &mut self.state.told.knowledge);
        Self::follow(&mut self.state.scratchpad, &plan, &changed);
        changed
    }

    fn forget_ids(&mut self) {
        self.state.told.ids_given_in = None;
        self.ids_known = false;
    }

    fn note_fresh(&mut self) {
        self.state.freshness = Freshness::written_in(self.turn);
    }

    /// The ids of the items that other agents have in progress.
    pub fn taken(&self) -> Vec<String> {
        self.held_in(self.current(), |_| true)
    }

    /// Those of them whose holders have been silent since this agent arrived.
    pub fn unattended(&self) -> Vec<String> {
        self.held_in(self.current(), |was_heard| !was_heard)
    }

    fn held_in(&self, plan: &Plan, is_meant: impl Fn(bool) -> bool) -> Vec<String> {
        let counts = |holder| {
            self.claimants.iter().any(|(agent, was_heard)| *agent == holder && is_meant(*was_heard))
        };
        let held = plan.items.iter().filter(|item| item.provenance.started_by.is_some_and(counts));
        held.map(|item| item.id.clone()).collect()
    }

    // Checks.

    /// The ids of the claims whose checks this agent is to wait for. Another agent's may have calls under way.
    pub fn claims(&self) -> Vec<String> {
        let Some(checks) = self.rules.checks.filter(|_| !self.is_superseded()) else {
            return Vec::new();
        };
        let is_this_runs = |item: &&Item| {
            item.check.as_ref().is_some_and(|check| match check.state {
                CheckState::Running => check.run == Some(checks.run),
                state => state == CheckState::Claimed,
            })
        };
        let ids = self.current().items.iter().filter(is_this_runs).map(|item| item.id.clone());
        // A holder that has been silent since may be this very conversation, under its old label.
        let others = self.held_in(self.current(), |was_heard| was_heard || !self.is_relabelled);
        ids.filter(|id| !others.contains(id)).collect()
    }

    /// Asks the run to check them. Says whether there are any.
    pub fn start_checks(&mut self) -> bool {
        let claims = self.claims();
        let Some(checks) = self.rules.checks.filter(|_| !claims.is_empty()) else { return false };
        let plan = self.current().with_checks_running(&claims, checks.run);
        if plan != *self.current() {
            self.revise(plan, Author::Check, Vec::new());
        }
        true
    }

    pub fn has_untold_failure(&self) -> bool {
        let told = self.state.told.prose.map(|(_, told)| told).unwrap_or_default();
        self.rules.checks.is_some() && self.current().has_untold_failure(told)
    }

    // Listings.

    pub fn was_just_listed(&self) -> bool {
        self.just_listed
    }

    /// Whether there is more to tell than a checklist of this revision has said.
    pub fn has_news(&self) -> bool {
        self.state.told.knowledge.has_news() || !self.taken().is_empty()
    }

    /// The whole recitation, unless there is nothing to say. It has ids if a tool takes them and the context lacks them.
    pub fn recitation(&self, offers_tool: bool, has_ids: bool) -> Option<Listing> {
        let mut focus = self.focus(self.current());
        let party = Party::of_model(self.state.agent);
        let clients_ids = !offers_tool && self.native_tools.iter().any(|tool| tool.needs_ids());
        if clients_ids {
            let first_list = || Scratchpad::of_own_items(self.current(), party).clients_ids();
            focus.clients_ids = Some(
                self.state.scratchpad.as_ref().map_or_else(first_list, |list| list.clients_ids()),
            );
        }
        let was_handed_work =
            self.current().open_items().any(|item| !item.provenance.is_own_of(party));
        if offers_tool && was_handed_work && self.state.tools.wording >= Some(tool::BESIDE_CLIENTS)
        {
            focus.tools = self
                .native_tools
                .first()
                .map(|theirs| (self.wording().name, theirs.name().to_owned()));
        }
        let whole = Form::Whole { with_ids: clients_ids || (offers_tool && !has_ids) };
        self.recitation_in(if self.is_briefed() { Form::Briefing } else { whole }, focus)
    }

    /// What a context has yet to be told of the prose. With `has_prose`, it still has what it was told before.
    pub fn preface(&self, has_prose: bool) -> Option<Preface> {
        let told = self.state.told.prose.filter(|_| has_prose).map(|(_, told)| told);
        self.preface_of(self.current(), told.unwrap_or_default())
    }

    fn preface_of(&self, plan: &Plan, told: ToldProse) -> Option<Preface> {
        if plan.prose.is_empty() && told == ToldProse::default() && self.rules.checks.is_none() {
            return None;
        }
        plan.preface(told, self.prose_budget, &self.focus(plan))
    }

    pub fn short_recitation(&self) -> Option<Listing> {
        let form = if self.is_briefed() { Form::ShortBriefing } else { Form::Short };
        self.recitation_in(form, self.focus(self.current()))
    }

    /// The whole recitation, which the model is about to be given in the middle of a turn.
    pub fn recite(&mut self) -> Option<Listing> {
        let mut listing = self.recitation(self.tool_offered, self.ids_known)?;
        if let Some(preface) = self.has_untold_failure().then(|| self.preface(true)).flatten() {
            listing = listing.with_preface(preface);
        }
        self.note_listed(&listing);
        Some(listing)
    }

    /// The model has read `listing`. After a short one, it still knows what the last whole one told it.
    pub fn note_recited(&mut self, listing: &Listing, is_short: bool) {
        if is_short {
            self.state.told.turns_since_listed = 0;
            self.add_distance(|| listing.tokens);
        } else {
            self.note_listed(listing);
        }
    }

    /// Whether a whole recitation of the revision that `whole` listed would say nothing new.
    pub fn is_as_listed(&self, whole: WholeListing) -> bool {
        !self.state.told.knowledge.has_news()
            && (whole.age, whole.taken) == (self.age(), self.taken().len())
    }

    /// The context has grown by these texts.
    pub fn note_distance(&mut self, texts: impl IntoIterator<Item = impl AsRef<str>>) {
        self.add_distance(|| texts.into_iter().map(|text| tokens::estimate(text.as_ref())).sum());
    }

    /// `count` gives the tokens, and is called only if they matter.
    fn add_distance(&mut self, count: impl FnOnce() -> usize) {
        if let Some(whole) = self.state.told.whole_listing.as_mut().filter(|_| self.counts_distance)
        {
            whole.tokens_since += count();
        }
    }

    /// The model is given `listing`, which is not a short one.
    fn note_listed(&mut self, listing: &Listing) {
        self.state.told.knowledge.note_listed(self.revisions.plan(), listing);
        self.state.told.listed = self.state.revision;
        listing.told_prose.into_iter().for_each(|told| self.note_prose_told(told));
        self.state.told.turns_since_listed = 0;
        self.state.told.whole_listing = Some(WholeListing {
            turn: self.turn,
            age: self.age(),
            taken: self.taken().len(),
            tokens_since: 0,
        });
    }

    fn note_prose_told(&mut self, told: ToldProse) {
        let since = self.state.told.prose.map_or(self.turn, |(turn, _)| turn);
        self.state.told.prose = Some((since, told)).filter(|_| told != ToldProse::default());
    }

    fn focus(&self, plan: &Plan) -> Focus {
        let (taken, unattended) =
            (self.held_in(plan, |_| true), self.held_in(plan, |was_heard| !was_heard));
        let is_checked = self.rules.checks.is_some();
        Focus { taken, unattended, is_checked, ..self.state.told.knowledge.focus(plan) }
    }

    fn recitation_in(&self, form: Form, focus: Focus) -> Option<Listing> {
        let own = self.revisions.own()?;
        let is_sure = self.state.freshness.age(own.id, self.turn) == Age::Fresh
            && !self.has_new_order
            && !self.state.keeper.is_in_doubt;
        let focus = Focus { age: self.age(), is_sure, ..focus };
        own.recitation(self.rules.budget, focus, form)
    }

    fn is_briefed(&self) -> bool {
        self.keeper == Keeper::Proxy && !self.state.keeper.has_yielded
    }

    /// A finished plan cannot pass for an order, so it needs no warning.
    fn age(&self) -> Age {
        let open = self.revisions.own().filter(|own| own.plan.open_items().next().is_some());
        open.map_or(Age::Fresh, |own| self.state.freshness.age(own.id, self.turn))
    }

    // Writes: through our tool, through the client's, and by the keeper.

    /// Runs the calls of one reply.
    pub fn run(&mut self, writes: &[Result<Write, WriteError>]) -> Vec<Written> {
        let mut last_listing = None;
        let mut results = Vec::new();
        for write in writes {
            self.calls_run += 1;
            self.state.tools.used_tool = true;
            let applied = match write {
                _ if self.calls_run > MAX_WRITES => {
                    Err(format!("more than {MAX_WRITES} calls in one turn"))
                }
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
            self.state.told.in_result = self.state.told.knowledge.untold();
            self.note_listed(&listing);
        }
        results
    }

    /// Answers a call without running it.
    pub fn reject(&mut self, fault: &str) -> Written {
        self.state.tools.used_tool = true;
        self.just_listed = false;
        Written {
            text: format!("Error: {fault}. The plan was not changed."),
            effect: Effect::Rejected,
        }
    }

    /// Follows the calls to the client's own todo tool that `reply` has.
    pub fn mirror(&mut self, reply: &Reply) {
        let native = reply.of_kind(Kind::Call).filter(|call| self.mirrors(&call.name));
        let calls: Vec<_> = native.take(MAX_MIRRORED_CALLS).map(MirroredCall::of).collect();
        if calls.is_empty() {
            return;
        }
        let mirrored = Mirrored {
            before: self.state.revision,
            list_before: self.state.scratchpad.clone(),
            calls,
        };
        let (plan, list, knowledge) = self.as_writer(|writer| {
            mirrored.replay(self.current(), writer, &self.native_tools, None, &self.rules)
        });
        self.state.told.knowledge = knowledge;
        self.note_fresh();
        if plan != *self.current() {
            self.revise(plan, Author::ClientTool, Vec::new());
            self.state.told.ids_given_in = None;
            self.just_listed = false;
        }
        self.state.scratchpad = Some(Arc::new(list));
        self.mirrored = Some(mirrored);
    }

    /// Whether this is the name of a todo tool of the client's.
    pub fn mirrors(&self, tool_name: &str) -> bool {
        MirroredCall::is_for(tool_name, &self.native_tools)
    }

    /// The keeper sees the plan as it is, and the model has yet to hear of what it writes.
    pub fn write_as_keeper(&mut self, write: &Write, covers: Covers) -> Result<(), WriteError> {
        let (knows_all, taken) = (Knowledge::default(), self.barred_to_keeper());
        let writer = Writer { agent: self.state.agent, taken: &taken, ..Writer::alone(&knows_all) };
        let plan =
            self.current().apply(write, writer, &Rules { guard: Guard::Off, ..self.rules })?.plan;
        if plan != *self.current() {
            self.state.told.knowledge.note_change(self.revisions.plan());
            self.revise(plan, Author::Keeper, Vec::new());
            self.forget_ids();
            let before = self.state.freshness;
            self.note_fresh();
            self.state.freshness.user_has_spoken = before.user_has_spoken && !covers.users_message;
            self.state.freshness.is_behind = before.is_behind && !covers.missed_work;
        }
        Ok(())
    }

    /// The keeper is done with this turn.
    pub fn note_kept(&mut self, memory: KeeperMemory, has_missed_work: bool) {
        self.state.keeper = memory;
        self.state.freshness.is_behind |=
            has_missed_work && self.current().open_items().next().is_some();
    }

    /// The keeper cannot insist on an item, so it takes an unattended one once there is nothing else to do.
    pub fn barred_to_keeper(&self) -> Vec<String> {
        let (mut taken, unattended) = (self.taken(), self.unattended());
        let is_free = |item: &Item| item.status != Status::Blocked && !taken.contains(&item.id);
        if !self.current().open_items().any(is_free) {
            taken.retain(|id| !unattended.contains(id));
        }
        taken
    }

    fn as_writer<T>(&self, write: impl FnOnce(Writer<'_>) -> T) -> T {
        let (taken, unattended) = (&self.taken(), &self.unattended());
        write(Writer {
            agent: self.state.agent,
            taken,
            unattended,
            ..Writer::alone(&self.state.told.knowledge)
        })
    }

    /// The plan, if the results of the calls that the last turn mirrored show that they did something else.
    fn corrected_by_results(&mut self, input: &Input<'_>) -> Option<Plan> {
        let before = input.start.before_mirroring.as_ref()?;
        let mirrored = input.start.parent()?.awaited.mirrored.as_ref()?;
        let (request, tools, rules) = (input.request(), &self.native_tools, &self.rules);
        if !mirrored.calls.iter().all(|call| self.mirrors(&call.name))
            || !mirrored.is_corrected_by(request, before, tools, rules)
        {
            return None;
        }
        let knows_all = Knowledge::default();
        let writer = Writer { agent: self.state.agent, ..Writer::alone(&knows_all) };
        let (assumed, ..) = mirrored.replay(before, writer, tools, None, rules);
        let (actual, list, _) = mirrored.replay(before, writer, tools, Some(request), rules);
        let corrected = self.current().following(&assumed, &actual);
        self.state.scratchpad = Some(Arc::new(list.following(&actual, &corrected)));
        if corrected == *self.current() {
            return None;
        }
        self.forget_ids();
        self.state.task.touched_plan = true;
        Some(corrected)
    }

    fn write(&mut self, write: &Write) -> Result<(Listing, Effect), WriteError> {
        let accepted = self.as_writer(|writer| self.current().apply(write, writer, &self.rules))?;
        self.state.told.knowledge.note_written(&accepted);
        self.note_fresh();
        let mut listing = self.list_with_needed_ids(write, &accepted);
        let told = self.state.told.prose.map(|(_, told)| told).unwrap_or_default();
        let told = told.after_own_write(self.current(), &accepted.plan);
        self.note_prose_told(told);
        // The write may have begun a section whose text the model needs before its next step.
        if let Some(preface) = self.preface_of(&accepted.plan, told) {
            self.note_prose_told(preface.told);
            listing = listing.with_preface(preface);
        }
        if accepted.plan == *self.current() {
            return Ok((listing, Effect::Unchanged));
        }
        self.revise(accepted.plan, Author::Model, accepted.concerns);
        Ok((listing, Effect::Changed))
    }

    /// The result of a write, with the ids that the model lacks. Notes whether it then has them all.
    fn list_with_needed_ids(&mut self, write: &Write, accepted: &Accepted) -> Listing {
        let relies_on_ids = write.merge && !self.current().items.is_empty();
        let focus = self.focus(&accepted.plan);
        let lookup = write
            .list
            .as_ref()
            .map(|query| accepted.plan.look_up(query, &self.state.told.knowledge, &focus));
        let listing =
            accepted.result(self.rules.budget, relies_on_ids && !self.ids_known, focus, lookup);
        if write.list.is_some() {
            return listing;
        }
        let sent_every_id = write.drafts.iter().all(|draft| draft.id.is_some())
            && accepted.plan.items.len() == write.drafts.len();
        if !listing.unseen.is_empty() && !sent_every_id {
            self.forget_ids();
        } else if !relies_on_ids || !self.ids_known {
            self.state.told.ids_given_in = Some(self.turn);
            self.ids_known = true;
        }
        listing
    }

    fn revise(&mut self, plan: Plan, author: Author, concerns: Vec<Concern>) {
        Self::follow(&mut self.state.scratchpad, self.revisions.plan(), &plan);
        self.revisions.revise(plan, author, concerns);
        self.state.revision = self.revisions.own().map(|own| own.id);
        self.state.task.touched_plan = true;
    }
}
