//! A call whose result has come back, as it is sealed, and as it is put back.

use serde::{Deserialize, Serialize};

use crate::{
    session::{Id, is_failure},
    turn::transcript::fresh_id,
    wire::{Block, Document, Entry, Json, Object, PastCall},
};

/// Longer arguments lose members, the longest first.
const MAX_ARGUMENT_BYTES: usize = 256;
/// So many of those are named, each with so many bytes of its start.
const MAX_NAMED: usize = 2;
const START_BYTES: usize = 64;
/// The ids that are derived from a turn's for our own calls stay below this.
const FIRST_ID: usize = 1 << 16;

#[derive(Serialize, Deserialize)]
pub(super) struct AnsweredCall {
    /// One of ours, since the model's may recur, as `call_0` does.
    id: String,
    pub name: String,
    arguments: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    left_out: Vec<(String, String)>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    failed: bool,
}

impl AnsweredCall {
    /// The `nth` call that `turn` has seen answered. `None` if it is no plain call of a function, which is the only
    /// kind that every API has.
    pub fn new(call: &Block<'_>, result: &Entry<'_>, turn: Id, nth: usize) -> Option<Self> {
        if call.node.get("namespace").is_set() || call.node.get("caller").get("tool_id").is_set() {
            return None;
        }
        let text = if call.text.is_blank() { "{}".into() } else { call.arguments().into_owned() };
        let document = Document::parse(text).ok().filter(|document| document.root().is_object())?;
        let (arguments, left_out) = reduced(&document);
        Some(Self {
            id: fresh_id(&call.call_id.text(), turn.nth(FIRST_ID + nth)),
            name: call.name.text().into_owned(),
            arguments,
            left_out,
            failed: is_failure(call, result),
        })
    }

    pub fn into_past_call(self) -> PastCall {
        let mut result =
            String::from(if self.failed { "[failed; result cleared" } else { "[result cleared" });
        for (key, start) in &self.left_out {
            result += &format!("; the call also had {key}, which began {start}");
        }
        result.push(']');
        PastCall { id: self.id, name: self.name, arguments: self.arguments, result }
    }
}

/// A model imitates its calls, so a value is there whole or not at all: one that it shortened in a call of its own
/// would damage a file, whereas one that it left out would only be refused. The start goes in the result.
fn reduced(document: &Document) -> (String, Vec<(String, String)>) {
    let arguments = document.root();
    if arguments.raw().len() <= MAX_ARGUMENT_BYTES {
        return (arguments.raw().to_owned(), Vec::new());
    }
    let mut members: Vec<_> = arguments.members().collect();
    let size =
        |(key, value): &(Json<'_>, Json<'_>)| key.span().len() + value.span().len() + ":,".len();
    members.sort_by_key(size);
    let mut room = MAX_ARGUMENT_BYTES;
    let fitting = members.iter().take_while(|member| {
        room = room.saturating_sub(size(member));
        room > 0
    });
    let fitting = fitting.count();
    let (kept, long) = members.split_at_mut(fitting);
    kept.sort_by_key(|(key, _)| key.span().start);
    let kept =
        kept.iter().fold(Object::default(), |all, (key, value)| all.with(&key.text(), value.raw()));
    let start = |json: &str| match json.floor_char_boundary(START_BYTES) {
        end if end < json.len() => format!("{}…", &json[..end]),
        _ => json.to_owned(),
    };
    let named = long.iter().rev().take(MAX_NAMED);
    (kept.json(), named.map(|(key, value)| (start(key.raw()), start(value.raw()))).collect())
}
