//! What every turn pays for, apart from I/O and the store.

#[path = "load/text.rs"]
mod text;

use std::hint::black_box;

use bytes::Bytes;
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use plantail_core::{
    plan::{self, Focus, Form, Guard, Knowledge, Plan, Rules, Write, Writer, tool},
    wire::{
        self, Api, Document, Ending, Framing, Hidden, Kind, LastRound, Recitation, Request,
        Rewrite, Role, Setup, ToolResult,
    },
};
use plantail_mock::Reply;
use serde_json::{Value, json};

const RULES: Rules =
    Rules { guard: Guard::Warn, budget: 256, max_items: 500, max_item_chars: 2000, checks: None };

/// Names, bytes and turns.
const SIZES: [(&str, usize, usize); 3] =
    [("4kb", 4 << 10, 4), ("128kb", 128 << 10, 40), ("1mb", 1 << 20, 300)];

/// The second has more open items than the budget has room for.
const PLAN_LENGTHS: [u64; 2] = [8, 100];

fn requests(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("request");
    for (size, bytes, turns) in SIZES {
        let body = conversation(bytes, turns);
        let document = Document::parse(body.clone()).unwrap();
        group.throughput(Throughput::Bytes(body.len() as u64));
        group.bench_function(format!("scan/{size}"), |b| {
            b.iter(|| Document::parse(body.clone()).unwrap())
        });
        group.bench_function(format!("read/{size}"), |b| {
            b.iter(|| Request::read(Api::Chat, black_box(&document)).unwrap());
        });

        let request = Request::read(Api::Chat, &document).unwrap();
        let writes: Vec<_> =
            (0..turns).map(|turn| (turn % 5 == 0).then(|| hidden_write(turn))).collect();
        let text = plan(8)
            .recitation(RULES.budget, &Focus::default(), Form::Whole { with_ids: false })
            .unwrap()
            .text;
        let recitation =
            Recitation { text: text.into(), own_message: false, follows_results: false };
        let rewritten = || rewrite(&request, &writes, &recitation).body(&document, &[], None);
        let count = |text: &str| memchr::memmem::find_iter(&rewritten().joined(), text).count();
        assert_eq!(
            (count("\\n</plan-status>"), count("\"call_write")),
            (turns, turns.div_ceil(5) * 2)
        );
        group.bench_function(format!("rewrite/{size}"), |b| b.iter(rewritten));
    }
}

fn streams(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("splice");
    let apis = [
        (Api::Chat, plantail_mock::Api::Chat),
        (Api::Responses, plantail_mock::Api::Responses),
        (Api::Messages, plantail_mock::Api::Messages),
    ];
    for (api, rendered_as) in apis {
        let text = || Reply::text(text::words(0, 240));
        for (name, reply, writes) in
            [("text", text(), false), ("write", text().and_call(tool::NAME, todos(8, 0)), true)]
        {
            let reply = reply.and_call("read_file", json!({"path": "src/main.rs"}));
            let chunks = reply.render(rendered_as, &json!({"stream": true}));
            let (read, sent) = splice(api, &chunks);
            assert!(read.has(Kind::Call) && read.has(Kind::OurCall) == writes);
            assert!(memchr::memmem::find(&sent, tool::NAME.as_bytes()).is_none());
            group.throughput(Throughput::Elements(chunks.len() as u64));
            group.bench_function(format!("{}/{name}", api.name()), |b| {
                b.iter(|| splice(api, &chunks))
            });
        }
    }
}

fn plans(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("plan");
    for length in PLAN_LENGTHS {
        let (plan, arguments) = (plan(length), todos(length, 1).to_string());
        group.bench_function(format!("write/{length}"), |b| {
            b.iter(|| {
                let write = Write::parse(black_box(&arguments)).unwrap();
                plan.apply(&write, Writer::alone(&Knowledge::default()), &RULES).unwrap().result(
                    RULES.budget,
                    false,
                    Focus::default(),
                    None,
                )
            });
        });
        group.bench_function(format!("recite/{length}"), |b| {
            b.iter(|| {
                black_box(&plan)
                    .recitation(RULES.budget, &Focus::default(), Form::Whole { with_ids: false })
                    .unwrap()
            });
        });
    }
}

/// Puts back what each earlier turn inserted, as a turn does once it has placed them.
fn rewrite<'r>(
    request: &'r Request<'r>,
    writes: &[Option<Hidden>],
    recitation: &Recitation,
) -> Rewrite<'r> {
    let mut rewrite = Rewrite::new(request);
    rewrite.add_tool(tool::wording(tool::NEWEST_WORDING));
    for ((at, _), write) in request.replies().zip(writes) {
        if let Some(hidden) = write {
            rewrite.restore(at..=at, hidden);
        }
        assert_eq!(request.entries[at + 1].role, Role::Result);
        rewrite.recite(Some(at + 1), recitation);
    }
    rewrite
}

