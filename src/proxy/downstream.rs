//! The client's end of a turn. It gets one reply: a whole one, or a stream that the rounds are spliced into.

use std::{pin::Pin, time::Duration};

use bytes::Bytes;
use http::{HeaderValue, Response, response::Parts};
use tokio::{
    sync::oneshot,
    time::{Instant, Sleep},
};

use crate::{
    gateway::Problem,
    session::SessionId,
    transport::body::{Body, BodyWriter, Left},
    wire::{Api, Encoder, Failure, Framing, Setup, Splicer, StreamEvent},
};

/// Well inside any client's idle timer.
const KEEP_ALIVE: Duration = Duration::from_secs(5);
/// `@google/genai` reads a bare error only if it comes in a read of its own. Else it raises one that has no cause.
const PAUSE_BEFORE_BARE_ERROR: Duration = Duration::from_millis(100);

type HeadSender = oneshot::Sender<Response<Body>>;

pub(super) struct Downstream {
    api: Api,
    framing: Framing,
    pub session: Option<SessionId>,
    /// Until the reply's head is sent.
    head: Option<HeadSender>,
    pub stream: Option<Stream>,
}

pub(super) struct Stream {
    splicer: Box<dyn Splicer>,
    encoder: Encoder,
    /// What the splicer has just given. Kept only for its allocation.
    events: Vec<StreamEvent>,
    unsent: Vec<u8>,
    /// It ends the stream.
    bare_error: Option<StreamEvent>,
    /// It is kept until the first wait, so that the events that came with it share its write.
    head: Option<(HeadSender, Box<Response<Body>>)>,
    writer: BodyWriter,
    keep_alive: Pin<Box<Sleep>>,
}

impl Downstream {
    pub fn new(api: Api, framing: Framing) -> (Self, oneshot::Receiver<Response<Body>>) {
        let (head, reply) = oneshot::channel();
        (Self { api, framing, session: None, head: Some(head), stream: None }, reply)
    }

    pub fn respond(&mut self, response: Response<Body>) {
        self.head.take().map(|head| head.send(self.labelled(response)));
    }

    fn labelled(&self, mut response: Response<Body>) -> Response<Body> {
        let session =
            self.session.and_then(|session| HeaderValue::try_from(session.to_string()).ok());
        if let Some(session) = session {
            response.headers_mut().insert("x-plantail-session", session);
        }
        response
    }

    /// The stream, which is opened with `head` if this is its first round.
    pub fn stream_with(&mut self, head: Parts, setup: &Setup, patience: Duration) -> &mut Stream {
        let stream = self.stream.take().unwrap_or_else(|| {
            let (writer, body) = Body::written(patience);
            let response = Box::new(self.labelled(Response::from_parts(head, body)));
            let keep_alive = Box::pin(tokio::time::sleep(KEEP_ALIVE));
            Stream {
                splicer: self.api.dialect().splicer(setup.clone()),
                encoder: self.framing.encoder(),
                events: Vec::new(),
                unsent: Vec::new(),
                bare_error: None,
                head: self.head.take().map(|client| (client, response)),
                writer,
                keep_alive,
            }
        });
        self.stream.insert(stream)
    }

    /// Waits for `work`, unless the client leaves first. `work` is then dropped, which cancels an upstream call.
    pub async fn during<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Left> {
        match (&mut self.stream, &mut self.head) {
            (Some(stream), _) => stream.during(work).await,
            (None, Some(head)) => tokio::select! {
                biased;
                done = work => Ok(done),
                () = head.closed() => Err(Left),
            },
            (None, None) => Err(Left),
        }
    }

    /// Whether it has left before its reply began.
    pub fn has_left(&self) -> bool {
        self.head.as_ref().is_some_and(|head| head.is_closed())
    }

    pub async fn fail(&mut self, problem: Problem) {
        match &mut self.stream {
            Some(stream) => stream.fail(&problem.into_failure()).await,
            None => self.respond(problem.into_response(self.api).map(Body::from)),
        }
    }

    /// Passes on the upstream's error, as an event if it is too late for a status.
    pub async fn pass_on(&mut self, refusal: Response<Bytes>) {
        match &mut self.stream {
            Some(stream) => {
                stream
                    .fail(&Failure::from_upstream(refusal.status().as_u16(), refusal.into_body()))
                    .await
            }
            None => self.respond(refusal.map(Body::from)),
        }
    }
}

