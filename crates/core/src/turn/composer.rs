//! The requests of a turn: the context that they share, and the rung that it stands on.

use bytes::Buf;

use super::{Context, Earlier, Input, Ladder, Transcript, WorkingPlan, refusal::Cause, room::Room};
use crate::{
    session::{Footing, Rung, Shed},
    wire::{Link, Pieces, Setup, Spent},
};

pub(super) struct Composer<'r> {
    pub earlier: Earlier,
    pub ladder: Ladder,
    pub context: Context<'r>,
    /// The same for every round, since one splicer reads them all.
    pub setup: Setup,
    /// The hashes of the requests that were refused.
    refused: Vec<blake3::Hash>,
}

impl<'r> Composer<'r> {
    pub fn new(input: &Input<'r>, plan: &WorkingPlan, transcript: &mut Transcript) -> Self {
        let mut earlier = Earlier::find(input);
        let ladder = Ladder::new(input, plan.state().upstream.footing);
        if !ladder.rung.recites() {
            earlier.trail.shed();
        }
        let context = Context::first(input, &earlier, plan, ladder.rung);
        let mut composer =
            Self { earlier, ladder, context, setup: Setup::default(), refused: Vec::new() };
        composer.fit_window(input, plan, transcript);
        composer.setup = composer.context.setup(input, plan);
        composer
    }

    /// Goes down to the first rung whose request fits a window that the upstream would enforce silently. Says whether
    /// the context has changed.
    pub fn fit_window(
        &mut self,
        input: &Input<'r>,
        plan: &WorkingPlan,
        transcript: &mut Transcript,
    ) -> bool {
        let Some(room) = Room::of(input, plan.state()) else { return false };
        if !self.ladder.rung.recites() || room.takes(self.body(input, transcript).remaining()) {
            return false;
        }
        let had_trail = self.has_trail();
        while self.has_trail() {
            self.earlier.trail.halve();
            self.renew_context(input, plan, transcript);
            if room.takes(self.body(input, transcript).remaining()) {
                return true;
            }
        }
        // A model that loses its task whatever we do needs its plan all the more.
        let is_cut_anyway = room.cuts(input.document.bytes().len());
        if is_cut_anyway && !transcript.is_empty() {
            return had_trail;
        }
        let current = self.ladder.rung;
        for rung in
            [Rung::Shed, Rung::NoTool, Rung::Own].into_iter().filter(|rung| *rung >= current)
        {
            let context = Context::afresh(input, &self.earlier, plan, rung);
            let bytes = body(input, &context, rung, transcript, true).remaining();
            if is_cut_anyway || rung == Rung::Own || room.takes(bytes) {
                self.context = context;
                self.ladder.step_to(rung, None);
                transcript.abandon();
                break;
            }
        }
        true
    }

    /// Makes the turn's first context again, with its recitation inside the last result.
    pub fn recite_inside_result(&mut self, input: &Input<'r>, plan: &WorkingPlan) {
        self.context =
            Context::new(input, &self.earlier, plan, self.ladder.rung, self.context.shed, true);
    }

    /// The request for the round after those of `transcript`.
    pub fn body(&self, input: &Input<'_>, transcript: &Transcript) -> Pieces {
        body(input, &self.context, self.ladder.rung, transcript, false)
    }

    /// Goes down to the first rung whose request has not been refused already. Says whether there is one.
    pub fn step_down(
        &mut self,
        cause: Cause,
        input: &Input<'r>,
        plan: &WorkingPlan,
        transcript: &mut Transcript,
    ) -> bool {
        let mut rungs = self.ladder.below(cause).peekable();
        if rungs.peek().is_none() {
            return false;
        }
        self.refused.push(blake3::hash(&self.body(input, transcript).joined()));
        if self.has_trail() {
            self.earlier.trail.shed();
            self.ladder.step_past_trail(cause);
            self.renew_context(input, plan, transcript);
            return true;
        }
        for rung in rungs {
            let context = Context::afresh(input, &self.earlier, plan, rung);
            let request = body(input, &context, rung, transcript, true).joined();
            if !self.refused.contains(&blake3::hash(&request)) {
                self.context = context;
                self.ladder.step_to(rung, Some(cause));
                transcript.abandon();
                return true;
            }
        }
        false
    }

    /// Takes our tool away from a model that does nothing but call it.
    pub fn withdraw_tool(
        &mut self,
        input: &Input<'r>,
        plan: &WorkingPlan,
        transcript: &mut Transcript,
    ) {
        let rung = self.ladder.rung.max(Rung::NoTool);
        self.context = Context::afresh(input, &self.earlier, plan, rung);
        self.ladder.step_to(rung, None);
        transcript.abandon();
    }

    fn has_trail(&self) -> bool {
        self.context.footprint.trail > 0
    }

    /// Makes the context again on the same rung. Rounds that were made under the old one cannot follow it.
    fn renew_context(
        &mut self,
        input: &Input<'r>,
        plan: &WorkingPlan,
        transcript: &mut Transcript,
    ) {
        let make = if transcript.is_empty() { Context::first } else { Context::afresh };
        self.context = make(input, &self.earlier, plan, self.ladder.rung);
        transcript.abandon();
    }

    /// What the branch is to remember. A reply that was made under two contexts fits neither, so it is shed too.
    pub fn footing(
        &self,
        input: &Input<'_>,
        transcript: &Transcript,
        finished: bool,
        used_tool: bool,
    ) -> Footing {
        let mut footing = self.ladder.footing(input, self.context.shed, finished, used_tool);
        if transcript.has_abandoned() {
            let drops_reasoning = input.facts().ties_reasoning() && !footing.keeps_reasoning;
            footing.shed = Some(Shed { before: input.start.id.nth(1), drops_reasoning });
        }
        footing
    }
}

fn body(
    input: &Input<'_>,
    context: &Context<'_>,
    rung: Rung,
    transcript: &Transcript,
    abandons: bool,
) -> Pieces {
    let rounds = match input.request().link {
        // A conversation has stored the hidden rounds, so their calls have to be answered on any rung.
        Some(Link::Conversation(_)) => transcript.hidden(),
        _ if abandons => &[],
        _ => transcript.current(),
    };
    // The client's own request keeps its limits whole, but a token that has been used is gone.
    let counted = if rung.recites() { transcript.replies() } else { &[] };
    let spent = (!transcript.is_empty()).then(|| Spent::by(counted));
    context.rewrite.body(input.document, rounds, spent.as_ref())
}
