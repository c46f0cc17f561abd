//! Splices streamed rounds into one response: one lifecycle, dense output indices and sequence numbers.

mod items;

use bytes::Bytes;

use self::items::Item;
use super::{USAGE, item, output};
use crate::wire::{
    Document, Edits, Ending, ErrorEvent, Event, Failure, Finish, Flow, Json, Malformed, Object, Relayed,
    Reply, Setup, Splicer, Usage, json, splice::pass_unreadable, text::Joiner, usage::EarlierUsage,
};

#[derive(Default)]
pub(super) struct Stream {
    setup: Setup,
    /// The response as the client first got it.
    opening: Object,
    is_later_round: bool,
    next_sequence: u64,
    /// We have sent an event of our own, so the upstream's numbers are taken.
    renumbers: bool,
    /// The client's items by its index; empty until an item is done.
    client_items: Vec<String>,
    joiner: Joiner,
    earlier: EarlierUsage,
    round: Round,
}

#[derive(Default)]
struct Round {
    /// Tracked by index, because Copilot changes an item's id from event to event.
    items: Vec<Item>,
    response_id: String,
    usage: Usage,
    usage_json: String,
    /// An `error` event, which `response.failed` may follow.
    error_event: Option<Event>,
    terminal: Option<Event>,
    /// One that came with no terminal event before it.
    end_marker: Option<Event>,
    error: Option<Bytes>,
    ending: Option<Ending>,
    finish: Finish,
    /// A message has had a call of ours in its text.
    hides_markup: bool,
    size: usize,
}

impl Stream {
    pub fn new(setup: Setup) -> Self {
        Self { setup, ..Self::default() }
    }

    fn is_spliced(&self) -> bool {
        self.is_later_round || self.round.is_hiding()
    }

    fn lifecycle_event(&mut self, event: Event, data: Json<'_>, out: &mut Vec<Event>) {
        let (response, mut edits) = (data.get("response"), Edits::default());
        if self.round.response_id.is_empty() {
            self.round.response_id = response.get("id").text().into_owned();
        }
        if self.is_spliced() && !self.opening.is_empty() {
            return;
        }
        output::restore_echo(response, &self.setup, &mut edits);
        if self.opening.is_empty() {
            self.opening = Object::parse(&edits.apply_to(response));
        }
        self.send(event, data, edits, out);
    }

    fn terminal_event(&mut self, event: Event, response: Json<'_>, ending: Ending) {
        self.complete_items(response.get("output"));
        if response.get("id").is_string() {
            self.round.response_id = response.get("id").text().into_owned();
        }
        self.round.usage = USAGE.read(response.get("usage"));
        response.get("usage").raw().clone_into(&mut self.round.usage_json);
        self.round.finish = output::finish_of(response);
        // The client would get this error after that of an `error` event, so both are held to the same rule.
        let error = response.get("error").bytes();
        if ending == Ending::Failed && (self.round.error.is_none() || self.setup.is_our_tool_named_in(error))
        {
            self.round.error = Some(Bytes::copy_from_slice(error));
        }
        self.round.terminal = Some(event);
        self.round.ending = Some(ending);
    }

    fn send(&mut self, event: Event, data: Json<'_>, mut edits: Edits, out: &mut Vec<Event>) {
        let sequence = data.get("sequence_number");
        match self.is_spliced() || self.renumbers {
            true => edits.replace(sequence, self.next_sequence.to_string()),
            false => self.next_sequence = sequence.number().unwrap_or(self.next_sequence),
        }
        self.next_sequence = self.next_sequence.saturating_add(1);
        out.push(event.edited(&edits));
    }

    fn send_new(&mut self, kind: &'static str, fields: &Object, out: &mut Vec<Event>) {
        let head =
            Object::default().with_text("type", kind).with("sequence_number", self.next_sequence.to_string());
        self.next_sequence = self.next_sequence.saturating_add(1);
        self.renumbers = true;
        out.push(Event::new(Some(kind), head.with_all(fields).json()));
    }

    fn output(&self) -> String {
        json::array(self.client_items.iter().filter(|item| !item.is_empty()))
    }
}

impl Round {
    fn is_hiding(&self) -> bool {
        self.hides_markup || self.items.iter().any(Item::is_hidden)
    }
}

impl Splicer for Stream {
    fn event(&mut self, event: Event, out: &mut Vec<Event>) -> Result<Flow, Malformed> {
        if event.is_end_marker() {
            // Some gateways end so in place of `response.completed`.
            let items = &self.round.items;
            if !items.is_empty() && items.iter().all(|item| item.done.is_some()) {
                self.round.ending.get_or_insert(Ending::Complete);
            }
            self.round.end_marker = Some(event);
            return Ok(Flow::RoundOver);
        }
        let Some(document) = event.document() else {
            pass_unreadable(&event, self.round.is_hiding(), &self.setup)?;
            out.push(event);
            return Ok(Flow::More);
        };
        let data = document.root();
        match &*data.get("type").text() {
            _ if data.get("output_index").is_set() || data.get("item").is_set() => {
                self.item_event(event, data, out)?
            }
            "response.completed" | "response.incomplete" => {
                self.terminal_event(event, data.get("response"), Ending::Complete)
            }
            "response.failed" => self.terminal_event(event, data.get("response"), Ending::Failed),
            _ if data.get("response").is_object() => self.lifecycle_event(event, data, out),
            "response.function_call_arguments.delta" | "response.function_call_arguments.done" => {
                self.item_event(event, data, out)?;
            }
            kind if (kind == "error" || event.is_named("error")) && self.round.error_event.is_none() => {
                self.round.ending = Some(Ending::Failed);
                self.round.error = Some(document.bytes().clone());
                self.round.error_event = Some(event);
            }
            _ => self.send(event, data, Edits::default(), out),
        }
        Ok(if self.round.terminal.is_some() { Flow::RoundOver } else { Flow::More })
    }

