//! One client request to an API, and the upstream requests that are made for it.

use std::{sync::Arc, time::Instant};

use bytes::Bytes;
use http::{HeaderValue, Method, Request, header, request::Parts};

use super::{Proxy, Settings, ownership::Ledger, seed::Seed};
use crate::{
    config::OnFailure,
    gateway::{
        Caller, Code, Endpoint, PROJECT_HEADER, Problem, Route, RunTerms, Target, Tenant, TurnSlot,
        project_in, remove_parameters,
    },
    session::{Billing, Labels, Mark, Naming},
    store::{self, Charge, Receipt},
    transport::{
        body::Reservation,
        headers::{ask_for_plain_reply, remove_body_headers, remove_hop_by_hop, remove_where},
        upstream::{Upload, UpstreamResponse},
    },
    wire::{self, Api, BadRequest, Document, Json, Pieces, Purpose},
};

const MAX_BRIEF_CHARS: usize = 80;

pub struct Exchange {
    pub proxy: Arc<Proxy>,
    pub settings: Arc<Settings>,
    pub caller: Caller,
    pub request: Parts,
    pub target: Target,
    /// The session that it asks for. A fault in that name matters only to a turn.
    pub naming: Result<Option<Naming>, Problem>,
    /// The number of the `plantail run` that it is from, and what that asks for.
    pub run: Option<(u64, RunTerms)>,
    /// As it is logged and reported, once the body has been read.
    pub model: Option<String>,
    pub request_id: HeaderValue,
    pub slot: Option<TurnSlot>,
    pub started: Instant,
    pub ledger: Ledger,
    pub seed: Seed,
}

impl Exchange {
    pub(super) fn choose_route(&self, model: Option<&str>) -> Result<Arc<Route>, Problem> {
        self.settings.routes.choose(
            &self.target,
            self.target.model.as_deref().or(model),
            &self.request,
        )
    }

