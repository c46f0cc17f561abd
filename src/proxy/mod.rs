//! Serves `/v1`: drives turns, and relays everything else.

pub mod body;
mod downstream;
mod drive;
mod endpoint;
mod exchange;
mod journal;
mod listener;
mod meter;
pub mod recognise;
mod relay;
mod round;
mod stored;
mod turns;
pub mod upstream;

use std::sync::Arc;

use arc_swap::ArcSwap;
use http::{HeaderValue, Response, header};
use tokio_util::task::TaskTracker;

use self::{
    body::{Body, Buffers, RequestBody},
    endpoint::Endpoint,
};
pub use self::{
    endpoint::api_of,
    exchange::{Exchange, remove_where},
};
use crate::{
    config::{Config, Secret},
    gateway::{self, Code, Gate, Problem, Quotas, Routes},
    session::Profiles,
    store::Store,
    telemetry::Tracer,
    wire::Api,
};

/// What lasts as long as the process.
pub struct Proxy {
    pub store: Arc<Store>,
    pub settings: ArcSwap<Settings>,
    pub quotas: Quotas,
    pub buffers: Arc<Buffers>,
    /// Work that shutdown waits for.
    pub tasks: TaskTracker,
    tracer: Option<Tracer>,
    /// Names this process in `Via`, so that it knows a request that has come round again.
    via: HeaderValue,
}

/// What a reload replaces. A request keeps the settings it began with.
pub struct Settings {
    pub config: Config,
    pub admin_token: Secret,
    pub gate: Gate,
    pub routes: Routes,
    pub client: upstream::Client,
    pub profiles: Profiles,
}

impl Settings {
    pub async fn new(config: Config, store: &Arc<Store>) -> anyhow::Result<Self> {
        let (admin_token, routes) = (gateway::admin_token(&config)?, Routes::new(&config)?);
        let gate = Gate::new(&config, &admin_token, store.clone()).await?;
        anyhow::ensure!(
            config.is_loopback() || !routes.all().any(|route| route.has_key()) || gate.has_keys().await,
            "anyone who can reach {} could spend the stored upstream key; make a gateway key first (`plantail keys add`), \
             or listen on loopback",
            config.listen
        );
        Ok(Self {
            admin_token,
            gate,
            routes,
            client: upstream::Client::new(&config)?,
            profiles: config.profiles()?,
            config,
        })
    }
}

impl Proxy {
    pub fn new(store: Arc<Store>, settings: Settings, tracer: Option<Tracer>) -> anyhow::Result<Self> {
        Ok(Self {
            store,
            settings: ArcSwap::from_pointee(settings),
            quotas: Quotas::default(),
            buffers: Arc::default(),
            tasks: TaskTracker::new(),
            tracer,
            via: format!("1.1 plantail-{:012x}", rand::random::<u64>() >> 16).try_into()?,
        })
    }

    pub fn refuse_loop(&self, headers: &http::HeaderMap) -> Result<(), Problem> {
        let names_us =
            |via: &HeaderValue| memchr::memmem::find(via.as_bytes(), self.via.as_bytes()).is_some();
        match headers.get_all(header::VIA).iter().any(names_us) {
            true => Err(Code::Loop
                .because("the upstream is this plantail itself; set --upstream to your provider's base URL")),
            false => Ok(()),
        }
    }
}

pub async fn serve(mut exchange: Exchange, body: RequestBody) -> Result<Response<Body>, Problem> {
    let endpoint = Endpoint::of(&exchange.request.method, &exchange.route)?;
    exchange.slot = exchange.proxy.quotas.admit(&exchange.caller, endpoint.runs_model())?;
    let is_off = exchange
        .request
        .headers
        .get("x-plantail")
        .is_some_and(|value| value.as_bytes().eq_ignore_ascii_case(b"off"));
    let wants_websocket =
        exchange.upgrade().is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket"));
    match endpoint {
        Endpoint::Other if wants_websocket && exchange.route.trim_end_matches('/') == "/responses" => {
            Err(Code::NoWebsocket.because("a plan cannot be kept over a WebSocket; use HTTP"))
        }
        Endpoint::Model(_)
            if is_off && exchange.caller.key_id().is_none() && !exchange.settings.routes.need_body() =>
        {
            let route = exchange.choose_route(None)?;
            relay::stream(exchange, &route, body.into()).await
        }
        Endpoint::Model(purpose) => turns::serve(exchange, purpose, is_off, body).await,
        Endpoint::StoredResponse { id, rest } if !is_off && exchange.api == Api::Responses => {
            stored::serve(exchange, &id, &rest, body).await
        }
        endpoint => relay::other(exchange, &endpoint, body).await,
    }
}
