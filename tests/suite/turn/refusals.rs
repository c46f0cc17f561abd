//! An upstream that refuses what we changed gets less of ours, and at last the client's own request.

use crate::support::*;

fn has_recitation(seen: &Seen) -> bool {
    !recitations(seen).is_empty()
}

/// The rungs that the last turn went down to.
pub async fn steps_down(agent: &Agent) -> Value {
    agent.stored().await["last_turn"]["steps_down"].clone()
}

/// OpenRouter.
#[tokio::test]
async fn a_model_without_tools_may_be_refused_with_404() {
    let script = |seen: &Seen| match seen.tool_names().len() {
        0 => Reply::text("Hello"),
        _ => failure(404, "No endpoints found that support tool use."),
    };
    for mut agent in Rig::scripted(script).await.agents() {
        agent = agent.without_tools();
        for _ in 0..4 {
            assert_eq!(agent.say("Hi", []).await.text, "Hello");
        }
        assert_eq!(agent.rounds.len(), 5, "only the first turn is refused");
    }
}

#[tokio::test]
async fn the_last_rung_is_the_clients_own_bytes_and_the_branch_stays_there_for_a_while() {
    let script = |seen: &Seen| {
        if has_recitation(seen) { failure(400, "this content is not accepted") } else { work() }
    };
    let rig = Rig::scripted(script).await;
    for mut agent in rig.agents() {
        agent.say("Go", [plan(&["a"]), work()]).await;
        let mut attempts = Vec::new();
        for turn in 0..11 {
            agent.push_results("ok");
            let (sent, before) = (agent.request().to_string(), agent.rounds.len());
            agent.turn([]).await;
            assert_eq!(agent.last_round().body, sent);
            attempts.push(agent.rounds.len() - before);
            if turn == 0 {
                assert_eq!(steps_down(&agent).await, json!(["no_tool", "own"]));
            }
        }
        assert_eq!(attempts, [3, 1, 1, 1, 1, 1, 1, 1, 1, 3, 1]);
        assert_eq!(agent.stored().await["last_turn"]["rung"], "own");
        assert_eq!(agent.stored_plan().await, ["a"]);
    }
    let metrics = http::get(&rig.proxy.url("/metrics")).send().await.text();
    assert!(
        metrics.contains("plantail_steps_down_total{api=\"chat\",rung=\"own\"} 4\n"),
        "{metrics}"
    );
    rig.proxy.until_logged("rung=\"own\"").await;
}

#[tokio::test]
async fn a_persons_edit_is_recited_at_once_to_a_branch_that_was_staying_down() {
    for mut agent in Rig::start().await.agents() {
        agent.say("Go", [plan(&["a"]), work()]).await;
        agent.go_on([failure(400, "no"), failure(400, "no"), work()]).await;
        let path = format!("/sessions/{}", agent.session);
        agent.rig.proxy.admin("PUT", &path).json(todos(&["b"])).send().await.ok();
        agent.go_on([work()]).await;
        agent.assert_ends_with(&["b"]);
    }
}

