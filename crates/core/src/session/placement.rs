//! Finds where stored turns are in a request.

use std::{
    cell::LazyCell,
    collections::{HashMap, HashSet},
    ops::{Range, RangeInclusive},
    sync::Arc,
};

use super::{
    ClientReply, Clue, Evidence, Mark, TurnRecord,
    client_reply::{id_marks, random_call_ids},
};
use crate::wire::Role;

/// Where a turn is in a request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Placement {
    /// The entry that ended its request.
    pub tail: Option<usize>,
    /// The last entry of its reply.
    pub reply: Option<usize>,
    /// How many entries before that are part of the reply too: items of unknown types, and what they cut off.
    lead: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Unfinished,
    Shape,
    Exact,
}

impl Placement {
    pub fn reply_entries(self) -> Option<RangeInclusive<usize>> {
        self.reply.map(|last| last - self.lead..=last)
    }

    pub fn end(self) -> Option<usize> {
        self.reply.or(self.tail)
    }
}

impl Evidence<'_> {
    /// Places `branch`, which runs from a turn back through its ancestors. `tip` is where the first one's reply is.
    pub fn place_branch(&self, branch: &[Arc<TurnRecord>], tip: Option<usize>) -> Vec<Placement> {
        let entries = &self.request.entries;
        let by_id = LazyCell::new(|| {
            self.index_replies(|at| [self.id_marks(at), self.flattened_id_marks(at)].concat())
        });
        let by_content = LazyCell::new(|| self.index_replies(|at| vec![self.content_mark(at)]));
        let mut contents: Option<HashSet<Mark>> = None;
        let mut claimed = vec![false; entries.len()];
        let mut end = tip.map_or(entries.len(), |at| at + 1);
        // Where the request ends that has asked for the rest of the next turn's reply.
        let mut resumed_at = self.request.resume_token.and(self.request.tail());
        let mut place = |turn: &Arc<TurnRecord>| {
            if turn.course.api != self.request.api {
                return Placement::default();
            }
            let is_resumption = turn.course.recognised_by == Clue::Link;
            if let Some(tail) = resumed_at.take().filter(|_| turn.reply.is_resumable) {
                resumed_at = is_resumption.then_some(tail);
                end = end.min(tail);
                return Placement { tail: Some(tail), ..Placement::default() };
            }
            let previous = (0..end).rev().find(|at| entries[*at].role == Role::Assistant);
            // Clients drop and move messages. Away from its place, only an exact likeness counts.
            let elsewhere = || {
                let same_id = turn.reply.ids.iter().find_map(|id| by_id.get(id)?.last());
                let same_content = || {
                    let sent = turn.reply.content?.exact;
                    by_content.get(&sent)?.iter().rfind(|at| **at < end)
                };
                same_id.or_else(same_content).copied()
            };
            // Beyond a cut, calls of the same names may be exactly those of an older turn.
            let mut is_anothers = |at: usize| {
                let exact = |turn: &Arc<TurnRecord>| Some(turn.reply.content?.exact);
                let contents =
                    contents.get_or_insert_with(|| branch.iter().filter_map(exact).collect());
                contents.contains(&self.content_mark(at))
            };
            let adjacent = previous.filter(|at| {
                self.fit(turn, *at).is_some_and(|fit| fit == Fit::Exact || !is_anothers(*at))
            });
            let reply = if turn.reply.unfinished { adjacent } else { adjacent.or_else(elsewhere) };
            let placement = match reply.filter(|at| !claimed[*at]) {
                Some(at) => self.around_reply(turn, at),
                None => {
                    let start = previous.map_or(0, |at| self.gap_before(at).start);
                    self.place_unfinished(turn, start..end).unwrap_or_default()
                }
            };
            if let Some(reply) = placement.reply_entries() {
                if claimed[reply.clone()].contains(&true) {
                    return Placement::default();
                }
                end = end.min(*reply.start());
                claimed[reply].fill(true);
            }
            end = end.min(placement.tail.unwrap_or(end));
            resumed_at = placement.tail.filter(|_| is_resumption);
            placement
        };
        branch.iter().map(&mut place).collect()
    }

    /// Where the calls of `turn` begin, if its reply is at `reply`. Some clients make a reply of each call.
    pub fn first_piece(&self, turn: &TurnRecord, reply: usize) -> usize {
        let ids = turn.id_marks();
        let others = ids.len().saturating_sub(1);
        let earlier = self.request.entries[..reply].iter().enumerate().rev();
        let pieces = earlier.filter(|(_, entry)| entry.role == Role::Assistant).take(others);
        let pieces = pieces.take_while(|(_, entry)| {
            random_call_ids(entry).next().is_some_and(|id| ids.contains(&self.marker.id(&id)))
        });
        pieces.last().map_or(reply, |(at, _)| at)
    }

    /// The marks of all its calls that have random ids. Some clients make one reply of several turns' calls.
    pub fn call_marks(&self) -> HashSet<Mark> {
        let ids = self.request.replies().flat_map(|(_, reply)| random_call_ids(reply));
        ids.map(|id| self.marker.id(&id)).collect()
    }

    /// The user's messages between the entry at `at` and the reply before it, newest first, each with the mark of a
    /// request that it ends. Each begins an element of the history.
    pub fn users_messages_before(&self, at: usize) -> Vec<(usize, Mark)> {
        let entries = &self.request.entries;
        let is_own_message = |at: &usize| {
            let shares_element =
                *at > 0 && entries[at - 1].last_element.span() == entries[*at].last_element.span();
            entries[*at].role == Role::User && !shares_element
        };
        let messages = self.gap_before(at).rev().filter(is_own_message);
        messages.map(|at| (at, self.tail_mark(&entries[at]))).collect()
    }

    /// Where this request ends that of `turn` again, if `turn` failed and is being retried.
    pub fn end_of_retried(&self, turn: &TurnRecord) -> Option<usize> {
        let sent = 0..turn.request.outline.entries.min(self.request.entries.len());
        turn.reply.unfinished.then(|| self.find_tail(turn, sent))?
    }

    /// Whether anything after the entry at `at` could belong to a later turn.
    pub fn may_hold_turn_after(&self, at: usize) -> bool {
        let rest = self.request.entries[at + 1..].iter().filter(|entry| entry.role != Role::System);
        rest.skip(1).any(|entry| entry.role != Role::Result)
            || self.request.entries.get(at + 1).is_some_and(|entry| entry.role == Role::Assistant)
    }

    /// The one of `children` that the request goes on with after the entry at `at`, and where it ends.
    pub fn next_turn(
        &self,
        children: &[Arc<TurnRecord>],
        at: usize,
    ) -> Option<(Arc<TurnRecord>, Placement)> {
        let entries = &self.request.entries;
        let next_reply = (at + 1..entries.len()).find(|at| entries[*at].role == Role::Assistant);
        let fitting = |turn: &TurnRecord| {
            let reply =
                next_reply.map(|first| first + usize::from(self.is_split_at(turn, first + 1)))?;
            Some((reply, self.fit(turn, reply)?))
        };
        let place = |turn: &TurnRecord| match fitting(turn) {
            Some((reply, fit)) => Some((
                fit,
                Placement {
                    tail: self.find_tail(turn, at + 1..reply),
                    reply: Some(reply),
                    lead: 0,
                },
            )),
            None => Some((
                Fit::Unfinished,
                self.place_unfinished(turn, at + 1..next_reply.unwrap_or(entries.len()))?,
            )),
        };
        let placed = children
            .iter()
            .filter_map(|turn| place(turn).map(|(fit, placement)| (fit, placement, turn)));
        let best =
            placed.max_by_key(|(fit, placement, turn)| (*fit, placement.tail.is_some(), turn.id));
        best.map(|(_, placement, turn)| (turn.clone(), placement))
    }

    /// The place of a turn of whose reply the entry at `at` is part.
    fn around_reply(&self, turn: &TurnRecord, at: usize) -> Placement {
        let entries = &self.request.entries;
        // Two of the model's entries side by side are two replies.
        let joins = |inner: usize, outer: usize| match entries.get(outer) {
            Some(entry) if entry.role == Role::Assistant => entries[inner].role != Role::Assistant,
            Some(_) => self.is_item_of(turn, outer),
            None => false,
        };
        let mut first = at - usize::from(self.is_split_at(turn, at));
        while first > 0 && joins(first, first - 1) {
            first -= 1;
        }
        let mut last = at;
        while joins(last, last + 1) {
            last += 1;
        }
        Placement {
            tail: self.find_tail(turn, self.gap_before(first)),
            reply: Some(last),
            lead: last - first,
        }
    }

    /// Whether the entry at `at` has this turn's calls, and the one before it its text.
    fn is_split_at(&self, turn: &TurnRecord, at: usize) -> bool {
        let sent =
            turn.reply.content.map(|it| it.exact).or(turn.reply.likeness.map(|it| it.content));
        let rejoined = ClientReply::rejoined(&self.request.entries, at);
        rejoined.is_some_and(|reply| Some(reply.content_mark(self.marker)) == sent)
    }

    /// Whether the entry at `at`, which its role does not give to the model, is an item of this turn's reply.
    fn is_item_of(&self, turn: &TurnRecord, at: usize) -> bool {
        let items = &turn.reply.items;
        !items.is_empty()
            && self.item_mark(&self.request.entries[at]).is_some_and(|mark| items.contains(&mark))
    }

    fn fit(&self, turn: &TurnRecord, at: usize) -> Option<Fit> {
        let entry = &self.request.entries[at];
        let is_sent = |mark: Mark| turn.reply.ids.contains(&mark);
        if !turn.reply.ids.is_empty()
            && (id_marks(entry, self.marker).any(is_sent)
                || self.flattened_id_marks(at).into_iter().any(is_sent)
                || self.compaction_mark(at).is_some_and(is_sent))
        {
            return Some(Fit::Exact);
        }
        if self.has_rewritten_ids_of(turn, at) {
            return Some(Fit::Shape);
        }
        let sent = turn.reply.content?;
        if sent.exact == self.content_mark(at) {
            return Some(Fit::Exact);
        }
        let reply = ClientReply::in_entry(entry);
        (sent.shape == reply.shape(self.marker) || reply.extends(sent, self.marker))
            .then_some(Fit::Shape)
    }

    /// A turn whose reply was cut short or empty is known by its request, which this one must go beyond:
    /// the same request again is a retry. Whatever reply follows is what the client kept of it.
    fn place_unfinished(&self, turn: &TurnRecord, within: Range<usize>) -> Option<Placement> {
        let end = within.end.min(self.request.tail()?);
        let tail = Some(turn)
            .filter(|turn| turn.reply.unfinished)
            .and_then(|turn| self.find_tail(turn, within.start..end))?;
        let entries = &self.request.entries;
        let next = (tail + 1..entries.len()).find(|at| entries[*at].role != Role::System)?;
        if entries[next].role == Role::Assistant || self.is_item_of(turn, next) {
            return Some(Placement { tail: Some(tail), ..self.around_reply(turn, next) });
        }
        // Nothing can be put between two blocks of one message.
        (entries[tail].last_element.span() != entries[next].last_element.span())
            .then_some(Placement { tail: Some(tail), ..Placement::default() })
    }

    fn find_tail(&self, turn: &TurnRecord, within: Range<usize>) -> Option<usize> {
        let entries = &self.request.entries;
        let spoken =
            within.rev().filter(|at| !matches!(entries[*at].role, Role::System | Role::Assistant));
        spoken.take(16).find(|at| self.tail_mark(&entries[*at]) == turn.request.outline.tail)
    }

    /// The entries between the reply at `at` and the one before it.
    fn gap_before(&self, at: usize) -> Range<usize> {
        let previous =
            self.request.entries[..at].iter().rposition(|entry| entry.role == Role::Assistant);
        previous.map_or(0, |previous| previous + 1)..at
    }

    /// The positions of the replies that have each mark.
    fn index_replies(&self, marks_of: impl Fn(usize) -> Vec<Mark>) -> HashMap<Mark, Vec<usize>> {
        let mut index: HashMap<_, Vec<_>> = HashMap::new();
        for (at, _) in self.request.replies() {
            for mark in marks_of(at) {
                index.entry(mark).or_default().push(at);
            }
        }
        index
    }
}
