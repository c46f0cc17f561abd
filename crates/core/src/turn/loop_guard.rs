//! Notices a model that calls only our tool, round after round.

use super::working_plan::Effect;
use crate::plan::Write;

#[derive(Default)]
pub(super) struct LoopGuard {
    pub stage: Stage,
    /// The last hidden round's, to notice a model that repeats itself. `None` for one that could not be read.
    last_writes: Vec<Option<Write>>,
}

/// How far a model has gone in calling only our tool.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Stage {
    #[default]
    Open,
    /// It has been told to go on with the work.
    Nudged,
    /// It has lost the tool, and has one round left.
    Last,
}

impl LoopGuard {
    /// Whether a hidden round that follows `earlier_rounds` gets nowhere. A small model varies how it words a write
    /// that it repeats, so one that changes nothing counts too.
    pub fn is_idle(
        &mut self,
        writes: Vec<Option<Write>>,
        effects: &[Effect],
        earlier_rounds: usize,
    ) -> bool {
        let repeats = writes == self.last_writes;
        let changes_nothing =
            earlier_rounds > 0 && effects.iter().all(|effect| *effect == Effect::Unchanged);
        self.last_writes = writes;
        repeats || changes_nothing
    }
}
