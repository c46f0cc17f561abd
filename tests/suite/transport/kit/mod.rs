//! Peers that misbehave on purpose, and ways to look at the process.

mod census;
mod link;
mod tls;
mod wire;

use std::{process::Output, sync::Arc};

pub use self::{
    census::{Census, gauge},
    link::{Link, read_all},
    tls::{Authority, H2, HTTP1, Identity, TlsFront},
    wire::{Port, Wire, chunk},
};
use crate::support::*;

pub const MIB: usize = 1 << 20;

/// A proxy in front of an upstream that answers by `script`.
pub async fn scripted(toml: &str, script: impl Fn(&Seen) -> Reply + Send + Sync + 'static) -> Rig {
    let upstream = Arc::new(Upstream::start(script).await.unwrap());
    Rig { proxy: Launch::new(&upstream.url()).config(toml).start().await, upstream }
}

/// A proxy in front of a bare socket, which the test itself answers.
pub async fn before_port(toml: &str) -> (Proxy, Port) {
    let port = Port::open().await;
    (Launch::new(&format!("http://{}", port.address)).config(toml).start().await, port)
}

pub fn turn_body(api: Api, streams: bool) -> String {
    let mut request = api.request("Be brief.", &[api.user("Go")]);
    request["stream"] = streams.into();
    request.to_string()
}

pub fn turn(proxy: &Proxy, api: Api, streams: bool) -> http::Request {
    http::post(&proxy.url(&api.path_for("scripted", streams))).json(turn_body(api, streams))
}

/// A chat turn as it is on the wire.
pub fn raw_turn(streams: bool) -> String {
    let body = turn_body(Api::Chat, streams);
    format!(
        "POST /v1/chat/completions HTTP/1.1\r\nhost: localhost\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
}

pub async fn status(proxy: &Proxy, path: &str) -> u16 {
    http::get(&proxy.url(path)).send().await.status
}

/// Runs a command to its end.
pub async fn output(command: std::process::Command) -> Output {
    let mut command = tokio::process::Command::from(command);
    patiently("the command to end", command.kill_on_drop(true).output()).await.unwrap()
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

pub async fn patiently<T>(what: &str, work: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, work)
        .await
        .unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text:.2000}");
}

/// Writes the configuration file anew, and waits for the log to say `outcome` once more.
pub async fn reload(proxy: &Proxy, toml: &str, outcome: &str) {
    std::fs::write(proxy.config_file(), toml).unwrap();
    let before = proxy.log().matches(outcome).count();
    proxy.signal(rustix::process::Signal::HUP);
    eventually(outcome, async || (proxy.log().matches(outcome).count() > before).then_some(()))
        .await;
}
