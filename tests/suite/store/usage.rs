//! The one meter, and the reports of what it has counted.

use super::Engine;
use crate::{
    gateway::{operator::*, telemetry::*},
    support::*,
};

on_both_engines!(every_count_of_a_request_agrees, usage_is_given_by_owner_model_and_day);

const TOKENS: [&str; 3] = ["prompt_tokens", "completion_tokens", "estimated_tokens"];

fn tokens(counts: &Value) -> [u64; 3] {
    TOKENS.map(|name| counts[name].as_u64().unwrap_or(0))
}

async fn every_count_of_a_request_agrees(engine: Engine) {
    let collector = Upstream::start(|_| Reply::status(200, "{}")).await.unwrap();
    let log = format!("[log]\nformat = 'json'\notlp_endpoint = 'http://{}'", collector.address());
    let (rig, operator) = gateway(&(engine.config() + &log)).await;
    let mut agent = keyed(rig.agent(Api::Chat, true), &operator.add_key(&["alice"]).await);
    agent.set("stream_options", json!({"include_usage": false}));
    let answer = agent.say("Go", [plan(&["a"]), Reply::text("four".repeat(50))]).await;

    let of_session = agent.stored().await["usage"].clone();
    let [prompt, completion, estimated] = tokens(&of_session);
    assert_eq!(
        prompt,
        agent.rounds.iter().map(|round| round.body.len().div_ceil(4) as u64).sum::<u64>()
    );
    assert!(completion > 50 && estimated == prompt + completion, "{of_session}");
    assert_eq!(operator.usage("alice").await, [1, 2, prompt, completion]);
    assert_eq!(agent.http("GET", "/plantail/api/usage").send().await.ok()["total"], of_session);

    let line =
        log_line(&rig.proxy, answer.http.header("x-plantail-request-id").unwrap(), "turn").await;
    assert_eq!(tokens(&line), [prompt, completion, estimated]);
    let found = metrics(&rig.proxy).await;
    let series = [
        r#"tokens_total{kind="prompt"}"#,
        r#"tokens_total{kind="completion"}"#,
        "estimated_tokens_total",
    ];
    assert_eq!(
        series.map(|name| found[&format!("plantail_{name}")] as u64),
        [prompt, completion, estimated]
    );
    let sent = eventually("the span", async || collector.seen().pop()).await.json();
    let attributes = elements(&sent["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["attributes"]);
    for (key, count) in [
        ("gen_ai.usage.input_tokens", prompt),
        ("gen_ai.usage.output_tokens", completion),
        ("plantail.estimated_tokens", estimated),
    ] {
        assert!(
            attributes.contains(&json!({"key": key, "value": {"intValue": count.to_string()}})),
            "{key}"
        );
    }

    // A request that is no turn is of no session, and is counted everywhere else.
    let mut off = agent.afresh(Api::Messages).with_header("x-plantail", "off");
    let answer = off.say("Go", [Reply::text("Yes").usage(100, 10)]).await;
    let line =
        log_line(&rig.proxy, answer.http.header("x-plantail-request-id").unwrap(), "charged").await;
    assert_eq!(tokens(&line), [100, 10, 0]);
    let total = &agent.http("GET", "/plantail/api/usage").send().await.ok()["total"];
    assert_eq!(tokens(total), [prompt + 100, completion + 10, estimated]);
    assert_eq!(operator.usage("alice").await[2], prompt + 100);
    assert_eq!(
        metrics(&rig.proxy).await[r#"plantail_tokens_total{kind="prompt"}"#] as u64,
        prompt + 100
    );
}

async fn usage_is_given_by_owner_model_and_day(engine: Engine) {
    clear_of_midnight().await;
    let (rig, operator) = gateway(&engine.config()).await;
    let mut agents = Vec::new();
    for (owner, model, prompt) in
        [("alice", "small", 100), ("alice", "large", 200), ("bob", "large", 400)]
    {
        let mut agent = keyed(rig.agent(Api::Chat, false), &operator.add_key(&[owner]).await);
        agent.model = model.into();
        agent.say("Go", [work().usage(prompt, 10)]).await;
        agents.push(agent);
    }
    // Usage outlives its session.
    rig.proxy.admin("DELETE", &format!("/sessions/{}", agents[2].session)).send().await;
    let rows = |report: Value| {
        let row = |row: &Value| {
            format!("{} {}", string(&row[string(&report["by"])]), row["prompt_tokens"])
        };
        elements(&report["usage"]).iter().map(row).collect::<Vec<_>>()
    };
    let of_all =
        async |query: &str| rig.proxy.admin("GET", &format!("/usage?{query}")).send().await;
    let today = string(&of_all("").await.ok()["to"]).to_owned();
    assert_eq!(rows(of_all("").await.ok()), ["bob 400", "alice 300"]);
    assert_eq!(rows(of_all("by=model&days=1").await.ok()), ["large 600", "small 100"]);
    assert_eq!(rows(of_all(&format!("by=day&from={today}")).await.ok()), [format!("{today} 700")]);
    assert_eq!(rows(of_all("tenant=key:bob").await.ok()), ["bob 400"]);
    let pairs = operator.ok(&["usage", "--by", "owner-model"]).await;
    let names = pairs.lines().skip(1).take(3).map(|line| line.split("  ").next().unwrap());
    assert_eq!(Vec::from_iter(names), ["alice, large", "alice, small", "bob, large"]);
    let printed = operator.ok(&["usage", "--json"]).await;
    assert_eq!(serde_json::from_str::<Value>(&printed).unwrap(), of_all("").await.ok());
    operator.ok(&["keys", "set", "bob", "--tokens-per-day", "410"]).await;
    let bob = json!({"name": "bob", "tenant": "key:bob", "keys": 1, "spent_keys": 1});
    let alice = json!({"name": "alice", "tenant": "key:alice", "keys": 2, "spent_keys": 0});
    assert_eq!(rig.proxy.admin("GET", "/owners").send().await.ok()["owners"], json!([alice, bob]));
    let own = agents[2].http("GET", "/plantail/api/owners").send().await.ok();
    assert_eq!(own["owners"], json!([bob]));
    let earlier = of_all("to=2020-03-01&days=2").await.ok();
    assert_eq!((&earlier["from"], tokens(&earlier["total"])), (&json!("2020-02-29"), [0; 3]));
    for query in ["by=key", "days=0", "from=yesterday", "to=2021-02-29", "from=2999-01-01"] {
        of_all(query).await.assert_error(400, "plantail_bad_request");
    }

    let own =
        agents[0].http("GET", "/plantail/api/usage?by=model&tenant=key:bob").send().await.ok();
    assert!(own["total"]["tool_tokens"].as_u64() > Some(0), "{own}");
    assert_eq!(rows(own), ["large 200", "small 100"]);

    let printed = operator.ok(&["usage", "--by", "model", "--json"]).await;
    assert_eq!(serde_json::from_str::<Value>(&printed).unwrap(), of_all("by=model").await.ok());
    let table = operator.ok(&["usage"]).await;
    let starts: Vec<_> = table
        .lines()
        .take(4)
        .map(|line| Vec::from_iter(line.split_whitespace().take(3)).join(" "))
        .collect();
    assert_eq!(starts, ["OWNER REQUESTS PROMPT", "bob 1 400", "alice 2 300", "total 3 700"]);
}

#[tokio::test]
async fn what_the_upstream_spends_on_a_compaction_is_counted() {
    for mut agent in Rig::start().await.agents_on(Api::Messages) {
        let iterations = json!([
            {"type": "compaction", "input_tokens": 60_000, "cache_read_input_tokens": 5, "output_tokens": 600},
            {"type": "message", "input_tokens": 700, "output_tokens": 10},
        ]);
        agent.push_user("Go");
        let reply = agent.edited(Reply::text("Yes").usage(700, 10), |event| {
            if let Some(usage) = event.get_mut("usage") {
                usage["iterations"] = iterations.clone();
            }
        });
        agent.turn([reply]).await;
        assert_eq!(tokens(&agent.stored().await["usage"]), [60_705, 610, 0]);
    }
}
