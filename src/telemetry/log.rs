//! The log. A thread of its own writes it, so that a reader who has stopped holds up no request.

use std::{
    fs::File,
    io::{self, IsTerminal, Write},
    sync::{
        OnceLock,
        mpsc::{Receiver, SyncSender, sync_channel},
    },
    time::Duration,
};

use anyhow::{Result, anyhow};
use tracing_subscriber::{
    filter::{LevelFilter, Targets},
    prelude::*,
};

use super::metrics;
use crate::config::{Log, LogFormat};

/// Lines beyond these are dropped.
const QUEUE: usize = 4096;
/// Lines that come this close together are written at once, so that a busy proxy does not wake the thread for each.
const LINGER: Duration = Duration::from_millis(5);
const FLUSH_TIME: Duration = Duration::from_secs(2);

static ENTRIES: OnceLock<SyncSender<Queued>> = OnceLock::new();

enum Queued {
    Line(Vec<u8>),
    /// Answered when all that came before it is written.
    Flush(SyncSender<()>),
}

/// Takes a line at a time, and never waits.
struct Queue(&'static SyncSender<Queued>);

/// Logs to `file`, or to standard error.
pub fn start_logging(log: &Log, file: Option<File>) -> Result<()> {
    let is_coloured =
        file.is_none() && io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let (entries, queued) = sync_channel(QUEUE);
    let entries = ENTRIES.get_or_init(|| entries);
    std::thread::Builder::new().name("log".into()).spawn(move || match file {
        Some(file) => write_all(&queued, file),
        None => write_all(&queued, io::stderr()),
    })?;

    let layer = tracing_subscriber::fmt::layer().with_writer(|| Queue(entries)).with_target(false);
    let layer = match log.format {
        LogFormat::Text => layer.with_ansi(is_coloured).boxed(),
        LogFormat::Json => layer.json().flatten_event(true).boxed(),
    };
    // Only our own events, because other crates log headers and query parameters.
    let ours = Targets::new().with_target("plantail", level(log)?);
    Ok(tracing_subscriber::registry().with(layer).with(ours).try_init()?)
}

/// Waits a little for the lines that are queued.
pub fn flush_log() {
    let Some(entries) = ENTRIES.get() else { return };
    let (done, flushed) = sync_channel(1);
    // The queue may be full, and a send has no time limit.
    if std::thread::Builder::new().spawn(move || entries.send(Queued::Flush(done))).is_ok() {
        _ = flushed.recv_timeout(FLUSH_TIME);
    }
}

pub fn level(log: &Log) -> Result<LevelFilter> {
    let expected = |_| {
        anyhow!("the log level (log.level) is {:?}; use off, error, warn, info or debug", log.level)
    };
    log.level.parse().map_err(expected)
}

fn write_all(queued: &Receiver<Queued>, mut out: impl Write) {
    let dropped = &metrics().dropped_log_lines;
    let mut told = 0;
    for first in queued {
        if matches!(first, Queued::Line(_)) {
            std::thread::sleep(LINGER);
        }
        let (mut lines, mut waiting) = (Vec::new(), Vec::new());
        for entry in [first].into_iter().chain(queued.try_iter().take(QUEUE)) {
            match entry {
                Queued::Line(line) => lines.push(line),
                Queued::Flush(done) => waiting.push(done),
            }
        }
        if out.write_all(&lines.concat()).is_err() {
            dropped.inc_by(lines.len() as u64);
        } else if dropped.get() > told {
            // The log works again, so it can say what it lacks. If the queue is still full, that is one line more.
            let so_far = dropped.get();
            tracing::warn!(lines = so_far - told, "dropped lines that the log could not take");
            told = if dropped.get() == so_far { so_far } else { told };
        }
        waiting.iter().for_each(|done| _ = done.send(()));
    }
}

impl Write for Queue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.0.try_send(Queued::Line(line.to_vec())).is_err() {
            metrics().dropped_log_lines.inc();
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
