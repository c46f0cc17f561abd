//! An item's ``Check: `COMMAND` `` lines.
//!
//! They are read from the file's own bytes. Whatever plantail writes under an item is a quote, with its backticks
//! escaped, so nothing that a model or the API gave can become one.

use std::collections::HashSet;

use super::{
    PlanDocument,
    entry::FileItem,
    line::LineStart,
    pairing::{Shortenings, places},
};
use crate::plan::Plan;

const LABEL: &str = "check";
const EMPHASIS: [char; 2] = ['*', '_'];

#[derive(Debug, Default)]
pub struct CheckLines {
    /// The id of an item and a command of its, in the file's order.
    pub commands: Vec<(String, String)>,
    /// The numbers of the lines that look like one, and are none.
    pub doubtful: Vec<usize>,
}

#[derive(Debug)]
pub struct ChangedCheck {
    /// Its item's text.
    pub item: String,
    pub command: String,
    /// Otherwise it is removed.
    pub is_added: bool,
}

impl PlanDocument {
    /// Those of the items that `plan` has.
    pub fn check_lines(&self, plan: &Plan) -> CheckLines {
        let mut ids = vec![None; self.tasks.len()];
        for (item, place) in plan.items.iter().zip(places(self, plan, &Shortenings::of(plan))) {
            place.into_iter().for_each(|at| ids[at] = Some(&item.id));
        }
        let mut found = CheckLines::default();
        let mut is_accounted_for = vec![false; self.source.len()];
        for (task, id) in self.tasks.iter().zip(ids) {
            for (at, command) in self.commands_of(task) {
                is_accounted_for[at] = true;
                found.commands.extend(id.map(|id| (id.clone(), command.to_owned())));
            }
        }
        let others = (0..self.source.len()).filter(|at| !is_accounted_for[*at]);
        let doubtful = others.filter(|at| looks_like_check(self.source.line(*at)));
        found.doubtful = doubtful.map(|at| at + 1).collect();
        found
    }

    /// The checks that `earlier` did not have, and those that an item which is still open has lost since.
    pub fn checks_changed_since(&self, earlier: &Self) -> Vec<ChangedCheck> {
        let known: HashSet<_> = earlier.checks().map(|(_, command)| command).collect();
        let kept: HashSet<_> = self.checks().collect();
        let open = self.tasks.iter().filter(|task| task.status.is_open());
        let open: HashSet<_> = open.map(|task| task.content.as_str()).collect();
        let added = self.checks().filter(|(_, command)| !known.contains(command));
        let lost = earlier.checks().filter(|it| open.contains(it.0) && !kept.contains(it));
        let changed = |is_added| {
            move |(item, command): (&str, &str)| ChangedCheck {
                item: item.into(),
                command: command.into(),
                is_added,
            }
        };
        added.map(changed(true)).chain(lost.map(changed(false))).collect()
    }

    /// Each command, after its item's text.
    fn checks(&self) -> impl Iterator<Item = (&str, &str)> {
        self.tasks.iter().flat_map(|task| {
            self.commands_of(task).map(|(_, command)| (task.content.as_str(), command))
        })
    }

    /// Each after the index of its line.
    fn commands_of(&self, task: &FileItem) -> impl Iterator<Item = (usize, &str)> {
        let starts = task.note.iter().map(|passage| passage.lines.start);
        starts.filter_map(|at| Some((at, command_in(&LineStart::read(self.source.line(at)))?)))
    }
}

/// The command, if `line` is the label and then one span of code, with or without a full stop.
pub(super) fn command_in<'s>(line: &LineStart<'s>) -> Option<&'s str> {
    let code = after_label(line.text.trim_start_matches(EMPHASIS))?;
    let code = code.strip_suffix('.').unwrap_or(code);
    let fence = &code[..code.len() - code.trim_start_matches('`').len()];
    let command = code.strip_prefix(fence)?.strip_suffix(fence)?;
    let is_one_span = !fence.is_empty() && !command.contains(fence);
    Some(command.trim())
        .filter(|command| is_one_span && line.quote.is_none() && !command.is_empty())
}

/// What follows the label, in any case and with any emphasis, if `text` begins with its word.
fn after_label(text: &str) -> Option<&str> {
    let is_filler = |c: char| c.is_whitespace() || EMPHASIS.contains(&c);
    let (_, rest) =
        text.split_at_checked(LABEL.len()).filter(|(word, _)| word.eq_ignore_ascii_case(LABEL))?;
    let rest = rest.strip_prefix(['s', 'S']).unwrap_or(rest).trim_start_matches(is_filler);
    Some(rest.strip_prefix([':', '：'])?.trim_start_matches(is_filler))
}

/// It has the label before some code, or is a person's line that begins with the label.
fn looks_like_check(line: &str) -> bool {
    let start = LineStart::read(line);
    let is_plain = start.quote.is_none() && start.mark.is_none();
    let mut labelled = line.char_indices().filter_map(|(at, _)| after_label(&line[at..]));
    (is_plain && after_label(start.text.trim_start_matches(EMPHASIS)).is_some())
        || labelled.any(|rest| rest.starts_with('`') || rest.starts_with("\\`"))
}
