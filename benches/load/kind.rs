//! The kinds of turn that are compared with one on Chat.

use crate::{api::Api, text};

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
    /// The model writes its plan in a reply of its own, which makes a hidden round.
    LoneWrites,
    /// Through `run --sync`, with a file of a few lines.
    SmallFile,
    /// The same with 100 KB of prose before the checklist.
    LargeFile,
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
            Self::LoneWrites => "writes on their own",
            Self::SmallFile => "a small file",
            Self::LargeFile => "a file of 100 KB",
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

    /// The plan's file before the run, if it has one.
    pub fn synced_file(self) -> Option<String> {
        let paragraphs = match self {
            Self::SmallFile => 1,
            Self::LargeFile => 240,
            _ => return None,
        };
        let prose: String = (0..paragraphs).map(|at| text::words(at, 70) + ".\n\n").collect();
        Some(format!("# The task\n\n{prose}- [x] Read it\n"))
    }

    pub fn is_synced(self) -> bool {
        matches!(self, Self::SmallFile | Self::LargeFile)
    }

    pub fn is_named_and_keyed(self) -> bool {
        matches!(self, Self::NamedAndKeyed | Self::Postgres)
    }
}
