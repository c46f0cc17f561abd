//! Labels, states and search.

use super::Engine;
use crate::{people::as_owner, support::*};

on_both_engines!(
    a_search_goes_by_title_name_project_and_items,
    a_plan_has_a_state,
    a_session_is_named_afterwards,
    the_start_of_an_id_will_do,
    a_plan_cannot_stall_before_its_agent_comes,
    a_waiting_plan_has_a_name_that_leads_to_it,
    the_log_names_the_item_that_was_moved,
);

/// The names of the sessions that `query` finds, over all its pages.
async fn found(rig: &Rig, query: &str) -> Vec<String> {
    let (mut names, mut cursor) = (Vec::new(), String::new());
    for _ in 0..10 {
        let page = rig
            .proxy
            .admin("GET", &format!("/sessions?limit=2&cursor={cursor}&{query}"))
            .send()
            .await
            .ok();
        names.extend(
            elements(&page["sessions"]).iter().map(|session| string(&session["name"]).to_owned()),
        );
        let Some(next) = page["next"].as_str() else { break };
        next.clone_into(&mut cursor);
    }
    names
}

async fn planned(rig: &Rig, name: &str, project: &str, items: &[&str]) -> Agent {
    let agent = rig.agent(Api::Chat, true).named(name).with_header("x-plantail-project", project);
    let mut agent = agent.with_header("user-agent", "acme-cli/1.2 (linux)");
    agent.say("A private request", [plan(items).and_work()]).await;
    agent
}

async fn patch(agent: &Agent, labels: Value) -> http::Response {
    as_owner(agent, "PATCH", &format!("/sessions/{}", agent.session)).json(labels).send().await
}

async fn a_search_goes_by_title_name_project_and_items(engine: Engine) {
    let rig = engine.rig("").await;
    let mut first =
        planned(&rig, "one", "/src/billing", &["Export für Straße", "100% of\0rows"]).await;
    let second = planned(&rig, "two", "/src/website", &["Export colours"]).await;
    planned(&rig, "three", "/old/rebilling", &["Export nothing"]).await;
    patch(&second, json!({"title": "Dark MODE"})).await.ok();

    let stored = first.stored().await;
    let labels = ["title", "project", "client", "model"].map(|label| string(&stored[label]));
    assert_eq!(labels, ["Export für Straße", "/src/billing", "acme-cli", &first.model]);
    for (query, expected) in [
        ("q=EXPORT", &["three", "two", "one"][..]),
        ("q=F%C3%9CR+strasse", &["one"]),
        ("q=export+website", &["two"]),
        ("q=mode", &["two"]),
        ("q=THRE", &["three"]),
        ("q=%25", &["one"]),
        ("q=e_port", &[]),
        ("q=private", &[]),
        (&format!("q={}", first.session), &["one"]),
        (&format!("q=export+{}", &second.session[..12]), &["two"]),
        (&format!("q=mode+{}", first.session), &[]),
        ("project=billing", &["one"]),
        ("project=/src/website&status=active", &["two"]),
    ] {
        assert_eq!(found(&rig, query).await, expected, "{query}");
    }
    let own = as_owner(&second, "GET", "/sessions?q=export").send().await.ok();
    assert_eq!(elements(&own["sessions"]).len(), 1);
    let own = as_owner(&second, "GET", "/projects").send().await.ok();
    assert_eq!(own["projects"], json!(["/src/website"]));
    let all = rig.proxy.admin("GET", "/projects").send().await.ok();
    assert_eq!(all["projects"], json!(["/old/rebilling", "/src/billing", "/src/website"]));

    first.go_on([plan(&["Import"]).and_work()]).await;
    assert_eq!(found(&rig, "q=port").await, ["one", "three", "two"]);
    assert_eq!(found(&rig, "q=strasse").await, [""; 0]);
    rig.proxy
        .admin("GET", "/sessions?status=lost")
        .send()
        .await
        .assert_error(400, "plantail_bad_request");
}

async fn a_plan_has_a_state(engine: Engine) {
    let rig = engine.rig("[stalled]\nafter_turns = 3").await;
    let assert_state = async |agent: &Agent, expected: &str| {
        assert_eq!(agent.stored().await["status"], expected);
        for state in ["active", "blocked", "stalled", "finished"] {
            assert_eq!(
                found(&rig, &format!("status={state}")).await.len(),
                usize::from(state == expected),
                "{state}"
            );
        }
    };
    rig.agent(Api::Chat, true).say("No plan", [work()]).await;
    let mut agent = planned(&rig, "job", "p", &["▶ A", "B"]).await;
    agent.go_on([work()]).await;
    assert_state(&agent, "active").await;
    agent.go_on([plan(&["▶ A", "B again"]).and_work()]).await;
    agent.go_on([work()]).await;
    assert_state(&agent, "stalled").await;
    agent.go_on([plan(&["☑ A", "▶ B again"]).and_work()]).await;
    assert_state(&agent, "active").await;
    agent.edit_plan("- [x] A\n- [!] B again").await;
    assert_state(&agent, "blocked").await;
    agent.edit_plan("- [x] A\n- [cancelled] B again").await;
    assert_state(&agent, "finished").await;

    let rig = engine.rig("[stalled]\nafter = \"1us\"").await;
    assert_eq!(planned(&rig, "slow", "p", &["A"]).await.stored().await["status"], "stalled");
    assert_eq!(found(&rig, "status=stalled").await, ["slow"]);
}

