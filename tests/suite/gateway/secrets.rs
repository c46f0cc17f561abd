//! No credential is logged, counted, told or stored, and none of ours reaches an upstream.

use super::operator::*;
use crate::support::*;

const ADMIN_TOKEN: &str = "configured-admin-token-91c7";
const CALLERS_KEY: &str = "sk-callers-own-52e8b07d";
const IN_QUERY: &str = "query-key-6d41f9a3";
const PROMPT: &str = "A prompt that is nobody's business but its author's and the model's";

#[track_caller]
fn assert_free_of(secrets: &[&str], place: &str, bytes: &[u8]) {
    assert!(!bytes.is_empty(), "{place} is empty");
    for secret in secrets {
        assert!(memchr::memmem::find(bytes, secret.as_bytes()).is_none(), "{secret} is in {place}");
    }
}

/// Turns that work and turns that fail in each way. Gives all that the client was told.
async fn use_and_misuse(rig: &Rig, key: &str) -> String {
    let mut told = String::new();
    let mut note = |response: &http::Response| {
        told += &format!("{:?}\n{}\n", response.headers, response.text())
    };
    let quoting = || {
        failure(401, &format!("Incorrect API key: {STORED_KEY}")).header("x-refused", STORED_KEY)
    };
    for agent in rig.agents() {
        let mut agent = keyed(agent, key).with_header("api-key", CALLERS_KEY);
        note(&agent.say(PROMPT, [plan(&["a"]), work()]).await.http);
        agent.push_user(PROMPT);
        note(&agent.attempt([quoting()]).await.http);
        note(&agent.attempt([plan(&["b"]), quoting()]).await.http);
        note(&agent.attempt([failure(400, "No tools"), work()]).await.http);
        agent.push_user(PROMPT);
        note(&agent.clone().with_header("x-plantail", "off").attempt([quoting()]).await.http);
        note(&agent.begin([work().broken_after(0)]).await.send().await);

        rig.upstream.preempt(quoting());
        for (method, path) in [
            ("GET", "/v1/models"),
            ("GET", "/v1/files"),
            ("POST", agent.api.path()),
            ("GET", "/nowhere"),
        ] {
            note(&agent.http(method, &format!("{path}?key={IN_QUERY}")).json(PROMPT).send().await);
        }
        note(&agent.http("GET", "/plantail/api/sessions").send().await);
    }
    told
}

#[tokio::test]
async fn no_credential_is_in_a_log_a_metric_a_trace_an_error_or_the_store() {
    let collector = Upstream::start(|_| Reply::status(200, "{}")).await.unwrap();
    let log =
        format!("level = \"debug\"\nformat = \"json\"\notlp_endpoint = {:?}", collector.url());
    let (rig, operator) = gateway(&format!("admin_token = {ADMIN_TOKEN:?}\n[log]\n{log}")).await;
    let mut told = use_and_misuse(&rig, CALLERS_KEY).await;
    let (key, revoked) = (operator.add_key(&["alice"]).await, operator.add_key(&["bob"]).await);
    told += &operator.ok(&["keys", "revoke", &revoked]).await;
    told += &use_and_misuse(&rig, &key).await;
    told += &use_and_misuse(&rig, ADMIN_TOKEN).await;
    told += &refused(&keyed(rig.agent(Api::Chat, true), &revoked), 401, "plantail_unauthorized")
        .await
        .text();
    assert!(told.contains("Incorrect API key: (hidden)"));

    let secrets =
        [STORED_KEY, ADMIN_TOKEN, CALLERS_KEY, IN_QUERY, &key[4..], &revoked[4..], PROMPT];
    let admin =
        async |path| http::get(&rig.proxy.url(path)).bearer(ADMIN_TOKEN).send().await.text();
    let spans =
        eventually("spans", async || Some(collector.seen()).filter(|seen| !seen.is_empty())).await;
    assert!(rig.proxy.whole_log().await.contains("recognised"));
    for (place, text) in [
        ("a reply", told),
        ("the log", rig.proxy.whole_log().await),
        ("the greeting", rig.proxy.stdout()),
        ("the metrics", admin("/metrics").await),
        ("the plan API", admin("/plantail/api/sessions?limit=500").await),
        ("a span", format!("{spans:?}")),
        ("the export", operator.ok(&["export"]).await),
        ("the list of keys", operator.ok(&["keys", "list", "--json"]).await),
        ("the resolved configuration", operator.ok(&["check", "--offline"]).await),
    ] {
        assert_free_of(&secrets, place, text.as_bytes());
    }
    let files = std::fs::read_dir(rig.proxy.data_dir()).unwrap();
    let stored: Vec<u8> =
        files.flat_map(|file| std::fs::read(file.unwrap().path()).unwrap()).collect();
    assert!(memchr::memmem::find(&stored, b"key:alice").is_some());
    assert_free_of(&secrets, "the data directory", &stored);
    assert_free_of(
        &secrets[1..6],
        "a request upstream",
        format!("{:?}", rig.upstream.seen()).as_bytes(),
    );
}

#[tokio::test]
async fn our_tokens_go_no_further_wherever_a_client_puts_them() {
    let rig = Rig::start().await;
    let tokens = [Operator::of(&rig.proxy).add_key(&["alice"]).await, rig.proxy.admin_token()];
    for (token, mode) in tokens.iter().flat_map(|token| [(token, "on"), (token, "off")]) {
        let mut agent = keyed(rig.agent(Api::Chat, false), CALLERS_KEY)
            .with_header("x-plantail", mode)
            .with_header("x-api-key", token)
            .with_header("x-gateway-auth", &format!("Token {token}"))
            .with_header("sec-websocket-protocol", &format!("realtime, api-key.{token}"));
        agent.say("Go", [Reply::text("Yes")]).await;
        assert_eq!(
            agent.last_round().header("authorization"),
            Some(&*format!("Bearer {CALLERS_KEY}"))
        );
        agent
            .http("GET", &format!("/v1/models?key={token}&limit=1&access_token={token}"))
            .send()
            .await
            .ok();
        assert_eq!(rig.upstream.seen().pop().unwrap().path, "/v1/models?limit=1");
    }
    assert_free_of(
        &[&tokens[0], &tokens[1]],
        "a request upstream",
        format!("{:?}", rig.upstream.seen()).as_bytes(),
    );
}
