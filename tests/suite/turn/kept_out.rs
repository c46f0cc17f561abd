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
