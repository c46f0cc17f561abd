//! `[[webhooks]]`.

use std::{fmt, str::FromStr};

use base64::{Engine as _, engine::general_purpose::STANDARD_PAD_INDIFFERENT};
use http::Uri;
use serde::{Deserialize, Serialize};

use super::{BaseUrl, error::ValueError, values::as_string};
use crate::session::PlanState;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    pub url: WebhookUrl,
    #[serde(default = "every_event")]
    events: Vec<WebhookEvent>,
    pub secret: Option<SigningKey>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum WebhookEvent {
    Finished,
    Blocked,
    Stalled,
}

/// A chat tool's has its credential in the path, so only the host is ever printed.
#[derive(Clone, PartialEq)]
pub struct WebhookUrl(pub Uri);

/// Written as Standard Webhooks has it: `whsec_`, and base64.
#[derive(Clone, PartialEq)]
pub struct SigningKey(pub Vec<u8>);

as_string!(WebhookUrl);
as_string!(SigningKey);

impl Webhook {
    /// A plan that enters one of these has an event.
    pub fn states(&self) -> Vec<PlanState> {
        let state = |event: &WebhookEvent| match event {
            WebhookEvent::Finished => PlanState::Finished,
            WebhookEvent::Blocked => PlanState::Blocked,
            WebhookEvent::Stalled => PlanState::Stalled,
        };
        self.events.iter().map(state).collect()
    }
}

fn every_event() -> Vec<WebhookEvent> {
    vec![WebhookEvent::Finished, WebhookEvent::Blocked, WebhookEvent::Stalled]
}

impl WebhookUrl {
    pub fn reveal(&self) -> String {
        self.0.to_string()
    }
}

impl FromStr for WebhookUrl {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let uri: Uri = text.trim().parse().map_err(|_| ValueError::NotWebhookUrl)?;
        let (scheme, authority) =
            uri.scheme().zip(uri.authority()).ok_or(ValueError::NotWebhookUrl)?;
        // Its host and port are held to the same rules as an upstream's.
        format!("{scheme}://{authority}")
            .parse::<BaseUrl>()
            .map_err(|_| ValueError::NotWebhookUrl)?;
        Ok(Self(uri))
    }
}

impl FromStr for SigningKey {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let key = STANDARD_PAD_INDIFFERENT.decode(text.trim().trim_start_matches("whsec_")).ok();
        key.filter(|key| !key.is_empty()).map(Self).ok_or(ValueError::NotSigningKey)
    }
}

impl fmt::Display for WebhookUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let authority = self.0.authority().map(|authority| authority.as_str());
        write!(
            f,
            "{}://{}/(hidden)",
            self.0.scheme_str().unwrap_or_default(),
            authority.unwrap_or_default()
        )
    }
}

impl fmt::Display for SigningKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(hidden)")
    }
}

impl fmt::Debug for WebhookUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Debug for SigningKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
