//! Works out the edits that make a document say what a plan does.
//!
//! A task stays where it is if it has the same section and parent as its item, and is in order among the others
//! there. Every other item is written below the one before it.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use super::{
    PlanDocument,
    entry::FileItem,
    escape,
    headings::{Heading, MAX_TITLE_CHARS},
    line::LineStart,
    pairing::{Shortenings, in_order, places},
    source::LineEdits,
    style::{LinePrefix, Style, TaskLine},
};
use crate::plan::{Item, Plan, notes::SEPARATOR};
use crate::text::cut;

/// The items that are listed together: those of one parent, or those of one section that have none.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Group<'p> {
    Under(usize),
    Section(&'p str),
}

/// Where the next item of a group goes.
#[derive(Clone)]
struct Spot {
    above: usize,
    lead: LinePrefix,
    /// An empty line comes first.
    is_spaced: bool,
}

struct Updater<'d> {
    document: &'d PlanDocument,
    style: &'d Style<'d>,
    plan: &'d Plan,
    /// The heading of each section, by its title in the plan.
    headings: HashMap<String, usize>,
    /// The level of a heading that is under no other but the title.
    top_level: usize,
    edits: LineEdits,
}

pub fn edits(document: &PlanDocument, plan: &Plan, style: &Style<'_>) -> LineEdits {
    let cuts = Shortenings::of(plan);
    let mut places = places(document, plan, &cuts);
    pair_reworded(document, plan, &mut places);
    let whole = |(item, place): (&Item, &Option<usize>)| {
        place.map_or_else(|| item.clone(), |at| in_full(item, &document.tasks[at], &cuts))
    };
    let items = plan.items.iter().zip(&places).map(whole).collect();
    let plan = &Plan { items, prose: plan.prose.clone() };

    let titled =
        || document.headings.iter().enumerate().filter(|(_, heading)| !heading.title.is_empty());
    let headings =
        titled().map(|(at, heading)| (cuts.apply(&heading.title).into_owned(), at)).collect();
    let top_level = titled().map(|(_, heading)| heading.level).min().unwrap_or(2);
    let mut updater =
        Updater { document, style, plan, headings, top_level, edits: LineEdits::default() };
    match &document.front_matter {
        Some(front_matter) => {
            front_matter.update(&document.source, plan, &places, &mut updater.edits)
        }
        None => updater.items(&places),
    }
    updater.findings(&cuts);
    updater.edits
}

/// An item with no task is the reworded one that stands in its place with its note, if no other item is.
fn pair_reworded(document: &PlanDocument, plan: &Plan, places: &mut [Option<usize>]) {
    let paired: HashSet<_> = places.iter().flatten().copied().collect();
    let mut taken = HashSet::new();
    let mut next = 0;
    for (item, place) in plan.items.iter().zip(places) {
        let is_it = |task: &FileItem| rest_of_note(task, item.note.as_deref()).is_some();
        if place.is_none() && !paired.contains(&next) && document.tasks.get(next).is_some_and(is_it)
        {
            *place = taken.insert(next).then_some(next);
        }
        next = place.map_or(next, |at| at + 1);
    }
}

/// `item` with what the plan has cut from the text and the note of its task.
fn in_full(item: &Item, task: &FileItem, cuts: &Shortenings<'_>) -> Item {
    let mut item = item.clone();
    if cuts.apply(&task.content) == item.content {
        item.content.clone_from(&task.content);
    }
    if let Some((note, rest)) = task.note().zip(rest_of_note(task, item.note.as_deref())) {
        item.note = Some(if note.ends_with(rest) { note } else { format!("{note}\n{rest}") });
    }
    item
}

/// What `note` adds, if it is the task's, or begins with the task's cut short.
fn rest_of_note<'n>(task: &FileItem, note: Option<&'n str>) -> Option<&'n str> {
    let (whole, note) = (task.note().unwrap_or_default(), note.unwrap_or_default());
    if whole == note {
        return Some("");
    }
    let shared: usize = whole
        .chars()
        .zip(note.chars())
        .take_while(|(a, b)| a == b)
        .map(|(c, _)| c.len_utf8())
        .sum();
    note[shared..].strip_prefix('…').filter(|_| 0 < shared && shared < whole.len()).map(str::trim)
}

