//! Requests that go through untouched.

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderValue, Method, Request, Response, StatusCode, header};
use http_body_util::BodyExt;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;

use super::{
    Exchange,
    bypass::Sequel,
    downstream::Downstream,
    intake,
    meter::{Asked, Meter},
    report,
    tap::Tap,
};
use crate::{
    gateway::{
        Code, Endpoint, Problem, Quotas, Route,
        ids::{self, FoundId},
    },
    transport::{
        body::{Body, Left, RequestBody},
        headers::ask_for_plain_reply,
        upstream::{ReplyReader, Upload, UpstreamResponse, is_labelled_stream},
    },
    wire::{Api, Document, Purpose},
};

const WATCHED_BYTES: usize = 64 * 1024;
/// After a byte order mark, in any encoding.
const JSON_BEGINS_WITHIN: usize = 8;

/// A route that is not a turn. With a credential that tenants share, it must be allowed and its ids the tenant's own.
pub(super) async fn other(
    exchange: Exchange,
    body: RequestBody,
) -> Result<Response<Body>, Problem> {
    let route = exchange.choose_route(None)?;
    exchange.check_allowed(&route)?;
    let body = watched_for_conversation(&exchange, checked_for_ids(&exchange, &route, body).await?);
    match &exchange.target.endpoint {
        // Such as embeddings and legacy completions.
        Endpoint::Other
            if exchange.request.method == Method::POST && exchange.caller.key_id().is_some() =>
        {
            Quotas::check_tokens(&exchange.caller)?;
            exchange.proxy.store.check_writable().await?;
            return metered(exchange, route, body, None, None).await;
        }
        _ if exchange.upgrade().is_some() => Quotas::check_tokens(&exchange.caller)?,
        _ => {}
    }
    pass(exchange, route, body).await
}

/// Relays a request that is not a turn, and reads the reply only if it may give the tenant ids.
pub(super) async fn pass(
    exchange: Exchange,
    route: Arc<Route>,
    body: Body,
) -> Result<Response<Body>, Problem> {
    if !gives_ids(&exchange, &route) {
        return stream(exchange, &route, body).await;
    }
    let asks_for_stream =
        exchange.request.uri.query().is_some_and(|query| query.contains("stream=true"));
    let is_any_post =
        exchange.request.method == Method::POST && exchange.target.endpoint == Endpoint::Other;
    if asks_for_stream || is_any_post {
        return metered(exchange, route, body, None, None).await;
    }
    Ok(whole(&exchange, &route, body).await?.map(Body::from))
}

/// What is made is the tenant's, and so is what the description of a thing of its own names, such as a batch's output.
/// A list may be of the whole account, and a file's content is the tenant's own words. Gemini serves that at the file's path.
fn gives_ids(exchange: &Exchange, route: &Route) -> bool {
    let (target, method) = (&exchange.target, &exchange.request.method);
    let describes = matches!(target.object, Some((_, true))) && target.api != Api::Gemini;
    exchange.shares_account(route)
        && exchange.upgrade().is_none()
        && (method == Method::POST || (method == Method::GET && describes))
}

/// The same body, once the ids in the path, the query and the body have passed. An upload is not read.
pub(super) async fn checked_for_ids(
    exchange: &Exchange,
    route: &Route,
    body: RequestBody,
) -> Result<Body, Problem> {
    if !exchange.shares_account(route) {
        return Ok(body.into());
    }
    let mut found = ids::in_query(exchange.request.uri.query().unwrap_or_default());
    found.extend(exchange.target.object.iter().map(|(id, _)| FoundId::in_path(id)));
    exchange.check_ids(route, found).await?;
    if is_upload(exchange) || exchange.upgrade().is_some() {
        return Ok(body.into());
    }
    let mut reservation = exchange.reserve();
    let (sent, plain) = body
        .read(&exchange.request.headers, &exchange.settings.config.limits, &mut reservation)
        .await?;
    // An upstream may make sense of JSON that we cannot.
    let may_be_json = plain.iter().take(JSON_BEGINS_WITHIN).any(|byte| *byte == b'{')
        || plain.trim_ascii_start().starts_with(b"{");
    if may_be_json {
        exchange.check_ids_in(route, intake::parse_json(plain, &mut reservation)?.root()).await?;
    }
    Ok(sent.into())
}

fn is_upload(exchange: &Exchange) -> bool {
    let content_type = exchange.request.headers.get(header::CONTENT_TYPE);
    content_type.is_some_and(|kind| kind.as_bytes().starts_with(b"multipart/"))
        || exchange.target.path.starts_with("/upload/")
}

