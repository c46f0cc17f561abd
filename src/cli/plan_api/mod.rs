//! The plan API, as the commands use it: over HTTP with `--server`, and otherwise in this process, on the store.

mod gateway;
mod shapes;

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use http::{Method, Request, Response, header, request::Builder};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub use self::{
    gateway::{Gateway, GatewayOption, KEY_VARIABLES},
    shapes::{Answer, Revision, Session, Usage},
};
use super::settings::variable_text;
use crate::{
    api::{LabelChanges, Query, Routes, Scope, ScopedPlans, not_found},
    config::Config,
    gateway::PROJECT_HEADER,
    store::{self, Filter, Store},
    transport::body::Reservation,
};

/// For the lists that are read up to an entry, and not up to a number.
const PAGE: u64 = 100;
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

/// What has to be true of a session for a write to apply.
#[derive(Clone, Copy)]
pub enum Expecting<'e> {
    Anything,
    NoSession,
    Etag(&'e str),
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

    pub async fn sessions(&self, filter: &Filter, limit: u64) -> Result<Answer<Vec<Session>>> {
        let states: Vec<_> = filter.states.iter().map(|state| state.name()).collect();
        let query = [
            ("q", filter.text.clone().unwrap_or_default()),
            ("status", states.join(",")),
            ("project", filter.project.clone().unwrap_or_default()),
        ];
        self.list("/sessions", "sessions", &query, limit).await
    }

    pub async fn revisions(&self, session: &str, limit: u64) -> Result<Answer<Vec<Revision>>> {
        self.list(&path_of(session, "/revisions"), "revisions", &[], limit).await
    }

    /// The most recently active sessions, for as long as they are wanted.
    pub async fn sessions_while(&self, is_wanted: impl Fn(&Session) -> bool) -> Result<Vec<Session>> {
        self.list_while("/sessions", "sessions", is_wanted).await
    }

    /// The newest revisions, for as long as they are wanted.
    pub async fn revisions_while(
        &self,
        session: &str,
        is_wanted: impl Fn(&Revision) -> bool,
    ) -> Result<Vec<Revision>> {
        self.list_while(&path_of(session, "/revisions"), "revisions", is_wanted).await
    }

    pub async fn try_session(&self, session: &str) -> Result<Option<Answer<Session>>> {
        let request = self.request(Method::GET, &path_of(session, ""), &[]);
        self.try_send(request.body(Bytes::new())?).await?.as_ref().map(read).transpose()
    }

    pub async fn session(&self, session: &str) -> Result<Answer<Session>> {
        Ok(self.try_session(session).await?.ok_or_else(not_found)?)
    }

    /// Replaces the plan with a todo.md. A new session gets `project`.
    pub async fn write(
        &self,
        session: &str,
        text: Bytes,
        expecting: Expecting<'_>,
        project: &str,
    ) -> Result<()> {
        let request =
            self.request(Method::PUT, &path_of(session, "/todo.md"), &[]).header(PROJECT_HEADER, project);
        let request = match expecting {
            Expecting::Anything => request,
            Expecting::NoSession => request.header(header::IF_NONE_MATCH, "*"),
            Expecting::Etag(etag) => request.header(header::IF_MATCH, etag),
        };
        self.send(request, text).await.map(drop)
    }

    pub async fn relabel(&self, session: &str, changes: &LabelChanges) -> Result<Answer<Session>> {
        let request = self.request(Method::PATCH, &path_of(session, ""), &[]);
        read(&self.send(request, serde_json::to_vec(changes)?.into()).await?)
    }

    pub async fn restore(&self, session: &str, revision: u64) -> Result<Answer<Session>> {
        let request =
            self.request(Method::POST, &path_of(session, &format!("/revisions/{revision}/restore")), &[]);
        read(&self.send(request, Bytes::new()).await?)
    }

    pub async fn delete(&self, session: &str) -> Result<()> {
        self.send(self.request(Method::DELETE, &path_of(session, ""), &[]), Bytes::new()).await.map(drop)
    }

    pub async fn usage(&self, query: &[(&str, String)]) -> Result<Answer<Usage>> {
        read(&self.send(self.request(Method::GET, "/usage", query), Bytes::new()).await?)
    }

    /// As many pages as `limit` takes, joined into one.
    async fn list<T: DeserializeOwned>(
        &self,
        path: &str,
        name: &str,
        query: &[(&str, String)],
        limit: u64,
    ) -> Result<Answer<Vec<T>>> {
        let (mut items, mut next) = (Vec::new(), Value::Null);
        while let wanted @ 1.. = limit.saturating_sub(items.len() as u64) {
            let mut page = self.page(path, query, wanted, &next).await?;
            items.append(page.get_mut(name).and_then(Value::as_array_mut).context(UNREADABLE)?);
            let previous = std::mem::replace(&mut next, page["next"].take());
            if next.is_null() || next == previous {
                break;
            }
        }
        let read = items.iter().map(T::deserialize).collect::<Result<_, _>>().context(UNREADABLE)?;
        Ok(Answer { read, json: json!({name: items, "next": next}) })
    }

    async fn list_while<T: DeserializeOwned>(
        &self,
        path: &str,
        name: &str,
        is_wanted: impl Fn(&T) -> bool,
    ) -> Result<Vec<T>> {
        let (mut wanted, mut next) = (Vec::new(), Value::Null);
        for _ in 0..MAX_PAGES {
            let mut page = self.page(path, &[], PAGE, &next).await?;
            page.get(name).context(UNREADABLE)?;
            for entry in serde_json::from_value::<Vec<T>>(page[name].take()).context(UNREADABLE)? {
                if !is_wanted(&entry) {
                    return Ok(wanted);
                }
                wanted.push(entry);
            }
            next = page["next"].take();
            if next.is_null() {
                return Ok(wanted);
            }
        }
        bail!("there are more than {MAX_PAGES} pages of {name} to read")
    }

    async fn page(&self, path: &str, query: &[(&str, String)], limit: u64, cursor: &Value) -> Result<Value> {
        let place =
            [("limit", limit.to_string()), ("cursor", cursor.as_str().unwrap_or_default().to_owned())];
        let request = self.request(Method::GET, path, &[query, &place].concat());
        Ok(read::<serde::de::IgnoredAny>(&self.send(request, Bytes::new()).await?)?.json)
    }

    fn request(&self, method: Method, path: &str, query: &[(&str, String)]) -> Builder {
        let mut pairs = form_urlencoded::Serializer::new(String::new());
        pairs.extend_pairs(query).extend_pairs(self.tenant.iter().map(|tenant| ("tenant", tenant)));
        Request::builder().method(method).uri(format!("{path}?{}", pairs.finish()))
    }

    async fn send(&self, request: Builder, body: Bytes) -> Result<Response<Bytes>> {
        Ok(self.try_send(request.body(body)?).await?.ok_or_else(not_found)?)
    }

    /// `None` if there is no such session.
    async fn try_send(&self, request: Request<Bytes>) -> Result<Option<Response<Bytes>>> {
        let answer = match &self.way {
            Way::Store(store, config) => answer_here(store, config, request).await,
            Way::Gateway(gateway) => gateway.send(request).await,
        };
        match answer {
            Err(error) if error.to_string() == not_found().to_string() => Ok(None),
            answer => answer.map(Some),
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
    let scope = Scope::of_admin(store, config, query.tenant.as_deref()).await?;
    let person = variable_text("USER").or(variable_text("USERNAME"));
    let plans = ScopedPlans::new(store.clone(), config, scope, person);
    let routes = Routes { plans: &plans, quota: None, request: &request, query, body };
    let asked_at = store::now();
    let answer = routes.answer(request.uri.path(), &mut Reservation::unlimited()).await?;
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

const UNREADABLE: &str = "the server's answer is not that of this plantail's plan API";

fn read<T: DeserializeOwned>(response: &Response<Bytes>) -> Result<Answer<T>> {
    let json: Value = serde_json::from_slice(response.body()).context(UNREADABLE)?;
    Ok(Answer { read: T::deserialize(&json).context(UNREADABLE)?, json })
}

fn path_of(session: &str, rest: &str) -> String {
    // An empty segment would be the route of the list.
    let session = if session.is_empty() { " " } else { session };
    format!("/sessions/{}{rest}", utf8_percent_encode(session, NON_ALPHANUMERIC))
}
