//! Sends each request to the part that serves it, and turns errors into HTTP.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use http::{HeaderValue, Method, Request, Response, StatusCode, header, request::Parts};
use hyper::body::Incoming;

use super::{
    Shared, browser,
    naming::{self, split_name},
    peer::Peer,
};
use crate::{
    api::{self, dashboard, private},
    gateway::{Access, Caller, Code, Problem, Target},
    proxy::{self, Exchange, Settings},
    session::Naming,
    telemetry::metrics,
    transport::body::{Body, RequestBody},
    wire::Api,
};

pub(super) const MAX_HEADER_BYTES: usize = 64 << 10;
/// A scrape matters most when the store is stalled, and then has the counts of plans from before.
const COUNTING_TIME: Duration = Duration::from_secs(2);
const MAX_REQUEST_ID_BYTES: usize = 128;
const TEXT: &str = "text/plain; charset=utf-8";

struct Visit<'s> {
    shared: &'s Shared,
    settings: Arc<Settings>,
    request: Parts,
    peer: Peer,
    request_id: HeaderValue,
}

type Routed = Result<Response<Body>, Problem>;

pub(super) async fn respond(
    shared: &Shared,
    request: Request<Incoming>,
    peer: Peer,
) -> Response<Body> {
    let (request, body) = request.into_parts();
    let (settings, request_id) = (shared.proxy.settings.load_full(), request_id(&request));
    let body = RequestBody::new(body, settings.config.limits.body_time);
    let target = split_name(request.uri.path()).and_then(|(_, path)| Target::of(&request, path));
    let api = target.as_ref().map_or(Api::Chat, |target| target.api);
    let (origin, preflight) =
        (browser::check(&request, &settings.config), browser::preflight(&request));

    let answer = match (&origin, &preflight) {
        // hyper's own limit is on its buffer, which one read can overfill.
        _ if header_bytes(&request) > MAX_HEADER_BYTES => {
            Err(Code::HeadersTooLarge.because("the request's headers are over 64 KiB"))
        }
        (Err(problem), _) => Err(problem.clone()),
        (Ok(Some(_)), Some(_)) => Ok(Response::new(Bytes::new().into())),
        _ => {
            Visit { shared, settings, request, peer, request_id: request_id.clone() }
                .route(target, body)
                .await
        }
    };
    let mut response = answer.unwrap_or_else(|problem| {
        problem.log_refusal(request_id.to_str().unwrap_or_default());
        problem.into_response(api).map(Body::from)
    });
    // A relayed reply has the upstream's version.
    *response.version_mut() = http::Version::default();
    let headers = response.headers_mut();
    headers.insert("x-plantail-request-id", request_id);
    browser::remove_cors(headers);
    if let Ok(Some(origin)) = origin {
        headers.extend(preflight.unwrap_or_default());
        browser::allow(origin, headers);
    }
    response.map(|body| match body {
        Body::Whole(bytes) => shared.proxy.buffers.count_until_sent(bytes).into(),
        streamed => streamed,
    })
}

