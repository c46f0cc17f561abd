//! `plantail run`.

mod agents;
mod check;
mod child;
mod claims;
mod detour;
mod farewell;
mod job;
mod outcome;
mod place;
mod variables;

use std::{
    ffi::OsString, fs::File, io::ErrorKind, net::Ipv4Addr, process::ExitCode, time::Duration,
};

use anyhow::{Context, Result, anyhow};
use clap::Args;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::process::Command;

use self::{
    agents::Agent,
    check::Findings,
    claims::Claims,
    detour::Detour,
    job::{JobOptions, SettledSession},
    outcome::{Outset, RunOutcome},
    place::RunProxy,
};
use super::{
    plan_api::GatewayOption,
    project,
    settings::{Location, Overrides},
    signals::Signals,
    terminal,
};
use crate::{
    api::SessionView,
    config::{Config, Tenancy},
    owner_only,
    proxy::Traffic,
    telemetry,
};

const WORK_IS_NOT_DONE: u8 = 3;
const MAX_LOG_BYTES: u64 = 8 << 20;
/// For the last turn's commit. Whatever else is under way belongs to a command that has ended.
const SHUTDOWN_TIME: Duration = Duration::from_secs(10);
const IN_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

#[derive(Args)]
pub(super) struct RunArgs {
    #[command(flatten)]
    job: JobOptions,
    /// Say nothing but errors, and what --check finds
    #[arg(long, short)]
    quiet: bool,
    #[command(flatten)]
    gateway: GatewayOption,
    #[command(flatten)]
    overrides: Overrides,
    /// The agent and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl RunArgs {
    pub async fn run(self, location: &Location) -> Result<ExitCode> {
        let project = project::current()?;
        let mut config = self.config(location, &project)?;
        let plan = self.job.read(config.limits.name_chars)?;
        let gateway = self.gateway.connect(&config)?;
        let mut detour = Detour::new(config.names_upstreams() || gateway.is_some());
        if let Some(agent) = Agent::of(&self.command) {
            agent.connect(&mut detour, &self.command[1..]);
        }
        config.found_addresses.clone_from(&detour.addresses);
        // The terminal is the agent's.
        telemetry::start_logging(&config.log, Some(log_file(&config)?))?;

        let place = RunProxy::open(config, gateway).await?;
        let job = self.job.begin(&place, &project, plan).await?;
        job.iter().flat_map(|job| &job.remarks).for_each(|remark| self.say(remark));
        let outset = Outset::read(&place, job.as_ref()).await?;
        place.settle(job.as_ref().map(|job| job.name.clone()));
        let claims = Claims::of(&place, job.as_ref());
        let mut command = self.command(&place, job.as_ref(), claims.as_ref(), &detour)?;
        let code = match self
            .play(&mut command, job.as_ref(), claims.as_ref(), outset.session.clone())
            .await?
        {
            CommandEnd::Ended(code) => code,
            CommandEnd::NotStarted(code) => {
                close_file(job.as_ref()).await;
                return Ok(code);
            }
        };

        let plans = place.plans.clone();
        let proxy = place.own();
        place.close().await;
        let is_in_sync = close_file(job.as_ref()).await;
        self.release(claims.as_ref()).await;
        let traffic = proxy.as_ref().map(|proxy| &proxy.traffic);
        let outcome = match RunOutcome::read(&plans, proxy.as_deref(), &outset).await {
            Ok(outcome) => outcome,
            Err(error) if self.job.check => return Err(error.context("the plan cannot be checked")),
            Err(error) => {
                self.say(&terminal::inert(&format!("the plan cannot be read: {error}")));
                return Ok(code);
            }
        };
        self.say(&self.farewell(traffic, &outcome, &project));
        if !self.job.check {
            return Ok(code);
        }
        let findings =
            Findings::of(&plans, &outset, &outcome).await.context("the plan cannot be checked")?;
        findings.remarks.iter().for_each(|remark| terminal::remark(remark));
        // A file that cannot be read may have open items.
        let fails = findings.fails || !is_in_sync;
        // The command's own failure says more than ours would.
        Ok(if fails && code == ExitCode::SUCCESS { WORK_IS_NOT_DONE.into() } else { code })
    }

