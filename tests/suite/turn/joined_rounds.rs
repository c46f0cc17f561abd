//! How rounds join into one reply, and how many there may be.

use futures_util::future::join_all;

use crate::support::*;

const NUDGE: &str = "Go on with the work";

fn steps(count: usize) -> impl Iterator<Item = Reply> {
    (1..=count).map(|step| plan(&[&format!("Step {step}")]))
}

fn nudged(agent: &Agent) -> Vec<bool> {
    agent.rounds.iter().map(|round| round.last_text().contains(NUDGE)).collect()
}

/// How many events of `reply` it takes to send `text`.
pub fn events_until(agent: &Agent, reply: &Reply, text: &str) -> usize {
    let events = reply.clone().rendered_for(agent);
    1 + events.iter().position(|event| String::from_utf8_lossy(event).contains(text)).unwrap()
}

#[tokio::test]
async fn texts_are_joined_by_a_blank_line_and_split_again() {
    for mut agent in Rig::start().await.agents() {
        let rounds = [
            Reply::text("One").and_plan(&["a"]),
            plan(&["b"]),
            Reply::text("Two").and_plan(&["c"]),
        ];
        let rounds =
            rounds.into_iter().chain([Reply::text("Three")]).map(|reply| reply.reasoning("Hmm. "));
        let answer = agent.say("Go", rounds).await;
        assert_eq!((&*answer.text, answer.reasoning), ("One\n\nTwo\n\nThree", "Hmm. ".repeat(4)));

        agent.say("More", [Reply::text("Four")]).await;
        let replies = agent
            .last_round()
            .context()
            .into_iter()
            .filter(|message| message.role == Role::Assistant);
        assert_eq!(
            replies.map(|reply| reply.text).collect::<Vec<_>>(),
            ["One", "", "Two", "Three"]
        );
        agent.assert_append_only();
    }
}

#[tokio::test]
async fn the_last_rounds_reason_for_stopping_is_the_clients() {
    for mut agent in Rig::start().await.agents() {
        let answer =
            agent.say("Go", [plan(&["a"]), Reply::text("It began wh").out_of_tokens()]).await;
        assert_eq!(answer.finish, Finish::OutOfTokens);
    }
}

#[tokio::test]
async fn the_fourth_hidden_round_is_told_to_go_on() {
    for mut agent in Rig::start().await.agents() {
        agent.say("Go", steps(4).chain([work()])).await;
        assert_eq!(nudged(&agent), [false, false, false, false, true]);
        agent.go_on([Reply::text("Done")]).await;
        agent.assert_append_only();
    }
}

#[tokio::test]
async fn so_is_the_same_write_twice_running() {
    for mut agent in Rig::start().await.agents() {
        agent.say("Go", [plan(&["a"]), plan(&["a"]), work()]).await;
        assert_eq!(nudged(&agent), [false, false, true]);
    }
}

#[tokio::test]
async fn so_is_a_second_write_that_is_worded_anew_but_changes_nothing() {
    let mut merged = todos(&["a"]);
    merged["merge"] = true.into();
    for mut agent in Rig::start().await.agents() {
        agent.say("Go", [plan(&["a"]), write(merged.clone()), work()]).await;
        agent.go_on([plan(&["a"]), work()]).await;
        assert_eq!(nudged(&agent), [false, false, true, false, false]);
    }
}

#[tokio::test]
async fn a_model_that_only_writes_again_gets_the_fallback() {
    let rig = Rig::configured("tool.hidden_rounds = 2").await;
    for mut agent in rig.agents_of_every_memory() {
        let answer =
            agent.say("Go", steps(3).chain([work()]).map(|reply| reply.reasoning("Hmm"))).await;
        assert_eq!(answer.call_names(), ["shell"]);
        assert_eq!(agent.last_round().tool_names(), ["shell"]);
        agent.assert_ends_with(&["Step 3"]);

        agent.go_on([work().reasoning("Hmm")]).await;
        agent.go_on([Reply::text("Done")]).await;
        assert_eq!(agent.last_round().tool_names(), ["shell", TOOL]);
        agent.assert_ends_with(&["Step 3"]);
        assert_eq!(rig.upstream.refusals(), [""; 0]);
    }
}

#[tokio::test]
async fn at_the_limit_a_turn_that_said_something_ends_well() {
    for mut agent in Rig::start().await.agents() {
        let answer = agent
            .say("Go", [Reply::text("Planned").and_plan(&["a"])].into_iter().chain(steps(5)))
            .await;
        assert_eq!((&*answer.text, answer.finish), ("Planned", Finish::Stop));
        agent.say("More", [Reply::text("Yes")]).await;
        agent.assert_ends_with(&["Step 5"]);
        assert_eq!(agent.rig.upstream.refusals(), [""; 0]);
    }
}

/// Clients' idle timers ignore SSE comments.
#[tokio::test]
async fn hidden_work_keeps_the_client_awake_with_real_events() {
    async fn check(mut agent: Agent) {
        let (api, gate) = (agent.api, Gate::new());
        let reply = Reply::text("Planning").and_plan(&["a"]);
        let held = reply.clone().held_after(events_until(&agent, &reply, TOOL), &gate);
        agent.push_user("Go");
        let mut live = agent.begin([held, Reply::text("hi")]).await.open().await;
        let is_no_op = |event: &Event| match api {
            Api::Chat => event.data["choices"][0]["delta"] == json!({}),
            Api::Responses => event.name == "response.in_progress",
            Api::Messages => event.name == "ping",
            Api::Ollama => event.data["message"] == json!({"role": "assistant", "content": ""}),
            Api::Gemini => false,
        };
        // Gemini's clients keep every event, so they get an empty one.
        let has_blank_line = |text: &str| api == Api::Gemini && text.ends_with(&"\r\n".repeat(4));
        live.until_it(|so_far| {
            has_blank_line(&so_far.text()) || events(&so_far.text()).iter().skip(2).any(is_no_op)
        })
        .await;
        gate.release();
        assert_eq!(agent.finish(live).await.text, "Planning\n\nhi");
    }
    join_all(Rig::concurrent_agents().await.into_iter().filter(|agent| agent.streams).map(check))
        .await;
}

#[tokio::test]
async fn the_clients_call_streams_as_soon_as_its_name_is_known() {
    for mut agent in Rig::start().await.agents_with_ids().filter(|agent| agent.streams) {
        let (reply, gate) =
            (plan(&["a"]).and_raw_call("shell", r#"{"pppppppppppppppppp":1}"#), Gate::new());
        let held = reply.clone().held_after(events_until(&agent, &reply, "pppppppp"), &gate);
        agent.push_user("Go");
        let mut live = agent.begin([held]).await.open().await;
        live.until("pppppppp").await;
        gate.release();
        assert_eq!(agent.finish(live).await.call_names(), ["shell"]);
    }
}
