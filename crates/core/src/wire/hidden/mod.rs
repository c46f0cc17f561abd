//! What a turn kept from the client, and how it is put back into the client's copy of the reply.
//!
//! The client's own text and calls are never stored: they are taken from the request that replays them.

mod client_copy;

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use self::client_copy::ClientCopy;
use super::{
    Block, Dialect, Entry, Kind, Object, Part, Reply, reply::is_reasoning, text::BLANK_LINE,
};
use crate::plan::{tokens, tool};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Hidden {
    pub rounds: Vec<HiddenRound>,
    pub last: LastRound,
}

/// A round that ended in our tool alone, or that the stop guard answered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HiddenRound {
    parts: Vec<Slot>,
    fields: Object,
    pub results: Vec<ToolResult>,
    /// A user message that follows the round.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reminder: Option<String>,
    /// Its text was an echo, which is not replayed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    was_echo: bool,
}

/// The outline of the round that ended the turn.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LastRound {
    parts: Vec<Slot>,
    fields: Object,
    /// One for each of our calls, in order.
    pub results: Vec<ToolResult>,
    /// All its text was ours, so the client may hold an empty message, which some upstreams refuse.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_emptied: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    pub call_id: String,
    pub text: String,
    /// The call was markup in the text, so an upstream that stored the reply has no call to pair this with.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_of_markup: bool,
    /// It answers our tool under its other name.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_other_name: bool,
    /// The id that the model gave the call, if we replay it under another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub models_call_id: Option<String>,
    /// The tool that it answers, if that is not ours.
    #[serde(skip)]
    pub clients_tool: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Slot {
    kind: Kind,
    #[serde(skip_serializing_if = "String::is_empty")]
    raw: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    call_id: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    item_id: String,
    #[serde(skip_serializing_if = "Object::is_empty")]
    extra: Object,
    /// A hidden round's text, which the client's copy begins with.
    #[serde(skip_serializing_if = "String::is_empty")]
    text: String,
}

/// A reply as the model gave it.
pub(super) struct ReplayedReply {
    pub elements: Vec<String>,
    /// Whether our calls of the last round are among them, and so need their results.
    pub has_our_calls: bool,
}

impl Slot {
    fn new(part: &Part, dialect: &dyn Dialect) -> Self {
        let mut slot = Self { kind: part.kind, item_id: part.item_id.clone(), ..Self::default() };
        match part.kind {
            Kind::OurCall => slot.raw = dialect.our_call(part),
            Kind::Call | Kind::Text => {
                (slot.call_id, slot.extra) = (part.call_id.clone(), part.extra.clone())
            }
            Kind::Opaque | Kind::Reference => slot.raw.clone_from(&part.raw),
        }
        slot
    }

    fn is(&self, block: &Block<'_>) -> bool {
        (!self.item_id.is_empty() && block.item_id.text() == self.item_id)
            || (!self.call_id.is_empty() && block.call_id.text() == self.call_id)
    }
}

impl HiddenRound {
    pub fn new(reply: &Reply, results: Vec<ToolResult>, dialect: &dyn Dialect) -> Self {
        let slot = |part: &Part| match part.kind {
            Kind::Text => {
                Slot { raw: part.raw.clone(), text: part.text.clone(), ..Slot::new(part, dialect) }
            }
            _ => Slot::new(part, dialect),
        };
        Self {
            parts: reply.parts.iter().map(slot).collect(),
            fields: reply.fields.clone(),
            was_echo: reply.was_filtered && results.is_empty(),
            results,
            reminder: None,
        }
    }

    /// The round and its results as history elements. Whatever the client holds of it leaves `copy`. `notes` are
    /// the client's messages that our answer would hide, and so follow it again.
    fn elements(
        &self,
        copy: &mut ClientCopy<'_>,
        notes: &[String],
        dialect: &dyn Dialect,
    ) -> Vec<String> {
        let mut parts = Vec::new();
        for slot in &self.parts {
            let marker = copy.remove(slot).map(|block| block.node.get("cache_control"));
            match marker.filter(|marker| marker.is_set()) {
                _ if slot.raw.is_empty() => {}
                Some(marker) => parts.push((
                    slot.kind,
                    Object::parse(&slot.raw).with("cache_control", marker.raw()).json(),
                )),
                None => parts.push((slot.kind, slot.raw.clone())),
            }
        }
        let message = Object::default().with_text("role", "assistant").with_all(&self.fields);
        let mut elements = if is_replayable(&parts) {
            dialect.reply_elements(message, &parts)
        } else {
            Vec::new()
        };
        if elements.is_empty() && self.was_echo {
            // Some chat templates refuse two messages of the user's in a row.
            elements.push(dialect.model_message("…"));
        }
        let answer = self.answer(dialect);
        let notes = if answer.is_empty() { &[] } else { notes };
        elements.extend(answer);
        elements.extend_from_slice(notes);
        elements
    }

