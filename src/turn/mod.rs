//! One turn as a state machine. It is the same for every API, and does no I/O.

mod bypass;
mod claims;
mod context;
mod earlier;
mod handover;
mod input;
mod ladder;
mod loop_guard;
mod machine;
mod offer;
mod options;
mod recitation;
mod record;
mod refusal;
mod revisions;
mod sender;
mod start;
mod steps;
mod stop_guard;
#[cfg(test)]
pub(crate) mod tests;
mod transcript;
mod working_plan;

pub use self::{
    bypass::put_right,
    input::Input,
    machine::Turn,
    options::{History, Native, Options, When},
    start::{PlanSource, Start, SummaryPrompt},
    steps::{Action, Attempt, Conclusion, Event, Marked, Outcome, Proposal, Round, ToStore},
};
use self::{
    context::Context, earlier::Earlier, ladder::Ladder, sender::Sender, transcript::Transcript,
    working_plan::WorkingPlan,
};
