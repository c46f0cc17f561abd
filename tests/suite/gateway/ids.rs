//! On a shared account a tenant names only what it was given, whatever the field and the kind of thing.

use super::operator::*;
use crate::support::*;

const CONFIG: &str = "[gateway]\nallow = ['*']\nshared_ids = ['vs_team*']";
const UNKNOWN_KIND: &str = "memstore_0123456789abcdef0123";

async fn alice_and_bob() -> [Agent; 2] {
    let (rig, operator) = gateway(CONFIG).await;
    rig.upstream.set_strict(false);
    let keys = [operator.add_key(&["alice"]).await, operator.add_key(&["bob"]).await];
    keys.map(|key| keyed(rig.agent(Api::Responses, false), &key))
}

/// Whether it reached the upstream, which gave `reply`. If not, it must have been refused for an id.
async fn passes_with(agent: &Agent, method: &str, path: &str, body: &Value, reply: Value) -> bool {
    let upstream = &agent.rig.upstream;
    upstream.preempt(Reply::status(200, reply));
    let before = upstream.seen_count();
    let request = agent.http(method, path);
    let response = if body.is_null() { request } else { request.json(body) }.send().await;
    if upstream.seen_count() == before {
        assert!(response.assert_error(404, "plantail_not_found").contains("gateway.shared_ids"));
        // Uses up the reply.
        agent.http("GET", "/v1/models").send().await;
        return false;
    }
    true
}

async fn passes(agent: &Agent, api: Api, fields: Value) -> bool {
    let mut body = api.request("", &[api.user("Go")]);
    body["model"] = "scripted".into();
    body.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    passes_with(agent, "POST", api.path(), &body, json!({})).await
}

fn from_user(key: &str, part: Value) -> Value {
    json!({key: [{"role": "user", "content": [part]}]})
}

/// Ways to name `id` in a turn.
fn uses_of(id: &str) -> Vec<(Api, Value)> {
    let document = json!({"type": "document", "source": {"type": "file", "file_id": id}});
    vec![
        (Api::Responses, json!({"input": [{"type": "item_reference", "id": id}]})),
        (Api::Responses, json!({"input": [{"id": id}]})),
        (Api::Responses, json!({"input": [{"type": "reasoning", "id": id, "summary": []}]})),
        (Api::Responses, from_user("input", json!({"type": "input_file", "file_id": id}))),
        (
            Api::Responses,
            json!({"tools": [{"type": "file_search", "vector_store_ids": ["vs_team", id]}]}),
        ),
        (Api::Responses, json!({"tools": [{"type": "code_interpreter", "container": id}]})),
        (Api::Responses, json!({"prompt": {"id": id, "version": "2"}})),
        (
            Api::Responses,
            json!({"prompt": {"id": "vs_team", "variables": {"user_id": "7", "schema": {"file_id": id}}}}),
        ),
        (Api::Chat, from_user("messages", json!({"type": "file", "file": {"file_id": id}}))),
        (Api::Chat, json!({"messages": [{"role": "assistant", "audio": {"id": id}}]})),
        (
            Api::Messages,
            from_user("messages", json!({"type": "tool_result", "content": [document]})),
        ),
        (Api::Messages, json!({"container": {"id": id}})),
        (
            Api::Messages,
            from_user("messages", json!({"type": "new_kind", "id": id, "detail": "low"})),
        ),
        (Api::Gemini, json!({"tools": [{"newKind": {"storeId": id}}]})),
        (Api::Ollama, json!({"NEW_ID": id})),
    ]
}

#[tokio::test]
async fn an_id_serves_only_the_tenant_that_was_given_it_or_all_if_it_is_listed() {
    let [alice, bob] = alice_and_bob().await;
    assert!(passes_with(&alice, "POST", "/v1/files", &json!({}), json!({"id": "alices"})).await);
    for (api, fields) in uses_of("alices") {
        assert!(!passes(&bob, api, fields.clone()).await, "{fields}");
        assert!(
            !passes(&bob.clone().with_header("x-plantail", "off"), api, fields.clone()).await,
            "{fields}"
        );
        assert!(passes(&alice, api, fields.clone()).await, "{fields}");
    }
    for (api, fields) in uses_of("made_3ls3wh3r3") {
        assert!(!passes(&alice, api, fields.clone()).await, "{fields}");
    }
    for (api, fields) in uses_of("vs_team_handbook") {
        assert!(passes(&bob, api, fields.clone()).await, "{fields}");
    }
}

