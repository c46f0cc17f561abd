//! The routes of the plan API that are answered in one piece. The commands call them too, with no server between.

use std::borrow::Cow;

use bytes::Bytes;
use http::{HeaderValue, Method, Response, StatusCode, header, request::Parts};
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::{Query, private};
use crate::{
    api::{Edit, Page, ScopedPlans, etag},
    gateway::{Code, Problem, SessionQuota, project_in},
    json_tree,
    plan::Write,
    store::Overview,
    transport::body::Reservation,
};

pub struct Routes<'r> {
    pub plans: &'r ScopedPlans,
    /// With `limits.sessions_per_tenant`. Someone who can open the store itself is not held to it.
    pub quota: Option<(&'r SessionQuota, u64)>,
    pub request: &'r Parts,
    pub query: Query,
    pub body: Bytes,
}

type Answer = Result<Response<Bytes>, Problem>;

impl Routes<'_> {
    /// `route` is the path after `/plantail/api`. A page takes its memory from `reservation`.
    pub async fn answer(&self, route: &str, reservation: &mut Reservation) -> Answer {
        let (plans, cursor) = (self.plans, self.query.cursor.as_deref());
        let mut page = Page::new(self.query.limit, reservation);
        let method =
            if self.request.method == Method::HEAD { Method::GET } else { self.request.method.clone() };
        let segments = segments(route)?;
        match (method, &segments.iter().map(AsRef::as_ref).collect::<Vec<_>>()[..]) {
            (Method::GET, ["sessions"]) => {
                plans.sessions(&self.query.filter, cursor, &mut page).await?;
                Ok(listing("sessions", page))
            }
            (Method::GET, ["sessions", name]) => Ok(self.as_json(&plans.overview(name).await?)),
            (Method::GET, ["sessions", name, "todo.md"]) => Ok(as_markdown(&plans.overview(name).await?)),
            (Method::PUT, ["sessions", name]) => {
                let write = Write::parse(self.json_text()?).map_err(bad_plan)?;
                self.put(name, write, |overview| self.as_json(overview)).await
            }
            (Method::PUT, ["sessions", name, "todo.md"]) => {
                let write = Write::from_markdown(&self.body).map_err(bad_plan)?;
                self.put(name, write, as_markdown).await
            }
            (Method::PATCH, ["sessions", name]) => {
                // serde would take a list for the fields in their order.
                let object = json_tree::parse(self.json_text()?).map(Value::Object);
                let changes = object.and_then(serde_json::from_value).map_err(|_| {
                    Code::BadRequest
                        .because("the body must be a JSON object with any of name, title and project")
                })?;
                Ok(self.as_json(&plans.relabel(name, changes).await?))
            }
            (Method::DELETE, ["sessions", name]) => {
                plans.delete(name).await?;
                Ok(with_status(StatusCode::NO_CONTENT, Response::default()))
            }
            (Method::GET, ["sessions", name, "revisions"]) => {
                plans.revisions(name, cursor, &mut page).await?;
                Ok(listing("revisions", page))
            }
            (Method::POST, ["sessions", name, "revisions", number, "restore"]) => {
                Ok(self.as_json(&plans.restore(name, number.parse().unwrap_or(0), self.if_match()).await?))
            }
            (Method::GET, ["sessions", name, "turns"]) => {
                plans.turns(name, cursor, &mut page).await?;
                Ok(listing("turns", page))
            }
            (Method::GET, ["usage"]) => Ok(json(&plans.usage(&self.query.usage).await?)),
            (method, route) => Err(match methods_of(route) {
                Some(allowed) => Problem::wrong_method(allowed, format!("this route does not take {method}")),
                None => Code::NotFound
                    .because("the plan API has no such route; it begins at /plantail/api/sessions"),
            }),
        }
    }

    async fn put(&self, name: &str, write: Write, show: impl FnOnce(&Overview) -> Response<Bytes>) -> Answer {
        let project = project_in(&self.request.headers)?;
        let target = self.plans.target(name).await?;
        if !target.is_new && self.request.headers.get(header::IF_NONE_MATCH).is_some_and(|tags| tags == "*") {
            return Err(Code::Stale.because("there is a session of this name already"));
        }
        let _slot = match self.quota.filter(|_| target.is_new) {
            Some((quota, limit)) => {
                Some(quota.admit(self.plans.store(), &target.session.tenant, limit).await?)
            }
            None => None,
        };
        let status = if target.is_new { StatusCode::CREATED } else { StatusCode::OK };
        let edit = Edit { write, if_match: self.if_match(), project, restores: None };
        Ok(with_status(status, show(&self.plans.edit(target, &edit).await?)))
    }

    fn json_text(&self) -> Result<&str, Problem> {
        str::from_utf8(&self.body).map_err(|error| {
            let byte = error.valid_up_to() + 1;
            Code::BadRequest.because(format!("the body is not UTF-8 at byte {byte}; send JSON as UTF-8"))
        })
    }

    fn if_match(&self) -> Option<&str> {
        self.request.headers.get(header::IF_MATCH).map(|value| value.to_str().unwrap_or_default())
    }

    fn as_json(&self, overview: &Overview) -> Response<Bytes> {
        with_etag(overview, json(&self.plans.view(overview)))
    }
}

fn methods_of(route: &[&str]) -> Option<&'static str> {
    match route {
        ["events" | "sessions" | "access" | "usage"] | ["sessions", _, "revisions" | "turns" | "events"] => {
            Some("GET, HEAD")
        }
        ["sessions", _] => Some("GET, HEAD, PUT, PATCH, DELETE"),
        ["sessions", _, "todo.md"] => Some("GET, HEAD, PUT"),
        ["sessions", _, "revisions", _, "restore"] => Some("POST"),
        _ => None,
    }
}

pub(super) fn segments(route: &str) -> Result<Vec<Cow<'_, str>>, Problem> {
    let decoded = route.trim_matches('/').split('/').map(|segment| percent_decode_str(segment).decode_utf8());
    decoded.collect::<Result<_, _>>().map_err(|_| Code::BadName.because("the name in the path is not UTF-8"))
}

pub(super) fn json(value: &Value) -> Response<Bytes> {
    private("application/json", value.to_string().into())
}

fn listing(name: &str, page: Page<'_>) -> Response<Bytes> {
    private("application/json", page.into_json(name).into())
}

fn as_markdown(overview: &Overview) -> Response<Bytes> {
    with_etag(overview, private("text/markdown; charset=utf-8", overview.current().to_markdown().into()))
}

fn with_etag(overview: &Overview, mut response: Response<Bytes>) -> Response<Bytes> {
    let etag = HeaderValue::try_from(etag::of(&overview.session));
    response.headers_mut().extend(etag.map(|etag| (header::ETAG, etag)));
    response
}

fn with_status(status: StatusCode, mut response: Response<Bytes>) -> Response<Bytes> {
    *response.status_mut() = status;
    response
}

fn bad_plan(error: impl ToString) -> Problem {
    Code::BadPlan.because(error.to_string())
}
