//! Keeps web pages out. A plan is read to an agent that has a shell.

use http::{HeaderMap, HeaderValue, Method, header, request::Parts, uri::Authority};

use crate::{
    config::{Config, is_loopback_host},
    gateway::{Code, Problem},
    transport::headers::remove_where,
};

pub(super) const DASHBOARD_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/// The request's origin, if it is a foreign one that is allowed.
pub(super) fn check(request: &Parts, config: &Config) -> Result<Option<HeaderValue>, Problem> {
    let in_header = || Authority::try_from(request.headers.get(header::HOST)?.as_bytes()).ok();
    let host = request.uri.authority().cloned().or_else(in_header);
    // A page that points its own name at 127.0.0.1 still sends that name.
    let is_ours = |host: &Authority| {
        is_loopback_host(host.host())
            || config
                .allowed_hosts
                .iter()
                .any(|allowed| allowed.eq_ignore_ascii_case(host.host()) || *host == **allowed)
    };
    if config.is_loopback()
        && !host.as_ref().map_or(!request.headers.contains_key(header::HOST), is_ours)
    {
        return Err(Code::ForbiddenHost
            .because("this Host is not a loopback name; add it to allowed_hosts"));
    }

    let Some(origin) = request.headers.get(header::ORIGIN) else { return Ok(None) };
    let text = origin.to_str().unwrap_or_default();
    if text.split_once("://").zip(host).is_some_and(|((_, authority), host)| host == *authority) {
        return Ok(None);
    }
    match config
        .allowed_origins
        .iter()
        .any(|allowed| allowed.trim_end_matches('/').eq_ignore_ascii_case(text))
    {
        true => Ok(Some(origin.clone())),
        false => Err(Code::ForbiddenOrigin
            .because("requests from this web origin are refused; add it to allowed_origins")),
    }
}

/// The answer to a preflight, if this is one.
pub(super) fn preflight(request: &Parts) -> Option<HeaderMap> {
    let method = request
        .headers
        .get(header::ACCESS_CONTROL_REQUEST_METHOD)
        .filter(|_| request.method == Method::OPTIONS)?;
    let mut headers =
        HeaderMap::from_iter([(header::ACCESS_CONTROL_ALLOW_METHODS, method.clone())]);
    headers.extend(
        request
            .headers
            .get(header::ACCESS_CONTROL_REQUEST_HEADERS)
            .map(|names| (header::ACCESS_CONTROL_ALLOW_HEADERS, names.clone())),
    );
    Some(headers)
}

/// An upstream's own CORS headers would open us to every page.
pub(super) fn remove_cors(headers: &mut HeaderMap) {
    remove_where(headers, |name| name.starts_with("access-control-"));
}

pub(super) fn allow(origin: HeaderValue, headers: &mut HeaderMap) {
    headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("*"));
    headers.append(header::VARY, HeaderValue::from_static("origin"));
}
