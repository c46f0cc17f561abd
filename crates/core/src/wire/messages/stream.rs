//! Splices streamed rounds into one message: one start, dense block indices, one delta, one stop.

use super::{
    Messages, USAGE,
    block::{Assembly, BlockState, awaits_unknown_answer, finish_given, is_for_program, kind_of},
    finish_of, fix_stop_reason, read_usage, usage_apart,
};
use crate::wire::{
    Dialect, Document, Edits, Ending, Failure, Flow, Json, Kind, Malformed, Object, Relayed, Reply,
    Setup, Splicer, StreamEvent,
    splice::{MAX_PARTS, Splice, TOO_MANY_PARTS},
};

#[derive(Default)]
pub(super) struct MessagesSplicer {
    splice: Splice,
    has_started: bool,
    blocks_sent: usize,
    /// The latest that any round has named.
    container: Object,
    round: MessagesRound,
}

#[derive(Default)]
struct MessagesRound {
    blocks: Vec<Assembly>,
    /// The opening figures, with those of `message_delta` over them.
    usage: Object,
    /// The events of a text block that has had no text yet. It may turn out to be only a call of ours or an echo,
    /// and the client must not get a blank block, which would be refused when it came back.
    unopened: Vec<StreamEvent>,
    /// A `message_delta` has given the reason for stopping.
    has_reason: bool,
    /// The reason that `message_start` gave, as JSON, unless a `message_delta` has followed.
    opening_reason: Option<String>,
    has_relayed: bool,
    awaits_client: bool,
    awaits_program: bool,
}

impl MessagesSplicer {
    pub fn new(setup: Setup) -> Self {
        Self { splice: Splice::new(setup), ..Self::default() }
    }

    /// A message may open with its content, as when a program upstream makes its next call. If the client's stream
    /// differs from the upstream's, it gets that content as blocks.
    fn start(
        &mut self,
        event: StreamEvent,
        message: Json<'_>,
        out: &mut Vec<StreamEvent>,
    ) -> Result<(), Malformed> {
        self.note_usage(message.get("usage"));
        self.note_container(message.get("container"));
        if self.splice.setup.stored && message.get("id").is_string() {
            self.splice.response_id = message.get("id").text().into_owned();
        }
        let mut as_blocks = Vec::new();
        for (index, block) in message.get("content").items().enumerate() {
            let start = Object::default().with("content_block", block.raw());
            self.event(block_event("content_block_start", index, &start), &mut as_blocks)?;
            self.event(
                block_event("content_block_stop", index, &Object::default()),
                &mut as_blocks,
            )?;
        }
        let stop_reason = message.get("stop_reason");
        if stop_reason.is_string() {
            self.splice.finish = finish_of(stop_reason);
            self.round.opening_reason = Some(stop_reason.raw().to_owned());
        }

        let mut edits = Edits::default();
        if self.splice.is_spliced() {
            edits.replace(message.get("content"), "[]");
            edits.replace(stop_reason, "null");
        } else {
            as_blocks.clear();
        }
        // A stream that we leave alone keeps even a second start.
        if !self.has_started || !self.splice.is_later_round {
            out.push(event.edited(&edits));
        }
        self.has_started = true;
        out.append(&mut as_blocks);
        Ok(())
    }

    /// Sends what was kept back of the latest block, in case no event of its own ends it.
    fn end_block(&mut self, out: &mut Vec<StreamEvent>) {
        if let Some(block) = self.round.blocks.last_mut()
            && let Some(index) = block.client_index
        {
            let rest = self.splice.rest_of(&mut block.text);
            self.splice.was_filtered |= block.text.hides_any();
            self.round.unopened.extend(rest.map(|rest| text_delta(index, &rest)));
        }
        self.release_unopened(out);
    }

    fn open_block(&mut self, data: Json<'_>, out: &mut Vec<StreamEvent>) -> Result<(), Malformed> {
        if self.round.blocks.len() == MAX_PARTS {
            return Err(TOO_MANY_PARTS);
        }
        self.end_block(out);
        let block = data.get("content_block");
        let kind = kind_of(block, &self.splice.setup);
        let client_index = (kind != Kind::OurCall).then_some(self.blocks_sent);
        self.blocks_sent += usize::from(client_index.is_some());
        self.splice.size += block.span().len();
        self.splice.was_filtered |= kind == Kind::OurCall;
        self.round.awaits_program |= is_for_program(block);
        self.round.blocks.push(Assembly::new(data, kind, client_index));
        Ok(())
    }

