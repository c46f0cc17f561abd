//! `plantail run`.

use std::{
    ffi::OsString,
    fs::File,
    io::ErrorKind,
    net::Ipv4Addr,
    process::{ExitCode, ExitStatus},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::process::{Child, Command};

use super::{
    settings::{Location, Overrides},
    signals::{Signal, Signals},
    terminal,
};
use crate::{
    config::{BaseUrl, Config, Tenancy},
    gateway::check_name,
    server::Server,
    telemetry,
};

const MAX_LOG_BYTES: u64 = 8 << 20;
/// For the last turn's commit. Whatever else is under way belongs to a command that has ended.
const SHUTDOWN_TIME: Duration = Duration::from_secs(10);
const IN_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

#[derive(Args)]
pub(super) struct Run {
    /// Keep the plan under this name, so that the next run takes it over
    #[arg(long, value_name = "NAME")]
    session: Option<String>,
    #[command(flatten)]
    overrides: Overrides,
    /// The agent and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Run {
    pub async fn run(self, location: &Location) -> Result<ExitCode> {
        let config = self.config(location)?;
        // The terminal is the agent's.
        telemetry::start_logging(&config.log, Some(log_file(&config)?))?;
        let (mut signals, server) = (Signals::listen_as_parent()?, Server::start(config).await?);
        let mut child = match self.command(&server).spawn() {
            Ok(child) => child,
            Err(error) => {
                terminal::complain(&anyhow!("cannot run {}: {error}", self.command[0].display()));
                return Ok(ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 }));
            }
        };
        let status = loop {
            tokio::select! {
                status = child.wait() => break status?,
                signal = signals.next() => pass_on(signal, &child),
            }
        };
        server.shut_down().await;
        Ok(exit_code(status))
    }

    fn config(&self, location: &Location) -> Result<Config> {
        let mut config = location.unchecked_config(&self.overrides)?;
        config.listen = self.overrides.listen.unwrap_or((Ipv4Addr::LOCALHOST, 0).into());
        (config.tenant, config.tls, config.limits.shutdown_time) = (Tenancy::Single, None, SHUTDOWN_TIME);
        config.openai_url = base_url("OPENAI_BASE_URL")?.or(base_url("OPENAI_API_BASE")?);
        config.anthropic_url = base_url("ANTHROPIC_BASE_URL")?;
        config.validate()?;
        self.session.iter().try_for_each(|name| check_name(name, config.limits.name_chars))?;
        // Clients would resolve these in the base URL, however they were escaped.
        ensure!(
            !matches!(self.session.as_deref(), Some("." | "..")),
            "the session name is only dots; choose another"
        );
        Ok(config)
    }

    fn command(&self, server: &Server) -> Command {
        let mut base = server.origin();
        if let Some(name) = &self.session {
            base += &format!("/s/{}", utf8_percent_encode(name, IN_SEGMENT));
        }
        let mut command = Command::new(&self.command[0]);
        command
            .args(&self.command[1..])
            .env("ANTHROPIC_BASE_URL", &base)
            .env("OPENAI_BASE_URL", format!("{base}/v1"));
        // If the two differ, we stand in for the first only, and the other's key must not go there.
        if variable("OPENAI_BASE_URL")
            .zip(variable("OPENAI_API_BASE"))
            .is_none_or(|(first, second)| first == second)
        {
            command.env("OPENAI_API_BASE", format!("{base}/v1"));
        }
        if ["HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"]
            .into_iter()
            .any(|name| variable(name).is_some())
        {
            let direct = variable("no_proxy")
                .or(variable("NO_PROXY"))
                .into_iter()
                .chain([server.address.ip().to_string()]);
            let direct = direct.collect::<Vec<_>>().join(",");
            if !direct.starts_with("*,") {
                command.env("NO_PROXY", &direct).env("no_proxy", &direct);
            }
        }
        command
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|text| !text.is_empty())
}

fn base_url(name: &str) -> Result<Option<BaseUrl>> {
    variable(name).map(|url| url.parse().map_err(|fault| anyhow!("{name}: {fault}"))).transpose()
}

fn log_file(config: &Config) -> Result<File> {
    let path = config.create_data_dir()?.join("run.log");
    let file = File::options()
        .create(true)
        .append(true)
        .open(&path)
        .with_context(|| format!("cannot open {}", path.display()))?;
    if file.metadata()?.len() > MAX_LOG_BYTES {
        _ = file.set_len(0);
    }
    Ok(file)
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

fn exit_code(status: ExitStatus) -> ExitCode {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return ExitCode::from(128 + signal as u8);
    }
    ExitCode::from(status.code().and_then(|code| code.try_into().ok()).unwrap_or(1))
}
