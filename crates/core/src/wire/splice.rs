//! What the APIs' splicers share.

use bytes::Bytes;

use super::{
    Edits, ErrorEvent, Failure, Finish, Json, Kind, Object, Relayed, Reply, StreamEvent, Usage,
    failure::botched_call,
    our_name,
    text::{Joiner, TextStream},
    usage::EarlierUsage,
};
use crate::plan::tool;

/// Parts of one reply. Bounds the searches that follow a part from event to event.
pub(super) const MAX_PARTS: usize = 4096;
/// An error names the tool that it is about near its start.
const MAX_ERROR_WORDS: usize = 256;

/// What a splicer knows of the request.
#[derive(Clone, Debug, Default)]
pub struct Setup {
    /// False where only the client's own tool has a name like ours.
    pub hides_calls: bool,
    /// Our tool has its other name, so `todo_write` is the client's.
    pub has_other_name: bool,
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
    fn splice(&self) -> &Splice;
    fn splice_mut(&mut self) -> &mut Splice;
    fn event(&mut self, event: StreamEvent, out: &mut Vec<StreamEvent>) -> Result<Flow, Malformed>;
    /// No more events will come in this round. `is_clean` says that the upstream ended its body in good order.
    fn end_round(&mut self, is_clean: bool, out: &mut Vec<StreamEvent>) -> (Reply, Ending);
    /// Writes text of our own, after a round in which a call of ours was hidden.
    fn say(&mut self, text: &str, out: &mut Vec<StreamEvent>);
    fn next_round(&mut self, out: &mut Vec<StreamEvent>);
    fn finish(&mut self, out: &mut Vec<StreamEvent>);
    fn fail(&mut self, failure: &Failure, out: &mut Vec<StreamEvent>);
    /// Writes an event that changes nothing, if the client is being kept waiting by hidden work.
    fn keep_alive(&mut self, out: &mut Vec<StreamEvent>);

    /// The finish of a round that has ended is being kept back for long, so the stream needs keep-alives, as one does
    /// that has had something taken out.
    fn note_held(&mut self) {
        self.splice_mut().was_filtered = true;
    }

    /// The error that the round ended in, after `end_round`. `finish` passes it on; `next_round` and `fail` discard it.
    fn error(&self) -> Option<ErrorEvent> {
        Some(ErrorEvent { body: self.splice().error.clone()?, relayed: self.splice().relayed? })
    }

    /// The id by which the upstream stores this round, as soon as that is known.
    fn response_id(&self) -> Option<&str> {
        self.splice().response_id()
    }

    /// Roughly the bytes kept for this round.
    fn retained(&self) -> usize {
        self.splice().size
    }
}

/// What a splicer keeps, whatever its API.
#[derive(Default)]
pub struct Splice {
    pub(super) setup: Setup,
    /// The first round's id and the like. SDKs take a changed id for a new reply.
    pub(super) envelope: Object,
    pub(super) is_later_round: bool,
    pub(super) joiner: Joiner,
    pub(super) earlier: EarlierUsage,

    // The rest is about the current round.
    pub(super) response_id: String,
    pub(super) usage: Usage,
    /// The same, as the upstream wrote it.
    pub(super) usage_json: String,
    pub(super) finish: Finish,
    /// The round has come to a proper end, unless it has an error.
    pub(super) is_complete: bool,
    pub(super) error: Option<Bytes>,
    /// That error is a reason for finishing. If no other round follows, the client gets it as such.
    pub(super) is_botched: bool,
    /// The event that finishes the round or fails it, and all that follows that.
    pub(super) closing: Vec<StreamEvent>,
    pub(super) end_marker: Option<StreamEvent>,
    /// Something of ours has been kept from the client.
    pub(super) was_filtered: bool,
    /// Known once the round has ended.
    pub(super) relayed: Option<Relayed>,
    pub(super) size: usize,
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

pub(super) fn words_of_error(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-');
    words.filter(|word| !word.is_empty()).take(MAX_ERROR_WORDS)
}

impl Setup {
    /// Whether the model may call our tool, or try to.
    pub fn knows_tool(&self) -> bool {
        self.added_tool || self.mends_calls
    }

    /// Whether anything may have to be taken out of the model's text.
    pub(super) fn filters_text(&self) -> bool {
        self.mends_calls || self.hides_echo
    }

    pub fn tool_name(&self) -> &'static str {
        tool::name(self.has_other_name)
    }

    pub(super) fn kind_of_call(&self, name: &str) -> Kind {
        if self.hides_calls && (name == self.tool_name() || self.is_mangled(name)) {
            Kind::OurCall
        } else {
            Kind::Call
        }
    }

