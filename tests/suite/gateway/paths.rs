//! A turn is known by the end of its path, and a gateway's checks hold on every path.

use super::operator::{Operator, keyed};
use crate::support::*;

const VERTEX: &str = "/v1/projects/p/locations/l/publishers";
const STORED_KEY: &str = "stored-0123456789abcdef";

/// The path that the upstream got, and the request.
async fn turn_at(agent: &mut Agent, path: &str) -> Seen {
    agent.history = vec![agent.api.user("Go")];
    agent.rig.upstream.preempt(Reply::status(200, "{}"));
    agent.http("POST", path).json(agent.request()).send().await.ok();
    agent.rig.upstream.seen().pop().unwrap()
}

fn turn_paths() -> Vec<(Api, String)> {
    let vertex = [
        (Api::Messages, format!("{VERTEX}/anthropic/models/claude@1:rawPredict")),
        (Api::Gemini, format!("{VERTEX}/google/models/g:generateContent")),
    ];
    let others = [
        (Api::Chat, "/openai/deployments/gpt4o/chat/completions?api-version=2024-10-21"),
        (Api::Chat, "/openai/v1/chat/completions"),
        (Api::Responses, "/openai/responses?api-version=preview"),
        (Api::Responses, "/openai/v1/responses"),
        (Api::Gemini, "/v1beta/models/g:generateContent"),
        (Api::Gemini, "/v1/models/g%3AgenerateContent"),
        (Api::Ollama, "/api/chat"),
    ];
    others.map(|(api, path)| (api, path.to_owned())).into_iter().chain(vertex).collect()
}

/// A gateway with a stored key, and an agent's key for each of two people.
async fn gateway(more: &str) -> (Rig, [String; 2]) {
    let upstream = Upstream::replying(Vec::new()).await.unwrap();
    let config = format!("{more}\n[[upstreams]]\nurl = '{}'\nkey_env = 'STORED'", upstream.url());
    let launch = Launch::new(&upstream.url())
        .without_upstream()
        .config(&config)
        .variable("STORED", STORED_KEY);
    let rig = Rig { proxy: launch.start().await, upstream: upstream.into() };
    let operator = Operator::of(&rig.proxy);
    let keys = [operator.add_key(&["ann"]).await, operator.add_key(&["bob"]).await];
    (rig, keys)
}

#[tokio::test]
async fn each_vendors_path_is_a_turn_and_goes_upstream_as_it_came() {
    let rig = Rig::start().await;
    let unknown_prefixes = [
        (Api::Chat, "/api/v1/chat/completions".into()),
        (Api::Messages, "/anthropic/v1/messages".into()),
    ];
    for (api, path) in turn_paths().into_iter().chain(unknown_prefixes) {
        for mut agent in [rig.agent(api, false), rig.agent(api, false).named("job")] {
            let seen = turn_at(&mut agent, &path).await;
            assert_eq!((&seen.path, seen.tool_names()), (&path, vec!["shell".into(), TOOL.into()]));
        }
    }
}

