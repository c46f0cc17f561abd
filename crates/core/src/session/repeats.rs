//! Notices a model that goes in circles: the same calls keep bringing the same results.

use serde::{Deserialize, Serialize};

use super::{Evidence, is_default};
use crate::wire::{Block, Entry, Kind};

/// A call that fails may well be tried three times. The warning in `plan/checklist.rs` has this number.
const TIMES: usize = 4;
/// Enough exchanges to see a circle of six go round that often.
const REMEMBERED: usize = 19;
/// A long text is known by its length and this much of each end.
const END_BYTES: usize = 16 << 10;
/// A call with one of these words waits for something.
const OF_WAITING: [&str; 4] = ["sleep", "wait", "poll", "watch"];
/// A result with one of these near its start says that there is something to wait for.
const OF_WORK_UNDER_WAY: [&str; 13] = [
    "running",
    "processing",
    "building",
    "starting",
    "deploying",
    "provisioning",
    "pending",
    "queued",
    "waiting",
    "in progress",
    "in_progress",
    "not ready",
    "no new output",
];
const READ_BYTES: usize = 256;

/// The latest exchanges since the user last spoke or the plan changed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Repeats {
    /// A keyed hash of each reply's calls and results, oldest first. It is too short to confirm a guess at them.
    recent: Vec<u16>,
    /// For so many turns, the model has been going in circles.
    #[serde(skip_serializing_if = "is_default")]
    pub turns_circling: u32,
}

impl Repeats {
    /// What is known after one more reply, whose calls have these results.
    pub fn after(mut self, answered: &[(&Block<'_>, &Entry<'_>)], evidence: &Evidence<'_>) -> Self {
        let parts = answered.iter().flat_map(|(call, result)| {
            [call.name, call.text].into_iter().chain(result.blocks.iter().map(|block| block.text))
        });
        // A screenshot is in a result or, where that takes only text, in a message after it.
        let latest = evidence.request.since_last_reply();
        let attachments = latest.flat_map(|entry| entry.of_kind(Kind::Opaque));
        let parts = parts.chain(attachments.map(|block| block.node));
        let mark =
            evidence.marker.mark("exchange", parts.map(|part| ends(part.bytes()))).to_bytes();
        let newest = u16::from_be_bytes([mark[0], mark[1]]);
        if self.recent.contains(&newest) && answered.iter().any(is_polling) {
            return Self::default();
        }
        self.recent.drain(..self.recent.len().saturating_sub(REMEMBERED - 1));
        self.recent.push(newest);
        self.turns_circling = if self.is_circle() { self.turns_circling + 1 } else { 0 };
        self
    }

    /// A test that is run again after each new edit is no circle, so nothing new may have come since the last time.
    fn is_circle(&self) -> bool {
        let Some((newest, earlier)) = self.recent.split_last() else { return false };
        let times = |mark: &u16| self.recent.iter().filter(|other| *other == mark).count();
        let mut since = earlier.iter().rev().take_while(|mark| *mark != newest);
        (times(newest) >= TIMES || (self.turns_circling > 0 && times(newest) > 1))
            && since.all(|mark| times(mark) > 1)
    }
}

/// Only 16 bits of the mark are kept, so a checksum loses nothing. They are stored, so it is one that every build agrees on.
fn ends(text: &[u8]) -> [u8; 4] {
    let (start, rest) = text.split_at(text.len().min(END_BYTES));
    let mut checksum = crc32fast::Hasher::new();
    checksum.update(start);
    checksum.update(&rest[rest.len().saturating_sub(END_BYTES)..]);
    checksum.update(&(text.len() as u64).to_le_bytes());
    checksum.finalize().to_le_bytes()
}

fn is_polling((call, result): &(&Block<'_>, &Entry<'_>)) -> bool {
    let has = |text: &str, words: &[&str]| {
        let start = text[..text.floor_char_boundary(READ_BYTES)].to_lowercase();
        words.iter().any(|word| start.contains(word))
    };
    has(&call.name.text(), &OF_WAITING)
        || has(&call.arguments(), &OF_WAITING)
        || has(&result.text(), &OF_WORK_UNDER_WAY)
}

#[cfg(test)]
mod tests {
    /// The numbers are from zlib's `crc32`.
    #[test]
    fn what_is_stored_of_a_text_is_the_same_in_every_build() {
        let checksum = |text: &str| u32::from_le_bytes(super::ends(text.as_bytes()));
        assert_eq!(checksum("No such file"), 0xfd5e9eb9);
        assert_eq!(checksum(&"error ".repeat(9000)), 0x664c0cae);
    }
}
