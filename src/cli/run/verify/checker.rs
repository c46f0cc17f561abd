//! Runs the checks of the claims that are due, and reports how they ended.

use std::{collections::HashMap, sync::Arc, time::Duration};

use anyhow::{Result, anyhow};
use tokio::sync::Mutex;

use super::shell::Shell;
use crate::{
    api::SessionView,
    cli::plan_api::PlanApi,
    gateway::RunScope,
    plan::{CheckFailure, CheckReport, CheckResult, CheckState, Item, Plan},
    sync::SyncedFile,
};

/// A gateway cannot call us, so it is asked.
const POLL_PAUSE: Duration = Duration::from_millis(250);
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(1);
/// How often a report may be refused, as when the plan has changed since it was read.
const MAX_REFUSALS: usize = 8;

type Outcome = Result<(), CheckFailure>;

pub(super) struct Checker {
    pub plans: PlanApi,
    pub session: String,
    pub run: u32,
    /// These two are all that is ever run. A command in a plan only says which of them is meant.
    pub verify: Option<String>,
    pub item_commands: Vec<String>,
    pub checks_items: bool,
    pub shell: Shell,
    /// Of the run's own proxy.
    pub scope: Option<Arc<RunScope>>,
    pub file: Option<Arc<SyncedFile>>,
    /// Held while checks run, so that no two disturb each other.
    pub outcomes: Mutex<Outcomes>,
}

#[derive(Default)]
pub(super) struct Outcomes {
    /// By an item's id and a command, until they have been reported.
    unreported: HashMap<(String, String), Outcome>,
    /// If `--verify` passed the last time that it ran, how many turns the session had when it began.
    verified_after: Option<u64>,
}

impl Checker {
    /// Answers the turns that wait for a check, for as long as the run lasts.
    pub async fn attend(self: Arc<Self>) {
        loop {
            if let Err(error) = self.check_due(false).await {
                tracing::warn!(%error, "cannot read the claims, or report their checks");
                tokio::time::sleep(PAUSE_AFTER_ERROR).await;
                continue;
            }
            match &self.scope {
                Some(scope) => scope.checks_due.notified().await,
                None => tokio::time::sleep(POLL_PAUSE).await,
            }
        }
    }

    /// Once the agent `has_ended`, no request will come to start its claims' checks, so all are due.
    pub async fn check_due(&self, has_ended: bool) -> Result<()> {
        let outcomes = &mut *self.outcomes.lock().await;
        let mut refusals = 0;
        while let Some(session) = self.plans.try_session(&self.session).await? {
            let plan = &session.todos;
            let due: Vec<_> = plan.items.iter().filter(|it| self.is_due(it, has_ended)).collect();
            outcomes.unreported.retain(|(id, _), _| due.iter().any(|item| item.id == *id));
            if due.is_empty() {
                break;
            }
            if let Some(command) = self.next_command(plan, &due, outcomes) {
                self.run_for(command, &session, &due, outcomes).await;
                continue;
            }
            let results = due.iter().map(|item| self.result_of(item, outcomes)).collect();
            let report = CheckReport { results, ..CheckReport::default() };
            // Whether `--verify` was needed depends on the rest of the plan, so that must not have changed.
            match self.plans.report_checks(&session.id, &report, Some(&session.etag)).await {
                Ok(()) => self.announce(outcomes).await,
                Err(_) if refusals < MAX_REFUSALS => refusals += 1,
                Err(error) => return Err(anyhow!("cannot store what the checks found: {error}")),
            }
        }
        Ok(())
    }

    /// Runs `--verify` again if the agent has worked on since it passed. A failure opens the last item that it verified.
    pub async fn verify_again(&self) -> Result<()> {
        let outcomes = &mut *self.outcomes.lock().await;
        let Some(verify) = &self.verify else { return Ok(()) };
        let Some(session) = self.plans.try_session(&self.session).await? else { return Ok(()) };
        let is_outdated = outcomes.verified_after.is_some() && !outcomes.is_verified(&session);
        if !is_outdated || !finishes(&session.todos, &[]) {
            return Ok(());
        }
        let is_verified =
            |item: &&Item| item.check.as_ref().is_some_and(|check| check.passed.contains(verify));
        let Some(item) = session.todos.items.iter().rfind(is_verified) else { return Ok(()) };
        self.run_for(verify, &session, &[item], outcomes).await;
        let results = vec![self.result_of(item, outcomes)];
        let report = CheckReport { results, ..CheckReport::default() };
        self.plans.report_checks(&session.id, &report, Some(&session.etag)).await?;
        self.announce(outcomes).await;
        Ok(())
    }

