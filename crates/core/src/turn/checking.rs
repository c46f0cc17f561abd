//! The pause in a turn while its agent's claims are checked: they are stored as running, and the result is awaited.

use super::{Action, Event, WorkingPlan};

/// How far the pause has got.
#[derive(Clone, Copy)]
pub(super) enum Pause {
    Saving,
    Waiting,
}

impl Pause {
    /// `None` if the agent has no claims.
    pub fn begin(plan: &mut WorkingPlan) -> Option<(Self, Action)> {
        plan.start_checks().then(|| (Self::Saving, Action::Save(plan.commit().into())))
    }

    /// What follows `event`, or `None` when the turn can go on.
    pub fn hear(self, event: Event, plan: &mut WorkingPlan) -> Option<(Self, Action)> {
        match (self, event) {
            (Self::Saving, Event::Ready) => {
                plan.note_saved();
                let seen = plan.commit().change?.from;
                Some((Self::Waiting, Action::AwaitChecks { items: plan.claims(), seen }))
            }
            (Self::Saving, Event::Overtaken(news)) => {
                plan.catch_up(&news);
                Self::begin(plan)
            }
            (Self::Waiting, Event::Overtaken(news)) => {
                plan.catch_up(&news);
                None
            }
            _ => None,
        }
    }
}
