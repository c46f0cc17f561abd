//! What a branch has learnt of a context window that its upstream enforces silently.
//!
//! Ollama drops the oldest messages of a context that is too long, the task among them, and reports no error. It shows
//! only in the counts: the request has grown, and the reply's count of prompt tokens has not. Such a stall may also
//! mean that a router has changed providers. So it is believed only at a usual size of window, or twice in a row.

use serde::{Deserialize, Serialize};

use super::Mark;

/// Until a reply has given a count. It is on the dense side, since too low a guess loses the task.
const BYTES_PER_TOKEN: u64 = 3;
/// No request is sparser than this, so a count that says otherwise is not of all of it.
const MAX_BYTES_PER_TOKEN: u64 = 16;
/// No window is smaller, so a smaller count reveals none.
const SMALLEST_WINDOW: u64 = 1024;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Window {
    pub model: Mark,
    /// The last request's size, its tokens before any cut, and the count that its reply gave.
    bytes: u64,
    tokens: u64,
    counted: u64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    has_stalled: bool,
    /// The size that the counts have revealed.
    #[serde(skip_serializing_if = "Option::is_none")]
    size: Option<u64>,
}

impl Window {
    /// After a reply to a request of `bytes` has `counted` its tokens. `added` is the text by which that request must
    /// be longer than the last, if there is any, and `stated` the window that it asked for.
    pub fn after(
        self,
        bytes: u64,
        counted: u64,
        added: &[&[u8]],
        stated: Option<u64>,
    ) -> Option<Self> {
        let is_credible =
            (SMALLEST_WINDOW.max(bytes / MAX_BYTES_PER_TOKEN)..bytes).contains(&counted);
        if !is_credible && self.size.is_none() {
            return None;
        }
        let added_bytes: u64 = added.iter().map(|text| text.len() as u64).sum();
        let has_grown = !added.is_empty() && self.counted > 0 && bytes >= self.bytes + added_bytes;
        let has_stalled = has_grown && !has_room_for(added, counted.saturating_sub(self.counted));

        let (highest, expected) = (self.counted.max(counted), self.tokens_in(bytes).max(counted));
        let usual_size = highest.checked_next_power_of_two().filter(|size| *size < expected);
        let size = match self.size {
            // The counts misled us, or the window has been made larger.
            Some(size) if counted > size + size / 16 => None,
            Some(size) => Some(size.max(counted)),
            None if has_stalled => usual_size.or(self.has_stalled.then_some(highest)),
            None => None,
        };
        let seen = Self { bytes, tokens: counted, counted, has_stalled, size, ..self };
        let may_be_cut = has_stalled || seen.size(stated).is_some_and(|size| expected > size);
        Some(if may_be_cut && self.counted > 0 { Self { tokens: expected, ..seen } } else { seen })
    }

    /// Its size in tokens, if that is known. A count that is over the `stated` one shows that it does not hold.
    pub fn size(self, stated: Option<u64>) -> Option<u64> {
        stated.filter(|stated| self.counted <= *stated).or(self.size)
    }

    /// Roughly the tokens of a request of so many bytes, if it is as dense as the last.
    pub fn tokens_in(self, bytes: u64) -> u64 {
        bytes.saturating_mul(self.tokens).checked_div(self.bytes).unwrap_or(bytes / BYTES_PER_TOKEN)
    }

    pub fn of(model: Mark) -> Self {
        Self { model, ..Self::default() }
    }
}

/// Whether `texts` could be as few as `tokens`. A word is at least one.
fn has_room_for(texts: &[&[u8]], tokens: u64) -> bool {
    /// So much of each text is proof enough.
    const SAMPLE_BYTES: usize = 2048;
    let samples = texts.iter().map(|text| &text[..text.len().min(SAMPLE_BYTES)]);
    let words =
        samples.flat_map(|text| text.split(|byte| *byte == b' ')).filter(|word| !word.is_empty());
    words.count() as u64 <= tokens
}
