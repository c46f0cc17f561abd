//! The project that a command is run in, and the plan that it means when it names none.

use anyhow::{Context, Result};

use super::plan_api::PlanApi;
use crate::{
    api::SessionView, gateway::MAX_LABEL_CHARS, git, session::PlanState, store::Filter, text,
};

/// How many of the latest plans are looked through.
const RECENT: u64 = 20;

/// The repository that the working folder is in, or else that folder.
pub(super) fn current() -> Result<String> {
    let folder = std::env::current_dir().context("cannot tell which folder this is")?;
    let root = git::repository_of(&folder);
    let path = text::spelt_out(root.unwrap_or(&folder).as_os_str().as_encoded_bytes());
    let path = path.replace(std::path::MAIN_SEPARATOR, "/");
    // The end of a path says the most.
    let excess = path.chars().count().saturating_sub(MAX_LABEL_CHARS);
    Ok(path.chars().skip(excess).filter(|c| !c.is_control()).collect::<String>().trim().to_owned())
}

/// Whether `session` was last worked on under another git branch than this one.
pub(super) fn is_of_other_branch(session: &SessionView) -> bool {
    session.git_branch.as_ref().is_some_and(|its| git::branch().is_some_and(|ours| ours != *its))
}

/// A project as a person gives it, where `.` is the current one.
pub(super) fn given(project: Option<String>) -> Result<Option<String>> {
    project.map(|project| if project == "." { current() } else { Ok(project) }).transpose()
}

/// Its last part.
pub(super) fn short(project: &str) -> &str {
    project.rsplit('/').find(|part| !part.is_empty()).unwrap_or(project)
}

/// A name for a session that needs one and was given none, such as `billing-3f2a9c`.
pub(super) fn new_name(project: &str) -> String {
    let words: String =
        short(project).chars().filter(|c| c.is_alphanumeric() || *c == '-').take(24).collect();
    let stem =
        Some(words.trim_start_matches('-')).filter(|stem| !stem.is_empty()).unwrap_or("plan");
    format!("{stem}-{:06x}", rand::random::<u32>() >> 8)
}

/// The latest plans of `project` in these states, with those of sub-agents last.
pub(super) async fn recent(
    plans: &PlanApi,
    project: &str,
    states: &[PlanState],
) -> Result<Vec<SessionView>> {
    let filter = Filter { text: None, states: states.into(), project: Some(project.to_owned()) };
    let mut found = plans.sessions(&filter, RECENT).await?.items;
    // A search also finds a project by its end.
    found.retain(|session| session.project.as_deref().unwrap_or(Filter::NO_PROJECT) == project);
    found.sort_by_key(|session| session.parent.is_some());
    Ok(found)
}

/// For a command that only reads: the latest session of `project` in these states, or else of no project.
pub(super) async fn latest(
    plans: &PlanApi,
    project: &str,
    states: &[PlanState],
) -> Result<Option<SessionView>> {
    for project in [project, Filter::NO_PROJECT] {
        if let Some(latest) = recent(plans, project, states).await?.into_iter().next() {
            return Ok(Some(latest));
        }
    }
    Ok(None)
}

/// What to say of a session that was chosen for `project`, if it is not that project's.
pub(super) fn excuse(session: &SessionView, project: &str) -> Option<String> {
    let is_of_none = session.project.is_none();
    is_of_none
        .then(|| format!("{} has no plan, so this is the latest one of no project", short(project)))
}
