//! What the commands on plans share. They work on the store, so no proxy has to be running.

use std::sync::Arc;

use anyhow::{Context, Result};
use clap::Args;

use super::{
    settings::Location,
    terminal::{BOLD, DIM, ago, checklist, inert, paint, print, print_json},
};
use crate::{
    api::{Desk, Scope, views},
    config::Tenancy,
    gateway::Tenant,
    store::{Overview, Store},
};

#[derive(Args)]
pub(super) struct Common {
    /// Print JSON, as the plan API does
    #[arg(long)]
    pub json: bool,
    /// Look only in this tenant, as in key:alice
    #[arg(long)]
    tenant: Option<String>,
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
