//! What passes through, and what must not.

use super::kit::*;
use crate::support::*;

const HOP_BY_HOP: &str = "connection: x-private\r\nx-private: 1\r\nkeep-alive: timeout=5\r\nproxy-connection: keep-alive\r\n";

#[tokio::test]
async fn headers_of_one_hop_and_our_own_stop_here() {
    let (proxy, port) = before_port("").await;
    let body = turn_body(Api::Chat, false);
    let answer =
        text(&Reply::text("hi").render(Api::Chat, &serde_json::from_str(&body).unwrap()).concat());
    for path in ["/v1/chat/completions", "/v1/embeddings"] {
        let ours = "x-plantail: on\r\nX-Plantail-Session: named\r\nx-plantail-other: 1\r\n";
        let kept = "authorization: Bearer sk-1\r\nx-twice: 1\r\nx-twice: 2\r\ntraceparent: 00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01\r\n";
        let request = format!(
            "POST {path}?a=%2F&b HTTP/1.1\r\nhost: localhost\r\n{HOP_BY_HOP}te: trailers\r\nproxy-authorization: Basic eA==\r\n\
             {ours}{kept}content-length: {}\r\n\r\n{body}",
            body.len()
        );
        let (mut client, mut upstream) =
            (Wire::to(proxy.address(), request).await, port.accept().await);
        let (head, _) = upstream.message().await;
        assert!(head.starts_with(&format!("POST {path}?a=%2F&b HTTP/1.1\r\n")), "{head}");
        assert_has(&head, &format!("host: {}\r\n", port.address));
        kept.lines().for_each(|line| assert_has(&head, line));
        for name in ["x-plantail", "connection", "x-private", "keep-alive", "\nte:", "proxy-"] {
            assert!(!head.contains(name), "{name} in {head}");
        }

        let kept = "set-cookie: a=1\r\nset-cookie: b=2\r\nx-ratelimit-remaining: 7\r\n";
        let length = answer.len();
        upstream.send(format!("HTTP/1.1 200 OK\r\nconnection: close\r\n{HOP_BY_HOP}{kept}content-length: {length}\r\n\r\n{answer}")).await;
        let (head, got) = client.message().await;
        kept.lines().for_each(|line| assert_has(&head, line));
        assert!(
            ["connection", "x-private", "keep-alive"].iter().all(|name| !head.contains(name)),
            "{head}"
        );
        assert_eq!(text(&got), answer);
    }
}

#[tokio::test]
async fn a_redirect_is_passed_on_and_not_followed() {
    let (rig, elsewhere) = (Rig::start().await, Upstream::replying(Vec::new()).await.unwrap());
    for status in [301, 302, 307, 308] {
        for request in
            [turn(&rig.proxy, Api::Messages, true), http::get(&rig.proxy.url("/v1/files"))]
        {
            rig.upstream.push(Reply::raw(status, &[("location", &elsewhere.url())], ["moved"]));
            let reply = request.send().await;
            assert_eq!((reply.status, reply.header("location")), (status, Some(&*elsewhere.url())));
        }
    }
    assert_eq!((rig.upstream.seen_count(), elsewhere.seen_count()), (8, 0));
}

/// Each side sends its next piece only when the other has had the last, and no limit on a turn's body applies.
#[tokio::test]
async fn other_routes_and_requests_that_opt_out_stream_both_ways_at_once() {
    let (proxy, port) = before_port("[limits]\nrequest_body = 4\nreply_body = 4").await;
    for start in
        ["PUT /s/name/v1/audio/x HTTP/1.1", "POST /v1/chat/completions HTTP/1.1\r\nx-plantail: OFF"]
    {
        let coded = "content-encoding: br\r\ntransfer-encoding: chunked\r\n";
        let request =
            format!("{start}\r\nhost: localhost\r\naccept-encoding: br\r\n{coded}\r\n3\r\nup0\r\n");
        let (mut client, mut upstream) =
            (Wire::to(proxy.address(), request).await, port.accept().await);
        let head = upstream.until("up0").await;
        [" /v1/", "accept-encoding: br", "content-encoding: br"]
            .iter()
            .for_each(|part| assert_has(&head, part));
        upstream
            .send(format!("HTTP/1.1 207 Multi-Status\r\nconnection: close\r\n{coded}\r\n"))
            .await;
        let head = client.head().await;
        assert!(
            head.starts_with("HTTP/1.1 207") && head.contains("content-encoding: br"),
            "{head}"
        );
        for piece in ["todo_write {", "not JSON", ""] {
            client.send(chunk(piece)).await;
            upstream.until(&format!("{piece}\r\n")).await;
            upstream.send(chunk(piece)).await;
            client
                .until(&if piece.is_empty() { "0\r\n\r\n".into() } else { format!("{piece}\r\n") })
                .await;
        }
    }
}

