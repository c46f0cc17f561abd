//! A span for each turn, as OTLP's JSON. The OpenTelemetry SDK would bring a second HTTP stack for this one message.

use std::time::{SystemTime, UNIX_EPOCH};

use http::HeaderMap;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::TurnReport;

/// Spans that wait for the collector. More are dropped, so that it can never slow a turn.
const QUEUE: usize = 4096;
const SERVER_SPAN: u8 = 2;
const STATUS_ERROR: u8 = 2;

pub struct Tracer(mpsc::Sender<Value>);

pub struct Span {
    queue: mpsc::Sender<Value>,
    trace: u128,
    parent: Option<u64>,
    id: u64,
    started_at: SystemTime,
}

/// The caller's span, from its `traceparent` header.
#[derive(Clone, Copy)]
struct Parent {
    trace: u128,
    span: u64,
    is_sampled: bool,
}

impl Tracer {
    /// The receiver gets finished spans, for [`Tracer::message`].
    pub fn new() -> (Self, mpsc::Receiver<Value>) {
        let (sender, receiver) = mpsc::channel(QUEUE);
        (Self(sender), receiver)
    }

    /// Joins the trace in `traceparent`, unless its sender chose not to sample it.
    pub fn start(&self, headers: &HeaderMap) -> Option<Span> {
        let caller = headers.get("traceparent").and_then(|value| parse_traceparent(value.to_str().ok()?));
        caller.is_none_or(|caller| caller.is_sampled).then(|| Span {
            queue: self.0.clone(),
            trace: caller.map_or_else(rand::random, |caller| caller.trace),
            parent: caller.map(|caller| caller.span),
            id: rand::random(),
            started_at: SystemTime::now(),
        })
    }

    /// The body of a request to `/v1/traces`.
    pub fn message(spans: &[Value]) -> String {
        let resource = json!({"attributes": [text("service.name", "plantail")]});
        json!({"resourceSpans": [{"resource": resource, "scopeSpans": [{"scope": {"name": "plantail"}, "spans": spans}]}]}).to_string()
    }
}

impl Span {
    /// The `traceparent` that makes the upstream's span a child of this one.
    pub fn traceparent(&self) -> String {
        format!("00-{:032x}-{:016x}-01", self.trace, self.id)
    }

    pub fn finish(self, report: &TurnReport, session: &str, request_id: &str) {
        let nanos =
            |time: SystemTime| time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos().to_string();
        let count = |key: &str, count: u64| json!({"key": key, "value": {"intValue": count.to_string()}});
        _ = self.queue.try_send(json!({
            "traceId": format!("{:032x}", self.trace),
            "spanId": format!("{:016x}", self.id),
            "parentSpanId": self.parent.map(|parent| format!("{parent:016x}")).unwrap_or_default(),
            "name": format!("turn {}", report.api),
            "kind": SERVER_SPAN,
            "startTimeUnixNano": nanos(self.started_at),
            "endTimeUnixNano": nanos(SystemTime::now()),
            "status": {"code": if report.outcome == "ok" { 0 } else { STATUS_ERROR }},
            "attributes": [
                text("plantail.session", session),
                text("plantail.request_id", request_id),
                text("plantail.outcome", report.outcome),
                text("plantail.recognised_by", report.recognised_by),
                count("plantail.rounds", report.billing.rounds),
                count("gen_ai.usage.input_tokens", report.billing.prompt_tokens),
                count("gen_ai.usage.output_tokens", report.billing.completion_tokens),
            ],
        }));
    }
}

fn text(key: &str, text: &str) -> Value {
    json!({"key": key, "value": {"stringValue": text}})
}

/// Later versions may add fields.
fn parse_traceparent(text: &str) -> Option<Parent> {
    let mut fields = text.split('-');
    let mut next = |digits: usize| {
        let is_fit =
            |field: &&str| field.len() == digits && field.bytes().all(|byte| byte.is_ascii_hexdigit());
        u128::from_str_radix(fields.next().filter(is_fit)?, 16).ok()
    };
    let version = next(2)?;
    let trace = next(32)?;
    let span = next(16)?.try_into().ok()?;
    let is_sampled = next(2)? & 1 == 1;
    (version != 0xff && trace != 0 && span != 0).then_some(Parent { trace, span, is_sampled })
}
