//! What the scripted model says. It follows from a cue at the end of the request, so that the upstream
//! keeps no state and reads next to nothing, and the agent knows what reply to expect.

use rand::{RngExt, SeedableRng, distr::Alphanumeric, rngs::SmallRng};
use serde_json::json;

use crate::text;

const OPENING: &str = "<<cue ";
const CLOSING: &str = ">>";

/// How many pending steps a write has.
pub const STEPS_AHEAD: u64 = 5;
/// With the pieces of a call, about 200 chunks.
const STREAMED_WORDS: usize = 190;
const SHORT_WORDS: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    /// Not streamed.
    Whole,
    /// A write for each chunk, back to back.
    Burst,
    /// A chunk every 2 ms.
    Paced,
    /// The first token, a pause, and then the rest at once.
    FirstToken,
    /// The first token, and the rest when the upstream is released.
    Held,
}

#[derive(Clone, Copy)]
pub struct Cue {
    pub conversation: u64,
    pub turn: u64,
    pub delivery: Delivery,
    /// The step that this reply's write starts; 0 for no write.
    pub starts: u64,
    /// The step that must be recited as in progress; 0 for no recitation.
    pub recited: u64,
    pub ids_recur: bool,
    /// The write is a reply of its own, and the real call comes in the next round.
    pub writes_alone: bool,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Call {
    pub id: String,
    pub name: String,
    pub arguments: String,
}

impl Cue {
    /// The last cue in `body`, and what follows it.
    pub fn last_in(body: &[u8]) -> Option<(Self, &[u8])> {
        use Delivery::*;
        let body = &body[memchr::memmem::rfind(body, OPENING.as_bytes())? + OPENING.len()..];
        let (fields, rest) = body.split_at(memchr::memmem::find(body, CLOSING.as_bytes())?);
        let mut fields = str::from_utf8(fields).ok()?.split(' ');
        let mut next = || fields.next()?.parse::<u64>().ok();
        let (conversation, turn, delivery) = (next()?, next()?, next()?);
        let delivery = [Whole, Burst, Paced, FirstToken, Held]
            .into_iter()
            .find(|it| *it as u64 == delivery)?;
        let cue = Self {
            conversation,
            turn,
            delivery,
            starts: next()?,
            recited: next()?,
            ids_recur: next()? > 0,
            writes_alone: next()? > 0,
        };
        Some((cue, &rest[CLOSING.len()..]))
    }

    pub fn seed(&self) -> u64 {
        self.conversation.wrapping_add(self.turn)
    }

    pub fn text(&self) -> String {
        let is_short = matches!(self.delivery, Delivery::Whole | Delivery::Held);
        text::words(self.seed(), if is_short { SHORT_WORDS } else { STREAMED_WORDS })
    }

    /// The write comes first, so that the agent's own result ends the next context and takes a recitation.
    pub fn calls(&self) -> Vec<Call> {
        self.write().into_iter().chain([self.real_call()]).collect()
    }

    /// The text and calls of a whole reply. `rest` is what follows the cue in the request.
    pub fn answer(&self, rest: &[u8]) -> (String, Vec<Call>) {
        let is_answered = |write: &Call| memchr::memmem::find(rest, write.id.as_bytes()).is_some();
        match self.writes_alone.then(|| self.write()).flatten() {
            None => (self.text(), self.calls()),
            Some(write) if is_answered(&write) => (self.text(), vec![self.real_call()]),
            Some(write) => (String::new(), vec![write]),
        }
    }

    pub fn real_call(&self) -> Call {
        let path = format!("src/{}.rs", text::words(self.seed(), 2).replace(' ', "/"));
        let arguments = json!({"path": path, "offset": self.turn * 40}).to_string();
        let id = if self.ids_recur { "call_0".into() } else { call_id(self.seed()) };
        Call { id, name: "read_file".into(), arguments }
    }

    pub fn item(&self, step: u64) -> String {
        format!("Step {step}: {}", text::words(self.conversation.wrapping_sub(step), 7))
    }

    /// Up to three steps done, one in progress and five to come.
    pub fn write(&self) -> Option<Call> {
        if self.starts == 0 {
            return None;
        }
        let item = |step: u64| {
            let status = match step.cmp(&self.starts) {
                std::cmp::Ordering::Less => "completed",
                std::cmp::Ordering::Equal => "in_progress",
                std::cmp::Ordering::Greater => "pending",
            };
            json!({"id": step.to_string(), "content": self.item(step), "status": status})
        };
        let todos: Vec<_> =
            (self.starts.saturating_sub(3).max(1)..=self.starts + STEPS_AHEAD).map(item).collect();
        let arguments = json!({"todos": todos}).to_string();
        let id = if self.ids_recur { "call_1".into() } else { call_id(!self.seed()) };
        Some(Call { id, name: "todo_write".into(), arguments })
    }
}

impl std::fmt::Display for Cue {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { conversation, turn, delivery, starts, recited, ids_recur, writes_alone } = *self;
        let (delivery, recur, alone) =
            (delivery as u8, u8::from(ids_recur), u8::from(writes_alone));
        write!(
            f,
            "{OPENING}{conversation} {turn} {delivery} {starts} {recited} {recur} {alone}{CLOSING}"
        )
    }
}

fn call_id(seed: u64) -> String {
    let characters = SmallRng::seed_from_u64(seed).sample_iter(Alphanumeric).map(char::from);
    "call_".chars().chain(characters.take(24)).collect()
}
