//! No agent can damage a plan that it was handed, and every agent can tick it.

use super::{client_tools::*, *};

const PLAN: &str = "- [ ] Back up the database\n- [ ] Drop the old table\n- [ ] Docs\n";

async fn note_of(agent: &Agent, at: usize) -> Value {
    agent.stored().await["todos"][at]["note"].clone()
}

#[tokio::test]
async fn a_clients_own_steps_and_ids_touch_nothing_that_it_was_handed() {
    let rig = Rig::start().await;
    for (shape, api) in SHAPES.into_iter().zip(APIS.into_iter().cycle()) {
        let person = written_by_a_person(&rig, api, true, PLAN).await;
        let mut client = Client::join(&person, shape).await;
        client.set("Explore the repo", "completed").await;
        client.set("back up the database.", "completed").await;
        let mut plan = person.stored_plan().await;
        plan.retain(|item| item != "☑ Explore the repo");
        assert_eq!(
            (plan.len() + 1, &*plan),
            (
                person.stored_plan().await.len(),
                &["☑ Back up the database", "Drop the old table", "Docs"].map(String::from)[..]
            )
        );

        client.add("Docs").await;
        client.clear().await;
        Client::join(&person, shape).await.add("Read the logs").await;
        let plan = person.stored_plan().await;
        assert!(
            ["Drop the old table", "Docs", "Read the logs"]
                .iter()
                .all(|item| plan.contains(&item.to_string())),
            "{shape:?}: {plan:?}"
        );
    }
}

#[tokio::test]
async fn our_tool_stands_beside_the_clients_under_a_name_that_is_free() {
    let rig = Rig::start().await;
    for like in rig.agents() {
        for shape in [Shape::Tasks, Shape::Namesake] {
            let person = written_by_a_person(&rig, like.api, like.streams, PLAN).await;
            let mut client = Client::join(&person, shape).await;
            let ours = client.our_tool().unwrap();
            let recitation = client.agent.last_recitation();
            assert!(
                recitation.contains(&format!("Tick these by id, with {ours}. "))
                    && recitation.contains("Docs [id: 3]")
            );

            let tick = Reply::call(
                ours,
                json!({"merge": true, "todos": [{"id": "3", "status": "completed"}]}),
            );
            let answer = client.agent.go_on([tick.clone().reasoning("Hmm"), tick.and_work()]).await;
            assert!(answer.call_names() == ["shell"] && !answer.http.text().contains("plan_write"));
            client.add("A step of its own").await;
            assert_eq!(person.stored_plan().await[2..], ["☑ Docs", "A step of its own"]);
            client.agent.assert_append_only();
            assert_eq!(rig.upstream.refusals(), [""; 0]);
        }
    }
}

#[tokio::test]
async fn without_our_tool_only_the_clients_own_ids_are_recited_and_a_later_item_is_ticked_by_its_text()
 {
    let like = Rig::start().await.agent(Api::Messages, true).named("job");
    let mut client = Client::join(&like, Shape::Tasks).await;
    client.add("Schema").await;
    edit(&client.agent, |todos| {
        *todos = vec![
            json!({"id": "1", "content": "Tell finance"}),
            json!({"id": "7", "content": "Schema"}),
        ]
    })
    .await;
    client.set("Schema", "in_progress").await;
    let recitation = client.agent.last_recitation();
    assert!(
        recitation.contains("▶ Schema [id: 1]\n") && recitation.contains("☐ Tell finance\n"),
        "{recitation}"
    );

    client.set("Tell finance", "completed").await;
    assert_eq!(client.agent.stored_plan().await, ["☑ Tell finance", "▶ Schema"]);
    assert_eq!(client.our_tool(), None);
}

#[tokio::test]
async fn a_list_that_is_out_of_date_undoes_nothing() {
    let rig = Rig::start().await;
    for shape in SHAPES {
        let mut client = Client::join(&rig.agent(Api::Chat, false).named("job"), shape).await;
        for text in ["Copy", "Drop the table", "Announce", "Tidy"] {
            client.add(text).await;
        }
        edit(&client.agent, |todos| {
            (todos[1]["status"], todos[1]["note"]) = ("blocked".into(), "not before Friday".into());
            todos[2]["status"] = "completed".into();
            todos.pop();
            todos.swap(0, 2);
        })
        .await;
        client.set("Copy", "completed").await;
        client.set("Drop the table", "in_progress").await;
        edit(&client.agent, |todos| todos[1]["status"] = "blocked".into()).await;
        client.set("Drop the table", "pending").await;
        assert_eq!(
            client.agent.stored_plan().await,
            ["☑ Announce", "blocked Drop the table", "☑ Copy"],
            "{shape:?}"
        );
        assert_eq!(note_of(&client.agent, 1).await, "not before Friday");
    }
}

