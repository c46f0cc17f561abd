//! Listings of the plan, and what the model has had of them.

use super::WorkingPlan;
use crate::{
    plan::{Age, Focus, Form, Listing, Plan, tokens},
    session::{CountedListing, Id, WholeListing},
    turn::Keeper,
};

impl WorkingPlan {
    pub fn was_just_listed(&self) -> bool {
        self.just_listed
    }

    /// Whether there is more to tell than a checklist of this revision has said.
    pub fn has_news(&self) -> bool {
        self.state.knowledge.has_news() || !self.taken().is_empty()
    }

    /// The context no longer has any listing. `was_sent` is false if the model never got the last one.
    pub fn note_listings_shed(&mut self, was_sent: bool) {
        self.state.listed = None;
        self.just_listed = false;
        if !was_sent {
            self.state.knowledge = self.inherited.knowledge.clone();
        }
    }

    /// `is_in_context` says whether a turn's calls and results are in the context.
    pub fn note_restored(&mut self, is_in_context: impl Fn(Id) -> bool) {
        self.ids_known = self.state.ids_given_in.is_some_and(is_in_context);
    }

    /// The whole recitation, which the model is about to be given. `None` if there is nothing to say.
    pub fn recite(&mut self) -> Option<CountedListing> {
        let uses_ids = self.tool_offered || self.native_tools.iter().any(|tool| tool.needs_ids());
        let whole = Form::Whole { with_ids: uses_ids && !self.ids_known };
        let counted = self.recitation(if self.is_briefed() { Form::Briefing } else { whole })?;
        self.note_listed(&counted.listing);
        Some(counted)
    }

    /// The same in short. What the model knows is still what the last whole listing told it.
    pub fn recite_short(&mut self) -> Option<CountedListing> {
        let counted = self.recitation(if self.is_briefed() { Form::ShortBriefing } else { Form::Short })?;
        self.state.turns_since_listed = 0;
        self.add_distance(|| counted.tokens);
        Some(counted)
    }

    /// Whether a whole recitation would say nothing that `whole` has not.
    pub fn is_as_listed(&self, whole: WholeListing) -> bool {
        self.state.listed == self.state.revision
            && !self.state.knowledge.has_news()
            && (whole.age, whole.taken) == (self.age(), self.taken().len())
    }

    /// The context has grown by these texts.
    pub fn note_distance(&mut self, texts: impl IntoIterator<Item = impl AsRef<str>>) {
        self.add_distance(|| texts.into_iter().map(|text| tokens::estimate(text.as_ref())).sum());
    }

    /// `count` gives the tokens, and is called only if they matter.
    fn add_distance(&mut self, count: impl FnOnce() -> usize) {
        if let Some(whole) = self.state.whole_listing.as_mut().filter(|_| self.counts_distance) {
            whole.tokens_since += count();
        }
    }

    /// The model is given `listing`, which is not a short one.
    pub(super) fn note_listed(&mut self, listing: &Listing) {
        self.state.knowledge.note_listed(self.revisions.plan(), listing);
        self.state.listed = self.state.revision;
        self.state.turns_since_listed = 0;
        self.state.whole_listing = Some(WholeListing {
            turn: self.turn,
            age: self.age(),
            taken: self.taken().len(),
            tokens_since: 0,
        });
    }

    pub(super) fn focus(&self, plan: &Plan) -> Focus {
        Focus { taken: self.claims.taken_in(plan), ..self.state.knowledge.focus(plan) }
    }

    fn recitation(&self, form: Form) -> Option<CountedListing> {
        let own = self.revisions.own()?;
        let is_sure = self.state.freshness.age(own.id, self.turn) == Age::Fresh
            && !self.has_new_order
            && !self.state.keeper.is_in_doubt;
        let focus = Focus { age: self.age(), is_sure, ..self.focus(self.current()) };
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
}