    /// Items come from `output_item.done`, because the Codex backend's final `output` is empty.
    fn end_round(&mut self, _: bool, _: &mut Vec<Event>) -> (Reply, Ending) {
        let items = json::array(self.round.items.iter().filter_map(|item| item.done.as_ref()));
        let mut reply = Document::parse(items)
            .map(|items| output::read(items.root().absent(), items.root().items(), &self.setup))
            .unwrap_or_default();
        reply.usage = self.round.usage;
        reply.finish = self.round.finish;
        reply.was_filtered = self.round.hides_markup;
        reply.response_id = self.response_id().map(str::to_owned);
        (reply, self.round.ending.unwrap_or(Ending::Cut))
    }

    fn error(&self) -> Option<ErrorEvent> {
        let relayed = self.round.items.iter().map(Item::relayed).max().unwrap_or(Relayed::Nothing);
        let body = self.round.error.clone().filter(|_| self.round.ending == Some(Ending::Failed))?;
        Some(ErrorEvent { body, relayed })
    }

    fn response_id(&self) -> Option<&str> {
        Some(self.round.response_id.as_str()).filter(|id| !id.is_empty())
    }

    fn say(&mut self, text: &str, out: &mut Vec<Event>) {
        let (item, part) = output::our_message(&self.round.response_id, self.client_items.len(), text);
        let at = Object::default().with("output_index", self.client_items.len().to_string());
        let within = at.clone().with("item_id", item.get("id").unwrap_or("null")).with("content_index", "0");
        let opened = item.clone().with_text("status", "in_progress").with("content", "[]");
        for (kind, fields) in [
            ("response.output_item.added", at.with("item", opened.json())),
            (
                "response.content_part.added",
                within.clone().with("part", part.clone().with_text("text", "").json()),
            ),
            ("response.output_text.delta", within.with_text("delta", text).with("logprobs", "[]")),
        ] {
            self.send_new(kind, &fields, out);
        }
        self.close_message(self.client_items.len(), &item, &part, out);
        self.client_items.push(item.json());
    }

    fn next_round(&mut self, out: &mut Vec<Event>) {
        if self.round.ending == Some(Ending::Failed) {
            self.close_messages(out);
        }
        self.earlier.absorb(&self.round.usage_json, &USAGE);
        self.round = Round::default();
        self.is_later_round = true;
        self.joiner.next_round();
    }

    fn finish(&mut self, out: &mut Vec<Event>) {
        if let Some(error) = self.round.error_event.take()
            && let Some(document) = error.document()
        {
            self.send(error, document.root(), Edits::default(), out);
        }
        let Some(event) = self.round.terminal.take() else { return out.extend(self.round.end_marker.take()) };
        let Some(document) = event.document() else { return };
        let (response, mut edits) = (document.root().get("response"), Edits::default());
        output::restore_echo(response, &self.setup, &mut edits);
        if self.is_spliced() {
            edits.set(response, "output", &self.output());
            self.earlier.add_to(response.get("usage"), &mut edits);
        }
        for key in ["id", "created_at"].into_iter().filter(|_| self.is_later_round) {
            if let Some(first) = self.opening.get(key) {
                edits.replace(response.get(key), first);
            }
        }
        self.send(event, document.root(), edits, out);
    }

    /// SDKs raise on a nested `error`, the documented event has its fields at the top, and Codex reads
    /// only `response.failed`.
    fn fail(&mut self, failure: &Failure, out: &mut Vec<Event>) {
        let error = Object::default().with_text("code", &failure.code).with_text("message", &failure.message);
        let nested = error.clone().with_text("type", "server_error").json();
        self.send_new("error", &error.clone().with("param", "null").with("error", nested), out);
        if !self.opening.is_empty() {
            let response = self.opening.clone().with_text("status", "failed").with("output", self.output());
            self.send_new(
                "response.failed",
                &Object::default().with("response", response.with("error", error.json()).json()),
                out,
            );
        }
    }

    /// Clients may take the event's response for their snapshot, so it waits until no item of theirs is open.
    fn keep_alive(&mut self, out: &mut Vec<Event>) {
        if self.is_spliced()
            && !self.opening.is_empty()
            && self.client_items.iter().all(|item| !item.is_empty())
        {
            let response =
                self.opening.clone().with_text("status", "in_progress").with("output", self.output());
            self.send_new("response.in_progress", &Object::default().with("response", response.json()), out);
        }
    }

    fn retained(&self) -> usize {
        self.round.size
    }
}
