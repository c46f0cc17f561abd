//! A store that vanishes or is emptied is an error, and never a new gateway that is open to all.

use std::fs;

use rustix::process::Signal;

use super::{Cluster, config_for};
use crate::{gateway::operator::*, support::*};

const FILES: [&str; 3] = ["plantail.db", "plantail.db-wal", "plantail.db-shm"];

async fn planner(rig: &Rig) -> Agent {
    let mut agent =
        keyed(rig.agent(Api::Chat, false), &Operator::of(&rig.proxy).add_key(&["alice"]).await);
    agent.say("Go", [plan(&["a"]).and_work()]).await;
    agent.push_results("ok");
    agent
}

async fn assert_not_ready(rig: &Rig, logged: &str) {
    assert_eq!(http::get(&rig.proxy.url("/readyz")).send().await.status, 503);
    rig.proxy.until_logged(logged).await;
}

#[tokio::test]
async fn no_write_is_acknowledged_into_a_deleted_file() {
    for file in &FILES[..2] {
        let rig = Rig::start().await;
        let mut agent = planner(&rig).await;
        fs::remove_file(rig.proxy.data_dir().join(file)).unwrap();
        assert_eq!(
            agent.attempt([plan(&["b"]).and_work()]).await.code(),
            "plantail_store_unavailable"
        );
        assert_not_ready(&rig, &format!("{file} has been deleted")).await;
        refused(&agent.afresh(Api::Chat), 503, "plantail_store_unavailable").await;
    }
}

#[tokio::test]
async fn it_does_not_start_on_a_lost_file_until_that_is_restored_or_given_up() {
    let rig = Rig::start().await;
    let (mut agent, operator, dir) =
        (planner(&rig).await, Operator::of(&rig.proxy), rig.proxy.data_dir());
    let export = operator.ok(&["export"]).await;
    let lose = || FILES.iter().for_each(|file| _ = fs::remove_file(dir.join(file)));
    let again = Launch::new(&rig.upstream.url()).sharing_data_with(&rig.proxy);
    rig.proxy.kill();

    fs::write(dir.join(FILES[0]), "").unwrap();
    assert!(again.clone().refusal().await.contains("missing or empty"));
    assert!(dir.join(FILES[1]).metadata().unwrap().len() > 0, "the WAL is left for a rescue");
    lose();
    operator.pipe(&["import"], "No export").await.assert_refused("not a file from");
    assert!(again.refusal().await.contains("had-store"));
    assert!(!dir.join(FILES[0]).exists());

    assert!(operator.pipe(&["import"], &export).await.worked);
    rig.proxy.restart().await;
    agent.turn([work()]).await;
    agent.assert_ends_with(&["a"]);

    rig.proxy.kill();
    lose();
    fs::remove_file(dir.join("had-store")).unwrap();
    rig.proxy.restart().await;
    rig.agent(Api::Chat, false).say("Go", [work()]).await;
}

#[tokio::test]
#[cfg_attr(not(has_postgres), ignore = "needs PLANTAIL_TEST_POSTGRES_BIN")]
async fn an_emptied_postgres_opens_the_gateway_neither_by_a_reload_nor_by_a_restart() {
    let cluster = Cluster::start().await;
    let config = config_for(&cluster.url());
    let rig = Rig::configured(&config).await;
    planner(&rig).await;
    let stranger = rig.agent(Api::Chat, false);
    refused(&stranger, 401, "plantail_unauthorized").await;
    cluster.query("TRUNCATE secret, keys, sessions").await;
    assert_not_ready(&rig, "emptied or replaced").await;
    rig.proxy.signal(Signal::HUP);
    rig.proxy.until_logged("reloaded the configuration").await;
    refused(&stranger, 401, "plantail_unauthorized").await;

    cluster.query("DROP SCHEMA public CASCADE; CREATE SCHEMA public").await;
    let again = Launch::new(&rig.upstream.url()).config(&config).sharing_data_with(&rig.proxy);
    for _ in 0..2 {
        assert!(again.clone().refusal().await.contains("missing or empty"));
    }
}

#[tokio::test]
async fn after_a_clean_stop_the_one_file_is_the_whole_store() {
    let rig = Rig::start().await;
    let mut agent = planner(&rig).await;
    rig.proxy.signal(Signal::TERM);
    rig.proxy.exited().await;

    let launch = Launch::new(&rig.upstream.url());
    fs::create_dir(launch.data_dir()).unwrap();
    fs::copy(rig.proxy.data_dir().join(FILES[0]), launch.data_dir().join(FILES[0])).unwrap();
    agent.rig.proxy = launch.start().await;
    agent.turn([work()]).await;
    agent.assert_ends_with(&["a"]);
}

#[tokio::test]
async fn after_a_command_that_writes_the_one_file_is_the_whole_store() {
    let operator = Operator::new("");
    let export_of_copy = async |operator: &Operator| {
        let copy = Operator::new("");
        fs::create_dir(&copy.data_dir).unwrap();
        fs::copy(operator.data_dir.join(FILES[0]), copy.data_dir.join(FILES[0])).unwrap();
        copy.ok(&["export"]).await
    };
    assert!(operator.pipe(&["edit", "job", "--file", "-"], "- [ ] Sweep").await.worked);
    assert!(export_of_copy(&operator).await.contains("Sweep"));
    operator.add_key(&["alice"]).await;
    let export = export_of_copy(&operator).await;
    assert!(export.contains("alice"));
    let other = Operator::new("");
    assert!(other.pipe(&["import"], &export).await.worked);
    assert_eq!(export_of_copy(&other).await, export);
}
