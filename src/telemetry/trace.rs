//! A span for each turn, by the GenAI conventions, as OTLP's JSON.
//!
//! The OpenTelemetry SDK would bring a second HTTP stack for this one message.

use std::time::{SystemTime, UNIX_EPOCH};

use http::HeaderMap;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::TurnReport;
use crate::{config::BaseUrl, wire::Api};

/// Spans that wait for the collector. More are dropped, so that it can never slow a turn.
const QUEUE: usize = 4096;
const CLIENT_SPAN: u8 = 3;
const STATUS_ERROR: u8 = 2;

pub struct Tracer(mpsc::Sender<Value>);

pub struct Span {
    queue: mpsc::Sender<Value>,
    trace: u128,
    parent: Option<u64>,
    id: u64,
    started_at: SystemTime,
}

/// What a turn was of.
pub struct Subject<'s> {
    pub api: Api,
    pub model: Option<&'s str>,
    pub upstream: &'s BaseUrl,
    pub session: &'s str,
    pub request_id: &'s str,
}

/// The caller's span, from its `traceparent` header.
#[derive(Clone, Copy)]
struct Parent {
    trace: u128,
    span: u64,
    is_sampled: bool,
}

impl Tracer {
    /// The receiver gets finished spans, for [`super::Collector::request`].
    pub fn new() -> (Self, mpsc::Receiver<Value>) {
        let (sender, receiver) = mpsc::channel(QUEUE);
        (Self(sender), receiver)
    }

    /// Joins the trace in `traceparent`, unless its sender chose not to sample it.
    pub fn start(&self, headers: &HeaderMap) -> Option<Span> {
        let caller =
            headers.get("traceparent").and_then(|value| parse_traceparent(value.to_str().ok()?));
        caller.is_none_or(|caller| caller.is_sampled).then(|| Span {
            queue: self.0.clone(),
            trace: caller.map_or_else(rand::random, |caller| caller.trace),
            parent: caller.map(|caller| caller.span),
            id: rand::random(),
            started_at: SystemTime::now(),
        })
    }
}

impl Span {
    /// The `traceparent` that makes the upstream's span a child of this one.
    pub fn traceparent(&self) -> String {
        format!("00-{:032x}-{:016x}-01", self.trace, self.id)
    }

    pub fn finish(self, report: &TurnReport, subject: &Subject<'_>) {
        let nanos = |time: SystemTime| {
            time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos().to_string()
        };
        let (operation, _) = operation_and_provider(subject.api);
        _ = self.queue.try_send(json!({
            "traceId": format!("{:032x}", self.trace),
            "spanId": format!("{:016x}", self.id),
            "parentSpanId": self.parent.map(|parent| format!("{parent:016x}")).unwrap_or_default(),
            "name": format!("{operation} {}", subject.model.unwrap_or_default()).trim_end(),
            "kind": CLIENT_SPAN,
            "startTimeUnixNano": nanos(self.started_at),
            "endTimeUnixNano": nanos(SystemTime::now()),
            "status": {"code": if report.outcome == "ok" { 0 } else { STATUS_ERROR }},
            "attributes": attributes(report, subject),
        }));
    }
}

fn attributes(report: &TurnReport, subject: &Subject<'_>) -> Vec<Value> {
    let count =
        |key: &str, count: u64| json!({"key": key, "value": {"intValue": count.to_string()}});
    let ((operation, provider), billing) = (operation_and_provider(subject.api), report.billing);
    let mut attributes = vec![
        text("gen_ai.operation.name", operation),
        text("gen_ai.provider.name", provider),
        count("gen_ai.usage.input_tokens", billing.prompt_tokens),
        count("gen_ai.usage.cache_read.input_tokens", billing.cached_tokens),
        count("gen_ai.usage.output_tokens", billing.completion_tokens),
        text("server.address", subject.upstream.host()),
        count("server.port", subject.upstream.port().into()),
        text("plantail.session", subject.session),
        text("plantail.request_id", subject.request_id),
        text("plantail.outcome", report.outcome),
        text("plantail.recognised_by", report.recognised_by),
        count("plantail.rounds", billing.rounds),
        count("plantail.estimated_tokens", billing.estimated_tokens),
    ];
    attributes.extend(subject.model.map(|model| text("gen_ai.request.model", model)));
    attributes.extend(
        (!subject.session.is_empty()).then(|| text("gen_ai.conversation.id", subject.session)),
    );
    attributes.extend((report.outcome != "ok").then(|| text("error.type", report.outcome)));
    attributes
}

/// The conventions name the provider whose API is spoken, whoever serves it.
fn operation_and_provider(api: Api) -> (&'static str, &'static str) {
    match api {
        Api::Chat | Api::Responses => ("chat", "openai"),
        Api::Messages => ("chat", "anthropic"),
        Api::Gemini => ("generate_content", "gcp.gemini"),
        Api::Ollama => ("chat", "ollama"),
    }
}

pub(super) fn text(key: &str, text: &str) -> Value {
    json!({"key": key, "value": {"stringValue": text}})
}

/// Later versions may add fields.
fn parse_traceparent(text: &str) -> Option<Parent> {
    let mut fields = text.split('-');
    let mut next = |digits: usize| {
        let is_fit = |field: &&str| {
            field.len() == digits && field.bytes().all(|byte| byte.is_ascii_hexdigit())
        };
        u128::from_str_radix(fields.next().filter(is_fit)?, 16).ok()
    };
    let version = next(2)?;
    let trace = next(32)?;
    let span = next(16)?.try_into().ok()?;
    let is_sampled = next(2)? & 1 == 1;
    (version != 0xff && trace != 0 && span != 0).then_some(Parent { trace, span, is_sampled })
}
