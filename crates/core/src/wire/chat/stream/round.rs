//! What has come of one streamed round, and what that says about its end.

use crate::wire::{
    Setup,
    chat::{calls::Calls, message::Message},
};

#[derive(Default)]
pub(super) struct ChatRound {
    pub choices: Vec<Choice>,
    pub message: Message,
    /// The latest finish reason, as JSON.
    pub reason: String,
    /// The model went on after a finish, so only the last of them counts.
    pub finishes_early: bool,
}

#[derive(Default)]
pub(super) struct Choice {
    pub calls: Calls,
    pub finished: bool,
}

impl ChatRound {
    pub fn new(setup: &Setup) -> Self {
        Self { choices: (0..setup.choices.max(1)).map(|_| Choice::default()).collect(), ..Self::default() }
    }

    pub fn is_finished(&self) -> bool {
        self.choices.iter().all(|choice| choice.finished)
    }

    pub fn hides_any(&self) -> bool {
        self.message.text.hides_any() || self.choices.iter().any(|choice| choice.calls.hides_any())
    }
}
