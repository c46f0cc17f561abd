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

async fn listed_sessions(agent: &Agent) -> usize {
    elements(&agent.http("GET", "/plantail/api/sessions").send().await.ok()["sessions"]).len()
}

#[tokio::test]
async fn a_conversation_replayed_without_its_tools_under_other_instructions_is_one() {
    for mut agent in Rig::start().await.agents() {
        agent.say("Build it", [plan(&["A"]), work()]).await;
        agent.go_on([work()]).await;
        let mut side = agent.clone();
        (side.system, side.tools) = ("You condense transcripts.".into(), Vec::new());
        side.push_user("Now.");

        side.turn([Reply::text(SUMMARY)]).await;
        assert!(
            side.last_round().tool_names().is_empty()
                && !side.last_round().last_text().contains("plan-status")
        );
        assert_eq!(agent.stored().await["usage"]["turns"], 2);

        restart_from(&mut agent, SUMMARY);
        agent.turn([work()]).await;
        agent.assert_ends_with(&["A"]);
        assert_eq!(listed_sessions(&agent).await, 1);
    }
}

#[tokio::test]
async fn a_last_step_without_tools_is_a_turn_even_if_its_instructions_have_grown() {
    for mut agent in Rig::start().await.agents() {
        agent.say("Build it", [plan(&["A"]), work()]).await;
        agent.system += "\nYou are out of steps.";
        agent.tools.clear();
        agent.go_on([Reply::text("I got this far")]).await;
        agent.assert_ends_with(&["A"]);
    }
}

#[tokio::test]
async fn a_request_without_tools_is_one_if_its_reply_may_have_at_most_64_tokens() {
    let rig = Rig::start().await;
    for (api, limit) in APIS.into_iter().flat_map(|api| [(api, 64), (api, 65)]) {
        let mut agent = rig.agent(api, false).with_header("x-plantail-session", "job");
        agent.tools.clear();
        match api {
            Api::Chat | Api::Messages => agent.set("max_tokens", limit),
            Api::Responses => agent.set("max_output_tokens", limit),
            Api::Gemini => agent.set("generationConfig", json!({"maxOutputTokens": limit})),
            Api::Ollama => agent.set("options", json!({"num_predict": limit})),
        }
        agent.say("Is this spam?", [Reply::text("No")]).await;
        let turns = usize::from(limit > 64);
        assert_eq!(
            (agent.last_round().tool_names().len(), listed_sessions(&agent).await),
            (turns, turns)
        );
    }
}

#[tokio::test]
async fn a_summariser_that_quotes_a_chat_without_tools_is_one_with_no_profile() {
    let edit = "I will change the exporter so that every amount is parsed as a Decimal first.";
    let mut agent = Rig::configured("clients.built_in = false").await.agent(Api::Chat, true);
    agent.tools.clear();
    agent.say("Build it", [plan(&["A"]), Reply::text(edit)]).await;
    let mut side = agent.afresh(Api::Chat);
    (side.system, side.tools) =
        ("*Briefly* summarize this partial conversation.".into(), Vec::new());
    side.push_user(&format!("# USER\nBuild it\n# ASSISTANT\n{edit}\n"));
    let sent = side.request().to_string();
    side.turn([Reply::text(SUMMARY)]).await;
    assert_eq!((&side.last_round().body[..], listed_sessions(&agent).await), (sent.as_bytes(), 1));
}

const CLASSIFIER: &str = "You judge whether a command is safe.";

async fn assert_untouched(mut check: Agent, system: &str, text: &str) {
    (check.system, check.tools) = (system.into(), Vec::new());
    check.push_user(text);
    let sent = check.request().to_string();
    check.turn([Reply::text("Safe")]).await;
    assert_eq!(check.last_round().body, sent);
}

#[tokio::test]
async fn beside_an_agent_with_tools_a_request_with_none_and_other_instructions_is_one() {
    let rig = Rig::start().await;
    let by_header = rig.agents().map(|agent| agent.with_header("x-claude-code-session-id", "s1"));
    for mut agent in rig.agents().map(|agent| agent.named("job")).chain(by_header) {
        agent.say("Build it", [plan(&["Drop the table"]), work()]).await;
        assert_untouched(agent.afresh(agent.api), CLASSIFIER, "rm -rf build").await;
        let same_first_line = format!("{}\n{}", agent.system, CLASSIFIER.repeat(50));
        assert_untouched(agent.afresh(agent.api), &same_first_line, "rm -rf build").await;
        assert_eq!(agent.stored().await["usage"]["turns"], 1);

        let mut restarted = agent.afresh(agent.api);
        restarted.tools.clear();
        restarted.say("Sum up where we are", [Reply::text("Here")]).await;
        restarted.assert_ends_with(&["Drop the table"]);
    }
}

#[tokio::test]
async fn a_check_that_quotes_the_agents_summary_is_one() {
    for agent in Rig::start().await.agents() {
        let mut agent = agent.named("job");
        agent.say("Build it", [plan(&["A"]), work()]).await;
        agent.clone().say(SUMMARISE, [Reply::text(SUMMARY)]).await;
        assert_untouched(agent.afresh(agent.api), CLASSIFIER, &format!("{SUMMARY}\nrm -rf build"))
            .await;
    }
}
