//! The agent's process: the signals that it is passed, and how it ended.

#[cfg(unix)]
use std::fs::File;
use std::process::{ExitCode, ExitStatus};

use tokio::process::Child;

use crate::cli::signals::{Signal, Signals};

pub(super) struct ChildExit {
    pub status: ExitStatus,
    /// A signal came to us, or ended it.
    pub was_interrupted: bool,
}

pub(super) async fn wait(mut child: Child, signals: &mut Signals) -> std::io::Result<ChildExit> {
    let mut was_signalled = false;
    loop {
        tokio::select! {
            biased;
            signal = signals.next() => {
                was_signalled = true;
                pass_on(signal, &child);
            }
            status = child.wait() => {
                let status = status?;
                return Ok(ChildExit { status, was_interrupted: was_signalled || status.code().is_none() });
            }
        }
    }
}

#[cfg(unix)]
fn pass_on(signal: Signal, child: &Child) {
    use rustix::process;
    let signal = match signal {
        // A terminal has sent it to the child too, and agents take a second one for "quit".
        Signal::Interrupt if is_in_foreground() => return,
        Signal::Interrupt => process::Signal::INT,
        Signal::Terminate => process::Signal::TERM,
        Signal::HangUp => process::Signal::HUP,
    };
    if let Some(pid) = child.id().and_then(|id| process::Pid::from_raw(id.try_into().ok()?)) {
        _ = process::kill_process(pid, signal);
    }
}

#[cfg(unix)]
fn is_in_foreground() -> bool {
    let foreground =
        File::open("/dev/tty").ok().and_then(|terminal| rustix::termios::tcgetpgrp(terminal).ok());
    foreground == Some(rustix::process::getpgrp())
}

/// The console tells every process that is attached to it.
#[cfg(not(unix))]
fn pass_on(_: Signal, _: &Child) {}

pub(super) fn exit_code(status: ExitStatus) -> ExitCode {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return ExitCode::from(128 + signal as u8);
    }
    ExitCode::from(status.code().and_then(|code| code.try_into().ok()).unwrap_or(1))
}
