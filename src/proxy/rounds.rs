//! Plays a turn's rounds against the upstream, and makes the client's one reply of them.

use std::time::Duration;

use bytes::Buf;
use http::{HeaderValue, Method, Response, StatusCode, response::Parts};

use super::{
    Exchange, check_wait,
    downstream::Downstream,
    meter::{Asked, Meter},
    pump::Pump,
    relay, seed,
    stop::{Miss, Stop},
    whole_replies::WholeReplies,
};
use crate::{
    gateway::{Code, Problem, Route},
    session::{Billing, SessionId},
    store::Charge,
    transport::{
        body::{Body, Reservation},
        headers::retry_after,
        upstream::{ReplyReader, broken},
    },
    turn::{Attempt, Conclusion, Event, Round},
    wire::{
        Document, Ending, Failure, Link, Pieces, Purpose, Reply, Request, Setup, error_within,
        plan_display,
        responses::{conversation, stored::Additions},
    },
};

pub(super) struct Rounds<'r> {
    exchange: &'r Exchange,
    route: &'r Route,
    purpose: Purpose,
    client: &'r mut Downstream,
    wants_stream: bool,
    conversation: Option<String>,
    /// Of the latest round, if that was an error within a reply.
    refused_id: Option<String>,
    traceparent: Option<HeaderValue>,
    /// Of the latest round.
    setup: Setup,
    request_bytes: usize,
    whole_replies: WholeReplies,
    reservation: Reservation,
    /// Of the latest round, if that was streamed and has been spliced.
    pump: Option<Box<Pump<'r>>>,
    meter: Meter,
    /// Why the latest round failed. It is the client's answer if the turn tries no other.
    failure: Option<Stop>,
    is_abandoned: bool,
    waited_for_checks: Duration,
}

impl<'r> Rounds<'r> {
    pub fn new(
        exchange: &'r Exchange,
        route: &'r Route,
        purpose: Purpose,
        request: &Request<'_>,
        additions: Option<Additions>,
        traceparent: Option<HeaderValue>,
        client: &'r mut Downstream,
    ) -> Self {
        Self {
            exchange,
            route,
            purpose,
            client,
            wants_stream: request.streams,
            conversation: request
                .link
                .filter(|link| matches!(link, Link::Conversation(_)))
                .map(|link| link.id().into()),
            refused_id: None,
            traceparent,
            setup: Setup::default(),
            request_bytes: 0,
            whole_replies: WholeReplies::new(exchange.target.api.dialect(), additions),
            reservation: exchange.reserve(),
            pump: None,
            meter: Meter::new(Some(Asked::of(request.root))),
            failure: None,
            is_abandoned: false,
            waited_for_checks: Duration::ZERO,
        }
    }

    pub async fn play(&mut self, round: Round) -> Event {
        let may_mend = self.conversation.is_some() && self.meter.billing.rounds == 0;
        let sent = may_mend.then(|| round.body.clone());
        let mut outcome = self.attempt(round).await;
        if let (Some(sent), Err(Miss::Refused(refusal))) = (sent, &outcome)
            && refusal.status() == StatusCode::BAD_REQUEST
            && memchr::memmem::find(refusal.body(), b"call").is_some()
            && let Some(body) = Box::pin(self.mended(sent)).await
        {
            let round = Round { body, attempt: Attempt::Next, setup: self.setup.clone() };
            outcome = Box::pin(self.attempt(round)).await;
        }
        let (event, failure) = match outcome {
            Ok(reply) => return Event::Replied(reply),
            Err(Miss::Refused(response)) => {
                let event = Event::Refused {
                    status: response.status().as_u16(),
                    body: response.body().clone(),
                    retry_after: retry_after(response.headers())
                        .or_else(|| Failure::pause_asked_in(response.body())),
                };
                (event, Stop::Upstream(response))
            }
            Err(Miss::RefusedWithin(error, stop)) => {
                (Event::RefusedWithin { error, response_id: self.refused_id.take() }, stop)
            }
            Err(Miss::Unanswered(problem)) => (Event::Unanswered, Stop::Ours(problem)),
            Err(Miss::BrokeOff(reply, stop)) => (Event::BrokeOff(*reply), stop),
            Err(Miss::Final(Stop::Left)) => (Event::ClientLeft, Stop::Left),
            Err(Miss::Final(stop)) => (Event::Aborted, stop),
        };
        self.is_abandoned = matches!(failure, Stop::Left | Stop::Outrun);
        self.failure = Some(failure);
        event
    }

