//! Which HTTP proxy, if any, the environment names for an upstream.

use http::{Uri, uri::Scheme};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};

use crate::config::is_loopback_host;

pub(super) struct Proxies(Matcher);

impl Proxies {
    /// `Matcher::from_env` lets an empty variable hide its other spelling, and its `*` leaves out addresses.
    pub fn from_env() -> Self {
        let first_of = |names: &[&str]| {
            names
                .iter()
                .find_map(|name| std::env::var(name).ok().filter(|text| !text.is_empty()))
                .unwrap_or_default()
        };
        let direct = first_of(&["NO_PROXY", "no_proxy"]);
        if direct.split(',').any(|host| host.trim() == "*") {
            return Self(Matcher::builder().build());
        }
        let secure = first_of(&["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"]);
        Self(
            Matcher::builder()
                .https(secure)
                .http(first_of(&["http_proxy", "HTTP_PROXY"]))
                .no(direct)
                .build(),
        )
    }

    /// A model server on this machine is out of a proxy's reach.
    pub fn for_upstream(&self, uri: &Uri) -> Option<Intercept> {
        let is_local = uri.host().is_some_and(|host| is_loopback_host(host) || host == "0.0.0.0");
        if is_plain(uri) && is_local { None } else { self.0.intercept(uri) }
    }
}

pub(super) fn is_plain(uri: &Uri) -> bool {
    uri.scheme() == Some(&Scheme::HTTP)
}
