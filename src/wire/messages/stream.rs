//! Splices streamed rounds into one message: one start, dense block indices, one delta, one stop.

use super::{Messages, USAGE, fix_stop_reason, kind_of, part, usage};
use crate::wire::{
    Dialect, Document, Edits, Ending, Event, Failure, Flow, Json, Kind, Malformed, Object, Part, Reply,
    Setup, Splicer, Usage, json,
    splice::{Joiner, MAX_PARTS, TOO_MANY_PARTS, pass_unreadable},
};

#[derive(Default)]
pub(super) struct Stream {
    setup: Setup,
    is_later_round: bool,
    blocks_sent: usize,
    joiner: Joiner,
    earlier: Usage,
    round: Round,
}

#[derive(Default)]
struct Round {
    blocks: Vec<Assembly>,
    /// The opening figures, with those of `message_delta` over them.
    usage: Object,
    /// From `message_delta` on.
    finish_events: Vec<Event>,
    ending: Option<Ending>,
    stopped_early: bool,
    size: usize,
}

/// A content block being put together from its deltas.
struct Assembly {
    upstream_index: Option<u64>,
    /// `None` for our call.
    client_index: Option<usize>,
    kind: Kind,
    start: Object,
    /// Fields that arrive a little at a time, by name.
    strings: Vec<(String, String)>,
    input: String,
    citations: Vec<String>,
    stopped: bool,
}

impl Stream {
    pub fn new(setup: Setup) -> Self {
        Self { setup, ..Self::default() }
    }

    fn is_spliced(&self) -> bool {
        self.is_later_round || self.round.has(Kind::OurCall)
    }

    fn open_block(&mut self, data: Json<'_>) -> Result<(), Malformed> {
        if self.round.blocks.len() == MAX_PARTS {
            return Err(TOO_MANY_PARTS);
        }
        let block = data.get("content_block");
        let kind = kind_of(block, &self.setup);
        let client_index = (kind != Kind::OurCall).then_some(self.blocks_sent);
        self.blocks_sent += usize::from(client_index.is_some());
        self.round.size += block.span().len();
        let filled = ["text", "thinking"].into_iter().filter(|key| block.get(key).is_string());
        self.round.blocks.push(Assembly {
            upstream_index: data.get("index").number(),
            client_index,
            kind,
            start: Object::of(block),
            strings: filled.map(|key| (key.to_owned(), block.get(key).text().into_owned())).collect(),
            input: String::new(),
            citations: Vec::new(),
            stopped: false,
        });
        Ok(())
    }

    fn block_event(&mut self, event: Event, data: Json<'_>, out: &mut Vec<Event>) {
        let (index, delta) = (data.get("index"), data.get("delta"));
        let Some(block) = self.round.blocks.iter_mut().rfind(|block| block.upstream_index == index.number())
        else {
            return out.push(event);
        };
        self.round.size += delta.span().len();
        block.absorb(delta);
        block.stopped |= data.get("type").is("content_block_stop");
        let Some(client_index) = block.client_index else { return };
        let mut edits = Edits::default();
        if self.is_spliced() {
            edits.replace(index, client_index.to_string());
        }
        self.joiner.pass(delta.or(data.get("content_block")).get("text"), &mut edits);
        out.push(event.edited(&edits));
    }

    fn note_usage(&mut self, usage: Json<'_>) {
        let figures = Object::of(usage).keeping(|_, value| value != "null");
        self.round.size += usage.span().len();
        self.round.usage = std::mem::take(&mut self.round.usage).with_all(&figures);
    }

    /// An event that we do not read keeps its place among the others.
    fn pass(&mut self, event: Event, out: &mut Vec<Event>) {
        if self.round.finish_events.is_empty() { out.push(event) } else { self.keep_for_finish(event) }
    }

    fn keep_for_finish(&mut self, event: Event) {
        self.round.size += event.size();
        self.round.finish_events.push(event);
    }

    /// The client has the first round's opening figures, so the closing ones override them all.
    fn closing_usage(&self) -> Option<String> {
        let mut figures = self.round.usage.clone();
        for key in ["cache_creation_input_tokens", "cache_read_input_tokens"] {
            if figures.get(key).is_none() {
                figures = figures.with(key, "0");
            }
        }
        let (document, mut edits) = (Document::parse(figures.json()).ok()?, Edits::default());
        USAGE.add_earlier(document.root(), self.earlier, &mut edits);
        Some(edits.apply_to(document.root()))
    }
}

impl Round {
    fn has(&self, kind: Kind) -> bool {
        self.blocks.iter().any(|block| block.kind == kind)
    }

    fn usage(&self) -> Usage {
        Document::parse(self.usage.json()).map(|document| usage(document.root())).unwrap_or_default()
    }
}

