//! What the APIs' splicers share.

use bytes::Bytes;

use super::{ErrorEvent, Event, Failure, Kind, Object, Reply, our_name};
use crate::plan::tool;

/// Parts of one reply. Bounds the searches that follow a part from event to event.
pub(super) const MAX_PARTS: usize = 4096;
/// An error names the tool that it is about near its start.
const MAX_ERROR_WORDS: usize = 256;

/// What a splicer knows of the request.
#[derive(Clone, Debug, Default)]
pub struct Setup {
    /// False where `todo_write` is the client's own tool.
    pub hides_calls: bool,
    pub added_tool: bool,
    /// The model knows of our tool, so a call of it may come under a mangled name, or as markup in the text.
    pub mends_calls: bool,
    /// The model has seen a recitation or read of one, and may copy it.
    pub hides_echo: bool,
    /// The client's tools whose names could be taken for ours, or for its start.
    pub lookalikes: Vec<String>,
    pub choices: usize,
    /// The client asked for a stream that ends in its usage.
    pub wants_usage: bool,
    /// Whether the upstream keeps the reply, so that a later request can name it.
    pub stored: bool,
    pub previous_response_id: String,
    /// The limits that later rounds get less of, as the client set them.
    pub limits: Object,
    /// The client's own bytes.
    pub request: Bytes,
}

/// Joins the event streams of a turn's rounds into the one that the client gets.
///
/// Everything but the events that finish a round goes to `out` at once. Those wait for `next_round`,
/// which discards them, or for `finish`, so that a turn is committed before it looks complete.
pub trait Splicer: Send {
    fn event(&mut self, event: Event, out: &mut Vec<Event>) -> Result<Flow, Malformed>;
    /// No more events will come in this round. `is_clean` says that the upstream ended its body in good order.
    fn end_round(&mut self, is_clean: bool, out: &mut Vec<Event>) -> (Reply, Ending);
    /// The error that the round ended in, after `end_round`. `finish` passes it on; `next_round` and `fail` discard it.
    fn error(&self) -> Option<ErrorEvent>;
    /// The id by which the upstream stores this round, as soon as that is known.
    fn response_id(&self) -> Option<&str>;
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
    /// Whether anything may have to be taken out of the model's text.
    pub(super) fn filters_text(&self) -> bool {
        self.mends_calls || self.hides_echo
    }

    pub(super) fn kind_of_call(&self, name: &str) -> Kind {
        if self.hides_calls && (name == tool::NAME || self.is_mangled(name)) {
            Kind::OurCall
        } else {
            Kind::Call
        }
    }

    /// Whether `text`, such as an error, would tell the client of a tool that it must not see.
    pub fn is_our_tool_named_in(&self, text: &[u8]) -> bool {
        let text = String::from_utf8_lossy(text);
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-');
        let mut words = words.filter(|word| !word.is_empty()).take(MAX_ERROR_WORDS);
        self.hides_calls && (text.contains(tool::NAME) || words.any(|word| self.is_mangled(word)))
    }

    fn is_mangled(&self, name: &str) -> bool {
        let mut theirs = self.lookalikes.iter().filter(|declared| *declared != tool::NAME);
        self.mends_calls
            && our_name::is_meant_by(name)
            && !our_name::is_spelled_in(name, &self.request)
            && !theirs.any(|declared| our_name::is_shared_with(name, declared))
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
