//! Every version must open a store of each format, and read its export.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{Cluster, Engine, config_for, sample::Sample};
use crate::{gateway::operator::*, support::*};

/// The fixture grows older every day.
const KEEP: &str = "expire_after = \"99y\"\nexpire_without_plan_after = \"99y\"\n";
const FORMATS: [&str; 4] = ["store-v1", "store-v2", "store-v3", "store-v4"];
const PROVIDERS_KEY: &str = "a-providers-key";

on_both_engines!(
    an_export_of_format_1_is_imported,
    an_export_of_format_2_is_imported,
    an_export_of_format_3_is_imported,
    an_export_of_format_4_is_imported
);

fn fixture(format: &str, file: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/fixtures", format, file].iter().collect()
}

async fn go_on(format: &str, config: &str, fill_store: impl AsyncFnOnce(&Operator)) {
    let upstream = Upstream::replying(Vec::new()).await.unwrap();
    upstream.set_strict(true);
    let launch = Launch::new(&upstream.url()).config(config);
    let operator = Operator::before(&launch, config);
    fill_store(&operator).await;
    let keys: Value =
        serde_json::from_str(&operator.ok(&["keys", "list", "--json", "--days", "36500"]).await)
            .unwrap();
    assert_eq!(
        [&keys["keys"][0]["usage"]["rounds"], &keys["keys"][0]["limits"]["tokens_per_day"]],
        [21, 1_000_000]
    );

    // Before format 3, only keys had their usage recorded.
    let usage: Value =
        serde_json::from_str(&operator.ok(&["usage", "--json", "--days", "36500"]).await).unwrap();
    let of_key =
        elements(&usage["usage"]).iter().find(|row| row["owner"] == keys["keys"][0]["owner"]);
    assert_eq!(of_key.unwrap()["rounds"], 21);

    // Format 1 had no labels, so these show that they were made.
    for (search, name) in [("FUZZ", "edited"), ("resumed", "resumed")] {
        let found =
            operator.ok(&["sessions", search, "--status", "active,stalled", "--json"]).await;
        assert_eq!(serde_json::from_str::<Value>(&found).unwrap()["sessions"][0]["name"], name);
    }

    // Only format 4 records whose plan it is, which says whether it may expire.
    let export = operator.ok(&["export"]).await;
    let lines =
        export.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["rows"].take());
    for rows in lines.filter(|rows| rows["labels"][0].is_array()) {
        assert_eq!(
            rows["labels"][0][15],
            u64::from(rows["sessions"][0][2] == "edited"),
            "{format}"
        );
    }

    let mut sample: Sample =
        serde_json::from_slice(&fs::read(fixture(format, "conversations.json")).unwrap()).unwrap();
    sample.go_on(&Rig { proxy: launch.start().await, upstream: upstream.into() }).await;
}

fn copy_store(format: &str, data_dir: &Path) -> PathBuf {
    fs::create_dir_all(data_dir).unwrap();
    fs::write(data_dir.join("plantail.db"), fs::read(fixture(format, "plantail.db")).unwrap())
        .unwrap();
    data_dir.join("plantail.db")
}

#[tokio::test]
async fn a_providers_key_is_still_the_same_tenant() {
    let rig = Rig::with(|launch| {
        // With gateway keys, no other key is let in.
        let store = rusqlite::Connection::open(copy_store(FORMATS[0], &launch.data_dir())).unwrap();
        store.execute("DELETE FROM keys", []).unwrap();
        launch.config(&(Engine::Sqlite.config() + KEEP))
    });
    let mut agent = keyed(rig.await.agent(Api::Chat, true), PROVIDERS_KEY).named("resumed");
    agent.say("Go on", [work()]).await;
    agent.assert_ends_with(&["Resume"]);
}

#[tokio::test]
async fn its_store_opens_and_its_conversations_go_on() {
    for format in FORMATS {
        let config = Engine::Sqlite.config() + KEEP;
        go_on(format, &config, async |operator| _ = copy_store(format, &operator.data_dir)).await;
    }
}

async fn an_export_of_format_1_is_imported(engine: Engine) {
    import_and_go_on(FORMATS[0], engine).await;
}

