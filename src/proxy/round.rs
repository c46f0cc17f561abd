//! One round: sends it, again or as the fallback if the turn says so, and reads the reply.

use std::task::Poll;

use bytes::{Buf, Bytes};
use http::{HeaderValue, Response, response::Parts};

use super::{
    body::Reservation,
    downstream::Stream,
    drive::{Driver, Stop},
    endpoint::Purpose,
    exchange::{ask_for_plain_reply, remove_body_headers},
    upstream::{Reader, Upload, broken, check_size},
};
use crate::{
    config::Limits,
    gateway::{Code, Problem},
    plan::tool,
    turn::Recovery,
    wire::{Document, Ending, Flow, Said, sse::Decoder},
};

/// Events that have already arrived go to the client in one write, up to this size.
const MAX_WRITE_BYTES: usize = 32 * 1024;

/// How an attempt at a round came to nothing.
enum Miss {
    Refused(Box<Response<Bytes>>),
    /// Nothing of it has reached the client.
    Unanswered(Problem),
    Final(Stop),
}

impl Driver<'_> {
    pub(super) async fn round(&mut self) -> Result<(Said, Ending), Stop> {
        loop {
            let (recovery, stop) = match self.attempt().await {
                Ok(heard) => return Ok(heard),
                Err(Miss::Final(stop)) => return Err(stop),
                Err(Miss::Unanswered(problem)) => (self.turn.unanswered(), Stop::Ours(problem)),
                Err(Miss::Refused(reply)) => {
                    (self.turn.refused(reply.status().as_u16(), reply.body()), Stop::Upstream(reply))
                }
            };
            match recovery {
                Recovery::GiveUp => return Err(stop),
                Recovery::Retry(pause) => self.client.during(tokio::time::sleep(pause)).await?,
                Recovery::Fallback => tracing::warn!(
                    request_id = self.exchange.request_id(),
                    "the upstream refused the request; sending the fallback, which has only the recitation added"
                ),
            }
        }
    }

    async fn attempt(&mut self) -> Result<(Said, Ending), Miss> {
        let (exchange, body) = (self.exchange, self.turn.body());
        let (limits, request_bytes, mut held) =
            (&exchange.settings.config.limits, body.remaining(), exchange.reserve());
        held.add(request_bytes)?;
        let mut request = exchange.forwarded(self.route, Upload::Rewritten(body))?;
        remove_body_headers(request.headers_mut());
        ask_for_plain_reply(&mut request);
        if let Some(Ok(parent)) = self.span.as_ref().map(|span| HeaderValue::try_from(span.traceparent())) {
            request.headers_mut().insert("traceparent", parent);
        }
        // An upstream that honours this would answer a later round with the first one's reply.
        if !self.turn.is_first_round() || self.turn.fell_back() {
            request.headers_mut().remove("idempotency-key");
        }

        let (head, mut reader) = Reader::open(
            self.client.during(Box::pin(exchange.send(request))).await?.map_err(Miss::Unanswered)?,
        )?;
        drop(held);
        if !head.status.is_success() || self.purpose == Purpose::Count {
            let body = self
                .client
                .during(reader.collect(limits.reply_body, &mut self.held))
                .await?
                .map_err(Miss::Unanswered)?;
            return Err(Miss::Refused(Response::from_parts(head, self.route.hide_key_in(body)).into()));
        }
        let is_stream = self
            .client
            .during(reader.is_event_stream(&head, self.turn.streams()))
            .await?
            .map_err(Miss::Unanswered)?;
        let (said, ending) = match (is_stream, self.client.stream.is_some()) {
            (true, _) if self.replies.is_empty() => self.hear_stream(head, reader, request_bytes).await?,
            (false, false) => (self.hear_whole(head, reader).await?, Ending::Complete),
            _ => return Err(Miss::Unanswered(broken(&"it streamed one round and not another"))),
        };
        self.meter.add(&said, request_bytes);
        Ok((said, ending))
    }

    async fn hear_whole(&mut self, head: Parts, reader: Reader) -> Result<Said, Miss> {
        let limit = self.exchange.settings.config.limits.reply_body;
        let body =
            self.client.during(reader.collect(limit, &mut self.held)).await?.map_err(Miss::before_output)?;
        let setup = self.turn.setup();
        let may_leak = || setup.hides_calls && memchr::memmem::find(&body, tool::NAME.as_bytes()).is_some();
        let reply = match Document::parse(body.clone()) {
            Ok(reply) => reply,
            Err(error) if !self.turn.is_first_round() || may_leak() => {
                return Err(broken(&error).into());
            }
            // The client makes of it what it would have without us.
            Err(_) => return Err(Miss::Final(Stop::Upstream(Response::from_parts(head, body).into()))),
        };
        let said = self.exchange.api.dialect().read_reply(reply.root(), &setup);
        self.replies.push(reply);
        self.head = Some(head);
        Ok(said)
    }

    async fn hear_stream(
        &mut self,
        head: Parts,
        mut reader: Reader,
        request_bytes: usize,
    ) -> Result<(Said, Ending), Miss> {
        let limits = &self.exchange.settings.config.limits;
        let stream = self.client.stream_with(head, self.turn.setup(), limits.client_idle_time);
        let mut pump = Pump {
            decoder: Decoder::new(limits.sse_event.0 as usize),
            events: 0,
            held: self.exchange.reserve(),
            limits,
        };
        let stop = match pump.run(&mut reader, stream).await {
            Ok(cut) if pump.events == 0 => {
                return Err(Miss::before_output(cut.unwrap_or_else(|| broken(&"it is empty"))));
            }
            Ok(cut) => match stream.splicer.end_round(&mut stream.out) {
                (said, Ending::Cut) => {
                    (said, cut.unwrap_or_else(|| broken(&"it ended before its last event")).into())
                }
                heard => {
                    reader.drain();
                    return Ok(heard);
                }
            },
            Err(stop) => (stream.splicer.end_round(&mut Vec::new()).0, stop),
        };
        let (said, stop) = stop;
        self.meter.add_part(&said, request_bytes);
        self.turn.heard_in_part(said);
        Err(Miss::Final(stop))
    }
}

