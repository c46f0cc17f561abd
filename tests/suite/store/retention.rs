//! What expires, and who says so.

use std::{collections::BTreeSet, fs};

use super::Engine;
use crate::{gateway::operator::*, support::*};

on_both_engines!(
    open_work_and_a_persons_plan_outlast_their_turns,
    the_store_remembers_its_retention_until_it_is_reset,
    a_tenants_ids_expire_only_if_the_operator_says_so,
    finished_plans_make_room_unless_a_person_wrote_them,
);

const DAY_MICROS: u64 = 86_400_000_000;

/// Moves the sessions' times back. Turns keep theirs, which are in their ids, unless a test gives them others.
async fn let_days_pass(engine: &Engine, rig: &Rig, days: u64) {
    let back = days * DAY_MICROS;
    let sql = format!(
        "UPDATE sessions SET created_at = created_at - {back}, active_at = active_at - {back}"
    );
    execute(engine, rig, &sql).await;
}

async fn execute(engine: &Engine, rig: &Rig, sql: &str) {
    if rig.proxy.status().is_none() {
        rig.proxy.fold().await;
    }
    rig.proxy.kill();
    match engine {
        Engine::Postgres(cluster) => _ = cluster.query(sql).await,
        Engine::Sqlite => {
            let store =
                rusqlite::Connection::open(rig.proxy.data_dir().join("plantail.db")).unwrap();
            store.execute_batch(sql).unwrap();
        }
    }
}

async fn restart_with(engine: &Engine, rig: &Rig, settings: &str) {
    fs::write(rig.proxy.config_file(), engine.config() + settings).unwrap();
    rig.proxy.restart().await;
}

/// A sweep takes sessions with a plan first, so once a session without one is gone, those are as they will stay.
async fn until_left(rig: &Rig, names: &[&str]) {
    let listed = async || {
        let page = rig.proxy.admin("GET", "/sessions").send().await.ok();
        let found: BTreeSet<_> =
            elements(&page["sessions"]).iter().map(|it| string(&it["name"])).collect();
        (found == names.iter().copied().collect()).then_some(())
    };
    eventually(&format!("only {names:?} to be left"), listed).await;
}

async fn session(rig: &Rig, name: &str, reply: Reply) -> Agent {
    let mut agent = rig.agent(Api::Chat, true).named(name);
    agent.say("Go", [reply.and_work()]).await;
    agent
}

async fn open_work_and_a_persons_plan_outlast_their_turns(engine: Engine) {
    let rig = engine.rig("").await;
    let mut open = session(&rig, "open", plan(&["☑ a", "b"])).await;
    let mut blocked = session(&rig, "blocked", plan(&["a"])).await;
    blocked.go_on([set(&[("a", "blocked")]).and_work()]).await;
    let mut edited = session(&rig, "edited", plan(&["a"])).await;
    edited.edit_plan("- [ ] Mine").await;
    edited.go_on([plan(&["☑ Mine"]).and_work()]).await;
    session(&rig, "finished", plan(&["☑ a"])).await;
    session(&rig, "planless", Reply::empty()).await;

    let_days_pass(&engine, &rig, 31).await;
    let oldest_id = match engine {
        Engine::Sqlite => "zeroblob(16)",
        Engine::Postgres(_) => "decode(repeat('00', 16), 'hex')",
    };
    let of_open = "session = (SELECT id FROM sessions WHERE name = 'open')";
    let age_its_turn = format!(
        "UPDATE turns SET id = {oldest_id} WHERE {of_open}; UPDATE marks SET turn = {oldest_id} WHERE {of_open};
         UPDATE sessions SET head = {oldest_id} WHERE name = 'open'"
    );
    execute(&engine, &rig, &age_its_turn).await;
    rig.proxy.restart().await;
    until_left(&rig, &["open", "blocked", "edited"]).await;
    rig.proxy
        .until_logged(&format!("deleted old turns that no context has session={}", open.session))
        .await;

    open.go_on([work()]).await;
    open.assert_ends_with(&["b"]);
    restart_with(&engine, &rig, "expire_after = '30d'").await;
    until_left(&rig, &["open"]).await;
}

async fn the_store_remembers_its_retention_until_it_is_reset(engine: Engine) {
    let rig = engine.rig("expire_after = '90d'").await;
    session(&rig, "finished", plan(&["☑ a"])).await;
    session(&rig, "open", plan(&["a"])).await;
    session(&rig, "planless", Reply::empty()).await;

    let_days_pass(&engine, &rig, 60).await;
    restart_with(&engine, &rig, "").await;
    until_left(&rig, &["finished", "open"]).await;

    let copy = Operator::new(&format!("upstream = {:?}", rig.upstream.url()));
    assert!(copy.pipe(&["import"], &Operator::of(&rig.proxy).ok(&["export"]).await).await.worked);
    let checked = copy.run(&["check"]).await.stdout;
    assert!(checked.contains("all plans expire when idle for 90 days"), "{checked}");
    assert!(checked.contains("without a plan for 1 day"), "{checked}");

    session(&rig, "planless", Reply::empty()).await;
    let_days_pass(&engine, &rig, 60).await;
    restart_with(&engine, &rig, "expire_after = 'default'").await;
    until_left(&rig, &["open"]).await;
}

async fn a_tenants_ids_expire_only_if_the_operator_says_so(engine: Engine) {
    for (setting, status) in [("", 200), ("expire_after = '30d'", 404)] {
        let config =
            format!("expire_without_plan_after = '1s'\n{setting}\n[gateway]\nallow = ['*']");
        let (rig, operator) = gateway(&(engine.config() + &config)).await;
        let alice = keyed(
            rig.agent(Api::Chat, false),
            &operator.add_key(&[&format!("alice{status}")]).await,
        );
        rig.upstream.preempt(Reply::status(200, json!({"id": "file-1"})));
        alice.http("POST", "/v1/files").json(json!({})).send().await.ok();
        execute(
            &engine,
            &rig,
            &format!("UPDATE owned SET used_at = used_at - {}", 31 * DAY_MICROS),
        )
        .await;
        rig.proxy.restart().await;
        // The sweep that takes this session comes after the first one has ended.
        alice.clone().say("Go", [work()]).await;
        until_left(&rig, &[]).await;

        rig.upstream.preempt(Reply::status(200, json!({})));
        assert_eq!(alice.http("GET", "/v1/files/file-1").send().await.status, status);
    }
}

async fn finished_plans_make_room_unless_a_person_wrote_them(engine: Engine) {
    let rig = engine.rig("[limits]\nsessions_per_tenant = 4").await;
    let tenant = rig.agent(Api::Chat, false);
    let begin = async |name: &str, reply: Reply| {
        let mut agent = tenant.afresh(Api::Chat).named(name);
        agent.say("Go", [reply.and_work()]).await;
        agent
    };
    begin("edited", plan(&["a"])).await.edit_plan("- [x] Mine").await;
    begin("older", plan(&["☑ a"])).await;
    begin("newer", plan(&["☑ a"])).await;
    begin("planless", Reply::empty()).await;
    begin("a", plan(&["a"])).await;
    until_left(&rig, &["edited", "older", "newer", "a"]).await;
    begin("b", plan(&["a"])).await;
    until_left(&rig, &["edited", "newer", "a", "b"]).await;
    begin("c", plan(&["a"])).await;
    let message = refused(&tenant, 429, "plantail_session_limit")
        .await
        .assert_error(429, "plantail_session_limit");
    assert!(message.contains("plantail rm") && message.contains("store.expire_after"), "{message}");
}
