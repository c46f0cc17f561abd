//! Each limit on size or count lets its own value through, and refuses more by name.

use super::kit::*;
use crate::support::*;

fn padded(body: String, size: usize) -> String {
    " ".repeat(size - body.len()) + &body
}

fn announcing(length: usize, more: &str) -> String {
    format!(
        "POST /v1/chat/completions HTTP/1.1\r\nhost: localhost\r\n{more}content-length: {length}\r\n\r\n"
    )
}

#[tokio::test]
async fn request_body() {
    let rig = scripted("[limits]\nrequest_body = '1MiB'", |_| Reply::text("hi")).await;
    for api in APIS {
        let send =
            |size| turn(&rig.proxy, api, false).body(padded(turn_body(api, false), size)).send();
        send(MIB).await.ok();
        assert_has(
            &send(MIB + 1).await.assert_error(413, "plantail_request_too_large"),
            "limits.request_body",
        );
    }

    // Many clients write all of a request before they read.
    let mut client =
        Wire::to(rig.proxy.address(), announcing(16 * MIB, "") + &" ".repeat(16 * MIB)).await;
    client.reply().await.assert_error(413, "plantail_request_too_large");

    let head =
        "POST /v1/messages HTTP/1.1\r\nhost: localhost\r\ntransfer-encoding: chunked\r\n\r\n";
    let mut client =
        Wire::to(rig.proxy.address(), [head.as_bytes(), &chunk(vec![b' '; MIB + 1])].concat())
            .await;
    client.reply().await.assert_error(413, "plantail_request_too_large");
    assert_eq!(rig.upstream.seen_count(), APIS.len());
}

#[tokio::test]
async fn by_default_a_body_over_64_mib_is_refused_before_it_is_sent() {
    let rig = Rig::start().await;
    let mut client = Wire::to(rig.proxy.address(), announcing(64 * MIB + 1, "")).await;
    assert_has(&client.reply().await.assert_error(413, "plantail_request_too_large"), "64.0 MiB");
    let mut client =
        Wire::to(rig.proxy.address(), announcing(64 * MIB, "expect: 100-continue\r\n")).await;
    assert_eq!(client.reply().await.status, 100);
}

#[tokio::test]
async fn reply_body_and_sse_event() {
    let rig = Rig::configured("[limits]\nreply_body = '256KiB'\nsse_event = '64KiB'").await;
    for mut agent in rig.agents() {
        agent.say("Go", [Reply::text("x".repeat(2000))]).await;
        let (reply, limit) = match agent.streams {
            true => (
                stream_as(agent.api, [format!("data: {}", "x".repeat(65 * 1024))]),
                "limits.sse_event",
            ),
            false => (Reply::text("x".repeat(256 * 1024)), "limits.reply_body"),
        };
        agent.push_user("More");
        let answer = agent.attempt([reply]).await;
        assert_eq!(answer.code(), "plantail_reply_too_large");
        assert_has(answer.message(), limit);
    }

    let mut agent = rig.agent(Api::Chat, true);
    agent.push_user("Go");
    let piece = event(
        &json!({"id": "c", "choices": [{"index": 0, "delta": {"content": "x".repeat(32 * 1024)}}]}),
    );
    let reply = agent.begin([stream(vec![piece; 32])]).await.send().await;
    assert_has(Answer::read(Api::Chat, reply).message(), "limits.reply_body");
}

#[tokio::test]
async fn buffered() {
    let rig = scripted("[limits]\nbuffered = '1MiB'", |_| Reply::text("hi")).await;
    let (proxy, census) = (&rig.proxy, Census::of(&rig.proxy).await);
    let hog = Wire::to(proxy.address(), announcing(2 * MIB, "") + &" ".repeat(MIB - 10)).await;
    eventually("the bytes to count", async || {
        (gauge(proxy, "buffered_bytes").await == MIB as u64 - 10).then_some(())
    })
    .await;

    let reply = turn(proxy, Api::Chat, true).send().await;
    assert_has(&reply.assert_error(503, "plantail_overloaded"), "limits.buffered");
    assert_eq!(reply.header("retry-after"), Some("1"));

    drop(hog);
    census.assert_no_leak().await;
    turn(proxy, Api::Chat, false).send().await.ok();
}

#[tokio::test]
async fn items_and_their_length() {
    for (toml, items, chars) in [("", 2000, 2000), ("[limits]\nitems = 3\nitem_chars = 10", 3, 10)]
    {
        let mut agent = Rig::configured(toml).await.agent(Api::Chat, false);
        let list = |items: usize, chars: usize| {
            let texts: Vec<_> =
                (1..items).map(|at| at.to_string()).chain(["é".repeat(chars)]).collect();
            plan(&texts.iter().map(String::as_str).collect::<Vec<_>>())
        };
        agent
            .say(
                "Go",
                [list(items, chars), list(items + 1, 1), list(1, chars + 1), Reply::text("hi")],
            )
            .await;
        let results = our_results(agent.last_round());
        for (result, limit) in results[1..].iter().zip([items, chars]) {
            assert!(result.starts_with("Error") && result.contains(&limit.to_string()), "{result}");
        }
        assert_eq!((results.len(), agent.stored_plan().await.len()), (3, items));
    }
}