    fn block_event(&mut self, event: StreamEvent, data: Json<'_>, out: &mut Vec<StreamEvent>) {
        let [index, delta, kind] = data.pick(["index", "delta", "type"]);
        let is_spliced = self.splice.is_spliced();
        let round = &mut self.round;
        let Some(block) =
            round.blocks.iter_mut().rfind(|block| block.upstream_index == index.number())
        else {
            return self.pass(event, out);
        };
        self.splice.size += delta.span().len();
        block.absorb(delta);
        let stops = kind.is("content_block_stop") && block.state == BlockState::Open;
        if stops {
            block.state = if data.get("incomplete").is_true() {
                BlockState::Incomplete
            } else {
                BlockState::Stopped
            };
        }
        let Some(client_index) = block.client_index else { return };

        let mut edits = Edits::default();
        if is_spliced {
            edits.replace(index, client_index.to_string());
        }
        let mut last_text = None;
        if block.kind == Kind::Text {
            let piece = delta.or(data.get("content_block")).get("text");
            let changed = block.text.push(piece, &self.splice.setup);
            self.splice.joiner.pass_as(piece, changed.as_deref(), &mut edits);
            if stops {
                last_text = self
                    .splice
                    .rest_of(&mut block.text)
                    .map(|rest| text_delta(client_index, &rest));
            }
            self.splice.was_filtered |= block.text.hides_any();
        }

        let is_blank = block.kind == Kind::Text && block.text.visible.trim_start().is_empty();
        let is_only_ours =
            stops && is_blank && block.text.hides_any() && !round.unopened.is_empty();
        // The next block takes the index of one that the client does not keep.
        if is_only_ours || (stops && block.state == BlockState::Incomplete) {
            self.blocks_sent = self.blocks_sent.saturating_sub(1);
        }
        if is_only_ours {
            block.client_index = None;
            return round.unopened.clear();
        }
        let is_unopened = kind.is("content_block_start") || !round.unopened.is_empty();
        if is_blank && is_unopened && !stops && self.splice.setup.filters_text() {
            self.splice.size += event.size();
            return round.unopened.push(event.edited(&edits));
        }
        self.release_unopened(out);
        self.round.has_relayed = true;
        out.extend(last_text);
        out.push(event.edited(&edits));
    }

    fn release_unopened(&mut self, out: &mut Vec<StreamEvent>) {
        self.round.has_relayed |= !self.round.unopened.is_empty();
        out.append(&mut self.round.unopened);
    }

    fn note_usage(&mut self, usage: Json<'_>) {
        let figures = Object::of(usage).keeping(|_, value| value != "null");
        self.splice.size += usage.span().len();
        self.round.usage = std::mem::take(&mut self.round.usage).with_all(&figures);
    }

    fn note_container(&mut self, container: Json<'_>) {
        if container.is_object() {
            self.container = Object::of(container);
        }
    }

    /// An event that we do not read keeps its place among the others.
    fn pass(&mut self, event: StreamEvent, out: &mut Vec<StreamEvent>) {
        if !self.splice.closing.is_empty() {
            self.splice.keep_for_finish(event);
        } else if !self.round.unopened.is_empty() {
            self.splice.size += event.size();
            self.round.unopened.push(event);
        } else {
            out.push(event);
        }
    }

    /// Makes the last round's `message_delta` that of the whole turn.
    fn close(&self, data: Json<'_>, edits: &mut Edits) {
        let delta = data.get("delta");
        fix_stop_reason(delta.get("stop_reason"), self.round.awaits_client, edits);
        if !self.splice.is_later_round {
            return;
        }
        if !self.container.is_empty() && !delta.get("container").is_set() {
            edits.set(delta, "container", &self.container.json());
        }
        // The client has the first round's opening figures, so the closing ones override them all.
        let uncached = Object::default()
            .with("cache_creation_input_tokens", "0")
            .with("cache_read_input_tokens", "0");
        if let Ok(figures) = Document::parse(uncached.with_all(&self.round.usage).json()) {
            let mut sums = Edits::default();
            self.splice.earlier.add_to(figures.root(), &mut sums);
            edits.set(data, "usage", &sums.apply_to(figures.root()));
        }
    }
}

impl Splicer for MessagesSplicer {
    fn splice(&self) -> &Splice {
        &self.splice
    }

    fn splice_mut(&mut self) -> &mut Splice {
        &mut self.splice
    }

    fn event(&mut self, event: StreamEvent, out: &mut Vec<StreamEvent>) -> Result<Flow, Malformed> {
        let Some(document) = event.document() else {
            self.splice.allow_unreadable(&event, self.splice.was_filtered)?;
            self.pass(event, out);
            return Ok(Flow::More);
        };
        let data = document.root();
        match &*data.get("type").text() {
            "message_start" => self.start(event, data.get("message"), out)?,
            "content_block_start" => {
                self.open_block(data, out)?;
                self.block_event(event, data, out);
            }
            "content_block_delta" | "content_block_stop" => self.block_event(event, data, out),
            "message_delta" => {
                self.end_block(out);
                self.round.opening_reason = None;
                self.round.has_reason |= data.get("delta").get("stop_reason").is_string();
                self.note_usage(data.get("usage"));
                self.note_container(data.get("delta").get("container"));
                self.splice.note_finish(finish_of(data.get("delta").get("stop_reason")));
                self.splice.keep_for_finish(event);
            }
            "message_stop" => {
                self.end_block(out);
                self.splice.keep_for_finish(event);
                self.splice.is_complete = true;
            }
            kind if kind == "error" || event.is_named("error") => {
                self.splice.error = Some(document.bytes().clone());
                self.splice.closing = vec![event];
            }
            _ => self.pass(event, out),
        }
        Ok(if self.splice.is_complete || self.splice.error.is_some() {
            Flow::RoundOver
        } else {
            Flow::More
        })
    }

