//! Changing, rotating and expiring a key, and keys that are for metrics.

use super::operator::*;
use crate::support::*;

#[tokio::test]
async fn a_changed_limit_holds_from_the_next_request() {
    clear_of_midnight().await;
    let (rig, operator) = gateway("").await;
    let mut agent = keyed(
        rig.agent(Api::Chat, true),
        &operator.add_key(&["alice", "--requests-per-minute", "1"]).await,
    );
    let set = async |flag, value| operator.ok(&["keys", "set", "alice", flag, value]).await;
    agent.say("Go", [work().usage(100, 10)]).await;
    refused(&agent, 429, "plantail_rate_limit").await;
    set("--requests-per-minute", "100").await;

    // A turn that began with no such limit counts towards it.
    let (live, gate) = agent.stall(work().usage(100, 10)).await;
    set("--concurrent-turns", "1").await;
    refused(&agent.afresh(Api::Chat), 429, "plantail_concurrency_limit").await;
    gate.release();
    agent.finish(live).await;

    set("--tokens-per-day", "220").await;
    refused(&agent.afresh(Api::Chat), 429, "plantail_token_limit").await;
    set("--tokens-per-day", "none").await;
    agent.go_on([work()]).await;
    let limits = json!({"requests_per_minute": 100, "concurrent_turns": 1, "tokens_per_day": null});
    assert_eq!(operator.keys().await[0]["limits"], limits);
    operator.run(&["keys", "set", "alice"]).await.assert_refused("give a limit");
    operator
        .run(&["keys", "set", "bob", "--requests-per-minute", "1"])
        .await
        .assert_refused("no key has that id or owner");
}

#[tokio::test]
async fn a_rotated_key_keeps_its_limits_its_count_and_its_plans() {
    clear_of_midnight().await;
    let (rig, operator) = gateway("").await;
    let mut agent = keyed(
        rig.agent(Api::Chat, true),
        &operator.add_key(&["alice", "--tokens-per-day", "200"]).await,
    );
    agent.say("Go", [plan(&["a"]).and_work().usage(100, 10)]).await;
    let before = operator.keys().await;

    let new = operator.ok(&["keys", "rotate", "alice"]).await;
    assert_eq!(operator.keys().await, before);
    refused(&agent.afresh(Api::Chat), 401, "plantail_unauthorized").await;
    let mut agent = keyed(agent, new.trim());
    agent.go_on([work().usage(100, 10)]).await;
    agent.assert_ends_with(&["a"]);
    refused(&agent.afresh(Api::Chat), 429, "plantail_token_limit").await;

    operator.add_key(&["alice"]).await;
    operator.run(&["keys", "rotate", "alice"]).await.assert_refused("has 2 keys");
    operator.ok(&["keys", "revoke", new.trim()]).await;
    operator.run(&["keys", "rotate", new.trim()]).await.assert_refused("revoked");
}

#[tokio::test]
async fn a_key_that_has_expired_is_refused_until_that_is_lifted() {
    let (rig, operator) = gateway("").await;
    let agent = keyed(
        rig.agent(Api::Chat, true),
        &operator.add_key(&["alice", "--expires", "2999-01-31"]).await,
    );
    assert_eq!(operator.keys().await[0]["expires_at"], "2999-01-31T00:00:00.000Z");
    let list = async || agent.http("GET", "/plantail/api/sessions").send().await;
    list().await.ok();

    operator.ok(&["keys", "set", "alice", "--expires", "2s"]).await;
    let refusal =
        eventually("its expiry", async || Some(list().await).filter(|reply| reply.status != 200))
            .await;
    assert!(refusal.assert_error(401, "plantail_unauthorized").contains("has expired"));
    assert!(operator.ok(&["keys", "list"]).await.contains("expired"));
    operator.run(&["keys", "rotate", "alice"]).await.assert_refused("has expired");
    operator.ok(&["keys", "set", "alice", "--expires", "never"]).await;
    list().await.ok();
    for (when, reason) in [("2001-01-01", "has passed"), ("soon", "such as 90d")] {
        operator.run(&["keys", "add", "bob", "--expires", when]).await.assert_refused(reason);
    }
}

