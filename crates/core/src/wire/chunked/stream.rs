//! Splices rounds into one run of chunks, of which only the last finishes the reply.

use super::Chunks;
use crate::wire::{
    Block, Edits, Ending, Failure, Finish, Flow, Json, Kind, Malformed, Object, Part, Relayed,
    Reply, Setup, Splicer, StreamEvent,
    failure::stated_error,
    json::{self, Stitcher},
    splice::{MAX_PARTS, Splice, TOO_MANY_PARTS},
    text::TextStream,
};

#[derive(Default)]
pub(in crate::wire) struct ChunkSplicer<C> {
    dialect: C,
    splice: Splice,
    /// The replies were not streamed.
    is_whole: bool,
    /// The bytes of text from earlier rounds and from us, which this round's citations do not count.
    offset: usize,
    earlier_sources: usize,
    round: ChunkRound,
}

#[derive(Default)]
struct ChunkRound {
    parts: Vec<Part>,
    text: TextStream,
    /// How much of the text is in `parts` already.
    text_taken: usize,
    thinking: String,
    thinking_stitcher: Stitcher,
    relayed_calls: usize,
    sources: usize,
    resume_token: Option<String>,
}

impl ChunkRound {
    /// Whether the client has got any text or reasoning.
    fn says_anything(&self) -> bool {
        !self.text.visible.is_empty() || !self.thinking.is_empty()
    }

    /// Makes a part of the text since the last one. A seal stays on the very text that it came with.
    fn end_text_part(&mut self, seal: Object, render: impl Fn(&str) -> String) {
        let text = self.text.visible[self.text_taken..].to_owned();
        self.text_taken = self.text.visible.len();
        if !text.is_empty() {
            let raw = match render(&text) {
                plain if seal.is_empty() => plain,
                plain => Object::parse(&plain).with_all(&seal).json(),
            };
            self.parts.push(Part { kind: Kind::Text, text, raw, extra: seal, ..Part::default() });
        }
    }

    /// Says whose call it is.
    fn add_call(&mut self, call: &Block<'_>, seal: Object, setup: &Setup) -> Kind {
        let name = call.name.text().into_owned();
        let kind = setup.kind_of_call(&name);
        self.relayed_calls += usize::from(kind == Kind::Call);
        let (call_id, text) = (call.call_id.text().into_owned(), call.arguments().into_owned());
        self.parts.push(Part { kind, name, call_id, text, extra: seal, ..Part::default() });
        kind
    }

    /// `seal` is for a first call that was written as text.
    fn take_reply(&mut self, finish: Finish, seal: Object) -> Reply {
        let mut parts = std::mem::take(&mut self.parts);
        let has_call = parts.iter().any(|part| matches!(part.kind, Kind::Call | Kind::OurCall));
        let mut seal = Some(seal).filter(|_| !has_call);
        let written = self.text.take_calls();
        parts.extend(written.map(|call| Part { extra: seal.take().unwrap_or_default(), ..call }));
        let mut fields = Object::default();
        if !self.thinking.is_empty() {
            fields = fields.with("thinking", json::quote(&self.thinking));
        }
        Reply { parts, fields, finish, resume_token: self.resume_token.take(), ..Reply::default() }
    }
}

impl<C: Chunks> ChunkSplicer<C> {
    pub fn new(setup: Setup) -> Self {
        Self { splice: Splice::new(setup), ..Self::default() }
    }

    /// Reads a reply that was not streamed. It is finished whether or not it says so.
    pub(super) fn whole_round(&mut self, reply: Json<'_>, out: &mut Vec<StreamEvent>) -> Reply {
        self.is_whole = true;
        let event = StreamEvent::new(None, reply.raw().to_owned());
        // Edits go by places in the event's own bytes, which lack any whitespace before the reply.
        if let Some(document) = event.document() {
            self.chunk(event, document.root(), true, out);
        }
        self.end_round(true, out).0
    }

