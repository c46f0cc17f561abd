//! No harm: the requests that get no tool, and the upstreams that refuse one.

use crate::support::*;

fn refusals() -> [Reply; 3] {
    [
        failure(400, "\"auto\" tool choice requires --enable-auto-tool-choice"),
        failure(422, "Extra inputs are not permitted"),
        failure(500, "tools param requires --jinja flag"),
    ]
}

#[tokio::test]
async fn a_session_whose_upstream_refuses_tools_goes_on_without_ours() {
    let rig = Rig::start().await;
    for refusal in refusals() {
        for mut agent in rig.agents() {
            agent = agent.without_tools();
            agent.push_user("Hello");
            let sent = agent.request().to_string();
            assert_eq!(
                agent.turn([refusal.clone(), Reply::text("hi").reasoning("Hmm")]).await.text,
                "hi"
            );
            assert_eq!(agent.last_round().body, sent);

            agent.push_user("Again");
            let sent = agent.request().to_string();
            agent.turn([Reply::text("hi again")]).await;
            assert_eq!(agent.last_round().body, sent);

            let mut other = agent.afresh(agent.api).named("other");
            other.say("Another matter", [Reply::text("Yes")]).await;
            assert_eq!(other.last_round().tool_names(), ["shell", TOOL]);
        }
    }
    rig.proxy.until_logged("fallback").await;
}

#[tokio::test]
async fn a_session_that_has_used_our_tool_falls_back_for_one_turn() {
    let rig = Rig::start().await;
    for mut agent in rig.agents_of_every_memory() {
        agent
            .say(
                "Go",
                [plan(&["a"]).reasoning("Hmm"), plan(&["a", "b"]).and_work().reasoning("So")],
            )
            .await;
        agent.go_on([failure(400, "invalid request"), work().reasoning("Well")]).await;
        assert_eq!(agent.last_round().tool_names(), ["shell"]);
        agent.assert_ends_with(&["a", "b"]);

        agent.go_on([work().reasoning("Next")]).await;
        agent.go_on([Reply::text("Done")]).await;
        assert_eq!(agent.last_round().tool_names(), ["shell", TOOL]);
        agent.assert_ends_with(&["a", "b"]);
        assert_eq!(rig.upstream.refusals(), [""; 0]);
    }
}

#[tokio::test]
async fn a_full_context_is_the_clients_to_compact() {
    let rig = Rig::start().await;
    for message in [
        "This model's maximum context length is 8192 tokens.",
        "prompt is too long: 210000 tokens > 200000 maximum",
    ] {
        for mut agent in rig.agents() {
            agent.push_user("Go");
            let sent = agent.request().to_string();
            let answer = agent
                .attempt([failure(400, "the context length, with a tool"), failure(400, message)])
                .await;
            assert_eq!(
                (answer.http.status, answer.message(), agent.rounds.len()),
                (400, message, 2)
            );
            assert_eq!(agent.last_round().body, sent);
        }
    }
}

#[tokio::test]
async fn some_requests_get_the_recitation_but_no_tool() {
    let many =
        |api: Api| (0..128).map(|number| api.tool(&format!("tool_{number}"))).collect::<Value>();
    let schema = json!({"type": "json_schema", "schema": {"type": "object"}});
    let cases = [
        (Api::Chat, "n", json!(2)),
        (Api::Chat, "functions", json!([{"name": "legacy", "parameters": {}}])),
        (Api::Chat, "response_format", json!({"type": "json_object"})),
        (Api::Chat, "response_format", schema.clone()),
        (Api::Responses, "text", json!({"format": schema})),
        (Api::Messages, "output_config", json!({"format": schema})),
    ];
    let for_all =
        APIS.into_iter().flat_map(|api| [(api, "tools", many(api)), (api, "tools", Value::Null)]);
    let rig = Rig::start().await;
    for (api, field, value) in cases.into_iter().chain(for_all) {
        for mut agent in rig.agents_on(api) {
            agent.say("Go", [plan(&["a"]), work()]).await;
            agent.set(field, value.clone());
            agent.go_on([Reply::text("{}")]).await;
            assert_eq!(
                agent.last_round().json()["tools"],
                agent.request()["tools"],
                "with {field}"
            );
            agent.assert_ends_with(&["a"]);
        }
    }
}