#[tokio::test]
async fn a_key_for_metrics_opens_nothing_else_and_closes_nothing() {
    let (rig, operator) = gateway("").await;
    let scraper = keyed(
        rig.agent(Api::Chat, true),
        &operator.add_key(&["prometheus", "--metrics-only"]).await,
    );
    rig.agent(Api::Chat, true).say("Go", [work()]).await;

    operator.add_key(&["alice"]).await;
    assert_eq!(http::get(&rig.proxy.url("/metrics")).send().await.status, 401);
    assert_eq!(scraper.http("GET", "/metrics").send().await.status, 200);
    refused(&scraper, 403, "plantail_forbidden").await;
    for path in ["/v1/models", "/plantail/api/sessions", "/plantail/api/usage"] {
        scraper.http("GET", path).send().await.assert_error(403, "plantail_forbidden");
    }
}

#[tokio::test]
async fn a_tenant_that_no_key_could_be_of_is_refused_by_name() {
    let (rig, operator) = gateway("").await;
    let put = |tenant: &str| {
        rig.proxy
            .admin("PUT", &format!("/sessions/job/todo.md?tenant={tenant}"))
            .body("- [ ] a")
            .send()
    };
    for tenant in ["alice", "key:", "keys:alice", "key:+alice", "credential:alice"] {
        let message = put(tenant).await.assert_error(400, "plantail_bad_request");
        assert!(
            message.contains(&tenant.replace('+', " ")) && message.contains("key:OWNER"),
            "{message}"
        );
    }
    operator.run(&["sessions", "--tenant", "alice"]).await.assert_refused("\"alice\"");
    operator.add_key(&["alice"]).await;
    operator.add_key(&["scraper", "--metrics-only"]).await;
    for tenant in ["key:alcie", "key:scraper", "header:alice", "seed", "anonymous"] {
        let message = put(tenant).await.assert_error(400, "plantail_bad_request");
        assert!(message.contains(tenant) && message.contains("keys list"), "{message}");
    }
    assert_eq!(put("key:alice").await.status, 201);
}

#[tokio::test]
async fn while_keys_cannot_be_read_the_last_scrapers_key_still_opens_the_metrics() {
    let (rig, operator) = gateway("").await;
    let scrape =
        async |key: &str| http::get(&rig.proxy.url("/metrics")).bearer(key).send().await.status;
    let (scraper, revoked) = (
        operator.add_key(&["prometheus", "--metrics-only"]).await,
        operator.add_key(&["bob"]).await,
    );
    assert_eq!([scrape(&scraper).await, scrape(&revoked).await], [200, 200]);
    operator.ok(&["keys", "revoke", "bob"]).await;
    assert_eq!(scrape(&revoked).await, 401);
    let store = rusqlite::Connection::open(rig.proxy.data_dir().join("plantail.db")).unwrap();
    store.execute("ALTER TABLE keys RENAME TO gone", []).unwrap();
    assert_eq!([scrape(&scraper).await, scrape(&revoked).await], [200, 503]);
}

#[tokio::test]
async fn a_process_that_has_seen_only_keys_knows_that_the_gateway_needs_them() {
    let (rig, operator) = gateway("").await;
    rig.proxy.admin("PUT", "/sessions/job/todo.md").body("- [ ] A seed").send().await;
    let mut agent =
        keyed(rig.agent(Api::Chat, true), &operator.add_key(&["alice"]).await).named("job");
    agent.say("Go", [work()]).await;
    agent.assert_ends_with(&[]);
    let store = rusqlite::Connection::open(rig.proxy.data_dir().join("plantail.db")).unwrap();
    store.execute("DELETE FROM keys", []).unwrap();
    refused(&rig.agent(Api::Chat, true), 401, "plantail_unauthorized").await;
}
