//! `run --verify` and `--item-checks`: the person's commands, and the run's part in checking ticks with them.
//!
//! Which ticks become claims is for `plan/checks.rs`. The commands are read once, before the agent starts.

mod changed_file;
mod checker;
mod shell;

use std::{collections::BTreeMap, path::Path, process::ExitStatus, sync::Arc, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use clap::Args;
use tokio_util::sync::CancellationToken;

use self::{changed_file::WatchedFile, checker::Checker, shell::Shell};
use super::{
    check::Findings, claims::Claims, job::SettledSession, outcome::Outset, place::RunProxy,
};
use crate::{
    api::{RevisionView, SessionView},
    cli::{
        edit::read_plan_file,
        signals::{Signal, Signals},
        terminal::{self, inert, shortened},
    },
    config::Config,
    gateway::RunTerms,
    plan::{Check, CheckFailure, CheckReport, Item, LastVerdict, Plan, PlanDocument, Status},
    session::Author,
};

const MAX_DOUBTFUL_LINES: usize = 5;
const MAX_NAME_CHARS: usize = 60;

#[derive(Args)]
pub(super) struct CheckOptions {
    /// Run this when the last open item is closed; if it fails, the item is open again and the model reads why
    #[arg(long, value_name = "COMMAND", value_parser = some_command)]
    verify: Option<String>,
    /// Run an item's Check: `COMMAND` line, as the file of --plan or --sync has it now, when that item is ticked
    #[arg(long)]
    item_checks: bool,
    /// You have read the Check: lines that changed during the last run, and they may run
    #[arg(long, requires = "item_checks")]
    accept_checks: bool,
    /// Stop a check after this long, which fails it
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = some_time)]
    check_timeout: Duration,
    /// Remind a model that stops with items open; --verify does so too
    #[arg(long)]
    stop_guard: bool,
    /// Add the checklist to the model's reply whenever it changes
    #[arg(long)]
    show_plan: bool,
}

/// The checks of a run that is under way.
pub(super) struct Checks {
    checker: Arc<Checker>,
    /// How the log of revisions names the file of `--sync`.
    file_label: Option<String>,
    stop: CancellationToken,
}

