//! `plantail export` and `import`.

use std::{fs, os::unix::fs::PermissionsExt};

use super::{Engine, sample::Sample};
use crate::{gateway::operator::*, support::*};

on_both_engines!(everything_moves_there_from_sqlite_and_back);

/// Each row of an export with its table's name, in an order that no engine chose.
fn rows(export: &str) -> Vec<String> {
    let mut rows = Vec::new();
    for line in export.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        for (table, found) in line["rows"].as_object().into_iter().flatten() {
            rows.extend(elements(found).iter().map(|row| format!("{table} {row}")));
        }
    }
    rows.sort();
    rows
}

async fn moved(from: &Rig, to: &Engine) -> Rig {
    let export = Operator::of(&from.proxy).ok(&["export"]).await;
    let config = to.config() + &shared(&from.upstream);
    let launch =
        Launch::new(&from.upstream.url()).config(&config).variable("STORED_KEY", STORED_KEY);
    let operator = Operator::before(&launch, &config);
    let imported = operator.pipe(&["import"], &export).await;
    assert!(imported.worked && imported.stderr.starts_with("Imported 6 session"), "{imported:?}");
    assert_eq!(rows(&operator.ok(&["export"]).await), rows(&export));
    for table in ["sessions", "turns", "revisions", "marks", "keys", "usage", "owned", "spending"] {
        assert!(
            rows(&export).iter().any(|row| row.starts_with(table)),
            "the sample has no {table}"
        );
    }
    Rig { proxy: launch.start().await, ..from.clone() }
}

async fn everything_moves_there_from_sqlite_and_back(engine: Engine) {
    let (mut rig, operator) = gateway("").await;
    let mut sample = Sample::make(&rig).await;
    let mut linked = keyed(rig.agent(Api::Responses, false), &operator.add_key(&["carol"]).await);
    linked.memory = Memory::PreviousResponse;
    linked.say("Go", [plan(&["a"]).and_work()]).await;
    for engine in [&engine, &Engine::Sqlite] {
        rig = moved(&rig, engine).await;
        sample.go_on(&rig).await;
        linked.rig = rig.clone();
        linked.go_on([work()]).await;
        linked.assert_ends_with(&["a"]);
    }
    linked.assert_append_only();
}

async fn export_of_three_sessions() -> String {
    let rig = Rig::start().await;
    for mut agent in rig.agents_with_ids().filter(|agent| agent.streams) {
        agent.say("Go", [plan(&["a"]), work()]).await;
    }
    Operator::of(&rig.proxy).ok(&["export"]).await
}

#[tokio::test]
async fn a_damaged_or_foreign_file_is_refused_before_anything_is_stored() {
    let (export, operator) = (export_of_three_sessions().await, Operator::new(""));
    let lines: Vec<_> = export.split_inclusive('\n').collect();
    let first_format = include_str!("../../fixtures/store-v1/export.jsonl");
    let foreign = "not a file from `plantail export`";
    for (text, reason) in [
        (String::new(), foreign),
        ("SQLite format 3\0".into(), foreign),
        ("{\"messages\": []}\n".into(), foreign),
        ("x".repeat(1 << 20), foreign),
        (export.replacen("\"version\":4", "\"version\":999", 1), "upgrade plantail"),
        (export.replacen("\"secret\":\"", "\"secret\":\"AAAA", 1), "secret is damaged"),
        (lines[..5].concat(), "line 6 of the export is damaged or missing"),
        (lines[..3].concat() + &lines[3][..40], "line 4 of the export is damaged or missing"),
        (
            export.replace(lines[3], ""),
            "line 4 of the export is damaged, or the one before it is lost",
        ),
        (
            export.replace(lines[1], ""),
            "line 2 of the export is damaged, or the one before it is lost",
        ),
        (export.replacen("outline", "outlinf", 1), "line 3 of the export is damaged"),
        (export.replacen("\"version\":4", "\"version\":1", 1), "checksum is wrong"),
        (export.replacen("\"checksum\"", "\"checksun\"", 1), "line 2 of the export is damaged"),
        (first_format.replace(first_format.split_inclusive('\n').nth(3).unwrap(), ""), "of its"),
        (export.replacen("\"marks\"", "\"sparks\"", 1), "line 3 of the export is damaged"),
        (export.replacen("\"turns\":[[", "\"turns\":[[1,", 1), "line 3 of the export is damaged"),
        (export.repeat(2), "goes on after its end"),
    ] {
        fs::write(operator.home.path().join("backup"), text).unwrap();
        operator.run(&["import", "backup"]).await.assert_refused(reason);
    }
    operator.run(&["import", "missing"]).await.assert_refused("missing");
    assert!(!operator.data_dir.exists());
}

#[tokio::test]
async fn an_import_that_was_cut_short_can_be_run_again_but_stores_do_not_mix() {
    let (export, operator) = (export_of_three_sessions().await, Operator::new(""));
    let cut: String = export.split_inclusive('\n').take(3).collect();
    operator.pipe(&["import"], &cut).await.assert_refused("only a part was imported");
    let damaged = export.replace("outline", "outlinf").replacen("outlinf", "outline", 1);
    operator.pipe(&["import"], &damaged).await.assert_refused("checksum is wrong");
    for added in ["Imported 2 ", "Imported 0 "] {
        assert!(
            operator
                .pipe(&["import"], &export.replace('\n', "\r\n"))
                .await
                .stderr
                .starts_with(added)
        );
    }
    operator
        .pipe(&["import"], &export_of_three_sessions().await)
        .await
        .assert_refused("import into an empty one");
    assert_eq!(rows(&operator.ok(&["export"]).await), rows(&export));
}

#[tokio::test]
async fn a_backup_is_private_and_a_failed_one_leaves_the_last() {
    let operator = Operator::new("");
    let backup = operator.home.path().join("backup");
    fs::write(&backup, "The last backup").unwrap();
    operator.run(&["export", "backup"]).await.assert_refused("there is no store in");
    assert_eq!(fs::read_to_string(&backup).unwrap(), "The last backup");

    operator.add_key(&["alice"]).await;
    operator.run(&["export", "nowhere/backup"]).await.assert_refused("cannot write nowhere/backup");
    operator.ok(&["export", "backup"]).await;
    assert_eq!(fs::read_to_string(&backup).unwrap(), operator.ok(&["export"]).await);
    assert_eq!(backup.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}