    /// The request to send in place of one that was refused because a turn was cut off in its conversation. Nothing
    /// is stored of such a turn, so only the upstream can tell.
    async fn mended(&mut self, refused: Pieces) -> Option<Pieces> {
        let is_segment = |id: &&str| {
            id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
        };
        let id = self.conversation.as_deref().filter(is_segment)?;
        let path = format!(
            "{}/conversations/{id}/items",
            self.exchange.target.path.strip_suffix("/responses")?
        );
        let page = self
            .client
            .during(relay::ask(self.exchange, self.route, Method::GET, &path))
            .await
            .ok()?
            .ok()?;
        let (request, page) =
            (Document::parse(refused.joined()).ok()?, Document::parse(page.into_body()).ok()?);
        conversation::mended(&request, &page, &self.setup).map(Pieces::from)
    }

    /// Fails the turn between two rounds or after the last, unless that has failed already.
    pub fn abort(&mut self, problem: Problem) -> Event {
        self.failure.get_or_insert(Stop::Ours(problem));
        Event::Aborted
    }

    pub async fn await_checks(&mut self, session: Option<SessionId>, items: &[String]) {
        let Some(session) = session else { return };
        let waited = &mut self.waited_for_checks;
        check_wait::wait(self.exchange, self.client, session, items, waited).await;
    }

    pub fn show_plan(&mut self, checklist: &str) -> Event {
        let framed = plan_display::frame(checklist);
        match &mut self.client.stream {
            Some(stream) => stream.splice(|splicer, out| splicer.say(&framed, out)),
            None => self.whole_replies.checklist = Some(framed),
        }
        Event::Ready
    }

    /// How the client's reply is to end.
    pub fn ending(&mut self, conclusion: Conclusion) -> Result<(), Stop> {
        match conclusion {
            Conclusion::Complete => Ok(()),
            Conclusion::Failed => Err(self.failure.take().unwrap_or(Stop::Left)),
            Conclusion::RoundLimit(rounds) => Err(Stop::Ours(Code::RoundLimit.because(format!(
                "the model only updated its plan for {rounds} rounds and gave no answer; retry, or send \
                 `x-plantail: off` to bypass plantail for this request"
            )))),
        }
    }

    /// There will be no more rounds. Sends all but the finish, and says what the turn has cost.
    pub fn close(&mut self, added: Billing, keepers_bill: Billing) -> Charge {
        if let Some(stream) = &mut self.client.stream {
            stream.offer();
        }
        // The upstream bills a prompt whether or not anyone waits for its answer.
        let was_abandoned = self.is_abandoned && self.request_bytes > 0;
        if was_abandoned && self.purpose != Purpose::Count && self.meter.billing.rounds == 0 {
            self.meter.add(&Reply::default(), self.request_bytes);
        }
        // We have added nothing to the bill of a request that no model has read.
        if self.meter.billing.turns > 0 {
            self.meter.billing += added;
        }
        self.meter.billing += keepers_bill;
        self.exchange.charge(self.route, self.meter.billing, &self.meter.response_ids)
    }

