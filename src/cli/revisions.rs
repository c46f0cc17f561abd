//! `plantail log` and `restore`.

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::{
    desk::{Common, chosen},
    plans::Sessions,
    settings::Location,
    terminal::{BOLD, DIM, GOOD, WARNING, ago, inert, paint, print, print_json},
};
use crate::{api::views, session::Author, store::Logged};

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
