//! One turn as a state machine. It is the same for every API, and does no I/O.

mod context;
mod input;
mod machine;
mod offer;
mod options;
mod recitation;
mod record;
mod refusal;
mod stage;
mod start;
mod steps;
mod stop_guard;
#[cfg(test)]
pub(crate) mod tests;
mod transcript;
mod working_plan;

use self::{
    context::Context,
    stage::{Reason, Stage},
    transcript::Transcript,
    working_plan::WorkingPlan,
};
pub use self::{
    input::Input,
    machine::Turn,
    options::{History, Native, Options, When},
    start::{PlanSource, Start, SummaryPrompt},
    steps::{Action, Attempt, Conclusion, Event, Marked, Outcome, Round, ToStore},
};
