//! `plantail sessions`, `show` and `rm`.

use std::io::IsTerminal;

use anyhow::{Context, Result};
use clap::Args;
use serde_json::json;

use super::{
    plan_options::{PlanOptions, session_or_latest},
    settings::Location,
    terminal::{DIM, ago, paint, print, print_json, shortened, table},
};
use crate::{
    plan::Status,
    plans::views,
    store::{Feed, Overview},
};

const CLEAR_SCREEN: &str = "\x1b[2J\x1b[H";

#[derive(Args)]
pub(super) struct Sessions {
    /// The most to list
    #[arg(long, short = 'n', default_value_t = 50, value_parser = clap::value_parser!(u64).range(1..=100_000))]
    pub limit: u64,
    #[command(flatten)]
    pub options: PlanOptions,
}

#[derive(Args)]
pub(super) struct Show {
    /// An id or a name [default: the most recently active session that has a plan]
    session: Option<String>,
    /// Keep showing it as it changes
    #[arg(long, short)]
    watch: bool,
    #[command(flatten)]
    options: PlanOptions,
}

#[derive(Args)]
pub(super) struct Remove {
    /// Ids or names
    #[arg(required = true)]
    sessions: Vec<String>,
    #[command(flatten)]
    options: PlanOptions,
}

impl Sessions {
    pub async fn run(self, location: &Location) -> Result<()> {
        let plans = self.options.open(location).await?;
        let page = plans.sessions(None, self.limit).await?;
        if self.options.json {
            return print_json(&views::page("sessions", &page, views::session));
        }
        if page.items.is_empty() {
            return print(
                "No sessions yet. Start an agent with `plantail run -- COMMAND`, or try `plantail demo`.\n",
            );
        }
        let mut text = table(["ID", "NAME", "DONE", "ACTIVE", "NOW"], page.items.iter().map(row).collect());
        if page.next.is_some() {
            text += &paint(DIM, "There are more; raise --limit.");
            text.push('\n');
        }
        print(&text)
    }
}

fn row(overview: &Overview) -> [String; 5] {
    let session = &overview.session;
    let name = match &session.name {
        Some(name) => shortened(name, 36),
        None if session.parent.is_some() => "(sub-agent)".into(),
        None => "-".into(),
    };
    let plan = overview.current();
    let summary = plan.summary();
    let done =
        if summary.total == 0 { "-".into() } else { format!("{}/{}", summary.completed, summary.total) };
    let now = match plan.open_items().min_by_key(|item| item.status != Status::InProgress) {
        Some(item) => format!("{} {}", item.status.symbol(), shortened(&item.content, 50)),
        None => String::new(),
    };
    [session.id.to_string(), name, done, ago(session.active_at), now]
}

impl Show {
    pub async fn run(self, location: &Location) -> Result<()> {
        let plans = self.options.open(location).await?;
        let name = session_or_latest(&plans, self.session.clone()).await?;
        let feed = Feed::start(plans.store().clone());
        let mut changes = feed.subscribe();
        let mut overview = plans.overview(&name).await?;
        self.draw(&overview)?;
        if !self.watch {
            return Ok(());
        }
        loop {
            while changes.recv().await.is_ok_and(|change| change.session != overview.session.id) {}
            let on_screen = overview.session.standing.revision;
            overview = plans.overview(&name).await?;
            if overview.session.standing.revision != on_screen {
                self.draw(&overview)?;
            }
        }
    }

    fn draw(&self, overview: &Overview) -> Result<()> {
        if self.watch && !self.options.json && std::io::stdout().is_terminal() {
            print(CLEAR_SCREEN)?;
        }
        self.options.show(overview)
    }
}

impl Remove {
    pub async fn run(self, location: &Location) -> Result<()> {
        let plans = self.options.open(location).await?;
        for session in &self.sessions {
            let id = plans.delete(session).await.with_context(|| format!("cannot delete {session}"))?;
            if self.options.json {
                print_json(&json!({"deleted": id}))
            } else {
                print(&format!("Deleted {id}\n"))
            }?;
        }
        Ok(())
    }
}
