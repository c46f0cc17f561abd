//! The data directory: who can read it, who shares it, and what leaves it.

use std::{fs, os::unix::fs::PermissionsExt, path::Path, sync::Arc};

use futures_util::future::join_all;

use super::kit::*;
use crate::{gateway::operator::Operator, support::*};

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

#[tokio::test]
async fn the_data_directory_is_private_and_holds_no_message_or_key() {
    let rig = Rig::start().await;
    for mut agent in rig.agents() {
        agent.key = "sk-SECRET".into();
        agent.say("SECRET task", [plan(&["Kept item"]), work()]).await;
        agent.say("SECRET again", [Reply::text("hi")]).await;
    }
    let files: Vec<_> =
        fs::read_dir(rig.proxy.data_dir()).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(mode(&rig.proxy.data_dir()), 0o700);
    assert!(files.iter().all(|file| mode(file) == 0o600), "{files:?}");
    let stored: String = files.iter().map(|file| text(&fs::read(file).unwrap())).collect();
    // In the files, a turn's record is compressed.
    for stored in [stored, Operator::of(&rig.proxy).ok(&["export"]).await] {
        assert!(stored.contains("Kept item") && !stored.contains("SECRET"));
    }
}

#[tokio::test]
async fn processes_that_start_together_share_one_store() {
    let upstream = Arc::new(Upstream::start(|_| plan(&["other"]).and_work()).await.unwrap());
    let launch = Launch::new(&upstream.url());
    let proxies = join_all((0..6).map(|_| launch.clone().start())).await;
    let writes = proxies.iter().cycle().take(60).map(|proxy| turn(proxy, Api::Chat, false).send());
    assert!(join_all(writes).await.iter().all(|reply| reply.status == 200));

    let mut agent = Rig { proxy: proxies[0].clone(), upstream }.agent(Api::Messages, true);
    for (step, proxy) in proxies.iter().enumerate() {
        agent.rig.proxy = proxy.clone();
        let item = format!("Step {step}");
        agent.say("Next", [plan(&[&item]), Reply::text(&item).and_work()]).await;
        assert_eq!(agent.stored_plan().await, [item]);
        assert_eq!(
            elements(&proxy.admin("GET", "/sessions?limit=100").send().await.ok()["sessions"])
                .len(),
            61
        );
    }
    agent.assert_append_only();
}

#[tokio::test]
async fn idle_sessions_expire_and_those_without_a_plan_first() {
    let rig = Rig::configured("[store]\nexpire_without_plan_after = '500ms'").await;
    let until_gone = async |agent: &Agent| {
        let path = format!("/sessions/{}", agent.session);
        eventually("expiry", async || {
            (rig.proxy.admin("GET", &path).send().await.status == 404).then_some(())
        })
        .await;
    };
    let (mut planner, mut chatter) = (rig.agent(Api::Chat, false), rig.agent(Api::Chat, false));
    planner.say("Go", [plan(&["a"]).and_work()]).await;
    chatter.say("Hello", [Reply::text("hi")]).await;
    until_gone(&chatter).await;
    assert_eq!(planner.stored_plan().await, ["a"]);

    fs::write(rig.proxy.config_file(), "[store]\nexpire_after = '500ms'").unwrap();
    rig.proxy.restart().await;
    until_gone(&planner).await;
    let database = rusqlite::Connection::open(rig.proxy.data_dir().join("plantail.db")).unwrap();
    for table in ["sessions", "journal", "leads", "turns", "revisions", "marks"] {
        let count = database
            .query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get::<_, i64>(0));
        assert_eq!(count.unwrap(), 0, "{table}");
    }
    planner.go_on([Reply::text("Done")]).await;
    planner.assert_ends_with(&[]);
}

#[tokio::test]
async fn a_store_that_cannot_be_opened_is_named_and_left_as_it_is() {
    let upstream = Upstream::replying(Vec::new()).await.unwrap();
    let launch = Launch::new(&upstream.url());
    let (dir, file) = (launch.data_dir(), launch.data_dir().join("plantail.db"));
    fs::write(&dir, "").unwrap();
    assert_has(&launch.clone().refusal().await, "cannot create the data directory");

    fs::remove_file(&dir).and_then(|()| fs::create_dir(&dir)).unwrap();
    fs::write(&file, "Not a database.\n".repeat(100)).unwrap();
    assert_has(&launch.clone().refusal().await, "plantail.db): file is not a database");
    assert_eq!(fs::read_to_string(&file).unwrap(), "Not a database.\n".repeat(100));

    fs::remove_file(&file).unwrap();
    rusqlite::Connection::open(&file).unwrap().pragma_update(None, "user_version", 999).unwrap();
    assert_has(&launch.refusal().await, "upgrade plantail");
}