async fn a_session_is_named_afterwards(engine: Engine) {
    let rig = engine.rig("").await;
    let mut agent = planned(&rig, "draft", "p", &["A"]).await;
    let active_at = agent.stored().await["active_at"].clone();
    let renamed = patch(&agent, json!({"name": "final"})).await.ok();
    assert_eq!([&renamed["name"], &renamed["active_at"]], [&json!("final"), &active_at]);
    for name in ["final", "draft"] {
        let mut next = agent.afresh(Api::Messages).named(name);
        next.say("Go on", [work()]).await;
        next.assert_ends_with(&["A"]);
    }
    agent.go_on([work()]).await;
    assert_eq!(found(&rig, "").await, ["final"]);

    let mut stranger = rig.agent(Api::Chat, true).named("final");
    stranger.say("Go on", [work()]).await;
    assert_ne!(stranger.session, agent.session);

    let mut other = agent.afresh(Api::Chat).named("other");
    other.say("Something else", [work()]).await;
    for name in ["final", "draft"] {
        patch(&other, json!({"name": name})).await.assert_error(409, "plantail_name_taken");
    }
    patch(&other, json!({"name": agent.session})).await.assert_error(400, "plantail_bad_name");
    patch(&other, json!({"title": "a\nb"})).await.assert_error(400, "plantail_bad_request");
}

async fn a_plan_cannot_stall_before_its_agent_comes(engine: Engine) {
    let rig = engine.rig("[stalled]\nafter = \"1us\"").await;
    for plan in ["- [ ] A", "- [ ] A\n- [ ] B"] {
        rig.proxy.admin("PUT", "/sessions/job/todo.md").body(plan).send().await;
        assert_eq!(rig.proxy.admin("GET", "/sessions/job").send().await.ok()["status"], "active");
        assert_eq!(found(&rig, "status=active").await, ["job"]);
    }
    let mut agent = rig.agent(Api::Chat, true).named("job");
    agent.say("Go", [work()]).await;
    assert_eq!(agent.stored().await["stalled_by"], "time");
    assert_eq!(found(&rig, "status=stalled").await, ["job"]);
}

async fn a_waiting_plan_has_a_name_that_leads_to_it(engine: Engine) {
    let rig = engine.rig("").await;
    let agent = planned(&rig, "draft", "p", &["A"]).await;
    patch(&agent, json!({"name": "final"})).await.ok();
    let put = |name| rig.proxy.admin("PUT", &format!("/sessions/{name}/todo.md")).body("- [ ] B");
    let rename = |name| rig.proxy.admin("PATCH", "/sessions/waiting").json(json!({"name": name}));
    assert_eq!(put("waiting").send().await.status, 201);
    for refused in [rename("final"), rename("draft"), put("draft")] {
        refused.send().await.assert_error(409, "plantail_name_taken");
    }
    patch(&agent, json!({"name": "waiting"})).await.assert_error(409, "plantail_name_taken");

    rename("next").send().await.ok();
    let mut next = agent.afresh(Api::Chat).named("next");
    next.say("Go", [work()]).await;
    next.assert_ends_with(&["B"]);
}

async fn the_log_names_the_item_that_was_moved(engine: Engine) {
    let rig = engine.rig("").await;
    for (order, said, named) in
        [("abc", "a", ""), ("bac", "a", "a"), ("abc", "a", "a"), ("cab", "a", "c")]
    {
        let todos = Value::from_iter(order.chars().map(|it| json!({"id": it, "content": it})));
        let put = rig.proxy.admin("PUT", &format!("/sessions/job?moved={said}"));
        put.json(json!({"todos": todos})).send().await;
        let log = rig.proxy.admin("GET", "/sessions/job/revisions").send().await.ok();
        let moved = &log["revisions"][0]["changes"]["moved"];
        assert_eq!(moved[0].as_str().unwrap_or_default(), named, "{order}");
    }
}

async fn the_start_of_an_id_will_do(engine: Engine) {
    let rig = engine.rig("").await;
    let agent = planned(&rig, "job", "p", &["A"]).await;
    let path = format!("/sessions/{}", &agent.session[..8]);
    assert_eq!(as_owner(&agent, "GET", &path).send().await.ok()["name"], "job");
    as_owner(&rig.agent(Api::Chat, true), "GET", &path)
        .send()
        .await
        .assert_error(404, "plantail_not_found");
    let mut next = agent.afresh(Api::Chat).named(&agent.session[..8]);
    next.say("Go on", [work()]).await;
    next.assert_ends_with(&["A"]);

    // Among so many, two are all but sure to share their first four digits.
    let mut starts = std::collections::HashSet::new();
    for number in 0..3000 {
        let created = rig
            .proxy
            .admin("PUT", &format!("/sessions/{number}"))
            .json(json!({"todos": []}))
            .send()
            .await;
        let start = string(&created.json()["id"])[..7].to_owned();
        if !starts.insert(start.clone()) {
            let deleting = rig.proxy.admin("DELETE", &format!("/sessions/{start}")).send().await;
            return assert!(
                deleting.assert_error(400, "plantail_bad_name").contains("several ids")
            );
        }
    }
    panic!("no two ids began alike");
}
