//! `kill -9` at random moments under load. `PLANTAIL_TEST_KILLS` says how often, and `PLANTAIL_TEST_SEED` when.

use std::{process::Stdio, time::Duration};

use rand::{RngExt, SeedableRng, rngs::StdRng};
use tokio::sync::mpsc;

use super::kit::*;
use crate::support::*;

const AGENTS: usize = 12;
/// An agent that gets this far stops. None does before it is cut off, unless the machine is very fast.
const MAX_STEPS: usize = 200;

/// Step N writes a plan of N items: beside the agent's call, or in a hidden round.
fn model(seen: &Seen) -> Reply {
    let step: usize = seen.header("x-step").unwrap().parse().unwrap();
    let items: Vec<_> = (1..=step).map(|item| format!("Item {item}")).collect();
    let write = plan(&items.iter().map(String::as_str).collect::<Vec<_>>());
    let context = seen.context();
    let last_call = context.iter().rev().find_map(|message| message.calls.last());
    match (step % 2, last_call) {
        (0, _) => write.and_work(),
        (_, Some(call)) if call.name == TOOL => work(),
        _ => write,
    }
}

/// Takes turns until the proxy dies. Gives the session's name, and how many replies the agent saw end.
async fn work_until_cut_off(
    mut agent: Agent,
    name: String,
    progress: mpsc::Sender<()>,
) -> (String, usize) {
    agent = agent.named(&name);
    agent.push_user("Go");
    for step in 1..=MAX_STEPS {
        let request = agent.http("POST", agent.api.path()).header("x-step", &step.to_string());
        let Ok(live) = request.json(agent.request()).try_open().await else {
            return (name, step - 1);
        };
        let answer = Answer::read(agent.api, live.finish().await);
        if answer.http.broken {
            return (name, step - usize::from(answer.finish == Finish::Missing));
        }
        assert_eq!((&answer.error, &answer.finish), (&None, &Finish::Calls));
        agent.keep(&answer);
        agent.push_results("ok");
        _ = progress.try_send(());
    }
    (name, MAX_STEPS)
}

async fn assert_kept(proxy: &Proxy, sessions: &[(String, usize)]) {
    for (name, ended) in sessions.iter().filter(|(_, ended)| *ended > 0) {
        let kept =
            elements(&proxy.admin("GET", &format!("/sessions/{name}")).send().await.ok()["todos"])
                .len();
        assert!(
            (*ended..=ended + 1).contains(&kept),
            "{name} saw {ended} replies end, and has the plan of {kept}"
        );
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn no_plan_whose_reply_had_ended_is_lost() {
    let (kills, seed) = (setting("PLANTAIL_TEST_KILLS", 5), setting("PLANTAIL_TEST_SEED", 1));
    let (rig, mut random, mut sessions) =
        (scripted("", model).await, StdRng::seed_from_u64(seed), Vec::new());
    let (proxy, mut pause) =
        (&rig.proxy, |most| Duration::from_micros(random.random_range(0..most)));
    rig.upstream.set_logging(false);
    for life in 0..kills {
        let (progress, mut progressed) = mpsc::channel(AGENTS);
        let agents = (0..AGENTS)
            .map(|at| (rig.agent(APIS[at % 3], at % 2 == 0), format!("agent-{life}-{at}")));
        let working: Vec<_> = agents
            .map(|(agent, name)| tokio::spawn(work_until_cut_off(agent, name, progress.clone())))
            .collect();
        for _ in 0..AGENTS {
            patiently("a reply", progressed.recv()).await;
        }
        tokio::time::sleep(pause(200_000)).await;
        proxy.kill();
        let before = sessions.len();
        for agent in working {
            sessions.push(agent.await.unwrap());
        }

        // And once more, while the store is being recovered.
        let mut starting = Proxy::command(&proxy.data_dir());
        starting.args([
            "serve",
            "--listen",
            "0",
            "--data-dir",
            ".",
            "--upstream",
            &rig.upstream.url(),
        ]);
        let mut starting = starting.stdout(Stdio::null()).spawn().unwrap();
        tokio::time::sleep(pause(40_000)).await;
        starting.kill().unwrap();
        assert_eq!(starting.wait().unwrap().code(), None, "it gave up by itself");

        proxy.restart().await;
        assert_kept(proxy, &sessions[before..]).await;
    }
    assert_kept(proxy, &sessions).await;
    let database = rusqlite::Connection::open(proxy.data_dir().join("plantail.db")).unwrap();
    assert_eq!(
        database
            .pragma_query_value(None, "integrity_check", |row| row.get::<_, String>(0))
            .unwrap(),
        "ok"
    );
    println!(
        "{kills} kills, {} replies ended, none lost",
        sessions.iter().map(|(_, ended)| ended).sum::<usize>()
    );
}
