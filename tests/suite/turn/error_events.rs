//! Errors that come within a reply whose status said that all was well.

use bytes::Bytes;

use super::joined_rounds::events_until;
use crate::support::*;

const ABOUT_OUR_TOOL: &str = "the arguments of the tool todo_write are not valid";

fn error_event(api: Api, number: usize, message: &str) -> Bytes {
    let code = if message.contains("tool") { "tool_use_failed" } else { "other" };
    let error = match api {
        Api::Chat => json!({"error": {"message": message, "code": code}}),
        Api::Responses => {
            json!({"type": "error", "code": code, "message": message, "sequence_number": number,
            "error": {"message": message}})
        }
        Api::Messages => {
            json!({"type": "error", "error": {"type": "invalid_request_error", "message": message}})
        }
        Api::Gemini => {
            json!({"error": {"code": 400, "status": "INVALID_ARGUMENT", "message": message}})
        }
        Api::Ollama => json!({"error": message}),
    };
    event_on(api, &error).into()
}

/// A stream that has `reply` as far as the event with `last` in it, and then fails.
fn failing_after(agent: &Agent, reply: Reply, last: &str, message: &str) -> Reply {
    let count = events_until(agent, &reply, last);
    let begun = reply.rendered_for(agent).into_iter().take(count);
    stream_as(agent.api, begun.chain([error_event(agent.api, count, message)]))
}

fn failing_after_text(agent: &Agent, message: &str) -> Reply {
    failing_after(agent, Reply::text("Piece 1.Piece 2."), "Piece 1.", message)
}

#[tokio::test]
async fn after_text_an_error_about_our_tool_is_followed_by_another_round() {
    let rig = Rig::start().await;
    for api in APIS {
        for message in [
            ABOUT_OUR_TOOL,
            "there is no tool called 'TodoWrite'",
            "XML syntax error on line 8: unexpected EOF",
            r#"error parsing tool call: raw='{"todos":[{"content":"Fix the shell timeout"}]}]'"#,
        ] {
            let mut agent = rig.agent(api, true);
            agent.say("Go", [plan(&["a"]).and_work()]).await;
            let failing = failing_after_text(&agent, message);
            let answer = agent.go_on([failing, Reply::text("Again").and_work()]).await;
            assert_eq!(
                (&*answer.text, answer.call_names()),
                ("Piece 1.\n\nAgain", vec!["shell"]),
                "{api:?}"
            );

            let session = agent.session.clone();
            agent.go_on([work()]).await;
            assert_eq!(agent.session, session, "{api:?}");
            agent.assert_ends_with(&["a"]);
        }
    }
}

#[tokio::test]
async fn after_text_any_other_error_is_the_clients() {
    let rig = Rig::start().await;
    for api in APIS {
        let mut agent = rig.agent(api, true);
        agent.push_user("Go");
        let answer =
            agent.attempt([failing_after_text(&agent, "the tool shell is not valid")]).await;
        assert_eq!(
            (answer.message(), agent.rounds.len()),
            ("the tool shell is not valid", 1),
            "{api:?}"
        );
    }
}

#[tokio::test]
async fn after_text_an_error_of_a_kind_that_is_about_no_call_is_the_clients() {
    let rig = Rig::start().await;
    for api in APIS.into_iter().filter(|api| *api != Api::Ollama) {
        let mut agent = rig.agent(api, true);
        agent.push_user("Go");
        let answer = agent.attempt([failing_after_text(&agent, "the output was filtered")]).await;
        assert_eq!((answer.message(), agent.rounds.len()), ("the output was filtered", 1));
    }
}

#[tokio::test]
async fn a_call_that_is_botched_after_thinking_costs_the_client_only_our_tool() {
    let rig = Rig::start().await;
    rig.upstream.set_strict(false);
    for api in APIS {
        let mut agent = rig.agent(api, true);
        // Nothing is sealed, as on a local server.
        agent.habit = |request| _ = request.as_object_mut().unwrap().remove("include");
        let thinking = Reply::text("Lost").reasoning("Piece 1.Piece 2.");
        let botched = failing_after(&agent, thinking, "Piece 1.", "XML syntax error on line 8");
        let attempts = if api == Api::Ollama { 2 } else { 1 };
        let answer =
            agent.say("Go", [vec![botched; attempts], vec![Reply::text("Lisbon")]].concat()).await;
        assert_eq!(answer.text, "Lisbon");
        assert_eq!(agent.last_round().tool_names(), ["shell"]);
    }
}

