//! The names of the rules of recognition, as a turn records them.

use serde::{Deserialize, Serialize};

/// How a request was recognised.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Clue {
    /// `previous_response_id` or `conversation`.
    Link,
    CallId,
    History,
    Summary,
    ReplyText,
    /// A side request that quotes the session's replies.
    Quote,
    Name,
    /// A new name, or another session's turn under a name.
    Copy,
    SubAgent,
    /// It fitted several sessions, so it began a new one.
    Tie,
    New,
}

impl Clue {
    /// Whether the context begins again, and is no shortened form of the last turn's.
    pub fn begins_afresh(self) -> bool {
        matches!(self, Self::Summary | Self::Name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Link => "link",
            Self::CallId => "call_id",
            Self::History => "history",
            Self::Summary => "summary",
            Self::ReplyText => "reply_text",
            Self::Quote => "quote",
            Self::Name => "name",
            Self::Copy => "copy",
            Self::SubAgent => "sub_agent",
            Self::Tie => "tie",
            Self::New => "new",
        }
    }
}
