//! How far a turn has had to give way.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    Open,
    /// The model has been told to go on with the work.
    Nudged,
    /// The client's own request, with only the recitation added.
    Fallback(Reason),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reason {
    RoundLimit,
    /// The upstream refused a request whose tool may have been the cause.
    ToolRefused,
    OtherRefusal,
}

impl Stage {
    pub fn is_fallback(self) -> bool {
        matches!(self, Self::Fallback(_))
    }

    pub fn follows_refusal(self) -> bool {
        matches!(self, Self::Fallback(Reason::ToolRefused | Reason::OtherRefusal))
    }
}
