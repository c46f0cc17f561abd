//! The settings that shape a turn.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::plan::Rules;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub rules: Rules,
    pub keeper: Keeper,
    /// For one answer to the keeper.
    pub keeper_tokens: u64,
    pub when: When,
    pub native: Native,
    pub recites: bool,
    pub history: History,
    pub every: u32,
    /// The tokens of recitations in a context past which an unchanged plan is recited short, if it ever is.
    pub context_budget: Option<usize>,
    /// Tokens for the brief, a section's text and the findings.
    pub prose_budget: usize,
    /// Tokens for the calls that are put back after a cut. With none, no call is stored either.
    pub trail_budget: usize,
    pub own_message: bool,
    /// Hidden rounds before the model is told to go on with the work.
    pub hidden_rounds: usize,
    /// How long an idle agent keeps the item that it has in progress.
    pub claim_time: Duration,
    pub stop_guard: bool,
    pub shows_plan: bool,
    /// The most that earlier turns' insertions may add to a request. Past it they are shed.
    pub max_restored_bytes: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum When {
    /// A request without tools gets ours only if its session has a name, or under `run`.
    #[default]
    Auto,
    Always,
    WithTools,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Native {
    #[default]
    Mirror,
    Intercept,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum History {
    #[default]
    Keep,
    Drop,
}

/// Who keeps the plan.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Keeper {
    /// With our tool.
    #[default]
    Model,
    /// By asking the model aside.
    Proxy,
}
