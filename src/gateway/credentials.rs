//! Where callers put their keys.

use http::{HeaderMap, HeaderName, HeaderValue, header::AUTHORIZATION, request::Parts};

pub(super) const X_API_KEY: HeaderName = HeaderName::from_static("x-api-key");
pub(super) const AZURE_KEY: HeaderName = HeaderName::from_static("api-key");
pub(super) const GOOGLE_KEY: HeaderName = HeaderName::from_static("x-goog-api-key");
static HEADERS: [HeaderName; 4] = [AUTHORIZATION, X_API_KEY, AZURE_KEY, GOOGLE_KEY];

/// A shorter key is a placeholder such as `ollama` or `not-needed`.
const SHORTEST_KEY: usize = 16;
/// Placeholders from servers' manuals that are not that short.
const LONG_PLACEHOLDERS: [&[u8]; 2] = [b"sk-no-key-required", b"your-api-key-here"];

/// Whether strangers could not be expected to send the same.
pub(super) fn is_secret(key: &[u8]) -> bool {
    key.len() >= SHORTEST_KEY && !LONG_PLACEHOLDERS.contains(&key)
}

/// Every distinct credential in a request, sorted.
pub(super) fn find(request: &Parts) -> Vec<Vec<u8>> {
    let in_headers = HEADERS
        .iter()
        .flat_map(|name| request.headers.get_all(name))
        .map(|value| token(value).to_vec());
    let in_query = in_query(request.uri.query().unwrap_or_default());
    let mut found: Vec<_> = in_headers.chain(in_query).filter(|token| !token.is_empty()).collect();
    found.sort();
    found.dedup();
    found
}

pub(super) fn in_query(query: &str) -> impl Iterator<Item = Vec<u8>> {
    query.split('&').filter_map(query_token)
}

/// Takes the credentials that `is_secret` out of a request's headers and its query.
pub(super) fn remove(
    headers: &mut HeaderMap,
    query: &mut Option<String>,
    is_secret: impl Fn(&[u8]) -> bool,
) {
    for name in &HEADERS {
        if headers.get_all(name).iter().any(|value| is_secret(token(value))) {
            headers.remove(name);
        }
    }
    remove_parameters(query, |pair| query_token(pair).is_some_and(|token| is_secret(&token)));
}

/// Takes out every header and query parameter that `has_secret` anywhere in it. Some clients repeat their
/// key under another name, or as a WebSocket's subprotocol.
pub(super) fn remove_mentions(
    headers: &mut HeaderMap,
    query: &mut Option<String>,
    has_secret: impl Fn(&[u8]) -> bool,
) {
    let found = headers.iter().filter(|(_, value)| has_secret(value.as_bytes()));
    for name in found.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
        headers.remove(name);
    }
    remove_parameters(query, |pair| has_secret(pair.as_bytes()));
}

pub fn remove_parameters(query: &mut Option<String>, is_unwanted: impl Fn(&str) -> bool) {
    if let Some(text) = query.take() {
        let kept: Vec<_> = text.split('&').filter(|pair| !is_unwanted(pair)).collect();
        *query = Some(kept.join("&")).filter(|kept| !kept.is_empty());
    }
}

fn token(value: &HeaderValue) -> &[u8] {
    let value = value.as_bytes().trim_ascii();
    match value.split_at_checked(6) {
        Some((scheme, rest @ ([] | [b' ' | b'\t', ..])))
            if scheme.eq_ignore_ascii_case(b"bearer") =>
        {
            rest.trim_ascii()
        }
        _ => value,
    }
}

fn query_token(pair: &str) -> Option<Vec<u8>> {
    let (name, value) = form_urlencoded::parse(pair.as_bytes()).next()?;
    matches!(&*name, "key" | "$key" | "access_token" | "api_key" | "api-key")
        .then(|| value.as_bytes().to_vec())
}
