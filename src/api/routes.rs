//! The routes of the plan API, and their answers. The commands call them too, with no server between.

use std::borrow::Cow;

use bytes::Bytes;
use http::{HeaderValue, Method, Response, StatusCode, header, request::Parts};
use percent_encoding::percent_decode_str;
use serde::Serialize;
use serde_json::{Value, json};
use strum::{EnumMessage, VariantArray};

use super::{
    Query, Scope, directory, documents, edits, lists, private, scope::not_found, usage, views::etag,
};
use crate::{
    gateway::{Code, Problem, SessionQuota},
    json_tree,
    plan::Write,
    store::Overview,
    transport::body::Reservation,
};

/// Each has its route, and a comment that is its summary in `openapi.json`.
#[derive(Clone, Copy, strum::Display, EnumMessage, VariantArray)]
#[strum(serialize_all = "camelCase")]
pub(super) enum Operation {
    /// List or search sessions, most recently active first
    #[strum(message = "GET /sessions")]
    ListSessions,
    /// Read a session
    #[strum(message = "GET /sessions/{session}")]
    GetSession,
    /// Replace its plan, or create it under a new name
    #[strum(message = "PUT /sessions/{session}")]
    PutPlan,
    /// Set its name, title, project or git branch
    #[strum(message = "PATCH /sessions/{session}")]
    RelabelSession,
    /// Delete it
    #[strum(message = "DELETE /sessions/{session}")]
    DeleteSession,
    /// Read its plan as Markdown: the document that was given, brought up to date
    #[strum(message = "GET /sessions/{session}/todo.md")]
    GetChecklist,
    /// Replace its plan with a checklist, or create it under a new name. An empty body clears the plan
    #[strum(message = "PUT /sessions/{session}/todo.md")]
    PutChecklist,
    /// List its revisions, newest first
    #[strum(message = "GET /sessions/{session}/revisions")]
    ListRevisions,
    /// Make a revision the plan again
    #[strum(message = "POST /sessions/{session}/revisions/{revision}/restore")]
    RestoreRevision,
    /// Give up the items that the agents of a run have taken
    #[strum(message = "POST /sessions/{session}/runs/{run}/release")]
    ReleaseItems,
    /// Record which items a run checks, and what its checks found. Nothing that is given here is ever run
    #[strum(message = "PUT /sessions/{session}/checks")]
    ReportChecks,
    /// List its turns, newest first
    #[strum(message = "GET /sessions/{session}/turns")]
    ListTurns,
    /// Follow a session, as `session`, `revision` and `deleted` events
    #[strum(message = "GET /sessions/{session}/events")]
    FollowSession,
    /// Follow every session that the caller can see, as `session` and `deleted` events
    #[strum(message = "GET /events")]
    FollowSessions,
    /// Add up the caller's tokens, or everyone's with the admin token
    #[strum(message = "GET /usage")]
    GetUsage,
    /// List the owners that the caller can see, and whether their keys still work
    #[strum(message = "GET /owners")]
    ListOwners,
    /// List the projects of the sessions that the caller can see
    #[strum(message = "GET /projects")]
    ListProjects,
    /// Learn who the caller is, whether agents need a gateway key, and new sessions a tenant
    #[strum(message = "GET /access")]
    GetAccess,
}

impl Operation {
    /// Its method and its path.
    pub fn route(self) -> (&'static str, &'static str) {
        self.get_message().and_then(|route| route.split_once(' ')).unwrap_or_default()
    }

    /// The one that a request asks for, and what stands for its `{session}` and its `{revision}` or `{run}`, if it has those.
    /// `path` is what follows `/plantail/api`.
    pub fn of(method: &Method, path: &str) -> Result<(Self, String, u64), Problem> {
        let decoded = path
            .trim_matches('/')
            .split('/')
            .map(|segment| percent_decode_str(segment).decode_utf8());
        let segments: Vec<Cow<'_, str>> = decoded
            .collect::<Result<_, _>>()
            .map_err(|_| Code::BadName.because("the name in the path is not UTF-8"))?;
        let method = if method == Method::HEAD { "GET" } else { method.as_str() };
        let mut allowed = Vec::new();
        for &operation in Self::VARIANTS {
            let (its_method, its_path) = operation.route();
            let pattern = its_path.split('/').skip(1);
            let fits = pattern.clone().count() == segments.len()
                && pattern
                    .zip(&segments)
                    .all(|(wanted, given)| wanted.starts_with('{') || wanted == given);
            if fits && its_method == method {
                let segment = |at: usize| segments.get(at).map_or("", AsRef::as_ref);
                return Ok((operation, segment(1).to_owned(), segment(3).parse().unwrap_or(0)));
            } else if fits {
                allowed.push(if its_method == "GET" { "GET, HEAD" } else { its_method });
            }
        }
        if allowed.is_empty() {
            return Err(no_route());
        }
        Err(Problem::wrong_method(
            &allowed.join(", "),
            format!("this route does not take {method}"),
        ))
    }
}

