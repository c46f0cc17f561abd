//! Which calls go back, where, and in what form.

use super::*;

#[tokio::test]
async fn cut_calls_go_back_in_order_and_stay_through_a_restart() {
    for agent in Rig::start().await.agents() {
        let mut client = Trimmer::after(agent, &["a", "b", "c", "d"]).await;
        client.cut(0, 1);
        client.turn([job("e")]).await;
        assert_eq!(client.jobs(), ["a", "b", "c", "d"]);
        assert_eq!(client.results(), [CLEARED, CLEARED, CLEARED, "ok"]);
        let tokens = &client.agent.stored().await["last_turn"]["context"]["trail"];
        assert!((30..200).contains(&tokens.as_u64().unwrap()), "{tokens}");

        if client.agent.streams {
            client.agent.rig.proxy.restart().await;
        }
        client.turn([job("f")]).await;
        client.assert_extended();
        assert_eq!(client.agent.rounds.len(), 6, "it costs no further call to the model");
    }
}

#[tokio::test]
async fn a_wide_window_that_has_lost_the_task_is_followed_without_ids() {
    for agent in Rig::start().await.agents() {
        let jobs: Vec<_> = (0..9).map(|number| format!("job {number}")).collect();
        let mut client = Trimmer::new(agent);
        for (number, name) in jobs.iter().enumerate() {
            if number > 5 {
                client.task.clear();
                client.cut(0, 5);
            }
            client.turn([job(name).call_id("call_0")]).await;
            assert_eq!(client.jobs(), jobs[..number]);
        }
        let context = client.agent.last_round().context();
        let first = context.iter().find(|message| message.role != Role::System).unwrap();
        assert_eq!(first.role, Role::User, "some upstreams refuse a history that the model begins");
    }
}

#[tokio::test]
async fn calls_from_before_a_users_message_do_not_pass_for_its_answer() {
    for agent in Rig::start().await.agents_with_ids() {
        let mut client = Trimmer::after(agent, &["test"]).await;
        client.turn([Reply::text("They pass")]).await;
        client.say("Run them again");
        client.turn([job("look")]).await;
        client.cut(0, 1);
        client.turn([job("test")]).await;

        let context = client.agent.last_round().context();
        let spoken = context.iter().filter(|message| message.role != Role::System);
        let texts: Vec<_> = spoken.map(|message| &*message.text).collect();
        assert_eq!(
            texts,
            ["Do the jobs", "", CLEARED, "[reply cleared]", "Run them again", "", "ok"]
        );
    }
}

