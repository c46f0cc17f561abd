//! A person's changes to what a session is called.

use serde::{Deserialize, Serialize};

use super::{ScopedPlans, not_found};
use crate::{
    gateway::{Code, Problem, Tenant, check_label, check_name},
    session::{Session, SessionId},
    store::{Overview, Relabelling},
};

/// What is left out stays. An empty title or project is removed.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LabelChanges {
    pub name: Option<String>,
    pub title: Option<String>,
    pub project: Option<String>,
}

impl ScopedPlans {
    pub async fn relabel(&self, name: &str, changes: LabelChanges) -> Result<Overview, Problem> {
        let Overview { session, labels, .. } = self.overview(name).await?;
        if let Some(name) = &changes.name {
            self.check_is_free(name, &session).await?;
        }
        let changed = |what, new: Option<String>, old| new.map_or(Ok(old), |new| check_label(what, &new));
        let relabelling = Relabelling {
            name: changes.name.or(session.name),
            title: changed("title", changes.title, labels.title)?,
            project: changed("project", changes.project, labels.project)?,
        };
        let is_stored = self.store.relabel(session.id, &relabelling).await?;
        let overview = self.store.overview(session.id).await?.ok_or_else(not_found)?;
        if is_stored { Ok(overview) } else { Err(name_taken()) }
    }

    /// Agents under a name that leads to another session would otherwise be handed this plan.
    async fn check_is_free(&self, name: &str, session: &Session) -> Result<(), Problem> {
        check_name(name, self.name_chars)?;
        if SessionId::beginning_with(name).is_some() {
            return Err(Code::BadName.because("the session name reads as an id; choose another"));
        }
        match Tenant::new(&self.store, &session.tenant).session(&self.store, name).await? {
            Some(other) if other.id != session.id => Err(name_taken()),
            _ => Ok(()),
        }
    }
}

fn name_taken() -> Problem {
    Code::NameTaken.because("another session has this name, or began with it; choose another")
}
