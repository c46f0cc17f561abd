//! The plan API, the dashboard's files, and `--plan-dir`.

pub mod dashboard;
mod events;
pub mod plan_dir;
mod query;

use std::{net::IpAddr, sync::Arc};

use bytes::Bytes;
use http::{HeaderValue, Method, Response, StatusCode, header, request::Parts};
use percent_encoding::percent_decode_str;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use self::query::Query;
use crate::{
    config::Tenancy,
    gateway::{Access, Caller, Code, Problem, Tenant},
    plan::Write,
    plans::{Scope, ScopedPlans, etag, views},
    proxy::{Proxy, Settings},
    store::{Feed, Overview},
    transport::body::{Body, RequestBody},
};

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

type Answer = Result<Response<Body>, Problem>;

impl Call {
    /// `route` is the path after `/plantail/api`.
    pub async fn serve(self, caller: Caller, route: &str, body: RequestBody) -> Answer {
        self.proxy.quotas.admit(&caller, false)?;
        let query = Query::parse(self.request.uri.query())?;
        let scope = self.scope(caller, &query).await?;
        let plans = ScopedPlans::new(self.proxy.store.clone(), &self.settings.config, scope);
        let segments: Vec<_> = route
            .trim_matches('/')
            .split('/')
            .map(|segment| percent_decode_str(segment).decode_utf8_lossy())
            .collect();
        let segments: Vec<&str> = segments.iter().map(|segment| &**segment).collect();
        let method =
            if self.request.method == Method::HEAD { Method::GET } else { self.request.method.clone() };

        match (method, &segments[..]) {
            (Method::GET, ["sessions"]) => {
                let page = plans.sessions(query.cursor.as_deref(), query.limit).await?;
                respond(&views::page("sessions", &page, views::session))
            }
            (Method::GET, ["events"]) => Ok(events::follow(self, plans, None)),
            (Method::GET, ["sessions", name]) => as_json(&plans.overview(name).await?),
            (Method::GET, ["sessions", name, "todo.md"]) => as_markdown(&plans.overview(name).await?),
            (Method::PUT, ["sessions", name]) => {
                let text = self.read(body).await?;
                let write = Write::parse(&String::from_utf8_lossy(&text))
                    .map_err(|error| Code::BadPlan.because(error.to_string()))?;
                self.put(&plans, name, &write, as_json).await
            }
            (Method::PUT, ["sessions", name, "todo.md"]) => {
                let write = Write::from_markdown(&self.read(body).await?)
                    .map_err(|error| Code::BadPlan.because(error.to_string()))?;
                self.put(&plans, name, &write, as_markdown).await
            }
            (Method::DELETE, ["sessions", name]) => {
                plans.delete(name).await?;
                Ok(with_status(StatusCode::NO_CONTENT, Response::new(Bytes::new().into())))
            }
            (Method::GET, ["sessions", name, "revisions"]) => {
                let page = plans.revisions(name, query.cursor.as_deref(), query.limit).await?;
                respond(&views::page("revisions", &page, views::revision))
            }
            (Method::POST, ["sessions", name, "revisions", number, "restore"]) => {
                as_json(&plans.restore(name, number.parse().unwrap_or(0), self.if_match()).await?)
            }
            (Method::GET, ["sessions", name, "turns"]) => {
                let page = plans.turns(name, query.cursor.as_deref(), query.limit).await?;
                respond(&views::page("turns", &page, |turn| views::turn(turn)))
            }
            (Method::GET, ["sessions", name, "events"]) => {
                let session = plans.find(name).await?.id;
                Ok(events::follow(self, plans, Some(session)))
            }
            (
                method,
                ["events" | "sessions"]
                | ["sessions", _]
                | ["sessions", _, "todo.md" | "revisions" | "turns" | "events"],
            ) => Err(Code::MethodNotAllowed.because(format!("this route does not take {method}"))),
            _ => {
                Err(Code::NotFound
                    .because("the plan API has no such route; it begins at /plantail/api/sessions"))
            }
        }
    }

    async fn scope(&self, caller: Caller, query: &Query) -> Result<Scope, Problem> {
        match caller.access {
            Access::Admin => Ok(match &query.tenant {
                Some(tenant) => Scope::Tenant(Tenant::new(&self.proxy.store, tenant)),
                None => Scope::everyone(&self.settings.config, self.settings.gate.allows_seeds().await),
            }),
            Access::Key(..) | Access::Tenant => Ok(Scope::Tenant(caller.tenant)),
            Access::Unproven => {
                let other_way = if self.settings.config.tenant == Tenancy::Single {
                    ""
                } else {
                    "your agent's API key, or "
                };
                Err(Code::Unauthorized.because(format!(
                    "send {other_way}the admin token (the `admin-token` file in the data directory) as `Authorization: Bearer`"
                )))
            }
        }
    }

    async fn put(
        &self,
        plans: &ScopedPlans,
        name: &str,
        write: &Write,
        show: fn(&Overview) -> Answer,
    ) -> Answer {
        let target = plans.target(name).await?;
        let status = if target.is_new { StatusCode::CREATED } else { StatusCode::OK };
        if target.is_new {
            let limit = self.settings.config.limits.sessions_per_tenant;
            self.proxy.quotas.admit_session(&self.proxy.store, &target.session.tenant, limit).await?;
        }
        Ok(with_status(status, show(&plans.edit(target, write, self.if_match()).await?)?))
    }

    async fn read(&self, body: RequestBody) -> Result<Bytes, Problem> {
        // Far above any plan within its limits, and it keeps parsing short.
        const MAX_PLAN: bytesize::ByteSize = bytesize::ByteSize::mib(16);
        let mut limits = self.settings.config.limits.clone();
        limits.request_body = limits.request_body.min(MAX_PLAN);
        Ok(body
            .read(&self.request.headers, &limits, &mut self.proxy.buffers.reservation(limits.buffered))
            .await?
            .1)
    }

    fn if_match(&self) -> Option<&str> {
        self.request.headers.get(header::IF_MATCH).map(|value| value.to_str().unwrap_or_default())
    }
}

fn as_json(overview: &Overview) -> Answer {
    with_etag(overview, respond(&views::session(overview))?)
}

fn as_markdown(overview: &Overview) -> Answer {
    with_etag(
        overview,
        private("text/markdown; charset=utf-8", Bytes::from(overview.current().to_markdown()).into()),
    )
}

fn with_etag(overview: &Overview, mut response: Response<Body>) -> Answer {
    response
        .headers_mut()
        .extend(HeaderValue::try_from(etag::of(&overview.session)).map(|etag| (header::ETAG, etag)));
    Ok(response)
}

fn with_status(status: StatusCode, mut response: Response<Body>) -> Response<Body> {
    *response.status_mut() = status;
    response
}

fn respond(value: &impl Serialize) -> Answer {
    let json = serde_json::to_vec(value).map_err(|error| Code::Internal.because(error.to_string()))?;
    Ok(private("application/json", Bytes::from(json).into()))
}

/// A response that no cache keeps and no browser takes for another type.
pub fn private(content_type: &'static str, body: Body) -> Response<Body> {
    let mut response = Response::new(body);
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
