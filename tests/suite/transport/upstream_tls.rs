//! How upstreams are reached: TLS, HTTP/2, the pool, and HTTP proxies.

use std::sync::Arc;

use futures_util::future::join_all;
use tokio::net::TcpStream;

use super::kit::*;
use crate::support::*;

struct Secured {
    authority: Authority,
    upstream: Arc<Upstream>,
    front: TlsFront,
}

impl Secured {
    async fn start(protocol: &str) -> Self {
        let (authority, upstream) =
            (Authority::new(), Upstream::start(|_| Reply::text("hi")).await.unwrap());
        let upstream = Arc::new(upstream);
        let front = TlsFront::start(&upstream, &authority.issue("localhost"), protocol).await;
        Self { authority, upstream, front }
    }

    fn launch(&self) -> Launch {
        Launch::new(&self.front.url()).config(&self.authority.trusted())
    }

    async fn rig(&self) -> Rig {
        Rig { proxy: self.launch().start().await, upstream: self.upstream.clone() }
    }
}

#[tokio::test]
async fn turns_go_over_tls_in_either_protocol_and_share_connections() {
    for protocol in [HTTP1, H2] {
        let secured = Secured::start(protocol).await;
        for mut agent in secured.rig().await.agents() {
            agent.say("Go", [plan(&["a"]), work()]).await;
            assert_eq!(agent.go_on([Reply::text("Done")]).await.text, "Done");
            agent.assert_ends_with(&["a"]);
            agent.assert_append_only();
        }
        // A round may begin before the last one's connection is back, so HTTP/1.1 can need a few.
        let connections = secured.front.connections();
        assert!(connections.iter().all(|agreed| agreed == protocol), "{connections:?}");
        assert!(
            connections.len() <= if protocol == H2 { 1 } else { 6 },
            "30 rounds took {connections:?}"
        );
    }
}

/// Long runs of a request are sent from where they lie, and this one comes to have more than one write can take.
#[tokio::test]
async fn a_request_in_many_pieces_arrives_whole() {
    let (http1, h2) = (Secured::start(HTTP1).await, Secured::start(H2).await);
    for rig in [Rig::start().await, http1.rig().await, h2.rig().await] {
        let mut agent = rig.agent(Api::Chat, false);
        agent.say("Go", [plan(&["a"]), work()]).await;
        let results: Vec<_> = (0..36).map(|n| format!("result {n}; ").repeat(900)).collect();
        for result in &results {
            agent.push_results(result);
            agent.turn([work()]).await;
        }
        let sent = String::from_utf8_lossy(&agent.last_round().body);
        assert!(results.iter().all(|result| sent.contains(result)));
        agent.assert_ends_with(&["a"]);
        agent.assert_append_only();
    }
}

#[tokio::test]
async fn plain_connections_are_used_again() {
    let (upstream, port) =
        (Arc::new(Upstream::start(|_| Reply::text("hi")).await.unwrap()), Port::open().await);
    let (proxy, mut connections) = (Launch::new(&port.address.to_string()).start().await, 0);
    let turns = async {
        for streams in [true, false].repeat(10) {
            assert_eq!(
                Answer::read(Api::Chat, turn(&proxy, Api::Chat, streams).send().await).text,
                "hi"
            );
        }
    };
    let serve = async {
        loop {
            tokio::spawn(upstream.serve_connection(port.accept().await.socket));
            connections += 1;
        }
    };
    tokio::select! {
        () = turns => {}
        () = serve => {}
    }
    assert!(connections <= 6, "20 turns took {connections} connections");
}

