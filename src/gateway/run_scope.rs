//! The plans that the port of a `plantail run` reaches: those of its run, and those of its project.
//!
//! The port takes any key, and all of a user's runs have one tenant, so nothing else keeps projects apart.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, OnceLock, PoisonError},
};

use tokio::sync::{Notify, SetOnce};

use super::{Code, Problem, RunTerms, Tenant};
use crate::{
    session::{Session, SessionId},
    store::{self, Overview, Store},
    text::shortened,
};

const MAX_VISITS: usize = 100_000;
const MAX_STEM_CHARS: usize = 64;

pub struct RunScope {
    pub project: String,
    /// Random. The store knows the run's agents by it.
    pub number: u64,
    /// Set before its session is.
    pub terms: OnceLock<RunTerms>,
    /// A turn waits for a check, and the run has stored a check's result. Each saves the other side a poll.
    pub checks_due: Notify,
    pub checks_ended: Notify,
    /// The name or the id of the run's session, if it has one. That is settled just after the port opens.
    session: SetOnce<Option<String>>,
    visits: Mutex<Visits>,
}

/// A session that a turn of the run was in.
#[derive(Clone, Copy)]
pub struct VisitedSession {
    pub session: SessionId,
    /// A name's id is used again after a deletion, and this tells the two sessions apart.
    pub created_at: u64,
    pub had_plan: bool,
    last_turn: u64,
}

#[derive(Default)]
struct Visits {
    by_session: HashMap<(SessionId, u64), VisitedSession>,
    turns: u64,
}

impl RunScope {
    pub fn new(project: String) -> Self {
        Self {
            project,
            number: rand::random(),
            terms: OnceLock::new(),
            checks_due: Notify::new(),
            checks_ended: Notify::new(),
            session: SetOnce::new(),
            visits: Mutex::default(),
        }
    }

    /// For a request that gives this session name.
    pub fn terms_under(&self, name: Option<&String>) -> RunTerms {
        let terms = self.terms.get().copied().unwrap_or_default();
        let is_own = name.is_none() || name == self.session.get().and_then(Option::as_ref);
        if is_own { terms } else { terms.without_checks() }
    }

    /// Where its port tells of its session, to those who know the run's number.
    pub fn path(&self) -> String {
        format!("/plantail/run/{}", self.number)
    }

    /// The plan that it is working on: that of its latest turn that had one, or else the one that it was given.
    pub async fn current(&self, store: &Store) -> store::Result<Option<Overview>> {
        for visit in self.visits().into_iter().flatten().filter(|visit| visit.had_plan) {
            let found = store.overview(visit.session).await?;
            if let Some(overview) = found.filter(|it| it.session.parent.is_none()) {
                return Ok(Some(overview));
            }
        }
        let Some(name) = self.session().await else { return Ok(None) };
        match Tenant::new(store, Tenant::SINGLE).own_or_seeded(store, name).await? {
            Some(session) => store.overview(session.id).await,
            None => Ok(None),
        }
    }

    pub fn settle(&self, session: Option<String>) {
        _ = self.session.set(session);
    }

    /// The session that a request belongs to if it names none.
    pub async fn session(&self) -> Option<&str> {
        self.session.wait().await.as_deref()
    }

    pub fn note_turn(&self, session: &Session) {
        let Visits { by_session, turns } = &mut *self.lock();
        let Session { id, created_at, .. } = *session;
        let before = by_session.get(&(id, created_at));
        if before.is_some() || by_session.len() < MAX_VISITS {
            *turns += 1;
            let had_plan =
                session.standing.revision.is_some() || before.is_some_and(|visit| visit.had_plan);
            by_session.insert(
                (id, created_at),
                VisitedSession { session: id, created_at, had_plan, last_turn: *turns },
            );
        }
    }

    /// The latest first. `None` if there have been too many to remember.
    pub fn visits(&self) -> Option<Vec<VisitedSession>> {
        let mut visits: Vec<_> = self.lock().by_session.values().copied().collect();
        visits.sort_by_key(|visit| std::cmp::Reverse(visit.last_turn));
        (visits.len() < MAX_VISITS).then_some(visits)
    }

    pub fn covers(&self, overview: &Overview) -> bool {
        self.is_own(&overview.session) || overview.labels.project.as_ref() == Some(&self.project)
    }

    pub async fn reaches(&self, store: &Store, session: &Session) -> store::Result<bool> {
        Ok(self.is_own(session)
            || store.overview(session.id).await?.is_some_and(|it| self.covers(&it)))
    }

    /// What a turn's `name` stands for at this port. One that leads out of reach is not refused, since the client may
    /// have chosen it for ends of its own: `billing` becomes `billing@3f2a9c1e`, a session of this project.
    pub async fn name_within(
        &self,
        store: &Store,
        tenant: &Tenant,
        name: &str,
    ) -> Result<String, Problem> {
        if self.session().await == Some(name) || self.may_use(store, tenant, name).await? {
            return Ok(name.to_owned());
        }
        let hash = blake3::hash(format!("{}\n{name}", self.project).as_bytes());
        let own_name = format!("{}@{}", shortened(name, MAX_STEM_CHARS), &hash.to_hex()[..8]);
        if !self.may_use(store, tenant, &own_name).await? {
            return Err(Code::Forbidden
                .because("this name is of another project's session; choose another"));
        }
        tracing::info!(
            "the request names another project's session, so it has one of this project"
        );
        Ok(own_name)
    }

    async fn may_use(&self, store: &Store, tenant: &Tenant, name: &str) -> store::Result<bool> {
        match tenant.own_or_seeded(store, name).await? {
            Some(session) => self.reaches(store, &session).await,
            None => Ok(true),
        }
    }

    fn is_own(&self, session: &Session) -> bool {
        let is_named = |name: &String| {
            session.name.as_ref() == Some(name) || SessionId::parse(name) == Some(session.id)
        };
        self.session.get().and_then(Option::as_ref).is_some_and(is_named)
            || self.lock().by_session.contains_key(&(session.id, session.created_at))
    }

    fn lock(&self) -> MutexGuard<'_, Visits> {
        self.visits.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
