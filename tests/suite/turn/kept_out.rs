//! A request that we are to keep out of still works after a turn of ours.

use crate::support::*;

#[tokio::test]
async fn off_follows_hidden_rounds_and_mixed_replies_with_any_memory() {
    let rig = Rig::start().await;
    let threads = rig.agents_on(Api::Messages).map(|agent| agent.remembering(Memory::Thread));
    for mut agent in rig.agents_of_every_memory().chain(threads) {
        agent
            .say(
                "Go",
                [plan(&["a"]).reasoning("Hmm"), plan(&["a", "b"]).and_work().reasoning("So")],
            )
            .await;
        agent.headers.push(("x-plantail".into(), "off".into()));
        agent.go_on([work().reasoning("Well")]).await;
        assert_eq!(recitations(agent.last_round()), [""; 0]);
        agent.go_on([work()]).await;
        assert_eq!(rig.upstream.refusals(), [""; 0]);
        agent.headers.clear();
        agent.go_on([Reply::text("Done")]).await;
        agent.assert_ends_with(&["a", "b"]);
    }
}

#[tokio::test]
async fn off_follows_a_hidden_round_though_the_client_has_seen_no_call() {
    let rig = Rig::start().await;
    for mut agent in rig.agents_of_every_memory() {
        let rounds = [plan(&["a"]).reasoning("Hmm"), Reply::text("Planned").reasoning("So")];
        agent.say("Go", rounds).await;
        let mut agent = agent.with_header("x-plantail", "off");
        agent.say("Go on", [Reply::text("Well").reasoning("Next")]).await;
        agent.say("And then?", [Reply::text("Done")]).await;
        assert_eq!(rig.upstream.refusals(), [""; 0]);
    }
}

/// Gemini has signed our call and not the client's beside it, which is refused alone.
async fn after_a_call_that_we_sign_for(mut agent: Agent) -> Agent {
    agent.model = "gemini-3-pro".into();
    agent.say("Go", [plan(&["a"]).and_work().thought_signature("kept")]).await;
    agent.with_header("x-plantail", "off")
}

#[tokio::test]
async fn off_gets_its_signature_though_the_client_has_made_up_an_id() {
    for agent in Rig::start().await.agents_on(Api::Gemini) {
        let mut agent = after_a_call_that_we_sign_for(agent).await;
        agent.push_results("ok");
        let id = "adk-7f3a9c1e-42b8-4d6f-a05e-91c3b7d2e8f4";
        agent.history[1]["parts"][0]["functionCall"]["id"] = id.into();
        agent.history[2]["parts"][0]["functionResponse"]["id"] = id.into();
        agent.turn([Reply::text("Done")]).await;
        assert_eq!(
            agent.last_round().json()["contents"][1]["parts"][0]["thoughtSignature"],
            "kept"
        );
    }
}

#[tokio::test]
async fn off_gets_its_signature_though_it_ends_in_a_prefill() {
    for agent in Rig::start().await.agents_on(Api::Gemini) {
        let mut agent = after_a_call_that_we_sign_for(agent).await;
        agent.push_results("ok");
        agent.history.push(agent.api.assistant("In short,"));
        agent.turn([Reply::text(" it works.")]).await;
        assert_eq!(
            agent.last_round().json()["contents"][1]["parts"][0]["thoughtSignature"],
            "kept"
        );
    }
}

#[tokio::test]
async fn a_background_request_follows_the_last_round() {
    let rig = Rig::start().await;
    for memory in [Memory::PreviousResponse, Memory::Conversation] {
        for agent in rig.agents_on(Api::Responses) {
            let mut agent = agent.remembering(memory);
            agent.say("Go", [plan(&["a"]), plan(&["a", "b"]).and_work()]).await;
            agent.set("background", true);
            for _ in 0..2 {
                agent.go_on([work()]).await;
                assert_eq!(agent.last_round().tool_names(), ["shell"]);
            }
            agent.set("background", false);
            agent.go_on([Reply::text("Done")]).await;
            assert_eq!(rig.upstream.refusals(), [""; 0]);
            agent.assert_ends_with(&["a", "b"]);
        }
    }
}

#[tokio::test]
async fn our_call_stays_hidden_in_a_thread_that_has_the_tool() {
    for agent in Rig::start().await.agents_on(Api::Messages) {
        let mut agent = agent.remembering(Memory::Thread);
        agent.say("Go", [work()]).await;
        agent.headers.push(("x-plantail".into(), "off".into()));
        assert_eq!(agent.go_on([plan(&["a"]), work()]).await.call_names(), ["shell"]);
    }
}