#[tokio::test]
async fn an_id_is_known_by_its_form_in_a_field_that_does_not_say_so() {
    let [alice, bob] = alice_and_bob().await;
    assert!(
        passes_with(&alice, "POST", "/v1/stores", &json!({}), json!({"id": UNKNOWN_KIND})).await
    );
    for api in APIS {
        let fields = json!({"memory": {"stores": [UNKNOWN_KIND]}});
        assert!(!passes(&bob, api, fields.clone()).await && passes(&alice, api, fields).await);
    }

    let upload = json!({"file": {"name": "files/f1"}});
    assert!(passes_with(&alice, "POST", "/upload/v1beta/files", &json!({}), upload).await);
    let file = |uri: &str| json!({"contents": [{"role": "user", "parts": [{"fileData": {"fileUri": uri}}]}]});
    for uri in ["files/f1", "https://generativelanguage.googleapis.com/v1beta/files/f1"] {
        assert!(
            !passes(&bob, Api::Gemini, file(uri)).await
                && passes(&alice, Api::Gemini, file(uri)).await
        );
    }
    assert!(!passes(&alice, Api::Gemini, file("gs://bucket/report.pdf")).await);
    assert!(passes(&bob, Api::Gemini, file("https://videos.example/watch?v=1")).await);
    let search =
        json!({"tools": [{"fileSearch": {"fileSearchStoreNames": ["fileSearchStores/s"]}}]});
    assert!(!passes(&bob, Api::Gemini, search).await);
    assert!(!passes_with(&bob, "GET", "/v1beta/files/f1", &Value::Null, json!({})).await);
}

#[tokio::test]
async fn the_items_of_a_reply_are_its_tenants_even_with_their_content_beside_them() {
    let [alice, bob] = alice_and_bob().await;
    for (streams, mode) in [(true, "on"), (false, "on"), (true, "off"), (false, "off")] {
        let mut agent =
            alice.clone().remembering(Memory::References).with_header("x-plantail", mode);
        agent.streams = streams;
        let id = agent.say("Go", [Reply::text("A secret")]).await.reply["output"][0]["id"].clone();
        agent.say("Repeat it", [Reply::text("Still a secret")]).await;
        for item in [
            json!({"type": "item_reference", "id": id}),
            json!({"id": id, "role": "assistant", "content": "x"}),
        ] {
            assert!(!passes(&bob, Api::Responses, json!({"input": [item]})).await);
        }
    }
}

#[tokio::test]
async fn other_routes_are_checked_in_path_query_and_body() {
    let [alice, bob] = alice_and_bob().await;
    assert!(passes_with(&alice, "POST", "/v1/batches", &json!({}), json!({"id": "batch_1"})).await);
    let batch = json!({"id": "batch_1", "output_file_id": "file-out"});
    assert!(passes_with(&alice, "GET", "/v1/batches/batch_1", &Value::Null, batch).await);
    for (method, path, body) in [
        ("GET", "/v1/files/file-out/content", Value::Null),
        ("DELETE", "/v1/batches/batch_1", Value::Null),
        ("GET", "/v1/search?file_id=file-out", Value::Null),
        ("POST", "/v1/vector_stores", json!({"file_ids": ["file-out"]})),
        ("POST", "/v1/vector_stores/vs_team/files", json!({"file_id": "file-out"})),
    ] {
        assert!(!passes_with(&bob, method, path, &body, json!({})).await, "{path}");
        assert!(passes_with(&alice, method, path, &body, json!({})).await, "{path}");
    }
    for path in [
        "/v1/models/gpt-5",
        "/v1/models/openai/gpt-4o",
        "/v1/models?after_id=claude-3-5-haiku-20241022",
        "/v1/fine_tuning/jobs",
        "/v1beta/models/gemini-3",
    ] {
        assert!(passes_with(&bob, "GET", path, &Value::Null, json!({})).await, "{path}");
    }
}

#[tokio::test]
async fn nobody_gains_an_id_by_having_it_listed_or_echoed() {
    let [_, bob] = alice_and_bob().await;
    let named = json!({"id": "file-theirs", "file_id": "file-theirs"});
    assert!(passes_with(&bob, "POST", "/v1/files", &json!({}), json!({"id": "file-bobs"})).await);
    assert!(passes_with(&bob, "GET", "/v1/files", &Value::Null, json!({"data": [named]})).await);
    assert!(
        passes_with(&bob, "GET", "/v1/files/file-bobs/content", &Value::Null, named.clone()).await
    );

    let item = json!({"id": "file-theirs", "role": "user", "content": "Hello"});
    let request = json!({"model": "scripted", "input": [item], "metadata": named});
    let echo = json!({"output": [item], "metadata": named});
    assert!(passes_with(&bob, "POST", "/v1/responses/compact", &request, echo).await);
    for api in APIS {
        let mut agent = bob.afresh(api);
        agent.say("Say it", [Reply::text("file-theirs").and_call("shell", named.clone())]).await;
    }
    assert!(!passes(&bob, Api::Chat, json!({"file_id": "file-theirs"})).await);
}