    /// The item id and the JSON of each part that the client got.
    pub(super) fn relayed_parts(&self) -> impl Iterator<Item = (&str, &str)> {
        let relayed =
            self.parts.iter().filter(|slot| slot.kind != Kind::OurCall && !slot.raw.is_empty());
        relayed.map(|slot| (&*slot.item_id, &*slot.raw))
    }

    /// How we answer an upstream that has stored the round as the model gave it.
    pub(super) fn stored_answer(&self, dialect: &dyn Dialect) -> Vec<String> {
        if self.reminder.is_some() {
            return self.answer(dialect);
        }
        let (of_markup, of_calls): (Vec<_>, Vec<_>) =
            self.results.iter().partition(|result| result.is_of_markup);
        let mut elements = dialect.result_elements(
            of_calls.iter().map(|result| dialect.tool_result(&result.for_stored_call())).collect(),
        );
        elements.extend(of_markup.iter().map(|result| dialect.user_message(&result.text)));
        elements
    }

    /// The history elements by which we answered the round.
    fn answer(&self, dialect: &dyn Dialect) -> Vec<String> {
        match &self.reminder {
            Some(reminder) => vec![dialect.user_message(reminder)],
            None if self.results.is_empty() => Vec::new(),
            None => dialect.result_elements(
                self.results.iter().map(|result| dialect.tool_result(result)).collect(),
            ),
        }
    }
}

impl LastRound {
    pub fn new(reply: &Reply, results: Vec<ToolResult>, dialect: &dyn Dialect) -> Self {
        let parts = reply.parts.iter().map(|part| Slot::new(part, dialect)).collect();
        let was_emptied =
            reply.was_filtered && reply.of_kind(Kind::Text).all(|part| part.text.is_empty());
        Self { parts, fields: reply.fields.clone(), results, was_emptied }
    }

    /// For each of our calls, how many of the client's came before it.
    pub(super) fn result_positions(&self) -> impl Iterator<Item = usize> {
        let mut clients_calls = 0;
        self.parts.iter().filter_map(move |slot| {
            clients_calls += usize::from(slot.kind == Kind::Call);
            (slot.kind == Kind::OurCall).then_some(clients_calls)
        })
    }

    /// Whether the client still has the calls that came with ours, so that the message can be made whole.
    fn is_mixed_with(&self, copy: &ClientCopy<'_>) -> bool {
        let calls = || self.parts.iter().filter(|slot| slot.kind == Kind::Call);
        let has_as_many =
            || calls().count() == copy.blocks().filter(|block| block.kind == Kind::Call).count();
        let has_each = || {
            let ids = copy.blocks().flat_map(|block| [block.item_id.text(), block.call_id.text()]);
            let ids: HashSet<_> = ids.filter(|id| !id.is_empty()).collect();
            calls().all(|slot| ids.contains(&*slot.item_id) || ids.contains(&*slot.call_id))
        };
        !self.results.is_empty() && calls().next().is_some() && (has_as_many() || has_each())
    }
}

impl Hidden {
    /// Gemini signs only the first of parallel calls, and refuses the others without it.
    pub fn signs_client_calls(&self) -> bool {
        let first_call =
            self.last.parts.iter().find(|slot| matches!(slot.kind, Kind::Call | Kind::OurCall));
        let has_signature = |slot: &Slot| {
            Object::parse(&slot.raw).members().any(|(key, value)| {
                key.to_ascii_lowercase().contains("signature")
                    || (key == "extra_content" && value.contains("signature"))
            })
        };
        first_call.is_some_and(|slot| slot.kind == Kind::OurCall && has_signature(slot))
    }

    pub fn has_reasoning(&self) -> bool {
        let mut slots = self.rounds.iter().flat_map(|round| &round.parts).chain(&self.last.parts);
        slots.any(|slot| slot.kind == Kind::Opaque && is_reasoning(&slot.raw))
    }

    /// Roughly the bytes that it adds to a request.
    pub fn size(&self) -> usize {
        let slots = self.rounds.iter().flat_map(|round| &round.parts).chain(&self.last.parts);
        let fields = self.rounds.iter().map(|round| &round.fields).chain([&self.last.fields]);
        slots.map(|slot| slot.raw.len() + slot.text.len()).sum::<usize>()
            + fields.flat_map(Object::members).map(|(_, value)| value.len()).sum::<usize>()
            + self.results().map(|result| result.text.len()).sum::<usize>()
    }

