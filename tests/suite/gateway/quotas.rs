//! A key's three limits, and what it is charged.

use std::io::Write;

use super::operator::*;
use crate::support::*;

#[track_caller]
fn retry_after(response: &http::Response) -> u64 {
    response.header("retry-after").expect("no Retry-After").parse().unwrap()
}

fn off(agent: Agent) -> Agent {
    agent.with_header("x-plantail", "off")
}

/// A stream that has begun, and waits at the gate.
async fn held(agent: &mut Agent, gate: &Gate) -> http::Live {
    agent.push_user("Go");
    agent.begin([Reply::text("Yes").held_after(1, gate)]).await.open().await
}

#[tokio::test]
async fn requests_a_minute_count_everything_but_reading_plans() {
    let (rig, operator) = gateway("").await;
    let key = operator.add_key(&["alice", "--requests-per-minute", "1"]).await;
    let mut other = keyed(rig.agent(Api::Chat, false), &operator.add_key(&["alice"]).await);
    keyed(rig.agent(Api::Chat, false), &key).say("Go", [Reply::text("Yes")]).await;
    for agent in rig.agents().map(|agent| keyed(agent, &key)) {
        assert!(
            (1..=60).contains(&retry_after(&refused(&agent, 429, "plantail_rate_limit").await))
        );
        refused(&off(agent.clone()), 429, "plantail_rate_limit").await;
        for (method, path) in [("GET", "/v1/models"), ("DELETE", "/plantail/api/sessions/any")] {
            agent.http(method, path).send().await.assert_error(429, "plantail_rate_limit");
        }
        agent.http("GET", "/plantail/api/sessions").send().await.ok();
    }
    other.say("Go", [Reply::text("Yes")]).await;
}

#[tokio::test]
async fn a_turn_holds_its_slot_until_it_ends_or_its_client_leaves() {
    let (rig, operator) = gateway("").await;
    let key = operator.add_key(&["alice", "--concurrent-turns", "1"]).await;
    let plain = keyed(rig.agent(Api::Chat, true), &key);
    for mut agent in [plain.clone(), off(plain.clone())] {
        let gate = Gate::new();
        let live = held(&mut agent, &gate).await;
        assert_eq!(retry_after(&refused(&plain, 429, "plantail_concurrency_limit").await), 1);
        refused(&off(plain.clone()), 429, "plantail_concurrency_limit").await;
        plain.http("GET", "/v1/models").send().await.ok();
        gate.release();
        agent.finish(live).await;

        // The slot is free by the time that the client has its reply.
        for _ in 0..20 {
            agent.say("More", [Reply::text("Yes")]).await;
        }
        drop(held(&mut agent, &Gate::new()).await);
        rig.upstream.push(Reply::text("Yes"));
        let again =
            async || agent.http("POST", agent.api.path()).json(agent.request()).send().await;
        eventually("the slot", async || (again().await.status == 200).then_some(())).await;
    }
}

#[tokio::test]
async fn hidden_rounds_are_charged_and_a_spent_key_has_no_way_round() {
    clear_of_midnight().await;
    let (rig, operator) = gateway("[gateway]\nallow = [\"*\"]").await;
    let key = operator.add_key(&["alice", "--tokens-per-day", "3300"]).await;
    for agent in rig.agents() {
        keyed(agent, &key).say("Go", [plan(&["a"]).usage(100, 10), work().usage(200, 20)]).await;
    }
    assert_eq!(operator.usage("alice").await, [10, 20, 3000, 300]);

    rig.proxy.restart().await;
    for mut agent in rig.agents().map(|agent| keyed(agent, &key)) {
        let latest = seconds_to_midnight();
        let wait = retry_after(&refused(&agent, 429, "plantail_token_limit").await);
        assert!((seconds_to_midnight()..=latest).contains(&wait), "{wait}");
        refused(&off(agent.clone()), 429, "plantail_token_limit").await;
        refused(&agent.clone().named("other"), 429, "plantail_token_limit").await;
        for path in [
            "/v1/responses/compact",
            "/v1/embeddings",
            "/v1/completions",
            "/api/generate",
            "/v1beta/models/m:embedContent",
            "/v1/chat/%63ompletions",
            "/v1//messages/",
        ] {
            agent
                .http("POST", path)
                .json(agent.request())
                .send()
                .await
                .assert_error(429, "plantail_token_limit");
        }
        let realtime = agent
            .http("GET", "/v1/realtime")
            .header("connection", "upgrade")
            .header("upgrade", "websocket");
        realtime.send().await.assert_error(429, "plantail_token_limit");
        agent.set("background", true);
        refused(&agent, 429, "plantail_token_limit").await;
        agent.http("GET", "/plantail/api/sessions").send().await.ok();
    }
}

#[tokio::test]
async fn requests_that_go_through_untouched_are_charged() {
    let (rig, operator) = gateway("[gateway]\nallow = [\"POST /v1/embeddings\"]").await;
    let key = operator.add_key(&["alice"]).await;
    for agent in rig.agents() {
        let mut agent = off(keyed(agent, &key));
        agent.say("Go", [Reply::text("Yes").usage(100, 10)]).await;
        assert_eq!(agent.last_round().json(), {
            agent.history.truncate(1);
            agent.request()
        });
        agent.attempt([failure(500, "Not charged")]).await;
    }
    assert_eq!(operator.usage("alice").await, [10, 10, 1000, 100]);

    let vectors = json!({"data": [{"embedding": [0.5]}], "usage": {"prompt_tokens": 7}});
    rig.upstream.push(Reply::status(200, &vectors));
    let embed = http::post(&rig.proxy.url("/v1/embeddings")).header("x-api-key", &key);
    assert_eq!(embed.json(json!({"input": "text"})).send().await.ok(), vectors);
    assert_eq!(operator.usage("alice").await, [10, 11, 1007, 100]);
}

