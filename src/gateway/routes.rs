//! Which upstream serves a request, and with whose credential.

use std::sync::Arc;

use anyhow::{Context, Result};
use http::{HeaderMap, HeaderValue, Method, header::AUTHORIZATION, request::Parts};
use wildmatch::WildMatch;

use super::{Code, Problem, Target, credentials, vendor_keys};
use crate::{
    config::{BaseUrl, Config, Host, Upstream, VENDORS, Vendor},
    turn::Keeper,
    wire::Api,
};

/// With a stored key, these would let a caller choose among its accounts, or get round the allow-list.
const NOT_THE_CALLERS: [&str; 6] = [
    "openai-organization",
    "openai-project",
    "x-goog-user-project",
    "x-http-method-override",
    "x-http-method",
    "x-method-override",
];

/// Codex sends this with the token of a ChatGPT login.
const CHATGPT_ACCOUNT: &str = "chatgpt-account-id";

/// A shorter key is a placeholder such as `none` or `x`, and hiding it would garble replies.
const SHORTEST_SECRET: usize = 12;

pub struct Routes {
    routes: Vec<Arc<Route>>,
    found_addresses: Vec<Arc<Route>>,
    /// Unless upstreams are configured.
    chatgpt: Option<ChatGpt>,
    allowed: Vec<WildMatch>,
    shared_ids: Vec<WildMatch>,
}

/// Where the token of a ChatGPT login is good: for a path that names Codex's API there, and for one under `/v1`.
struct ChatGpt {
    host: Arc<Route>,
    api: Arc<Route>,
}

pub struct Route {
    pub url: BaseUrl,
    pub apis: Vec<Api>,
    /// Set if it serves only the paths of one kind of host.
    host: Option<Host>,
    pub own_message: Option<bool>,
    pub keeper: Option<Keeper>,
    /// Nobody chose it, so it must not be sent a key that is meant for somewhere else.
    pub is_default: bool,
    models: Vec<WildMatch>,
    key: Option<StoredKey>,
    /// The stored key, and any that the URL's query holds.
    secrets: Vec<String>,
}

struct StoredKey {
    bare: HeaderValue,
    bearer: HeaderValue,
}

