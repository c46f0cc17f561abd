//! What people do with plans. The plan API and the commands share it.

pub mod etag;
mod page;
mod scope;
pub mod views;

use std::sync::Arc;

use self::page::read_cursor;
pub use self::{page::Page, scope::Scope};
use crate::{
    config::Config,
    gateway::{Code, Problem, Tenant, check_name},
    plan::{Draft, Rules, Write, WriteError},
    session::{Author, Bulletin, Id, Revision, Session, SessionId, Standing, TurnRecord},
    store::{self, Logged, Overview, Store},
};

/// An edit that loses a race with a turn is made again on the newer plan.
const EDIT_ATTEMPTS: usize = 64;

/// The plans that one person may list, read, edit, restore and delete. Every lookup stays within its scope.
pub struct ScopedPlans {
    store: Arc<Store>,
    scope: Scope,
    rules: Rules,
    name_chars: usize,
}

/// The session that an edit is for.
pub struct Target {
    pub session: Session,
    pub is_new: bool,
}

impl ScopedPlans {
    pub fn new(store: Arc<Store>, config: &Config, scope: Scope) -> Self {
        Self { store, scope, rules: config.rules(), name_chars: config.limits.name_chars }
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

    pub async fn sessions(&self, cursor: Option<&str>, limit: u64) -> Result<Page<Overview>, Problem> {
        let cursor = read_cursor(cursor, |text| {
            let (active_at, id) = text.split_once('.')?;
            Some((active_at.parse().ok()?, SessionId::parse(id)?))
        })?;
        let found = self.store.overviews(self.tenant(), cursor, limit + 1).await?;
        Ok(Page::new(found, limit, |last| format!("{}.{}", last.session.active_at, last.session.id)))
    }

    pub async fn find(&self, name: &str) -> Result<Session, Problem> {
        self.try_find(name).await?.ok_or_else(not_found)
    }

    pub async fn overview(&self, name: &str) -> Result<Overview, Problem> {
        let session = self.find(name).await?;
        self.store.overview(session.id).await?.ok_or_else(not_found)
    }

    pub async fn revisions(
        &self,
        name: &str,
        cursor: Option<&str>,
        limit: u64,
    ) -> Result<Page<Logged>, Problem> {
        let before = read_cursor(cursor, |text| text.parse().ok())?.unwrap_or(u64::MAX);
        let session = self.find(name).await?;
        let found = self.store.revision_log(session.id, 0..before, limit + 1).await?;
        Ok(Page::new(found, limit, |last| last.number.to_string()))
    }

    pub async fn turns(
        &self,
        name: &str,
        cursor: Option<&str>,
        limit: u64,
    ) -> Result<Page<Arc<TurnRecord>>, Problem> {
        let before = read_cursor(cursor, |text| u128::from_str_radix(text, 16).ok())?.unwrap_or(u128::MAX);
        let before = Id::from_bytes(before.to_be_bytes());
        let session = self.find(name).await?;
        let found = self.store.turns_before(session.id, before, limit + 1).await?;
        Ok(Page::new(found, limit, |last| format!("{:?}", last.id)))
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

    pub async fn edit(
        &self,
        mut target: Target,
        write: &Write,
        if_match: Option<&str>,
    ) -> Result<Overview, Problem> {
        let id = target.session.id;
        let shown = self.store.revision(id, target.session.standing.revision).await?;
        for _ in 0..EDIT_ATTEMPTS {
            let Target { session, is_new } = &target;
            if if_match.is_some_and(|tags| *is_new || !etag::matches(session, tags)) {
                break;
            }
            let Standing { revision: base, bulletin: previous } = session.standing;
            let current = self.store.revision(id, base).await?;
            let before = Revision::plan_of(current.as_deref());
            let plan =
                before.edit(Revision::plan_of(shown.as_deref()), write, &self.rules).map_err(bad_plan)?;
            let is_unchanged = plan == *before && !is_new;
            let mut edit =
                Revision::new(store::new_id().after(base), before, plan, Author::Person, Vec::new());
            edit.bulletin = Some(Bulletin { previous, base, agent: None });
            if is_unchanged || self.store.edit(session, *is_new, &edit).await? {
                return self.store.overview(id).await?.ok_or_else(not_found);
            }
            let session = self.store.session(id).await?.ok_or_else(not_found)?;
            target = Target { session, is_new: false };
        }
        Err(Code::Stale.because("the plan has changed since it was read; read it again and redo the edit"))
    }

    pub async fn restore(
        &self,
        name: &str,
        number: u64,
        if_match: Option<&str>,
    ) -> Result<Overview, Problem> {
        let session = self.find(name).await?;
        let found = self.store.revision_log(session.id, number..number.saturating_add(1), 1).await?.pop();
        let logged = found.ok_or_else(|| Code::NotFound.because("the session has no such revision"))?;
        let drafts = logged.revision.plan.items.into_iter().map(|item| Draft {
            id: Some(item.id),
            content: Some(item.content),
            status: Some(item.status),
            note: item.note,
        });
        let write = Write { drafts: drafts.collect(), merge: false };
        self.edit(Target { session, is_new: false }, &write, if_match).await
    }

    async fn try_find(&self, name: &str) -> Result<Option<Session>, Problem> {
        let id = SessionId::parse(name);
        if id.is_none() {
            check_name(name, self.name_chars)?;
        }
        if let Scope::Tenant(tenant) = &self.scope {
            return Ok(tenant.session(&self.store, name).await?);
        }
        if let Some(id) = id
            && let Some(session) = self.store.session(id).await?.filter(|session| session.listed)
        {
            return Ok(Some(session));
        }
        match &self.store.sessions_named(name).await?[..] {
            [first, second] => Err(Code::BadName.because(format!(
                "several tenants have a session of this name; give its id ({}, {})",
                first.id, second.id
            ))),
            found => Ok(found.first().cloned()),
        }
    }
}

/// The rules count items from 0, for the model. People count from 1.
fn bad_plan(error: WriteError) -> Problem {
    Code::BadPlan.because(match error {
        WriteError::Item { index, fault } => format!("item {}: {fault}", index + 1),
        other => other.to_string(),
    })
}

fn not_found() -> Problem {
    Code::NotFound
        .because("no session has this id or name; `plantail sessions` and /plantail/api/sessions list them")
}
