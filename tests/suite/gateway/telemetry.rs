//! Metrics, JSON logs, request ids and traces.

use std::collections::BTreeMap;

use super::operator::*;
use crate::support::*;

const TRACE: &str = "5f0c2e9a41b74d368a1e7c05d9b3f624";
const PARENT: &str = "7b1d04c9e2a5f386";

/// Of a proxy that logs JSON.
pub async fn log_line(proxy: &Proxy, request_id: &str, message: &str) -> Value {
    let log = proxy.whole_log().await;
    let mut lines = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let found = lines.find(|line| line["request_id"] == request_id && line["message"] == message);
    found.unwrap_or_else(|| panic!("no {message:?} line for {request_id}"))
}

pub async fn metrics(proxy: &Proxy) -> BTreeMap<String, f64> {
    let text = http::get(&proxy.url("/metrics")).bearer(&proxy.admin_token()).send().await.text();
    let samples = text
        .lines()
        .filter(|line| !line.starts_with('#'))
        .map(|line| line.rsplit_once(' ').unwrap());
    samples.map(|(series, value)| (series.to_owned(), value.parse().unwrap())).collect()
}

async fn eventful_conversation(mut agent: Agent) {
    agent.say("Go", [plan(&["a"]).usage(100, 10), work().usage(200, 20)]).await;
    agent.go_on([failure(400, "No tools"), work().usage(300, 30)]).await;
    agent.push_results("ok");
    agent.attempt([failure(429, "Busy")]).await;
    agent
        .http("POST", agent.api.path())
        .json("{")
        .send()
        .await
        .assert_error(400, "plantail_bad_request");
}

