//! An item's ``Check: `COMMAND` `` lines.
//!
//! They are read from the file's own bytes. Whatever plantail writes under an item is a quote, with its backticks
//! escaped, so nothing that a model or the API gave can become one.

use super::{
    PlanDocument,
    line::LineStart,
    pairing::{Shortenings, places},
};
use crate::plan::Plan;

const LABELS: [&str; 3] = ["Check:", "**Check:**", "**Check**:"];

#[derive(Debug, Default)]
pub struct CheckLines {
    /// The id of an item and a command of its, in the file's order.
    pub commands: Vec<(String, String)>,
    /// The numbers of the lines that look like one, and are none.
    pub doubtful: Vec<usize>,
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
            for at in task.note.iter().map(|passage| passage.lines.start) {
                let Some(command) = command_in(&LineStart::read(self.source.line(at))) else {
                    continue;
                };
                is_accounted_for[at] = true;
                found.commands.extend(id.map(|id| (id.clone(), command.to_owned())));
            }
        }
        let looks_like_one = |at: &usize| {
            let line = self.source.line(*at).to_lowercase();
            line.split_once("check:")
                .is_some_and(|(_, rest)| rest.trim_start_matches([' ', '*', '\\']).starts_with('`'))
        };
        let others = (0..self.source.len()).filter(|at| !is_accounted_for[*at]);
        found.doubtful = others.filter(looks_like_one).map(|at| at + 1).collect();
        found
    }
}

/// The command, if `line` is the label and then one span of code.
pub(super) fn command_in<'s>(line: &LineStart<'s>) -> Option<&'s str> {
    let code = LABELS.iter().find_map(|label| line.text.strip_prefix(label))?.trim_start();
    let fence = &code[..code.len() - code.trim_start_matches('`').len()];
    let command = code.strip_prefix(fence)?.strip_suffix(fence)?;
    let is_one_span = !fence.is_empty() && !command.contains(fence);
    Some(command.trim())
        .filter(|command| is_one_span && line.quote.is_none() && !command.is_empty())
}