#[tokio::test]
async fn an_off_or_background_request_is_the_same_bytes_and_leaves_nothing() {
    let rig = scripted("", |_| Reply::status(200, r#"{ "name": "todo_write", "n": 1.50 }"#)).await;
    let (background, plain) =
        (r#"{ "input":"Go", "background" : true }"#, turn_body(Api::Messages, false));
    for (request, body) in [
        (http::post(&rig.proxy.url("/s/name/v1/responses")), background),
        (http::post(&rig.proxy.url("/s/name/v1/messages")).header("x-plantail", "off"), &plain),
    ] {
        let reply = request.json(body).send().await;
        assert_eq!(reply.text(), r#"{ "name": "todo_write", "n": 1.50 }"#);
        assert_eq!(reply.header("x-plantail-session"), None);
        assert_eq!(rig.upstream.seen().pop().unwrap().body, body);
    }
    assert_eq!(rig.proxy.admin("GET", "/sessions").send().await.ok()["sessions"], json!([]));
}

#[tokio::test]
async fn a_reply_without_a_body_keeps_its_headers() {
    let (proxy, port) = before_port("").await;
    let mut client =
        Wire::to(proxy.address(), "HEAD /v1/files/f HTTP/1.1\r\nhost: localhost\r\n\r\n").await;
    let mut upstream = port.asked().await;
    upstream.send("HTTP/1.1 200 OK\r\ncontent-length: 1234\r\n\r\n").await;
    assert_has(&client.head().await, "content-length: 1234");
}

#[tokio::test]
async fn an_upgrade_becomes_a_tunnel_that_still_counts_as_a_connection() {
    let (proxy, port) = before_port("").await;
    let (census, upgrade) =
        (Census::of(&proxy).await, "connection: upgrade\r\nupgrade: websocket\r\n");
    let ask = |path| {
        format!(
            "GET {path} HTTP/1.1\r\nhost: localhost\r\n{upgrade}sec-websocket-key: a2V5\r\n\r\n"
        )
    };
    Wire::to(proxy.address(), ask("/v1/responses"))
        .await
        .reply()
        .await
        .assert_error(426, "plantail_no_websocket");

    let (mut client, mut upstream) =
        (Wire::to(proxy.address(), ask("/v1/realtime")).await, port.accept().await);
    let head = upstream.head().await;
    upgrade.lines().chain(["sec-websocket-key: a2V5"]).for_each(|line| assert_has(&head, line));
    upstream.send(format!("HTTP/1.1 101 Switching Protocols\r\n{upgrade}\r\nfirst")).await;
    let head = client.until("first").await;
    upgrade.lines().chain(["HTTP/1.1 101"]).for_each(|line| assert_has(&head, line));
    client.send("second").await;
    assert_eq!(upstream.until("second").await, "second");
    assert!(gauge(&proxy, "connections").await >= 2, "the tunnel, and the request for the gauge");

    drop(client);
    upstream.closed().await;
    drop(upstream);
    census.assert_no_leak().await;
}

/// Java's HTTP client asks for this on every plain connection.
#[tokio::test]
async fn an_offer_of_h2c_is_ignored() {
    let rig = scripted("", |_| Reply::text("hi")).await;
    for request in [turn(&rig.proxy, Api::Chat, false), http::get(&rig.proxy.url("/v1/models"))] {
        let request =
            request.header("connection", "Upgrade, HTTP2-Settings").header("upgrade", "h2c");
        request.header("http2-settings", "AAMAAABk").send().await.ok();
    }
    assert!(
        rig.upstream
            .seen()
            .iter()
            .all(|seen| seen.header("upgrade").or(seen.header("http2-settings")).is_none())
    );
}

#[tokio::test]
async fn an_upstream_that_leads_back_here_is_refused() {
    let (other, itself) = (Upstream::replying(Vec::new()).await.unwrap(), "is plantail itself");
    let first = Launch::new("unused")
        .without_upstream()
        .config(&format!("upstream = '{}'", other.url()))
        .start()
        .await;
    for host in ["127.0.0.1", "localhost"] {
        let toml = format!("upstream = 'http://{host}:{}'", first.address().port());
        reload(&first, &toml, itself).await;
    }

    // Two in a row are fine, until the first is pointed at the second.
    let second = Launch::new(&first.url("")).start().await;
    assert_eq!(status(&second, "/v1/models").await, 200);
    reload(&first, &format!("upstream = '{}'", second.url("")), "reloaded").await;
    for request in [turn(&first, Api::Chat, true), http::get(&second.url("/v1/models"))] {
        let reply = request.send().await;
        reply.assert_error(508, "plantail_loop");
        assert_eq!(reply.header("x-should-retry"), Some("false"));
    }

    let address = second.address().to_string();
    drop(second);
    assert_has(&Launch::new(&address).listen(&address).refusal().await, itself);
}
