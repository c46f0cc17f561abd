//! `--plan-dir`.

use std::fs;

use super::*;

#[tokio::test]
async fn each_plan_is_a_read_only_file_under_its_id_whatever_its_name() {
    let outer = tempfile::tempdir().unwrap();
    let dir = outer.path().join("plans");
    let rig = Rig::with(|launch| launch.flags(&["--plan-dir", dir.to_str().unwrap()])).await;
    let mut agent = rig.agent(Api::Chat, true).named("..%2F..%2Fescape");
    agent.say("Build it", [plan(&["A", HOSTILE]).and_work()]).await;
    let file = dir.join(&agent.session).join("todo.md");
    let containing = async |text: &str| {
        eventually(text, async || fs::read_to_string(&file).ok().filter(|all| all.contains(text)))
            .await
    };

    let text = containing("- [ ] A").await;
    assert!(text.contains(&format!("plantail edit {}", agent.session)) && !text.contains('\u{1b}'));
    assert!(fs::metadata(&file).unwrap().permissions().readonly());
    assert_eq!([outer.path(), &dir].map(|dir| fs::read_dir(dir).unwrap().count()), [1, 1]);
    assert_eq!(on_session(&agent, "PUT", "/todo.md").body(text).send().await.status, 200);
    assert_eq!(agent.stored().await["revision"], 1, "the file reads back as the same plan");

    agent.go_on([plan(&["☑ A"]).and_work()]).await;
    containing("- [x] A").await;
    rig.proxy.kill();
    fs::remove_dir_all(&dir).unwrap();
    rig.proxy.restart().await;
    containing("- [x] A").await;

    assert_eq!(on_session(&agent, "DELETE", "").send().await.status, 204);
    eventually("the folder to go", async || {
        fs::read_dir(&dir).unwrap().next().is_none().then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_deleted_plan_leaves_no_file_behind() {
    let dir = tempfile::tempdir().unwrap();
    let rig = Rig::with(|launch| launch.flags(&["--plan-dir", dir.path().to_str().unwrap()])).await;
    let has_folders = async |count| {
        eventually("the folders", async || {
            (fs::read_dir(&dir).unwrap().count() == count).then_some(())
        })
        .await;
    };
    let mut agent = rig.agent(Api::Chat, true).named("job");
    agent.say("Build it", [plan(&["A"]).and_work()]).await;
    let other = planned(&rig, &["B"]).await;
    has_folders(2).await;

    // The name is used again at once, without a plan.
    assert_eq!(on_session(&agent, "DELETE", "").send().await.status, 204);
    agent.afresh(Api::Chat).say("Just chat", [Reply::text("Hello")]).await;
    has_folders(1).await;

    rig.proxy.kill();
    crate::gateway::operator::Operator::of(&rig.proxy).ok(&["rm", &other.session]).await;
    rig.proxy.restart().await;
    has_folders(0).await;
}