impl Routes {
    pub fn new(config: &Config) -> Result<Self> {
        let mut routes =
            config.upstreams.iter().map(Route::configured).collect::<Result<Vec<_>>>()?;
        routes.extend(config.upstream.iter().map(|url| Route::plain(url.clone(), &[])));
        if routes.is_empty() {
            for vendor in VENDORS {
                let found = config
                    .found_urls
                    .iter()
                    .find(|(of, _)| *of == vendor)
                    .map(|(_, url)| url.clone());
                let is_default = found.is_none();
                let Some(url) = found.or(vendor.default_url.map(str::parse).transpose()?) else {
                    continue;
                };
                routes.push(Route {
                    is_default,
                    host: Some(vendor.host),
                    ..Route::plain(url, vendor.apis)
                });
            }
        }
        let allowed = config.gateway.allow.iter().map(|pattern| WildMatch::new(pattern)).collect();
        let found =
            config.found_addresses.iter().map(|url| Arc::new(Route::plain(url.clone(), &[])));
        Ok(Self {
            found_addresses: found.collect(),
            chatgpt: (!config.names_upstreams()).then(ChatGpt::new).transpose()?,
            routes: routes.into_iter().map(Arc::new).collect(),
            allowed,
            shared_ids: config
                .gateway
                .shared_ids
                .iter()
                .map(|pattern| WildMatch::new(pattern))
                .collect(),
        })
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Route>> {
        self.routes.iter().chain(&self.found_addresses)
    }

    /// Whether the way to a request's upstream depends on what is in its body.
    pub fn need_body(&self) -> bool {
        self.routes.iter().any(|route| !route.models.is_empty() || route.has_key())
    }

    /// A request that names no model goes to the first upstream of its API.
    pub fn choose(
        &self,
        target: &Target,
        model: Option<&str>,
        request: &Parts,
    ) -> Result<Arc<Route>, Problem> {
        if let Some(at) = target.found_address {
            let unknown = || Code::NotFound.because("this address was of another `plantail run`");
            return self.found_addresses.get(at).cloned().ok_or_else(unknown);
        }
        let model = model.filter(|model| !model.is_empty());
        let serves_model = |route: &Route| {
            route.models.is_empty()
                || model.is_none_or(|model| route.models.iter().any(|known| known.matches(model)))
        };
        let mut of_host = self.routes.iter().filter(|route| route.serves(target.api, target.host));
        let Some(route) = of_host.find(|route| serves_model(route)) else {
            return Err(
                Code::NoUpstream.because(self.why_none_serves(target, model.unwrap_or_default()))
            );
        };
        let of_login = self.chatgpt.as_ref().and_then(|it| it.route_of(target, request, route));
        let route = of_login.unwrap_or(route);
        if route.is_default
            && let Some(objection) = vendor_keys::objection(request, target.api)
        {
            let message = format!(
                "no upstream was chosen, and nothing was sent to {}, since {objection}; start plantail with \
                 --upstream and your provider's base URL (it reads no .env file)",
                route.url.host()
            );
            return Err(Code::WrongVendor.because(message));
        }
        Ok(route.clone())
    }

    fn why_none_serves(&self, target: &Target, model: &str) -> String {
        if self.routes.iter().all(|route| route.host.is_some()) {
            return format!(
                "{:?} has no default address; start plantail with --upstream and yours",
                target.host
            );
        }
        let model: String = model.chars().take(100).collect();
        format!(
            "no upstream serves the model {model:?} on the {} API; see [[upstreams]]",
            target.api.name()
        )
    }

    /// Drops the headers of a reply that quote a stored key, as a redirect does one that is in the URL.
    pub fn hide_keys_in(&self, headers: &mut HeaderMap) {
        for key in self.routes.iter().flat_map(|route| route.telling_secrets()) {
            let quotes = |text: &[u8]| memchr::memmem::find(text, key.as_bytes()).is_some();
            credentials::remove_mentions(headers, &mut None, quotes);
        }
    }

    /// Whether a route that is not a turn may use a credential that tenants share.
    pub fn allow(&self, method: &Method, path: &str) -> bool {
        let request = format!("{method} {path}");
        self.allowed.iter().any(|pattern| pattern.matches(&request))
    }

    /// Whether every tenant may name this id on an account that they share.
    pub fn share(&self, id: &str) -> bool {
        self.shared_ids.iter().any(|pattern| pattern.matches(id))
    }
}

impl ChatGpt {
    fn new() -> Result<Self> {
        let route = |url: &str| {
            let url = url.parse::<BaseUrl>()?.taken_as_written();
            anyhow::Ok(Arc::new(Route { is_default: true, ..Route::plain(url, &[Api::Responses]) }))
        };
        let host = Vendor::CHATGPT_URL.trim_end_matches(Vendor::CHATGPT_PATH);
        Ok(Self { host: route(host)?, api: route(Vendor::CHATGPT_URL)? })
    }

    /// An address that the user has set comes first, unless the path is ChatGPT's own.
    fn route_of(&self, target: &Target, request: &Parts, usual: &Route) -> Option<&Arc<Route>> {
        if !matches!(target.api, Api::Chat | Api::Responses) {
            return None;
        }
        if target.path.starts_with(Vendor::CHATGPT_PATH) {
            return Some(&self.host);
        }
        (usual.is_default && request.headers.contains_key(CHATGPT_ACCOUNT)).then_some(&self.api)
    }
}

impl Route {
    fn plain(url: BaseUrl, apis: &[Api]) -> Self {
        let apis = if apis.is_empty() { Api::ALL } else { apis };
        let address = url.join(Api::Chat, "/", None).unwrap_or_default();
        let in_url = credentials::in_query(address.query().unwrap_or_default());
        let secrets = in_url.flat_map(String::from_utf8).filter(|key| !key.is_empty()).collect();
        let (apis, models) = (apis.to_vec(), Vec::new());
        Self {
            url,
            apis,
            host: None,
            own_message: None,
            keeper: None,
            is_default: false,
            models,
            key: None,
            secrets,
        }
    }

    fn configured(upstream: &Upstream) -> Result<Self> {
        let unusable = || format!("the upstream {} has no key", upstream.url);
        let mut route = Self {
            own_message: upstream.own_message,
            keeper: upstream.keeper,
            models: upstream.models.iter().map(|pattern| WildMatch::new(pattern)).collect(),
            ..Self::plain(upstream.url.clone(), &upstream.apis)
        };
        if let Some(key) = read_key(upstream).with_context(unusable)? {
            let key = key.trim_start_matches('\u{feff}').trim().to_owned();
            route.key = Some(StoredKey::new(&key).with_context(unusable)?);
            route.secrets.push(key);
        }
        Ok(route)
    }

