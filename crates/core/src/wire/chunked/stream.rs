//! Splices rounds into one run of chunks, of which only the last finishes the reply.

use bytes::Bytes;

use super::{Chunks, round::Round};
use crate::wire::{
    Block, Edits, Ending, ErrorEvent, Event, Failure, Flow, Json, Kind, Malformed, Object, Part, Relayed,
    Reply, Setup, Splicer, error_within,
    splice::{MAX_PARTS, TOO_MANY_PARTS, pass_unreadable},
    text::Joiner,
};

#[derive(Default)]
pub(in crate::wire) struct Stream<C> {
    dialect: C,
    setup: Setup,
    envelope: Object,
    is_later_round: bool,
    joiner: Joiner,
    /// Of the earlier rounds: their output, and their sums in the order of `Chunks::SUMMED`.
    earlier_output: u64,
    earlier_counts: Vec<u64>,
    round: Round,
}

impl<C: Chunks> Stream<C> {
    pub fn new(setup: Setup) -> Self {
        Self { setup, earlier_counts: vec![0; C::SUMMED.len()], ..Self::default() }
    }

    /// Reads a reply that was not streamed. It is finished whether or not it says so.
    pub(super) fn whole_round(&mut self, reply: Json<'_>, out: &mut Vec<Event>) -> Reply {
        let event = Event::new(None, reply.raw().to_owned());
        // Edits go by places in the event's own bytes, which lack any whitespace before the reply.
        if let Some(document) = event.document() {
            self.chunk(event, document.root(), true, out);
        }
        self.end_round(true, out).0
    }

    fn chunk(&mut self, event: Event, chunk: Json<'_>, finishes: bool, out: &mut Vec<Event>) {
        let blocks = C::blocks(chunk);
        if self.round.error.is_none() && has_content::<C>(chunk, &blocks) {
            self.reopen(out);
        }
        if self.envelope.is_empty() {
            self.envelope = Object::of(chunk).keeping(|key, _| C::ENVELOPE.contains(&key));
        }
        let mut edits = Edits::default();
        self.count(chunk, &mut edits);
        let thinking = self.round.thinking_stitcher.text(C::thinking(chunk));
        self.round.thinking += &thinking;

        let calls_before = self.round.relayed_calls;
        let (removed, kept) = self.sift(&blocks, finishes, &mut edits, out);
        if self.round.hides_any() {
            C::remove(chunk, &removed, calls_before, &mut edits);
        }
        if let Some(error) = error_within(chunk, &self.setup) {
            self.round.error.get_or_insert_with(|| Bytes::copy_from_slice(error.bytes()));
        }
        if finishes {
            self.round.finish = Some(C::finish(chunk).unwrap_or_default());
        }
        if finishes || removed.is_empty() || has_content::<C>(chunk, &kept) {
            self.send(event.edited(&edits), out);
        }
    }

    /// Reads the blocks into the round. Gives those that the client does not get, and those that it does.
    fn sift<'d>(
        &mut self,
        blocks: &[Block<'d>],
        finishes: bool,
        edits: &mut Edits,
        out: &mut Vec<Event>,
    ) -> (Vec<Block<'d>>, Vec<Block<'d>>) {
        let last_text = blocks.iter().rposition(|block| block.kind == Kind::Text).filter(|_| finishes);
        if finishes && last_text.is_none() {
            self.end_text(out);
        }
        let (mut removed, mut kept) = (Vec::new(), Vec::new());
        for (at, block) in blocks.iter().enumerate() {
            self.round.size += block.node.span().len();
            let seal = C::seal(block);
            if block.kind != Kind::Text || !seal.is_empty() {
                self.end_text_part(Object::default());
            }
            let is_relayed = match block.kind {
                Kind::Text => self.text(block.text, seal, Some(at) == last_text, edits),
                Kind::Call => self.round.add_call(block, seal, &self.setup) == Kind::Call,
                _ => {
                    self.round.parts.push(Part { raw: block.node.raw().to_owned(), ..Part::default() });
                    true
                }
            };
            if is_relayed { kept.push(*block) } else { removed.push(*block) }
        }
        (removed, kept)
    }

    /// Says whether anything is left of the piece for the client.
    fn text(&mut self, piece: Json<'_>, seal: Object, is_last: bool, edits: &mut Edits) -> bool {
        let mut changed = self.round.text.push(piece, &self.setup);
        let rest = if is_last { self.round.text.end(&self.setup) } else { String::new() };
        if !rest.is_empty() {
            changed = Some(changed.unwrap_or_else(|| piece.text().into_owned()) + &rest);
        }
        self.joiner.pass_as(piece, changed.as_deref(), edits);
        if seal.is_empty() {
            return changed.is_none_or(|changed| !changed.is_empty());
        }
        self.end_text_part(seal);
        true
    }

    /// Sends what was kept back in case it was a call.
    fn end_text(&mut self, out: &mut Vec<Event>) {
        let rest = self.round.text.end(&self.setup);
        if !rest.is_empty() {
            out.push(Event::new(None, C::text_chunk(&self.envelope, &self.joiner.join(&rest))));
        }
    }

    fn end_text_part(&mut self, seal: Object) {
        self.round.end_text_part(seal, |text| self.dialect.text_part(text));
    }

