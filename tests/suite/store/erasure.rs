//! What has been deleted is in none of SQLite's files.

use std::{fs, path::Path};

use crate::{gateway::operator::*, support::*};

/// The labels have the text in small letters.
fn is_in_a_file(data_dir: &Path, text: &str) -> bool {
    let mut files =
        fs::read_dir(data_dir).unwrap().filter_map(|entry| fs::read(entry.unwrap().path()).ok());
    files.any(|bytes| memchr::memmem::find(&bytes.to_ascii_lowercase(), text.as_bytes()).is_some())
}

#[tokio::test]
async fn a_deleted_plan_leaves_no_text_though_the_server_runs_on() {
    let rig = Rig::start().await;
    let secret = |number: usize| format!("secret{number}x");
    let mut agents: Vec<_> =
        (0..12).map(|number| rig.agent(Api::Chat, false).named(&secret(number))).collect();
    // Rows that grow and shrink side by side are moved between pages.
    for length in [3, 40, 9, 150, 20] {
        for (number, agent) in agents.iter_mut().enumerate() {
            let reply = plan(&[&format!("{} ", secret(number)).repeat(length + number)]).and_work();
            if agent.history.is_empty() {
                agent.say("Go", [reply]).await
            } else {
                agent.go_on([reply]).await
            };
        }
    }
    let (operator, data_dir) = (Operator::of(&rig.proxy), rig.proxy.data_dir());
    for (number, agent) in agents.iter().enumerate() {
        assert!(is_in_a_file(&data_dir, &secret(number)));
        if number % 2 == 0 {
            operator.ok(&["rm", &agent.session]).await;
        } else {
            assert_eq!(
                rig.proxy
                    .admin("DELETE", &format!("/sessions/{}", agent.session))
                    .send()
                    .await
                    .status,
                204
            );
        }
        assert!(!is_in_a_file(&data_dir, &secret(number)), "{number}");
    }
}

#[tokio::test]
async fn an_expired_plan_leaves_no_text() {
    let rig = Rig::configured("[store]").await;
    rig.agent(Api::Chat, true).say("Go", [plan(&["swordfish"]).and_work()]).await;
    assert!(is_in_a_file(&rig.proxy.data_dir(), "swordfish"));
    fs::write(rig.proxy.config_file(), "[store]\nexpire_after = '1ms'").unwrap();
    rig.proxy.restart().await;
    eventually("its erasure", async || {
        (!is_in_a_file(&rig.proxy.data_dir(), "swordfish")).then_some(())
    })
    .await;
}

#[tokio::test]
async fn an_erasure_that_a_reader_holds_up_is_told_and_done_by_the_next_sweep() {
    let upstream = Upstream::replying(Vec::new()).await.unwrap();
    let launch = Launch::new(&upstream.url());
    let operator = Operator::before(&launch, "");
    for name in ["first", "second"] {
        assert!(operator.pipe(&["edit", name, "--file", "-"], "- [ ] swordfish").await.worked);
    }
    assert_eq!(operator.run(&["rm", "first"]).await.stderr, "");

    let reader = rusqlite::Connection::open(operator.data_dir.join("plantail.db")).unwrap();
    reader.execute_batch("BEGIN; CREATE TEMP TABLE seen AS SELECT id FROM sessions").unwrap();
    let ran = operator.run(&["rm", "second"]).await;
    assert!(ran.worked && ran.stderr.contains("still in the store's files"), "{ran:?}");
    // It stays open, since the last connection to close would empty the WAL itself.
    reader.execute_batch("ROLLBACK").unwrap();

    let _proxy = launch.start().await;
    eventually("its erasure", async || {
        (!is_in_a_file(&operator.data_dir, "swordfish")).then_some(())
    })
    .await;
}

/// Makes the store too large to be rewritten at once, and leaves `text` in no row of it, as a stray copy is.
fn enlarge_and_leave(data_dir: &Path, text: &str) {
    let store = rusqlite::Connection::open(data_dir.join("plantail.db")).unwrap();
    store.execute_batch("REPLACE INTO probe VALUES (2, zeroblob(33 << 20))").unwrap();
    store.execute("INSERT INTO probe VALUES (3, ?1)", [text.repeat(9000)]).unwrap();
    store.execute_batch("DELETE FROM probe WHERE id = 3").unwrap();
}

#[tokio::test]
async fn a_large_store_is_rewritten_by_a_command_that_has_it_to_itself() {
    let operator = Operator::new("");
    assert!(operator.pipe(&["edit", "job", "--file", "-"], "- [ ] swordfish").await.worked);
    enlarge_and_leave(&operator.data_dir, "swordfish");
    operator.ok(&["rm", "job"]).await;
    assert!(!is_in_a_file(&operator.data_dir, "swordfish"));
}

#[tokio::test]
async fn a_large_store_that_is_in_use_is_rewritten_at_a_stop_or_once_it_is_idle() {
    for stops in [true, false] {
        let rig = Rig::configured("[store]\ntimeout = '50s'").await;
        let data_dir = rig.proxy.data_dir();
        for name in ["swordfish", "other"] {
            rig.agent(Api::Chat, false).named(name).say("Go", [plan(&[name]).and_work()]).await;
        }
        enlarge_and_leave(&data_dir, "straycopy");
        Operator::of(&rig.proxy).ok(&["rm", "swordfish"]).await;
        assert!(!is_in_a_file(&data_dir, "swordfish"));
        assert!(
            is_in_a_file(&data_dir, "straycopy"),
            "a rewrite would have held up the server's turns"
        );

        if stops {
            rig.proxy.signal(rustix::process::Signal::TERM);
            assert!(rig.proxy.exited().await.success());
        } else {
            rig.proxy.kill();
            let an_hour_passes =
                "UPDATE sessions SET active_at = active_at - 3600000000; DELETE FROM deletions";
            rusqlite::Connection::open(data_dir.join("plantail.db"))
                .unwrap()
                .execute_batch(an_hour_passes)
                .unwrap();
            rig.proxy.restart().await;
        }
        eventually("the rewrite", async || (!is_in_a_file(&data_dir, "straycopy")).then_some(()))
            .await;
    }
}

#[tokio::test]
async fn what_an_older_release_deleted_goes_with_the_migration() {
    let operator = Operator::new("");
    let path = operator.data_dir.join("plantail.db");
    fs::create_dir_all(&operator.data_dir).unwrap();
    fs::write(&path, include_bytes!("../../fixtures/store-v3/plantail.db")).unwrap();
    let old =
        format!("INSERT INTO probe VALUES (2, '{}'); DELETE FROM probe", "swordfish ".repeat(9000));
    rusqlite::Connection::open(&path).unwrap().execute_batch(&old).unwrap();
    assert!(is_in_a_file(&operator.data_dir, "swordfish"));
    operator.ok(&["sessions"]).await;
    assert!(!is_in_a_file(&operator.data_dir, "swordfish"));
}
