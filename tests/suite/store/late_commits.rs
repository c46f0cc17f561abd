//! A turn that ends late undoes nothing, and what is acknowledged is stored.

use super::Engine;
use crate::support::*;

on_both_engines!(
    an_abandoned_attempt_never_rolls_back_its_retry,
    a_deleted_plan_stays_deleted,
    a_first_plan_survives_the_making_of_room,
    a_refused_edit_is_not_applied_later,
);

async fn an_abandoned_attempt_never_rolls_back_its_retry(engine: Engine) {
    let rig = engine.rig("").await;
    for prefix in ["", "/s/job"] {
        for attempt in [work(), plan(&["Late"]).and_work()] {
            for hangs_up in [true, false] {
                let mut agent = rig.agent(Api::Chat, true);
                agent.prefix = prefix.into();
                agent.say("Go", [plan(&["▶ a", "b"]).and_work()]).await;
                let mut abandoned = agent.clone();
                let (live, gate) = abandoned.stall(attempt.clone()).await;
                agent.go_on([plan(&["☑ a", "▶ b"]).and_work()]).await;
                if hangs_up {
                    drop(live);
                } else {
                    gate.release();
                    abandoned.finish(live).await;
                }
                eventually("its commit", async || {
                    (agent.stored().await["usage"]["turns"] == 3).then_some(())
                })
                .await;
                assert_eq!(agent.stored_plan().await, ["☑ a", "▶ b"]);

                // If its client does go on from it, it was a fork.
                if !hangs_up {
                    abandoned.go_on([work()]).await;
                    assert_eq!(
                        abandoned.stored_plan().await.len(),
                        open_items(abandoned.last_round()).len()
                    );
                    assert_ne!(abandoned.stored_plan().await, ["☑ a", "▶ b"]);
                }
            }
        }
    }
}

async fn a_deleted_plan_stays_deleted(engine: Engine) {
    let rig = engine.rig("").await;
    for late in [vec![work()], vec![plan(&["☑ Old"]).and_work()], vec![plan(&["☑ Old"]), work()]]
    {
        for is_reused in [false, true] {
            let mut old = rig.agent(Api::Chat, true).named("job");
            old.say("Go", [plan(&["▶ Old"]).and_work()]).await;
            let (live, gate) = old.stall(late[0].clone()).await;
            let path = format!("/sessions/{}", old.session);
            assert_eq!(rig.proxy.admin("DELETE", &path).send().await.status, 204);
            if is_reused {
                old.afresh(Api::Chat).say("A new job", [plan(&["▶ New"]).and_work()]).await;
            }
            late[1..].iter().for_each(|round| rig.upstream.push(round.clone()));
            gate.release();
            old.finish(live).await;
            if late.len() > 1 {
                assert!(old.last_result().starts_with("Error: the user has deleted the plan."));
            }

            assert_eq!(
                rig.proxy.admin("GET", &path).send().await.status,
                if is_reused { 200 } else { 404 }
            );
            for mut agent in [old.afresh(Api::Chat), old] {
                agent.say("Resume", [work()]).await;
                agent.assert_ends_with(&Vec::from_iter(is_reused.then_some("New")));
            }
        }
    }
}

async fn a_first_plan_survives_the_making_of_room(engine: Engine) {
    let rig = engine.rig("[limits]\nsessions_per_tenant = 2").await;
    let mut agent = rig.agent(Api::Chat, true);
    agent.say("Go", [work()]).await;
    let (live, gate) = agent.stall(plan(&["First"]).and_work()).await;
    for task in ["One", "Another"] {
        agent.afresh(Api::Chat).say(task, [work()]).await;
    }
    assert_eq!(
        rig.proxy.admin("GET", &format!("/sessions/{}", agent.session)).send().await.status,
        404
    );
    gate.release();
    agent.finish(live).await;
    agent.go_on([work()]).await;
    agent.assert_ends_with(&["First"]);
}

async fn a_refused_edit_is_not_applied_later(engine: Engine) {
    let rig = Rig::configured(&engine.config().replace("50s", "3s")).await;
    let put = |name, text: &'static str| {
        rig.proxy.admin("PUT", &format!("/sessions/{name}/todo.md")).body(text).send()
    };
    assert_eq!(put("job", "- [ ] First").await.status, 201);
    // The second waits behind the first, so its own turn comes after its time is up.
    let refusals = async {
        let second = async {
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
            put("job", "- [ ] Refused too").await
        };
        let (first, second) = tokio::join!(put("job", "- [ ] Refused"), second);
        assert_eq!([first.status, second.status], [503, 503]);
    };
    match &engine {
        Engine::Sqlite => {
            let holder =
                rusqlite::Connection::open(rig.proxy.data_dir().join("plantail.db")).unwrap();
            holder.execute_batch("BEGIN IMMEDIATE").unwrap();
            refusals.await;
        }
        Engine::Postgres(cluster) => {
            let (holder, connection) =
                tokio_postgres::connect(&cluster.url(), tokio_postgres::NoTls).await.unwrap();
            tokio::spawn(connection);
            holder.batch_execute("BEGIN; SELECT 1 FROM sessions FOR UPDATE").await.unwrap();
            refusals.await;
        }
    }
    assert_eq!(put("other", "- [ ] Behind them").await.status, 201);
    assert_eq!(
        rig.proxy.admin("GET", "/sessions/job").send().await.ok()["todos"][0]["content"],
        "First"
    );
}
