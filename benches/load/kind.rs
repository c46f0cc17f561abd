//! The kinds of turn that are compared with the plain one.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Chat Completions with random ids, in an unnamed session, on SQLite.
    Plain,
    NamedAndKeyed,
    /// Every reply's call is `call_0`.
    RecurringIds,
    /// Anthropic's API, with `cache_control` on whichever message is last.
    Messages,
    /// Named and keyed too.
    Postgres,
}

impl Kind {
    pub fn label(self) -> &'static str {
        match self {
            Self::Plain => "Plain turn",
            Self::NamedAndKeyed => "Named and keyed",
            Self::RecurringIds => "`call_0` ids",
            Self::Messages => "Messages",
            Self::Postgres => "PostgreSQL",
        }
    }

    pub fn is_named_and_keyed(self) -> bool {
        matches!(self, Self::NamedAndKeyed | Self::Postgres)
    }
}
