//! Marks of single lines: a summary's, a quoted reply's, and a sub-agent's task.
//!
//! Clients prefix lines, so a line is known by its end. The writer marks the longest of three ends that it
//! has, and the reader tries all three.

use std::collections::HashSet;

use serde_json::Value;

use super::{Hit, Hits, Mark, Marker, Reply, text};
use crate::wire::{Entry, Kind, Request, Role, Said};

/// In bytes, without whitespace. A line shorter than the first is not a long line.
const ENDS: [usize; 3] = [24, 48, 96];
const MAX_REQUEST_LINES: usize = 2048;
const MAX_SUMMARY_LINES: usize = 64;
const MAX_QUOTED_LINES: usize = 3;
const MAX_QUOTED_IDS: usize = 64;

/// The lines of a request, other than those of tool results.
pub struct Lines<'r> {
    request: &'r Request<'r>,
    marker: &'r Marker,
    long: Vec<Vec<u8>>,
    summary_marks: HashSet<Mark>,
}

impl<'r> Lines<'r> {
    pub fn new(request: &'r Request<'r>, marker: &'r Marker) -> Self {
        // A summary opens a compacted history or closes it, so a long request is read from both ends.
        let entries: Vec<_> = request.entries.iter().filter(|entry| entry.role != Role::Result).collect();
        let (system, spoken): (Vec<_>, Vec<_>) =
            entries.into_iter().partition(|entry| entry.role == Role::System);
        let mut long = Vec::new();
        for entry in from_both_ends(spoken.into_iter()).chain(system) {
            let room = (MAX_REQUEST_LINES - long.len()).min(MAX_REQUEST_LINES / 2);
            if room > 0 {
                long.extend(
                    from_both_ends(text::lines(&entry.text()).filter(|line| is_long(line))).take(room),
                );
            }
        }
        let compactions =
            request.entries.iter().filter(|entry| entry.role == Role::Other).flat_map(|entry| &entry.blocks);
        let compactions = compactions
            .filter(|block| !block.text.is_blank())
            .map(|block| compaction(&block.text.text(), marker));
        let summary_marks =
            long.iter().flat_map(|line| ends("summary", line, marker)).chain(compactions).collect();
        Self { request, marker, long, summary_marks }
    }

    pub fn summary_marks(&self) -> impl Iterator<Item = Mark> {
        self.summary_marks.iter().copied()
    }

    /// How well the request holds a summary, if it has half of its lines: the share, then the count.
    pub fn score(&self, summary: &[Mark]) -> Option<(usize, usize)> {
        let held = summary.iter().filter(|mark| self.summary_marks.contains(mark)).count();
        (held > 0 && 2 * held >= summary.len()).then(|| (held * 1000 / summary.len(), held))
    }

    /// The lines by which the reply to this summariser's request will be known.
    ///
    /// Lines copied from the request, such as the task, are left out, because a stranger may have them too.
    /// Those that `hits` shows to come from an earlier reply are kept.
    pub fn marks_of_summary(&self, rounds: &[Said], hits: &Hits) -> Vec<Mark> {
        let items =
            rounds.iter().flat_map(|said| said.of_kind(Kind::Opaque)).filter(|part| !part.text.is_empty());
        let opaque: Vec<_> = items.map(|part| compaction(&part.text, self.marker)).collect();
        if !opaque.is_empty() {
            return opaque;
        }
        let mut seen = HashSet::new();
        let is_its_own = |line: &[u8], mark| {
            let is_known = |mark| !hits.of(&mark).is_empty();
            !self.summary_marks.contains(&mark)
                || is_known(mark)
                || ends("quote", line, self.marker).any(is_known)
        };
        text::lines(&text::without_analysis(&Reply::shown(rounds).text))
            .filter_map(|line| {
                longest_end("summary", &line, self.marker).filter(|mark| is_its_own(&line, *mark))
            })
            .filter(|mark| seen.insert(*mark))
            .take(MAX_SUMMARY_LINES)
            .collect()
    }

    /// Marks of the replies that the request may quote: call ids, then lines.
    pub fn quotes(&self) -> (Vec<Mark>, Vec<Mark>) {
        let mut ids = Vec::new();
        for entry in self.request.entries.iter().rev().filter(|entry| entry.role == Role::User) {
            let room = MAX_QUOTED_IDS - ids.len();
            ids.extend(text::id_like_words(&entry.text()).take(room).map(|id| self.marker.id(id)));
        }
        (ids, self.long.iter().flat_map(|line| ends("quote", line, self.marker)).collect())
    }

