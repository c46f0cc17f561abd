//! A tenant, and the sessions that its names stand for.

use super::{Code, Problem};
use crate::{
    session::{Marker, Session, SessionId},
    store::{self, Store},
};

pub struct Tenant {
    pub name: String,
    pub marker: Marker,
}

impl Tenant {
    pub const SINGLE: &str = "single";
    /// Holds plans that were written before it was known whose agent would use them.
    pub const SEEDS: &str = "seed";

    pub fn new(store: &Store, name: &str) -> Self {
        Self { name: name.to_owned(), marker: Marker::new(store.secret(), name) }
    }

    /// The tenant's session with this id or name.
    pub async fn session(&self, store: &Store, name: &str) -> store::Result<Option<Session>> {
        Ok(self.own_or_seeded(store, name).await?.filter(|session| session.tenant == self.name))
    }

    /// The same, but failing that it takes the seed of this name, if there is one.
    pub async fn session_or_seed(&self, store: &Store, name: &str) -> store::Result<Option<Session>> {
        match self.own_or_seeded(store, name).await? {
            Some(seed) if seed.tenant == Self::SEEDS => {
                store.hand_over(seed.id, Self::SEEDS, &self.name).await?;
                self.session(store, name).await
            }
            found => Ok(found.filter(|session| session.tenant == self.name)),
        }
    }

    /// A session that began as a seed may be another tenant's by now.
    async fn own_or_seeded(&self, store: &Store, name: &str) -> store::Result<Option<Session>> {
        if let Some(id) = SessionId::parse(name)
            && let Some(session) =
                store.session(id).await?.filter(|session| session.tenant == self.name && session.listed)
        {
            return Ok(Some(session));
        }
        match store.session(self.marker.session(name, None)).await? {
            Some(session) => Ok(Some(session)),
            None => store.session(Self::seed_id(store, name)).await,
        }
    }

    /// A seed keeps this id when a tenant takes it, so that those who watch or edit it can go on.
    fn seed_id(store: &Store, name: &str) -> SessionId {
        Marker::new(store.secret(), Self::SEEDS).session(name, None)
    }

    /// A session that is not stored yet.
    pub fn new_session(&self, name: Option<&str>) -> Session {
        let id = name.map_or_else(|| SessionId::new(rand::random()), |name| self.marker.session(name, None));
        Session { name: name.map(str::to_owned), ..Session::new(id, &self.name, store::now()) }
    }
}

pub fn check_name(name: &str, max_chars: usize) -> Result<(), Problem> {
    let fault = match name {
        _ if name.trim().is_empty() => "is empty".to_owned(),
        _ if name.chars().nth(max_chars).is_some() => {
            format!("is over {max_chars} characters (limits.name_chars)")
        }
        _ if name.contains(char::is_control) => "has a control character".to_owned(),
        _ => return Ok(()),
    };
    Err(Code::BadName.because(format!("the session name {fault}; choose another")))
}
