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
    /// No version is added to it, or taken from it. It is written with `/.` at its end.
    is_exact: bool,
    query: Option<String>,
}

as_string!(BaseUrl);

impl BaseUrl {
    /// The address for a client's `path`, which begins at plantail's root.
    pub fn join(&self, api: Api, path: &str, query: Option<&str>) -> Result<Uri, http::Error> {
        let after_version =
            path.strip_prefix("/v1").filter(|route| route.is_empty() || route.starts_with('/'));
        let target = match (api, after_version) {
            // OpenAI's SDKs add no version to a base URL. We do to a bare host.
            (Api::Chat | Api::Responses, Some(route)) if self.is_exact || !self.path.is_empty() => {
                [&self.path, route].concat()
            }
            (Api::Messages, Some(_)) => {
                [self.path.strip_suffix("/v1").unwrap_or(&self.path), path].concat()
            }
            _ if self.is_exact => [&self.path, path].concat(),
            _ => [self.root_for(path), path].concat(),
        };
        self.address_of(target, query)
    }

    /// The address of a `path` that follows this URL just as it is.
    pub fn append(&self, path: &str, query: Option<&str>) -> Result<Uri, http::Error> {
        self.address_of([&self.path, path].concat(), query)
    }

    /// Whether its host is in one of Azure's clouds, or is its API Management.
    pub fn is_on_azure(&self) -> bool {
        let host = self.authority.host().to_ascii_lowercase();
        let mut labels = host.trim_end_matches('.').rsplit('.');
        matches!(labels.nth(1), Some("azure" | "azure-api"))
    }

    fn address_of(&self, mut target: String, query: Option<&str>) -> Result<Uri, http::Error> {
        for (query, separator) in self.query.as_deref().into_iter().chain(query).zip(["?", "&"]) {
            target.extend([separator, query]);
        }
        Uri::builder()
            .scheme(self.scheme.clone())
            .authority(self.authority.clone())
            .path_and_query(target)
            .build()
    }

    /// The same URL, to be used as an SDK would use it.
    pub fn taken_as_written(self) -> Self {
        Self { is_exact: true, ..self }
    }

    /// Its path without a version at the end, and without what the client's `path` would repeat.
    fn root_for(&self, path: &str) -> &str {
        let root = self.path.strip_suffix("/v1").unwrap_or(&self.path);
        let first_segment =
            &path[..path.match_indices('/').nth(1).map_or(path.len(), |(at, _)| at)];
        root.strip_suffix(first_segment).unwrap_or(root)
    }

    /// As other programs take it: without the `/.` by which we mark a server at its root.
    pub fn plain(&self) -> String {
        self.to_string().trim_end_matches("/.").to_owned()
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
        let written = uri.path().trim_end_matches('/');
        let is_exact = written.ends_with("/.");
        let path = written.strip_suffix("/.").unwrap_or(written).to_owned();
        if path.ends_with("/chat/completions")
            || path.ends_with("/v1/responses")
            || path.ends_with("/v1/messages")
        {
            return Err(ValueError::UrlOfRoute);
        }
        Ok(Self { scheme, authority, path, is_exact, query: uri.query().map(str::to_owned) })
    }
}

impl fmt::Display for BaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ending = match (self.is_exact, self.path.is_empty()) {
            (true, _) => "/.",
            (false, true) => "/v1",
            (false, false) => "",
        };
        write!(f, "{}://{}{}{ending}", self.scheme, self.authority, self.path)
    }
}

impl fmt::Debug for BaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
