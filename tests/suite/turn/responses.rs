//! What is particular to a turn on Responses.

use crate::support::*;

#[tokio::test]
async fn input_may_be_a_string() {
    for agent in Rig::start().await.agents_on(Api::Responses) {
        let mut agent = agent.remembering(Memory::PreviousResponse);
        for (text, rounds) in [
            ("Go \"now\"", vec![plan(&["a"]), Reply::text("hi")]),
            ("More", vec![plan(&["b"]), Reply::text("ok")]),
            ("End", vec![Reply::text("Yes")]),
        ] {
            agent.set("input", text);
            agent.turn(rounds).await;
        }
        assert_eq!(agent.rounds[0].json()["input"], "Go \"now\"");
        assert!(string(&agent.last_round().json()["input"]).starts_with("End\n\n<plan-status>"));
        agent.assert_ends_with(&["b"]);
        agent.assert_append_only();
    }
}

#[tokio::test]
async fn a_linked_request_may_have_no_input() {
    for agent in Rig::start().await.agents_on(Api::Responses) {
        let mut agent = agent.remembering(Memory::PreviousResponse);
        agent.say("Go", [plan(&["a"]), Reply::text("hi")]).await;
        agent.habit = |request| drop(request.as_object_mut().unwrap().remove("input"));
        agent.turn([plan(&["b"]), Reply::text("More")]).await;
        assert_eq!(open_items(&agent.rounds[2]), ["a"]);
        agent.assert_append_only();
    }
}

/// Codex, with its default models.
#[tokio::test]
async fn our_tool_joins_those_in_an_additional_tools_item() {
    for mut agent in Rig::start().await.agents_on(Api::Responses) {
        let tools = std::mem::take(&mut agent.tools);
        agent
            .history
            .push(json!({"type": "additional_tools", "role": "developer", "tools": tools}));
        agent.say("Go", [plan(&["a"]).reasoning("Hmm"), work()]).await;
        agent.go_on([Reply::text("Done")]).await;
        let request = agent.last_round().json();
        assert_eq!(
            (&request["tools"], &request["input"][0]["tools"][1]["name"]),
            (&Value::Null, &json!(TOOL))
        );
        agent.assert_ends_with(&["a"]);
        agent.assert_append_only();
    }
}

#[tokio::test]
async fn the_echoed_tools_are_the_clients() {
    for mut agent in Rig::start().await.agents_on(Api::Responses) {
        for rounds in [vec![Reply::text("hi")], vec![plan(&["a"]), work()]] {
            assert_eq!(elements(&agent.say("Go", rounds).await.reply["tools"]), agent.tools);
        }
    }
}

/// Without `encrypted_content` the reasoning cannot go back, and an item that names it by id would be refused.
#[tokio::test]
async fn unstored_reasoning_without_its_content_is_left_out() {
    for mut agent in Rig::start().await.agents_on(Api::Responses) {
        agent.habit = |request| {
            request.as_object_mut().unwrap().remove("include");
            let items = request["input"].as_array_mut().unwrap();
            items.retain(|item| item["type"] != "reasoning");
            items
                .iter_mut()
                .for_each(|item| drop(item.as_object_mut().unwrap().shift_remove("id")));
        };
        agent
            .say(
                "Go",
                [
                    Reply::text("One").and_plan(&["a"]).reasoning("Hmm"),
                    plan(&["b"]).and_work().reasoning("So"),
                ],
            )
            .await;
        agent.go_on([Reply::text("Done")]).await;
        assert_eq!(agent.rig.upstream.refusals(), [""; 0]);
        agent.assert_ends_with(&["b"]);
        agent.assert_append_only();
    }
}

#[tokio::test]
async fn the_phase_of_a_hidden_rounds_message_goes_back() {
    let add_phase = |data: &mut Value| {
        for place in ["/item", "/output/0", "/response/output/0"] {
            if let Some(item) = data.pointer_mut(place).filter(|item| item["type"] == "message") {
                item["phase"] = "commentary".into();
            }
        }
    };
    for mut agent in Rig::start().await.agents_on(Api::Responses) {
        agent
            .say("Go", [agent.edited(Reply::text("Planning").and_plan(&["a"]), add_phase), work()])
            .await;
        agent
            .history
            .iter_mut()
            .for_each(|item| drop(item.as_object_mut().unwrap().shift_remove("phase")));
        agent.go_on([Reply::text("Done")]).await;
        assert_eq!(agent.last_round().json()["input"][1]["phase"], "commentary");
        agent.assert_append_only();
    }
}

