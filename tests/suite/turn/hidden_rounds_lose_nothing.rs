//! A hidden round loses nothing that the client would have got direct, and spends nothing twice.

use crate::support::{items::id, *};

#[tokio::test]
async fn later_rounds_stay_in_the_container_and_the_client_is_told_of_it() {
    let container = json!({"id": "container_1", "expires_at": "2027-01-01T00:00:00Z"});
    let skills = json!([{"type": "anthropic", "skill_id": "xlsx"}]);
    let cases = [
        (Value::Null, json!("container_1")),
        (json!({"skills": skills}), json!({"skills": skills, "id": "container_1"})),
    ];
    for (asked, expected) in cases {
        for mut agent in Rig::start().await.agents_on(Api::Messages) {
            agent.set("container", asked.clone());
            let first = items::reply_with(
                &agent,
                &[items::plan(agent.api, &["a"])],
                json!({"container": container}),
            );
            let answer = agent.say("Go", [first, Reply::text("Done")]).await;
            assert_eq!(agent.last_round().json()["container"], expected);
            assert_eq!(answer.reply["container"], container);
        }
    }
}

#[tokio::test]
async fn a_compaction_block_is_replayed_whole() {
    let mut agent = Rig::start().await.agent(Api::Messages, true);
    let opened = json!({"type": "compaction", "content": null, "encrypted_content": null});
    let whole = json!({"id": "msg_1", "content": [opened, items::plan(agent.api, &["a"])], "stop_reason": "tool_use"});
    let mut events = items::message_events(&whole);
    let delta =
        json!({"type": "compaction_delta", "content": "Summary.", "encrypted_content": "SEALED"});
    events.insert(2, json!({"type": "content_block_delta", "index": 0, "delta": delta}));
    agent.say("Go", [stream(events.iter().map(event)), Reply::text("ok")]).await;
    let replayed = &agent.last_round().json()["messages"][1]["content"][0];
    assert_eq!(
        *replayed,
        json!({"type": "compaction", "content": "Summary.", "encrypted_content": "SEALED"})
    );
}

#[tokio::test]
async fn a_refusal_beside_our_call_is_not_played_on() {
    // Ollama has no such ending.
    for mut agent in Rig::start().await.agents().filter(|agent| agent.api != Api::Ollama) {
        let refusing = agent.edited(Reply::text("No").and_plan(&["a"]), |data| {
            for place in [
                "/choices/0/finish_reason",
                "/stop_reason",
                "/delta/stop_reason",
                "/candidates/0/finishReason",
            ] {
                if let Some(reason) = data.pointer_mut(place).filter(|reason| reason.is_string()) {
                    *reason =
                        if place.contains("choices") { "content_filter" } else { "refusal" }.into();
                }
            }
            let response =
                if data.get("response").is_some() { &mut data["response"] } else { data };
            if response["object"] == "response" && response["status"] == "completed" {
                response["status"] = "incomplete".into();
                response["incomplete_details"] = json!({"reason": "content_filter"});
            }
        });
        let answer = agent.say("Go", [refusing]).await;
        assert!(
            ["refusal", "content_filter"]
                .iter()
                .any(|reason| answer.reply.to_string().contains(reason))
        );
        assert_ne!(answer.finish, Finish::Stop);
        agent.say("Try otherwise", [Reply::text("Yes")]).await;
        agent.assert_append_only();
    }
}

#[tokio::test]
async fn the_block_after_an_incomplete_one_has_its_index() {
    let mut agent = Rig::start().await.agent(Api::Messages, true);
    let hop = json!({"type": "fallback", "from": {"model": "a"}, "to": {"model": "b"}});
    let blocks = [items::text(agent.api, "Taken back"), hop, items::text(agent.api, "Words")];
    let mut events = items::message_events(
        &json!({"id": "msg_1", "content": blocks, "stop_reason": "end_turn"}),
    );
    events[2]["incomplete"] = true.into();
    for event in &mut events[3..7] {
        event["index"] = (event["index"].as_u64().unwrap() - 1).into();
    }
    let answer = agent.say("Go", [plan(&["a"]), stream(events.iter().map(event))]).await;
    let starts = answer.events.iter().filter(|event| event.name == "content_block_start");
    assert_eq!(starts.map(|event| event.data["index"].clone()).collect::<Vec<_>>(), [0, 0, 1]);
    agent.say("More", [Reply::text("Yes")]).await;
    assert!(!agent.last_round().json().to_string().contains("Taken back"));
}

