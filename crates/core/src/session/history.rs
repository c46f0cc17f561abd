//! Marks for the history that led to a reply.
//!
//! A history mark is safe because every turn that needs one records its own. A conversation that looks
//! like another therefore finds both, and a tie starts a new session.

use super::{
    ClientReply, Mark, Marker,
    client_reply::{Forms, random_call_ids},
    digests::Digests,
};
use crate::wire::{Request, Role};

const MAX_ADDED_LINES: usize = 4;

/// A client that keeps only its last few exchanges may come to look like another's beginning. So a turn
/// also records the marks that its history would have if cut to this many replies, or fewer.
const WINDOWS: usize = 3;

/// Hashes only as much of a request's history as no random id stands for.
pub(super) struct HistoryHasher<'r> {
    request: &'r Request<'r>,
    marker: &'r Marker,
    pub digests: Digests<'r>,
}

/// The digests of a history, each with whether it counts where results do not.
struct Chain(Vec<(Forms, bool)>);

impl<'r> HistoryHasher<'r> {
    pub fn new(request: &'r Request<'r>, marker: &'r Marker) -> Self {
        Self { request, marker, digests: Digests::new(request, marker) }
    }

    /// The history up to and including the reply at `at`, as it is.
    pub fn through(&self, at: usize) -> Mark {
        self.chain(0, at).whole(self.digests.of_entry(at), self.marker)
    }

    /// The same as clients rewrite it, and in all its forms if that reply may be the second half of one.
    pub fn through_rewritten(&self, at: usize) -> Vec<Mark> {
        let mut marks =
            self.chain(0, at).rewritten(self.digests.of_entry(at), self.marker).to_vec();
        if let Some(reply) = ClientReply::rejoined(&self.request.entries, at) {
            marks.extend(self.chain(0, at - 1).all(self.digests.of_reply(&reply), self.marker));
        }
        marks
    }

    /// The same as it is, with that reply cut short by one line, then by two and so on. smolagents adds lines to a text reply.
    pub fn through_cuts(&self, at: usize) -> Vec<Mark> {
        let reply = ClientReply::in_entry(&self.request.entries[at]);
        let text = if reply.calls.is_empty() { reply.text.trim() } else { "" };
        let cut = |(end, _)| self.digests.of_reply(&ClientReply::of_text(&text[..end]));
        text.rmatch_indices('\n')
            .take(MAX_ADDED_LINES)
            .map(|end| self.chain(0, at).whole(cut(end), self.marker))
            .collect()
    }

    /// The whole request, followed by `reply`.
    pub fn with_new(&self, reply: &ClientReply<'_>) -> Mark {
        self.chain(0, self.request.entries.len()).whole(self.digests.of_reply(reply), self.marker)
    }

    /// The marks that a new reply to this request records. The first is that of the history as it is.
    pub fn marks_for(&self, reply: &ClientReply<'_>) -> Vec<Mark> {
        let has_calls = !reply.calls.is_empty();
        let (end, reply) = (self.request.entries.len(), self.digests.of_reply(reply));
        let marks_from = |start| self.chain(start, end).all(reply, self.marker);
        let full = marks_from(0);
        let starts =
            [end].into_iter().chain(self.request.replies().rev().map(|(at, _)| at)).take(WINDOWS);
        let windows = starts.flat_map(marks_from).filter(|mark| !full.contains(mark));
        full.into_iter()
            .chain(windows.map(|mark| self.window(mark)))
            .chain(self.recent(end, reply, has_calls))
            .collect()
    }

    /// The mark of the last few exchanges up to and including the reply at `at`.
    pub fn recent_through(&self, at: usize) -> Option<Mark> {
        let has_calls = self.request.entries[at].calls().next().is_some();
        self.recent(at, self.digests.of_entry(at), has_calls)
    }

    /// A window of any size has these, even one that has lost the opening messages. Without a call among them they may
    /// be small talk, which says too little of a conversation.
    fn recent(&self, end: usize, last: Forms, has_calls: bool) -> Option<Mark> {
        let entries = &self.request.entries;
        let (start, _) =
            self.request.replies().rev().filter(|(at, _)| *at < end).nth(WINDOWS - 2)?;
        let has_calls = has_calls || (start..end).any(|at| entries[at].calls().next().is_some());
        let spoken = (start..end).filter(|at| entries[*at].role != Role::System);
        let digests = spoken.map(|at| self.digests.of_entry(at)).chain([last]);
        has_calls.then(|| self.marker.mark("recent", digests.map(|forms| forms.whole.to_bytes())))
    }

    /// The mark of a history that is the tail of a longer one.
    pub fn window(&self, history: Mark) -> Mark {
        self.marker.mark("window", [history.to_bytes()])
    }

    /// The opening messages and `start..end`. A random id stands for all that came before it.
    fn chain(&self, start: usize, end: usize) -> Chain {
        let entries = &self.request.entries[..end];
        let first_reply =
            entries.iter().position(|entry| entry.role == Role::Assistant).unwrap_or(end);
        let start = start.max(first_reply);
        let anchor =
            (start..end).rev().find_map(|at| Some((at, random_call_ids(&entries[at]).next()?)));
        if anchor.is_none() && start == first_reply {
            self.digests.expect_all();
        }
        let spoken = |at: &usize| entries[*at].role != Role::System;
        let (mut opening, rest): (Vec<_>, _) = match anchor {
            Some((at, id)) => (vec![Forms::all(self.marker.id(&id))], at + 1..end),
            None => {
                let opening = (0..first_reply).filter(spoken);
                (opening.map(|at| self.digests.of_entry(at)).collect(), start..end)
            }
        };
        // Without its link, a request that holds only what is new says nothing about its conversation.
        opening.extend(self.request.link.map(|link| Forms::all(self.marker.link(&link.id()))));

        let mut chain = Vec::with_capacity(opening.len() + rest.len());
        chain.extend(opening.into_iter().map(|forms| (forms, true)));
        for at in rest.filter(spoken) {
            chain.push((self.digests.of_entry(at), entries[at].role == Role::Assistant));
        }
        Chain(chain)
    }
}

/// Each method gives marks of this history followed by `reply`.
impl Chain {
    fn whole(&self, reply: Forms, marker: &Marker) -> Mark {
        Self::mark(self.0.iter().map(|(forms, _)| forms.whole), reply.whole, marker)
    }

    fn rewritten(&self, reply: Forms, marker: &Marker) -> [Mark; 2] {
        let without_arguments = self.0.iter().map(|(forms, _)| forms.without_arguments);
        let replies = self.0.iter().filter(|(_, counts)| *counts);
        [
            Self::mark(without_arguments, reply.without_arguments, marker),
            Self::mark(replies.map(|(forms, _)| forms.replies_only), reply.replies_only, marker),
        ]
    }

    fn all(&self, reply: Forms, marker: &Marker) -> [Mark; 3] {
        let [without_arguments, replies_only] = self.rewritten(reply, marker);
        [self.whole(reply, marker), without_arguments, replies_only]
    }

    fn mark(history: impl Iterator<Item = Mark>, reply: Mark, marker: &Marker) -> Mark {
        marker.mark("history", history.chain([reply]).map(Mark::to_bytes))
    }
}
