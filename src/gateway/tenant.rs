//! A tenant, the sessions that its names stand for, and what a name or a label may be.

use http::HeaderMap;

use super::{Code, Problem};
use crate::{
    session::{Marker, Session, SessionId},
    store::{self, Store},
};

pub const PROJECT_HEADER: &str = "x-plantail-project";
pub const MAX_LABEL_CHARS: usize = 500;
const MAX_OWNER_CHARS: usize = 200;

pub struct Tenant {
    pub name: String,
    pub marker: Marker,
}

impl Tenant {
    pub const SINGLE: &str = "single";
    /// Holds plans that were written before it was known whose agent would use them.
    pub const SEEDS: &str = "seed";
    pub const ADMIN: &str = "admin";
    pub(super) const ANONYMOUS: &str = "anonymous";
    pub(super) const CREDENTIAL_DIGITS: usize = 32;

    pub fn new(store: &Store, name: &str) -> Self {
        Self { name: name.to_owned(), marker: Marker::new(store.secret(), name) }
    }

    /// The person whom a tenant stands for, if it says.
    pub fn owner(tenant: &str) -> Option<&str> {
        tenant.strip_prefix("key:").or(tenant.strip_prefix("header:"))
    }

    /// The tenant that a person has named. One that no request could be of is refused, or a plan would wait there for
    /// nobody.
    pub fn named(store: &Store, name: &str) -> Result<Self, Problem> {
        let is_digit = |byte: u8| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
        let is_possible = match name.split_once(':') {
            Some(("key", owner)) => check_owner(owner).is_ok_and(|checked| checked == owner),
            Some(("header", value)) => !value.is_empty() && value.is_ascii(),
            Some(("credential", hash)) => {
                hash.len() == Self::CREDENTIAL_DIGITS && hash.bytes().all(is_digit)
            }
            _ => [Self::SINGLE, Self::SEEDS, Self::ADMIN, Self::ANONYMOUS].contains(&name),
        };
        if is_possible {
            return Ok(Self::new(store, name));
        }
        Err(Code::BadRequest.because(format!(
            "no key could be of the tenant {name:?}; a gateway key's is key:OWNER, and each session gives its own"
        )))
    }

    /// The tenant's session with this id or name.
    pub async fn session(&self, store: &Store, name: &str) -> store::Result<Option<Session>> {
        Ok(self.own_or_seeded(store, name).await?.filter(|session| session.tenant == self.name))
    }

    /// The same, but failing that it takes the seed of this name, if there is one.
    pub async fn session_or_seed(
        &self,
        store: &Store,
        name: &str,
    ) -> store::Result<Option<Session>> {
        match self.own_or_seeded(store, name).await? {
            Some(seed) if seed.tenant == Self::SEEDS => {
                store.hand_over(seed.id, Self::SEEDS, &self.name).await?;
                self.session(store, name).await
            }
            found => Ok(found.filter(|session| session.tenant == self.name)),
        }
    }

    /// Whether `name` stands for this session of the tenant's, whatever others there are.
    pub fn is_first_choice(&self, session: &Session, name: &str) -> bool {
        session.listed
            && SessionId::parse(name).is_none()
            && session.id == self.marker.session(name, None)
    }

    /// A session answers to its id, to the name that it began with, to the one that it has now, and to the start
    /// of its id. One that began as a seed may be another tenant's by now.
    pub async fn own_or_seeded(&self, store: &Store, name: &str) -> store::Result<Option<Session>> {
        let is_within_reach =
            |session: &Session| session.tenant == self.name || session.tenant == Self::SEEDS;
        let ids = [
            SessionId::parse(name),
            Some(self.marker.session(name, None)),
            Some(Self::seed_id(store, name)),
        ];
        let mut seed = None;
        for id in ids.into_iter().flatten() {
            match store
                .session(id)
                .await?
                .filter(|session| session.listed && is_within_reach(session))
            {
                Some(own) if own.tenant == self.name => return Ok(Some(own)),
                found => seed = seed.or(found),
            }
        }
        if let Some(renamed) = store.sessions_named(name, Some(&self.name)).await?.pop() {
            return Ok(Some(renamed));
        }
        if let Some(ids) = SessionId::beginning_with(name)
            && let [only] = &store.sessions_within(ids, Some(&self.name)).await?[..]
        {
            return Ok(Some(only.clone()));
        }
        match seed {
            Some(seed) => Ok(Some(seed)),
            None => Ok(store.sessions_named(name, Some(Self::SEEDS)).await?.pop()),
        }
    }

    /// A seed keeps this id when a tenant takes it, so that those who watch or edit it can go on.
    fn seed_id(store: &Store, name: &str) -> SessionId {
        Marker::new(store.secret(), Self::SEEDS).session(name, None)
    }

    /// A session that is not stored yet.
    pub fn new_session(&self, name: Option<&str>) -> Session {
        let id = name
            .map_or_else(|| SessionId::new(rand::random()), |name| self.marker.session(name, None));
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

/// A gateway key's owner, without space around it.
pub fn check_owner(owner: &str) -> Result<&str, Problem> {
    if !(1..=MAX_OWNER_CHARS).contains(&owner.trim().chars().count())
        || owner.contains(char::is_control)
    {
        return Err(Code::BadRequest
            .because(format!("the owner must be 1 to {MAX_OWNER_CHARS} characters on one line")));
    }
    Ok(owner.trim())
}

/// A title or a project, without space around it. An empty one is none.
pub fn check_label(what: &str, text: &str) -> Result<Option<String>, Problem> {
    if text.chars().nth(MAX_LABEL_CHARS).is_some() || text.contains(char::is_control) {
        let message =
            format!("the {what} must be one line of at most {MAX_LABEL_CHARS} characters");
        return Err(Code::BadRequest.because(message));
    }
    Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty()))
}

pub fn project_in(headers: &HeaderMap) -> Result<Option<String>, Problem> {
    let Some(value) = headers.get(PROJECT_HEADER) else { return Ok(None) };
    let what = "project (x-plantail-project)";
    let text = str::from_utf8(value.as_bytes());
    check_label(
        what,
        text.map_err(|_| Code::BadRequest.because(format!("the {what} is not UTF-8")))?,
    )
}
