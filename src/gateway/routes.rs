//! Which upstream serves a request, and with whose credential.

use std::sync::Arc;

use anyhow::{Context, Result};
use http::{HeaderMap, HeaderValue, Method, header::AUTHORIZATION, request::Parts};
use wildmatch::WildMatch;

use super::{Code, Problem, credentials};
use crate::{
    config::{BaseUrl, Config, Upstream},
    turn::Keeper,
    wire::Api,
};

/// The starts of keys that are neither OpenAI's nor Anthropic's.
const OTHER_VENDORS: [&str; 11] =
    ["sk-or-", "gsk_", "xai-", "AIza", "hf_", "csk-", "nvapi-", "pplx-", "fw_", "tgp_", "ghp_"];

/// With a stored key, these would let a caller choose among its accounts, or get round the allow-list.
const NOT_THE_CALLERS: [&str; 5] =
    ["openai-organization", "openai-project", "x-http-method-override", "x-http-method", "x-method-override"];

/// A shorter key is a placeholder such as `none` or `x`, and hiding it would garble replies.
const SHORTEST_SECRET: usize = 12;

pub struct Routes {
    routes: Vec<Arc<Route>>,
    allowed: Vec<WildMatch>,
}

pub struct Route {
    pub url: BaseUrl,
    pub apis: Vec<Api>,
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
        let mut routes = config.upstreams.iter().map(Route::configured).collect::<Result<Vec<_>>>()?;
        routes.extend(config.upstream.iter().map(|url| Route::plain(url.clone(), &[])));
        if routes.is_empty() {
            for (found, default, apis) in [
                (&config.openai_url, "https://api.openai.com/v1", &[Api::Chat, Api::Responses][..]),
                (&config.anthropic_url, "https://api.anthropic.com/v1", &[Api::Messages]),
            ] {
                let url = match found {
                    Some(url) => url.clone(),
                    None => default.parse()?,
                };
                routes.push(Route { is_default: found.is_none(), ..Route::plain(url, apis) });
            }
        }
        let allowed = config.gateway.allow.iter().map(|pattern| WildMatch::new(pattern)).collect();
        Ok(Self { routes: routes.into_iter().map(Arc::new).collect(), allowed })
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Route>> {
        self.routes.iter()
    }

    /// Whether the way to a request's upstream depends on what is in its body.
    pub fn need_body(&self) -> bool {
        self.routes.iter().any(|route| !route.models.is_empty() || route.has_key())
    }

    /// A request that names no model goes to the first upstream of its API.
    pub fn choose(&self, api: Api, model: Option<&str>, request: &Parts) -> Result<Arc<Route>, Problem> {
        let model = model.filter(|model| !model.is_empty());
        let serves_model = |route: &Route| {
            route.models.is_empty()
                || model.is_none_or(|model| route.models.iter().any(|known| known.matches(model)))
        };
        let route =
            self.routes.iter().find(|route| route.apis.contains(&api) && serves_model(route)).ok_or_else(
                || {
                    let model: String = model.unwrap_or_default().chars().take(100).collect();
                    Code::NoUpstream.because(format!(
                        "no upstream serves the model {model:?} on the {} API; see [[upstreams]]",
                        api.name()
                    ))
                },
            )?;
        if route.is_default && credentials::find(request).iter().any(|key| is_for_another_vendor(key, api)) {
            let message = format!(
                "this key is not for {}; start plantail with --upstream and your provider's base URL",
                route.url.host()
            );
            return Err(Code::WrongVendor.because(message));
        }
        Ok(route.clone())
    }

    /// Drops the headers of a reply that quote a stored key, as a redirect does one that is in the URL.
    pub fn hide_keys_in(&self, headers: &mut HeaderMap) {
        for key in self.routes.iter().flat_map(|route| route.telling_secrets()) {
            let quotes = |text: &[u8]| memchr::memmem::find(text, key.as_bytes()).is_some();
            credentials::remove_mentions(headers, &mut None, quotes);
        }
    }