    fn chunk(
        &mut self,
        event: StreamEvent,
        chunk: Json<'_>,
        finishes: bool,
        out: &mut Vec<StreamEvent>,
    ) {
        let blocks = C::blocks(chunk);
        if self.splice.error.is_none() && has_content::<C>(chunk, &blocks) {
            self.reopen(out);
        }
        if self.splice.envelope.is_empty() {
            self.splice.envelope = Object::of(chunk).keeping(|key, _| C::ENVELOPE.contains(&key));
        }
        let mut edits = Edits::default();
        if self.splice.is_later_round {
            C::align(chunk, &self.splice, &mut edits);
        }
        if let Some(counts) = C::counts(chunk) {
            self.splice.note_usage(C::usage(counts), counts);
            self.splice.earlier.add_to(counts, &mut edits);
        }
        let token = C::resume_token(chunk);
        if token.is_string() || finishes {
            self.round.resume_token = (!token.is_blank()).then(|| token.text().into_owned());
        }
        let thinking = self.round.thinking_stitcher.text(C::thinking(chunk));
        self.round.thinking += &thinking;
        self.splice.size += thinking.len();

        let calls_before = self.round.relayed_calls;
        let (removed, kept) = self.sift(&blocks, finishes, &mut edits, out);
        if self.splice.was_filtered || self.round.text.hides_any() {
            C::remove(chunk, &removed, calls_before, &mut edits);
        }
        self.round.sources += C::number_sources(chunk, self.earlier_sources, &mut edits);
        if self.is_spliced() {
            let offset = (self.offset + self.splice.joiner.added) as u64;
            let moved = |at| self.round.text.byte_cuts().moved(at).saturating_add(offset);
            C::shift_citations(chunk, self.is_whole, moved, &mut edits);
        }
        if let Some(error) = stated_error(chunk) {
            self.splice.note_error(error);
        }
        if finishes && self.round.relayed_calls == 0 {
            self.splice.note_botched_call(chunk);
        }
        if finishes {
            self.splice.is_complete = true;
            self.splice.finish = C::finish(chunk).unwrap_or_default();
        }
        if finishes || removed.is_empty() || has_content::<C>(chunk, &kept) || C::has_sources(chunk)
        {
            self.splice.send(event.edited(&edits), self.splice.is_complete, out);
        }
    }

    /// Reads the blocks into the round. Gives those that the client does not get, and those that it does.
    fn sift<'d>(
        &mut self,
        blocks: &[Block<'d>],
        finishes: bool,
        edits: &mut Edits,
        out: &mut Vec<StreamEvent>,
    ) -> (Vec<Block<'d>>, Vec<Block<'d>>) {
        let last_text =
            blocks.iter().rposition(|block| block.kind == Kind::Text).filter(|_| finishes);
        if finishes && last_text.is_none() {
            self.end_text(out);
        }
        let (mut removed, mut kept) = (Vec::new(), Vec::new());
        for (at, block) in blocks.iter().enumerate() {
            self.splice.size += block.node.span().len();
            let seal = C::seal(block);
            if block.kind != Kind::Text || !seal.is_empty() {
                self.end_text_part(Object::default());
            }
            let is_relayed = match block.kind {
                Kind::Text => self.text(block.text, seal, Some(at) == last_text, edits),
                Kind::Call => {
                    let is_ours =
                        self.round.add_call(block, seal, &self.splice.setup) == Kind::OurCall;
                    self.splice.was_filtered |= is_ours;
                    !is_ours
                }
                _ => {
                    self.round
                        .parts
                        .push(Part { raw: block.node.raw().to_owned(), ..Part::default() });
                    true
                }
            };
            if is_relayed { kept.push(*block) } else { removed.push(*block) }
        }
        (removed, kept)
    }

    /// Says whether anything is left of the piece for the client.
    fn text(&mut self, piece: Json<'_>, seal: Object, is_last: bool, edits: &mut Edits) -> bool {
        let changed = self.round.text.push_or_end(piece, is_last, &self.splice.setup);
        self.splice.joiner.pass_as(piece, changed.as_deref(), edits);
        if seal.is_empty() {
            return changed.is_none_or(|changed| !changed.is_empty());
        }
        self.end_text_part(seal);
        true
    }

    /// Sends what was kept back in case it was a call.
    fn end_text(&mut self, out: &mut Vec<StreamEvent>) {
        if let Some(rest) = self.splice.rest_of(&mut self.round.text) {
            out.push(StreamEvent::new(None, C::text_chunk(&self.splice.envelope, &rest)));
        }
    }

    fn end_text_part(&mut self, seal: Object) {
        self.round.end_text_part(seal, |text| self.dialect.text_part(text));
    }

