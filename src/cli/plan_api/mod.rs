//! The plan API, as the commands use it: over HTTP with `--server`, and otherwise in this process, on the store.

mod gateway;

use std::{path::Path, sync::Arc};

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use http::{HeaderName, Method, Request, Response, header, request::Builder};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, de::DeserializeOwned};

pub use self::gateway::{Gateway, GatewayOption, KEY_VARIABLES};
use super::settings::variable_text;
use crate::{
    api::{
        ApiCall, LabelChanges, Query, REMARK_HEADER, RevisionView, Scope, SessionView, UsageReport,
    },
    config::Config,
    gateway::{Code, PROJECT_HEADER, Problem},
    plan::CheckReport,
    store::{self, Filter, Store},
    transport::body::Reservation,
};

/// A list is often wanted only up to an early entry, so its pages start at this size, and grow.
const FIRST_PAGE: u64 = 100;
const MAX_PAGES: usize = 1000;

#[derive(Clone)]
pub struct PlanApi {
    way: Way,
    /// The only one to look in.
    tenant: Option<String>,
}

#[derive(Clone)]
enum Way {
    Store(Arc<Store>, Arc<Config>),
    Gateway(Arc<Gateway>),
}

/// A page of a list, or several joined.
#[derive(Deserialize)]
pub struct Page<T> {
    #[serde(rename = "sessions", alias = "revisions")]
    pub items: Vec<T>,
    pub next: Option<String>,
}

impl PlanApi {
    pub fn on_store(store: Arc<Store>, config: Config) -> Self {
        Self { way: Way::Store(store, config.into()), tenant: None }
    }

    pub fn on_gateway(gateway: Arc<Gateway>) -> Self {
        Self { way: Way::Gateway(gateway), tenant: None }
    }

    pub fn within(self, tenant: Option<String>) -> Self {
        Self { tenant, ..self }
    }

    pub async fn sessions(&self, filter: &Filter, limit: u64) -> Result<Page<SessionView>> {
        let states: Vec<_> = filter.states.iter().map(|state| state.name()).collect();
        let query = [
            ("q", filter.text.clone().unwrap_or_default()),
            ("status", states.join(",")),
            ("project", filter.project.clone().unwrap_or_default()),
        ];
        self.list("/sessions", &query, limit, |_| true).await
    }

    pub async fn revisions(&self, session: &str, limit: u64) -> Result<Page<RevisionView>> {
        self.list(&path_of(session, "/revisions"), &[], limit, |_| true).await
    }

    /// The most recently active sessions, for as long as they are wanted.
    pub async fn sessions_while(
        &self,
        is_wanted: impl Fn(&SessionView) -> bool,
    ) -> Result<Vec<SessionView>> {
        Ok(self.list("/sessions", &[], u64::MAX, is_wanted).await?.items)
    }

    /// The newest revisions, for as long as they are wanted.
    pub async fn revisions_while(
        &self,
        session: &str,
        is_wanted: impl Fn(&RevisionView) -> bool,
    ) -> Result<Vec<RevisionView>> {
        Ok(self.list(&path_of(session, "/revisions"), &[], u64::MAX, is_wanted).await?.items)
    }

    pub async fn session(&self, session: &str) -> Result<SessionView> {
        self.get(&path_of(session, ""), &[]).await
    }

    /// `None` if there is no such session.
    pub async fn try_session(&self, session: &str) -> Result<Option<SessionView>> {
        match self.session(session).await {
            Err(error) if is_not_found(&error) => {
                // A wrong path in --server has the same code, and then this is not found either.
                if let Way::Gateway(_) = self.way {
                    self.send(self.request(Method::GET, "/access", &[]), Bytes::new()).await?;
                }
                Ok(None)
            }
            found => found.map(Some),
        }
    }

    /// Replaces the plan with a todo.md. `precondition` is a header such as `If-Match`. A new session gets `project`.
    /// Gives the remarks on how the text was read.
    pub async fn write(
        &self,
        session: &str,
        text: Bytes,
        precondition: Option<(HeaderName, &str)>,
        project: &str,
    ) -> Result<Vec<String>> {
        let mut request = self.request(Method::PUT, &path_of(session, "/todo.md"), &[]);
        if let Some((name, value)) = precondition {
            request = request.header(name, value);
        }
        self.put_document(request, text, project).await
    }

    /// The same with the text of the file at `path`, of which only what has changed since the last time is taken up.
    pub async fn take_up(
        &self,
        session: &str,
        path: &Path,
        text: Bytes,
        project: &str,
    ) -> Result<Vec<String>> {
        let query = [("file", path.display().to_string())];
        self.put_document(
            self.request(Method::PUT, &path_of(session, "/todo.md"), &query),
            text,
            project,
        )
        .await
    }

    async fn put_document(
        &self,
        request: Builder,
        text: Bytes,
        project: &str,
    ) -> Result<Vec<String>> {
        let answer = self.send(request.header(PROJECT_HEADER, project), text).await?;
        let remarks = answer.headers().get_all(REMARK_HEADER).iter();
        Ok(remarks.map(|remark| String::from_utf8_lossy(remark.as_bytes()).into_owned()).collect())
    }

