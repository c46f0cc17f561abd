//! The demo's model. It has no memory: all it knows of its progress is the checklist that ends its context.

use std::net::Ipv4Addr;

use anyhow::Result;
use bytes::Bytes;
use http::{Request, Response, header};
use http_body_util::{BodyExt, Full, Limited};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::watch};

use crate::plan::tool;

const MAX_REQUEST_BYTES: usize = 1 << 20;
pub(super) const TASK: &str = "Move the billing service from floats to integer cents.";
pub(super) const SUMMARISE: &str = "Summarise this conversation.";
const SUMMARY: &str = "We are converting the billing service's amounts to cents.\nSome files have been read and changed so far.";
const SUB_TASK: &str =
    "Check the invoice templates for amounts that are still formatted as floats.";

/// An item, and the call that does it.
type Work = (&'static str, &'static str, &'static str);

const STEPS: [Work; 5] = [
    ("Find every amount stored as a float", "shell", "rg f64 billing/"),
    ("Add a Cents type", "shell", "git apply cents.patch"),
    ("Migrate the invoices table", "shell", "psql -f migrate.sql"),
    ("Review the invoice templates", "delegate", SUB_TASK),
    ("Run the test suite", "shell", "cargo test"),
];
const SUB_STEPS: [Work; 3] = [
    ("List the templates", "shell", "ls templates/"),
    ("Search them for float formats", "shell", "rg %.2f templates/"),
    ("Fix what turns up", "shell", "git apply templates.patch"),
];

/// A server of Chat Completions, without streaming, that lasts as long as the demo.
pub(super) struct Model {
    pub url: String,
    /// The last message that it was sent.
    pub ending: watch::Receiver<String>,
}

impl Model {
    pub async fn start() -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let url = format!("http://{}/v1", listener.local_addr()?);
        let (endings, ending) = watch::channel(String::new());
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let endings = endings.clone();
                let service = service_fn(move |request| answer(request, endings.clone()));
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
            }
        });
        Ok(Self { url, ending })
    }
}

async fn answer(
    request: Request<Incoming>,
    endings: watch::Sender<String>,
) -> Result<Response<Full<Bytes>>> {
    let body = Limited::new(request.into_body(), MAX_REQUEST_BYTES).collect().await;
    let body = body.map_err(anyhow::Error::from_boxed)?.to_bytes();
    let request: Value = serde_json::from_slice(&body)?;
    let messages = request["messages"].as_array().into_iter().flatten();
    let texts: Vec<_> =
        messages.map(|message| message["content"].as_str().unwrap_or_default()).collect();
    endings.send_replace(texts.last().copied().unwrap_or_default().to_owned());

    let message = reply(&texts);
    let finish = if message["tool_calls"].is_array() { "tool_calls" } else { "stop" };
    let usage = json!({"prompt_tokens": body.len() / 4, "completion_tokens": message.to_string().len() / 4});
    let completion = json!({"choices": [{"index": 0, "message": message, "finish_reason": finish}], "usage": usage});
    Ok(Response::builder()
        .header(header::CONTENT_TYPE, "application/json")
        .body(completion.to_string().into())?)
}

/// `texts` are those of the messages.
fn reply(texts: &[&str]) -> Value {
    let [opening, ending] =
        [texts.first(), texts.last()].map(|text| text.copied().unwrap_or_default());
    if opening.starts_with(SUMMARISE) {
        return json!({"role": "assistant", "content": SUMMARY});
    }
    let steps = if opening.starts_with(SUB_TASK) { &SUB_STEPS[..] } else { &STEPS };
    let next = match steps.iter().position(|(item, ..)| ending.contains(&format!("▶ {item}"))) {
        Some(current) => current + 1,
        None if texts.len() == 1 && !opening.starts_with(SUMMARY) => 0,
        None => {
            return json!({"role": "assistant", "content": "Nothing is left open, so the work is done."});
        }
    };
    let status =
        |at: usize| ["completed", "in_progress", "pending"][(at.cmp(&next) as isize + 1) as usize];
    let todos: Vec<_> = steps
        .iter()
        .enumerate()
        .map(|(at, (item, ..))| json!({"content": item, "status": status(at)}))
        .collect();
    let write = call(tool::NAME, &json!({"todos": todos}));
    let Some((item, name, input)) = steps.get(next) else {
        return json!({"role": "assistant", "content": null, "tool_calls": [write]});
    };
    let calls = [write, call(name, &json!({"input": input}))];
    json!({"role": "assistant", "content": format!("Next: {item}."), "tool_calls": calls})
}

fn call(name: &str, arguments: &Value) -> Value {
    let id = format!("call_{:024x}", rand::random::<u128>() >> 32);
    json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments.to_string()}})
}
