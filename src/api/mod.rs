//! The plan API, the dashboard's files, and `--plan-dir`.

pub mod dashboard;
mod edits;
mod etag;
mod events;
mod labels;
mod lists;
mod page;
pub mod plan_dir;
mod plans;
mod query;
mod routes;
mod scope;
mod usage;
pub mod views;

use std::{net::IpAddr, sync::Arc};

use bytes::Bytes;
use bytesize::ByteSize;
use http::{HeaderValue, Method, Response, header, request::Parts};
use serde_json::json;
use tokio_util::sync::CancellationToken;

pub use self::{
    edits::Edit,
    labels::LabelChanges,
    page::{Page, count_in},
    plans::{ScopedPlans, Target, not_found},
    query::Query,
    routes::Routes,
    scope::Scope,
    usage::UsageQuery,
};
use crate::{
    config::Tenancy,
    gateway::{Access, Caller, Code, Problem, Tenant},
    plan::Write,
    proxy::{Proxy, Settings},
    store::Feed,
    transport::body::{Body, RequestBody, Reservation},
};

/// Far above any plan within its limits, and it keeps parsing short.
pub const MAX_PLAN: ByteSize = ByteSize::mib(16);

pub const OPENAPI: &str = include_str!("openapi.json");

/// One request under `/plantail/api`.
pub struct Call {
    pub proxy: Arc<Proxy>,
    pub settings: Arc<Settings>,
    pub feed: Feed,
    /// Ends event streams.
    pub stopping: CancellationToken,
    pub request: Parts,
    pub peer: IpAddr,
}

impl Call {
    /// `route` is the path after `/plantail/api`.
    pub async fn serve(
        self,
        caller: Caller,
        route: &str,
        body: RequestBody,
    ) -> Result<Response<Body>, Problem> {
        self.settings.gate.refuse_wrong_admin_token(&self.request)?;
        // Watching must not spend the allowance of the agent that has the same key.
        let only_reads = matches!(self.request.method, Method::GET | Method::HEAD);
        if !only_reads {
            self.proxy.quotas.admit(&caller, false)?;
        }
        let query = Query::parse(self.request.uri.query())?;
        let plans = self.plans_of(caller, &query).await?;
        let segments = routes::segments(route)?;
        match &segments.iter().map(AsRef::as_ref).collect::<Vec<_>>()[..] {
            ["events"] if only_reads => Ok(events::follow(self, plans, None)),
            ["sessions", name, "events"] if only_reads => {
                let session = plans.find(name).await?.id;
                Ok(events::follow(self, plans, Some(session)))
            }
            ["access"] if only_reads => {
                let is_gateway = self.settings.gate.has_keys().await;
                let access = json!({"is_gateway": is_gateway, "needs_tenant": plans.needs_tenant()});
                Ok(routes::json(&access).map(Body::from))
            }
            _ => self.answer_whole(plans, query, route.to_owned(), body).await.map(|it| it.map(Body::from)),
        }
    }

    async fn answer_whole(
        self,
        plans: ScopedPlans,
        query: Query,
        route: String,
        body: RequestBody,
    ) -> Result<Response<Bytes>, Problem> {
        let proxy = self.proxy.clone();
        let mut reservation = proxy.buffers.reservation(self.settings.config.limits.buffered);
        let has_body = matches!(self.request.method, Method::PUT | Method::PATCH);
        let body = if has_body { self.read(body, &mut reservation).await? } else { Bytes::new() };
        reservation.add(Write::memory_to_read(&body))?;
        let bytes = reservation.bytes();
        let answering = async move {
            let quota = (&self.proxy.session_quota, self.settings.config.limits.sessions_per_tenant);
            let routes = Routes { plans: &plans, quota: Some(quota), request: &self.request, query, body };
            routes.answer(&route, &mut reservation).await
        };
        proxy.lanes.run(bytes, answering).await
    }

    async fn plans_of(&self, caller: Caller, query: &Query) -> Result<ScopedPlans, Problem> {
        let (store, config) = (&self.proxy.store, &self.settings.config);
        let (person, scope) = match caller.access {
            Access::Admin => {
                (Some("admin".into()), Scope::of_admin(store, config, query.tenant.as_deref()).await?)
            }
            Access::Key(..) | Access::Tenant => {
                (Tenant::owner(&caller.tenant.name).map(str::to_owned), Scope::Tenant(caller.tenant))
            }
            Access::Unproven | Access::Metrics(_) => {
                let other_way =
                    if config.tenant == Tenancy::Single { "" } else { "your agent's API key, or " };
                return Err(Code::Unauthorized.because(format!(
                    "send {other_way}the admin token (the `admin-token` file in the data directory) as `Authorization: Bearer`"
                )));
            }
        };
        Ok(ScopedPlans::new(store.clone(), config, scope, person).at_port_of(self.proxy.run.clone()))
    }

    async fn read(&self, body: RequestBody, reservation: &mut Reservation) -> Result<Bytes, Problem> {
        let mut limits = self.settings.config.limits.clone();
        let is_lower = MAX_PLAN < limits.request_body;
        limits.request_body = limits.request_body.min(MAX_PLAN);
        match body.read(&self.request.headers, &limits, reservation).await {
            Err(problem) if problem.code == Code::RequestTooLarge && is_lower => Err(problem
                .code
                .because(format!("the body is over {MAX_PLAN}, the most that the plan API takes"))),
            read => Ok(read?.1),
        }
    }
}

/// A response that no cache keeps and no browser takes for another type.
pub fn private<B>(content_type: &'static str, body: B) -> Response<B> {
    let mut response = Response::new(body);
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