#[tokio::test]
async fn a_certificate_that_is_not_right_is_refused_before_anything_is_sent() {
    let Secured { authority, upstream, .. } = Secured::start(H2).await;
    for (identity, cause) in [
        (Authority::new().issue("localhost"), "set ca_file"),
        (authority.issue("other.test"), "not valid for name"),
        (authority.issue_until("localhost", 2001), "expired"),
    ] {
        let front = TlsFront::start(&upstream, &identity, H2).await;
        let proxy = Launch::new(&front.url()).config(&authority.trusted()).start().await;
        for request in [turn(&proxy, Api::Chat, true), http::get(&proxy.url("/v1/models"))] {
            assert_has(
                &request.send().await.assert_error(502, "plantail_upstream_unreachable"),
                cause,
            );
        }
        assert_eq!(
            proxy.whole_log().await.matches(cause).count(),
            2,
            "{}",
            proxy.whole_log().await
        );
    }
    assert_eq!(upstream.seen_count(), 0);
}

#[tokio::test]
async fn the_systems_roots_are_trusted_and_no_others() {
    let secured = Secured::start(H2).await;
    let launch = Launch::new(&secured.front.url());
    assert_eq!(status(&launch.clone().start().await, "/v1/models").await, 502);
    let proxy =
        launch.variable("SSL_CERT_FILE", secured.authority.file().to_str().unwrap()).start().await;
    assert_eq!(status(&proxy, "/v1/models").await, 200);
}

#[tokio::test]
async fn https_to_a_plain_server_says_so() {
    let upstream = Upstream::replying(Vec::new()).await.unwrap();
    let proxy = Launch::new(&format!("https://{}", upstream.address())).start().await;
    let reply = http::get(&proxy.url("/v1/models")).send().await;
    assert_has(&reply.assert_error(502, "plantail_upstream_unreachable"), "http://");
}

/// The upstream allows 200 streams on a connection.
#[tokio::test]
async fn more_streams_than_one_connection_takes_do_not_queue() {
    let (secured, gate) = (Secured::start(H2).await, Gate::new());
    let proxy = secured.launch().start().await;
    let mut open = Vec::new();
    for _ in 0..210 {
        secured.upstream.push(stream(["one", "two"]).held_after(1, &gate));
        open.push(http::get(&proxy.url("/v1/feed")).open().await);
    }
    gate.release();
    assert!(
        join_all(open.into_iter().map(http::Live::finish))
            .await
            .iter()
            .all(|reply| reply.text() == "onetwo")
    );
}

#[tokio::test]
async fn clients_that_do_not_read_stall_no_other_stream_of_the_connection() {
    let secured = Secured::start(H2).await;
    let (proxy, piece) = (secured.launch().start().await, bytes::Bytes::from(vec![b'x'; MIB]));
    let mut stalled = Vec::new();
    for _ in 0..12 {
        secured.upstream.push(stream(vec![piece.clone(); 64]));
        stalled.push(
            Wire::to(proxy.address(), "GET /v1/large HTTP/1.1\r\nhost: localhost\r\n\r\n").await,
        );
        stalled.last_mut().unwrap().head().await;
    }
    // It gets its share of the connection, so the others have filled their windows long before it ends.
    secured.upstream.push(stream(vec![piece; 24]));
    assert_eq!(http::get(&proxy.url("/v1/large")).send().await.body.len(), 24 * MIB);
    assert_eq!(secured.front.connections(), [H2]);
}

#[tokio::test]
async fn https_proxy_is_asked_for_a_tunnel_with_its_password() {
    let (secured, port) = (Secured::start(H2).await, Port::open().await);
    let url = format!("http://me:p%40ss@{}", port.address);
    let launch = secured.launch().variable("HTTPS_PROXY", "").variable("https_proxy", &url);
    let proxy = launch.variable("NO_PROXY", "other.test").start().await;
    let tunnel = async {
        let mut wire = port.accept().await;
        let head = wire.head().await;
        assert!(
            head.starts_with(&format!("CONNECT localhost:{} ", secured.front.address.port())),
            "{head}"
        );
        assert_has(&head, "Basic bWU6cEBzcw==");
        wire.send("HTTP/1.1 200 OK\r\n\r\n").await;
        let mut onward = TcpStream::connect(secured.front.address).await.unwrap();
        tokio::spawn(
            async move { tokio::io::copy_bidirectional(&mut wire.socket, &mut onward).await },
        );
    };
    let (reply, ()) = tokio::join!(turn(&proxy, Api::Chat, true).send(), tunnel);
    assert_eq!(Answer::read(Api::Chat, reply).text, "hi");
    assert_eq!(secured.upstream.seen()[0].header("proxy-authorization"), None);
}

