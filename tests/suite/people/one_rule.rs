//! A write changes only what its author changed, and a person's edit always arrives.

use super::*;

fn steps(count: usize) -> Vec<String> {
    (0..count)
        .map(|n| format!("Move module number {n} of the service to the new logging interface"))
        .collect()
}

fn refs(texts: &[String]) -> Vec<&str> {
    texts.iter().map(String::as_str).collect()
}

async fn change(agent: &Agent, adjust: impl FnOnce(&mut Vec<Value>)) {
    let mut todos = elements(&agent.stored().await["todos"]).to_vec();
    adjust(&mut todos);
    on_session(agent, "PUT", "").json(json!({"todos": todos})).send().await.ok();
}

#[tokio::test]
async fn an_unseen_edit_stays_and_the_rest_of_the_write_applies() {
    let rig = Rig::with(|launch| launch.flags(&["--guard", "strict"])).await;
    for is_mixed in [false, true] {
        for mut agent in rig.streaming_agents() {
            agent.say("Build it", [plan(&["A", "B", "C"]).and_work()]).await;
            let stale = plan(&["☑ A", "▶ B", "C", "New"]);
            let (live, gate) = agent.stall(if is_mixed { stale.and_work() } else { stale }).await;
            if !is_mixed {
                rig.upstream.push(work());
            }
            edit(&agent, "- [ ] Mine\n- [ ] A\n- [cancelled] B").await;
            gate.release();
            agent.finish(live).await;
            assert_eq!(agent.stored_plan().await, ["Mine", "☑ A", "cancelled B", "New"]);

            agent.go_on([work()]).await;
            agent.assert_ends_with(&["Mine", "New"]);
            agent.assert_append_only();
            let result = agent.last_result();
            assert!(
                result.contains("Kept as the user has just set them: \"Mine\", \"B\"."),
                "{result}"
            );
            assert!(
                result.contains("Kept out, since the user has just removed them: \"C\"."),
                "{result}"
            );
        }
    }
}

#[tokio::test]
async fn an_unseen_edit_survives_every_call_of_one_reply_and_a_clients_own_tool() {
    let rig = Rig::start().await;
    let mut agent = planned(&rig, &["A", "B"]).await;
    let (live, gate) = agent.stall(plan(&["▶ A", "B"]).and_plan(&["☑ A", "B"]).and_work()).await;
    edit(&agent, "- [ ] A\n- [ ] Mine").await;
    gate.release();
    agent.finish(live).await;
    assert_eq!(agent.stored_plan().await, ["☑ A", "Mine"]);

    let mut agent = rig.agent(Api::Chat, true);
    agent.tools.push(json!({"type": "function", "function": {"name": "todowrite"}}));
    agent.say("Build it", [Reply::call("todowrite", todos(&["A", "B"]))]).await;
    let (live, gate) = agent.stall(Reply::call("todowrite", todos(&["☑ A", "B"]))).await;
    edit(&agent, "- [ ] A\n- [ ] Mine").await;
    gate.release();
    agent.finish(live).await;
    agent.go_on([work()]).await;
    agent.assert_ends_with(&["Mine"]);
    assert_eq!(agent.stored_plan().await, ["☑ A", "Mine"]);
}

#[tokio::test]
async fn an_edit_low_in_a_long_plan_is_shown_first_whatever_the_budget_and_survives() {
    for budget in ["64", "256"] {
        let rig = Rig::with(|launch| launch.flags(&["--budget", budget])).await;
        let mut steps = steps(24);
        let mut agent = planned(&rig, &refs(&steps)).await;
        change(&agent, |todos| {
            todos[22]["status"] = "blocked".into();
            todos[22]["note"] = "wait for the release".into();
            todos[23] = json!({"content": "Ask for a review"});
        })
        .await;
        agent.go_on([work()]).await;
        let told = format!(
            "<plan-status>\nEdited by the user.\n⊘ {} [id: 23] — wait for the release\n\
             ☐ Ask for a review [id: 25]\nRemoved: {}\n",
            steps[22], steps[23]
        );
        assert!(agent.last_recitation().starts_with(&told), "{}", agent.last_recitation());
        agent.go_on([work()]).await;
        assert!(!agent.last_recitation().contains("review"), "news is told once");

        steps[0].insert_str(0, "☑ ");
        agent.go_on([plan(&refs(&steps[..2])).and_work()]).await;
        let now = agent.stored_plan().await;
        assert_eq!([&now[0], now.last().unwrap()], [&steps[0], "Ask for a review"]);
        assert_eq!(now[now.len() - 2], format!("blocked {}", steps[22]));
        assert!(now.contains(&steps[20]), "what the model could not see stays");
    }
}

