//! A question of our own for the client's model, in a request that has nothing of the conversation.

use serde::{Deserialize, Serialize};

use super::{Json, Object};

/// Members of the client's request that hold for ours too: who answers, under what terms, and whether it thinks.
const CARRIED: [&str; 10] = [
    "model",
    "anthropic_version",
    "keep_alive",
    "provider",
    "inference_geo",
    "user",
    "safety_identifier",
    "chat_template_kwargs",
    "enable_thinking",
    "think",
];

/// A higher effort is left out, since thinking would use up the answer's few tokens.
const LOW_EFFORTS: [&str; 3] = ["none", "minimal", "low"];

pub struct Aside {
    pub instructions: &'static str,
    pub text: String,
    /// The JSON schema of the answer. The instructions say the same, for upstreams that take none.
    pub schema: String,
    pub max_tokens: u64,
}

/// How much an aside asks of the upstream. After a refusal the next is tried.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phrasing {
    /// The schema, at temperature 0.
    #[default]
    Schema,
    /// No schema, at temperature 0.
    Plain,
    /// Neither, as reasoning models want it.
    Bare,
}

impl Phrasing {
    pub fn next(self) -> Option<Self> {
        match self {
            Self::Schema => Some(Self::Plain),
            Self::Plain => Some(Self::Bare),
            Self::Bare => None,
        }
    }

    /// What the request begins with, on an API whose settings are members of its own.
    pub(super) fn head(self, client_request: Json<'_>) -> Object {
        self.tempered(carried(client_request))
    }

    pub(super) fn tempered(self, settings: Object) -> Object {
        if self == Self::Bare { settings } else { settings.with("temperature", "0") }
    }
}

pub(super) fn carried(client_request: Json<'_>) -> Object {
    let members = CARRIED.into_iter().zip(client_request.pick(CARRIED));
    let set = members.filter(|(_, value)| value.is_set());
    set.fold(Object::default(), |head, (key, value)| head.with(key, value.raw()))
}

impl Aside {
    /// The schema as OpenAI's APIs take it.
    pub(super) fn named_schema(&self) -> Object {
        Object::default().with_text("name", "answer").with("strict", "true").with("schema", &self.schema)
    }
}

pub(super) fn is_low(effort: Json<'_>) -> bool {
    LOW_EFFORTS.iter().any(|low| effort.is(low))
}
