//! Which session a request belongs to, and which of its turns the request continues.
//!
//! Every rule is in this folder. Strongest first:
//!
//! | The request has | Rule | File |
//! |---|---|---|
//! | The id of a stored response | `link` | `replies.rs` |
//! | A random id that we relayed | `call_id` | `replies.rs` |
//! | The whole history up to a reply of ours | `history` | `replies.rs` |
//! | No tools, and quotes of a conversation | `quote` | `quotes.rs` |
//! | A summary that we relayed | `summary` | `summaries.rs` |
//! | A long reply that only one session gave | `reply_text` | `replies.rs` |
//! | A task that a recent call handed out | `sub_agent` | `sub_agents.rs` |
//! | Only a name | `name` | `names.rs` |
//!
//! There are three exceptions. A summary outranks a reply that is older than what it sums up. A long reply
//! outranks a quote in a request that is not known to be a side request. And a turn that is found under another
//! session's name is a `copy`.
//!
//! [`find_turn`] tries those that lead to a turn, and [`find_origin`] those that lead only to a session.
//! `kind.rs` says whether it is a side request, `branches.rs` which branch a summary is of, and `news.rs` what that branch has missed.
//! Evidence that fits several sessions decides nothing: a lost plan is better than a stranger's.
//!
//! A new rule gets a file here, a line in one of those two functions, and a name in [`Clue`], which the
//! dashboard's `last-turn.js` puts into words. If it finds a turn by a mark, it is a probe in `replies.rs` instead,
//! and so gets the handling of ties and summaries. `session::Evidence` makes a new kind of mark, both for a
//! request and for the reply that leaves it.

mod branches;
mod kind;
mod load;
mod names;
mod news;
mod origin;
mod quotes;
mod records;
mod replies;
mod search;
mod start;
mod sub_agents;
mod summaries;
#[cfg(test)]
mod tests;
mod twins;

use std::sync::Arc;

pub use self::{
    kind::Company,
    news::{Addressee, read_again},
    origin::Destination,
    records::{Lookup, Records, Result, Unreadable},
    replies::last_call_may_be_ours,
    search::Declared,
    start::{PlanSource, Start, SummaryPrompt},
};
use self::{
    origin::Origin,
    search::{Lead, Search},
};
use crate::session::{Clue, Evidence, Marked, Naming, Session, SummaryRecord};

pub struct Recognised<'r> {
    pub start: Start<'r>,
    pub destination: Destination,
    /// A summary whose conversation has just become known, for the caller to store at once.
    pub traced_summary: Option<(Session, Marked<Arc<SummaryRecord>>)>,
}

pub async fn recognise<'r>(
    records: &impl Records,
    evidence: &Evidence<'r>,
    naming: Option<&Naming>,
    declared: Declared,
    company: Company,
) -> Result<Recognised<'r>> {
    let named = match naming {
        Some(naming) => Some(names::resolve(records, evidence.marker, naming).await?),
        None => None,
    };
    let mut search = Search::new(records, evidence, named, declared);
    names::note_latest_turn(&mut search).await?;
    let lead = find_turn(&mut search).await?;
    let side = kind::classify(&search, &lead, company).await?;
    let traced_summary = summaries::trace_orphan(&mut search, &lead);
    let origin = find_origin(&mut search, lead, side.is_some()).await?;
    let (mut start, destination) = load::start(&search, origin).await?;
    start.is_side = side.is_some();
    tracing::debug!(
        session = %destination.session.id,
        by = start.clue.name(),
        is_new = destination.is_new,
        named = search.named.is_some(),
        side = start.is_side,
        continues = start.parent().map(|turn| tracing::field::debug(turn.id)),
        open_items = start.plan.as_ref().map_or(0, |revision| revision.plan.open_items().count()),
        replies_held = evidence.request.replies().count(),
        "recognised"
    );
    start.summary_prompt = kind::summary_prompt(search, side, &start).await?;
    Ok(Recognised { start, destination, traced_summary })
}

/// The turn that the request continues, by the strongest evidence that it has.
async fn find_turn(search: &mut Search<'_, '_, impl Records>) -> Result<Lead> {
    match replies::by_link_id_or_history(search).await? {
        Lead::Turn(found) => return summaries::weigh_against(search, found).await,
        Lead::Doubt => return Ok(Lead::Doubt),
        Lead::Nothing => {}
    }
    let summarised = summaries::summarised_turn(search).await?;
    if let Some(quoted) = quotes::by_quotes(search, &summarised).await? {
        return Ok(quoted);
    }
    match summarised {
        Lead::Turn(found) => branches::after_summary(search, found).await,
        Lead::Doubt => Ok(Lead::Doubt),
        Lead::Nothing => replies::by_long_text(search).await,
    }
}

/// The session that the request is in, given the turn that it holds and the name that it bears.
async fn find_origin(
    search: &mut Search<'_, '_, impl Records>,
    lead: Lead,
    is_side: bool,
) -> Result<Origin> {
    let clue = if matches!(lead, Lead::Doubt) { Clue::Tie } else { Clue::New };
    if let Lead::Turn(found) = lead
        && let Some(session) = search.session(found.session).await?
    {
        return Ok(names::continue_or_copy(search, session, found, is_side));
    }
    match search.named.clone() {
        Some(named) if named.is_new => Ok(Origin::New { session: named.session, clue }),
        Some(named) => names::resume(search, named.session, is_side).await,
        None if !is_side && let Some(parent) = sub_agents::delegator(search).await? => {
            Ok(sub_agents::child_of(search, parent))
        }
        // A side request of no known conversation is nothing that a person would look for.
        None => Ok(Origin::New {
            session: Session { listed: !is_side, ..search.records.new_session(None) },
            clue,
        }),
    }
}
