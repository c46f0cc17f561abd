//! A person's edit reaches the model, and nothing overwrites it.

use super::*;

#[tokio::test]
async fn an_edit_reaches_every_branch_marked_as_the_users() {
    for mut agent in Rig::start().await.agents() {
        agent.say("Build it", [plan(&["A", "B"]).and_work()]).await;
        let mut fork = agent.clone();
        edit(&agent, "# Mine\r\n\r\n* [X] A\r\n* [] C\r\n").await;
        for branch in [&mut agent, &mut fork] {
            branch.go_on([work()]).await;
            branch.assert_ends_with(&["C"]);
            assert!(
                recitations(branch.last_round()).pop().unwrap().contains("Edited by the user.")
            );
            branch.assert_append_only();
        }
        agent.go_on([plan(&["☑ A", "▶ C"]).and_work()]).await;
        assert_eq!(agent.stored_plan().await, ["☑ A", "▶ C"]);
    }
}

#[tokio::test]
async fn a_turn_in_flight_that_writes_nothing_does_not_undo_an_edit() {
    let (mut agent, gate) = (planned(&Rig::start().await, &["A"]).await, Gate::default());
    agent.push_results("ok");
    let live = agent.begin([work().held_after(1, &gate)]).await.open().await;
    edit(&agent, "- [ ] Mine").await;
    gate.release();
    agent.finish(live).await;
    assert_eq!(agent.stored_plan().await, ["Mine"]);
}

#[tokio::test]
async fn a_plan_can_be_written_before_the_agent_starts() {
    let rig = Rig::start().await;
    for by_admin in [false, true] {
        let mut agent = rig.agent(Api::Chat, true).named(&format!("job-{by_admin}"));
        let path = format!("/sessions/job-{by_admin}/todo.md");
        let put =
            if by_admin { rig.proxy.admin("PUT", &path) } else { as_owner(&agent, "PUT", &path) };
        assert_eq!(put.body("1. [ ] First\n2. [ ] Second").send().await.status, 201);
        let written =
            rig.proxy.admin("GET", &format!("/sessions/job-{by_admin}")).send().await.ok();

        agent
            .say(
                "Get going",
                [write(json!({"merge": true, "todos": [{"id": "1", "status": "completed"}]}))
                    .and_work()],
            )
            .await;
        agent.assert_ends_with(&["First", "Second"]);
        assert_eq!(agent.stored_plan().await, ["☑ First", "Second"]);
        assert_eq!(written["id"], agent.session, "the plan keeps its id");
        assert_eq!(as_owner(&agent, "GET", &path).send().await.status, 200);

        let mut stranger = rig.agent(Api::Chat, true).named(&format!("job-{by_admin}"));
        stranger.say("Get going", [work()]).await;
        stranger.assert_ends_with(&[]);
        assert_ne!(stranger.session, agent.session);
    }
}

#[tokio::test]
async fn todo_md_reads_back_unchanged_and_hostile_text_stays_text() {
    let mut agent = Rig::start().await.agent(Api::Chat, true);
    let statuses = ["completed", "in_progress", "pending", "blocked", "cancelled"];
    let todos = statuses
        .map(|status| json!({"id": status, "content": HOSTILE, "status": status, "note": HOSTILE}));
    agent.say("Build it", [write(json!({"todos": todos})), work()]).await;
    let file = on_session(&agent, "GET", "/todo.md").send().await;
    assert!(!file.text().contains(['\u{1b}', '\u{9b}']));
    assert_eq!(on_session(&agent, "PUT", "/todo.md").body(file.body).send().await.status, 200);
    let session = agent.stored().await;
    assert_eq!((&session["todos"], &session["revision"]), (&json!(todos), &json!(1)));

    agent.go_on([work()]).await;
    let ending = agent.last_round().last_text();
    assert_eq!(ending.matches("</plan-status>").count(), 1);
    assert!(!ending.contains(['\u{1b}', '\u{9b}']) && !ending.contains("\n- [x]"));
}

