//! The demo's model. It has no memory: all it knows of its progress is what plantail has put in its context.

use std::{net::Ipv4Addr, time::Duration};

use anstyle::Style;
use anyhow::Result;
use bytes::Bytes;
use http::{Request, Response, header};
use http_body_util::{BodyExt, Full, Limited};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::{FIRST_TASK, MAX_BODY_BYTES, narrate};
use crate::{
    cli::terminal::{BAD, BUSY},
    plan::tool,
};

/// The calls by which it does the first item.
const FIRST_CALLS: [(&str, &str); 3] =
    [("read", "invoice.rs"), ("read", "money.rs"), ("write", "schema.sql")];
const FIRST_ITEM: &str = "Write the schema";
const SECOND_ITEM: &str = "Export as CSV";

/// Serves Chat Completions, without streaming, for as long as the demo lasts. Gives its base URL.
pub(super) async fn start(pause: Duration) -> Result<String> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let url = format!("http://{}/v1", listener.local_addr()?);
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let service = service_fn(move |request| answer(request, pause));
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
        }
    });
    Ok(url)
}

async fn answer(request: Request<Incoming>, pause: Duration) -> Result<Response<Full<Bytes>>> {
    let body = Limited::new(request.into_body(), MAX_BODY_BYTES).collect().await;
    let body = body.map_err(anyhow::Error::from_boxed)?.to_bytes();
    let request: Value = serde_json::from_slice(&body)?;
    tokio::time::sleep(pause).await;

    let message = reply(request["messages"].as_array().map_or(&[], Vec::as_slice))?;
    let finish = if message["tool_calls"].is_array() { "tool_calls" } else { "stop" };
    let usage = json!({"prompt_tokens": body.len() / 4, "completion_tokens": message.to_string().len() / 4});
    let completion = json!({"choices": [{"index": 0, "message": message, "finish_reason": finish}], "usage": usage});
    Ok(Response::builder()
        .header(header::CONTENT_TYPE, "application/json")
        .body(completion.to_string().into())?)
}

fn reply(messages: &[Value]) -> Result<Value> {
    let texts: Vec<_> =
        messages.iter().map(|message| message["content"].as_str().unwrap_or_default()).collect();
    let [opening, ending] =
        [texts.first(), texts.last()].map(|text| text.copied().unwrap_or_default());
    let ending = &ending[ending.rfind("<plan-status>").unwrap_or(0)..];
    let is_open = |item: &str| ending.contains(&format!("☐ {item}"));

    if opening.starts_with(FIRST_TASK) {
        let calls =
            messages.iter().map(|message| message["tool_calls"].to_string()).collect::<String>();
        let Some(&(name, path)) = FIRST_CALLS.iter().find(|(_, path)| !calls.contains(path)) else {
            return if is_open(FIRST_ITEM) {
                Ok(calling([tick(FIRST_ITEM)?]))
            } else {
                saying("That is all for today.")
            };
        };
        if let Some(cleared) = texts.iter().find(|text| text.starts_with("[result cleared")) {
            let (name, path) = FIRST_CALLS[0];
            narrate(
                "plantail",
                BUSY,
                &format!("puts back the call that was cut: {name} {path} → {cleared}"),
            )?;
        }
        return Ok(calling([work(name, path)?]));
    }
    if let Some(failure) = ending.lines().find(|line| line.starts_with("Check failed")) {
        narrate("plantail", BAD, failure.split_inclusive(". ").next().unwrap_or(failure))?;
        return Ok(calling([work("write", "invoices.csv")?, tick(SECOND_ITEM)?]));
    }
    if !is_open(SECOND_ITEM) {
        return saying("Nothing is left open.");
    }
    narrate("plantail", BUSY, &format!("ends its context with\n{ending}"))?;
    narrate("model", Style::new(), "That looks done already.")?;
    Ok(calling([tick(SECOND_ITEM)?]))
}

fn work(name: &str, path: &str) -> Result<Value> {
    narrate("model", Style::new(), &format!("{name} {path}"))?;
    Ok(call(name, &json!({"path": path})))
}

fn tick(item: &str) -> Result<Value> {
    narrate("model", Style::new(), &format!("ticks \"{item}\""))?;
    Ok(call(
        tool::NAME,
        &json!({"merge": true, "todos": [{"content": item, "status": "completed"}]}),
    ))
}

fn saying(text: &str) -> Result<Value> {
    narrate("model", Style::new(), text)?;
    Ok(json!({"role": "assistant", "content": text}))
}

fn calling<const N: usize>(calls: [Value; N]) -> Value {
    json!({"role": "assistant", "content": null, "tool_calls": calls[..]})
}

fn call(name: &str, arguments: &Value) -> Value {
    let id = format!("call_{:024x}", rand::random::<u128>() >> 32);
    json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments.to_string()}})
}
