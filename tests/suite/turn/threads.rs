//! Messages threads: the upstream keeps the conversation, its system prompt and its tools.

use crate::support::*;

async fn threaded_agents() -> impl Iterator<Item = Agent> {
    Rig::start().await.agents_on(Api::Messages).map(|agent| agent.remembering(Memory::Thread))
}

#[tokio::test]
async fn a_thread_keeps_its_plan_through_hidden_rounds_mixed_replies_and_a_restart() {
    for mut agent in threaded_agents().await {
        agent.say("Go", [plan(&["a"]).reasoning("Hmm"), work().reasoning("So")]).await;
        let session = agent.session.clone();
        agent.go_on([plan(&["a", "b"]).and_work().reasoning("Well")]).await;
        agent.assert_ends_with(&["a"]);
        agent.rig.proxy.restart().await;
        agent.go_on([Reply::text("One").and_plan(&["☑ a", "b"]), Reply::text("Two")]).await;
        agent.say("More", [work()]).await;

        agent.assert_ends_with(&["b"]);
        agent.assert_append_only();
        assert_eq!((agent.rounds.len(), &agent.session), (6, &session));
        assert_eq!(agent.rig.upstream.refusals(), [""; 0]);
    }
}

#[tokio::test]
async fn a_thread_that_ends_in_our_call_is_answered_before_the_users_message() {
    for mut agent in threaded_agents().await {
        agent.say("Go", vec![Reply::text("Again").and_plan(&["a"]); 4]).await;
        agent.say("More", [Reply::text("Yes")]).await;
        agent.assert_ends_with(&["a"]);
        assert_eq!(agent.rig.upstream.refusals(), [""; 0]);
    }
}

#[tokio::test]
async fn a_threads_own_todo_tool_stays_the_clients_and_is_mirrored() {
    for name in ["TodoWrite", TOOL] {
        for mut agent in threaded_agents().await {
            agent
                .tools
                .push(json!({"name": name, "input_schema": {"type": "object", "properties": {"todos": {}}}}));
            agent.say("Go", [work()]).await;
            let answer = agent.go_on([Reply::call(name, todos(&["a"]))]).await;
            assert_eq!(answer.call_names(), [name]);
            agent.go_on([work()]).await;
            agent.assert_ends_with(&["a"]);
        }
    }
}

#[tokio::test]
async fn a_thread_that_began_without_us_gets_no_tool_and_loses_no_call() {
    for mut agent in threaded_agents().await {
        agent.tools.push(Api::Messages.tool(TOOL));
        agent.headers.push(("x-plantail".into(), "off".into()));
        agent.say("Go", [work()]).await;
        agent.headers.clear();
        for _ in 0..2 {
            assert_eq!(agent.go_on([plan(&["a"])]).await.call_names(), [TOOL]);
        }
        assert_eq!(agent.rig.upstream.refusals(), [""; 0]);
    }
}

/// The SDK does this when the upstream has lost a thread.
#[tokio::test]
async fn a_thread_that_is_replayed_whole_keeps_its_plan_and_the_tool() {
    for mut agent in threaded_agents().await {
        let mut history = vec![agent.api.user("Go")];
        let mut answer =
            agent.say("Go", [plan(&["a"]).reasoning("Hmm"), work().reasoning("So")]).await;
        for _ in 0..3 {
            history.extend(agent.api.replay(&answer.reply));
            agent.push_results("ok");
            history.extend(agent.history.clone());
            answer = agent.turn([work().reasoning("Well")]).await;
        }
        history.extend(agent.api.replay(&answer.reply));
        agent.history = history;
        agent.fields.clear();
        agent.go_on([work()]).await;
        agent.assert_ends_with(&["a"]);
        assert_eq!(agent.last_round().tool_names(), ["shell", TOOL]);
    }
}
