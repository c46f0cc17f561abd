//! Whose plans a person may see and change, and which session a name stands for.

use std::sync::Arc;

use super::views::SessionView;
use crate::{
    config::{Config, Tenancy},
    gateway::{Code, Problem, RunScope, Tenant, allows_seeds, check_name},
    plan::Rules,
    session::{Session, SessionId, Stalling},
    store::{Overview, Store},
};

/// The plans that one person may use. Every lookup stays within it.
pub struct Scope {
    /// It knows no scope, so ask it only about a session that was found here.
    pub store: Arc<Store>,
    /// What the log of revisions calls this person.
    pub person: Option<String>,
    /// Narrows the scope, at the port of a run.
    pub run: Option<Arc<RunScope>>,
    pub(super) rules: Rules,
    pub(super) stalling: Stalling,
    pub(super) name_chars: usize,
    /// `None` for all tenants.
    tenant: Option<Tenant>,
    /// With all tenants in scope, the one that gets a session made under a new name, if any can.
    home: Option<&'static str>,
    tenancy: Tenancy,
}

impl Scope {
    /// For someone who may see the plans of `tenant`, or with `None` of all.
    pub fn new(
        store: &Arc<Store>,
        config: &Config,
        tenant: Option<Tenant>,
        person: Option<String>,
    ) -> Self {
        let (rules, stalling, name_chars) =
            (config.rules(), config.stalling(), config.limits.name_chars);
        Self {
            store: store.clone(),
            person,
            run: None,
            rules,
            stalling,
            name_chars,
            tenant,
            home: None,
            tenancy: config.tenant.clone(),
        }
    }

    /// For someone who may see every plan, and has asked for those of `tenant`, or for all.
    pub async fn of_admin(
        store: &Arc<Store>,
        config: &Config,
        tenant: Option<&str>,
        person: Option<String>,
    ) -> Result<Self, Problem> {
        let tenant = tenant.map(|name| Tenant::named(store, name)).transpose()?;
        let mut this = Self::new(store, config, tenant, person);
        if this.tenant.is_none() && allows_seeds(&config.tenant, store.has_keys().await?) {
            this.home =
                Some(if config.tenant == Tenancy::Single { Tenant::SINGLE } else { Tenant::SEEDS });
        }
        Ok(this)
    }

    /// The one tenant in scope, unless all are.
    pub fn tenant(&self) -> Option<&str> {
        self.tenant.as_ref().map(|tenant| &*tenant.name)
    }

    /// The tenant that gets a session made under a new name, unless that has to be given.
    pub fn tenant_of_new_session(&self) -> Option<&str> {
        self.tenant().or(self.home)
    }

    /// Whether a session that was not found here by its name is in scope.
    pub fn covers(&self, overview: &Overview) -> bool {
        self.tenant().is_none_or(|tenant| overview.session.tenant == tenant)
            && self.run.as_ref().is_none_or(|run| run.covers(overview))
    }

    pub fn view(&self, overview: &Overview) -> SessionView {
        SessionView::new(overview, self.stalling)
    }

    pub async fn find(&self, name: &str) -> Result<Session, Problem> {
        self.try_find(name).await?.ok_or_else(not_found)
    }

    pub async fn overview(&self, session: &Session) -> Result<Overview, Problem> {
        self.store.overview(session.id).await?.ok_or_else(not_found)
    }

    /// `None` if the name is free. One that leads out of a run's reach is not.
    pub async fn try_find(&self, name: &str) -> Result<Option<Session>, Problem> {
        let found = self.look_up(name).await?;
        match (&self.run, &found) {
            (Some(run), Some(session)) if !run.reaches(&self.store, session).await? => {
                Err(not_found())
            }
            _ => Ok(found),
        }
    }

    /// The session for a free name, not yet stored. An id that is not in scope is not taken for a name.
    pub async fn new_session(&self, name: &str) -> Result<Session, Problem> {
        if SessionId::parse(name).is_some() {
            return Err(not_found());
        }
        let message = "say whose the new session is, with `?tenant=` or --tenant (as in key:alice)";
        let tenant =
            self.tenant_of_new_session().ok_or_else(|| Code::BadRequest.because(message))?;
        self.check_has_agents(tenant).await?;
        let session = Tenant::new(&self.store, tenant).new_session(Some(name));
        if tenant == Tenant::SEEDS {
            self.check_is_free(name, &session).await?;
        }
        Ok(session)
    }