#[tokio::test]
async fn a_proxy_that_refuses_is_named_and_not_gone_around() {
    let (secured, port) = (Secured::start(H2).await, Port::open().await);
    let proxy = secured
        .launch()
        .variable("HTTPS_PROXY", &format!("me:hunter2@{}", port.address))
        .start()
        .await;
    let refuse = async {
        port.asked().await.send("HTTP/1.1 407 Proxy Authentication Required\r\n\r\n").await
    };
    let (reply, ()) = tokio::join!(turn(&proxy, Api::Chat, false).send(), refuse);
    assert_has(&reply.assert_error(502, "plantail_upstream_unreachable"), "check HTTPS_PROXY");
    assert!(!(reply.text() + &proxy.whole_log().await).contains("hunter2"));
    assert_eq!(secured.upstream.seen_count(), 0);
}

/// The proxy never answers, so a request that went to it would fail.
#[tokio::test]
async fn no_proxy_and_plain_http_to_loopback_go_direct() {
    let (secured, port) = (Secured::start(H2).await, Port::open().await);
    let by_address =
        TlsFront::start(&secured.upstream, &secured.authority.issue("127.0.0.1"), H2).await;
    for (upstream, direct) in [
        (secured.front.url(), "other.test, localhost"),
        (format!("https://{}", by_address.address), "127.0.0.0/8"),
        (format!("https://{}", by_address.address), "*"),
        (secured.upstream.url(), ""),
    ] {
        let launch = Launch::new(&upstream)
            .config(&secured.authority.trusted())
            .variable("no_proxy", direct);
        let launch = launch.variable("http_proxy", &format!("http://{}", port.address));
        let proxy =
            launch.variable("HTTPS_PROXY", &format!("http://{}", port.address)).start().await;
        assert_eq!(status(&proxy, "/v1/models").await, 200, "{direct}");
    }
}

#[tokio::test]
async fn a_self_signed_certificate_is_trusted_if_it_is_in_ca_file_and_still_has_to_be_right() {
    let (secured, file) = (Secured::start(H2).await, tempfile::NamedTempFile::new().unwrap());
    for (name, year, is_listed, cause) in [
        ("localhost", 4000, true, None),
        ("localhost", 4000, false, Some("set ca_file")),
        ("other.test", 4000, true, Some("not valid for name")),
        ("localhost", 2001, true, Some("expired")),
    ] {
        let identity = Identity::self_signed(name, year);
        std::fs::write(
            &file,
            if is_listed { identity.cert.clone() } else { Identity::self_signed(name, year).cert },
        )
        .unwrap();
        let front = TlsFront::start(&secured.upstream, &identity, H2).await;
        let proxy =
            Launch::new(&front.url()).config(&format!("ca_file = {:?}", file.path())).start().await;
        let reply = http::get(&proxy.url("/v1/models")).send().await;
        match cause {
            Some(cause) => {
                assert_has(&reply.assert_error(502, "plantail_upstream_unreachable"), cause)
            }
            None => _ = reply.ok(),
        }
    }
}

/// The upstream's name is never looked up: only the proxy, on loopback, is connected to.
#[tokio::test]
async fn http_proxy_is_sent_the_whole_url_of_a_plain_upstream() {
    let port = Port::open().await;
    let launch = Launch::new("http://model.invalid:8000/v1")
        .variable("http_proxy", &format!("me:pw@{}", port.address));
    let proxy = launch.start().await;
    let answer = async {
        let mut wire = port.accept().await;
        let head = wire.head().await;
        assert!(head.starts_with("GET http://model.invalid:8000/v1/models HTTP/1.1"), "{head}");
        assert_has(&head, "proxy-authorization: Basic bWU6cHc=");
        wire.send("HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\n{}").await;
    };
    assert_eq!(tokio::join!(status(&proxy, "/v1/models"), answer).0, 200);
}