/// Some gateways parse a result that begins with `{`.
#[tokio::test]
async fn a_json_result_that_the_recitation_spoils_goes_as_it_came() {
    let is_spoilt = |message: &Message| {
        message.text.starts_with('{') && serde_json::from_str::<Value>(&message.text).is_err()
    };
    let script = move |seen: &Seen| {
        if seen.context().iter().any(is_spoilt) {
            failure(400, "Invalid JSON payload received.")
        } else {
            work()
        }
    };
    for mut agent in Rig::scripted(script).await.agents() {
        agent.say("Go", [plan(&["a"]), work()]).await;
        for _ in 0..3 {
            agent.push_results(r#"{"rows": 3}"#);
            agent.turn([]).await;
            let result = agent
                .last_round()
                .context()
                .into_iter()
                .rfind(|message| message.role == Role::Tool);
            assert_eq!(result.unwrap().text, r#"{"rows": 3}"#);
        }
    }
}

#[tokio::test]
async fn an_error_about_something_else_costs_one_more_request_and_is_the_clients_own() {
    let rig = Rig::start().await;
    for (status, message) in
        [(400, "`temperature` is out of range"), (404, "no such model"), (403, "not for you")]
    {
        for mut agent in rig.agents() {
            agent.set("temperature", 9);
            agent.say("Go", [plan(&["a"]), work()]).await;
            agent.push_results("ok");
            let answer =
                agent.attempt([failure(status, message), failure(status, "its own")]).await;
            assert_eq!((answer.http.status, answer.message()), (status, "its own"));
            assert_eq!(agent.last_round().body, agent.request().to_string());

            agent.turn([work()]).await;
            assert_extends(&agent.rounds[1], agent.last_round());
        }
    }
}

/// Groq checks calls itself, and by then it has answered 200.
#[tokio::test]
async fn an_error_within_a_stream_that_names_our_tool_is_not_the_clients() {
    let error = json!({"error": {"message": "validation failed for todo_write", "code": "tool_use_failed", "status_code": 400}});
    for begun in [Reply::empty(), Reply::empty().reasoning("Hmm")] {
        let mut agent = Rig::start().await.agent(Api::Chat, true);
        let mut events = begun.render(Api::Chat, &agent.request());
        events.retain(|event| String::from_utf8_lossy(event).contains(r#""finish_reason":null"#));
        events.push(format!("event: error\ndata: {error}\n\n").into());
        assert_eq!(agent.say("Go", [stream(events), Reply::text("ok")]).await.text, "ok");
        agent.say("More", [Reply::text("Yes")]).await;
        assert_eq!(
            agent.last_round().tool_names(),
            ["shell", TOOL],
            "one bad call says nothing of the next"
        );
    }
}

/// A new token is a new tenant, which has no record of what the thinking was signed with.
#[tokio::test]
async fn signed_thinking_survives_a_refreshed_token() {
    for mut agent in Rig::start().await.agents_on(Api::Messages) {
        agent.say("Go", [plan(&["a"]).reasoning("Hmm"), work().reasoning("So")]).await;
        agent.go_on([work().reasoning("Well")]).await;
        agent.key += "-refreshed";
        agent.go_on([work().reasoning("Anew")]).await;
        assert_eq!(steps_down(&agent).await, json!(["no_tool", "no_reasoning"]));

        let refusals = agent.rig.upstream.refusals().len();
        agent.go_on([plan(&["b"]).reasoning("Again"), work().reasoning("Then")]).await;
        agent.go_on([work()]).await;
        agent.assert_ends_with(&["b"]);
        assert_eq!(
            agent
                .last_round()
                .context()
                .iter()
                .filter(|message| !message.reasoning.is_empty())
                .count(),
            2
        );
        assert_eq!(agent.rig.upstream.refusals().len(), refusals);
    }
}

/// Gemini signs only the first of parallel calls.
#[tokio::test]
async fn a_call_of_ours_that_bears_the_signature_is_never_shed() {
    let is_signed =
        |agent: &Agent| agent.last_round().json()["messages"][2].to_string().contains("c2lnbmVk");
    for mut agent in Rig::start().await.agents_on(Api::Chat) {
        agent.say("Go", [plan(&["a"]).and_work().thought_signature("c2lnbmVk")]).await;
        agent.go_on([work()]).await;
        agent.go_on([work()]).await;
        agent.go_on([failure(413, "too large"), work()]).await;
        assert!(is_signed(&agent));
        agent.go_on([work()]).await;
        assert!(is_signed(&agent));
        agent.headers.push(("x-plantail".into(), "off".into()));
        agent.go_on([work()]).await;
        assert!(is_signed(&agent) && !has_recitation(agent.last_round()));
    }
}

/// Older Claude models check no signature against its context, but want the thinking of a reply that has calls.
#[tokio::test]
async fn an_upstream_that_wants_its_reasoning_back_gets_it() {
    let script = |seen: &Seen| match seen
        .context()
        .iter()
        .rfind(|message| message.role == Role::Assistant)
    {
        Some(reply) if reply.reasoning.is_empty() => {
            failure(400, "a final message must start with a thinking block")
        }
        _ => work().reasoning("Next"),
    };
    let rig = Rig::scripted(script).await;
    rig.upstream.set_strict(false);
    for mut agent in rig.agents_on(Api::Messages) {
        agent.say("Go", [plan(&["a"]).reasoning("Hmm"), work().reasoning("So")]).await;
        let mut off = agent.clone().with_header("x-plantail", "off");
        off.go_on([]).await;
        assert_eq!(steps_down(&off).await, json!(["all_reasoning"]));

        agent.go_on([failure(413, "too large")]).await;
        let before = agent.rounds.len();
        agent.go_on([]).await;
        agent.assert_ends_with(&["a"]);
        assert_eq!(agent.rounds.len(), before + 1);
    }
}

#[tokio::test]
async fn reasoning_that_a_hosted_call_needs_stays_with_its_hidden_rounds() {
    for mut agent in Rig::start().await.agents_on(Api::Responses) {
        agent.say("Go", [plan(&["a"]).reasoning("Hmm"), work()]).await;
        let thought =
            json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "E"});
        let search = json!({"type": "web_search_call", "id": "ws_1", "status": "completed"});
        let reply = items::reply(&agent, &[thought.clone(), search, items::work(agent.api)]);
        agent.go_on([reply]).await;
        agent.go_on([failure(413, "too large"), work()]).await;
        assert!(elements(&agent.last_round().json()["input"]).contains(&thought));
        assert_eq!(agent.rig.upstream.refusals(), [""; 0]);
    }
}

#[tokio::test]
async fn a_hosted_call_keeps_only_the_hidden_rounds_of_its_own_turn() {
    for mut agent in Rig::start().await.agents_on(Api::Responses) {
        let thought =
            json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "E"});
        let search = json!({"type": "web_search_call", "id": "ws_1", "status": "completed"});
        agent.say("Go", [plan(&["shed-first"]).reasoning("Hmm"), work().reasoning("So")]).await;
        let reply = items::reply(&agent, &[thought.clone(), search, items::work(agent.api)]);
        agent.go_on([plan(&["tied"]).reasoning("Hmm"), reply]).await;
        agent.go_on([plan(&["shed-last"]).reasoning("Hmm"), work().reasoning("So")]).await;
        agent.go_on([failure(413, "too large"), work()]).await;

        let input = agent.last_round().json()["input"].clone();
        let writes: Vec<_> = elements(&input).iter().filter(|item| item["name"] == TOOL).collect();
        assert_eq!(writes.len(), 1);
        assert!(writes[0]["arguments"].to_string().contains("tied"));
        assert!(elements(&input).contains(&thought));
        let shed = agent.rounds.len() - 1;
        agent.go_on([work()]).await;
        assert_extends(&agent.rounds[shed], agent.last_round());
        assert_eq!(agent.rig.upstream.refusals(), [""; 0]);
    }
}