    /// A plan of a tenant that no request can now be of would wait for nobody.
    async fn check_has_agents(&self, tenant: &str) -> Result<(), Problem> {
        let has_keys = self.store.has_keys().await?;
        let is_by = |tenancy| !has_keys && self.tenancy == tenancy;
        let is_by_header = !has_keys && matches!(self.tenancy, Tenancy::Header(_));
        let has_agents = match tenant.split_once(':') {
            Some(("key", owner)) => {
                let keys = self.store.keys(1).await?;
                keys.iter().any(|(key, _)| key.owner == owner && !key.is_for_metrics)
            }
            Some(("header", _)) => is_by_header,
            _ => match tenant {
                Tenant::SEEDS => allows_seeds(&self.tenancy, has_keys),
                Tenant::SINGLE => self.tenancy == Tenancy::Single || is_by(Tenancy::Credential),
                Tenant::ADMIN => true,
                _ => is_by(Tenancy::Credential),
            },
        };
        let remedy = match () {
            _ if has_agents => return Ok(()),
            _ if is_by_header => "give header:OWNER",
            _ if has_keys => "give key:OWNER for an owner in `plantail keys list`",
            _ => "leave the tenant out, or first make its key with `plantail keys add`",
        };
        Err(Code::BadRequest
            .because(format!("no agent here is of the tenant {tenant:?}; {remedy}")))
    }

    /// Whether agents that use `name` would get `session`, and no other plan would lose its agents by that.
    pub(super) async fn check_is_free(&self, name: &str, session: &Session) -> Result<(), Problem> {
        let store = &self.store;
        let mut rivals = Vec::new();
        if session.tenant == Tenant::SEEDS {
            // Any tenant may come for a seed, and would rather have a session of its own.
            let first_id = |tenant: &String| Tenant::new(store, tenant).marker.session(name, None);
            let begun = store.overviews(store.tenants().await?.iter().map(first_id).collect());
            rivals.extend(begun.await?.into_iter().map(|overview| overview.session));
            rivals.extend(store.sessions_named(name, None).await?);
        }
        let found = Tenant::new(store, &session.tenant).own_or_seeded(store, name).await?;
        let has_seeds = allows_seeds(&self.tenancy, store.has_keys().await?);
        rivals.extend(found.filter(|other| has_seeds || other.tenant == session.tenant));
        if rivals.iter().any(|other| other.id != session.id) { Err(name_taken()) } else { Ok(()) }
    }

    async fn look_up(&self, name: &str) -> Result<Option<Session>, Problem> {
        let ids = SessionId::beginning_with(name);
        if ids.is_none() {
            check_name(name, self.name_chars)?;
        }
        let found = match &self.tenant {
            Some(tenant) => tenant.session(&self.store, name).await?,
            None => self.in_any_tenant(name).await?,
        };
        match (found, ids) {
            (None, Some(ids)) => only_one(
                self.store.sessions_within(ids, self.tenant()).await?,
                "several ids begin like this",
            ),
            (found, _) => Ok(found),
        }
    }

    async fn in_any_tenant(&self, name: &str) -> Result<Option<Session>, Problem> {
        if let Some(id) = SessionId::parse(name)
            && let Some(session) = self.store.session(id).await?.filter(|session| session.listed)
        {
            return Ok(Some(session));
        }
        let named = self.store.sessions_named(name, None).await?;
        match (only_one(named, "several tenants have a session of this name")?, self.home) {
            // A new session of this name would have the id of one that has been renamed.
            (None, Some(home)) => Ok(self
                .store
                .session(Tenant::new(&self.store, home).marker.session(name, None))
                .await?),
            (found, _) => Ok(found),
        }
    }
}

fn only_one(mut found: Vec<Session>, if_several: &str) -> Result<Option<Session>, Problem> {
    match &found[..] {
        [first, second, ..] => Err(Code::BadName
            .because(format!("{if_several}; give its id ({}, {})", first.id, second.id))),
        _ => Ok(found.pop()),
    }
}

pub(super) fn name_taken() -> Problem {
    Code::NameTaken.because("another session has this name, or began with it; choose another")
}

pub(super) fn not_found() -> Problem {
    Code::NotFound.because(
        "no session has this id or name; `plantail sessions` and /plantail/api/sessions list them",
    )
}