#[tokio::test]
async fn a_list_that_is_repeated_or_reordered_undoes_nothing() {
    let rig = Rig::start().await;
    for shape in [Shape::List, Shape::Namesake, Shape::Markdown] {
        let person = written_by_a_person(&rig, Api::Chat, false, PLAN).await;
        let mut client = Client::join(&person, shape).await;
        client.add("Back up the database").await;
        client.set("Drop the old table", "in_progress").await;
        client.set("Docs", "completed").await;
        edit(&person, |todos| {
            (todos[0]["status"], todos[1]["status"]) = ("cancelled".into(), "blocked".into());
            todos[2]["status"] = "pending".into();
        })
        .await;
        client.agent.go_on([work()]).await;
        let edited = person.stored_plan().await;
        client.list.reverse();
        client.set("Docs", "completed").await;
        assert_eq!(person.stored_plan().await, edited, "{shape:?}");
        // The same list again is the only way to tick an item once more.
        client.set("Docs", "completed").await;
        assert_eq!(person.stored_plan().await, [&edited[0], &edited[1], "☑ Docs"], "{shape:?}");
    }
}

#[tokio::test]
async fn clearing_a_list_takes_neither_a_deleted_tasks_tick_nor_another_agents_block() {
    let rig = Rig::start().await;
    let mut client = Client::join(&rig.agent(Api::Chat, false).named("job"), Shape::Tasks).await;
    client.set("Schema", "completed").await;
    client.clear().await;
    assert_eq!(client.agent.stored_plan().await, ["☑ Schema"]);

    let mut client = Client::join(&rig.agent(Api::Chat, false).named("job"), Shape::List).await;
    client.add("Schema").await;
    client.agent.afresh(Api::Chat).say("Help", [set(&[("Schema", "blocked")]).and_work()]).await;
    client.agent.go_on([work()]).await;
    client.clear().await;
    assert_eq!(client.agent.stored_plan().await, ["blocked Schema"]);
}

#[tokio::test]
async fn a_tick_keeps_the_note_that_another_agent_wrote_meanwhile() {
    let mut closer = written_by_a_person(&Rig::start().await, Api::Chat, true, PLAN).await;
    let mut other = closer.afresh(Api::Chat);
    closer.say("A", [work()]).await;
    let (live, gate) = closer.stall(set(&[("Docs", "completed")]).and_work()).await;
    let begin = json!({"merge": true, "todos": [{"id": "3", "status": "in_progress", "note": "see the wiki"}]});
    other.say("B", [write(begin).and_work()]).await;
    gate.release();
    closer.finish(live).await;
    assert_eq!(closer.stored_plan().await[2], "☑ Docs");
    assert_eq!(note_of(&closer, 2).await, "see the wiki");
}

#[tokio::test]
async fn a_note_that_is_written_while_a_call_waits_does_not_keep_its_denied_tick() {
    let person = written_by_a_person(&Rig::start().await, Api::Chat, false, PLAN).await;
    let mut agent = Client::join(&person, Shape::List).await.agent;
    agent
        .go_on([Reply::call(
            "TodoWrite",
            json!({"todos": [{"content": "Docs", "status": "completed"}]}),
        )])
        .await;
    edit(&person, |todos| todos[2]["note"] = "the API too".into()).await;
    agent.push_results("Permission denied");
    agent.turn([work()]).await;
    assert_eq!(person.stored_plan().await[2], "Docs");
    assert_eq!(note_of(&person, 2).await, "the API too");
}

