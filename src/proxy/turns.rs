//! Takes a request that holds a conversation as far as its first round.

use std::{panic::AssertUnwindSafe, sync::Arc};

use bytes::Bytes;
use futures_util::FutureExt;
use http::Response;

use super::{
    Exchange,
    body::{Body, RequestBody, Reservation},
    downstream::Downstream,
    drive::Driver,
    endpoint::Purpose,
    journal::Journal,
    meter::Asked,
    recognise::{Question, Recognised},
    relay,
};
use crate::{
    config::OnFailure,
    gateway::{Code, Problem, Route, check_name},
    session::{Evidence, Side},
    turn::{Options, Turn},
    wire::{Document, Json, Request, shown},
};

/// What each JSON value of a request costs beside its text: its place in the index, and its share of an entry.
const BYTES_PER_VALUE: usize = 64;

/// A request's body as it was sent, and as we read it.
struct Received {
    sent: Bytes,
    document: Document,
    _held: Reservation,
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
    let played =
        AssertUnwindSafe(play(&exchange, &route, purpose, &received, &mut client)).catch_unwind().await;
    let Err(problem) = played.unwrap_or_else(|_| Err(internal())) else { return };
    let (request_id, on_failure) = (exchange.request_id(), exchange.settings.config.store.on_failure);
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
    let mut held = exchange.reserve();
    let (sent, plain) =
        body.read(&exchange.request.headers, &exchange.settings.config.limits, &mut held).await?;
    let parse = |bytes| {
        Document::parse(bytes)
            .map_err(|error| Code::BadRequest.because(format!("the request body is not valid JSON: {error}")))
    };
    let mut document = parse(plain)?;
    held.add(document.values() * BYTES_PER_VALUE)?;
    if let Some(cleaned) = shown::remove(exchange.api, &document) {
        held.add(cleaned.len())?;
        document = parse(cleaned)?;
    }
    Ok(Received { sent, document, _held: held })
}

/// An error means that nothing was sent upstream.
async fn play(
    exchange: &Exchange,
    route: &Arc<Route>,
    purpose: Purpose,
    received: &Received,
    client: &mut Downstream,
) -> Result<(), Problem> {
    let started = std::time::Instant::now();
    let (proxy, settings, tenant, headers) =
        (&exchange.proxy, &exchange.settings, &exchange.caller.tenant, &exchange.request.headers);
    let (config, profiles, document) = (&settings.config, &settings.profiles, &received.document);
    let request = Request::read(exchange.api, document).map_err(|fault| Code::BadRequest.because(fault))?;
    let evidence = Evidence::new(&request, &tenant.marker);

    let naming = profiles.naming(exchange.name.clone(), headers);
    if let Some(naming) = &naming {
        check_name(&naming.name, config.limits.name_chars)?;
    }
    let question = Question {
        side: if purpose == Purpose::Compact {
            Some(Side { summarises: true })
        } else {
            profiles.side(&request, headers)
        },
        takes_seed: naming.is_some() && purpose == Purpose::Turn && settings.gate.allows_seeds().await,
        naming,
    };
    // A future is as large as its largest step, and this one lives as long as the stream. So the large steps are boxed.
    let Recognised { start, place } = Box::pin(question.answer(&proxy.store, tenant, &evidence)).await?;
    let journal = Journal::new(exchange, place, &start, purpose);
    if journal.creates_session() {
        proxy.quotas.admit_session(&proxy.store, &tenant.name, config.limits.sessions_per_tenant).await?;
    }
    client.session = journal.session();

    let options = Options {
        own_message: route.own_message.unwrap_or(config.recitation.own_message),
        ..config.turn_options()
    };
    let turn = Turn::begin(document, &evidence, profiles.native_tools(&request), options, start);
    Driver::new(exchange, route, purpose, turn, journal, client, started).run().await;
    Ok(())
}

fn internal() -> Problem {
    Code::Internal
        .because("this request met a bug; please report it, and send `x-plantail: off` to get past it")
}
