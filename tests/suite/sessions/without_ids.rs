//! APIs on which calls come back without ids, so that a reply is known by its history or by its signature.

use super::*;

fn run(command: &str) -> Reply {
    Reply::call("shell", json!({"command": command}))
}

fn agents(rig: &Rig) -> impl Iterator<Item = Agent> {
    rig.agents().filter(|agent| !APIS_WITH_IDS.contains(&agent.api))
}

#[tokio::test]
async fn a_retry_a_fork_and_a_cut_each_see_the_plan_as_it_stood() {
    for mut agent in agents(&Rig::start().await) {
        agent.say("Build it", [plan(&["A", "B"]), run("one")]).await;
        agent.go_on([run("two")]).await;
        let (mut retry, mut fork) = (agent.clone(), agent.clone());
        agent.go_on([plan(&["☑ A", "B"]), run("three")]).await;
        retry.go_on([run("four")]).await;
        retry.assert_ends_with(&["A", "B"]);
        fork.say("Try another way", [plan(&["X"]), run("three")]).await;

        agent.go_on([run("five")]).await;
        agent.assert_ends_with(&["B"]);
        fork.go_on([run("six")]).await;
        fork.assert_ends_with(&["X"]);
        agent.cut_history();
        agent.turn([run("seven")]).await;
        agent.assert_ends_with(&["B"]);
        assert_eq!(recitations(agent.last_round()).len(), 1);
    }
}

#[tokio::test]
async fn two_conversations_that_read_the_same_get_neither_plan() {
    for mut first in agents(&Rig::start().await) {
        let mut second = first.clone();
        first.say("Build it", [plan(&["A"]), run("one")]).await;
        second.say("Build it", [plan(&["B"]), run("one")]).await;
        first.go_on([run("two")]).await;
        assert_ne!(open_items(first.last_round()), ["B"]);
    }
}

#[tokio::test]
async fn a_signature_tells_them_apart_whatever_else_the_client_changes() {
    for mut first in Rig::start().await.agents_on(Api::Gemini) {
        let mut second = first.clone();
        first.say("Build it", [plan(&["A"]), work().reasoning("Hmm")]).await;
        second.say("Build it", [plan(&["B"]), work().reasoning("Hmm")]).await;
        first.history[0] = first.api.user("A task that changed on resume");
        first.history =
            serde_json::from_str(&json!(first.history).to_string().replace('/', "_")).unwrap();
        first.go_on([work()]).await;
        first.assert_ends_with(&["A"]);
        assert_eq!(recognised_by(&first).await, "call_id");
    }
}

#[tokio::test]
async fn ids_that_the_client_makes_up_change_nothing() {
    let mut agent = Rig::start().await.agent(Api::Gemini, true);
    agent.say("Build it", [plan(&["A"]), run("one")]).await;
    for command in ["two", "three"] {
        let id = format!("shell_{:x}", rand::random::<u64>());
        agent.history.last_mut().unwrap()["parts"][0]["functionCall"]["id"] = id.as_str().into();
        agent.push_results("ok");
        agent.history.last_mut().unwrap()["parts"][0]["functionResponse"]["id"] = id.into();
        agent.turn([plan(&["A", command]).and_call("shell", json!({"command": command}))]).await;
    }
    agent.assert_ends_with(&["A", "two"]);
    agent.assert_append_only();
}