/// What the model replied in a round that arrives an event at a time, and what the client gets.
fn splice(api: Api, chunks: &[Bytes]) -> (wire::Reply, Vec<u8>) {
    let (mut splicer, mut decoder) =
        (api.dialect().splicer(setup()), Framing::Sse.decoder(1 << 20));
    let mut out = Vec::new();
    for chunk in chunks {
        decoder.push(chunk);
        while let Some(event) = decoder.next_event().unwrap() {
            splicer.event(event, &mut out).unwrap();
        }
    }
    let (reply, ending) = splicer.end_round(true, &mut out);
    assert_eq!(ending, Ending::Complete);
    splicer.finish(&mut out);
    let mut sent = Vec::new();
    out.iter().for_each(|event| Framing::Sse.encoder().write(event, &mut sent));
    (reply, sent)
}

fn setup() -> Setup {
    Setup {
        hides_calls: true,
        mends_calls: true,
        hides_echo: true,
        added_tool: true,
        choices: 1,
        ..Setup::default()
    }
}

/// A chat request of about `bytes`, in which each turn is a call and its result.
fn conversation(bytes: usize, turns: usize) -> Bytes {
    let tool = json!({"type": "function", "function": {"name": "read_file", "parameters": {"type": "object"}}});
    let mut body =
        format!(r#"{{"messages":[{{"role":"user","content":"{}"}}"#, text::words(0, 100));
    for turn in 0..turns {
        let (seed, id) = (turn as u64, format!("call_read{turn}"));
        let calls = [call(&id, "read_file", &json!({"path": text::words(seed, 2)}))];
        let reply =
            json!({"role": "assistant", "content": text::words(seed, 12), "tool_calls": calls});
        body += &format!(r#",{reply},{{"role":"tool","tool_call_id":"{id}","content":""#);
        body += text::code(seed, (bytes * (turn + 1) / turns).saturating_sub(body.len()));
        body += "\"}";
    }
    format!(r#"{body}],"model":"scripted","tools":[{tool}]}}"#).into()
}

/// What is kept of a reply that had a write before the client's call.
fn hidden_write(turn: usize) -> Hidden {
    let (dialect, id) = (Api::Chat.dialect(), format!("call_write{turn}"));
    let calls = [
        call(&id, tool::NAME, &todos(8, 0)),
        call(&format!("call_read{turn}"), "read_file", &json!({})),
    ];
    let message = json!({"role": "assistant", "content": "Next.", "tool_calls": calls});
    let reply = Document::parse(json!({"choices": [{"index": 0, "message": message}]}).to_string())
        .unwrap();
    let result = ToolResult {
        call_id: id,
        text: plan(8).checklist(RULES.budget, &Focus::default(), &|_| false).text,
        ..ToolResult::default()
    };
    let last = LastRound::new(&dialect.read_reply(reply.root(), &setup()), vec![result], dialect);
    Hidden { last, ..Hidden::default() }
}

fn call(id: &str, name: &str, arguments: &Value) -> Value {
    json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments.to_string()}})
}

/// A write of `length` items, of which the first `done` are completed.
fn todos(length: u64, done: u64) -> Value {
    let item = |index: u64| {
        let status = match index.cmp(&done) {
            std::cmp::Ordering::Less => "completed",
            std::cmp::Ordering::Equal => "in_progress",
            std::cmp::Ordering::Greater => "pending",
        };
        json!({"id": index.to_string(), "content": text::words(index, 9), "status": status})
    };
    json!({"todos": (0..length).map(item).collect::<Vec<_>>()})
}

fn plan(length: u64) -> Plan {
    Plan::NONE
        .apply(
            &Write::parse(&todos(length, 0).to_string()).unwrap(),
            Writer::alone(&Knowledge::default()),
            &RULES,
        )
        .unwrap()
        .plan
}

/// One round of keeping a file in step: read it, merge it, and write a tick back. The longer file is 1 MB.
fn documents(criterion: &mut Criterion) {
    let rules = Rules { max_items: 2000, ..RULES };
    let mut group = criterion.benchmark_group("document");
    for length in [200, 2000] {
        let item = |index: u64| {
            let heading = if index.is_multiple_of(20) {
                format!("\n## Phase {index}\n\n")
            } else {
                String::new()
            };
            let detail = text::words(index + length, 100).chars().take(440).collect::<String>();
            format!("{heading}- [ ] T{index} {}\n  - {detail}\n", text::words(index, 9))
        };
        let file: String = (0..length).map(item).collect();
        let read = || plan::PlanDocument::read(file.as_bytes()).unwrap();
        let mut ticked = Plan::NONE.edit(Plan::NONE, &read().write(&rules), &rules).unwrap();
        ticked.items[100].status = plan::Status::Completed;
        let sync = || {
            let document = read();
            let shown = document.as_shown(&ticked, &rules);
            document.updated_to(&ticked.edit(&shown, &document.write(&rules), &rules).unwrap())
        };
        assert_eq!(sync(), file.replace("[ ] T100 ", "[x] T100 ").as_bytes());
        group.throughput(Throughput::Bytes(file.len() as u64));
        group.bench_function(format!("sync/{length}"), |b| b.iter(sync));
    }
}

criterion_group!(benches, requests, streams, plans, documents);
criterion_main!(benches);
