//! Loads the branch and the plan that a turn starts with, once its origin is known.

use std::sync::Arc;

use super::{
    Destination, Origin, Records,
    search::{Found, Named, Search},
};
use crate::{
    plan::Plan,
    session::{Author, Clue, Id, Revision, Session},
    store::Result,
    turn::{PlanSource, Start},
};

pub(super) async fn load<'r>(
    search: &Search<'_, 'r, impl Records>,
    origin: Origin,
) -> Result<(Start<'r>, Destination)> {
    let records = search.records;
    let (mut start, destination) = match origin {
        Origin::New { session, clue } => {
            (Start::new(records.new_id(), clue), Destination::new(session, true))
        }
        Origin::Continued { session, found } => {
            (after(records, &session, found).await?, Destination::new(session, false))
        }
        Origin::Resumed { session, head } => {
            let mut start = match head {
                Some(turn) => {
                    let found = Found { session: session.id, turn, clue: Clue::Name, position: None };
                    after(records, &session, found).await?
                }
                None => Start::new(records.new_id(), Clue::Name),
            };
            take_current_plan(records, &mut start, &session).await?;
            (start, Destination::new(session, false))
        }
        Origin::Copied { source, found, named } => copy(records, &source, found, *named).await?,
    };
    start.side = search.side;
    Ok((start, destination))
}

/// Starts after a turn of `session`, with the plan as it stood there unless a person has edited it since.
async fn after<'r>(records: &impl Records, session: &Session, found: Found) -> Result<Start<'r>> {
    let Found { turn, clue, position, .. } = found;
    let id = records.new_id().after(Some(turn.id).max(session.head));
    let mut start = Start::new(id, clue);
    start.position = position;
    start.linked = clue == Clue::Link;
    start.missed_edit = session.edit.filter(|edit| turn.state.edit != Some(*edit));
    start.plan = records.revision(session.id, start.missed_edit.or(turn.state.revision)).await?;
    if start.missed_edit.is_none()
        && let Some(mirrored) = &turn.mirrored
    {
        let before = records.revision(session.id, mirrored.before).await?;
        start.before_mirroring = Some(before.map(|before| before.plan.clone()).unwrap_or_default());
    }
    start.branch = records.ancestry(session.id, turn.parent, turn.reach).await?;
    start.branch.insert(0, turn);
    Ok(start)
}

/// The name gets the branch that its request holds, and that branch's plan unless it has one of its own.
async fn copy<'r>(
    records: &impl Records,
    source: &Session,
    found: Found,
    named: Named,
) -> Result<(Start<'r>, Destination)> {
    let mut start = after(records, source, found).await?;
    start.clue = Clue::Copy;
    start.id = start.id.after(named.session.head);

    let mut destination = Destination::new(named.session, named.is_new);
    destination.copied_turns = start.branch.clone();
    let session = &mut destination.session;
    let is_only_a_copy = session.origin == Some(source.id) && session.edit.is_none();
    if session.revision.is_some() && !is_only_a_copy {
        take_current_plan(records, &mut start, session).await?;
    } else {
        let id = Id::new(start.id.micros(), records.new_id().random());
        let copy_of = |plan: &Plan| Revision::new(id, Plan::NONE, plan.clone(), Author::Copy, Vec::new());
        start.plan = start.plan.map(|revision| Arc::new(copy_of(&revision.plan)));
        start.plan_source = PlanSource::Copy;
        destination.copied_plan = start.plan.clone();
    }
    if named.is_new {
        session.origin.get_or_insert(source.id);
    }
    Ok((start, destination))
}

async fn take_current_plan(records: &impl Records, start: &mut Start<'_>, session: &Session) -> Result<()> {
    start.plan_source = PlanSource::Session { revision: session.revision, edit: session.edit };
    start.plan = records.revision(session.id, session.revision).await?;
    Ok(())
}
