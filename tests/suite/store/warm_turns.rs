//! A turn that continues a session reads the store once and writes it once, however the session is known.

use super::Engine;
use crate::{gateway::operator::*, support::*};

on_both_engines!(a_named_turn_with_a_key_reads_once_and_writes_once);

const TURNS: u64 = 20;

async fn operations(proxy: &Proxy) -> [u64; 2] {
    let metrics =
        http::get(&proxy.url("/metrics")).bearer(&proxy.admin_token()).send().await.text();
    ["read", "write"].map(|operation| {
        let name = format!("plantail_store_seconds_count{{operation=\"{operation}\"}} ");
        metrics.lines().find_map(|line| line.strip_prefix(&name)).expect(&metrics).parse().unwrap()
    })
}

async fn a_named_turn_with_a_key_reads_once_and_writes_once(engine: Engine) {
    let (rig, operator) = gateway(&engine.config()).await;
    let mut agent =
        keyed(rig.agent(Api::Chat, true), &operator.add_key(&["alice"]).await).named("job");
    agent.say("Go", [plan(&["a", "b"]), work()]).await;

    let before = operations(&rig.proxy).await;
    for _ in 0..TURNS {
        agent.go_on([work()]).await;
    }
    let after = operations(&rig.proxy).await;
    // The division drops the few that the scrape and the proxy's upkeep make.
    assert_eq!([(after[0] - before[0]) / TURNS, (after[1] - before[1]) / TURNS], [1, 1]);

    agent.edit_plan("- [ ] by a person").await;
    agent.go_on([work()]).await;
    agent.assert_ends_with(&["by a person"]);
}