async fn an_export_of_format_2_is_imported(engine: Engine) {
    import_and_go_on(FORMATS[1], engine).await;
}

async fn an_export_of_format_3_is_imported(engine: Engine) {
    import_and_go_on(FORMATS[2], engine).await;
}

async fn an_export_of_format_4_is_imported(engine: Engine) {
    import_and_go_on(FORMATS[3], engine).await;
}

async fn import_and_go_on(format: &str, engine: Engine) {
    let export = fixture(format, "export.jsonl");
    go_on(format, &(engine.config() + KEEP), async |operator| {
        _ = operator.ok(&["import", export.to_str().unwrap()]).await
    })
    .await;
}

#[tokio::test]
async fn a_large_store_tells_how_its_upgrade_goes() {
    let operator = Operator::new("");
    let strangers =
        "WITH RECURSIVE n (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM n WHERE n < 6000)
        INSERT INTO sessions (id, tenant, listed, created_at, active_at)
        SELECT unhex(printf('%032x', n)), 'key:stranger', 1, n, n FROM n";
    let store = rusqlite::Connection::open(copy_store(FORMATS[0], &operator.data_dir)).unwrap();
    store.execute_batch(strangers).unwrap();
    let count = |table| {
        let count = format!("SELECT count(*) FROM {table}");
        store.query_row(&count, [], |row| row.get::<_, i64>(0)).unwrap()
    };
    let all = count("sessions WHERE listed = 1");

    let told = [5120, all].map(|done| format!("Upgrading the store: {done} of {all} sessions\n"));
    assert_eq!(operator.run(&["keys", "list"]).await.stderr, told.concat());
    assert_eq!(count("labels"), all);
    assert_eq!(operator.run(&["keys", "list"]).await.stderr, "");
}

/// Later formats only added tables, columns and indexes, so a database without those is one of format 1.
#[tokio::test]
#[cfg_attr(not(has_postgres), ignore = "needs PLANTAIL_TEST_POSTGRES_BIN")]
async fn a_postgres_database_of_format_1_is_migrated() {
    let (cluster, format) = (Cluster::start().await, FORMATS[0]);
    go_on(format, &(config_for(&cluster.url()) + KEEP), async |operator| {
        operator.ok(&["import", fixture(format, "export.jsonl").to_str().unwrap()]).await;
        let undo = "DROP TABLE labels, probe, webhooks, deliveries, spending, settings, documents;
                    DROP TABLE journal, leads, watermark; ALTER TABLE turns DROP arrival;
                    DROP INDEX sessions_by_age, sessions_without_plan;
                    ALTER TABLE sessions DROP estimated_tokens; ALTER TABLE keys DROP expires_at, DROP metrics_only;
                    DELETE FROM plantail_migrations WHERE version > 1";
        cluster.query(undo).await;
    })
    .await;
}

/// Until a format is released, its fixture can be made anew: delete its folder, and run
/// `cargo test --test suite write_the_fixture -- --ignored`.
#[tokio::test]
#[ignore = "writes the fixture of the newest format, if that is missing"]
async fn write_the_fixture() {
    let format = FORMATS[FORMATS.len() - 1];
    if fixture(format, "").exists() {
        return eprintln!("a released fixture is never written again");
    }
    let rig = Rig::start().await;
    let mut first = keyed(rig.agent(Api::Chat, true), PROVIDERS_KEY).named("resumed");
    first.say("Go", [plan(&["Resume"]), Reply::text("Later")]).await;
    let sample = Sample::make(&rig).await;
    rig.proxy.kill();
    fs::create_dir_all(fixture(format, "")).unwrap();
    fs::write(
        fixture(format, "conversations.json"),
        serde_json::to_string(&sample).unwrap() + "\n",
    )
    .unwrap();
    fs::write(fixture(format, "export.jsonl"), Operator::of(&rig.proxy).ok(&["export"]).await)
        .unwrap();
    let store = rig.proxy.data_dir().join("plantail.db");
    rusqlite::Connection::open(&store)
        .unwrap()
        .execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
        .unwrap();
    fs::write(fixture(format, "plantail.db"), fs::read(store).unwrap()).unwrap();
}
