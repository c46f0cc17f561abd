//! `plantail sessions`, `show`, `log`, `restore` and `rm`. They work on the store, so no proxy has to be running.

use std::{io::IsTerminal, sync::Arc};

use anyhow::{Context, Result};
use clap::Args;
use serde_json::json;

use super::{
    settings::Location,
    terminal::{BOLD, DIM, GOOD, WARNING, ago, checklist, inert, paint, print, print_json, shortened, table},
};
use crate::{
    api::{Desk, Scope, views},
    config::Tenancy,
    gateway::Tenant,
    plan::Status,
    session::Author,
    store::{Feed, Logged, Overview, Store},
};

const CLEAR_SCREEN: &str = "\x1b[2J\x1b[H";

#[derive(Args)]
pub(super) struct Common {
    /// Print JSON, as the plan API does
    #[arg(long)]
    pub json: bool,
    /// Look only in this tenant, as in key:alice
    #[arg(long)]
    tenant: Option<String>,
}

#[derive(Args)]
pub(super) struct Sessions {
    /// The most to list
    #[arg(long, short = 'n', default_value_t = 50, value_parser = clap::value_parser!(u64).range(1..=100_000))]
    limit: u64,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
pub(super) struct Show {
    /// An id or a name [default: the most recently active session that has a plan]
    session: Option<String>,
    /// Keep showing it as it changes
    #[arg(long, short)]
    watch: bool,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
pub(super) struct Log {
    /// An id or a name [default: the most recently active session that has a plan]
    session: Option<String>,
    #[command(flatten)]
    list: Sessions,
}

#[derive(Args)]
pub(super) struct Restore {
    /// An id or a name
    session: String,
    /// A number from `plantail log`
    revision: u64,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
pub(super) struct Remove {
    /// Ids or names
    #[arg(required = true)]
    sessions: Vec<String>,
    #[command(flatten)]
    common: Common,
}

impl Common {
    pub async fn desk(&self, location: &Location) -> Result<(Desk, Arc<Store>)> {
        let (config, store) = location.open().await?;
        let scope = match &self.tenant {
            Some(tenant) => Scope::Tenant(Tenant::new(&store, tenant)),
            None => Scope::everyone(
                &config,
                !matches!(config.tenant, Tenancy::Header(_)) && !store.has_keys().await?,
            ),
        };
        Ok((Desk::new(store.clone(), &config, scope), store))
    }

