//! `plantail sessions`, `rename` and `rm`.

use anyhow::{Context, Result};
use clap::{ArgGroup, Args};
use serde_json::json;

use super::{
    plan_options::PlanOptions,
    project,
    settings::Location,
    terminal::{DIM, ago, inert, paint, print, print_json, shortened, table},
};
use crate::{
    api::{LabelChanges, SessionView},
    session::PlanState,
    store::Filter,
};

/// `pt_` and eight digits, which work in place of the whole id.
const SHORT_ID_CHARS: usize = 11;

#[derive(Args)]
pub(super) struct ListOptions {
    /// The most to list
    #[arg(long, short = 'n', default_value_t = 50, value_parser = clap::value_parser!(u64).range(1..=100_000))]
    pub limit: u64,
    #[command(flatten)]
    pub options: PlanOptions,
}

#[derive(Args)]
pub(super) struct SessionsArgs {
    /// Words to find in titles, names, projects and items
    query: Vec<String>,
    /// Only plans in these states
    #[arg(long, value_delimiter = ',', value_name = "active|blocked|stalled|finished")]
    status: Vec<PlanState>,
    /// Only this project: its path, its folder's name, . for the current one, or - for none
    #[arg(long)]
    project: Option<String>,
    /// Also list sessions that have no plan, as --json does
    #[arg(long, short, conflicts_with = "status")]
    all: bool,
    #[command(flatten)]
    list: ListOptions,
}

#[derive(Args)]
#[command(group = ArgGroup::new("label").args(["name", "title", "project"]).required(true).multiple(true))]
pub(super) struct RenameArgs {
    /// An id or a name
    session: String,
    /// The name that it is to have
    name: Option<String>,
    /// Its title; "" goes back to the plan's first item
    #[arg(long)]
    title: Option<String>,
    /// Its project; . is the current one
    #[arg(long)]
    project: Option<String>,
    #[command(flatten)]
    options: PlanOptions,
}

#[derive(Args)]
pub(super) struct RemoveArgs {
    /// Ids or names
    #[arg(required = true)]
    sessions: Vec<String>,
    #[command(flatten)]
    options: PlanOptions,
}

impl SessionsArgs {
    pub async fn run(self, location: &Location) -> Result<()> {
        let ListOptions { limit, options } = &self.list;
        let plans = options.open(location).await?;
        let text = Some(self.query.join(" ")).filter(|text| !text.is_empty());
        let mut filter =
            Filter { text, states: self.status, project: project::given(self.project)? };
        let is_search = filter != Filter::default();
        if filter.states.is_empty() && !self.all && !options.json {
            filter.states = PlanState::ALL.into();
        }
        let found = plans.sessions(&filter, *limit).await?;
        if options.json {
            return print_json(&json!({"sessions": found.items, "next": found.next}));
        }
        if found.items.is_empty() {
            return print(if is_search {
                "No plan fits that.\n"
            } else if plans.sessions(&Filter::default(), 1).await?.items.is_empty() {
                "No sessions yet. Start an agent with `plantail run -- COMMAND`, or try `plantail demo`.\n"
            } else {
                "No plans yet. `plantail sessions --all` lists the sessions that have none.\n"
            });
        }
        let header = ["ID", "NAME", "PROJECT", "OWNER", "TITLE", "STATE", "DONE", "ACTIVE", "NOW"];
        let mut text = table(header, found.items.iter().map(row).collect());
        if found.next.is_some() {
            text += &paint(DIM, "There are more; raise --limit.");
            text.push('\n');
        }
        print(&text)
    }
}

fn row(session: &SessionView) -> [String; 9] {
    let cell = |text: Option<&str>, max_chars| shortened(text.unwrap_or_default(), max_chars);
    let name = session.name.as_deref().or(session.parent.as_ref().map(|_| "(sub-agent)"));
    let summary = session.summary;
    let done = if summary.total == 0 {
        "-".into()
    } else {
        format!("{}/{}", summary.completed, summary.total)
    };
    let now = session.todos.current_item();
    [
        inert(&session.id).chars().take(SHORT_ID_CHARS).collect(),
        cell(name, 20),
        cell(session.project.as_deref().map(project::short), 20),
        cell(session.owner.as_deref(), 16),
        cell(session.title.as_deref(), 32),
        cell(session.status.map(PlanState::name), 8),
        done,
        ago(session.active_at),
        now.map(|item| format!("{} {}", item.status.symbol(), shortened(&item.content, 32)))
            .unwrap_or_default(),
    ]
}

impl RenameArgs {
    pub async fn run(self, location: &Location) -> Result<()> {
        let plans = self.options.open(location).await?;
        let changes = LabelChanges {
            name: self.name,
            title: self.title,
            project: project::given(self.project)?,
            git_branch: None,
        };
        self.options.show(&plans.relabel(&self.session, &changes).await?)
    }
}

impl RemoveArgs {
    pub async fn run(self, location: &Location) -> Result<()> {
        let plans = self.options.open(location).await?;
        for session in &self.sessions {
            let deleting = async {
                let id = plans.session(session).await?.id;
                plans.delete(&id).await.map(|()| id)
            };
            let id = deleting.await.with_context(|| format!("cannot delete {session}"))?;
            if self.options.json {
                print_json(&json!({"deleted": id}))
            } else {
                print(&format!("Deleted {}\n", inert(&id)))
            }?;
        }
        Ok(())
    }
}
