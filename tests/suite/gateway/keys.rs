//! Gateway keys: making them, what they open, and revoking them.

use super::operator::*;
use crate::support::*;

#[tokio::test]
async fn a_key_stands_in_for_the_stored_credential() {
    let (rig, operator) = gateway("").await;
    let key = operator.add_key(&["alice"]).await;
    for agent in rig.agents() {
        let mut agent = keyed(agent, &key).with_header("openai-project", "someone-elses");
        agent.say("Go", [plan(&["a"]), work()]).await;
        let bearer = format!("Bearer {STORED_KEY}");
        let wanted = match agent.api {
            Api::Messages => [None, Some(STORED_KEY), None],
            Api::Gemini => [None, None, Some(STORED_KEY)],
            _ => [Some(&*bearer), None, None],
        };
        for round in &agent.rounds {
            assert_eq!(
                ["authorization", "x-api-key", "x-goog-api-key"].map(|name| round.header(name)),
                wanted
            );
            assert_eq!(round.header("openai-project"), None);
        }
        assert_eq!(agent.stored().await["tenant"], "key:alice");
    }
}

#[tokio::test]
async fn the_first_key_closes_all_but_the_health_checks_and_the_dashboards_files() {
    let (rig, operator) = gateway("").await;
    let mut stranger = rig.agent(Api::Chat, false);
    stranger.say("Go", [Reply::text("Still open")]).await;
    let key = operator.add_key(&["alice"]).await;

    // A burst, since no request may slip past while another asks the store.
    futures_util::future::join_all(
        (0..16).map(|_| refused(&stranger, 401, "plantail_unauthorized")),
    )
    .await;
    let unknown = format!("ptk_{}", "0".repeat(48));
    for wrong in ["", "sk-of-a-provider", &unknown, &key[..key.len() - 1]] {
        for path in [
            "/v1/models",
            "/s/name/v1/models",
            "/metrics",
            "/plantail/api/sessions",
            "/plantail/api/events",
        ] {
            let response = keyed(stranger.clone(), wrong).http("GET", path).send().await;
            response.assert_error(401, "plantail_unauthorized");
            assert_eq!(response.header("www-authenticate"), Some("Bearer"));
        }
    }
    for path in ["/healthz", "/readyz", "/plantail/", "/plantail/main.js"] {
        assert_eq!(http::get(&rig.proxy.url(path)).send().await.status, 200, "{path}");
    }
    for token in [key, rig.proxy.admin_token()] {
        for path in ["/v1/models", "/metrics", "/plantail/api/sessions"] {
            assert_eq!(
                http::get(&rig.proxy.url(path)).bearer(&token).send().await.status,
                200,
                "{path}"
            );
        }
    }
}

#[tokio::test]
async fn an_owners_keys_share_sessions_and_nobody_elses_do() {
    let (rig, operator) = gateway("").await;
    let (old, new, bobs) = (
        operator.add_key(&["alice"]).await,
        operator.add_key(&["alice"]).await,
        operator.add_key(&["bob"]).await,
    );
    let mut alice = keyed(rig.agent(Api::Chat, true), &old).named("work");
    alice.say("Go", [plan(&["Alice's step"]), work()]).await;

    let mut bob = keyed(alice.clone(), &bobs);
    bob.go_on([work()]).await;
    bob.assert_ends_with(&[]);
    assert_ne!(bob.session, alice.session);

    let mut alice = keyed(alice, &new);
    alice.go_on([work()]).await;
    alice.assert_ends_with(&["Alice's step"]);
}

#[tokio::test]
async fn a_key_is_revoked_by_its_id_its_owner_or_itself_and_the_gateway_stays_closed() {
    let (rig, operator) = gateway("").await;
    let mut agents = Vec::new();
    for owner in ["alice", "bob", "carol"] {
        agents.push(keyed(rig.agent(Api::Chat, false), &operator.add_key(&[owner]).await));
    }
    let names =
        [string(&operator.keys().await[0]["id"]).to_owned(), "bob".into(), agents[2].key.clone()];
    for (agent, name) in agents.iter_mut().zip(names) {
        agent.say("Go", [Reply::text("Yes")]).await;
        assert_eq!(operator.ok(&["keys", "revoke", &name]).await.lines().count(), 1);
        refused(agent, 401, "plantail_unauthorized").await;
    }
    assert_eq!(operator.ok(&["keys", "list"]).await.matches("revoked").count(), 3);
    rig.proxy.restart().await;
    refused(&rig.agent(Api::Chat, false), 401, "plantail_unauthorized").await;
}

#[tokio::test]
async fn bad_arguments_make_and_revoke_nothing() {
    let operator = Operator::new("");
    for owner in ["", "  ", "two\nlines", &"x".repeat(201)] {
        operator.run(&["keys", "add", owner]).await.assert_refused("1 to 200 characters");
    }
    operator
        .run(&["keys", "add", "alice", "--tokens-per-day", "0"])
        .await
        .assert_refused("--tokens-per-day");
    operator.run(&["keys", "revoke", "nobody"]).await.assert_refused("no key has that id or owner");
    assert_eq!(operator.keys().await, [] as [Value; 0]);
}
