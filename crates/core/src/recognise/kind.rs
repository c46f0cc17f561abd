//! What kind of request this is: a turn of a conversation, or a side request, and whether its reply may be a summary.
//!
//! Nothing else decides that. A request is a side request if its route or a client's profile says so, or if it has
//! no tools and one of these shapes:
//!
//! - **Brief.** It allows a reply of only a few tokens. Example: a title, or "yes" or "no".
//! - **Quoting.** It has replies of ours inside a message. Example: a transcript, and "Write a commit message."
//! - **Replayed.** It has a conversation without that conversation's tools, and under other instructions.
//!   Example: the whole history again, below the system prompt "Write a hand-over note."
//! - **Beside an agent.** It replays nothing, and has other instructions than an agent that is at work with tools.
//!   Example: a check of whether the agent's next command is safe, which must not be told the agent's plan.
//!
//! [`Declared::read`] takes what the request shows by itself, which guides the search for its turn. [`classify`] then
//! has the last word, since the other shapes depend on what that search finds.

use std::time::Duration;

use http::HeaderMap;

use super::{
    records::{Records, Result},
    search::{Declared, Found, Lead, Search},
    start::{Start, SummaryPrompt},
};
use crate::{
    session::{Evidence, Instructions, Profiles, Side, Summariser, TurnRecord},
    wire::{Purpose, Request, Role},
};

const MAX_BRIEF_TOKENS: u64 = 64;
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

impl Declared {
    pub fn read(
        request: &Request<'_>,
        purpose: Purpose,
        profiles: &Profiles,
        headers: &HeaderMap,
    ) -> Self {
        let known = match purpose {
            Purpose::Compact => Some(Side { summarises: true }),
            Purpose::Turn | Purpose::Count => profiles.side(request, headers),
        };
        let summariser = match known {
            Some(_) => Summariser::Known,
            None if profiles.asks_for_summary(request) => Summariser::Likely,
            None => Summariser::Unlikely,
        };
        let is_brief = request.has_no_tools()
            && request.reply_limit.is_some_and(|limit| limit <= MAX_BRIEF_TOKENS);
        let brief = is_brief.then_some(Side { summarises: summariser == Summariser::Likely });
        Self { side: known.or(brief), summariser, is_count: purpose == Purpose::Count }
    }
}

/// `None` for a turn of a conversation. `lead` is what the search for its turn came to.
pub(super) async fn classify(
    search: &Search<'_, '_, impl Records>,
    lead: &Lead,
    company: Company,
) -> Result<Option<Side>> {
    let Declared { side, summariser, is_count } = search.declared;
    Ok(match lead {
        _ if side.is_some() => side,
        _ if search.quotes_replies => Some(Side { summarises: true }),
        _ if is_count || !search.evidence.request.has_no_tools() => None,
        Lead::Turn(found) if is_replayed(search.evidence, found) => Some(Side { summarises: true }),
        _ if is_beside_agent(search, lead, company).await? => {
            Some(Side { summarises: summariser == Summariser::Likely })
        }
        _ => None,
    })
}

/// An agent may take its tools away for its last step, but then it keeps its instructions.
fn is_replayed(evidence: &Evidence<'_>, found: &Found) -> bool {
    found.turn.state.tools.had_tools
        && found.position.is_some()
        && found
            .turn
            .request
            .outline
            .instructions
            .is_some_and(|earlier| earlier != evidence.instructions().first_line)
}

async fn is_beside_agent(
    search: &Search<'_, '_, impl Records>,
    lead: &Lead,
    company: Company,
) -> Result<bool> {
    let request = search.evidence.request;
    if request.link.is_some() {
        return Ok(false);
    }
    let of_agent = |turn: &TurnRecord| turn.instructions().filter(|_| turn.state.tools.had_tools);
    let agents = match (lead, company, &search.named) {
        (Lead::Turn(found), ..) if found.position.is_some() => None,
        // A check may quote the agent's summary.
        (Lead::Turn(found), ..) => of_agent(&found.turn),
        (_, Company::Run(Some(agents)), _) => Some(agents),
        (_, _, Some(named)) => {
            let head =
                search.records.ancestry(named.session.id, named.session.head, 1).await?.pop();
            let now = search.records.new_id().micros();
            let is_recent = |turn: &TurnRecord| {
                Duration::from_micros(now.saturating_sub(turn.id.micros())) < AT_WORK_FOR
            };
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

/// The request's lines and what they lead to, if its reply is to be marked for the `summary` rule.
pub(super) async fn summary_prompt<'r>(
    mut search: Search<'_, 'r, impl Records>,
    side: Option<Side>,
    start: &Start<'_>,
) -> Result<Option<SummaryPrompt<'r>>> {
    if !side.map_or_else(|| may_summarise(&search, start), |side| side.summarises) {
        return Ok(None);
    }
    let lines = search.lines();
    let (_, quoted_lines) = lines.quotes(true);
    let marks = lines.summary_marks().chain(quoted_lines).collect();
    search.look_up(marks).await?;
    Ok(search.lines.map(|lines| SummaryPrompt {
        lines,
        hits: search.hits,
        summariser: search.declared.summariser,
    }))
}

/// A summariser that nothing gives away ends in a user message and has no tools. Example: the whole conversation again,
/// and then "Sum this up."
fn may_summarise(search: &Search<'_, '_, impl Records>, start: &Start<'_>) -> bool {
    let request = search.evidence.request;
    let asks = request.tail().is_some_and(|at| request.entries[at].role == Role::User);
    let had_tools = start.parent().is_some_and(|parent| parent.state.tools.had_tools);
    let replays = had_tools && start.position.is_some();
    let opens =
        start.branch.is_empty() && search.named.is_none() && request.replies().next().is_none();
    asks && request.has_no_tools() && (replays || opens)
}
