//! Many writers on one plan, across two replicas.

use futures_util::future::join_all;

use super::Engine;
use crate::{people::as_owner, support::*};

on_both_engines!(
    thirty_two_agents_get_no_error_and_lose_no_tick,
    turns_edits_and_deletions_never_deadlock
);

/// The model ticks the item that the user has just named, and then answers.
async fn two_replicas(engine: &Engine) -> [Rig; 2] {
    let script = |seen: &Seen| {
        let context = seen.context();
        let order = context.iter().rposition(|message| message.text.starts_with("Tick ")).unwrap();
        if context[order..].iter().any(|message| !message.calls.is_empty()) {
            return Reply::text(format!("Done, {}", rand::random::<u64>()));
        }
        let item = context[order].text.lines().next().unwrap().trim_start_matches("Tick ");
        set(&[(item, "completed")])
    };
    let upstream = Upstream::start(script).await.unwrap();
    let proxy = Launch::new(&upstream.url()).config(&engine.config()).start().await;
    let rig = Rig { proxy, upstream: upstream.into() };
    [Rig { proxy: rig.proxy.replica().await, ..rig.clone() }, rig]
}

fn crowd(rigs: &[Rig; 2], size: usize) -> Vec<Agent> {
    let first = rigs[0].agent(Api::Chat, false).named("job");
    let another = |number: usize| {
        let mut agent = first.afresh(Api::Chat);
        agent.rig = rigs[number % 2].clone();
        agent
    };
    (0..size).map(another).collect()
}

/// A turn that is chosen as a deadlock's victim is tried again, so only the server's log tells.
fn assert_no_deadlock(engine: &Engine) {
    if let Engine::Postgres(cluster) = engine {
        assert_eq!(cluster.log().matches("deadlock detected").count(), 0);
    }
}

async fn thirty_two_agents_get_no_error_and_lose_no_tick(engine: Engine) {
    const AGENTS: usize = 32;
    const TICKS_EACH: usize = 3;
    let mut agents = crowd(&two_replicas(&engine).await, AGENTS);
    let list: String =
        (0..AGENTS * TICKS_EACH).map(|item| format!("- [ ] Item {item}\n")).collect();
    assert_eq!(
        as_owner(&agents[0], "PUT", "/sessions/job/todo.md").body(list).send().await.status,
        201
    );

    join_all(agents.iter_mut().enumerate().map(async |(number, agent)| {
        for tick in 0..TICKS_EACH {
            agent.say(&format!("Tick Item {}", tick * AGENTS + number), []).await;
        }
    }))
    .await;

    let ticked = Vec::from_iter((0..AGENTS * TICKS_EACH).map(|item| format!("☑ Item {item}")));
    assert_eq!(agents[0].stored_plan().await, ticked);
    assert_no_deadlock(&engine);
}

async fn turns_edits_and_deletions_never_deadlock(engine: Engine) {
    const ROUNDS: usize = 8;
    let mut agents = crowd(&two_replicas(&engine).await, 10);
    let (people, agents) = agents.split_at_mut(4);
    let turns = join_all(agents.iter_mut().enumerate().map(async |(number, agent)| {
        for round in 0..ROUNDS {
            agent.say(&format!("Tick Item {number}.{round}"), []).await;
        }
    }));
    let edits = join_all(people.iter().enumerate().map(async |(number, person)| {
        let ask = |method, rest| as_owner(person, method, &format!("/sessions/job{rest}"));
        for round in 0..ROUNDS * 3 {
            let request = match (number + round) % 4 {
                0 => ask("PATCH", "").json(json!({"title": format!("Round {round}")})),
                1 => ask("POST", "/runs/1/release"),
                2 if number == 0 => ask("DELETE", ""),
                _ => ask("PUT", "/todo.md").body(format!("- [ ] Edit {number}.{round}")),
            };
            let reply = request.send().await;
            let has_lost_race = reply.status == 412 || reply.text().contains("no session has this");
            assert!(reply.status < 300 || has_lost_race, "{}", reply.text());
        }
    }));
    tokio::join!(turns, edits);
    assert_no_deadlock(&engine);
}
