//! A client's housekeeping calls get no new recitation, and change nothing.

use super::*;

#[tokio::test]
async fn one_that_replays_the_conversation_extends_it_and_saves_no_write() {
    for mut agent in Rig::start().await.agents() {
        agent.say("Build it", [plan(&["A"]), work()]).await;
        agent.go_on([Reply::text("Done for now")]).await;
        let mut side = agent.clone();
        side.say(
            "[SUGGESTION MODE: what might the user type next?]",
            [plan(&["Junk"]), Reply::text("run tests")],
        )
        .await;
        side.assert_append_only();
        assert_eq!(recitations(side.last_round()), recitations(agent.last_round()));

        assert_eq!(agent.stored_plan().await, ["A"]);
        agent.say("Go on", [work()]).await;
        agent.assert_ends_with(&["A"]);
    }
}

#[tokio::test]
async fn any_other_goes_through_untouched() {
    for agent in Rig::start().await.agents() {
        let mut agent = agent.named("job");
        agent.say("Build it", [plan(&["A"]).and_work()]).await;
        let mut title = agent.afresh(agent.api);
        (title.system, title.tools) = ("You are a title generator.".into(), Vec::new());
        title.push_user("Build it");
        let sent = title.request().to_string();
        title.turn([Reply::text("Building it")]).await;
        assert_eq!(title.last_round().body, sent);
        assert_eq!(agent.stored().await["usage"]["turns"], 1);
    }
}

#[tokio::test]
async fn a_marker_in_a_tool_result_makes_none() {
    for mut agent in Rig::start().await.agents() {
        agent.say("Build it", [plan(&["A"]), work()]).await;
        agent.push_results(SUMMARISE);
        agent.turn([work()]).await;
        agent.assert_ends_with(&["A"]);
    }
}

#[tokio::test]
async fn a_header_or_a_users_own_marker_makes_one() {
    let rig = Rig::configured("[[clients.side]]\nmarkers = ['Name this chat']").await;
    for (kind, text, expected) in
        [("turn", "Go on", &["A"][..]), ("memory", "Go on", &[]), ("turn", "Name this chat", &[])]
    {
        let mut agent = rig.agent(Api::Responses, true);
        agent.say("Build it", [plan(&["A"]), work()]).await;
        let mut agent =
            agent.with_header("x-codex-turn-metadata", &json!({"request_kind": kind}).to_string());
        agent.say(text, [Reply::text("Fine")]).await;
        agent.assert_ends_with(expected);
    }
}
