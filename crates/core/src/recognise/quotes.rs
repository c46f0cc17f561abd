//! The **`quote`** rule: a side request belongs to the conversation that it quotes, and a request without tools that
//! quotes replies is a side request.
//!
//! Example: one user message, "Sum up this conversation: … assistant: I have moved the parser into its own
//! module and updated the imports. …". It is billed to that session, and its reply is marked as a summary.
//!
//! One that has no profile and asks for no summary, such as for a commit message, belongs to no session.

use super::{
    Records, branches, replies,
    search::{Lead, Search},
};
use crate::{
    recognise::records::Result,
    session::{Clue, Hit, Hits, Mark, Summariser},
};

/// `summarised` is what a summary in the request led to. A quote counts only if it is of a later turn.
pub(super) async fn by_quotes(
    search: &mut Search<'_, '_, impl Records>,
    summarised: &Lead,
) -> Result<Option<Lead>> {
    let is_side = search.declared.side.is_some();
    let has_tools = !search.evidence.request.has_no_tools();
    if search.continues_side || (has_tools && !is_side) {
        return Ok(None);
    }
    let summarises = search
        .declared
        .side
        .map_or(search.declared.summariser == Summariser::Likely, |side| side.summarises);
    let is_news = |hit: &Hit| match summarised {
        Lead::Turn(summarised) => {
            hit.session == summarised.session && hit.turn > summarised.turn.id
        }
        _ => true,
    };
    let (reply, has_ids) = newest_quoted_reply(search).await?;
    let mut hit = reply.filter(is_news);
    if summarises && !(has_ids && hit.is_some()) {
        let input = newest_quoted_input(search).await?.filter(is_news);
        // A file that one agent reads may have a line that another's model said.
        if hit.zip(input).is_some_and(|(reply, input)| reply.session != input.session) {
            return Ok(None);
        }
        hit = hit.or(input);
    }
    let Some(hit) = hit else { return Ok(None) };
    if search.named.is_some() && !search.is_under_name(hit.session) {
        return Ok(None);
    }
    if !is_side {
        // Replies in their own role make a conversation, however its client has rewritten the rest.
        if let Lead::Turn(found) = replies::by_long_text(search).await? {
            return Ok(Some(Lead::Turn(found)));
        }
        search.quotes_replies = true;
        if !summarises {
            return Ok(Some(Lead::Nothing));
        }
    }
    Ok(match search.load(hit, Clue::Quote, None).await? {
        Some(quoted) if summarises => Some(branches::after_quote(search, quoted, has_ids).await?),
        quoted => quoted.map(Lead::Turn),
    })
}

/// Also says whether call ids are quoted. Those outrank lines, which a fork may have said again.
async fn newest_quoted_reply(
    search: &mut Search<'_, '_, impl Records>,
) -> Result<(Option<Hit>, bool)> {
    let is_side = search.declared.side.is_some();
    let (ids, lines) = search.lines().quotes(is_side);
    search.look_up([&ids[..], &lines].concat()).await?;
    let by_id = source_of_ids(&search.hits, &ids);
    Ok((by_id.or_else(|| source_of_lines(&search.hits, &lines)), by_id.is_some()))
}

/// For a summariser that is sent only the task and the tools' results.
///
/// Strangers share tasks and read the same files, and a conversation's last result has left no mark yet. So if others
/// have had the task, it takes the results of two turns that nobody else has had.
async fn newest_quoted_input(search: &mut Search<'_, '_, impl Records>) -> Result<Option<Hit>> {
    let (tasks, results) = search.lines().inputs();
    let inputs = [&tasks[..], &results].concat();
    search.look_up(inputs.clone()).await?;
    let Some(source) = source_of_lines(&search.hits, &inputs) else { return Ok(None) };

    let only_turn = |mark: &Mark| match search.hits.of(mark) {
        [only] if only.session == source.session => Some(only.turn),
        _ => None,
    };
    let mut own_results: Vec<_> = results.iter().filter_map(only_turn).collect();
    own_results.sort_unstable();
    own_results.dedup();
    if own_results.len() >= 2 {
        return answered_turn(search, source).await;
    }
    if !tasks.iter().any(|task| only_turn(task).is_some()) {
        return Ok(None);
    }
    // A text that has the task and none of the work that followed it is no transcript.
    let has_result = results.iter().any(|result| !search.hits.of(result).is_empty());
    if has_result {
        return answered_turn(search, source).await;
    }
    Ok(search.records.turns_after(source.session, source.turn).await?.is_empty().then_some(source))
}

/// Forks are sent the same result, so it shows only the turn whose call it answers.
async fn answered_turn(search: &Search<'_, '_, impl Records>, hit: Hit) -> Result<Option<Hit>> {
    let Some(turn) = search.turn(hit).await? else { return Ok(None) };
    let begins_history = matches!(turn.course.recognised_by, Clue::Summary | Clue::Name);
    Ok(Some(Hit { turn: turn.parent.filter(|_| !begins_history).unwrap_or(turn.id), ..hit }))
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
    let telling: Vec<_> =
        of_each_line.filter(|hits| (1..Hits::LIMIT).contains(&hits.len())).collect();
    let source = telling.iter().find(|hits| hits.len() == 1)?[0].session;
    let is_of_source = |hit: &Hit| hit.session == source;
    if !telling.iter().all(|hits| hits.iter().any(is_of_source)) {
        return None;
    }
    telling.into_iter().flatten().copied().filter(is_of_source).max_by_key(|hit| hit.turn)
}