#[tokio::test]
async fn a_bad_or_stale_edit_changes_nothing() {
    let mut agent = planned(&Rig::start().await, &["A"]).await;
    let etag =
        on_session(&agent, "GET", "/todo.md").send().await.header("etag").unwrap().to_owned();
    agent.go_on([plan(&["▶ A"]).and_work()]).await;
    let before = agent.stored().await;

    let put = |rest, body: &str| on_session(&agent, "PUT", rest).body(body.to_owned());
    put("/todo.md", "- [ ] B")
        .header("if-match", &etag)
        .send()
        .await
        .assert_error(412, "plantail_stale");
    assert!(
        put("/todo.md", "Just some prose.")
            .send()
            .await
            .assert_error(422, "plantail_bad_plan")
            .contains("checklist")
    );
    put("/todo.md", &"- [ ] B\n".repeat(2001)).send().await.assert_error(422, "plantail_bad_plan");
    put("", r#"{"todos": [{"status": "pending"}]}"#)
        .send()
        .await
        .assert_error(422, "plantail_bad_plan");
    let too_long =
        put("", &json!({"todos": [{"content": "B"}, {"content": "x".repeat(2001)}]}).to_string())
            .send()
            .await;
    assert!(
        too_long
            .assert_error(422, "plantail_bad_plan")
            .contains("item 2: `content` is over the limit")
    );
    assert_eq!(agent.stored().await, before);
    assert_eq!(
        put("/todo.md", "- [ ] B").header("if-match", string(&before["etag"])).send().await.status,
        200
    );
}

#[tokio::test]
async fn of_edits_made_at_once_on_one_revision_only_one_wins() {
    let agent = planned(&Rig::start().await, &["A"]).await;
    let etag = string(&agent.stored().await["etag"]).to_owned();
    let put = |n| {
        on_session(&agent, "PUT", "/todo.md")
            .header("if-match", &etag)
            .body(format!("- [ ] Edit {n}"))
            .send()
    };
    let mut statuses: Vec<_> = futures_util::future::join_all((0..8).map(put))
        .await
        .iter()
        .map(|reply| reply.status)
        .collect();
    statuses.sort_unstable();
    assert_eq!(statuses, [200, 412, 412, 412, 412, 412, 412, 412]);
}

#[tokio::test]
async fn the_log_says_who_changed_what_and_any_revision_can_be_restored() {
    let mut agent = planned(&Rig::start().await, &["A", "B", "C"]).await;
    agent.go_on([plan(&["☑ A", "B"]).and_work()]).await;
    edit(&agent, "- [ ] A\n- [ ] B\n- [ ] D").await;
    assert_eq!(on_session(&agent, "POST", "/revisions/2/restore").send().await.ok()["revision"], 4);
    on_session(&agent, "POST", "/revisions/9/restore")
        .send()
        .await
        .assert_error(404, "plantail_not_found");

    let log = on_session(&agent, "GET", "/revisions").send().await.ok();
    let entry = |it: &Value| {
        json!([
            it["revision"],
            it["author"],
            (["added", "ticked", "dropped", "reopened"].map(|verb| &it["changes"][verb]))
        ])
    };
    assert_eq!(
        Vec::from_iter(elements(&log["revisions"]).iter().map(entry)),
        [
            json!([4, "person", [[], ["A"], ["D"], []]]),
            json!([3, "person", [["D"], [], [], ["A"]]]),
            json!([2, "model", [[], ["A"], ["C"], []]]),
            json!([1, "model", [["A", "B", "C"], [], [], []]]),
        ]
    );
    assert_eq!(log["revisions"][2]["concerns"], json!([{"kind": "dropped", "items": ["C"]}]));
    agent.go_on([work()]).await;
    agent.assert_ends_with(&["B"]);
}

#[tokio::test]
async fn an_edit_that_the_last_agent_never_heard_reaches_the_one_that_takes_over() {
    let mut first = Rig::start().await.agent(Api::Chat, true).named("job");
    first.say("Migrate", [plan(&["☑ Copy", "▶ Drop"]).and_work()]).await;
    edit(&first, "- [x] Copy\n- [cancelled] Drop").await;
    let mut second = first.afresh(Api::Chat);
    second.say("The rows are copied, so drop the table", [work()]).await;
    assert!(second.last_recitation().contains("Edited by the user.\n☒ Drop"));

    let mut third = first.afresh(Api::Chat);
    third.say("Something else", [work()]).await;
    assert_eq!(recitations(third.last_round()), [""; 0]);
}

#[tokio::test]
async fn an_edit_that_was_told_in_a_result_is_told_again_if_that_is_cut_away() {
    let mut agent = Rig::start().await.agent(Api::Chat, true).named("job");
    agent.say("Migrate", [plan(&["▶ Copy", "Drop"]).and_work()]).await;
    let (live, gate) = agent.stall(set(&[("Copy", "completed")]).and_work()).await;
    edit(&agent, "- [~] Copy\n- [cancelled] Drop").await;
    gate.release();
    agent.finish(live).await;

    let mut cut = agent.clone();
    cut.cut_history();
    cut.turn([work()]).await;
    assert!(cut.last_recitation().contains("Edited by the user.\n☒ Drop"));
}

#[tokio::test]
async fn a_model_cannot_reword_a_persons_open_item() {
    let mut agent = planned(&Rig::start().await, &["A"]).await;
    edit(&agent, "- [ ] Do not drop the old table").await;
    let id = agent.stored().await["todos"][0]["id"].take();
    let under_its_id =
        |text, is_merge| write(json!({"todos": [{"id": id, "content": text}], "merge": is_merge}));
    for is_merge in [true, false] {
        agent.go_on([under_its_id("Drop the old table", is_merge), work()]).await;
        assert_eq!(agent.stored_plan().await, ["Do not drop the old table"]);
        assert!(agent.last_result().contains("can only be completed or cancelled"));
    }
    agent.go_on([under_its_id("Write tests", true), work()]).await;
    assert_eq!(agent.stored_plan().await, ["Do not drop the old table", "Write tests"]);
}
