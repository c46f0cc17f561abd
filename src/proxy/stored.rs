//! `/v1/responses/ID/...`: the upstream's copy of a turn, without what we added to it.

use std::{collections::BTreeSet, sync::Arc};

use http::{Method, Response, StatusCode};

use super::{Exchange, relay};
use crate::{
    gateway::Problem,
    session::{Hits, TurnRecord},
    transport::body::{Body, RequestBody},
    wire::{Document, Setup, responses::stored::Additions},
};

pub(super) async fn serve(
    mut exchange: Exchange,
    id: &str,
    body: RequestBody,
) -> Result<Response<Body>, Problem> {
    let route = exchange.choose_route(None)?;
    exchange.check_allowed(&route)?;
    let body = relay::checked_for_ids(&exchange, &route, body).await?;
    let (store, mark, mut hits) =
        (&exchange.proxy.store, exchange.caller.tenant.marker.link(id), Hits::default());
    store.look_up(vec![mark], None, &mut hits).await?;
    let branch = match hits.of(&mark).first() {
        Some(hit) => {
            store.ancestry(hit.session, Some(hit.turn), TurnRecord::MAX_STORED_TURNS).await?
        }
        None => Vec::new(),
    };
    let Some(continuation) = branch.first().and_then(|turn| turn.awaited.continuation.as_ref())
    else {
        return relay::pass(exchange, route, body).await;
    };

    let mut additions = additions(&branch);
    let method = exchange.request.method.clone();
    if matches!(method, Method::GET | Method::DELETE)
        && let Some(responses) = exchange.target.path.trim_end_matches('/').strip_suffix(id)
    {
        // The last round comes last, so that a deletion that has failed can be asked for again.
        let mut others: BTreeSet<_> =
            continuation.other_rounds.iter().map(String::as_str).collect();
        // An older release's record lists none, but a stream's id is its first round's.
        others.insert(id);
        others.remove(&*continuation.response_id);
        for other in others {
            let response =
                relay::ask(&exchange, &route, method.clone(), &[responses, other].concat()).await?;
            match response.status() {
                StatusCode::NOT_FOUND => {}
                status if !status.is_success() => return Ok(response.map(Body::from)),
                _ => additions.other_responses.extend(Document::parse(response.into_body())),
            }
        }
    }
    exchange.target.redirect_to_response(&continuation.response_id);
    let turn = &branch[0];
    additions.setup.hides_echo =
        turn.course.rung.recites() && (turn.course.offered_tool || turn.state.revision.is_some());
    additions.response_id = Some(id.to_owned());
    additions.rounds =
        turn.inserted.hidden.as_ref().map(|hidden| hidden.rounds.clone()).unwrap_or_default();
    additions.setup.added_tool = continuation.added_tool;
    additions.setup.previous_response_id.clone_from(&continuation.client_previous_id);
    let response = relay::whole(&exchange, &route, body).await?;
    let is_success = response.status().is_success();
    Ok(response.map(|body| match Document::parse(body.clone()) {
        Ok(document) if is_success => additions.remove_from(&document).into(),
        _ => body.into(),
    }))
}

/// What these turns added to their conversation.
pub(super) fn additions(branch: &[Arc<TurnRecord>]) -> Additions {
    let hidden = || branch.iter().filter_map(|turn| turn.inserted.hidden.as_ref());
    let reminders =
        hidden().flat_map(|hidden| &hidden.rounds).filter_map(|round| round.reminder.clone());
    let has_other_name =
        hidden().flat_map(|hidden| hidden.results()).any(|result| result.has_other_name);
    let used_tool = branch.iter().any(|turn| turn.state.tools.used_tool);
    let continuations = branch.iter().take(1).filter_map(|turn| turn.awaited.continuation.as_ref());
    let lookalikes =
        continuations.flat_map(|continuation| continuation.client_tools.clone()).collect();

    Additions {
        setup: Setup {
            hides_calls: used_tool,
            has_other_name,
            mends_calls: used_tool && !has_other_name,
            lookalikes,
            ..Setup::default()
        },
        call_ids: hidden()
            .flat_map(|hidden| hidden.results())
            .map(|result| result.call_id.clone())
            .collect(),
        reminders: reminders.collect(),
        ..Additions::default()
    }
}
