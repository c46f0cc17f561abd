//! The scripted upstream with its script on standard input and output, for suites in other languages.
//!
//! Every message is one line of JSON:
//!
//! - Out, once: `{"url": "http://127.0.0.1:PORT/v1"}`.
//! - Out, for each model request: `{"api", "path", "headers", "body", "tools", "context"}`.
//! - In, in answer: `{"parts": [{"reasoning": "..."}, {"text": "..."}, {"call": {"name", "arguments"}}]}`
//!   or `{"status": 400, "body": "..."}`. The next request is not shown until this one is answered.
//! - Out, with `--strict`, for each request that a real upstream would refuse: `{"refused": "..."}`.
//!
//! The program exits at the end of its input.

use std::io::{self, BufRead, Read, Write};
use std::process::ExitCode;
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;

use plantail_mock::{Reply, Seen, Upstream};
use serde_json::{Map, Value, json};

const MAX_LINE_BYTES: u64 = 128 << 20;
const MAX_LINES_AHEAD: usize = 1_024;
const REPLY_TIMEOUT: Duration = Duration::from_secs(300);

fn main() -> io::Result<ExitCode> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if arguments.iter().any(|argument| argument != "--strict") {
        eprintln!("usage: scripted_upstream [--strict]");
        return Ok(ExitCode::from(2));
    }

    let (sender, receiver) = mpsc::sync_channel(MAX_LINES_AHEAD);
    let replies = Mutex::new(receiver);
    let script = move |seen: &Seen| {
        if !seen.is_model_request() {
            return error(404, "no such route");
        }
        tokio::task::block_in_place(|| ask(seen, &replies))
            .unwrap_or_else(|why| error(500, &why.to_string()))
    };

    let runtime = tokio::runtime::Runtime::new()?;
    let upstream = runtime.block_on(Upstream::start(script))?;
    upstream.set_logging(false);
    upstream.set_strict(!arguments.is_empty());
    // If nobody reads this any more, the peer still gets the reason in its 400.
    upstream.on_refusal(|reason| drop(say(&json!({"refused": reason}))));
    say(&json!({"url": upstream.url()}))?;
    forward_input(sender)?;
    Ok(ExitCode::SUCCESS)
}

/// The lock is held from question to answer, which keeps the two in step.
fn ask(seen: &Seen, replies: &Mutex<Receiver<String>>) -> anyhow::Result<Reply> {
    let replies = replies.lock().map_err(|_| anyhow::anyhow!("an earlier request panicked"))?;
    let headers: Map<String, Value> = seen
        .headers
        .iter()
        .map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()))
        .collect();
    say(&json!({
        "api": seen.api(), "path": seen.path, "headers": headers, "body": seen.json(),
        "tools": seen.tool_names(), "context": seen.context(),
    }))?;
    Ok(serde_json::from_str(&replies.recv_timeout(REPLY_TIMEOUT)?)?)
}

fn forward_input(replies: SyncSender<String>) -> io::Result<()> {
    let mut input = io::stdin().lock();
    loop {
        let mut line = String::new();
        if input.by_ref().take(MAX_LINE_BYTES).read_line(&mut line)? == 0 {
            return Ok(());
        }
        replies.try_send(line).map_err(io::Error::other)?;
    }
}

fn say(message: &Value) -> io::Result<()> {
    writeln!(io::stdout().lock(), "{message}")
}

fn error(status: u16, message: &str) -> Reply {
    Reply::status(status, json!({"error": {"message": format!("scripted upstream: {message}")}}))
}