#[tokio::test]
async fn an_edit_too_large_for_one_block_goes_on_in_the_next() {
    let mut agent = planned(&Rig::start().await, &["A"]).await;
    let steps = steps(150);
    change(&agent, |todos| todos.extend(steps.iter().map(|step| json!({"content": step})))).await;
    let mut told = Vec::new();
    for _ in 0..2 {
        agent.go_on([work()]).await;
        let listed = open_items(agent.last_round());
        assert!(listed.len() < steps.len());
        told.extend(listed);
    }
    assert_eq!(told, steps);
}

#[tokio::test]
async fn a_plan_that_a_person_empties_or_finishes_says_so_once() {
    for mut agent in Rig::start().await.agents() {
        for (todos, line) in [
            (json!([]), "Removed: Drop the old table"),
            (
                json!([{"content": "Drop the old table", "status": "cancelled"}]),
                "☒ Drop the old table",
            ),
        ] {
            agent.say("Build it", [plan(&["Drop the old table"]).and_work()]).await;
            on_session(&agent, "PUT", "").json(json!({"todos": todos})).send().await.ok();
            agent.go_on([work()]).await;
            let ending = agent.last_round().last_text();
            for part in ["Edited by the user.", line, "Nothing is open."] {
                assert!(ending.contains(part), "{ending}");
            }
            agent.go_on([work()]).await;
            assert_eq!(agent.last_round().last_text(), "ok");
        }
        agent.assert_append_only();
    }
}

#[tokio::test]
async fn a_model_can_close_a_persons_item_but_not_drop_it() {
    let mut agent = Rig::start().await.agent(Api::Chat, true).named("job");
    as_owner(&agent, "PUT", "/sessions/job/todo.md").body("- [ ] A\n- [ ] B\n- [ ] C").send().await;
    // Its own item has the id of one of the person's.
    agent.say("Go", [plan(&["☑ A", "Other"]), work()]).await;
    assert_eq!(agent.stored_plan().await, ["☑ A", "Other", "B", "C"]);
    assert!(agent.last_result().contains("can only be completed or cancelled: \"B\", \"C\"."));

    agent.go_on([plan(&[]), set(&[("B", "cancelled")]), plan(&[]).and_work()]).await;
    assert_eq!(agent.stored_plan().await, ["☑ A", "cancelled B", "C"]);
}

#[tokio::test]
async fn a_fork_takes_up_an_edit_and_nothing_else_of_the_branch_that_was_edited() {
    let mut parent = planned(&Rig::start().await, &["Parent"]).await;
    parent.clone().say("You are a fork", [plan(&["Child"]).and_work()]).await;
    edit(&parent, "- [ ] Child\n- [ ] Mine").await;
    parent.go_on([work()]).await;
    parent.assert_ends_with(&["Mine", "Parent"]);
    assert_eq!(parent.stored_plan().await.len(), 2);
}

#[tokio::test]
async fn a_model_is_told_when_a_persons_note_leaves_no_room_for_its_own() {
    let mut agent =
        Rig::configured("limits.item_chars = 40").await.agent(Api::Chat, true).named("job");
    let note = "n".repeat(40);
    let todos = json!({"todos": [{"id": "1", "content": "A", "note": note}]});
    assert_eq!(as_owner(&agent, "PUT", "/sessions/job").json(todos).send().await.status, 201);
    let change = json!({"merge": true, "todos": [{"id": "1", "status": "completed", "note": "It was slow"}]});
    agent.say("Go", [write(change), work()]).await;
    assert!(agent.last_result().contains("No room is left for all of your note"));
    let item = &agent.stored().await["todos"][0];
    assert_eq!([&item["status"], &item["note"]], ["completed", &note]);
}
