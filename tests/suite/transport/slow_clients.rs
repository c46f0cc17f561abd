//! A client that sends or reads slowly, or leaves, holds nothing for long.

use std::time::Duration;

use super::kit::*;
use crate::support::*;

const CLIENTS: usize = 8;
const DRIP: Duration = Duration::from_millis(100);
const STREAM_HEAD: &str =
    "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n";
const DOWNLOAD: &str = "GET /v1/files/f HTTP/1.1\r\nhost: localhost\r\n\r\n";
/// Well above what the sockets on the way can hold.
const BUFFERS: usize = 64 * MIB;

fn text_event() -> Vec<u8> {
    chunk(event(
        &json!({"id": "c", "choices": [{"index": 0, "delta": {"content": "x".repeat(32 * 1024)}}]}),
    ))
}

/// Sends a byte at a time until the proxy hangs up.
async fn drip(mut wire: Wire) {
    patiently("the proxy to hang up", async {
        while wire.try_send("x").await {
            tokio::time::sleep(DRIP).await;
        }
    })
    .await;
}

#[tokio::test]
async fn a_connection_that_sends_no_whole_head_in_time_is_closed() {
    let rig = Rig::configured("[limits]\nheader_time = '2s'").await;
    let (address, census) = (rig.proxy.address(), Census::of(&rig.proxy).await);
    let dripping = tokio::spawn(drip(Wire::to(address, "GET /healthz HTTP/1.1\r\nx-slow: ").await));
    let mut idle = Vec::new();
    for sent in [
        "",
        "P",
        "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
        "GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n",
    ] {
        idle.push(Wire::to(address, sent).await);
    }
    let mut link = Link::over(Wire::to(address, "").await.socket).await;
    assert_eq!(read_all(link.send(&rig.proxy.url("/healthz"), "").await).await.unwrap(), "ok\n");

    census.assert_no_leak().await;
    link.closed().await;
    dripping.await.unwrap();
}

#[tokio::test]
async fn a_reply_may_take_longer_than_a_head_may() {
    let rig = Rig::configured("[limits]\nheader_time = '2s'\nclient_idle_time = '2s'").await;
    let (address, gate) = (rig.proxy.address(), Gate::new());
    (0..2).for_each(|_| rig.upstream.push(Reply::text("hi").held_after(1, &gate)));
    let plain = turn(&rig.proxy, Api::Chat, true).open().await;
    let mut link = Link::over(Wire::to(address, "").await.socket).await;
    let multiplexed =
        link.send(&rig.proxy.url(Api::Chat.path()), &turn_body(Api::Chat, true)).await;
    for _ in 0..3 {
        Wire::to(address, "").await.closed().await;
    }
    gate.release();
    assert_eq!(Answer::read(Api::Chat, plain.finish().await).text, "hi");
    assert_eq!(Answer::of_stream(Api::Chat, &read_all(multiplexed).await.unwrap()).text, "hi");
}

#[tokio::test]
async fn a_body_that_stalls_or_drips_gets_408() {
    let (proxy, _port) = before_port("[limits]\nbody_time = '1s'").await;
    let census = Census::of(&proxy).await;
    let begin = |path| {
        format!("POST {path} HTTP/1.1\r\nhost: localhost\r\ncontent-length: 100000\r\n\r\n{{")
    };
    let dripping = tokio::spawn(drip(Wire::to(proxy.address(), begin("/v1/messages")).await));
    let mut stalled = Vec::new();
    for path in ["/v1/responses", "/v1/files"].repeat(CLIENTS) {
        stalled.push(Wire::to(proxy.address(), begin(path)).await);
    }
    for client in &mut stalled {
        assert_has(
            &client.reply().await.assert_error(408, "plantail_request_timeout"),
            "limits.body_time",
        );
    }
    census.assert_no_leak().await;
    dripping.await.unwrap();
}

#[tokio::test]
async fn an_upload_that_keeps_moving_may_take_longer_than_any_limit() {
    let rig = scripted("[limits]\nbody_time = '3s'\nidle_time = '3s'", |seen| {
        Reply::status(200, seen.body.len())
    })
    .await;
    let head = "POST /v1/files HTTP/1.1\r\nhost: localhost\r\ncontent-length: 40\r\n\r\n";
    let mut client = Wire::to(rig.proxy.address(), head).await;
    for _ in 0..40 {
        tokio::time::sleep(DRIP).await;
        client.send("x").await;
    }
    assert_eq!(client.reply().await.ok(), 40);
}

#[tokio::test]
async fn a_client_that_stops_reading_holds_the_upstream_back_and_is_dropped() {
    let (proxy, port) = before_port("[limits]\nclient_idle_time = '2s'").await;
    let (census, mut clients, mut floods) = (Census::of(&proxy).await, Vec::new(), Vec::new());
    for request in [raw_turn(true), DOWNLOAD.into(), DOWNLOAD.into()] {
        clients.push(Wire::to(proxy.address(), request).await);
        let mut upstream = port.asked().await;
        upstream.send(STREAM_HEAD).await;
        floods.push(tokio::spawn(async move { upstream.flood(&text_event(), BUFFERS).await }));
    }
    for flood in floods {
        flood.await.unwrap();
    }
    census.assert_no_leak().await;
    for mut client in clients {
        assert!(!client.closed().await.ends_with("0\r\n\r\n"), "it looks complete");
    }
}

#[tokio::test]
async fn an_http2_stream_that_is_not_read_is_dropped_and_its_connection_goes_on() {
    let (proxy, port) = before_port("[limits]\nclient_idle_time = '2s'").await;
    let (census, url) = (Census::of(&proxy).await, proxy.url("/v1/files/f"));
    let mut link = Link::over(Wire::to(proxy.address(), "").await.socket).await;
    let (unread, _) = tokio::join!(link.send(&url, ""), async {
        let mut upstream = port.asked().await;
        upstream.send(STREAM_HEAD).await;
        upstream.flood(&text_event(), BUFFERS).await
    });
    assert_eq!(read_all(link.send(&proxy.url("/healthz"), "").await).await.unwrap(), "ok\n");
    assert_eq!(read_all(unread).await, None);
    drop(link);
    census.assert_no_leak().await;
}

#[tokio::test]
async fn a_whole_reply_counts_as_buffered_until_its_client_takes_it() {
    let rig = Rig::start().await;
    let (proxy, census) = (&rig.proxy, Census::of(&rig.proxy).await);
    rig.upstream.push(Reply::raw(410, &[], [vec![b'x'; 32 * MIB]]));
    let mut client = Wire::to(proxy.address(), raw_turn(false)).await;
    client.head().await;
    eventually("only the reply to count", async || {
        (gauge(proxy, "buffered_bytes").await == 32 * MIB as u64).then_some(())
    })
    .await;
    drop(client);
    census.assert_no_leak_but_the_pool().await;
}

#[tokio::test]
async fn a_client_that_leaves_ends_the_upstream_call() {
    let (proxy, port) = before_port("").await;
    let census = Census::of(&proxy).await;
    for request in [raw_turn(true), raw_turn(false), DOWNLOAD.into()] {
        for has_begun in [false, true] {
            let (mut client, mut upstream) =
                (Wire::to(proxy.address(), &request).await, port.asked().await);
            if has_begun {
                upstream.send([STREAM_HEAD.as_bytes(), &text_event()].concat()).await;
                client.head().await;
            }
            drop(client);
            upstream.closed().await;
        }
    }
    census.assert_no_leak().await;
}
