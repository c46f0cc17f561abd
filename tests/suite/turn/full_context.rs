//! Our insertions must not be what makes a request too long.

use super::refusals::steps_down;
use crate::support::*;

const FULL: &str = "This model's maximum context length is 16000 tokens";

fn long_plan() -> Reply {
    let steps: Vec<_> = (0..8)
        .map(|step| format!("Step {step}: fix the off-by-one error in the tokenizer"))
        .collect();
    plan(&steps.iter().map(String::as_str).collect::<Vec<_>>())
}

#[tokio::test]
async fn old_insertions_are_shed_once_and_the_plan_and_the_tool_stay() {
    let rig = Rig::start().await;
    for mut agent in rig.agents() {
        agent
            .say(
                "Go",
                [plan(&["a"]).reasoning("Hmm"), plan(&["a", "b"]).and_work().reasoning("So")],
            )
            .await;
        agent.go_on([work().reasoning("Well")]).await;
        agent.go_on([failure(400, FULL), work().reasoning("Kept")]).await;
        assert_eq!(steps_down(&agent).await, json!(["shed"]));
        let shed = agent.last_round();
        // On Gemini our call bears the signature that the client's needs, so that turn stays.
        let kept = if agent.api == Api::Gemini { 2 } else { 0 };
        assert_eq!((recitations(shed).len(), our_results(shed).len()), (1, kept));
        assert_eq!(shed.tool_names(), ["shell", TOOL]);
        agent.assert_ends_with(&["a", "b"]);

        rig.proxy.restart().await;
        agent.rounds.drain(..agent.rounds.len() - 1);
        agent.go_on([plan(&["☑ a", "b"]).reasoning("Next"), work()]).await;
        agent.go_on([work()]).await;
        agent.assert_ends_with(&["b"]);
        agent.assert_append_only();
        assert_eq!(rig.upstream.refusals(), [""; 0]);
    }
}

#[tokio::test]
async fn a_later_round_that_is_too_long_goes_on_from_the_recitation() {
    let rig = Rig::start().await;
    for mut agent in rig.agents_of_every_memory() {
        let write = Reply::text("One").and_plan(&["a"]).reasoning("Hmm");
        let rounds = match agent.memory {
            // What the upstream has stored cannot be shed.
            Memory::Conversation => vec![write, Reply::text("Two").and_work()],
            _ => vec![
                write,
                failure(413, "too large"),
                Reply::text("Two").and_work().reasoning("So"),
            ],
        };
        assert_eq!(agent.say("Go", rounds).await.text, "One\n\nTwo");
        agent.assert_ends_with(&["a"]);
        agent.go_on([work().reasoning("Next")]).await;
        agent.go_on([work()]).await;
        agent.assert_ends_with(&["a"]);
        assert_eq!(rig.upstream.refusals(), [""; 0]);
    }
}

#[tokio::test]
async fn a_client_that_keeps_to_80_percent_of_the_context_always_fits() {
    const LIMIT: usize = 16_000;
    let rig =
        Rig::scripted(|seen| if seen.body.len() > LIMIT { failure(400, FULL) } else { work() })
            .await;
    for mut agent in APIS_WITH_IDS.map(|api| rig.agent(api, false)) {
        agent.say("Go", [long_plan().and_work()]).await;
        for _ in 0..40 {
            agent.push_results(&"word ".repeat(100));
            while agent.request().to_string().len() > LIMIT * 8 / 10 {
                agent.history.drain(1..3);
            }
            agent.turn([]).await;
            assert_eq!(open_items(agent.last_round()).len(), 8);
        }
        let refused = agent.rounds.iter().filter(|round| round.body.len() > LIMIT).count();
        assert!((1..10).contains(&refused), "{refused} of 40 turns were refused first");
    }
}

#[tokio::test]
async fn a_first_request_may_be_too_long_only_with_our_tool() {
    let rig = Rig::start().await;
    for refusal in [
        failure(400, FULL),
        failure(413, "Request too large."),
        failure(429, "Request too large for m"),
    ] {
        for mut agent in rig.agents() {
            agent.push_user("Go");
            let sent = agent.request().to_string();
            agent.turn([refusal.clone(), Reply::text("Hello")]).await;
            assert_eq!(agent.last_round().body, sent);
        }
    }
}

#[tokio::test]
async fn the_plan_is_back_as_soon_as_the_client_has_compacted() {
    for mut agent in Rig::start().await.agents() {
        agent.say("Go", [plan(&["a"]), work()]).await;
        agent.push_results(&"A long result. ".repeat(100));
        agent.turn([work()]).await;
        agent.go_on([work()]).await;
        agent.go_on([failure(400, FULL), failure(400, FULL), work()]).await;
        assert_eq!(steps_down(&agent).await, json!(["shed", "own"]));
        agent.history.drain(1..agent.history.len() - 1);
        agent.go_on([work()]).await;
        agent.assert_ends_with(&["a"]);
    }
}

#[tokio::test]
async fn what_is_put_back_is_bounded() {
    let mut agent = Rig::configured("limits.buffered = \"2MiB\"").await.agent(Api::Chat, false);
    agent.say("Go", [work()]).await;
    for turn in 0..8 {
        let items: Vec<_> = (0..40)
            .map(|item| format!("{turn}.{item} {}", "fix the parser bug ".repeat(100)))
            .collect();
        let mut arguments = todos(&items.iter().map(String::as_str).collect::<Vec<_>>());
        arguments["merge"] = true.into();
        agent.go_on([write(arguments).and_work()]).await;
        let added = agent.last_round().body.len().saturating_sub(agent.request().to_string().len());
        assert!(added < (2 << 20) / 16, "turn {turn} added {added} bytes");
        assert!(
            turn == 0 || open_items(agent.last_round())[0].starts_with(&format!("{}.0", turn - 1))
        );
    }
}