    fn count(&mut self, chunk: Json<'_>, edits: &mut Edits) {
        if self.is_later_round {
            C::align(chunk, &self.envelope, self.earlier_output, edits);
        }
        let Some(counts) = C::counts(chunk) else { return };
        self.round.usage = C::usage(counts);
        self.round.counts = C::SUMMED.iter().map(|key| counts.get(key).number().unwrap_or(0)).collect();
        for ((key, own), earlier) in C::SUMMED.iter().zip(&self.round.counts).zip(&self.earlier_counts) {
            if *earlier > 0 {
                edits.set(counts, key, &own.saturating_add(*earlier).to_string());
            }
        }
    }

    /// What looked like the end was not. Some gateways finish every chunk.
    fn reopen(&mut self, out: &mut Vec<Event>) {
        self.round.finish = None;
        if self.is_spliced() { self.release_content(out) } else { self.release_closing(out) }
    }

    /// Sends the closing chunks as they are.
    pub(super) fn release_closing(&mut self, out: &mut Vec<Event>) {
        out.append(&mut self.round.closing);
    }

    fn send(&mut self, event: Event, out: &mut Vec<Event>) {
        if self.round.finish.is_some() || self.round.error.is_some() {
            self.round.size += event.size();
            self.round.closing.push(event);
        } else {
            out.push(event);
        }
    }

    /// Sends what the closing chunks have beside their finish, and forgets them.
    fn release_content(&mut self, out: &mut Vec<Event>) {
        for document in std::mem::take(&mut self.round.closing).iter().filter_map(Event::document) {
            let chunk = document.root();
            if has_content::<C>(chunk, &C::blocks(chunk)) {
                out.push(Event::new(None, C::without_finish(chunk)));
            }
        }
    }

    /// Whether the client's stream differs from the upstream's.
    fn is_spliced(&self) -> bool {
        self.is_later_round || self.round.hides_any()
    }
}

impl<C: Chunks> Splicer for Stream<C> {
    fn event(&mut self, event: Event, out: &mut Vec<Event>) -> Result<Flow, Malformed> {
        let Some(document) = event.document() else {
            pass_unreadable(&event, false, &self.setup)?;
            self.send(event, out);
            return Ok(Flow::More);
        };
        let finishes = C::finish(document.root()).is_some();
        self.chunk(event, document.root(), finishes, out);
        if self.round.parts.len() > MAX_PARTS {
            return Err(TOO_MANY_PARTS);
        }
        Ok(if finishes && C::ENDS_AT_FINISH { Flow::RoundOver } else { Flow::More })
    }

    fn end_round(&mut self, _is_clean: bool, _: &mut Vec<Event>) -> (Reply, Ending) {
        let ending = match (&self.round.error, self.round.finish) {
            (Some(_), _) => Ending::Failed,
            (None, Some(_)) => Ending::Complete,
            (None, None) => Ending::Cut,
        };
        self.end_text_part(Object::default());
        (self.round.take_reply(), ending)
    }

    fn error(&self) -> Option<ErrorEvent> {
        let relayed = match &self.round {
            round if round.relayed_calls > 0 => Relayed::Binding,
            round if round.says_anything() => Relayed::Text,
            _ => Relayed::Nothing,
        };
        Some(ErrorEvent { body: self.round.error.clone()?, relayed })
    }

    fn response_id(&self) -> Option<&str> {
        None
    }

    fn say(&mut self, text: &str, out: &mut Vec<Event>) {
        let closing = self.round.closing.iter().filter_map(Event::document);
        let finishes = closing.map(|chunk| Event::new(None, C::only_finish(chunk.root()))).collect();
        self.release_content(out);
        self.round.closing = finishes;
        out.push(Event::new(None, C::text_chunk(&self.envelope, text)));
    }

    fn next_round(&mut self, out: &mut Vec<Event>) {
        self.release_content(out);
        let round = std::mem::take(&mut self.round);
        self.earlier_output = self.earlier_output.saturating_add(round.usage.output);
        for (sum, count) in self.earlier_counts.iter_mut().zip(round.counts) {
            *sum = sum.saturating_add(count);
        }
        self.is_later_round = true;
        self.joiner.next_round();
    }

    fn finish(&mut self, out: &mut Vec<Event>) {
        match self.round.error.clone() {
            Some(error) if C::SENDS_ERRORS_BARE => self.fail(&Failure::from_upstream(200, error), out),
            _ => self.release_closing(out),
        }
    }

    fn fail(&mut self, failure: &Failure, out: &mut Vec<Event>) {
        self.release_content(out);
        let error = Event::new(None, self.dialect.error_body(failure));
        out.push(if C::SENDS_ERRORS_BARE { error.bare() } else { error });
    }

    fn keep_alive(&mut self, out: &mut Vec<Event>) {
        if self.is_spliced() {
            out.push(C::keep_alive(&self.envelope));
        }
    }

    fn retained(&self) -> usize {
        self.round.size + self.round.thinking.len()
    }
}

fn has_content<C: Chunks>(chunk: Json<'_>, blocks: &[Block<'_>]) -> bool {
    let says_something = |block: &Block<'_>| block.kind != Kind::Text || !block.text.is_blank();
    blocks.iter().any(says_something) || !C::thinking(chunk).is_blank()
}
