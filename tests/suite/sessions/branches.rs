//! The turn tree: ids, histories, retries, rewinds and forks.

use super::*;

#[tokio::test]
async fn a_retry_a_rewind_and_a_fork_each_see_the_plan_as_it_stood() {
    for mut agent in Rig::start().await.agents_with_ids() {
        agent.say("Build it", [plan(&["A", "B", "C"]).and_work()]).await;
        agent.go_on([work()]).await;
        agent.push_results("ok");
        let (mut retry, mut fork) = (agent.clone(), agent.clone());
        agent.turn([plan(&["☑ A", "B", "C"]).and_work()]).await;

        retry.turn([work()]).await;
        retry.assert_ends_with(&["A", "B", "C"]);
        fork.say("Try another way", [plan(&["X"]).and_work()]).await;
        assert_eq!(agent.stored_plan().await, ["X"], "the most recently active branch is current");

        agent.go_on([work()]).await;
        agent.assert_ends_with(&["B", "C"]);
        assert_eq!(agent.stored_plan().await, ["☑ A", "B", "C"]);
        fork.go_on([work()]).await;
        fork.assert_ends_with(&["X"]);
        assert_eq!(
            (&fork.session, recognised_by(&fork).await.as_str()),
            (&agent.session, "call_id")
        );
        agent.assert_append_only();
    }
}

#[tokio::test]
async fn recurring_ids_are_told_apart_by_history() {
    let counted = || work().call_id("call_0");
    for mut first in Rig::start().await.agents() {
        let mut second = first.afresh(first.api);
        first.say("Fix the parser", [plan(&["Parser"]), counted()]).await;
        second.say("Fix the lexer", [plan(&["Lexer"]), counted()]).await;
        first.rig.upstream.set_strict(false);
        for _ in 0..3 {
            first.go_on([counted()]).await;
            second.go_on([counted()]).await;
            first.assert_ends_with(&["Parser"]);
            second.assert_ends_with(&["Lexer"]);
        }
        first.assert_append_only();
    }
}

#[tokio::test]
async fn twins_get_a_new_session_and_never_each_others_plan() {
    let mut first = Rig::start().await.agent(Api::Chat, true);
    let mut second = first.afresh(Api::Chat);
    first.say("Hello", [plan(&["Mine"]), Reply::text("Done.")]).await;
    second.say("Hello", [plan(&["Theirs"]), Reply::text("Done.")]).await;
    let before = [first.session.clone(), second.session.clone()];

    first.say("Go on", [Reply::text("Fine.")]).await;
    first.assert_ends_with(&[]);
    assert!(!before.contains(&first.session));
    assert_eq!(recognised_by(&first).await, "tie");
}

#[tokio::test]
async fn the_system_prompt_the_task_and_old_results_may_change() {
    for mut agent in Rig::start().await.agents_with_ids() {
        agent.rig.upstream.set_strict(false);
        agent.say("Build it", [plan(&["A"]), work()]).await;
        agent.go_on([work()]).await;
        agent.system = "Another prompt, with today's date.".into();
        agent.history[0] = agent.api.user("Boilerplate that changed on resume. Build it");
        agent.go_on([work()]).await;
        agent.assert_ends_with(&["A"]);
        assert_eq!(our_results(agent.last_round()).len(), 1);
    }
}

#[tokio::test]
async fn a_long_text_reply_is_enough_and_a_short_one_is_not() {
    let long = "The parser drops the last token whenever its input ends without a newline.";
    for (reply, expected) in [(long, &["A"][..]), ("It drops a token.", &[])] {
        let mut agent = Rig::start().await.agent(Api::Chat, false);
        agent.tools.clear();
        agent.say("Why does it fail?", [plan(&["A"]), Reply::text(reply)]).await;
        agent.history.remove(0);
        agent.say("Go on", [Reply::text("Fine.")]).await;
        agent.assert_ends_with(expected);
    }
}

#[tokio::test]
async fn calls_that_are_flattened_into_text_are_recognised() {
    let mut agent = Rig::start().await.agent(Api::Chat, false);
    agent.say("Build it", [plan(&["A"]), work()]).await;
    for _ in 0..2 {
        let id = agent.waiting.remove(0).id;
        agent.history.pop();
        agent.history.push(
            Api::Chat.assistant(&format!("Calling tools:\n[{{'id': '{id}', 'name': 'shell'}}]")),
        );
        agent.say("Observation: ok", [work()]).await;
        agent.assert_ends_with(&["A"]);
    }
    agent.assert_append_only();
}

#[tokio::test]
async fn another_tenant_with_the_same_history_or_name_gets_nothing() {
    for agent in Rig::start().await.agents() {
        for mut agent in [agent.clone(), agent.named("shared")] {
            agent.say("Build it", [plan(&["Secret"]).and_work()]).await;
            let mut other = agent.clone();
            other.key = "another-key".into();
            other.prefix = format!("/s/{}", agent.session);
            for prefix in [String::new(), agent.prefix.clone(), other.prefix.clone()] {
                let mut other = other.clone();
                other.prefix = prefix;
                other.go_on([Reply::text("Done")]).await;
                assert!(!String::from_utf8_lossy(&other.last_round().body).contains("Secret"));
                assert_ne!(other.session, agent.session);
            }
        }
    }
}

#[tokio::test]
async fn a_client_may_add_lines_to_a_text_reply() {
    let mut agent = Rig::start().await.agent(Api::Chat, false);
    agent = agent.without_tools();
    let step =
        || Reply::text("Thought: I should read the notes in this folder first.\n<code>\nread()\n");
    agent.say("Build it", [plan(&["A"]), step()]).await;
    for _ in 0..3 {
        let reply = &mut agent.history.last_mut().unwrap()["content"];
        *reply = format!("{}</code>\nCalling tools:\n[{{'id': 'call_1'}}]", string(reply)).into();
        agent.say("Observation: ok", [step()]).await;
        agent.assert_ends_with(&["A"]);
    }
    agent.assert_append_only();
}
