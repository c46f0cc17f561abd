//! The demo's agent: a program like any other that `run` starts. It has two tools, and knows nothing of plans.

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use http::Request;
use http_body_util::{BodyExt, Full, Limited};
use hyper_util::{client::legacy::Client, rt::TokioExecutor};
use serde_json::{Value, json};

use super::{MAX_BODY_BYTES, narrate};
use crate::cli::terminal::WARNING;

const MAX_STEPS: usize = 16;
/// After so many calls, it drops all but the last from its history.
const CUT_AFTER: usize = 2;

pub(super) async fn work(task: &str) -> Result<()> {
    let base_url = std::env::var("OPENAI_BASE_URL").context("OPENAI_BASE_URL is not set")?;
    let tool = |name| json!({"type": "function", "function": {"name": name, "parameters": {"type": "object"}}});
    let mut messages = vec![json!({"role": "user", "content": task})];
    for step in 1..=MAX_STEPS {
        let request = json!({"model": "scripted", "messages": messages, "tools": [tool("read"), tool("write")]});
        let reply = ask(&base_url, &request).await?;
        let call = &reply["tool_calls"][0];
        let Some(name) = call["function"]["name"].as_str() else { return Ok(()) };
        let arguments: Value =
            serde_json::from_str(call["function"]["arguments"].as_str().unwrap_or_default())?;
        if name == "write" {
            std::fs::File::create_new(arguments["path"].as_str().unwrap_or_default())?;
        }
        if step == CUT_AFTER {
            messages.truncate(1);
            narrate("agent", WARNING, "cuts its history to the last call")?;
        }
        messages.extend([
            reply.clone(),
            json!({"role": "tool", "tool_call_id": call["id"], "content": "ok"}),
        ]);
    }
    bail!("the model did not finish in {MAX_STEPS} steps")
}

async fn ask(base_url: &str, body: &Value) -> Result<Value> {
    let request = Request::post(format!("{base_url}/chat/completions"))
        .body(Full::new(Bytes::from(body.to_string())))?;
    let reply = Client::builder(TokioExecutor::new()).build_http().request(request).await?;
    ensure!(reply.status().is_success(), "the proxy answered {}", reply.status());
    let body = Limited::new(reply.into_body(), MAX_BODY_BYTES).collect().await;
    let mut reply: Value =
        serde_json::from_slice(&body.map_err(anyhow::Error::from_boxed)?.to_bytes())?;
    Ok(reply["choices"][0]["message"].take())
}
