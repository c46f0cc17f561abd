//! A store that is broken, locked or out of room.

use futures_util::future::join_all;
use rusqlite::Connection;

use super::kit::*;
use crate::{
    gateway::{operator::*, telemetry::metrics},
    support::*,
};

const TABLES: [&str; 3] = ["secret", "sessions", "marks"];

fn database(proxy: &Proxy) -> Connection {
    Connection::open(proxy.data_dir().join("plantail.db")).unwrap()
}

fn rename_tables(proxy: &Proxy, from: &str, to: &str) {
    let rename =
        TABLES.map(|table| format!("ALTER TABLE {table}{from} RENAME TO {table}{to};")).concat();
    database(proxy).execute_batch(&rename).unwrap();
}

async fn planners(rig: &Rig) -> Vec<Agent> {
    let mut agents: Vec<_> = rig.agents().collect();
    for agent in &mut agents {
        agent.say("Go", [plan(&["a"]).and_work()]).await;
        agent.push_results("ok");
    }
    agents
}

/// The model's write could not be saved, so the reply must not look complete.
#[cfg(target_os = "linux")]
async fn assert_write_fails(agent: &mut Agent) {
    let answer = agent.clone().attempt([plan(&["☑ a", "b"]).and_work()]).await;
    assert_eq!((answer.code(), &answer.finish), ("plantail_store_unavailable", &Finish::Missing));
    assert!(
        agent.streams
            || (answer.http.status, answer.http.header("retry-after")) == (503, Some("1"))
    );
}

async fn assert_recovered(agents: &mut [Agent]) {
    for agent in agents {
        agent.turn([Reply::text("Done")]).await;
        agent.assert_ends_with(&["a"]);
        agent.assert_append_only();
    }
}

#[tokio::test]
async fn turns_are_refused_while_the_store_is_down() {
    let rig = Rig::start().await;
    let (census, mut agents) = (Census::of(&rig.proxy).await, planners(&rig).await);
    rename_tables(&rig.proxy, "", "_gone");
    for agent in &mut agents {
        let reply = agent.attempt([]).await.http;
        reply.assert_error(503, "plantail_store_unavailable");
        assert_eq!((reply.header("retry-after"), agent.rounds.len()), (Some("1"), 1));
    }
    assert_has(&rig.proxy.whole_log().await, "no such table");
    for (path, wanted) in [("/readyz", 503), ("/healthz", 200), ("/v1/models", 200)] {
        assert_eq!(status(&rig.proxy, path).await, wanted, "{path}");
    }

    rename_tables(&rig.proxy, "_gone", "");
    assert_eq!(status(&rig.proxy, "/readyz").await, 200);
    assert_recovered(&mut agents).await;
    census.assert_no_leak_but_the_pool().await;
}

#[tokio::test]
async fn with_bypass_turns_go_through_untouched_while_the_store_is_down() {
    let rig = Rig::configured("[store]\non_failure = 'bypass'").await;
    let (census, mut agents) = (Census::of(&rig.proxy).await, planners(&rig).await);
    rename_tables(&rig.proxy, "", "_gone");
    for mut agent in agents.clone() {
        let sent = agent.request().to_string();
        assert_eq!(agent.turn([Reply::text("hi")]).await.text, "hi");
        assert_eq!(agent.last_round().body, sent);
    }
    assert_eq!(status(&rig.proxy, "/readyz").await, 200);

    rename_tables(&rig.proxy, "_gone", "");
    assert_recovered(&mut agents).await;
    census.assert_no_leak_but_the_pool().await;
}

#[tokio::test]
async fn a_lock_that_is_never_released_fails_a_turn_in_time() {
    let rig = scripted("[store]\ntimeout = '3s'", |_| plan(&["a"]).and_work()).await;
    let (census, holder) = (Census::of(&rig.proxy).await, database(&rig.proxy));
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    for reply in join_all((0..20).map(|at| turn(&rig.proxy, Api::Chat, at % 2 == 0).send())).await {
        let answer = Answer::read(Api::Chat, reply);
        assert_eq!(
            (answer.code(), &answer.finish),
            ("plantail_store_unavailable", &Finish::Missing)
        );
    }
    drop(holder);
    turn(&rig.proxy, Api::Chat, false).send().await.ok();
    census.assert_no_leak_but_the_pool().await;
}