    pub fn serves(&self, api: Api, host: Host) -> bool {
        self.apis.contains(&api) && self.host.is_none_or(|served| served == host)
    }

    /// Whether requests are paid for with a credential of the gateway's.
    pub fn has_key(&self) -> bool {
        !self.secrets.is_empty()
    }

    /// Whose form of key a request for `path` needs. Groq and Bedrock have Azure's `/openai/v1` too.
    pub fn host_at(&self, host: Host, path: &str) -> Host {
        if path.contains("/openai/v1/") && host == Host::Azure && !self.url.is_on_azure() {
            return Host::Vendor;
        }
        host
    }

    /// Puts the stored credential, if there is one, in place of the caller's.
    pub fn authorise(
        &self,
        api: Api,
        host: Host,
        headers: &mut HeaderMap,
        query: &mut Option<String>,
    ) {
        if self.has_key() {
            credentials::remove(headers, query, |_| true);
            NOT_THE_CALLERS.iter().for_each(|name| _ = headers.remove(*name));
        }
        let Some(key) = &self.key else { return };
        let is_access_token =
            key.bare.as_bytes().starts_with(vendor_keys::GOOGLE_ACCESS_TOKEN.as_bytes());
        match (host, api) {
            (Host::Azure, _) => headers.insert(credentials::AZURE_KEY, key.bare.clone()),
            (Host::Vendor, Api::Messages) => {
                headers.insert(credentials::X_API_KEY, key.bare.clone())
            }
            (_, Api::Gemini) if !is_access_token => {
                headers.insert(credentials::GOOGLE_KEY, key.bare.clone())
            }
            _ => headers.insert(AUTHORIZATION, key.bearer.clone()),
        };
    }

    /// Some upstreams quote the key that they refuse.
    pub fn hide_key_in(&self, body: bytes::Bytes) -> bytes::Bytes {
        self.telling_secrets().fold(body, |body, key| {
            match memchr::memmem::find(&body, key.as_bytes()) {
                Some(_) => String::from_utf8_lossy(&body).replace(key, "(hidden)").into(),
                None => body,
            }
        })
    }

    fn telling_secrets(&self) -> impl Iterator<Item = &String> {
        self.secrets.iter().filter(|key| key.len() >= SHORTEST_SECRET)
    }
}

impl std::fmt::Display for Route {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let serves: Vec<_> = self
            .apis
            .iter()
            .map(|api| api.name().to_owned())
            .chain(
                self.host.filter(|host| *host != Host::Vendor).map(|host| format!("on {host:?}")),
            )
            .chain(self.models.iter().map(WildMatch::to_string))
            .collect();
        write!(f, "{} ({})", self.url, serves.join(", "))
    }
}

impl StoredKey {
    fn new(key: &str) -> Result<Self> {
        let header = |text: &str| {
            let mut value =
                HeaderValue::from_str(text).ok().filter(|_| !key.is_empty() && key.is_ascii());
            value.iter_mut().for_each(|value| value.set_sensitive(true));
            value.context("it must be one line of ASCII")
        };
        Ok(Self { bare: header(key)?, bearer: header(&format!("Bearer {key}"))? })
    }
}

fn read_key(upstream: &Upstream) -> Result<Option<String>> {
    if let Some(name) = &upstream.key_env {
        // The name is not repeated, in case the key itself was written there.
        let key = std::env::var(name).ok().context("the variable that key_env names is not set")?;
        return Ok(Some(key));
    }
    let Some(path) = &upstream.key_file else { return Ok(None) };
    let key =
        std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(Some(key))
}

