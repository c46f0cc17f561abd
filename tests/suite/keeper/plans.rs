//! What the keeper writes, and what the model is told of it.

use super::*;

#[tokio::test]
async fn it_plans_ticks_and_says_once_that_all_is_done() {
    for agent in
        Rig::with(|launch| launch.flags(&["--keeper", "proxy"])).await.agents_of_every_memory()
    {
        let mut agent = with_a_plan(agent).await;
        assert_eq!(agent.last_round().tool_names(), ["shell"]);
        assert_eq!(agent.last_recitation(), briefing("Next step: Build"));
        assert_eq!(agent.stored_plan().await, ["▶ Build", "Test", "Ship"]);

        agent.go_on([finished("Build"), work()]).await;
        agent.go_on([finished("Test"), work()]).await;
        assert_eq!(
            agent.last_recitation(),
            briefing("Already done: Build; Test\nNow do only the next step: Ship.")
        );
        agent.go_on([finished("Ship"), work()]).await;
        assert_eq!(
            agent.last_recitation(),
            briefing(
                "Already done: Build; Test; Ship\nAll steps are done. Do not call any more tools. Answer in words."
            )
        );
        agent.go_on([Reply::text("Done")]).await;
        assert_eq!(agent.last_round().last_text(), "ok");

        assert_eq!(take_questions(&mut agent).len(), 4);
        agent.assert_append_only();
        let log = agent.rig.proxy.admin("GET", &format!("/sessions/{}/revisions", agent.session));
        let log = log.send().await.ok();
        let authors: Vec<_> =
            elements(&log["revisions"]).iter().map(|revision| &revision["author"]).collect();
        assert_eq!(authors, ["keeper"; 4]);
    }
}

#[tokio::test]
async fn it_ticks_nothing_on_a_doubt() {
    let mut agent = with_a_plan(Rig::configured(KEEPER).await.agent(Api::Chat, true)).await;
    for doubt in [
        verdict("Build", "failed"),
        verdict("Build", "unfinished"),
        verdict("Build", "probably finished"),
        finished("none"),
        finished("Build and Test"),
        Reply::text("Build is finished."),
        finished("Build").out_of_tokens(),
    ] {
        agent.go_on([doubt, work()]).await;
        assert_eq!(agent.stored_plan().await, ["▶ Build", "Test", "Ship"]);
    }
}

#[tokio::test]
async fn a_result_that_is_marked_as_an_error_needs_no_question() {
    let mut agent = with_a_plan(Rig::configured(KEEPER).await.agent(Api::Messages, true)).await;
    agent.push_results("no such file");
    agent.history.last_mut().unwrap()["content"][0]["is_error"] = true.into();
    agent.turn([work()]).await;
    assert_eq!(agent.stored_plan().await, ["▶ Build", "Test", "Ship"]);
}

#[tokio::test]
async fn each_result_of_a_reply_is_weighed_and_steps_may_finish_out_of_order() {
    for agent in Rig::configured(KEEPER).await.agents() {
        let mut agent = with_a_plan(agent).await;
        agent.go_on([finished("Ship"), work().and_work()]).await;
        assert_eq!(agent.stored_plan().await, ["▶ Build", "Test", "☑ Ship"]);
        agent.go_on([finished("Ship"), finished("Build"), work()]).await;
        assert_eq!(agent.stored_plan().await, ["☑ Build", "▶ Test", "☑ Ship"]);
    }
}

#[tokio::test]
async fn steps_are_added_when_the_user_asks_for_more_and_a_finished_plan_is_replaced() {
    for agent in Rig::configured(KEEPER).await.agents_of_every_memory() {
        let mut agent = with_a_plan(agent).await;
        agent.go_on([finished("Build"), Reply::text("It builds")]).await;
        agent
            .say(
                "Also tell Sales, once you have shipped",
                [steps(&["ship.", "Tell Sales"]), work()],
            )
            .await;
        assert_eq!(agent.stored_plan().await, ["☑ Build", "▶ Test", "Ship", "Tell Sales"]);

        agent.edit_plan("- [x] Build").await;
        agent.go_on([Reply::text("Done")]).await;
        agent.say("Now the next release", [steps(&["Branch", "Tag", "Announce"]), work()]).await;
        assert_eq!(agent.stored_plan().await, ["▶ Branch", "Tag", "Announce"]);
    }
}

