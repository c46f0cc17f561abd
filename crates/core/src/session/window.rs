//! What a branch has learnt of a context window that its upstream enforces silently.
//!
//! Ollama drops the oldest messages of a context that is too long, the task among them, and reports no error. It shows
//! only in the counts: the request has grown by 2,000 bytes, and the reply's count of prompt tokens has not.

use serde::{Deserialize, Serialize};

use super::Mark;

/// Until a reply has given a count. It is on the dense side, since too low a guess loses the task.
const BYTES_PER_TOKEN: u64 = 3;
/// No text is sparser than this, so a count that says otherwise has left some out.
const MAX_BYTES_PER_TOKEN: u64 = 16;
/// Less new text than this is lost in the differences between one server's template and another's.
const TELLING_BYTES: u64 = 256;
/// No window is smaller, so a smaller count reveals none.
const SMALLEST_WINDOW: u64 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    pub model: Mark,
    /// The last request's size, its tokens before any cut, and the count that its reply gave.
    bytes: u64,
    tokens: u64,
    counted: u64,
    /// Once a cut has been seen: a count that fitted, and one that did not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    bounds: Option<(u64, u64)>,
}

impl Window {
    /// After a reply to a request of `bytes` has `counted` its tokens. `added` is the text by which that request extends
    /// the last, if it does, and `stated` the window that it asked for.
    pub fn after(
        last: Option<Self>,
        model: Mark,
        bytes: u64,
        counted: u64,
        added: u64,
        stated: Option<u64>,
    ) -> Option<Self> {
        if counted < SMALLEST_WINDOW.max(bytes / MAX_BYTES_PER_TOKEN)
            && last.is_none_or(|last| last.bounds.is_none())
        {
            return None;
        }
        let whole = Self { model, bytes, tokens: counted, counted, bounds: None };
        let Some(last) = last else { return Some(whole) };
        let expected = Self::tokens_in(Some(last), bytes).max(counted);
        let has_stalled = added >= TELLING_BYTES
            && bytes >= last.bytes + added
            && counted < last.counted + added / MAX_BYTES_PER_TOKEN;
        let bounds = match last.bounds {
            Some((fitted, too_many)) if counted < too_many => Some((fitted.max(counted), too_many)),
            // The counts misled us, or the window has been made larger.
            Some(_) => None,
            None => has_stalled.then_some((last.counted.max(counted), expected)),
        };
        let may_be_cut =
            has_stalled || stated.or(bounds.map(|(fitted, _)| fitted)).is_some_and(|size| expected > size);
        Some(Self { tokens: if may_be_cut { expected } else { counted }, bounds, ..whole })
    }

    /// The most tokens that are known to fit, if a cut has been seen.
    pub fn size(self) -> Option<u64> {
        self.bounds.map(|(fitted, _)| fitted)
    }

    /// Roughly the tokens of a request of so many bytes, if it is as dense as the last.
    pub fn tokens_in(last: Option<Self>, bytes: u64) -> u64 {
        last.map_or(bytes / BYTES_PER_TOKEN, |last| bytes.saturating_mul(last.tokens) / last.bytes.max(1))
    }
}
