//! Sessions that are named, by us or by the client's own headers.

use super::*;

#[tokio::test]
async fn a_name_is_the_same_in_a_path_in_a_header_and_as_an_id() {
    let mut agent = Rig::start().await.agent(Api::Chat, true).named("my%20job%2F1");
    agent.say("Build it", [plan(&["A"]), Reply::text("Planned")]).await;
    assert_eq!(agent.stored().await["name"], "my job/1");

    for name in ["my job/1", &agent.session] {
        let mut resumed = agent.afresh(Api::Chat).with_header("x-plantail-session", name);
        resumed.prefix.clear();
        resumed.say(&format!("Carry on with {name}"), [Reply::text("Fine")]).await;
        resumed.assert_ends_with(&["A"]);
        assert_eq!(
            (&resumed.session, recognised_by(&resumed).await.as_str()),
            (&agent.session, "name")
        );
    }
}

#[tokio::test]
async fn twins_under_different_names_keep_their_own_plans() {
    let base = Rig::start().await.agent(Api::Chat, false);
    let mut twins: Vec<_> =
        (0..12).map(|n| base.afresh(Api::Chat).named(&format!("twin-{n}"))).collect();
    for twin in &mut twins {
        twin.say("Hello", [plan(&[&twin.prefix.clone()]), Reply::text("Done.")]).await;
    }
    for twin in &mut twins {
        twin.say("Go on", [Reply::text("Fine.")]).await;
        twin.assert_ends_with(&[&twin.prefix]);
        twin.assert_append_only();
    }
}

#[tokio::test]
async fn a_new_name_on_an_old_history_starts_as_a_copy() {
    for agent in Rig::start().await.agents() {
        let mut agent = agent.with_header("x-session-id", "original");
        agent.say("Build it", [plan(&["A", "B"]).reasoning("Plan first"), work()]).await;
        agent.go_on([work()]).await;

        let mut fork = agent.clone();
        fork.headers[0].1 = "fork".into();
        fork.go_on([plan(&["☑ A", "B"]).and_work()]).await;
        assert_eq!(fork.stored().await["origin"], agent.session);
        agent.go_on([work()]).await;
        agent.assert_ends_with(&["A", "B"]);

        // The copy stands alone.
        assert_eq!(
            agent
                .rig
                .proxy
                .admin("DELETE", &format!("/sessions/{}", agent.session))
                .send()
                .await
                .status,
            204
        );
        agent.rig.proxy.restart().await;
        fork.go_on([work()]).await;
        fork.assert_ends_with(&["B"]);
        fork.assert_append_only();
    }
}

#[tokio::test]
async fn our_name_beats_the_clients_header() {
    let mut agent =
        Rig::start().await.agent(Api::Chat, true).named("ours").with_header("x-session-id", "one");
    agent.say("Build it", [plan(&["A"]), Reply::text("Planned")]).await;
    let mut next_run = agent.afresh(Api::Chat);
    next_run.headers[0].1 = "two".into();
    next_run.say("Carry on", [Reply::text("Fine")]).await;
    next_run.assert_ends_with(&["A"]);
}

#[tokio::test]
async fn a_copy_that_is_deleted_is_not_made_again() {
    for mut agent in Rig::start().await.agents() {
        agent.say("Build it", [plan(&["A"]).and_work()]).await;
        let mut agent = agent.named("job");
        agent.go_on([work()]).await;
        agent.assert_ends_with(&["A"]);
        let path = format!("/sessions/{}", agent.session);
        assert_eq!(agent.rig.proxy.admin("DELETE", &path).send().await.status, 204);
        agent.go_on([work()]).await;
        agent.assert_ends_with(&[]);
    }
}