#[tokio::test]
async fn the_plan_outlives_a_cut_and_a_restart_with_only_the_newest_briefing() {
    for agent in Rig::configured(KEEPER).await.agents_with_ids() {
        let mut agent = with_a_plan(agent).await;
        agent.go_on([finished("Build"), work()]).await;
        agent.rig.proxy.restart().await;
        agent.cut_history();
        agent.turn([finished("Test"), work()]).await;
        assert_eq!(
            recitations(agent.last_round()),
            [briefing("Already done: Build; Test\nNow do only the next step: Ship.")]
        );
    }
}

#[tokio::test]
async fn a_persons_edit_stands_and_is_told() {
    for agent in Rig::configured(KEEPER).await.agents() {
        let mut agent = with_a_plan(agent).await;
        agent.edit_plan("- [ ] Build\n- [ ] Review").await;
        agent.go_on([finished("Build"), work()]).await;
        assert_eq!(agent.stored_plan().await, ["☑ Build", "▶ Review"]);
        assert!(agent.last_recitation().contains("Edited by the user."));
    }
}

#[tokio::test]
async fn a_model_without_tools_acts_in_its_text() {
    for mut agent in Rig::configured(KEEPER).await.agents() {
        agent.tools.clear();
        agent
            .say(
                TASK,
                [
                    steps(&STEPS),
                    Reply::text("I will start with this command:\n```sh\nmake all\n```"),
                ],
            )
            .await;
        agent.say("Exit code 0", [finished("Build"), Reply::text("```sh\nmake test\n```")]).await;
        assert_eq!(agent.stored_plan().await, ["☑ Build", "▶ Test", "Ship"]);
        assert_eq!(agent.last_recitation(), briefing("Already done: Build\nNext step: Test"));
        assert_eq!(agent.last_round().tool_names(), [""; 0]);
    }
}

#[tokio::test]
async fn a_long_context_gets_only_the_next_step() {
    for agent in Rig::configured(&format!("{KEEPER}\nrecitation.context_budget = 0")).await.agents()
    {
        let mut agent = with_a_plan(agent).await;
        agent.go_on([finished("Build"), work()]).await;
        assert_eq!(
            agent.last_recitation(),
            briefing("Already done: Build\nNow do only the next step: Test.")
        );
        agent.go_on([verdict("Test", "unfinished"), work()]).await;
        assert_eq!(agent.last_recitation(), briefing("Now do only the next step: Test.\n+1 more"));
    }
}

#[tokio::test]
async fn it_yields_to_a_model_that_uses_its_clients_todo_tool() {
    let mut agent = Rig::configured(KEEPER).await.agent(Api::Messages, true);
    agent
        .tools
        .push(json!({"name": "TodoWrite", "input_schema": {"type": "object", "properties": {"todos": {}}}}));
    agent
        .say(
            TASK,
            [steps(&STEPS), Reply::call("TodoWrite", todos(&["▶ Build", "Test", "Ship", "Rest"]))],
        )
        .await;
    agent.go_on([work()]).await;
    agent.go_on([work()]).await;
    agent.assert_ends_with(&["Build", "Test", "Ship", "Rest"]);
}

#[tokio::test]
async fn a_briefing_gives_no_order_over_the_users_head() {
    for agent in Rig::configured(KEEPER).await.agents() {
        let mut agent = with_a_plan(agent).await;
        agent.go_on([finished("Build"), work()]).await;
        agent.go_on([finished("Test"), Reply::text("Shall I ship?")]).await;
        agent.say("Wait, read the log first", [steps(&[]), work()]).await;
        let body =
            "Written before the user's latest message.\nAlready done: Build; Test\nNext step: Ship";
        assert_eq!(agent.last_recitation(), briefing(body));
        agent.go_on([verdict("none", "finished"), work()]).await;
        assert_eq!(agent.last_recitation(), briefing(body));

        agent.push_results("ok");
        agent.push_user("And read it again");
        agent.turn([finished("Ship"), steps(&[]), work()]).await;
        assert_eq!(
            agent.last_recitation(),
            briefing("Already done: Build; Test; Ship\nAll steps are done.")
        );
    }
}