    /// Marks under which a call's arguments may have carried this conversation's task.
    pub fn tasks(&self) -> Vec<Mark> {
        let asked = self.request.entries.iter().take_while(|entry| entry.role != Role::Assistant);
        let texts = asked
            .filter(|entry| entry.role == Role::User)
            .flat_map(|entry: &Entry<'_>| entry.of_kind(Kind::Text));
        let mut marks = Vec::new();
        for block in texts.take(16) {
            for line in text::lines(&block.text.text()).rev().take(16) {
                marks.extend(ends("task", &line, self.marker).chain([self.marker.mark("task", [&line])]));
            }
        }
        marks
    }
}

impl Hits {
    /// The newest turn of the one session that gave every quoted line that we know.
    ///
    /// A stock sentence has more sessions than a mark lists, so it neither names one nor rules one out.
    pub fn common_source(&self, marks: &[Mark]) -> Option<Hit> {
        let telling: Vec<_> = marks
            .iter()
            .map(|mark| self.of(mark))
            .filter(|hits| (1..Self::LIMIT).contains(&hits.len()))
            .collect();
        let is_in_all =
            |hit: &&Hit| telling.iter().all(|hits| hits.iter().any(|other| other.session == hit.session));
        let sources: Vec<_> = telling.first()?.iter().filter(is_in_all).collect();
        let [source] = sources[..] else { return None };
        telling
            .iter()
            .flat_map(|hits| hits.iter())
            .filter(|hit| hit.session == source.session)
            .max_by_key(|hit| hit.turn)
            .copied()
    }
}

/// Marks by which a side request that quotes `reply` is traced to it.
pub(super) fn quote_marks(reply: &Reply<'_>, marker: &Marker) -> Vec<Mark> {
    let lines = from_both_ends(text::lines(&reply.text).filter(|line| is_long(line)));
    lines.take(MAX_QUOTED_LINES).filter_map(|line| longest_end("quote", &line, marker)).collect()
}

/// For each call, a mark of the last line of its longest argument, in case that is a sub-agent's task.
pub(super) fn task_marks(reply: &Reply<'_>, marker: &Marker) -> Vec<Mark> {
    fn longest(value: &Value) -> &str {
        match value {
            Value::String(text) => text,
            Value::Array(items) => {
                items.iter().map(longest).max_by_key(|text| text.len()).unwrap_or_default()
            }
            Value::Object(members) => {
                members.values().map(longest).max_by_key(|text| text.len()).unwrap_or_default()
            }
            _ => "",
        }
    }
    let task = |arguments: &str| {
        let arguments = serde_json::from_str(arguments).ok()?;
        let prose = Some(longest(&arguments).trim()).filter(|text| text.contains(' ') || !text.is_ascii())?;
        let line = text::lines(prose).next_back()?;
        longest_end("task", &line, marker).or_else(|| (line.len() >= 8).then(|| marker.mark("task", [&line])))
    };
    reply.calls.iter().take(8).filter_map(|call| task(&call.arguments)).collect()
}

fn is_long(line: &[u8]) -> bool {
    line.len() >= ENDS[0]
}

fn ends(domain: &str, line: &[u8], marker: &Marker) -> impl DoubleEndedIterator<Item = Mark> {
    ENDS.iter()
        .filter_map(move |length| Some(marker.mark(domain, [&line[line.len().checked_sub(*length)?..]])))
}

fn longest_end(domain: &str, line: &[u8], marker: &Marker) -> Option<Mark> {
    ends(domain, line, marker).next_back()
}

/// The mark of a Responses `compaction` item, which is a summary that only the upstream can read.
fn compaction(content: &str, marker: &Marker) -> Mark {
    marker.mark("compaction", [content])
}

fn from_both_ends<T>(mut items: impl DoubleEndedIterator<Item = T>) -> impl Iterator<Item = T> {
    let mut from_back = true;
    std::iter::from_fn(move || {
        from_back = !from_back;
        if from_back { items.next_back() } else { items.next() }
    })
}
