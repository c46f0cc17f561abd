//! A recitation that the model copies into its reply does not reach the client, and changes nothing.

use crate::support::*;

const ECHO: &str = "<plan-status>\n☑ A\n▶ B\n(1/2 completed, 1 in progress)\n</plan-status>";

async fn with_a_plan(mut agent: Agent) -> Agent {
    agent.say("Go", [plan(&["▶ A", "B"]), work()]).await;
    agent
}

#[tokio::test]
async fn the_text_and_the_calls_around_it_are_kept() {
    for agent in Rig::start().await.agents_of_every_memory() {
        let mut agent = with_a_plan(agent).await;
        agent.may_quote = true;
        for (written, shown) in [
            (format!("Before.\n{ECHO}\nAfter."), "Before.\nAfter."),
            (format!("{ECHO}\n\nOn to B."), "On to B."),
            (format!("Twice: {ECHO}{ECHO}"), "Twice: "),
            ("Cut off.\n<plan-status>\n▶ A\n☐ B".to_owned(), "Cut off.\n"),
            ("<plan-status>\n▶ A\nIt is 42.\n(In metres.)".to_owned(), "It is 42.\n(In metres.)"),
            (
                "<plan-status>\n▶ A\n\nThat lacks its end, </plan-status>.".to_owned(),
                "That lacks its end, </plan-status>.",
            ),
            ("<plan-status>Now do only the next step: A.</plan-status>".to_owned(), ""),
            (ECHO.to_owned(), ""),
        ] {
            let answer = agent.go_on([Reply::text(written).and_work()]).await;
            assert_eq!((answer.text.as_str(), answer.call_names()), (shown, vec!["shell"]));
        }
        assert_eq!(agent.stored_plan().await, ["▶ A", "B"]);
        agent.assert_append_only();
    }
}

#[tokio::test]
async fn a_reply_that_is_only_an_echo_is_asked_for_again_once() {
    for agent in Rig::start().await.agents_of_every_memory() {
        let mut agent = with_a_plan(agent).await;
        let answer = agent.go_on([Reply::text(ECHO), work()]).await;
        assert_eq!((answer.text.as_str(), answer.call_names()), ("", vec!["shell"]));
        assert!(agent.last_round().last_text().contains("Do not repeat the plan."));
        assert_eq!(agent.last_round().context().iter().nth_back(1).unwrap().role, Role::Assistant);

        let answer = agent.go_on([Reply::text(ECHO), Reply::text(ECHO)]).await;
        assert_eq!((answer.text.as_str(), answer.finish), ("", Finish::Stop));
        agent.say("Well?", [work()]).await;
        assert_eq!(agent.stored_plan().await, ["▶ A", "B"]);
        agent.assert_append_only();
    }
}

#[tokio::test]
async fn code_and_talk_of_the_tag_are_the_models_own_text() {
    for agent in Rig::start().await.agents() {
        let mut agent = with_a_plan(agent).await;
        agent.may_quote = true;
        for text in [
            format!("It looks like this:\n```\n{ECHO}\n```"),
            "The `<plan-status>` tag ends with `</plan-status>`.".to_owned(),
            "A <plan-status> block lists what is open.".to_owned(),
            "It begins with <plan-".to_owned(),
            "I removed <plan-status>\nfrom two files:\n+ a.rs\n+ b.rs\nDone".to_owned(),
        ] {
            assert_eq!(agent.go_on([Reply::text(&text).and_work()]).await.text, text);
        }
    }
}

#[tokio::test]
async fn a_model_that_was_shown_neither_a_plan_nor_our_tool_has_nothing_to_echo() {
    for mut agent in Rig::configured("tool.when = 'with_tools'").await.agents() {
        agent.tools.clear();
        agent.may_quote = true;
        assert_eq!(agent.say("Print this fixture", [Reply::text(ECHO)]).await.text, ECHO);
    }
}