    pub async fn finish(&mut self, ending: Result<(), Stop>) {
        match ending {
            Ok(()) | Err(Stop::ErrorEvent) if self.client.stream.is_some() => {
                self.finish_stream().await
            }
            Ok(()) | Err(Stop::ErrorEvent) => self.respond_whole(),
            Err(Stop::Ours(problem)) => self.client.fail(problem).await,
            Err(Stop::Upstream(response)) => {
                self.client
                    .pass_on(response.map(|body| {
                        self.exchange
                            .seed
                            .hide_in(self.route.hide_key_in(body), self.exchange.target.api)
                    }))
                    .await
            }
            Err(Stop::Left | Stop::Outrun) => {}
        }
    }

    async fn attempt(&mut self, round: Round) -> Result<Reply, Miss> {
        self.failure = None;
        self.setup = round.setup;
        if self.client.has_left() {
            return Err(Miss::Final(Stop::Left));
        }
        self.request_bytes = round.body.remaining();
        self.lead_in(round.attempt).await?;
        let (head, mut reader) = self.send(round.body, round.attempt).await?;
        if !head.status.is_success() || self.purpose == Purpose::Count {
            // Only the latest refusal is kept, and once it is sent it is counted as any reply is.
            let limit = self.exchange.settings.config.limits.reply_body;
            let mut reservation = self.exchange.reserve();
            let body = self
                .client
                .during(reader.collect(limit, &mut reservation))
                .await?
                .map_err(Miss::Unanswered)?;
            return Err(Miss::Refused(Response::from_parts(head, body).into()));
        }
        let framing = self.exchange.target.framing();
        let sniffing = reader.is_stream(&head, framing, self.wants_stream);
        let is_stream = self.client.during(sniffing).await?.map_err(Miss::Unanswered)?;
        if self.exchange.seed.is_anothers() {
            self.client
                .during(Box::pin(seed::take(
                    self.exchange,
                    &head,
                    &mut reader,
                    is_stream,
                    &self.setup,
                )))
                .await??;
        }
        if is_stream && self.whole_replies.is_empty() {
            self.read_stream(head, reader).await
        } else if !is_stream && self.client.stream.is_none() {
            self.read_whole(head, reader).await
        } else {
            if !is_stream {
                self.refuse_plain_error(head, reader).await?;
            }
            Err(Miss::Unanswered(broken(&"it streamed one round and not another")))
        }
    }

    /// An upstream that fails before its first event may send the error as plain JSON, in a 200.
    async fn refuse_plain_error(&mut self, head: Parts, reader: ReplyReader) -> Result<(), Miss> {
        let (limit, mut reservation) =
            (self.exchange.settings.config.limits.reply_body, self.exchange.reserve());
        let body = self
            .client
            .during(reader.collect(limit, &mut reservation))
            .await?
            .map_err(Miss::Unanswered)?;
        let Ok(document) = Document::parse(body.clone()) else { return Ok(()) };
        match error_within(document.root(), &self.setup) {
            Some(error) => {
                Err(Miss::error_within(error, Response::from_parts(head, body), &self.setup))
            }
            None => Ok(()),
        }
    }

    async fn lead_in(&mut self, attempt: Attempt) -> Result<(), Miss> {
        if let Some(pump) = self.pump.take() {
            pump.drain();
            if let Some(stream) = &mut self.client.stream {
                stream.splice(|splicer, out| splicer.next_round(out));
            }
        }
        match attempt {
            Attempt::First | Attempt::Next => {}
            Attempt::Retry(pause) => self.client.during(tokio::time::sleep(pause)).await?,
            Attempt::StepDown(rung) => tracing::warn!(
                request_id = self.exchange.request_id(),
                rung = rung.name(),
                "the upstream refused the request; sending a fallback with less of ours in it"
            ),
        }
        Ok(())
    }

    async fn send(&mut self, body: Pieces, attempt: Attempt) -> Result<(Parts, ReplyReader), Miss> {
        let mut reservation = self.exchange.reserve();
        reservation.add(body.remaining())?;
        let mut request = self.exchange.rewritten(
            self.route,
            &self.exchange.target.path,
            body,
            self.traceparent.as_ref(),
        )?;
        // An upstream that honours this would answer a later round with the first one's reply.
        if attempt != Attempt::First {
            request.headers_mut().remove("idempotency-key");
        }
        let sending = Box::pin(self.exchange.send(request));
        let response = self.client.during(sending).await?.map_err(Miss::Unanswered)?;
        Ok(ReplyReader::open(response)?)
    }

