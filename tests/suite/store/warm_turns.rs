//! A turn that continues a session writes the store once. It reads PostgreSQL once, and SQLite not at all.

use super::Engine;
use crate::{gateway::operator::*, support::*};

on_both_engines!(of_a_named_session_with_a_key);

const TURNS: u64 = 20;

async fn operations(proxy: &Proxy) -> [u64; 2] {
    let metrics =
        http::get(&proxy.url("/metrics")).bearer(&proxy.admin_token()).send().await.text();
    ["read", "write"].map(|operation| {
        let name = format!("plantail_store_seconds_count{{operation=\"{operation}\"}} ");
        metrics.lines().find_map(|line| line.strip_prefix(&name)).expect(&metrics).parse().unwrap()
    })
}

/// The reads and the writes of one plain turn.
async fn per_turn(agent: &mut Agent) -> [u64; 2] {
    let before = operations(&agent.rig.proxy).await;
    for turn in 0..TURNS {
        agent.go_on([work_on(turn as usize)]).await;
    }
    let after = operations(&agent.rig.proxy).await;
    // The division drops the few that the scrape and the proxy's upkeep make.
    [(after[0] - before[0]) / TURNS, (after[1] - before[1]) / TURNS]
}

async fn of_a_named_session_with_a_key(engine: Engine) {
    let (rig, operator) = gateway(&engine.config()).await;
    let mut agent =
        keyed(rig.agent(Api::Chat, true), &operator.add_key(&["alice"]).await).named("job");
    agent.say("Go", [plan(&["a", "b"]), work()]).await;

    let reads = u64::from(matches!(engine, Engine::Postgres(_)));
    assert_eq!(per_turn(&mut agent).await, [reads, 1]);

    agent.edit_plan("- [ ] by a person").await;
    agent.go_on([work()]).await;
    agent.assert_ends_with(&["by a person"]);
}

#[tokio::test]
async fn of_every_api_with_no_name_or_with_a_plan_that_waited() {
    let rig = Rig::start().await;
    let waiting = rig.proxy.admin("PUT", "/sessions/job/todo.md").body("- [ ] a");
    assert_eq!(waiting.send().await.status, 201);
    for mut agent in rig.streaming_agents().chain([rig.agent(Api::Chat, true).named("job")]) {
        agent.say("Go", [plan(&["a", "b"]), work()]).await;
        assert_eq!(per_turn(&mut agent).await, [0, 1], "{:?}", agent.api);
    }
}
