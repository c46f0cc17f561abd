//! The marks that a request bears, and the marks that its reply leaves behind.

use super::{
    Mark, Marker, TurnRecord,
    history::{ClientReply, HistoryHasher, ReplyMarks, flattened_id_marks, id_marks, random_call_ids},
    lines,
    record::Outline,
    text::squash,
};
use crate::wire::{Entry, Kind, Object, Reply, Request, Role};

/// A request, as marks. Where a method takes `at`, that is the position of a reply among its entries.
pub struct Evidence<'r> {
    pub request: &'r Request<'r>,
    pub marker: &'r Marker,
    history: HistoryHasher<'r>,
}

impl<'r> Evidence<'r> {
    pub fn new(request: &'r Request<'r>, marker: &'r Marker) -> Self {
        Self { request, marker, history: HistoryHasher::new(request, marker) }
    }

    pub fn has_random_call_id(&self, at: usize) -> bool {
        random_call_ids(&self.request.entries[at]).next().is_some()
    }

    /// Of the random ids of its calls and items.
    pub fn id_marks(&self, at: usize) -> Vec<Mark> {
        id_marks(&self.request.entries[at], self.marker)
    }

    /// Of the words in its text that could be ids, for clients that flatten calls into text.
    pub fn flattened_id_marks(&self, at: usize) -> Vec<Mark> {
        flattened_id_marks(&self.request.entries[at], self.marker)
    }

    /// Of the history through that reply: first as it is, then as clients rewrite it.
    pub fn history_marks(&self, at: usize) -> (Vec<Mark>, Vec<Mark>) {
        let window = |mark| self.history.window(mark);
        let [whole, rewritten @ ..] = self.history.through(at).marks();
        (vec![whole, window(whole)], [rewritten, rewritten.map(window)].concat())
    }

    /// Of the history through that reply without its last line, then without two, and so on.
    pub fn shortened_history_marks(&self, at: usize) -> impl Iterator<Item = Vec<Mark>> {
        let cuts = self.history.through_cuts(at).into_iter();
        cuts.map(|cut| vec![cut.whole, self.history.window(cut.whole)])
    }

    /// Of its text, if that is long and the reply has no call.
    pub fn text_mark(&self, at: usize) -> Option<Mark> {
        ClientReply::in_entry(&self.request.entries[at]).text_mark(self.marker)
    }

    /// How the reply that these rounds made is found again, and the marks that lead to its turn.
    pub fn marks_of_reply(&self, rounds: &[Reply], finished: bool) -> (ReplyMarks, Vec<Mark>) {
        let reply = &ClientReply::relayed(rounds);
        let mut found_by = reply.marks(finished, self.marker);
        if self.request.api.facts().replies_are_items {
            found_by.items = self.marks_of_other_items(rounds);
        }
        let mut marks = found_by.ids.clone();
        if !reply.has_random_call_id() {
            marks.extend(self.history.marks_for(reply));
        }
        marks.extend(reply.text_mark(self.marker));
        marks.extend(lines::quote_marks(reply, self.marker));
        marks.extend(lines::task_marks(reply, self.marker));
        (found_by, marks)
    }

    /// The mark by which a request shows that it merely continues this side request.
    pub fn mark_of_side_reply(&self, reply: &ClientReply<'_>) -> Mark {
        self.history.with_new(reply).whole
    }

    pub fn outline(&self) -> Outline {
        let entries = &self.request.entries;
        let opening = entries.iter().take_while(|entry| entry.role != Role::Assistant);
        Outline {
            tail: self.request.tail().map(|at| self.tail_mark(&entries[at])).unwrap_or_default(),
            entries: entries.len(),
            opening: opening.flat_map(|entry| &entry.blocks).map(|block| block.text.span().len()).sum(),
        }
    }

    /// Whether the request may hold a summary that `parent`'s did not.
    pub fn was_rewritten_since(&self, parent: &TurnRecord) -> bool {
        let now = self.outline();
        self.request.link.is_none()
            && (now.entries <= parent.outline.entries || now.opening != parent.outline.opening)
    }

    /// Whether `turn` asked its client to run a tool that this request lacks.
    pub fn lacks_tool_awaited_by(&self, turn: &TurnRecord) -> bool {
        let tools: Vec<_> =
            self.request.tools.iter().map(|tool| self.marker.mark("tool", [&*tool.name.text()])).collect();
        turn.api == self.request.api && turn.reply.awaits.iter().any(|tool| !tools.contains(tool))
    }

    /// An item is known by its id. Failing that it is known by its type, unless it may be the client's answer.
    pub(super) fn item_mark(&self, entry: &Entry<'_>) -> Option<Mark> {
        match entry.node.get("id") {
            id if id.is_string() => Some(self.marker.id(&id.text())),
            _ if entry.role == Role::Result => None,
            _ => Some(self.marker.mark("type", [entry.node.get("type").raw()])),
        }
    }

    fn marks_of_other_items(&self, rounds: &[Reply]) -> Vec<Mark> {
        let mut marks = Vec::new();
        for part in rounds.iter().flat_map(|reply| reply.of_kind(Kind::Opaque)) {
            if let Some(kind) = Object::parse(&part.raw).get("type").filter(|kind| *kind != "\"reasoning\"") {
                marks.extend([self.marker.id(&part.item_id), self.marker.mark("type", [kind])]);
            }
        }
        marks.sort_unstable();
        marks.dedup();
        marks
    }

    /// A result is known by its call, since clients shorten old results.
    pub(super) fn tail_mark(&self, entry: &Entry<'_>) -> Mark {
        if entry.call_id.is_set() {
            return self.marker.mark("result", [&*entry.call_id.text()]);
        }
        self.marker.mark("tail", [squash(&entry.text())])
    }
}