#[tokio::test]
async fn a_plan_lasts_on_vertex_and_the_keeper_asks_where_nothing_is_streamed() {
    let rig = Rig::configured("keeper = 'proxy'").await;
    let mut agent = rig.agent(Api::Messages, true);
    agent.set("anthropic_version", "vertex-2023-10-16");
    agent.push_user("Do A, B and C");
    [Reply::text(r#"{"steps": ["A", "B", "C"]}"#), work()]
        .into_iter()
        .for_each(|reply| rig.upstream.push(reply));
    let path = format!("{VERTEX}/anthropic/models/claude:streamRawPredict");
    agent.http("POST", &path).json(agent.request()).send().await;
    let seen = rig.upstream.seen();
    assert_eq!([&seen[0].path, &seen[1].path], [&path.replace("streamRaw", "raw"), &path]);
    assert_eq!(seen[0].json()["anthropic_version"], "vertex-2023-10-16");
    assert!(seen[1].last_text().contains("<plan-status>"));
}

#[tokio::test]
async fn the_version_may_be_left_out_at_either_end() {
    let upstream = std::sync::Arc::new(Upstream::replying(Vec::new()).await.unwrap());
    for (base, api, path, expected) in [
        ("/v1", Api::Chat, "/chat/completions", "/v1/chat/completions"),
        ("", Api::Responses, "/responses", "/v1/responses"),
        ("/v1", Api::Messages, "/messages", "/v1/messages"),
        ("/.", Api::Chat, "/v1/chat/completions", "/chat/completions"),
        ("/.", Api::Chat, "/chat/completions", "/chat/completions"),
        ("/", Api::Chat, "/v1/chat/completions", "/v1/chat/completions"),
        (
            "/v1beta",
            Api::Gemini,
            "/v1beta/models/g:generateContent",
            "/v1beta/models/g:generateContent",
        ),
        (
            "/gemini",
            Api::Gemini,
            "/models/g:generateContent",
            "/gemini/v1beta/models/g:generateContent",
        ),
        (
            "/openai/v1",
            Api::Chat,
            "/openai/deployments/d/chat/completions",
            "/openai/deployments/d/chat/completions",
        ),
    ] {
        let proxy = Launch::new(&format!("http://{}{base}", upstream.address())).start().await;
        let seen =
            turn_at(&mut Rig { proxy, upstream: upstream.clone() }.agent(api, false), path).await;
        assert_eq!((&*seen.path, seen.tool_names().len()), (expected, 2));
    }
}

#[tokio::test]
async fn other_routes_pass_and_one_that_holds_messages_is_logged_once_without_its_key() {
    let rig = Rig::start().await;
    let conversation = json!({"messages": [{"role": "user", "content": "Go"}]});
    for (path, body) in [
        ("/api/embed", json!({"input": "a"})),
        ("/v1beta/models/g:embedContent", json!({"content": {}})),
        ("/upload/v1beta/files", json!({})),
        ("/openai/deployments/d/embeddings", json!({"input": "a"})),
        ("/v1/threads/t/messages?key=hunter2", conversation.clone()),
        ("/v1/threads/t/messages?key=hunter2", conversation),
        ("/v1/other/chat/completions", json!({"prompt": "a"})),
    ] {
        rig.upstream.preempt(Reply::status(200, "{}"));
        http::post(&rig.proxy.url(path)).json(&body).send().await.ok();
        let seen = rig.upstream.seen().pop().unwrap();
        assert_eq!((&*seen.path, seen.json()), (path, body));
    }
    let log = rig.proxy.whole_log().await;
    let notices: Vec<_> = log.lines().filter(|line| line.contains("passed with no plan")).collect();
    assert!(
        notices.len() == 2
            && notices[0].contains("/v1/threads/t/messages")
            && !log.contains("hunter2"),
        "{log}"
    );
}

#[tokio::test]
async fn a_key_in_the_query_is_in_no_log_line_whatever_goes_wrong() {
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let proxy =
        Launch::new(&format!("http://{closed}")).variable("PLANTAIL_LOG", "trace").start().await;
    for (verb, body, status) in [
        ("generateContent", r#"{"contents":[]}"#, 502),
        ("generateContent", "{", 400),
        ("embedContent", "{}", 502),
    ] {
        let reply = http::post(&proxy.url(&format!("/v1beta/models/g:{verb}?key=hunter2")))
            .json(body)
            .send()
            .await;
        assert_eq!(
            (reply.status, reply.json()["error"]["code"].as_u64()),
            (status, Some(status.into()))
        );
        assert!(
            !(reply.text() + &proxy.whole_log().await).contains("hunter2"),
            "{}",
            proxy.whole_log().await
        );
    }
}

#[tokio::test]
async fn the_stored_key_goes_where_each_host_wants_it() {
    let (rig, [key, _]) = gateway("").await;
    for (api, path) in turn_paths() {
        let seen = turn_at(&mut keyed(rig.agent(api, false), &key), &path).await;
        let (header, value) = match api {
            _ if path.starts_with("/openai/v1") => {
                ("authorization", format!("Bearer {STORED_KEY}"))
            }
            Api::Chat | Api::Responses => ("api-key", STORED_KEY.to_owned()),
            Api::Gemini => ("x-goog-api-key", STORED_KEY.to_owned()),
            Api::Messages | Api::Ollama => ("authorization", format!("Bearer {STORED_KEY}")),
        };
        assert_eq!(seen.header(header), Some(&*value), "{path}");
        assert!(!format!("{:?}", seen.headers).contains(&key));
    }
}

#[tokio::test]
async fn any_path_but_a_documented_turns_needs_the_allow_list() {
    let (rig, [key, _]) = gateway("gateway.allow = ['GET /api/tags', 'GET /v1/models']").await;
    let mut agent = keyed(rig.agent(Api::Chat, false), &key);
    agent.push_user("Go");
    for (method, path) in [
        ("DELETE", "/api/delete"),
        ("GET", "/v1beta/files"),
        ("GET", "/files"),
        ("GET", "/openai/files"),
        ("POST", "/v1/fine_tuning/jobs/chat/completions"),
        ("POST", "/v1beta/files/x/models/g:generateContent"),
        ("GET", "/x/v1/responses/resp_1"),
    ] {
        agent
            .http(method, path)
            .json(agent.request())
            .send()
            .await
            .assert_error(403, "plantail_forbidden");
    }
    assert_eq!(rig.upstream.seen_count(), 0);
    for path in ["/api/tags", "/models"] {
        rig.upstream.preempt(Reply::status(200, "{}"));
        agent.http("GET", path).send().await.ok();
    }
}

#[tokio::test]
async fn what_the_upstream_stores_is_its_makers_on_every_path() {
    let (rig, keys) = gateway("gateway.allow = ['* /v1beta/cachedContents*']").await;
    let [mut ann, bob] = keys
        .clone()
        .map(|key| keyed(rig.agent(Api::Responses, false), &key).remembering(Memory::References));
    let id = ann.say("Go", [plan(&["A"]), work()]).await.reply["id"].clone();
    for prefix in ["", "/openai", "/openai/v1"] {
        let path = format!("{prefix}/responses/{}", string(&id));
        assert_eq!(ann.http("GET", &path).send().await.ok()["id"], id);
        bob.http("GET", &path).send().await.assert_error(404, "plantail_not_found");
        let next = json!({"input": "Go", "previous_response_id": id});
        bob.http("POST", &format!("{prefix}/responses"))
            .json(next)
            .send()
            .await
            .assert_error(404, "plantail_not_found");
    }

    let [ann, bob] = keys.map(|key| keyed(rig.agent(Api::Gemini, false), &key));
    rig.upstream.push(Reply::status(200, json!({"name": "cachedContents/c1"})));
    ann.http("POST", "/v1beta/cachedContents").json("{}").send().await.ok();
    let turn = json!({"contents": [Api::Gemini.user("Go")], "cachedContent": "cachedContents/c1"});
    bob.http("POST", &bob.path()).json(&turn).send().await.assert_error(404, "plantail_not_found");
    bob.http("DELETE", "/v1beta/cachedContents/c1")
        .send()
        .await
        .assert_error(404, "plantail_not_found");
    rig.upstream.push(Reply::text("Hello"));
    ann.http("POST", &ann.path()).json(&turn).send().await.ok();
}

#[tokio::test]
async fn the_model_in_a_path_chooses_the_upstream() {
    let upstream = Upstream::start(|_| Reply::text("hi")).await.unwrap();
    let config = format!("[[upstreams]]\nurl = '{}'\nmodels = ['cheap']", upstream.url());
    let proxy = Launch::new(&upstream.url()).without_upstream().config(&config).start().await;
    let body = json!({"model": "cheap", "messages": [], "contents": []});
    for path in
        ["/openai/deployments/MODEL/chat/completions", "/v1beta/models/MODEL:generateContent"]
    {
        let send = |model| http::post(&proxy.url(&path.replace("MODEL", model))).json(&body).send();
        send("cheap").await.ok();
        send("dear").await.assert_error(404, "plantail_no_upstream");
    }
}
