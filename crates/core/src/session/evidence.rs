//! The marks that a request bears, and the marks that its reply leaves behind.

use std::sync::OnceLock;

use super::{
    Instructions, Mark, Marked, Marker, TurnRecord,
    client_reply::{ClientReply, ReplyMarks, flattened_id_marks, id_marks, random_call_ids},
    compaction,
    delegation::Delegations,
    history::HistoryHasher,
    lines,
    rewritten_ids::Likeness,
    text::{self, squash},
    turn_record::Outline,
};
use crate::wire::{Entry, Kind, Object, Reply, Request, Role};

const INSTRUCTION_BYTES: usize = 96;

/// A request, as marks. Where a method takes `at`, that is the position of a reply among its entries.
pub struct Evidence<'r> {
    pub request: &'r Request<'r>,
    pub marker: &'r Marker,
    /// Under a name: which client it is from, and which of that client's own sessions, by its headers.
    pub sender: Option<Mark>,
    history: HistoryHasher<'r>,
    result_without_id: OnceLock<Mark>,
}

impl<'r> Evidence<'r> {
    pub fn new(request: &'r Request<'r>, marker: &'r Marker) -> Self {
        let history = HistoryHasher::new(request, marker);
        Self { request, marker, sender: None, history, result_without_id: OnceLock::new() }
    }

    pub fn has_random_call_id(&self, at: usize) -> bool {
        random_call_ids(&self.request.entries[at]).next().is_some()
    }

    /// Of the random ids of its calls and items.
    pub fn id_marks(&self, at: usize) -> Vec<Mark> {
        id_marks(&self.request.entries[at], self.marker).collect()
    }

    /// Of the words in its text that could be ids, for clients that flatten calls into text.
    pub fn flattened_id_marks(&self, at: usize) -> Vec<Mark> {
        flattened_id_marks(&self.request.entries[at], self.marker)
    }

    /// Of the history through that reply, as it is.
    pub fn history_marks(&self, at: usize) -> Vec<Mark> {
        let whole = self.history.through(at);
        vec![whole, self.history.window(whole)]
    }

    /// Of the same, as clients rewrite it.
    pub fn rewritten_history_marks(&self, at: usize) -> Vec<Mark> {
        let rewritten = self.history.through_rewritten(at);
        let windows = rewritten.iter().map(|mark| self.history.window(*mark)).collect();
        [rewritten, windows].concat()
    }

    /// Of that reply and the few before it, whatever came earlier, for clients with a sliding window.
    pub fn recent_history_mark(&self, at: usize) -> Option<Mark> {
        self.history.recent_through(at)
    }

    /// Of the pieces of its call's id, and of a sketch of its history, for clients that rewrite ids.
    pub fn rewritten_id_marks(&self, at: usize) -> (Vec<Mark>, Vec<Mark>) {
        let (mut pieces, mut sketches) = (Vec::new(), Vec::new());
        for (start, reply) in self.readings(at) {
            let Some(likeness) = Likeness::of(&reply, self.marker) else { continue };
            pieces.extend(likeness.pieces_of_returned(&reply, self.marker));
            sketches.push(likeness.sketch(&self.request.entries[..start], self.marker));
        }
        (pieces, sketches)
    }

    /// Whether that reply is the one of `turn`, with its ids rewritten.
    pub fn has_rewritten_ids_of(&self, turn: &TurnRecord, at: usize) -> bool {
        let Some(sent) = turn.reply.likeness else { return false };
        let is_one_entry = ClientReply::rejoined(&self.request.entries, at).is_none();
        if is_one_entry && self.content_mark(at) != sent.content {
            return false;
        }
        let mut returned =
            self.readings(at).filter_map(|(_, reply)| Likeness::of(&reply, self.marker));
        returned.any(|returned| returned.is_rewritten(sent))
    }

    /// [`ClientReply::content_mark`] of that reply, which is made only once.
    pub(super) fn content_mark(&self, at: usize) -> Mark {
        self.history.digests.of_entry(at).replies_only
    }

    /// Of a summary that the upstream made within it.
    pub fn compaction_mark(&self, at: usize) -> Option<Mark> {
        compaction::of_returned(&self.request.entries[at], self.marker)
    }

    /// Of the history through that reply without its last line, then without two, and so on.
    pub fn shortened_history_marks(&self, at: usize) -> impl Iterator<Item = Vec<Mark>> {
        let cuts = self.history.through_cuts(at).into_iter();
        cuts.map(|cut| vec![cut, self.history.window(cut)])
    }

