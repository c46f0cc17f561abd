//! The listener's protocols: TLS, HTTP/2 and HTTP/1.0.

use std::fs;

use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::kit::*;
use crate::support::*;

/// Writes a new certificate and key, and gives the configuration that uses them.
fn certify(dir: &TempDir, authority: &Authority) -> String {
    let (identity, cert, key) =
        (authority.issue("localhost"), dir.path().join("cert.pem"), dir.path().join("key.pem"));
    fs::write(&cert, identity.cert).unwrap();
    fs::write(&key, identity.key).unwrap();
    format!("[tls]\ncert = {cert:?}\nkey = {key:?}\n")
}

#[tokio::test]
async fn the_listener_speaks_tls_in_both_protocols() {
    let (dir, authority) = (TempDir::new().unwrap(), Authority::new());
    let toml = certify(&dir, &authority) + "[limits]\nheader_time = '3s'";
    let rig = scripted(&toml, |_| Reply::text("hi").and_plan(&["a"]).and_work()).await;
    let (address, url) = (rig.proxy.address(), rig.proxy.url(Api::Chat.path()));
    assert_has(&rig.proxy.stdout(), &format!("OPENAI_BASE_URL=https://{address}/v1"));

    let mut link = Link::over(authority.connect(address, H2).await.unwrap()).await;
    let streamed = read_all(link.send(&url, &turn_body(Api::Chat, true)).await).await.unwrap();
    assert_eq!(Answer::of_stream(Api::Chat, &streamed).call_names(), ["shell"]);

    let (mut socket, mut reply) = (authority.connect(address, HTTP1).await.unwrap(), String::new());
    socket
        .write_all(raw_turn(false).replacen("\r\n", "\r\nconnection: close\r\n", 1).as_bytes())
        .await
        .unwrap();
    patiently("the reply", socket.read_to_string(&mut reply)).await.unwrap();
    assert!(
        reply.starts_with("HTTP/1.1 200") && reply.contains("shell") && !reply.contains(TOOL),
        "{reply}"
    );

    for no_handshake in ["", "GET /healthz HTTP/1.1\r\n\r\n"] {
        assert!(!Wire::to(address, no_handshake).await.closed().await.contains("ok"));
    }
}

#[tokio::test]
async fn a_reload_takes_a_new_certificate_but_not_a_broken_one() {
    let (dir, old, new) = (TempDir::new().unwrap(), Authority::new(), Authority::new());
    let rig = Rig::configured(&certify(&dir, &old)).await;
    let address = rig.proxy.address();
    assert!(old.connect(address, H2).await.is_ok() && new.connect(address, H2).await.is_err());

    let toml = certify(&dir, &new);
    reload(&rig.proxy, &toml, "reloaded").await;
    assert!(new.connect(address, H2).await.is_ok());

    // As when a renewal has written one file of the two.
    fs::write(dir.path().join("key.pem"), old.issue("localhost").key).unwrap();
    reload(&rig.proxy, &toml, "kept the old configuration").await;
    assert!(new.connect(address, H2).await.is_ok());
    assert_has(&Launch::new(&rig.upstream.url()).config(&toml).refusal().await, "tls.key");
}

#[tokio::test]
async fn a_large_reply_arrives_whole_over_http2() {
    let body = (0..200_000).map(|number| format!("{number} ")).collect::<String>();
    let rig = Rig::start().await;
    let mut link = Link::over(Wire::to(rig.proxy.address(), "").await.socket).await;
    for path in [Api::Chat.path(), "/v1/embeddings"] {
        rig.upstream.push(Reply::status(410, &body));
        let reply = link.send(&rig.proxy.url(path), &turn_body(Api::Chat, false)).await;
        assert!(read_all(reply).await.unwrap() == body, "{path}");
    }
}

/// nginx speaks this to its upstreams unless told otherwise.
#[tokio::test]
async fn an_http_1_0_client_gets_a_stream_that_ends_with_the_connection() {
    let rig = scripted("", |_| Reply::text("hi")).await;
    let mut client =
        Wire::to(rig.proxy.address(), raw_turn(true).replacen("HTTP/1.1", "HTTP/1.0", 1)).await;
    assert!(!client.head().await.contains("chunked"));
    let answer = Answer::of_stream(Api::Chat, &client.closed().await);
    assert_eq!((&*answer.text, answer.finish), ("hi", Finish::Stop));
}

#[tokio::test]
async fn one_connection_of_many_takes_headers_and_bodies_as_large_as_any() {
    let rig = scripted("[limits]\nheader_time = '10m'", |_| Reply::text("hi")).await;
    let (address, mut crowd) = (rig.proxy.address(), Vec::new());
    for _ in 0..300 {
        crowd.push(Wire::to(address, "").await);
    }
    let body = turn_body(Api::Chat, false).replacen('{', &format!("{{{}", " ".repeat(200_000)), 1);
    let request = format!(
        "POST /v1/chat/completions HTTP/1.1\r\nhost: localhost\r\nx-large: {}\r\ncontent-length: {}\r\n\r\n{body}",
        "x".repeat(32 * 1024),
        body.len()
    );
    let mut wire = Wire::to(address, "").await;
    for _ in 0..2 {
        wire.send(&request).await;
        assert_eq!(Answer::read(Api::Chat, wire.reply().await).text, "hi");
    }
}
