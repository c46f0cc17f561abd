//! What the APIs' splicers share.

use super::{Edits, Event, Failure, Json, Kind, Reply};
use crate::plan::tool;

/// Goes between the texts of different rounds.
pub(super) const BLANK_LINE: &str = "\n\n";

/// Parts of one reply. Bounds the searches that follow a part from event to event.
pub(super) const MAX_PARTS: usize = 4096;

/// What a splicer knows of the request.
#[derive(Clone, Debug, Default)]
pub struct Setup {
    /// False where `todo_write` is the client's own tool.
    pub hides_calls: bool,
    pub added_tool: bool,
    /// The client's tools whose names could be the start of ours.
    pub lookalikes: Vec<String>,
    pub choices: usize,
    /// Whether the upstream keeps the response, so that its items can be replayed by id.
    pub stored: bool,
    pub previous_response_id: String,
}

/// Joins the event streams of a turn's rounds into the one that the client gets.
///
/// Everything but the events that finish a round goes to `out` at once. Those wait for `next_round`,
/// which discards them, or for `finish`, so that a turn is committed before it looks complete.
pub trait Splicer: Send {
    fn event(&mut self, event: Event, out: &mut Vec<Event>) -> Result<Flow, Malformed>;
    /// No more events will come in this round.
    fn end_round(&mut self, out: &mut Vec<Event>) -> (Reply, Ending);
    /// Writes text of our own, after a round in which a call of ours was hidden.
    fn say(&mut self, text: &str, out: &mut Vec<Event>);
    fn next_round(&mut self, out: &mut Vec<Event>);
    fn finish(&mut self, out: &mut Vec<Event>);
    fn fail(&mut self, failure: &Failure, out: &mut Vec<Event>);
    /// Writes an event that changes nothing, if the client is being kept waiting by hidden work.
    fn keep_alive(&mut self, out: &mut Vec<Event>);
    /// Roughly the bytes kept for this round.
    fn retained(&self) -> usize;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    More,
    RoundOver,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Complete,
    /// The upstream sent its own error event, which `finish` passes on.
    Failed,
    /// The stream stopped short.
    Cut,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(pub(super) &'static str);

pub(super) const TOO_MANY_PARTS: Malformed = Malformed("a reply has more than 4096 parts");

impl Setup {
    pub(super) fn kind_of_call(&self, name: &str) -> Kind {
        if self.hides_calls && name == tool::NAME { Kind::OurCall } else { Kind::Call }
    }
}

/// Puts a blank line between the texts of different rounds.
#[derive(Default)]
pub(super) struct Joiner {
    has_passed_text: bool,
    owed: bool,
}

impl Joiner {
    /// Call with each string of text on its way to the client. Says whether it got the blank line.
    pub fn pass(&mut self, text: Json<'_>, edits: &mut Edits) -> bool {
        if !text.is_string() || text.is_blank() {
            return false;
        }
        self.has_passed_text = self.has_passed_text || !text.text().trim().is_empty();
        if self.owed {
            edits.prepend_text(text, BLANK_LINE);
        }
        std::mem::take(&mut self.owed)
    }

    pub fn next_round(&mut self) {
        self.owed = self.has_passed_text;
    }
}

/// An event that is not JSON goes through as it would directly, unless it might be part of our call.
pub(super) fn pass_unreadable(event: &Event, hiding: bool, setup: &Setup) -> Result<(), Malformed> {
    let may_be_arguments = hiding && event.mentions("{");
    let may_be_our_call = setup.hides_calls && event.mentions(tool::NAME);
    if may_be_arguments || may_be_our_call {
        return Err(Malformed("an event is not valid JSON"));
    }
    Ok(())
}
