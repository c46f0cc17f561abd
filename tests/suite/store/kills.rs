//! `kill -9` of one of two processes on a store, while turns are committed and folded. No turn that was acknowledged
//! is lost, and none is counted twice. `PLANTAIL_TEST_KILLS` says how often, and `PLANTAIL_TEST_SEED` when.

use std::{
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    time::Duration,
};

use futures_util::future::{join, join_all};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::Engine;
use crate::{gateway::operator::*, support::*};

on_both_engines!(every_acknowledged_turn_is_counted_once);

const AGENTS: usize = 6;
const MAX_STEPS: u64 = 100;
const TOKENS: u64 = 7;

/// Every fourth step writes the plan.
fn model(seen: &Seen) -> Reply {
    let step: usize = seen.header("x-step").unwrap().parse().unwrap();
    let write = plan(&[&format!("Item {step}")]).and_work();
    if step % 4 == 1 { write } else { work_on(step) }.usage(TOKENS, 1)
}

/// Says whether the agent saw the reply end.
async fn take_turn(agent: &mut Agent, step: u64) -> bool {
    let request = agent.http("POST", agent.api.path()).header("x-step", &step.to_string());
    let Ok(live) = request.json(agent.request()).try_open().await else { return false };
    let answer = Answer::read(agent.api, live.finish().await);
    if answer.http.broken && answer.finish == Finish::Missing {
        return false;
    }
    assert_eq!((&answer.error, &answer.finish), (&None, &Finish::Calls));
    agent.keep(&answer);
    agent.push_results("ok");
    true
}

async fn every_acknowledged_turn_is_counted_once(engine: Engine) {
    let upstream = Upstream::start(model).await.unwrap();
    upstream.set_logging(false);
    let proxy = Launch::new(&upstream.url()).config(&engine.config()).start().await;
    let (proxies, operator) = ([proxy.replica().await, proxy.clone()], Operator::of(&proxy));
    let (rig, key) = (Rig { proxy, upstream: upstream.into() }, operator.add_key(&["alice"]).await);
    let mut dice = StdRng::seed_from_u64(setting("PLANTAIL_TEST_SEED", 1));
    let mut all_turns = 0;

    for life in 0..(setting("PLANTAIL_TEST_KILLS", 5) / 5).max(4) as usize {
        let (victim, survivor) = (&proxies[life % 2], &proxies[1 - life % 2]);
        let is_over = AtomicBool::new(false);
        // With all on the victim, the journal grows between the folds that the lists bring about.
        let shares_turns = life % 4 >= 2;
        let working = (0..AGENTS).map(async |number| {
            let mut agent = keyed(rig.agent(APIS[number % 3], number % 2 == 0), &key);
            agent = agent.named(&format!("agent-{life}-{number}"));
            agent.push_user("Go");
            let mut ended = 0;
            while ended < MAX_STEPS && !is_over.load(SeqCst) {
                let is_survivors = shares_turns && (ended as usize + number).is_multiple_of(3);
                agent.rig.proxy = if is_survivors { survivor } else { victim }.clone();
                if !take_turn(&mut agent, ended + 1).await {
                    break;
                }
                ended += 1;
            }
            (agent, ended)
        });
        let killing = async {
            for _ in 0..dice.random_range(1..6) {
                tokio::time::sleep(Duration::from_millis(dice.random_range(0..60))).await;
                victim.fold().await;
            }
            tokio::time::sleep(Duration::from_millis(dice.random_range(0..60))).await;
            // The kill comes within moments of the start of a fold.
            let list = victim.admin("GET", "/usage").try_open();
            _ = tokio::time::timeout(Duration::from_micros(dice.random_range(0..4000)), list).await;
            victim.kill();
            is_over.store(true, SeqCst);
        };
        let (agents, ()) = join(join_all(working), killing).await;
        victim.restart().await;

        for (mut agent, ended) in agents {
            agent.rig.proxy = proxies[dice.random_range(0..2)].clone();
            assert!(take_turn(&mut agent, 0).await);
            let path = format!("/sessions/{}", agent.prefix.trim_start_matches("/s/"));
            let stored = survivor.admin("GET", &path).send().await.ok();
            let listed = victim.admin("GET", &format!("{path}/turns?limit=500")).send().await.ok();
            // The turn that was cut off may have been committed.
            let turns = elements(&listed["turns"]).len() as u64;
            assert!((ended + 1..=ended + 2).contains(&turns), "{path}: {turns} after {ended}");
            assert_eq!(
                [&stored["usage"]["turns"], &stored["usage"]["prompt_tokens"]],
                [turns, turns * TOKENS]
            );
            assert!(ended == 0 || stored["last_turn"]["recognised_by"] == "call_id", "{stored}");
            all_turns += turns;
        }
        let spent = survivor.admin("GET", "/usage").send().await.ok();
        assert_eq!(spent["total"]["prompt_tokens"], all_turns * TOKENS);
    }
    let keys = operator.ok(&["keys", "list", "--json", "--days", "2"]).await;
    assert_eq!(
        serde_json::from_str::<Value>(&keys).unwrap()["keys"][0]["usage"]["turns"],
        all_turns
    );
}
