//! Marks for the history that led to a reply.
//!
//! A history mark is safe because every turn that needs one records its own. A conversation that looks
//! like another therefore finds both, and a tie starts a new session.

use std::sync::OnceLock;

use super::{
    ClientReply, Mark, Marker,
    client_reply::{Forms, random_call_ids},
    text::squash,
};
use crate::wire::{Kind, Request, Role};

const MAX_ADDED_LINES: usize = 4;

/// A client that keeps only its last few exchanges may come to look like another's beginning. So a turn
/// also records the marks that its history would have if cut to this many replies, or fewer.
const WINDOWS: usize = 3;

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
        let cut = |(end, _)| self.forms(&ClientReply::of_text(&text[..end]));
        text.rmatch_indices('\n')
            .take(MAX_ADDED_LINES)
            .map(|end| self.fold(0, at, cut(end)))
            .collect()
    }

    /// The whole request, followed by `reply`.
    pub fn with_new(&self, reply: &ClientReply<'_>) -> Forms {
        self.fold(0, self.request.entries.len(), self.forms(reply))
    }

    /// The marks that a new reply to this request records.
    pub fn marks_for(&self, reply: &ClientReply<'_>) -> Vec<Mark> {
        let has_calls = !reply.calls.is_empty();
        let (end, reply) = (self.request.entries.len(), self.forms(reply));
        let full = self.fold(0, end, reply).marks();
        let starts =
            [end].into_iter().chain(self.request.replies().rev().map(|(at, _)| at)).take(WINDOWS);
        let windows = starts
            .flat_map(|start| self.fold(start, end, reply).marks())
            .filter(|mark| !full.contains(mark));
        windows
            .map(|mark| self.window(mark))
            .chain(full)
            .chain(self.recent(end, reply, has_calls))
            .collect()
    }

    /// The mark of the last few exchanges up to and including the reply at `at`.
    pub fn recent_through(&self, at: usize) -> Option<Mark> {
        self.recent(at, self.digest(at), self.request.entries[at].calls().next().is_some())
    }

    /// A window of any size has these, even one that has lost the opening messages. Without a call among them they may
    /// be small talk, which says too little of a conversation.
    fn recent(&self, end: usize, last: Forms, has_calls: bool) -> Option<Mark> {
        let entries = &self.request.entries;
        let (start, _) =
            self.request.replies().rev().filter(|(at, _)| *at < end).nth(WINDOWS - 2)?;
        let has_calls = has_calls || (start..end).any(|at| entries[at].calls().next().is_some());
        let spoken = (start..end).filter(|at| entries[*at].role != Role::System);
        let digests = spoken.map(|at| self.digest(at)).chain([last]);
        has_calls.then(|| self.marker.mark("recent", digests.map(|forms| forms.whole.to_bytes())))
    }

    /// The mark of a history that is the tail of a longer one.
    pub fn window(&self, history: Mark) -> Mark {
        self.marker.mark("window", [history.to_bytes()])
    }

    /// Folds the opening messages, `start..end` and `last`. A random id stands for all that came before it.
    fn fold(&self, start: usize, end: usize, last: Forms) -> Forms {
        let entries = &self.request.entries[..end];
        let first_reply =
            entries.iter().position(|entry| entry.role == Role::Assistant).unwrap_or(end);
        let start = start.max(first_reply);
        let anchor =
            (start..end).rev().find_map(|at| Some((at, random_call_ids(&entries[at]).next()?)));
        let spoken = |at: &usize| entries[*at].role != Role::System;
        let (mut opening, rest): (Vec<_>, _) = match anchor {
            Some((at, id)) => (vec![Forms::all(self.marker.id(&id))], at + 1..end),
            None => {
                ((0..first_reply).filter(spoken).map(|at| self.digest(at)).collect(), start..end)
            }
        };
        // Without its link, a request that holds only what is new says nothing about its conversation.
        opening.extend(self.request.link.map(|link| Forms::all(self.marker.link(&link.id()))));

        let chain = |form: fn(Forms) -> Mark, all_roles: bool| {
            let rest = rest
                .clone()
                .filter(spoken)
                .filter(|at| all_roles || entries[*at].role == Role::Assistant);
            let digests =
                opening.iter().copied().chain(rest.map(|at| self.digest(at))).chain([last]);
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
        let digests =
            self.digests.get_or_init(|| vec![OnceLock::new(); self.request.entries.len()]);
        *digests[at].get_or_init(|| match &self.request.entries[at] {
            entry if entry.role == Role::Assistant => self.forms(&ClientReply::in_entry(entry)),
            entry => {
                // Conversations that open with the same words about different images are different.
                let attachments =
                    entry.of_kind(Kind::Opaque).map(|block| attachment(block.node).to_vec());
                Forms::all(
                    self.marker
                        .mark("entry", [squash(&entry.text())].into_iter().chain(attachments)),
                )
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