#[tokio::test]
async fn the_output_limit_is_shared_among_the_rounds() {
    for mut agent in Rig::start().await.agents() {
        let key = if agent.api == Api::Responses { "max_output_tokens" } else { "max_tokens" };
        let place = match agent.api {
            Api::Gemini => "/generationConfig/maxOutputTokens".into(),
            Api::Ollama => "/options/num_predict".into(),
            _ => format!("/{key}"),
        };
        agent.set("generationConfig", json!({"maxOutputTokens": 100}));
        agent.set("options", json!({"num_predict": 100}));
        agent.set(key, 100);
        let last = agent.edited(Reply::text("hi"), |data| {
            let response =
                if data.get("response").is_some() { &mut data["response"] } else { data };
            if response["object"] == "response" {
                response[key] = 16.into();
            }
        });
        let answer =
            agent.say("Go", [plan(&["a"]).usage(9, 30), plan(&["b"]).usage(9, 90), last]).await;
        assert!(
            agent.api != Api::Responses || answer.reply[key] == 100,
            "the echo is the client's limit"
        );
        assert_eq!(
            agent
                .rounds
                .iter()
                .map(|round| round.json().pointer(&place).unwrap().clone())
                .collect::<Vec<_>>(),
            [100, 70, 16]
        );
    }
}

#[tokio::test]
async fn a_shared_limit_stays_above_the_budget_for_thinking() {
    let mut agent = Rig::start().await.agent(Api::Messages, false);
    agent.set("thinking", json!({"type": "enabled", "budget_tokens": 4000}));
    agent.say("Go", [plan(&["a"]).usage(9, 500), Reply::text("hi")]).await;
    assert_eq!(agent.last_round().json()["max_tokens"], 4001);
}

#[tokio::test]
async fn the_limit_on_hosted_calls_is_shared_too() {
    for mut agent in Rig::start().await.agents_on(Api::Responses) {
        agent.set("max_tool_calls", 3);
        let search = json!({"type": "web_search_call", "id": id("ws"), "status": "completed"});
        let first = items::reply(&agent, &[search, items::plan(agent.api, &["a"])]);
        agent.say("Go", [first, Reply::text("hi")]).await;
        assert_eq!(agent.last_round().json()["max_tool_calls"], 2);
    }
}

#[tokio::test]
async fn a_token_for_one_request_goes_once() {
    for mut agent in Rig::start().await.agents_on(Api::Messages) {
        agent.say("Go", [Reply::text("Let me begin").out_of_tokens()]).await;
        agent.set("resumption", json!({"type": "enabled", "token": "T"}));
        agent.set("fallback_credit_token", "F");
        agent.turn([plan(&["a"]), Reply::text("Done")]).await;
        let tokens = |round: &Seen| {
            json!([round.json()["resumption"], round.json()["fallback_credit_token"]])
        };
        assert_eq!(tokens(&agent.rounds[1]), json!([{"type": "enabled", "token": "T"}, "F"]));
        assert_eq!(tokens(&agent.rounds[2]), json!([{"type": "enabled", "token": null}, null]));
        agent.assert_append_only();
    }
}