    /// Whether a route that is not a turn may use a credential that tenants share.
    pub fn allow(&self, method: &Method, route: &str) -> bool {
        let request = format!("{method} /v1{route}");
        self.allowed.iter().any(|pattern| pattern.matches(&request))
    }
}

impl Route {
    fn plain(url: BaseUrl, apis: &[Api]) -> Self {
        let apis = if apis.is_empty() { Api::ALL } else { apis };
        let address = url.join(Api::Chat, "", None).unwrap_or_default();
        let in_url = credentials::in_query(address.query().unwrap_or_default());
        let secrets = in_url.flat_map(String::from_utf8).filter(|key| !key.is_empty()).collect();
        let (apis, models) = (apis.to_vec(), Vec::new());
        Self { url, apis, own_message: None, keeper: None, is_default: false, models, key: None, secrets }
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

    /// Whether requests are paid for with a credential of the gateway's.
    pub fn has_key(&self) -> bool {
        !self.secrets.is_empty()
    }

    /// Puts the stored credential, if there is one, in place of the caller's.
    pub fn authorise(&self, api: Api, headers: &mut HeaderMap, query: &mut Option<String>) {
        if self.has_key() {
            credentials::remove(headers, query, |_| true);
            NOT_THE_CALLERS.iter().for_each(|name| _ = headers.remove(*name));
        }
        let Some(key) = &self.key else { return };
        match api {
            Api::Messages => headers.insert(credentials::X_API_KEY, key.bare.clone()),
            Api::Chat | Api::Responses => headers.insert(AUTHORIZATION, key.bearer.clone()),
        };
    }

    /// Some upstreams quote the key that they refuse.
    pub fn hide_key_in(&self, body: bytes::Bytes) -> bytes::Bytes {
        self.telling_secrets().fold(body, |body, key| match memchr::memmem::find(&body, key.as_bytes()) {
            Some(_) => String::from_utf8_lossy(&body).replace(key, "(hidden)").into(),
            None => body,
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
            .chain(self.models.iter().map(WildMatch::to_string))
            .collect();
        write!(f, "{} ({})", self.url, serves.join(", "))
    }
}

impl StoredKey {
    fn new(key: &str) -> Result<Self> {
        let header = |text: &str| {
            let mut value = HeaderValue::from_str(text).ok().filter(|_| !key.is_empty() && key.is_ascii());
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
    let key = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(Some(key))
}

fn is_for_another_vendor(key: &[u8], api: Api) -> bool {
    let begins = |prefix: &str| key.starts_with(prefix.as_bytes());
    // DeepSeek's and Alibaba's.
    let is_hexadecimal = begins("sk-") && key.len() == 35 && key[3..].iter().all(u8::is_ascii_hexdigit);
    let is_anthropics = begins("sk-ant-");
    let is_openais = begins("sk-") && !is_anthropics;
    let is_for_another_api = match api {
        Api::Chat | Api::Responses => is_anthropics,
        Api::Messages => is_openais,
    };
    OTHER_VENDORS.into_iter().any(begins) || is_hexadecimal || is_for_another_api
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn by_default_a_key_reaches_only_its_own_vendor() {
        let routes = Routes::new(&Config::default()).unwrap();
        let host = |api, key: &str| {
            let (request, ()) =
                http::Request::builder().header("x-api-key", key).body(()).unwrap().into_parts();
            routes
                .choose(api, Some("m"), &request)
                .map(|route| route.url.host().to_owned())
                .map_err(|problem| problem.code)
        };
        assert_eq!(host(Api::Chat, "sk-proj-abc"), Ok("api.openai.com".into()));
        assert_eq!(host(Api::Responses, "sk-proj-abc"), Ok("api.openai.com".into()));
        assert_eq!(host(Api::Messages, "sk-ant-abc"), Ok("api.anthropic.com".into()));
        for (api, key) in [
            (Api::Chat, "sk-ant-abc"),
            (Api::Chat, "sk-or-v1-abc"),
            (Api::Responses, "gsk_abc"),
            (Api::Messages, "sk-proj-abc"),
        ] {
            assert_eq!(host(api, key), Err(Code::WrongVendor), "{key}");
        }
    }
}
