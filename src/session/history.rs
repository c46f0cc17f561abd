//! Marks for a reply, and for the history that led to it.
//!
//! A history mark is safe because every turn that needs one records its own. A conversation that looks
//! like another therefore finds both, and a tie starts a new session.

use std::{borrow::Cow, sync::OnceLock};

use serde::{Deserialize, Serialize};

use super::{
    Mark, Marker,
    rewritten_ids::Likeness,
    text::{canonical_arguments, id_like_words, is_random, squash},
};
use crate::wire::{Block, Entry, Kind, Part, Reply, Request, Role};

const MAX_IDS: usize = 8;
const MAX_ADDED_LINES: usize = 4;
/// A shorter signature is a stand-in, which many conversations have.
const SIGNATURE_LETTERS: usize = 96;
const MIN_TEXT_CHARS: usize = 64;

/// A client that keeps only its last few exchanges may come to look like another's beginning. So a turn
/// also records the marks that its history would have if cut to this many replies, or fewer.
const WINDOWS: usize = 3;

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
    /// The tools by which it may have started a sub-agent.
    pub(super) awaits: Vec<Mark>,
    /// The ids and the types of its items that a request would not show to be the model's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) items: Vec<Mark>,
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
#[derive(Clone, Copy)]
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
        let refusal = rounds.last().map(|last| last.refusal.as_str()).filter(|text| !text.is_empty())?;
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
            text: parts(Kind::Text).map(|part| part.text.as_str()).collect::<Vec<_>>().join("\n").into(),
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
        let calls = self.calls.iter().filter(|call| is_random(&call.id, &call.name)).map(|call| &call.id);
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

    pub(super) fn content(&self, marker: &Marker) -> Content {
        let text = squash(&self.text);
        let shape = match self.calls.is_empty() {
            true => marker.mark("text", [&text]),
            false => marker.mark("names", self.calls.iter().map(|call| &*call.name)),
        };
        Content { exact: self.forms(marker, true).replies_only, shape, length: text.len() }
    }

    /// Whether this is the text-only reply `sent`, with something of the client's after it.
    pub(super) fn extends(&self, sent: Content, marker: &Marker) -> bool {
        let is_sent = |start: &[u8]| marker.mark("text", [start]) == sent.shape;
        self.calls.is_empty() && sent.length > 0 && squash(&self.text).get(..sent.length).is_some_and(is_sent)
    }

    /// The mark of a text-only reply that is long enough to be told from a stock answer.
    pub(super) fn text_mark(&self, marker: &Marker) -> Option<Mark> {
        let is_long = self.text.trim().chars().nth(MIN_TEXT_CHARS - 1).is_some();
        (self.calls.is_empty() && is_long).then(|| marker.mark("text", [squash(&self.text)]))
    }

    fn forms(&self, marker: &Marker, ids_count: bool) -> Forms {
        let text = squash(&self.text);
        let calls: Vec<_> =
            self.calls.iter().map(|call| (call, canonical_arguments(&call.arguments))).collect();
        let form = |with_ids: bool, with_arguments: bool| {
            let calls = calls.iter().flat_map(|(call, arguments)| {
                let id = if with_ids && ids_count { call.id.as_bytes() } else { &[] };
                [call.name.as_bytes(), id, if with_arguments { arguments } else { &[] }]
            });
            marker.mark("reply", [&text[..]].into_iter().chain(calls))
        };
        let whole = form(true, true);
        match calls.is_empty() {
            true => Forms::all(whole),
            false => Forms { whole, without_arguments: form(true, false), replies_only: form(false, true) },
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
    entry.calls().filter_map(|call| Some(call.call_id.text()).filter(|id| is_random(id, &call.name.text())))
}

/// The marks of the ids that a reply in a request carries.
pub(super) fn id_marks(entry: &Entry<'_>, marker: &Marker) -> Vec<Mark> {
    let items = item_ids(entry).filter(|id| is_random(id, ""));
    let ids = random_call_ids(entry).take(MAX_IDS).chain(items.take(MAX_IDS)).map(|id| marker.id(&id));
    ids.chain(signature_mark(entry.calls().find_map(Block::signature), marker)).collect()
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
    fn all(mark: Mark) -> Self {
        Self { whole: mark, without_arguments: mark, replies_only: mark }
    }

    pub fn marks(self) -> [Mark; 3] {
        [self.whole, self.without_arguments, self.replies_only]
    }
}

/// Hashes a request's entries, each at most once and only when a random id does not settle the matter.
pub(super) struct HistoryHasher<'r> {
    request: &'r Request<'r>,
    marker: &'r Marker,
    digests: OnceLock<Vec<OnceLock<Forms>>>,
}

impl<'r> HistoryHasher<'r> {
    pub fn new(request: &'r Request<'r>, marker: &'r Marker) -> Self {
        Self { request, marker, digests: OnceLock::new() }
    }

