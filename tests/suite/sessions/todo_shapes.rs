//! A client's own todo tool that no profile knows.

use super::*;

fn object(members: Value) -> Value {
    json!({"type": "object", "properties": members})
}

fn list_of(members: Value) -> Value {
    json!({"type": "array", "items": object(members)})
}

fn tracker() -> Value {
    object(
        json!({"command": {"enum": ["view", "plan"]}, "task_list": list_of(json!({"title": {}, "notes": {}, "status": {}}))}),
    )
}

fn tracked() -> Value {
    let items = json!([{"title": "A", "status": "done"}, {"title": "B", "status": "in_progress"}, {"title": "C", "status": "todo"}]);
    json!({"command": "plan", "task_list": items})
}

#[tokio::test]
async fn it_is_known_by_its_name_or_its_description_and_mirrored() {
    let rig = Rig::start().await;
    let mut referring = object(
        json!({"items": {"anyOf": [{"type": "null"}, {"items": {"$ref": "#/$defs/Step"}}]}}),
    );
    referring["$defs"] = json!({"Step": object(json!({"text": {}, "state": {}}))});
    let stated = json!([{"text": "A", "state": "complete"}, {"text": "B", "state": "in-progress"}, {"text": "C", "state": "not-started"}]);
    let ticked = json!([{"label": "A", "done": true}, {"label": "B", "done": false}, {"label": "C", "done": false}]);
    for (name, description, schema, arguments) in [
        ("task_tracker", "", tracker(), tracked()),
        (
            "manageTodoList",
            "Break the user's request into steps.",
            referring,
            json!({"items": stated}),
        ),
        (
            "scratch",
            "Keep your own task list for this job. The user's calendar is elsewhere.",
            object(json!({"rows": list_of(json!({"label": {}, "done": {}}))})),
            json!({"rows": ticked}),
        ),
    ] {
        for mut agent in rig.streaming_agents() {
            agent.tools.push(agent.api.tool_with(name, description, schema.clone()));
            agent.say("Build it", [Reply::call(name, arguments.clone())]).await;
            assert_eq!(agent.last_round().tool_names(), ["shell", name]);
            agent.go_on([work()]).await;
            compact(&mut agent, SUMMARY).await;
            agent.turn([work()]).await;
            agent.assert_ends_with(&["B", "C"]);
        }
    }
}

#[tokio::test]
async fn a_command_that_only_shows_the_list_and_a_call_that_failed_change_nothing() {
    for mut agent in Rig::start().await.streaming_agents() {
        agent.tools.push(agent.api.tool_with("task_tracker", "", tracker()));
        agent.say("Build it", [Reply::call("task_tracker", tracked())]).await;
        agent
            .go_on([Reply::call("task_tracker", json!({"command": "view", "task_list": []}))])
            .await;
        agent
            .go_on([work().and_call(
                "task_tracker",
                json!({"command": "plan", "task_list": [{"title": "Wrong"}]}),
            )])
            .await;
        let waiting = std::mem::take(&mut agent.waiting);
        agent.history.extend(
            agent.api.results(&[(&waiting[0].id, "ok"), (&waiting[1].id, "Invalid status")]),
        );
        agent.turn([work()]).await;
        assert_eq!(agent.stored_plan().await, ["☑ A", "▶ B", "C"]);
    }
}

#[tokio::test]
async fn a_tool_for_somebody_elses_list_is_left_alone() {
    let rig = Rig::start().await;
    let items = list_of(json!({"title": {}, "status": {}}));
    for (name, description, schema) in [
        ("update_todos", "Update the user's to-do list.", object(json!({"todos": items}))),
        ("update_tasks", "Sync tasks to Jira.", object(json!({"todos": items}))),
        ("update_tasks", "", object(json!({"todos": items, "project_id": {}}))),
        (
            "set_tasks",
            "",
            object(json!({"todos": list_of(json!({"title": {}, "status": {}, "due_date": {}}))})),
        ),
        ("mcp__things__update_todos", "Replace the list.", object(json!({"todos": items}))),
        ("update_orders", "Use your own judgement.", object(json!({"todos": items}))),
    ] {
        let mut agent = rig.agent(Api::Chat, false);
        agent.tools.push(agent.api.tool_with(name, description, schema));
        agent
            .say(
                "Go",
                [Reply::call(name, json!({"todos": [{"title": "Buy milk", "status": "todo"}]}))],
            )
            .await;
        assert_eq!(agent.last_round().tool_names(), ["shell", name, TOOL], "{description}");
        assert_eq!(agent.stored_plan().await, [""; 0]);
    }
}

#[tokio::test]
async fn with_the_built_in_profiles_off_a_client_is_known_only_by_its_shapes() {
    let rig = Rig::configured("clients.built_in = false").await;
    let mut agent = rig.agent(Api::Chat, false).with_header("x-session-id", "theirs");
    agent.tools.push(agent.api.tool_with("TaskCreate", "", object(json!({"subject": {}}))));
    agent.say("Go", [work()]).await;
    assert_eq!(agent.last_round().tool_names(), ["shell", "TaskCreate", TOOL]);
    assert_eq!(agent.stored().await["name"], Value::Null);
}
