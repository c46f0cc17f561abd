//! A client with a todo tool of its own gets no second one, and its list outlives the context too.

use super::*;

fn declare(agent: &mut Agent, name: &str, parameters: &Value) {
    let properties: serde_json::Map<_, _> =
        parameters.as_object().unwrap().keys().map(|key| (key.clone(), json!({}))).collect();
    agent.tools.push(agent.api.tool_with(
        name,
        "",
        json!({"type": "object", "properties": properties}),
    ));
}

fn list(key: &str, text: &str) -> Value {
    json!({key: [{text: "A", "status": "completed"}, {text: "B", "status": "in_progress"}, {text: "C", "status": "pending"}]})
}

#[tokio::test]
async fn every_known_list_is_relayed_and_survives_a_compaction() {
    let rig = Rig::start().await;
    for (name, arguments) in [
        (TOOL, list("todos", "content")),
        ("todo", list("todos", "content")),
        ("todowrite", list("todos", "content")),
        ("write_todos", list("todos", "content")),
        ("write_todos", list("todos", "description")),
        ("TodoWrite", list("todos", "content")),
        ("update_plan", list("plan", "step")),
    ] {
        for mut agent in rig.streaming_agents() {
            declare(&mut agent, name, &arguments);
            let answer = agent.say("Build it", [Reply::call(name, arguments.clone())]).await;
            assert_eq!(answer.call_names(), [name]);
            assert_eq!(agent.last_round().tool_names(), ["shell", name]);
            assert_eq!(agent.stored_plan().await, ["☑ A", "▶ B", "C"]);
            compact(&mut agent, SUMMARY).await;
            agent.turn([work()]).await;
            agent.assert_ends_with(&["B", "C"]);
        }
    }
}

#[tokio::test]
async fn a_call_that_failed_is_undone_and_a_result_that_shows_the_list_is_not_repeated() {
    for mut agent in Rig::start().await.agents() {
        declare(&mut agent, "todo", &list("todos", "content"));
        agent.say("Build it", [Reply::call("todo", list("todos", "content"))]).await;
        agent.push_results("[x] A\n[>] B\n[ ] C");
        agent.turn([Reply::call("todo", json!({"todos": [{"content": "Wrong"}]}))]).await;
        assert!(recitations(agent.last_round()).is_empty());

        agent.push_results("Invalid todo at index 0");
        agent.turn([work()]).await;
        agent.assert_ends_with(&["B", "C"]);
        assert_eq!(agent.stored_plan().await, ["☑ A", "▶ B", "C"]);
    }
}

#[tokio::test]
async fn tools_that_change_one_item_at_a_time() {
    let rig = Rig::start().await;
    let mut manus = rig.agent(Api::Chat, false);
    declare(
        &mut manus,
        "planning",
        &json!({"command": 0, "steps": 0, "step_index": 0, "step_status": 0}),
    );
    manus
        .say(
            "Build it",
            [Reply::call("planning", json!({"command": "create", "steps": ["A", "B"]}))],
        )
        .await;
    manus
        .go_on([Reply::call(
            "planning",
            json!({"command": "mark_step", "step_index": 0, "step_status": "completed"}),
        )])
        .await;
    manus.go_on([Reply::call("planning", json!({"command": "list"}))]).await;
    manus.assert_ends_with(&["B"]);

    let mut claude = rig.agent(Api::Messages, true);
    declare(&mut claude, "TaskCreate", &json!({"subject": 0}));
    declare(&mut claude, "TaskUpdate", &json!({"taskId": 0, "status": 0}));
    claude.say("Build it", [Reply::call("TaskCreate", json!({"subject": "A"}))]).await;
    claude.push_results("Task #7 created successfully: A");
    claude.turn([Reply::call("TaskCreate", json!({"subject": "B"}))]).await;
    claude.push_results("Task #8 created successfully: B");
    claude.turn([Reply::call("TaskUpdate", json!({"taskId": "7", "status": "completed"}))]).await;
    claude.go_on([work()]).await;
    claude.assert_ends_with(&["B"]);
}

#[tokio::test]
async fn a_session_that_began_with_our_tool_keeps_it_and_mirrors_the_other() {
    let mut agent = Rig::start().await.agent(Api::Chat, true);
    agent.say("Build it", [plan(&["Ours"]).and_work()]).await;
    declare(&mut agent, "TodoWrite", &list("todos", "content"));
    agent.go_on([Reply::call("TodoWrite", list("todos", "content"))]).await;
    agent.go_on([work()]).await;
    assert_eq!(agent.last_round().tool_names(), ["shell", "TodoWrite", TOOL]);
    agent.assert_ends_with(&["B", "C"]);
}

#[tokio::test]
async fn a_tool_that_only_shares_a_name_is_not_taken_for_one() {
    let mut agent = Rig::start().await.agent(Api::Chat, true);
    declare(&mut agent, "todo", &json!({"calendar": 0}));
    agent.say("Build it", [work()]).await;
    assert_eq!(agent.last_round().tool_names(), ["shell", "todo", TOOL]);
}

#[tokio::test]
async fn intercept_runs_the_clients_todo_write_here() {
    for mut agent in Rig::configured("[tool]\nnative = 'intercept'").await.agents() {
        declare(&mut agent, TOOL, &list("todos", "content"));
        assert_eq!(agent.say("Build it", [plan(&["A"]), work()]).await.call_names(), ["shell"]);
        agent.go_on([work()]).await;
        assert_eq!(agent.last_round().tool_names(), ["shell", TOOL]);
        agent.assert_ends_with(&["A"]);
        agent.assert_append_only();
    }
}

#[tokio::test]
async fn a_call_of_a_todo_tool_makes_no_sub_agent_of_the_next_newcomer() {
    let mut first = Rig::start().await.agent(Api::Chat, true).named("job");
    let mut second = first.afresh(Api::Chat);
    declare(&mut first, "TaskCreate", &json!({"subject": 0}));
    first.say("Plan it", [Reply::call("TaskCreate", json!({"subject": "Write the docs"}))]).await;
    second.say("Work the plan", [work()]).await;
    second.assert_ends_with(&["Write the docs"]);
}

#[tokio::test]
async fn qwen_codes_failed_write_is_undone() {
    let mut agent = Rig::start().await.agent(Api::Chat, true);
    declare(&mut agent, TOOL, &list("todos", "content"));
    agent.say("Build it", [plan(&["▶ A", "B"])]).await;
    agent.go_on([plan(&["☑ A", "☑ B"])]).await;
    agent.push_results(
        "Tool output: Failed to modify todos. An error occurred during the operation.",
    );
    agent.turn([work()]).await;
    assert_eq!(agent.stored_plan().await, ["▶ A", "B"]);
}