#[tokio::test]
async fn name_chars() {
    let rig = scripted("", |_| Reply::text("hi")).await;
    let named = |name: String| {
        http::post(&rig.proxy.url(&format!("/s/{name}/v1/messages")))
            .json(turn_body(Api::Messages, false))
    };
    named("%C3%A9".repeat(200)).send().await.ok();
    for (request, cause) in [
        (named("%C3%A9".repeat(201)), "limits.name_chars"),
        (
            turn(&rig.proxy, Api::Chat, true).header("x-plantail-session", &"n".repeat(201)),
            "limits.name_chars",
        ),
        (named("%20".into()), "empty"),
        (named("a%0Ab".into()), "control"),
        (named("%FF".into()), "UTF-8"),
    ] {
        assert_has(&request.send().await.assert_error(400, "plantail_bad_name"), cause);
    }
}

#[tokio::test]
async fn sessions_per_tenant() {
    let rig = Rig::configured("[limits]\nsessions_per_tenant = 2").await;
    let mut first = rig.agent(Api::Chat, false);
    first.say("Go", [plan(&["a"]).and_work()]).await;
    // The one without a plan makes room for the next.
    first.afresh(Api::Chat).say("Chat", [Reply::text("hi")]).await;
    first.afresh(Api::Chat).say("Build", [plan(&["b"]).and_work()]).await;

    let reply = first.http("POST", Api::Chat.path()).json(turn_body(Api::Chat, false)).send().await;
    assert_has(&reply.assert_error(429, "plantail_session_limit"), "limits.sessions_per_tenant");
    assert!(reply.header("retry-after").is_some());
    first.go_on([Reply::text("Done")]).await;
    first.assert_ends_with(&["a"]);
    rig.agent(Api::Chat, false).say("Another tenant", [Reply::text("hi")]).await;
}

#[tokio::test]
async fn connections() {
    let rig =
        scripted("[limits]\nconnections = 2\nheader_time = '10m'", |_| Reply::text("hi")).await;
    let (address, ask) =
        (rig.proxy.address(), "GET /v1/models HTTP/1.1\r\nhost: localhost\r\n\r\n");
    let mut open = [Wire::to(address, ask).await, Wire::to(address, ask).await];
    for wire in &mut open {
        assert_eq!(wire.reply().await.status, 200);
    }

    let mut third = Wire::to(address, raw_turn(true)).await;
    let reply = third.reply().await;
    assert_has(&reply.assert_error(503, "plantail_overloaded"), "limits.connections");
    assert_eq!((reply.header("retry-after"), &*third.closed().await), (Some("1"), ""));
    assert_eq!(status(&rig.proxy, "/healthz").await, 200);

    drop(open);
    eventually("room", async || (status(&rig.proxy, "/v1/models").await == 200).then_some(()))
        .await;
}

#[tokio::test]
async fn headers_that_are_too_large_or_not_http() {
    let rig = Rig::start().await;
    let census = Census::of(&rig.proxy).await;
    let with_header =
        |size| format!("GET /healthz HTTP/1.1\r\nhost: localhost\r\nx-large: {}", "x".repeat(size));
    for (request, status) in [
        (with_header(32 * 1024) + "\r\n\r\n", 200),
        (with_header(64 * 1024 - with_header(0).len()), 431),
        ("hello\r\n\r\n".into(), 400),
        ("POST /v1/messages HTTP/1.1\r\nhost: localhost\r\ncontent-length: -1\r\n\r\n".into(), 400),
        (
            "POST /v1/messages HTTP/1.1\r\nhost: localhost\r\ntransfer-encoding: chunked\r\n\r\nzz\r\n"
                .into(),
            400,
        ),
    ] {
        assert_eq!(
            Wire::to(rig.proxy.address(), &request).await.reply().await.status,
            status,
            "{request:.80}"
        );
    }
    census.assert_no_leak().await;
}

#[tokio::test]
async fn the_limits_on_headers_and_on_a_plans_body_are_as_stated() {
    let proxy = Rig::start().await.proxy;
    for (kib, status) in [(60, 200), (65, 431), (100, 431)] {
        let request = http::get(&proxy.url("/healthz")).header("x-long", &"a".repeat(kib << 10));
        assert_eq!(request.send().await.status, status, "{kib} KiB");
    }
    let reply = proxy.admin("PUT", "/sessions/job/todo.md").body(vec![b'x'; 17 * MIB]).send().await;
    assert_has(
        &reply.assert_error(413, "plantail_request_too_large"),
        "16.0 MiB, the most that the plan API takes",
    );
}
