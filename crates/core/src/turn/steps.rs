//! What goes into a turn, and what comes out.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;

use crate::{
    session::{Mark, News, Revision, Rung, Standing, TurnRecord},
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
    /// The proposal was not stored, because others have changed the session.
    Overtaken(Box<News>),
    /// The proposal cannot be stored, for this reason, but the turn is to go on.
    NotSaved(&'static str),
}

/// What the driver is to do next.
#[derive(Debug)]
pub enum Action {
    /// Play a round, and report how it went.
    Send(Round),
    /// Store this, and report `Ready`. Failing that, report `Overtaken`, `NotSaved` or `Aborted`.
    Save(Proposal),
    /// Add this checklist to the client's reply, and report `Ready`.
    ShowPlan(String),
    /// Commit this, and only then finish the client's reply. The turn is over, unless the commit's proposal is
    /// `Overtaken`: then the turn ends again.
    End(Box<Outcome>),
}

/// A change of the session's plan, which holds only if that still stands at `from`.
#[derive(Debug)]
pub struct Proposal {
    pub revisions: Vec<Arc<Revision>>,
    pub from: Standing,
    pub to: Standing,
}

impl Proposal {
    pub fn changes_anything(&self) -> bool {
        self.from != self.to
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

#[derive(Debug)]
pub struct Outcome {
    pub conclusion: Conclusion,
    pub to_store: ToStore,
    pub added: Added,
    pub recited: bool,
    /// Where the last round stood, and the rungs that the turn went down to.
    pub rung: Rung,
    pub steps_down: Vec<Rung>,
    /// The model refused a request whose only tool was ours, and answered it without.
    pub takes_no_tools: bool,
}

/// What we added to a turn's prompts: each recitation once, and the tool's definition in each round.
#[derive(Clone, Copy, Debug, Default)]
pub struct Added {
    pub recited_tokens: u64,
    pub tool_tokens: u64,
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

#[derive(Debug)]
pub enum ToStore {
    Nothing,
    /// A side request leaves no record, unless its reply is a summary.
    Side {
        summary: Option<Marked>,
    },
    Turn {
        turn: Marked,
        proposal: Option<Box<Proposal>>,
        /// Revisions that only this branch has.
        revisions_aside: Vec<Arc<Revision>>,
        summary: Option<Marked>,
    },
}

/// A record, and the marks that are to lead to it.
#[derive(Debug)]
pub struct Marked {
    pub record: Arc<TurnRecord>,
    pub marks: Vec<Mark>,
}