#[tokio::test]
async fn a_call_that_was_denied_changes_nothing_and_an_echo_is_no_denial() {
    let like = Rig::start().await.agent(Api::Chat, false);
    for shape in SHAPES {
        let mut client = Client::join(&like, shape).await;
        let text = "Invalidate rejected tokens";
        for result in [
            "The user rejected permission for this call.",
            "Error: no",
            r#"{"success": false}"#,
            "[Operation Cancelled] Reason: User did not allow tool call",
            "[Request interrupted by user]",
            "ValidationError: status",
            "<tool_use_error>No</tool_use_error>",
        ] {
            client.try_to_set(text, "completed", result).await;
            assert_eq!(client.agent.stored_plan().await, [text], "{shape:?}: {result}");
        }
        client.try_to_set(text, "completed", &format!("{text}: completed")).await;
        assert_eq!(client.agent.stored_plan().await, [format!("☑ {text}")]);
    }
}

#[tokio::test]
async fn an_echo_in_json_is_no_denial_however_it_is_escaped() {
    let mut client = Client::join(&Rig::start().await.agent(Api::Chat, false), Shape::List).await;
    let text = r#"Handle "not found" in the café"#;
    client
        .try_to_set(text, "completed", r#"[{"content": "Handle \"not found\" in the caf\u00e9"}]"#)
        .await;
    assert_eq!(client.agent.stored_plan().await, [format!("☑ {text}")]);
}

#[tokio::test]
async fn our_own_tool_cannot_drop_reword_or_renumber_anothers_work() {
    let mut first = Rig::start().await.agent(Api::Chat, false).named("job");
    first.say("Plan it", [plan(&["☑ Schema", "Backfill", "Docs"]).and_work()]).await;
    let mut second = first.afresh(Api::Chat);
    second.say("Go on", [plan(&["Read the models"]), work()]).await;
    assert!(
        second
            .last_result()
            .contains(r#"handed can only be completed or cancelled: "Backfill", "Docs""#)
    );

    let renumbered =
        json!({"merge": true, "todos": [{"id": "2", "content": "Explore", "status": "completed"}]});
    second.go_on([write(renumbered), set(&[("Docs", "cancelled")]), plan(&[]).and_work()]).await;
    assert_eq!(second.stored_plan().await, ["☑ Schema", "Backfill", "cancelled Docs"]);
}

#[tokio::test]
async fn a_models_note_stands_beside_a_persons() {
    let rig = Rig::start().await;
    let mut agent = written_by_a_person(&rig, Api::Chat, false, PLAN).await;
    edit(&agent, |todos| todos[1]["note"] = "not before Friday".into()).await;
    for (note, expected) in [
        ("asked ops", "not before Friday | agent: asked ops"),
        ("not before Friday | agent: ops agree", "not before Friday | agent: ops agree"),
        ("", "not before Friday"),
    ] {
        agent
            .say(
                "Go on",
                [write(json!({"merge": true, "todos": [{"id": "2", "note": note}]})), work()],
            )
            .await;
        assert_eq!(note_of(&agent, 1).await, expected);
    }
}

#[tokio::test]
async fn a_persons_move_is_told_and_kept_where_the_recitation_has_no_room_for_it() {
    let steps: Vec<_> = (0..30)
        .map(|at| format!("Port module {at} of the billing service to the new ledger"))
        .collect();
    let steps: Vec<_> = steps.iter().map(String::as_str).collect();
    let mut agent = Rig::start().await.agent(Api::Chat, false);
    agent.say("Go", [plan(&steps).and_work()]).await;
    edit(&agent, |todos| todos.swap(27, 28)).await;
    agent.go_on([work()]).await;
    assert!(
        agent.last_recitation().contains("Moved: \"Port module 2"),
        "{}",
        agent.last_recitation()
    );
    agent.go_on([plan(&steps).and_work()]).await;
    assert_eq!(agent.stored_plan().await[27..29], [steps[28], steps[27]]);
}

#[tokio::test]
async fn a_persons_moves_are_all_told_although_other_edits_follow_them() {
    let mut agent = Rig::start().await.agent(Api::Chat, false);
    agent.say("Go", [plan(&["A", "B", "C", "D", "E"]).and_work()]).await;
    edit(&agent, |todos| todos.rotate_right(1)).await;
    edit(&agent, |todos| todos[1..].rotate_left(1)).await;
    edit(&agent, |todos| todos[2]["note"] = "Carefully".into()).await;
    agent.go_on([work()]).await;
    let told = agent.last_recitation();
    assert!(told.contains("Moved: \"E\", to the top\nMoved: \"A\", to after \"D\""), "{told}");
    agent.go_on([work()]).await;
    assert!(!agent.last_recitation().contains("Moved"));
}

#[tokio::test]
async fn a_newcomer_is_told_that_an_item_is_in_hand_and_takes_it_by_insisting() {
    let rig = Rig::start().await;
    let start = || set(&[("Docs", "in_progress")]);
    let mut holder = written_by_a_person(&rig, Api::Chat, false, PLAN).await;
    holder.say("A", [start().and_work()]).await;
    let mut newcomer = holder.afresh(Api::Chat);
    newcomer.say("B", [start(), work()]).await;
    assert!(newcomer.last_result().contains("To take over, start it again: \"Docs\""));
    holder.clone().go_on([work()]).await;
    // The holder has been heard from since, so it is no earlier run of the newcomer's.
    newcomer.go_on([start(), work()]).await;
    assert!(newcomer.last_result().contains("work on something else"));

    let mut client = Client::join(&holder, Shape::List).await;
    client.set("Docs", "in_progress").await;
    assert!(
        client.agent.last_recitation().contains("(begun in another conversation, minutes ago)")
    );
    client.set("Docs", "in_progress").await;
    assert!(!client.agent.last_recitation().contains("taken"));
    holder.go_on([work()]).await;
    assert!(holder.last_recitation().contains("Docs [id: 3] (taken by another agent)"));
}

#[tokio::test]
async fn an_unblocked_item_goes_back_to_its_holder() {
    let rig = Rig::start().await;
    for status in ["pending", "in_progress"] {
        let mut holder = written_by_a_person(&rig, Api::Chat, false, PLAN).await;
        let mut other = holder.afresh(Api::Chat);
        other.say("B", [work()]).await;
        holder
            .say("A", [set(&[("Docs", "in_progress")]), set(&[("Docs", "blocked")]).and_work()])
            .await;
        edit(&holder, |todos| todos[2]["status"] = status.into()).await;
        other.go_on([set(&[("Docs", "in_progress")]), work()]).await;
        assert!(
            other.last_result().contains("Kept as taken by another agent"),
            "{}",
            other.last_result()
        );
        holder.go_on([work()]).await;
        assert!(!holder.last_recitation().contains("taken"));
    }
}

#[tokio::test]
async fn a_conversation_without_a_name_loses_no_tick_to_one_that_joins_it() {
    let mut first = Rig::start().await.agent(Api::Chat, false);
    first.say("Plan it", [plan(&["A", "B"]).and_work()]).await;
    let mut second = first.afresh(Api::Chat).named(&first.session);
    second.say("Help", [work()]).await;
    first.go_on([set(&[("A", "completed")]).and_work()]).await;
    second.go_on([set(&[("B", "completed")]).and_work()]).await;
    first.go_on([work()]).await;
    assert_eq!(first.stored_plan().await, ["☑ A", "☑ B"]);
}

#[tokio::test]
async fn an_agent_without_tools_can_tick_what_one_with_tools_has_left() {
    let mut first = Rig::start().await.agent(Api::Chat, false).named("job");
    first.say("Plan it", [plan(&["A"]).and_work()]).await;
    let mut second = first.afresh(Api::Chat);
    second.tools.clear();
    second.say("Go on", [set(&[("A", "completed")]), Reply::text("Done")]).await;
    assert_eq!(
        (second.last_round().tool_names(), first.stored_plan().await),
        (vec![TOOL.into()], vec!["☑ A".into()])
    );
}

#[tokio::test]
async fn the_keeper_sends_two_agents_to_different_steps() {
    let rig = Rig::configured("keeper = 'proxy'").await;
    let person = written_by_a_person(&rig, Api::Chat, false, PLAN).await;
    for step in ["Back up the database", "Drop the old table"] {
        let mut agent = person.afresh(Api::Chat);
        agent
            .say(
                &format!("Work on it, number {}", step.len()),
                [Reply::text(r#"{"steps": []}"#), work()],
            )
            .await;
        assert!(
            agent.last_recitation().contains(&format!("step: {step}")),
            "{}",
            agent.last_recitation()
        );
    }
}
