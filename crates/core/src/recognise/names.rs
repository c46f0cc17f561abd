//! The rules of names. Different names never share a session.
//!
//! - **`name`.** A request that holds no known turn takes over the current plan of the session that it names.
//!   Example: an agent restarts with an empty history under `/s/billing/v1`.
//! - **`copy`.** A request that holds another session's turn takes a copy of that branch into its own.
//!   Example: a client forks a conversation, and sends its history under a new session header.

use super::{
    Origin, Records,
    search::{Found, Named, Search},
    sub_agents,
};
use crate::{
    recognise::records::Result,
    session::{Clue, Hit, Marker, Naming, Session},
};

/// The session that `naming` stands for, which need not be stored yet.
pub(super) async fn resolve(
    records: &impl Records,
    marker: &Marker,
    naming: &Naming,
) -> Result<Named> {
    let stored = records.session_named(&naming.name).await?;
    let Some(agent) = &naming.agent else {
        return Ok(stored_or(stored, naming, || {
            let parent = naming.parent.as_ref().map(|parent| marker.session(parent, None));
            Session { parent, ..records.new_session(Some(&naming.name)) }
        }));
    };
    let parent = stored.map_or_else(|| marker.session(&naming.name, None), |stored| stored.id);
    let id = marker.session(&parent.to_string(), Some(agent));
    let stored = records.session(id).await?;
    Ok(stored_or(stored, naming, || Session {
        id,
        parent: Some(parent),
        ..records.new_session(None)
    }))
}

/// A named request mostly continues its session's latest turn. That is in memory, so its ids need no lookup.
pub(super) async fn note_latest_turn(search: &mut Search<'_, '_, impl Records>) -> Result<()> {
    let Some(Named { session, .. }) = &search.named else { return Ok(()) };
    let Some(latest) = search.records.ancestry(session.id, session.head, 1).await?.pop() else {
        return Ok(());
    };
    for mark in latest.id_marks() {
        if search.hits.note_asked(*mark) {
            search.hits.add(*mark, Hit { session: session.id, turn: latest.id });
        }
    }
    search.hits.sessions.insert(session.id, session.clone());
    Ok(())
}

/// For a request that holds a turn of `session`. A side request stays with that turn, whatever it is named.
pub(super) fn continue_or_copy(
    search: &Search<'_, '_, impl Records>,
    session: Session,
    found: Found,
    is_side: bool,
) -> Origin {
    let other_name =
        search.named.as_ref().filter(|_| !is_side && !search.is_under_name(session.id));
    match other_name {
        Some(named) if named.is_new && has_gone_on_elsewhere(search, &found) => {
            Origin::New { session: named.session.clone(), clue: Clue::New }
        }
        Some(named) => Origin::Copied { source: session, found, named: Box::new(named.clone()) },
        None => Origin::Continued { session, found },
    }
}

/// Later calls that no session knows may be of a copy that has been deleted, which must not be made again.
fn has_gone_on_elsewhere(search: &Search<'_, '_, impl Records>, found: &Found) -> bool {
    let last_call =
        search.evidence.request.replies().rfind(|(_, reply)| reply.calls().next().is_some());
    // A client may send a reply's text and its calls as two messages.
    last_call.zip(found.position).is_some_and(|((last, _), at)| last > at + 1)
}

/// For a request that names `session` and holds no known turn: a resumed run, unless it is a sub-agent.
pub(super) async fn resume(
    search: &mut Search<'_, '_, impl Records>,
    session: Session,
    is_side: bool,
) -> Result<Origin> {
    let head = search.records.ancestry(session.id, session.head, 1).await?.pop();
    if let Some(head) = head.as_ref().filter(|_| !is_side)
        && sub_agents::is_under_shared_name(search, head).await?
    {
        return Ok(sub_agents::child_of(search, session.id));
    }
    Ok(Origin::Resumed { session, head })
}

fn stored_or(stored: Option<Session>, naming: &Naming, new: impl FnOnce() -> Session) -> Named {
    Named {
        is_new: stored.is_none(),
        is_shared: naming.is_shared,
        session: stored.unwrap_or_else(new),
    }
}
