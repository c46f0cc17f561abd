//! A thousand interleaved conversations of one tenant that do their best to look alike.

use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::*;

const CONVERSATIONS: usize = 1000;
const STEPS: usize = 6;
const TASKS: [&str; 3] = [
    "Fix the failing test in the billing service, please.",
    "Upgrade the dependencies and make sure that it all still builds.",
    "Write documentation for the public functions of the parser.",
];
const STOCK: [&str; 3] = [
    "Let me start by looking at the structure of the project.",
    "I have made the change. Let me know if there is anything else that you would like me to do.",
    "Done.",
];

struct Conversation {
    agent: Agent,
    /// A fork is of its origin's family, and rightly holds its earlier plans.
    family: usize,
    /// The one open item, which no other write has.
    plan: Option<String>,
    has_lost_it: bool,
    steps: usize,
}

struct World {
    dice: StdRng,
    random_ids: bool,
    /// Makes texts that nobody else has.
    serial: usize,
}

impl World {
    fn pick(&mut self, texts: [&'static str; 3]) -> &'static str {
        texts[self.dice.random_range(0..3)]
    }

    fn unique(&mut self, text: &str) -> String {
        self.serial += 1;
        format!("{text} {}", self.serial)
    }

    /// One turn of whatever is in the history. The model may write, narrate and call a tool.
    async fn turn(&mut self, it: &mut Conversation, forks: bool) {
        // A conversation or a fork that has only ever said stock text has no id, so nothing to be known by.
        let calls = it.agent.session.is_empty() || forks || self.dice.random_bool(0.75);
        let mut reply =
            if !calls || self.dice.random_bool(0.5) { Reply::text(self.pick(STOCK)) } else { Reply::empty() };
        let written = (it.plan.is_none() || self.dice.random_bool(0.3))
            .then(|| self.unique(&format!("Family {}, write", it.family)));
        let mut rounds = Vec::new();
        match &written {
            Some(item) if calls && self.dice.random_bool(0.5) => reply = reply.and_plan(&[item]),
            Some(item) => rounds.push(plan(&[item])),
            None => {}
        }
        if calls {
            let id = if self.random_ids {
                format!("call_{:x}Zq9", self.dice.random::<u64>())
            } else {
                "call_0".into()
            };
            reply = reply.and_work().call_id(id);
        }
        it.agent.rounds.clear();
        it.agent.turn(rounds.into_iter().chain([reply])).await;

        let context = &it.agent.rounds[0];
        for mention in String::from_utf8_lossy(&context.body).split("Family ").skip(1) {
            assert!(
                mention.starts_with(&format!("{},", it.family)),
                "family {} saw {mention:.20}",
                it.family
            );
        }
        let seen = open_items(context).pop();
        if self.random_ids {
            assert_eq!(seen, it.plan, "with random ids, every turn gets its own branch's plan");
        }
        it.has_lost_it |= seen != it.plan;
        it.plan = written.or(seen);
        it.agent.rounds.clear();
    }

    fn speak(&mut self, it: &mut Conversation) {
        if it.agent.history.is_empty() {
            let task = self.pick(TASKS);
            let task = if self.dice.random_bool(0.5) {
                task.into()
            } else {
                self.unique(&format!("{task} See ticket"))
            };
            it.agent.push_user(&task);
        } else if it.agent.waiting.is_empty() {
            it.agent.push_user("Go on.");
        } else {
            it.agent.push_results("ok");
        }
    }

    /// The summariser replays the conversation, or quotes it with its ids, or quotes only its text.
    async fn compact(&mut self, it: &mut Conversation) {
        let stock =
            "The user asked for some changes to the project.\nThe assistant has looked at its structure.";
        let summary = match self.random_ids || self.dice.random_bool(0.7) {
            true => format!("{stock}\n{}", self.unique("The most recent work was on the file numbered")),
            false => stock.to_owned(),
        };
        let last_call = it.agent.history.iter().rposition(|message| message["tool_calls"].is_array());
        match (self.dice.random_range(0..3), last_call) {
            (0, Some(_)) => {
                ask_aside(&it.agent, &format!("Condense this:\n{}", json!(it.agent.history)), &summary).await;
                restart_from(&mut it.agent, &summary);
            }
            (1, Some(at)) => {
                let said: Vec<_> = it
                    .agent
                    .history
                    .iter()
                    .filter(|message| message["role"] == "assistant")
                    .map(|reply| string(&reply["content"]))
                    .collect();
                ask_aside(&it.agent, &format!("{}\n{SUMMARISE}", said.join("\n")), &summary).await;
                it.agent.history.splice(..at, [Api::Chat.user(&as_kept(&summary))]);
                self.speak(it);
            }
            _ => compact(&mut it.agent, &summary).await,
        }
    }

    /// Gives a new conversation if this one forked.
    async fn step(&mut self, it: &mut Conversation) -> Option<Conversation> {
        it.steps += 1;
        let roll = if it.steps == 1 { 99 } else { self.dice.random_range(0..100) };
        if roll < 15 {
            self.compact(it).await;
        } else {
            self.speak(it);
        }
        let mut other = Conversation { agent: it.agent.clone(), plan: it.plan.clone(), ..*it };
        match roll {
            // An attempt whose reply the client throws away.
            10..25 => self.turn(&mut other, false).await,
            25..30 => {
                other.agent.push_user(&self.unique("Try another way, number"));
                self.turn(&mut other, true).await;
            }
            _ => {}
        }
        self.turn(it, (25..30).contains(&roll)).await;
        (25..30).contains(&roll).then_some(other)
    }
}

/// The dice are seeded, so these change only if recognition, this file or `rand`'s generator does.
/// docs/sessions.md quotes them.
#[derive(Debug, PartialEq)]
struct Counts {
    /// Forks included.
    conversations: usize,
    /// How many of them lost their plan at some point.
    lost: usize,
}

async fn simulate(random_ids: bool) -> Counts {
    let base = Rig::with(|launch| launch.variable("PLANTAIL_LOG", "warn")).await.agent(Api::Chat, false);
    base.rig.upstream.set_strict(false);
    let mut world = World { dice: StdRng::seed_from_u64(7), random_ids, serial: 0 };
    let new = |family| Conversation {
        agent: base.afresh(Api::Chat),
        family,
        plan: None,
        has_lost_it: false,
        steps: 0,
    };
    let (mut live, mut ended, mut lost): (Vec<_>, _, _) = ((0..CONVERSATIONS).map(new).collect(), 0, 0);
    while !live.is_empty() {
        let mut it = live.swap_remove(world.dice.random_range(0..live.len()));
        if it.steps == STEPS {
            (ended, lost) = (ended + 1, lost + usize::from(it.has_lost_it));
            continue;
        }
        live.extend(world.step(&mut it).await);
        live.push(it);
    }
    Counts { conversations: ended, lost }
}

#[tokio::test]
async fn with_random_ids_no_plan_is_lost_or_crosses_over() {
    assert_eq!(simulate(true).await, Counts { conversations: 1294, lost: 0 });
}

#[tokio::test]
async fn with_recurring_ids_no_plan_crosses_over() {
    // Some are meant to be indistinguishable, and others to be told apart.
    assert_eq!(simulate(false).await, Counts { conversations: 1270, lost: 904 });
}
