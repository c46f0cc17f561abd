//! What a person can do with plans, over HTTP or on the command line. Every lookup stays within its scope.

use std::sync::Arc;

use super::views;
use crate::{
    config::{Config, Tenancy},
    gateway::{Code, Problem, Tenant, check_name},
    plan::{Draft, Guard, Plan, Rules, Write},
    session::{Author, Id, Revision, Session, SessionId, TurnRecord},
    store::{self, Logged, Overview, Store},
};

/// An edit that loses a race with a turn is made again on the newer plan.
const EDIT_ATTEMPTS: usize = 16;

pub enum Scope {
    Tenant(Tenant),
    /// `creates_in` is the tenant that gets a session made under a new name, if any can.
    Everyone {
        creates_in: Option<&'static str>,
    },
}

pub struct Desk {
    pub(super) store: Arc<Store>,
    scope: Scope,
    rules: Rules,
    name_chars: usize,
}

/// The session that an edit is for.
pub struct Target {
    pub session: Session,
    pub is_new: bool,
}

/// Some of a list, and the cursor of the rest.
type Page<T> = Result<(Vec<T>, Option<String>), Problem>;

impl Scope {
    pub fn everyone(config: &Config, allows_seeds: bool) -> Self {
        let single = (config.tenant == Tenancy::Single).then_some(Tenant::SINGLE);
        Self::Everyone { creates_in: single.or(Some(Tenant::SEEDS)).filter(|_| allows_seeds) }
    }
}

impl Desk {
    pub fn new(store: Arc<Store>, config: &Config, scope: Scope) -> Self {
        // The guard is for the model.
        Self {
            store,
            scope,
            rules: Rules { guard: Guard::Off, ..config.rules() },
            name_chars: config.limits.name_chars,
        }
    }

    /// The one tenant in scope, unless all are.
    pub fn tenant(&self) -> Option<&str> {
        match &self.scope {
            Scope::Tenant(tenant) => Some(&tenant.name),
            Scope::Everyone { .. } => None,
        }
    }

    pub async fn sessions(&self, cursor: Option<&str>, limit: u64) -> Page<Overview> {
        let cursor = read_cursor(cursor, |text| {
            text.split_once('.').and_then(|(at, id)| Some((at.parse().ok()?, SessionId::parse(id)?)))
        })?;
        let found = self.store.overviews(self.tenant(), cursor, limit + 1).await?;
        page(found, limit, |last| format!("{}.{}", last.session.active_at, last.session.id))
    }

    pub async fn find(&self, name: &str) -> Result<Session, Problem> {
        self.try_find(name).await?.ok_or_else(not_found)
    }

    pub async fn overview(&self, name: &str) -> Result<Overview, Problem> {
        self.store.overview(self.find(name).await?.id).await?.ok_or_else(not_found)
    }

    pub async fn revisions(&self, name: &str, cursor: Option<&str>, limit: u64) -> Page<Logged> {
        let before = read_cursor(cursor, |text| text.parse().ok())?.unwrap_or(u64::MAX);
        page(self.store.revision_log(self.find(name).await?.id, 0..before, limit + 1).await?, limit, |last| {
            last.number.to_string()
        })
    }

    pub async fn turns(&self, name: &str, cursor: Option<&str>, limit: u64) -> Page<Arc<TurnRecord>> {
        let before = read_cursor(cursor, |text| u128::from_str_radix(text, 16).ok())?.unwrap_or(u128::MAX);
        let found = self
            .store
            .turns_before(self.find(name).await?.id, Id::from_bytes(before.to_be_bytes()), limit + 1)
            .await?;
        page(found, limit, |last| format!("{:?}", last.id))
    }

    pub async fn delete(&self, name: &str) -> Result<SessionId, Problem> {
        let id = self.find(name).await?.id;
        self.store.delete(id).await?.then_some(id).ok_or_else(not_found)
    }

    /// The session of this name, or a new one. An id that is not in scope is not taken for a name.
    pub async fn target(&self, name: &str) -> Result<Target, Problem> {
        let session = match (self.try_find(name).await?, &self.scope) {
            (Some(session), _) => return Ok(Target { session, is_new: false }),
            _ if SessionId::parse(name).is_some() => return Err(not_found()),
            (None, Scope::Tenant(tenant)) => tenant.new_session(Some(name)),
            (None, Scope::Everyone { creates_in: Some(tenant) }) => {
                Tenant::new(&self.store, tenant).new_session(Some(name))
            }
            (None, Scope::Everyone { creates_in: None }) => {
                return Err(Code::BadRequest
                    .because("say whose the new session is, with `?tenant=` or --tenant (as in key:alice)"));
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
        for _ in 0..EDIT_ATTEMPTS {
            let Target { session, is_new } = &target;
            if if_match.is_some_and(|tags| *is_new || !views::matches_etag(session, tags)) {
                break;
            }
            let current = self.store.revision(id, session.revision).await?;
            let before = current.as_ref().map_or(Plan::NONE, |revision| &revision.plan);
            let plan = before.apply(write, &[], &self.rules).map_err(bad_plan)?.plan;
            let is_unchanged = plan == *before && !is_new;
            let edit = Revision::new(
                store::new_id().after(session.revision),
                before,
                plan,
                Author::Person,
                Vec::new(),
            );
            if is_unchanged || self.store.edit(session, *is_new, &edit).await? {
                return self.store.overview(id).await?.ok_or_else(not_found);
            }
            target = Target { session: self.store.session(id).await?.ok_or_else(not_found)?, is_new: false };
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
        let items = found
            .ok_or_else(|| Code::NotFound.because("the session has no such revision"))?
            .revision
            .plan
            .items;
        let drafts = items.into_iter().map(|item| Draft {
            id: Some(item.id),
            content: Some(item.content),
            status: Some(item.status),
            note: item.note,
        });
        self.edit(
            Target { session, is_new: false },
            &Write { drafts: drafts.collect(), merge: false },
            if_match,
        )
        .await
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
fn bad_plan(fault: String) -> Problem {
    let located = fault.strip_prefix("todos[").and_then(|rest| rest.split_once(']'));
    let reworded =
        located.and_then(|(index, rest)| Some(format!("item {}{rest}", index.parse::<usize>().ok()? + 1)));
    Code::BadPlan.because(reworded.unwrap_or(fault))
}

fn not_found() -> Problem {
    Code::NotFound
        .because("no session has this id or name; `plantail sessions` and /plantail/api/sessions list them")
}

fn read_cursor<T>(cursor: Option<&str>, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>, Problem> {
    cursor
        .map(|text| {
            parse(text)
                .ok_or_else(|| Code::BadRequest.because("`cursor` must be the `next` of an earlier page"))
        })
        .transpose()
}

/// `found` has one more than `limit` if there is another page.
fn page<T>(mut found: Vec<T>, limit: u64, cursor: impl Fn(&T) -> String) -> Page<T> {
    let has_more = found.len() as u64 > limit;
    found.truncate(limit as usize);
    let next = found.last().filter(|_| has_more).map(cursor);
    Ok((found, next))
}
