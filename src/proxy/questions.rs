//! Puts the keeper's questions to the upstream. Whatever comes of them, the turn goes on.

use std::time::Duration;

use bytes::Bytes;
use bytesize::ByteSize;
use http::HeaderValue;
use tokio::time::{Instant, timeout_at};

use super::{Exchange, downstream::Downstream, meter::Meter};
use crate::{
    gateway::{Problem, Route},
    session::Billing,
    telemetry::metrics,
    transport::{
        headers::retry_after,
        upstream::{ReplyReader, broken},
    },
    turn::{Answer, Input, Inquiry, Turn},
    wire::{Pieces, Question, Reply},
};

/// An answer is a few lines of JSON, but may come with reasoning, and as an event for each token.
const MAX_ANSWER: ByteSize = ByteSize::mib(4);

pub(super) struct Questions<'r> {
    pub exchange: &'r Exchange,
    pub route: &'r Route,
    pub traceparent: Option<HeaderValue>,
}

impl Questions<'_> {
    /// Gives the turn that follows the keeper's questions, and what they cost.
    pub async fn before_turn<'r>(
        &self,
        input: Input<'r>,
        client: &mut Downstream,
    ) -> (Turn<'r>, Billing) {
        let deadline = Instant::now() + self.exchange.settings.config.limits.keeper_time;
        let mut inquiry = Inquiry::new(input);
        let mut meter = Meter::new(None);
        while let Some(question) = inquiry.question() {
            let bytes = question.len();
            let asking = self.ask(question, inquiry.take_pause());
            let waited = client.during(timeout_at(deadline, asking)).await;
            let answer = waited.ok().and_then(Result::ok).unwrap_or(Answer::Late);
            match &answer {
                Answer::Given(reply) => meter.add(reply, bytes),
                // The upstream bills a prompt whether or not anyone waits for its answer.
                Answer::Late => meter.add(&Reply::default(), bytes),
                Answer::Declined { .. } | Answer::Broken(_) => {}
            }
            if let Err(cause) = inquiry.hear(answer) {
                metrics().keeper_failures.inc();
                let request_id = self.exchange.request_id();
                tracing::warn!(
                    request_id,
                    cause,
                    "the keeper's question failed; the turn goes on without it"
                );
            }
        }
        (inquiry.into_turn(), Billing { turns: 0, ..meter.billing })
    }

    async fn ask(&self, question: String, pause: Duration) -> Answer {
        if !pause.is_zero() {
            tokio::time::sleep(pause).await;
        }
        self.try_to_ask(question)
            .await
            .unwrap_or_else(|problem| Answer::Broken(problem.to_string()))
    }

    async fn try_to_ask(&self, question: String) -> Result<Answer, Problem> {
        let exchange = self.exchange;
        let mut body = Pieces::default();
        body.push(Bytes::from(question));
        let mut request = exchange.rewritten(
            self.route,
            &exchange.target.unstreamed_path(),
            body,
            self.traceparent.as_ref(),
        )?;
        // The key is for the client's own request.
        request.headers_mut().remove("idempotency-key");
        let (head, reader) = ReplyReader::open(exchange.send(request).await?)?;
        let body = reader.collect(MAX_ANSWER, &mut exchange.reserve()).await?;
        if !head.status.is_success() {
            let (status, retry_after) = (head.status.as_u16(), retry_after(&head.headers));
            return Ok(Answer::Declined { status, error: body, retry_after });
        }
        let reply = Question::reply_in(exchange.target.api, body)
            .ok_or_else(|| broken(&"it is neither JSON nor a whole stream"))?;
        Ok(Answer::Given(Box::new(reply)))
    }
}
