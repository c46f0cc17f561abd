//! Logs, metrics and traces. None of them ever holds a prompt or a credential.

mod metrics;
mod trace;

use std::{fs::File, io::IsTerminal};

use anyhow::{Result, anyhow};
use tracing_subscriber::{
    filter::{LevelFilter, Targets},
    fmt::writer::BoxMakeWriter,
    prelude::*,
};

pub use self::{
    metrics::{TurnReport, metrics},
    trace::{Span, Tracer},
};
use crate::config::{Log, LogFormat};

/// Logs to `file`, or to standard error.
pub fn start_logging(log: &Log, file: Option<File>) -> Result<()> {
    let is_coloured =
        file.is_none() && std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let writer = file.map_or_else(|| BoxMakeWriter::new(std::io::stderr), BoxMakeWriter::new);
    // Reporting a failed write would be another write to standard error, and that one panics.
    let layer =
        tracing_subscriber::fmt::layer().with_writer(writer).with_target(false).log_internal_errors(false);
    let layer = match log.format {
        LogFormat::Text => layer.with_ansi(is_coloured).boxed(),
        LogFormat::Json => layer.json().flatten_event(true).boxed(),
    };
    // Only our own events, because other crates log headers and query parameters.
    Ok(tracing_subscriber::registry()
        .with(layer)
        .with(Targets::new().with_target("plantail", level(log)?))
        .try_init()?)
}

pub fn level(log: &Log) -> Result<LevelFilter> {
    let expected =
        |_| anyhow!("the log level (log.level) is {:?}; use off, error, warn, info or debug", log.level);
    log.level.trim_start_matches("plantail=").parse().map_err(expected)
}