#[tokio::test]
async fn whatever_a_500_says_the_request_is_sent_again_and_then_without_our_tool() {
    let botched = || Reply::status(500, json!({"error": "unexpected EOF"}));
    for mut agent in Rig::start().await.agents() {
        agent.say("Go", [botched(), plan(&["a"]).and_work()]).await;
        agent.go_on([botched(), botched(), work()]).await;
        assert_eq!(agent.last_round().tool_names(), ["shell"]);
        agent.assert_ends_with(&["a"]);

        // The last attempt is the client's own request, and so the error is the client's.
        agent.push_results("ok");
        let sent = agent.request().to_string();
        assert_eq!(agent.attempt(vec![botched(); 4]).await.http.status, 500);
        assert_eq!(agent.last_round().body, sent);
    }
}

#[tokio::test]
async fn a_500_is_passed_on_at_once_if_it_cannot_be_our_doing() {
    for mut agent in Rig::start().await.agents() {
        agent.push_user("Go");
        assert_eq!(agent.attempt([failure(500, "overloaded")]).await.http.status, 500);
        agent.tools.clear();
        assert_eq!(agent.attempt([failure(500, "unexpected EOF")]).await.http.status, 500);
        assert_eq!(agent.rounds.len(), 2);
    }
}

#[tokio::test]
async fn ollamas_missing_query_is_a_context_that_is_too_long() {
    for mut agent in Rig::start().await.agents_on(Api::Ollama) {
        agent.push_user("Go");
        let sent = agent.request().to_string();
        agent
            .turn([Reply::status(500, json!({"error": "no user query found in messages"})), work()])
            .await;
        assert_eq!(agent.last_round().body, sent);
    }
}

#[tokio::test]
async fn where_no_round_can_follow_the_error_does_not_name_our_tool() {
    let rig = Rig::start().await;
    for api in APIS {
        let agent = rig.agent(api, true);
        // A response repeats the request's tools.
        let call = if api == Api::Responses { "call_id" } else { "shell" };
        let after_a_call = failing_after(&agent, work().and_work(), call, ABOUT_OUR_TOOL);
        let lasting =
            failing_after_text(&agent, "the quota ran out while todo_write was being written");
        // There the error states its status, which would have the turn try again.
        let lasting = (!matches!(api, Api::Gemini)).then_some(lasting);
        for failing in [after_a_call].into_iter().chain(lasting) {
            let mut agent = rig.agent(api, true);
            agent.push_user("Go");
            let answer = agent.attempt([failing]).await;
            assert_eq!(
                answer.code(),
                "plantail_upstream_broken",
                "{api:?}: {}",
                answer.http.text()
            );
            assert!(!answer.http.text().contains(TOOL), "{}", answer.http.text());
        }
    }
}

#[tokio::test]
async fn a_whole_reply_with_text_and_an_error_about_our_tool_is_asked_for_again() {
    let rig = Rig::start().await;
    for api in APIS {
        let mut agent = rig.agent(api, false);
        let failing = agent.edited(Reply::text("Lost"), |reply| {
            reply["error"] = json!({"message": ABOUT_OUR_TOOL})
        });
        assert_eq!(agent.say("Go", [failing, Reply::text("Again")]).await.text, "Again", "{api:?}");
    }
}

fn quota_error() -> Value {
    let pause = json!({"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "50s"});
    json!({"error": {"code": 429, "message": "Over quota", "status": "RESOURCE_EXHAUSTED", "details": [pause]}})
}

#[tokio::test]
async fn an_error_of_geminis_ends_its_stream_whole_and_bare() {
    let rig = Rig::start().await;
    let agent = rig.agent(Api::Gemini, true);
    let text = Reply::text("Piece 1.Piece 2.").rendered_for(&agent).remove(0);
    let bare = Bytes::from(format!("{:#}\n", quota_error()));
    let framed = Bytes::from(event(&quota_error()));
    let too_long = |reply: Reply| reply.header("retry-after", "50");
    for (case, rounds) in [
        vec![stream([text.clone(), bare.clone()])],
        vec![stream([text.clone(), bare.clone(), bare.clone()]).broken_after(2)],
        vec![stream([text.clone(), framed])],
        vec![stream([bare.clone()])],
        vec![plan(&["a"]), stream([text, bare])],
        vec![plan(&["a"]), too_long(Reply::status(429, quota_error()))],
        vec![plan(&["a"]), Reply::status(200, quota_error())],
    ]
    .into_iter()
    .enumerate()
    {
        let mut agent = rig.agent(Api::Gemini, true);
        agent.push_user("Go");
        let answer = agent.attempt(rounds).await;
        assert_eq!(answer.flaws, [""; 0], "{case}");
        assert_eq!(answer.events.last().unwrap().data, quota_error(), "{case}");
    }
}

#[tokio::test]
async fn a_bare_error_in_a_chat_stream_becomes_an_event() {
    let mut agent = Rig::start().await.agent(Api::Chat, true);
    let mut events = Reply::text("Piece 1.Piece 2.").rendered_for(&agent);
    events.truncate(2);
    events.push(format!("{:#}\n", quota_error()).into());
    agent.push_user("Go");
    assert_eq!(agent.attempt([stream(events)]).await.message(), "Over quota");
}
