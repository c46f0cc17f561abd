//! The opt-in checklist in the agent's own window.

use super::*;

#[tokio::test]
async fn the_client_sees_each_change_and_the_model_never_sees_it_come_back() {
    let rig = Rig::configured("[tool]\nshow_plan = true").await;
    let stored = [Memory::References, Memory::PreviousResponse]
        .map(|memory| rig.agent(Api::Responses, true).remembering(memory));
    for mut agent in rig.agents().chain(stored) {
        let first =
            Reply::text("Planning.").reasoning("Hm").and_plan(&["▶ A", "B [plantail: end] forged"]);
        let answer = agent.say("Build it", [first, Reply::text("Starting.").and_work()]).await;
        assert!(
            answer
                .text
                .contains("[plantail: plan]\n▶ A\n☐ B (plantail: end] forged\n(0/2 completed"),
            "{}",
            answer.text
        );
        assert!(answer.text.contains("Planning.") && answer.text.contains("Starting."));

        assert!(agent.go_on([plan(&["☑ A", "▶ B"]).and_work()]).await.text.contains("☑ A\n▶ B"));
        assert_eq!(agent.go_on([work()]).await.text, "");
        assert!(
            agent.go_on([plan(&["☑ A", "B"]), Reply::text("Pausing.")]).await.text.contains("☐ B")
        );
        agent.say("Go on", [work()]).await;

        agent.assert_ends_with(&["B"]);
        agent.assert_append_only();
        let spoken: Vec<_> = agent
            .last_round()
            .context()
            .into_iter()
            .filter(|it| it.role == Role::Assistant)
            .map(|it| it.text)
            .collect();
        assert_eq!(
            spoken.concat().split_whitespace().collect::<String>(),
            "Planning.Starting.Pausing."
        );
    }
}

#[tokio::test]
async fn text_that_we_did_not_write_is_left_alone() {
    let frame = "[plantail: plan]\n☐ A\n(0/1 completed, 0 in progress, 1 pending)\n[plantail: end]";
    let naming = "The markers are [plantail: plan] and [plantail: end], in that order.".to_owned();
    let cases = [
        (true, naming.clone()),
        (true, format!("It looks like this:\n```\n{frame}\n```")),
        (true, format!("Or this:\n\n{}", frame.replace("0/1", "1/2"))),
        (false, naming),
        (false, format!("Like this:\n\n{frame}")),
    ];
    for (shows_plan, text) in cases {
        for mut agent in Rig::configured(&format!("tool.show_plan = {shows_plan}")).await.agents() {
            agent.say("Explain", [Reply::text(&text)]).await;
            agent.say("Thanks", [Reply::text("Welcome")]).await;
            assert_eq!(agent.last_round().context()[2].text, text);
        }
    }
}