    /// Of its text, if that is long and the reply has no call.
    pub fn text_mark(&self, at: usize) -> Option<Mark> {
        ClientReply::in_entry(&self.request.entries[at]).text_mark(self.marker)
    }

    /// Of the token for the rest of a reply. Clients change its alphabet of base64.
    pub fn resume_mark(&self, token: &str) -> Mark {
        let letters: Vec<_> = token.bytes().filter(u8::is_ascii_alphanumeric).collect();
        self.marker.mark("resume", [letters])
    }

    /// How the reply that these rounds made is found again, with the marks that lead to its turn.
    pub fn marks_of_reply(&self, rounds: &[Reply], finished: bool) -> Marked<ReplyMarks> {
        let reply = &ClientReply::relayed(rounds);
        let mut found_by = reply.marks(finished, self.marker);
        if self.request.api.facts().replies_are_items {
            found_by.items = self.marks_of_other_items(rounds);
        }
        found_by.ids.extend(compaction::of_sent(rounds, self.marker));
        let (mut marks, mut expected) = (found_by.ids.clone(), found_by.ids.clone());
        if let Some(token) = rounds.last().and_then(|reply| reply.resume_token.as_ref()) {
            found_by.is_resumable = true;
            marks.push(self.resume_mark(token));
        }
        // A request with a link has no history to sketch, and the upstream would refuse a rewritten id.
        if let Some(likeness) = found_by.likeness.filter(|_| self.request.link.is_none()) {
            marks.extend(likeness.piece_of_sent(reply, self.marker));
            marks.push(likeness.sketch(&self.request.entries, self.marker));
        }
        // Where calls need no ids, clients drop them.
        if found_by.likeness.is_none() || !self.request.api.facts().needs_call_ids {
            let of_history = self.history.marks_for(reply);
            expected.extend([of_history[0], self.history.window(of_history[0])]);
            marks.extend(of_history);
            marks.extend(
                ClientReply::as_refused(rounds).iter().flat_map(|it| self.history.marks_for(it)),
            );
        }
        marks.extend(reply.text_mark(self.marker));
        marks.extend(lines::input_marks(self.request, self.marker));
        let delegations = Delegations::in_reply(reply, self.marker);
        marks.extend(delegations.tasks);
        found_by.awaits = delegations.tools;
        Marked { record: found_by, marks, expected }
    }

    /// The marks by which a side request that quotes the reply of these rounds is traced to it.
    pub fn marks_for_quotes(&self, rounds: &[Reply]) -> Vec<Mark> {
        lines::quote_marks(&ClientReply::relayed(rounds), self.marker)
    }

    /// The mark by which a request shows that it merely continues this side request.
    pub fn mark_of_side_reply(&self, reply: &ClientReply<'_>) -> Mark {
        self.history.with_new(reply)
    }

    pub fn outline(&self) -> Outline {
        let entries = &self.request.entries;
        let opening = entries.iter().take_while(|entry| entry.role != Role::Assistant);
        Outline {
            tail: self.request.tail().map(|at| self.tail_mark(&entries[at])).unwrap_or_default(),
            entries: entries.len(),
            opening: text_bytes(opening),
            instructions: Some(self.first_instruction()),
        }
    }

    pub fn instructions(&self) -> Instructions {
        let outline = self.outline();
        Instructions {
            first_line: self.first_instruction(),
            bytes: Some(outline.opening - self.users_opening()),
        }
    }

    /// How its system prompt begins, which says what the model is to be. Clients change what comes further on.
    fn first_instruction(&self) -> Mark {
        let system = self.request.entries.first().filter(|entry| entry.role == Role::System);
        let text = system
            .and_then(|entry| entry.blocks.first())
            .map_or(&[][..], |block| block.text.bytes());
        let start = &text[..text.len().min(INSTRUCTION_BYTES)];
        // As JSON, a line ends in a backslash and a text in a quote.
        let first_line = start.split(|byte| b"\\\"".contains(byte)).find(|piece| piece.len() > 1);
        self.marker.mark("instructions", first_line)
    }

    /// Bytes before the first reply, other than the system prompt's.
    pub fn users_opening(&self) -> usize {
        let opening = self.request.entries.iter().take_while(|entry| entry.role != Role::Assistant);
        text_bytes(opening.filter(|entry| entry.role != Role::System))
    }

