//! A session that never goes idle loses the old turns that no context has, and no others.

use std::time::Duration;

use super::Engine;
use crate::support::*;

on_both_engines!(old_turns_go_unless_a_context_has_them);

async fn turns(agent: &Agent) -> usize {
    let path = format!("/sessions/{}/turns", agent.session);
    elements(&agent.rig.proxy.admin("GET", &path).send().await.ok()["turns"]).len()
}

async fn old_turns_go_unless_a_context_has_them(engine: Engine) {
    let rig = engine.rig("").await;
    let (mut appending, mut compacting) =
        (rig.agent(Api::Chat, true), rig.agent(Api::Chat, true).named("job"));
    for agent in [&mut appending, &mut compacting] {
        agent.say("Go", [plan(&["▶ a", "b"]), work()]).await;
        for _ in 0..3 {
            agent.go_on([work()]).await;
        }
    }
    let mut compacting = compacting.afresh(Api::Chat);
    compacting.say("Go on from where you were", [work()]).await;

    // The sessions stay active while their turns so far grow old.
    let old_age = Duration::from_secs(2);
    tokio::time::sleep(old_age).await;
    let started = std::time::Instant::now();
    appending.go_on([work()]).await;
    compacting.go_on([work()]).await;
    prune_older_than(&engine, &rig, started, old_age / 2).await;

    assert_eq!([turns(&appending).await, turns(&compacting).await], [5, 2]);
    if let Engine::Sqlite = engine {
        let store = rusqlite::Connection::open(rig.proxy.data_dir().join("plantail.db")).unwrap();
        let left = "SELECT (SELECT count(*) FROM journal), count(DISTINCT arrival) FROM leads";
        assert_eq!(store.query_row(left, [], |row| Ok((row.get(0)?, row.get(1)?))), Ok((7, 7)));
    }
    for agent in [&mut appending, &mut compacting] {
        agent.go_on([work()]).await;
        agent.assert_ends_with(&["a", "b"]);
        agent.assert_append_only();
    }
}

/// One sweep, by a store that is opened here, so that no slowness of this test can make the sessions idle.
async fn prune_older_than(engine: &Engine, rig: &Rig, since: std::time::Instant, before: Duration) {
    use plantail::{Config, Store};

    let mut config = Config { data_dir: Some(rig.proxy.data_dir()), ..Config::default() };
    if let Engine::Postgres(cluster) = engine {
        config.store.url = Some(cluster.url().into());
    }
    let store = Store::open(&config).await.unwrap();
    let age = since.elapsed() + before;
    (config.store.expire_after, config.store.expire_without_plan_after) =
        (Some(age.into()), Some(age.into()));
    store.set_retention(&config).await.unwrap();
    store.expire().await.unwrap();
}
