//! Tenants by credential and by header.

use super::operator::*;
use crate::support::*;

const BY_HEADER: &str = "tenant = \"header:x-user\"\ntrusted_proxies = ";

/// `stranger` has all of `owner`'s history and its session's name, and learns nothing by them.
async fn assert_sealed(mut owner: Agent, disguise: impl FnOnce(Agent) -> Agent) {
    owner.prefix = "/s/work".into();
    owner.say("Go", [plan(&["The owner's step"]), work()]).await;
    let mut stranger = disguise(owner.clone());

    let api = |agent: &Agent, method, path: &str| {
        let mut agent = agent.clone();
        agent.prefix = "/plantail/api".into();
        agent.http(method, path)
    };
    assert_eq!(api(&stranger, "GET", "/sessions").send().await.ok()["sessions"], json!([]));
    let tenant =
        form_urlencoded::byte_serialize(string(&owner.stored().await["tenant"]).as_bytes())
            .collect::<String>();
    for name in ["work", &owner.session] {
        for (method, rest) in [
            ("GET", ""),
            ("DELETE", ""),
            ("GET", "/todo.md"),
            ("GET", "/revisions"),
            ("GET", "/turns"),
            ("GET", "/events"),
        ] {
            let response =
                api(&stranger, method, &format!("/sessions/{name}{rest}?tenant={tenant}"))
                    .send()
                    .await;
            response.assert_error(404, "plantail_not_found");
        }
    }
    let put = api(&stranger, "PUT", &format!("/sessions/{}/todo.md", owner.session))
        .body("- [ ] Planted");
    put.send().await.assert_error(404, "plantail_not_found");

    let mut watch = api(&stranger, "GET", "/events").open().await;
    let mut by_id = stranger.clone().named(&owner.session);
    owner.go_on([work()]).await;
    owner.assert_ends_with(&["The owner's step"]);
    for stranger in [&mut by_id, &mut stranger] {
        stranger.go_on([work()]).await;
        assert_ne!(stranger.session, owner.session);
        assert!(!stranger.last_round().json().to_string().contains("owner's step"));
    }
    watch.until(&stranger.session).await;
    assert!(!watch.so_far.text().contains("owner's step"));
    assert_eq!(api(&owner, "GET", "/sessions/work").send().await.ok()["id"], owner.session);
}

#[tokio::test]
async fn each_credential_is_a_tenant() {
    let rig = Rig::start().await;
    for owner in rig.streaming_agents() {
        let other = format!("{}x", owner.key);
        assert_sealed(owner, |agent| keyed(agent, &other)).await;
    }
}

#[tokio::test]
async fn a_credential_is_the_same_tenant_in_any_header() {
    let mut agent = Rig::start().await.agent(Api::Chat, false);
    agent.say("Go", [plan(&["a"]), work()]).await;
    let url = agent.rig.proxy.url(&format!("/plantail/api/sessions/{}", agent.session));
    for name in ["x-api-key", "api-key", "x-goog-api-key"] {
        http::get(&url).header(name, &agent.key).send().await.ok();
    }
    http::get(&url).header("authorization", &format!("bearer  {}", agent.key)).send().await.ok();
    http::get(&url).send().await.assert_error(401, "plantail_unauthorized");
}

#[tokio::test]
async fn each_key_owner_is_a_tenant() {
    let (rig, operator) = gateway("").await;
    let (alice, bob) = (operator.add_key(&["alice"]).await, operator.add_key(&["bob"]).await);
    assert_sealed(keyed(rig.agent(Api::Messages, true), &alice), |agent| keyed(agent, &bob)).await;
}

#[tokio::test]
async fn a_trusted_proxys_header_names_the_tenant_and_goes_no_further() {
    let rig = Rig::configured(&format!("{BY_HEADER}[\"127.0.0.0/24\"]")).await;
    let nameless = rig.agent(Api::Chat, true);
    assert_sealed(nameless.clone().with_header("x-user", "alice"), |agent| {
        agent.with_header("x-user", "bob")
    })
    .await;
    assert!(rig.upstream.seen().iter().all(|seen| seen.header("x-user").is_none()));
    rig.proxy.admin("GET", "/sessions/work?tenant=header:alice").send().await.ok();
    let owners = rig.proxy.admin("GET", "/owners").send().await.ok();
    let tenants = elements(&owners["owners"]).iter().map(|owner| string(&owner["tenant"]));
    assert_eq!(Vec::from_iter(tenants), ["header:alice", "header:bob"]);
    let put = rig.proxy.admin("PUT", "/sessions/job/todo.md?tenant=key:alice").body("- [ ] a");
    assert!(put.send().await.assert_error(400, "plantail_bad_request").contains("header:OWNER"));

    refused(&nameless, 401, "plantail_unauthorized").await;
    for unfit in [String::new(), "x".repeat(257)] {
        refused(&nameless.clone().with_header("x-user", &unfit), 401, "plantail_unauthorized")
            .await;
    }
}

#[tokio::test]
async fn the_header_is_believed_from_nobody_else() {
    let rig = Rig::configured(&format!("{BY_HEADER}[\"127.0.0.2\"]")).await;
    let agent = rig
        .agent(Api::Chat, true)
        .with_header("x-user", "alice")
        .with_header("x-forwarded-for", "127.0.0.2");
    refused(&agent, 403, "plantail_forbidden").await;
    agent
        .http("GET", "/plantail/api/sessions")
        .send()
        .await
        .assert_error(403, "plantail_forbidden");

    let log = Launch::new(&rig.upstream.url()).config(&format!("{BY_HEADER}[]")).refusal().await;
    assert!(log.contains("needs trusted_proxies"), "{log}");
}