    /// The history up to and including the reply at `at`.
    pub fn through(&self, at: usize) -> Forms {
        self.fold(0, at, self.digest(at))
    }

    /// The same, if that reply may be the second half of one.
    pub fn through_rejoined(&self, at: usize) -> Option<Forms> {
        let reply = ClientReply::rejoined(&self.request.entries, at)?;
        Some(self.fold(0, at - 1, self.forms(&reply)))
    }

    /// The same, with that reply cut short by one line, then by two and so on. smolagents adds lines to a text reply.
    pub fn through_cuts(&self, at: usize) -> Vec<Forms> {
        let reply = ClientReply::in_entry(&self.request.entries[at]);
        let text = if reply.calls.is_empty() { reply.text.trim() } else { "" };
        let cut = |(end, _)| self.forms(&ClientReply { text: text[..end].into(), ..ClientReply::default() });
        text.rmatch_indices('\n').take(MAX_ADDED_LINES).map(|end| self.fold(0, at, cut(end))).collect()
    }

    /// The whole request, followed by `reply`.
    pub fn with_new(&self, reply: &ClientReply<'_>) -> Forms {
        self.fold(0, self.request.entries.len(), self.forms(reply))
    }

    /// The marks that a new reply to this request records.
    pub fn marks_for(&self, reply: &ClientReply<'_>) -> Vec<Mark> {
        let (end, reply) = (self.request.entries.len(), self.forms(reply));
        let full = self.fold(0, end, reply).marks();
        let starts = [end].into_iter().chain(self.request.replies().rev().map(|(at, _)| at)).take(WINDOWS);
        let windows =
            starts.flat_map(|start| self.fold(start, end, reply).marks()).filter(|mark| !full.contains(mark));
        windows.map(|mark| self.window(mark)).chain(full).collect()
    }

    /// The mark of a history that is the tail of a longer one.
    pub fn window(&self, history: Mark) -> Mark {
        self.marker.mark("window", [history.to_bytes()])
    }

    /// Folds the opening messages, `start..end` and `last`. A random id stands for all that came before it.
    fn fold(&self, start: usize, end: usize, last: Forms) -> Forms {
        let entries = &self.request.entries[..end];
        let first_reply = entries.iter().position(|entry| entry.role == Role::Assistant).unwrap_or(end);
        let start = start.max(first_reply);
        let anchor = (start..end).rev().find_map(|at| Some((at, random_call_ids(&entries[at]).next()?)));
        let spoken = |at: &usize| entries[*at].role != Role::System;
        let (mut opening, rest): (Vec<_>, _) = match anchor {
            Some((at, id)) => (vec![Forms::all(self.marker.id(&id))], at + 1..end),
            None => ((0..first_reply).filter(spoken).map(|at| self.digest(at)).collect(), start..end),
        };
        // Without its link, a request that holds only what is new says nothing about its conversation.
        opening.extend(self.request.link.map(|link| Forms::all(self.marker.link(&link.id()))));

        let chain = |form: fn(Forms) -> Mark, all_roles: bool| {
            let rest =
                rest.clone().filter(spoken).filter(|at| all_roles || entries[*at].role == Role::Assistant);
            let digests = opening.iter().copied().chain(rest.map(|at| self.digest(at))).chain([last]);
            self.marker.mark("history", digests.map(|forms| form(forms).to_bytes()))
        };
        Forms {
            whole: chain(|forms| forms.whole, true),
            without_arguments: chain(|forms| forms.without_arguments, true),
            replies_only: chain(|forms| forms.replies_only, false),
        }
    }

    /// Where calls need no ids, clients drop them or make up their own.
    fn forms(&self, reply: &ClientReply<'_>) -> Forms {
        reply.forms(self.marker, self.request.api.facts().needs_call_ids)
    }

    fn digest(&self, at: usize) -> Forms {
        let digests = self.digests.get_or_init(|| vec![OnceLock::new(); self.request.entries.len()]);
        *digests[at].get_or_init(|| match &self.request.entries[at] {
            entry if entry.role == Role::Assistant => self.forms(&ClientReply::in_entry(entry)),
            entry => {
                // Conversations that open with the same words about different images are different.
                let attachments = entry.of_kind(Kind::Opaque).map(|block| attachment(block.node).to_vec());
                Forms::all(self.marker.mark("entry", [squash(&entry.text())].into_iter().chain(attachments)))
            }
        })
    }
}

/// The end of the longest string in a content part, which is its data or its address.
fn attachment(part: crate::wire::Json<'_>) -> [u8; 32] {
    let values = part.members().map(|(_, value)| value);
    let nested = part.members().flat_map(|(_, value)| value.members()).map(|(_, value)| value);
    let longest = values
        .chain(nested)
        .chain([part])
        .filter(|value| value.is_string())
        .max_by_key(|value| value.span().len());
    let text = longest.map(|value| value.text()).unwrap_or_default();
    blake3::hash(&text.as_bytes()[text.len().saturating_sub(4096)..]).into()
}