    /// Reads the body, together with what the path says of it.
    pub(super) fn read<'d>(&self, document: &'d Document) -> Result<wire::Request<'d>, BadRequest> {
        let mut request = wire::Request::read(self.target.api, document)?;
        request.streams |= self.target.stream.is_some();
        request.model_in_path.clone_from(&self.target.model);
        // Gemini counts bare contents, but refuses tools beside them.
        let is_bare = request.tools.is_empty() && request.root.span() == document.root().span();
        let counts = self.target.endpoint == Endpoint::Model(Purpose::Count);
        request.excludes_tools |= self.target.api == Api::Gemini && counts && is_bare;
        Ok(request)
    }

    pub(super) fn model_in(&self, body: Json<'_>) -> Option<String> {
        brief(self.target.model.as_deref().unwrap_or(&body.get("model").text()))
    }

    pub(super) fn labels(&self) -> Result<Labels, Problem> {
        let agent =
            self.request.headers.get(header::USER_AGENT).and_then(|agent| agent.to_str().ok());
        // As `claude-cli` in `claude-cli/2.1.0 (external, cli)`.
        let client = agent.and_then(|agent| agent.split(['/', '(']).next()).and_then(brief);
        // An agent may change the branch in the middle of a run.
        let git_branch = self.proxy.run.as_ref().and_then(|_| crate::git::branch());
        Ok(Labels {
            title: None,
            project: self.project()?,
            git_branch,
            client,
            model: self.model.clone(),
        })
    }

    /// Which client a named request is from, and which of that client's own sessions.
    pub(super) fn sender(&self, labels: &Labels) -> Option<Mark> {
        self.naming.iter().flatten().next()?;
        let own_session =
            self.settings.profiles.naming(None, &self.request.headers).map(|naming| naming.name);
        let parts = [&labels.client, &own_session].map(|part| part.as_deref().unwrap_or_default());
        Some(self.caller.tenant.marker.mark("sender", parts))
    }

    fn project(&self) -> Result<Option<String>, Problem> {
        Ok(project_in(&self.request.headers)?.or_else(|| self.settings.config.project.clone()))
    }

    pub(super) fn note_no_plan(&self, reason: &'static str) {
        self.proxy.traffic.note_no_plan(&self.target.path, reason);
    }

    /// With a credential that tenants share, refuses a path that is not on the gateway's allow-list.
    pub(super) fn check_allowed(&self, route: &Route) -> Result<(), Problem> {
        let target = &self.target;
        let needs_no_entry = target.is_documented
            && matches!(target.endpoint, Endpoint::Model(_) | Endpoint::StoredResponse { .. });
        if needs_no_entry
            || !self.shares_account(route)
            || self.settings.routes.allow(&self.request.method, &target.path)
        {
            return Ok(());
        }
        Err(Code::Forbidden
            .because("this route is not in the gateway's allow-list (gateway.allow)"))
    }

    /// Whether the client has asked us to keep out of this request.
    pub(super) fn is_off(&self) -> bool {
        self.request
            .headers
            .get("x-plantail")
            .is_some_and(|value| value.as_bytes().eq_ignore_ascii_case(b"off"))
    }

    /// The same, or `body` is of a request whose reply comes too late for us to act on.
    pub(super) fn asks_us_out(&self, body: Json<'_>) -> bool {
        self.is_off() || body.get("background").is_true()
    }

    pub(super) fn on_store_failure(&self) -> OnFailure {
        if self.is_off() { OnFailure::Bypass } else { self.settings.config.store.on_failure }
    }

    pub(super) fn upgrade(&self) -> Option<&HeaderValue> {
        self.request.headers.get(header::UPGRADE)
    }

    pub(super) fn reserve(&self) -> Reservation {
        self.proxy.buffers.reservation(self.settings.config.limits.buffered)
    }

    /// The client's request, as the upstream is to get it.
    pub(super) fn forwarded(
        &self,
        route: &Route,
        body: Upload,
    ) -> Result<Request<Upload>, Problem> {
        self.forwarded_to(route, &self.target.path, body)
    }

    fn forwarded_to(
        &self,
        route: &Route,
        path: &str,
        body: Upload,
    ) -> Result<Request<Upload>, Problem> {
        let mut headers = self.request.headers.clone();
        let mut query = self.request.uri.query().map(str::to_owned);
        if path != self.target.path {
            // On any path, `alt=sse` asks for events.
            remove_parameters(&mut query, |pair| pair.ends_with("alt=sse"));
        }
        remove_hop_by_hop(&mut headers);
        remove_where(&mut headers, |name| {
            name.starts_with("x-plantail") || name == "host" || name == "expect"
        });
        // The gateway keeps a copy of the plan, which people look for under the same project.
        if self.settings.gate.is_for_another_gateway(&self.request)
            && let Some(project) =
                self.project()?.and_then(|project| HeaderValue::try_from(project).ok())
        {
            headers.insert(PROJECT_HEADER, project);
        }
        headers.append(header::VIA, self.proxy.via.clone());
        self.settings.gate.remove_own_credentials(&mut headers, &mut query);
        let host = route.host_at(self.target.host, path);
        route.authorise(self.target.api, host, &mut headers, &mut query);

        let mut request = Request::new(body);
        let uri = match self.target.found_address {
            Some(_) => route.url.append(path, query.as_deref()),
            None => route.url.join(self.target.api, path, query.as_deref()),
        };
        *request.uri_mut() = uri.map_err(|error| {
            Code::BadRequest.because(format!("the path cannot be forwarded: {error}"))
        })?;
        (*request.method_mut(), *request.headers_mut()) = (self.request.method.clone(), headers);
        Ok(request)
    }

    /// The same with a body of our making, whose reply we are going to read.
    pub(super) fn rewritten(
        &self,
        route: &Route,
        path: &str,
        body: Pieces,
        traceparent: Option<&HeaderValue>,
    ) -> Result<Request<Upload>, Problem> {
        let mut request = self.forwarded_to(route, path, Upload::Rewritten(body))?;
        let headers = request.headers_mut();
        remove_body_headers(headers);
        ask_for_plain_reply(headers);
        if let Some(parent) = traceparent {
            headers.insert("traceparent", parent.clone());
        }
        Ok(request)
    }

    /// A request of our own, with no body, under the client's credential.
    pub(super) fn bodiless(
        &self,
        route: &Route,
        method: Method,
        path: &str,
    ) -> Result<Request<Upload>, Problem> {
        let mut request = self.forwarded_to(route, path, Bytes::new().into())?;
        *request.method_mut() = method;
        let headers = request.headers_mut();
        remove_body_headers(headers);
        headers.remove("idempotency-key");
        ask_for_plain_reply(headers);
        Ok(request)
    }

    pub(super) async fn send(&self, request: Request<Upload>) -> Result<UpstreamResponse, Problem> {
        let mut reply = self.settings.client.send(request).await?;
        remove_hop_by_hop(reply.headers_mut());
        self.settings.routes.hide_keys_in(reply.headers_mut());
        Ok(reply)
    }

    /// Whether other tenants reach the same account upstream.
    pub(super) fn shares_account(&self, route: &Route) -> bool {
        route.has_key() && self.caller.tenant.name != Tenant::SINGLE
    }

    /// `ids`, and those that replies have given, become the tenant's with it.
    pub(super) fn charge(&self, route: &Route, billing: Billing, ids: &[String]) -> Charge {
        let tenant = &self.caller.tenant;
        let ids = ids.iter().filter(|_| self.shares_account(route));
        Charge {
            tenant: tenant.name.clone(),
            key: self.caller.key_id().map(str::to_owned),
            model: self.model.clone(),
            day: store::now() / store::DAY,
            billing,
            receipt: (billing.rounds > 0).then(|| Receipt::new(&tenant.marker)),
            owned: ids.map(|id| tenant.marker.link(id)).chain(self.ledger.take_given()).collect(),
        }
    }

    /// Makes a new response or conversation the tenant's.
    pub(super) async fn own(&self, route: &Route, id: String) {
        self.proxy.store.account(self.charge(route, Billing::default(), &[id])).await;
    }

    /// Comes before the end of the reply, which the client may answer with its next turn at once.
    pub(super) fn release_slot(&self) {
        self.slot.iter().for_each(TurnSlot::release);
    }

    pub(super) fn request_id(&self) -> &str {
        self.request_id.to_str().unwrap_or_default()
    }
}

/// The client did not mean this for us, so it is cut to fit and never refused.
fn brief(text: &str) -> Option<String> {
    let text: String =
        text.trim().chars().take(MAX_BRIEF_CHARS).filter(|c| !c.is_control()).collect();
    Some(text).filter(|text| !text.is_empty())
}
