//! Conversations under one name of ours work one plan.

use super::*;

const TAKEN: &str = "(taken by another agent)";

/// Two agents of different kinds, on different processes, that have each had a turn on the plan A, B, C.
async fn two_agents(rig: &Rig) -> (Agent, Agent) {
    let mut x = rig.agent(Api::Chat, true).named("job");
    x.say("You are X", [plan(&["A", "B", "C"]).and_work()]).await;
    let mut y = x.afresh(Api::Messages);
    y.rig.proxy = rig.proxy.replica().await;
    y.tools = vec![y.api.tool("bash")];
    y.say("You are Y", [work()]).await;
    x.go_on([work()]).await;
    (x, y)
}

#[tokio::test]
async fn each_sees_the_others_ticks_and_a_stale_list_undoes_none() {
    let (mut x, mut y) = two_agents(&Rig::start().await).await;
    x.go_on([set(&[("A", "completed")]).and_work()]).await;
    y.go_on([plan(&["A", "☑ B", "C"]).and_work()]).await;
    y.assert_ends_with(&["B", "C"]);
    x.go_on([work()]).await;
    x.assert_ends_with(&["C"]);
    assert_eq!(x.stored_plan().await, ["☑ A", "☑ B", "C"]);

    y.go_on([plan(&["☑ A", "☑ B", "☑ C"]).and_work()]).await;
    assert!(y.last_result().contains("Kept as another agent has set them: \"A\"."));
    x.go_on([work()]).await;
    assert!(x.last_round().last_text().contains("<plan-status>\nNothing is open."));
    x.assert_append_only();
    y.assert_append_only();
}

#[tokio::test]
async fn an_item_in_progress_is_taken_and_cannot_be_dropped_or_put_back() {
    let rig = Rig::with(|launch| launch.flags(&["--guard", "strict"])).await;
    let (mut x, mut y) = two_agents(&rig).await;
    x.go_on([set(&[("A", "in_progress")]).and_work()]).await;
    for list in [&["A", "▶ B", "C"][..], &["▶ B", "C"]] {
        y.go_on([plan(list), work()]).await;
        assert!(y.last_recitation().contains(TAKEN));
        assert!(y.last_result().contains("work on something else: \"A\""), "{}", y.last_result());
        assert_eq!(y.stored_plan().await, ["▶ A", "▶ B", "C"]);
    }
    x.go_on([work()]).await;
    assert!(
        x.last_recitation().contains(&format!("▶ A [id: 1]\n☐ C [id: 3]\n▶ B [id: 2] {TAKEN}\n")),
        "{}",
        x.last_recitation()
    );
}

#[tokio::test]
async fn of_two_that_start_an_item_at_once_the_second_is_told() {
    let (mut x, mut y) = two_agents(&Rig::start().await).await;
    let (live, gate) = y.stall(set(&[("A", "in_progress")]).and_work()).await;
    x.go_on([set(&[("A", "in_progress")]).and_work()]).await;
    gate.release();
    y.finish(live).await;
    y.go_on([work()]).await;
    assert!(y.last_result().contains("work on something else: \"A\""), "{}", y.last_result());
    x.go_on([work()]).await;
    assert!(!x.last_round().last_text().contains(TAKEN) && !x.last_result().contains("Kept"));
}

#[tokio::test]
async fn of_many_that_start_an_item_at_once_only_one_gets_it() {
    const AGENTS: usize = 12;
    let rig = Rig::scripted(|seen| match our_results(seen).pop() {
        Some(result) => Reply::text(if result.contains("something else") { "Lost" } else { "Won" }),
        None if seen.context().len() > 2 => set(&[("A", "in_progress")]),
        None => work(),
    })
    .await;
    let first = rig.agent(Api::Chat, false).named("job");
    let seeded = crate::people::as_owner(&first, "PUT", "/sessions/job/todo.md")
        .body("- [ ] A")
        .send()
        .await;
    assert_eq!(seeded.status, 201);
    let mut agents = Vec::from_iter((0..AGENTS).map(|_| first.afresh(Api::Chat)));
    for agent in &mut agents {
        agent.say("Work the plan", []).await;
    }
    let answers =
        futures_util::future::join_all(agents.iter_mut().map(|agent| agent.go_on([]))).await;
    assert_eq!(answers.iter().filter(|answer| answer.text == "Won").count(), 1);
}

