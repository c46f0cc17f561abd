//! What is particular to Anthropic's API.

use crate::support::*;

fn markers(value: &Value) -> usize {
    value.to_string().matches("cache_control").count()
}

/// Claude Code's habit: four markers, two of which move to the newest messages on every turn.
fn mark_for_caching(request: &mut Value) {
    let marker = json!({"type": "ephemeral"});
    request["system"] =
        json!([{"type": "text", "text": request["system"], "cache_control": marker}]);
    request["tools"][0]["cache_control"] = marker.clone();
    for message in request["messages"].as_array_mut().unwrap().iter_mut().rev().take(2) {
        message["content"].as_array_mut().unwrap().last_mut().unwrap()["cache_control"] =
            marker.clone();
    }
}

#[tokio::test]
async fn the_clients_cache_markers_are_kept_and_none_is_added() {
    for mut agent in Rig::start().await.agents_on(Api::Messages) {
        agent.habit = mark_for_caching;
        let turns = [
            vec![
                plan(&["a"]).reasoning("Hmm"),
                Reply::text("Two").and_work().and_plan(&["a", "b"]),
            ],
            vec![Reply::text("Said early").and_plan(&["b"]), Reply::empty()],
            vec![Reply::text("One").and_plan(&["c"]).reasoning("So"), Reply::text("Two")],
            vec![work()],
        ];
        for rounds in turns {
            agent.push_user("Carry on");
            let sent = markers(&agent.request());
            agent.turn(rounds).await;
            assert_eq!(markers(&agent.last_round().json()), sent);
        }
        assert_eq!(agent.rig.upstream.refusals(), [""; 0]);
        agent.assert_append_only();
    }
}

/// The strict upstream checks each signature against all that comes before its block.
#[tokio::test]
async fn thinking_goes_back_where_the_model_produced_it() {
    for mut agent in Rig::start().await.agents_on(Api::Messages) {
        let interleaved = plan(&["b"]).reasoning("Second").and_reasoning("Third").and_work();
        agent
            .say("Go", [Reply::text("One").and_plan(&["a"]).reasoning("First"), interleaved])
            .await;
        agent.go_on([Reply::text("Done").reasoning("Fourth")]).await;
        let kinds = |message: &Value| {
            elements(&message["content"])
                .iter()
                .map(|block| string(&block["type"]))
                .collect::<Vec<_>>()
                .join(" ")
        };
        let shape: Vec<_> =
            elements(&agent.last_round().json()["messages"]).iter().map(kinds).collect();
        let expected = [
            "text",
            "thinking text tool_use",
            "tool_result",
            "thinking tool_use thinking tool_use",
            "tool_result tool_result text",
        ];
        assert_eq!(shape, expected);
        assert_eq!(agent.rounds.len(), 3);
    }
}

#[tokio::test]
async fn content_may_flip_between_a_string_and_blocks() {
    for mut agent in Rig::start().await.agents_on(Api::Messages) {
        agent.habit = |request| {
            for message in request["messages"].as_array_mut().unwrap().iter_mut().rev().skip(1) {
                if let [block] = elements(&message["content"])
                    && block["type"] == "text"
                {
                    message["content"] = block["text"].clone();
                }
            }
        };
        agent.say("Go", [plan(&["a"]), Reply::text("One")]).await;
        for _ in 0..3 {
            agent.say("Carry on", [Reply::text("More").reasoning("Hmm")]).await;
        }
        assert_eq!((recitations(agent.last_round()).len(), agent.rounds.len()), (3, 5));
        assert_eq!(agent.rig.upstream.refusals(), [""; 0]);
    }
}

#[tokio::test]
async fn text_may_follow_the_results_in_their_message() {
    for mut agent in Rig::start().await.agents_on(Api::Messages) {
        agent.say("Go", [work().and_plan(&["a"])]).await;
        for _ in 0..2 {
            agent.push_results("ok");
            let results = agent.history.last_mut().unwrap()["content"].as_array_mut().unwrap();
            results.push(json!({"type": "text", "text": "Mind the tests."}));
            agent.turn([work().and_plan(&["a"]).reasoning("Hmm")]).await;
            assert!(agent.last_round().last_text().starts_with("Mind the tests.\n\n<plan-status>"));
        }
        agent.assert_append_only();
    }
}

