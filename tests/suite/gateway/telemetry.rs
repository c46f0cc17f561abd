//! Metrics, JSON logs, request ids and traces.

use std::collections::BTreeMap;

use super::operator::*;
use crate::support::*;

const TRACE: &str = "5f0c2e9a41b74d368a1e7c05d9b3f624";
const PARENT: &str = "7b1d04c9e2a5f386";

async fn metrics(proxy: &Proxy) -> BTreeMap<String, f64> {
    let text = http::get(&proxy.url("/metrics")).send().await.text();
    assert!(text.ends_with("# EOF\n"), "{text}");
    let samples =
        text.lines().filter(|line| !line.starts_with('#')).map(|line| line.rsplit_once(' ').unwrap());
    samples.map(|(series, value)| (series.to_owned(), value.parse().unwrap())).collect()
}

async fn eventful_conversation(mut agent: Agent) {
    agent.say("Go", [plan(&["a"]).usage(100, 10), work().usage(200, 20)]).await;
    agent.go_on([failure(400, "No tools"), work().usage(300, 30)]).await;
    agent.push_results("ok");
    agent.attempt([failure(429, "Busy")]).await;
    agent.http("POST", agent.api.path()).json("{").send().await.assert_error(400, "plantail_bad_request");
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
    ] {
        assert_eq!(found.get(&format!("plantail_{series}")), Some(&count), "{series}");
    }
    for series in ["recited_tokens_total", r#"store_seconds_sum{operation="write"}"#, "connections", "tasks"]
    {
        assert!(found[&format!("plantail_{series}")] > 0.0, "{series}");
    }
    for series in found.keys() {
        let name = series.split('{').next().unwrap();
        let name = ["_bucket", "_sum", "_count"].iter().fold(name, |name, part| name.trim_end_matches(part));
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
    let line = |id: &str, message: &str| {
        let lines =
            rig.proxy.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect::<Vec<Value>>();
        let found = lines.into_iter().find(|line| line["request_id"] == id && line["message"] == message);
        found.unwrap_or_else(|| panic!("no {message:?} line for {id}"))
    };

    let answer = agent.say("Go", [plan(&["a"]).usage(100, 10), work().usage(200, 20)]).await;
    let turn = line(answer.http.header("x-plantail-request-id").unwrap(), "turn");
    let wanted = json!({
        "level": "INFO", "session": agent.session, "api": "messages", "outcome": "ok", "recognised_by": "new",
        "rounds": 2, "prompt_tokens": 300, "completion_tokens": 30, "key": operator.keys().await[0]["id"],
    });
    wanted.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(&turn[key], value, "{key}"));

    for (id, path, message) in [("mine-\"1\"", "/v1/models", "relayed"), ("mine-2", "/v1/files", "refused")] {
        let response = agent.http("GET", path).header("x-request-id", id).send().await;
        assert_eq!(response.header("x-plantail-request-id"), Some(id));
        line(id, message);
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
        assert_eq!([round.header("traceparent"), round.header("tracestate")], [Some(&*parent), Some("a=b")]);
    }
}

#[tokio::test]
async fn a_turn_is_a_span_between_the_callers_and_the_upstreams() {
    let collector = Upstream::start(|_| Reply::status(200, "{}")).await.unwrap();
    let rig = Rig::configured(&format!("[log]\notlp_endpoint = \"http://{}\"", collector.address())).await;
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
            assert_eq!((&*seen.path, seen.header("content-type")), ("/v1/traces", Some("application/json")));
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
    assert_eq!(spans[0]["traceId"], TRACE);
    for (key, value) in [
        ("plantail.session", json!({"stringValue": session})),
        ("gen_ai.usage.input_tokens", json!({"intValue": "300"})),
    ] {
        assert!(elements(&spans[0]["attributes"]).contains(&json!({"key": key, "value": value})), "{key}");
    }

    collector.push(Reply::status(503, "{}"));
    turn("").await;
    rig.proxy.until_logged("the trace collector did not take the spans").await;
    turn("").await;
}
