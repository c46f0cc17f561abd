//! Logs, metrics and traces. None of them ever holds a prompt or a credential.

mod collector;
mod log;
mod metrics;
mod trace;

pub use self::{
    collector::Collector,
    log::{flush_log, level, start_logging},
    metrics::{TurnReport, metrics},
    trace::{Span, Subject, Tracer},
};
