//! Responses that the upstream stores: continuing from them, reading them back, and compacting.

use crate::support::*;

async fn linked_agents() -> impl Iterator<Item = Agent> {
    Rig::start()
        .await
        .agents_on(Api::Responses)
        .map(|agent| agent.remembering(Memory::PreviousResponse))
}

fn markup() -> String {
    format!("<function=todo_write>{}</function>", todos(&["m"]))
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
            vec![Reply::text(format!("Now {}this", markup())).and_work()],
            vec![Reply::text(format!("First{}", markup())), Reply::text("Then")],
            vec![Reply::text("<plan-status>\n☐ a\n</plan-status>\nAn echo")],
            vec![Reply::text("Again").and_plan(&["d"]); 4],
        ];
        for rounds in turns {
            let answer = agent.say("Go", rounds).await;
            let read = agent
                .http("GET", &format!("/v1/responses/{}", string(&answer.reply["id"])))
                .send()
                .await
                .ok();
            for key in ["id", "previous_response_id", "output", "tools", "status", "usage"] {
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
        let image =
            json!([{"type": "input_image", "image_url": "data:image/png;base64,iVBORw0KGgo="}]);
        agent.history.push(json!({"role": "user", "content": image}));
        agent.turn([Reply::text("Seen")]).await;
        let answer =
            agent.say("More", [Reply::text("Output").and_plan(&["c"]), Reply::text("Yes")]).await;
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
        upstream.push(Reply::status(200, json!({"id": last, "object": "response"})));
        let reply = agent.http("POST", &format!("/v1/responses/{shown}/cancel")).send().await.ok();
        assert_eq!(
            upstream.seen().pop().unwrap().path,
            format!("/v1/responses/{}/cancel", string(&last))
        );
        assert_eq!(reply["id"], shown);
        let unknown = agent.http("GET", "/v1/responses/resp_unknown").send().await;
        assert_eq!(
            (unknown.status, &unknown.json()["error"]["message"]),
            (404, &json!("no such response"))
        );
    }
}

#[tokio::test]
async fn compaction_takes_no_tool_leaks_nothing_and_keeps_the_plan() {
    let rig = Rig::start().await;
    for memory in [Memory::Replay, Memory::PreviousResponse] {
        for agent in rig.agents_on(Api::Responses) {
            let mut agent = agent.remembering(memory);
            agent.say("Go", [plan(&["a"]).reasoning("Hmm"), Reply::text("Planned")]).await;
            agent
                .say("More", [plan(&["a", "b"]).reasoning("So"), plan(&["☑ a", "b"]).and_work()])
                .await;
            agent.push_results("ok");
            let session = agent.session.clone();

            let mut request = agent.request();
            request
                .as_object_mut()
                .unwrap()
                .retain(|key, _| ["model", "input", "previous_response_id"].contains(&&**key));
            let compacted =
                agent.http("POST", "/v1/responses/compact").json(request).send().await.ok();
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
        let from_user = context
            .iter()
            .filter(|message| message.role == Role::User && !message.text.starts_with('<'));
        assert_eq!(
            from_user.map(|message| message.text.lines().next().unwrap()).collect::<Vec<_>>(),
            said
        );
        agent.assert_ends_with(&["a"]);
        agent.assert_append_only();
    }
}

#[tokio::test]
async fn deleting_a_response_deletes_that_of_every_round() {
    for mut agent in linked_agents().await {
        let id = |round: &str| format!("resp_{round}_{}", agent.streams);
        let round =
            |name: &str, item: Value| items::reply_with(&agent, &[item], json!({"id": id(name)}));
        let error = json!({"code": "server_error", "message": "try again"});
        let rounds = [
            round("1", items::plan(agent.api, &["a"])),
            items::reply_with(
                &agent,
                &[],
                json!({"id": id("2"), "status": "failed", "error": error}),
            ),
            round("3", items::plan(agent.api, &["a", "b"])),
            round("4", items::text(agent.api, "Done")),
        ];
        let paths = ["1", "2", "3", "4"].map(|round| format!("DELETE /v1/responses/{}", id(round)));
        let shown = agent.say("Go", rounds).await.reply["id"].clone();
        let upstream = &agent.rig.upstream;
        let delete = async |statuses: &[u16]| {
            let before = upstream.seen_count();
            for status in statuses {
                upstream
                    .push(Reply::status(*status, json!({"id": "any", "deleted": *status == 200})));
            }
            let reply =
                agent.http("DELETE", &format!("/v1/responses/{}", string(&shown))).send().await;
            let seen = upstream
                .seen_since(before)
                .into_iter()
                .map(|seen| format!("{} {}", seen.method, seen.path));
            assert_eq!(seen.collect::<Vec<_>>(), paths[..statuses.len()]);
            reply
        };
        assert_eq!(delete(&[200, 503]).await.status, 503);
        assert_eq!(delete(&[404, 200, 200, 200]).await.ok(), json!({"id": shown, "deleted": true}));
    }
}

#[tokio::test]
async fn a_conversation_goes_on_after_a_kill_between_two_rounds() {
    let rig = Rig::start().await;
    for earlier_turn in [None, Some(work()), Some(plan(&["a"]).and_work())] {
        for agent in rig.agents_on(Api::Responses) {
            let mut agent = agent.remembering(Memory::Conversation);
            agent.push_user("Go");
            if let Some(reply) = earlier_turn.clone() {
                agent.turn([reply]).await;
                agent.push_results("ok");
            }
            // The second round stores nothing, and is not answered while the proxy lives.
            let (gate, before) = (Gate::default(), rig.upstream.seen_count());
            let request =
                agent.begin([plan(&["a", "b"]), failure(503, "busy").held_after(0, &gate)]).await;
            let sending = tokio::spawn(async { request.try_open().await });
            let rounds = || {
                rig.upstream.seen_since(before).into_iter().filter(Seen::is_model_request).count()
            };
            eventually("the second round", async || (rounds() == 2).then_some(())).await;
            rig.proxy.kill();
            _ = sending.await;
            gate.release();
            rig.proxy.restart().await;

            agent.turn([plan(&["a", "b"]), work()]).await;
            agent.go_on([Reply::text("Done")]).await;
            agent.assert_ends_with(&["a", "b"]);
        }
    }
}