#[tokio::test]
async fn a_named_turn_with_no_tools_gets_ours_unless_a_setting_says_otherwise() {
    for (config, expected) in [("", vec![TOOL]), ("tool.when = \"with_tools\"", vec![])] {
        for mut agent in Rig::configured(config).await.agents() {
            agent = agent.without_tools();
            agent.say("Go", [Reply::text("hi")]).await;
            assert_eq!(agent.last_round().tool_names(), expected);
        }
    }
}

#[tokio::test]
async fn our_call_is_not_relayed_even_where_the_tool_was_not_offered() {
    for mut agent in Rig::start().await.agents() {
        agent.say("Go", [plan(&["a"]), work()]).await;
        agent.tools.clear();
        let answer = agent.go_on([plan(&["☑ a"]), Reply::text("Done")]).await;
        assert!(agent.last_round().tool_names().is_empty());
        assert_eq!((&*answer.text, answer.calls.len()), ("Done", 0));
    }
}

#[tokio::test]
async fn a_request_can_opt_out() {
    for agent in Rig::start().await.agents() {
        let mut agent = agent.with_header("x-plantail", "off");
        agent.push_user("Go");
        let sent = agent.request().to_string();
        let answer = agent.turn([work()]).await;
        assert_eq!(agent.last_round().body, sent);
        assert_eq!(
            (agent.last_round().header("x-plantail"), answer.http.header("x-plantail-session")),
            (None, None)
        );
    }
}

/// Claude accepts its thinking back only beside the tools that it was signed with.
#[tokio::test]
async fn one_refusal_does_not_strand_thinking_that_was_signed_beside_our_tool() {
    for mut agent in Rig::start().await.agents_on(Api::Messages) {
        agent.say("Go", [work().reasoning("Hmm")]).await;
        agent.go_on([failure(400, "invalid request"), work().reasoning("Well")]).await;
        agent.go_on([work().reasoning("Next")]).await;
        agent.go_on([Reply::text("Done")]).await;
        assert_eq!(agent.rig.upstream.refusals(), [""; 0]);
    }
}

#[tokio::test]
async fn thinking_from_before_the_proxy_keeps_its_signature() {
    for mut agent in Rig::start().await.agents_on(Api::Messages) {
        agent.headers.push(("x-plantail".into(), "off".into()));
        agent.say("Go", [work().reasoning("Hmm")]).await;
        agent.headers.clear();
        for _ in 0..2 {
            agent.go_on([work().reasoning("Next")]).await;
            assert_eq!(agent.last_round().context()[2].reasoning, "Hmm");
        }
        assert_eq!(
            agent.rounds.len(),
            4,
            "one refusal, and then the session goes on without our tool"
        );
    }
}

#[tokio::test]
async fn a_later_round_that_is_refused_gets_the_fallback_too() {
    let rig = Rig::start().await;
    for mut agent in rig.agents_of_every_memory() {
        let rounds =
            [Reply::text("One").and_plan(&["a"]).reasoning("Hmm"), failure(400, "invalid request")];
        let answer = agent
            .say("Go", rounds.into_iter().chain([Reply::text("Two").and_work().reasoning("So")]))
            .await;
        assert_eq!((&*answer.text, answer.call_names()), ("One\n\nTwo", vec!["shell"]));
        agent.assert_ends_with(&["a"]);
        agent.go_on([work().reasoning("Next")]).await;
        agent.go_on([Reply::text("Done")]).await;
        agent.assert_ends_with(&["a"]);
        assert_eq!(rig.upstream.refusals(), [""; 0]);
    }
}

#[tokio::test]
async fn the_fallbacks_recitation_is_counted_once() {
    let mut agent = Rig::start().await.agent(Api::Chat, false);
    let mut expected = 0;
    let at_the_limit = vec![plan(&["a"]), plan(&["a"]), plan(&["a"]), work()];
    for rounds in [at_the_limit, vec![failure(400, "invalid request"), work()]] {
        agent.say("Go", rounds).await;
        expected += plantail_core::plan::tokens::count(&recitations(agent.last_round())[0]);
        assert_eq!(agent.stored().await["usage"]["recited_tokens"], expected);
    }
}
