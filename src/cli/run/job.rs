//! Which plan a run works on, and how it is held to it.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use clap::Args;

use super::{
    advice::Invocation,
    place::{RunProxy, Through},
    verify::CheckOptions,
};
use crate::{
    api::{LabelChanges, MAX_PLAN, SessionView},
    cli::{
        edit::read_plan_file,
        plan_api::PlanApi,
        project,
        terminal::{inert, remark, shortened},
    },
    gateway::check_name,
    git,
    plan::{Item, Plan},
    session::PlanState,
    store::Filter,
    sync::{SyncOptions, SyncedFile},
};

/// How many of the latest sessions are looked through for a name like a new one, and how like it must be.
const RECENT_NAMES: u64 = 200;
const NEAR: f64 = 0.7;

#[derive(Args)]
pub(super) struct JobOptions {
    /// Keep the plan under this name, so that the next run takes it over
    #[arg(long, value_name = "NAME")]
    session: Option<String>,
    /// Take over this project's latest unfinished plan, unless it is of another git branch
    #[arg(long = "continue", conflicts_with_all = ["session", "plan"])]
    continues: bool,
    /// Start from this todo.md, or take what has changed in it into the plan of --session; - is standard input
    #[arg(long, value_name = "FILE")]
    pub plan: Option<PathBuf>,
    /// Keep the plan in this Markdown file: ticks are written to it, and its edits reach the model
    #[arg(long, value_name = "FILE", conflicts_with = "plan")]
    pub sync: Option<PathBuf>,
    /// Exit with 3 if the command succeeds with work not done, in any plan of the run
    #[arg(long)]
    pub check: bool,
    /// Start the command again, up to N times, while items are open and its last run closed one or failed a check. Each gets the piped input
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    pub repeat: u16,
    #[command(flatten)]
    pub checks: CheckOptions,
}

/// A session that is settled before the agent starts.
pub(super) struct SettledSession {
    /// Its name, or its id.
    pub name: String,
    pub plans: PlanApi,
    pub file: Option<Arc<SyncedFile>>,
    /// What the user is to be told now.
    pub remarks: Vec<String>,
}

impl JobOptions {
    /// Refuses what is wrong before anything is started. Gives the text of `--plan`.
    pub fn read(&self, name_chars: usize) -> Result<Option<Bytes>> {
        self.session.iter().try_for_each(|name| check_name(name, name_chars))?;
        // Clients would resolve these in the base URL, however they were escaped.
        ensure!(
            !matches!(self.session.as_deref(), Some("." | "..")),
            "the session name is only dots; choose another"
        );
        ensure!(
            self.sync.as_deref() != Some(Path::new("-")),
            "--sync needs a file, not standard input"
        );
        self.plan.as_deref().map(read_plan_file).transpose()
    }

    /// `None` if the agent's conversations are to be told apart as usual.
    pub async fn begin(
        &self,
        place: &RunProxy,
        project: &str,
        plan: Option<Bytes>,
        typed: &Invocation,
    ) -> Result<Option<SettledSession>> {
        // A gateway learns the project only from a session that is made beforehand.
        let is_on_gateway = matches!(place.through, Through::Gateway(_));
        if let Some(run) = place.own().and_then(|proxy| proxy.run.clone()) {
            _ = run.terms.set(self.checks.terms());
        }
        let needs_session = self.repeat > 0 || self.checks.has_checks() || is_on_gateway;
        let mut remarks = Vec::new();
        let name = match (&self.session, &self.sync) {
            (Some(name), _) => name.clone(),
            (None, Some(path)) if path.exists() || !self.continues => SyncedFile::session_of(path)?,
            (None, path) if self.continues => {
                match (self.latest_unfinished(place, project, typed, &mut remarks).await?, path) {
                    (Some(id), _) => id,
                    (None, Some(path)) => SyncedFile::session_of(path)?,
                    (None, None) => project::new_name(project),
                }
            }
            _ if plan.is_some() || needs_session => project::new_name(project),
            _ => return Ok(None),
        };
        let plans = place.plans_of_agent(&name).await?;
        let is_new = match plans.try_session(&name).await {
            Ok(found) => found.is_none(),
            Err(error) if is_on_gateway => return Err(error),
            // In a store with gateway keys, several owners may have the name. The agent's key says which.
            Err(_) => false,
        };
        if is_new && self.session.is_some() {
            remarks.push(announce_new(&plans, &name).await?);
        }
        if let Some((path, text)) = self.plan.as_ref().zip(plan) {
            let taken = plans.take_up(&name, path, text, project).await;
            remarks.extend(taken.context("cannot start from that plan")?);
        } else if is_new && is_on_gateway {
            plans
                .write(&name, Bytes::new(), None, project)
                .await
                .context("cannot start from that plan")?;
        }
        let mut file = None;
        if let Some(path) = &self.sync {
            let opened = open_file(place, path, &name, &mut remarks).await;
            file = Some(opened.with_context(|| format!("cannot sync {}", path.display()))?);
        }
        note_branch(&plans, &name).await;
        Ok(Some(SettledSession {
            name,
            plans,
            file,
            remarks: remarks.iter().map(|remark| inert(remark)).collect(),
        }))
    }

