//! The opt-in reminder to a model that stops with items pending.

use super::*;

const ON: &str = "[tool]\nstop_guard = true";

#[tokio::test]
async fn it_reminds_in_a_hidden_round_and_history_stays_append_only() {
    let rig = Rig::configured(ON).await;
    let stored = [Memory::PreviousResponse, Memory::Conversation]
        .map(|memory| rig.agent(Api::Responses, true).remembering(memory));
    for mut agent in rig.agents().chain(stored) {
        agent.say("Build it", [plan(&["A", "B"]).and_work()]).await;
        let answer = agent
            .go_on([
                Reply::text("All done.").reasoning("Is it?"),
                Reply::text("Not quite.").and_work(),
            ])
            .await;
        assert_eq!(
            (&*answer.text, answer.call_names()),
            ("All done.\n\nNot quite.", vec!["shell"])
        );
        assert!(agent.last_round().last_text().starts_with("The plan still has open items"));
        agent.assert_ends_with(&["A", "B"]);
        agent.go_on([plan(&["☑ A", "☑ B"]), Reply::text("Now it is.")]).await;
        agent.assert_append_only();
    }
}

#[tokio::test]
async fn it_fires_twice_at_most_and_only_while_that_makes_progress() {
    let (rig, stop) = (Rig::configured(ON).await, || Reply::text("Done."));
    let mut idle = planned(&rig, &["A", "B", "C"]).await;
    idle.go_on([stop(), work()]).await;
    assert_eq!(idle.go_on([stop()]).await.text, "Done.");

    let mut slow = planned(&rig, &["A", "B", "C"]).await;
    slow.go_on([stop(), plan(&["☑ A", "B", "C"]).and_work()]).await;
    slow.go_on([stop(), plan(&["☑ A", "☑ B", "C"]).and_work()]).await;
    assert_eq!(slow.go_on([stop()]).await.text, "Done.");
}

/// A turn fails its test if it asks the upstream for one more round than was scripted.
#[tokio::test]
async fn it_leaves_alone_a_question_a_cut_reply_a_blocked_plan_and_another_task() {
    let rig = Rig::configured(ON).await;
    for mut agent in rig.agents() {
        agent.say("Build it", [plan(&["A"]).and_work()]).await;
        for text in [
            "Which one?\n1. Postgres\n2. SQLite",
            "**Shall I go on?**",
            "要继续吗？",
            "Let me know which you prefer.",
        ] {
            assert_eq!(agent.clone().go_on([Reply::text(text)]).await.text, text);
        }
        assert_eq!(
            agent.clone().go_on([Reply::text("So far").out_of_tokens()]).await.text,
            "So far"
        );

        let blocked =
            write(json!({"todos": [{"content": "A", "status": "blocked"}, {"content": "B"}]}));
        assert_eq!(agent.clone().go_on([blocked, Reply::text("Stuck.")]).await.text, "Stuck.");

        agent.say("First, what time is it", [work()]).await;
        assert_eq!(agent.go_on([Reply::text("Noon.")]).await.text, "Noon.");
    }
    let mut by_default = planned(&Rig::start().await, &["A"]).await;
    assert_eq!(by_default.go_on([Reply::text("Done.")]).await.text, "Done.");
}

#[tokio::test]
async fn it_covers_a_plan_that_was_handed_over() {
    let rig = Rig::configured(ON).await;
    rig.proxy.admin("PUT", "/sessions/job/todo.md").body("- [ ] A").send().await;
    let mut agent = rig.agent(Api::Chat, true).named("job");
    agent.say("Get going", [work()]).await;
    agent.go_on([Reply::text("Done."), work()]).await;
    assert!(agent.last_round().last_text().starts_with("The plan still has open items"));
}