    /// Whether `text`, such as an error, would tell the client of a tool that it must not see.
    pub fn is_our_tool_named_in(&self, text: &[u8]) -> bool {
        let text = String::from_utf8_lossy(text);
        let mut words = words_of_error(&text);
        self.hides_calls
            && (text.contains(self.tool_name()) || words.any(|word| self.is_mangled(word)))
    }

    fn is_mangled(&self, name: &str) -> bool {
        let mut theirs = self.lookalikes.iter().filter(|declared| *declared != tool::NAME);
        self.mends_calls
            && our_name::is_meant_by(name)
            && !our_name::is_spelled_in(name, &self.request)
            && !theirs.any(|declared| our_name::is_shared_with(name, declared))
    }
}

impl Splice {
    pub(super) fn new(setup: Setup) -> Self {
        Self { setup, ..Self::default() }
    }

    /// Whether the client's stream differs from the upstream's. Until it does, events pass as they came.
    pub(super) fn is_spliced(&self) -> bool {
        self.is_later_round || self.was_filtered
    }

    fn response_id(&self) -> Option<&str> {
        Some(self.response_id.as_str()).filter(|id| !id.is_empty())
    }

    /// An event that is not JSON goes through as it would directly, unless it might be part of our call.
    pub(super) fn allow_unreadable(
        &self,
        event: &StreamEvent,
        is_hiding: bool,
    ) -> Result<(), Malformed> {
        let may_be_arguments = is_hiding && event.mentions("{");
        let may_be_our_call = self.setup.hides_calls && event.mentions(self.setup.tool_name());
        if may_be_arguments || may_be_our_call {
            return Err(Malformed("an event is not valid JSON"));
        }
        Ok(())
    }

    /// Gives these members of a later round's `object` the first round's values.
    pub(super) fn align(&self, object: Json<'_>, keys: &[&str], edits: &mut Edits) {
        for key in keys.iter().filter(|_| self.is_later_round) {
            if let Some(first) = self.envelope.get(key) {
                edits.replace(object.get(key), first);
            }
        }
    }

    pub(super) fn note_usage(&mut self, usage: Usage, written: Json<'_>) {
        self.usage = usage;
        written.raw().clone_into(&mut self.usage_json);
    }

    /// Of several reasons for stopping, the first that is not the model's choice counts.
    pub(super) fn note_finish(&mut self, finish: Finish) {
        if self.finish == Finish::Chosen {
            self.finish = finish;
        }
    }

    /// Of several errors, the first counts.
    pub(super) fn note_error(&mut self, error: Json<'_>) {
        self.error.get_or_insert_with(|| Bytes::copy_from_slice(error.bytes()));
    }

    /// Call with each chunk of a round in which the client has got no call. After one, the reply stands as it is.
    pub(super) fn note_botched_call(&mut self, chunk: Json<'_>) {
        if let Some(finish) = botched_call(chunk, &self.setup).filter(|_| self.error.is_none()) {
            self.note_error(finish);
            self.is_botched = true;
        }
    }

    /// Ends `text`. Gives what was kept back in case it was a call, as the client is to get it.
    pub(super) fn rest_of(&mut self, text: &mut TextStream) -> Option<String> {
        Some(self.joiner.join(&text.end(&self.setup))).filter(|rest| !rest.is_empty())
    }

    /// Sends `event` at once, unless the round is closing.
    pub(super) fn send(
        &mut self,
        event: StreamEvent,
        is_finished: bool,
        out: &mut Vec<StreamEvent>,
    ) {
        if is_finished || self.error.is_some() || !self.closing.is_empty() {
            self.keep_for_finish(event);
        } else {
            out.push(event);
        }
    }

    pub(super) fn keep_for_finish(&mut self, event: StreamEvent) {
        self.size += event.size();
        self.closing.push(event);
    }

    /// Completes a `reply` that has its content and its finish. `relayed` is what the client has got of it.
    pub(super) fn end_round(&mut self, reply: Reply, relayed: Relayed) -> (Reply, Ending) {
        self.relayed = Some(relayed);
        let reply = Reply {
            usage: self.usage,
            response_id: self.response_id().map(str::to_owned),
            was_filtered: self.was_filtered,
            ..reply
        };
        match self.error {
            Some(_) => (reply, Ending::Failed),
            None if self.is_complete => (reply, Ending::Complete),
            None => (reply, Ending::Cut),
        }
    }

    /// `summed` are the members of the round's usage that add up.
    pub(super) fn next_round(&mut self, summed: &[&str]) {
        self.earlier.absorb(&self.usage_json, summed, self.usage.output);
        self.joiner.next_round();
        let Self { setup, envelope, joiner, earlier, .. } = std::mem::take(self);
        *self = Self { setup, envelope, is_later_round: true, joiner, earlier, ..Self::default() };
    }
}