/// One request to the plan API, from someone who is known.
pub struct ApiCall<'c> {
    pub scope: Scope,
    /// With `limits.sessions_per_tenant`. Someone who can open the store itself is not held to it.
    pub quota: Option<(&'c SessionQuota, u64)>,
    pub request: &'c Parts,
    pub query: Query,
    pub body: Bytes,
}

impl ApiCall<'_> {
    /// `path` is what follows `/plantail/api`. A page takes its memory from `reservation`.
    pub async fn answer(
        &self,
        path: &str,
        reservation: &mut Reservation,
    ) -> Result<Response<Bytes>, Problem> {
        use Operation::*;
        let Self { scope, query, .. } = self;
        let (operation, name, number) = Operation::of(&self.request.method, path)?;
        let page = lists::PageWriter::new(query.limit, reservation);
        Ok(match operation {
            ListSessions => private(JSON, lists::sessions(scope, query, page).await?.into()),
            ListRevisions => {
                private(JSON, lists::revisions(scope, &name, query, page).await?.into())
            }
            ListTurns => private(JSON, lists::turns(scope, &name, query, page).await?.into()),
            GetUsage => json(&usage::report(scope, query).await?),
            ListOwners => json(&directory::owners(scope).await?),
            ListProjects => json(&directory::projects(scope).await?),
            GetSession => self.as_json(&scope.overview(&scope.find(&name).await?).await?),
            GetChecklist => {
                let overview = scope.overview(&scope.find(&name).await?).await?;
                with_etag(&overview, documents::answer(scope, &overview, &[]).await?)
            }
            PutPlan => {
                let write = Write::parse_edit(self.json_text()?).map_err(bad_plan)?;
                write.prose.require_whole(&scope.rules).map_err(bad_plan)?;
                let (status, overview) = edits::put(self, &name, &write, None).await?;
                with_status(status, self.as_json(&overview))
            }
            PutChecklist => {
                let (write, remarks) = documents::read(self)?;
                let (status, overview) =
                    edits::put(self, &name, &write, Some(documents::given(self))).await?;
                with_status(
                    status,
                    with_etag(&overview, documents::answer(scope, &overview, &remarks).await?),
                )
            }
            RestoreRevision => self.as_json(&edits::restore(self, &name, number).await?),
            RelabelSession => {
                // serde would take a list for the fields in their order.
                let object = json_tree::parse(self.json_text()?).map(Value::Object);
                let changes = object.and_then(serde_json::from_value).map_err(|_| {
                    Code::BadRequest.because(
                        "the body must be a JSON object with any of name, title, project and git_branch",
                    )
                })?;
                self.as_json(&edits::relabel(scope, &name, changes).await?)
            }
            ReleaseItems => {
                scope.store.release(scope.find(&name).await?.id, number).await?;
                with_status(StatusCode::NO_CONTENT, Response::default())
            }
            ReportChecks => {
                let object = json_tree::parse(self.json_text()?).map(Value::Object);
                let report = object.and_then(serde_json::from_value).map_err(|_| {
                    Code::BadRequest.because(
                        "the body must be a JSON object with any of begins, commands and results",
                    )
                })?;
                edits::report_checks(self, &name, &report).await?;
                with_status(StatusCode::NO_CONTENT, Response::default())
            }
            DeleteSession => {
                if !scope.store.delete(scope.find(&name).await?.id).await? {
                    return Err(not_found());
                }
                with_status(StatusCode::NO_CONTENT, Response::default())
            }
            // These need a server, and `HttpCall` answers them.
            FollowSession | FollowSessions | GetAccess => return Err(no_route()),
        })
    }

    fn json_text(&self) -> Result<&str, Problem> {
        str::from_utf8(&self.body).map_err(|error| {
            let byte = error.valid_up_to() + 1;
            Code::BadRequest
                .because(format!("the body is not UTF-8 at byte {byte}; send JSON as UTF-8"))
        })
    }

    fn as_json(&self, overview: &Overview) -> Response<Bytes> {
        with_etag(overview, json(&self.scope.view(overview)))
    }
}

pub(super) const JSON: &str = "application/json";

pub(super) fn json(value: &impl Serialize) -> Response<Bytes> {
    private(JSON, json!(value).to_string().into())
}

fn with_etag(overview: &Overview, mut response: Response<Bytes>) -> Response<Bytes> {
    let etag = HeaderValue::try_from(etag(&overview.session));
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

fn no_route() -> Problem {
    Code::NotFound.because("the plan API has no such route; it begins at /plantail/api/sessions")
}
