//! Every version must open the store that the first release wrote, and read its export.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{Engine, sample::Sample};
use crate::{gateway::operator::*, support::*};

/// The fixture grows older every day.
const KEEP: &str = "expire_after = \"99y\"\nexpire_without_plan_after = \"99y\"\n";
const PROVIDERS_KEY: &str = "a-providers-key";

on_both_engines!(its_export_is_imported_and_its_conversations_go_on);

fn fixture(file: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/fixtures/store-v1", file].iter().collect()
}

async fn go_on(config: &str, fill_store: impl AsyncFnOnce(&Operator)) {
    let upstream = Upstream::replying(Vec::new()).await.unwrap();
    upstream.set_strict(true);
    let launch = Launch::new(&upstream.url()).config(config);
    let operator = Operator::before(&launch, config);
    fill_store(&operator).await;
    let keys: Value =
        serde_json::from_str(&operator.ok(&["keys", "list", "--json", "--days", "36500"]).await).unwrap();
    assert_eq!(
        [&keys["keys"][0]["usage"]["rounds"], &keys["keys"][0]["limits"]["tokens_per_day"]],
        [21, 1_000_000]
    );

    let mut sample: Sample =
        serde_json::from_slice(&fs::read(fixture("conversations.json")).unwrap()).unwrap();
    sample.go_on(&Rig { proxy: launch.start().await, upstream: upstream.into() }).await;
}

fn copy_store(data_dir: &Path) -> PathBuf {
    fs::create_dir_all(data_dir).unwrap();
    fs::write(data_dir.join("plantail.db"), fs::read(fixture("plantail.db")).unwrap()).unwrap();
    data_dir.join("plantail.db")
}

#[tokio::test]
async fn a_providers_key_is_still_the_same_tenant() {
    let rig = Rig::with(|launch| {
        // With gateway keys, no other key is let in.
        let store = rusqlite::Connection::open(copy_store(&launch.data_dir())).unwrap();
        store.execute("DELETE FROM keys", []).unwrap();
        launch.config(&(Engine::Sqlite.config() + KEEP))
    });
    let mut agent = keyed(rig.await.agent(Api::Chat, true), PROVIDERS_KEY).named("resumed");
    agent.say("Go on", [work()]).await;
    agent.assert_ends_with(&["Resume"]);
}

#[tokio::test]
async fn its_store_opens_and_its_conversations_go_on() {
    go_on(&(Engine::Sqlite.config() + KEEP), async |operator| _ = copy_store(&operator.data_dir)).await;
}

async fn its_export_is_imported_and_its_conversations_go_on(engine: Engine) {
    let export = fixture("export.jsonl");
    go_on(&(engine.config() + KEEP), async |operator| {
        _ = operator.ok(&["import", export.to_str().unwrap()]).await
    })
    .await;
}

#[tokio::test]
#[ignore = "writes tests/fixtures/store-v1, if that is missing"]
async fn write_the_fixture() {
    if fixture("").exists() {
        return eprintln!("a released fixture is never written again");
    }
    let rig = Rig::start().await;
    let mut first = keyed(rig.agent(Api::Chat, true), PROVIDERS_KEY).named("resumed");
    first.say("Go", [plan(&["Resume"]), Reply::text("Later")]).await;
    let sample = Sample::make(&rig).await;
    rig.proxy.kill();
    fs::create_dir_all(fixture("")).unwrap();
    fs::write(fixture("conversations.json"), serde_json::to_string(&sample).unwrap() + "\n").unwrap();
    fs::write(fixture("export.jsonl"), Operator::of(&rig.proxy).ok(&["export"]).await).unwrap();
    let store = rig.proxy.data_dir().join("plantail.db");
    rusqlite::Connection::open(&store).unwrap().execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    fs::write(fixture("plantail.db"), fs::read(store).unwrap()).unwrap();
}