    /// See [`TurnRecord::warm`](crate::session::TurnRecord::warm).
    pub fn warm(&self) {
        const LINE_BYTES: usize = 64;
        let slots = self.rounds.iter().flat_map(|round| &round.parts).chain(&self.last.parts);
        let texts = slots.map(|slot| &slot.raw).chain(self.results().map(|result| &result.text));
        let bytes = texts.flat_map(|text| text.bytes().step_by(LINE_BYTES));
        std::hint::black_box(bytes.fold(0, |all, byte| all | byte));
    }

    /// Roughly the tokens of our calls, and of what we answered.
    pub fn tokens(&self) -> usize {
        let slots = self.rounds.iter().flat_map(|round| &round.parts).chain(&self.last.parts);
        let calls = slots.filter(|slot| slot.kind == Kind::OurCall).map(|slot| &slot.raw);
        let reminders = self.rounds.iter().filter_map(|round| round.reminder.as_ref());
        let results = self.results().map(|result| &result.text);
        calls.chain(reminders).chain(results).map(|text| tokens::estimate(text)).sum()
    }

    /// Our results, oldest first.
    pub fn results(&self) -> impl DoubleEndedIterator<Item = &ToolResult> {
        self.rounds.iter().flat_map(|round| &round.results).chain(&self.last.results)
    }

    /// Hidden rounds as history elements, where the client holds nothing of them.
    pub(super) fn elements(
        rounds: &[HiddenRound],
        notes: &[String],
        dialect: &dyn Dialect,
    ) -> Vec<String> {
        rounds
            .iter()
            .flat_map(|round| round.elements(&mut ClientCopy::default(), notes, dialect))
            .collect()
    }

    /// Splits the client's copy of a reply back into the rounds that made it.
    pub(super) fn restore(
        &self,
        reply: &[Entry<'_>],
        answered: bool,
        notes: &[String],
        dialect: &dyn Dialect,
    ) -> Option<ReplayedReply> {
        let mut copy = ClientCopy::new(reply, dialect.facts());
        let mixed = answered && self.last.is_mixed_with(&copy);
        if self.rounds.is_empty() && !mixed && !self.last.was_emptied {
            return None;
        }
        // A client that drops reasoning gets it back only where it belongs to a call of ours.
        let with_reasoning =
            mixed || copy.blocks().any(|block| !matches!(block.kind, Kind::Text | Kind::Call));
        let mut elements: Vec<_> = self
            .rounds
            .iter()
            .flat_map(|round| round.elements(&mut copy, notes, dialect))
            .collect();
        if self
            .rounds
            .iter()
            .flat_map(|round| &round.parts)
            .any(|slot| !slot.text.trim().is_empty())
        {
            copy.strip_blank_line();
        }

        let mut parts = Vec::new();
        for slot in &self.last.parts {
            match slot.kind {
                Kind::Text | Kind::Call => {
                    let extra = if with_reasoning { &slot.extra } else { &Object::default() };
                    parts.extend(copy.take(slot).map(|block| block.render(extra)));
                }
                Kind::OurCall if mixed => parts.push((slot.kind, slot.raw.clone())),
                Kind::OurCall => {}
                Kind::Opaque | Kind::Reference => {
                    let was_kept = copy.remove(slot).is_some();
                    if (was_kept || with_reasoning) && !slot.raw.is_empty() {
                        parts.push((slot.kind, slot.raw.clone()));
                    }
                }
            }
        }
        parts.extend(copy.untaken().map(|block| block.render(&Object::default())));

        if is_replayable(&parts) {
            elements
                .extend(dialect.reply_elements(self.last_message(reply.first()?, mixed), &parts));
        }
        (!elements.is_empty()).then_some(ReplayedReply { elements, has_our_calls: mixed })
    }

    /// The client's message with the last round's reasoning in place of that of all the rounds together.
    fn last_message(&self, reply: &Entry<'_>, mixed: bool) -> Object {
        let from_hidden =
            |key: &str| self.rounds.iter().any(|round| round.fields.get(key).is_some());
        let fields =
            self.last.fields.clone().keeping(|key, _| mixed || reply.node.get(key).exists());
        Object::of(reply.node).keeping(|key, _| !from_hidden(key)).with_all(&fields)
    }
}

impl ToolResult {
    pub fn tool_name(&self) -> &str {
        self.clients_tool.as_deref().unwrap_or(tool::name(self.has_other_name))
    }

    /// The result for an upstream that has stored the call as the model made it.
    pub fn for_stored_call(&self) -> Self {
        let mut result = self.clone();
        result.call_id = result.models_call_id.take().unwrap_or(result.call_id);
        result
    }

    pub fn recite(&mut self, recitation: &str) {
        self.text = format!("{}{BLANK_LINE}{recitation}", self.text);
    }
}

/// Neither an empty message nor reasoning with nothing after it may be replayed.
fn is_replayable(parts: &[(Kind, String)]) -> bool {
    parts.iter().any(|(kind, raw)| *kind != Kind::Opaque || !is_reasoning(raw))
}
