//! An upstream's address, written as it would be for an SDK.

use std::{fmt, net::IpAddr, str::FromStr};

use http::{
    Uri,
    uri::{Authority, Scheme},
};

use super::{error::ValueError, values::as_string};
use crate::wire::Api;

/// Its query, which may hold a key, is never printed.
#[derive(Clone, PartialEq)]
pub struct BaseUrl {
    scheme: Scheme,
    authority: Authority,
    /// Without a closing slash.
    path: String,
    query: Option<String>,
}

as_string!(BaseUrl);

impl BaseUrl {
    /// The address of `route`, which is what follows `/v1`.
    ///
    /// Anthropic's SDKs add `/v1` to any base URL, and OpenAI's to none. A bare host gets it either way.
    pub fn join(&self, api: Api, route: &str, query: Option<&str>) -> Result<Uri, http::Error> {
        let lacks_version = match api {
            Api::Chat | Api::Responses => self.path.is_empty(),
            Api::Messages => !self.path.ends_with("/v1"),
        };
        let mut target = [&*self.path, if lacks_version { "/v1" } else { "" }, route].concat();
        for (query, separator) in self.query.as_deref().into_iter().chain(query).zip(["?", "&"]) {
            target.extend([separator, query]);
        }
        Uri::builder()
            .scheme(self.scheme.clone())
            .authority(self.authority.clone())
            .path_and_query(target)
            .build()
    }

    pub fn host(&self) -> &str {
        self.authority.host()
    }

    pub fn port(&self) -> u16 {
        self.authority.port_u16().unwrap_or(if self.scheme == Scheme::HTTPS { 443 } else { 80 })
    }
}

/// Whether a host, as written in a URL, can only mean this machine.
pub fn is_loopback_host(host: &str) -> bool {
    let host = host.trim_matches(['[', ']']).trim_end_matches('.').to_ascii_lowercase();
    host == "localhost"
        || host.ends_with(".localhost")
        || host.parse().is_ok_and(|ip: IpAddr| ip.to_canonical().is_loopback())
}

impl FromStr for BaseUrl {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let has_scheme = text.contains("://");
        let parsed = if has_scheme { text.parse() } else { format!("https://{text}").parse() };
        let uri: Uri = parsed.map_err(|_| ValueError::NotBaseUrl)?;
        let authority = uri
            .authority()
            .filter(|authority| !authority.host().is_empty())
            .ok_or(ValueError::NotBaseUrl)?
            .clone();
        if authority.as_str().contains('@') {
            return Err(ValueError::CredentialInUrl);
        }
        if authority.port().is_none() && authority.as_str() != authority.host() {
            return Err(ValueError::BadPort);
        }
        let scheme = match uri.scheme_str() {
            _ if !has_scheme && is_loopback_host(authority.host()) => Scheme::HTTP,
            Some("http") => Scheme::HTTP,
            Some("https") => Scheme::HTTPS,
            _ => return Err(ValueError::NotBaseUrl),
        };
        let path = uri.path().trim_end_matches('/').to_owned();
        if path.ends_with("/chat/completions")
            || path.ends_with("/v1/responses")
            || path.ends_with("/v1/messages")
        {
            return Err(ValueError::UrlOfRoute);
        }
        Ok(Self { scheme, authority, path, query: uri.query().map(str::to_owned) })
    }
}

impl fmt::Display for BaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}://{}{}",
            self.scheme,
            self.authority,
            if self.path.is_empty() { "/v1" } else { &self.path }
        )
    }
}

impl fmt::Debug for BaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
