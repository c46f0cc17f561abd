//! Requests that go through untouched.

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderValue, Response, StatusCode, header};
use http_body_util::BodyExt;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;

use super::{
    Exchange,
    body::{Body, RequestBody, Writer},
    endpoint::{Endpoint, Purpose},
    exchange::ask_for_plain_reply,
    meter::{Listener, Meter},
    upstream::{Reader, Reply, ReplyBody, is_event_stream},
};
use crate::{
    gateway::{Code, Problem, Route},
    session::Billing,
    wire::Document,
};

/// A route that is not a turn. With a credential that tenants share, it must be allowed and its ids the tenant's own.
pub(super) async fn other(
    exchange: Exchange,
    endpoint: &Endpoint,
    body: RequestBody,
) -> Result<Response<Body>, Problem> {
    let route = exchange.choose_route(None)?;
    if !exchange.shares_account(&route) {
        return stream(exchange, &route, body.into()).await;
    }
    if !matches!(endpoint, Endpoint::StoredResponse { .. })
        && !exchange.settings.routes.allow(&exchange.request.method, &exchange.route)
    {
        return Err(Code::Forbidden.because("this route is not in the gateway's allow-list (gateway.allow)"));
    }
    match endpoint {
        Endpoint::StoredResponse { id, .. } | Endpoint::Conversation { id } => {
            exchange.check_owner(&route, id).await?
        }
        Endpoint::NewConversation => {
            let response = whole(&exchange, &route, body.into()).await?;
            let created =
                Document::parse(response.body().clone()).ok().filter(|_| response.status().is_success());
            let ids = Vec::from_iter(created.map(|created| created.root().get("id").text().into_owned()));
            exchange.account(&route, Billing::default(), &ids).await;
            return Ok(response.map(Body::from));
        }
        _ => {}
    }
    stream(exchange, &route, body.into()).await
}

pub(super) async fn stream(
    mut exchange: Exchange,
    route: &Route,
    body: Body,
) -> Result<Response<Body>, Problem> {
    let mut request = exchange.forwarded(route, body)?;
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
) -> Result<Response<Body>, Problem> {
    if purpose == Purpose::Count || (exchange.caller.key_id().is_none() && !exchange.shares_account(&route)) {
        return stream(exchange, &route, body.into()).await;
    }
    let request_bytes = body.len();
    let mut request = exchange.forwarded(&route, body.into())?;
    ask_for_plain_reply(&mut request);
    let reply = exchange.send(request).await?;
    if !reply.status().is_success() {
        return finish(&exchange, &route, reply).await;
    }
    let (head, body) = reply.into_parts();
    let limits = &exchange.settings.config.limits;
    let listener = Listener::new(exchange.api, is_event_stream(&head.headers), limits.sse_event.0 as usize);
    let (writer, relayed) = Body::written(limits.client_idle_time);
    exchange.proxy.tasks.clone().spawn(async move {
        let (listener, is_complete) = copy(&exchange, body, &writer, listener).await;
        let mut meter = Meter::default();
        meter.add(&listener.map(Listener::said).unwrap_or_default(), request_bytes);
        exchange.account(&route, meter.billing, &meter.response_ids).await;
        if is_complete {
            _ = writer.end(Bytes::new()).await;
        }
    });
    let mut response = Response::from_parts(head, relayed);
    // The reply must not look complete before it is accounted for.
    response.headers_mut().remove(header::CONTENT_LENGTH);
    Ok(response)
}

/// Sends the request, and reads all of the reply.
pub(super) async fn whole(
    exchange: &Exchange,
    route: &Route,
    body: Body,
) -> Result<Response<Bytes>, Problem> {
    let mut request = exchange.forwarded(route, body)?;
    ask_for_plain_reply(&mut request);
    collect(exchange, route, exchange.send(request).await?).await
}

async fn finish(exchange: &Exchange, route: &Route, reply: Reply) -> Result<Response<Body>, Problem> {
    tracing::debug!(request_id = ?exchange.request_id, status = reply.status().as_u16(), "relayed");
    match route.has_key() && reply.status().as_u16() >= 400 {
        true => Ok(collect(exchange, route, reply).await?.map(Body::from)),
        false => Ok(reply.map(Body::relayed)),
    }
}

async fn collect(exchange: &Exchange, route: &Route, reply: Reply) -> Result<Response<Bytes>, Problem> {
    let (head, reader) = Reader::open(reply)?;
    let body = reader.collect(exchange.settings.config.limits.reply_body, &mut exchange.reserve()).await?;
    Ok(Response::from_parts(head, route.hide_key_in(body)))
}

/// Says whether all of the reply got through. The listener is dropped if it outgrows a limit.
async fn copy(
    exchange: &Exchange,
    mut body: ReplyBody,
    writer: &Writer,
    listener: Listener,
) -> (Option<Listener>, bool) {
    let (mut listener, mut held) = (Some(listener), exchange.reserve());
    loop {
        let chunk = tokio::select! {
            frame = body.frame() => match frame {
                Some(Ok(frame)) => frame.into_data().unwrap_or_default(),
                end => return (listener, end.is_none()),
            },
            _ = writer.left() => return (listener, false),
        };
        listener.take_if(|listener| {
            let size = listener.hear(&chunk);
            size as u64 > exchange.settings.config.limits.reply_body.0 || held.grow_to(size).is_err()
        });
        if writer.write(chunk).await.is_err() {
            return (listener, false);
        }
    }
}

fn upgrade_headers(protocol: &HeaderValue) -> [(header::HeaderName, HeaderValue); 2] {
    [(header::CONNECTION, HeaderValue::from_static("upgrade")), (header::UPGRADE, protocol.clone())]
}

/// Lasts until either end closes. TCP keep-alives find an end that has vanished.
async fn tunnel(client: OnUpgrade, upstream: OnUpgrade) {
    if let Ok((client, upstream)) = tokio::try_join!(client, upstream) {
        _ = tokio::io::copy_bidirectional(&mut TokioIo::new(client), &mut TokioIo::new(upstream)).await;
    }
}
