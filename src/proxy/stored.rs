//! `/v1/responses/ID/...`: the upstream's copy of a turn, without what we added to it.

use std::sync::Arc;

use http::Response;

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
        Some(hit) => store.ancestry(hit.session, Some(hit.turn), TurnRecord::MAX_STORED_TURNS).await?,
        None => Vec::new(),
    };
    let Some(continuation) = branch.first().and_then(|turn| turn.continuation.as_ref()) else {
        return relay::pass(exchange, route, body).await;
    };

    exchange.target.redirect_to_response(&continuation.response_id);
    let mut additions = additions(&branch);
    additions.response_id = Some(id.to_owned());
    additions.rounds = branch[0].hidden.as_ref().map(|hidden| hidden.rounds.clone()).unwrap_or_default();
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
    let hidden = || branch.iter().filter_map(|turn| turn.hidden.as_ref());
    let reminders = hidden().flat_map(|hidden| &hidden.rounds).filter_map(|round| round.reminder.clone());
    let used_tool = branch.iter().any(|turn| turn.state.used_tool);
    let continuations = branch.iter().take(1).filter_map(|turn| turn.continuation.as_ref());
    let lookalikes = continuations.flat_map(|continuation| continuation.client_tools.clone()).collect();

    Additions {
        setup: Setup { hides_calls: used_tool, mends_calls: used_tool, lookalikes, ..Setup::default() },
        call_ids: hidden().flat_map(|hidden| hidden.results()).map(|result| result.call_id.clone()).collect(),
        reminders: reminders.collect(),
        ..Additions::default()
    }
}
