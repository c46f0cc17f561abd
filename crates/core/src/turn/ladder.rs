//! The ladder: each time that the upstream refuses what we changed, the turn tries less of ours, and at last none.
//!
//! Example: a gateway refuses the recitation. `Full` and `NoTool` fail, and `Own` works. The next eight turns
//! start at `Own`. The ninth tries `Full` again, and if that fails, the next try is 64 turns later.

use super::{Input, refusal::Cause};
use crate::session::{Footing, Rung, Shed};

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
    /// The trail went at a refusal that it may have caused, unlike a call that the model has botched.
    suspects_trail: bool,
    inherited: Footing,
}

impl Ladder {
    pub fn new(input: &Input<'_>, inherited: Footing) -> Self {
        let rung = if input.keeps_out {
            Rung::Own
        } else if inherited.turns_left > 0 && !has_reason_to_climb(input, &inherited) {
            inherited.rung
        } else if input.takes_no_tools
            && !input.start.parent().is_some_and(|parent| parent.course.offered_tool)
        {
            Rung::NoTool
        } else {
            Rung::Full
        };
        Self {
            rung,
            steps: Vec::new(),
            causes: Vec::new(),
            is_untried: false,
            suspects_trail: false,
            inherited,
        }
    }

    /// The rungs to try after a refusal, in order. One whose request would be the same again is skipped.
    pub fn below(&self, cause: Cause) -> impl Iterator<Item = Rung> + use<> {
        let rungs: &[Rung] = match cause {
            // The tool and one recitation are so small that going without one of them is not worth a try.
            Cause::TooLong => &[Rung::Shed, Rung::Own],
            Cause::Reasoning => {
                &[Rung::Shed, Rung::NoTool, Rung::Own, Rung::AllReasoning, Rung::NoReasoning]
            }
            Cause::Request | Cause::Tools | Cause::Chance => &[Rung::NoTool, Rung::Own],
            Cause::Unrelated => &[Rung::Own],
            Cause::Passing | Cause::Lasting => &[],
        };
        let current = self.rung;
        // The same rung again sheds what has been inserted since the turn got there.
        let may_repeat = !self.is_untried;
        rungs
            .iter()
            .copied()
            .filter(move |rung| *rung > current || (may_repeat && *rung == current))
    }

    /// `cause` is `None` if it is we who take the tool away.
    pub fn step_to(&mut self, rung: Rung, cause: Option<Cause>) {
        self.rung = rung;
        self.steps.push(rung);
        self.causes.extend(cause);
        self.is_untried = true;
    }

    /// The trail goes before anything else, whatever rung the turn stands on.
    pub fn step_past_trail(&mut self, cause: Cause) {
        self.suspects_trail = cause != Cause::Chance;
        self.rung = self.rung.max(Rung::NoTrail);
        self.steps.push(Rung::NoTrail);
    }

    /// Whether that was the last step that it took.
    pub fn has_shown_trail_refused(&self) -> bool {
        self.suspects_trail && self.steps.last() == Some(&Rung::NoTrail)
    }

    /// The turns for which a branch does without what has been refused so many times.
    pub fn patience(refusals: u32) -> u32 {
        PATIENCE.saturating_pow(refusals - 1).min(MAX_TURNS_DOWN)
    }

    pub fn note_answered(&mut self) {
        self.is_untried = false;
    }

    /// Whether it is the tool that was refused, whatever the error said, by a model that has never used it.
    pub fn has_shown_tools_refused(&self, used_tool: bool) -> bool {
        matches!(self.causes[..], [Cause::Tools | Cause::Request])
            && self.rung == Rung::NoTool
            && !used_tool
    }

    /// What the branch is to remember. A turn that failed on every rung has learnt nothing.
    pub fn footing(
        &self,
        input: &Input<'_>,
        shed: Option<Shed>,
        finished: bool,
        used_tool: bool,
    ) -> Footing {
        let keeps_reasoning = match self.rung {
            Rung::AllReasoning if finished => true,
            Rung::NoReasoning if finished => false,
            _ => self.inherited.keeps_reasoning,
        };
        let top = Footing { shed, keeps_reasoning, ..Footing::default() };
        let refusals = self.causes.iter().filter(|cause| **cause != Cause::Chance).count() as u32;
        if self.rung.has_tool() || self.rung > Rung::Own {
            return top;
        }
        if refusals == 0 || !finished {
            let turns_left = self.inherited.turns_left.saturating_sub(1);
            return Footing { shed, turns_left, ..self.inherited };
        }
        let refusals = self.inherited.refusals.saturating_add(refusals);
        // A model that has never used a tool, and refuses ours, is not about to change.
        let takes_no_tools = self.causes == [Cause::Tools] && !used_tool;
        Footing {
            rung: self.rung,
            turns_left: if takes_no_tools { MAX_TURNS_DOWN } else { Self::patience(refusals) },
            refusals,
            model: Some(input.model()),
            request_bytes: input.document.bytes().len(),
            ..top
        }
    }
}

/// Another API or model may refuse nothing. After a compaction or a person's edit, the model needs the plan at once.
fn has_reason_to_climb(input: &Input<'_>, footing: &Footing) -> bool {
    let request = input.request();
    let Some(parent) = input.start.parent() else { return true };
    let has_shrunk =
        input.document.bytes().len() < footing.request_bytes - footing.request_bytes / 10;
    parent.course.api != request.api
        || footing.model.is_some_and(|model| model != input.model())
        || (has_shrunk && request.link.is_none())
        || input.start.clue.begins_afresh()
        || input.start.news.has_edit()
}