#[tokio::test]
async fn one_fault_of_the_servers_within_a_stream_costs_no_history() {
    let fault =
        stream([event(&json!({"error": {"type": "server_error", "message": "Sorry about that"}}))]);
    let mut agent = Rig::start().await.agent(Api::Chat, true);
    agent.say("Go", [plan(&["a"]), work()]).await;
    agent.go_on([fault, work()]).await;
    assert_eq!(agent.rounds[2].body, agent.rounds[3].body);
    assert_eq!(steps_down(&agent).await, json!([]));
}

#[tokio::test]
async fn a_branch_does_not_stay_down_for_a_servers_fault_a_failed_turn_or_another_model() {
    let rig = Rig::start().await;
    let fault =
        stream([event(&json!({"error": {"type": "server_error", "message": "Sorry about that"}}))]);
    let mut agent = rig.agent(Api::Chat, true);
    agent.say("Go", [plan(&["a"]), work()]).await;
    agent.go_on([fault.clone(), fault.clone(), fault, work()]).await;
    agent.go_on([work()]).await;
    agent.assert_ends_with(&["a"]);

    agent.push_results("ok");
    let broke = failure(400, "Your credit balance is too low");
    agent.attempt([Reply::text("One").and_plan(&["b"]), broke.clone(), broke.clone(), broke]).await;
    agent.history.push(agent.api.assistant("One"));
    agent.say("Topped up", [work()]).await;
    assert_eq!(agent.last_round().tool_names(), ["shell", TOOL]);

    let mut agent = rig.agent(Api::Chat, true);
    agent.say("Go", [failure(500, "Jinja: this template has no tools"), work()]).await;
    agent.set("model", "another");
    agent.go_on([work()]).await;
    assert_eq!(agent.last_round().tool_names(), ["shell", TOOL]);
}