#[tokio::test]
async fn a_citation_still_points_at_its_words() {
    let call = format!(r#"{{"name": "todo_write", "arguments": {}}}"#, todos(&["é"]));
    assert_citation_follows("See example.com now.").await;
    for ours in [
        format!("<tool_call>{call}</tool_call>"),
        format!("<tool_call>[{call}, {call}]</tool_call> ü <tool_call>{call}</tool_call>"),
        format!(
            "<function_calls><function=todo_write>{}</function></function_calls>",
            todos(&["é"])
        ),
        "<plan-status>\n☐ a\n</plan-status>\n".to_owned(),
    ] {
        assert_citation_follows(&format!("Voilà.\n{ours}See example.com now.")).await;
        assert_citation_follows(&format!("See example.com now.\n{ours}Voilà.")).await;
    }
}

/// `text` is a second round's, which cites `example.com`.
async fn assert_citation_follows(text: &str) {
    let start = text.split("example.com").next().unwrap().chars().count();
    let citation = json!({"start_index": start, "end_index": start + 11, "url": "http://example.com", "title": "T"});
    let cited = |text: &str, citation: &Value| -> String {
        let [start, end] =
            ["start_index", "end_index"].map(|key| citation[key].as_u64().unwrap() as usize);
        text.chars().take(end).skip(start).collect()
    };
    let rig = Rig::start().await;
    for mut agent in rig.agents_on(Api::Responses) {
        let mut message = items::text(agent.api, text);
        message["content"][0]["annotations"] = json!([citation]);
        let second = items::reply(&agent, &[message, items::call(agent.api, "shell", &json!({}))]);
        let answer = agent.say("Go", [Reply::text("Planning é.").and_plan(&["a"]), second]).await;
        let part = &answer.reply["output"][1]["content"][0];
        let streamed = answer.events.iter().filter_map(|event| event.data.get("annotation"));
        let repeated =
            answer.events.iter().filter_map(|event| event.data.pointer("/part/annotations/0"));
        for citation in streamed.chain(repeated).chain([&part["annotations"][0]]) {
            assert_eq!(cited(string(&part["text"]), citation), "example.com");
        }
    }
    for mut agent in rig.agents_on(Api::Chat) {
        let place = if agent.streams { "delta" } else { "message" };
        let second = agent.edited(Reply::text(text).and_work(), |data| {
            if let Some(choice) =
                data.pointer_mut("/choices/0").filter(|choice| choice["finish_reason"].is_string())
            {
                choice[place]["annotations"] =
                    json!([{"type": "url_citation", "url_citation": citation}]);
            }
        });
        let answer = agent.say("Go", [Reply::text("Planning é.").and_plan(&["a"]), second]).await;
        let mut bodies = answer.events.iter().map(|event| &event.data).chain([&answer.reply]);
        let annotation =
            bodies.find_map(|body| body["choices"][0][place].get("annotations")).unwrap();
        assert_eq!(cited(&answer.text, &annotation[0]["url_citation"]), "example.com");
    }
}

#[tokio::test]
async fn the_verdicts_of_moderation_and_filters_reach_the_client_from_every_round() {
    let mut agent = Rig::start().await.agent(Api::Chat, true);
    let judged = |reply: Reply, round: u32| {
        let mut events = reply.render(Api::Chat, &agent.request());
        let moderation = json!({"id": "", "choices": [], "moderation": {"round": round}});
        let filter = json!({"id": "", "choices": [{"index": 0, "content_filter_results": {"round": round}}]});
        events.insert(events.len() - 1, event(&moderation).into());
        events.insert(1, event(&filter).into());
        stream(events)
    };
    let rounds = [judged(plan(&["a"]), 1), judged(Reply::text("Text"), 2)];
    agent.push_user("Go");
    let answer = Answer::read(Api::Chat, agent.begin(rounds).await.send().await);
    for place in ["/moderation/round", "/choices/0/content_filter_results/round"] {
        let rounds: Vec<_> =
            answer.events.iter().filter_map(|event| event.data.pointer(place)).collect();
        assert_eq!(rounds, [1, 2]);
    }
}

#[tokio::test]
async fn logprobs_cover_the_whole_text_and_none_of_our_call() {
    let mut agent = Rig::start().await.agent(Api::Chat, false);
    let with_tokens = |reply, tokens: &[&str]| {
        let content: Vec<_> =
            tokens.iter().map(|token| json!({"token": token, "logprob": -1})).collect();
        agent.edited(reply, |body| body["choices"][0]["logprobs"] = json!({"content": content}))
    };
    let rounds = [
        with_tokens(Reply::text("First").and_plan(&["a"]), &["Fir", "st", TOOL]),
        with_tokens(Reply::text("Second"), &["Second"]),
    ];
    let answer = agent.say("Go", rounds).await;
    let tokens = elements(&answer.reply["choices"][0]["logprobs"]["content"])
        .iter()
        .map(|token| &token["token"]);
    assert_eq!(tokens.collect::<Vec<_>>(), ["Fir", "st", "Second"]);
}

#[tokio::test]
async fn the_details_of_usage_are_summed() {
    for mut agent in Rig::start().await.agents_on(Api::Messages) {
        let usage = |searches: u32| {
            json!({"usage": {"input_tokens": 100, "output_tokens": 10, "output_tokens_details": {"thinking_tokens": 4},
                "server_tool_use": {"web_search_requests": searches}}})
        };
        let first = items::reply_with(&agent, &[items::plan(agent.api, &["a"])], usage(3));
        let second = items::reply_with(&agent, &[items::text(agent.api, "ok")], usage(0));
        let usage = agent.say("Go", [first, second]).await.reply["usage"].clone();
        assert_eq!((&usage["input_tokens"], &usage["output_tokens"]), (&json!(100), &json!(20)));
        assert_eq!(usage["output_tokens_details"], json!({"thinking_tokens": 8}));
        assert_eq!(usage["server_tool_use"], json!({"web_search_requests": 3}));
    }
}

#[tokio::test]
async fn an_emoji_that_is_split_between_deltas_is_replayed_whole() {
    let rig = Rig::start().await;
    for mut agent in [Api::Chat, Api::Messages].map(|api| rig.agent(api, true)) {
        // The scripted upstream cuts after every eighth character, and so between the two marks.
        let reply = Reply::text("Planning aaaaaa«»bbbbbbb")
            .and_raw_call(TOOL, r#"{"todos":[{"content":"a«»"}]}"#);
        let events = reply.rendered_for(&agent).into_iter().map(|event| {
            let event = String::from_utf8(event.into()).unwrap();
            assert!(!event.contains("«»"));
            event.replace('«', r"\ud83d").replace('»', r"\ude00")
        });
        agent.push_user("Go");
        agent.begin([stream(events.collect::<Vec<_>>()), Reply::text("Next")]).await.send().await;
        agent.note_rounds();
        assert_eq!(agent.last_round().context()[2].text, "Planning aaaaaa😀bbbbbbb");
        agent.assert_ends_with(&["a😀"]);
    }
}

#[tokio::test]
async fn a_later_round_that_is_asked_to_wait_too_long_is_not_retried() {
    let rig = Rig::start().await;
    for (name, value) in [
        ("retry-after", "31"),
        ("retry-after-ms", "31000"),
        ("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT"),
    ] {
        let mut agent = rig.agent(Api::Chat, false);
        agent.push_user("Go");
        let answer =
            agent.attempt([plan(&["a"]), failure(429, "slow down").header(name, value)]).await;
        assert_eq!(
            (answer.http.status, answer.http.header(name), agent.rounds.len()),
            (429, Some(value), 2)
        );
    }
}

#[tokio::test]
async fn once_the_limit_is_spent_one_last_round_follows_and_twice_the_limit_is_not_passed() {
    for mut agent in Rig::start().await.agents_on(Api::Messages) {
        agent.set("max_tokens", 8192);
        agent.set("thinking", json!({"type": "enabled", "budget_tokens": 8000}));
        let last_round = |agent: &Agent| {
            let request = agent.last_round().json();
            (
                agent.last_round().tool_names().len(),
                request["max_tokens"].clone(),
                request["thinking"]["budget_tokens"].clone(),
            )
        };
        // Less than the budget is left, but rounds as short as these do not spend it.
        agent
            .say("Go", [plan(&["a"]).usage(10, 500), plan(&["a", "b"]).usage(10, 500), work()])
            .await;
        assert_eq!(last_round(&agent), (2, json!(8001), json!(8000)));

        agent.go_on([plan(&["a", "b", "c"]).usage(10, 8000), work()]).await;
        assert_eq!(last_round(&agent), (1, json!(8001), json!(8000)));

        let rounds = [
            plan(&["☑ a", "b", "c"]).usage(10, 4000),
            plan(&["☑ a", "☑ b", "c"]).usage(10, 8000),
            work(),
        ];
        agent.go_on(rounds).await;
        assert_eq!(last_round(&agent), (1, json!(4384), json!(4383)));
        agent.assert_ends_with(&["c"]);
    }
}
