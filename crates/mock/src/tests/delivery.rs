use std::time::Duration;

use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep, timeout};

use super::*;
use crate::Gate;

const PATIENCE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(5);

fn three_events() -> Reply {
    Reply::raw(200, &[], ["a", "b", "c"])
}

/// Connects in memory. A paused clock jumps whenever every task waits, so it would not wait for a socket.
async fn open(reply: Reply) -> (Upstream, Response<Incoming>) {
    let upstream = Upstream::replying(vec![reply]).await.unwrap();
    let (near, far) = tokio::io::duplex(4_096);
    tokio::spawn(upstream.serve_connection(far));
    let (mut client, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(near)).await.unwrap();
    tokio::spawn(connection);

    let request = Request::post("/v1/embeddings").body(Full::new(Bytes::from("{}"))).unwrap();
    (upstream, client.send_request(request).await.unwrap())
}

async fn next_chunk(response: &mut Response<Incoming>) -> Bytes {
    timeout(PATIENCE, response.frame()).await.unwrap().unwrap().unwrap().into_data().unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_gate_holds_the_rest_until_it_is_released() {
    let gate = Gate::new();
    let (upstream, mut response) = open(three_events().held_after(1, &gate)).await;
    assert_eq!(next_chunk(&mut response).await, "a");
    gate.reached().await.unwrap();
    assert!(timeout(10 * POLL, response.frame()).await.is_err());

    gate.release();
    assert_eq!(text(response).await, "bc");
    assert_eq!(upstream.abandoned(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_peer_that_leaves_is_counted() {
    let (upstream, response) = open(three_events().held_after(1, &Gate::new())).await;
    drop(response);
    let started = Instant::now();
    while upstream.abandoned() == 0 && started.elapsed() < PATIENCE {
        sleep(POLL).await;
    }
    assert_eq!(upstream.abandoned(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_stream_can_be_broken_or_ended_early() {
    let (upstream, mut broken) = open(three_events().broken_after(1)).await;
    assert_eq!(next_chunk(&mut broken).await, "a");
    assert!(broken.frame().await.unwrap().is_err());
    assert_eq!(upstream.abandoned(), 0);

    let (_upstream, ended) = open(three_events().ended_after(2)).await;
    assert_eq!(text(ended).await, "ab");
}

#[tokio::test(start_paused = true)]
async fn delay_and_pace_add_up() {
    let started = Instant::now();
    let (_upstream, response) = open(three_events().delayed(4 * POLL).paced(4 * POLL)).await;
    assert_eq!(text(response).await, "abc");
    assert!(started.elapsed() >= 12 * POLL);
}

#[tokio::test]
async fn dropping_the_upstream_closes_its_port_and_its_streams() {
    let upstream =
        Upstream::replying(vec![three_events().held_after(1, &Gate::new())]).await.unwrap();
    let response = send(&upstream, "embeddings", &json!({})).await;
    let address = upstream.address();
    drop(upstream);
    assert!(timeout(PATIENCE, response.collect()).await.unwrap().is_err());
    assert!(TcpStream::connect(address).await.is_err());
}

#[tokio::test]
async fn a_connection_accepted_elsewhere_is_served_over_http2() {
    let upstream = Upstream::replying(vec![three_events()]).await.unwrap();
    upstream.set_logging(false);
    let (near, far) = tokio::io::duplex(4_096);
    tokio::spawn(upstream.serve_connection(far));
    let (mut client, connection) =
        hyper::client::conn::http2::handshake(TokioExecutor::new(), TokioIo::new(near))
            .await
            .unwrap();
    tokio::spawn(connection);

    let request = Request::get(upstream.url()).body(Full::<Bytes>::default()).unwrap();
    assert_eq!(text(client.send_request(request).await.unwrap()).await, "abc");
    assert!(upstream.seen().is_empty());
}
