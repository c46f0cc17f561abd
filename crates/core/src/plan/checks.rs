//! A tick that has to prove itself. Every write passes through here last, whoever made it.
//!
//! In a run with checks, a tick that needs one leaves its item pending and claimed. Only a [`CheckReport`] from the
//! run, or a person, then closes it. Nothing here runs anything: a stored command is a label.
//!
//! ```text
//! Required ─ tick → Claimed ─ next request → Running ─ report → Passed (completed)
//!                      ↑                        │
//!                      └──── tick ── Failed ←───┘ (blocked, the third time)
//! ```

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Deserializer, Serialize, de::Error};

use super::{
    AgentId, Item, Plan, Status,
    accepted::{Kept, Why},
    nesting::nested,
    pairing::{Ids, is_same_work, old_places},
    write::FreshIds,
};
use crate::text::cut;

/// The item is then blocked for a person.
pub(super) const MAX_FAILURES: u32 = 3;

/// Which ticks the run that a write comes from is going to check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RunChecks {
    pub run: u32,
    /// Those of items that have commands.
    pub of_items: bool,
    /// Those that would finish the plan.
    pub of_finish: bool,
}

/// How far an item is from being verified. Its commands are a record, and are never run from here.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Check {
    pub state: CheckState,
    /// Those of its `Check:` lines
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<String>,
    /// The commands that verified it
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub passed: Vec<String>,
    #[serde(default)]
    pub failures: u32,
    /// The last, until the item is ticked again
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<CheckFailure>,
    /// The run that is to check the claim
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<u32>,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum CheckState {
    /// A tick will be checked
    #[default]
    Required,
    /// It is ticked, and the calls that came with the tick may still be under way
    Claimed,
    Running,
    Failed,
    Passed,
    /// A person closed it, or it was closed before the run began
    Waived,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct CheckFailure {
    pub command: String,
    /// Such as `exited with status 1`
    pub ending: String,
    /// The end of what it printed
    pub output: String,
}

/// What a run has to say of its checks.
#[derive(Clone, Debug, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CheckReport {
    /// This run has begun, and takes over the claims that earlier ones left
    #[serde(deserialize_with = "whole_number")]
    #[schemars(range(max = u32::MAX))]
    pub begins: Option<u32>,
    /// The commands of each item that has any, by its id. Without this, they stay as they are
    pub commands: Option<BTreeMap<String, Vec<String>>>,
    pub results: Vec<CheckResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_verdict: Option<LastVerdict>,
}

/// How `--verify` ended for a plan with no open item, and so no claim. A failure is kept with the last item, whose status stays.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct LastVerdict {
    /// Without one it passed, and an earlier failure is forgotten
    #[serde(default)]
    pub failure: Option<CheckFailure>,
}

/// It completes a claimed item, unless it has a failure or is withdrawn. A failure opens a verified item too.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct CheckResult {
    /// The item's
    pub id: String,
    #[serde(default)]
    pub passed: Vec<String>,
    #[serde(default)]
    pub failure: Option<CheckFailure>,
    /// This run lacks the check that the claim was made for, so the item is simply open
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub withdrawn: bool,
}

/// Who has made a write.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Hand {
    Person,
    Model(Option<AgentId>),
    /// Whoever saved the file of a run with checks, which may be the agent.
    File,
}

impl CheckFailure {
    fn bounded(&self) -> Self {
        Self {
            command: cut(&self.command, Check::MAX_COMMAND_CHARS),
            ending: cut(&self.ending, Check::MAX_COMMAND_CHARS),
            output: cut(&self.output, Check::MAX_OUTPUT_CHARS),
        }
    }
}

impl Check {
    pub const MAX_COMMANDS: usize = 16;
    pub const MAX_COMMAND_CHARS: usize = 1000;
    pub const MAX_OUTPUT_CHARS: usize = 2000;

    /// Whether something still has to pass.
    pub fn is_owed(&self) -> bool {
        !matches!(self.state, CheckState::Passed | CheckState::Waived)
    }

    /// With only its commands. `None` if it has none, since there is then nothing to remember.
    fn afresh(&self, state: CheckState) -> Option<Box<Self>> {
        let check = Self { state, commands: self.commands.clone(), ..Self::default() };
        (!check.commands.is_empty()).then(|| Box::new(check))
    }
}

