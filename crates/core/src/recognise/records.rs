//! All that recognition needs of the world.

use std::sync::Arc;

use crate::session::{
    Hit, Hits, Id, Mark, Revision, Session, SessionId, SummaryRecord, TurnRecord,
};

/// Why the records could not be read.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unreadable(pub String);

pub type Result<T> = std::result::Result<T, Unreadable>;

/// One tenant's records: the store in the proxy, and a few maps in tests.
pub trait Records: Sync {
    /// Adds to `hits` what `marks` lead to. A mark that many sessions share lists only some, and `named` if
    /// that is one of them.
    fn look_up(
        &self,
        marks: Vec<Mark>,
        named: Option<SessionId>,
        hits: &mut Hits,
    ) -> impl Lookup<()>;

    /// The same, but only if that takes no read. Says whether it did.
    fn look_up_in_memory(&self, _marks: &[Mark], _hits: &mut Hits) -> bool {
        false
    }

    fn session(&self, id: SessionId) -> impl Lookup<Option<Session>>;

    /// In the proxy, this is also where a tenant borrows a seed of that name.
    fn session_named(&self, name: &str) -> impl Lookup<Option<Session>>;

    /// Up to `count` turns, from `tip` back through its ancestors.
    fn ancestry(
        &self,
        session: SessionId,
        tip: Option<Id>,
        count: usize,
    ) -> impl Lookup<Vec<Arc<TurnRecord>>>;

    /// The turns after `turn`, each with its parent, oldest first. Side requests are left out.
    fn turns_after(&self, session: SessionId, turn: Id) -> impl Lookup<Vec<(Id, Option<Id>)>>;

    fn summary(&self, hit: Hit) -> impl Lookup<Option<SummaryRecord>>;

    fn revision(&self, session: SessionId, id: Option<Id>) -> impl Lookup<Option<Arc<Revision>>>;

    /// A session that is not stored yet.
    fn new_session(&self, name: Option<&str>) -> Session;

    fn new_id(&self) -> Id;
}

/// An answer on its way.
pub trait Lookup<T>: Future<Output = Result<T>> + Send {}

impl<T, F: Future<Output = Result<T>> + Send> Lookup<T> for F {}