    pub fn show(&self, overview: &Overview) -> Result<()> {
        if self.json {
            return print_json(&views::session(overview));
        }
        let session = &overview.session;
        let name = session.name.as_ref().map(|name| paint(BOLD, &inert(name)) + "  ").unwrap_or_default();
        let facts = paint(
            DIM,
            &format!("{}, revision {}, active {}", session.id, overview.number(), ago(session.active_at)),
        );
        match overview.current() {
            plan if plan.items.is_empty() => {
                print(&format!("{name}{facts}\nNo plan. Write one with `plantail edit {}`.\n", session.id))
            }
            plan => print(&format!("{name}{facts}\n{}", checklist(plan))),
        }
    }
}

/// The session that was asked for, or the one that is most likely meant.
pub(super) async fn chosen(desk: &Desk, session: Option<String>) -> Result<String> {
    if let Some(session) = session {
        return Ok(session);
    }
    let (recent, _) = desk.sessions(None, 200).await?;
    let latest = recent.iter().find(|overview| overview.plan.is_some()).or(recent.first());
    Ok(latest
        .context("there are no sessions yet; start an agent with `plantail run -- COMMAND`")?
        .session
        .id
        .to_string())
}

impl Sessions {
    pub async fn run(self, location: &Location) -> Result<()> {
        let (sessions, next) = self.common.desk(location).await?.0.sessions(None, self.limit).await?;
        if self.common.json {
            return print_json(
                &json!({"sessions": Vec::from_iter(sessions.iter().map(views::session)), "next": next}),
            );
        }
        if sessions.is_empty() {
            return print(
                "No sessions yet. Start an agent with `plantail run -- COMMAND`, or try `plantail demo`.\n",
            );
        }
        let row = |overview: &Overview| {
            let (session, plan) = (&overview.session, overview.current());
            let (summary, current) =
                (plan.summary(), plan.open_items().min_by_key(|item| item.status != Status::InProgress));
            [
                session.id.to_string(),
                session
                    .name
                    .as_ref()
                    .map_or(if session.parent.is_some() { "(sub-agent)" } else { "-" }.into(), |name| {
                        shortened(name, 36)
                    }),
                if summary.total == 0 {
                    "-".into()
                } else {
                    format!("{}/{}", summary.completed, summary.total)
                },
                ago(session.active_at),
                current
                    .map(|item| format!("{} {}", item.status.symbol(), shortened(&item.content, 50)))
                    .unwrap_or_default(),
            ]
        };
        let more = next.map(|_| paint(DIM, "There are more; raise --limit.") + "\n").unwrap_or_default();
        print(&(table(["ID", "NAME", "DONE", "ACTIVE", "NOW"], sessions.iter().map(row).collect()) + &more))
    }
}

impl Show {
    pub async fn run(self, location: &Location) -> Result<()> {
        let (desk, store) = self.common.desk(location).await?;
        let (name, feed) = (chosen(&desk, self.session).await?, Feed::start(store));
        let (mut changes, mut shown) = (feed.subscribe(), None);
        loop {
            let overview = desk.overview(&name).await?;
            if shown.replace(overview.session.revision) != Some(overview.session.revision) {
                if self.watch && !self.common.json && std::io::stdout().is_terminal() {
                    print(CLEAR_SCREEN)?;
                }
                self.common.show(&overview)?;
            }
            if !self.watch {
                return Ok(());
            }
            while changes.recv().await.is_ok_and(|change| change.session != overview.session.id) {}
        }
    }
}

impl Log {
    pub async fn run(self, location: &Location) -> Result<()> {
        let (desk, _) = self.list.common.desk(location).await?;
        let (revisions, next) =
            desk.revisions(&chosen(&desk, self.session).await?, None, self.list.limit).await?;
        match (self.list.common.json, revisions.is_empty()) {
            (true, _) => print_json(
                &json!({"revisions": Vec::from_iter(revisions.iter().map(views::revision)), "next": next}),
            ),
            (_, true) => print("This session has no plan yet.\n"),
            _ => print(&revisions.iter().map(log_entry).collect::<Vec<_>>().join("\n")),
        }
    }
}

fn log_entry(Logged { number, saved_at, revision }: &Logged) -> String {
    let author = match revision.author {
        Author::Model => "the model",
        Author::ClientTool => "the model, with the agent's own tool",
        Author::Person => "a person",
        Author::Copy => "a fork of another session",
    };
    let mut text = format!(
        "{} by {author} {}\n",
        paint(BOLD, &format!("revision {number}")),
        paint(DIM, &ago(*saved_at))
    );
    for (verb, items) in revision.changes.by_verb() {
        let style = if matches!(verb, "dropped" | "reopened" | "blocked") { WARNING } else { GOOD };
        text.extend(
            items.iter().map(|item| format!("  {} {}\n", paint(style, &format!("{verb:<9}")), inert(item))),
        );
    }
    text.extend(
        revision
            .concerns
            .iter()
            .map(|concern| format!("  {}\n", paint(WARNING, &format!("! {}", inert(&concern.to_string()))))),
    );
    text
}

impl Restore {
    pub async fn run(self, location: &Location) -> Result<()> {
        self.common
            .show(&self.common.desk(location).await?.0.restore(&self.session, self.revision, None).await?)
    }
}

impl Remove {
    pub async fn run(self, location: &Location) -> Result<()> {
        let (desk, _) = self.common.desk(location).await?;
        for session in &self.sessions {
            let id = desk.delete(session).await.with_context(|| format!("cannot delete {session}"))?;
            if self.common.json {
                print_json(&json!({"deleted": id}))
            } else {
                print(&format!("Deleted {id}\n"))
            }?;
        }
        Ok(())
    }
}