impl Assembly {
    fn absorb(&mut self, delta: Json<'_>) {
        self.input += &delta.get("partial_json").text();
        if delta.get("citation").is_set() {
            self.citations.push(delta.get("citation").raw().to_owned());
        }
        for key in
            ["text", "thinking", "signature", "content"].into_iter().filter(|key| delta.get(key).is_string())
        {
            match self.strings.iter_mut().find(|(name, _)| name == key) {
                Some((_, text)) => *text += &delta.get(key).text(),
                None => self.strings.push((key.to_owned(), delta.get(key).text().into_owned())),
            }
        }
    }

    fn to_part(&self, setup: &Setup) -> Option<Part> {
        let mut block =
            self.strings.iter().fold(self.start.clone(), |block, (key, text)| block.with_text(key, text));
        if !self.citations.is_empty() {
            block = block.with("citations", json::array(&self.citations));
        }
        // A blank input means the `{}` that the block started with.
        let has_input = !self.input.trim().is_empty();
        if self.kind == Kind::Opaque && has_input && Document::parse(self.input.clone()).is_ok() {
            block = block.with("input", &self.input);
        }
        let mut part = part(Document::parse(block.json()).ok()?.root(), setup);
        if has_input {
            part.text.clone_from(&self.input);
        }
        // Thinking that broke off has no signature, and would be refused in every later request.
        if self.kind == Kind::Opaque && !self.stopped {
            part.text = std::mem::take(&mut part.raw);
        }
        Some(part)
    }
}

impl Splicer for Stream {
    fn event(&mut self, event: Event, out: &mut Vec<Event>) -> Result<Flow, Malformed> {
        let Some(document) = event.document() else {
            pass_unreadable(&event, self.round.has(Kind::OurCall), &self.setup)?;
            self.pass(event, out);
            return Ok(Flow::More);
        };
        let data = document.root();
        match &*data.get("type").text() {
            "message_start" => {
                self.note_usage(data.get("message").get("usage"));
                if !self.is_later_round {
                    out.push(event);
                }
            }
            "content_block_start" => {
                self.open_block(data)?;
                self.block_event(event, data, out);
            }
            "content_block_delta" | "content_block_stop" => self.block_event(event, data, out),
            "message_delta" => {
                self.note_usage(data.get("usage"));
                self.round.stopped_early |= super::is_early(data.get("delta").get("stop_reason"));
                self.keep_for_finish(event);
            }
            "message_stop" => {
                self.keep_for_finish(event);
                self.round.ending = Some(Ending::Complete);
            }
            kind if kind == "error" || event.is_named("error") => {
                self.round.finish_events = vec![event];
                self.round.ending = Some(Ending::Failed);
            }
            _ => self.pass(event, out),
        }
        Ok(if self.round.ending.is_some() { Flow::RoundOver } else { Flow::More })
    }

    fn end_round(&mut self, _: &mut Vec<Event>) -> (Reply, Ending) {
        let parts = self.round.blocks.iter().filter_map(|block| block.to_part(&self.setup)).collect();
        let reply = Reply {
            parts,
            usage: self.round.usage(),
            stopped_early: self.round.stopped_early,
            ..Reply::default()
        };
        (reply, self.round.ending.unwrap_or(Ending::Cut))
    }

    fn say(&mut self, text: &str, out: &mut Vec<Event>) {
        let delta = Object::default().with_text("type", "text_delta").with_text("text", text);
        for (kind, fields) in [
            ("content_block_start", Object::default().with("content_block", Messages.text_part(""))),
            ("content_block_delta", Object::default().with("delta", delta.json())),
            ("content_block_stop", Object::default()),
        ] {
            let head = Object::default().with_text("type", kind).with("index", self.blocks_sent.to_string());
            out.push(Event::new(Some(kind), head.with_all(&fields).json()));
        }
        self.blocks_sent += 1;
    }

    fn next_round(&mut self, _: &mut Vec<Event>) {
        self.earlier += self.round.usage();
        self.round = Round::default();
        self.is_later_round = true;
        self.joiner.next_round();
    }

    fn finish(&mut self, out: &mut Vec<Event>) {
        for event in std::mem::take(&mut self.round.finish_events) {
            let mut edits = Edits::default();
            let document = event.document().filter(|_| self.is_spliced());
            if let Some(data) =
                document.as_ref().map(Document::root).filter(|data| data.get("type").is("message_delta"))
            {
                fix_stop_reason(data.get("delta").get("stop_reason"), self.round.has(Kind::Call), &mut edits);
                if let Some(usage) = self.closing_usage().filter(|_| self.is_later_round) {
                    edits.set(data, "usage", &usage);
                }
            }
            out.push(event.edited(&edits));
        }
    }

    fn fail(&mut self, failure: &Failure, out: &mut Vec<Event>) {
        out.push(Event::new(Some("error"), Messages.error_body(failure)));
    }

    fn keep_alive(&mut self, out: &mut Vec<Event>) {
        if self.is_spliced() {
            out.push(Event::new(Some("ping"), r#"{"type":"ping"}"#.into()));
        }
    }

    fn retained(&self) -> usize {
        self.round.size
    }
}
