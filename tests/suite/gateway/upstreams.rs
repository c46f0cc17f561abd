//! Choosing an upstream, and what its stored credential may be used for.

use super::operator::*;
use crate::{people::laptop::assert_has, support::*};

async fn answering() -> Upstream {
    Upstream::start(|_| Reply::text("Yes")).await.unwrap()
}

async fn ask(proxy: &Proxy, api: Api, model: Value) -> http::Response {
    let mut request = api.request("", &[api.user("Go")]);
    request["model"] = model;
    http::post(&proxy.url(api.path())).bearer("sk-callers-own").json(request).send().await
}

#[tokio::test]
async fn the_first_upstream_that_fits_serves_with_its_own_credential() {
    let upstreams = [answering().await, answering().await, answering().await];
    let key_file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&key_file, "\u{feff}sk-from-a-file\r\n").unwrap();
    let [first, second, third] = upstreams.each_ref().map(Upstream::url);
    let config = format!(
        r#"upstreams = [
            {{ url = "{first}", apis = ["messages"], models = ["big-*"], key_file = {:?} }},
            {{ url = "{second}", apis = ["chat", "responses"], models = ["big-*", "small"], key_env = "STORED_KEY" }},
            {{ url = "{third}", apis = ["chat"] }},
        ]"#,
        key_file.path()
    );
    let proxy = Launch::new(&first)
        .without_upstream()
        .config(&config)
        .variable("STORED_KEY", STORED_KEY)
        .start()
        .await;

    let stored = format!("Bearer {STORED_KEY}");
    for (api, model, serves, credential) in [
        (Api::Messages, json!("big-1"), 0, "sk-from-a-file"),
        (Api::Chat, json!("big-1"), 1, &stored),
        (Api::Responses, json!("small"), 1, &stored),
        (Api::Chat, json!("smaller"), 2, "Bearer sk-callers-own"),
        (Api::Chat, Value::Null, 1, &stored),
    ] {
        let mut counts = upstreams.each_ref().map(Upstream::seen_count);
        ask(&proxy, api, model.clone()).await.ok();
        counts[serves] += 1;
        assert_eq!(upstreams.each_ref().map(Upstream::seen_count), counts, "{api:?} {model}");
        let seen = upstreams[serves].seen().pop().unwrap();
        let sent: Vec<_> = ["authorization", "x-api-key"]
            .into_iter()
            .filter_map(|name| seen.header(name))
            .collect();
        assert_eq!(sent, [credential]);
    }
    let message =
        ask(&proxy, Api::Messages, json!("small")).await.assert_error(404, "plantail_no_upstream");
    assert!(message.contains("\"small\"") && message.contains("messages"), "{message}");

    // Upstreams differ on which of two repeated keys counts.
    let twice = r#"{"model": "dear", "model": "small", "input": "Go"}"#;
    let (before, response) = (
        upstreams[1].seen_count(),
        http::post(&proxy.url("/v1/responses")).json(twice).send().await,
    );
    assert!((400..500).contains(&response.status), "{}", response.text());
    assert_eq!(upstreams[1].seen_count(), before);
}

#[tokio::test]
async fn other_routes_pass_only_by_the_allow_list() {
    // A key's owner is a tenant of its own whatever `tenant` says.
    for config in ["", "tenant = \"single\""] {
        let (rig, operator) = gateway(config).await;
        let agent = keyed(rig.agent(Api::Chat, false), &operator.add_key(&["alice"]).await);
        for (method, path) in [
            ("GET", "/v1/files"),
            ("POST", "/v1/batches"),
            ("DELETE", "/v1/models/tuned"),
            ("GET", "/v1/chat/completions"),
            ("GET", "/v1/chat/completions/chatcmpl-1"),
            ("POST", "/v1/messages/batches"),
            ("POST", "/v1/conversations"),
            ("GET", "/v1/files?/v1/models"),
        ] {
            for mode in ["on", "off"] {
                let response = agent.http(method, path).header("x-plantail", mode).send().await;
                response.assert_error(403, "plantail_forbidden");
            }
        }
        for path in ["/v1/models/../files", "/v1/models/%2e%2e/files", "/v1/models/..%2ffiles"] {
            agent.http("GET", path).send().await.assert_error(400, "plantail_bad_request");
        }
        assert_eq!(rig.upstream.seen_count(), 0);
        agent
            .http("GET", "/v1/models")
            .header("x-http-method-override", "DELETE")
            .send()
            .await
            .ok();
        assert_eq!(rig.upstream.seen()[0].header("x-http-method-override"), None);
    }
}

