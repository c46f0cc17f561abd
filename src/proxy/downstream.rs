//! The client's end of a turn. It gets one reply: a whole one, or a stream that the rounds are spliced into.

use std::{pin::Pin, time::Duration};

use bytes::Bytes;
use http::{HeaderValue, Response, response::Parts};
use tokio::{
    sync::oneshot,
    time::{Instant, Sleep},
};

use super::body::{Body, Left, Writer};
use crate::{
    gateway::Problem,
    session::SessionId,
    wire::{Api, Failure, Setup, Splicer},
};

/// Well inside any client's idle timer.
const KEEP_ALIVE: Duration = Duration::from_secs(5);

pub(super) struct Downstream {
    api: Api,
    pub session: Option<SessionId>,
    /// Until the reply's head is sent.
    head: Option<oneshot::Sender<Response<Body>>>,
    pub stream: Option<Stream>,
}

pub(super) struct Stream {
    pub splicer: Box<dyn Splicer>,
    /// Events that have not been sent yet.
    pub out: Vec<u8>,
    writer: Writer,
    keep_alive: Pin<Box<Sleep>>,
}

impl Downstream {
    pub fn new(api: Api) -> (Self, oneshot::Receiver<Response<Body>>) {
        let (head, reply) = oneshot::channel();
        (Self { api, session: None, head: Some(head), stream: None }, reply)
    }

    pub fn respond(&mut self, mut response: Response<Body>) {
        let session = self.session.and_then(|session| HeaderValue::try_from(session.to_string()).ok());
        if let Some(session) = session {
            response.headers_mut().insert("x-plantail-session", session);
        }
        self.head.take().map(|head| head.send(response));
    }

    /// The stream, which is opened with `head` if this is its first round.
    pub fn stream_with(&mut self, head: Parts, setup: Setup, patience: Duration) -> &mut Stream {
        let stream = self.stream.take().unwrap_or_else(|| {
            let (writer, body) = Body::written(patience);
            self.respond(Response::from_parts(head, body));
            let keep_alive = Box::pin(tokio::time::sleep(KEEP_ALIVE));
            Stream { splicer: self.api.dialect().splicer(setup), out: Vec::new(), writer, keep_alive }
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
                stream.fail(&Failure::from_upstream(refusal.status().as_u16(), refusal.into_body())).await
            }
            None => self.respond(refusal.map(Body::from)),
        }
    }
}

impl Stream {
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
            self.splicer.keep_alive(&mut self.out);
            self.keep_alive.as_mut().reset(Instant::now() + KEEP_ALIVE);
        }
    }

    /// Sends what is waiting if the client is ready for it, so that a commit holds back only the finish.
    pub fn offer(&mut self) {
        if !self.out.is_empty() {
            self.writer.offer(&mut self.out);
        }
    }

    async fn flush(&mut self) -> Result<(), Left> {
        if !self.out.is_empty() {
            self.keep_alive.as_mut().reset(Instant::now() + KEEP_ALIVE);
            self.writer.write(std::mem::take(&mut self.out)).await?;
        }
        Ok(())
    }

    pub async fn finish(&mut self) {
        self.splicer.finish(&mut self.out);
        _ = self.writer.end(std::mem::take(&mut self.out)).await;
    }

    async fn fail(&mut self, failure: &Failure) {
        self.splicer.fail(failure, &mut self.out);
        _ = self.writer.end(std::mem::take(&mut self.out)).await;
    }
}
