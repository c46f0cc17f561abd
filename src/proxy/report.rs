//! A request's line in the log, its metrics and its span.

use std::time::Duration;

use http::HeaderValue;

use super::{Exchange, stop::Stop};
use crate::{
    gateway::Route,
    recognise::Start,
    session::{Billing, Clue, Rung, SessionId},
    telemetry::{Span, Subject, TurnReport, metrics},
    turn::Turn,
    wire::Purpose,
};

pub(super) struct Report<'r> {
    exchange: &'r Exchange,
    route: &'r Route,
    purpose: Purpose,
    session: Option<SessionId>,
    clue: Clue,
    is_side: bool,
    span: Option<Span>,
    added_latency: Duration,
}

impl<'r> Report<'r> {
    pub fn begin(
        exchange: &'r Exchange,
        route: &'r Route,
        purpose: Purpose,
        start: &Start<'_>,
        session: Option<SessionId>,
    ) -> Self {
        Self {
            exchange,
            route,
            purpose,
            session,
            clue: start.clue,
            is_side: start.is_side,
            span: exchange
                .proxy
                .tracer
                .as_ref()
                .and_then(|tracer| tracer.start(&exchange.request.headers)),
            added_latency: Duration::ZERO,
        }
    }

    /// The header that makes the upstream's spans children of ours.
    pub fn traceparent(&self) -> Option<HeaderValue> {
        self.span.as_ref()?.traceparent().try_into().ok()
    }

    pub fn add_latency(&mut self, time: Duration) {
        self.added_latency += time;
    }

    pub fn finish(self, turn: &Turn<'_>, billing: Billing, ending: &Result<(), Stop>) {
        if self.purpose == Purpose::Count {
            return;
        }
        let (verdict, status, error) = match ending {
            Ok(()) => ("ok", None, None),
            Err(Stop::Left) => ("client_left", None, None),
            Err(Stop::Outrun) => ("failed", None, None),
            Err(Stop::Ours(problem)) => ("failed", None, Some(tracing::field::display(problem))),
            Err(Stop::Upstream(response)) => {
                ("upstream_error", Some(response.status().as_u16()), None)
            }
            Err(Stop::ErrorEvent) => ("upstream_error", None, None),
        };
        let (rung, steps_down) = turn.rungs();
        let report = TurnReport {
            api: self.exchange.target.api.name(),
            outcome: verdict,
            recognised_by: self.clue.name(),
            fell_back: steps_down.iter().any(|rung| !rung.has_tool()),
            steps_down: steps_down.iter().map(|rung| rung.name()).collect(),
            billing,
            added_latency: self.added_latency,
        };
        let session = self.session.map(|session| session.to_string()).unwrap_or_default();
        let request_id = self.exchange.request_id();
        tracing::info!(
            session = %session,
            api = report.api,
            model = self.exchange.model,
            outcome = verdict,
            status,
            error,
            recognised_by = report.recognised_by,
            side = self.is_side.then_some(true),
            recited = turn.has_recited(),
            fallback = report.fell_back.then_some(true),
            rung = (rung != Rung::Full).then(|| rung.name()),
            rounds = billing.rounds,
            prompt_tokens = billing.prompt_tokens,
            completion_tokens = billing.completion_tokens,
            estimated_tokens = estimated(billing),
            ms = self.exchange.started.elapsed().as_millis() as u64,
            key = self.exchange.caller.key_id(),
            request_id,
            "turn"
        );
        metrics().turn(&report);
        if let Some(span) = self.span {
            let subject = Subject {
                api: self.exchange.target.api,
                model: self.exchange.model.as_deref(),
                upstream: &self.route.url,
                session: &session,
                request_id,
            };
            span.finish(&report, &subject);
        }
    }
}

/// For a request that was not a turn, and was charged.
pub(super) fn untouched(exchange: &Exchange, billing: Billing) {
    tracing::info!(
        api = exchange.target.api.name(),
        model = exchange.model,
        prompt_tokens = billing.prompt_tokens,
        completion_tokens = billing.completion_tokens,
        estimated_tokens = estimated(billing),
        key = exchange.caller.key_id(),
        request_id = exchange.request_id(),
        "charged"
    );
    metrics().tokens(billing);
}

fn estimated(billing: Billing) -> Option<u64> {
    Some(billing.estimated_tokens).filter(|tokens| *tokens > 0)
}
