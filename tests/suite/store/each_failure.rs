//! Fails each statement of a turn, before and after it takes effect, for a moment and for the rest of the turn.

use super::{
    Cluster, config_for,
    saboteur::{Fault, Saboteur},
};
use crate::{gateway::operator::*, support::*};

const OLD: [&str; 2] = ["▶ a", "b"];
const NEW: [&str; 2] = ["☑ a", "▶ b"];
const MAX_STATEMENTS: usize = 64;

#[tokio::test]
#[cfg_attr(not(has_postgres), ignore = "needs PLANTAIL_TEST_POSTGRES_BIN")]
async fn of_a_turn_that_writes_and_works_in_one_round() {
    fail_each_statement(false, &[plan(&NEW).and_work()]).await;
}

#[tokio::test]
#[cfg_attr(not(has_postgres), ignore = "needs PLANTAIL_TEST_POSTGRES_BIN")]
async fn of_a_streamed_turn_with_a_hidden_round() {
    fail_each_statement(true, &[plan(&NEW), work()]).await;
}

#[tokio::test]
#[cfg_attr(not(has_postgres), ignore = "needs PLANTAIL_TEST_POSTGRES_BIN")]
async fn of_the_charge_for_a_request_that_is_no_turn() {
    let (_cluster, saboteur, rig, key) = sabotaged_gateway().await;
    let mut agent = keyed(rig.agent(Api::Chat, false), &key);
    agent.push_user("Go");
    for after in 0..MAX_STATEMENTS {
        rig.upstream.push(Reply::text("Hello").usage(1, 1));
        saboteur.arm(Fault { after, takes_effect: true, lasts: false });
        agent
            .http("POST", agent.api.path())
            .header("x-plantail", "off")
            .json(agent.request())
            .send()
            .await;
        let has_struck = saboteur.stand_down();
        rig.upstream.discard_queued();
        let usage = agent.http("GET", "/plantail/api/usage").send().await.ok();
        assert_eq!(usage["total"]["prompt_tokens"], rig.upstream.seen_count(), "after {after}");
        if !has_struck {
            return assert!(after > 3, "a charge has a transaction");
        }
    }
    panic!("a request has too many statements");
}

/// Also gives a key of the gateway's.
async fn sabotaged_gateway() -> (Cluster, Saboteur, Rig, String) {
    let cluster = Cluster::start().await;
    let saboteur = Saboteur::before(cluster.address()).await;
    let url = cluster.url().replace(&cluster.address().to_string(), &saboteur.address.to_string());
    let (rig, operator) = gateway(&config_for(&format!("{url}?sslmode=disable"))).await;
    let key = operator.add_key(&["alice"]).await;
    (cluster, saboteur, rig, key)
}

async fn fail_each_statement(streams: bool, rounds: &[Reply]) {
    let (_cluster, saboteur, rig, key) = sabotaged_gateway().await;
    for (takes_effect, lasts) in [(false, false), (true, false), (false, true), (true, true)] {
        let mut after = 0;
        while survives(
            keyed(rig.agent(Api::Chat, streams), &key),
            rounds,
            &saboteur,
            Fault { after, takes_effect, lasts },
        )
        .await
        {
            after += 1;
            assert!(after < MAX_STATEMENTS);
        }
        assert!(after > 8, "a turn has a key to look up, a session to find and a commit");
    }
}

/// Gives `false` if the turn has too few statements for the fault.
async fn survives(mut agent: Agent, rounds: &[Reply], saboteur: &Saboteur, fault: Fault) -> bool {
    let upstream = agent.rig.upstream.clone();
    let charged = async |agent: &Agent| {
        agent.http("GET", "/plantail/api/usage").send().await.ok()["total"]["rounds"]
            .as_u64()
            .unwrap() as usize
    };
    let uncharged = upstream.seen_count() as i64 - charged(&agent).await as i64;
    agent.say(&format!("Go {fault:?}"), [plan(&OLD).and_work()]).await;
    agent.push_results("ok");

    let before = upstream.seen_count();
    let request = agent.begin(rounds.to_vec()).await;
    saboteur.arm(fault);
    let answer = Answer::read(agent.api, request.send().await);
    let has_struck = saboteur.stand_down();
    let model_was_told = upstream.seen_count() - before > 1;
    upstream.discard_queued();

    // Connections that the outage broke are found out by their next use.
    let path = format!("/plantail/api/sessions/{}", agent.session);
    eventually("the store", async || {
        (agent.http("GET", &path).send().await.status == 200).then_some(())
    })
    .await;
    let stored = agent.stored_plan().await;
    let is_in_doubt = answer.error.is_some() && answer.message().contains("did not say whether");
    if answer.error.is_none() {
        assert_eq!(
            (answer.call_names(), &stored[..]),
            (vec!["shell"], &NEW.map(String::from)[..]),
            "{fault:?}"
        );
        agent.keep(&answer);
        agent.push_results("ok");
    } else {
        assert_eq!(
            (answer.code(), &answer.finish),
            ("plantail_store_unavailable", &Finish::Missing),
            "{fault:?}"
        );
        // A hidden round's write is stored before the model is told of it.
        let expected = if model_was_told { NEW } else { OLD };
        assert!(
            stored == expected || (is_in_doubt && stored == NEW),
            "{fault:?}: {stored:?}, {}",
            answer.message()
        );
    }

    // The next turn is recited the plan that is stored when it ends.
    agent.turn([work()]).await;
    let open = agent.stored_plan().await.into_iter().filter(|item| !item.starts_with('☑')).count();
    assert_eq!(open_items(agent.last_round()).len(), open, "{fault:?}");
    assert!(answer.error.is_some() || open == 1, "{fault:?}");

    // Every round is charged once. A second charge would wait in memory, and be stored at a stop at the latest.
    if is_in_doubt {
        agent.rig.proxy.signal(rustix::process::Signal::TERM);
        agent.rig.proxy.exited().await;
        agent.rig.proxy.restart().await;
    }
    let owed = (upstream.seen_count() as i64 - uncharged) as usize;
    let paid =
        eventually("the charge", async || Some(charged(&agent).await).filter(|paid| *paid >= owed))
            .await;
    assert_eq!(paid, owed, "{fault:?}");
    has_struck
}
