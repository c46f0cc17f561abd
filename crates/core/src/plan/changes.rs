//! The difference between two revisions.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{
    CheckState, Item, Plan, Status,
    pairing::{Ids, Pairing, old_places},
};

/// The texts of the items that a write touched, by what happened to them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct Changes {
    pub added: Vec<String>,
    pub started: Vec<String>,
    pub ticked: Vec<String>,
    pub blocked: Vec<String>,
    pub cancelled: Vec<String>,
    pub reopened: Vec<String>,
    pub reworded: Vec<String>,
    pub dropped: Vec<String>,
    /// Pending again, after being in progress or blocked.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reset: Vec<String>,
    /// Its note is new, changed or gone.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub noted: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub moved: Vec<String>,
    /// It has been given a check.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gated: Vec<String>,
    /// Ticked, but open until its check has passed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub claimed: Vec<String>,
    /// Its check has begun, has passed or has failed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checking: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub verified: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failed: Vec<String>,
    /// New findings.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub found: Vec<String>,
    /// The other parts of the prose that have changed: `brief`, `sections` or `findings`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub revised: Vec<String>,
    /// What each of `reworded` said before.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub old_wordings: Vec<String>,
}

impl Changes {
    pub fn by_verb(&self) -> [(&'static str, &[String]); 18] {
        [
            ("added", &self.added),
            ("ticked", &self.ticked),
            ("started", &self.started),
            ("blocked", &self.blocked),
            ("cancelled", &self.cancelled),
            ("reopened", &self.reopened),
            ("reworded", &self.reworded),
            ("dropped", &self.dropped),
            ("reset", &self.reset),
            ("noted", &self.noted),
            ("moved", &self.moved),
            ("gated", &self.gated),
            ("claimed", &self.claimed),
            ("checking", &self.checking),
            ("verified", &self.verified),
            ("failed", &self.failed),
            ("found", &self.found),
            ("revised", &self.revised),
        ]
    }

    pub fn between(before: &Plan, after: &Plan) -> Self {
        let Pairing { pairs, dropped } = Pairing::new(before, after, Ids::Kept);
        let mut changes = Self {
            moved: moved(before, after)
                .into_iter()
                .map(|at| after.items[at].content.clone())
                .collect(),
            ..Self::default()
        };
        let (old, new) = (&before.prose, &after.prose);
        changes.found.extend(new.findings.iter().filter(|it| !old.findings.contains(it)).cloned());
        let parts = [
            ("brief", old.brief != new.brief),
            ("sections", old.sections != new.sections),
            ("findings", old.findings.iter().any(|it| !new.findings.contains(it))),
        ];
        changes.revised.extend(
            parts.iter().filter(|(_, differs)| *differs).map(|(part, _)| (*part).to_owned()),
        );
        changes.dropped.extend(dropped.iter().map(|item| item.content.clone()));
        for (old, new) in pairs {
            changes.note_check(old, new);
            let Some(old) = old else {
                changes.added.push(new.content.clone());
                continue;
            };
            if old.content != new.content {
                changes.reworded.push(new.content.clone());
                changes.old_wordings.push(old.content.clone());
            }
            if old.note != new.note {
                changes.noted.push(new.content.clone());
            }
            let list = match new.status {
                status if status == old.status || new.is_claimed() => continue,
                Status::Completed => &mut changes.ticked,
                Status::Cancelled => &mut changes.cancelled,
                _ if !old.status.is_open() => &mut changes.reopened,
                Status::InProgress => &mut changes.started,
                Status::Blocked => &mut changes.blocked,
                Status::Pending => &mut changes.reset,
            };
            list.push(new.content.clone());
        }
        changes
    }

    /// Names the item `id` as the one that was moved, if that explains the new order. The plans alone cannot tell
    /// whether `A, B` became `B, A` by a move of A or of B.
    pub fn credit_move(&mut self, before: &Plan, after: &Plan, id: &str) {
        let [old, new] = [before, after].map(|plan| plan.items.iter().find(|item| item.id == id));
        let (Some(old), Some(new)) = (old, new) else { return };
        let mut family = HashSet::from([id]);
        let mut others = Vec::new();
        for item in &after.items {
            if item.id == id || item.parent.as_deref().is_some_and(|it| family.contains(it)) {
                family.insert(&item.id);
            } else {
                others.push(item.clone());
            }
        }
        let has_moved = !self.moved.is_empty() || old.section != new.section;
        if has_moved && moved(before, &Plan::of(others)).is_empty() {
            self.moved = vec![new.content.clone()];
        }
    }

    fn note_check(&mut self, old: Option<&Item>, new: &Item) {
        let was = old.and_then(Item::check_state);
        let failure = new.failure_since_closed();
        let list = match new.check_state() {
            _ if failure.is_some() && failure != old.and_then(Item::failure_since_closed) => {
                &mut self.failed
            }
            state if state == was => return,
            Some(CheckState::Required) if was.is_none() => &mut self.gated,
            Some(CheckState::Claimed) => &mut self.claimed,
            Some(CheckState::Running) => &mut self.checking,
            Some(CheckState::Passed) => &mut self.verified,
            Some(CheckState::Failed) => &mut self.failed,
            _ => return,
        };
        list.push(new.content.clone());
    }
}

/// The places of the fewest items whose moves explain the new order: all but a longest run that is still in its old order.
pub(super) fn moved(before: &Plan, after: &Plan) -> Vec<usize> {
    let places = old_places(before, after, Ids::Kept);
    let kept: Vec<_> =
        places.into_iter().zip(0..).filter_map(|(at, item)| Some((at?, item))).collect();
    // For each length, the lowest old place at which such a run ends. For each item, the longest that ends in it.
    let (mut ends, mut lengths) = (Vec::new(), Vec::new());
    for (place, _) in &kept {
        let shorter = ends.partition_point(|end| end < place);
        match ends.get_mut(shorter) {
            Some(end) => *end = *place,
            None => ends.push(*place),
        }
        lengths.push(shorter + 1);
    }
    let (mut wanted, mut moved) = (ends.len(), Vec::new());
    for ((_, item), length) in kept.iter().zip(lengths).rev() {
        if length == wanted {
            wanted -= 1;
        } else {
            moved.push(*item);
        }
    }
    moved.reverse();
    moved
}