#[tokio::test]
async fn metrics_count_what_happened_and_are_all_documented() {
    let rig = Rig::start().await;
    eventful_conversation(rig.agent(Api::Chat, true)).await;
    let found = metrics(&rig.proxy).await;
    for (series, count) in [
        (r#"turns_total{api="chat",outcome="ok"}"#, 2.0),
        (r#"turns_total{api="chat",outcome="upstream_error"}"#, 1.0),
        (r#"rounds_total{api="chat"}"#, 3.0),
        (r#"fallbacks_total{api="chat"}"#, 1.0),
        (r#"recognised_total{by="new"}"#, 1.0),
        (r#"recognised_total{by="call_id"}"#, 2.0),
        (r#"tokens_total{kind="prompt"}"#, 600.0),
        (r#"tokens_total{kind="completion"}"#, 60.0),
        (r#"added_latency_seconds_count{api="chat"}"#, 3.0),
        (r#"errors_total{code="plantail_bad_request"}"#, 1.0),
        ("store_errors_total", 0.0),
        (r#"plans{state="active"}"#, 1.0),
        (r#"plans{state="finished"}"#, 0.0),
    ] {
        assert_eq!(found.get(&format!("plantail_{series}")), Some(&count), "{series}");
    }
    for series in
        ["recited_tokens_total", r#"store_seconds_sum{operation="write"}"#, "connections", "tasks"]
    {
        assert!(found[&format!("plantail_{series}")] > 0.0, "{series}");
    }
    for series in found.keys() {
        let name = series.split('{').next().unwrap();
        let name = ["_bucket", "_sum", "_count"]
            .iter()
            .fold(name, |name, part| name.trim_end_matches(part));
        let page = include_str!("../../../docs/operations.md");
        assert!(name.starts_with("plantail_") && page.contains(&format!("`{name}`")), "{name}");
    }

    // Nothing that a caller chooses becomes a label.
    let mut agent = rig.agent(Api::Chat, true).named("another-name");
    agent.set("model", "another-model");
    eventful_conversation(agent).await;
    assert!(metrics(&rig.proxy).await.keys().eq(found.keys()));
}

#[tokio::test]
async fn json_log_lines_carry_the_request_id() {
    let (rig, operator) = gateway("[log]\nformat = \"json\"\nlevel = \"debug\"").await;
    let mut agent = keyed(rig.agent(Api::Messages, true), &operator.add_key(&["alice"]).await);
    let line = async |id: &str, message: &str| log_line(&rig.proxy, id, message).await;

    let answer = agent.say("Go", [plan(&["a"]).usage(100, 10), work().usage(200, 20)]).await;
    let turn = line(answer.http.header("x-plantail-request-id").unwrap(), "turn").await;
    let wanted = json!({
        "level": "INFO", "session": agent.session, "api": "messages", "outcome": "ok", "recognised_by": "new",
        "rounds": 2, "prompt_tokens": 300, "completion_tokens": 30, "key": operator.keys().await[0]["id"],
    });
    wanted
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(key, value)| assert_eq!(&turn[key], value, "{key}"));

    for (id, path, message) in
        [("mine-\"1\"", "/v1/models", "relayed"), ("mine-2", "/v1/files", "refused")]
    {
        let response = agent.http("GET", path).header("x-request-id", id).send().await;
        assert_eq!(response.header("x-plantail-request-id"), Some(id));
        line(id, message).await;
    }
    for unfit in ["with a space", &"x".repeat(129)] {
        let response = agent.http("GET", "/healthz").header("x-request-id", unfit).send().await;
        assert_eq!(response.header("x-plantail-request-id").map(str::len), Some(16));
    }
}

#[tokio::test]
async fn without_a_collector_traceparent_is_passed_on_as_it_is() {
    let parent = format!("00-{TRACE}-{PARENT}-01");
    let agent = Rig::start().await.agent(Api::Chat, true);
    let mut agent = agent.with_header("traceparent", &parent).with_header("tracestate", "a=b");
    agent.say("Go", [plan(&["a"]), work()]).await;
    for round in &agent.rounds {
        assert_eq!(
            [round.header("traceparent"), round.header("tracestate")],
            [Some(&*parent), Some("a=b")]
        );
    }
}

#[tokio::test]
async fn a_turn_is_a_span_between_the_callers_and_the_upstreams() {
    let collector = Upstream::start(|_| Reply::status(200, "{}")).await.unwrap();
    let rig =
        Rig::configured(&format!("[log]\notlp_endpoint = \"http://{}\"", collector.address()))
            .await;
    let turn = async |parent: &str| {
        let mut agent = rig.agent(Api::Chat, true).with_header("traceparent", parent);
        agent.say("Go", [plan(&["a"]).usage(100, 10), work().usage(200, 20)]).await;
        (agent.last_round().header("traceparent").unwrap().to_owned(), agent.session.clone())
    };
    let unsampled = format!("00-{TRACE}-{PARENT}-00");
    assert_eq!(turn(&unsampled).await.0, unsampled);
    let (child, session) = turn(&format!("00-{TRACE}-{PARENT}-01")).await;
    let (fresh, _) = turn("00-1-2-1").await;

    let all_spans = async || {
        let of_message = |seen: &Seen| {
            assert_eq!(
                (&*seen.path, seen.header("content-type")),
                ("/v1/traces", Some("application/json"))
            );
            elements(&seen.json()["resourceSpans"][0]["scopeSpans"][0]["spans"]).to_vec()
        };
        Some(collector.seen().iter().flat_map(of_message).collect::<Vec<_>>())
            .filter(|spans| spans.len() >= 2)
    };
    let spans = eventually("two spans", all_spans).await;
    for (span, sent, parent) in [(&spans[0], child, PARENT), (&spans[1], fresh, "")] {
        assert_eq!(sent, format!("00-{}-{}-01", string(&span["traceId"]), string(&span["spanId"])));
        assert_eq!(span["parentSpanId"], parent);
    }
    assert_eq!([&spans[0]["traceId"], &spans[0]["name"]], [TRACE, "chat scripted"]);
    for (key, value) in [
        ("plantail.session", json!({"stringValue": session})),
        ("gen_ai.usage.input_tokens", json!({"intValue": "300"})),
        ("gen_ai.conversation.id", json!({"stringValue": session})),
        ("gen_ai.operation.name", json!({"stringValue": "chat"})),
        ("gen_ai.provider.name", json!({"stringValue": "openai"})),
        ("gen_ai.request.model", json!({"stringValue": "scripted"})),
    ] {
        assert!(
            elements(&spans[0]["attributes"]).contains(&json!({"key": key, "value": value})),
            "{key}"
        );
    }

    collector.push(Reply::status(400, "{}"));
    turn("").await;
    rig.proxy.until_logged("the trace collector did not take the spans").await;
    turn("").await;
}

#[cfg(unix)]
#[tokio::test]
async fn spans_go_where_the_setting_or_the_standard_variables_say_and_are_sent_before_exit() {
    for (setting, path, wanted) in [
        ("otlp_endpoint", "/otlp", "/otlp/v1/traces"),
        ("otlp_endpoint", "/v1", "/v1/traces"),
        ("otlp_endpoint", "/own/traces", "/own/traces"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "/otlp/", "/otlp/v1/traces"),
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "/spans", "/spans"),
    ] {
        let collector = Upstream::start(|_| Reply::status(200, "{}")).await.unwrap();
        let url = format!("http://{}{path}", collector.address());
        let rig = Rig::with(|launch| {
            let launch = launch
                .variable("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Basic%20YTpi==, x-team=a")
                .variable("OTEL_RESOURCE_ATTRIBUTES", "service.name=other,zone=b")
                .variable("OTEL_SERVICE_NAME", "gateway");
            match setting {
                "otlp_endpoint" => launch.config(&format!("log.otlp_endpoint = {url:?}")),
                variable => launch.variable(variable, &url),
            }
        })
        .await;
        for mut agent in rig.agents_on(Api::Chat) {
            agent.say("Go", [work()]).await;
        }
        rig.proxy.signal(rustix::process::Signal::TERM);
        rig.proxy.exited().await;

        let mut spans = 0;
        for seen in collector.seen() {
            assert_eq!((&*seen.path, seen.header("authorization")), (wanted, Some("Basic YTpi==")));
            assert_eq!(seen.header("x-team"), Some("a"));
            let sent = &seen.json()["resourceSpans"][0];
            let resource = [("service.name", "gateway"), ("zone", "b")];
            let resource =
                resource.map(|(key, text)| json!({"key": key, "value": {"stringValue": text}}));
            assert_eq!(elements(&sent["resource"]["attributes"]), resource);
            spans += elements(&sent["scopeSpans"][0]["spans"]).len();
        }
        assert_eq!(spans, 2, "{setting}");
    }
}

#[tokio::test]
async fn a_scraper_that_accepts_openmetrics_gets_it() {
    let proxy = Rig::start().await.proxy;
    for (accept, kind, name) in [
        (
            "application/openmetrics-text;version=1.0.0,*/*;q=0.1",
            "application/openmetrics-text",
            "plantail_store_errors",
        ),
        ("*/*", "text/plain", "plantail_store_errors_total"),
    ] {
        let reply = http::get(&proxy.url("/metrics")).header("accept", accept).send().await;
        assert!(reply.header("content-type").unwrap().starts_with(kind));
        assert!(reply.text().contains(&format!("# TYPE {name} counter\n")), "{}", reply.text());
    }
}

#[tokio::test]
async fn a_refusals_line_names_the_key_and_the_model() {
    let (rig, operator) = gateway("[log]\nformat = 'json'\n[limits]\nname_chars = 3").await;
    let agent = keyed(
        rig.agent(Api::Chat, false),
        &operator.add_key(&["alice", "--requests-per-minute", "1"]).await,
    );
    let key = operator.keys().await[0]["id"].clone();
    let named_in = async |refusal: http::Response| {
        let line =
            log_line(&rig.proxy, refusal.header("x-plantail-request-id").unwrap(), "refused").await;
        [line["key"].clone(), line["model"].clone()]
    };
    let both = [key.clone(), json!("scripted")];
    assert_eq!(
        named_in(refused(&agent.clone().named("long"), 400, "plantail_bad_name").await).await,
        both
    );
    assert_eq!(named_in(refused(&agent, 429, "plantail_rate_limit").await).await, both);
    operator.ok(&["keys", "revoke", "alice"]).await;
    assert_eq!(
        named_in(refused(&agent, 401, "plantail_unauthorized").await).await,
        [key, Value::Null]
    );
}

#[tokio::test]
async fn spans_are_sent_again_after_a_passing_error_but_not_for_ever() {
    let busy = |status| Reply::status(status, "{}").header("retry-after", "0");
    let collector = Upstream::start(move |_| busy(503)).await.unwrap();
    [429, 502, 504].into_iter().for_each(|status| collector.push(busy(status)));
    let config = format!("[log]\notlp_endpoint = \"http://{}\"", collector.address());
    let rig = Rig::configured(&config).await;
    rig.agent(Api::Chat, false).say("Go", [work()]).await;

    rig.proxy.until_logged("the trace collector did not take the spans").await;
    let seen = collector.seen();
    assert_eq!(seen.len(), 6);
    assert!(seen.iter().all(|attempt| attempt.body == seen[0].body));
}
