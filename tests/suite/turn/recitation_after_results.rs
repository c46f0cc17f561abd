//! On Messages the plan is recited after the results, where the model does not take it for a tool's output.

use crate::support::*;

/// The types of the blocks of the last message, and whether the recitation is inside its first.
fn last_message(agent: &Agent) -> (Vec<String>, bool) {
    let request = agent.last_round().json();
    let blocks = elements(&elements(&request["messages"]).last().unwrap()["content"]);
    let types = blocks.iter().map(|block| string(&block["type"]).to_owned()).collect();
    (types, blocks[0].to_string().contains("plan-status"))
}

fn after() -> (Vec<String>, bool) {
    (vec!["tool_result".into(), "text".into()], false)
}

fn inside() -> (Vec<String>, bool) {
    (vec!["tool_result".into()], true)
}

async fn agents() -> impl Iterator<Item = Agent> {
    let rig = Rig::start().await;
    rig.agents_on(Api::Messages)
        .chain(rig.agents_on(Api::Messages).map(|agent| agent.remembering(Memory::Thread)))
}

#[tokio::test]
async fn it_is_a_text_block_of_the_same_message() {
    for mut agent in Rig::start().await.agents_on(Api::Messages) {
        agent.say("Go", [plan(&["A"]), work()]).await;
        for _ in 0..2 {
            agent.go_on([work().reasoning("Hmm")]).await;
            assert_eq!(last_message(&agent), after());
            agent.assert_ends_with(&["A"]);
        }
        agent.assert_append_only();
    }
}

#[tokio::test]
async fn after_an_empty_reply_it_goes_inside_the_result_for_good() {
    for mut agent in agents().await {
        agent.say("Go", [plan(&["A"]), work().reasoning("First")]).await;
        let answer = agent.go_on([Reply::empty(), work().reasoning("Second")]).await;
        assert_eq!((answer.call_names(), last_message(&agent)), (vec!["shell"], inside()));

        agent.rounds.remove(agent.rounds.len() - 2);
        agent.rig.proxy.restart().await;
        agent.go_on([work()]).await;
        assert_eq!(last_message(&agent), inside());
        if agent.memory == Memory::Replay {
            agent.assert_append_only();
        }
        assert_eq!(agent.rig.upstream.refusals(), [""; 0]);
    }
}

#[tokio::test]
async fn a_reply_of_only_reasoning_keeps_the_context_that_it_is_signed_with() {
    for mut agent in Rig::start().await.agents_on(Api::Messages) {
        agent.say("Go", [plan(&["A"]), work()]).await;
        agent.go_on([Reply::empty().reasoning("Nothing to do"), work().reasoning("Ah")]).await;
        agent.go_on([work()]).await;
        assert_eq!(last_message(&agent), inside());
        assert_eq!(agent.rig.upstream.refusals(), [""; 0]);
    }
}

#[tokio::test]
async fn a_second_empty_reply_is_the_models_own() {
    for mut agent in agents().await {
        agent.say("Go", [plan(&["A"]), work()]).await;
        assert_eq!(agent.go_on([Reply::empty(), Reply::empty()]).await.text, "");
    }
}

#[tokio::test]
async fn nothing_follows_the_results_while_a_call_of_the_servers_is_open() {
    let mut agent = Rig::start().await.agent(Api::Messages, false);
    agent.say("Go", [plan(&["A"]), work()]).await;
    let search =
        json!({"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}});
    let found =
        json!({"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []});
    for (hosted, expected) in [(vec![search.clone()], inside()), (vec![search, found], after())] {
        let reply = agent.edited(work(), |reply| {
            _ = reply["content"].as_array_mut().unwrap().splice(..0, hosted.clone())
        });
        agent.go_on([reply]).await;
        agent.go_on([work()]).await;
        assert_eq!(last_message(&agent), expected);
    }
}
