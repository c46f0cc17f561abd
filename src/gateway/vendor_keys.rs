//! Whose key it is, going by its form. An upstream that nobody chose is sent only what is plainly meant for it.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use http::request::Parts;

use super::{Route, credentials};
use crate::wire::{Api, Document};

/// Keys of projects, service accounts, admins and users, and the short-lived ones of realtime sessions.
const OPENAI: [&str; 6] =
    ["sk-proj-", "sk-svcacct-", "sk-service-", "sk-admin-", "sk-None-", "ek_"];
/// "OpenAI" in Base64. Many vendors' keys begin with `sk-`, and only this tells OpenAI's older ones from them.
const OPENAI_WATERMARK: &str = "T3BlbkFJ";
const OPENAI_ISSUER: &str = "https://auth.openai.com";
/// API keys, and the tokens of subscriptions.
const ANTHROPIC: &str = "sk-ant-";
/// Google's keys, and its access tokens.
const GOOGLE: [&str; 3] = ["AIza", "AQ.", GOOGLE_ACCESS_TOKEN];
pub(super) const GOOGLE_ACCESS_TOKEN: &str = "ya29.";

/// Why the maker of `api` is not to get this request, if it is not.
///
/// No maker answers without a key, so a request that has none was meant for another server. Ollama's address is on
/// this machine, and takes none.
pub(super) fn objection(request: &Parts, api: Api) -> Option<&'static str> {
    let keys = credentials::find(request);
    if keys.is_empty() && api != Api::Ollama {
        return Some("this request has no key");
    }
    let are_makers = keys.iter().all(|key| is_makers(&String::from_utf8_lossy(key), api));
    (!are_makers).then_some("this key does not look like one of theirs")
}

impl Route {
    /// Whether a request with this key would be kept from it.
    pub fn would_refuse(&self, key: &str) -> bool {
        self.is_default && !is_makers(key.trim(), self.apis[0])
    }
}

fn is_makers(key: &str, api: Api) -> bool {
    let begins = |prefix: &str| key.starts_with(prefix);
    match api {
        Api::Chat | Api::Responses => {
            OPENAI.into_iter().any(begins)
                || (begins("sk-") && key.contains(OPENAI_WATERMARK))
                || issuer_of(key)
                    .is_some_and(|issuer| issuer.trim_end_matches('/') == OPENAI_ISSUER)
        }
        Api::Messages => begins(ANTHROPIC),
        Api::Gemini => GOOGLE.into_iter().any(begins),
        Api::Ollama => !credentials::is_secret(key.as_bytes()) || is_ollamas(key),
    }
}

/// Of a JSON Web Token, which is what a ChatGPT login gives.
fn issuer_of(token: &str) -> Option<String> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    Some(Document::parse(claims).ok()?.root().get("iss").text().into_owned())
}

/// Its SDKs send the key for ollama.com to a local server too.
fn is_ollamas(key: &str) -> bool {
    key.split_once('.')
        .is_some_and(|(id, _)| id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit()))
}
