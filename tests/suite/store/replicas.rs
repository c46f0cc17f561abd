//! What one process does, another on the same store knows.

use futures_util::future::join_all;

use super::Engine;
use crate::{gateway::operator::*, support::*};

on_both_engines!(
    replicas_that_start_together_agree,
    events_revocations_and_quotas_reach_every_replica
);

async fn replicas_that_start_together_agree(engine: Engine) {
    if let Engine::Postgres(cluster) = &engine {
        cluster
            .query("ALTER DATABASE postgres SET default_transaction_isolation = 'serializable'")
            .await;
    }
    let upstream = Upstream::replying(Vec::new()).await.unwrap();
    let launch = Launch::new(&upstream.url()).config(&engine.config());
    let replicas = join_all((0..5).map(|_| launch.clone().start())).await;
    let mut agent =
        Rig { proxy: replicas[0].clone(), upstream: upstream.into() }.agent(Api::Messages, true);
    agent.say("Go", [plan(&["step 0"]), work()]).await;
    for (number, replica) in replicas.iter().enumerate() {
        agent.rig.proxy = replica.clone();
        agent.go_on([plan(&[&format!("step {}", number + 1)]).and_work()]).await;
        agent.assert_ends_with(&[&format!("step {number}")]);
    }
    agent.assert_append_only();
}

async fn events_revocations_and_quotas_reach_every_replica(engine: Engine) {
    clear_of_midnight().await;
    let (rig, operator) = gateway(&engine.config()).await;
    let other = Rig { proxy: rig.proxy.replica().await, ..rig.clone() };
    let key = operator.add_key(&["alice", "--tokens-per-day", "200"]).await;
    refused(&other.agent(Api::Chat, true), 401, "plantail_unauthorized").await;

    let (mut here, mut there) =
        (keyed(rig.agent(Api::Chat, true), &key), keyed(other.agent(Api::Chat, true), &key));
    let mut all = there.http("GET", "/plantail/api/events").open().await;
    here.say("Go", [plan(&["From the model"]).and_work().usage(90, 10)]).await;
    all.until("From the model").await;
    let path = format!("/plantail/api/sessions/{}", here.session);
    let mut one = there.http("GET", &format!("{path}/events")).open().await;
    one.until("From the model").await;
    assert_eq!(
        here.http("PUT", &format!("{path}/todo.md"))
            .body("- [ ] From a person")
            .send()
            .await
            .status,
        200
    );
    one.until("event: revision").await;
    assert_eq!(here.http("DELETE", &path).send().await.status, 204);
    assert!(one.finish().await.text().contains("event: deleted"));
    all.until("event: deleted").await;

    there.say("Go", [work().usage(90, 10)]).await;
    for agent in [&here, &there] {
        refused(agent, 429, "plantail_token_limit").await;
    }

    operator.ok(&["keys", "revoke", "alice"]).await;
    for agent in [&here, &there] {
        refused(agent, 401, "plantail_unauthorized").await;
    }
    let put = rig
        .proxy
        .admin("PUT", "/sessions/later/todo.md?tenant=key:alice")
        .body("- [ ] After the revocation");
    assert_eq!(put.send().await.status, 201);
    assert!(!all.finish().await.text().contains("After the revocation"));
}
