//! Our tool as the model meets it. The rules of a write have unit tests; these follow them end to end.

use crate::support::*;

#[tokio::test]
async fn it_goes_last_and_nothing_else_in_the_request_changes() {
    for mut agent in Rig::start().await.agents() {
        agent.tools.push(agent.api.tool("read"));
        agent.set("parallel_tool_calls", false);
        agent.push_user("Go");
        let sent = agent.request();
        agent.turn([Reply::text("hi")]).await;

        assert_eq!(agent.last_round().tool_names(), ["shell", "read", TOOL]);
        let mut received = agent.last_round().json();
        let list =
            if agent.api == Api::Gemini { "/tools/0/functionDeclarations" } else { "/tools" };
        received.pointer_mut(list).unwrap().as_array_mut().unwrap().pop();
        assert_eq!(received, sent);
    }
}

/// Cerebras refuses tools that disagree on `strict`, and Responses takes a missing one for true.
#[tokio::test]
async fn it_is_strict_only_beside_strict_chat_tools() {
    let rig = Rig::start().await;
    for (api, theirs, ours) in [
        (Api::Chat, json!(true), json!(true)),
        (Api::Chat, json!(false), Value::Null),
        (Api::Responses, json!(true), json!(false)),
    ] {
        let mut agent = rig.agent(api, false);
        let place = if api == Api::Chat { "/function" } else { "" };
        agent.tools[0].pointer_mut(place).unwrap()["strict"] = theirs;
        agent.say("Go", [Reply::text("hi")]).await;
        assert_eq!(agent.last_round().json()["tools"][1].pointer(place).unwrap()["strict"], ours);
    }
}

#[tokio::test]
async fn a_merge_uses_the_ids_that_the_result_gave() {
    for mut agent in Rig::start().await.agents() {
        agent
            .say("Go", [write(json!({"todos": [{"content": "a"}, {"content": "b"}]})), work()])
            .await;
        assert_eq!(
            agent.last_round().last_text(),
            "☐ a [id: 1]\n☐ b [id: 2]\n(0/2 completed, 0 in progress, 2 pending)"
        );
        let update = json!([{"id": 1, "status": "done", "priority": "high"}, {"content": "c", "status": "In-Progress"}]);
        agent.go_on([write(json!({"todos": update, "merge": true})).and_work()]).await;
        assert_eq!(agent.stored_plan().await, ["☑ a", "b", "▶ c"]);
    }
}

#[tokio::test]
async fn a_rejected_write_is_explained_to_the_model_and_changes_nothing() {
    let cases = [
        (json!({"todos": {"content": "x"}}), "`todos` must be an array"),
        (json!({"todos": [{"content": "x"}, "y"]}), "todos[1]: must be an object"),
        (json!({"todos": [{"content": " "}]}), "todos[0]: `content` is empty"),
        (json!({"todos": [{"content": "x", "status": "later"}]}), "todos[0]: unknown status"),
        (
            json!({"todos": [{"id": "7", "content": "x"}, {"id": 7, "content": "y"}]}),
            "todos[1]: the id \"7\" is repeated",
        ),
    ];
    for mut agent in Rig::start().await.agents() {
        agent.say("Go", [plan(&["a"]).and_work()]).await;
        for (arguments, fault) in &cases {
            agent.go_on([write(arguments.clone()), work()]).await;
            assert!(
                agent.last_round().last_text().contains(fault),
                "{}",
                agent.last_round().last_text()
            );
            agent.assert_ends_with(&["a"]);
        }
        assert_eq!(agent.stored().await["revision"], 1);
        agent.assert_append_only();
    }
}

