//! The **`sub_agent`** rule: a new conversation whose task was in a recent call's arguments is a child of the
//! session that made the call, and starts with no plan.
//!
//! Example: a reply calls `task(prompt: "Find every use of parse()")`, and a request then opens with the user
//! message "Find every use of parse()".

use std::time::Duration;

use super::{Origin, Records, search::Search};
use crate::{
    recognise::records::Result,
    session::{Clue, SessionId, TurnRecord},
};

/// A call is recent until this many turns have followed it.
const RECENT_TURNS: usize = 32;
/// From the start of the turn that hands out the work to the first request of the sub-agent.
const LONGEST_START: Duration = Duration::from_mins(15);

/// The session whose recent call had this conversation's task in its arguments.
pub(super) async fn delegator(
    search: &mut Search<'_, '_, impl Records>,
) -> Result<Option<SessionId>> {
    let tasks = search.lines().tasks();
    search.look_up(tasks.clone()).await?;
    let mut hits = search.hits.sessions_of(&tasks);
    if search.named.is_some() {
        hits.retain(|hit| search.is_under_name(hit.session));
    } else if hits.len() > 1 {
        return Ok(None);
    }
    for hit in hits {
        if search.records.turns_after(hit.session, hit.turn).await?.len() <= RECENT_TURNS {
            return Ok(Some(hit.session));
        }
    }
    Ok(None)
}

/// Under a name there is a second sign, for a task in other words: `head` has just handed out work by a tool that
/// the newcomer lacks. Any other client lacks that tool too, so the newcomer has to be from the same one.
pub(super) async fn is_under_shared_name(
    search: &mut Search<'_, '_, impl Records>,
    head: &TurnRecord,
) -> Result<bool> {
    let waited =
        Duration::from_micros(search.records.new_id().micros().saturating_sub(head.id.micros()));
    let is_same_client =
        head.request.sender.is_none_or(|sender| Some(sender) == search.evidence.sender);
    let is_awaited =
        waited < LONGEST_START && is_same_client && search.evidence.lacks_tool_awaited_by(head);
    Ok(is_awaited || delegator(search).await?.is_some())
}

pub(super) fn child_of(search: &Search<'_, '_, impl Records>, parent: SessionId) -> Origin {
    let mut session = search.records.new_session(None);
    session.parent = Some(parent);
    Origin::New { session, clue: Clue::SubAgent }
}