/// The same body. If a message is near its start, the log says that this route keeps no plan.
fn watched_for_conversation(exchange: &Exchange, body: Body) -> Body {
    let may_converse =
        exchange.request.method == Method::POST && exchange.target.endpoint == Endpoint::Other;
    let Body::Relayed(relayed) = body else { return body };
    let mut bytes_to_read = if may_converse && !is_upload(exchange) { WATCHED_BYTES } else { 0 };
    let (proxy, path) = (exchange.proxy.clone(), exchange.target.path.clone());
    let watched = relayed.inspect_frame(move |frame| {
        let Some(data) = frame.data_ref() else { return };
        let read = &data[..data.len().min(bytes_to_read)];
        bytes_to_read -= read.len();
        if memchr::memmem::find(read, b"\"role\"").is_some() {
            proxy
                .traffic
                .note_no_plan(&path, "plantail does not know this route as one that takes a turn");
        }
    });
    Body::Relayed(watched.boxed_unsync())
}

pub(super) async fn stream(
    mut exchange: Exchange,
    route: &Route,
    body: Body,
) -> Result<Response<Body>, Problem> {
    let mut request = exchange.forwarded(route, Upload::Other(body))?;
    // An upgrade to HTTP/2 would end at us.
    let protocol = exchange.upgrade().filter(|protocol| *protocol != "h2c").cloned();
    if let Some(protocol) = &protocol {
        request.headers_mut().extend(upgrade_headers(protocol));
    }
    let mut reply = exchange.send(request).await?;
    if let (StatusCode::SWITCHING_PROTOCOLS, Some(protocol)) = (reply.status(), &protocol)
        && let Some(client) = exchange.request.extensions.remove::<OnUpgrade>()
    {
        reply.headers_mut().extend(upgrade_headers(protocol));
        exchange.proxy.tasks.spawn(tunnel(client, hyper::upgrade::on(&mut reply)));
    }
    finish(&exchange, route, reply).await
}

/// A model request that we do not change. Its key still pays for it.
pub(super) async fn untouched(
    exchange: Exchange,
    route: Arc<Route>,
    purpose: Purpose,
    body: Bytes,
    asked: Asked,
) -> Result<Response<Body>, Problem> {
    if purpose == Purpose::Count
        || (exchange.caller.key_id().is_none() && !exchange.shares_account(&route))
    {
        return stream(exchange, &route, body.into()).await;
    }
    metered(exchange, route, body.into(), Some(asked), None).await
}

/// Runs in a task of its own, so that the key is still charged when the client leaves.
pub(super) async fn metered(
    exchange: Exchange,
    route: Arc<Route>,
    body: Body,
    asked: Option<Asked>,
    sequel: Option<Box<Sequel>>,
) -> Result<Response<Body>, Problem> {
    let mut request = exchange.forwarded(&route, Upload::Other(body))?;
    ask_for_plain_reply(request.headers_mut());
    let (client, response) = Downstream::new(exchange.target.api, exchange.target.framing());
    let tasks = exchange.proxy.tasks.clone();
    tasks.spawn(
        Metered { exchange, route, asked, sequel, tap: None, is_settled: false }
            .run(request, client),
    );
    response.await.map_err(|_| Code::Internal.because("this request met a bug; please report it"))
}

struct Metered {
    exchange: Exchange,
    route: Arc<Route>,
    asked: Option<Asked>,
    sequel: Option<Box<Sequel>>,
    tap: Option<Tap>,
    is_settled: bool,
}

impl Metered {
    async fn run(mut self, request: Request<Upload>, mut client: Downstream) {
        match client.during(self.exchange.send(request)).await {
            Ok(Ok(reply)) if reply.status().is_success() => _ = self.relay(reply, client).await,
            Ok(refusal) => {
                let (exchange, route) = (&self.exchange, &self.route);
                exchange.release_slot();
                match async { finish(exchange, route, refusal?).await }.await {
                    Ok(response) => client.respond(response),
                    Err(problem) => client.fail(problem).await,
                }
                return;
            }
            Err(Left) => {}
        }
        self.settle().await;
    }

