//! Keyed hashes. Stored marks outlive releases, so a domain's name and inputs must never change.

use serde::{Deserialize, Serialize};

use super::{SessionId, id::hex};
use crate::plan::AgentId;

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(transparent)]
pub struct Mark(#[serde(with = "hex")] u128);

/// Makes one tenant's marks. Each tenant has its own key, so its marks mean nothing to another.
#[derive(Clone)]
pub struct Marker {
    key: [u8; 32],
}

#[cfg(test)]
thread_local! {
    /// Lets a test count work.
    pub(super) static MARKS_MADE: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
}

impl Mark {
    pub fn to_bytes(self) -> [u8; 16] {
        self.0.to_be_bytes()
    }

    pub fn from_bytes(bytes: [u8; 16]) -> Self {
        Self(u128::from_be_bytes(bytes))
    }
}

impl Marker {
    pub fn new(secret: &[u8; 32], tenant: &str) -> Self {
        Self { key: blake3::keyed_hash(secret, format!("marks {tenant}").as_bytes()).into() }
    }

    pub fn mark<T: AsRef<[u8]>>(&self, domain: &str, parts: impl IntoIterator<Item = T>) -> Mark {
        #[cfg(test)]
        MARKS_MADE.set(MARKS_MADE.get() + 1);
        let mut input = Vec::with_capacity(256);
        input.extend_from_slice(domain.as_bytes());
        for part in parts {
            let [a, b, c, d] = (part.as_ref().len() as u32).to_le_bytes();
            input.extend_from_slice(&[0, a, b, c, d]);
            input.extend_from_slice(part.as_ref());
        }
        let hash: [u8; 32] = blake3::keyed_hash(&self.key, &input).into();
        Mark(u128::from_be_bytes(std::array::from_fn(|at| hash[at])))
    }

    /// For a text that is too long to copy. What it gives is never stored.
    pub(super) fn hasher(&self, domain: &str) -> blake3::Hasher {
        blake3::Hasher::new_keyed(blake3::keyed_hash(&self.key, domain.as_bytes()).as_bytes())
    }

    /// The mark of a tool call's id, or of an output item's.
    pub fn id(&self, id: &str) -> Mark {
        self.mark("id", [id])
    }

    /// The mark of a response's id, or of a conversation's.
    pub fn link(&self, id: &str) -> Mark {
        self.mark("link", [id])
    }

    /// The mark that says when an agent was last heard from. It leads to an id of that time, and not to a turn.
    pub fn agent(&self, agent: AgentId) -> Mark {
        self.mark("agent", [&agent.arrived.to_be_bytes()[..], &agent.tag.to_be_bytes()])
    }

    /// A named session's id follows from its name, so processes that meet a new name at once agree on it.
    pub fn session(&self, name: &str, agent: Option<&str>) -> SessionId {
        SessionId::new(self.mark("session", [name].into_iter().chain(agent)).0)
    }
}

/// A record, and the marks that are to lead to it.
#[derive(Debug)]
pub struct Marked<T> {
    pub record: T,
    pub marks: Vec<Mark>,
    /// The marks that the next request is likely to be looked up by, so that the store can have its answer ready.
    pub expected: Vec<Mark>,
}

impl<T> Marked<T> {
    pub fn new(record: T, marks: Vec<Mark>) -> Self {
        Self { record, marks, expected: Vec::new() }
    }
}