#[tokio::test]
async fn what_follows_the_last_event_of_an_untouched_stream_is_relayed_too() {
    let (rig, operator) = gateway("").await;
    let (mut agent, gate) = (
        off(keyed(rig.agent(Api::Responses, true), &operator.add_key(&["alice"]).await)),
        Gate::new(),
    );
    agent.push_user("Go");
    let mut pieces = Reply::text("Yes").usage(100, 10).rendered_for(&agent);
    let (count, sent) = (pieces.len(), [&pieces.concat()[..], b"data: [DONE]\n\n"].concat());
    pieces.push("data: [DONE]\n\n".into());
    let mut live = agent.begin([stream(pieces).held_after(count, &gate)]).await.open().await;
    live.until("response.completed").await;
    assert_eq!(operator.usage("alice").await, [1, 1, 100, 10]);
    gate.release();
    assert_eq!(live.finish().await.body, sent);
}

#[tokio::test]
async fn counts_that_are_not_reported_are_estimated() {
    let (rig, operator) = gateway("").await;
    for (owner, is_off, choices) in
        [("on", false, 1), ("off", true, 1), ("on-3", false, 3), ("off-3", true, 3)]
    {
        let mut agent = keyed(rig.agent(Api::Chat, true), &operator.add_key(&[owner]).await);
        agent.headers.extend(is_off.then(|| ("x-plantail".into(), "off".into())));
        agent.set("stream_options", json!({"include_usage": false}));
        agent.set("n", choices);
        agent.say("Go", [Reply::text("four".repeat(50))]).await;
        let prompt = agent.last_round().body.len().div_ceil(4) as u64;
        assert_eq!(operator.usage(owner).await, [1, 1, prompt, 50 * choices], "{owner}");
    }
}

#[tokio::test]
async fn a_compressed_request_is_estimated_by_its_text() {
    let (rig, operator) = gateway("").await;
    let mut agent = off(keyed(rig.agent(Api::Chat, false), &operator.add_key(&["alice"]).await));
    agent.push_user(&"word ".repeat(10_000));
    let (text, mut gzip) = (
        agent.request().to_string(),
        flate2::write::GzEncoder::new(Vec::new(), Default::default()),
    );
    gzip.write_all(text.as_bytes()).unwrap();
    rig.upstream
        .preempt(Reply::status(200, json!({"choices": [{"message": {"content": "four"}}]})));
    let request = agent.http("POST", agent.api.path()).header("content-encoding", "gzip");
    request.body(gzip.finish().unwrap()).send().await.ok();
    assert_eq!(operator.usage("alice").await, [1, 1, text.len().div_ceil(4) as u64, 1]);
}

#[tokio::test]
async fn a_background_response_is_charged_for_the_output_that_it_may_give() {
    let (rig, operator) = gateway("").await;
    for (owner, limit, charged) in [("limited", json!(300), 300), ("unlimited", Value::Null, 4096)]
    {
        let agent = keyed(rig.agent(Api::Responses, false), &operator.add_key(&[owner]).await);
        let request = json!({"model": "scripted", "input": "Go", "background": true, "max_output_tokens": limit});
        rig.upstream
            .preempt(Reply::status(200, json!({"id": "resp_1", "status": "queued", "output": []})));
        agent.http("POST", "/v1/responses").json(&request).send().await.ok();
        assert_eq!(
            operator.usage(owner).await,
            [1, 1, request.to_string().len().div_ceil(4) as u64, charged]
        );
    }
}

#[tokio::test]
async fn hanging_up_is_charged() {
    let (rig, operator) = gateway("").await;
    for (owner, is_off) in [("off", true), ("on", false)] {
        let mut agent = keyed(rig.agent(Api::Messages, true), &operator.add_key(&[owner]).await);
        agent.headers.extend(is_off.then(|| ("x-plantail".into(), "off".into())));
        let charged = async |turns| {
            eventually("the charge", async || {
                Some(operator.usage(owner).await).filter(|usage| usage[0] == turns)
            })
            .await
        };

        // Just before the event that has the count of output tokens.
        agent.push_user("Go");
        let reply = Reply::text("four".repeat(500)).usage(100, 500);
        let events = reply.clone().rendered_for(&agent).len();
        let mut live = agent.begin([reply.held_after(events - 2, &Gate::new())]).await.open().await;
        live.until("content_block_stop").await;
        drop(live);
        assert_eq!(charged(1).await, [1, 1, 100, 500], "{owner}");

        // Before the upstream has answered at all.
        let (request, before) =
            (agent.begin([Reply::text("Late").delayed(PATIENCE)]).await, rig.upstream.seen_count());
        tokio::select! {
            _ = request.open() => panic!("it was answered"),
            () = eventually("the request", async || (rig.upstream.seen_count() > before).then_some(())) => {}
        }
        let prompt = rig.upstream.seen().pop().unwrap().body.len().div_ceil(4) as u64;
        assert_eq!(charged(2).await, [2, 2, 100 + prompt, 500], "{owner}");
    }
}