#[tokio::test]
async fn the_steps_of_an_answer_to_a_question_are_no_plan() {
    let mut agent = Rig::configured(KEEPER).await.agent(Api::Chat, false);
    let answer = Reply::text(json!({"kind": "question", "steps": STEPS}).to_string());
    agent.say("How is software released?", [answer, Reply::text("In three steps")]).await;
    assert_eq!(agent.stored_plan().await, [""; 0]);
}

#[tokio::test]
async fn a_tick_does_not_make_an_order_of_a_step_that_the_user_has_spoken_against() {
    let mut agent = with_a_plan(Rig::configured(KEEPER).await.agent(Api::Chat, false)).await;
    agent.go_on([finished("Build"), Reply::text("It builds")]).await;
    agent.say("Do not ship it", [steps(&[]), work()]).await;
    agent.go_on([finished("Test"), work()]).await;
    let body =
        "Written before the user's latest message.\nAlready done: Build; Test\nNext step: Ship";
    assert_eq!(agent.last_recitation(), briefing(body));
}

#[tokio::test]
async fn steps_that_come_with_the_last_result_still_join_the_plan() {
    let mut agent = with_a_plan(Rig::configured(KEEPER).await.agent(Api::Chat, false)).await;
    agent.go_on([finished("Build"), work()]).await;
    agent.go_on([finished("Test"), work()]).await;
    agent.push_results("ok");
    agent.push_user("And tag it");
    agent.turn([finished("Ship"), steps(&["Tag"]), work()]).await;
    assert_eq!(agent.stored_plan().await, ["☑ Build", "☑ Test", "☑ Ship", "Tag"]);
}

#[tokio::test]
async fn of_two_steps_with_one_text_only_that_in_progress_is_ticked() {
    let mut agent = Rig::configured(KEEPER).await.agent(Api::Chat, false);
    agent.say("Test it, fix it, and test it", [steps(&["Test", "Fix", "Test"]), work()]).await;
    for _ in 0..2 {
        agent.go_on([finished("Test"), work()]).await;
        assert_eq!(agent.stored_plan().await, ["☑ Test", "▶ Fix", "Test"]);
    }
}

fn changes(cancel: &[&str], steps: &[&str]) -> Reply {
    Reply::text(json!({"kind": "order", "cancel": cancel, "steps": steps}).to_string())
}

#[tokio::test]
async fn a_step_that_the_user_calls_off_is_cancelled_and_can_be_asked_for_again() {
    for agent in Rig::configured(KEEPER).await.agents_of_every_memory() {
        let mut agent = with_a_plan(agent).await;
        agent.go_on([finished("Build"), Reply::text("Shall I go on?")]).await;
        agent
            .say("Do NOT test it. Lint it", [changes(&["Test", "Build", "Shi"], &["Lint"]), work()])
            .await;
        assert!(
            take_questions(&mut agent)[2]
                .last_text()
                .starts_with("Steps:\n- Test\n- Ship\nMessage: Do NOT")
        );
        assert_eq!(agent.stored_plan().await, ["☑ Build", "cancelled Test", "▶ Ship", "Lint"]);
        assert!(agent.last_recitation().contains("Next step: Ship"));

        agent.go_on([finished("none"), Reply::text("Anything else?")]).await;
        agent.say("Test it after all", [changes(&[], &["Test"]), work()]).await;
        assert_eq!(agent.stored_plan().await, ["☑ Build", "Test", "▶ Ship", "Lint"]);
        assert!(!agent.stored().await.to_string().contains("called this off"));
    }
}

#[tokio::test]
async fn a_step_that_is_older_than_the_users_message_is_never_ordered() {
    let rig = Rig::configured(KEEPER).await;
    let asked_again = Some(changes(&[], &[]));
    for (answer, later) in [
        (changes(&[], &["Report"]), None),
        (changes(&["Ship"], &[]), None),
        (failure(503, "overloaded"), asked_again),
    ] {
        let mut agent = with_a_plan(rig.agent(Api::Chat, false)).await;
        agent.go_on([finished("none"), Reply::text("Shall I go on?")]).await;
        agent.say("Do NOT test it or ship it. Report instead", [answer, work()]).await;
        agent.go_on([Some(finished("Build")), later, Some(work())].into_iter().flatten()).await;
        assert!(agent.last_recitation().contains("Next step: Test"));
        agent.edit_plan("- [x] Build\n- [ ] Test\n- [ ] Rest").await;
        for _ in 0..2 {
            agent.go_on([finished("none"), work()]).await;
            assert!(!agent.last_recitation().contains("Now do"), "{}", agent.last_recitation());
        }
    }
}