impl<'d> Updater<'d> {
    fn items(&mut self, places: &[Option<usize>]) {
        let (source, tasks, plan) = (&self.document.source, &self.document.tasks, self.plan);
        let groups = groups(plan);
        let staying = self.staying(&groups, places);
        let stay: HashSet<_> = staying.iter().flatten().collect();
        for (_, task) in tasks.iter().enumerate().filter(|(at, _)| !stay.contains(at)) {
            task.own_lines().for_each(|lines| self.edits.remove(lines));
            let comment = TaskLine::of(source, task).comment;
            if !comment.is_empty() {
                self.edits.replace(task.label.start, comment.to_owned());
            }
        }

        let mut slots = HashMap::new();
        for (group, task) in
            groups.iter().zip(&staying).filter_map(|(group, at)| Some((group, &tasks[(*at)?])))
        {
            let lead = TaskLine::of(source, task).lead();
            slots.entry(*group).or_insert(Spot { above: task.label.start, lead, is_spaced: false });
        }
        let mut reached = None;
        for (at, item) in plan.items.iter().enumerate() {
            let slot = match staying[at] {
                Some(task) => self.change(task, item),
                None => {
                    let slot = slots
                        .remove(&groups[at])
                        .unwrap_or_else(|| self.open_section(item, reached));
                    self.add(places[at].map(|task| &tasks[task]), item, slot)
                }
            };
            let inside = Spot { lead: self.style.below(&slot.lead), is_spaced: false, ..slot };
            slots.entry(Group::Under(at)).or_insert(inside);
            reached = Some(slot.above);
            slots.insert(groups[at], Spot { lead: slot.lead.next(), ..slot });
        }
    }

