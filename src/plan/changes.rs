//! The difference between two revisions.

use serde::{Deserialize, Serialize};

use super::{
    Plan, Status,
    pairing::{Ids, Pairing},
};

/// The texts of the items that a write touched, by what happened to them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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
}

impl Changes {
    pub fn by_verb(&self) -> [(&'static str, &[String]); 8] {
        [
            ("added", &self.added),
            ("ticked", &self.ticked),
            ("started", &self.started),
            ("blocked", &self.blocked),
            ("cancelled", &self.cancelled),
            ("reopened", &self.reopened),
            ("reworded", &self.reworded),
            ("dropped", &self.dropped),
        ]
    }

    pub fn between(before: &Plan, after: &Plan) -> Self {
        let Pairing { pairs, dropped } = Pairing::new(before, after, Ids::Kept);
        let mut changes = Self::default();
        changes.dropped.extend(dropped.iter().map(|item| item.content.clone()));
        for (old, new) in pairs {
            let Some(old) = old else {
                changes.added.push(new.content.clone());
                continue;
            };
            if old.content != new.content {
                changes.reworded.push(new.content.clone());
            }
            let list = match new.status {
                status if status == old.status => continue,
                Status::Completed => &mut changes.ticked,
                Status::Cancelled => &mut changes.cancelled,
                _ if !old.status.is_open() => &mut changes.reopened,
                Status::InProgress => &mut changes.started,
                Status::Blocked => &mut changes.blocked,
                Status::Pending => continue,
            };
            list.push(new.content.clone());
        }
        changes
    }
}