#[cfg(test)]
mod tests {
    use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};

    use super::*;

    const CHAT: &str = "/v1/chat/completions";
    const GEMINI: &str = "/v1beta/models/m:generateContent";
    const HOSTED: [&str; 4] = [CHAT, "/v1/responses", "/v1/messages", GEMINI];

    /// The host that a request with these keys would go to. Nothing connects to it.
    fn host(config: &Config, path: &str, keys: &[&str]) -> Result<String, Problem> {
        let headers = ["authorization", "x-api-key"].into_iter().zip(keys);
        let request = headers
            .fold(http::Request::post(path), |request, (name, key)| request.header(name, *key));
        let (request, ()) = request.body(()).unwrap().into_parts();
        let route = Routes::new(config).unwrap().choose(
            &Target::of(&request, path).unwrap(),
            Some("m"),
            &request,
        );
        route.map(|route| route.url.host().to_owned())
    }

    fn login_token(issuer: &str) -> String {
        format!(
            "Bearer e30.{}.c2ln",
            BASE64_URL_SAFE_NO_PAD.encode(format!(r#"{{"iss":"{issuer}"}}"#))
        )
    }

    #[track_caller]
    fn assert_refused(path: &str, keys: &[&str]) {
        let problem =
            host(&Config::default(), path, keys).expect_err(&format!("{keys:?} at {path}"));
        assert!(
            problem.code == Code::WrongVendor && problem.to_string().contains("--upstream"),
            "{problem}"
        );
    }

    #[test]
    fn by_default_a_makers_key_reaches_that_maker_and_no_other() {
        let login = login_token("https://auth.openai.com");
        let openai = ["sk-proj-abc", "sk-svcacct-abc", "sk-abcT3BlbkFJabc", &login];
        for (paths, maker, keys) in [
            (&HOSTED[..2], "api.openai.com", &openai[..]),
            (&HOSTED[2..3], "api.anthropic.com", &["sk-ant-api03-abc", "Bearer sk-ant-oat01-abc"]),
            (
                &HOSTED[3..],
                "generativelanguage.googleapis.com",
                &["AIzaabc", "AQ.abc", "Bearer ya29.abc"],
            ),
        ] {
            for key in keys {
                for path in HOSTED {
                    match paths.contains(&path) {
                        true => assert_eq!(host(&Config::default(), path, &[key]).unwrap(), maker),
                        false => assert_refused(path, &[key]),
                    }
                }
            }
        }
    }

    #[test]
    fn by_default_no_maker_gets_a_key_of_unknown_form_or_a_request_without_one() {
        let (imitation, login) =
            (format!("sk-{}", "aB3".repeat(16)), login_token("https://login.example"));
        for path in HOSTED.into_iter().chain(["/v1/models", "/v1/embeddings"]) {
            assert_refused(path, &[]);
            for key in [
                "x",
                "0123456789abcdef0123456789abcdef",
                "sk-or-v1-abc",
                "ptk_abc",
                &imitation,
                &login,
            ] {
                assert_refused(path, &[key]);
            }
        }
        assert_refused("/v1/messages", &["Bearer of-a-gateway", "sk-ant-api03-abc"]);
    }

    #[test]
    fn by_default_a_local_ollama_gets_no_key_but_a_placeholder_or_its_own() {
        for keys in
            [&[][..], &["Bearer ollama"], &["Bearer 0123456789abcdef0123456789abcdef.aB3aB3aB3"]]
        {
            assert_eq!(host(&Config::default(), "/api/chat", keys).unwrap(), "127.0.0.1");
        }
        assert_refused("/api/chat", &["Bearer sk-ant-api03-abcdefgh"]);
    }

    #[test]
    fn only_the_address_says_that_openai_v1_is_azures() {
        for (url, host) in [
            ("https://team.openai.azure.com", Host::Azure),
            ("https://team.cognitiveservices.Azure.us/openai/v1", Host::Azure),
            ("https://team.azure-api.net", Host::Azure),
            ("https://api.groq.com/openai/v1", Host::Vendor),
            ("https://azure.example.com", Host::Vendor),
        ] {
            let route = Route::plain(url.parse().unwrap(), &[]);
            assert_eq!(route.host_at(Host::Azure, "/openai/v1/responses"), host, "{url}");
        }
    }

    #[test]
    fn azure_and_vertex_have_no_default() {
        let vertex = "/v1/projects/p/locations/l/publishers/anthropic/models/m:rawPredict";
        for path in ["/openai/deployments/d/chat/completions", vertex] {
            assert_eq!(
                host(&Config::default(), path, &["abc"]).unwrap_err().code,
                Code::NoUpstream
            );
        }
    }

    #[test]
    fn under_run_only_an_address_that_was_found_gets_any_key() {
        let found_urls = vec![(&VENDORS[0], "http://127.0.0.1:9/v1".parse().unwrap())];
        let config = Config { found_urls, passes_keys_on: true, ..Config::default() };
        assert_eq!(host(&config, CHAT, &["of-a-provider"]).unwrap(), "127.0.0.1");
        assert_eq!(
            host(&config, "/v1/messages", &["of-a-provider"]).unwrap_err().code,
            Code::WrongVendor
        );
    }
}
