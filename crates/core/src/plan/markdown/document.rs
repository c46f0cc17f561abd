//! A person's file, kept whole: what it says as a write, and the same bytes with a plan's changes made in them.

use std::collections::HashSet;

use super::{
    EMPTY_PLAN,
    commonmark::{Inline, id_in, pieces},
    cursor::FrontMatter,
    entry::{FileItem, Passage},
    error::MarkdownError,
    headings::{self, Heading},
    outline::Structure,
    pairing::{Shortenings, places},
    source::{LineEdits, Source},
    style::Style,
    update,
};
use crate::plan::{
    Draft, Item, Plan, Prose, ProseDraft, Rules, Section, Status, Write,
    rule::after_persons_move,
    write::{FreshIds, MAX_ID_CHARS},
};
use crate::text::cut;

#[derive(Clone, Debug)]
pub struct PlanDocument {
    pub(super) source: Source,
    pub(super) tasks: Vec<FileItem>,
    pub(super) headings: Vec<Heading>,
    pub(super) findings: Vec<Passage>,
    /// Set in a plan of Cursor's.
    pub(super) front_matter: Option<FrontMatter>,
    /// What `[-]` means here.
    pub(super) dash: Option<Status>,
    /// New items are written with their ids.
    pub(super) has_ids: bool,
    /// For each line, whether it is none of an item, a finding and a comment.
    pub(super) is_prose: Vec<bool>,
    remarks: Vec<String>,
}

impl Default for PlanDocument {
    fn default() -> Self {
        Self::of(Source::default(), Structure::default(), None)
    }
}

impl PlanDocument {
    pub fn read(bytes: &[u8]) -> Result<Self, MarkdownError> {
        let source = Source::decode(bytes)?;
        let front_matter = FrontMatter::read(&source)?;
        let outline = Structure::read(&source, front_matter.as_ref())?;
        Ok(Self::of(source, outline, front_matter))
    }

    fn of(source: Source, outline: Structure, front_matter: Option<FrontMatter>) -> Self {
        let Structure { lists, headings, dash, hidden } = outline;
        let mut is_prose = vec![true; source.len()];
        let findings = lists.findings.iter().map(|finding| finding.lines.clone());
        for lines in lists.tasks.iter().flat_map(FileItem::own_lines).chain(findings).chain(hidden)
        {
            is_prose[lines].fill(false);
        }
        let (tasks, findings, remarks) = (lists.tasks, lists.findings, lists.remarks);
        let has_ids = tasks.iter().any(|task| task.id.is_some());
        Self { source, tasks, headings, findings, front_matter, dash, has_ids, is_prose, remarks }
    }

    pub(super) fn with_ids() -> Self {
        Self { has_ids: true, ..Self::default() }
    }

    /// As it was read.
    pub fn bytes(&self) -> Vec<u8> {
        self.source.edited(&LineEdits::default())
    }

    /// How its doubtful lines were read, in words for its author.
    pub fn remarks(&self) -> Vec<String> {
        self.remarks.clone()
    }

    /// A replace with all that it says. A text that is too long for `rules` is cut.
    pub fn write(&self, rules: &Rules) -> Write {
        let (mut brief, mut sections) =
            headings::prose(&self.source, &self.headings, &self.tasks, &self.is_prose);
        if let Some(front_matter) = &self.front_matter {
            brief = format!("{}\n\n{brief}", front_matter.brief).trim().to_owned();
        }
        for Section { title, .. } in &mut sections {
            *title = cut(title, rules.max_item_chars);
        }
        let findings =
            self.findings.iter().map(|finding| cut(&finding.text, rules.max_item_chars)).collect();
        let prose = ProseDraft {
            brief: Some(brief),
            sections: Some(sections),
            findings: Some(findings),
            file: None,
        };
        Write { prose, ..Write::list(self.drafts(rules.max_item_chars)) }
    }

    pub(super) fn drafts(&self, max_chars: usize) -> Vec<Draft> {
        let is_cursors = self.front_matter.is_some();
        let draft = |task: &FileItem| Draft {
            id: task.id.clone().filter(|id| !is_cursors || id.chars().nth(MAX_ID_CHARS).is_none()),
            content: Some(cut(&task.content, max_chars)),
            status: Some(task.status),
            note: task.note().map(|note| cut(&note, max_chars)),
            section: Some(cut(&self.headings[task.heading].title, max_chars)),
            parent: task.parent.is_none().then(String::new),
            under: task.parent,
        };
        self.tasks.iter().map(draft).collect()
    }

