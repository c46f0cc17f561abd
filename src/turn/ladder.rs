//! The ladder: each time that the upstream refuses what we changed, the turn tries less of ours, and at last none.
//!
//! Example: a gateway refuses the recitation. `Full` and `NoTool` fail, and `Own` works. The next eight turns
//! start at `Own`. The ninth tries `Full` again, and if that fails, the next try is 64 turns later.

use super::{Input, refusal::Cause};
use crate::session::{Clue, Footing, Rung, Shed};

/// Each refusal multiplies by this the turns for which a branch stays down.
const PATIENCE: u32 = 8;
const MAX_TURNS_DOWN: u32 = 64;

pub(super) struct Ladder {
    pub rung: Rung,
    /// The rungs that this turn went down to.
    pub steps: Vec<Rung>,
    /// The causes of its refusals.
    causes: Vec<Cause>,
    /// Nothing has been answered since the last step, so its rung has had its try.
    is_untried: bool,
    inherited: Footing,
}

impl Ladder {
    pub fn new(input: &Input<'_>, inherited: Footing) -> Self {
        let rung = if input.keeps_out {
            Rung::Own
        } else if inherited.turns_left > 0 && !has_reason_to_climb(input) {
            inherited.rung
        } else {
            Rung::Full
        };
        Self { rung, steps: Vec::new(), causes: Vec::new(), is_untried: false, inherited }
    }

    /// The rungs to try after a refusal, in order. One whose request would be the same again is skipped.
    pub fn below(&self, cause: Cause) -> impl Iterator<Item = Rung> + use<> {
        let rungs: &[Rung] = match cause {
            // The tool and one recitation are so small that going without one of them is not worth a try.
            Cause::TooLong => &[Rung::Shed, Rung::Own],
            Cause::Reasoning => &[Rung::Shed, Rung::NoTool, Rung::Own, Rung::NoReasoning],
            Cause::Request | Cause::BadCall => &[Rung::NoTool, Rung::Own],
            Cause::Unrelated => &[Rung::Own],
            Cause::Passing | Cause::Lasting => &[],
        };
        let current = self.rung;
        // The same rung again sheds what has been inserted since the turn got there.
        let may_repeat = !self.is_untried;
        rungs.iter().copied().filter(move |rung| *rung > current || (may_repeat && *rung == current))
    }

    /// `cause` is `None` if it is we who take the tool away.
    pub fn step_to(&mut self, rung: Rung, cause: Option<Cause>) {
        self.rung = rung;
        self.steps.push(rung);
        self.causes.extend(cause);
        self.is_untried = true;
    }

    pub fn note_answered(&mut self) {
        self.is_untried = false;
    }

    /// Whether leaving our tool out was all that it took.
    pub fn blames_tool(&self) -> bool {
        self.steps == [Rung::NoTool] && matches!(self.causes[..], [Cause::Request | Cause::Reasoning])
    }

    /// What the branch is to remember.
    pub fn footing(&self, shed: Option<Shed>) -> Footing {
        let top = Footing { shed, ..Footing::default() };
        let refusals = self.causes.iter().filter(|cause| **cause != Cause::BadCall).count() as u32;
        if self.rung.has_tool() || self.rung == Rung::NoReasoning {
            top
        } else if refusals > 0 {
            let refusals = self.inherited.refusals.saturating_add(refusals);
            let turns_left = PATIENCE.saturating_pow(refusals - 1).min(MAX_TURNS_DOWN);
            Footing { shed, rung: self.rung, turns_left, refusals }
        } else {
            Footing { shed, turns_left: self.inherited.turns_left.saturating_sub(1), ..self.inherited }
        }
    }
}

/// Another API is another upstream. After a compaction or a person's edit, the model needs the plan at once.
fn has_reason_to_climb(input: &Input<'_>) -> bool {
    let request = input.request();
    let Some(parent) = input.start.parent() else { return true };
    let is_compacted = request.link.is_none() && request.entries.len() < parent.outline.entries;
    parent.api != request.api
        || is_compacted
        || matches!(input.start.clue, Clue::Summary | Clue::Name)
        || input.start.missed_edit.is_some()
}
