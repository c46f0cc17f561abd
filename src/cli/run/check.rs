//! `run --check`: in every plan of the run, each item has to be completed, or given up by someone whose it was.

use std::collections::HashSet;

use anyhow::Result;

use super::outcome::{Outset, RunOutcome};
use crate::{
    api::{RevisionView, SessionView},
    cli::{plan_api::PlanApi, terminal::inert},
    plan::{DroppedWork, Item, Status},
    session::Author,
};

#[derive(Default)]
pub(super) struct Findings {
    /// For the user, whether or not the check fails.
    pub remarks: Vec<String>,
    pub fails: bool,
}

impl Findings {
    pub async fn of(plans: &PlanApi, outset: &Outset, outcome: &RunOutcome) -> Result<Self> {
        let mut this = Self::default();
        let planned: Vec<_> =
            outcome.sessions.iter().filter(|session| session.revision > 0).collect();
        for session in &planned {
            let dropped = dropped_work(session, outset.revisions_since(plans, session).await?);
            let has_moved = planned.iter().any(|fork| goes_on_in(session, fork));
            let items = if has_moved { &[][..] } else { &session.todos.items };
            let heading =
                if planned.len() > 1 { format!("{}: ", inert(&session.id)) } else { String::new() };
            this.add_plan(&heading, items, &session.abandoned, &dropped);
        }
        for id in &outcome.gone {
            this.fail(format!("the plan of {} was deleted or undone during the run", inert(id)));
        }
        let was_finished = outset.session.as_ref().is_some_and(|own| {
            !own.todos.items.is_empty() && own.todos.open_items().next().is_none()
        });
        if !outcome.has_turns && !was_finished {
            this.fail(
                "no turn came through plantail, so nothing shows that the work was done".into(),
            );
        }
        Ok(this)
    }

    /// `abandoned` has ids of `items`.
    fn add_plan(
        &mut self,
        heading: &str,
        items: &[Item],
        abandoned: &[String],
        dropped: &[(DroppedWork, Author)],
    ) {
        let undone: Vec<_> = items.iter().filter(|item| item.status != Status::Completed).collect();
        if undone.is_empty() && dropped.is_empty() {
            return;
        }
        let open = undone.iter().filter(|item| item.status.is_open()).count();
        self.fails |= open > 0;
        let mut text =
            format!("{heading}items still open: {open}; cancelled: {}", undone.len() - open);
        if !dropped.is_empty() {
            text += &format!("; dropped: {}", dropped.len());
        }
        let mut add_line = |line: String, is_abandoned: bool, author: Author| {
            self.fails |= is_abandoned;
            let blame = match author {
                _ if !is_abandoned => "",
                Author::Person => " (deleted from the file, which the agent can write too)",
                _ => " (given up by a model that did not write it)",
            };
            text += &format!("\n    {line}{blame}");
        };
        for item in undone {
            let note =
                item.note.as_ref().map(|note| format!(" — {}", inert(note))).unwrap_or_default();
            add_line(
                format!("{} {}{note}", item.status.symbol(), inert(&item.content)),
                abandoned.contains(&item.id),
                Author::Model,
            );
        }
        for (work, author) in dropped {
            add_line(format!("dropped: {}", inert(&work.content)), work.abandoned, *author);
        }
        self.remarks.push(text);
    }

    pub fn add(&mut self, more: Self) {
        self.remarks.extend(more.remarks);
        self.fails |= more.fails;
    }

    pub fn fail(&mut self, remark: String) {
        self.fails = true;
        self.remarks.push(remark);
    }
}

/// Some clients go on under a new name, as after a compaction. The plan that they leave behind is an old copy.
fn goes_on_in(session: &SessionView, fork: &SessionView) -> bool {
    fork.origin.as_ref() == Some(&session.id)
        && fork.parent == session.parent
        && session.active_at <= fork.created_at
}

/// What `revisions`, the newest first, have dropped for good: it was not ticked later, nor brought back to stay.
fn dropped_work(session: &SessionView, revisions: Vec<RevisionView>) -> Vec<(DroppedWork, Author)> {
    let kept = session.todos.items.iter().filter(|item| item.status != Status::Cancelled);
    let kept: HashSet<_> = kept.map(|item| &item.content).collect();
    let (mut made_good, mut dropped) = (HashSet::new(), Vec::new());
    for RevisionView { changes, dropped_work, author, .. } in revisions {
        let lost = dropped_work.into_iter().rev().filter(|work| !made_good.contains(&work.content));
        dropped.extend(lost.map(|work| (work, author)));
        made_good.extend(changes.ticked);
        made_good.extend(changes.added.into_iter().filter(|text| kept.contains(text)));
    }
    dropped.reverse();
    dropped
}
