//! Takes in a request that holds a conversation, and makes it a turn or relays it.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use bytes::Bytes;
use bytesize::ByteSize;
use futures_util::FutureExt;
use http::Response;

use super::{
    Exchange,
    bypass::{self, Need},
    downstream::Downstream,
    meter::Asked,
    relay, turn,
};
use crate::{
    config::{Limits, OnFailure},
    gateway::{Code, Problem, Route},
    transport::{
        body::{Body, RequestBody, Reservation},
        headers::remove_body_headers,
    },
    wire::{Api, Document, Json, Purpose, plan_display},
};

/// A refusal reads the body for the model that its log line names, but has to stay cheap.
const REFUSAL_BODY: ByteSize = ByteSize::mib(1);
const REFUSAL_PATIENCE: Duration = Duration::from_secs(1);
/// A turn that has lost a seed to another tenant is played again, and then finds none.
const MAX_TRIES_FOR_A_SEED: usize = 2;

/// A request's body as it was sent, and as we read it.
struct Received {
    sent: Bytes,
    document: Document,
    reservation: Reservation,
}

pub(super) async fn serve(
    exchange: Exchange,
    purpose: Purpose,
    body: RequestBody,
) -> Result<Response<Body>, Problem> {
    let limits = &exchange.settings.config.limits;
    if may_go_unread(&exchange) && !body.is_readable(&exchange.request.headers, limits) {
        return relay_unread(exchange, body.into()).await;
    }
    let mut reservation = exchange.reserve();
    let (sent, plain) = body.read(&exchange.request.headers, limits, &mut reservation).await?;
    let proxy = exchange.proxy.clone();
    proxy
        .lanes
        .run(reservation.bytes(), Box::pin(take_in(exchange, purpose, sent, plain, reservation)))
        .await
}

/// `plain` is the body that was `sent`, decompressed.
async fn take_in(
    mut exchange: Exchange,
    purpose: Purpose,
    sent: Bytes,
    plain: Bytes,
    mut reservation: Reservation,
) -> Result<Response<Body>, Problem> {
    let received = match parse(&exchange, plain, &mut reservation) {
        Ok(document) => Received { sent, document, reservation },
        Err(_) if may_go_unread(&exchange) || is_guess(&exchange) => {
            return relay_unread(exchange, sent.into()).await;
        }
        Err(problem) => return Err(problem),
    };
    let model = exchange.model_in(received.document.root());
    exchange.model.clone_from(&model);
    dispatch(exchange, purpose, received).await.map_err(|problem| problem.of_model(model))
}

pub(super) async fn model_of_refused(exchange: &Exchange, body: RequestBody) -> Option<String> {
    if !exchange.target.runs_model() {
        return None;
    }
    let mut reservation = exchange.reserve();
    let limits = Limits { request_body: REFUSAL_BODY, ..exchange.settings.config.limits.clone() };
    let reading = body.read(&exchange.request.headers, &limits, &mut reservation);
    let (_, plain) = tokio::time::timeout(REFUSAL_PATIENCE, reading).await.ok()?.ok()?;
    exchange.model_in(parse(exchange, plain, &mut reservation).ok()?.root())
}

async fn dispatch(
    mut exchange: Exchange,
    purpose: Purpose,
    mut received: Received,
) -> Result<Response<Body>, Problem> {
    let root = received.document.root();
    let route = permitted_route(&exchange, root).await?;
    if let Some(reason) = reason_to_pass(&exchange, &received.document) {
        exchange.note_no_plan(reason);
        return received.relay(exchange, route, purpose).await;
    }
    if exchange.asks_us_out(root) {
        match bypass::need(&exchange, &route, &received.document).await {
            Need::Turn => {}
            Need::Nothing => return received.relay(exchange, route, purpose).await,
            Need::Relay { body, sequel } => {
                if let Some(body) = body {
                    remove_body_headers(&mut exchange.request.headers);
                    received.sent = body;
                }
                return match sequel.filter(|_| purpose == Purpose::Turn) {
                    Some(sequel) => {
                        let asked = Some(Asked::of(root));
                        relay::metered(exchange, route, received.sent.into(), asked, Some(sequel))
                            .await
                    }
                    None => received.relay(exchange, route, purpose).await,
                };
            }
        }
    }

    // A task of its own, so that the turn is still committed when the client leaves.
    let (client, reply) = Downstream::new(exchange.target.api, exchange.target.framing());
    let (proxy, bytes) = (exchange.proxy.clone(), received.reservation.bytes());
    proxy
        .lanes
        .spawn(bytes, proxy.tasks.track_future(answer(exchange, route, purpose, received, client)));
    reply.await.map_err(|_| internal())
}

