//! Where a run's requests go, and its plan is kept: a proxy of its own, or with `--server` a gateway.

use std::sync::Arc;

use anyhow::Result;

use crate::{
    api::SessionView,
    cli::plan_api::{Gateway, PlanApi},
    config::{Config, Host, Vendor},
    gateway::Tenant,
    proxy::Proxy,
    server::Server,
    wire::Api,
};

pub(super) struct RunProxy {
    pub through: Through,
    /// Every plan that the user can see.
    pub plans: PlanApi,
}

pub(super) enum Through {
    Own(Server),
    Gateway(Arc<Gateway>),
}

impl RunProxy {
    pub async fn open(config: Config, gateway: Option<Gateway>) -> Result<Self> {
        if let Some(gateway) = gateway.map(Arc::new) {
            return Ok(Self {
                plans: PlanApi::on_gateway(gateway.clone()),
                through: Through::Gateway(gateway),
            });
        }
        let server = Server::start(config.clone()).await?;
        Ok(Self {
            plans: PlanApi::on_store(server.proxy().store.clone(), config),
            through: Through::Own(server),
        })
    }

    /// Its own proxy, unless it goes through a gateway.
    pub fn own(&self) -> Option<Arc<Proxy>> {
        match &self.through {
            Through::Own(server) => Some(server.proxy()),
            Through::Gateway(_) => None,
        }
    }

    /// Its own port serves nobody until it knows which session the run has, if any.
    pub fn settle(&self, session: Option<String>) {
        if let Through::Own(server) = &self.through {
            server.proxy().run.iter().for_each(|run| run.settle(session.clone()));
        }
    }

    pub fn origin(&self) -> String {
        match &self.through {
            Through::Own(server) => server.origin(),
            Through::Gateway(gateway) => gateway.origin.clone(),
        }
    }

    pub fn serves(&self, vendor: &Vendor) -> bool {
        match &self.through {
            Through::Own(server) => {
                let settings = server.settings();
                settings
                    .routes
                    .all()
                    .any(|route| vendor.apis.iter().any(|api| route.serves(*api, vendor.host)))
            }
            // The others have no variable that is sure to carry its key.
            Through::Gateway(_) => vendor.host == Host::Vendor && vendor.apis != [Api::Ollama],
        }
    }

    /// The plans that its agent's names stand for. A plan that was written for `name` becomes one of them.
    pub async fn plans_of_agent(&self, name: &str) -> Result<PlanApi> {
        match &self.through {
            Through::Own(server) if server.settings().gate.allows_seeds() => {
                let store = &server.proxy().store;
                Tenant::new(store, Tenant::SINGLE).session_or_seed(store, name).await?;
                Ok(self.plans.clone().within(Some(Tenant::SINGLE.into())))
            }
            _ => Ok(self.plans.clone()),
        }
    }

    /// Whether its agent could take `session` over. One that was made through `serve` may be another tenant's.
    pub fn reaches(&self, session: &SessionView) -> bool {
        matches!(self.through, Through::Gateway(_))
            || [Tenant::SINGLE, Tenant::SEEDS].contains(&&*session.tenant)
    }

    /// Waits for the last turn's commit.
    pub async fn close(self) {
        if let Through::Own(server) = self.through {
            server.shut_down().await;
        }
    }
}
