//! A person's writes to a plan.

use super::{ScopedPlans, Target, etag, not_found};
use crate::{
    gateway::{Code, Problem},
    plan::{Draft, Write, WriteError},
    session::{Author, Bulletin, Labels, Revision, Standing},
    store::{self, Overview},
};

/// An edit that loses a race with a turn is made again on the newer plan.
const ATTEMPTS: usize = 64;

pub struct Edit<'e> {
    pub write: Write,
    pub if_match: Option<&'e str>,
    /// For a session that the edit creates.
    pub project: Option<String>,
    pub restores: Option<u64>,
}

impl ScopedPlans {
    pub async fn edit(&self, mut target: Target, edit: &Edit<'_>) -> Result<Overview, Problem> {
        let id = target.session.id;
        let shown = self.store.revision(id, target.session.standing.revision).await?;
        let shown = Revision::plan_of(shown.as_deref());
        for _ in 0..ATTEMPTS {
            let Target { session, is_new } = &target;
            if edit.if_match.is_some_and(|tags| *is_new || !etag::matches(session, tags)) {
                break;
            }
            let Standing { revision: base, bulletin: previous } = session.standing;
            let current = self.store.revision(id, base).await?;
            let before = Revision::plan_of(current.as_deref());
            let plan = before.edit(shown, &edit.write, &self.rules).map_err(bad_plan)?;
            let is_unchanged = plan == *before && !is_new;
            let mut revision =
                Revision::new(store::new_id().after(base), before, plan, Author::Person, Vec::new());
            revision.bulletin = Some(Bulletin { previous, base, agent: None });
            revision.by.clone_from(&self.person);
            revision.restores = edit.restores;
            let project = edit.project.as_ref().or(self.run.as_ref().map(|run| &run.project));
            let labels = Labels { project: project.filter(|_| *is_new).cloned(), ..Labels::default() };
            if is_unchanged || self.store.edit(session, *is_new, &revision, &labels).await? {
                return self.store.overview(id).await?.ok_or_else(not_found);
            }
            let session = self.store.session(id).await?.ok_or_else(not_found)?;
            target = Target { session, is_new: false };
        }
        Err(Code::Stale.because("the plan has changed since it was read; read it again and redo the edit"))
    }

    pub async fn restore(
        &self,
        name: &str,
        number: u64,
        if_match: Option<&str>,
    ) -> Result<Overview, Problem> {
        let session = self.find(name).await?;
        let found = self.store.revision_log(session.id, number..number.saturating_add(1), 1).await?.pop();
        let logged = found.ok_or_else(|| Code::NotFound.because("the session has no such revision"))?;
        let drafts = logged.revision.plan.items.into_iter().map(|item| Draft {
            id: Some(item.id),
            content: Some(item.content),
            status: Some(item.status),
            note: item.note,
        });
        let write = Write { drafts: drafts.collect(), merge: false };
        let edit = Edit { write, if_match, project: None, restores: Some(number) };
        self.edit(Target { session, is_new: false }, &edit).await
    }
}

/// The rules count items from 0, for the model. People count from 1.
fn bad_plan(error: WriteError) -> Problem {
    Code::BadPlan.because(match error {
        WriteError::Item { index, fault } => format!("item {}: {fault}", index + 1),
        other => other.to_string(),
    })
}
