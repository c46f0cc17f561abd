//! Splices streamed rounds into one response: one lifecycle, dense output indices and sequence numbers.

use bytes::Bytes;

use super::{USAGE, item, output};
use crate::wire::{
    Document, Edits, Ending, Failure, Flow, Json, Malformed, Object, Relayed, Reply, Setup,
    Splicer, StreamEvent, json,
    splice::{MAX_PARTS, Splice, TOO_MANY_PARTS},
    text::{BLANK_LINE, TextStream, lift, shift_citations},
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
    error_event: Option<StreamEvent>,
    terminal: Option<StreamEvent>,
}

struct OutputItem {
    upstream_index: Option<u64>,
    owner: Recipient,
    /// The text of the content part that is arriving.
    text: TextStream,
    /// Its text follows an earlier round's, and begins with a blank line in every event that repeats it.
    joined: bool,
    /// The finished item, and after it any calls of ours that were taken out of its text.
    done: Option<String>,
    progress: Progress,
}

/// How far the client has got with an item, for a round that fails.
enum Progress {
    /// It is within the first text of the message with this id.
    InText(String),
    /// It is within reasoning that began as this item.
    InReasoning(String),
    /// A message, or reasoning that is not sealed.
    Whole,
    Other,
}

enum Recipient {
    /// A call whose name has not come yet, with its events so far.
    Unknown(Vec<StreamEvent>),
    Us,
    Client {
        index: usize,
    },
}

impl OutputItem {
    fn new(upstream_index: Option<u64>, owner: Recipient) -> Self {
        Self {
            upstream_index,
            owner,
            text: TextStream::default(),
            joined: false,
            done: None,
            progress: Progress::Other,
        }
    }

    fn is_hidden(&self) -> bool {
        !matches!(self.owner, Recipient::Client { .. })
    }

    fn relayed(&self) -> Relayed {
        match self.progress {
            _ if self.is_hidden() => Relayed::Nothing,
            Progress::InText(_) | Progress::InReasoning(_) | Progress::Whole => Relayed::Text,
            Progress::Other => Relayed::Binding,
        }
    }

    fn note_relayed(&mut self, kind: &str, data: Json<'_>) {
        let item = data.get("item");
        let is_reasoning =
            item.get("type").is("reasoning") && item.get("encrypted_content").is_blank();
        self.progress = match kind {
            "response.output_text.delta" if is_first_part(data) => match self.progress {
                Progress::InText(_) => return,
                _ => Progress::InText(data.get("item_id").text().into_owned()),
            },
            "response.output_item.added" if is_reasoning => {
                Progress::InReasoning(item.raw().to_owned())
            }
            "response.output_item.done" if is_reasoning || item.get("type").is("message") => {
                Progress::Whole
            }
            _ if !item.exists() && matches!(self.progress, Progress::InReasoning(_)) => return,
            _ => Progress::Other,
        };
    }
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