#[tokio::test]
async fn a_custom_tool_is_the_clients_and_a_hosted_one_is_not() {
    let retype = |kind: &'static str| {
        move |data: &mut Value| {
            for place in ["/item", "/output/1", "/response/output/1"] {
                if let Some(item) = data.pointer_mut(place).filter(|item| item["name"] == "shell") {
                    *item = match kind {
                        "custom" => {
                            json!({"type": "custom_tool_call", "id": item["id"], "call_id": item["call_id"], "name": "patch", "input": "x"})
                        }
                        _ => {
                            json!({"type": "web_search_call", "id": item["id"], "status": "completed"})
                        }
                    };
                }
            }
        }
    };
    for mut agent in Rig::start().await.agents_on(Api::Responses) {
        let silent = || plan(&["a"]).and_raw_call("shell", "");
        let rounds =
            [agent.edited(silent(), retype("hosted")), agent.edited(silent(), retype("custom"))];
        let output = agent.say("Go", rounds).await.reply["output"].clone();
        assert_eq!(
            elements(&output).iter().map(|item| &item["type"]).collect::<Vec<_>>(),
            ["web_search_call", "custom_tool_call"]
        );

        agent.history.extend_from_slice(elements(&output));
        agent.history.push(
            json!({"type": "custom_tool_call_output", "call_id": output[1]["call_id"], "output": "ok"}),
        );
        agent.turn([Reply::text("Done")]).await;
        assert_eq!(our_results(agent.last_round()).len(), 2);
        agent.assert_ends_with(&["a"]);
        agent.assert_append_only();
    }
}

#[tokio::test]
async fn a_background_request_goes_through_untouched() {
    for mut agent in Rig::start().await.agents_on(Api::Responses) {
        agent.set("background", true);
        agent.push_user("Go");
        let sent = agent.request().to_string();
        agent.turn([Reply::text("hi")]).await;
        assert_eq!(agent.last_round().body, sent);
    }
}

/// Codex falls back to HTTP at once on 426, and only after seconds on anything else.
#[tokio::test]
async fn a_websocket_upgrade_gets_426() {
    let rig = Rig::start().await;
    for agent in [rig.agent(Api::Responses, true), rig.agent(Api::Responses, true).named("port")] {
        let upgrade = agent
            .http("GET", "/v1/responses")
            .header("connection", "Upgrade")
            .header("upgrade", "websocket");
        upgrade.send().await.assert_error(426, "plantail_no_websocket");
    }
    assert_eq!(rig.upstream.seen_count(), 0);
}

#[tokio::test]
async fn items_that_were_never_marked_done_are_taken_from_the_last_event() {
    let mut agent = Rig::start().await.agent(Api::Responses, true);
    agent.push_user("Go");
    let without_done = |reply: Reply| {
        let events = reply.rendered_for(&agent).into_iter();
        stream(events.filter(|event| !event.starts_with(b"event: response.output_item.done")))
    };
    let rounds =
        [Reply::text("One").and_plan(&["a"]), Reply::text("Two").and_work()].map(without_done);
    let answer = Answer::read(agent.api, agent.begin(rounds).await.send().await);
    assert_eq!((&*answer.text, answer.call_names()), ("One\n\nTwo", vec!["shell"]));
    agent.note_rounds();
    agent.assert_ends_with(&["a"]);
}

fn replacing(tools: Value) -> Value {
    json!({"type": "configuration_update", "tools": {"replace": tools}})
}

#[tokio::test]
async fn our_tool_joins_each_list_that_replaces_the_clients_tools() {
    for mut agent in Rig::start().await.agents_on(Api::Responses) {
        agent.say("Go", [plan(&["a"]), Reply::text("Planned")]).await;
        for tools in [json!([agent.api.tool("grep")]), json!([]), json!(agent.tools)] {
            agent.history.push(replacing(tools));
            agent.say("Go on", [Reply::text("Yes")]).await;
        }
        let sent = agent.last_round().json();
        let lists =
            elements(&sent["input"]).iter().filter_map(|item| item["tools"]["replace"].as_array());
        let names =
            lists.map(|tools| Vec::from_iter(tools.iter().map(|tool| string(&tool["name"]))));
        assert_eq!(Vec::from_iter(names), [vec!["grep", TOOL], vec![], vec!["shell", TOOL]]);
        agent.assert_ends_with(&["a"]);
        agent.assert_append_only();
    }
}

#[tokio::test]
async fn a_stored_list_of_tools_is_read_back_without_ours() {
    let mut agent =
        Rig::start().await.agent(Api::Responses, false).remembering(Memory::PreviousResponse);
    agent.history.push(replacing(json!(agent.tools)));
    let answer = agent.say("Go", [work()]).await;
    let path = format!("/v1/responses/{}/input_items?order=asc", string(&answer.reply["id"]));
    let page = agent.http("GET", &path).send().await.ok();
    assert_eq!(elements(&page["data"][0]["tools"]["replace"]), agent.tools);
}
