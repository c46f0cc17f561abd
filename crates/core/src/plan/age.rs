//! How old a plan is, as far as its reader has to be warned.

use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Age {
    #[default]
    Fresh,
    OverTwentyTurns,
    OverADay,
    BeforeUsersMessage,
    /// The keeper has missed some of the work.
    Behind,
}

impl Age {
    pub(super) const WARNINGS: [Self; 4] =
        [Self::OverTwentyTurns, Self::OverADay, Self::BeforeUsersMessage, Self::Behind];

    /// Of a plan that was last written so long ago.
    pub fn after(turns: u32, time: Duration) -> Self {
        if time > Duration::from_hours(24) {
            Self::OverADay
        } else if turns > 20 {
            Self::OverTwentyTurns
        } else {
            Self::Fresh
        }
    }

    pub(super) fn line(self) -> &'static str {
        match self {
            Self::Fresh => "",
            Self::OverTwentyTurns => "Not updated for over 20 turns.\n",
            Self::OverADay => "Not updated for over a day.\n",
            Self::BeforeUsersMessage => "Written before the user's latest message.\n",
            Self::Behind => "Recent work may be missing from this.\n",
        }
    }
}