#[tokio::test]
async fn a_key_in_the_upstreams_url_counts_as_stored() {
    let upstream =
        Upstream::start(|seen| failure(401, &format!("Refused: {}", seen.path))).await.unwrap();
    let launch = Launch::new(&format!("{}?key={STORED_KEY}", upstream.url()));
    assert!(launch.clone().listen("0.0.0.0:0").refusal().await.contains("keys add"));

    let proxy = launch.start().await;
    http::get(&proxy.url("/v1/files")).send().await.assert_error(403, "plantail_forbidden");
    let refusal = ask(&proxy, Api::Chat, json!("scripted")).await.json();
    assert_eq!(refusal["error"]["message"], "Refused: /v1/chat/completions?key=(hidden)");

    let target = format!("/v1/models?key={STORED_KEY}");
    upstream.preempt(Reply::raw(307, &[("location", &target)], [format!("Moved to {target}")]));
    let moved = http::get(&proxy.url("/v1/models/")).send().await;
    assert_eq!((moved.status, moved.header("location")), (307, None));
    assert_eq!(moved.text(), "Moved to /v1/models?key=(hidden)");
}

#[tokio::test]
async fn off_loopback_a_stored_credential_needs_gateway_keys() {
    let upstream = answering().await;
    let launch =
        Launch::new(&upstream.url()).listen("0.0.0.0:0").variable("STORED_KEY", STORED_KEY);
    let log = launch.clone().config("tenant = \"single\"").refusal().await;
    assert!(log.contains("listen on loopback"), "{log}");

    let launch = launch.config(&shared(&upstream));
    let log = launch.clone().refusal().await;
    assert!(log.contains("plantail keys add"), "{log}");
    let key = Operator::before(&launch, "").add_key(&["alice"]).await;
    let proxy = launch.start().await;
    http::get(&proxy.url("/v1/models")).send().await.assert_error(401, "plantail_unauthorized");
    http::get(&proxy.url("/v1/models")).bearer(&key).send().await.ok();
}

#[tokio::test]
async fn the_greeting_gives_a_variable_for_each_api_that_is_served_and_guesses_no_address() {
    let upstream = answering().await;
    let config = format!("[[upstreams]]\nurl = {:?}\napis = ['messages']", upstream.url());
    let launch = Launch::new(&upstream.url());
    let gateway =
        launch.clone().without_upstream().listen("0.0.0.0:0").config(&config).start().await;
    let (said, port) = (gateway.stdout(), gateway.address().port());
    assert_has(&said, &[&format!("listening on http://0.0.0.0:{port}\n")]);
    assert_has(&said, &[&format!("  ANTHROPIC_BASE_URL=http://HOST:{port}\n")]);
    assert!(!said.contains("OPENAI") && !said.contains(&gateway.url("")), "{said}");

    let local = launch.start().await;
    assert_has(&local.stdout(), &[&format!("  OPENAI_BASE_URL={}\n", local.url("/v1"))]);
    assert_has(&local.stdout(), &[&format!("  OLLAMA_HOST={}\n", local.url(""))]);
}

#[tokio::test]
async fn off_loopback_metrics_need_a_token() {
    let rig = Rig::with(|launch| launch.listen("0.0.0.0:0")).await;
    let metrics = || http::get(&rig.proxy.url("/metrics"));
    metrics().send().await.assert_error(401, "plantail_unauthorized");
    metrics().bearer("sk-of-a-provider").send().await.assert_error(401, "plantail_unauthorized");
    assert_eq!(metrics().bearer(&rig.proxy.admin_token()).send().await.status, 200);
}

#[tokio::test]
async fn a_stored_credential_that_cannot_be_used_stops_the_start() {
    let upstream = answering().await;
    let launch = Launch::new(&upstream.url()).config(&shared(&upstream));
    for (launch, reason) in [
        (launch.clone(), "key_env names is not set"),
        (launch.clone().variable("STORED_KEY", " "), "one line of ASCII"),
        (launch.clone().variable("STORED_KEY", "sk-first\nsk-second"), "one line of ASCII"),
        (launch.config(&shared(&upstream).replace("key_env", "key_file")), "cannot read"),
    ] {
        let log = launch.refusal().await;
        assert!(
            log.contains(reason) && log.contains(&upstream.url()) && !log.contains("sk-first"),
            "{log}"
        );
    }
}
