//! Side requests that no profile knows, by their shape. Those that quote a conversation are for `quotes.rs`.
//!
//! - **Brief.** It has no tools, and allows a reply of only a few tokens. Example: a title, or "yes" or "no".
//! - **Replayed.** It has a conversation without that conversation's tools, and under other instructions.
//!   Example: the whole history again, below the system prompt "Write a hand-over note."
//! - **Beside an agent.** It replays nothing, has no tools, and has other instructions than an agent that is at work
//!   with tools. Example: a check of whether the agent's next command is safe, which must not be told the agent's plan.

use std::time::Duration;

use super::{
    Records,
    search::{Found, Lead, Search},
};
use crate::{
    recognise::Result,
    session::{Evidence, Instructions, TurnRecord},
    wire::Request,
};

/// An agent is at work under a name for so long after its last turn. Later, one without tools may take over from it.
const AT_WORK_FOR: Duration = Duration::from_mins(15);

/// Which agents a request may be beside.
#[derive(Clone, Copy, Default)]
pub enum Company {
    /// Those of the session that it names.
    #[default]
    Session,
    /// The agent of the run that it came to, once that has declared tools.
    Run(Option<Instructions>),
}

const MAX_BRIEF_TOKENS: u64 = 64;

pub(super) fn is_brief(request: &Request<'_>) -> bool {
    is_without_tools(request) && request.reply_limit.is_some_and(|limit| limit <= MAX_BRIEF_TOKENS)
}

/// An agent may take its tools away for its last step, but then it keeps its instructions.
pub(super) fn is_replayed(evidence: &Evidence<'_>, found: &Found) -> bool {
    is_without_tools(evidence.request)
        && found.turn.state.had_tools
        && found.position.is_some()
        && found
            .turn
            .outline
            .instructions
            .is_some_and(|earlier| earlier != evidence.instructions().first_line)
}

pub(super) async fn is_beside_agent(
    search: &Search<'_, '_, impl Records>,
    lead: &Lead,
    company: Company,
) -> Result<bool> {
    let request = search.evidence.request;
    if !is_without_tools(request) || request.link.is_some() {
        return Ok(false);
    }
    let of_agent = |turn: &TurnRecord| turn.instructions().filter(|_| turn.state.had_tools);
    let agents = match (lead, company, &search.named) {
        (Lead::Turn(found), ..) if found.position.is_some() => None,
        // A check may quote the agent's summary.
        (Lead::Turn(found), ..) => of_agent(&found.turn),
        (_, Company::Run(Some(agents)), _) => Some(agents),
        (_, _, Some(named)) => {
            let head = search.records.ancestry(named.session.id, named.session.head, 1).await?.pop();
            let now = search.records.new_id().micros();
            let is_recent =
                |turn: &TurnRecord| Duration::from_micros(now.saturating_sub(turn.id.micros())) < AT_WORK_FOR;
            let may_take_over = |head: &TurnRecord| {
                // A client's own header names one conversation, and an answer in JSON is for a program.
                let is_free = matches!(company, Company::Run(_)) || !is_recent(head);
                is_free && named.is_shared && !request.excludes_tools
            };
            head.filter(|head| !may_take_over(head)).and_then(|head| of_agent(&head))
        }
        (_, _, None) => None,
    };
    Ok(agents.is_some_and(|agents| !agents.resemble(search.evidence.instructions())))
}

fn is_without_tools(request: &Request<'_>) -> bool {
    request.tools.is_empty() && !request.inherits_tools
}
