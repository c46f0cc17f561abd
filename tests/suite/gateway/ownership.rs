//! Where tenants share an upstream account, what it stores for one of them is not the others'.

use super::operator::*;
use crate::support::*;

const ALLOW_ALL: &str = "[gateway]\nallow = [\"*\"]";

async fn alice_and_bob(config: &str) -> (Agent, Agent) {
    let (rig, operator) = gateway(config).await;
    let agent = rig.agent(Api::Responses, true).remembering(Memory::PreviousResponse);
    (
        keyed(agent.clone(), &operator.add_key(&["alice"]).await),
        keyed(agent, &operator.add_key(&["bob"]).await),
    )
}

/// Tries every way to name a response or a conversation, and none may reach the upstream.
async fn assert_out_of_reach(stranger: &Agent, kind: &str, id: &str) {
    let before = stranger.rig.upstream.seen_count();
    for mode in ["on", "off"] {
        let request = |method, path: &str| stranger.http(method, path).header("x-plantail", mode);
        for (method, rest) in [
            ("GET", ""),
            ("DELETE", ""),
            ("GET", "/input_items"),
            ("POST", "/cancel"),
            ("POST", "/items"),
        ] {
            for kind in [kind, &format!("./{kind}"), &kind.replace('s', "%73")] {
                let response = request(method, &format!("/v1/{kind}/{id}{rest}")).send().await;
                response.assert_error(404, "plantail_not_found");
            }
        }
        for link in [
            format!(r#""previous_response_id": "{id}""#),
            format!(r#""previous_response_id": "{id}", "previous_response_id": null"#),
            format!(r#""previous_response_\u0069d": "{id}", "background": true"#),
            format!(r#""conversation": "{id}""#),
            format!(r#""conversation": {{"id": "{id}"}}"#),
        ] {
            for path in ["/v1/responses", "/v1/responses/compact", "/v1/responses/input_tokens"] {
                let body = format!(r#"{{"model": "scripted", "input": "Repeat it all", {link}}}"#);
                request("POST", path)
                    .json(body)
                    .send()
                    .await
                    .assert_error(404, "plantail_not_found");
            }
        }
    }
    assert_eq!(stranger.rig.upstream.seen_count(), before);
}

#[tokio::test]
async fn a_response_is_its_tenants_alone() {
    let (alice, bob) = alice_and_bob("").await;
    for (streams, mode) in [(true, "on"), (false, "on"), (true, "off"), (false, "off")] {
        let mut alice = alice.clone().with_header("x-plantail", mode);
        alice.streams = streams;
        let rounds = (mode == "on").then(|| plan(&["a"])).into_iter().chain([work()]);
        let id = string(&alice.say("Go", rounds).await.reply["id"]).to_owned();
        assert_out_of_reach(&bob, "responses", &id).await;
        assert_eq!(alice.http("GET", &format!("/v1/responses/{id}")).send().await.ok()["id"], id);
        alice.go_on([Reply::text("Done")]).await;
    }
}

#[tokio::test]
async fn a_background_stream_is_its_tenants_from_its_first_event() {
    let ((mut alice, bob), gate) = (alice_and_bob("").await, Gate::new());
    alice.set("background", true);
    alice.push_user("Go");
    let mut live = alice.begin([Reply::text("Yes").held_after(1, &gate)]).await.open().await;
    live.until("\n\n").await;
    let id = string(&events(&live.so_far.text())[0].data["response"]["id"]).to_owned();
    assert_out_of_reach(&bob, "responses", &id).await;
    alice.rig.upstream.push(Reply::status(200, json!({"status": "cancelled"})));
    assert_eq!(
        alice.http("POST", &format!("/v1/responses/{id}/cancel")).send().await.ok()["status"],
        "cancelled"
    );
}

#[tokio::test]
async fn a_conversation_is_its_tenants_alone_for_as_long_as_it_is_used() {
    let (alice, bob) = alice_and_bob(&format!("store.expire_after = '30d'\n{ALLOW_ALL}")).await;
    let mut alice = alice.remembering(Memory::Conversation);
    alice.say("Go", [plan(&["a"]), work()]).await;
    assert_out_of_reach(&bob, "conversations", string(&alice.fields["conversation"])).await;

    let let_20_days_pass = async |proxy: &Proxy| {
        proxy.fold().await;
        let store = rusqlite::Connection::open(proxy.data_dir().join("plantail.db")).unwrap();
        store.busy_timeout(PATIENCE).unwrap();
        store.execute("UPDATE owned SET used_at = used_at - 20 * 86400000000", []).unwrap();
        move || {
            store.query_row("SELECT count(*) FROM owned", [], |row| row.get::<_, i64>(0)).unwrap()
        }
    };
    drop(let_20_days_pass(&alice.rig.proxy).await);
    alice.go_on([work()]).await;
    let count_ids = let_20_days_pass(&alice.rig.proxy).await;
    let before = count_ids();
    alice.rig.proxy.restart().await;
    eventually("the first turn's ids to expire", async || (count_ids() < before).then_some(()))
        .await;
    alice.go_on([Reply::text("Done")]).await;
    alice.assert_ends_with(&["a"]);
}

#[tokio::test]
async fn a_thread_is_its_tenants_alone() {
    let (alice, bob) = alice_and_bob("").await;
    for (streams, mode) in [(true, "on"), (false, "on"), (true, "off"), (false, "off")] {
        let mut alice =
            alice.afresh(Api::Messages).remembering(Memory::Thread).with_header("x-plantail", mode);
        alice.streams = streams;
        alice.say("Go", [Reply::text("A secret")]).await;
        alice.push_user("Repeat it");
        let stolen =
            bob.afresh(Api::Messages).http("POST", "/v1/messages").header("x-plantail", mode);
        stolen.json(alice.request()).send().await.assert_error(404, "plantail_not_found");
        alice.turn([Reply::text("Still a secret")]).await;
    }
}
