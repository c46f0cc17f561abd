//! Drives a turn: round after round, a commit, and the end of the client's reply.

use std::time::{Duration, Instant};

use bytes::{Buf, Bytes};
use http::{Response, response::Parts};

use super::{
    Exchange,
    body::{Body, Left, Reservation},
    downstream::Downstream,
    endpoint::Purpose,
    journal::Journal,
    meter::Meter,
    stored,
};
use crate::{
    gateway::{Code, Problem, Route},
    telemetry::{Span, TurnReport, metrics},
    turn::{Next, Turn},
    wire::{Document, Edits, Ending, Said, shown},
};

pub(super) struct Driver<'r> {
    pub exchange: &'r Exchange,
    pub route: &'r Route,
    pub purpose: Purpose,
    pub turn: Turn<'r>,
    pub client: &'r mut Downstream,
    /// The rounds that were not streamed, and the head of the last.
    pub replies: Vec<Document>,
    pub head: Option<Parts>,
    pub held: Reservation,
    pub meter: Meter,
    pub span: Option<Span>,
    journal: Journal<'r>,
    /// For `show_plan` in a reply that is not streamed.
    checklist: Option<String>,
    added_latency: Duration,
}

/// Why a turn ends without a complete reply.
pub(super) enum Stop {
    Left,
    Ours(Problem),
    /// The upstream's answer goes to the client as it is.
    Upstream(Box<Response<Bytes>>),
    /// The upstream ended its stream with an error event of its own.
    ErrorEvent,
}

impl<'r> Driver<'r> {
    pub fn new(
        exchange: &'r Exchange,
        route: &'r Route,
        purpose: Purpose,
        turn: Turn<'r>,
        journal: Journal<'r>,
        client: &'r mut Downstream,
        started: Instant,
    ) -> Self {
        Self {
            exchange,
            route,
            purpose,
            meter: Meter::for_choices(turn.setup().choices),
            turn,
            client,
            replies: Vec::new(),
            head: None,
            held: exchange.reserve(),
            span: exchange.proxy.tracer.as_ref().and_then(|tracer| tracer.start(&exchange.request.headers)),
            journal,
            checklist: None,
            added_latency: started.elapsed(),
        }
    }

    pub async fn run(&mut self) {
        let played = self.play().await;
        let committing = Instant::now();
        let committed = Box::pin(self.commit(&played)).await;
        self.added_latency += committing.elapsed();
        let ending = played.and(committed.map_err(Stop::Ours));
        self.report(&ending);
        match ending {
            Ok(()) | Err(Stop::ErrorEvent) => self.finish().await,
            Err(Stop::Ours(problem)) => self.client.fail(problem).await,
            Err(Stop::Upstream(response)) => self.client.pass_on(*response).await,
            Err(Stop::Left) => {}
        }
    }

    async fn play(&mut self) -> Result<(), Stop> {
        loop {
            let (said, ending) = self.round().await?;
            if ending == Ending::Failed || self.purpose == Purpose::Compact {
                // A compacted history may repeat old calls of ours, which must not run again.
                self.turn.heard_in_part(said);
                return if ending == Ending::Failed { Err(Stop::ErrorEvent) } else { Ok(()) };
            }
            self.journal.look_for_edit(&mut self.turn, &said).await;
            let next = self.turn.heard(said);
            self.show_plan();
            match next {
                Next::Finish => return Ok(()),
                Next::Fail(message) => return Err(Code::RoundLimit.because(message).into()),
                Next::Round => self.journal.save_revisions(&mut self.turn).await,
            }
            if let Some(stream) = &mut self.client.stream {
                stream.splicer.next_round(&mut stream.out);
            }
        }
    }

    /// A turn that the upstream never answered leaves nothing, unless the client gave up on a context that we had changed.
    async fn commit(&mut self, played: &Result<(), Stop>) -> Result<(), Problem> {
        if let Some(stream) = &mut self.client.stream {
            stream.offer();
        }
        let leaves_record =
            !self.turn.is_first_round() || (matches!(played, Err(Stop::Left)) && self.turn.recited());
        let committed =
            if leaves_record { self.journal.commit(&mut self.turn, played.is_ok()).await } else { Ok(()) };
        // The upstream bills a prompt whether or not anyone waits for its answer.
        if matches!(played, Err(Stop::Left))
            && self.purpose != Purpose::Count
            && self.meter.billing.rounds == 0
        {
            self.meter.add(&Said::default(), self.turn.body().remaining());
        }
        self.exchange.account(self.route, self.meter.billing, &self.meter.response_ids).await;
        committed
    }

    fn show_plan(&mut self) {
        let Some(checklist) =
            self.exchange.settings.config.tool.show_plan.then(|| self.turn.take_checklist()).flatten()
        else {
            return;
        };
        match &mut self.client.stream {
            Some(stream) => stream.splicer.say(&shown::frame(&checklist), &mut stream.out),
            None => self.checklist = Some(shown::frame(&checklist)),
        }
    }

    async fn finish(&mut self) {
        if let Some(stream) = &mut self.client.stream {
            return stream.finish().await;
        }
        let (Some(head), Some((last, earlier))) = (self.head.take(), self.replies.split_last()) else {
            return;
        };
        let dialect = self.exchange.api.dialect();
        let mut body = match self.purpose {
            Purpose::Compact => stored::additions(self.turn.branch()).remove_from(last),
            _ => dialect.merge_replies(earlier, last, &self.turn.setup()),
        };
        if let Some(checklist) = &self.checklist
            && let Ok(merged) = Document::parse(body.clone())
        {
            let mut edits = Edits::default();
            dialect.add_text(merged.root(), checklist, &mut edits);
            body = edits.apply(merged.bytes());
        }
        self.client.respond(Response::from_parts(head, Body::from(body)));
    }

    fn report(&mut self, ending: &Result<(), Stop>) {
        let (outcome, status, error) = match ending {
            _ if self.purpose == Purpose::Count => return,
            Ok(()) => ("ok", None, None),
            Err(Stop::Left) => ("client_left", None, None),
            Err(Stop::Ours(problem)) => ("failed", None, Some(tracing::field::display(problem))),
            Err(Stop::Upstream(response)) => ("upstream_error", Some(response.status().as_u16()), None),
            Err(Stop::ErrorEvent) => ("upstream_error", None, None),
        };
        let report = TurnReport {
            api: self.exchange.api.name(),
            outcome,
            recognised_by: self.journal.clue.name(),
            fell_back: self.turn.fell_back(),
            billing: self.turn.billing,
            added_latency: self.added_latency,
        };
        let session = self.journal.session().map(|session| session.to_string()).unwrap_or_default();
        let request_id = self.exchange.request_id();
        tracing::info!(
            session = %session,
            api = report.api,
            outcome,
            status,
            error,
            recognised_by = report.recognised_by,
            side = self.journal.side.map(|_| true),
            recited = self.turn.recited(),
            fallback = report.fell_back.then_some(true),
            rounds = report.billing.rounds,
            prompt_tokens = report.billing.prompt_tokens,
            completion_tokens = report.billing.completion_tokens,
            ms = self.exchange.started.elapsed().as_millis() as u64,
            key = self.exchange.caller.key_id(),
            request_id,
            "turn"
        );
        metrics().turn(&report);
        if let Some(span) = self.span.take() {
            span.finish(&report, &session, request_id);
        }
    }
}

impl From<Left> for Stop {
    fn from(Left: Left) -> Self {
        Self::Left
    }
}

impl From<Problem> for Stop {
    fn from(problem: Problem) -> Self {
        Self::Ours(problem)
    }
}
