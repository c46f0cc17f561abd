//! One turn as a state machine. It is the same for every API, and does no I/O.

mod bypass;
mod checking;
mod composer;
mod context;
mod earlier;
mod handover;
mod input;
mod keeper;
mod ladder;
mod loop_guard;
mod machine;
mod offer;
mod options;
mod order;
mod recitation;
mod record;
mod refusal;
mod revisions;
mod room;
mod silence;
mod steps;
mod stop_guard;
#[cfg(test)]
pub(crate) mod tests;
mod trail;
mod transcript;
mod working_plan;

pub use self::{
    bypass::put_right,
    input::Input,
    keeper::{Answer, Inquiry},
    machine::Turn,
    options::{History, Keeper, Native, Options, When},
    steps::{Action, Attempt, Commit, Conclusion, Event, PlanChange, Round},
};
use self::{
    composer::Composer, context::Context, earlier::Earlier, ladder::Ladder, order::Order,
    trail::Trail, transcript::Transcript, working_plan::WorkingPlan,
};
use crate::recognise::{PlanSource, Start};
