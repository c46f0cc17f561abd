//! Whose an item is, and what has been given up by someone whose it was not.

use serde::{Deserialize, Serialize};

use super::{
    Plan,
    pairing::{Ids, Pairing},
};

/// One of the conversations that work a shared plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentId {
    /// When its first turn began, in microseconds since the epoch.
    pub arrived: u64,
    /// Tells apart agents that arrive together.
    pub tag: u32,
}

/// Someone who writes to a plan.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Party {
    Person,
    /// The one conversation of a plan that is not shared.
    #[default]
    Model,
    Agent(AgentId),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Provenance {
    /// A person wrote, changed or moved the item, so it is no model's own.
    pub by_person: bool,
    #[serde(skip_serializing_if = "Party::is_model")]
    pub added_by: Party,
    /// The agent that has the item in progress, in a shared plan. It keeps the item through a block.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_by: Option<AgentId>,
    /// Who wrote the end of its note, and where that begins. Without this, the note is its owner's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub noted_by: Option<(Party, usize)>,
    /// A model whose own the item is not has blocked it, so its owner cannot drop it meanwhile.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_blocked_by_another: bool,
    /// Set while the item is cancelled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cancelled_by: Option<Party>,
}

/// An item that a model's write removed with its work not done.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct DroppedWork {
    pub content: String,
    /// It was not that model's own.
    pub abandoned: bool,
}

impl AgentId {
    /// In a bulletin, the conversation that has no name, and so had the plan to itself when it began.
    pub const FIRST: Self = Self { arrived: 0, tag: 0 };
}

impl Party {
    pub fn of_model(agent: Option<AgentId>) -> Self {
        agent.map_or(Self::Model, Self::Agent)
    }

    fn is_model(&self) -> bool {
        *self == Self::Model
    }
}

impl Provenance {
    pub(super) fn is_plain(&self) -> bool {
        *self == Self::default()
    }

    /// Whether the item was cancelled by a model whose own it was not.
    pub fn is_abandoned(&self) -> bool {
        self.cancelled_by.is_some_and(|party| !self.may_be_given_up_by(party))
    }

    /// A person may give up any item, and a model those that are its own.
    fn may_be_given_up_by(&self, party: Party) -> bool {
        party == Party::Person || self.is_own_of(party)
    }

    /// Only an item's own model may drop, reword or move it.
    pub fn is_own_of(&self, model: Party) -> bool {
        model == self.added_by && !self.by_person
    }

    /// Who wrote the end of the item's note, and where that begins.
    pub(super) fn last_note(&self) -> (Party, usize) {
        self.noted_by.unwrap_or((if self.by_person { Party::Person } else { self.added_by }, 0))
    }
}

impl DroppedWork {
    /// What `writer` left undone by making `after` of `before`. Other work under an item's id is not that item.
    pub fn between(before: &Plan, after: &Plan, writer: Party) -> Vec<Self> {
        let dropped = Pairing::new(before, after, Ids::MayBeReused).dropped.into_iter();
        dropped
            .filter(|item| item.status.is_open() || item.provenance.is_abandoned())
            .map(|item| Self {
                content: item.content.clone(),
                abandoned: item.provenance.is_abandoned()
                    || !item.provenance.may_be_given_up_by(writer),
            })
            .collect()
    }
}
