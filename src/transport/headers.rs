//! Which headers cross the proxy.

use std::time::{Duration, SystemTime};

use http::{HeaderMap, HeaderName, HeaderValue, header};

const HOP_BY_HOP: [HeaderName; 9] = [
    header::CONNECTION,
    HeaderName::from_static("keep-alive"),
    HeaderName::from_static("proxy-connection"),
    header::PROXY_AUTHENTICATE,
    header::PROXY_AUTHORIZATION,
    header::TE,
    header::TRAILER,
    header::TRANSFER_ENCODING,
    header::UPGRADE,
];

/// These describe a body's bytes, so they are wrong once we have decoded or changed it.
const OF_THE_BYTES: [HeaderName; 5] = [
    header::CONTENT_LENGTH,
    header::CONTENT_ENCODING,
    HeaderName::from_static("content-md5"),
    HeaderName::from_static("content-digest"),
    HeaderName::from_static("repr-digest"),
];

pub fn ask_for_plain_reply(headers: &mut HeaderMap) {
    headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
}

pub fn remove_body_headers(headers: &mut HeaderMap) {
    OF_THE_BYTES.iter().for_each(|name| _ = headers.remove(name));
}

pub fn remove_hop_by_hop(headers: &mut HeaderMap) {
    let listed = headers
        .get_all(header::CONNECTION)
        .iter()
        .flat_map(|value| value.as_bytes().split(|byte| *byte == b','));
    let listed: Vec<_> =
        listed.filter_map(|name| HeaderName::from_bytes(name.trim_ascii()).ok()).collect();
    listed.iter().chain(&HOP_BY_HOP).for_each(|name| _ = headers.remove(name));
}

pub fn remove_where(headers: &mut HeaderMap, is_unwanted: impl Fn(&str) -> bool) {
    let unwanted: Vec<_> =
        headers.keys().filter(|name| is_unwanted(name.as_str())).cloned().collect();
    unwanted.iter().for_each(|name| _ = headers.remove(name));
}

/// How long an upstream asks us to wait. OpenAI says it to the millisecond in a header of its own.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    let seconds = |name: &str, per_second: f64| {
        Duration::try_from_secs_f64(text(name)?.parse::<f64>().ok()? / per_second).ok()
    };
    let until = || {
        httpdate::parse_http_date(text("retry-after")?).ok()?.duration_since(SystemTime::now()).ok()
    };
    seconds("retry-after-ms", 1000.0).or_else(|| seconds("retry-after", 1.0)).or_else(until)
}
