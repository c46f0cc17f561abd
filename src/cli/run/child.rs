//! The agent's process. To the shell, `run` behaves as it does: it gets our signals, and we stop and die as it did.

use std::process::{ExitCode, ExitStatus};

use futures_util::FutureExt;
use tokio::process::Child;

use crate::cli::signals::{Signal, Signals};

pub(super) struct ChildExit {
    pub status: ExitStatus,
    /// A signal asked us to end, or ended it.
    pub was_interrupted: bool,
}

pub(super) async fn wait(mut child: Child, signals: &mut Signals) -> std::io::Result<ChildExit> {
    let (mut was_asked_to_end, mut was_asked_to_stop) = (false, false);
    loop {
        tokio::select! {
            biased;
            signal = signals.next() => {
                was_asked_to_end |= signal.asks_to_end();
                was_asked_to_stop |= signal == Signal::Suspend;
                if signal != Signal::Child {
                    system::pass_on(signal, &child);
                } else if system::stop_with(&child, was_asked_to_stop) {
                    was_asked_to_stop = false;
                }
            }
            status = child.wait() => {
                let status = status?;
                return Ok(ChildExit { status, was_interrupted: was_asked_to_end || status.code().is_none() });
            }
        }
    }
}

/// Whether we have been asked to end while no child was running.
pub(super) fn is_interrupted(signals: &mut Signals) -> bool {
    std::iter::from_fn(|| signals.next().now_or_never()).any(Signal::asks_to_end)
}

pub(super) fn exit_code(status: ExitStatus) -> ExitCode {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return ExitCode::from(128 + signal as u8);
    }
    ExitCode::from(status.code().and_then(|code| code.try_into().ok()).unwrap_or(1))
}

pub(super) use system::die_as;

#[cfg(unix)]
mod system {
    use std::{fs::File, os::unix::process::ExitStatusExt, process::ExitStatus};

    use rustix::process::{self, Pid, Resource, Rlimit, WaitId, WaitIdOptions};
    use tokio::process::Child;

    use super::Signal;

    pub fn pass_on(signal: Signal, child: &Child) {
        // A terminal has sent these to the child too, and agents take a second interrupt for "quit".
        let is_terminals =
            matches!(signal, Signal::Interrupt | Signal::Quit | Signal::Suspend | Signal::Resize);
        if is_terminals && foreground_group() == Some(process::getpgrp()) {
            return;
        }
        if let Some(pid) = pid_of(child) {
            _ = process::kill_process(pid, signal.number());
        }
    }

    /// If the child has stopped, stops too, and wakes it when we are woken. Says whether it did.
    ///
    /// With no terminal and no request to us, whoever stopped the child will wake only the child.
    pub fn stop_with(child: &Child, was_asked: bool) -> bool {
        let Some(pid) = pid_of(child) else { return false };
        let stopped =
            process::waitid(WaitId::Pid(pid), WaitIdOptions::STOPPED | WaitIdOptions::NOHANG);
        let follows = matches!(stopped, Ok(Some(_))) && (was_asked || foreground_group().is_some());
        if follows {
            _ = signal_hook::low_level::raise(process::Signal::STOP.as_raw());
            _ = process::kill_process(pid, process::Signal::CONT);
        }
        follows
    }

    /// If a signal killed the child, it kills us: a shell ends its loop only for a command that died of Ctrl-C.
    pub fn die_as(status: ExitStatus) {
        // A container's first process cannot signal itself.
        let Some(signal) = status.signal().filter(|_| !process::getpid().is_init()) else { return };
        crate::telemetry::flush_log();
        // Our core would take the place of the child's, and has keys in it.
        _ = process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
        #[cfg(target_os = "linux")]
        {
            _ = process::set_dumpable_behavior(process::DumpableBehavior::NotDumpable);
        }
        _ = signal_hook::low_level::emulate_default_handler(signal);
    }

    fn pid_of(child: &Child) -> Option<Pid> {
        Pid::from_raw(child.id()?.try_into().ok()?)
    }

    /// That of our terminal, if we have one.
    fn foreground_group() -> Option<Pid> {
        rustix::termios::tcgetpgrp(File::open("/dev/tty").ok()?).ok()
    }
}

/// The console tells every process that is attached to it, and has no jobs.
#[cfg(not(unix))]
mod system {
    use super::{Child, ExitStatus, Signal};

    pub fn pass_on(_: Signal, _: &Child) {}

    pub fn stop_with(_: &Child, _: bool) -> bool {
        false
    }

    pub fn die_as(_: ExitStatus) {}
}