/// A check was cut short, and its item stays claimed.
pub(super) struct Interrupted(#[cfg_attr(not(unix), expect(dead_code))] pub Signal);

impl Interrupted {
    /// The run ends as if the signal had ended its command.
    #[cfg(unix)]
    pub fn status(&self) -> ExitStatus {
        std::os::unix::process::ExitStatusExt::from_raw(self.0.number().as_raw())
    }

    #[cfg(not(unix))]
    pub fn status(&self) -> ExitStatus {
        std::os::windows::process::ExitStatusExt::from_raw(130)
    }
}

impl CheckOptions {
    pub fn terms(&self) -> RunTerms {
        let Self { item_checks, stop_guard, show_plan, .. } = *self;
        RunTerms { verify: self.verify.is_some(), item_checks, stop_guard, show_plan }
    }

    pub fn has_checks(&self) -> bool {
        self.verify.is_some() || self.item_checks
    }

    /// The file that has the items' checks, before anything of this run can have written to it.
    pub fn read(&self, plan: Option<&Bytes>, sync: Option<&Path>) -> Result<Option<PlanDocument>> {
        let bytes = match (plan, sync) {
            _ if !self.item_checks => return Ok(None),
            (Some(plan), _) => plan.clone(),
            (None, Some(path)) => read_plan_file(path).context("--item-checks needs the file")?,
            (None, None) => bail!("--item-checks needs a plan file; give --plan or --sync"),
        };
        Ok(Some(PlanDocument::read(&bytes).context("--item-checks cannot read the plan file")?))
    }

    /// Refuses a file whose checks changed during the last run, and watches it during this one.
    pub fn watch(
        &self,
        path: Option<&Path>,
        document: Option<&PlanDocument>,
        config: &Config,
    ) -> Result<Option<WatchedFile>> {
        let file = path.filter(|path| *path != "-" && path.is_file()).zip(document);
        file.map(|(path, document)| WatchedFile::open(path, document, config, self.accept_checks))
            .transpose()
    }

    /// Prints what may be run, even in a quiet run, and marks the items that have checks.
    pub async fn begin(
        &self,
        place: &RunProxy,
        job: Option<&SettledSession>,
        claims: Option<&Claims>,
        document: Option<PlanDocument>,
    ) -> Result<Option<Checks>> {
        let checks = claims.and_then(|claims| self.terms().checks(claims.run()));
        let Some((job, checks)) = job.zip(checks) else { return Ok(None) };
        let session = job.session().await?;
        let plan = session.as_ref().map_or(Plan::NONE, |session| &session.todos);
        let commands = document.map(|document| item_commands(&document, plan)).transpose()?;
        if let Some(verify) = &self.verify {
            terminal::remark(&format!("when the last item is closed, runs: {}", inert(verify)));
        }
        let item_commands = commands.iter().flat_map(BTreeMap::values).flatten().cloned().collect();
        if let Some(session) = &session {
            let report =
                CheckReport { begins: Some(checks.run), commands, ..CheckReport::default() };
            let reported = job.plans.report_checks(&session.id, &report, None).await;
            reported.context("cannot set the checks up")?;
        }
        let checker = Arc::new(Checker {
            plans: job.plans.clone(),
            session: job.name.clone(),
            run: checks.run,
            verify: self.verify.clone(),
            item_commands,
            checks_items: self.item_checks,
            shell: Shell::new(self.check_timeout, &place.origin()),
            scope: place.own().and_then(|proxy| proxy.run.clone()),
            file: job.file.clone(),
            outcomes: Default::default(),
        });
        let stop = CancellationToken::new();
        tokio::spawn(stop.clone().run_until_cancelled_owned(checker.clone().attend()));
        Ok(Some(Checks {
            stop,
            file_label: job.file.as_ref().map(|file| file.label().to_owned()),
            checker,
        }))
    }
}

impl Checks {
    /// Checks the ticks that the command has exited on, and waits for a check that is under way. If the user has
    /// interrupted the command, that check is ended instead, and no other begins.
    pub async fn after_command(
        &self,
        was_interrupted: bool,
        signals: &mut Signals,
    ) -> Result<(), Interrupted> {
        if was_interrupted {
            self.stop.cancel();
            return Ok(());
        }
        let checking = async {
            if let Some(file) = &self.checker.file {
                file.sync().await;
            }
            let checked = [self.checker.check_due(true).await, self.checker.verify_again().await];
            checked.into_iter().filter_map(Result::err).for_each(|it| terminal::complain(&it));
        };
        unless_interrupted(checking, signals).await.inspect_err(|_| self.stop.cancel())
    }

    /// What is left to say of the checks when the run ends. Open items are for [`Findings::of`].
    pub async fn conclude(&self, outset: &Outset) -> Result<Result<Findings, Interrupted>> {
        let Checker { plans, session, shell, .. } = &*self.checker;
        let was_stopped = self.stop.is_cancelled();
        self.stop.cancel();
        let session = plans.try_session(session).await?;
        let items = session.iter().flat_map(|session| &session.todos.items);
        let mut findings = Findings::default();
        items.for_each(|item| self.judge(item, &mut findings));
        if let Some(verify) = self.verify_if_owed(session.as_ref(), outset).await? {
            if was_stopped {
                findings.fail("the run was interrupted before --verify had passed".into());
                return Ok(Ok(findings));
            }
            match unless_interrupted(shell.run(verify), &mut Signals::listen_as_parent()?).await {
                Ok(Ok(())) => {
                    findings.remarks.push(format!("passed: {}", inert(verify)));
                    self.record(session.as_ref(), None).await;
                }
                Ok(Err(failure)) => {
                    findings.fail(described("--verify", &failure));
                    self.record(session.as_ref(), Some(failure)).await;
                }
                Err(interrupted) => return Ok(Err(interrupted)),
            }
        } else if let Some(session) = &session
            && self.checker.outcomes.lock().await.is_verified(session)
        {
            self.record(Some(session), None).await;
        }
        Ok(Ok(findings))
    }

    /// Keeps the last outcome of `--verify` with the plan, for its receipt.
    async fn record(&self, session: Option<&SessionView>, failure: Option<CheckFailure>) {
        let Some(session) = session else { return };
        let report =
            CheckReport { last_verdict: Some(LastVerdict { failure }), ..CheckReport::default() };
        if let Err(error) = self.checker.plans.report_checks(&session.id, &report, None).await {
            terminal::complain(&error.context("cannot store how --verify ended"));
        }
    }

    fn judge(&self, item: &Item, findings: &mut Findings) {
        let Some(check) = item.check.as_ref().filter(|check| check.is_owed()) else { return };
        let name = format!("the check of \"{}\"", shortened(&item.content, MAX_NAME_CHARS));
        let is_ours = |command| self.checker.item_commands.contains(command);
        if let Some(failure) = &check.failure {
            findings.fail(described(&name, failure));
        } else if item.is_claimed()
            || (!item.status.is_open() && check.commands.iter().any(is_ours))
        {
            findings.fail(format!("{name} has not passed"));
        }
    }

    /// No claim stands for a plan that was never written, was given up whole, or was finished before the run began.
    async fn verify_if_owed(
        &self,
        session: Option<&SessionView>,
        outset: &Outset,
    ) -> Result<Option<&String>> {
        let outcomes = self.checker.outcomes.lock().await;
        let is_verified = session.is_some_and(|session| outcomes.is_verified(session));
        let verify = self.checker.verify.as_ref().filter(|_| !is_verified);
        let Some(session) = session.filter(|_| verify.is_some()) else { return Ok(verify) };
        if session.todos.open_items().next().is_some() {
            return Ok(None);
        }
        let closes = |RevisionView { changes, .. }: &&RevisionView| {
            [&changes.ticked, &changes.cancelled, &changes.dropped].iter().any(|it| !it.is_empty())
        };
        let revisions = outset.revisions_since(&self.checker.plans, session).await?;
        let is_persons = revisions.iter().find(closes).is_some_and(|last| {
            last.author == Author::Person && (last.by.is_none() || last.by != self.file_label)
        });
        Ok(verify.filter(|_| !is_persons))
    }
}

/// Whether a check has put an item back since `before`, which another run of the agent may mend.
pub(super) fn has_put_back(before: Option<&SessionView>, after: Option<&SessionView>) -> bool {
    let [before, after] =
        [before, after].map(|session| session.map_or(Plan::NONE, |session| &session.todos));
    let failures = |item: &Item| item.check.as_ref().map_or(0, |check| check.failures);
    let earlier_failures =
        |item: &Item| before.items.iter().find(|old| old.id == item.id).map_or(0, failures);
    after
        .open_items()
        .any(|item| item.status != Status::Blocked && failures(item) > earlier_failures(item))
}

/// Each item's commands by its id, which the user is told.
fn item_commands(document: &PlanDocument, plan: &Plan) -> Result<BTreeMap<String, Vec<String>>> {
    let lines = document.check_lines(plan);
    let mut by_item = BTreeMap::<_, Vec<_>>::new();
    for (id, command) in lines.commands {
        let Some(item) = plan.items.iter().find(|item| item.id == id) else { continue };
        let (name, commands) =
            (shortened(&item.content, MAX_NAME_CHARS), by_item.entry(id).or_default());
        ensure!(
            commands.len() < Check::MAX_COMMANDS
                && command.chars().count() <= Check::MAX_COMMAND_CHARS,
            "\"{name}\" may have {} checks, of {} characters each; put more in a script",
            Check::MAX_COMMANDS,
            Check::MAX_COMMAND_CHARS,
        );
        terminal::remark(&format!("when \"{name}\" is ticked, runs: {}", inert(&command)));
        commands.push(command);
    }
    for number in lines.doubtful.iter().take(MAX_DOUBTFUL_LINES) {
        terminal::remark(&format!(
            "line {number} is not run: a check is Check: `COMMAND` on a line of its own, indented under its item and not quoted"
        ));
    }
    if by_item.is_empty() {
        terminal::remark("no item has a line Check: `COMMAND`, so --item-checks runs nothing");
    }
    Ok(by_item)
}

fn described(name: &str, failure: &CheckFailure) -> String {
    let output: String =
        failure.output.lines().map(|line| format!("\n    {}", inert(line))).collect();
    format!("{name} failed: `{}` {}{output}", inert(&failure.command), inert(&failure.ending))
}

async fn unless_interrupted<T>(
    work: impl Future<Output = T>,
    signals: &mut Signals,
) -> Result<T, Interrupted> {
    let mut work = std::pin::pin!(work);
    loop {
        tokio::select! {
            biased;
            signal = signals.next() => if signal.asks_to_end() { return Err(Interrupted(signal)) },
            done = &mut work => return Ok(done),
        }
    }
}

/// An empty one, as from an unset variable, would pass.
fn some_command(text: &str) -> Result<String, &'static str> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty()).ok_or("the command is empty")
}

fn some_time(text: &str) -> Result<Duration, &'static str> {
    let time = humantime::parse_duration(text).ok().filter(|time| !time.is_zero());
    time.ok_or("give a time such as 30s or 10m")
}
