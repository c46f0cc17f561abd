//! A reply as the client has it, and the marks by which it is found again.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{
    Mark, Marker,
    rewritten_ids::Likeness,
    text::{MIN_RANDOM_LETTERS, canonical_arguments, id_like_words, is_random, squash},
};
use crate::wire::{Block, Entry, Kind, Part, Reply, Role};

const MAX_IDS: usize = 8;
/// A shorter signature is a stand-in, which many conversations have.
const SIGNATURE_LETTERS: usize = 96;
const MIN_TEXT_CHARS: usize = 64;

/// A reply as the client has it, whether it is on its way there or has come back in a request.
#[derive(Default)]
pub struct ClientReply<'a> {
    pub text: Cow<'a, str>,
    pub calls: Vec<Call<'a>>,
    item_ids: Vec<Cow<'a, str>>,
    /// Of its first call that has one, on its way to the client.
    signature: Option<&'a str>,
}

pub struct Call<'a> {
    pub id: Cow<'a, str>,
    pub name: Cow<'a, str>,
    pub arguments: Cow<'a, str>,
}

/// How a turn's reply is found again in a request.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ReplyMarks {
    pub(super) ids: Vec<Mark>,
    /// Set unless a call's id is random.
    pub(super) content: Option<Content>,
    /// Set if one is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) likeness: Option<Likeness>,
    /// The reply was cut short or empty, so the client may not have kept it.
    pub(super) unfinished: bool,
    /// The client can get the rest of it by sending the same request again, with a token.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_resumable: bool,
    /// The tools by which it may have started a sub-agent.
    pub(super) awaits: Vec<Mark>,
    /// The ids and the types of its items that a request would not show to be the model's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) items: Vec<Mark>,
}

impl ReplyMarks {
    pub fn hands_out_work(&self) -> bool {
        !self.awaits.is_empty()
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Content {
    pub exact: Mark,
    /// The names of the calls, or the text if there are none.
    pub shape: Mark,
    /// The length of that text, without whitespace.
    pub length: usize,
}

/// One history as three kinds of client would send it back.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Forms {
    pub whole: Mark,
    /// For clients that rewrite arguments.
    pub without_arguments: Mark,
    /// For clients that shorten old results, or make up ids where the upstream gave none.
    pub replies_only: Mark,
}

impl<'a> ClientReply<'a> {
    pub fn in_entry(entry: &Entry<'a>) -> Self {
        let calls = entry.calls().map(|call| Call {
            id: call.call_id.text(),
            name: call.name.text(),
            arguments: call.arguments(),
        });
        Self {
            text: entry.text(),
            calls: calls.collect(),
            item_ids: item_ids(entry).collect(),
            signature: None,
        }
    }

