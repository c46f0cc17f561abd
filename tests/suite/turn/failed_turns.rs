//! How a turn ends when the upstream, the client or the proxy itself fails it.

use futures_util::future::join_all;

use super::joined_rounds::events_until;
use crate::support::*;

#[tokio::test]
async fn a_later_round_is_retried_twice() {
    async fn check(mut agent: Agent) {
        let silent = Reply::text("unsent").broken_after(0);
        let first = if agent.api == Api::Chat {
            failure(429, "slow down")
        } else {
            failure(529, "overloaded")
        };
        let answer = agent.say("Go", [plan(&["a"]), first, silent, Reply::text("hi")]).await;
        assert_eq!(answer.text, "hi");
        assert!(agent.rounds[2..].iter().all(|round| round.body == agent.rounds[1].body));
    }
    // Together, so that the pauses before the retries overlap.
    join_all(Rig::concurrent_agents().await.into_iter().map(check)).await;
}

#[tokio::test]
async fn a_first_round_is_the_clients_to_retry() {
    let rig = Rig::start().await;
    for status in [401, 409, 429, 500, 503] {
        for mut agent in rig.agents() {
            agent.push_user("Go");
            let answer =
                agent.attempt([failure(status, "not now").header("retry-after", "7")]).await;
            assert_eq!(
                (answer.http.status, answer.message(), agent.rounds.len()),
                (status, "not now", 1)
            );
            assert_eq!(answer.http.header("retry-after"), Some("7"));
        }
    }
}

#[tokio::test]
async fn a_stream_that_stops_at_any_event_never_looks_complete() {
    let reply = Reply::text("Some text").and_plan(&["b"]).and_work();
    let rig = Rig::start().await;
    for api in APIS {
        let agent = rig.agent(api, true);
        let finish = match api {
            Api::Chat => r#""finish_reason":"tool_calls""#,
            Api::Responses => "response.completed",
            Api::Messages => r#""stop_reason":"tool_use""#,
            Api::Gemini => "finishReason",
            Api::Ollama => "done_reason",
        };
        for events in 1..events_until(&agent, &reply, finish) {
            let mut agent = rig.agent(api, true);
            let cut = if events % 4 == 0 {
                reply.clone().broken_after(events)
            } else {
                reply.clone().ended_after(events)
            };
            let earlier = if events % 3 == 0 { vec![plan(&["a"])] } else { Vec::new() };
            agent.push_user("Go");
            let answer = agent.attempt(earlier.into_iter().chain([cut])).await;
            assert_eq!(
                (answer.code(), &answer.finish),
                ("plantail_upstream_broken", &Finish::Missing),
                "{events}"
            );
            assert!(!answer.http.text().contains(TOOL));
        }
    }
}

#[tokio::test]
async fn a_client_that_leaves_cancels_the_round_and_its_plan_is_kept() {
    let rig = Rig::start().await;
    for (left, agent) in rig.agents().enumerate() {
        let (mut agent, gate) = (agent.named(&format!("leaver-{left}")), Gate::new());
        let slow = Reply::text("Piece 1.Piece 2.");
        let held = slow.clone().held_after(
            if agent.streams { events_until(&agent, &slow, "Piece 1.") } else { 0 },
            &gate,
        );
        agent.push_user("Go");
        let request = agent.begin([plan(&["a"]), held]).await;
        match agent.streams {
            true => request.open().await.until("Piece 1.").await,
            false => tokio::select! {
                _ = request.open() => panic!("the reply is held"),
                reached = gate.reached() => reached.unwrap(),
            },
        }
        eventually("the upstream call to be cancelled", async || {
            (rig.upstream.abandoned() > left).then_some(())
        })
        .await;
        let stored = async || {
            rig.proxy.admin("GET", &format!("/sessions/leaver-{left}")).send().await.json()
        };
        eventually("the turn to be stored", async || {
            stored().await["last_turn"].is_object().then_some(())
        })
        .await;

        agent.note_rounds();
        if agent.streams {
            agent.history.push(agent.api.assistant("Piece 1."));
        }
        agent.say("Never mind that", [Reply::text("Fine")]).await;
        agent.assert_ends_with(&["a"]);
        agent.assert_append_only();
    }
}

#[tokio::test]
async fn a_turn_is_stored_by_the_time_the_client_sees_its_end() {
    for mut agent in Rig::start().await.agents() {
        agent.push_user("Go");
        let mut live = agent.begin([plan(&["a"]).and_work()]).await.open().await;
        let api = agent.api;
        live.until_it(|so_far| Answer::read(api, so_far.clone()).finish == Finish::Calls).await;
        agent.rig.proxy.restart().await;
        agent.note_rounds();
        agent.keep(&Answer::read(api, live.so_far));
        agent.go_on([Reply::text("Done")]).await;
        agent.assert_ends_with(&["a"]);
        agent.assert_append_only();
    }
}

#[tokio::test]
async fn a_retry_sees_the_plan_as_it_stood() {
    for mut agent in Rig::start().await.agents_with_ids() {
        agent.say("Go", [plan(&["a", "b"]), work()]).await;
        let mut retry = agent.clone();
        agent.go_on([plan(&["☑ a", "b"]).and_work()]).await;
        retry.go_on([work()]).await;
        assert_eq!(retry.last_round().body, agent.last_round().body);
        agent.go_on([work()]).await;
        agent.assert_ends_with(&["b"]);
    }
}

#[tokio::test]
async fn a_turn_that_failed_after_a_hidden_round_can_be_sent_again() {
    let rig = Rig::start().await;
    for mut agent in rig.agents_of_every_memory() {
        agent.say("Go", [plan(&["a"]).and_work()]).await;
        agent.push_results("ok");
        let answer = agent
            .attempt([plan(&["a", "b"]).reasoning("Hmm"), failure(401, "the key has expired")])
            .await;
        assert_eq!(answer.message(), "the key has expired");
        agent.turn([Reply::text("Done")]).await;
        assert_eq!(rig.upstream.refusals(), [""; 0]);
        // A conversation has stored the hidden round, and so goes on from it.
        agent.assert_ends_with(if agent.memory == Memory::Conversation {
            &["a", "b"]
        } else {
            &["a"]
        });
    }
}