fn reply_of(agent: &Agent, blocks: &[Value], stop_reason: &str) -> Reply {
    items::reply_with(agent, blocks, json!({"stop_reason": stop_reason}))
}

#[tokio::test]
async fn server_tools_and_redacted_thinking_pass_whole_and_a_pause_is_resumed() {
    let search = |id| json!({"type": "server_tool_use", "id": id, "name": "web_search", "input": {"query": "rust"}});
    let found = |id| json!({"type": "web_search_tool_result", "tool_use_id": id, "content": [{"encrypted_content": "Eq=="}]});
    let redacted = json!({"type": "redacted_thinking", "data": "EmwKAh=="});
    let ours = json!({"type": "tool_use", "id": "toolu_01Xq81LmTz04PbNw", "name": TOOL, "input": todos(&["a"])});
    let first = [redacted, search("srvtoolu_1"), found("srvtoolu_1"), ours];
    let (second, third) = (
        [search("srvtoolu_2")],
        [found("srvtoolu_2"), json!({"type": "text", "text": "Found it"})],
    );
    for mut agent in Rig::start().await.agents_on(Api::Messages) {
        agent.tools.push(json!({"type": "web_search_20250305", "name": "web_search"}));
        let answer = agent
            .say(
                "Go",
                [reply_of(&agent, &first, "tool_use"), reply_of(&agent, &second, "pause_turn")],
            )
            .await;
        assert_eq!(answer.finish, Finish::Other("pause_turn".into()));
        assert_eq!(elements(&answer.reply["content"]), [&first[..3], &second].concat());

        // A paused reply is sent back as it is, for the model to go on with.
        agent.history.extend(Api::Messages.replay(&answer.reply));
        assert_eq!(agent.turn([reply_of(&agent, &third, "end_turn")]).await.text, "Found it");
        let messages = agent.last_round().json()["messages"].clone();
        assert_eq!(
            (elements(&messages[1]["content"]), elements(&messages[3]["content"])),
            (&first[..], &second[..])
        );
        assert_eq!(elements(&messages).len(), 4);

        agent.say("Thanks", [Reply::text("Welcome")]).await;
        agent.assert_ends_with(&["a"]);
        agent.assert_append_only();
    }
}

#[tokio::test]
async fn a_refusal_after_a_hidden_round_stays_a_refusal() {
    for mut agent in Rig::start().await.agents_on(Api::Messages) {
        let answer = agent.say("Go", [plan(&["a"]), reply_of(&agent, &[], "refusal")]).await;
        assert_eq!(answer.finish, Finish::Other("refusal".into()));
    }
}

#[tokio::test]
async fn tokens_are_counted_for_what_a_turn_would_send_and_nothing_is_stored() {
    let rig = Rig::start().await;
    for (api, path) in [
        (Api::Messages, "/v1/messages/count_tokens?beta=true"),
        (Api::Responses, "/v1/responses/input_tokens"),
    ] {
        let mut agent = rig.agent(api, false);
        agent.say("Go", [plan(&["a"]), plan(&["a", "b"]).and_work()]).await;
        agent.push_results("ok");
        let stored = agent.stored().await;
        let count = agent.http("POST", path).json(agent.request()).send().await.ok();
        let counted = rig.upstream.seen().pop().unwrap();
        assert_eq!(
            (&*counted.path, &count["input_tokens"]),
            (path, &json!(counted.body.len().div_ceil(4)))
        );
        assert_eq!(agent.stored().await, stored);

        agent.turn([Reply::text("Done")]).await;
        assert_eq!(counted.body, agent.last_round().body);

        let mut stranger = rig.agent(api, false);
        stranger.push_user("Hello");
        stranger.http("POST", path).json(stranger.request()).send().await.ok();
        assert_eq!(rig.upstream.seen().pop().unwrap().tool_names(), ["shell", TOOL]);
        let sessions = stranger.http("GET", "/plantail/api/sessions").send().await.ok();
        assert_eq!(sessions["sessions"], json!([]));
    }
}

#[tokio::test]
async fn its_headers_reach_the_upstream_in_every_round() {
    let mut agent =
        Rig::start().await.agent(Api::Messages, true).with_header("anthropic-beta", "one,two");
    agent.say("Go", [plan(&["a"]), Reply::text("hi")]).await;
    for round in &agent.rounds {
        let sent = ["x-api-key", "anthropic-version", "anthropic-beta", "authorization"]
            .map(|name| round.header(name));
        assert_eq!(sent, [Some(&*agent.key), Some("2023-06-01"), Some("one,two"), None]);
    }
}

