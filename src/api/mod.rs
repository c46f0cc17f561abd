//! The plan API, the dashboard's files, and `--plan-dir`.
//!
//! A request over HTTP is an [`HttpCall`] until its caller and its body are known. From there it is an [`ApiCall`],
//! which the commands also make in their own process.

pub mod dashboard;
mod directory;
mod documents;
mod edits;
mod events;
mod lists;
mod openapi;
pub mod plan_dir;
mod query;
mod routes;
mod scope;
mod usage;
mod views;

use std::{net::IpAddr, sync::Arc};

use bytes::Bytes;
use bytesize::ByteSize;
use http::{HeaderValue, Method, Response, header, request::Parts};
use tokio_util::sync::CancellationToken;

use self::{directory::AccessView, routes::Operation};
pub use self::{
    documents::REMARK_HEADER,
    edits::LabelChanges,
    openapi::OPENAPI,
    query::Query,
    routes::ApiCall,
    scope::Scope,
    usage::{GROUPINGS, UsageGroup, UsageReport},
    views::{RevisionView, SessionView, TakenView, Timestamp, WebhookBody},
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

/// One request under `/plantail/api`.
pub struct HttpCall {
    pub proxy: Arc<Proxy>,
    pub settings: Arc<Settings>,
    pub feed: Feed,
    /// Ends event streams.
    pub stopping: CancellationToken,
    pub request: Parts,
    pub peer: IpAddr,
}

impl HttpCall {
    /// `route` is the path after `/plantail/api`.
    pub async fn serve(
        self,
        caller: Caller,
        route: &str,
        body: RequestBody,
    ) -> Result<Response<Body>, Problem> {
        self.settings.gate.refuse_wrong_admin_token(&self.request)?;
        // Watching must not spend the allowance of the agent that has the same key.
        if !matches!(self.request.method, Method::GET | Method::HEAD) {
            self.proxy.quotas.admit(&caller, false)?;
        }
        let query = Query::parse(self.request.uri.query())?;
        let is_admin = matches!(caller.access, Access::Admin);
        let scope = self.scope_of(caller, &query).await?;
        match Operation::of(&self.request.method, route)? {
            (Operation::FollowSessions, ..) => Ok(events::follow(self, scope, None)),
            (Operation::FollowSession, name, _) => {
                let session = scope.find(&name).await?.id;
                Ok(events::follow(self, scope, Some(session)))
            }
            (Operation::GetAccess, ..) => {
                let is_gateway = self.settings.gate.has_keys().await;
                let needs_tenant = scope.tenant_of_new_session().is_none();
                let owner = scope.person.filter(|_| !is_admin);
                let access = AccessView { is_gateway, needs_tenant, is_admin, owner };
                Ok(routes::json(&access).map(Body::from))
            }
            _ => Ok(self.answer_whole(scope, query, route.to_owned(), body).await?.map(Body::from)),
        }
    }

    async fn answer_whole(
        self,
        scope: Scope,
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
            let quota =
                Some((&self.proxy.session_quota, self.settings.config.limits.sessions_per_tenant));
            ApiCall { scope, quota, request: &self.request, query, body }
                .answer(&route, &mut reservation)
                .await
        };
        proxy.lanes.run(bytes, answering).await
    }

    async fn scope_of(&self, caller: Caller, query: &Query) -> Result<Scope, Problem> {
        let (store, config) = (&self.proxy.store, &self.settings.config);
        let mut scope = match caller.access {
            Access::Admin => {
                Scope::of_admin(store, config, query.tenant.as_deref(), Some("admin".into()))
                    .await?
            }
            Access::Key(..) | Access::Tenant => {
                let person = Tenant::owner(&caller.tenant.name).map(str::to_owned);
                Scope::new(store, config, Some(caller.tenant), person)
            }
            Access::Unproven | Access::Metrics(_) => {
                let other_way =
                    if config.tenant == Tenancy::Single { "" } else { "your agent's API key, or " };
                return Err(Code::Unauthorized.because(format!(
                    "send {other_way}the admin token (the `admin-token` file in the data directory) as `Authorization: Bearer`"
                )));
            }
        };
        scope.run = self.proxy.run.clone();
        Ok(scope)
    }

    async fn read(
        &self,
        body: RequestBody,
        reservation: &mut Reservation,
    ) -> Result<Bytes, Problem> {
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
    response
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