    fn end_round(&mut self, is_clean: bool, _: &mut Vec<StreamEvent>) -> (Reply, Ending) {
        let round = &mut self.round;
        let mut reply = Reply {
            container: self.container.get("id").and_then(|id| serde_json::from_str(id).ok()),
            awaits_program: round.awaits_program,
            ..Reply::default()
        };
        if let Ok(figures) = Document::parse(round.usage.json()) {
            self.splice.note_usage(read_usage(figures.root()), figures.root());
            reply.usage_apart = usage_apart(figures.root());
        }
        for block in round.blocks.iter_mut().filter(|block| block.state != BlockState::Incomplete) {
            reply.parts.extend(block.to_part(&self.splice.setup));
            reply.parts.extend(block.text.take_calls());
        }
        reply.finish = finish_given(&reply, self.splice.finish);
        round.awaits_client = reply.has(Kind::Call) || awaits_unknown_answer(&reply);
        // The SDKs need no `message_stop`.
        self.splice.is_complete |= is_clean && round.has_reason;
        let has_binding = round.blocks.iter().any(|block| {
            block.client_index.is_some()
                && block.kind != Kind::Text
                && !block.is_unsigned_thinking()
        });
        self.splice
            .end_round(reply, Relayed::of(round.has_relayed && has_binding, round.has_relayed))
    }

    fn say(&mut self, text: &str, out: &mut Vec<StreamEvent>) {
        let index = self.blocks_sent;
        let block = Object::default().with("content_block", Messages.text_part(""));
        out.push(block_event("content_block_start", index, &block));
        out.push(text_delta(index, text));
        out.push(block_event("content_block_stop", index, &Object::default()));
        self.blocks_sent += 1;
    }

    fn next_round(&mut self, out: &mut Vec<StreamEvent>) {
        // A round that failed may leave a block open, or one that the client never got.
        if self.splice.error.is_some()
            && self.round.unopened.is_empty()
            && let Some(Assembly { client_index: Some(index), state: BlockState::Open, .. }) =
                self.round.blocks.last()
        {
            out.push(block_event("content_block_stop", *index, &Object::default()));
        }
        self.blocks_sent -= usize::from(!self.round.unopened.is_empty()).min(self.blocks_sent);
        self.splice.next_round(&USAGE.summed());
        self.round = MessagesRound::default();
    }

    fn finish(&mut self, out: &mut Vec<StreamEvent>) {
        self.release_unopened(out);
        if self.splice.is_spliced()
            && let Some(reason) = self.round.opening_reason.take()
        {
            let delta = Object::default().with("stop_reason", reason).json();
            let data = Object::default().with_text("type", "message_delta").with("delta", delta);
            self.splice.closing.insert(
                0,
                StreamEvent::new(
                    Some("message_delta"),
                    data.with("usage", self.round.usage.json()).json(),
                ),
            );
        }
        for event in std::mem::take(&mut self.splice.closing) {
            let mut edits = Edits::default();
            if self.splice.is_spliced()
                && let Some(document) = event.document()
                && document.root().get("type").is("message_delta")
            {
                self.close(document.root(), &mut edits);
            }
            out.push(event.edited(&edits));
        }
    }

    fn fail(&mut self, failure: &Failure, out: &mut Vec<StreamEvent>) {
        out.push(StreamEvent::new(Some("error"), Messages.error_body(failure)));
    }

    fn keep_alive(&mut self, out: &mut Vec<StreamEvent>) {
        if self.splice.is_spliced() || !self.round.unopened.is_empty() {
            out.push(StreamEvent::new(Some("ping"), r#"{"type":"ping"}"#.into()));
        }
    }
}

fn text_delta(index: usize, text: &str) -> StreamEvent {
    let delta = Object::default().with_text("type", "text_delta").with_text("text", text);
    block_event("content_block_delta", index, &Object::default().with("delta", delta.json()))
}

fn block_event(kind: &'static str, index: usize, fields: &Object) -> StreamEvent {
    let head = Object::default().with_text("type", kind).with("index", index.to_string());
    StreamEvent::new(Some(kind), head.with_all(fields).json())
}
