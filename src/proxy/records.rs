//! The store, as recognition sees it.

use std::sync::Arc;

use futures_util::TryFutureExt;

use super::seed::Seed;
use crate::{
    gateway::Tenant,
    recognise::{Lookup, Records},
    session::{Hit, Hits, Id, Mark, Revision, Session, SessionId, SummaryRecord, TurnRecord},
    store::{self, Store},
};

pub struct TenantRecords<'s> {
    pub store: &'s Store,
    pub tenant: &'s Tenant,
    /// A name that the tenant has not used may borrow a plan that was written for it, which is noted here.
    pub seed: Option<&'s Seed>,
    /// A session of the tenant's that has been read for this request already.
    pub known: Option<&'s Session>,
}

impl Records for TenantRecords<'_> {
    fn look_up(
        &self,
        marks: Vec<Mark>,
        named: Option<SessionId>,
        hits: &mut Hits,
    ) -> impl Lookup<()> {
        self.store.look_up(marks, named, hits).err_into()
    }

    fn look_up_in_memory(&self, marks: &[Mark], hits: &mut Hits) -> bool {
        self.store.look_up_in_memory(marks, hits)
    }

    fn session(&self, id: SessionId) -> impl Lookup<Option<Session>> {
        self.store.session(id).err_into()
    }

    fn session_named(&self, name: &str) -> impl Lookup<Option<Session>> {
        self.own_or_seed(name).err_into()
    }

    fn ancestry(
        &self,
        session: SessionId,
        tip: Option<Id>,
        count: usize,
    ) -> impl Lookup<Vec<Arc<TurnRecord>>> {
        self.store.ancestry(session, tip, count).err_into()
    }

    fn turns_after(&self, session: SessionId, turn: Id) -> impl Lookup<Vec<(Id, Option<Id>)>> {
        self.store.turns_after(session, turn).err_into()
    }

    fn summary(&self, hit: Hit) -> impl Lookup<Option<SummaryRecord>> {
        self.store.summary(hit).err_into()
    }

    fn revision(&self, session: SessionId, id: Option<Id>) -> impl Lookup<Option<Arc<Revision>>> {
        self.store.revision(session, id).err_into()
    }

    fn new_session(&self, name: Option<&str>) -> Session {
        self.tenant.new_session(name)
    }

    fn new_id(&self) -> Id {
        store::new_id()
    }
}

impl TenantRecords<'_> {
    async fn own_or_seed(&self, name: &str) -> store::Result<Option<Session>> {
        if let Some(known) = self.known.filter(|known| self.tenant.is_first_choice(known, name)) {
            return Ok(Some(known.clone()));
        }
        let Some(seed) = self.seed else { return self.tenant.session(self.store, name).await };
        let found = self.tenant.own_or_seeded(self.store, name).await?;
        if let Some(waiting) = found.as_ref().filter(|session| session.tenant == Tenant::SEEDS) {
            seed.lend(self.store, waiting).await?;
        }
        Ok(found)
    }
}
