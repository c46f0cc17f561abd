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
        if let Some(id) = SessionId::parse(name)
            && let Some(session) =
                store.session(id).await?.filter(|session| session.tenant == self.name && session.listed)
        {
            return Ok(Some(session));
        }
        store.session(self.marker.session(name, None)).await
    }

    /// Takes the seed of this name, if there is one.
    pub async fn claim_seed(&self, store: &Store, name: &str) -> store::Result<Option<Session>> {
        let Some(seed) = Self::new(store, Self::SEEDS).session(store, name).await? else { return Ok(None) };
        let id = self.marker.session(name, None);
        store.hand_over(seed.id, id, &self.name).await?;
        store.session(id).await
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