    pub(super) fn of_text(text: &'a str) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// The one reply that the entry at `at` and the one before it may be: some clients send text and calls apart.
    pub(super) fn rejoined(entries: &[Entry<'a>], at: usize) -> Option<Self> {
        let (said, called) = (entries.get(at.checked_sub(1)?)?, entries.get(at)?);
        let are_replies = said.role == Role::Assistant && called.role == Role::Assistant;
        if !are_replies || said.calls().next().is_some() || called.calls().next().is_none() {
            return None;
        }
        let called = Self::in_entry(called);
        Some(Self { text: said.text() + called.text, ..called })
    }

    /// A refusal as it reads if the client sends it back as text.
    pub(super) fn as_refused(rounds: &'a [Reply]) -> Option<Self> {
        let refusal =
            rounds.last().map(|last| last.refusal.as_str()).filter(|text| !text.is_empty())?;
        let relayed = Self::relayed(rounds);
        Some(Self { text: relayed.text + refusal, ..relayed })
    }

    /// What the client was sent of these rounds.
    pub fn relayed(rounds: &'a [Reply]) -> Self {
        let parts = |kind| rounds.iter().flat_map(move |reply| reply.of_kind(kind));
        let calls = parts(Kind::Call).map(|call| Call {
            id: Cow::from(&call.call_id),
            name: Cow::from(&call.name),
            arguments: Cow::from(&call.text),
        });
        Self {
            text: parts(Kind::Text)
                .map(|part| part.text.as_str())
                .collect::<Vec<_>>()
                .join("\n")
                .into(),
            calls: calls.collect(),
            item_ids: parts(Kind::Text)
                .chain(parts(Kind::Call))
                .map(|part| Cow::from(&part.item_id))
                .collect(),
            signature: parts(Kind::Call).find_map(Part::signature),
        }
    }

    pub(super) fn has_random_call_id(&self) -> bool {
        self.calls.iter().any(|call| is_random(&call.id, &call.name))
    }

    pub(super) fn marks(&self, finished: bool, marker: &Marker) -> ReplyMarks {
        let calls =
            self.calls.iter().filter(|call| is_random(&call.id, &call.name)).map(|call| &call.id);
        let items = self.item_ids.iter().filter(|id| is_random(id, ""));
        let ids = calls.take(MAX_IDS).chain(items.take(2)).map(|id| marker.id(id));
        ReplyMarks {
            ids: ids.chain(signature_mark(self.signature, marker)).collect(),
            content: (!self.has_random_call_id()).then(|| self.content(marker)),
            unfinished: !finished || (self.calls.is_empty() && self.text.trim().is_empty()),
            likeness: if self.has_random_call_id() { Likeness::of(self, marker) } else { None },
            ..ReplyMarks::default()
        }
    }

    fn content(&self, marker: &Marker) -> Content {
        let length = squash(&self.text).len();
        Content { exact: self.content_mark(marker), shape: self.shape(marker), length }
    }

    pub(super) fn shape(&self, marker: &Marker) -> Mark {
        match self.calls.is_empty() {
            true => marker.mark("text", [squash(&self.text)]),
            false => marker.mark("names", self.calls.iter().map(|call| &*call.name)),
        }
    }

    /// Of its text and its calls, without their ids.
    pub(super) fn content_mark(&self, marker: &Marker) -> Mark {
        self.form_maker(marker)(false, true)
    }

    /// Whether this is the text-only reply `sent`, with something of the client's after it.
    pub(super) fn extends(&self, sent: Content, marker: &Marker) -> bool {
        let is_sent = |start: &[u8]| marker.mark("text", [start]) == sent.shape;
        self.calls.is_empty()
            && sent.length > 0
            && squash(&self.text).get(..sent.length).is_some_and(is_sent)
    }

    /// The mark of a text-only reply that is long enough to be told from a stock answer.
    pub(super) fn text_mark(&self, marker: &Marker) -> Option<Mark> {
        let is_long = self.text.trim().chars().nth(MIN_TEXT_CHARS - 1).is_some();
        (self.calls.is_empty() && is_long).then(|| marker.mark("text", [squash(&self.text)]))
    }

    pub(super) fn forms(&self, marker: &Marker, ids_count: bool) -> Forms {
        let form = self.form_maker(marker);
        let whole = form(ids_count, true);
        if self.calls.is_empty() {
            return Forms::all(whole);
        }
        let replies_only = if ids_count { form(false, true) } else { whole };
        Forms { whole, without_arguments: form(ids_count, false), replies_only }
    }

    /// Gives its mark with or without its calls' ids, and with or without their arguments.
    fn form_maker(&self, marker: &Marker) -> impl Fn(bool, bool) -> Mark {
        let text = squash(&self.text);
        let calls: Vec<_> =
            self.calls.iter().map(|call| (call, canonical_arguments(&call.arguments))).collect();
        move |with_ids, with_arguments| {
            let calls = calls.iter().flat_map(|(call, arguments)| {
                let id = if with_ids { call.id.as_bytes() } else { &[] };
                [call.name.as_bytes(), id, if with_arguments { arguments } else { &[] }]
            });
            marker.mark("reply", [&text[..]].into_iter().chain(calls))
        }
    }
}

fn item_ids<'a>(entry: &Entry<'a>) -> impl Iterator<Item = Cow<'a, str>> {
    entry
        .blocks
        .iter()
        .filter(|block| block.kind != Kind::Opaque && block.item_id.is_set())
        .map(|block| block.item_id.text())
}

/// The random ids among the calls of a reply in a request. Reads neither its text nor its arguments.
pub(super) fn random_call_ids<'a>(entry: &Entry<'a>) -> impl Iterator<Item = Cow<'a, str>> {
    entry
        .calls()
        .filter(|call| call.call_id.span().len() > MIN_RANDOM_LETTERS)
        .filter_map(|call| Some(call.call_id.text()).filter(|id| is_random(id, &call.name.text())))
}

/// The marks of the ids that a reply in a request carries.
pub(super) fn id_marks(entry: &Entry<'_>, marker: &Marker) -> impl Iterator<Item = Mark> {
    let items = item_ids(entry).filter(|id| is_random(id, ""));
    let ids =
        random_call_ids(entry).take(MAX_IDS).chain(items.take(MAX_IDS)).map(|id| marker.id(&id));
    let signature = || signature_mark(entry.calls().find_map(Block::signature), marker);
    ids.chain(std::iter::once_with(signature).flatten())
}

/// Gemini gives a call no id, but signs it, and a signature is as good. Clients change its alphabet of base64.
fn signature_mark(signature: Option<&str>, marker: &Marker) -> Option<Mark> {
    let letters = signature?.bytes().filter(u8::is_ascii_alphanumeric);
    let start: Vec<_> = letters.take(SIGNATURE_LETTERS).collect();
    (start.len() == SIGNATURE_LETTERS).then(|| marker.mark("signature", [start]))
}

/// The marks of ids in the text of a reply, for clients that flatten calls into text.
pub(super) fn flattened_id_marks(entry: &Entry<'_>, marker: &Marker) -> Vec<Mark> {
    match entry.calls().next() {
        Some(_) => Vec::new(),
        None => id_like_words(&entry.text()).take(4 * MAX_IDS).map(|id| marker.id(id)).collect(),
    }
}

impl Forms {
    pub fn all(mark: Mark) -> Self {
        Self { whole: mark, without_arguments: mark, replies_only: mark }
    }
}
