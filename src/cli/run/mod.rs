//! `plantail run`.

mod agents;
mod child;
mod detour;
mod farewell;
mod variables;

use std::{ffi::OsString, fs::File, io::ErrorKind, net::Ipv4Addr, process::ExitCode, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::process::Command;

use self::{agents::Agent, detour::Detour};
use super::{
    settings::{Location, Overrides},
    signals::Signals,
    terminal,
};
use crate::{
    config::{Config, Tenancy},
    gateway::check_name,
    proxy::Proxy,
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
    /// Say nothing when the command ends
    #[arg(long, short)]
    quiet: bool,
    #[command(flatten)]
    overrides: Overrides,
    /// The agent and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Run {
    pub async fn run(self, location: &Location) -> Result<ExitCode> {
        let mut config = self.config(location)?;
        let mut detour = Detour::new(config.names_upstreams());
        if let Some(agent) = Agent::of(&self.command) {
            agent.connect(&mut detour, &self.command[1..]);
        }
        config.found_addresses.clone_from(&detour.addresses);
        // The terminal is the agent's.
        telemetry::start_logging(&config.log, Some(log_file(&config)?))?;
        let (mut signals, server) = (Signals::listen_as_parent()?, Server::start(config).await?);
        let child = match self.command(&server, &detour)?.spawn() {
            Ok(child) => child,
            Err(error) => {
                terminal::complain(&anyhow!("cannot run {}: {error}", self.command[0].display()));
                return Ok(ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 }));
            }
        };
        let status = child::wait(child, &mut signals).await?;
        let proxy = server.proxy();
        server.shut_down().await;
        if !self.quiet {
            terminal::remark(&self.farewell(&proxy).await);
        }
        Ok(child::exit_code(status))
    }

    fn config(&self, location: &Location) -> Result<Config> {
        let mut config = location.unchecked_config(&self.overrides)?;
        config.listen = self.overrides.listen.unwrap_or((Ipv4Addr::LOCALHOST, 0).into());
        (config.tenant, config.tls, config.limits.shutdown_time) = (Tenancy::Single, None, SHUTDOWN_TIME);
        config.found_urls = variables::found_urls()?;
        config.validate()?;
        self.session.iter().try_for_each(|name| check_name(name, config.limits.name_chars))?;
        // Clients would resolve these in the base URL, however they were escaped.
        ensure!(
            !matches!(self.session.as_deref(), Some("." | "..")),
            "the session name is only dots; choose another"
        );
        Ok(config)
    }

    fn command(&self, server: &Server, detour: &Detour) -> Result<Command> {
        let mut base = server.origin();
        if let Some(name) = &self.session {
            base += &format!("/s/{}", utf8_percent_encode(name, IN_SEGMENT));
        }
        let mut command = Command::new(&self.command[0]);
        variables::point_at(server, &base, &mut command);
        detour.apply(&base, &mut command)?;
        command.args(&self.command[1..]);
        Ok(command)
    }

    async fn farewell(&self, proxy: &Proxy) -> String {
        if !proxy.traffic.has_requests() {
            return farewell::not_connected(&self.command);
        }
        let overview = match proxy.traffic.last_session() {
            Some(session) => proxy.store.overview(session).await,
            None => Ok(None),
        };
        match overview {
            Ok(Some(overview)) if !overview.current().items.is_empty() => {
                farewell::progress(&overview, &self.command)
            }
            Ok(_) => farewell::no_plan(proxy.traffic.reasons_for_no_plan().pop()),
            Err(error) => format!("the plan cannot be read: {error}"),
        }
    }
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