    fn is_due(&self, item: &Item, has_ended: bool) -> bool {
        let Some(check) = item.check.as_ref().filter(|_| item.awaits_result()) else {
            return false;
        };
        match check.state {
            CheckState::Running => check.run == Some(self.run),
            CheckState::Claimed => has_ended && check.run == Some(self.run),
            _ => has_ended && self.commands_of(item).next().is_some(),
        }
    }

    /// Our own copies of the commands that `item` names.
    fn commands_of(&self, item: &Item) -> std::vec::IntoIter<&String> {
        let named = item.check.iter().flat_map(|check| &check.commands);
        let own = |name| self.item_commands.iter().find(|command| *command == name);
        Vec::from_iter(named.filter_map(own)).into_iter()
    }

    /// The items' own come first, each item's until one fails.
    fn next_command(&self, plan: &Plan, due: &[&Item], outcomes: &Outcomes) -> Option<&String> {
        let mut have_all_passed = true;
        for item in due {
            for command in self.commands_of(item) {
                match outcomes.of(item, command) {
                    None => return Some(command),
                    Some(Ok(())) => {}
                    Some(Err(_)) => {
                        have_all_passed = false;
                        break;
                    }
                }
            }
        }
        let is_unrun = |verify: &&String| due.iter().any(|it| outcomes.of(it, verify).is_none());
        self.verify.as_ref().filter(|_| have_all_passed && finishes(plan, due)).filter(is_unrun)
    }

    /// One run of `command` serves all the items that it is a check of.
    async fn run_for(
        &self,
        command: &String,
        session: &SessionView,
        due: &[&Item],
        outcomes: &mut Outcomes,
    ) {
        let outcome = self.shell.run(command).await;
        tracing::info!(passed = outcome.is_ok(), "a check has ended");
        let is_verify = self.verify.as_ref() == Some(command) && finishes(&session.todos, due);
        if is_verify {
            outcomes.verified_after = outcome.is_ok().then_some(session.usage.turns);
        }
        for item in due {
            if is_verify || self.commands_of(item).any(|own| own == command) {
                outcomes.unreported.insert((item.id.clone(), command.clone()), outcome.clone());
            }
        }
    }

    fn result_of(&self, item: &Item, outcomes: &Outcomes) -> CheckResult {
        let mut result = CheckResult {
            id: item.id.clone(),
            passed: Vec::new(),
            failure: None,
            withdrawn: false,
        };
        for command in self.commands_of(item).chain(&self.verify) {
            match outcomes.of(item, command) {
                Some(Ok(())) if !result.passed.contains(command) => {
                    result.passed.push(command.clone());
                }
                Some(Err(failure)) => _ = result.failure.get_or_insert_with(|| failure.clone()),
                _ => {}
            }
        }
        // A claim that was taken over may be for a kind of check that this run was not given.
        let has_commands = item.check.as_ref().is_some_and(|check| !check.commands.is_empty());
        let has_its_kind = if has_commands { self.checks_items } else { self.verify.is_some() };
        result.withdrawn = !has_its_kind && result.passed.is_empty() && result.failure.is_none();
        result
    }

    async fn announce(&self, outcomes: &mut Outcomes) {
        outcomes.unreported.clear();
        if let Some(file) = &self.file {
            file.sync().await;
        }
        self.scope.iter().for_each(|scope| scope.checks_ended.notify_waiters());
    }
}

impl Outcomes {
    /// Whether `--verify` has passed, and no turn has followed the one that waited for it.
    pub fn is_verified(&self, session: &SessionView) -> bool {
        self.verified_after.is_some_and(|turns| session.usage.turns <= turns + 1)
    }

    fn of(&self, item: &Item, command: &str) -> Option<&Outcome> {
        self.unreported.get(&(item.id.clone(), command.to_owned()))
    }
}

/// Whether nothing but the `due` items is open.
fn finishes(plan: &Plan, due: &[&Item]) -> bool {
    plan.open_items().all(|open| due.iter().any(|item| item.id == open.id))
}