#[tokio::test]
async fn mentions_call_ids_and_histories_from_elsewhere_pass() {
    let [alice, bob] = alice_and_bob().await;
    assert!(
        passes_with(&alice, "POST", "/v1/stores", &json!({}), json!({"id": UNKNOWN_KIND})).await
    );
    let arguments = json!({"id": UNKNOWN_KIND, "file_id": UNKNOWN_KIND, "path": "files/a"});
    let schema =
        json!({"type": "object", "properties": {"file_id": {"enum": [UNKNOWN_KIND]}}, "$id": "a"});
    let direct = Rig::start().await;
    for mut agent in direct.agents() {
        agent.tools = vec![agent.api.tool_with("shell", UNKNOWN_KIND, schema.clone())];
        let call = || Reply::text(UNKNOWN_KIND).and_call("shell", arguments.clone());
        agent.say(UNKNOWN_KIND, [call()]).await;

        (agent.rig, agent.key) = (bob.rig.clone(), bob.key.clone());
        agent.set(
            "metadata",
            json!({"user_id": "user_0123456789abcdef0123", "file_id": UNKNOWN_KIND}),
        );
        agent.set("server", json!({"authorization": "ghp_0123456789abcdef0123"}));
        agent.set("session_id", "ses_0123456789abcdef0123");
        agent.push_results(UNKNOWN_KIND);
        agent.turn([plan(&["a"]), call()]).await;
        agent.go_on([work()]).await;
        agent.assert_ends_with(&["a"]);
    }
}

#[tokio::test]
async fn what_claude_code_tells_its_classifier_passes() {
    let [alice, _] = alice_and_bob().await;
    let author = json!({"id": "61c0ed836d711ca3c7f5a2627b55e692"});
    let context = json!({"classifier_context": {"text_provenance": {"authors": [author]}}});
    assert!(passes(&alice, Api::Messages, json!({"safeguards": [context]})).await);
    assert!(!passes(&alice, Api::Messages, json!({"safeguards": [author]})).await);
}

#[tokio::test]
async fn tags_and_plain_words_pass_until_another_tenant_is_given_them() {
    let [alice, bob] = alice_and_bob().await;
    let tags = |id: &str| {
        let image = json!({"type": "image_url", "id": id, "image_url": {"url": "data:image/png;base64,AA"}});
        let summary = json!([{"type": "summary_text", "text": "Hmm"}]);
        vec![
            (
                Api::Responses,
                json!({"input": [{"type": "reasoning", "id": id, "summary": summary}]}),
            ),
            (Api::Chat, from_user("messages", image)),
            (Api::Chat, json!({"messages": [{"role": "assistant", "id": id, "content": ""}]})),
        ]
    };
    let (uuid, document) = ("0199a213-81c0-7800-8aa1-bbab2a035a53", "doc_65f1c2a9b3e4d5f6a7b8c9d0");
    let uses = [
        ("rs_old", tags("rs_old")),
        (UNKNOWN_KIND, tags(UNKNOWN_KIND)),
        (
            uuid,
            vec![
                (Api::Chat, json!({"conversation_id": uuid})),
                (Api::Ollama, json!({"project_id": uuid})),
            ],
        ),
        (
            "m1",
            vec![(
                Api::Chat,
                json!({"messages": [{"role": "user", "content": "Go", "message_id": "m1"}]}),
            )],
        ),
        (
            "web",
            vec![
                (Api::Chat, json!({"plugins": [{"id": "web"}]})),
                (Api::Gemini, json!({"newId": "web"})),
            ],
        ),
        ("pptx", vec![(Api::Messages, json!({"container": {"skills": [{"skill_id": "pptx"}]}}))]),
        (
            "connector_gmail",
            vec![(Api::Responses, json!({"tools": [{"connector_id": "connector_gmail"}]}))],
        ),
        (
            document,
            vec![(
                Api::Messages,
                from_user("messages", json!({"type": "search_result", "source": document})),
            )],
        ),
    ];
    for (id, uses) in uses {
        for is_alices in [false, true] {
            if is_alices {
                assert!(
                    passes_with(&alice, "POST", "/v1/things", &json!({}), json!({"id": id})).await
                );
            }
            for (api, fields) in &uses {
                assert_eq!(passes(&bob, *api, fields.clone()).await, !is_alices, "{fields}");
                assert!(passes(&alice, *api, fields.clone()).await, "{fields}");
            }
        }
    }
    for fields in [
        json!({"tools": [{"vector_store_ids": ["handbook"]}]}),
        json!({"prompt": {"id": "pmpt_a"}}),
    ] {
        assert!(!passes(&bob, Api::Responses, fields).await);
    }
}
