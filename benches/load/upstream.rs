//! The scripted model server. It shares a core with the agents, so it reads only the end of a request.

use std::{
    collections::VecDeque,
    convert::Infallible,
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{Method, Request, Response, header::CONTENT_TYPE};
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::{
    body::{Frame, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::Notify, time::Instant};

use crate::{
    api::Api,
    script::{Cue, Delivery},
};

pub const MODEL: &str = "load-test";

/// Enough for a cue, a recitation with a brief, and the tools that follow the messages.
const TAIL_BYTES: usize = 32 * 1024;
const PACE: Duration = Duration::from_millis(2);
const ARGUMENT_PIECE_BYTES: usize = 16;

type Body = UnsyncBoxBody<Bytes, Infallible>;

pub struct Upstream {
    pub address: SocketAddr,
    gate: Arc<Notify>,
    recorder: Recorder,
}

/// Each request's cue and body.
pub type Requests = Vec<(Cue, String)>;

/// Holds `None` unless requests are being recorded.
#[derive(Clone, Default)]
struct Recorder(Arc<Mutex<Option<Requests>>>);

impl Recorder {
    fn requests(&self) -> MutexGuard<'_, Option<Requests>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Upstream {
    pub async fn start(address: SocketAddr) -> Result<Self> {
        let listener =
            TcpListener::bind(address).await.with_context(|| format!("listening on {address}"))?;
        let this = Self {
            address: listener.local_addr()?,
            gate: Arc::default(),
            recorder: Recorder::default(),
        };
        let (gate, recorder) = (this.gate.clone(), this.recorder.clone());
        tokio::spawn(async move {
            loop {
                let socket = match listener.accept().await {
                    Ok((socket, _)) => socket,
                    Err(error) => break eprintln!("the upstream has stopped accepting: {error}"),
                };
                _ = socket.set_nodelay(true);
                let (gate, recorder) = (gate.clone(), recorder.clone());
                let service =
                    service_fn(move |request| serve(request, gate.clone(), recorder.clone()));
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
            }
        });
        Ok(this)
    }

    /// The requests that come while `work` runs.
    pub async fn record<T>(&self, work: impl Future<Output = Result<T>>) -> Result<Requests> {
        *self.recorder.requests() = Some(Requests::new());
        let outcome = work.await;
        let requests = self.recorder.requests().take();
        outcome.map(|_| requests.unwrap_or_default())
    }

    /// Lets every stream that is being held finish.
    pub fn release(&self) {
        self.gate.notify_waiters();
    }
}

async fn serve(
    request: Request<Incoming>,
    gate: Arc<Notify>,
    recorder: Recorder,
) -> http::Result<Response<Body>> {
    let whole = |json: Value| Full::from(json.to_string()).boxed_unsync();
    let api = Api::called_at(request.uri().path());
    // The routers ask after their workers' health, and smg which model each serves.
    let (status, kind, body) = match request.method() == Method::GET {
        true => (
            200,
            "application/json",
            whole(json!({"served_model_name": MODEL, "data": [{"id": MODEL}]})),
        ),
        false => match read(request.into_body(), &recorder).await {
            Ok((cue, rest, bytes)) if cue.delivery == Delivery::Whole => {
                let (text, calls) = cue.answer(&rest);
                (200, "application/json", whole(api.reply(&cue, &text, &calls, bytes)))
            }
            Ok((cue, _, bytes)) => {
                (200, "text/event-stream", deliver(events(&cue, bytes), cue.delivery, gate))
            }
            // plantail would answer a 400 with its fallback, and so hide the fault.
            Err(fault) => {
                (409, "application/json", whole(json!({"error": {"message": fault.to_string()}})))
            }
        },
    };
    Response::builder().status(status).header(CONTENT_TYPE, kind).body(body)
}

/// A request's cue, what follows that, and its size, if its context ends as the cue says that it must.
async fn read(mut body: Incoming, recorder: &Recorder) -> Result<(Cue, Vec<u8>, usize)> {
    let wanted = if recorder.requests().is_some() { usize::MAX } else { TAIL_BYTES };
    let (mut pieces, mut kept, mut total) = (VecDeque::<Bytes>::new(), 0, 0);
    while let Some(frame) = body.frame().await {
        let Ok(piece) = frame?.into_data() else { continue };
        total += piece.len();
        let piece = piece.slice(piece.len().saturating_sub(wanted)..);
        kept += piece.len();
        pieces.push_back(piece);
        while let Some(old) = pieces.pop_front_if(|old| kept - old.len() >= wanted) {
            kept -= old.len();
        }
    }
    let tail = pieces.make_contiguous().concat();
    let (cue, rest) = Cue::last_in(&tail).context("the request has no cue")?;
    if cue.recited > 0 {
        // On some APIs the recitation is a part of its own, after the result that has the cue.
        let rest = &rest[memchr::memmem::find(rest, br"<plan-status>\n").unwrap_or(0)..];
        let end = memchr::memchr(b'"', rest).context("the last message does not end")?;
        let ending = str::from_utf8(&rest[..end])?;
        let in_progress = format!("▶ {}", cue.item(cue.recited));
        ensure!(
            ending.contains(&in_progress) && ending.ends_with("</plan-status>"),
            "the context of turn {} should end by reciting {in_progress:?}, but ends in {ending:?}",
            cue.turn
        );
    }
    if let Some(requests) = &mut *recorder.requests() {
        requests.push((cue, str::from_utf8(&tail)?.to_owned()));
    }
    Ok((cue, rest.to_vec(), total))
}

/// The first event has the first token. The rest are made as they are sent, so that they do not delay it.
fn events(cue: &Cue, request_bytes: usize) -> impl Iterator<Item = String> + use<> {
    let (cue, id) = (*cue, cue.seed());
    let event = move |choices: &str, more: &str| {
        format!(
            "data: {{\"id\":\"chatcmpl-{id:016x}\",\"object\":\"chat.completion.chunk\",\"created\":1767225600,\
             \"model\":\"{MODEL}\",\"choices\":[{choices}]{more}}}\n\n"
        )
    };
    let chunk = move |delta: &str, finish: &str| {
        event(&format!(r#"{{"index":0,"delta":{delta},"finish_reason":{finish}}}"#), "")
    };
    let words: Vec<_> = cue.text().split_inclusive(' ').map(str::to_owned).collect();
    let text = words.into_iter().enumerate().map(|(index, word)| match index {
        0 => format!(r#"{{"role":"assistant","content":"{word}"}}"#),
        _ => format!(r#"{{"content":"{word}"}}"#),
    });
    let calls =
        std::iter::once(cue).flat_map(|cue| cue.calls()).enumerate().flat_map(|(index, call)| {
            let function = json!({"name": call.name, "arguments": ""});
            let mut deltas = vec![
                json!({"index": index, "id": call.id, "type": "function", "function": function}),
            ];
            let pieces =
                call.arguments.as_bytes().chunks(ARGUMENT_PIECE_BYTES).map(String::from_utf8_lossy);
            deltas.extend(
                pieces.map(|piece| json!({"index": index, "function": {"arguments": piece}})),
            );
            deltas.into_iter().map(|delta| format!(r#"{{"tool_calls":[{delta}]}}"#))
        });
    let usage = event("", &format!(r#","usage":{}"#, Api::Chat.usage(request_bytes)));
    let ending = [chunk("{}", r#""tool_calls""#), usage, "data: [DONE]\n\n".into()];
    text.chain(calls).map(move |delta| chunk(&delta, "null")).chain(ending)
}

fn deliver(
    mut events: impl Iterator<Item = String> + Send + 'static,
    how: Delivery,
    gate: Arc<Notify>,
) -> Body {
    let (started, first) = (Instant::now(), stream::iter(events.next()));
    let rest = match how {
        Delivery::Held | Delivery::FirstToken => {
            let released = gate.notified_owned();
            let rest = async move {
                match how {
                    Delivery::Held => released.await,
                    _ => tokio::time::sleep(PACE).await,
                }
                events.collect()
            };
            stream::once(rest).boxed()
        }
        _ => stream::iter((1..).zip(events))
            .then(move |(index, event)| async move {
                match how {
                    Delivery::Paced => tokio::time::sleep_until(started + PACE * index).await,
                    // hyper writes what it has when the body makes it wait.
                    _ => tokio::task::yield_now().await,
                }
                event
            })
            .boxed(),
    };
    StreamBody::new(first.chain(rest).map(|event| Ok(Frame::data(Bytes::from(event)))))
        .boxed_unsync()
}
