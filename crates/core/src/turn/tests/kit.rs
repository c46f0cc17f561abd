//! Chat requests, replies, and a driver that only takes notes.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use serde_json::{Value, json};

use crate::{
    plan::{Guard, Rules, tool},
    recognise::Start,
    session::{Billing, Clue, Evidence, Id, Marker, News, Revision, Rung, Sealer, TurnRecord},
    turn::{
        Action, Attempt, Commit, Conclusion, Event, History, Input, Keeper, Native, Options, Turn,
        When,
    },
    wire::{Api, Document, Kind, Part, Purpose, Reply, Request, json::quote},
};

static SEALER: LazyLock<Sealer> = LazyLock::new(|| Sealer::new(&[0; 32], &[]));

pub const OPTIONS: Options = Options {
    rules: Rules {
        guard: Guard::Warn,
        budget: 256,
        max_items: 100,
        max_item_chars: 200,
        checks: None,
    },
    keeper: Keeper::Model,
    keeper_tokens: 1024,
    context_budget: Some(2048),
    prose_budget: 2048,
    trail_budget: 1024,
    when: When::Always,
    native: Native::Mirror,
    recites: true,
    history: History::Keep,
    every: 1,
    own_message: false,
    hidden_rounds: 4,
    claim_time: Duration::from_secs(60),
    stop_guard: false,
    shows_plan: false,
    max_restored_bytes: 1 << 20,
};

pub fn marker() -> Marker {
    Marker::new(&[7; 32], "test")
}

pub fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

/// A call to the client's tool and its result, as the client keeps them.
pub fn worked(id: &str) -> [Value; 2] {
    let call =
        json!({"id": id, "type": "function", "function": {"name": "shell", "arguments": "{}"}});
    [
        json!({"role": "assistant", "content": null, "tool_calls": [call]}),
        json!({"role": "tool", "tool_call_id": id, "content": "ok"}),
    ]
}

pub fn with_tools(messages: &[Value]) -> Value {
    json!({"messages": messages, "tools": [{"type": "function", "function": {"name": "shell"}}]})
}

pub fn text(text: &str) -> Part {
    Part { kind: Kind::Text, text: text.into(), raw: quote(text), ..Part::default() }
}

pub fn call(id: &str, arguments: Value) -> Part {
    Part {
        kind: Kind::Call,
        call_id: id.into(),
        name: "shell".into(),
        text: arguments.to_string(),
        ..Part::default()
    }
}

pub fn work(id: &str) -> Part {
    call(id, json!({}))
}

pub fn write(items: &[&str]) -> Part {
    let todos: Vec<_> = items.iter().map(|content| json!({"content": content})).collect();
    Part {
        kind: Kind::OurCall,
        name: tool::NAME.into(),
        ..call("call_Zq9x4Ours7", json!({"todos": todos}))
    }
}

pub fn replied(parts: impl Into<Vec<Part>>) -> Event {
    Event::Replied(Reply { parts: parts.into(), ..Reply::default() })
}

pub fn refused(status: u16, message: &'static str) -> Event {
    Event::Refused { status, body: message.into(), retry_after: None }
}

/// All that a turn asked for.
pub struct Notes {
    pub actions: Vec<&'static str>,
    pub attempts: Vec<Attempt>,
    pub requests: Vec<Value>,
    pub revisions: Vec<Arc<Revision>>,
    pub outcome: Outcome,
}

pub struct Outcome {
    pub conclusion: Conclusion,
    pub commit: Commit,
    pub added: Billing,
    pub steps_down: Vec<Rung>,
}

/// An ordinary turn, of a client that has no plan tool of its own.
pub fn plain_turn<'r>(
    document: &'r Document,
    evidence: &'r Evidence<'r>,
    options: Options,
    start: Start<'r>,
) -> Turn<'r> {
    let native_tools = Vec::new();
    Turn::new(Input {
        document,
        evidence,
        sealer: &SEALER,
        purpose: Purpose::Turn,
        keeps_out: false,
        is_from_plantail: false,
        takes_no_tools: false,
        native_tools,
        options,
        start,
    })
}

