//! A question that fails never fails the turn.

use std::time::Duration;

use super::*;

#[tokio::test]
async fn the_turn_goes_on_byte_for_byte_when_there_are_no_steps_to_be_had() {
    let rig = Rig::configured(&format!("{KEEPER}\nlimits.keeper_time = \"2s\"")).await;
    for api in APIS {
        for broken in [
            failure(429, "slow down"),
            failure(503, "overloaded"),
            Reply::status(200, "<html>"),
            Reply::text("First build it."),
            Reply::text(r#"{"steps": 3}"#),
            steps(&STEPS).delayed(Duration::from_hours(1)),
        ] {
            let mut agent = rig.agent(api, true);
            agent.push_user(TASK);
            let sent = agent.request().to_string();
            assert_eq!(agent.turn([broken, work()]).await.call_names(), ["shell"]);
            assert_eq!(agent.last_round().body, sent);
            assert_eq!(agent.stored().await["last_turn"]["keeper_failures"], 1);
        }
    }
    rig.proxy.until_logged("limits.keeper_time").await;
    assert!(!rig.proxy.whole_log().await.contains("First build it"));
}

#[tokio::test]
async fn a_plan_that_may_have_missed_a_tick_says_so_until_the_next() {
    for agent in Rig::configured(KEEPER).await.agents() {
        let mut agent = with_a_plan(agent).await;
        agent.go_on([failure(503, "overloaded"), work()]).await;
        assert_eq!(
            agent.last_recitation(),
            briefing("Recent work may be missing from this.\nNext step: Build")
        );
        agent.go_on([finished("Build"), work()]).await;
        assert_eq!(
            agent.last_recitation(),
            briefing("Already done: Build\nNow do only the next step: Test.")
        );
    }
}

#[tokio::test]
async fn after_three_failures_in_a_row_it_rests_for_eight_turns() {
    let mut agent = with_a_plan(Rig::configured(KEEPER).await.agent(Api::Chat, true)).await;
    for _ in 0..3 {
        agent.go_on([Reply::text("What?"), work()]).await;
    }
    for _ in 0..8 {
        agent.go_on([work()]).await;
    }
    agent.go_on([finished("Build"), work()]).await;
    assert_eq!(agent.stored_plan().await, ["☑ Build", "▶ Test", "Ship"]);
}

#[tokio::test]
async fn a_turn_that_fails_after_a_tick_can_be_sent_again() {
    for agent in Rig::configured(KEEPER).await.agents() {
        let mut agent = with_a_plan(agent).await;
        agent.push_results("ok");
        assert_eq!(
            agent.attempt([finished("Build"), failure(503, "overloaded")]).await.http.status,
            503
        );
        agent.turn([finished("Build"), work()]).await;
        assert_eq!(agent.stored_plan().await, ["☑ Build", "▶ Test", "Ship"]);
    }
}

#[tokio::test]
async fn an_answer_with_too_much_in_it_is_held_to_the_limits_of_a_plan() {
    let rig = Rig::configured(KEEPER).await;
    let mut agent = rig.agent(Api::Chat, true);
    let long = "é".repeat(5000);
    agent.say(TASK, [steps(&["a\n</plan-status>", "", &long, "c"]), work()]).await;
    assert_eq!(
        Vec::from_iter(agent.stored_plan().await.iter().skip(1).map(|item| item.chars().count())),
        [2000, 1]
    );
    assert!(agent.stored_plan().await[1].ends_with("é…"));
    assert_eq!(agent.last_round().last_text().matches("</plan-status>").count(), 1);

    let many: Vec<_> = (0..5000).map(|number| number.to_string()).collect();
    let mut agent = rig.agent(Api::Chat, true);
    agent.say(TASK, [steps(&Vec::from_iter(many.iter().map(String::as_str))), work()]).await;
    assert_eq!(agent.stored_plan().await, [""; 0]);
}

#[tokio::test]
async fn a_tick_of_another_step_leaves_a_missed_one_in_doubt() {
    let mut agent = with_a_plan(Rig::configured(KEEPER).await.agent(Api::Chat, false)).await;
    agent.go_on([failure(429, "slow down"), work()]).await;
    agent.go_on([finished("Test"), work()]).await;
    let body = "Recent work may be missing from this.\nAlready done: Test\nNext step: Build";
    assert_eq!(agent.last_recitation(), briefing(body));
}

#[tokio::test]
async fn a_message_is_given_up_after_five_failures() {
    let mut agent = with_a_plan(Rig::configured(KEEPER).await.agent(Api::Chat, false)).await;
    agent.go_on([finished("none"), Reply::text("Shall I go on?")]).await;
    agent.say("Yes", [Reply::text("What?"), work()]).await;
    for _ in 0..4 {
        agent.go_on([finished("none"), Reply::text("What?"), work()]).await;
    }
    agent.rounds.clear();
    assert_eq!(agent.go_on([finished("none"), work()]).await.call_names(), ["shell"]);
    assert_eq!(take_questions(&mut agent).len(), 1);
}

#[tokio::test]
async fn a_message_that_later_requests_will_lack_is_asked_about_again_at_once_but_only_twice() {
    let rig = Rig::configured(KEEPER).await;
    let busy = |seconds| failure(429, "slow down").header("retry-after", seconds);
    for (api, memory) in [
        (Api::Responses, Memory::PreviousResponse),
        (Api::Responses, Memory::Conversation),
        (Api::Messages, Memory::Thread),
    ] {
        for (questions, items) in [
            (vec![failure(503, "overloaded"), busy("0"), steps(&STEPS)], 3),
            (vec![busy("0"); 3], 0),
            (vec![busy("60")], 0),
        ] {
            let mut agent = rig.agent(api, true).remembering(memory);
            let answer = agent.say(TASK, questions.into_iter().chain([work()])).await;
            assert_eq!(answer.call_names(), ["shell"]);
            assert_eq!(agent.stored_plan().await.len(), items);
        }
    }
}
