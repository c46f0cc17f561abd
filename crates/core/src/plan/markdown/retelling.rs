//! Carries a change to a plan's brief, or to a section's text, into the document that those came from.

use std::collections::{HashMap, HashSet};

use super::{PlanDocument, source::LineEdits, update::prose_lines};
use crate::plan::{Plan, Rules};

impl PlanDocument {
    /// It with the lines that have since been added to the prose of `plan`, and without those that have been removed.
    /// `plan` has to come from this very document, since any other difference is taken for such a change.
    pub fn with_prose_of(self, plan: &Plan, rules: &Rules) -> Self {
        let old = self.as_shown(plan, rules).prose;
        let with_items: HashSet<_> = self.tasks.iter().map(|task| task.heading).collect();
        let end_of = |at: usize| {
            self.headings.get(at + 1).map_or(self.source.len(), |next| next.lines.start)
        };
        let mut edits = LineEdits::default();

        let is_briefs =
            |at: &usize| self.headings[*at].title.is_empty() || !with_items.contains(at);
        let lines = (0..self.headings.len())
            .filter(is_briefs)
            .flat_map(|at| self.headings[at].lines.start..end_of(at));
        let top = self.front_matter.as_ref().map_or(0, |front_matter| front_matter.end);
        self.retell(&old.brief, &plan.prose.brief, top, lines, &mut edits);

        let places: HashMap<_, _> =
            self.headings.iter().enumerate().map(|(at, it)| (&it.title, at)).collect();
        let new: HashMap<_, _> =
            plan.prose.sections.iter().map(|it| (&it.title, &it.text)).collect();
        for section in &old.sections {
            if let Some((at, text)) = places.get(&section.title).zip(new.get(&section.title)) {
                let top = self.headings[*at].lines.end;
                self.retell(&section.text, text, top, top..end_of(*at), &mut edits);
            }
        }
        if edits.is_empty() {
            return self;
        }
        Self::read(&self.source.edited(&edits))
            .ok()
            .filter(|it| it.tasks.len() == self.tasks.len())
            .unwrap_or(self)
    }

    /// `old` was read from some of `lines`. What `new` begins with goes above the line `top`.
    fn retell(
        &self,
        old: &str,
        new: &str,
        top: usize,
        lines: impl Iterator<Item = usize>,
        edits: &mut LineEdits,
    ) {
        if old == new {
            return;
        }
        let [old_lines, new_lines] =
            [old, new].map(|text| text.lines().map(str::trim).collect::<HashSet<_>>());
        let mut places = HashMap::new();
        for line in lines.filter(|line| self.is_prose[*line]) {
            let text = self.source.line(line).trim();
            if !text.is_empty() && old_lines.contains(text) && !new_lines.contains(text) {
                edits.remove(line..line + 1);
            }
            places.entry(text).or_insert(line);
        }
        let is_kept = |line: &str| !line.trim().is_empty() && old_lines.contains(line.trim());
        let mut above = top;
        for run in
            new.lines().collect::<Vec<_>>().chunk_by(|one, other| is_kept(one) == is_kept(other))
        {
            if is_kept(run[0]) {
                above = run
                    .iter()
                    .rev()
                    .find_map(|line| places.get(line.trim()))
                    .map_or(above, |line| line + 1);
            } else if run.iter().any(|line| !line.trim().is_empty()) {
                let mut added = prose_lines(run.join("\n").trim(), |heading| {
                    above == 0 && heading.title.is_empty()
                });
                added.pop_if(|_| self.source.line(above).is_empty());
                edits.insert(above, [String::new()].into_iter().chain(added));
            }
        }
    }
}