    /// Whether the request may hold a summary that `parent`'s did not. It does not if all that has changed is the
    /// system prompt, as when that tells the time.
    pub fn may_have_new_summary_since(&self, parent: &TurnRecord) -> bool {
        let has_lost_nothing = self.request.entries.len() > parent.request.outline.entries
            && self.request.replies().count() > parent.request.replies_held
            && Some(self.users_opening()) == parent.request.users_opening;
        !has_lost_nothing && self.was_rewritten_since(parent)
    }

    /// Whether the request has fewer replies than `parent`'s context ended with.
    pub fn has_lost_replies_since(&self, parent: &TurnRecord) -> bool {
        let uncut = parent.request.replies_held + usize::from(parent.is_finished());
        let is_whole = self.request.link.is_none() && self.request.resume_token.is_none();
        is_whole && self.request.replies().count() < uncut
    }

    /// Whether the request does more than add to `parent`'s.
    pub fn was_rewritten_since(&self, parent: &TurnRecord) -> bool {
        let now = self.outline();
        self.request.link.is_none()
            && (now.entries <= parent.request.outline.entries
                || now.opening != parent.request.outline.opening)
    }

    /// What kind of agent the request is from: the names of its tools, or else how its system prompt begins.
    pub fn client(&self) -> Mark {
        if !self.request.tools.is_empty() {
            return self
                .marker
                .mark("client", self.request.tools.iter().map(|tool| tool.name.raw()));
        }
        let system = self.request.entries.iter().find(|entry| entry.role == Role::System);
        self.marker.mark("client", system.and_then(|entry| text::lines(&entry.text()).next()))
    }

    /// Whether `turn` handed out work by a tool that this request lacks. A todo tool hands out none, whatever its name.
    pub fn lacks_tool_awaited_by(&self, turn: &TurnRecord) -> bool {
        let mark = |name: &str| self.marker.mark("tool", [name]);
        let declared = self.request.tools.iter().map(|tool| mark(&tool.name.text()));
        let mirrored = turn
            .awaited
            .mirrored
            .iter()
            .flat_map(|mirrored| &mirrored.calls)
            .map(|call| mark(&call.name));
        let tools: Vec<_> = declared.chain(mirrored).collect();
        turn.course.api == self.request.api
            && turn.reply.awaits.iter().any(|tool| !tools.contains(tool))
    }

    /// An item is known by its id. Failing that it is known by its type, unless it may be the client's answer.
    pub(super) fn item_mark(&self, entry: &Entry<'_>) -> Option<Mark> {
        match entry.node.get("id") {
            id if id.is_string() => Some(self.marker.id(&id.text())),
            _ if entry.role == Role::Result => None,
            _ => Some(self.marker.mark("type", [entry.node.get("type").raw()])),
        }
    }

    /// The replies that may end at `at`, each with the position where it would begin.
    fn readings(&self, at: usize) -> impl Iterator<Item = (usize, ClientReply<'r>)> {
        let entries = &self.request.entries;
        let rejoined = ClientReply::rejoined(entries, at).map(|reply| (at - 1, reply));
        [(at, ClientReply::in_entry(&entries[at]))].into_iter().chain(rejoined)
    }

    fn marks_of_other_items(&self, rounds: &[Reply]) -> Vec<Mark> {
        let mut marks = Vec::new();
        for part in rounds.iter().flat_map(|reply| reply.of_kind(Kind::Opaque)) {
            if let Some(kind) =
                Object::parse(&part.raw).get("type").filter(|kind| *kind != "\"reasoning\"")
            {
                marks.extend([self.marker.id(&part.item_id), self.marker.mark("type", [kind])]);
            }
        }
        marks.sort_unstable();
        marks.dedup();
        marks
    }

    /// A result is known by its call, since clients shorten old results. Where calls need no ids, it is known by
    /// being the last result before its reply.
    pub(super) fn tail_mark(&self, entry: &Entry<'_>) -> Mark {
        if entry.role == Role::Result && !self.request.api.facts().needs_call_ids {
            return *self.result_without_id.get_or_init(|| self.marker.mark("result", [""]));
        }
        if entry.call_id.is_set() {
            return self.marker.mark("result", [&*entry.call_id.text()]);
        }
        self.marker.mark("tail", [squash(&entry.text())])
    }
}

fn text_bytes<'e>(entries: impl Iterator<Item = &'e Entry<'e>>) -> usize {
    entries.flat_map(|entry| &entry.blocks).map(|block| block.text.span().len()).sum()
}
