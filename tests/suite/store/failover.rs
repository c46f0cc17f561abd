//! Two replicas take turns at 50 conversations, while replicas are killed and PostgreSQL is restarted.

use std::{
    cell::Cell,
    collections::HashMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use tokio::sync::Barrier;

use super::{Cluster, config_for};
use crate::support::*;

const CONVERSATIONS: usize = 50;
const TURNS: usize = 12;
/// Every conversation is in the middle of these turns when a replica is killed, and when the database crashes.
const HELD_TURNS: [usize; 2] = [2, 5];

/// The upstream's requests, by the `x-attempt` header: conversation, turn and try.
type Rounds = Arc<Mutex<HashMap<String, Vec<Seen>>>>;

struct Fleet {
    replicas: [Proxy; 2],
    /// As a load balancer would know it.
    is_up: [Cell<bool>; 2],
    rounds: Rounds,
    together: Barrier,
    turns_done: Cell<usize>,
    failed_attempts: Cell<usize>,
}

/// Every attempt writes a plan that names it, alone in a hidden round or together with a call of the client's.
fn model(seen: &Seen, rounds: &Rounds, gates: &[Gate; 2]) -> Reply {
    let attempt = seen.header("x-attempt").unwrap();
    let numbers: Vec<usize> = attempt.split('.').map(|number| number.parse().unwrap()).collect();
    let mut rounds = rounds.lock().unwrap();
    let rounds = rounds.entry(attempt.to_owned()).or_default();
    rounds.push(seen.clone());
    let reply = match rounds.len() {
        1 if (numbers[0] / 2 + numbers[1]).is_multiple_of(3) => plan(&[attempt]).and_work(),
        1 => plan(&[attempt]),
        _ => work(),
    };
    match HELD_TURNS.iter().position(|turn| *turn == numbers[1]).filter(|_| rounds.len() == 1) {
        Some(at) => reply.held_after(0, &gates[at]),
        None => reply,
    }
}

impl Fleet {
    async fn converse(&self, number: usize, mut agent: Agent) {
        let (mut plan, mut last_round) = (Vec::new(), None::<Seen>);
        agent.push_user("Go");
        for turn in 0..TURNS {
            if HELD_TURNS.contains(&turn) {
                self.together.wait().await;
            }
            let deadline = Instant::now() + 3 * PATIENCE;
            for tries in 0.. {
                assert!(Instant::now() < deadline, "conversation {number} is stuck in turn {turn}");
                let attempt = format!("{number}.{turn}.{tries}");
                let answer = self.attempt(&mut agent, (number + turn + tries) % 2, &attempt).await;

                // These hold for an attempt that failed, too.
                let rounds = self.rounds.lock().unwrap().get(&attempt).cloned().unwrap_or_default();
                assert!(
                    rounds.first().is_none_or(|first| open_items(first) == plan),
                    "a stale plan in {attempt}"
                );
                let chain: Vec<_> = last_round.iter().chain(&rounds).collect();
                chain.windows(2).for_each(|pair| assert_extends(pair[0], pair[1]));

                if let Some(answer) = answer {
                    let session = agent.session.clone();
                    agent.keep(&answer);
                    agent.push_results("ok");
                    assert!(turn == 0 || agent.session == session, "{attempt} changed its session");
                    (plan, last_round) = (vec![attempt], rounds.last().cloned());
                    break;
                }
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
            self.turns_done.update(|done| done + 1);
        }
        self.together.wait().await;
        assert_eq!(agent.stored_plan().await, plan);
    }

    /// `None` if the replica is gone or says that the store is.
    async fn attempt(&self, agent: &mut Agent, replica: usize, attempt: &str) -> Option<Answer> {
        self.is_up[replica].get().then_some(())?;
        agent.rig.proxy = self.replicas[replica].clone();
        let request =
            agent.http("POST", agent.api.path()).header("x-attempt", attempt).json(agent.request());
        let response = match request.try_open().await {
            Ok(live) => Some(live.finish().await).filter(|response| !response.broken),
            Err(_) => None,
        };
        let answer = response.map(|response| Answer::read(agent.api, response));
        let Some(answer) = answer.filter(|answer| answer.code() != "plantail_store_unavailable")
        else {
            self.failed_attempts.update(|failed| failed + 1);
            return None;
        };
        assert!(
            answer.flaws.is_empty() && answer.call_names() == ["shell"],
            "{}",
            answer.http.text()
        );
        Some(answer)
    }

    async fn wreak_havoc(&self, cluster: &Cluster, gates: &[Gate; 2]) {
        self.until_all_are_in(HELD_TURNS[0]).await;
        self.kill(0);
        gates[0].release();
        self.until_turns_done(CONVERSATIONS * HELD_TURNS[0] + CONVERSATIONS).await;
        assert!(self.failed_attempts.get() >= CONVERSATIONS / 2);
        self.revive(0).await;

        self.until_all_are_in(HELD_TURNS[1]).await;
        cluster.crash().await;
        gates[1].release();
        for replica in &self.replicas {
            assert_eq!(http::get(&replica.url("/readyz")).send().await.status, 503);
        }
        cluster.resume().await;

        // And both again, wherever each conversation happens to be.
        self.until_turns_done(CONVERSATIONS * (HELD_TURNS[1] + 2)).await;
        self.kill(1);
        cluster.shut_down().await;
        cluster.resume().await;
        self.revive(1).await;
        self.together.wait().await;
    }

    async fn until_all_are_in(&self, turn: usize) {
        self.together.wait().await;
        let has_come =
            |number| self.rounds.lock().unwrap().contains_key(&format!("{number}.{turn}.0"));
        eventually("every conversation's turn", async || {
            (0..CONVERSATIONS).all(has_come).then_some(())
        })
        .await;
    }

    async fn until_turns_done(&self, count: usize) {
        eventually("more turns", async || (self.turns_done.get() >= count).then_some(())).await;
    }

    fn kill(&self, replica: usize) {
        self.is_up[replica].set(false);
        self.replicas[replica].kill();
    }

    async fn revive(&self, replica: usize) {
        self.replicas[replica].restart().await;
        self.is_up[replica].set(true);
    }
}

#[tokio::test]
#[cfg_attr(not(has_postgres), ignore = "needs PLANTAIL_TEST_POSTGRES_BIN")]
async fn no_plan_is_stale_and_every_history_is_append_only() {
    let cluster = Cluster::start().await;
    let (rounds, gates) = (Rounds::default(), [Gate::new(), Gate::new()]);
    let script = (rounds.clone(), gates.clone());
    let upstream =
        Arc::new(Upstream::start(move |seen| model(seen, &script.0, &script.1)).await.unwrap());
    upstream.set_strict(true);
    // Each has a data directory of its own, so they share nothing but the database.
    let start = || Launch::new(&upstream.url()).config(&config_for(&cluster.url())).start();
    let fleet = Fleet {
        replicas: tokio::join!(start(), start()).into(),
        is_up: [true.into(), true.into()],
        rounds,
        together: Barrier::new(CONVERSATIONS + 1),
        turns_done: 0.into(),
        failed_attempts: 0.into(),
    };

    // One tenant and one opening, so that only the replies tell the conversations apart.
    let rig = Rig { proxy: fleet.replicas[0].clone(), upstream };
    let conversations = (0..CONVERSATIONS).map(|number| {
        let mut agent = rig.agent(APIS[number % 3], number % 5 != 0);
        agent.key = "one-tenant".into();
        if number % 7 == 0 {
            agent = agent.named(&format!("conversation-{number}"));
        }
        if agent.api == Api::Responses && number % 4 < 2 {
            agent.memory = Memory::PreviousResponse;
        }
        fleet.converse(number, agent)
    });
    tokio::join!(join_all(conversations), fleet.wreak_havoc(&cluster, &gates));
    assert_eq!(fleet.turns_done.get(), CONVERSATIONS * TURNS);
}
