//! Takes in a request that holds a conversation, and makes it a turn or relays it.

use std::{panic::AssertUnwindSafe, sync::Arc};

use bytes::Bytes;
use futures_util::FutureExt;
use http::Response;

use super::{Exchange, downstream::Downstream, meter::Asked, relay, turn};
use crate::{
    config::OnFailure,
    gateway::{Code, Problem, Route},
    transport::body::{Body, RequestBody, Reservation},
    wire::{Document, Json, Purpose, plan_display},
};

/// What each JSON value of a request costs beside its text: its place in the index, and its share of an entry.
const BYTES_PER_VALUE: usize = 64;

/// A request's body as it was sent, and as we read it.
struct Received {
    sent: Bytes,
    document: Document,
    _reservation: Reservation,
}

pub(super) async fn serve(
    exchange: Exchange,
    purpose: Purpose,
    is_off: bool,
    body: RequestBody,
) -> Result<Response<Body>, Problem> {
    let received = receive(&exchange, body).await?;
    let root = received.document.root();
    let route = permitted_route(&exchange, root).await?;
    if is_off || root.get("background").is_true() {
        return received.relay(exchange, route, purpose).await;
    }

    // A task of its own, so that the turn is still committed when the client leaves.
    let (client, reply) = Downstream::new(exchange.api);
    exchange.proxy.tasks.clone().spawn(Box::pin(answer(exchange, route, purpose, received, client)));
    reply.await.map_err(|_| internal())
}

/// Upstreams differ on which of two repeated keys counts, so every one is checked.
async fn permitted_route(exchange: &Exchange, request: Json<'_>) -> Result<Arc<Route>, Problem> {
    let route = exchange.choose_route(Some(&request.get("model").text()))?;
    for (key, value) in request.members() {
        if key.is("model") && !Arc::ptr_eq(&route, &exchange.choose_route(Some(&value.text()))?) {
            return Err(Code::BadRequest.because("the request names two models, on different upstreams"));
        }
        if key.is("previous_response_id") || key.is("conversation") {
            let ids = value.members().filter(|(key, _)| key.is("id")).map(|(_, id)| id).chain([value]);
            for id in ids.filter(|id| id.is_string() && !id.is_blank()) {
                exchange.check_owner(&route, &id.text()).await?;
            }
        }
    }
    Ok(route)
}

async fn answer(
    exchange: Exchange,
    route: Arc<Route>,
    purpose: Purpose,
    received: Received,
    mut client: Downstream,
) {
    let turn = turn::run(&exchange, &route, purpose, &received.document, &mut client);
    let played = AssertUnwindSafe(turn).catch_unwind().await;
    let Err(problem) = played.unwrap_or_else(|_| Err(internal())) else { return };
    let request_id = exchange.request_id();
    let on_failure = exchange.settings.config.store.on_failure;
    if problem.code != Code::StoreUnavailable || on_failure != OnFailure::Bypass {
        tracing::warn!(request_id, code = problem.code.name(), "refused");
        exchange.release_slot();
        return client.fail(problem).await;
    }
    tracing::warn!(request_id, "the store is down, so this request goes through untouched");
    match client.during(Box::pin(received.relay(exchange, route, purpose))).await {
        Ok(Ok(response)) => client.respond(response),
        Ok(Err(problem)) => client.fail(problem).await,
        Err(_left) => {}
    }
}

impl Received {
    async fn relay(
        self,
        exchange: Exchange,
        route: Arc<Route>,
        purpose: Purpose,
    ) -> Result<Response<Body>, Problem> {
        relay::untouched(exchange, route, purpose, self.sent, Asked::of(self.document.root())).await
    }
}

async fn receive(exchange: &Exchange, body: RequestBody) -> Result<Received, Problem> {
    let mut reservation = exchange.reserve();
    let (sent, plain) =
        body.read(&exchange.request.headers, &exchange.settings.config.limits, &mut reservation).await?;
    let parse = |bytes| {
        Document::parse(bytes)
            .map_err(|error| Code::BadRequest.because(format!("the request body is not valid JSON: {error}")))
    };
    let mut document = parse(plain)?;
    reservation.add(document.values() * BYTES_PER_VALUE)?;
    if let Some(cleaned) = plan_display::remove(exchange.api, &document) {
        reservation.add(cleaned.len())?;
        document = parse(cleaned)?;
    }
    Ok(Received { sent, document, _reservation: reservation })
}

fn internal() -> Problem {
    Code::Internal
        .because("this request met a bug; please report it, and send `x-plantail: off` to get past it")
}