impl Visit<'_> {
    async fn route(self, target: Option<Target>, body: RequestBody) -> Routed {
        let (started, proxy) = (Instant::now(), &self.shared.proxy);
        if let Some(answer) = self.open_route(self.request.uri.path()).await {
            return answer;
        }
        if self.peer.is_excess {
            let limit = self.settings.config.limits.connections;
            let message =
                format!("{limit} connections are open already (limits.connections); retry shortly");
            return Err(Code::Overloaded.because(message).retry_after(1));
        }
        proxy.refuse_loop(&self.request.headers)?;
        // Bytes that are no name at all are refused even where a name would be ignored.
        naming::given_name(&self.request)?;
        let mut naming = naming::of(proxy, &self.settings, &self.request).await;
        let name = naming.iter().flatten().next().map(|naming| &*naming.name);
        let caller = self.settings.gate.identify(&self.request, self.peer.address, name).await?;
        if caller.is_nameless && target.is_some() {
            naming::ignore(&mut naming);
        }
        let key = caller.key_id().map(str::to_owned);
        self.serve(caller, naming, target, body, started)
            .await
            .map_err(|problem| problem.of_key(key.as_deref()))
    }

    async fn serve(
        self,
        caller: Caller,
        naming: Result<Option<Naming>, Problem>,
        target: Option<Target>,
        body: RequestBody,
        started: Instant,
    ) -> Routed {
        if matches!(caller.access, Access::Metrics(_)) {
            return Err(Code::Forbidden.because("this key is for /metrics only"));
        }
        let Self { shared, settings, request, peer: Peer { address: peer, .. }, request_id } = self;
        let (proxy, uri) = (&shared.proxy, request.uri.clone());
        let path = uri.path();

        if let Some(route) = path.strip_prefix("/plantail/api/") {
            let (feed, stopping) = (shared.feed.clone(), shared.stopping.clone());
            return Box::pin(
                api::HttpCall { proxy: proxy.clone(), settings, feed, stopping, request, peer }
                    .serve(caller, route, body),
            )
            .await;
        }
        let is_turn = target.as_ref().is_some_and(Target::runs_model);
        let unspoken = if is_turn { None } else { Target::unspoken_api(&request) };
        if let Some(reason) = unspoken {
            proxy
                .traffic
                .note_unspoken_api(split_name(path).map_or(path, |(_, path)| path), reason);
        }
        let Some(target) = target else {
            return Err(Code::NotFound.because(unspoken.unwrap_or(
                "no such route in any API that plantail knows; the dashboard is at /plantail/",
            )));
        };
        let proxy = proxy.clone();
        proxy::serve(
            Exchange {
                run: naming::run_of(&proxy, &request),
                proxy,
                settings,
                caller,
                request,
                target,
                naming,
                model: None,
                request_id,
                slot: None,
                started,
                ledger: Default::default(),
                seed: Default::default(),
            },
            body,
        )
        .await
    }

    /// The routes that have their own rules of access, or none.
    async fn open_route(&self, path: &str) -> Option<Routed> {
        let text = |content_type, text: Bytes| private(content_type, text.into());
        let answer = match path {
            "/healthz" => Ok(text(TEXT, "ok\n".into())),
            "/readyz" => {
                Box::pin(self.check_readiness()).await.map(|()| text(TEXT, "ready\n".into()))
            }
            "/metrics" => Box::pin(self.scrape()).await,
            "/plantail/api/openapi.json" => {
                Ok(text("application/json", api::OPENAPI.as_str().into()))
            }
            "/" | "/plantail" => {
                let mut response = text(TEXT, "The dashboard is at /plantail/\n".into());
                *response.status_mut() = StatusCode::TEMPORARY_REDIRECT;
                response
                    .headers_mut()
                    .insert(header::LOCATION, HeaderValue::from_static("plantail/"));
                Ok(response)
            }
            _ if path.starts_with("/plantail/run/") => Box::pin(self.tell_of_run(path)).await,
            _ => {
                let asset = dashboard::asset(path.strip_prefix("/plantail/")?)?;
                let mut response = text(asset.content_type, asset.bytes);
                response.headers_mut().insert(
                    header::CONTENT_SECURITY_POLICY,
                    HeaderValue::from_static(browser::DASHBOARD_POLICY),
                );
                Ok(response)
            }
        };
        let only_reads = matches!(self.request.method, Method::GET | Method::HEAD);
        Some(if only_reads {
            answer
        } else {
            Err(Problem::wrong_method(
                "GET, HEAD",
                "this route takes only GET; the base URL ends in /v1",
            ))
        })
    }

    /// For `show --line`. The answer is `null` while the run has no plan.
    async fn tell_of_run(&self, path: &str) -> Routed {
        let proxy = &self.shared.proxy;
        let run = proxy.run.as_ref().filter(|run| run.path() == path);
        let run = run.ok_or_else(|| Code::NotFound.because("this is not that run's port"))?;
        let stalling = self.settings.config.stalling();
        let view = run.current(&proxy.store).await?.map(|it| api::SessionView::new(&it, stalling));
        Ok(private("application/json", Bytes::from(serde_json::json!(view).to_string()).into()))
    }

    async fn check_readiness(&self) -> Result<(), Problem> {
        if self.shared.draining.is_cancelled() {
            return Err(Code::ShuttingDown.because("this process is shutting down").retry_after(1));
        }
        match self.shared.proxy.store.probe().await {
            // It still serves, and taking every replica out of rotation would defeat that.
            Err(_) if self.settings.config.store.on_failure == crate::config::OnFailure::Bypass => {
                Ok(())
            }
            probed => Ok(probed?),
        }
    }

    async fn scrape(&self) -> Routed {
        let Settings { gate, config, .. } = &*self.settings;
        gate.check_scraper(&self.request, self.peer.address, config.is_loopback()).await?;
        let proxy = &self.shared.proxy;
        let counting = proxy.store.count_plans(config.stalling());
        if let Ok(Ok(counts)) = tokio::time::timeout(COUNTING_TIME, counting).await {
            counts.into_iter().for_each(|(state, count)| metrics().plans(state, count));
        }
        metrics().buffered_bytes.set(proxy.buffers.reserved_bytes() as i64);
        let accept =
            self.request.headers.get(header::ACCEPT).and_then(|accept| accept.to_str().ok());
        let (content_type, text) = metrics().render(accept.unwrap_or_default());
        Ok(private(content_type, Bytes::from(text).into()))
    }
}

fn header_bytes(request: &Parts) -> usize {
    request.headers.iter().map(|(name, value)| name.as_str().len() + value.len()).sum()
}

fn request_id(request: &Parts) -> HeaderValue {
    let is_fit = |id: &&HeaderValue| {
        (1..=MAX_REQUEST_ID_BYTES).contains(&id.len())
            && id.as_bytes().iter().all(u8::is_ascii_graphic)
    };
    let given = request.headers.get("x-request-id").filter(is_fit).cloned();
    given
        .or_else(|| format!("{:016x}", rand::random::<u64>()).try_into().ok())
        .unwrap_or(HeaderValue::from_static("unknown"))
}