#[tokio::test]
async fn our_errors_have_its_shape_before_and_during_a_stream() {
    for mut agent in Rig::start().await.agents_on(Api::Messages) {
        agent.push_user("Go");
        let answer = agent.attempt([plan(&["a"]), plan(&["a"]), plan(&["a"]), plan(&["a"])]).await;
        let error = answer.events.last().map_or(&answer.reply, |event| &event.data);
        assert_eq!(
            (&error["type"], &error["error"]["type"]),
            (&json!("error"), &json!("api_error"))
        );
        assert_eq!(answer.code(), "plantail_round_limit");
    }
}

#[tokio::test]
async fn thinking_that_broke_off_is_not_replayed() {
    let mut agent = Rig::start().await.agent(Api::Messages, true);
    let second = Reply::text("Two").and_reasoning("Unsigned");
    let events = second.clone().rendered_for(&agent).len();
    agent.push_user("Go");
    let mut answer =
        agent.attempt([plan(&["a"]).reasoning("Hmm"), second.ended_after(events - 4)]).await;
    assert_eq!(answer.reply["content"].as_array_mut().unwrap().pop().unwrap()["signature"], "");
    agent.keep(&answer);
    agent.say("Carry on", [Reply::text("Done")]).await;
    assert_eq!(agent.rig.upstream.refusals(), [""; 0]);
    agent.assert_append_only();
}

#[tokio::test]
async fn a_note_for_one_turn_follows_each_hidden_round_and_stays_there() {
    let note = |text: &str, clear_at: &str| json!({"role": "system", "clear_at": clear_at, "content": [{"type": "text", "text": text}]});
    let passing = note("Edit nothing.", "next_user_message");
    for mut agent in Rig::start().await.agents_on(Api::Messages) {
        agent.push_user("Go");
        let mut marked = passing.clone();
        marked["content"][0]["cache_control"] = json!({"type": "ephemeral"});
        agent.history.extend([marked, note("Be brief.", "never")]);
        agent.turn([plan(&["a"]).reasoning("Hm"), plan(&["▶ a"]), work().reasoning("So")]).await;
        for round in agent.rounds[1..].iter().map(Seen::json) {
            assert_eq!(elements(&round["messages"]).last(), Some(&passing));
            assert_eq!((markers(&round), round.to_string().matches("Be brief").count()), (1, 1));
        }

        agent.go_on([plan(&["☑ a"]), work()]).await;
        assert_eq!(
            elements(&agent.last_round().json()["messages"]).last().unwrap()["role"],
            "user"
        );
        agent.assert_append_only();
        assert_eq!(agent.rig.upstream.refusals(), [""; 0]);
    }
}

#[tokio::test]
async fn context_editing_counts_only_the_clients_tool_uses() {
    let uses = |count: u64| json!({"type": "tool_uses", "value": count});
    let editing = |keep, trigger| json!({"edits": [{"type": "clear_tool_uses_20250919", "keep": uses(keep), "trigger": uses(trigger)}]});
    for mut agent in Rig::start().await.agents_on(Api::Messages) {
        agent.set("context_management", editing(1, 10));
        agent.say("Go", [plan(&["a"]), work()]).await;
        agent.go_on([plan(&["▶ a"]), work().and_plan(&["☑ a"])]).await;
        agent.go_on([work()]).await;
        agent.go_on([work()]).await;
        let sent = agent.rounds.iter().map(|round| round.json()["context_management"].take());
        let wanted = [(1, 10), (2, 11), (1, 11), (2, 12), (2, 13), (1, 13)];
        assert_eq!(Vec::from_iter(sent), wanted.map(|(keep, trigger)| editing(keep, trigger)));
    }

    let mut agent = Rig::start().await.agent(Api::Messages, false);
    agent.set("context_management", json!({"edits": [{"type": "clear_tool_uses_20250919"}]}));
    agent.say("Go", [plan(&["a"]), work()]).await;
    assert_eq!(agent.last_round().json()["context_management"]["edits"][0]["keep"], uses(4));
}
