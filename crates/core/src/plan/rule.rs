//! The one rule of writing: a write changes only what its author changed, against the plan as that author had been
//! shown it. Where someone else has changed the same item since, a person wins, and so does the earlier agent.
//!
//! Example: a model was shown `A, B`. A person then cancels B and adds C, and the model writes `☑ A, ▶ B`.
//! The plan becomes `☑ A, ☒ B, C`, and the result says that B and C were kept for the user.

use super::{
    Accepted, AgentId, Concern, Draft, Guard, Item, Knowledge, Party, Plan, Provenance, Rules, Status, Write,
    WriteError,
    accepted::{Kept, Why},
    guard,
    pairing::Ids,
    three_way::{ItemVersions, assemble, line_up},
};

/// The model that makes a write.
#[derive(Clone, Copy)]
pub struct Writer<'w> {
    pub knowledge: &'w Knowledge,
    /// Set in a plan that agents share.
    pub agent: Option<AgentId>,
    /// The ids of the items that other agents have in progress, where their claims count.
    pub taken: &'w [String],
}

impl<'w> Writer<'w> {
    /// One that shares its plan with no other agent.
    pub fn alone(knowledge: &'w Knowledge) -> Self {
        Self { knowledge, agent: None, taken: &[] }
    }
}

/// What becomes of one item. In its row, the base is what the model knew, ours what it wrote, and theirs the plan.
struct Verdict<'p> {
    row: ItemVersions<'p>,
    item: Option<Item>,
    /// Why that is not what the write asked for.
    why: Option<Why>,
}

struct Judge<'w> {
    writer: Writer<'w>,
    write: &'w Write,
    /// The write puts some item in progress that was not.
    starts_an_item: bool,
}

impl Plan {
    /// This plan after a model's write.
    pub fn apply(&self, write: &Write, writer: Writer<'_>, rules: &Rules) -> Result<Accepted, WriteError> {
        let known = writer.knowledge.of(self);
        let write = &self.with_texts_for_unknown_ids(write, known);
        let intended = known.rewritten(write, self, rules)?;
        let ids = if write.merge { Ids::Kept } else { Ids::MayBeReused };
        let rows = line_up(known, &intended, self, ids);

        let starts = |row: &ItemVersions<'_>| is_in_progress(row.ours) && !is_in_progress(row.theirs);
        let judge = Judge { writer, write, starts_an_item: rows.iter().any(starts) };
        let mut verdicts: Vec<_> = rows.into_iter().map(|row| judge.decide(row)).collect();
        fit_limit(&mut verdicts, rules.max_items.max(self.items.len()))?;

        let concerns = if rules.guard == Guard::Off { Vec::new() } else { judge.inspect(&verdicts) };
        if rules.guard == Guard::Strict && !concerns.is_empty() {
            return Err(WriteError::Guarded(concerns));
        }
        let kept = verdicts.iter().filter_map(Verdict::kept).collect();
        let plan = assemble(verdicts.into_iter().filter_map(|it| Some((it.row, it.item?))).collect());
        Ok(Accepted::new(plan, intended, write, known, concerns, kept))
    }

    /// This plan after the write of a person who was shown `shown`.
    pub fn edit(&self, shown: &Self, write: &Write, rules: &Rules) -> Result<Self, WriteError> {
        let intended = shown.rewritten(write, self, rules)?;
        let credited = |row: &ItemVersions<'_>| {
            let item = row.preferring_theirs()?;
            let old = row.ours.map(|old| old.provenance).unwrap_or_default();
            let stays_started = is_in_progress(row.ours) && item.status == Status::InProgress;
            let is_changed = row.ours.is_none_or(|old| !old.reads_as(item));
            let is_cancelled = item.status == Status::Cancelled;
            let provenance = Provenance {
                by_person: old.by_person || is_changed,
                added_by: if row.ours.is_some() { old.added_by } else { Party::Person },
                // Whoever changes a cancelled item and leaves it so has agreed to that.
                cancelled_by: if is_changed {
                    is_cancelled.then_some(Party::Person)
                } else {
                    old.cancelled_by
                },
                started_by: if stays_started { old.started_by } else { None },
            };
            Some(Item { provenance, ..item.clone() })
        };
        let rows = line_up(shown, self, &intended, Ids::MayBeReused);
        Ok(assemble(rows.into_iter().filter_map(|row| Some((row, credited(&row)?))).collect()))
    }

    /// A model may have an id from the user, of an item that it was never shown.
    fn with_texts_for_unknown_ids(&self, write: &Write, known: &Self) -> Write {
        let text_of = |draft: &Draft| {
            let has_id = |item: &&Item| draft.id.as_ref() == Some(&item.id);
            let item = self.items.iter().find(has_id)?;
            known.items.iter().find(has_id).is_none().then(|| item.content.clone())
        };
        let mut write = write.clone();
        if write.merge {
            for draft in write.drafts.iter_mut().filter(|draft| draft.content.is_none()) {
                draft.content = text_of(draft);
            }
        }
        write
    }
}