    pub async fn markdown(&self, session: &str) -> Result<Bytes> {
        let request = self.request(Method::GET, &path_of(session, "/todo.md"), &[]);
        Ok(self.send(request, Bytes::new()).await?.into_body())
    }

    pub async fn relabel(&self, session: &str, changes: &LabelChanges) -> Result<SessionView> {
        let request = self.request(Method::PATCH, &path_of(session, ""), &[]);
        read(&self.send(request, serde_json::to_vec(changes)?.into()).await?)
    }

    pub async fn restore(&self, session: &str, revision: u64) -> Result<SessionView> {
        let path = path_of(session, &format!("/revisions/{revision}/restore"));
        read(&self.send(self.request(Method::POST, &path, &[]), Bytes::new()).await?)
    }

    /// Gives up the items that the agents of `run` have taken. A session that is gone has none.
    pub async fn release(&self, session: &str, run: u64) -> Result<()> {
        let path = path_of(session, &format!("/runs/{run}/release"));
        match self.send(self.request(Method::POST, &path, &[]), Bytes::new()).await {
            Err(error) if is_not_found(&error) => Ok(()),
            sent => sent.map(drop),
        }
    }

    /// With `etag`, only if the plan is still that one.
    pub async fn report_checks(
        &self,
        session: &str,
        report: &CheckReport,
        etag: Option<&str>,
    ) -> Result<()> {
        let mut request = self.request(Method::PUT, &path_of(session, "/checks"), &[]);
        if let Some(etag) = etag {
            request = request.header(header::IF_MATCH, etag);
        }
        self.send(request, serde_json::to_vec(report)?.into()).await.map(drop)
    }

    pub async fn delete(&self, session: &str) -> Result<()> {
        self.send(self.request(Method::DELETE, &path_of(session, ""), &[]), Bytes::new())
            .await
            .map(drop)
    }

    pub async fn usage(&self, query: &[(&str, String)]) -> Result<UsageReport> {
        self.get("/usage", query).await
    }

    /// Joins pages until it has `limit` items, or meets one that is not wanted.
    async fn list<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &[(&str, String)],
        limit: u64,
        is_wanted: impl Fn(&T) -> bool,
    ) -> Result<Page<T>> {
        let (mut items, mut cursor) = (Vec::new(), None);
        for _ in 0..MAX_PAGES {
            let so_far = items.len() as u64;
            let size = (limit - so_far).min(FIRST_PAGE.max(so_far));
            let place =
                [("limit", size.to_string()), ("cursor", cursor.clone().unwrap_or_default())];
            let page: Page<T> = self.get(path, &[query, &place].concat()).await?;
            let is_last =
                page.next.is_none() || page.next == cursor || !page.items.iter().all(&is_wanted);
            items.extend(page.items.into_iter().take_while(&is_wanted));
            cursor = page.next;
            if is_last || items.len() as u64 >= limit {
                return Ok(Page { items, next: cursor });
            }
        }
        bail!("there are more than {MAX_PAGES} pages to read")
    }

    async fn get<T: DeserializeOwned>(&self, path: &str, query: &[(&str, String)]) -> Result<T> {
        read(&self.send(self.request(Method::GET, path, query), Bytes::new()).await?)
    }

    fn request(&self, method: Method, path: &str, query: &[(&str, String)]) -> Builder {
        let mut pairs = form_urlencoded::Serializer::new(String::new());
        pairs.extend_pairs(query).extend_pairs(self.tenant.iter().map(|tenant| ("tenant", tenant)));
        Request::builder().method(method).uri(format!("{path}?{}", pairs.finish()))
    }

    async fn send(&self, request: Builder, body: Bytes) -> Result<Response<Bytes>> {
        match &self.way {
            Way::Store(store, config) => answer_here(store, config, request.body(body)?).await,
            Way::Gateway(gateway) => gateway.send(request.body(body)?).await,
        }
    }
}

async fn answer_here(
    store: &Arc<Store>,
    config: &Config,
    request: Request<Bytes>,
) -> Result<Response<Bytes>> {
    let (request, body) = request.into_parts();
    let query = Query::parse(request.uri.query())?;
    let person = variable_text("USER").or(variable_text("USERNAME"));
    let scope = Scope::of_admin(store, config, query.tenant.as_deref(), person).await?;
    let call = ApiCall { scope, quota: None, request: &request, query, body };
    let asked_at = store::now();
    let answer = call.answer(request.uri.path(), &mut Reservation::unlimited()).await?;
    if request.method == Method::DELETE && !store.has_erased_since(asked_at).await {
        eprintln!(
            "The text is still in the store's files, which are busy. The next sweep of `serve` or `run` erases it."
        );
    }
    if request.method == Method::DELETE {
        store.finish_erasing().await;
    }
    if request.method != Method::GET {
        store.checkpoint().await;
    }
    Ok(answer)
}

fn is_not_found(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(|problem: &Problem| problem.code == Code::NotFound)
}

fn read<T: DeserializeOwned>(response: &Response<Bytes>) -> Result<T> {
    serde_json::from_slice(response.body())
        .context("the server's answer is not that of this plantail's plan API")
}

fn path_of(session: &str, rest: &str) -> String {
    // An empty segment would be the route of the list.
    let session = if session.is_empty() { " " } else { session };
    format!("/sessions/{}{rest}", utf8_percent_encode(session, NON_ALPHANUMERIC))
}
