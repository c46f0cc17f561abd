//! Seeded, random interleavings of agents, a person and failures on one plan, checked against a simple reference.

mod model;
mod reference;

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Mutex},
};

use rand::{RngExt, SeedableRng, rngs::StdRng};

use self::{
    model::{ANCHOR, Move, STATUSES},
    reference::{Branch, Items, Reference, differing},
};
use super::Engine;
use crate::support::*;

on_both_engines!(no_acknowledged_change_is_lost_or_undone_unrecorded);

const STEPS: usize = 250;

/// The turns that the upstream is to play, by the seed in their header. Each waits at its gate.
type Script = Arc<Mutex<HashMap<u64, (Gate, Option<Move>)>>>;

/// A conversation between two turns.
#[derive(Clone)]
struct Point {
    agent: Agent,
    /// `None` until the session knows it.
    branch: Option<Branch>,
}

struct Flight {
    from: Point,
    live: http::Live,
    gate: Gate,
    played: Move,
    /// `None` once its session has been deleted.
    branch: Option<Branch>,
}

struct Worker {
    now: Point,
    /// Where its last turn began.
    before: Option<Point>,
    flight: Option<Flight>,
}

struct World {
    dice: StdRng,
    proxies: [Proxy; 2],
    script: Script,
    person: Agent,
    reference: Reference,
    /// The plan and the newest revision at the last check.
    checked: (Items, u64),
}

async fn no_acknowledged_change_is_lost_or_undone_unrecorded(engine: Engine) {
    let script = Script::default();
    let upstream = Upstream::start(upstream_of(script.clone())).await.unwrap();
    upstream.set_strict(true);
    // The reference expects every recitation to list every open item.
    let config = engine.config() + "[recitation]\nbudget = 4000\nshorten = false";
    let proxy = Launch::new(&upstream.url()).config(&config).start().await;
    let proxies = [proxy.replica().await, proxy.clone()];
    let rig = Rig { proxy, upstream: upstream.into() };

    for seed in 0..setting("PLANTAIL_TEST_SEEDS", 1) {
        let mut world = World {
            dice: StdRng::seed_from_u64(seed),
            proxies: proxies.clone(),
            script: script.clone(),
            person: rig.agent(Api::Chat, true),
            reference: Reference::default(),
            checked: Default::default(),
        };
        world.edit(Items::from([(ANCHOR.into(), "pending")])).await;
        let mut workers: Vec<_> =
            APIS[..2 + seed as usize % 2].iter().map(|api| world.worker(*api)).collect();
        for step in 0..STEPS {
            world.step(&mut workers).await;
            world.check(&format!("seed {seed}, step {step}")).await;
        }
    }
}

fn upstream_of(script: Script) -> impl Fn(&Seen) -> Reply {
    move |seen| {
        let seed = seen.header("x-seed").unwrap().parse().unwrap();
        let mut script = script.lock().unwrap();
        let Some((gate, played)) = script.get_mut(&seed) else { return work() };
        let (chosen, reply) = model::play(seen, seed);
        *played = Some(chosen);
        reply.held_after(1, gate)
    }
}

impl World {
    fn worker(&self, api: Api) -> Worker {
        let mut agent = self.person.afresh(api).named("job");
        agent.push_user("Work the plan");
        Worker { now: Point { agent, branch: None }, before: None, flight: None }
    }

    async fn step(&mut self, workers: &mut [Worker]) {
        let chosen = self.dice.random_range(0..workers.len());
        let roll = self.dice.random_range(0..100);
        let worker = &mut workers[chosen];
        // The harness shows these lines only after a failure.
        println!("worker {chosen} rolls {roll}, in flight: {}", worker.flight.is_some());
        match (roll, worker.flight.take_if(|_| roll >= 20)) {
            (0, _) => self.delete(workers).await,
            (1, _) => {
                workers.iter_mut().for_each(|worker| worker.flight = None);
                self.proxies[chosen % 2].restart().await;
            }
            (2, _) => *worker = self.worker(worker.now.agent.api),
            (..20, _) => {
                let mut plan = self.reference.plan.clone();
                model::change(&mut plan, &mut self.dice);
                self.edit(plan).await;
            }
            (..30, Some(hung_up)) => drop(hung_up),
            (..40, Some(abandoned))
                if abandoned.branch.is_some() && abandoned.from.branch.is_some() =>
            {
                let retry = self.begin(&worker.now).await;
                self.finish(worker, retry).await;
                Self::land(abandoned).await;
            }
            (_, Some(flight)) => self.finish(worker, flight).await,
            (_, None) => {
                let is_retry = roll < 35;
                if let Some(before) = worker.before.take().filter(|_| is_retry) {
                    worker.now = before;
                }
                worker.flight = Some(self.begin(&worker.now).await);
            }
        }
    }

