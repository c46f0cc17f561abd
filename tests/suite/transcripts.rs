//! Writes down seeded conversations, byte for byte, so that two builds can be compared. docs/testing.md says how.
//!
//! A transcript has each request that went upstream, each reply that the client got, and the stored plan. Only what
//! is random or a time is replaced, by a number that counts such values in order.

use std::{
    collections::HashMap,
    fmt::Write,
    sync::{Arc, LazyLock, Mutex},
};

use fancy_regex::Regex;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use crate::support::*;

const SEEDS: u64 = 3;
const TURNS: usize = 24;
const ITEMS: [&str; 6] =
    ["Read the spec", "Write the parser", "Add tests", "Fix the docs", "Tag it", "Announce"];
const SUMMARISE: &str = "CRITICAL: Respond with TEXT ONLY. Summarise the conversation.";
const OWN_TOOL: &str = "TodoWrite";

fn some_items(random: &mut StdRng) -> Vec<String> {
    let count = random.random_range(1..=ITEMS.len());
    let mut marked =
        |item: &&str| format!("{}{item}", ["", "", "▶ ", "☑ "].choose(random).unwrap());
    ITEMS[..count].iter().map(&mut marked).collect()
}

fn model(random: &mut StdRng, seen: &Seen) -> Reply {
    let items = some_items(random);
    let items: Vec<_> = items.iter().map(String::as_str).collect();
    let item = *ITEMS.choose(random).unwrap();
    let tools = seen.tool_names();
    if seen.last_text().contains(SUMMARISE) {
        let lines = (0..3).map(|_| {
            format!("The agent has looked at file {} of the parser.", random.random::<u16>())
        });
        return Reply::text(lines.collect::<Vec<_>>().join("\n"));
    }
    if tools.is_empty() {
        return Reply::text(
            json!({"steps": ITEMS[..3], "step": item, "outcome": "finished"}).to_string(),
        );
    }
    let writer = if tools.iter().any(|tool| tool == OWN_TOOL) { OWN_TOOL } else { TOOL };
    let markup = json!({"name": TOOL, "arguments": todos(&items)});
    match random.random_range(0..16) {
        0 | 1 => Reply::call(writer, todos(&items)),
        2 => Reply::text("Planning.").and_call(writer, todos(&items)).and_work().reasoning("Both"),
        3 => work().and_call(writer, todos(&items)).thought_signature("c2lnbmVk"),
        4 => set(&[(item, "completed")]).reasoning("Ticking"),
        5 => Reply::raw_call(TOOL, r#"{"todos": 7}"#),
        6 => Reply::text(format!("Well. <tool_call>{markup}</tool_call>")),
        7 => Reply::text(format!("<plan-status>\n☐ {item}\n</plan-status>")),
        8 => failure(
            400,
            ["invalid request", "maximum context length exceeded"].choose(random).unwrap(),
        ),
        9 => Reply::text(format!("That was step {}.", random.random::<u16>())),
        10 => Reply::empty(),
        _ => Reply::call("shell", json!({"command": format!("make {}", random.random::<u16>())}))
            .reasoning("Work"),
    }
}

/// Something that happens between two turns. Leaves the history ready to be sent.
async fn disturb(agent: &mut Agent, random: &mut StdRng) {
    let replays = agent.memory == Memory::Replay;
    match random.random_range(0..14) {
        0 if !agent.session.is_empty() => {
            let lines = ITEMS
                .iter()
                .filter(|_| random.random_bool(0.7))
                .map(|item| format!("- [ ] {item}\n"));
            agent.edit_plan(&format!("- [x] Agree on it\n{}", lines.collect::<String>())).await;
        }
        1 if replays && !agent.history.is_empty() => {
            let mut summariser = agent.clone();
            summariser.push_user(SUMMARISE);
            let summary = take_turn(&mut summariser).await.text;
            (agent.history, agent.rounds) =
                (vec![agent.api.user(&summary)], summariser.rounds.clone());
            return agent.waiting.clear();
        }
        2 if replays && !agent.prefix.is_empty() => {
            (agent.history, agent.waiting) = Default::default()
        }
        3 if replays && APIS_WITH_IDS.contains(&agent.api) && !agent.waiting.is_empty() => {
            return agent.cut_history();
        }
        4 => return agent.push_user("One more thing"),
        _ => {}
    }
    if agent.waiting.is_empty() { agent.push_user("Go on") } else { agent.push_results("ok") }
}

/// With none of the agent's usual checks, since this model also does what it should not.
async fn take_turn(agent: &mut Agent) -> Answer {
    let answer = Answer::read(agent.api, agent.begin([]).await.send().await);
    agent.note_rounds();
    if answer.error.is_none() {
        agent.keep(&answer);
    }
    answer
}

async fn converse(mut agent: Agent, random: &mut StdRng) -> String {
    let mut transcript = String::new();
    for _ in 0..TURNS {
        disturb(&mut agent, random).await;
        let reply = take_turn(&mut agent).await.http;
        for round in agent.rounds.drain(..) {
            writeln!(transcript, "> {} {}", round.path, String::from_utf8_lossy(&round.body))
                .unwrap();
        }
        writeln!(transcript, "< {} {}", reply.status, reply.text()).unwrap();
    }
    for view in ["", "/turns", "/revisions", "/todo.md"] {
        let stored = agent.rig.proxy.admin("GET", &format!("/sessions/{}{view}", agent.session));
        writeln!(transcript, "= {}", stored.send().await.text()).unwrap();
    }
    transcript
}

fn without_chance(transcript: &str) -> String {
    // Our estimate of a call's tokens depends on the letters of its random id.
    static VARYING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"20[0-9]{2}-[0-9-]+T[0-9:.]+Z|"context":\{[^}]*\}"#).unwrap()
    });
    let is_random = |word: &str| match word.len() {
        9 => word.chars().all(|c| c.is_ascii_hexdigit()),
        length => length >= 24 || (length >= 16 && word.contains(char::is_numeric)),
    };
    let transcript = VARYING.replace_all(transcript, "VARIES");
    let (mut numbers, mut text) = (HashMap::new(), String::new());
    for piece in transcript.split_inclusive(|c: char| !c.is_ascii_alphanumeric()) {
        let (word, next) =
            (piece.trim_end_matches(|c: char| !c.is_ascii_alphanumeric()), numbers.len());
        if is_random(word) {
            write!(text, "#{}{}", numbers.entry(word).or_insert(next), &piece[word.len()..])
                .unwrap();
        } else {
            text += piece;
        }
    }
    text
}

