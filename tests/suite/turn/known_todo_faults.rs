//! Faults that others have shipped in a todo tool. Each test names where it was seen.

use crate::support::*;

/// Headroom 809, opencode 41359.
#[tokio::test]
async fn a_finished_plan_keeps_the_tools_and_is_not_recited() {
    for mut agent in Rig::start().await.agents() {
        agent.say("Go", [plan(&["a"]).and_work()]).await;
        agent.go_on([plan(&["☑ a"]), Reply::text("Done")]).await;
        let earlier = recitations(agent.last_round());
        agent.say("Thanks", [Reply::text("Welcome")]).await;
        assert_eq!(recitations(agent.last_round()), earlier);
        assert_eq!(agent.last_round().last_text(), "Thanks");
        agent.assert_append_only();
    }
}

/// Claude Code 56415.
#[tokio::test]
async fn the_round_after_a_write_has_one_copy_of_the_list() {
    let checklist = "☑ Read the spec\n▶ Write the parser\n☐ Add tests\n(1/3 completed, 1 in progress, 1 pending)";
    let items = ["☑ Read the spec", "▶ Write the parser", "Add tests"];
    let rig = Rig::start().await;
    for mut agent in rig.agents() {
        agent.say("Go", [plan(&items), Reply::text("hi")]).await;
        assert_eq!(
            (agent.last_round().last_text(), recitations(agent.last_round())),
            (checklist.into(), vec![])
        );
    }
    for mut agent in rig.agents() {
        agent.say("Go", [work().and_plan(&items)]).await;
        agent.go_on([Reply::text("hi")]).await;
        assert_eq!(
            (agent.last_round().last_text(), recitations(agent.last_round())),
            (checklist.into(), vec![])
        );
    }
}

/// kilocode 10421, Hermes 89574, deepagents 338, Gemini CLI 22499.
#[tokio::test]
async fn writes_that_others_refuse_are_accepted() {
    let cases = [
        (write(json!({"todos": todos(&["a", "b"])["todos"].to_string()})), ["a", "b"]),
        (write(json!({"todos": [{"content": "a"}, {"content": "b"}]})), ["a", "b"]),
        (plan(&["a"]).and_plan(&["☑ a", "b"]), ["☑ a", "b"]),
        (plan(&["▶ a", "▶ b"]), ["▶ a", "▶ b"]),
    ];
    let rig = Rig::start().await;
    for (reply, stored) in cases {
        for mut agent in rig.agents() {
            agent.say("Go", [reply.clone(), Reply::text("hi")]).await;
            assert!(our_results(agent.last_round()).iter().all(|result| !result.contains("Error")));
            assert_eq!(agent.stored_plan().await, stored);
        }
    }
}

/// Claude Code 2250.
#[tokio::test]
async fn dropped_items_are_named_and_an_empty_call_changes_nothing() {
    for mut agent in Rig::start().await.agents() {
        let only_b = write(json!({"todos": [{"content": "b"}]}));
        agent
            .say("Go", [plan(&["a", "b", "c"]), only_b, write(json!({})), Reply::text("hi")])
            .await;
        let results = our_results(agent.last_round());
        assert!(results[1].contains(r#"open items dropped: "a", "c""#), "{}", results[1]);
        assert!(results[2].starts_with("Error: `todos` is missing"), "{}", results[2]);
        agent.assert_ends_with(&["b"]);
        assert_eq!(agent.stored_plan().await, ["b"]);
    }
}

/// oh-my-pi 7803.
#[tokio::test]
async fn a_question_ends_the_turn_although_items_are_open() {
    for mut agent in Rig::start().await.agents() {
        agent.say("Go", [plan(&["▶ a", "b"]).and_work()]).await;
        let answer = agent.go_on([Reply::text("Which database do you use?")]).await;
        assert_eq!((&*answer.text, answer.finish), ("Which database do you use?", Finish::Stop));
        assert_eq!(agent.rounds.len(), 2);
    }
}

/// rpiv-mono 123.
#[tokio::test]
async fn a_sub_agent_under_its_parents_header_has_a_plan_of_its_own() {
    let task = "Find every caller of the old parser and list the files that they are in";
    for parent in Rig::start().await.agents() {
        let mut parent = parent.with_header("x-plantail-session", "shared");
        parent.tools.push(parent.api.tool("delegate"));
        parent
            .say("Go", [plan(&["▶ Survey", "Port"]).and_call("delegate", json!({"task": task}))])
            .await;

        let mut child = parent.afresh(parent.api);
        child.say(task, [plan(&["Search"]), Reply::text("Three files")]).await;
        assert!(open_items(&child.rounds[0]).is_empty());
        assert_eq!(child.stored_plan().await, ["Search"]);
        assert_eq!(parent.stored_plan().await, ["▶ Survey", "Port"]);

        parent.go_on([Reply::text("Done")]).await;
        parent.assert_ends_with(&["Survey", "Port"]);
        parent.assert_append_only();
    }
}