    /// For each item, its task if that stays where it is.
    fn staying(&self, groups: &[Group<'d>], places: &[Option<usize>]) -> Vec<Option<usize>> {
        let PlanDocument { tasks, headings, .. } = self.document;
        let mut candidates: HashMap<_, Vec<usize>> = HashMap::new();
        for (group, at) in
            groups.iter().zip(places).filter_map(|(group, at)| Some((*group, (*at)?)))
        {
            let task = &tasks[at];
            let is_there = match group {
                Group::Under(parent) => task.parent.is_some() && task.parent == places[parent],
                Group::Section("") => {
                    task.parent.is_none() && headings[task.heading].title.is_empty()
                }
                Group::Section(title) => {
                    task.parent.is_none() && self.heading(title) == Some(task.heading)
                }
            };
            candidates.entry(group).or_default().extend(is_there.then_some(at));
        }
        let ordered: HashSet<_> = candidates.values().flat_map(|tasks| in_order(tasks)).collect();
        let mut staying: Vec<Option<usize>> = Vec::new();
        for (group, place) in groups.iter().zip(places) {
            let is_carried_off =
                matches!(group, Group::Under(parent) if staying[*parent].is_none());
            staying.push(place.filter(|at| ordered.contains(at) && !is_carried_off));
        }
        staying
    }

    fn heading(&self, title: &str) -> Option<usize> {
        self.headings
            .get(title)
            .or_else(|| self.headings.get(&cut(title, MAX_TITLE_CHARS)))
            .copied()
    }

    /// Changes a task where it stands. Gives the slot below it.
    fn change(&mut self, at: usize, item: &Item) -> Spot {
        let PlanDocument { source, tasks, .. } = self.document;
        let task = &tasks[at];
        let first = TaskLine::of(source, task);
        let lead = first.lead();
        let mut label = self.style.label(task, item, &lead);
        label[0].insert_str(0, first.comment);
        self.rewrite(task.label.clone(), label);

        let (kept, added) = split_note(task, item);
        task.note[kept..].iter().for_each(|passage| self.edits.remove(passage.lines.clone()));
        let below = task.note[..kept].last().map_or(task.label.end, |passage| passage.lines.end);
        self.edits.insert(below, added.into_iter().flat_map(|note| lead.note_lines(note)));

        let is_spaced =
            at > 0 && tasks[at - 1].heading == task.heading && task.parent != Some(at - 1);
        Spot {
            above: task.end,
            lead,
            is_spaced: is_spaced && source.line(task.label.start - 1).is_empty(),
        }
    }

    fn rewrite(&mut self, lines: Range<usize>, texts: Vec<String>) {
        self.edits.remove(lines.start + texts.len()..lines.end);
        for (line, text) in
            lines.zip(texts).filter(|(line, text)| self.document.source.line(*line) != text)
        {
            self.edits.replace(line, text);
        }
    }

    /// Writes an item into `slot`. One that has moved brings the lines of its task along.
    fn add(&mut self, moved: Option<&FileItem>, item: &Item, slot: Spot) -> Spot {
        let source = &self.document.source;
        let mut lines = Vec::from_iter(slot.is_spaced.then(String::new));
        let mut added = item.note.as_deref();
        match moved {
            None => lines.push(self.style.new_line(item, &slot.lead)),
            Some(task) => {
                let old_margin = TaskLine::of(source, task).lead().margin;
                let shifted = |line: &str| match line.strip_prefix(&old_margin) {
                    _ if line.trim().is_empty() => line.to_owned(),
                    Some(rest) => format!("{}{rest}", slot.lead.margin),
                    None => format!("{}  {}", slot.lead.margin, line.trim_start()),
                };
                let label = self.style.label(task, item, &slot.lead);
                lines.push(label[0].clone());
                lines.extend(label[1..].iter().map(|line| shifted(line)));
                let (kept, mut below);
                ((kept, added), below) = (split_note(task, item), task.label.end);
                for passage in &task.note[..kept] {
                    lines.extend((passage.lines.start > below).then(String::new));
                    lines.extend(passage.lines.clone().map(|line| shifted(source.line(line))));
                    below = passage.lines.end;
                }
            }
        }
        lines.extend(added.into_iter().flat_map(|note| slot.lead.note_lines(note)));
        self.edits.insert(slot.above, lines);
        slot
    }

    /// The slot for the first item of a section in which no task stays. A new one comes after the line `reached`.
    fn open_section(&mut self, item: &Item, reached: Option<usize>) -> Spot {
        let PlanDocument { source, tasks, headings, .. } = self.document;
        let title = item.section.as_deref().unwrap_or_default();
        let heading = match title {
            "" => headings
                .iter()
                .take_while(|heading| heading.title.is_empty())
                .count()
                .checked_sub(1),
            _ => self.heading(title),
        };
        let lead = self.new_list();
        let Some(heading) = heading else {
            let above =
                self.room_for_heading(reached.or(tasks.first().map(|first| self.top_of(first))));
            let section = self.plan.prose.sections.iter().find(|section| section.title == title);
            self.add_heading(above, &escape::heading(title));
            self.edits.insert(
                above,
                section.into_iter().flat_map(|section| prose_lines(&section.text, |_| false)),
            );
            return Spot { above, lead, is_spaced: false };
        };
        let first = tasks.get(tasks.partition_point(|task| task.heading < heading));
        if let Some(first) = first.filter(|first| first.heading == heading) {
            return Spot {
                above: first.label.start,
                lead: TaskLine::of(source, first).lead(),
                is_spaced: false,
            };
        }
        let above = self.end_of(heading);
        self.edits.insert(above, [String::new()]);
        Spot { above, lead, is_spaced: false }
    }

    /// A new list has the bullet of the first task, unless that is a number.
    fn new_list(&self) -> LinePrefix {
        let PlanDocument { source, tasks, .. } = self.document;
        let usual = tasks.first().map(|task| TaskLine::of(source, task).lead().bullet);
        let usual = usual.filter(|bullet| !bullet.contains(char::is_alphanumeric));
        usual
            .map_or_else(LinePrefix::default, |bullet| LinePrefix { margin: String::new(), bullet })
    }

    /// The line of the outermost heading of a task's section, or the task's own if it is in none.
    fn top_of(&self, task: &FileItem) -> usize {
        let headings = &self.document.headings;
        let chain =
            std::iter::successors(Some(&headings[task.heading]), |it| Some(&headings[it.parent]));
        chain
            .take_while(|it| !it.title.is_empty())
            .last()
            .map_or(task.label.start, |top| top.lines.start)
    }

    /// The first place at or below the line `from` where a heading takes in none of what is there.
    fn room_for_heading(&self, from: Option<usize>) -> usize {
        let PlanDocument { source, headings, .. } = self.document;
        let later = &headings[headings.partition_point(|it| it.lines.start < from.unwrap_or(0))..];
        let is_top = |it: &&Heading| it.level == self.top_level && !it.title.is_empty();
        let next = later.iter().filter(is_top).find(|it| from.is_some() || it.is_findings);
        source.end_of_text(next.map_or(source.len(), |next| next.lines.start))
    }

    fn add_heading(&mut self, above: usize, text: &str) {
        self.edits.insert(
            above,
            [String::new(), format!("{} {text}", "#".repeat(self.top_level)), String::new()],
        );
    }

    /// Just below the text that stands directly under a heading.
    fn end_of(&self, heading: usize) -> usize {
        let PlanDocument { source, headings, .. } = self.document;
        source.end_of_text(headings.get(heading + 1).map_or(source.len(), |next| next.lines.start))
    }

    fn findings(&mut self, cuts: &Shortenings<'_>) {
        let PlanDocument { source, headings, findings, .. } = self.document;
        let wanted: HashSet<_> = self.plan.prose.findings.iter().map(String::as_str).collect();
        let mut written = HashSet::new();
        for finding in findings.iter().filter(|finding| !finding.text.is_empty()) {
            let text = cuts.apply(&finding.text);
            if !wanted.contains(&*text) {
                self.edits.remove(finding.lines.clone());
            }
            written.insert(text);
        }
        let new: Vec<_> =
            self.plan.prose.findings.iter().filter(|it| !written.contains(it.as_str())).collect();
        if new.is_empty() {
            return;
        }
        // A task can do without a real bullet, but a finding cannot.
        let mut lead = Some(self.new_list())
            .filter(|lead| lead.bullet.starts_with(['*', '+']))
            .unwrap_or_default();
        let above = if let Some(last) = findings.last() {
            let line = LineStart::read(source.line(last.lines.start));
            if line.bullet.is_some() && line.checkbox.is_empty() && !line.text.is_empty() {
                lead =
                    LinePrefix { margin: line.margin.to_owned(), bullet: line.lead().to_owned() }
                        .next();
            }
            last.lines.end
        } else if let Some(heading) = headings.iter().position(|heading| heading.is_findings) {
            self.edits.insert(self.end_of(heading), [String::new()]);
            self.end_of(heading)
        } else {
            self.add_heading(source.len(), "Findings");
            source.len()
        };
        for finding in new {
            self.edits.insert(
                above,
                [format!("{}{}{}", lead.margin, lead.bullet, escape::bullet(finding))],
            );
            lead = lead.next();
        }
    }
}

fn groups(plan: &Plan) -> Vec<Group<'_>> {
    let mut places = HashMap::new();
    let mut groups = Vec::new();
    for (at, item) in plan.items.iter().enumerate() {
        let parent = item.parent.as_ref().and_then(|id| places.get(id).copied());
        groups.push(
            parent
                .map_or(Group::Section(item.section.as_deref().unwrap_or_default()), Group::Under),
        );
        places.insert(&item.id, at);
    }
    groups
}