#[tokio::test]
async fn arguments_that_were_cut_off_are_rejected_and_replayed_as_an_empty_object() {
    // Messages has arguments as text only in a stream.
    for mut agent in Rig::start()
        .await
        .agents_with_ids()
        .filter(|agent| agent.streams || agent.api != Api::Messages)
    {
        let cut = Reply::raw_call(TOOL, r#"{"todos": [{"content": "a"#).out_of_tokens();
        let answer = agent.say("Go", [cut, Reply::text("hi")]).await;
        assert_eq!(answer.finish, Finish::Stop);
        let context = agent.last_round().context();
        assert_eq!(context[2].calls[0].arguments, "{}");
        assert!(context[3].text.contains("cut off"), "{}", context[3].text);
        assert!(agent.stored_plan().await.is_empty());
    }
}

#[tokio::test]
async fn several_calls_apply_in_order_and_each_gets_a_result() {
    for mut agent in Rig::start().await.agents() {
        let tick = json!({"todos": [{"id": "1", "status": "completed"}], "merge": true});
        let answer =
            agent.say("Go", [plan(&["a", "b"]).and_work().and_call(TOOL, tick).and_work()]).await;
        assert_eq!(answer.call_names(), ["shell", "shell"]);
        agent.go_on([Reply::text("hi")]).await;
        let firsts: Vec<_> = agent.last_round().context()[3..]
            .iter()
            .filter(|it| it.role == Role::Tool)
            .map(|it| it.text.lines().next().unwrap().to_owned())
            .collect();
        assert_eq!(firsts, ["☐ a", "ok", "☑ a", "ok"]);
        agent.assert_ends_with(&["b"]);
    }
}

#[tokio::test]
async fn an_empty_list_clears_the_plan() {
    for mut agent in Rig::start().await.agents() {
        agent.say("Go", [plan(&["a"]).and_work()]).await;
        agent.go_on([plan(&[]), Reply::text("Never mind")]).await;
        agent.say("Fine", [Reply::text("Yes")]).await;
        assert_eq!(agent.last_round().last_text(), "Fine");
        assert!(agent.stored_plan().await.is_empty());
    }
}

#[tokio::test]
async fn a_replace_keeps_the_items_that_the_budget_hid() {
    let items: Vec<_> = (1..=30).map(|number| format!("Port module number {number}")).collect();
    let items: Vec<_> = items.iter().map(String::as_str).collect();
    for mut agent in Rig::with(|launch| launch.flags(&["--budget", "64"])).await.agents() {
        agent.say("Go", [plan(&items), work()]).await;
        agent.go_on([work()]).await;
        let shown = open_items(agent.last_round());
        assert!((1..30).contains(&shown.len()));
        agent.go_on([plan(&shown.iter().map(String::as_str).collect::<Vec<_>>()), work()]).await;
        assert!(
            agent.last_round().last_text().contains(&format!("Kept {} open", 30 - shown.len()))
        );
        assert_eq!(agent.stored_plan().await, items);
    }
}

#[tokio::test]
async fn the_guard_can_be_off_or_strict() {
    for (mode, result, stored) in
        [("off", "☐ a\n(0/1", vec!["a"]), ("strict", "Error: open items dropped", vec!["a", "b"])]
    {
        for mut agent in Rig::with(|launch| launch.flags(&["--guard", mode])).await.agents() {
            agent.say("Go", [plan(&["a", "b"]), plan(&["a"]), Reply::text("hi")]).await;
            let text = agent.last_round().last_text();
            assert!(text.starts_with(result) && !text.contains("Note:"), "{text}");
            assert_eq!(agent.stored_plan().await, stored);
        }
    }
}

#[tokio::test]
async fn tools_with_names_like_ours_are_the_clients() {
    let names = ["todo", "todo_", "todo_write_all", "t"];
    for mut agent in Rig::start().await.agents() {
        agent.tools = names.map(|name| agent.api.tool(name)).to_vec();
        agent.push_user("Go");
        let reply =
            names.iter().fold(Reply::empty(), |reply, name| reply.and_call(*name, json!({"n": 1})));
        let answer = Answer::read(agent.api, agent.begin([reply]).await.send().await);
        assert_eq!((answer.call_names(), &answer.flaws), (names.to_vec(), &vec![]));
        assert!(answer.calls.iter().all(|call| call.arguments == r#"{"n":1}"#));
    }
}