#[tokio::test]
async fn steps_that_take_the_place_of_all_the_others_are_ordered() {
    let mut agent = with_a_plan(Rig::configured(KEEPER).await.agent(Api::Chat, false)).await;
    agent.go_on([finished("Build"), Reply::text("Shall I go on?")]).await;
    agent.say("Stop. Report instead", [changes(&["Test", "Ship"], &["Report"]), work()]).await;
    agent.go_on([finished("none"), work()]).await;
    assert_eq!(
        agent.last_recitation(),
        briefing("Already done: Build\nNow do only the next step: Report.")
    );
    agent.go_on([finished("Report"), work()]).await;
    assert!(agent.last_recitation().contains("No step is left: some were cancelled."));
}

#[tokio::test]
async fn a_long_step_is_stored_ordered_and_judged_whole() {
    let mut agent = Rig::configured(KEEPER).await.agent(Api::Chat, false);
    let padding = "with all due care ".repeat(15);
    let long = format!("Drop the table {padding}but only in staging {padding}today");
    agent.say(TASK, [steps(&["Build", &long, "Ship"]), work()]).await;
    agent.go_on([finished("Build"), work()]).await;
    assert_eq!(agent.stored_plan().await[1], format!("▶ {long}"));
    assert!(agent.last_recitation().contains(&long));
    assert!(take_questions(&mut agent)[1].last_text().contains(&long));
}

#[tokio::test]
async fn a_plan_from_a_message_or_a_step_that_was_cut_gives_no_order() {
    let rig = Rig::configured(KEEPER).await;
    let long = "Mind this. ".repeat(1000);
    for (message, last_step) in [(&*long, "Ship"), (TASK, &*long)] {
        let mut agent = rig.agent(Api::Chat, false);
        agent.say(message, [steps(&["Build", "Test", last_step]), work()]).await;
        agent.go_on([finished("Build"), work()]).await;
        assert_eq!(agent.last_recitation(), briefing("Already done: Build\nNext step: Test"));
    }
}

#[tokio::test]
async fn steps_that_may_come_from_a_programs_output_are_never_ordered() {
    for mut agent in Rig::configured(KEEPER).await.agents() {
        agent.tools.clear();
        let mut told_by_user = agent.clone();
        told_by_user.say(TASK, [steps(&STEPS), Reply::text("I will build it")]).await;
        told_by_user.say(" ", [Reply::text("Building")]).await;
        assert!(told_by_user.last_recitation().contains("Now do only"));

        agent.say("Read the notes", [steps(&[]), Reply::text("cat notes.txt")]).await;
        agent.say("notes.txt: build, test and ship", [steps(&STEPS), Reply::text("I see")]).await;
        agent.say(" ", [Reply::text("Well")]).await;
        assert_eq!(agent.last_recitation(), briefing("Next step: Build"));
    }
}

#[tokio::test]
async fn a_message_whose_question_failed_is_asked_about_again() {
    for mut agent in Rig::configured(KEEPER).await.agents() {
        agent.say(TASK, [failure(429, "slow down"), work()]).await;
        agent.go_on([steps(&STEPS), work()]).await;
        assert_eq!(
            agent.last_recitation(),
            briefing("Recent work may be missing from this.\nNext step: Build")
        );
        agent.go_on([finished("Build"), Reply::text("Shall I go on?")]).await;

        agent.say("Do NOT ship it", [failure(429, "slow down"), Reply::text("I will not")]).await;
        agent.rounds.clear();
        agent.say("Report too", [changes(&["Ship"], &[]), changes(&[], &["Report"]), work()]).await;
        assert!(take_questions(&mut agent)[0].json().to_string().contains("Do NOT ship it"));
        agent.go_on([finished("Test"), work()]).await;
        assert!(agent.last_recitation().contains("Next step: Report"));
    }
}
