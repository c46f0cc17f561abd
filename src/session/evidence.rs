//! The marks to look up for a request, best first, and the marks that its reply leaves behind.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{
    Id, Mark, Marker, Session, SessionId, TurnRecord,
    history::{History, Reply, ReplyMarks, flattened_id_marks, id_marks, random_call_ids},
    record::Outline,
    summary,
    text::squash,
};
use crate::wire::{Entry, Request, Role};

/// How far back a request is searched for a turn of ours, in replies.
const HISTORY_DEPTH: usize = 8;
const ID_DEPTH: usize = 64;

/// How a request was recognised.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Clue {
    /// `previous_response_id` or `conversation`.
    Link,
    CallId,
    History,
    Summary,
    ReplyText,
    /// A side request that quotes the session's replies.
    Quote,
    Name,
    /// A new name, or another session's turn under a name.
    Copy,
    SubAgent,
    /// It fitted several sessions, so it began a new one.
    Tie,
    New,
}

/// The newest turn of one session that left a mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Hit {
    pub session: SessionId,
    pub turn: Id,
}

/// What marks led to. A mark lists at most [`Hits::LIMIT`] sessions.
#[derive(Debug, Default)]
pub struct Hits {
    by_mark: HashMap<Mark, Vec<Hit>>,
    /// The sessions that were hit.
    pub sessions: HashMap<SessionId, Session>,
}

/// Marks that all lead to one turn, if to any.
pub struct Probe {
    pub clue: Clue,
    /// Where that turn's reply is in the request.
    pub position: Option<usize>,
    /// Within one session, an earlier mark's turn is the likelier.
    pub marks: Vec<Mark>,
}

pub enum Verdict {
    Nothing,
    One(Hit),
    Tie(Vec<Hit>),
}

pub struct Evidence<'r> {
    pub request: &'r Request<'r>,
    pub marker: &'r Marker,
    history: History<'r>,
}

impl<'r> Evidence<'r> {
    pub fn new(request: &'r Request<'r>, marker: &'r Marker) -> Self {
        Self { request, marker, history: History::new(request, marker) }
    }

    /// The few probes that settle an agent's ordinary next request.
    pub fn likely_probes(&self) -> Vec<Probe> {
        if let Some(link) = self.request.link {
            return vec![Probe {
                clue: Clue::Link,
                position: None,
                marks: vec![self.marker.link(&link.id())],
            }];
        }
        match self.request.replies().next_back() {
            Some((at, reply)) if random_call_ids(reply).next().is_some() => vec![self.id_probe(at)],
            Some((at, _)) => self.probes_at(at, true),
            None => Vec::new(),
        }
    }

    /// Probes for every recent reply, newest first.
    pub fn all_probes(&self) -> Vec<Probe> {
        let replies = self.request.replies().rev().take(ID_DEPTH).enumerate();
        replies.flat_map(|(age, (at, _))| self.probes_at(at, age < HISTORY_DEPTH)).collect()
    }

    /// The weakest evidence: long text-only replies, wherever they stand.
    pub fn text_probes(&self) -> Vec<Probe> {
        let replies = self.request.replies().rev().filter(|(_, reply)| reply.calls().next().is_none());
        let probe = |(at, reply)| {
            let marks = vec![Reply::held(reply).text_mark(self.marker)?];
            Some(Probe { clue: Clue::ReplyText, position: Some(at), marks })
        };
        replies.take(HISTORY_DEPTH).filter_map(probe).collect()
    }

    /// How `reply` is found again, and the marks that lead to its turn.
    pub fn marks_of_reply(&self, reply: &Reply<'_>, finished: bool) -> (ReplyMarks, Vec<Mark>) {
        let found_by = reply.marks(finished, self.marker);
        let mut marks = found_by.ids.clone();
        if !reply.has_random_call_id() {
            marks.extend(self.history.marks_for(reply));
        }
        marks.extend(reply.text_mark(self.marker));
        marks.extend(summary::quote_marks(reply, self.marker));
        marks.extend(summary::task_marks(reply, self.marker));
        (found_by, marks)
    }

    /// The mark by which a request shows that it merely continues this side request.
    pub fn mark_of_side_reply(&self, reply: &Reply<'_>) -> Mark {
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

    /// A result is known by its call, since clients shorten old results.
    pub(super) fn tail_mark(&self, entry: &Entry<'_>) -> Mark {
        match entry.call_id.is_set() {
            true => self.marker.mark("result", [&*entry.call_id.text()]),
            false => self.marker.mark("tail", [squash(&entry.text())]),
        }
    }

    fn id_probe(&self, at: usize) -> Probe {
        Probe {
            clue: Clue::CallId,
            position: Some(at),
            marks: id_marks(&self.request.entries[at], self.marker),
        }
    }

    fn probes_at(&self, at: usize, with_history: bool) -> Vec<Probe> {
        let probe = |clue, marks| Probe { clue, position: Some(at), marks };
        let mut probes = vec![self.id_probe(at)];
        if with_history {
            let [whole, partial @ ..] = self.history.through(at).marks();
            probes.push(probe(Clue::History, vec![whole, self.history.window(whole)]));
            probes.push(probe(
                Clue::History,
                [partial, partial.map(|mark| self.history.window(mark))].concat(),
            ));
            probes.push(probe(Clue::CallId, flattened_id_marks(&self.request.entries[at], self.marker)));
            let cuts = self.history.through_cuts(at).into_iter();
            probes.extend(
                cuts.map(|cut| probe(Clue::History, vec![cut.whole, self.history.window(cut.whole)])),
            );
        }
        probes
    }
}

impl Hits {
    pub const LIMIT: usize = 8;

    pub fn of(&self, mark: &Mark) -> &[Hit] {
        self.by_mark.get(mark).map_or(&[], Vec::as_slice)
    }

    /// Whether `mark` has yet to be looked up. From now on it has.
    pub fn is_new(&mut self, mark: Mark) -> bool {
        let before = self.by_mark.len();
        self.by_mark.entry(mark).or_default();
        self.by_mark.len() > before
    }

    pub fn add(&mut self, mark: Mark, hit: Hit) {
        self.by_mark.entry(mark).or_default().push(hit);
    }

    pub fn verdict(&self, marks: &[Mark]) -> Verdict {
        let mut sessions: Vec<Hit> = Vec::new();
        for hit in marks.iter().flat_map(|mark| self.of(mark)) {
            if sessions.iter().all(|known| known.session != hit.session) {
                sessions.push(*hit);
            }
        }
        match sessions[..] {
            [] => Verdict::Nothing,
            [hit] => Verdict::One(hit),
            _ => Verdict::Tie(sessions),
        }
    }
}

impl Clue {
    pub fn name(self) -> &'static str {
        match self {
            Self::Link => "link",
            Self::CallId => "call_id",
            Self::History => "history",
            Self::Summary => "summary",
            Self::ReplyText => "reply_text",
            Self::Quote => "quote",
            Self::Name => "name",
            Self::Copy => "copy",
            Self::SubAgent => "sub_agent",
            Self::Tie => "tie",
            Self::New => "new",
        }
    }
}
