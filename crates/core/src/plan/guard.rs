//! Notices writes that lose track of work.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{
    Item, Plan, Status,
    pairing::{Ids, Pairing},
    quoting::quoted_list,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Guard {
    Off,
    /// Apply the write and name the concerns.
    #[default]
    Warn,
    /// Reject a write that raises a concern.
    Strict,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Concern {
    pub kind: ConcernKind,
    pub items: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ConcernKind {
    Dropped,
    Reopened,
    SeveralInProgress,
    Skipped,
}

pub(super) fn inspect(before: &Plan, after: &Plan) -> Vec<Concern> {
    let Pairing { pairs, dropped } = Pairing::new(before, after, Ids::Kept);
    let dropped = dropped.into_iter().filter(|item| item.status.is_open()).collect();
    let reopened = pairs
        .iter()
        .filter(|(old, new)| {
            old.is_some_and(|old| old.status == Status::Completed) && new.status.is_open()
        })
        .map(|(_, new)| *new)
        .collect();
    let mut in_progress: Vec<_> =
        after.items.iter().filter(|item| item.status == Status::InProgress).collect();
    if in_progress.len() == 1 {
        in_progress.clear();
    }
    [
        (ConcernKind::Dropped, dropped),
        (ConcernKind::Reopened, reopened),
        (ConcernKind::SeveralInProgress, in_progress),
        (ConcernKind::Skipped, skipped(&pairs)),
    ]
    .into_iter()
    .filter(|(_, items)| !items.is_empty())
    .map(|(kind, items)| Concern {
        kind,
        items: items.iter().map(|item| item.content.clone()).collect(),
    })
    .collect()
}

/// Unticked items ahead of one that this write starts or ticks. A blocked item is already on record, and a claimed
/// one has been ticked.
fn skipped<'p>(pairs: &[(Option<&Item>, &'p Item)]) -> Vec<&'p Item> {
    let last_to_become = |status| {
        let became = |(old, new): &(Option<&Item>, &Item)| {
            new.status == status && old.is_none_or(|old| old.status != status)
        };
        pairs.iter().rposition(became).unwrap_or(0)
    };
    let (started, ticked) = (last_to_become(Status::InProgress), last_to_become(Status::Completed));
    let passed_over = |index, item: &Item| match item.status {
        Status::Pending => index < started.max(ticked),
        Status::InProgress => index < ticked,
        _ => false,
    };
    pairs
        .iter()
        .enumerate()
        .filter(|(index, (old, item))| {
            passed_over(*index, item) && !old.is_some_and(Item::is_claimed)
        })
        .map(|(_, p)| p.1)
        .collect()
}

pub(super) fn refusal(concerns: &[Concern]) -> String {
    let with_remedy = |concern: &Concern| {
        let remedy = match concern.kind {
            ConcernKind::Dropped => "keep each in the list, as cancelled or blocked with a note",
            ConcernKind::Reopened => "leave each completed and add a new item for what remains",
            ConcernKind::SeveralInProgress => {
                "keep one, and set the others to pending, or blocked with a note"
            }
            ConcernKind::Skipped => {
                "complete each first, or set it to cancelled or blocked with a note"
            }
        };
        format!("{concern}; {remedy}")
    };
    concerns.iter().map(with_remedy).collect::<Vec<_>>().join(". Also, ")
}

impl fmt::Display for Concern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = match self.kind {
            ConcernKind::Dropped => "open items dropped",
            ConcernKind::Reopened => "completed items reopened",
            ConcernKind::SeveralInProgress => "several items in progress",
            ConcernKind::Skipped => "earlier open items skipped",
        };
        write!(f, "{what}: {}", quoted_list(&self.items))
    }
}
