//! Loads the branch and the plan that a turn starts with, once its origin is known.

use std::sync::Arc;

use super::{
    Addressee, Destination, Origin, Records, news,
    search::{Found, Named, Search},
    start::{PlanSource, Start},
    twins,
};
use crate::{
    plan::{AgentId, Untold},
    recognise::records::Result,
    session::{Clue, Id, News, Revision, Session, Stretch, TurnRecord},
};

pub(super) async fn start<'r>(
    search: &Search<'_, 'r, impl Records>,
    origin: Origin,
) -> Result<(Start<'r>, Destination)> {
    let records = search.records;
    let (mut start, destination) = match origin {
        Origin::New { session, clue } => {
            let mut start = Start::new(records.new_id(), clue);
            start.agent = new_agent(search, &session, start.id);
            (start, Destination::new(session, true))
        }
        Origin::Continued { session, found } => {
            let has_twin = twins::has_twin(search, &found).await?;
            let mut start = after(search, &session, found).await?;
            start.agent =
                start.agent.filter(|_| !has_twin).or(new_agent(search, &session, start.id));
            start.news = missed_by_branch(search, &session, &start).await?;
            (start, Destination::new(session, false))
        }
        Origin::Resumed { session, head } => {
            let mut start = match head {
                Some(turn) => {
                    let found =
                        Found { session: session.id, turn, clue: Clue::Name, position: None };
                    after(search, &session, found).await?
                }
                None => Start::new(records.new_id(), Clue::Name),
            };
            let unheard = unheard_by_last_turn(search, &session, &start).await?;
            join(search, &mut start, &session, unheard).await?;
            (start, Destination::new(session, false))
        }
        Origin::Copied { source, found, named } => copy(search, &source, found, *named).await?,
    };
    start.is_named = search.named.is_some();
    Ok((start, destination))
}

/// Starts after a turn of `session`, with the plan as it stood there.
async fn after<'r>(
    search: &Search<'_, 'r, impl Records>,
    session: &Session,
    found: Found,
) -> Result<Start<'r>> {
    let records = search.records;
    let Found { turn, clue, position, .. } = found;
    let id = records.new_id().after(Some(turn.id).max(session.head));
    let mut start = Start::new(id, clue);
    start.position = position;
    start.linked = clue == Clue::Link && search.evidence.request.link.is_some();
    start.agent = turn.state.agent;
    start.plan = records.revision(session.id, turn.state.revision).await?;
    if let Some(mirrored) = &turn.awaited.mirrored {
        let before = records.revision(session.id, mirrored.before).await?;
        start.before_mirroring = Some(Revision::plan_of(before.as_deref()).clone());
    }
    start.branch = with_ancestors(records, session, &turn, turn.context()).await?;
    let is_cut = || turn.trail.since_cut.is_some() || search.evidence.has_lost_replies_since(&turn);
    if turn.trail.calls > 0 && !clue.begins_afresh() && is_cut() {
        start.past = with_ancestors(records, session, &turn, turn.past()).await?;
    }
    Ok(start)
}

async fn with_ancestors(
    records: &impl Records,
    session: &Session,
    turn: &Arc<TurnRecord>,
    stretches: impl Iterator<Item = Stretch>,
) -> Result<Vec<Arc<TurnRecord>>> {
    let mut turns = vec![turn.clone()];
    for Stretch { newest, count } in stretches {
        turns.extend(records.ancestry(session.id, newest, count).await?);
    }
    Ok(turns)
}

/// The name gets the branch that its request holds, and that branch's plan unless it has one of its own.
async fn copy<'r>(
    search: &Search<'_, 'r, impl Records>,
    source: &Session,
    found: Found,
    named: Named,
) -> Result<(Start<'r>, Destination)> {
    let mut start = after(search, source, found).await?;
    start.clue = Clue::Copy;
    start.id = start.id.after(named.session.head);

    let mut destination = Destination::new(named.session, named.is_new);
    destination.copied_turns = [&start.branch[..], &start.past].concat();
    destination.copied_turns.sort_by_key(|turn| std::cmp::Reverse(turn.id));
    destination.copied_turns.dedup_by_key(|turn| turn.id);
    let session = &mut destination.session;
    if session.standing.revision.is_some() && session.origin != Some(source.id) {
        join(search, &mut start, session, Untold::default()).await?;
    } else {
        start.plan_source =
            PlanSource::Copy { news_of_source: missed_by_branch(search, source, &start).await? };
        // The agent is named after the turn that is copied, so that a retry is the same agent.
        start.agent =
            new_agent(search, session, start.parent().map_or(start.id, |parent| parent.id));
        start.news = missed_since(search, session, &start, None).await?;
    }
    if named.is_new {
        session.origin.get_or_insert(source.id);
    }
    Ok((start, destination))
}

/// A conversation that is new to `session` takes its current plan.
async fn join(
    search: &Search<'_, '_, impl Records>,
    start: &mut Start<'_>,
    session: &Session,
    untold: Untold,
) -> Result<()> {
    start.agent = new_agent(search, session, start.id);
    start.news = missed_since(search, session, start, session.standing.bulletin).await?;
    start.plan.clone_from(&start.news.current);
    start.plan_source = PlanSource::Session { untold };
    start.before_mirroring = None;
    Ok(())
}

/// The edits that the session's last turn did not get to hear of. Whoever takes over from it has to.
async fn unheard_by_last_turn(
    search: &Search<'_, '_, impl Records>,
    session: &Session,
    start: &Start<'_>,
) -> Result<Untold> {
    let Some(last) = start.parent() else { return Ok(Untold::default()) };
    let mut knowledge = last.state.told.knowledge.clone();
    knowledge.retell(&last.state.told.in_result);
    let plan = Revision::plan_of(start.plan.as_deref()).clone();
    missed_by_branch(search, session, start).await?.apply(plan, &mut knowledge);
    Ok(knowledge.untold())
}

fn new_agent(
    search: &Search<'_, '_, impl Records>,
    session: &Session,
    first_turn: Id,
) -> Option<AgentId> {
    let agent = AgentId { arrived: first_turn.micros(), tag: first_turn.random() as u32 };
    search.shares(session.id).then_some(agent)
}

async fn missed_by_branch(
    search: &Search<'_, '_, impl Records>,
    session: &Session,
    start: &Start<'_>,
) -> Result<News> {
    missed_since(search, session, start, start.parent().and_then(|parent| parent.state.bulletin))
        .await
}

async fn missed_since(
    search: &Search<'_, '_, impl Records>,
    session: &Session,
    start: &Start<'_>,
    bulletin: Option<Id>,
) -> Result<News> {
    let reader = Addressee { turn: start.id, agent: start.agent, bulletin };
    news::read(search.records, search.evidence.marker, session, reader).await
}