    /// Its id. A plan that is kept in one file, as on another branch, does not move into a new one.
    async fn latest_unfinished(
        &self,
        place: &RunProxy,
        project: &str,
        typed: &Invocation,
        remarks: &mut Vec<String>,
    ) -> Result<Option<String>> {
        let has_file =
            |session: &SessionView| session.name.as_deref().is_some_and(SyncedFile::is_own_session);
        let may_go_on = |session: &SessionView| {
            session.parent.is_none()
                && place.reaches(session)
                && !(self.sync.is_some() && has_file(session))
        };
        let recent = project::recent(&place.plans, project, &PlanState::UNFINISHED).await?;
        let (of_other_branches, ours): (Vec<_>, Vec<_>) =
            recent.into_iter().filter(may_go_on).partition(project::is_of_other_branch);
        let latest = ours.into_iter().next();
        let is_later =
            |other: &&SessionView| latest.as_ref().is_none_or(|it| it.active_at < other.active_at);
        remarks.extend(of_other_branches.first().filter(is_later).map(|it| passed_over(it, typed)));
        let Some(latest) = latest else {
            let here = if of_other_branches.is_empty() { "" } else { " on this branch" };
            remarks.push(format!(
                "{} has no unfinished plan{here}, so this run starts one",
                project::short(project)
            ));
            return Ok(None);
        };
        let (title, summary) =
            (shortened(latest.title.as_deref().unwrap_or_default(), 50), latest.summary);
        remarks.push(format!(
            "going on with \"{title}\", {} of {} done",
            summary.completed, summary.total
        ));
        if has_file(&latest) {
            remarks.push(
                "this plan is kept in a file, which only a run with --sync reads and writes".into(),
            );
        }
        Ok(Some(latest.id))
    }
}

impl SettledSession {
    pub async fn session(&self) -> Result<Option<SessionView>> {
        if let Some(file) = &self.file {
            file.sync().await;
        }
        self.plans.try_session(&self.name).await
    }
}

/// Whether items are open, and one has been closed since `before`.
pub(super) fn is_worth_repeating(
    before: Option<&SessionView>,
    after: Option<&SessionView>,
) -> bool {
    let [before, after] =
        [before, after].map(|session| session.map_or(Plan::NONE, |session| &session.todos));
    let closed_like = |plan: &Plan, item: &Item| {
        plan.items.iter().filter(|it| !it.status.is_open() && it.content == item.content).count()
    };
    let is_newly_closed = |item: &Item| match before.items.iter().find(|old| old.id == item.id) {
        Some(old) => old.status.is_open(),
        // A closed item that was dropped and listed again has a new id.
        None => closed_like(after, item) > closed_like(before, item),
    };
    let has_closed_one = after.items.iter().any(|it| !it.status.is_open() && is_newly_closed(it));
    has_closed_one && after.open_items().next().is_some()
}

fn passed_over(session: &SessionView, typed: &Invocation) -> String {
    format!(
        "\"{}\" is of the git branch {}, so it is not handed over. To go on with it here: {}",
        shortened(session.title.as_deref().unwrap_or_default(), 50),
        session.git_branch.as_deref().unwrap_or_default(),
        typed.going_on(&["--session", &session.id])
    )
}

/// A run's own proxy notes the branch with each turn, but a gateway has to be told. An older one does not keep it.
async fn note_branch(plans: &PlanApi, name: &str) {
    let Some(branch) = git::branch() else { return };
    if let Ok(Some(session)) = plans.try_session(name).await
        && session.git_branch.as_ref() != Some(&branch)
    {
        let changes = LabelChanges { git_branch: Some(branch), ..LabelChanges::default() };
        _ = plans.relabel(&session.id, &changes).await;
    }
}

async fn open_file(
    place: &RunProxy,
    path: &Path,
    session: &str,
    remarks: &mut Vec<String>,
) -> Result<Arc<SyncedFile>> {
    let proxy = place.own().context(
        "a gateway cannot read or write it; leave out --server and PLANTAIL_SERVER, and give the gateway as --upstream",
    )?;
    let settings = proxy.settings.load_full();
    ensure!(
        settings.gate.allows_seeds(),
        "this store has gateway keys, so it is not known whose the plan would be; give another --data-dir"
    );
    let checks = proxy.run.as_ref().and_then(|run| run.terms.get()?.checks(run.number));
    let warn = |text: &str| remark(&inert(text));
    let options = SyncOptions { path, limit: MAX_PLAN, session, checks, warn };
    let (file, of_file) = SyncedFile::open(options, proxy.store.clone(), &settings.config).await?;
    remarks.extend(of_file);
    Ok(proxy.synced_file.get_or_init(|| file).clone())
}

async fn announce_new(plans: &PlanApi, name: &str) -> Result<String> {
    let known = plans.sessions(&Filter::default(), RECENT_NAMES).await?.items;
    let likeness = |other: &str| {
        strsim::normalized_damerau_levenshtein(&name.to_lowercase(), &other.to_lowercase())
    };
    let names =
        known.into_iter().filter_map(|session| session.name).map(|other| (likeness(&other), other));
    let nearest =
        names.filter(|(likeness, _)| *likeness >= NEAR).max_by(|a, b| a.0.total_cmp(&b.0));
    let suggestion =
        nearest.map(|(_, other)| format!("; did you mean \"{other}\"?")).unwrap_or_default();
    Ok(format!("\"{name}\" is a new session{suggestion}"))
}
