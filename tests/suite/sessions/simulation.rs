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
    /// It has met a limit that docs/sessions.md names.
    may_lose_it: bool,
    has_forked: bool,
    ids: Ids,
    /// What its last summariser was sent, to explain a failure.
    last_summarised: String,
    /// Nobody else has its task, or its tools' results.
    has_own_task: bool,
    has_own_results: bool,
    steps: usize,
}

/// What a client does to call ids.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ids {
    Kept,
    Repunctuated,
    Shortened,
    Hashed,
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
        // A conversation that has only ever said stock text has no id, so nothing to be known by.
        let calls =
            it.agent.session.is_empty() || self.dice.random_bool(if forks { 0.5 } else { 0.75 });
        let mut reply = if !calls || self.dice.random_bool(0.5) {
            Reply::text(self.pick(STOCK))
        } else {
            Reply::empty()
        };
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
        match it.ids {
            Ids::Kept => {}
            Ids::Repunctuated => rewrite_id(&mut it.agent, |id| id.replace('_', "-")),
            Ids::Shortened => rewrite_id(&mut it.agent, |id| id[..14].to_owned()),
            Ids::Hashed => rewrite_id(&mut it.agent, |id| {
                blake3::hash(id.as_bytes()).to_hex()[..40].to_owned()
            }),
        }

        let context = &it.agent.rounds[0];
        for mention in String::from_utf8_lossy(&context.body).split("Family ").skip(1) {
            assert!(
                mention.starts_with(&format!("{},", it.family)),
                "family {} saw {mention:.20}",
                it.family
            );
        }
        let seen = open_items(context).pop();
        if self.random_ids && !(it.may_lose_it && seen.is_none()) {
            assert_eq!(seen, it.plan, "not its own branch's plan, after {}", it.last_summarised);
        }
        it.has_lost_it |= seen != it.plan;
        it.plan = written.or(seen);
        it.agent.rounds.clear();
    }

    fn speak(&mut self, it: &mut Conversation) {
        if it.agent.history.is_empty() {
            let task = self.pick(TASKS);
            let task = if it.has_own_task {
                self.unique(&format!("{task} See ticket"))
            } else {
                task.into()
            };
            it.agent.push_user(&task);
        } else if it.agent.waiting.is_empty() {
            it.agent.push_user("Go on.");
        } else if it.has_own_results {
            it.agent.push_results(&self.unique("The command printed nothing but the number"));
        } else {
            it.agent.push_results("ok");
        }
    }

    /// Another program asks about the conversation, and a stranger then quotes the answer.
    async fn quote(&mut self, it: &Conversation) {
        let question = self.pick([
            "Write a commit message for this.",
            "Give this a title.",
            "What went wrong here?",
        ]);
        let answer = self.unique("Move the rounding of invoices into one helper, part");
        ask_aside(&it.agent, &format!("{question}\n{}", json!(it.agent.history)), &answer).await;
        let mut stranger = it.agent.afresh(Api::Chat);
        stranger.say(&format!("Write release notes for:\n{answer}"), [Reply::text("Done.")]).await;
        stranger.assert_ends_with(&[]);
        assert_ne!(stranger.session, it.agent.session);
    }

    /// The summariser quotes the conversation with its ids, or only its replies, or all but its replies. Or it
    /// replays the conversation, with a profile or with none.
    async fn compact(&mut self, it: &mut Conversation) {
        let stock = "The user asked for some changes to the project.\nThe assistant has looked at its structure.";
        let summary = match self.random_ids || self.dice.random_bool(0.7) {
            true => {
                format!("{stock}\n{}", self.unique("The most recent work was on the file numbered"))
            }
            false => stock.to_owned(),
        };
        let last_call =
            it.agent.history.iter().rposition(|message| message["tool_calls"].is_array());
        let kind = self.dice.random_range(0..5);
        it.last_summarised = format!("summariser {kind} of {}", json!(it.agent.history));
        match (kind, last_call) {
            (0, Some(_)) => {
                it.may_lose_it |= it.ids != Ids::Kept || it.has_forked;
                ask_aside(
                    &it.agent,
                    &format!("Condense this:\n{}", json!(it.agent.history)),
                    &summary,
                )
                .await;
                restart_from(&mut it.agent, &summary);
            }
            (1, Some(at)) => {
                it.may_lose_it |= it.ids == Ids::Hashed;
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
            (2, Some(_)) => {
                let others =
                    it.agent.history.iter().filter(|message| message["role"] != "assistant");
                let lines: Vec<_> = others.map(|message| string(&message["content"])).collect();
                let own_results =
                    lines.iter().filter(|line| line.starts_with("The command")).count();
                it.may_lose_it |= own_results < 2 || it.has_forked;
                ask_aside(&it.agent, &format!("Condense this:\n{}", lines.join("\n")), &summary)
                    .await;
                restart_from(&mut it.agent, &summary);
            }
            (3, _) => {
                let mut summariser = it.agent.clone();
                summariser.tools.clear();
                summariser.say("Condense all of the above.", [Reply::text(&summary)]).await;
                restart_from(&mut it.agent, &summary);
            }
            _ => compact(&mut it.agent, &summary).await,
        }
    }

    /// Gives a new conversation if this one forked.
    async fn step(&mut self, it: &mut Conversation) -> Option<Conversation> {
        it.steps += 1;
        let roll = if it.steps == 1 { 99 } else { self.dice.random_range(0..100) };
        if (30..35).contains(&roll) {
            self.quote(it).await;
        }
        if roll < 15 {
            self.compact(it).await;
        } else {
            self.speak(it);
        }
        it.has_forked |= (25..30).contains(&roll);
        let mut other = Conversation {
            agent: it.agent.clone(),
            plan: it.plan.clone(),
            last_summarised: it.last_summarised.clone(),
            ..*it
        };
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
#[derive(Debug, Default, PartialEq)]
struct Counts {
    /// Forks included.
    conversations: usize,
    /// How many of them lost their plan at some point.
    lost: usize,
    /// How many met a limit that the docs name. With random ids, no other may lose its plan.
    at_a_limit: usize,
}

async fn simulate(random_ids: bool) -> Counts {
    let base =
        Rig::with(|launch| launch.variable("PLANTAIL_LOG", "warn")).await.agent(Api::Chat, false);
    base.rig.upstream.set_strict(false);
    let mut world = World { dice: StdRng::seed_from_u64(7), random_ids, serial: 0 };
    let new = |family: usize| {
        let ids = match family % 8 {
            0 if random_ids => Ids::Repunctuated,
            1 if random_ids => Ids::Shortened,
            2 if random_ids => Ids::Hashed,
            _ => Ids::Kept,
        };
        let has_own_task = world.dice.random_bool(0.5);
        Conversation {
            agent: base.afresh(Api::Chat),
            family,
            plan: None,
            has_lost_it: false,
            may_lose_it: ids == Ids::Hashed && !has_own_task,
            has_forked: false,
            ids,
            last_summarised: String::new(),
            has_own_task,
            has_own_results: world.dice.random_bool(0.5),
            steps: 0,
        }
    };
    let mut live: Vec<_> = (0..CONVERSATIONS).map(new).collect();
    let mut counts = Counts::default();
    while !live.is_empty() {
        let mut it = live.swap_remove(world.dice.random_range(0..live.len()));
        if it.steps == STEPS {
            counts.conversations += 1;
            counts.lost += usize::from(it.has_lost_it);
            counts.at_a_limit += usize::from(it.may_lose_it);
            continue;
        }
        live.extend(world.step(&mut it).await);
        live.push(it);
    }
    counts
}

#[tokio::test]
#[ignore = "takes minutes; `cargo test -- --ignored simulation` runs it"]
async fn with_random_ids_no_plan_crosses_over_or_is_lost_but_at_a_named_limit() {
    assert_eq!(simulate(true).await, Counts { conversations: 1286, lost: 223, at_a_limit: 281 });
}

#[tokio::test]
#[ignore = "takes minutes; `cargo test -- --ignored simulation` runs it"]
async fn with_recurring_ids_no_plan_crosses_over() {
    // Some are meant to be indistinguishable, and others to be told apart.
    assert_eq!(simulate(false).await, Counts { conversations: 1259, lost: 859, at_a_limit: 179 });
}
