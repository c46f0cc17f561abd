//! What it costs to recognise a request among 100 stored sessions, and among 100,000.
//!
//! Both stores hold real turns, and have the default cache. Each iteration takes the next of many requests.

use std::{hint::black_box, sync::Arc};

use criterion::{BenchmarkId, Criterion};
use futures_util::{StreamExt, stream};
use plantail::{Config, Stamp, Store, Tenant, TenantRecords};
use plantail_core::{
    recognise::{Company, Declared, Recognised, recognise},
    session::{Clue, Evidence, Sealer, Side, Summariser},
    turn::{Action, Event, Input, Turn},
    wire::{Api, Document, Kind, Part, Purpose, Reply, Request},
};
use serde_json::{Value, json};

const SIZES: [usize; 2] = [100, 100_000];
/// The sessions that are asked for, spread evenly through the store. Each also has a summary.
const SAMPLE: usize = 100;
const STOCK: &str = "Let me start by looking at the structure of the project.";

struct World {
    config: Config,
    store: Arc<Store>,
    tenant: Tenant,
    _dir: tempfile::TempDir,
}

impl World {
    async fn with_sessions(count: usize) -> Self {
        let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let config = Config { data_dir: Some(dir.path().into()), ..Config::default() };
        let store = Store::open(&config).await.unwrap();
        let world = Self { tenant: Tenant::new(&store, "bench"), config, store, _dir: dir };
        stream::iter(0..count)
            .for_each_concurrent(256, |n| world.play(request(n, None), None, first_reply(n)))
            .await;
        for n in sample(count) {
            let reply = vec![Part { kind: Kind::Text, text: summary(n), ..Part::default() }];
            world.play(request(n, Some(n)), Some(Side { summarises: true }), reply).await;
        }
        world
    }

    async fn play(&self, body: Value, side: Option<Side>, parts: Vec<Part>) {
        let document = Document::parse(body.to_string()).unwrap();
        let request = Request::read(Api::Chat, &document).unwrap();
        let evidence = Evidence::new(&request, &self.tenant.marker);
        let Recognised { start, destination, .. } =
            recognise(&self.records(), &evidence, None, declared(side), Company::Session)
                .await
                .unwrap();
        let sealer = Sealer::new(self.store.secret(), &[]);
        let mut turn = Turn::new(Input {
            document: &document,
            evidence: &evidence,
            sealer: &sealer,
            purpose: Purpose::Turn,
            keeps_out: false,
            is_from_plantail: false,
            takes_no_tools: false,
            native_tools: Vec::new(),
            options: self.config.turn_options(),
            start,
        });
        let mut action = turn.handle(Event::Ready);
        let mut reply = Some(Reply { parts, ..Reply::default() });
        let commit = loop {
            action = match action {
                Action::Send(_) => turn.handle(Event::Replied(reply.take().unwrap())),
                Action::Commit(commit) => break commit,
                _ => turn.handle(Event::Ready),
            };
        };
        assert!(self.store.commit(&destination, &commit, Stamp::default()).await.unwrap());
    }

    async fn recognise(&self, document: &Document) -> Clue {
        let request = Request::read(Api::Chat, document).unwrap();
        let evidence = Evidence::new(&request, &self.tenant.marker);
        black_box(
            recognise(&self.records(), &evidence, None, declared(None), Company::Session)
                .await
                .unwrap(),
        )
        .start
        .clue
    }

    fn records(&self) -> TenantRecords<'_> {
        TenantRecords { store: &self.store, tenant: &self.tenant, seed: None, known: None }
    }
}

fn declared(side: Option<Side>) -> Declared {
    let summariser = if side.is_some() { Summariser::Known } else { Summariser::Unlikely };
    Declared { side, summariser, is_count: false }
}

fn sample(count: usize) -> impl Iterator<Item = usize> {
    (0..count).step_by(count / SAMPLE)
}

/// Half of the sampled sessions have random ids, and the others `call_0`.
fn call_id(n: usize) -> String {
    let is_random = (n + n / 1000).is_multiple_of(2);
    if is_random {
        format!("call_Zq9{}", &blake3::hash(&n.to_le_bytes()).to_hex()[..20])
    } else {
        "call_0".into()
    }
}

fn first_reply(n: usize) -> Vec<Part> {
    let call = |kind, call_id, name: &str, text: &str| Part {
        kind,
        call_id,
        name: name.into(),
        text: text.into(),
        ..Part::default()
    };
    vec![
        Part { kind: Kind::Text, text: STOCK.into(), ..Part::default() },
        call(
            Kind::OurCall,
            "ours".into(),
            "todo_write",
            r#"{"todos":[{"content":"Read"},{"content":"Fix"}]}"#,
        ),
        call(Kind::Call, call_id(n), "shell", r#"{"command":"ls"}"#),
    ]
}

fn summary(n: usize) -> String {
    format!(
        "The user asked for a change to the project.\nThe work so far has been on ticket number {n}."
    )
}

fn request(task: usize, replied_in: Option<usize>) -> Value {
    let mut messages = vec![
        json!({"role": "user", "content": format!("Please fix the bug that is described in ticket {task}.")}),
    ];
    if let Some(id) = replied_in.map(call_id) {
        let call =
            json!({"id": id, "function": {"name": "shell", "arguments": r#"{"command":"ls"}"#}});
        messages.push(json!({"role": "assistant", "content": STOCK, "tool_calls": [call]}));
        messages.push(json!({"role": "tool", "tool_call_id": id, "content": "src"}));
    }
    with_tools(&messages)
}

fn with_tools(messages: &[Value]) -> Value {
    json!({"messages": messages, "tools": [{"type": "function", "function": {"name": "shell"}}]})
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let worlds = SIZES.map(|count| (count, runtime.block_on(World::with_sessions(count))));
    for clue in [Clue::CallId, Clue::History, Clue::Summary, Clue::New] {
        for (count, world) in &worlds {
            let body = |n| match clue {
                Clue::Summary => {
                    Some(with_tools(&[json!({"role": "user", "content": summary(n)})]))
                }
                Clue::New => Some(request(count + n, Some(n))).filter(|_| call_id(n) == "call_0"),
                _ => Some(request(n, Some(n)))
                    .filter(|_| (call_id(n) == "call_0") == (clue == Clue::History)),
            };
            let documents: Vec<_> = sample(*count)
                .filter_map(body)
                .map(|body| Document::parse(body.to_string()).unwrap())
                .collect();
            let mut documents = documents.iter().cycle();
            criterion.bench_with_input(
                BenchmarkId::new(clue.name(), count),
                world,
                |bencher, world| {
                    bencher.iter(|| {
                        assert_eq!(
                            runtime.block_on(world.recognise(documents.next().unwrap())),
                            clue
                        )
                    });
                },
            );
        }
    }
    criterion.final_summary();
}
