//! What people do with plans. The plan API and the commands share it.

use std::sync::Arc;

use super::{Scope, views};
use crate::{
    config::Config,
    gateway::{Code, Problem, RunScope, Tenant, check_name},
    plan::Rules,
    session::{Session, SessionId, Stalling},
    store::{Overview, Store},
};

/// The plans that one person may list, read, edit, restore and delete. Every lookup stays within its scope.
pub struct ScopedPlans {
    pub(super) store: Arc<Store>,
    scope: Scope,
    /// Narrows the scope, at the port of a run.
    pub(super) run: Option<Arc<RunScope>>,
    /// What the log of revisions calls this person.
    pub(super) person: Option<String>,
    pub(super) rules: Rules,
    pub(super) stalling: Stalling,
    pub(super) name_chars: usize,
}

/// The session that an edit is for.
pub struct Target {
    pub session: Session,
    pub is_new: bool,
}

impl ScopedPlans {
    pub fn new(store: Arc<Store>, config: &Config, scope: Scope, person: Option<String>) -> Self {
        let (rules, stalling) = (config.rules(), config.stalling());
        Self { store, scope, run: None, person, rules, stalling, name_chars: config.limits.name_chars }
    }

    pub fn at_port_of(self, run: Option<Arc<RunScope>>) -> Self {
        Self { run, ..self }
    }

    /// Whether a session that was not found here by its name is in scope.
    pub fn covers(&self, overview: &Overview) -> bool {
        self.tenant().is_none_or(|tenant| overview.session.tenant == tenant)
            && self.run.as_ref().is_none_or(|run| run.covers(overview))
    }

    pub fn view(&self, overview: &Overview) -> serde_json::Value {
        views::session(overview, self.stalling)
    }

    /// Whether a new session's tenant has to be given.
    pub fn needs_tenant(&self) -> bool {
        matches!(self.scope, Scope::Everyone { creates_in: None })
    }

    /// The store knows no scope, so ask it only about a session that was found here.
    pub fn store(&self) -> &Arc<Store> {
        &self.store
    }

    /// The one tenant in scope, unless all are.
    pub fn tenant(&self) -> Option<&str> {
        match &self.scope {
            Scope::Tenant(tenant) => Some(&tenant.name),
            Scope::Everyone { .. } => None,
        }
    }

    pub async fn find(&self, name: &str) -> Result<Session, Problem> {
        self.try_find(name).await?.ok_or_else(not_found)
    }

    pub async fn overview(&self, name: &str) -> Result<Overview, Problem> {
        let session = self.find(name).await?;
        self.store.overview(session.id).await?.ok_or_else(not_found)
    }

    pub async fn delete(&self, name: &str) -> Result<SessionId, Problem> {
        let id = self.find(name).await?.id;
        if self.store.delete(id).await? { Ok(id) } else { Err(not_found()) }
    }

    /// The session of this name, or a new one. An id that is not in scope is not taken for a name.
    pub async fn target(&self, name: &str) -> Result<Target, Problem> {
        if let Some(session) = self.try_find(name).await? {
            return Ok(Target { session, is_new: false });
        }
        if SessionId::parse(name).is_some() {
            return Err(not_found());
        }
        let session = match &self.scope {
            Scope::Tenant(tenant) => tenant.new_session(Some(name)),
            Scope::Everyone { creates_in: Some(tenant) } => {
                Tenant::new(&self.store, tenant).new_session(Some(name))
            }
            Scope::Everyone { creates_in: None } => {
                let message = "say whose the new session is, with `?tenant=` or --tenant (as in key:alice)";
                return Err(Code::BadRequest.because(message));
            }
        };
        Ok(Target { session, is_new: true })
    }

    /// A name that leads out of a run's reach is not free either.
    async fn try_find(&self, name: &str) -> Result<Option<Session>, Problem> {
        let found = self.look_up(name).await?;
        match (&self.run, &found) {
            (Some(run), Some(session)) if !run.reaches(&self.store, session).await? => Err(not_found()),
            _ => Ok(found),
        }
    }

    async fn look_up(&self, name: &str) -> Result<Option<Session>, Problem> {
        let ids = SessionId::beginning_with(name);
        if ids.is_none() {
            check_name(name, self.name_chars)?;
        }
        let found = match &self.scope {
            Scope::Tenant(tenant) => tenant.session(&self.store, name).await?,
            Scope::Everyone { creates_in } => self.in_any_tenant(name, *creates_in).await?,
        };
        match (found, ids) {
            (None, Some(ids)) => {
                only_one(self.store.sessions_within(ids, self.tenant()).await?, "several ids begin like this")
            }
            (found, _) => Ok(found),
        }
    }

    async fn in_any_tenant(&self, name: &str, home: Option<&str>) -> Result<Option<Session>, Problem> {
        if let Some(id) = SessionId::parse(name)
            && let Some(session) = self.store.session(id).await?.filter(|session| session.listed)
        {
            return Ok(Some(session));
        }
        let named = self.store.sessions_named(name, None).await?;
        match (only_one(named, "several tenants have a session of this name")?, home) {
            // A new session of this name would have the id of one that has been renamed.
            (None, Some(home)) => {
                Ok(self.store.session(Tenant::new(&self.store, home).marker.session(name, None)).await?)
            }
            (found, _) => Ok(found),
        }
    }
}

fn only_one(mut found: Vec<Session>, if_several: &str) -> Result<Option<Session>, Problem> {
    match &found[..] {
        [first, second, ..] => {
            Err(Code::BadName.because(format!("{if_several}; give its id ({}, {})", first.id, second.id)))
        }
        _ => Ok(found.pop()),
    }
}

/// The commands know it by these words, from a gateway of any release, so they must not change.
pub fn not_found() -> Problem {
    Code::NotFound
        .because("no session has this id or name; `plantail sessions` and /plantail/api/sessions list them")
}