    fn config(&self, location: &Location, project: &str) -> Result<Config> {
        let mut config = location.unchecked_config(&self.overrides)?;
        config.listen = self.overrides.listen.unwrap_or((Ipv4Addr::LOCALHOST, 0).into());
        (config.tenant, config.tls, config.limits.shutdown_time) =
            (Tenancy::Single, None, SHUTDOWN_TIME);
        config.found_urls = variables::found_urls()?;
        config.project = Some(project.to_owned());
        config.passes_keys_on = true;
        config.validate()?;
        Ok(config)
    }

    fn command(
        &self,
        place: &RunProxy,
        job: Option<&SettledSession>,
        claims: Option<&Claims>,
        detour: &Detour,
    ) -> Result<Command> {
        let mut base = place.origin();
        if let Some(job) = job {
            base += &format!("/s/{}", utf8_percent_encode(&job.name, IN_SEGMENT));
        }
        if let Some(Claims::OnGateway { run, .. }) = claims {
            base += &format!("/run/{run}");
        }
        let mut command = Command::new(super::program::find(&self.command[0]));
        variables::point_at(place, &base, &mut command);
        detour.apply(&base, &mut command)?;
        command.args(&self.command[1..]);
        Ok(command)
    }

    /// Runs the command, and again as `--repeat` says.
    async fn play(
        &self,
        command: &mut Command,
        job: Option<&SettledSession>,
        claims: Option<&Claims>,
        mut before: Option<SessionView>,
    ) -> Result<CommandEnd> {
        let mut signals = Signals::listen_as_parent()?;
        let mut repeats = 0;
        loop {
            let ending = match command.spawn() {
                Ok(child) => child::wait(child, &mut signals).await?,
                Err(error) => {
                    terminal::complain(&anyhow!(
                        "cannot run {}: {error}",
                        self.command[0].display()
                    ));
                    let code = if error.kind() == ErrorKind::NotFound { 127 } else { 126 };
                    return Ok(CommandEnd::NotStarted(code.into()));
                }
            };
            let ended = CommandEnd::Ended(child::exit_code(ending.status));
            if repeats == self.job.repeat || ending.was_interrupted {
                return Ok(ended);
            }
            let after = session_of(job).await?;
            if !job::is_worth_repeating(before.as_ref(), after.as_ref()) {
                return Ok(ended);
            }
            self.release(claims).await;
            before = after;
            repeats += 1;
            self.say(&format!(
                "items are open, so it starts again ({repeats} of at most {})",
                self.job.repeat
            ));
        }
    }

    /// Claims lapse in time anyway, so a failure here does not fail the run.
    async fn release(&self, claims: Option<&Claims>) {
        if let Some(claims) = claims
            && let Err(error) = claims.release().await
        {
            self.say(&terminal::inert(&format!(
                "its items stay taken until tool.claim_time has passed: {error}"
            )));
        }
    }

    /// `traffic` is that of our own proxy.
    fn farewell(&self, traffic: Option<&Traffic>, outcome: &RunOutcome, project: &str) -> String {
        match (traffic, outcome.main_plan()) {
            (Some(traffic), _) if !traffic.has_requests() => farewell::not_connected(&self.command),
            (None, _) if !outcome.has_turns => {
                "no turn came to the gateway under this run's session".into()
            }
            (_, Some(session)) => {
                farewell::progress(session, project, self.job.sync.as_deref(), &self.command)
            }
            (_, None) if !outcome.gone.is_empty() => "the plan is no longer there".into(),
            (_, None) => {
                farewell::no_plan(traffic.and_then(|traffic| traffic.reasons_for_no_plan().pop()))
            }
        }
    }

    fn say(&self, text: &str) {
        if !self.quiet {
            terminal::remark(text);
        }
    }
}

enum CommandEnd {
    Ended(ExitCode),
    NotStarted(ExitCode),
}

async fn session_of(job: Option<&SettledSession>) -> Result<Option<SessionView>> {
    match job {
        Some(job) => job.session().await,
        None => Ok(None),
    }
}

/// Whether the run's file, if it has one, says what its plan does.
async fn close_file(job: Option<&SettledSession>) -> bool {
    let Some(file) = job.and_then(|job| job.file.as_ref()) else { return true };
    file.close().await.inspect_err(terminal::complain).is_ok()
}

fn log_file(config: &Config) -> Result<File> {
    let path = config.create_data_dir()?.join("run.log");
    let file = owner_only::open_to_append(&path)
        .with_context(|| format!("cannot open {}", path.display()))?;
    if file.metadata()?.len() > MAX_LOG_BYTES {
        _ = file.set_len(0);
    }
    Ok(file)
}
