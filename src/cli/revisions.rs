//! `plantail log` and `restore`.

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::{
    plan_options::{PlanOptions, session_or_latest},
    plans::ListOptions,
    settings::Location,
    terminal::{BOLD, DIM, GOOD, WARNING, ago, inert, paint, print, print_json, who},
};
use crate::{api::RevisionView, session::Author};

#[derive(Args)]
pub(super) struct LogArgs {
    /// An id or a name [default: this project's latest plan]
    session: Option<String>,
    #[command(flatten)]
    list: ListOptions,
}

#[derive(Args)]
pub(super) struct RestoreArgs {
    /// An id or a name
    session: String,
    /// A number from `plantail log`
    revision: u64,
    #[command(flatten)]
    options: PlanOptions,
}

impl LogArgs {
    pub async fn run(self, location: &Location) -> Result<()> {
        let plans = self.list.options.open(location).await?;
        let name = session_or_latest(&plans, self.session).await?;
        let page = plans.revisions(&name, self.list.limit).await?;
        if self.list.options.json {
            return print_json(&json!({"revisions": page.items, "next": page.next}));
        }
        if page.items.is_empty() {
            return print("This session has no plan yet.\n");
        }
        print(&page.items.iter().map(log_entry).collect::<Vec<_>>().join("\n"))
    }
}

fn log_entry(revision: &RevisionView) -> String {
    let author = match revision.author {
        Author::Model => "the model",
        Author::ClientTool => "the model, with the agent's own tool",
        Author::Keeper => "the keeper",
        Author::Check => "a check",
        Author::Person => "a person",
        Author::Copy => "a fork of another session",
        Author::Branch => "a retry, a rewind or a fork",
    };
    let name = who(revision.agent.as_deref(), revision.by.as_deref());
    let restores = revision
        .restores
        .map(|number| format!(", restoring revision {number},"))
        .unwrap_or_default();
    let heading = paint(BOLD, &format!("revision {}", revision.revision));
    let mut text =
        format!("{heading} by {author}{name}{restores} {}\n", paint(DIM, &ago(revision.at)));
    for (verb, items) in revision.changes.by_verb() {
        let style = if matches!(verb, "dropped" | "reopened" | "blocked" | "failed") {
            WARNING
        } else {
            GOOD
        };
        for (at, item) in items.iter().enumerate() {
            let old = revision.changes.old_wordings.get(at).filter(|_| verb == "reworded");
            let old =
                old.map(|old| paint(DIM, &format!(" (was: {})", inert(old)))).unwrap_or_default();
            text += &format!("  {} {}{old}\n", paint(style, &format!("{verb:<9}")), inert(item));
        }
    }
    text.extend(revision.concerns.iter().map(|concern| {
        format!("  {}\n", paint(WARNING, &format!("! {}", inert(&concern.to_string()))))
    }));
    text
}

impl RestoreArgs {
    pub async fn run(self, location: &Location) -> Result<()> {
        let plans = self.options.open(location).await?;
        self.options.show(&plans.restore(&self.session, self.revision).await?)
    }
}
