//! Prometheus metrics. Every label's values are constants, so their number is bounded.

use std::{sync::LazyLock, time::Duration};

use prometheus_client::{
    encoding::{prometheus_text, text},
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::{Metric, Registry},
};

use crate::session::{Billing, PlanState};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type LabelPairs<const N: usize> = [(&'static str, &'static str); N];
type Times = Family<LabelPairs<1>, Histogram, fn() -> Histogram>;

pub struct Metrics {
    registry: Registry,
    turns: Family<LabelPairs<2>, Counter>,
    rounds: Family<LabelPairs<1>, Counter>,
    fallbacks: Family<LabelPairs<1>, Counter>,
    steps_down: Family<LabelPairs<2>, Counter>,
    recognised: Family<LabelPairs<1>, Counter>,
    tokens: Family<LabelPairs<1>, Counter>,
    estimated_tokens: Counter,
    recited_tokens: Counter,
    tool_tokens: Counter,
    plans: Family<LabelPairs<1>, Gauge>,
    webhook_attempts: Family<LabelPairs<1>, Counter>,
    pub(super) dropped_log_lines: Counter,
    added_latency: Times,
    store_time: Times,
    store_errors: Counter,
    errors: Family<LabelPairs<1>, Counter>,
    pub keeper_failures: Counter,
    pub connections: Gauge,
    pub buffered_bytes: Gauge,
    tasks: Gauge,
}

/// What one turn came to.
pub struct TurnReport {
    pub api: &'static str,
    pub outcome: &'static str,
    pub recognised_by: &'static str,
    pub fell_back: bool,
    /// The rungs that it went down to.
    pub steps_down: Vec<&'static str>,
    pub billing: Billing,
    /// Before the first upstream request, and committing after the last reply.
    pub added_latency: Duration,
}

pub fn metrics() -> &'static Metrics {
    static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);
    &METRICS
}

impl Metrics {
    fn new() -> Self {
        fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
            let metric = M::default();
            registry.register(name, help, metric.clone());
            metric
        }
        fn add_times(registry: &mut Registry, name: &str, help: &str) -> Times {
            let times = Times::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.000_05, 2.0, 18))
            });
            registry.register(name, help, times.clone());
            times
        }
        let mut registry = Registry::with_prefix("plantail");
        let all = &mut registry;
        Self {
            turns: add(all, "turns", "Turns, by how they ended"),
            rounds: add(all, "rounds", "Upstream replies, hidden ones included"),
            fallbacks: add(all, "fallbacks", "Turns that went on without our tool"),
            steps_down: add(all, "steps_down", "Requests sent again with less of ours, by rung"),
            recognised: add(all, "recognised", "Turns, by how their session was recognised"),
            tokens: add(all, "tokens", "Tokens that were charged"),
            estimated_tokens: add(
                all,
                "estimated_tokens",
                "Prompt and completion tokens that were estimated",
            ),
            tool_tokens: add(all, "tool_tokens", "Tokens of our tool's definition"),
            plans: add(all, "plans", "Plans in the store, by state"),
            webhook_attempts: add(
                all,
                "webhook_attempts",
                "Attempts to send an event, by how they ended",
            ),
            dropped_log_lines: add(all, "dropped_log_lines", "Lines that the log could not take"),
            recited_tokens: add(all, "recited_tokens", "Tokens of new recitations"),
            added_latency: add_times(
                all,
                "added_latency_seconds",
                "Time that a turn spent in plantail",
            ),
            store_time: add_times(all, "store_seconds", "Time that a store operation took"),
            store_errors: add(all, "store_errors", "Store operations that failed"),
            errors: add(all, "errors", "Errors of our own, by code"),
            keeper_failures: add(
                all,
                "keeper_failures",
                "Turns in which a question of the keeper failed",
            ),
            connections: add(all, "connections", "Open client connections"),
            buffered_bytes: add(all, "buffered_bytes", "Bytes held against limits.buffered"),
            tasks: add(all, "tasks", "Live asynchronous tasks"),
            registry,
        }
    }

    pub fn turn(&self, report: &TurnReport) {
        let (api, billing) = (("api", report.api), report.billing);
        self.turns.get_or_create(&[api, ("outcome", report.outcome)]).inc();
        self.rounds.get_or_create(&[api]).inc_by(billing.rounds);
        self.fallbacks.get_or_create(&[api]).inc_by(report.fell_back.into());
        for rung in &report.steps_down {
            self.steps_down.get_or_create(&[api, ("rung", rung)]).inc();
        }
        self.recognised.get_or_create(&[("by", report.recognised_by)]).inc();
        self.added_latency.get_or_create(&[api]).observe(report.added_latency.as_secs_f64());
        self.tokens(billing);
    }

    pub fn tokens(&self, billing: Billing) {
        self.estimated_tokens.inc_by(billing.estimated_tokens);
        self.recited_tokens.inc_by(billing.recited_tokens);
        self.tool_tokens.inc_by(billing.tool_tokens);
        for (kind, count) in [
            ("prompt", billing.prompt_tokens),
            ("cached", billing.cached_tokens),
            ("completion", billing.completion_tokens),
        ] {
            self.tokens.get_or_create(&[("kind", kind)]).inc_by(count);
        }
    }

    pub fn store_operation(&self, operation: &'static str, took: Duration, worked: bool) {
        self.store_time.get_or_create(&[("operation", operation)]).observe(took.as_secs_f64());
        self.store_errors.inc_by((!worked).into());
    }

    pub fn error(&self, code: &'static str) {
        self.errors.get_or_create(&[("code", code)]).inc();
    }

    pub fn plans(&self, state: PlanState, count: u64) {
        self.plans.get_or_create(&[("state", state.name())]).set(count as i64);
    }

    pub fn webhook_attempt(&self, outcome: &'static str) {
        self.webhook_attempts.get_or_create(&[("outcome", outcome)]).inc();
    }

    /// With its content type: OpenMetrics for a scraper that accepts it, and else Prometheus's older format.
    pub fn render(&self, accept: &str) -> (&'static str, String) {
        self.tasks.set(tokio::runtime::Handle::current().metrics().num_alive_tasks() as i64);
        let mut out = String::new();
        // Writing to a string cannot fail.
        if accept.contains("application/openmetrics-text") {
            _ = text::encode(&mut out, &self.registry);
            return (OPEN_METRICS, out);
        }
        _ = prometheus_text::encode(&mut out, &self.registry);
        (prometheus_text::CONTENT_TYPE, out)
    }
}
