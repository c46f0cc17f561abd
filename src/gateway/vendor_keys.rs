//! Whose key it is, going by its form. An upstream that nobody chose must not be sent another vendor's.

use http::request::Parts;

use super::credentials;
use crate::wire::Api;

/// The starts of keys of vendors that we have no default for, and of our own gateway keys.
const OTHER_VENDORS: [&str; 11] =
    ["ptk_", "sk-or-", "gsk_", "xai-", "hf_", "csk-", "nvapi-", "pplx-", "fw_", "tgp_", "ghp_"];
/// Google's keys, and its access tokens.
const GOOGLE: [&str; 3] = ["AIza", "AQ.", GOOGLE_ACCESS_TOKEN];
pub(super) const GOOGLE_ACCESS_TOKEN: &str = "ya29.";

pub(super) fn has_another_vendors(request: &Parts, api: Api) -> bool {
    let has = |header| request.headers.contains_key(header);
    // Azure's keys have no form of their own, but come in a header of their own.
    let is_azures = has("api-key") && !has("authorization") && !has("x-api-key");
    let is_googles = has("x-goog-api-key") && api != Api::Gemini;
    is_azures || is_googles || credentials::find(request).iter().any(|key| is_another_vendors(key, api))
}

fn is_another_vendors(key: &[u8], api: Api) -> bool {
    let begins = |prefix: &str| key.starts_with(prefix.as_bytes());
    // DeepSeek's and Alibaba's.
    let is_hexadecimal = begins("sk-") && key.len() == 35 && key[3..].iter().all(u8::is_ascii_hexdigit);
    if OTHER_VENDORS.into_iter().any(begins) || is_hexadecimal {
        true
    } else if begins("sk-ant-") {
        api != Api::Messages
    } else if begins("sk-") {
        !matches!(api, Api::Chat | Api::Responses)
    } else {
        GOOGLE.into_iter().any(begins) && api != Api::Gemini
    }
}