    /// What looked like the end was not. Some gateways finish every chunk.
    fn reopen(&mut self, out: &mut Vec<StreamEvent>) {
        self.splice.is_complete = false;
        self.splice.finish = Finish::Chosen;
        if self.is_spliced() { self.release_content(out) } else { self.release_closing(out) }
    }

    /// Sends the closing chunks as they are.
    pub(super) fn release_closing(&mut self, out: &mut Vec<StreamEvent>) {
        out.append(&mut self.splice.closing);
    }

    /// Sends what the closing chunks have beside their finish, and forgets them.
    fn release_content(&mut self, out: &mut Vec<StreamEvent>) {
        for document in
            std::mem::take(&mut self.splice.closing).iter().filter_map(StreamEvent::document)
        {
            let chunk = document.root();
            if has_content::<C>(chunk, &C::blocks(chunk)) || C::has_sources(chunk) {
                out.push(StreamEvent::new(None, C::without_finish(chunk)));
            }
        }
    }

    fn is_spliced(&self) -> bool {
        self.splice.is_spliced() || self.round.text.hides_any()
    }
}

impl<C: Chunks> Splicer for ChunkSplicer<C> {
    fn splice(&self) -> &Splice {
        &self.splice
    }

    fn splice_mut(&mut self) -> &mut Splice {
        &mut self.splice
    }

    fn event(&mut self, event: StreamEvent, out: &mut Vec<StreamEvent>) -> Result<Flow, Malformed> {
        let Some(document) = event.document() else {
            self.splice.allow_unreadable(&event, false)?;
            self.splice.send(event, self.splice.is_complete, out);
            return Ok(Flow::More);
        };
        let finishes = C::finish(document.root()).is_some();
        self.chunk(event, document.root(), finishes, out);
        if self.round.parts.len() > MAX_PARTS {
            return Err(TOO_MANY_PARTS);
        }
        Ok(if finishes && C::ENDS_AT_FINISH { Flow::RoundOver } else { Flow::More })
    }

    fn end_round(&mut self, _is_clean: bool, _: &mut Vec<StreamEvent>) -> (Reply, Ending) {
        self.end_text_part(Object::default());
        self.splice.was_filtered |= self.round.text.hides_any();
        let relayed = Relayed::of(self.round.relayed_calls > 0, self.round.says_anything());
        let reply = self.round.take_reply(self.splice.finish, C::seal_of_written_call());
        self.splice.end_round(reply, relayed)
    }

    fn say(&mut self, text: &str, out: &mut Vec<StreamEvent>) {
        let closing = self.splice.closing.iter().filter_map(StreamEvent::document);
        let finishes =
            closing.map(|chunk| StreamEvent::new(None, C::only_finish(chunk.root()))).collect();
        self.release_content(out);
        self.splice.closing = finishes;
        self.offset += text.len();
        out.push(StreamEvent::new(None, C::text_chunk(&self.splice.envelope, text)));
    }

    fn next_round(&mut self, out: &mut Vec<StreamEvent>) {
        self.release_content(out);
        self.splice.next_round(C::SUMMED);
        self.offset += self.round.text.visible.len();
        self.earlier_sources += self.round.sources;
        self.round = ChunkRound::default();
    }

    fn finish(&mut self, out: &mut Vec<StreamEvent>) {
        match self.splice.error.clone() {
            Some(error) if C::SENDS_ERRORS_BARE && !self.splice.is_botched => {
                self.fail(&Failure::from_upstream(200, error), out)
            }
            _ => self.release_closing(out),
        }
    }

    fn fail(&mut self, failure: &Failure, out: &mut Vec<StreamEvent>) {
        self.release_content(out);
        let error = StreamEvent::new(None, self.dialect.error_body(failure));
        out.push(if C::SENDS_ERRORS_BARE { error.bare() } else { error });
    }

    fn keep_alive(&mut self, out: &mut Vec<StreamEvent>) {
        if self.is_spliced() {
            out.push(C::keep_alive(&self.splice.envelope));
        }
    }
}

fn has_content<C: Chunks>(chunk: Json<'_>, blocks: &[Block<'_>]) -> bool {
    let says_something = |block: &Block<'_>| block.kind != Kind::Text || !block.text.is_blank();
    blocks.iter().any(says_something) || !C::thinking(chunk).is_blank()
}
