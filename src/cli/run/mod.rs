//! `plantail run`.

mod advice;
mod agents;
mod check;
mod child;
mod claims;
mod command_line;
mod detour;
mod doctor;
mod farewell;
mod job;
mod outcome;
mod place;
mod prompt;
mod secrets;
mod survivors;
mod variables;
mod verify;

use std::{
    ffi::OsString,
    fs::File,
    io::ErrorKind,
    net::Ipv4Addr,
    process::{ExitCode, ExitStatus},
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use clap::Args;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::process::Command;

pub(super) use self::doctor::DoctorArgs;
use self::{
    advice::Invocation,
    agents::Agent,
    check::Findings,
    claims::Claims,
    detour::Detour,
    job::{JobOptions, SettledSession},
    outcome::{Outset, RunOutcome},
    place::{RunProxy, Through},
    prompt::Prompt,
    verify::Checks,
};
use super::{
    plan_api::GatewayOption,
    project,
    settings::{Location, Overrides},
    signals::Signals,
    status_line::{ON_GATEWAY, RUN_VARIABLE},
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
        let mut last_status = None;
        let code = self.run_and_report(location, &mut last_status).await?;
        // Only now is everything stored, and every temporary file deleted.
        last_status.into_iter().for_each(child::die_as);
        Ok(code)
    }

    async fn run_and_report(
        &self,
        location: &Location,
        last_status: &mut Option<ExitStatus>,
    ) -> Result<ExitCode> {
        let (project, typed) = (project::current()?, Invocation::of(&self.command, true));
        let mut config = config_of_run(location, &self.overrides, &project)?;
        let plan = self.job.read(config.limits.name_chars)?;
        let checked_file = self.job.checks.read(plan.as_ref(), self.job.sync.as_deref())?;
        let path = self.job.plan.as_deref().or(self.job.sync.as_deref());
        let _watched = self.job.checks.watch(path, checked_file.as_ref(), &config)?;
        let gateway = self.gateway.connect(&config)?;
        let has_upstream = config.names_upstreams() || gateway.is_some();
        let detour = Detour::find(&self.command, has_upstream, config.listen);
        if let Some(flag) = Agent::of(&self.command).background_flag(&detour)
            && gateway.is_none()
        {
            terminal::remark(&outlives_proxy(flag, &typed, &detour));
            return Ok(ExitCode::FAILURE);
        }
        for obstacle in &detour.obstacles {
            self.say(&format!(
                "{} may go round plantail: {}",
                typed.program(),
                typed.past(obstacle)
            ));
        }
        config.found_addresses = detour.addresses();
        // The terminal is the agent's.
        telemetry::start_logging(&config.log, Some(log_file(&config)?))?;

        let place = RunProxy::open(config, gateway).await?;
        let job = self.job.begin(&place, &project, plan, &typed).await?;
        job.iter().flat_map(|job| &job.remarks).for_each(|remark| self.say(remark));
        let outset = Outset::read(&place, job.as_ref()).await?;
        place.settle(job.as_ref().map(|job| job.name.clone()));
        let claims = Claims::of(&place, job.as_ref());
        let begun =
            self.job.checks.begin(&place, job.as_ref(), claims.as_ref(), checked_file).await;
        if begun.is_err() {
            close_file(job.as_ref()).await;
        }
        let checks = begun?;
        let mut command = self.command(&place, job.as_ref(), claims.as_ref(), &detour)?;
        let code = match self
            .play(
                &mut command,
                job.as_ref(),
                claims.as_ref(),
                checks.as_ref(),
                outset.session.clone(),
            )
            .await?
        {
            CommandEnd::Ended(status) => child::exit_code(*last_status.insert(status)),
            CommandEnd::NotStarted(code) => {
                close_file(job.as_ref()).await;
                return Ok(code);
            }
        };

        let (code, of_checks) = match &checks {
            Some(checks) => {
                match checks.conclude(&outset).await.context("the checks cannot be concluded")? {
                    Ok(findings) => (code, findings),
                    Err(interrupted) => (
                        child::exit_code(*last_status.insert(interrupted.status())),
                        Findings::default(),
                    ),
                }
            }
            None => (code, Findings::default()),
        };

        let plans = place.plans.clone();
        let proxy = place.own();
        let own_url = proxy.as_ref().and_then(|_| url_of_run(&place, job.as_ref()));
        place.close().await;
        let is_in_sync = close_file(job.as_ref()).await;
        self.release(claims.as_ref()).await;
        if let Some(url) = own_url {
            tell_of_survivors(&url, &typed, &detour).await;
        }
        let traffic = proxy.as_ref().map(|proxy| &proxy.traffic);
        let outcome = match RunOutcome::read(&plans, proxy.as_deref(), &outset).await {
            Ok(outcome) => outcome,
            Err(error) if self.job.check => return Err(error.context("the plan cannot be checked")),
            Err(error) => {
                self.say(&terminal::inert(&format!("the plan cannot be read: {error}")));
                return Ok(code);
            }
        };
        self.say(&self.farewell(traffic, &outcome, &project, &typed, &detour));
        if !self.job.check {
            of_checks.remarks.iter().for_each(|remark| self.say(remark));
            return Ok(code);
        }
        let mut findings =
            Findings::of(&plans, &outset, &outcome).await.context("the plan cannot be checked")?;
        findings.add(of_checks);
        findings.remarks.iter().for_each(|remark| terminal::remark(remark));
        // A file that cannot be read may have open items.
        let fails = findings.fails || !is_in_sync;
        // The command's own failure says more than ours would.
        Ok(if fails && code == ExitCode::SUCCESS { WORK_IS_NOT_DONE.into() } else { code })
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
            base += &format!("/run/{}", self.job.checks.terms().segment(*run));
        }
        let mut command = Command::new(super::program::find(&self.command[0]));
        variables::point_at(place, &base, &mut command);
        command.envs(url_of_run(place, job).map(|url| (RUN_VARIABLE, url)));
        detour.apply(&base, &mut command)?;
        Ok(command)
    }

    /// Runs the command, and again as `--repeat` says.
    async fn play(
        &self,
        command: &mut Command,
        job: Option<&SettledSession>,
        claims: Option<&Claims>,
        checks: Option<&Checks>,
        mut before: Option<SessionView>,
    ) -> Result<CommandEnd> {
        let mut signals = Signals::listen_as_parent()?;
        let mut prompt = Prompt::open(self.job.repeat > 0)?;
        command.stdin(prompt.for_first_run()?);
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
            let ended = CommandEnd::Ended(ending.status);
            if let Some(checks) = checks
                && let Err(interrupted) =
                    checks.after_command(ending.was_interrupted, &mut signals).await
            {
                return Ok(CommandEnd::Ended(interrupted.status()));
            }
            if repeats == self.job.repeat || ending.was_interrupted {
                return Ok(ended);
            }
            let after = session_of(job).await?;
            let may_gain = job::is_worth_repeating(before.as_ref(), after.as_ref())
                || verify::has_put_back(before.as_ref(), after.as_ref());
            if !may_gain || child::is_interrupted(&mut signals) {
                return Ok(ended);
            }
            command.stdin(prompt.for_repeat()?);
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
    fn farewell(
        &self,
        traffic: Option<&Traffic>,
        outcome: &RunOutcome,
        project: &str,
        typed: &Invocation,
        detour: &Detour,
    ) -> String {
        let unspoken = traffic.and_then(Traffic::unspoken_api);
        match (traffic, outcome.main_plan()) {
            (Some(traffic), _) if unspoken.is_some() && !traffic.has_turns() => {
                farewell::no_plan(unspoken)
            }
            (Some(traffic), _) if !traffic.has_requests() => {
                farewell::not_connected(typed, !detour.obstacles.is_empty())
            }
            (None, _) if !outcome.has_turns => {
                "no turn came to the gateway under this run's session".into()
            }
            (_, Some(session)) => {
                unspoken.into_iter().for_each(|it| self.say(&farewell::no_plan(Some(it))));
                farewell::progress(session, project, self.job.sync.as_deref(), typed)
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
    Ended(ExitStatus),
    NotStarted(ExitCode),
}

fn config_of_run(location: &Location, overrides: &Overrides, project: &str) -> Result<Config> {
    let mut config = location.unchecked_config(overrides)?;
    config.listen = overrides.listen.unwrap_or((Ipv4Addr::LOCALHOST, 0).into());
    (config.tenant, config.tls, config.limits.shutdown_time) =
        (Tenancy::Single, None, SHUTDOWN_TIME);
    config.found_urls = variables::found_urls()?;
    config.project = Some(project.to_owned());
    config.passes_keys_on = true;
    config.validate()?;
    Ok(config)
}

/// Where `show --line` finds the run's session.
fn url_of_run(place: &RunProxy, job: Option<&SettledSession>) -> Option<String> {
    let path = match &place.through {
        Through::Own(server) => server.proxy().run.as_ref()?.path(),
        Through::Gateway(_) => {
            format!("{ON_GATEWAY}{}", utf8_percent_encode(&job?.name, IN_SEGMENT))
        }
    };
    Some(place.origin() + &path)
}

fn outlives_proxy(flag: &str, typed: &Invocation, detour: &Detour) -> String {
    let advice = typed.with_serve(detour.only_upstream());
    format!(
        "with {flag} it goes on in the background, and a run's proxy ends with its command. {advice}"
    )
}

/// Said even under `--quiet`, since an agent among them is about to fail.
async fn tell_of_survivors(url: &str, typed: &Invocation, detour: &Detour) {
    let names = survivors::names(RUN_VARIABLE, url).await;
    if !names.is_empty() {
        terminal::remark(&format!(
            "still running, and now with no proxy: {}. An agent in the background needs one that stays. {}",
            terminal::shortened(&names.join(", "), 80),
            typed.with_serve(detour.only_upstream())
        ));
    }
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
