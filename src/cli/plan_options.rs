//! The options that the commands on plans share.

use std::io::ErrorKind;

use anyhow::{Context, Result};
use clap::Args;

use super::{
    plan_api::{GatewayOption, PlanApi},
    project,
    settings::{Location, Overrides},
    terminal::{BOLD, DIM, ago, checklist, inert, paint, print, print_json, remark},
};
use crate::{api::SessionView, session::PlanState, store::Store};

#[derive(Args)]
pub(super) struct PlanOptions {
    /// Print JSON, as the plan API does
    #[arg(long)]
    pub json: bool,
    /// Look only in this tenant, as in key:alice
    #[arg(long)]
    tenant: Option<String>,
    #[command(flatten)]
    gateway: GatewayOption,
}

impl PlanOptions {
    pub async fn open(&self, location: &Location) -> Result<PlanApi> {
        let config = location.config(&Overrides::default())?;
        let plans = match self.gateway.connect(&config)? {
            Some(gateway) => PlanApi::on_gateway(gateway.into()),
            None => PlanApi::on_store(Store::open(&config).await?, config),
        };
        Ok(plans.within(self.tenant.clone()))
    }

    /// `None` if that would make a new data directory, which has no plan to read.
    pub async fn open_if_used(&self, location: &Location) -> Result<Option<PlanApi>> {
        let config = location.config(&Overrides::default())?;
        if self.gateway.server.is_none() && config.store.url.is_none() {
            let has_files = config.data_dir()?.read_dir().map(|mut files| files.next().is_some());
            if !has_files.unwrap_or_else(|error| error.kind() != ErrorKind::NotFound) {
                return Ok(None);
            }
        }
        self.open(location).await.map(Some)
    }

    pub fn show(&self, session: &SessionView) -> Result<()> {
        if self.json {
            return print_json(session);
        }
        let SessionView {
            id,
            name,
            title,
            has_own_title,
            status,
            project,
            revision,
            todos,
            active_at,
            ..
        } = session;
        let headings = title.iter().filter(|_| *has_own_title).chain(name);
        let heading: String = headings.map(|heading| paint(BOLD, &inert(heading)) + "  ").collect();
        let facts = [
            project.as_deref().map(|project| inert(project::short(project))),
            status.map(|status| status.name().into()),
            Some(format!("{}, revision {revision}, active {}", inert(id), ago(*active_at))),
        ];
        let facts = paint(DIM, &facts.into_iter().flatten().collect::<Vec<_>>().join(", "));
        if todos.items.is_empty() {
            return print(&format!(
                "{heading}{facts}\nNo plan. Write one with `plantail edit {}`.\n",
                inert(id)
            ));
        }
        print(&format!("{heading}{facts}\n{}", checklist(todos, &session.prose, &session.taken)))
    }
}

/// The session that was asked for, or else the [latest](project::latest) plan, or else the latest session.
pub(super) async fn session_or_latest(plans: &PlanApi, session: Option<String>) -> Result<String> {
    if let Some(session) = session {
        return Ok(session);
    }
    let project = project::current()?;
    if let Some(latest) = project::latest(plans, &project, &PlanState::ALL).await? {
        project::excuse(&latest, &project).inspect(|excuse| remark(&inert(excuse)));
        return Ok(latest.id);
    }
    let latest = project::latest(plans, &project, &[]).await?.with_context(|| {
        format!(
            "{} has no plan; `plantail sessions` lists those of other projects, and `plantail run -- COMMAND` starts one",
            project::short(&project)
        )
    })?;
    Ok(latest.id)
}
