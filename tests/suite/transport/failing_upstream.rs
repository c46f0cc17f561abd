//! An upstream that stalls, resets or sends garbage gives a named error, and leaves nothing behind.

use futures_util::future::join_all;

use super::kit::*;
use crate::support::*;

const STREAM_HEAD: &str =
    "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n";

/// One character, so that it comes in one event.
const SAID: &str = "~";

fn stream_head(api: Api) -> String {
    STREAM_HEAD.replace("text/event-stream", stream_type(api))
}

/// The start of a sound reply, up to some text.
fn opening(api: Api, streams: bool) -> Vec<u8> {
    if !streams {
        return b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ntransfer-encoding: chunked\r\n\r\n1\r\n{\r\n".into();
    }
    let events = Reply::text(SAID).and_work().render(api, &json!({"stream": true}));
    let last = events.iter().position(|event| text(event).contains(SAID)).unwrap();
    [stream_head(api).as_bytes(), &chunk(events[..=last].concat())].concat()
}

fn kinds() -> impl Iterator<Item = (Api, bool)> {
    APIS.into_iter().flat_map(|api| [(api, true), (api, false)])
}

#[track_caller]
fn assert_failed(api: Api, reply: http::Response, code: &str) -> Answer {
    let answer = Answer::read(api, reply);
    assert_eq!(
        (answer.code(), &answer.finish),
        (code, &Finish::Missing),
        "{api:?}: {:.2000}",
        answer.http.text()
    );
    assert!(answer.flaws.is_empty(), "{:?}", answer.flaws);
    answer
}

#[tokio::test]
async fn a_handshake_that_never_ends_times_out() {
    let port = Port::open().await;
    let proxy = Launch::new(&format!("https://{}", port.address))
        .config("[limits]\nconnect_time = '1s'")
        .start()
        .await;
    let census = Census::of(&proxy).await;
    for reply in join_all(kinds().map(|(api, streams)| turn(&proxy, api, streams).send())).await {
        assert_has(&reply.assert_error(504, "plantail_upstream_timeout"), "limits.connect_time");
    }
    census.assert_no_leak().await;
}

#[tokio::test]
async fn a_port_that_is_closed_is_named() {
    // Bound, so that no other test can take it, but not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    let proxy = Launch::new(&address).start().await;
    let message = turn(&proxy, Api::Messages, true)
        .send()
        .await
        .assert_error(502, "plantail_upstream_unreachable");
    assert!(message.contains(&address) && message.contains("refused"), "{message}");
}

#[tokio::test]
async fn silence_before_or_within_a_reply_times_out_and_hangs_up() {
    let (proxy, port) = before_port("[limits]\nidle_time = '3s'").await;
    let (census, mut stalled) = (Census::of(&proxy).await, Vec::new());
    for ((api, streams), has_begun) in kinds().flat_map(|kind| [(kind, false), (kind, true)]) {
        let (reply, mut upstream) =
            (tokio::spawn(turn(&proxy, api, streams).send()), port.asked().await);
        upstream.send(if has_begun { opening(api, streams) } else { Vec::new() }).await;
        stalled.push((api, if has_begun && streams { 200 } else { 504 }, reply, upstream));
    }
    for (api, status, reply, mut upstream) in stalled {
        let answer = assert_failed(api, reply.await.unwrap(), "plantail_upstream_timeout");
        assert_eq!(answer.http.status, status);
        assert_has(answer.message(), "limits.idle_time");
        upstream.closed().await;
    }
    census.assert_no_leak().await;
}

#[tokio::test]
async fn a_relayed_reply_that_stalls_or_resets_does_not_look_complete() {
    let (proxy, port) = before_port("[limits]\nidle_time = '3s'").await;
    let census = Census::of(&proxy).await;
    for resets in [true, false] {
        let (live, mut upstream) =
            (tokio::spawn(http::get(&proxy.url("/v1/files")).open()), port.asked().await);
        upstream.send(opening(Api::Chat, true)).await;
        let mut live = live.await.unwrap();
        live.until(SAID).await;
        if resets {
            upstream.reset();
        }
        assert!(live.finish().await.broken);
    }
    census.assert_no_leak().await;
}

#[tokio::test]
async fn a_reset_before_or_within_a_reply_is_an_error() {
    let (proxy, port) = before_port("").await;
    let census = Census::of(&proxy).await;
    for (api, streams) in kinds() {
        let (reply, ()) =
            tokio::join!(turn(&proxy, api, streams).send(), async { port.asked().await.reset() });
        reply.assert_error(502, "plantail_upstream_unreachable");

        let (live, mut upstream) =
            (tokio::spawn(turn(&proxy, api, streams).open()), port.asked().await);
        upstream.send(opening(api, streams)).await;
        let live = if streams {
            let mut live = live.await.unwrap();
            live.until(SAID).await;
            upstream.reset();
            live
        } else {
            drop(upstream);
            live.await.unwrap()
        };
        assert_failed(api, live.finish().await, "plantail_upstream_broken");
    }
    census.assert_no_leak().await;
}

#[tokio::test]
async fn garbage_in_place_of_http_or_within_it_is_an_error() {
    let (proxy, port) = before_port("").await;
    let (census, noise) = (Census::of(&proxy).await, (0..=255).rev().collect::<Vec<u8>>());
    for (api, streams) in kinds() {
        let coded = |coding| {
            format!(
                "HTTP/1.1 200 OK\r\ncontent-encoding: {coding}\r\nconnection: close\r\n\r\nplain words"
            )
        };
        for (garbage, code) in [
            (noise.clone(), "plantail_upstream_unreachable"),
            (b"SSH-2.0-OpenSSH_9.2\r\n".into(), "plantail_upstream_unreachable"),
            (
                b"HTTP/1.1 200 OK\r\ncontent-length: many\r\n\r\n".into(),
                "plantail_upstream_unreachable",
            ),
            ([opening(api, streams), noise.clone()].concat(), "plantail_upstream_broken"),
            (
                [stream_head(api).as_bytes(), &chunk(&noise), &chunk("")].concat(),
                "plantail_upstream_broken",
            ),
            (coded("gzip").into(), "plantail_upstream_broken"),
            (coded("br").into(), "plantail_upstream_broken"),
        ] {
            let answer = async { port.asked().await.send(garbage).await };
            assert_failed(api, tokio::join!(turn(&proxy, api, streams).send(), answer).0, code);
        }
    }
    census.assert_no_leak_but_the_pool().await;
}

#[tokio::test]
async fn a_reply_without_end_is_cut_at_its_limit() {
    let (proxy, port) = before_port("[limits]\nreply_body = '1MiB'\nsse_event = '1MiB'").await;
    let (census, piece) = (Census::of(&proxy).await, chunk(vec![b'x'; 64 * 1024]));
    for (api, streams) in kinds() {
        let (reply, mut upstream) =
            (tokio::spawn(turn(&proxy, api, streams).send()), port.asked().await);
        upstream.send(opening(api, streams)).await;
        upstream.flood(&piece, 64 * MIB).await;
        assert_failed(api, reply.await.unwrap(), "plantail_reply_too_large");
    }
    census.assert_no_leak().await;
}
