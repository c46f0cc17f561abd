//! Puts a reply on the wire: paced, held or cut short as its script says.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, StreamBody};
use hyper::Response;
use hyper::body::Frame;
use hyper::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderValue};
use tokio::time::sleep;

use super::Reply;
use super::pacing::{Cut, Pacing};

/// hyper discards what it has not yet written when a body fails.
const FLUSH_BEFORE_BREAK: Duration = Duration::from_millis(25);

pub(super) type Body = UnsyncBoxBody<Bytes, io::Error>;

/// Sends a reply that is already rendered. `abandoned` is raised if the peer leaves before its last event.
pub(super) async fn deliver(
    reply: Reply,
    abandoned: Arc<AtomicUsize>,
) -> io::Result<Response<Body>> {
    let Reply { status, headers, body: events, pacing, .. } = reply;
    let mut head = Response::builder().status(status.unwrap_or(200));
    for (name, value) in headers {
        head = head.header(name, value);
    }
    let mut head = head.body(()).map_err(io::Error::other)?;
    head.headers_mut().entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
    if let ([whole], None, None) = (events.as_slice(), &pacing.hold, pacing.cut) {
        head.headers_mut().entry(CONTENT_LENGTH).or_insert(whole.len().into());
    }

    let playback = Playback { events: events.into_iter(), sent: 0, pacing, abandoned };
    if !playback.pacing.delay.is_zero() {
        sleep(playback.pacing.delay).await;
    }
    let frames = stream::try_unfold(playback, |mut playback| async move {
        Ok(playback.next_event().await?.map(|event| (Frame::data(event), playback)))
    });
    Ok(head.map(|()| StreamBody::new(frames).boxed_unsync()))
}

struct Playback {
    events: std::vec::IntoIter<Bytes>,
    sent: usize,
    pacing: Pacing,
    abandoned: Arc<AtomicUsize>,
}

impl Playback {
    async fn next_event(&mut self) -> io::Result<Option<Bytes>> {
        if let Some((_, gate)) = self.pacing.hold.take_if(|(after, _)| *after == self.sent) {
            gate.pass().await.inspect_err(|_| self.discard_rest())?;
        }
        if let Some((_, cut)) = self.pacing.cut.take_if(|(after, _)| *after == self.sent) {
            self.discard_rest();
            if let Cut::Broken = cut {
                sleep(FLUSH_BEFORE_BREAK).await;
                return Err(io::Error::other("the script broke the stream off"));
            }
        }
        if self.sent > 0 && self.events.len() > 0 && !self.pacing.pause.is_zero() {
            sleep(self.pacing.pause).await;
        }
        self.sent += 1;
        Ok(self.events.next())
    }

    /// What this side chooses not to send does not count as abandoned.
    fn discard_rest(&mut self) {
        self.events = Default::default();
    }
}

impl Drop for Playback {
    fn drop(&mut self) {
        if self.events.len() > 0 {
            self.abandoned.fetch_add(1, Ordering::SeqCst);
        }
    }
}