#[tokio::test]
async fn a_call_counts_once_its_result_has_come_and_is_marked_if_that_failed() {
    let long_log = format!("error: in the log of an earlier run\n{}", "fine\n".repeat(200));
    let results = [
        ("Error: no such file", true),
        ("Exit code 2\nmake: *** No rule", true),
        (r#"{"exit_code": 1, "output": "x"}"#, true),
        ("The user denied this call", true),
        ("Process exited with code 0\nOutput: ok", false),
        (&long_log, false),
        ("error.rs\nmain.rs", false),
        ("12 imported, 0 rejected", false),
        ("Failed: 0, passed: 12", false),
        (r#"{"error": 0, "title": "Error on login"}"#, false),
        (r#"{"exit_code": 0, "output": "Error handling added"}"#, false),
        (r#"{"status": "error"}"#, true),
        ("/bin/sh: 1: make: not found", true),
    ];
    for agent in Rig::start().await.streaming_agents() {
        let mut client = Trimmer::new(agent);
        for (number, (result, _)) in results.iter().enumerate() {
            client.clone().turn([job("lost on its way to the client")]).await;
            client.turn_with_result([job(&number.to_string())], result).await;
        }
        client.turn([job("last")]).await;
        client.cut(0, 1);
        client.turn([work()]).await;

        let jobs = (0..results.len()).map(|number| number.to_string()).chain(["last".into()]);
        assert_eq!(client.jobs(), Vec::from_iter(jobs));
        let expected =
            results.map(|(_, failed)| if failed { "[failed; result cleared]" } else { CLEARED });
        assert_eq!(client.results()[..results.len()], expected);
    }
}

#[tokio::test]
async fn a_rewind_a_fork_and_a_new_conversation_are_no_cuts() {
    for agent in Rig::start().await.streaming_agents() {
        let mut client = Trimmer::after(agent.named("work"), &["a", "b", "c"]).await;
        let mut fork = client.clone();
        fork.exchanges.truncate(1);
        fork.turn([job("x")]).await;
        assert_eq!(fork.jobs(), ["a"]);

        fork.turn([job("y")]).await;
        fork.cut(0, 1);
        fork.turn([work()]).await;
        assert_eq!(fork.jobs(), ["a", "x", "y"], "each branch has only its own calls");

        client.exchanges.clear();
        for name in ["p", "q"] {
            client.turn([job(name)]).await;
        }
        assert_eq!(client.jobs(), ["p"]);
        client.cut(0, 1);
        client.turn([work()]).await;
        assert_eq!(client.jobs(), ["p", "q"]);
    }
}

#[tokio::test]
async fn a_request_that_keeps_us_out_or_has_no_tools_gets_none() {
    for agent in Rig::start().await.agents_with_ids() {
        let mut client = Trimmer::after(agent, &["a", "b"]).await;
        client.cut(0, 1);
        let (mut off, mut toolless) = (client.clone(), client.clone());
        off.agent = off.agent.with_header("x-plantail", "off");
        toolless.agent.tools.clear();
        for other in [&mut off, &mut toolless] {
            other.turn([Reply::text("A title")]).await;
            assert_eq!(other.jobs(), ["b"]);
        }
    }
}

#[tokio::test]
async fn a_call_of_a_tool_that_is_gone_is_only_counted() {
    for mut agent in Rig::start().await.agents() {
        agent.tools.push(agent.api.tool("browse"));
        let mut client = Trimmer::new(agent);
        client.turn([Reply::call("browse", json!({"command": "open"})).and_work()]).await;
        client.turn([job("b")]).await;
        client.agent.tools.pop();
        client.cut(0, 1);
        client.turn([work()]).await;
        assert_eq!(client.jobs(), ["make", "b"]);
        assert_eq!(client.results()[0], "[result cleared] [1 earlier call is not shown]");
    }
}

#[tokio::test]
async fn a_long_argument_is_left_out_whole_and_named_in_the_result() {
    for agent in Rig::start().await.agents() {
        let arguments = json!({"command": "write", "content": "é\"".repeat(5000), "mode": 1});
        let mut client = Trimmer::new(agent);
        client.turn([Reply::call("shell", arguments)]).await;
        client.turn([job("b")]).await;
        client.cut(0, 1);
        client.turn([work()]).await;

        let (arguments, result) = &client.calls()[0];
        assert_eq!(*arguments, json!({"command": "write", "mode": 1}));
        assert!(result.contains(r#""content", which began "é"#) && result.len() < 160, "{result}");
    }
}

#[tokio::test]
async fn calls_have_the_reasoning_fields_that_the_clients_own_have() {
    let rig = Rig::start().await;
    let mut gemini = Trimmer::new(rig.agent(Api::Gemini, true));
    for name in ["a", "b"] {
        gemini.turn([job(name).thought_signature(name.repeat(100))]).await;
    }
    gemini.cut(0, 1);
    gemini.turn([work()]).await;
    let call = &gemini.agent.last_round().json()["contents"][1]["parts"][0];
    assert_eq!(call["thoughtSignature"], "skip_thought_signature_validator");

    for has_reasoning in [true, false] {
        let mut chat = Trimmer::after(rig.agent(Api::Chat, true), &["a", "b"]).await;
        chat.cut(0, 1);
        if has_reasoning {
            chat.exchanges[0][0]["reasoning_content"] = "Hm".into();
            chat.exchanges[0][0]["tool_calls"][0]["extra_content"] =
                json!({"google": {"thought_signature": "abc"}});
        }
        chat.turn([work()]).await;
        let message = &chat.agent.last_round().json()["messages"][2];
        assert_eq!(message["reasoning_content"].is_string(), has_reasoning);
        assert_eq!(message["tool_calls"][0]["extra_content"].is_object(), has_reasoning);
    }
}

#[tokio::test]
async fn the_keeper_and_the_trail_work_together() {
    let rig = Rig::configured("keeper = \"proxy\"").await;
    let answer = |json: Value| Reply::text(json.to_string());
    let finished = |step| answer(json!({"step": step, "outcome": "finished"}));
    let mut client = Trimmer::new(rig.agent(Api::Chat, true));
    client.turn([answer(json!({"steps": ["Run a", "Run b", "Run c"]})), job("a")]).await;
    client.turn([finished("Run a"), job("b")]).await;
    client.cut(0, 1);
    client.turn([finished("Run b"), job("c")]).await;

    assert_eq!(client.jobs(), ["a", "b"]);
    assert!(client.agent.last_recitation().contains("Run c"));
}

#[tokio::test]
async fn a_result_that_says_what_its_call_asked_for_is_no_failure() {
    let mut client = Trimmer::new(Rig::start().await.agent(Api::Chat, true));
    client.turn_with_result([job("commit 'Handle not found'")], "[main 1a] Handle not found").await;
    client.turn_with_result([job("reject order 7")], r#"{"status": "rejected"}"#).await;
    client.turn_with_result([job("pay order 8")], r#"{"status": "rejected"}"#).await;
    client.turn([job("last")]).await;
    client.cut(0, 1);
    client.turn([work()]).await;
    assert_eq!(client.results(), [CLEARED, CLEARED, "[failed; result cleared]", "ok"]);
}

#[tokio::test]
async fn a_users_message_that_is_kept_without_its_reply_divides_the_calls() {
    for agent in Rig::start().await.agents_with_ids() {
        let mut client = Trimmer::after(agent, &["test"]).await;
        client.turn([Reply::text("They pass")]).await;
        client.say("Edit, and test again");
        client.task.clear();
        for name in ["read", "edit"] {
            client.turn([job(name)]).await;
        }
        client.task = vec![client.agent.api.user("Edit, and test again")];
        client.cut(0, 1);
        client.turn([job("test")]).await;

        let context = client.agent.last_round().context();
        let order = context.iter().position(|message| message.text == "Edit, and test again");
        let calls_before = context[..order.unwrap()].iter().flat_map(|message| &message.calls);
        assert_eq!(calls_before.count(), 1);
        assert_eq!(client.jobs(), ["test", "read", "edit"]);
        client.turn([work()]).await;
        client.assert_extended();
    }
}

#[tokio::test]
async fn calls_that_a_client_has_merged_into_one_reply_are_not_missing() {
    let jobs: Vec<_> = ('a'..='l').map(String::from).collect();
    let names: Vec<_> = jobs.iter().map(String::as_str).collect();
    let mut client = Trimmer::after(Rig::start().await.agent(Api::Chat, true), &names).await;
    let merged: Vec<_> = client.exchanges.drain(1..11).collect();
    let calls: Vec<_> = merged.iter().map(|it| it[0]["tool_calls"][0].clone()).collect();
    let reply = json!({"role": "assistant", "content": null, "tool_calls": calls});
    let results = merged.iter().map(|it| it[1].clone());
    client.exchanges[0] = [reply].into_iter().chain(results).collect();
    client.turn([work()]).await;
    assert_eq!(client.jobs(), jobs);
    assert_eq!(client.results()[..2], [CLEARED, "ok"]);
}

#[tokio::test]
async fn a_client_that_makes_a_reply_of_each_call_gets_them_all_back_in_order() {
    let rig = Rig::start().await;
    for api in [Api::Chat, Api::Responses] {
        let mut client = Trimmer::new(rig.agent(api, true));
        for (first, second) in [("a", "b"), ("c", "d"), ("e", "f")] {
            client.turn([job(first).and_call("shell", json!({"command": second}))]).await;
            let exchange = client.exchanges.last_mut().unwrap();
            if api == Api::Chat {
                let calls = exchange[0]["tool_calls"].as_array_mut().unwrap().split_off(1);
                exchange.insert(1, json!({"role": "assistant", "tool_calls": calls}));
            }
            exchange.swap(1, 2);
        }
        client.cut(0, 1);
        client.turn([job("g")]).await;
        assert_eq!(client.jobs(), ["a", "b", "c", "d", "e", "f"]);
        assert_eq!(client.results()[0], CLEARED);
        client.turn([work()]).await;
        client.assert_extended();
    }
}

#[tokio::test]
async fn calls_that_the_client_sends_again_are_not_counted_as_missing() {
    for agent in Rig::start().await.agents_with_ids() {
        let mut client = Trimmer::after(agent, &["a", "b", "c"]).await;
        let second = client.exchanges[1].clone();
        client.cut(0, 1);
        client.turn([job("d")]).await;
        client.exchanges.insert(0, second);
        client.turn([work()]).await;
        assert_eq!(client.results(), [CLEARED, "ok", "ok", "ok"]);
    }
}
