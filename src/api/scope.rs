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
    pub fn new_session(&self, name: &str) -> Result<Session, Problem> {
        if SessionId::parse(name).is_some() {
            return Err(not_found());
        }
        let message = "say whose the new session is, with `?tenant=` or --tenant (as in key:alice)";
        let tenant =
            self.tenant_of_new_session().ok_or_else(|| Code::BadRequest.because(message))?;
        Ok(Tenant::new(&self.store, tenant).new_session(Some(name)))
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

pub(super) fn not_found() -> Problem {
    Code::NotFound.because(
        "no session has this id or name; `plantail sessions` and /plantail/api/sessions list them",
    )
}