    async fn begin(&mut self, from: &Point) -> Flight {
        let (seed, gate) = (self.dice.random::<u64>(), Gate::default());
        self.script.lock().unwrap().insert(seed, (gate.clone(), None));
        let mut from = from.clone();
        from.agent.headers = vec![("x-seed".into(), seed.to_string())];
        from.agent.rig.proxy = self.proxies[self.dice.random_range(0..2)].clone();
        let live = from.agent.begin([]).await.open().await;
        let played = self.script.lock().unwrap().remove(&seed).unwrap().1.unwrap();

        let branch = from.branch.clone().unwrap_or_else(|| self.reference.newcomer());
        let open =
            self.reference.view(&branch).into_iter().filter(|(_, status)| *status == "pending");
        assert_eq!(
            BTreeSet::from_iter(played.recited.clone()),
            open.map(|(text, _)| text).collect()
        );
        Flight { from, live, gate, played, branch: Some(branch) }
    }

    async fn finish(&mut self, worker: &mut Worker, flight: Flight) {
        let Move { shown, wanted, .. } = &flight.played;
        println!("shown {shown:?}\nwants {wanted:?}");
        let branch =
            flight.branch.as_ref().map(|branch| self.reference.finish(branch, shown, wanted));
        let agent = Self::land(flight).await;
        worker.before = Some(std::mem::replace(&mut worker.now, Point { agent, branch }));
    }

    async fn land(flight: Flight) -> Agent {
        let mut agent = flight.from.agent;
        flight.gate.release();
        agent.finish(flight.live).await;
        agent.push_results("ok");
        agent.rounds.clear();
        agent
    }

    async fn edit(&mut self, plan: Items) {
        // The stored order is kept, since an item that a person moves becomes theirs.
        let stored = self.api("GET", "").send().await.text();
        let mut items = Vec::from_iter(&plan);
        items.sort_by_key(|(text, _)| {
            stored.find(&format!(r#""content":"{text}""#)).unwrap_or(usize::MAX)
        });
        let body = json!({"todos": model::todos_of(items.into_iter())});
        assert!(self.api("PUT", "").json(body).send().await.status < 300);
        self.reference.edit(plan);
    }

    async fn delete(&mut self, workers: &mut [Worker]) {
        assert_eq!(self.api("DELETE", "").send().await.status, 204);
        for worker in workers {
            worker.now.branch = None;
            worker.before = None;
            worker.flight.iter_mut().for_each(|flight| flight.branch = None);
        }
        self.reference = Reference::default();
        self.checked = Default::default();
        self.edit(Items::from([(ANCHOR.into(), "pending")])).await;
    }

    /// The stored plan is the reference's, and the log names every item that has changed.
    async fn check(&mut self, when: &str) {
        let stored = self.api("GET", "").send().await.ok();
        let item = |item: &Value| {
            let status = STATUSES.iter().find(|(status, _)| item["status"] == *status).unwrap().0;
            (string(&item["content"]).to_owned(), status)
        };
        let plan: Items = elements(&stored["todos"]).iter().map(item).collect();
        assert_eq!(
            (&plan, plan.len()),
            (&self.reference.plan, elements(&stored["todos"]).len()),
            "{when}"
        );

        let log = self.api("GET", "/revisions?limit=8").send().await.ok();
        let new = elements(&log["revisions"])
            .iter()
            .filter(|it| it["revision"].as_u64() > Some(self.checked.1));
        let recorded: String = new.map(|revision| revision["changes"].to_string()).collect();
        for text in differing(&self.checked.0, &plan) {
            assert!(recorded.contains(&text), "{when}: {text} changed unrecorded");
        }
        println!("{when}: {plan:?}");
        self.checked = (plan, stored["revision"].as_u64().unwrap());
    }

    fn api(&self, method: &str, rest: &str) -> http::Request {
        self.person.http(method, &format!("/plantail/api/sessions/job{rest}"))
    }
}
