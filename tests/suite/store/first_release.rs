//! Every version must open the store that the first release wrote, and read its export.

use std::{fs, path::PathBuf};

use super::{Engine, sample::Sample};
use crate::{gateway::operator::*, support::*};

/// The fixture grows older every day.
const KEEP: &str = "expire_after = \"99y\"\nexpire_without_plan_after = \"99y\"\n";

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

#[tokio::test]
async fn its_store_opens_and_its_conversations_go_on() {
    go_on(&(Engine::Sqlite.config() + KEEP), async |operator| {
        fs::create_dir_all(&operator.data_dir).unwrap();
        fs::copy(fixture("plantail.db"), operator.data_dir.join("plantail.db")).unwrap();
    })
    .await;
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
    let sample = Sample::make(&rig).await;
    rig.proxy.kill();
    fs::create_dir_all(fixture("")).unwrap();
    fs::write(fixture("conversations.json"), serde_json::to_string(&sample).unwrap() + "\n").unwrap();
    fs::write(fixture("export.jsonl"), Operator::of(&rig.proxy).ok(&["export"]).await).unwrap();
    let store = rig.proxy.data_dir().join("plantail.db");
    rusqlite::Connection::open(&store).unwrap().execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    fs::write(fixture("plantail.db"), fs::read(store).unwrap()).unwrap();
}
