//! A round's output items: whose each is, and the index and form in which the client has it.

use super::{Stream, output};
use crate::wire::{
    Edits, Event, Json, Kind, Malformed,
    splice::{BLANK_LINE, MAX_PARTS, TOO_MANY_PARTS},
};

pub(super) struct Item {
    upstream_index: Option<u64>,
    owner: Owner,
    /// Its text follows an earlier round's, and begins with a blank line in every event that repeats it.
    joined: bool,
    pub done: Option<String>,
}

enum Owner {
    /// A call whose name has not come yet, with its events so far.
    Unknown(Vec<Event>),
    Us,
    Client {
        index: usize,
    },
}

impl Item {
    pub fn is_hidden(&self) -> bool {
        !matches!(self.owner, Owner::Client { .. })
    }
}

impl Stream {
    pub(super) fn item_event(
        &mut self,
        event: Event,
        data: Json<'_>,
        out: &mut Vec<Event>,
    ) -> Result<(), Malformed> {
        let (upstream_index, item) = (data.get("output_index").number(), data.get("item"));
        let at = match self.round.items.iter().rposition(|item| item.upstream_index == upstream_index) {
            Some(at) => at,
            None if self.round.items.len() == MAX_PARTS => return Err(TOO_MANY_PARTS),
            None => {
                self.round.items.push(Item {
                    upstream_index,
                    owner: Owner::Unknown(Vec::new()),
                    joined: false,
                    done: None,
                });
                self.round.items.len() - 1
            }
        };
        let is_done = data.get("type").is("response.output_item.done");
        if is_done {
            self.round.size += 2 * event.size();
            self.round.items[at].done = Some(item.raw().to_owned());
        }
        if let Owner::Unknown(waiting) = &mut self.round.items[at].owner {
            let may_be_ours =
                item.get("type").is("function_call") || data.get("type").text().contains("function_call");
            if may_be_ours && item.get("name").is_blank() && !is_done {
                self.round.size += event.size();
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
        self.relay(at, event, data, out);
        Ok(())
    }

    fn owner_of(&mut self, item: Json<'_>) -> Owner {
        if output::kind_of(item, &self.setup) == Kind::OurCall {
            return Owner::Us;
        }
        self.client_items.push(String::new());
        Owner::Client { index: self.client_items.len() - 1 }
    }

    fn relay(&mut self, at: usize, event: Event, data: Json<'_>, out: &mut Vec<Event>) {
        let Owner::Client { index } = self.round.items[at].owner else { return };
        let mut edits = Edits::default();
        if self.is_spliced() {
            edits.replace(data.get("output_index"), index.to_string());
        }
        let is_first_part = data.get("content_index").number().unwrap_or(0) == 0;
        let joined = &mut self.round.items[at].joined;
        match &*data.get("type").text() {
            "response.output_text.delta" if is_first_part => {
                *joined |= self.joiner.pass(data.get("delta"), &mut edits)
            }
            "response.output_text.done" | "response.content_part.done" if is_first_part && *joined => {
                edits.prepend_text(data.get("part").or(data).get("text"), BLANK_LINE);
            }
            "response.output_item.done" => {
                self.note_done(at, data.get("item"));
                edits.replace(data.get("item"), self.client_items[index].as_str());
            }
            _ => {}
        }
        self.send(event, data, edits, out);
    }

    /// Notes the finished form in which the client has one of its items.
    fn note_done(&mut self, at: usize, item: Json<'_>) {
        let Item { owner: Owner::Client { index }, joined, .. } = self.round.items[at] else { return };
        let (text, mut edits) = (output::text_of(item), Edits::default());
        match joined {
            true => edits.prepend_text(text, BLANK_LINE),
            false => _ = self.joiner.pass(text, &mut edits),
        }
        self.client_items[index] = edits.apply_to(item);
    }

    /// Takes from the terminal event's `output` the items that had no events of their own, or no last one.
    pub(super) fn complete_items(&mut self, output: Json<'_>) {
        for (at, item) in output.items().enumerate().take(MAX_PARTS) {
            if at == self.round.items.len() {
                let owner = self.owner_of(item);
                self.round.items.push(Item {
                    upstream_index: Some(at as u64),
                    owner,
                    joined: false,
                    done: None,
                });
            }
            let known = &self.round.items[at];
            // An `output` that leaves items out is no guide to the open ones.
            let is_ours = output::kind_of(item, &self.setup) == Kind::OurCall;
            let fits = match known.owner {
                Owner::Us => is_ours,
                Owner::Client { .. } => !is_ours,
                Owner::Unknown(_) => false,
            };
            if known.done.is_none() && fits {
                self.round.items[at].done = Some(item.raw().to_owned());
                self.note_done(at, item);
            }
        }
    }
}