/// Moves one round's events from the upstream, through the splicer, to the client.
struct Pump<'l> {
    decoder: Decoder,
    events: usize,
    held: Reservation,
    limits: &'l Limits,
}

impl Pump<'_> {
    /// Gives the reason if the connection failed. Whether the round had finished by then is for the splicer to say.
    async fn run(&mut self, reader: &mut Reader, stream: &mut Stream) -> Result<Option<Problem>, Stop> {
        loop {
            let next =
                match if stream.out.len() < MAX_WRITE_BYTES { already_arrived(reader).await } else { None } {
                    Some(next) => next,
                    None => stream.during(reader.next()).await?,
                };
            match next {
                Ok(Some(chunk)) if self.feed(&chunk, stream)? == Flow::RoundOver => return Ok(None),
                Ok(Some(_)) => stream.keep_alive_if_due(),
                Ok(None) => {
                    if let Some(event) = self.decoder.last_event() {
                        self.events += 1;
                        stream.splicer.event(event, &mut stream.out).map_err(|fault| broken(&fault))?;
                    }
                    return Ok(None);
                }
                Err(cut) => return Ok(Some(cut)),
            }
        }
    }

    fn feed(&mut self, chunk: &[u8], stream: &mut Stream) -> Result<Flow, Problem> {
        self.decoder.push(chunk);
        while let Some(event) =
            self.decoder.next_event().map_err(|error| Code::ReplyTooLarge.because(error.to_string()))?
        {
            self.events += 1;
            if stream.splicer.event(event, &mut stream.out).map_err(|fault| broken(&fault))?
                == Flow::RoundOver
            {
                return Ok(Flow::RoundOver);
            }
        }
        check_size(stream.splicer.retained(), self.limits.reply_body)?;
        self.held.grow_to(stream.splicer.retained() + self.decoder.buffered())?;
        Ok(Flow::More)
    }
}

/// The next chunk, if it takes no waiting. The connection's task hands over one chunk at a time, so it gets one turn to run.
async fn already_arrived(reader: &mut Reader) -> Option<Result<Option<Bytes>, Problem>> {
    let (mut next, mut has_yielded) = (std::pin::pin!(reader.next()), false);
    std::future::poll_fn(|context| match next.as_mut().poll(context) {
        Poll::Ready(next) => Poll::Ready(Some(next)),
        Poll::Pending if std::mem::replace(&mut has_yielded, true) => Poll::Ready(None),
        Poll::Pending => {
            context.waker().wake_by_ref();
            Poll::Pending
        }
    })
    .await
}

impl Miss {
    /// Only a failure of the connection is worth another attempt.
    fn before_output(problem: Problem) -> Self {
        if problem.code == Code::UpstreamBroken { Self::Unanswered(problem) } else { problem.into() }
    }
}

impl<T: Into<Stop>> From<T> for Miss {
    fn from(stop: T) -> Self {
        Self::Final(stop.into())
    }
}
