//! The options that the commands on plans share. They work on the store, so no proxy has to be running.

use anyhow::{Context, Result};
use clap::Args;

use super::{
    settings::Location,
    terminal::{BOLD, DIM, ago, checklist, inert, paint, print, print_json},
};
use crate::{
    gateway::{Tenant, allows_seeds},
    plans::{Scope, ScopedPlans, views},
    store::Overview,
};

/// How far back to look for a session that has a plan.
const RECENT_SESSIONS: u64 = 200;

#[derive(Args)]
pub(super) struct PlanOptions {
    /// Print JSON, as the plan API does
    #[arg(long)]
    pub json: bool,
    /// Look only in this tenant, as in key:alice
    #[arg(long)]
    tenant: Option<String>,
}

impl PlanOptions {
    pub async fn open(&self, location: &Location) -> Result<ScopedPlans> {
        let (config, store) = location.open().await?;
        let scope = match &self.tenant {
            Some(tenant) => Scope::Tenant(Tenant::new(&store, tenant)),
            None => Scope::everyone(&config, allows_seeds(&config.tenant, store.has_keys().await?)),
        };
        Ok(ScopedPlans::new(store, &config, scope))
    }

    pub fn show(&self, overview: &Overview) -> Result<()> {
        if self.json {
            return print_json(&views::session(overview));
        }
        let id = overview.session.id;
        let name = match &overview.session.name {
            Some(name) => paint(BOLD, &inert(name)) + "  ",
            None => String::new(),
        };
        let active = ago(overview.session.active_at);
        let facts = paint(DIM, &format!("{id}, revision {}, active {active}", overview.number()));
        let plan = overview.current();
        if plan.items.is_empty() {
            return print(&format!("{name}{facts}\nNo plan. Write one with `plantail edit {id}`.\n"));
        }
        print(&format!("{name}{facts}\n{}", checklist(plan)))
    }
}

/// The session that was asked for, or else the latest that has a plan, or else the latest.
pub(super) async fn session_or_latest(plans: &ScopedPlans, session: Option<String>) -> Result<String> {
    if let Some(session) = session {
        return Ok(session);
    }
    let recent = plans.sessions(None, RECENT_SESSIONS).await?.items;
    let latest = recent.iter().find(|overview| overview.plan.is_some()).or(recent.first());
    let latest =
        latest.context("there are no sessions yet; start an agent with `plantail run -- COMMAND`")?;
    Ok(latest.session.id.to_string())
}
