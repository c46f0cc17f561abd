//! Marks of single lines: a summary's, and those that a summariser or a sub-agent is sent.
//!
//! Clients prefix lines, so a line is known by its end. The writer marks the longest of three ends that it
//! has, and the reader tries all three. A summary's line is then checked in full, since many lines end alike.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;

use super::{ClientReply, Hits, Mark, Marker, SummaryLine, text};
use crate::wire::{Entry, Kind, Reply, Request, Role};

/// In bytes, without whitespace. A line shorter than the first is not a long line.
const ENDS: [usize; 3] = [24, 48, 96];
const MAX_REQUEST_LINES: usize = 2048;
const MAX_SUMMARY_LINES: usize = 64;
const MAX_QUOTED_LINES: usize = 3;
const MAX_SEARCHED_LINES: usize = 32;
const MAX_QUOTED_IDS: usize = 64;

/// The lines of a request, other than those of tool results.
pub struct Lines<'r> {
    request: &'r Request<'r>,
    marker: &'r Marker,
    long: Vec<(Role, Vec<u8>)>,
    /// Where in `long` each of these marks was made.
    summary_marks: HashMap<Mark, Vec<usize>>,
}

impl<'r> Lines<'r> {
    pub fn new(request: &'r Request<'r>, marker: &'r Marker) -> Self {
        // A summary opens a compacted history or closes it, so a long request is read from both ends.
        let entries: Vec<_> =
            request.entries.iter().filter(|entry| entry.role != Role::Result).collect();
        let (system, spoken): (Vec<_>, Vec<_>) =
            entries.into_iter().partition(|entry| entry.role == Role::System);
        let mut long = Vec::new();
        for entry in from_both_ends(spoken.into_iter()).chain(system) {
            let room = (MAX_REQUEST_LINES - long.len()).min(MAX_REQUEST_LINES / 2);
            if room > 0 {
                let text = entry.text();
                let lines = from_both_ends(long_lines(&text));
                long.extend(lines.take(room).map(|line| (entry.role, line)));
            }
        }
        let mut summary_marks: HashMap<_, Vec<_>> = HashMap::new();
        for (at, (_, line)) in long.iter().enumerate() {
            ends("summary", line, marker)
                .for_each(|mark| summary_marks.entry(mark).or_default().push(at));
        }
        summary_marks.extend(
            request.compactions().map(|content| (compaction(&content.text(), marker), Vec::new())),
        );
        Self { request, marker, long, summary_marks }
    }

    pub fn summary_marks(&self) -> impl Iterator<Item = Mark> {
        self.summary_marks.keys().copied()
    }

    /// The marks of a summary's lines that the request holds, if they are half of them.
    pub fn quoted_from(&self, summary: &[SummaryLine], in_replies_too: bool) -> Option<Vec<Mark>> {
        summary.chunk_by(|one, next| one.is_unwrapped == next.is_unwrapped).find_map(|lines| {
            let held = lines.iter().filter(|line| self.holds(line, in_replies_too));
            let quoted: Vec<_> = held.map(|line| line.end).collect();
            (2 * quoted.len() >= lines.len()).then_some(quoted)
        })
    }

    /// The lines by which the reply to this summariser's request will be known.
    ///
    /// Lines copied from the request, such as the task, are left out, because a stranger may have them too.
    /// Those that `hits` shows to come from an earlier reply are kept.
    pub fn of_summary(&self, rounds: &[Reply], hits: &Hits) -> Vec<SummaryLine> {
        let items = rounds
            .iter()
            .flat_map(|reply| reply.of_kind(Kind::Opaque))
            .filter(|part| !part.text.is_empty());
        let opaque: Vec<_> = items
            .map(|part| SummaryLine {
                end: compaction(&part.text, self.marker),
                whole: None,
                is_unwrapped: false,
            })
            .collect();
        if !opaque.is_empty() {
            return opaque;
        }
        let (mut seen, is_known) = (HashSet::new(), |mark| !hits.of(&mark).is_empty());
        let in_request = Endings::of(self.long.iter().map(|(_, line)| &line[..]));
        let its_own = |text: Vec<u8>, is_unwrapped| {
            let whole = Some((text.len(), self.marker.mark("line", [&text])));
            let line = SummaryLine {
                end: longest_end("summary", &text, self.marker)?,
                whole,
                is_unwrapped,
            };
            (!in_request.has(&text)
                || is_known(line.end)
                || ends("quote", &text, self.marker).any(is_known))
            .then_some(line)
        };
        let reply = ClientReply::relayed(rounds).text;
        let tree = crate::json_tree::parse(&reply).unwrap_or_default();
        let mut lines = Vec::new();
        for (text, is_unwrapped) in [(&*reply, false), (longest_string(&tree), true)] {
            let text = text::without_analysis(text);
            let own = long_lines(&text).filter_map(|line| its_own(line, is_unwrapped));
            lines.extend(own.filter(|line| seen.insert(line.whole)).take(MAX_SUMMARY_LINES));
        }
        lines
    }

    fn holds(&self, line: &SummaryLine, in_replies_too: bool) -> bool {
        let Some(places) = self.summary_marks.get(&line.end) else { return false };
        line.whole.is_none_or(|(length, whole)| {
            let lines = places.iter().map(|at| &self.long[*at]);
            let mut texts = lines
                .filter(|(role, _)| in_replies_too || *role != Role::Assistant)
                .map(|(_, text)| text);
            texts.any(|text| {
                text.len() >= length
                    && self.marker.mark("line", [&text[text.len() - length..]]) == whole
            })
        })
    }

