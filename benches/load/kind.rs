//! The kinds of turn that are compared with one on Chat.

use crate::api::Api;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// With random ids, in an unnamed session, on SQLite. The others differ from it in one way.
    Chat,
    Responses,
    Messages,
    Gemini,
    Ollama,
    /// Every reply's call is `call_0`.
    RecurringIds,
    /// With `x-plantail: off`.
    Off,
    /// The agent keeps only its latest exchanges.
    Window,
    /// The model writes its plan on the first turn, and never again.
    NoWrites,
    NamedAndKeyed,
    /// Named and keyed too.
    Postgres,
}

impl Kind {
    /// Every API and kind of id that is held to Chat's cost.
    pub const LIKE_CHAT: [Self; 5] =
        [Self::Responses, Self::Messages, Self::Gemini, Self::Ollama, Self::RecurringIds];

    pub fn label(self) -> &'static str {
        match self {
            Self::Chat => "Chat",
            Self::Responses => "Responses",
            Self::Messages => "Messages",
            Self::Gemini => "Gemini",
            Self::Ollama => "Ollama",
            Self::RecurringIds => "`call_0` ids",
            Self::Off => "`x-plantail: off`",
            Self::Window => "sliding window",
            Self::NoWrites => "no writes",
            Self::NamedAndKeyed => "named and keyed",
            Self::Postgres => "PostgreSQL",
        }
    }

    pub fn api(self) -> Api {
        match self {
            Self::Responses => Api::Responses,
            Self::Messages => Api::Messages,
            Self::Gemini => Api::Gemini,
            Self::Ollama => Api::Ollama,
            _ => Api::Chat,
        }
    }

    pub fn is_named_and_keyed(self) -> bool {
        matches!(self, Self::NamedAndKeyed | Self::Postgres)
    }
}