impl Judge<'_> {
    fn decide<'p>(&self, row: ItemVersions<'p>) -> Verdict<'p> {
        let (item, why) = match (row.ours, row.theirs) {
            (Some(written), Some(current)) => {
                let (item, why) = self.between(row, written, current);
                (Some(item), why)
            }
            (None, Some(current)) if self.write.merge => (Some(current.clone()), None),
            (None, Some(current)) => {
                let why = self.reason_to_stay(row, current);
                (why.map(|_| current.clone()), why)
            }
            (Some(written), None) => match row.base {
                Some(known) => (None, self.is_named(written).then(|| self.remover_of(known))),
                None => (Some(written.clone()), None),
            },
            (None, None) => (None, None),
        };
        let item = item.map(|item| Item { provenance: self.provenance(row, &item), ..item });
        Verdict { row, item, why }
    }

    /// For an item that both the write and the plan have.
    fn between(&self, row: ItemVersions<'_>, written: &Item, current: &Item) -> (Item, Option<Why>) {
        let mut written = written.clone();
        // A whole list that leaves out a person's note has not asked to remove it.
        if !self.write.merge && current.provenance.by_person && written.status == current.status {
            written.note = written.note.or_else(|| row.base?.note.clone());
        }
        if !self.is_named(&written) {
            return (current.clone(), None);
        }
        let changes_it = row.is_changed(&written);
        let is_open = written.status.is_open();
        if self.is_taken(current) && is_open && (changes_it || self.write.merge) {
            return (current.clone(), Some(Why::Taken));
        }
        // Work that is done outranks work that another agent has only begun.
        let closes_begun = !is_open && self.is_anothers(current) && !self.writer.knowledge.is_edited(current);
        if !row.is_changed(current) || written.reads_as(current) || (changes_it && closes_begun) {
            // New words could take a person's item away as surely as leaving it out.
            let is_reworded = written.content != current.content;
            if is_reworded && current.provenance.by_person && current.status.is_open() {
                return (Item { content: current.content.clone(), ..written }, Some(Why::PersonsItem));
            }
            return (written, None);
        }
        (current.clone(), Some(self.changer_of(row, current)))
    }

    /// Why an item stays that a whole list leaves out, if it does.
    fn reason_to_stay(&self, row: ItemVersions<'_>, current: &Item) -> Option<Why> {
        let Some(known) = row.base.filter(|known| known.reads_as(current)) else {
            return Some(self.changer_of(row, current));
        };
        if self.is_taken(current) {
            Some(Why::Taken)
        } else if self.writer.knowledge.is_unseen(known) {
            Some(Why::Unseen)
        } else if current.provenance.by_person && current.status.is_open() {
            Some(Why::PersonsItem)
        } else {
            None
        }
    }

    fn changer_of(&self, row: ItemVersions<'_>, current: &Item) -> Why {
        let knowledge = self.writer.knowledge;
        let is_of_first_plan = row.base.is_none() && current.provenance.by_person && knowledge.has_news();
        if knowledge.is_edited(current) || is_of_first_plan {
            Why::EditedByPerson
        } else if self.is_taken(current) {
            Why::Taken
        } else if row.base.is_none() && row.ours.is_none() {
            Why::Unseen
        } else {
            Why::ChangedByAgent
        }
    }

    fn remover_of(&self, known: &Item) -> Why {
        if self.writer.knowledge.was_removed_by_person(known) {
            Why::RemovedByPerson
        } else {
            Why::RemovedByAgent
        }
    }

    /// A claim that does not count passes to an agent that lists the item as in progress and starts no other.
    fn provenance(&self, row: ItemVersions<'_>, item: &Item) -> Provenance {
        let old = row.theirs.map(|current| current.provenance).unwrap_or_default();
        let takes_over = || {
            let asks = is_in_progress(row.ours) && row.ours.is_some_and(|written| self.is_named(written));
            asks && !self.starts_an_item && !row.theirs.is_some_and(|current| self.is_taken(current))
        };
        let started_by = match item.status {
            Status::InProgress if is_in_progress(row.theirs) && !takes_over() => old.started_by,
            Status::InProgress => self.writer.agent,
            _ => None,
        };
        let writer = Party::of_model(self.writer.agent);
        let cancelled_by = match (row.theirs.map(|current| current.status), item.status) {
            (Some(Status::Cancelled), Status::Cancelled) => old.cancelled_by,
            (_, Status::Cancelled) => Some(writer),
            _ => None,
        };
        let added_by = if row.theirs.is_some() { old.added_by } else { writer };
        Provenance { added_by, started_by, cancelled_by, ..old }
    }

    /// The guard looks only at what is the writer's own doing.
    fn inspect(&self, verdicts: &[Verdict<'_>]) -> Vec<Concern> {
        let is_own_doing = |verdict: &&Verdict<'_>| {
            let Verdict { row, item, why } = verdict;
            let was_known = match row.theirs {
                Some(current) => !row.is_changed(current) && (row.base.is_some() || row.ours.is_some()),
                None => true,
            };
            was_known && why.is_none() && !item.as_ref().is_some_and(|item| self.is_anothers(item))
        };
        let own = verdicts.iter().filter(is_own_doing);
        let before = Plan { items: own.clone().filter_map(|verdict| verdict.row.theirs).cloned().collect() };
        let after = Plan { items: own.filter_map(Verdict::item_as_written).collect() };
        guard::inspect(&before, &after)
    }

    /// Whether the write speaks of this item. A whole list speaks of all.
    fn is_named(&self, written: &Item) -> bool {
        let names_it = |draft: &Draft| match &draft.id {
            Some(id) => *id == written.id,
            None => draft.content.as_ref() == Some(&written.content),
        };
        !self.write.merge || self.write.drafts.iter().any(names_it)
    }

    fn is_taken(&self, current: &Item) -> bool {
        self.writer.taken.contains(&current.id)
    }

    /// Whether another agent has it in progress, whether or not that claim counts.
    fn is_anothers(&self, item: &Item) -> bool {
        item.provenance.started_by.is_some_and(|agent| Some(agent) != self.writer.agent)
    }
}

impl Verdict<'_> {
    fn kept(&self) -> Option<Kept> {
        Some(Kept { why: self.why?, item: self.row.theirs.or(self.row.base)?.clone() })
    }

    fn item_as_written(&self) -> Option<Item> {
        Some(Item { id: self.row.ours?.id.clone(), ..self.item.clone()? })
    }
}

fn is_in_progress(item: Option<&Item>) -> bool {
    item.is_some_and(|item| item.status == Status::InProgress)
}

/// Closed items that were kept unseen make room, oldest first. Else a long-lived plan would fill up with them.
fn fit_limit(verdicts: &mut Vec<Verdict<'_>>, limit: usize) -> Result<(), WriteError> {
    let mut items = verdicts.iter().filter(|verdict| verdict.item.is_some()).count();
    verdicts.retain(|verdict| {
        let is_closed = verdict.item.as_ref().is_some_and(|item| !item.status.is_open());
        let goes = items > limit && is_closed && verdict.why == Some(Why::Unseen);
        items -= usize::from(goes);
        !goes
    });
    if items > limit { Err(WriteError::TooManyItems { items, limit }) } else { Ok(()) }
}
