//! Splices streamed rounds into one response: one lifecycle, dense output indices and sequence numbers.

mod items;

use bytes::Bytes;

use self::items::OutputItem;
use super::{USAGE, item, output};
use crate::wire::{
    Document, Edits, Ending, Event, Failure, Flow, Json, Malformed, Object, Relayed, Reply, Setup, Splicer,
    json, splice::Splice,
};

#[derive(Default)]
pub(super) struct ResponsesSplicer {
    /// Its envelope is the response as the client first got it.
    splice: Splice,
    next_sequence: u64,
    /// We have sent an event of our own, so the upstream's numbers are taken.
    renumbers: bool,
    /// The client's items by its index; empty until an item is done.
    client_items: Vec<String>,
    round: ResponsesRound,
}

#[derive(Default)]
struct ResponsesRound {
    /// Tracked by index, because Copilot changes an item's id from event to event.
    items: Vec<OutputItem>,
    /// An `error` event, which `response.failed` may follow.
    error_event: Option<Event>,
    terminal: Option<Event>,
}

impl ResponsesSplicer {
    pub fn new(setup: Setup) -> Self {
        Self { splice: Splice::new(setup), ..Self::default() }
    }

    fn is_spliced(&self) -> bool {
        self.splice.is_later_round || self.is_hiding()
    }

    fn is_hiding(&self) -> bool {
        self.splice.was_filtered || self.round.items.iter().any(OutputItem::is_hidden)
    }

    fn lifecycle_event(&mut self, event: Event, data: Json<'_>, out: &mut Vec<Event>) {
        let (response, mut edits) = (data.get("response"), Edits::default());
        if self.splice.response_id.is_empty() {
            self.splice.response_id = response.get("id").text().into_owned();
        }
        if self.is_spliced() && !self.splice.envelope.is_empty() {
            return;
        }
        output::restore_echo(response, &self.splice.setup, &mut edits);
        if self.splice.envelope.is_empty() {
            self.splice.envelope = Object::parse(&edits.apply_to(response));
        }
        self.send(event, data, edits, out);
    }

    fn terminal_event(&mut self, event: Event, response: Json<'_>, has_failed: bool) {
        self.complete_items(response.get("output"));
        if response.get("id").is_string() {
            self.splice.response_id = response.get("id").text().into_owned();
        }
        self.splice.note_usage(USAGE.read(response.get("usage")), response.get("usage"));
        self.splice.finish = output::finish_of(response);
        // The client would get this error after that of an `error` event, so both are held to the same rule.
        let error = response.get("error").bytes();
        if !has_failed {
            self.splice.error = None;
        } else if self.splice.error.is_none() || self.splice.setup.is_our_tool_named_in(error) {
            self.splice.error = Some(Bytes::copy_from_slice(error));
        }
        self.round.terminal = Some(event);
        self.splice.is_complete = true;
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

impl Splicer for ResponsesSplicer {
    fn splice(&self) -> &Splice {
        &self.splice
    }

    fn event(&mut self, event: Event, out: &mut Vec<Event>) -> Result<Flow, Malformed> {
        if event.is_end_marker() {
            // Some gateways end so in place of `response.completed`.
            let items = &self.round.items;
            self.splice.is_complete |= !items.is_empty() && items.iter().all(|item| item.done.is_some());
            self.splice.end_marker = Some(event);
            return Ok(Flow::RoundOver);
        }
        let Some(document) = event.document() else {
            self.splice.allow_unreadable(&event, self.is_hiding())?;
            out.push(event);
            return Ok(Flow::More);
        };
        let data = document.root();
        match &*data.get("type").text() {
            _ if data.get("output_index").is_set() || data.get("item").is_set() => {
                self.item_event(event, data, out)?
            }
            "response.completed" | "response.incomplete" => {
                self.terminal_event(event, data.get("response"), false)
            }
            "response.failed" => self.terminal_event(event, data.get("response"), true),
            _ if data.get("response").is_object() => self.lifecycle_event(event, data, out),
            "response.function_call_arguments.delta" | "response.function_call_arguments.done" => {
                self.item_event(event, data, out)?;
            }
            kind if (kind == "error" || event.is_named("error")) && self.round.error_event.is_none() => {
                self.splice.error = Some(document.bytes().clone());
                self.round.error_event = Some(event);
            }
            _ => self.send(event, data, Edits::default(), out),
        }
        Ok(if self.round.terminal.is_some() { Flow::RoundOver } else { Flow::More })
    }

    /// Items come from `output_item.done`, because the Codex backend's final `output` is empty.
    fn end_round(&mut self, _: bool, _: &mut Vec<Event>) -> (Reply, Ending) {
        let items = json::array(self.round.items.iter().filter_map(|item| item.done.as_ref()));
        let reply = Document::parse(items)
            .map(|items| output::read(items.root().absent(), items.root().items(), &self.splice.setup))
            .unwrap_or_default();
        let relayed = self.round.items.iter().map(OutputItem::relayed).max().unwrap_or(Relayed::Nothing);
        self.splice.end_round(Reply { finish: self.splice.finish, ..reply }, relayed)
    }

    fn say(&mut self, text: &str, out: &mut Vec<Event>) {
        let (item, part) = output::our_message(&self.splice.response_id, self.client_items.len(), text);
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
        if self.splice.error.is_some() {
            self.close_messages(out);
        }
        self.splice.next_round(&USAGE.summed());
        self.round = ResponsesRound::default();
    }

    fn finish(&mut self, out: &mut Vec<Event>) {
        if let Some(error) = self.round.error_event.take()
            && let Some(document) = error.document()
        {
            self.send(error, document.root(), Edits::default(), out);
        }
        let Some(event) = self.round.terminal.take() else {
            return out.extend(self.splice.end_marker.take());
        };
        let Some(document) = event.document() else { return };
        let (response, mut edits) = (document.root().get("response"), Edits::default());
        output::restore_echo(response, &self.splice.setup, &mut edits);
        if self.is_spliced() {
            edits.set(response, "output", &self.output());
            self.splice.earlier.add_to(response.get("usage"), &mut edits);
        }
        self.splice.align(response, &["id", "created_at"], &mut edits);
        self.send(event, document.root(), edits, out);
    }

    /// SDKs raise on a nested `error`, the documented event has its fields at the top, and Codex reads
    /// only `response.failed`.
    fn fail(&mut self, failure: &Failure, out: &mut Vec<Event>) {
        let error = Object::default().with_text("code", &failure.code).with_text("message", &failure.message);
        let nested = error.clone().with_text("type", "server_error").json();
        self.send_new("error", &error.clone().with("param", "null").with("error", nested), out);
        if !self.splice.envelope.is_empty() {
            let response =
                self.splice.envelope.clone().with_text("status", "failed").with("output", self.output());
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
            && !self.splice.envelope.is_empty()
            && self.client_items.iter().all(|item| !item.is_empty())
        {
            let response =
                self.splice.envelope.clone().with_text("status", "in_progress").with("output", self.output());
            self.send_new("response.in_progress", &Object::default().with("response", response.json()), out);
        }
    }
}
