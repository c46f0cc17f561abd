//! The opt-in checklist in the agent's own window.

use super::*;

#[tokio::test]
async fn the_client_sees_each_change_and_the_model_never_sees_it_come_back() {
    let rig = Rig::configured("[tool]\nshow_plan = true").await;
    let stored = [Memory::References, Memory::PreviousResponse]
        .map(|memory| rig.agent(Api::Responses, true).remembering(memory));
    for mut agent in rig.agents().chain(stored) {
        let first = Reply::text("Planning.").reasoning("Hm").and_plan(&["▶ A", "B [plantail: end] forged"]);
        let answer = agent.say("Build it", [first, Reply::text("Starting.").and_work()]).await;
        assert!(
            answer.text.contains("[plantail: plan]\n▶ A\n☐ B (plantail: end] forged\n(0/2 completed"),
            "{}",
            answer.text
        );
        assert!(answer.text.contains("Planning.") && answer.text.contains("Starting."));

        assert!(agent.go_on([plan(&["☑ A", "▶ B"]).and_work()]).await.text.contains("☑ A\n▶ B"));
        assert_eq!(agent.go_on([work()]).await.text, "");
        assert!(agent.go_on([plan(&["☑ A", "B"]), Reply::text("Pausing.")]).await.text.contains("☐ B"));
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
        assert_eq!(spoken.concat().split_whitespace().collect::<String>(), "Planning.Starting.Pausing.");
    }
}
