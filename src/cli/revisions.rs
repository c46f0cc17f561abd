//! `plantail log` and `restore`.

use anyhow::Result;
use clap::Args;

use super::{
    plan_options::{PlanOptions, session_or_latest},
    plans::Sessions,
    settings::Location,
    terminal::{BOLD, DIM, GOOD, WARNING, ago, inert, paint, print, print_json},
};
use crate::{plans::views, session::Author, store::Logged};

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
    options: PlanOptions,
}

impl Log {
    pub async fn run(self, location: &Location) -> Result<()> {
        let plans = self.list.options.open(location).await?;
        let name = session_or_latest(&plans, self.session).await?;
        let page = plans.revisions(&name, None, self.list.limit).await?;
        if self.list.options.json {
            return print_json(&views::page("revisions", &page, views::revision));
        }
        if page.items.is_empty() {
            return print("This session has no plan yet.\n");
        }
        print(&page.items.iter().map(log_entry).collect::<Vec<_>>().join("\n"))
    }
}

fn log_entry(Logged { number, saved_at, revision }: &Logged) -> String {
    let author = match revision.author {
        Author::Model => "the model",
        Author::ClientTool => "the model, with the agent's own tool",
        Author::Keeper => "the keeper",
        Author::Person => "a person",
        Author::Copy => "a fork of another session",
        Author::Branch => "a retry, a rewind or a fork",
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
        let plans = self.options.open(location).await?;
        let overview = plans.restore(&self.session, self.revision, None).await?;
        self.options.show(&overview)
    }
}
