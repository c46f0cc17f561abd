//! What goes into a turn, and what comes out.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;

use crate::{
    session::{Marked, News, Revision, Rung, Standing, SummaryRecord, TurnRecord},
    wire::{Pieces, Reply, Setup},
};

/// What came of the last action.
#[derive(Debug)]
pub enum Event {
    /// There is nothing to report. This is also the first event.
    Ready,
    /// The round ended well.
    Replied(Reply),
    /// The round failed after the client had got this much of it.
    BrokeOff(Reply),
    /// The upstream answered with an error, or with something else that is no reply, such as a count of tokens.
    Refused {
        status: u16,
        body: Bytes,
        retry_after: Option<Duration>,
    },
    /// A reply that began well was this error, and the client has got nothing that stands in another's way.
    RefusedWithin {
        error: Bytes,
        response_id: Option<String>,
    },
    /// The upstream was out of reach, and the client has got nothing of the round.
    Unanswered,
    /// The round failed in a way that no other attempt would mend.
    Aborted,
    ClientLeft,
    /// The commit was not stored, because others have changed the session.
    Overtaken(Box<News>),
    /// The write cannot be stored, for this reason, but the turn is to go on.
    NotSaved(&'static str),
}

/// What the driver is to do next.
#[derive(Debug)]
pub enum Action {
    /// Play a round, and report how it went.
    Send(Round),
    /// Store this write, and report `Ready`. Failing that, report `Overtaken`, `NotSaved` or `Aborted`.
    Save(Box<Commit>),
    /// Wait, for a limited time, until the checks of the items with these ids have ended. Report `Overtaken` if the
    /// plan no longer stands where it was `seen`, and otherwise `Ready` or `Aborted`.
    AwaitChecks { items: Vec<String>, seen: Standing },
    /// Add this checklist to the client's reply, and report `Ready`.
    ShowPlan(String),
    /// There are no more rounds. Store this with the turn's charge, and report `Ready`, `Overtaken` or `Aborted`.
    Commit(Box<Commit>),
    /// Finish the client's reply. This comes once, and last.
    End(Conclusion),
}

/// What one transaction adds to a session.
#[derive(Debug, Default)]
pub struct Commit {
    pub revisions: Vec<Arc<Revision>>,
    /// Without one, only this turn's branch has the revisions.
    pub change: Option<PlanChange>,
    /// A side request leaves no turn, and neither does one that the upstream never answered.
    pub turn: Option<Marked<Arc<TurnRecord>>>,
    pub summary: Option<Marked<Arc<SummaryRecord>>>,
}

/// A move of the session's plan. Nothing of its commit is stored unless the plan still stands at `from`.
#[derive(Clone, Copy, Debug)]
pub struct PlanChange {
    pub from: Standing,
    pub to: Standing,
}

impl Commit {
    pub fn moves_plan(&self) -> bool {
        self.change.is_some_and(|change| change.from != change.to)
    }
}

#[derive(Debug)]
pub struct Round {
    pub body: Pieces,
    pub attempt: Attempt,
    /// How its reply is to be read.
    pub setup: Setup,
}

/// Why a round is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attempt {
    First,
    /// The last round was a hidden one.
    Next,
    /// The last attempt came to nothing. This one is to wait so long.
    Retry(Duration),
    /// The last attempt was refused, and this one stands on a lower rung.
    StepDown(Rung),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conclusion {
    /// The client's reply is whole.
    Complete,
    /// The model wrote only its plan for so many rounds, and there is nothing to show.
    RoundLimit(usize),
    /// The failure that was last reported stands.
    Failed,
}
