//! Marks of the calls that may start a sub-agent.

use serde_json::Value;

use super::{ClientReply, Mark, Marker, client_reply::Call, lines::longest_end, text};
use crate::json_tree;

const MAX_CALLS: usize = 8;
/// A shorter task could be anyone's.
const MIN_TASK_BYTES: usize = 8;

/// In a tool's name, or in that of its longest argument: the call hands out work.
const DELEGATING: [&str; 7] =
    ["agent", "task", "prompt", "instruction", "delegate", "spawn", "goal"];
/// In a tool's name: the call ends a run, so its text is a report, and it may never be answered.
const FINISHING: [&str; 7] = ["complet", "done", "exit", "final", "finish", "submit", "terminate"];

#[derive(Default)]
pub(super) struct Delegations {
    /// For each call, the last line of its longest argument, in case that is a sub-agent's task.
    pub tasks: Vec<Mark>,
    /// The tools whose calls are worded as handing out work.
    pub tools: Vec<Mark>,
}

impl Delegations {
    pub fn in_reply(reply: &ClientReply<'_>, marker: &Marker) -> Self {
        let mut this = Self::default();
        for call in
            reply.calls.iter().take(MAX_CALLS).filter(|call| !has_any(&call.name, &FINISHING))
        {
            this.add(call, marker);
        }
        this
    }

    fn add(&mut self, call: &Call<'_>, marker: &Marker) {
        let Ok(arguments) = json_tree::parse(&call.arguments) else { return };
        let (key, text) = longest_string("", &arguments);
        let is_prose = text.trim().contains(' ') || !text.is_ascii();
        let Some(line) = text::lines(text).next_back().filter(|_| is_prose) else { return };
        let whole = || (line.len() >= MIN_TASK_BYTES).then(|| marker.mark("task", [&line]));
        self.tasks.extend(longest_end("task", &line, marker).or_else(whole));
        if has_any(&call.name, &DELEGATING) || has_any(key, &DELEGATING) {
            self.tools.push(marker.mark("tool", [&*call.name]));
        }
    }
}

/// The longest string in `value`, with the key that it is under.
fn longest_string<'v>(key: &'v str, value: &'v Value) -> (&'v str, &'v str) {
    let within: Vec<_> = match value {
        Value::String(text) => return (key, text),
        Value::Array(items) => items.iter().map(|item| longest_string(key, item)).collect(),
        Value::Object(members) => {
            members.iter().map(|(key, value)| longest_string(key, value)).collect()
        }
        _ => Vec::new(),
    };
    within.into_iter().max_by_key(|(_, text)| text.len()).unwrap_or_default()
}

fn has_any(name: &str, stems: &[&str]) -> bool {
    let name = name.to_ascii_lowercase();
    stems.iter().any(|stem| name.contains(stem))
}