    /// Marks of the replies that the request may quote: call ids, then lines.
    /// A reply that stands in its own role counts only `in_replies_too`.
    pub fn quotes(&self, in_replies_too: bool) -> (Vec<Mark>, Vec<Mark>) {
        let mut ids = Vec::new();
        for entry in self.request.entries.iter().rev().filter(|entry| entry.role == Role::User) {
            let room = MAX_QUOTED_IDS - ids.len();
            ids.extend(text::id_like_words(&entry.text()).take(room).map(|id| self.marker.id(id)));
        }
        let lines = self.long.iter().filter(|(role, _)| in_replies_too || *role != Role::Assistant);
        (ids, lines.flat_map(|(_, line)| ends("quote", line, self.marker)).collect())
    }

    /// Marks of the tasks, and of the tools' results, that the request may quote.
    pub fn inputs(&self) -> (Vec<Mark>, Vec<Mark>) {
        let marks = |domain| {
            self.long.iter().flat_map(|(_, line)| ends(domain, line, self.marker)).collect()
        };
        (marks("opening"), marks("result line"))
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
                marks.extend(
                    ends("task", &line, self.marker).chain([self.marker.mark("task", [&line])]),
                );
            }
        }
        marks
    }
}

/// Marks by which a side request that quotes `reply` is traced to it.
pub(super) fn quote_marks(reply: &ClientReply<'_>, marker: &Marker) -> Vec<Mark> {
    let lines = from_both_ends(long_lines(&reply.text));
    lines.take(MAX_QUOTED_LINES).filter_map(|line| longest_end("quote", &line, marker)).collect()
}

/// Marks by which a summariser that is sent no reply is traced: lines of an agent's task, or one of a tool's result.
pub(super) fn input_marks(request: &Request<'_>, marker: &Marker) -> Vec<Mark> {
    let is_opening =
        !request.tools.is_empty() && request.link.is_none() && request.replies().next().is_none();
    let (role, domain, count) = if is_opening {
        (Role::User, "opening", MAX_QUOTED_LINES)
    } else {
        (Role::Result, "result line", 1)
    };
    let Some(input) = request.since_last_reply().find(|entry| entry.role == role) else {
        return Vec::new();
    };
    let text = input.text();
    let lines = from_both_ends(text::lines(&text)).take(MAX_SEARCHED_LINES);
    lines.filter_map(|line| longest_end(domain, &line, marker)).take(count).collect()
}

/// The recursion is as shallow as serde_json's nesting limit.
fn longest_string(value: &Value) -> &str {
    let items = value.as_array().into_iter().flatten();
    let within = items.chain(value.as_object().into_iter().flat_map(|object| object.values()));
    within
        .map(longest_string)
        .chain(value.as_str())
        .max_by_key(|text| text.len())
        .unwrap_or_default()
}

fn long_lines(text: &str) -> impl DoubleEndedIterator<Item = Vec<u8>> {
    text::lines_of_at_least(ENDS[0], text)
}

/// Lines written backwards and sorted, so that those that end alike are found together.
struct Endings(BTreeSet<Vec<u8>>);

impl Endings {
    fn of<'l>(lines: impl Iterator<Item = &'l [u8]>) -> Self {
        Self(lines.map(Self::backwards).collect())
    }

    fn has(&self, ending: &[u8]) -> bool {
        let ending = Self::backwards(ending);
        self.0.range(ending.clone()..).next().is_some_and(|line| line.starts_with(&ending))
    }

    fn backwards(line: &[u8]) -> Vec<u8> {
        line.iter().rev().copied().collect()
    }
}

fn ends(domain: &str, line: &[u8], marker: &Marker) -> impl DoubleEndedIterator<Item = Mark> {
    ENDS.iter().filter_map(move |length| {
        Some(marker.mark(domain, [&line[line.len().checked_sub(*length)?..]]))
    })
}

pub(super) fn longest_end(domain: &str, line: &[u8], marker: &Marker) -> Option<Mark> {
    ends(domain, line, marker).next_back()
}

/// The mark of a Responses `compaction` item, which is a summary that only the upstream can read.
fn compaction(content: &str, marker: &Marker) -> Mark {
    marker.mark("compaction", [content])
}

pub(super) fn from_both_ends<T>(
    mut items: impl DoubleEndedIterator<Item = T>,
) -> impl Iterator<Item = T> {
    let mut from_back = true;
    std::iter::from_fn(move || {
        from_back = !from_back;
        if from_back { items.next_back() } else { items.next() }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        session::mark::MARKS_MADE,
        wire::{Api, Document, Part},
    };

    /// Log lines that differ only in how they begin.
    fn log(numbers: std::ops::Range<usize>) -> String {
        numbers
            .map(|number| format!("{number:06} {}\n", "the connection was refused ".repeat(5)))
            .collect()
    }

    #[test]
    fn a_reply_that_repeats_its_prompt_costs_a_few_marks_a_line_and_keeps_only_its_own() {
        let body = serde_json::json!({"messages": [{"role": "user", "content": log(0..500)}]});
        let (document, marker) =
            (Document::parse(body.to_string()).unwrap(), Marker::new(&[0; 32], "tenant"));
        let request = Request::read(Api::Chat, &document).unwrap();
        let lines = Lines::new(&request, &marker);
        let text = Part { kind: Kind::Text, text: log(100..503), ..Part::default() };

        MARKS_MADE.set(0);
        let own =
            lines.of_summary(&[Reply { parts: vec![text], ..Reply::default() }], &Hits::default());
        assert_eq!(own.len(), 3);
        assert!(MARKS_MADE.get() < 403 * 6, "{} marks", MARKS_MADE.get());
    }
}