    async fn read_whole(&mut self, head: Parts, reader: ReplyReader) -> Result<Reply, Miss> {
        let limit = self.exchange.settings.config.limits.reply_body;
        let collecting = reader.collect(limit, &mut self.reservation);
        let body = self.client.during(collecting).await?.map_err(Miss::before_output)?;
        if let Some(exchange) = self.exchange.receiver(self.route)
            && let Ok(document) = Document::parse(body.clone())
        {
            exchange.note_given(document.root());
        }
        let reply = self.whole_replies.add(head, body.clone(), &self.setup).inspect_err(|_| {
            let dialect = self.exchange.target.api.dialect();
            let refusal = Document::parse(body).ok();
            self.refused_id = refusal
                .and_then(|refusal| dialect.read_reply(refusal.root(), &self.setup).response_id);
        })?;
        self.meter.add(&reply, self.request_bytes);
        Ok(reply)
    }

    async fn read_stream(&mut self, head: Parts, reader: ReplyReader) -> Result<Reply, Miss> {
        let exchange = self.exchange;
        let limits = &exchange.settings.config.limits;
        let stream = self.client.stream_with(head, &self.setup, limits.client_idle_time);
        let mut pump =
            Box::new(Pump::new(reader, exchange.target.framing(), limits, exchange.reserve()));
        pump.receiver = exchange.receiver(self.route);
        let pumped = pump.run(stream).await;
        stream.send_head();
        let lost = match pumped {
            Ok(lost) if !pump.has_events() => {
                return Err(Miss::before_output(lost.unwrap_or_else(|| broken(&"it is empty"))));
            }
            Ok(lost) => lost,
            Err(stop) => {
                let (reply, _) =
                    stream.splice(|splicer, _| splicer.end_round(false, &mut Vec::new()));
                return Err(self.broke_off(reply, stop));
            }
        };
        let (reply, ending) = stream.splice(|splicer, out| splicer.end_round(lost.is_none(), out));
        if ending == Ending::Cut {
            return Err(self.broke_off(
                reply,
                lost.unwrap_or_else(|| broken(&"it ended before its last event")).into(),
            ));
        }
        let error = stream.splice(|splicer, _| splicer.error());
        let is_refusal =
            error.as_ref().is_some_and(|error| error.allows_another_round(&self.setup));
        self.pump = Some(pump);
        // A refusal before any work is not billed.
        if !is_refusal || reply.usage.output > 0 || !reply.parts.is_empty() {
            self.meter.add(&reply, self.request_bytes);
        }
        let Some(error) = error else { return Ok(reply) };
        let stop = Stop::ErrorEvent.hiding_our_tool(&error.body, &self.setup);
        Err(if is_refusal {
            self.refused_id = reply.response_id;
            Miss::RefusedWithin(error.body, stop)
        } else {
            Miss::BrokeOff(reply.into(), stop)
        })
    }

    fn broke_off(&mut self, reply: Reply, stop: Stop) -> Miss {
        self.meter.add_part(&reply, self.request_bytes);
        Miss::BrokeOff(reply.into(), stop)
    }

    async fn finish_stream(&mut self) {
        let Some(stream) = &mut self.client.stream else { return };
        stream.splice(|splicer, out| splicer.finish(out));
        if let Some(mut pump) = self.pump.take() {
            pump.relay_end_marker(stream).await;
            pump.drain();
        }
        stream.end().await;
    }

    fn respond_whole(&mut self) {
        if let Some(response) = self.whole_replies.merge(&self.setup) {
            self.client.respond(response.map(Body::from));
        }
    }
}