impl Item {
    pub fn check_state(&self) -> Option<CheckState> {
        self.check.as_ref().map(|check| check.state)
    }

    /// It has been ticked, and its check has yet to end.
    pub fn is_claimed(&self) -> bool {
        matches!(self.check_state(), Some(CheckState::Claimed | CheckState::Running))
    }

    /// The same, or an agent outside any run with checks has completed it.
    pub fn awaits_result(&self) -> bool {
        let is_unproved = self.check_state() == Some(CheckState::Required);
        self.is_claimed() || (self.status == Status::Completed && is_unproved)
    }

    /// The failure of a [`LastVerdict`].
    pub fn failure_since_closed(&self) -> Option<&CheckFailure> {
        self.check.as_ref()?.failure.as_ref().filter(|_| !self.status.is_open())
    }

    /// Its check has failed too often.
    pub fn awaits_person(&self) -> bool {
        self.status == Status::Blocked
            && self.check.as_ref().is_some_and(|check| check.failures >= MAX_FAILURES)
    }

    fn is_gated(&self, checks: RunChecks) -> bool {
        checks.of_items && self.check.as_ref().is_some_and(|check| !check.commands.is_empty())
    }

    /// Whether only a person may cancel it, or take it out of the plan.
    fn must_stay(&self, checks: RunChecks) -> bool {
        let Some(check) = self.check.as_ref().filter(|check| check.is_owed()) else { return false };
        self.is_gated(checks) || self.is_claimed() || check.failures > 0
    }

    /// Makes a claim of its tick. The agent keeps the item meanwhile, and its next request starts the check.
    fn claim(&mut self, old: Option<&Self>, checks: RunChecks, agent: Option<AgentId>) {
        self.status = Status::Pending;
        if let Some(old) = old.filter(|old| old.is_claimed()) {
            self.provenance.started_by = old.provenance.started_by;
            return self.check.clone_from(&old.check);
        }
        let earlier = old.and_then(|old| old.check.as_deref()).cloned().unwrap_or_default();
        self.provenance.started_by = agent;
        self.check = Some(Box::new(Check {
            state: CheckState::Claimed,
            run: Some(checks.run),
            commands: earlier.commands,
            failures: earlier.failures,
            ..Check::default()
        }));
    }

    /// After a write that nobody is going to check.
    fn follow_unchecked(&mut self, old: &Self, hand: Hand) {
        let is_agreed = hand == Hand::Person && self.status == Status::Cancelled;
        if self.status != old.status || (is_agreed && !self.reads_as(old)) {
            let is_waived = hand == Hand::Person && !self.status.is_open();
            let state = if is_waived { CheckState::Waived } else { CheckState::Required };
            self.check = self.check.take().and_then(|check| check.afresh(state));
        }
    }

    /// After a write in a run with checks. Says why the item is not as that would have had it, if it is not.
    fn follow_checked(&mut self, old: &Self, hand: Hand, checks: RunChecks) -> Option<Why> {
        if self.status == old.status {
            return None;
        }
        if old.awaits_person() || (self.status == Status::Cancelled && old.must_stay(checks)) {
            *self = Self { id: std::mem::take(&mut self.id), ..old.clone() };
            return Some(if old.awaits_person() { Why::FailedTooOften } else { Why::HasCheck });
        }
        if self.status == Status::Completed && (old.is_gated(checks) || old.is_claimed()) {
            self.claim(Some(old), checks, hand.agent());
            return Some(Why::Claimed);
        }
        match &mut self.check {
            // Going back to work withdraws a claim, but not the count of failures.
            Some(check) if self.status.is_open() && old.status.is_open() => {
                if old.is_claimed() {
                    (check.state, check.run) = (CheckState::Required, None);
                }
            }
            _ => self.follow_unchecked(old, hand),
        }
        None
    }

    fn take_result(&mut self, result: &CheckResult) {
        let mut check = self.check.take().unwrap_or_default();
        check.run = None;
        if result.withdrawn {
            (check.state, self.provenance.started_by) = (CheckState::Required, None);
            return self.check = Some(check);
        }
        let Some(failure) = &result.failure else {
            (self.status, self.provenance.started_by) = (Status::Completed, None);
            let passed = labels(&result.passed);
            let verified = Check { state: CheckState::Passed, passed, ..*check };
            self.check = (!verified.passed.is_empty()).then(|| Box::new(verified));
            return;
        };
        (check.state, check.failures) = (CheckState::Failed, check.failures.saturating_add(1));
        check.passed.clear();
        check.failure = Some(failure.bounded());
        self.status = Status::Pending;
        if check.failures >= MAX_FAILURES {
            (self.status, self.provenance.started_by) = (Status::Blocked, None);
        }
        self.check = Some(check);
    }

