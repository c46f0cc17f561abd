//! Which requests may be a summariser's, so that their replies are marked for the `summary` rule.
//!
//! A client's profile says so, or the `quote` rule does. A summariser that has no profile ends in a user message
//! and has no tools. Example: the whole conversation again, without its tools, and then "Sum this up."
//! Such a reply leads back to its conversation only if the prompt asks for a summary.

use super::{Records, search::Search};
use crate::{
    recognise::Result,
    turn::{Start, SummaryPrompt},
    wire::Role,
};

/// The request's lines and what they lead to, if it may be a summariser's.
pub(super) async fn prompt<'r>(
    mut search: Search<'_, 'r, impl Records>,
    start: &Start<'_>,
) -> Result<Option<SummaryPrompt<'r>>> {
    if !may_summarise(&search, start) {
        return Ok(None);
    }
    let lines = search.lines();
    let (_, quoted_lines) = lines.quotes(true);
    let marks = lines.summary_marks().chain(quoted_lines).collect();
    search.look_up(marks).await?;
    Ok(search.lines.map(|lines| SummaryPrompt { lines, hits: search.hits, summariser: search.summariser }))
}

fn may_summarise(search: &Search<'_, '_, impl Records>, start: &Start<'_>) -> bool {
    if let Some(side) = start.side {
        return side.summarises;
    }
    let request = search.evidence.request;
    let asks = request.tail().is_some_and(|at| request.entries[at].role == Role::User);
    let had_tools = start.parent().is_some_and(|parent| parent.state.had_tools);
    let replays = had_tools && start.position.is_some();
    let opens = start.branch.is_empty() && search.named.is_none() && request.replies().next().is_none();
    asks && request.tools.is_empty() && !request.inherits_tools && (replays || opens)
}