/// Nobody is charged for such a request and no route depends on it, so we need not be able to read it.
fn may_go_unread(exchange: &Exchange) -> bool {
    exchange.is_off() && exchange.caller.key_id().is_none() && !exchange.settings.routes.need_body()
}

/// Whether only the end of its path says that this is a turn, and nothing that we check depends on its body.
fn is_guess(exchange: &Exchange) -> bool {
    !exchange.target.is_documented
        && exchange.caller.key_id().is_none()
        && !exchange.settings.routes.need_body()
}

/// Why a request that its upstream may well take is not a turn, if it is not.
fn reason_to_pass(exchange: &Exchange, document: &Document) -> Option<&'static str> {
    let is_foreign = !exchange.target.is_documented && exchange.read(document).is_err();
    let foreign =
        is_foreign.then_some("its path ends as a turn's does, but its body is of another API");
    exchange.target.api.dialect().reason_to_pass(document.root()).or(foreign)
}

/// Upstreams differ on which of two repeated keys counts, so every one is checked.
async fn permitted_route(exchange: &Exchange, request: Json<'_>) -> Result<Arc<Route>, Problem> {
    let route = exchange.choose_route(Some(&request.get("model").text()))?;
    exchange.check_allowed(&route)?;
    // Beside an Azure deployment the body may name any model, which matters only if we pay for it.
    let heeds_body = exchange.target.model.is_none() || route.has_key();
    let counted = request.get("generateContentRequest").or(request.get("generate_content_request"));
    for (key, value) in request.members().chain(counted.members()) {
        if key.is("model") && heeds_body {
            let model = value.text();
            let named = Some(
                model
                    .strip_prefix("models/")
                    .filter(|_| exchange.target.api == Api::Gemini)
                    .unwrap_or(&model),
            );
            if !Arc::ptr_eq(
                &route,
                &exchange.settings.routes.choose(&exchange.target, named, &exchange.request)?,
            ) {
                return Err(Code::BadRequest
                    .because("the request names two models, on different upstreams"));
            }
        }
    }
    exchange.check_ids_in(&route, request).await?;
    Ok(route)
}

async fn answer(
    exchange: Exchange,
    route: Arc<Route>,
    purpose: Purpose,
    received: Received,
    mut client: Downstream,
) {
    let turn = async {
        for _ in 0..MAX_TRIES_FOR_A_SEED {
            turn::run(&exchange, &route, purpose, &received.document, &mut client).await?;
            if !exchange.seed.take_loss() {
                return Ok(());
            }
        }
        let message = "the plan that waits under this name could not be handed over; retry shortly";
        Err(Code::StoreUnavailable.because(message).retry_after(1))
    };
    let played = AssertUnwindSafe(turn).catch_unwind().await;
    let Err(problem) = played.unwrap_or_else(|_| Err(internal())) else { return };
    let request_id = exchange.request_id();
    let on_failure = exchange.settings.config.store.on_failure;
    if problem.code != Code::StoreUnavailable || on_failure != OnFailure::Bypass {
        let problem = problem.of_key(exchange.caller.key_id()).of_model(exchange.model.clone());
        problem.log_refusal(request_id);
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

async fn relay_unread(exchange: Exchange, body: Body) -> Result<Response<Body>, Problem> {
    let route = exchange.choose_route(None)?;
    exchange.check_allowed(&route)?;
    relay::stream(exchange, &route, body).await
}

/// The request without the checklists that `show_plan` added to its replies.
fn parse(
    exchange: &Exchange,
    body: Bytes,
    reservation: &mut Reservation,
) -> Result<Document, Problem> {
    let document = parse_json(body, reservation)?;
    let shows_plan = exchange.settings.config.tool.show_plan
        || exchange.run.is_some_and(|(_, terms)| terms.show_plan);
    let Some(cleaned) = plan_display::remove(exchange.target.api, &document, shows_plan) else {
        return Ok(document);
    };
    reservation.add(cleaned.len())?;
    parse_json(cleaned, reservation)
}

pub(super) fn parse_json(bytes: Bytes, reservation: &mut Reservation) -> Result<Document, Problem> {
    match Document::parse_within(bytes, reservation.room()) {
        Ok(document) => reservation.add(document.overhead()).map(|()| document),
        Err(error) if error.is_for_lack_of_room() => Err(reservation.refusal()),
        Err(error) => {
            Err(Code::BadRequest.because(format!("the request body is not valid JSON: {error}")))
        }
    }
}

fn internal() -> Problem {
    Code::Internal.because(
        "this request met a bug; please report it, and send `x-plantail: off` to get past it",
    )
}