    fn require(&mut self, commands: Vec<String>) {
        let mut check = self.check.take().unwrap_or_default();
        check.commands = commands;
        if !self.status.is_open() && check.is_owed() {
            check.state = CheckState::Waived;
        }
        self.set_check(check);
    }

    /// The item is closed, and stays so. After a failure it no longer counts as verified.
    fn set_failure(&mut self, failure: Option<CheckFailure>) {
        let mut check = self.check.take().unwrap_or_default();
        (check.state, check.failure) = (CheckState::Waived, failure);
        check.passed.clear();
        self.set_check(check);
    }

    fn set_check(&mut self, check: Box<Check>) {
        let says_nothing = check.commands.is_empty()
            && check.failure.is_none()
            && matches!(check.state, CheckState::Required | CheckState::Waived);
        self.check = (!says_nothing).then_some(check);
    }
}

impl Hand {
    fn agent(self) -> Option<AgentId> {
        if let Self::Model(agent) = self { agent } else { None }
    }
}

impl Plan {
    /// Makes this plan, which a write has made of `before`, one that keeps to its checks. Gives the items that are
    /// therefore not as the write would have had them.
    pub(super) fn keep_to_checks(
        &mut self,
        before: &Self,
        hand: Hand,
        checks: Option<RunChecks>,
    ) -> Vec<Kept> {
        let has_checks = |plan: &Self| plan.items.iter().any(|item| item.check.is_some());
        if checks.is_none() && !has_checks(before) && !has_checks(self) {
            return Vec::new();
        }
        let places = old_places(before, self, Ids::Kept);
        let mut kept = Vec::new();
        for (item, place) in self.items.iter_mut().zip(&places) {
            let old = place.map(|at| &before.items[at]);
            item.check = old.and_then(|old| old.check.clone());
            let Some(old) = old else { continue };
            if old.check_state() == Some(CheckState::Passed)
                && !is_same_work(&old.content, &item.content)
            {
                item.check = item.check.take().and_then(|check| check.afresh(CheckState::Waived));
            }
            let Some(checks) = checks else {
                item.follow_unchecked(old, hand);
                continue;
            };
            let why = item.follow_checked(old, hand, checks);
            kept.extend(why.map(|why| Kept { why, item: item.clone() }));
        }
        let Some(checks) = checks else { return kept };
        kept.extend(self.put_back(before, places, checks));
        let held = self.hold_finish(before, checks, hand.agent());
        kept.extend(held.into_iter().map(|item| Kept { why: Why::Claimed, item }));
        kept
    }

    /// Brings back the items of `before` that must stay. `places` has the place there of each of its own.
    fn put_back(
        &mut self,
        before: &Self,
        mut places: Vec<Option<usize>>,
        checks: RunChecks,
    ) -> Vec<Kept> {
        let paired: HashSet<_> = places.iter().flatten().copied().collect();
        let mut fresh_ids = FreshIds::after(self.items.iter().chain(&before.items), []);
        let mut kept = Vec::new();
        for (at, old) in before.items.iter().enumerate() {
            if paired.contains(&at) || !old.must_stay(checks) {
                continue;
            }
            let mut item = old.clone();
            if self.items.iter().any(|other| other.id == item.id) {
                item.id = fresh_ids.assign();
            }
            let above = places.iter().rposition(|place| place.is_some_and(|place| place < at));
            let spot = above.map_or(0, |above| above + 1);
            places.insert(spot, Some(at));
            self.items.insert(spot, item.clone());
            kept.push(Kept { why: Why::HasCheck, item });
        }
        if !kept.is_empty() {
            self.items = nested(std::mem::take(&mut self.items));
        }
        kept
    }