async fn write_transcripts(settings: &str, toml: &str) {
    let directory =
        std::env::var("PLANTAIL_TRANSCRIPTS").expect("PLANTAIL_TRANSCRIPTS names a directory");
    std::fs::create_dir_all(&directory).unwrap();
    let models_random = Arc::new(Mutex::new(StdRng::seed_from_u64(0)));
    let random = models_random.clone();
    let upstream =
        Upstream::start(move |seen| model(&mut random.lock().unwrap(), seen)).await.unwrap();
    upstream.set_strict(true);
    let proxy = Launch::new(&upstream.url()).config(toml).start().await;
    let rig = Rig { proxy, upstream: Arc::new(upstream) };
    let threads = || rig.agents_on(Api::Messages).map(|agent| agent.remembering(Memory::Thread));
    for seed in 0..SEEDS {
        for (number, mut agent) in rig.agents_of_every_memory().chain(threads()).enumerate() {
            let name =
                format!("{settings}-{seed}-{:?}-{:?}-{}", agent.api, agent.memory, agent.streams);
            if seed > 0 {
                agent = agent.named("job");
            }
            if seed > 1 {
                agent.tools.push(agent.api.tool_with(
                    OWN_TOOL,
                    "",
                    json!({"properties": {"todos": {}}}),
                ));
            }
            let mut random = StdRng::seed_from_u64(seed * 100 + number as u64);
            *models_random.lock().unwrap() = StdRng::seed_from_u64(random.random());
            let transcript = converse(agent, &mut random).await;
            assert!(transcript.contains("<plan-status>"), "{name} never had a plan");
            std::fs::write(format!("{directory}/{name}"), without_chance(&transcript)).unwrap();
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "a tool for comparing two builds"]
async fn write_all() {
    let settings = [
        ("defaults", ""),
        ("keeper", "keeper = 'proxy'"),
        ("guards", "[tool]\nstop_guard = true\nshow_plan = true\nguard = 'strict'"),
        ("sparse", "[recitation]\nhistory = 'drop'\nevery = 3\nown_message = true"),
        ("short", "[recitation]\nbudget = 64\ncontext_budget = 100"),
    ];
    futures_util::future::join_all(settings.map(|(name, toml)| write_transcripts(name, toml)))
        .await;
}
