//! Where spans go: `log.otlp_endpoint`, or where the standard `OTEL_*` variables say.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Request, Uri, header::CONTENT_TYPE};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::trace::text;
use crate::{
    config::{BaseUrl, Log},
    wire::Api,
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Collector {
    url: Uri,
    headers: HeaderMap,
    pub timeout: Duration,
    resource: Vec<Value>,
}

impl Collector {
    /// `None` if no spans are wanted. Errors quote no variable's value, which may be a credential.
    pub fn new(log: &Log) -> Result<Option<Self>> {
        let is =
            |name, value: &str| variable(name).is_some_and(|it| it.eq_ignore_ascii_case(value));
        if is("OTEL_SDK_DISABLED", "true") || is("OTEL_TRACES_EXPORTER", "none") {
            return Ok(None);
        }
        let url = match &log.otlp_endpoint {
            Some(base) => Some(traces_under(base)?),
            None => url_from_variables()?,
        };
        let Some(url) = url else { return Ok(None) };

        let mut headers = HeaderMap::new();
        for (name, value) in pairs(exporter_variable("HEADERS")) {
            let header =
                http::HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            headers.extend([
                header.context("OTEL_EXPORTER_OTLP_HEADERS has something that is no header")?
            ]);
        }
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let millis = exporter_variable("TIMEOUT").and_then(|millis| millis.parse::<u32>().ok());
        let timeout =
            millis.filter(|millis| *millis > 0).map(|millis| Duration::from_millis(millis.into()));
        Ok(Some(Self {
            url,
            headers,
            timeout: timeout.unwrap_or(DEFAULT_TIMEOUT),
            resource: resource(),
        }))
    }

    pub fn request(&self, spans: &[Value]) -> Request<Bytes> {
        let scope = json!({"name": "plantail", "version": env!("CARGO_PKG_VERSION")});
        let spans = json!({"resource": {"attributes": self.resource}, "scopeSpans": [{"scope": scope, "spans": spans}]});
        let mut request = Request::new(json!({"resourceSpans": [spans]}).to_string().into());
        *request.method_mut() = http::Method::POST;
        *request.uri_mut() = self.url.clone();
        *request.headers_mut() = self.headers.clone();
        request
    }
}

fn url_from_variables() -> Result<Option<Uri>> {
    let read = |name| variable(name).map(|url| url.parse::<BaseUrl>().context(name)).transpose();
    let url =
        match (read("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")?, read("OTEL_EXPORTER_OTLP_ENDPOINT")?) {
            (Some(whole), _) => whole.append("", None)?,
            (None, Some(base)) => base.append("/v1/traces", None)?,
            (None, None) => return Ok(None),
        };
    let is_grpc = exporter_variable("PROTOCOL").is_some_and(|protocol| protocol == "grpc");
    ensure!(
        !is_grpc,
        "OTEL_EXPORTER_OTLP_PROTOCOL is grpc, and plantail sends only OTLP/HTTP; set log.otlp_endpoint"
    );
    Ok(Some(url))
}

/// The setting may have all of `/v1/traces`, a part of it or none.
fn traces_under(base: &BaseUrl) -> Result<Uri> {
    Ok(match base.to_string().rsplit('/').next() {
        Some("traces") => base.append("", None)?,
        Some("v1") => base.join(Api::Chat, "/v1/traces", None)?,
        _ => base.append("/v1/traces", None)?,
    })
}

fn resource() -> Vec<Value> {
    const SERVICE: &str = "service.name";
    let mut attributes =
        std::collections::BTreeMap::from([(SERVICE.to_owned(), "plantail".to_owned())]);
    attributes.extend(pairs(variable("OTEL_RESOURCE_ATTRIBUTES")));
    attributes.extend(variable("OTEL_SERVICE_NAME").map(|name| (SERVICE.to_owned(), name)));
    attributes.iter().map(|(key, value)| text(key, value)).collect()
}

/// The one for traces beats the one for every signal.
fn exporter_variable(option: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{option}"))
        .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{option}")))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// As in `a=1,b=two%20words`.
fn pairs(list: Option<String>) -> Vec<(String, String)> {
    let decoded = |text: &str| percent_decode_str(text.trim()).decode_utf8_lossy().into_owned();
    let pairs =
        list.iter().flat_map(|list| list.split(',')).filter_map(|pair| pair.split_once('='));
    pairs.map(|(key, value)| (decoded(key), decoded(value))).collect()
}