    /// If the change from `before` would finish the plan, makes claims of its ticks, and gives those items. A change
    /// that has only cancelled or dropped the rest has the last completed item stand for it.
    pub fn hold_finish(
        &mut self,
        before: &Self,
        checks: RunChecks,
        agent: Option<AgentId>,
    ) -> Vec<Item> {
        if !checks.of_finish || self.open_items().any(|item| !item.is_claimed()) {
            return Vec::new();
        }
        let is_finished = self.open_items().next().is_none();
        let olds = old_places(before, self, Ids::Kept).into_iter();
        let olds = olds.map(|place| place.map(|at| &before.items[at]));
        let completed =
            self.items.iter_mut().zip(olds).filter(|(item, _)| item.status == Status::Completed);
        let (mut earlier, mut ticked): (Vec<_>, Vec<_>) =
            completed.partition(|(_, old)| old.is_some_and(|old| old.status == Status::Completed));
        if ticked.is_empty() && is_finished && before.open_items().next().is_some() {
            ticked.extend(earlier.pop());
        }
        let claim = |(item, old): (&mut Item, _)| {
            item.claim(old, checks, agent);
            item.clone()
        };
        ticked.into_iter().map(claim).collect()
    }

    /// This plan once `run` has been asked to check the claims with these ids.
    pub fn with_checks_running(&self, ids: &[String], run: u32) -> Self {
        let mut plan = self.clone();
        let meant = plan.items.iter_mut().filter(|item| ids.contains(&item.id));
        for check in meant.filter_map(|item| item.check.as_mut()) {
            (check.state, check.run) = (CheckState::Running, Some(run));
        }
        plan
    }

    /// A result for an item that no longer waits for one is late, and changes nothing.
    pub fn after_report(&self, report: &CheckReport) -> Self {
        let mut plan = self.clone();
        for item in &mut plan.items {
            if let Some(commands) = &report.commands {
                item.require(commands.get(&item.id).map_or_else(Vec::new, |them| labels(them)));
            }
            if let Some(run) = report.begins.filter(|_| item.is_claimed()) {
                item.provenance.started_by = None;
                let check = item.check.get_or_insert_default();
                (check.state, check.run) = (CheckState::Running, Some(run));
            }
            let Some(result) = report.results.iter().find(|result| result.id == item.id) else {
                continue;
            };
            let is_undone =
                item.check_state() == Some(CheckState::Passed) && result.failure.is_some();
            if item.awaits_result() || is_undone {
                item.take_result(result);
            }
        }
        if let Some(verdict) = &report.last_verdict {
            plan.take_verdict(verdict);
        }
        plan
    }

    /// It is late, and changes nothing, if an item has been opened meanwhile.
    fn take_verdict(&mut self, verdict: &LastVerdict) {
        if self.open_items().next().is_some() {
            return;
        }
        let failed = self.items.iter_mut().filter(|item| item.failure_since_closed().is_some());
        failed.for_each(|item| item.set_failure(None));
        if let Some((item, failure)) = self.items.last_mut().zip(verdict.failure.as_ref()) {
            item.set_failure(Some(failure.bounded()));
        }
    }

    /// Gives the items that have come back from `restored` the commands that they had there.
    pub fn regain_checks(&mut self, restored: &Self) {
        let places = old_places(restored, self, Ids::MayBeReused);
        for (item, place) in self.items.iter_mut().zip(places).filter(|(it, _)| it.check.is_none())
        {
            let old = place.and_then(|at| restored.items[at].check.as_ref());
            item.require(old.map(|check| check.commands.clone()).unwrap_or_default());
        }
    }

    /// Takes the ticks since `before` for an agent's, so that a run with checks still owes them theirs.
    pub fn doubt_ticks(&mut self, before: &Self) {
        let was_open = |id: &String| before.open_items().any(|old| old.id == *id);
        for item in self.items.iter_mut().filter(|item| item.status == Status::Completed) {
            let waived = item.check.as_mut().filter(|check| check.state == CheckState::Waived);
            if let Some(check) = waived.filter(|_| was_open(&item.id)) {
                check.state = CheckState::Required;
            }
        }
    }
}

/// To JSON Schema, `7.0` is an integer too.
fn whole_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u32>, D::Error> {
    match Option::<f64>::deserialize(deserializer)? {
        Some(number) if f64::from(number as u32) != number => Err(D::Error::custom("not a u32")),
        number => Ok(number.map(|number| number as u32)),
    }
}

fn labels(commands: &[String]) -> Vec<String> {
    let label = |command: &String| cut(command, Check::MAX_COMMAND_CHARS);
    // One more, for that of `--verify`.
    commands.iter().take(Check::MAX_COMMANDS + 1).map(label).collect()
}
