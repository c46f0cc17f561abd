//! The **`quote`** rule: a side request belongs to the turn whose replies it quotes, and a request without
//! tools that quotes replies is a side request.
//!
//! Example: one user message, "Sum up this conversation: … assistant: I have moved the parser into its own
//! module and updated the imports. …". It is billed to that session, and its reply is marked as a summary.

use super::{
    Records, replies,
    search::{Found, Lead, Search},
};
use crate::{
    session::{Clue, Hit, Hits, Mark, Side},
    store::Result,
};

/// `summarised` is what a summary in the request led to. A quote counts only if it is of a later turn.
pub(super) async fn by_quotes(
    search: &mut Search<'_, '_, impl Records>,
    summarised: &Lead,
) -> Result<Option<Found>> {
    let is_side = search.side.is_some();
    let request = search.evidence.request;
    let has_tools = !request.tools.is_empty() || request.inherits_tools;
    if search.continues_side || (has_tools && !is_side) {
        return Ok(None);
    }
    let Some(hit) = newest_quoted_turn(search).await? else { return Ok(None) };
    if let Lead::Turn(summarised) = summarised
        && (hit.session != summarised.session || hit.turn <= summarised.turn.id)
    {
        return Ok(None);
    }
    if search.named.is_some() && !search.is_under_name(hit.session) {
        return Ok(None);
    }
    if !is_side {
        // Replies in their own role make a conversation, however its client has rewritten the rest.
        if let Lead::Turn(found) = replies::by_long_text(search).await? {
            return Ok(Some(found));
        }
        search.side = Some(Side { summarises: true });
    }
    search.load(hit, Clue::Quote, None).await
}

/// Quoted call ids outrank quoted lines where the two lead to different sessions.
async fn newest_quoted_turn(search: &mut Search<'_, '_, impl Records>) -> Result<Option<Hit>> {
    let is_side = search.side.is_some();
    let (ids, lines) = search.lines().quotes(is_side);
    search.look_up([&ids[..], &lines].concat()).await?;
    let by_id = source_of_ids(&search.hits, &ids);
    let by_line = source_of_lines(&search.hits, &lines);
    let by_line = by_line.filter(|line| by_id.is_none_or(|id| id.session == line.session));
    Ok(by_id.into_iter().chain(by_line).max_by_key(|hit| hit.turn))
}

/// The newest turn among `ids`, if they are all of one session.
fn source_of_ids(hits: &Hits, ids: &[Mark]) -> Option<Hit> {
    if hits.sessions_of(ids).len() != 1 {
        return None;
    }
    ids.iter().flat_map(|id| hits.of(id)).max_by_key(|hit| hit.turn).copied()
}

/// The newest turn of the one session that gave every quoted line that we know, and alone gave one of them.
///
/// A stock sentence has more sessions than a mark lists, so it neither names one nor rules one out.
fn source_of_lines(hits: &Hits, lines: &[Mark]) -> Option<Hit> {
    let of_each_line = lines.iter().map(|line| hits.of(line));
    let telling: Vec<_> = of_each_line.filter(|hits| (1..Hits::LIMIT).contains(&hits.len())).collect();
    let source = telling.iter().find(|hits| hits.len() == 1)?[0].session;
    let is_of_source = |hit: &Hit| hit.session == source;
    if !telling.iter().all(|hits| hits.iter().any(is_of_source)) {
        return None;
    }
    telling.into_iter().flatten().copied().filter(is_of_source).max_by_key(|hit| hit.turn)
}
