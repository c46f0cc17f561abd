//! Compressed requests and replies.

use std::io::Write;

use flate2::{
    Compression,
    write::{GzEncoder, ZlibEncoder},
};

use super::kit::*;
use crate::support::*;

/// Gzip and zstd come out as two frames, as from a writer that was flushed and begun again.
fn compress(coding: &str, bytes: &[u8]) -> Vec<u8> {
    let (first, second) = bytes.split_at(bytes.len() / 2);
    match coding {
        "zstd" => [first, second].map(|half| zstd::encode_all(half, 1).unwrap()).concat(),
        "gzip" => [first, second].map(gzip).concat(),
        _ => {
            let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
            encoder.write_all(bytes).unwrap();
            encoder.finish().unwrap()
        }
    }
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Two gibibytes of spaces.
fn bomb(coding: &str) -> Vec<u8> {
    compress(coding, &vec![b' '; MIB]).repeat(2048)
}

#[tokio::test]
async fn requests_are_read_and_replies_spliced_in_every_coding() {
    let rig = scripted("", |_| unreachable!()).await;
    for coding in ["gzip", "zstd", "deflate"] {
        for mut agent in rig.agents() {
            agent.push_user(
                &(0..2500).map(|_| format!("{:x} ", rand::random::<u128>())).collect::<String>(),
            );
            let (request, kind) = (
                agent.request(),
                if agent.streams { stream_type(agent.api) } else { "application/json" },
            );
            let rounds = [plan(&["a"]), Reply::text("hi")].map(|reply| {
                let body = compress(coding, &reply.rendered_for(&agent).concat());
                Reply::raw(
                    200,
                    &[("content-type", kind), ("content-encoding", coding)],
                    body.chunks(50).map(Vec::from),
                )
            });
            let sent =
                agent.begin(rounds).await.body(compress(coding, request.to_string().as_bytes()));
            let live = sent
                .header("content-encoding", coding)
                .header("accept-encoding", "br")
                .open()
                .await;
            let answer = agent.finish(live).await;
            assert_eq!((&*answer.text, answer.http.header("content-encoding")), ("hi", None));
            assert_eq!(
                agent.rounds[0].json()[agent.api.history_key()],
                request[agent.api.history_key()]
            );
            assert_eq!(agent.rounds[0].header("accept-encoding"), Some("identity"));
            agent.assert_ends_with(&["a"]);
        }
    }
}

#[tokio::test]
async fn a_request_that_is_cut_short_or_compressed_twice_is_refused() {
    let (rig, body) = (Rig::start().await, turn_body(Api::Chat, false));
    let send = |coding, body| {
        turn(&rig.proxy, Api::Chat, false).header("content-encoding", coding).body(body).send()
    };
    for coding in ["gzip", "zstd", "deflate"] {
        let mut cut = compress(coding, body.as_bytes());
        cut.truncate(cut.len() - 3);
        assert_has(&send(coding, cut).await.assert_error(400, "plantail_bad_request"), coding);
    }
    send("gzip, gzip", gzip(&gzip(body.as_bytes())))
        .await
        .assert_error(415, "plantail_unsupported_encoding");
    assert_eq!(rig.upstream.seen_count(), 0);
}

#[tokio::test]
async fn a_bomb_from_either_side_stops_at_its_limit() {
    let limits = "[limits]\nrequest_body = '16MiB'\nreply_body = '4MiB'\nsse_event = '4MiB'";
    let rig = scripted(limits, |_| Reply::text("hi")).await;
    let census = Census::of(&rig.proxy).await;
    turn(&rig.proxy, Api::Chat, false).send().await.ok();
    for coding in ["gzip", "zstd"] {
        let bomb = bytes::Bytes::from(bomb(coding));
        assert!(bomb.len() < 16 * MIB, "it has to be refused for what it unpacks to");
        let reply = turn(&rig.proxy, Api::Chat, false)
            .header("content-encoding", coding)
            .body(bomb.clone())
            .send()
            .await;
        assert_has(&reply.assert_error(413, "plantail_request_too_large"), "limits.request_body");

        for kind in ["application/json", "text/event-stream"] {
            rig.upstream.push(Reply::raw(
                200,
                &[("content-type", kind), ("content-encoding", coding)],
                [bomb.clone()],
            ));
            let reply = turn(&rig.proxy, Api::Chat, kind.starts_with("text")).send().await;
            assert_eq!(Answer::read(Api::Chat, reply).code(), "plantail_reply_too_large");
        }
    }
    assert!(census.peak_memory() < 400 * MIB, "{}", census.peak_memory());
    census.assert_no_leak_but_the_pool().await;
}
