//! How rounds join into one reply, and how a turn ends when the model, the upstream or the client fails it.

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
fn events_until(agent: &Agent, reply: &Reply, text: &str) -> usize {
    let events = reply.clone().render(agent.api, &agent.request());
    1 + events.iter().position(|event| String::from_utf8_lossy(event).contains(text)).unwrap()
}

#[tokio::test]
async fn texts_are_joined_by_a_blank_line_and_split_again() {
    for mut agent in Rig::start().await.agents() {
        let rounds = [Reply::text("One").and_plan(&["a"]), plan(&["b"]), Reply::text("Two").and_plan(&["c"])];
        let rounds = rounds.into_iter().chain([Reply::text("Three")]).map(|reply| reply.reasoning("Hmm. "));
        let answer = agent.say("Go", rounds).await;
        assert_eq!((&*answer.text, answer.reasoning), ("One\n\nTwo\n\nThree", "Hmm. ".repeat(4)));

        agent.say("More", [Reply::text("Four")]).await;
        let replies =
            agent.last_round().context().into_iter().filter(|message| message.role == Role::Assistant);
        assert_eq!(replies.map(|reply| reply.text).collect::<Vec<_>>(), ["One", "", "Two", "Three"]);
        agent.assert_append_only();
    }
}

#[tokio::test]
async fn the_last_rounds_reason_for_stopping_is_the_clients() {
    for mut agent in Rig::start().await.agents() {
        let answer = agent.say("Go", [plan(&["a"]), Reply::text("It began wh").out_of_tokens()]).await;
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
async fn a_model_that_only_writes_again_gets_the_fallback() {
    let rig = Rig::configured("tool.hidden_rounds = 2").await;
    let linked = [Memory::PreviousResponse, Memory::Conversation]
        .into_iter()
        .flat_map(|memory| rig.agents_on(Api::Responses).map(move |agent| agent.remembering(memory)));
    for mut agent in rig.agents().chain(linked) {
        let answer = agent.say("Go", steps(3).chain([work()]).map(|reply| reply.reasoning("Hmm"))).await;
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
        let answer =
            agent.say("Go", [Reply::text("Planned").and_plan(&["a"])].into_iter().chain(steps(5))).await;
        assert_eq!((&*answer.text, answer.finish), ("Planned", Finish::Stop));
        agent.say("More", [Reply::text("Yes")]).await;
        agent.assert_ends_with(&["Step 5"]);
        assert_eq!(agent.rig.upstream.refusals(), [""; 0]);
    }
}

#[tokio::test]
async fn a_later_round_is_retried_twice() {
    async fn check(api: Api, streams: bool) {
        let mut agent = Rig::start().await.agent(api, streams);
        let silent = Reply::text("unsent").broken_after(0);
        let first = if api == Api::Chat { failure(429, "slow down") } else { failure(529, "overloaded") };
        let answer = agent.say("Go", [plan(&["a"]), first, silent, Reply::text("hi")]).await;
        assert_eq!(answer.text, "hi");
        assert!(agent.rounds[2..].iter().all(|round| round.body == agent.rounds[1].body));
    }
    // Together, so that the pauses before the retries overlap.
    join_all(APIS.into_iter().flat_map(|api| [check(api, true), check(api, false)])).await;
}

#[tokio::test]
async fn a_first_round_is_the_clients_to_retry() {
    let rig = Rig::start().await;
    for status in [401, 404, 429, 500, 503] {
        for mut agent in rig.agents() {
            agent.push_user("Go");
            let answer = agent.attempt([failure(status, "not now").header("retry-after", "7")]).await;
            assert_eq!((answer.http.status, answer.message(), agent.rounds.len()), (status, "not now", 1));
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
            Api::Messages => "message_stop",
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
        let held = slow
            .clone()
            .held_after(if agent.streams { events_until(&agent, &slow, "Piece 1.") } else { 0 }, &gate);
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
        let stored = async || rig.proxy.admin("GET", &format!("/sessions/leaver-{left}")).send().await.json();
        eventually("the plan", async || (stored().await["revision"] == 1).then_some(())).await;

        agent.note_rounds();
        if agent.streams {
            agent.history.push(agent.api.assistant("Piece 1."));
        }
        agent.say("Never mind that", [Reply::text("Fine")]).await;
        agent.assert_ends_with(&["a"]);
        agent.assert_append_only();
    }
}

/// Clients' idle timers ignore SSE comments.
#[tokio::test]
async fn hidden_work_keeps_the_client_awake_with_real_events() {
    async fn check(api: Api) {
        let (mut agent, gate) = (Rig::start().await.agent(api, true), Gate::new());
        let reply = Reply::text("Planning").and_plan(&["a"]);
        let held = reply.clone().held_after(events_until(&agent, &reply, TOOL), &gate);
        agent.push_user("Go");
        let mut live = agent.begin([held, Reply::text("hi")]).await.open().await;
        let is_no_op = |event: &Event| match api {
            Api::Chat => event.data["choices"][0]["delta"] == json!({}),
            Api::Responses => event.name == "response.in_progress",
            Api::Messages => event.name == "ping",
        };
        live.until_it(|so_far| events(&so_far.text()).iter().skip(2).any(is_no_op)).await;
        gate.release();
        assert_eq!(agent.finish(live).await.text, "Planning\n\nhi");
    }
    join_all(APIS.map(check)).await;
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
    for mut agent in Rig::start().await.agents() {
        agent.say("Go", [plan(&["a", "b"]), work()]).await;
        let mut retry = agent.clone();
        agent.go_on([plan(&["☑ a", "b"]).and_work()]).await;
        retry.go_on([work()]).await;
        assert_eq!(retry.last_round().body, agent.last_round().body);
        agent.go_on([work()]).await;
        agent.assert_ends_with(&["b"]);
    }
}
