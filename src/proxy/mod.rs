//! Serves `/v1`: drives turns, and relays everything else. To follow a turn, start at `turn.rs`.

mod asides;
mod bypass;
mod committer;
mod downstream;
mod endpoint;
mod exchange;
mod intake;
mod meter;
mod pump;
mod records;
mod relay;
mod report;
mod rounds;
mod shared;
mod stop;
mod stored;
mod tap;
mod turn;
mod whole_replies;

use http::Response;

use self::endpoint::Endpoint;
pub use self::{
    endpoint::api_of,
    exchange::Exchange,
    records::TenantRecords,
    shared::{Proxy, Settings},
};
use crate::{
    gateway::{Code, Problem},
    transport::body::{Body, RequestBody},
    wire::Api,
};

pub async fn serve(mut exchange: Exchange, body: RequestBody) -> Result<Response<Body>, Problem> {
    let endpoint = Endpoint::of(&exchange.request.method, &exchange.route)?;
    exchange.slot = exchange.proxy.quotas.admit(&exchange.caller, endpoint.runs_model())?;
    let is_off = exchange.is_off();
    let wants_websocket =
        exchange.upgrade().is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket"));
    match endpoint {
        Endpoint::Other if wants_websocket && exchange.route.trim_end_matches('/') == "/responses" => {
            Err(Code::NoWebsocket.because("a plan cannot be kept over a WebSocket; use HTTP"))
        }
        Endpoint::Model(purpose) => intake::serve(exchange, purpose, body).await,
        Endpoint::StoredResponse { id, rest } if !is_off && exchange.api == Api::Responses => {
            stored::serve(exchange, &id, &rest, body).await
        }
        endpoint => relay::other(exchange, &endpoint, body).await,
    }
}