    /// What it says, as a plan whose items have the ids and the provenance of the same items of `plan`.
    pub fn as_shown(&self, plan: &Plan, rules: &Rules) -> Plan {
        let mut known = vec![None; self.tasks.len()];
        for (item, place) in plan.items.iter().zip(places(self, plan, &Shortenings::of(plan))) {
            place.into_iter().for_each(|at| known[at] = Some(item));
        }
        let Write { drafts, prose, .. } = self.write(rules);
        let used: HashSet<_> = plan.items.iter().map(|item| &item.id).collect();
        let mut fresh = FreshIds::after(
            plan.items.iter(),
            self.tasks.iter().filter_map(|task| task.id.as_ref()),
        );
        let mut items: Vec<Item> = Vec::new();
        for (draft, known) in drafts.into_iter().zip(known) {
            let id = known.map(|item| item.id.clone()).or(draft.id.filter(|id| !used.contains(id)));
            items.push(Item {
                id: id.unwrap_or_else(|| fresh.assign()),
                content: draft.content.unwrap_or_default(),
                status: draft.status.unwrap_or_default(),
                note: draft.note,
                section: draft.section.filter(|title| !title.is_empty()),
                parent: draft.under.map(|parent| items[parent].id.clone()),
                check: known.and_then(|item| item.check.clone()),
                provenance: known.map(|item| item.provenance).unwrap_or_default(),
            });
        }
        // Prose that is over the limits was never taken up, so nobody was shown it.
        let prose = Prose { file: plan.prose.file.clone(), ..Prose::NONE }.rewritten(&prose, rules);
        Plan { items, prose: prose.unwrap_or_else(|_| plan.prose.clone()) }
    }

    /// Makes the person's each item of `plan` whose lines have a comment. The plan does not show one, so a model
    /// would drop it unawares.
    pub fn credit_comments(&self, plan: &mut Plan) {
        let is_comment = |piece: &Inline<'_>| matches!(piece, Inline::Comment { inside, .. } if id_in(inside).is_none());
        let has_comment =
            |line: &str| line.contains("<!--") && pieces(line.trim()).iter().any(is_comment);
        let is_commented = |task: &FileItem| {
            task.own_lines().flatten().any(|at| has_comment(self.source.line(at)))
        };
        if !self.tasks.iter().any(is_commented) {
            return;
        }
        let places = places(self, plan, &Shortenings::of(plan));
        for (item, place) in plan.items.iter_mut().zip(places) {
            if !item.provenance.by_person && place.is_some_and(|at| is_commented(&self.tasks[at])) {
                item.provenance = after_persons_move(item);
            }
        }
    }

    /// Its bytes, changed only where the items and the findings of `plan` differ. An empty one gets the whole plan.
    ///
    /// Example: `* [ ] A\r\n* [X] B\r\n` and the plan `☑ A, ☑ B, C` give `* [X] A\r\n* [X] B\r\n* [ ] C\r\n`.
    pub fn updated_to(&self, plan: &Plan) -> Vec<u8> {
        if self.source.is_blank() && !plan.prose.brief.is_empty() {
            let mut edits = LineEdits::default();
            let titles: HashSet<_> =
                plan.items.iter().filter_map(|item| item.section.as_ref()).collect();
            let is_no_section =
                |heading: &Heading| !titles.iter().any(|title| heading.title.starts_with(*title));
            edits.insert(0, update::prose_lines(&plan.prose.brief, is_no_section));
            edits.insert(0, [EMPTY_PLAN.to_owned()]);
            if let Ok(with_brief) = Self::read(&self.source.edited(&edits)) {
                return Self { has_ids: self.has_ids, ..with_brief }.updated_to(plan);
            }
        }
        let bytes = self.edited(plan, self.dash);
        // What showed the file to be Kiro's may have gone, and then `[-]` says nothing.
        let may_have_dash = self.dash.is_some() && plan.summary().in_progress > 0;
        if may_have_dash && Self::read(&bytes).is_err() { self.edited(plan, None) } else { bytes }
    }

    fn edited(&self, plan: &Plan, dash: Option<Status>) -> Vec<u8> {
        let mut edits = update::edits(self, plan, &Style::of(self, dash));
        if !edits.is_empty() && self.front_matter.is_none() {
            let marks =
                (0..self.source.len()).filter(|line| self.source.line(*line).trim() == EMPTY_PLAN);
            marks.for_each(|line| edits.remove(line..line + 1));
            if plan.items.is_empty() && Self::read(&self.source.edited(&edits)).is_err() {
                edits.insert(self.source.len(), [String::new(), EMPTY_PLAN.to_owned()]);
            }
        }
        self.source.edited(&edits)
    }
}
