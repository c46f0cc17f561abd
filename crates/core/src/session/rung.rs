//! How much of ours a request has, and what a branch remembers of that.

use serde::{Deserialize, Serialize};

use super::{Id, Mark};

/// A step of the ladder that a turn goes down while the upstream refuses it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rung {
    /// The trail, earlier insertions, the tool and the recitation.
    #[default]
    Full,
    /// All of those but the trail.
    NoTrail,
    /// The tool and the recitation.
    Shed,
    /// Only the recitation.
    NoTool,
    /// The client's own request, with only what it cannot work without.
    Own,
    /// The same with all its reasoning, for an upstream that would rather have that than not.
    AllReasoning,
    /// The same without its reasoning, which may have been signed in a session that we cannot find.
    NoReasoning,
}

/// What a branch has learnt from refusals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Footing {
    pub shed: Option<Shed>,
    /// The rung that worked, and how many more turns start there before the top is tried again.
    pub rung: Rung,
    pub turns_left: u32,
    /// Since the top last worked.
    pub refusals: u32,
    /// The model and the size of the request that was last refused.
    pub model: Option<Mark>,
    pub request_bytes: usize,
    /// The upstream takes reasoning without the insertions that it was made with, so shedding leaves it in.
    pub keeps_reasoning: bool,
}

/// The insertions that are left out for good.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shed {
    /// Those of all the turns before this one.
    pub before: Id,
    /// The reasoning of those turns would be refused without them, so it is left out too.
    pub drops_reasoning: bool,
}

impl Footing {
    pub fn drops_reasoning(&self) -> bool {
        self.shed.is_some_and(|shed| shed.drops_reasoning)
    }
}

impl Rung {
    pub fn name(self) -> &'static str {
        match self {
            Self::Full => "full",
            Self::NoTrail => "no_trail",
            Self::Shed => "shed",
            Self::NoTool => "no_tool",
            Self::Own => "own",
            Self::AllReasoning => "all_reasoning",
            Self::NoReasoning => "no_reasoning",
        }
    }

    pub fn has_tool(self) -> bool {
        self < Self::NoTool
    }

    pub fn recites(self) -> bool {
        self < Self::Own
    }
}
