//! One agent's conversation: a system prompt, tools, and a call with its result for each turn so far.

use std::{collections::VecDeque, io::Write, rc::Rc, sync::Arc};

use anyhow::{Result, ensure};
use bytes::Bytes;
use serde_json::json;

use crate::{
    kind::Kind,
    reply::Reply,
    script::{Cue, Delivery},
    text,
};

pub const TURNS_PER_WRITE: u64 = 5;

/// What the conversations of one workload have in common.
pub struct Shape {
    kind: Kind,
    /// They get a plan, since they go through plantail and do not turn it off.
    is_planned: bool,
    opening: String,
    tools: String,
    turn_bytes: usize,
    /// The most exchanges that a request has.
    window: usize,
}

pub struct Conversation {
    shape: Rc<Shape>,
    id: u64,
    /// Spreads the writes of a crowd evenly over the turns.
    phase: u64,
    turn: u64,
    /// The step in progress; 0 until the plan is written.
    step: u64,
    /// Shared with the request under way, so that sending copies nothing.
    body: Arc<Vec<u8>>,
    /// Where the text of each message from the task on ends in `body`, counting the bytes cut out.
    ends: VecDeque<usize>,
    cut_bytes: usize,
    session: Option<String>,
    added_bytes: usize,
}

struct Shared(Arc<Vec<u8>>);

impl AsRef<[u8]> for Shared {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Shape {
    /// Conversations whose whole history has about `bytes` at `turn`.
    pub fn new(kind: Kind, is_planned: bool, bytes: usize, turn: f64) -> Rc<Self> {
        let tool = |index: u64| {
            let name = if index == 0 { "read_file".into() } else { format!("tool_{index}") };
            let field = |kind: &str| json!({"type": kind, "description": text::words(index, 5)});
            let properties = json!({"path": field("string"), "offset": field("integer")});
            let schema = json!({"type": "object", "properties": properties, "required": ["path"]});
            (name, text::words(index, 20), schema)
        };
        let tools = kind.api().tools((0..(bytes as u64 / 8192).clamp(2, 16)).map(tool)).to_string();
        let (system, task) = (text::words(0, (bytes / 100).min(1200)), text::words(1, 16));
        let opening = format!("{}{task} ", kind.api().opening(&system));
        let turn_bytes = (bytes.saturating_sub(opening.len() + tools.len()) as f64 / turn) as usize;
        let window = if kind == Kind::Window { (turn / 2.0).ceil() as usize } else { usize::MAX };
        Rc::new(Self { kind, is_planned, opening, tools, turn_bytes, window })
    }
}

impl Conversation {
    /// A conversation whose first `turns` turns are made up, without being sent.
    pub fn new(shape: &Rc<Shape>, phase: u64, turns: u64) -> Self {
        let mut this = Self { phase, ..Self::with_id(shape, rand::random()) };
        for _ in 0..turns {
            let (cue, _) = this.request(Delivery::Whole);
            this.append(&cue);
        }
        this
    }

    /// The same id gives the same conversation.
    pub fn with_id(shape: &Rc<Shape>, id: u64) -> Self {
        Self {
            shape: shape.clone(),
            id,
            phase: 0,
            turn: 0,
            step: 0,
            body: Arc::new(shape.opening.clone().into_bytes()),
            ends: VecDeque::new(),
            cut_bytes: 0,
            session: None,
            added_bytes: 0,
        }
    }

    pub fn step(&self) -> u64 {
        self.step
    }

    pub fn turn(&self) -> u64 {
        self.turn
    }

    /// The next request, with its fields in the order of OpenAI's SDK.
    pub fn request(&mut self, delivery: Delivery) -> (Cue, Bytes) {
        let Shape { kind, is_planned, tools, .. } = &*self.shape;
        let is_due = (self.turn + self.phase).is_multiple_of(TURNS_PER_WRITE);
        let writes = self.step == 0 || (is_due && *kind != Kind::NoWrites);
        let cue = Cue {
            conversation: self.id,
            turn: self.turn,
            delivery,
            starts: if writes { self.step + 1 } else { 0 },
            recited: if *is_planned { self.step } else { 0 },
            ids_recur: *kind == Kind::RecurringIds,
            writes_alone: *kind == Kind::LoneWrites,
        };
        let body = Arc::make_mut(&mut self.body);
        _ = write!(body, "{cue}");
        self.ends.push_back(body.len() + self.cut_bytes);
        let closing = kind.api().closing(self.turn, delivery != Delivery::Whole);
        _ = write!(body, r#"{closing},"tools":{tools}}}"#);
        (cue, Bytes::from_owner(Shared(self.body.clone())))
    }

    /// Checks the reply to the last request, and runs its call.
    pub fn accept(&mut self, cue: &Cue, reply: Reply) -> Result<()> {
        let api = self.shape.kind.api();
        let mut calls = if self.shape.is_planned { vec![cue.real_call()] } else { cue.calls() };
        if !api.has_call_ids() {
            calls.iter_mut().for_each(|call| call.id.clear());
        }
        ensure!(
            reply.text == cue.text(),
            "the reply's text is {:?}, not {:?}",
            reply.text,
            cue.text()
        );
        ensure!(reply.calls == calls, "the reply's calls are {:?}, not {calls:?}", reply.calls);
        ensure!(reply.finishes == [api.finish()], "the reply finishes with {:?}", reply.finishes);
        let added = reply.prompt_tokens.saturating_sub(self.body.len());
        if self.shape.kind == Kind::Off {
            ensure!(added == 0 && reply.session.is_none(), "the request was not left alone");
        }
        if self.shape.is_planned {
            ensure!(reply.session.is_some(), "the reply names no session");
            ensure!(
                self.session.is_none() || self.session == reply.session,
                "the session has changed"
            );
            // What was inserted into an exchange is cut with it, and a hidden round adds to the usage.
            let grows = self.cut_bytes == 0 && !cue.writes_alone;
            let least = if grows { self.added_bytes } else { 0 };
            ensure!(added > least, "turn {} lacks what was inserted before", self.turn);
            (self.session, self.added_bytes) = (reply.session, added);
        }
        self.step = self.step.max(cue.starts);
        self.append(cue);
        Ok(())
    }

    fn append(&mut self, cue: &Cue) {
        let (body, shape) = (Arc::make_mut(&mut self.body), &self.shape);
        body.truncate(self.ends[self.ends.len() - 1] - self.cut_bytes);
        body.extend_from_slice(shape.kind.api().exchange(cue).as_bytes());
        self.turn += 1;
        let size = shape.opening.len() + self.turn as usize * shape.turn_bytes - self.cut_bytes;
        body.extend_from_slice(text::code(cue.seed(), size.saturating_sub(body.len())).as_bytes());
        if self.ends.len() > shape.window {
            let oldest = self.ends[0]..self.ends[1] - self.cut_bytes;
            self.cut_bytes += oldest.len();
            self.ends.remove(1);
            body.drain(oldest);
        }
    }
}