    fn lifecycle_event(&mut self, event: StreamEvent, data: Json<'_>, out: &mut Vec<StreamEvent>) {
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

    fn terminal_event(&mut self, event: StreamEvent, response: Json<'_>, has_failed: bool) {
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

    fn send(
        &mut self,
        event: StreamEvent,
        data: Json<'_>,
        mut edits: Edits,
        out: &mut Vec<StreamEvent>,
    ) {
        let sequence = data.get("sequence_number");
        match self.is_spliced() || self.renumbers {
            true => edits.replace(sequence, self.next_sequence.to_string()),
            false => self.next_sequence = sequence.number().unwrap_or(self.next_sequence),
        }
        self.next_sequence = self.next_sequence.saturating_add(1);
        out.push(event.edited(&edits));
    }

    fn send_new(&mut self, kind: &'static str, fields: &Object, out: &mut Vec<StreamEvent>) {
        let head = Object::default()
            .with_text("type", kind)
            .with("sequence_number", self.next_sequence.to_string());
        self.next_sequence = self.next_sequence.saturating_add(1);
        self.renumbers = true;
        out.push(StreamEvent::new(Some(kind), head.with_all(fields).json()));
    }

    fn output(&self) -> String {
        json::array(self.client_items.iter().filter(|item| !item.is_empty()))
    }

    fn item_event(
        &mut self,
        event: StreamEvent,
        data: Json<'_>,
        out: &mut Vec<StreamEvent>,
    ) -> Result<(), Malformed> {
        let upstream_index = data.get("output_index").number();
        let item = data.get("item");
        let at =
            match self.round.items.iter().rposition(|item| item.upstream_index == upstream_index) {
                Some(at) => at,
                None if self.round.items.len() == MAX_PARTS => return Err(TOO_MANY_PARTS),
                None => {
                    self.round
                        .items
                        .push(OutputItem::new(upstream_index, Recipient::Unknown(Vec::new())));
                    self.round.items.len() - 1
                }
            };
        let is_done = data.get("type").is("response.output_item.done");
        if is_done {
            self.splice.size += 2 * event.size();
        }
        if let Recipient::Unknown(waiting) = &mut self.round.items[at].owner {
            let may_be_ours = item.get("type").is("function_call")
                || data.get("type").text().contains("function_call");
            if may_be_ours && item.get("name").is_blank() && !is_done {
                self.splice.size += event.size();
                waiting.push(event);
                return Ok(());
            }
            let waiting = std::mem::take(waiting);
            self.round.items[at].owner = self.owner_of(item);
            for event in waiting {
                if let Some(document) = event.document() {
                    self.relay(at, event, document.root(), out);
                }
            }
        }
        if is_done {
            if let Recipient::Client { index } = self.round.items[at].owner {
                self.end_text(at, index, data, out);
            }
            self.note_done(at, item);
        }
        self.relay(at, event, data, out);
        Ok(())
    }

    fn owner_of(&mut self, item: Json<'_>) -> Recipient {
        if item::is_ours(item, &self.splice.setup) {
            return Recipient::Us;
        }
        self.client_items.push(String::new());
        Recipient::Client { index: self.client_items.len() - 1 }
    }

    fn relay(&mut self, at: usize, event: StreamEvent, data: Json<'_>, out: &mut Vec<StreamEvent>) {
        let Recipient::Client { index } = self.round.items[at].owner else { return };
        let mut edits = Edits::default();
        let is_joined = self.round.items[at].joined && is_first_part(data);
        let kind = data.get("type").text();
        self.round.items[at].note_relayed(&kind, data);
        match &*kind {
            "response.output_text.delta" => self.text_delta(at, data, &mut edits),
            "response.output_text.done" | "response.content_part.done" => {
                self.end_text(at, index, data, out);
                self.repeat_text(at, data, &mut edits);
            }
            "response.output_text.annotation.added" => {
                let offset = if is_joined { BLANK_LINE.len() } else { 0 };
                shift_citations(
                    data.get("annotation"),
                    self.round.items[at].text.cuts(),
                    offset,
                    &mut edits,
                );
            }
            "response.output_item.done" => {
                edits.replace(data.get("item"), self.client_items[index].as_str())
            }
            _ => {}
        }
        if self.is_spliced() {
            edits.replace(data.get("output_index"), index.to_string());
        }
        self.send(event, data, edits, out);
    }

    fn text_delta(&mut self, at: usize, data: Json<'_>, edits: &mut Edits) {
        let item = &mut self.round.items[at];
        let piece = data.get("delta");
        self.splice.size += piece.span().len();
        let changed = item.text.push(piece, &self.splice.setup);
        self.splice.was_filtered |= item.text.hides_any();
        if changed.is_some() {
            edits.replace(data.get("logprobs"), "[]");
        }
        if is_first_part(data) {
            item.joined |= self.splice.joiner.pass_as(piece, changed.as_deref(), edits);
        } else if let Some(changed) = changed {
            edits.replace(piece, json::quote(&changed));
        }
    }

    /// Sends what was kept back in case it was a call. `data` is an event that ends the part or its item.
    fn end_text(&mut self, at: usize, index: usize, data: Json<'_>, out: &mut Vec<StreamEvent>) {
        let item = &mut self.round.items[at];
        let rest = std::mem::take(&mut item.text).end(&self.splice.setup);
        if rest.is_empty() {
            return;
        }
        let delta = if is_first_part(data) { self.splice.joiner.join(&rest) } else { rest.clone() };
        item.joined |= delta.len() > rest.len();
        let place = Object::default()
            .with_text("item_id", &data.get("item_id").or(data.get("item").get("id")).text())
            .with("content_index", data.get("content_index").number().unwrap_or(0).to_string());
        let fields = place
            .with("output_index", index.to_string())
            .with_text("delta", &delta)
            .with("logprobs", "[]");
        self.send_new("response.output_text.delta", &fields, out);
    }

    /// Makes an event that repeats a part's whole text agree with the deltas that the client got.
    fn repeat_text(&mut self, at: usize, data: Json<'_>, edits: &mut Edits) {
        let part = data.get("part").or(data);
        let is_joined = self.round.items[at].joined && is_first_part(data);
        let Some(lifted) = lift(&part.get("text").text(), &self.splice.setup) else {
            if is_joined {
                add_blank_line(part, edits);
            }
            return;
        };
        self.splice.was_filtered = true;
        let blank_line = if is_joined { BLANK_LINE } else { "" };
        let text = format!("{blank_line}{}", lifted.text);
        output::shift_citations_of(part, &lifted.cuts, blank_line.len(), edits);
        edits.replace(part.get("text"), json::quote(&text));
        edits.replace(part.get("logprobs"), "[]");
    }

    /// Notes a finished item, and the form in which the client has it.
    fn note_done(&mut self, at: usize, item: Json<'_>) {
        let mut lifting = Edits::default();
        let is_message = item.get("type").is("message");
        let parts = item.get("content").items().filter(|_| is_message);
        let calls = output::lift_calls(parts, &self.splice.setup, &mut lifting);
        let rest = lifting.apply_to(item);
        self.splice.was_filtered |= !lifting.is_empty();
        self.round.items[at].done = Some(json::join([&rest].into_iter().chain(&calls)));

        let OutputItem { owner: Recipient::Client { index }, joined, .. } = self.round.items[at]
        else {
            return;
        };
        self.client_items[index] = match Document::parse(rest.clone()) {
            Ok(message) if is_message => self.join_message(message.root(), joined),
            _ => rest,
        };
    }

    /// A message that came without deltas gets its blank line only now.
    fn join_message(&mut self, message: Json<'_>, is_joined: bool) -> String {
        let mut edits = Edits::default();
        let text = item::text_of(message);
        if is_joined {
            edits.prepend_text(text, BLANK_LINE);
        }
        if is_joined || self.splice.joiner.pass(text, &mut edits) {
            output::shift_for_blank_line(message.get("content").first(), &mut edits);
        }
        edits.apply_to(message)
    }

    /// Ends each item that a failed round left open. A message has the text that the client has of it.
    fn close_items(&mut self, out: &mut Vec<StreamEvent>) {
        for at in 0..self.round.items.len() {
            if let OutputItem {
                progress: Progress::InReasoning(item),
                owner: Recipient::Client { index },
                ..
            } = &self.round.items[at]
            {
                let done =
                    Object::default().with("output_index", index.to_string()).with("item", item);
                self.client_items[*index].clone_from(item);
                self.send_new("response.output_item.done", &done, out);
            }
            let OutputItem {
                progress: Progress::InText(id),
                owner: Recipient::Client { index },
                text,
                joined,
                ..
            } = &self.round.items[at]
            else {
                continue;
            };
            let (index, text) =
                (*index, format!("{}{}", if *joined { BLANK_LINE } else { "" }, text.visible));
            let (message, part) = output::our_message(&self.splice.response_id, index, &text);
            let message = message.with_text("id", id);
            self.close_message(index, &message, &part, out);
            self.client_items[index] = message.json();
        }
    }

    /// Sends the last events of a `message` whose only content is `part`.
    fn close_message(
        &mut self,
        index: usize,
        message: &Object,
        part: &Object,
        out: &mut Vec<StreamEvent>,
    ) {
        let at = Object::default().with("output_index", index.to_string());
        let within = at
            .clone()
            .with("item_id", message.get("id").unwrap_or("null"))
            .with("content_index", "0");
        let text = part.get("text").unwrap_or("null");
        self.send_new(
            "response.output_text.done",
            &within.clone().with("text", text).with("logprobs", "[]"),
            out,
        );
        self.send_new("response.content_part.done", &within.with("part", part.json()), out);
        self.send_new("response.output_item.done", &at.with("item", message.json()), out);
    }

    /// Takes from the terminal event's `output` the items that had no events of their own, or no last one.
    fn complete_items(&mut self, output: Json<'_>) {
        for (at, item) in output.items().enumerate().take(MAX_PARTS) {
            if at == self.round.items.len() {
                let owner = self.owner_of(item);
                self.round.items.push(OutputItem::new(Some(at as u64), owner));
            }
            let known = &self.round.items[at];
            // An `output` that leaves items out is no guide to the open ones.
            let is_ours = item::is_ours(item, &self.splice.setup);
            let fits = match known.owner {
                Recipient::Us => is_ours,
                Recipient::Client { .. } => !is_ours,
                Recipient::Unknown(_) => false,
            };
            if known.done.is_none() && fits {
                self.note_done(at, item);
            }
        }
    }
}

impl Splicer for ResponsesSplicer {
    fn splice(&self) -> &Splice {
        &self.splice
    }

    fn splice_mut(&mut self) -> &mut Splice {
        &mut self.splice
    }

    fn event(&mut self, event: StreamEvent, out: &mut Vec<StreamEvent>) -> Result<Flow, Malformed> {
        if event.is_end_marker() {
            // Some gateways end so in place of `response.completed`.
            let items = &self.round.items;
            self.splice.is_complete |=
                !items.is_empty() && items.iter().all(|item| item.done.is_some());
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
            kind if (kind == "error" || event.is_named("error"))
                && self.round.error_event.is_none() =>
            {
                self.splice.error = Some(document.bytes().clone());
                self.round.error_event = Some(event);
            }
            _ => self.send(event, data, Edits::default(), out),
        }
        Ok(if self.round.terminal.is_some() { Flow::RoundOver } else { Flow::More })
    }

    /// Items come from `output_item.done`, because the Codex backend's final `output` is empty.
    fn end_round(&mut self, _: bool, _: &mut Vec<StreamEvent>) -> (Reply, Ending) {
        let items = json::array(self.round.items.iter().filter_map(|item| item.done.as_ref()));
        let reply = Document::parse(items)
            .map(|items| {
                output::read(items.root().absent(), items.root().items(), &self.splice.setup)
            })
            .unwrap_or_default();
        let relayed =
            self.round.items.iter().map(OutputItem::relayed).max().unwrap_or(Relayed::Nothing);
        self.splice.end_round(Reply { finish: self.splice.finish, ..reply }, relayed)
    }

    fn say(&mut self, text: &str, out: &mut Vec<StreamEvent>) {
        let (item, part) =
            output::our_message(&self.splice.response_id, self.client_items.len(), text);
        let at = Object::default().with("output_index", self.client_items.len().to_string());
        let within =
            at.clone().with("item_id", item.get("id").unwrap_or("null")).with("content_index", "0");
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

    fn next_round(&mut self, out: &mut Vec<StreamEvent>) {
        if self.splice.error.is_some() {
            self.close_items(out);
        }
        self.splice.next_round(&USAGE.summed());
        self.round = ResponsesRound::default();
    }

    fn finish(&mut self, out: &mut Vec<StreamEvent>) {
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
    fn fail(&mut self, failure: &Failure, out: &mut Vec<StreamEvent>) {
        let error = Object::default()
            .with_text("code", &failure.code)
            .with_text("message", &failure.message);
        let nested = error.clone().with_text("type", "server_error").json();
        self.send_new("error", &error.clone().with("param", "null").with("error", nested), out);
        if !self.splice.envelope.is_empty() {
            let response = self
                .splice
                .envelope
                .clone()
                .with_text("status", "failed")
                .with("output", self.output());
            self.send_new(
                "response.failed",
                &Object::default().with("response", response.with("error", error.json()).json()),
                out,
            );
        }
    }

    /// Clients may take the event's response for their snapshot, so it waits until no item of theirs is open.
    fn keep_alive(&mut self, out: &mut Vec<StreamEvent>) {
        if self.is_spliced()
            && !self.splice.envelope.is_empty()
            && self.client_items.iter().all(|item| !item.is_empty())
        {
            let response = self
                .splice
                .envelope
                .clone()
                .with_text("status", "in_progress")
                .with("output", self.output());
            self.send_new(
                "response.in_progress",
                &Object::default().with("response", response.json()),
                out,
            );
        }
    }
}

/// Only a message's first part gets the blank line between rounds.
fn is_first_part(data: Json<'_>) -> bool {
    data.get("content_index").number().unwrap_or(0) == 0
}

fn add_blank_line(part: Json<'_>, edits: &mut Edits) {
    edits.prepend_text(part.get("text"), BLANK_LINE);
    output::shift_for_blank_line(part, edits);
}