#[tokio::test]
async fn a_write_that_fails_does_not_fail_those_committed_with_it() {
    let rig = scripted("[store]\ntimeout = '1m'", |seen| {
        plan(&[seen.header("x-item").unwrap()]).and_work()
    })
    .await;
    let holder = database(&rig.proxy);
    let trigger = "CREATE TRIGGER poison BEFORE INSERT ON revisions WHEN new.record LIKE '%poison%'
                   BEGIN SELECT raise(ABORT, 'refused'); END; BEGIN IMMEDIATE";
    holder.execute_batch(trigger).unwrap();
    let items = ["sound", "poison"].repeat(8);
    let replies = tokio::spawn(join_all(
        items.iter().map(|item| turn(&rig.proxy, Api::Chat, false).header("x-item", item).send()),
    ));
    eventually("the commits to queue", async || {
        (rig.upstream.seen_count() == items.len()).then_some(())
    })
    .await;
    drop(holder);
    let statuses: Vec<_> = replies.await.unwrap().iter().map(|reply| reply.status).collect();
    assert_eq!(statuses, [200, 503].repeat(8));
    assert_eq!(
        elements(&rig.proxy.admin("GET", "/sessions").send().await.ok()["sessions"]).len(),
        8
    );
}

/// Whether every request that the upstream has seen is charged.
#[cfg(target_os = "linux")]
async fn is_settled(rig: &Rig) -> bool {
    rig.proxy.admin("GET", "/usage").send().await.ok()["total"]["rounds"]
        == rig.upstream.seen_count()
}

/// No file can grow, the log included.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_full_disk_fails_writes_keeps_plans_and_mends_without_a_restart() {
    use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

    for on_failure in ["refuse", "bypass"] {
        let rig = Rig::configured(&format!("[store]\non_failure = '{on_failure}'")).await;
        let (census, mut agents) = (Census::of(&rig.proxy).await, planners(&rig).await);
        let (pid, usual) =
            (Pid::from_raw(rig.proxy.pid().try_into().unwrap()), getrlimit(Resource::Fsize));
        for agent in &mut agents {
            // Each meets the full disk in mid-turn.
            prlimit(pid, Resource::Fsize, usual).unwrap();
            eventually("its charges", async || is_settled(&rig).await.then_some(())).await;
            prlimit(pid, Resource::Fsize, Rlimit { current: Some(0), ..usual }).unwrap();
            match on_failure {
                "refuse" => assert_write_fails(agent).await,
                _ => assert_eq!(
                    agent.clone().turn([plan(&["b"]).and_work()]).await.call_names(),
                    ["shell"]
                ),
            }
            assert_eq!(agent.stored_plan().await, ["a"]);
        }

        prlimit(pid, Resource::Fsize, usual).unwrap();
        assert_recovered(&mut agents).await;
        census.assert_no_leak_but_the_pool().await;
        rig.proxy.restart().await;
        assert_eq!(agents[0].stored_plan().await, ["a"]);
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_full_disk_buys_no_more_tokens_and_those_it_bought_are_charged_later() {
    use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

    let (rig, operator) = gateway("").await;
    let mut agent = keyed(rig.agent(Api::Chat, false), &operator.add_key(&["alice"]).await);
    agent.say("Go", [plan(&["a"]).and_work().usage(100, 10)]).await;
    agent.push_results("ok");
    // There is room for a small write, and none for a turn that writes its plan.
    let room = rig.proxy.data_dir().join("plantail.db-wal").metadata().unwrap().len() + 10_000;
    let (pid, usual) =
        (Pid::from_raw(rig.proxy.pid().try_into().unwrap()), getrlimit(Resource::Fsize));
    prlimit(pid, Resource::Fsize, Rlimit { current: Some(room), ..usual }).unwrap();

    assert_eq!(
        agent.clone().attempt([plan(&["☑ a"]).and_work().usage(100, 10)]).await.code(),
        "plantail_store_unavailable"
    );
    assert_eq!(status(&rig.proxy, "/readyz").await, 503);
    let other = agent.afresh(Api::Chat);
    for other in [other.clone(), other.with_header("x-plantail", "off")] {
        refused(&other, 503, "plantail_store_unavailable").await;
    }

    prlimit(pid, Resource::Fsize, usual).unwrap();
    eventually("the charge", async || {
        (operator.usage("alice").await == [2, 2, 200, 20]).then_some(())
    })
    .await;
    assert_eq!(status(&rig.proxy, "/readyz").await, 200);
    assert_recovered(&mut [agent]).await;
}

/// Its charge is left to the background, whose own failures come a whole timeout later.
#[tokio::test]
async fn a_turn_waits_for_a_stalled_store_once() {
    for on_failure in ["refuse", "bypass"] {
        let (rig, operator) =
            gateway(&format!("[store]\ntimeout = '3s'\non_failure = '{on_failure}'")).await;
        let mut agent = keyed(rig.agent(Api::Chat, false), &operator.add_key(&["alice"]).await);
        let holder = database(&rig.proxy);
        holder.execute_batch("BEGIN IMMEDIATE").unwrap();
        agent.push_user("Go");
        agent.begin([plan(&["a"]), plan(&["b"]), work()]).await.send().await;
        drop(holder);
        assert_eq!(metrics(&rig.proxy).await["plantail_store_errors_total"], 1.0, "{on_failure}");
    }
}