#[tokio::test]
async fn a_resumed_run_takes_over_by_insisting() {
    let mut crashed = Rig::start().await.agent(Api::Chat, true).named("job");
    crashed.say("Build it", [plan(&["▶ A", "B"]).and_work()]).await;
    let mut resumed = crashed.afresh(Api::Responses);
    resumed.say("Build it", [set(&[("A", "in_progress")]), work()]).await;
    assert!(resumed.last_result().contains("To take over, start it again"));
    resumed.go_on([set(&[("A", "in_progress")]), work()]).await;
    assert!(!resumed.last_result().contains("taken"));

    // The first run was only slow.
    crashed.go_on([work()]).await;
    assert!(crashed.last_recitation().contains(TAKEN));
}

#[tokio::test]
async fn a_claim_lapses_when_its_agent_is_idle() {
    let (mut x, mut y) = two_agents(&Rig::configured("[tool]\nclaim_time = '1ms'").await).await;
    x.go_on([set(&[("A", "in_progress")]).and_work()]).await;
    tokio::time::sleep(std::time::Duration::from_millis(5)).await;
    y.go_on([set(&[("A", "pending")]).and_work()]).await;
    assert!(y.last_recitation().contains("▶ A") && !y.last_recitation().contains(TAKEN));
    assert_eq!(y.stored_plan().await, ["A", "B", "C"]);
}

#[tokio::test]
async fn a_retry_sees_the_others_work_but_not_its_own_attempt_whose_undoing_is_logged() {
    let (mut x, mut y) = two_agents(&Rig::start().await).await;
    x.clone().go_on([set(&[("A", "completed")]).and_work()]).await;
    y.go_on([set(&[("B", "completed")]).and_work()]).await;
    x.go_on([work()]).await;
    x.assert_ends_with(&["A", "C"]);
    y.go_on([work()]).await;
    y.assert_ends_with(&["A", "C"]);
    let log = x.rig.proxy.admin("GET", "/sessions/job/revisions").send().await.ok();
    let newest = &log["revisions"][0];
    assert_eq!(
        (&newest["author"], &newest["changes"]["reopened"]),
        (&json!("branch"), &json!(["A"]))
    );
}

#[tokio::test]
async fn an_agent_that_compacts_stays_itself() {
    let (mut x, mut y) = two_agents(&Rig::start().await).await;
    x.go_on([set(&[("A", "in_progress")]).and_work()]).await;
    compact(&mut x, SUMMARY).await;
    y.go_on([set(&[("B", "completed")]).and_work()]).await;
    x.turn([work()]).await;
    x.assert_ends_with(&["A", "C"]);
    y.go_on([work()]).await;
    assert!(y.last_recitation().contains(TAKEN) && !x.last_recitation().contains(TAKEN));
}

#[tokio::test]
async fn a_name_hands_the_plan_on_after_a_call_that_nobody_answers() {
    const REPORT: &str = "Stopping here for today, with the exporters still to do.";
    for (tool, key) in
        [("submit_and_exit", "summary"), ("complete_task", "result"), ("leave", "words")]
    {
        let mut first = Rig::start().await.agent(Api::Chat, true).named("job");
        first.tools.push(first.api.tool(tool));
        first.say("Build it", [plan(&["A"]).and_call(tool, json!({key: REPORT}))]).await;
        let mut next = first.afresh(Api::Chat);
        next.say("Continue yesterday's work", [work()]).await;
        next.assert_ends_with(&["A"]);
    }
}

#[tokio::test]
async fn two_agents_that_cannot_be_told_apart_undo_none_of_each_others_ticks() {
    let mut x = Rig::start().await.agent(Api::Chat, true).named("job");
    x.rig.upstream.set_strict(false);
    let mut y = x.afresh(Api::Chat);
    x.say("Work the plan", [plan(&["A", "B", "C"]).and_work().call_id("call_0")]).await;
    y.say("Work the plan", [work().call_id("call_0")]).await;
    x.go_on([set(&[("A", "completed")]).and_work()]).await;
    y.go_on([work()]).await;
    y.assert_ends_with(&["B", "C"]);
    assert_eq!(y.stored_plan().await, ["☑ A", "B", "C"]);
}
