//! One agent's conversation: a system prompt, tools, and a call with its result for each turn so far.

use std::{io::Write, sync::Arc};

use anyhow::{Result, ensure};
use bytes::Bytes;
use serde_json::json;

use crate::{
    kind::Kind,
    reply::Reply,
    script::{Cue, Delivery},
    text,
    upstream::MODEL,
};

const TURNS_PER_WRITE: u64 = 5;

/// What the conversations of one workload have in common.
pub struct Shape {
    kind: Kind,
    opening: String,
    tools: String,
    turn_bytes: usize,
}

pub struct Conversation<'s> {
    shape: &'s Shape,
    id: u64,
    /// Spreads the writes of a crowd evenly over the turns.
    phase: u64,
    through_plantail: bool,
    turn: u64,
    /// The step in progress; 0 until the plan is written.
    step: u64,
    /// Shared with the request under way, so that sending copies nothing.
    body: Arc<Vec<u8>>,
    /// Where the text of the last message ends in `body`.
    history_end: usize,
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
    /// Conversations whose request has about `bytes` at `turn`.
    pub fn new(kind: Kind, bytes: usize, turn: f64) -> Self {
        let tool = |index: u64| {
            let name = if index == 0 { "read_file".into() } else { format!("tool_{index}") };
            let field = |kind: &str| json!({"type": kind, "description": text::words(index, 5)});
            let properties = json!({"path": field("string"), "offset": field("integer")});
            let parameters =
                json!({"type": "object", "properties": properties, "required": ["path"]});
            let description = text::words(index, 20);
            if kind == Kind::Messages {
                return json!({"name": name, "description": description, "input_schema": parameters});
            }
            json!({"type": "function", "function": {"name": name, "description": description, "parameters": parameters}})
        };
        let tools = json!((0..(bytes as u64 / 8192).clamp(2, 16)).map(tool).collect::<Vec<_>>())
            .to_string();
        let (system, task) = (text::words(0, (bytes / 100).min(1200)), text::words(1, 16));
        let opening = match kind {
            Kind::Messages => format!(
                r#"{{"max_tokens":1024,"system":"{system}","messages":[{{"role":"user","content":[{{"type":"text","text":"{task} "#
            ),
            _ => format!(
                r#"{{"messages":[{{"role":"system","content":"{system}"}},{{"role":"user","content":"{task} "#
            ),
        };
        let turn_bytes = (bytes.saturating_sub(opening.len() + tools.len()) as f64 / turn) as usize;
        Self { kind, opening, tools, turn_bytes }
    }
}

impl<'s> Conversation<'s> {
    /// A conversation whose first `turns` turns are made up, without being sent.
    pub fn new(shape: &'s Shape, phase: u64, turns: u64, through_plantail: bool) -> Self {
        let mut this = Self {
            shape,
            id: rand::random(),
            phase,
            through_plantail,
            turn: 0,
            step: 0,
            body: Arc::new(shape.opening.clone().into_bytes()),
            history_end: shape.opening.len(),
            session: None,
            added_bytes: 0,
        };
        for _ in 0..turns {
            let (cue, _) = this.request(Delivery::Whole);
            this.append(&cue);
        }
        this
    }

    /// The next request, with its fields in the order of OpenAI's SDK.
    pub fn request(&mut self, delivery: Delivery) -> (Cue, Bytes) {
        let writes = self.step == 0 || (self.turn + self.phase).is_multiple_of(TURNS_PER_WRITE);
        let cue = Cue {
            conversation: self.id,
            turn: self.turn,
            delivery,
            starts: if writes { self.step + 1 } else { 0 },
            recited: if self.through_plantail { self.step } else { 0 },
            ids_recur: self.shape.kind == Kind::RecurringIds,
        };
        let streaming = match delivery {
            Delivery::Whole => "",
            _ => r#""stream":true,"stream_options":{"include_usage":true},"#,
        };
        let body = Arc::make_mut(&mut self.body);
        _ = write!(body, "{cue}");
        self.history_end = body.len();
        let end = if self.shape.kind == Kind::Messages {
            r#","cache_control":{"type":"ephemeral"}}]"#
        } else {
            ""
        };
        _ = write!(
            body,
            r#""{end}}}],"model":"{MODEL}",{streaming}"tools":{}}}"#,
            self.shape.tools
        );
        (cue, Bytes::from_owner(Shared(self.body.clone())))
    }

    /// Checks the reply to the last request, and runs its call.
    pub fn accept(&mut self, cue: &Cue, reply: Reply) -> Result<()> {
        let calls = if self.through_plantail { vec![cue.real_call()] } else { cue.calls() };
        ensure!(
            reply.text == cue.text(),
            "the reply's text is {:?}, not {:?}",
            reply.text,
            cue.text()
        );
        ensure!(reply.calls == calls, "the reply's calls are {:?}, not {calls:?}", reply.calls);
        let finish = if self.shape.kind == Kind::Messages { "tool_use" } else { "tool_calls" };
        ensure!(reply.finishes == [finish], "the reply finishes with {:?}", reply.finishes);
        if self.through_plantail {
            ensure!(reply.session.is_some(), "the reply names no session");
            ensure!(
                self.session.is_none() || self.session == reply.session,
                "the session has changed"
            );
            let added = reply.prompt_tokens.saturating_sub(self.body.len());
            ensure!(added > self.added_bytes, "turn {} lacks what was inserted before", self.turn);
            (self.session, self.added_bytes) = (reply.session, added);
        }
        self.step = self.step.max(cue.starts);
        self.append(cue);
        Ok(())
    }

    fn append(&mut self, cue: &Cue) {
        let (body, call) = (Arc::make_mut(&mut self.body), cue.real_call());
        body.truncate(self.history_end);
        let id = call.id.clone();
        _ = if self.shape.kind == Kind::Messages {
            let message = json!({"role": "assistant", "content": cue.blocks(&[call])});
            let result = format!(r#"{{"type":"tool_result","tool_use_id":"{id}","content":""#);
            write!(body, r#""}}]}},{message},{{"role":"user","content":[{result}"#)
        } else {
            let message =
                json!({"role": "assistant", "content": cue.text(), "tool_calls": [call.json()]});
            write!(body, r#""}},{message},{{"role":"tool","tool_call_id":"{id}","content":""#)
        };
        self.turn += 1;
        let size = self.shape.opening.len() + self.turn as usize * self.shape.turn_bytes;
        body.extend_from_slice(text::code(cue.seed(), size.saturating_sub(body.len())).as_bytes());
    }
}
