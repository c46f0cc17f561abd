//! Serves the APIs: drives turns, and relays everything else. To follow a turn, start at `turn.rs`.

mod bypass;
mod check_wait;
mod committer;
mod downstream;
mod exchange;
mod intake;
mod lanes;
mod meter;
mod ownership;
mod pump;
mod questions;
mod records;
mod relay;
mod report;
mod rounds;
mod seed;
mod shared;
mod stop;
mod stored;
mod tap;
mod toolless;
mod traffic;
mod turn;
mod whole_replies;
mod write_queues;

use http::Response;

pub use self::{
    exchange::Exchange,
    records::TenantRecords,
    shared::{Proxy, Settings},
    traffic::Traffic,
};
use crate::{
    gateway::{Code, Endpoint, Problem, TurnSlot},
    transport::body::{Body, RequestBody},
};

pub async fn serve(mut exchange: Exchange, body: RequestBody) -> Result<Response<Body>, Problem> {
    if exchange.target.climbs() {
        return Err(Code::BadRequest.because("the path has a `..` segment"));
    }
    exchange.proxy.traffic.note_request();
    exchange.slot = match admit(&exchange).await {
        Ok(slot) => slot,
        Err(problem) => {
            return Err(problem.of_model(Box::pin(intake::model_of_refused(&exchange, body)).await));
        }
    };
    let is_off = exchange.is_off();
    let wants_websocket = exchange
        .upgrade()
        .is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket"));
    match exchange.target.endpoint.clone() {
        Endpoint::Other
            if wants_websocket
                && exchange.target.path.trim_end_matches('/').ends_with("/responses") =>
        {
            Err(Code::NoWebsocket.because("a plan cannot be kept over a WebSocket; use HTTP"))
        }
        Endpoint::Model(purpose) => intake::serve(exchange, purpose, body).await,
        Endpoint::StoredResponse { id } if !is_off => stored::serve(exchange, &id, body).await,
        _ => relay::other(exchange, body).await,
    }
}

/// A key buys no tokens that could not be charged to it.
async fn admit(exchange: &Exchange) -> Result<Option<TurnSlot>, Problem> {
    let runs_model = exchange.target.runs_model();
    if runs_model && exchange.caller.key_id().is_some() {
        exchange.proxy.store.check_writable().await?;
    }
    exchange.proxy.quotas.admit(&exchange.caller, runs_model)
}