impl Stream {
    /// Has the splicer take a step, and frames the events that it gives for the client.
    pub fn splice<T>(
        &mut self,
        step: impl FnOnce(&mut dyn Splicer, &mut Vec<StreamEvent>) -> T,
    ) -> T {
        let result = step(&mut *self.splicer, &mut self.events);
        for event in self.events.drain(..) {
            if event.is_bare() {
                self.bare_error = Some(event);
            } else {
                self.encoder.write(&event, &mut self.unsent);
            }
        }
        result
    }

    /// Has our own events framed as this one of the upstream's is.
    pub fn imitate(&mut self, event: &StreamEvent) {
        self.encoder.imitate(event);
    }

    pub fn unsent_bytes(&self) -> usize {
        self.unsent.len()
    }

    /// Roughly what the splicer keeps of this round.
    pub fn retained_bytes(&self) -> usize {
        self.splicer.retained()
    }

    /// Sends what is waiting, then keeps the client's idle timer from running out.
    pub async fn during<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Left> {
        let mut work = std::pin::pin!(work);
        loop {
            self.flush().await?;
            tokio::select! {
                biased;
                done = &mut work => return Ok(done),
                left = self.writer.left() => return Err(left),
                () = &mut self.keep_alive => self.keep_alive_if_due(),
            }
        }
    }

    pub fn keep_alive_if_due(&mut self) {
        if self.keep_alive.is_elapsed() {
            self.splice(|splicer, out| splicer.keep_alive(out));
            self.keep_alive.as_mut().reset(Instant::now() + KEEP_ALIVE);
        }
    }

    /// Sends what is waiting if the client is ready for it, so that a commit holds back only the finish.
    pub fn offer(&mut self) {
        if !self.unsent.is_empty() {
            self.writer.offer(&mut self.unsent);
        }
    }

    pub fn send_head(&mut self) {
        self.head.take().map(|(client, response)| client.send(*response));
    }

    async fn flush(&mut self) -> Result<(), Left> {
        self.send_head();
        if !self.unsent.is_empty() {
            self.keep_alive.as_mut().reset(Instant::now() + KEEP_ALIVE);
            self.writer.write(std::mem::take(&mut self.unsent)).await?;
        }
        Ok(())
    }

    /// Sends what is waiting, and ends the body.
    pub async fn end(&mut self) {
        self.send_head();
        if let Some(error) = self.bare_error.take() {
            _ = self.flush().await;
            tokio::time::sleep(PAUSE_BEFORE_BARE_ERROR).await;
            self.encoder.write(&error, &mut self.unsent);
        }
        self.encoder.end(&mut self.unsent);
        _ = self.writer.end(std::mem::take(&mut self.unsent)).await;
    }

    async fn fail(&mut self, failure: &Failure) {
        self.splice(|splicer, out| splicer.fail(failure, out));
        self.end().await;
    }
}

#[cfg(test)]
mod tests {
    use http_body_util::BodyExt;

    use super::*;

    /// What a client gets while the upstream is silent for `seconds`, in the first round or after a hidden one.
    async fn received_during_silence(seconds: u64, is_later_round: bool) -> String {
        let (mut client, response) = Downstream::new(Api::Messages, Framing::Sse);
        let (head, ()) = Response::new(()).into_parts();
        let stream = client.stream_with(head, &Setup::default(), Duration::from_secs(60));
        if is_later_round {
            stream.splice(|splicer, out| splicer.next_round(out));
        }
        let wait = async {
            stream.during(tokio::time::sleep(Duration::from_secs(seconds))).await.unwrap();
            stream.end().await;
        };
        let read =
            async { response.await.unwrap().into_body().collect().await.unwrap().to_bytes() };
        let ((), received) = tokio::join!(wait, read);
        String::from_utf8(received.into()).unwrap()
    }

    #[tokio::test(start_paused = true)]
    async fn hidden_work_gets_a_keep_alive_every_five_seconds() {
        let ping = "event: ping\ndata: {\"type\":\"ping\"}\n\n";
        assert_eq!(received_during_silence(4, true).await, "");
        assert_eq!(received_during_silence(16, true).await, ping.repeat(3));
    }

    #[tokio::test(start_paused = true)]
    async fn a_stream_that_we_have_not_changed_gets_none() {
        assert_eq!(received_during_silence(16, false).await, "");
    }
}
