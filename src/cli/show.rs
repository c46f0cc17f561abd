//! `plantail show`.

use std::{
    io::{IsTerminal, Write},
    time::Duration,
};

use anyhow::Result;
use clap::Args;

use super::{
    plan_api::PlanApi,
    plan_options::{PlanOptions, session_or_latest},
    project,
    settings::Location,
    status_line,
    terminal::{inert, print, remark},
};
use crate::{api::SessionView, session::PlanState};

const CLEAR_SCREEN: &str = "\x1b[2J\x1b[H";
const POLL_PAUSE: Duration = Duration::from_millis(400);
/// A plan that has been quiet for this long gives way to an older one that is being worked on.
const QUIET: Duration = Duration::from_secs(60);

#[derive(Args)]
pub(super) struct ShowArgs {
    /// An id or a name [default: this project's latest plan]
    session: Option<String>,
    /// Keep showing it as it changes. With no SESSION, follow to a newer plan
    #[arg(long, short)]
    watch: bool,
    /// Print it as todo.md: the document that was given, with its statuses up to date
    #[arg(long, conflicts_with_all = ["watch", "json"])]
    markdown: bool,
    /// Print one line, for a status bar or a prompt, or nothing if there is no plan. Inside a run it is that run's plan
    #[arg(long, conflicts_with_all = ["watch", "json", "markdown"])]
    line: bool,
    #[command(flatten)]
    options: PlanOptions,
}

impl ShowArgs {
    pub async fn run(self, location: &Location) -> Result<()> {
        if self.line {
            let session = self.session_for_line(location).await?;
            return print(&session.as_ref().and_then(status_line::line).unwrap_or_default());
        }
        let plans = self.options.open(location).await?;
        if self.watch {
            return self.watch(&plans).await;
        }
        let session = session_or_latest(&plans, self.session.clone()).await?;
        if self.markdown {
            return print_document(&plans.markdown(&session).await?);
        }
        self.options.show(&plans.session(&session).await?)
    }

    /// Outside a run it is the project's latest unfinished plan, so that a prompt is bare when nothing is left to do.
    async fn session_for_line(&self, location: &Location) -> Result<Option<SessionView>> {
        if self.session.is_none()
            && let Some(of_run) = status_line::session_of_run(location).await
        {
            return Ok(of_run);
        }
        let Some(plans) = self.options.open_if_used(location).await? else { return Ok(None) };
        let asking = async {
            if let Some(name) = &self.session {
                return plans.try_session(name).await;
            }
            let project = project::current()?;
            let recent = project::recent(&plans, &project, &PlanState::UNFINISHED).await?;
            Ok(recent.into_iter().find(|session| !project::is_of_other_branch(session)))
        };
        let answer = tokio::time::timeout(status_line::PATIENCE, asking).await;
        answer.map_err(|_| anyhow::anyhow!("the plan did not come in time for a status line"))?
    }

    async fn watch(&self, plans: &PlanApi) -> Result<()> {
        let project = project::current()?;
        let mut shown: Option<SessionView> = None;
        let mut is_waiting = false;
        loop {
            let next = match (&self.session, &shown) {
                (Some(_), Some(shown)) => Some(plans.session(&shown.id).await?),
                (Some(name), None) => plans.try_session(name).await?,
                (None, shown) => to_follow(plans, &project, shown.as_ref()).await?,
            };
            match &next {
                Some(next) if shown.as_ref().is_some_and(|shown| looks_the_same(shown, next)) => {}
                Some(next) => self.draw(next, &project)?,
                None if is_waiting => {}
                None => remark("waiting for a plan; start an agent with `plantail run -- COMMAND`"),
            }
            is_waiting = next.is_none();
            shown = next;
            tokio::time::sleep(POLL_PAUSE).await;
        }
    }

    fn draw(&self, session: &SessionView, project: &str) -> Result<()> {
        if !self.options.json && std::io::stdout().is_terminal() {
            print(CLEAR_SCREEN)?;
        }
        if let Some(excuse) = project::excuse(session, project).filter(|_| self.session.is_none()) {
            remark(&inert(&excuse));
        }
        self.options.show(session)
    }
}

/// The latest plan. But two agents that take turns would swap places on screen, so one at work stays.
async fn to_follow(
    plans: &PlanApi,
    project: &str,
    shown: Option<&SessionView>,
) -> Result<Option<SessionView>> {
    let Some(latest) = project::latest(plans, project, &PlanState::ALL).await? else {
        return Ok(None);
    };
    if let Some(shown) = shown.filter(|shown| shown.id != latest.id)
        && let Some(session) = plans.try_session(&shown.id).await?
        && !gives_way(&session, &latest, project)
    {
        return Ok(Some(session));
    }
    plans.try_session(&latest.id).await
}

fn gives_way(shown: &SessionView, latest: &SessionView, project: &str) -> bool {
    let is_ours = |session: &SessionView| session.project.as_deref() == Some(project);
    latest.created_at > shown.created_at
        || (is_ours(latest) && !is_ours(shown))
        || matches!(shown.status, None | Some(PlanState::Finished))
        || latest.active_at.since(shown.active_at) > QUIET
}

fn looks_the_same(before: &SessionView, after: &SessionView) -> bool {
    (&before.etag, &before.id, &before.name, &before.title, before.status)
        == (&after.etag, &after.id, &after.name, &after.title, after.status)
}

/// A file or a pipe gets every byte, and a terminal nothing that it would obey.
fn print_document(bytes: &[u8]) -> Result<()> {
    let mut out = std::io::stdout().lock();
    if !out.is_terminal() {
        return Ok(out.write_all(bytes).and_then(|()| out.flush())?);
    }
    let text = String::from_utf8_lossy(bytes).replace('\t', "    ");
    print(&text.lines().map(|line| inert(line) + "\n").collect::<String>())
}