/// How many passages of the task's note the item's note begins with, and what it has after those.
fn split_note<'i>(task: &FileItem, item: &'i Item) -> (usize, Option<&'i str>) {
    if task.note() == item.note {
        return (task.note.len(), None);
    }
    let mut rest = item.note.as_deref();
    let mut kept = 0;
    for passage in &task.note {
        match rest.and_then(|rest| rest.strip_prefix(&passage.text)) {
            Some("") => rest = None,
            Some(after) if after.starts_with('\n') && !after.starts_with("\n\n") => {
                rest = Some(&after[1..])
            }
            Some(after) if after.starts_with(SEPARATOR) => rest = Some(after),
            _ => break,
        }
        kept += 1;
    }
    (kept, rest)
}

/// A brief or a section's text, and an empty line. It is Markdown, and is escaped only if it would add to the plan
/// or hide some of it. A heading that `may_stand` refuses becomes bold text, so that it takes in no items.
pub fn prose_lines(text: &str, may_stand: impl Fn(&Heading) -> bool) -> Vec<String> {
    let is_harmless = |it: &PlanDocument| {
        it.tasks.len() == 1 && it.findings.is_empty() && it.front_matter.is_none()
    };
    let Some(probe) =
        PlanDocument::read(format!("{text}\n\n- [ ] a").as_bytes()).ok().filter(is_harmless)
    else {
        return escape::note(text)
            .map(|line| line.replace("[ ]", "[ \\]"))
            .chain([String::new()])
            .collect();
    };
    let mut lines: Vec<_> =
        (0..probe.source.len() - 1).map(|line| probe.source.line(line).to_owned()).collect();
    for heading in probe.headings[1..].iter().filter(|heading| !may_stand(heading)) {
        let bold = format!("**{}**", lines[heading.lines.start].trim_matches(['#', ' ']));
        lines[heading.lines.clone()].fill(String::new());
        lines[heading.lines.start] = bold;
    }
    lines
}