/// Answers each round with the next of `rounds`, and the first proposal with `news`.
pub fn drive(mut turn: Turn<'_>, rounds: Vec<Event>, mut news: Option<News>) -> Notes {
    let mut rounds = rounds.into_iter();
    let (mut actions, mut attempts, mut requests, mut revisions) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let mut event = Event::Ready;
    let mut commit = Commit::default();
    let conclusion = loop {
        let (name, next) = match turn.handle(event) {
            Action::Send(round) => {
                attempts.push(round.attempt);
                requests.push(serde_json::from_slice(&round.body.joined()).unwrap());
                ("send", rounds.next().expect("the turn wants another round"))
            }
            Action::Save(proposal) => match news.take() {
                Some(news) => ("overtaken", Event::Overtaken(news.into())),
                None => {
                    revisions.extend(proposal.revisions);
                    ("save", Event::Ready)
                }
            },
            Action::AwaitChecks { .. } => ("await", Event::Ready),
            Action::ShowPlan(_) => ("show", Event::Ready),
            Action::Commit(_) if let Some(news) = news.take() => {
                ("overtaken", Event::Overtaken(news.into()))
            }
            Action::Commit(last) => {
                (commit, event) = (*last, Event::Ready);
                continue;
            }
            Action::End(conclusion) => break conclusion,
        };
        actions.push(name);
        event = next;
    };
    assert!(rounds.next().is_none(), "the turn ended early");
    revisions.extend(commit.revisions.clone());
    let outcome =
        Outcome { conclusion, commit, added: turn.added(), steps_down: turn.rungs().1.to_vec() };
    Notes { actions, attempts, requests, revisions, outcome }
}

/// One branch of a chat, whose every turn continues the last.
pub struct Chat {
    pub options: Options,
    pub messages: Vec<Value>,
    /// What others do during the next turn.
    pub news: Option<News>,
    branch: Vec<Arc<TurnRecord>>,
    plan: Option<Arc<Revision>>,
}

impl Chat {
    pub fn new() -> Self {
        Self {
            options: OPTIONS,
            messages: vec![user("Go")],
            news: None,
            branch: Vec::new(),
            plan: None,
        }
    }

    /// A chat in which the model has planned `items`, and has then called the client's tool.
    pub fn planned(items: &[&str]) -> Self {
        let mut chat = Self::new();
        chat.turn([replied([write(items)]), replied([work("call_1")])]);
        chat.messages.extend(worked("call_1"));
        chat
    }

    pub fn request(&self) -> Value {
        with_tools(&self.messages)
    }

    pub fn turn(&mut self, rounds: impl Into<Vec<Event>>) -> Notes {
        let document = Document::parse(self.request().to_string()).unwrap();
        let request = Request::read(Api::Chat, &document).unwrap();
        let marker = marker();
        let evidence = Evidence::new(&request, &marker);
        let mut start = Start::new(Id::new(self.branch.len() as u64 + 1, 0), Clue::History);
        start.branch = self.branch.clone();
        start.plan = self.plan.clone();
        start.news.current = self.plan.clone();
        let turn = plain_turn(&document, &evidence, self.options, start);
        let notes = drive(turn, rounds.into(), self.news.take());
        if let Some(turn) = &notes.outcome.commit.turn {
            self.branch.insert(0, turn.record.clone());
            self.plan = notes.revisions.last().cloned().or(self.plan.take());
        }
        notes
    }
}

impl Notes {
    pub fn messages(&self, round: usize) -> &[Value] {
        self.requests[round]["messages"].as_array().unwrap()
    }

    /// The text of the message that ended a round's request.
    pub fn last_text(&self, round: usize) -> &str {
        self.messages(round).last().unwrap()["content"].as_str().unwrap()
    }

    pub fn has_our_tool(&self, round: usize) -> bool {
        self.requests[round]["tools"].to_string().contains(tool::NAME)
    }

    pub fn record(&self) -> &TurnRecord {
        &self.outcome.commit.turn.as_ref().expect("the turn left no record").record
    }
}
