//! Reads what others have done to a session's plan since a branch last looked.

use super::Records;
use crate::{
    plan::AgentId,
    recognise::records::Result,
    session::{Author, Hits, Id, Marker, News, OthersChange, Revision, Session},
};

/// A branch that has missed more bulletins than this takes the session's plan whole, if any that is read is another's.
const MAX_BULLETINS: usize = 512;
/// Of the turns that began after one, so many of the newest are searched for its retry.
const MAX_LATER_TURNS: usize = 32;

/// The turn that news is for.
#[derive(Clone, Copy)]
pub struct Addressee {
    pub turn: Id,
    pub agent: Option<AgentId>,
    /// The last bulletin that its branch has taken up.
    pub bulletin: Option<Id>,
}

pub(super) async fn read(
    records: &impl Records,
    marker: &Marker,
    session: &Session,
    reader: Addressee,
) -> Result<News> {
    let mut news = News {
        current: records.revision(session.id, session.standing.revision).await?,
        bulletin: session.standing.bulletin,
        read_at: records.new_id().micros(),
        ..News::default()
    };
    read_bulletins(records, session, reader, &mut news).await?;
    if let Some(agent) = reader.agent {
        news.at_work =
            others_at_work(records, marker, session, agent, news.current.as_deref()).await?;
    }
    Ok(news)
}

/// News for a turn that is under way, which a later one may have superseded.
pub async fn read_again(
    records: &impl Records,
    marker: &Marker,
    session: &Session,
    reader: Addressee,
) -> Result<News> {
    let mut news = read(records, marker, session, reader).await?;
    news.supersedes |=
        news.current.as_deref().is_some_and(|current| is_own_and_later(current, reader));
    if !news.supersedes && session.head > Some(reader.turn) {
        news.supersedes = has_later_turn(records, session, reader).await?;
    }
    Ok(news)
}

async fn read_bulletins(
    records: &impl Records,
    session: &Session,
    reader: Addressee,
    news: &mut News,
) -> Result<()> {
    let mut next = session.standing.bulletin;
    for _ in 0..MAX_BULLETINS {
        if next == reader.bulletin {
            break;
        }
        let revision = records.revision(session.id, next).await?;
        next = reader.bulletin;
        let Some(revision) = revision else { break };
        let Some(bulletin) = revision.bulletin else {
            news.changes.push(OthersChange::Whole { revision, by_person: true });
            break;
        };
        next = bulletin.previous;
        // An agent's own other branches are retries, rewinds and forks, of which this one is to see nothing.
        if bulletin.agent == Some(reader.agent.unwrap_or(AgentId::FIRST)) {
            news.supersedes |= is_own_and_later(&revision, reader);
        } else {
            let base = records.revision(session.id, bulletin.base).await?;
            news.changes.push(OthersChange::Step { base, revision });
        }
    }
    news.changes.reverse();
    if next != reader.bulletin
        && !news.changes.is_empty()
        && let Some(revision) = news.current.clone()
    {
        news.changes = vec![OthersChange::Whole { revision, by_person: news.has_edit() }];
    }
    Ok(())
}

/// A revision has the time at which its turn began.
fn is_own_and_later(revision: &Revision, reader: Addressee) -> bool {
    let agent = revision
        .bulletin
        .and_then(|bulletin| bulletin.agent)
        .filter(|agent| *agent != AgentId::FIRST);
    !matches!(revision.author, Author::Person | Author::Check)
        && agent == reader.agent
        && revision.id.micros() > reader.turn.micros()
}

async fn has_later_turn(
    records: &impl Records,
    session: &Session,
    reader: Addressee,
) -> Result<bool> {
    let later = records.turns_after(session.id, reader.turn).await?;
    for (id, _) in later.into_iter().rev().take(MAX_LATER_TURNS) {
        let turn = records.ancestry(session.id, Some(id), 1).await?.pop();
        if turn.is_some_and(|turn| turn.is_finished() && turn.state.agent == reader.agent) {
            return Ok(true);
        }
    }
    Ok(false)
}

async fn others_at_work(
    records: &impl Records,
    marker: &Marker,
    session: &Session,
    agent: AgentId,
    current: Option<&Revision>,
) -> Result<Vec<(AgentId, u64)>> {
    let starters =
        Revision::plan_of(current).items.iter().filter_map(|item| item.provenance.started_by);
    let others: Vec<_> = starters.filter(|other| *other != agent).collect();
    let mut hits = Hits::default();
    records
        .look_up(others.iter().map(|other| marker.agent(*other)).collect(), None, &mut hits)
        .await?;
    let last_heard = |other: AgentId| {
        let heard = hits
            .of(&marker.agent(other))
            .iter()
            .find(|hit| hit.session == session.id)?
            .turn
            .micros();
        Some((other, heard))
    };
    Ok(others.into_iter().filter_map(last_heard).collect())
}
