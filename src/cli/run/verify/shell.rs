//! Runs one check: with a time limit, no input and bounded output, in a process group that ends with it.

use std::{
    ffi::OsString,
    io::{self, PipeReader, Read},
    process::{ExitStatus, Stdio},
    sync::{Arc, Mutex, PoisonError, Weak},
    time::Duration,
};

use tokio::{process::Command, sync::oneshot, time::timeout};

use crate::{
    cli::{
        run::secrets::{self, HIDDEN},
        terminal::inert,
    },
    config::VENDORS,
    gateway::is_gateway_key,
    plan::{Check, CheckFailure},
};

/// Enough to leave a model's share once escape codes are gone.
const KEPT_BYTES: usize = 32 << 10;
const MAX_LINES: usize = 40;
/// For the last of the output. Only a process that has left the group can hold the pipe open for longer.
const DRAIN_TIME: Duration = Duration::from_millis(500);

pub(super) struct Shell {
    time_limit: Duration,
    /// The variables that a check does not get.
    withheld: Vec<OsString>,
    /// The values that its output must not show, since that is stored. The longest come first.
    secrets: Vec<String>,
}

impl Shell {
    /// `origin` is where the agent's requests go. A check that called a model there would write to the plan.
    pub fn new(time_limit: Duration, origin: &str) -> Self {
        let address = origin.split_once("://").map_or(origin, |(_, address)| address);
        let is_withheld = |(name, value): &(OsString, OsString)| {
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
            let is_base_url = VENDORS.iter().any(|vendor| vendor.variables.contains(&&*name));
            name.starts_with("PLANTAIL_")
                || is_gateway_key(value.as_bytes())
                || (is_base_url && value.contains(address))
        };
        let withheld = std::env::vars_os().filter(is_withheld).map(|(name, _)| name).collect();
        Self { time_limit, withheld, secrets: secrets::of_variables() }
    }

    /// Dropping the future ends the check.
    pub async fn run(&self, command: &str) -> Result<(), CheckFailure> {
        let tail = Arc::new(Mutex::new(Vec::new()));
        let ending = match self.wait_for(command, Arc::downgrade(&tail)).await {
            Ok(Some(status)) if status.success() => return Ok(()),
            Ok(Some(status)) => ending_of(status),
            Ok(None) => format!(
                "was stopped after {}, its time limit",
                humantime::format_duration(self.time_limit)
            ),
            Err(error) => format!("could not be started: {error}"),
        };
        let output = as_text(&tail.lock().unwrap_or_else(PoisonError::into_inner), &self.secrets);
        Err(CheckFailure { command: command.to_owned(), ending, output })
    }

    /// `None` if its time was up.
    async fn wait_for(
        &self,
        text: &str,
        tail: Weak<Mutex<Vec<u8>>>,
    ) -> io::Result<Option<ExitStatus>> {
        let (reader, writer) = io::pipe()?;
        let group = Group::new()?;
        let mut command = group.command(text);
        for name in &self.withheld {
            command.env_remove(name);
        }
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        let mut child = command.kill_on_drop(true).spawn()?;
        // It has our copies of the pipe's writing end.
        drop(command);

        let (is_read, read) = oneshot::channel::<()>();
        std::thread::Builder::new().spawn(move || {
            keep_tail(reader, &tail);
            drop(is_read);
        })?;
        let status = timeout(self.time_limit, child.wait()).await.ok().transpose();
        drop((group, child));
        _ = timeout(DRAIN_TIME, read).await;
        status
    }
}

/// A process group whose leader only waits for us. It ends the group if we are killed, which no code of ours could.
#[cfg(unix)]
struct Group(tokio::process::Child);

#[cfg(unix)]
impl Group {
    const LEADER: &str = "trap '' HUP INT TERM TSTP TTIN TTOU; read line; kill -s KILL 0";

    fn new() -> io::Result<Self> {
        let mut leader = Command::new("/bin/sh");
        leader.args(["-c", Self::LEADER]).env_clear().process_group(0);
        leader.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(Self)
    }

    fn command(&self, text: &str) -> Command {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", text]).process_group(self.id().map_or(0, |id| id.as_raw_pid()));
        command
    }

    /// The leader has not been waited for, so this is no other group's.
    fn id(&self) -> Option<rustix::process::Pid> {
        rustix::process::Pid::from_raw(self.0.id()?.try_into().ok()?)
    }
}

#[cfg(unix)]
impl Drop for Group {
    fn drop(&mut self) {
        if let Some(id) = self.id() {
            _ = rustix::process::kill_process_group(id, rustix::process::Signal::KILL);
        }
    }
}

/// Here only the shell itself is ended.
#[cfg(not(unix))]
struct Group;

#[cfg(not(unix))]
impl Group {
    fn new() -> io::Result<Self> {
        Ok(Self)
    }

    fn command(&self, text: &str) -> Command {
        let mut command = Command::new("cmd");
        command.arg("/C").raw_arg(text);
        command
    }
}

/// Reads until the pipe ends, or nobody wants its `tail`.
fn keep_tail(mut pipe: PipeReader, tail: &Weak<Mutex<Vec<u8>>>) {
    let mut buffer = vec![0; KEPT_BYTES];
    loop {
        let count = match pipe.read(&mut buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Ok(0) | Err(_) => return,
            Ok(count) => count,
        };
        let Some(tail) = tail.upgrade() else { return };
        let mut tail = tail.lock().unwrap_or_else(PoisonError::into_inner);
        tail.extend(&buffer[..count]);
        let excess = tail.len().saturating_sub(KEPT_BYTES);
        tail.drain(..excess);
    }
}

fn ending_of(status: ExitStatus) -> String {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return format!("was ended by signal {signal}");
    }
    format!("exited with status {}", status.code().unwrap_or(-1))
}

/// The last lines, as a terminal would have left them, without colours or anything else that it would obey.
fn as_text(bytes: &[u8], secrets: &[String]) -> String {
    let text = String::from_utf8_lossy(bytes).into_owned();
    let text = secrets.iter().fold(text, |text, secret| text.replace(secret, HIDDEN));
    let as_left = |line: &str| {
        let last_drawn = line.trim_end_matches('\r').rsplit('\r').next().unwrap_or_default();
        inert(anstream::adapter::strip_str(last_drawn).to_string().trim_end())
    };
    let lines = text.lines().rev().map(as_left).filter(|line| !line.is_empty());
    let mut lines: Vec<_> = lines.take(MAX_LINES).collect();
    lines.reverse();
    let text = lines.join("\n");
    match text.char_indices().nth_back(Check::MAX_OUTPUT_CHARS - 2) {
        Some((start, _)) if start > 0 => format!("…{}", &text[start..]),
        _ => text,
    }
}
