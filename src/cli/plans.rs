//! `plantail sessions`, `show` and `rm`.

use std::io::IsTerminal;

use anyhow::{Context, Result};
use clap::Args;
use serde_json::json;

use super::{
    desk::{Common, chosen},
    settings::Location,
    terminal::{DIM, ago, paint, print, print_json, shortened, table},
};
use crate::{
    api::views,
    plan::Status,
    store::{Feed, Overview},
};

const CLEAR_SCREEN: &str = "\x1b[2J\x1b[H";

#[derive(Args)]
pub(super) struct Sessions {
    /// The most to list
    #[arg(long, short = 'n', default_value_t = 50, value_parser = clap::value_parser!(u64).range(1..=100_000))]
    pub limit: u64,
    #[command(flatten)]
    pub common: Common,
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
pub(super) struct Remove {
    /// Ids or names
    #[arg(required = true)]
    sessions: Vec<String>,
    #[command(flatten)]
    common: Common,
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