    /// The reply does not look complete until it is accounted for.
    async fn relay(&mut self, reply: UpstreamResponse, mut client: Downstream) -> Result<(), Left> {
        let settings = self.exchange.settings.clone();
        let (mut head, mut body) = reply.into_parts();
        let limits = &settings.config.limits;
        let mut reservation = self.exchange.reserve();
        let mut has_room = true;
        let target = &self.exchange.target;
        let api = match target.api {
            // Their other routes report usage as chat completions do.
            Api::Responses | Api::Messages if self.asked.is_none() => Api::Chat,
            api => api,
        };
        self.tap = Some(Tap::new(
            api,
            Some(target.framing()).filter(|framing| is_labelled_stream(&head.headers, *framing)),
            self.asked.is_some_and(|asked| asked.is_threaded),
            limits.sse_event.0 as usize,
        ));
        let (writer, relayed) = Body::written(limits.client_idle_time);
        head.headers.remove(header::CONTENT_LENGTH);
        client.respond(Response::from_parts(head, relayed));
        loop {
            let chunk = tokio::select! {
                frame = body.frame() => match frame {
                    Some(Ok(frame)) => frame.into_data().unwrap_or_default(),
                    Some(Err(_)) => return Ok(()),
                    None => break,
                },
                left = writer.left() => return Err(left),
            };
            if has_room && let Some(tap) = &mut self.tap {
                let size = tap.read(&chunk, self.exchange.receiver(&self.route));
                has_room = size as u64 <= limits.reply_body.0 && reservation.grow_to(size).is_ok();
                // A background response can be cancelled or resumed as soon as the client has its id.
                if let Some(id) = tap.announced.take() {
                    if let Some(sequel) = self.sequel.take() {
                        sequel.link(&self.exchange, &id).await;
                    }
                    self.exchange.own(&self.route, id).await;
                }
                if tap.is_over {
                    self.settle().await;
                }
            }
            writer.write(chunk).await?;
        }
        self.settle().await;
        writer.end(Bytes::new()).await
    }

    async fn settle(&mut self) {
        if !std::mem::replace(&mut self.is_settled, true) {
            let exchange = &self.exchange;
            let tapped = self.tap.take().map(|tap| tap.into_reply(exchange.receiver(&self.route)));
            let meter = Meter::of_untouched(self.asked, tapped);
            exchange
                .proxy
                .store
                .account(exchange.charge(&self.route, meter.billing, &meter.response_ids))
                .await;
            exchange.release_slot();
            report::untouched(exchange, meter.billing);
        }
    }
}

/// Sends the request, and reads all of the reply.
pub(super) async fn whole(
    exchange: &Exchange,
    route: &Route,
    body: Body,
) -> Result<Response<Bytes>, Problem> {
    let mut request = exchange.forwarded(route, Upload::Other(body))?;
    ask_for_plain_reply(request.headers_mut());
    let response = collect(exchange, route, exchange.send(request).await?).await?;
    if response.status().is_success()
        && gives_ids(exchange, route)
        && let Ok(reply) = Document::parse(response.body().clone())
    {
        exchange.note_given(reply.root());
        exchange.own_given(route).await;
    }
    Ok(response)
}

/// Sends a request of our own that has no body, and reads all of the reply.
pub(super) async fn ask(
    exchange: &Exchange,
    route: &Route,
    method: Method,
    path: &str,
) -> Result<Response<Bytes>, Problem> {
    collect(exchange, route, exchange.send(exchange.bodiless(route, method, path)?).await?).await
}

async fn finish(
    exchange: &Exchange,
    route: &Route,
    reply: UpstreamResponse,
) -> Result<Response<Body>, Problem> {
    tracing::debug!(
        request_id = exchange.request_id(),
        status = reply.status().as_u16(),
        "relayed"
    );
    match route.has_key() && reply.status().as_u16() >= 300 {
        true => Ok(collect(exchange, route, reply).await?.map(Body::from)),
        false => Ok(reply.map(Body::relayed)),
    }
}

async fn collect(
    exchange: &Exchange,
    route: &Route,
    reply: UpstreamResponse,
) -> Result<Response<Bytes>, Problem> {
    let (head, reader) = ReplyReader::open(reply)?;
    let body =
        reader.collect(exchange.settings.config.limits.reply_body, &mut exchange.reserve()).await?;
    Ok(Response::from_parts(head, route.hide_key_in(body)))
}

fn upgrade_headers(protocol: &HeaderValue) -> [(header::HeaderName, HeaderValue); 2] {
    [(header::CONNECTION, HeaderValue::from_static("upgrade")), (header::UPGRADE, protocol.clone())]
}

/// Lasts until either end closes. TCP keep-alives find an end that has vanished.
async fn tunnel(client: OnUpgrade, upstream: OnUpgrade) {
    if let Ok((client, upstream)) = tokio::try_join!(client, upstream) {
        _ = tokio::io::copy_bidirectional(&mut TokioIo::new(client), &mut TokioIo::new(upstream))
            .await;
    }
}
