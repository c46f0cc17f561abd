//! Responses that the upstream stores: continuing from them, reading them back, and compacting.

use crate::support::*;

async fn linked_agents() -> impl Iterator<Item = Agent> {
    Rig::start().await.agents_on(Api::Responses).map(|agent| agent.remembering(Memory::PreviousResponse))
}

#[track_caller]
fn assert_clean(reply: &Value) {
    let text = reply.to_string();
    assert!(![TOOL, "plan-status", "completed,"].iter().any(|ours| text.contains(ours)), "{text}");
}

#[tokio::test]
async fn a_chain_answers_our_call_of_a_mixed_reply_also_after_a_restart() {
    for mut agent in linked_agents().await {
        agent.say("Go", [plan(&["a"]), plan(&["a", "b"]).and_work()]).await;
        agent.rig.proxy.restart().await;
        agent.go_on([Reply::text("Done")]).await;
        let input = agent.last_round().json()["input"].clone();
        assert_eq!(
            elements(&input).iter().map(|item| &item["type"]).collect::<Vec<_>>(),
            ["function_call_output"; 2]
        );
        agent.assert_ends_with(&["a", "b"]);
        agent.assert_append_only();
    }
}

#[tokio::test]
async fn two_requests_from_one_response_each_see_its_plan() {
    for mut agent in linked_agents().await {
        agent.say("Go", [plan(&["a", "b"]).and_work()]).await;
        let mut fork = agent.clone();
        agent.go_on([plan(&["☑ a", "b"]), Reply::text("One way")]).await;
        fork.go_on([Reply::text("Another way")]).await;
        fork.assert_ends_with(&["a", "b"]);
        agent.say("More", [Reply::text("Yes")]).await;
        agent.assert_ends_with(&["b"]);
    }
}

#[tokio::test]
async fn a_response_reads_back_as_the_client_got_it() {
    for mut agent in linked_agents().await {
        let turns = [
            vec![plan(&["a"]), plan(&["b"]).and_work()],
            vec![Reply::text("One").and_plan(&["c"]).reasoning("Hmm"), Reply::text("Two")],
            vec![Reply::text("Again").and_plan(&["d"]); 4],
        ];
        for rounds in turns {
            let answer = agent.say("Go", rounds).await;
            let read = agent
                .http("GET", &format!("/v1/responses/{}", string(&answer.reply["id"])))
                .send()
                .await
                .ok();
            for key in ["id", "previous_response_id", "output", "tools", "status"] {
                assert_eq!(read[key], answer.reply[key], "{key}");
            }
        }
    }
}

#[tokio::test]
async fn its_input_items_are_the_clients_own() {
    for mut agent in linked_agents().await {
        agent.say("Go", [plan(&["a"]), plan(&["b"]).and_work()]).await;
        agent.go_on([failure(400, "invalid request"), Reply::text("Done")]).await;
        let image = json!([{"type": "input_image", "image_url": "data:image/png;base64,iVBORw0KGgo="}]);
        agent.history.push(json!({"role": "user", "content": image}));
        agent.turn([Reply::text("Seen")]).await;
        let answer = agent.say("More", [Reply::text("Output").and_plan(&["c"]), Reply::text("Yes")]).await;
        let path = format!("/v1/responses/{}/input_items?order=asc", string(&answer.reply["id"]));
        let page = agent.http("GET", &path).send().await.ok();
        assert_clean(&page);
        let items = elements(&page["data"]);
        let gist = |item: &Value| {
            [&item["content"], &item["content"][0]["text"], &item["name"], &item["output"]]
                .map(string)
                .concat()
        };
        assert_eq!(
            items.iter().map(gist).collect::<Vec<_>>(),
            ["Go", "shell", "ok", "Done", "", "Seen", "More"]
        );
        assert_eq!(items[4]["content"], image);
    }
}

#[tokio::test]
async fn other_routes_of_a_response_reach_its_last_round() {
    for mut agent in linked_agents().await {
        let answer = agent.say("Go", [plan(&["a"]), Reply::text("hi")]).await;
        let shown = string(&answer.reply["id"]);
        agent.say("More", [Reply::text("Yes")]).await;
        let (last, upstream) =
            (agent.last_round().json()["previous_response_id"].clone(), &agent.rig.upstream);
        for (method, rest) in [("POST", "/cancel"), ("DELETE", "")] {
            upstream.push(Reply::status(200, json!({"id": last, "object": "response"})));
            let reply = agent.http(method, &format!("/v1/responses/{shown}{rest}")).send().await.ok();
            assert_eq!(upstream.seen().pop().unwrap().path, format!("/v1/responses/{}{rest}", string(&last)));
            assert_eq!(reply["id"], shown);
        }
        let unknown = agent.http("GET", "/v1/responses/resp_unknown").send().await;
        assert_eq!((unknown.status, &unknown.json()["error"]["message"]), (404, &json!("no such response")));
    }
}

#[tokio::test]
async fn compaction_takes_no_tool_leaks_nothing_and_keeps_the_plan() {
    let rig = Rig::start().await;
    for memory in [Memory::Replay, Memory::PreviousResponse] {
        for agent in rig.agents_on(Api::Responses) {
            let mut agent = agent.remembering(memory);
            agent.say("Go", [plan(&["a"]).reasoning("Hmm"), Reply::text("Planned")]).await;
            agent.say("More", [plan(&["a", "b"]).reasoning("So"), plan(&["☑ a", "b"]).and_work()]).await;
            agent.push_results("ok");
            let session = agent.session.clone();

            let mut request = agent.request();
            request
                .as_object_mut()
                .unwrap()
                .retain(|key, _| ["model", "input", "previous_response_id"].contains(&&**key));
            let compacted = agent.http("POST", "/v1/responses/compact").json(request).send().await.ok();
            assert_eq!(rig.upstream.seen().pop().unwrap().json()["tools"], Value::Null);
            assert_clean(&compacted);

            agent.fields.clear();
            agent.history = elements(&compacted["output"]).to_vec();
            agent.turn([work()]).await;
            let last = agent.last_round().context().pop().unwrap();
            assert!(last.role == Role::User && last.text.starts_with("<plan-status>"), "{last:?}");
            agent.go_on([Reply::text("Done")]).await;
            agent.assert_ends_with(&["b"]);
            assert_extends(&agent.rounds[4], &agent.rounds[5]);
            assert_eq!(agent.session, session);
        }
    }
}

#[tokio::test]
async fn a_conversation_gets_the_input_of_a_retried_turn_once() {
    let rig = Rig::start().await;
    let (first, second) = (Api::Responses.user("Go"), Api::Responses.user("Please"));
    for (input, retry, said) in [
        (json!("Go"), json!("Go"), vec!["Go"]),
        (json!([first]), json!([first, second]), vec!["Go", "Please"]),
    ] {
        let mut agent = rig.agent(Api::Responses, false).remembering(Memory::Conversation);
        agent.set("input", input);
        agent.attempt([plan(&["a"]), failure(401, "the key has expired")]).await;
        agent.set("input", retry);
        agent.turn([Reply::text("Done")]).await;

        let context = agent.last_round().context();
        let from_user =
            context.iter().filter(|message| message.role == Role::User && !message.text.starts_with('<'));
        assert_eq!(from_user.map(|message| message.text.lines().next().unwrap()).collect::<Vec<_>>(), said);
        agent.assert_ends_with(&["a"]);
        agent.assert_append_only();
    }
}
