//! The one rule of writing: a write changes only what its author changed, against the plan as that author had been
//! shown it. Where someone else has changed the same item since, a person wins, and so does the earlier agent.
//! What a model did not write itself it can start, complete or cancel, but not drop, reword or move.
//!
//! Example: a model was shown `A, B`. A person then cancels B and adds C, and the model writes `☑ A, ▶ B`.
//! The plan becomes `☑ A, ☒ B, C`, and the result says that B and C were kept for the user.

use super::{
    Accepted, AgentId, Concern, Draft, Guard, Item, Knowledge, Party, Plan, Provenance, Rules,
    Status, Write, WriteError,
    accepted::{Kept, Why},
    changes::moved,
    checks::Hand,
    guard,
    notes::SEPARATOR,
    pairing::{Ids, is_same_work},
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
    /// Those of them whose holders have been silent since this writer arrived. One may be the run that it resumes.
    pub unattended: &'w [String],
    /// Set if a whole list speaks only of the items with these ids, and has the rest just to keep their places.
    pub named: Option<&'w [String]>,
}

impl<'w> Writer<'w> {
    /// One that shares its plan with no other agent.
    pub fn alone(knowledge: &'w Knowledge) -> Self {
        Self { knowledge, agent: None, taken: &[], unattended: &[], named: None }
    }

    fn owns(&self, item: &Item) -> bool {
        item.provenance.is_own_of(Party::of_model(self.agent))
    }
}

/// What becomes of one item. In its row, the base is what the model knew, ours what it wrote, and theirs the plan.
struct Ruling<'p> {
    row: ItemVersions<'p>,
    item: Option<Item>,
    /// Why that is not what the write asked for.
    why: Option<Why>,
}

struct Judge<'w> {
    writer: Writer<'w>,
    write: &'w Write,
    /// The write has an item in progress that no other agent had.
    has_own_work: bool,
    /// Nothing is open, so a new list may take the place of what models wrote.
    is_finished: bool,
    /// The plan is a file's, whose edits count as a person's whoever saved them.
    has_file: bool,
    max_chars: usize,
}

impl Plan {
    /// This plan after a model's write.
    pub fn apply(
        &self,
        write: &Write,
        writer: Writer<'_>,
        rules: &Rules,
    ) -> Result<Accepted, WriteError> {
        let known = writer.knowledge.of(self);
        let write = &self.with_sure_ids(write, known, writer);
        let intended = known.rewritten(write, self, rules)?;
        let ids = if write.merge { Ids::Kept } else { Ids::MayBeReused };
        let rows = line_up(known, &intended, self, ids, &|item| writer.owns(item));

        let is_own_work = |row: &ItemVersions<'_>| {
            let is_anothers =
                row.theirs.is_some_and(|item| item.provenance.started_by != writer.agent);
            is_in_progress(row.ours) && !(is_in_progress(row.theirs) && is_anothers)
        };
        let judge = Judge {
            writer,
            write,
            has_own_work: rows.iter().any(is_own_work),
            is_finished: self.open_items().next().is_none(),
            has_file: self.prose.file.is_some(),
            max_chars: rules.max_item_chars,
        };
        let mut rulings: Vec<_> = rows.into_iter().map(|row| judge.decide(row)).collect();
        // A new list follows what stays of a finished plan.
        if judge.is_finished && rulings.iter().all(|it| it.row.ours.and(it.row.theirs).is_none()) {
            rulings.sort_by_key(|ruling| ruling.row.theirs.is_none());
        }
        judge.fit_limit(&mut rulings, rules.max_items.max(self.items.len()))?;

        let concerns = if rules.guard == Guard::Off { Vec::new() } else { judge.inspect(&rulings) };
        if rules.guard == Guard::Strict && !concerns.is_empty() {
            return Err(WriteError::Guarded(concerns));
        }
        let mut kept: Vec<_> = rulings
            .iter()
            .filter_map(|ruling| ruling.kept().or_else(|| judge.cut_note(ruling)))
            .collect();
        let items =
            assemble(rulings.into_iter().filter_map(|it| Some((it.row, it.item?))).collect());
        let mut plan = Self { items, prose: self.prose.clone() };
        kept.extend(plan.keep_to_checks(self, Hand::Model(writer.agent), rules.checks));
        let findings_left_out = plan.prose.add_findings(&write.findings, rules);
        let mut accepted = Accepted::new(plan, intended, write, known, concerns, kept);
        accepted.findings_left_out = findings_left_out;
        Ok(accepted)
    }

    /// This plan after the write of a person who was shown `shown`. With `rules.checks`, it is a save of the run's file.
    pub fn edit(&self, shown: &Self, write: &Write, rules: &Rules) -> Result<Self, WriteError> {
        let intended = shown.rewritten(write, self, rules)?;
        let credited = |row: &ItemVersions<'_>| {
            let item = row.preferring_theirs()?;
            Some(Item { provenance: after_persons_edit(row.ours, item), ..item.clone() })
        };
        let rows = line_up(shown, self, &intended, Ids::MayBeReused, &|_| true);
        let items =
            assemble(rows.into_iter().filter_map(|row| Some((row, credited(&row)?))).collect());
        let prose = shown.prose.rewritten(&write.prose, rules)?;
        let mut plan = Self { items, prose: self.prose.following(&shown.prose, &prose) };
        for at in moved(self, &plan) {
            let item = &mut plan.items[at];
            item.provenance = after_persons_move(item);
        }
        let hand = if rules.checks.is_some() { Hand::File } else { Hand::Person };
        plan.keep_to_checks(self, hand, rules.checks);
        Ok(plan)
    }

    /// A model may have an id from the user, of an item that it was never shown. And one that gives other work the id
    /// of an item that it was handed has numbered a list of its own.
    fn with_sure_ids(&self, write: &Write, known: &Self, writer: Writer<'_>) -> Write {
        let mut write = write.clone();
        for draft in write.drafts.iter_mut().filter(|_| writer.named.is_none()) {
            let has_id = |item: &&Item| draft.id.as_ref() == Some(&item.id);
            let (current, shown) =
                (self.items.iter().find(has_id), known.items.iter().find(has_id));
            let Some(current) = current else { continue };
            let is_other_work = |text: &String| {
                let old = shown.unwrap_or(current);
                // "Add tests" does not reopen "Add tests for the parser".
                let reopens =
                    !old.status.is_open() && draft.status.map_or(!write.merge, Status::is_open);
                if reopens { old.content != *text } else { !is_same_work(&old.content, text) }
            };
            match &draft.content {
                None if shown.is_none() && write.merge => {
                    draft.content = Some(current.content.clone())
                }
                Some(text) if !writer.owns(current) && is_other_work(text) => draft.id = None,
                _ => {}
            }
        }
        write
    }
}

/// `old` is the item before a person's edit made `new` of it.
fn after_persons_edit(old: Option<&Item>, new: &Item) -> Provenance {
    let is_cancelled = new.status == Status::Cancelled;
    let Some(old) = old else {
        let cancelled_by = is_cancelled.then_some(Party::Person);
        return Provenance {
            by_person: true,
            added_by: Party::Person,
            cancelled_by,
            ..Provenance::default()
        };
    };
    if old.reads_as(new) {
        return old.provenance;
    }
    let is_put_back = old.status == Status::InProgress && new.status == Status::Pending;
    Provenance {
        started_by: old.provenance.started_by.filter(|_| new.status.is_open() && !is_put_back),
        noted_by: after_persons_move(old).noted_by.filter(|_| old.note == new.note),
        // Whoever changes a cancelled item and leaves it so has agreed to that.
        cancelled_by: is_cancelled.then_some(Party::Person),
        ..after_persons_move(old)
    }
}

/// The item becomes the person's, but its note stays its author's.
pub(super) fn after_persons_move(item: &Item) -> Provenance {
    let noted_by = item
        .note
        .as_ref()
        .map(|_| item.provenance.last_note())
        .filter(|(by, _)| *by != Party::Person);
    // A model that had cancelled its own item has still not given up another's.
    let was_fair = item.provenance.cancelled_by.is_some() && !item.provenance.is_abandoned();
    let cancelled_by = if was_fair { Some(Party::Person) } else { item.provenance.cancelled_by };
    Provenance {
        by_person: true,
        noted_by,
        cancelled_by,
        is_blocked_by_another: false,
        ..item.provenance
    }
}

impl Judge<'_> {
    fn decide<'p>(&self, row: ItemVersions<'p>) -> Ruling<'p> {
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
                None => {
                    (Some(Item { provenance: self.first_provenance(), ..written.clone() }), None)
                }
            },
            (None, None) => (None, None),
        };
        let item = item.map(|item| Item { provenance: self.provenance(row, &item), ..item });
        Ruling { row, item, why }
    }

    /// For an item that both the write and the plan have.
    fn between(
        &self,
        row: ItemVersions<'_>,
        written: &Item,
        current: &Item,
    ) -> (Item, Option<Why>) {
        if !self.is_named(written) {
            return (current.clone(), None);
        }
        let written = self.as_far_as_its_own(row, written, current);
        let changes_it = row.is_changed(&written);
        let is_open = written.status.is_open();
        if self.is_taken(current) && is_open {
            if self.claims(row) && self.writer.unattended.contains(&current.id) {
                return (current.clone(), Some(Why::Unattended));
            }
            if changes_it || self.is_pointed() {
                return (current.clone(), Some(Why::Taken));
            }
        }
        // Work that is done outranks work that another agent has only begun.
        let is_edited = self.writer.knowledge.is_edited(current);
        let ticks_begun_in_file = self.has_file
            && (current.status, written.status) == (Status::InProgress, Status::Completed)
            && row.base.is_some_and(|known| {
                known.status == Status::Pending && known.content == current.content
            });
        let closes_begun =
            ticks_begun_in_file || (!is_open && self.is_anothers(current) && !is_edited);
        // An item that the model knows from elsewhere, such as a file, has not changed since it was shown.
        let advances = [Status::Pending, Status::InProgress].contains(&current.status)
            && written.status != Status::Pending;
        let advances_unshown = row.base.is_none() && advances && !is_edited;
        if !row.is_changed(current)
            || written.reads_as(current)
            || (changes_it && closes_begun)
            || advances_unshown
        {
            // New words could take another's item away as surely as leaving it out.
            let why =
                self.reason_to_protect(current).filter(|_| written.content != current.content);
            let content = why.map_or(written.content, |_| current.content.clone());
            // A note that the write has only repeated does not replace a newer one.
            let is_repeated = row.base.is_some_and(|known| known.note == written.note);
            let (note, provenance) = if is_repeated {
                (current.note.clone(), current.provenance)
            } else {
                (written.note, written.provenance)
            };
            return (Item { content, note, provenance, ..written }, why);
        }
        (current.clone(), Some(self.changer_of(row, current)))
    }

    /// `written` with the notes of others, which a write that leaves them out has not asked to remove.
    fn as_far_as_its_own(&self, row: ItemVersions<'_>, written: &Item, current: &Item) -> Item {
        let shown = row.base.map_or(&current.note, |known| &known.note);
        let (note, noted_by) = match written.note == *shown {
            true => (written.note.clone(), current.provenance.noted_by),
            false => current.note_after(self.party(), written.note.as_deref(), self.max_chars),
        };
        Item { note, provenance: Provenance { noted_by, ..current.provenance }, ..written.clone() }
    }

    /// The item, if the write has a new note for it that did not fit beside another's.
    fn cut_note(&self, ruling: &Ruling<'_>) -> Option<Kept> {
        let (written, item) = (ruling.row.ours?, ruling.item.as_ref()?);
        let (note, stored) = (written.note.as_ref()?, item.note.as_ref()?);
        let is_new = ruling.row.base.is_none_or(|known| known.note != written.note)
            && self.is_named(written);
        let is_full = stored.chars().count() + SEPARATOR.len() >= self.max_chars;
        (is_new && is_full && !stored.contains(note))
            .then(|| Kept { why: Why::NoteIsFull, item: item.clone() })
    }

    /// Why an item stays that a whole list leaves out, if it does.
    fn reason_to_stay(&self, row: ItemVersions<'_>, current: &Item) -> Option<Why> {
        let Some(known) = row.base.filter(|known| known.reads_as(current)) else {
            return Some(self.changer_of(row, current));
        };
        let is_in_anothers_hands = current.provenance.is_blocked_by_another
            || (current.status.is_open() && !current.others_note(self.party()).is_empty());
        if self.is_taken(current) {
            Some(Why::Taken)
        } else if self.writer.knowledge.is_unseen(known) {
            Some(Why::Unseen)
        } else {
            self.reason_to_protect(current).or(is_in_anothers_hands.then_some(Why::Handed))
        }
    }

    /// Why the writer may not drop or reword this item, if it may not.
    fn reason_to_protect(&self, current: &Item) -> Option<Why> {
        match current.status.is_open() {
            _ if self.writer.owns(current) => None,
            true if current.provenance.by_person => Some(Why::PersonsItem),
            true => Some(Why::Handed),
            false => (!self.is_finished || !self.may_give_way(current)).then_some(Why::OnRecord),
        }
    }

    /// Whether new work may take this item's place. A file's lines are the person's, whoever first wrote them.
    fn may_give_way(&self, item: &Item) -> bool {
        let is_persons = item.provenance.by_person || (self.has_file && !self.writer.owns(item));
        !item.status.is_open() && !is_persons && !item.provenance.is_abandoned()
    }

    /// Models' closed items that the write left out make room, oldest first. Else a long-lived plan would fill up with them.
    fn fit_limit(&self, rulings: &mut Vec<Ruling<'_>>, limit: usize) -> Result<(), WriteError> {
        let mut items = rulings.iter().filter(|ruling| ruling.item.is_some()).count();
        rulings.retain(|Ruling { row, item, why }| {
            let was_left_out =
                matches!(why, Some(Why::Unseen | Why::OnRecord)) && row.ours.is_none();
            let goes = items > limit
                && was_left_out
                && item.as_ref().is_some_and(|item| self.may_give_way(item));
            items -= usize::from(goes);
            !goes
        });
        if items > limit { Err(WriteError::TooManyItems { items, limit }) } else { Ok(()) }
    }

    fn changer_of(&self, row: ItemVersions<'_>, current: &Item) -> Why {
        let knowledge = self.writer.knowledge;
        let is_of_first_plan =
            row.base.is_none() && current.provenance.by_person && knowledge.has_news();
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

    /// A claim that does not count passes to an agent that makes one.
    fn provenance(&self, row: ItemVersions<'_>, item: &Item) -> Provenance {
        let (old, was) = (item.provenance, row.theirs.map(|current| current.status));
        let takes_over =
            self.claims(row) && !row.theirs.is_some_and(|current| self.is_taken(current));
        let started_by = match item.status {
            Status::InProgress if was == Some(Status::InProgress) && !takes_over => old.started_by,
            Status::InProgress => self.writer.agent,
            Status::Pending if was == Some(Status::InProgress) => None,
            status => old.started_by.filter(|_| status.is_open()),
        };
        let cancelled_by = match (was, item.status) {
            (Some(Status::Cancelled), Status::Cancelled) => old.cancelled_by,
            (_, Status::Cancelled) => Some(self.party()),
            _ => None,
        };
        let is_blocked_by_another = match (was, item.status) {
            (Some(Status::Blocked), Status::Blocked) => old.is_blocked_by_another,
            (_, status) => status == Status::Blocked && !old.is_own_of(self.party()),
        };
        Provenance { started_by, cancelled_by, is_blocked_by_another, ..old }
    }

    fn first_provenance(&self) -> Provenance {
        Provenance { added_by: self.party(), ..Provenance::default() }
    }

    /// Whether the write takes this item for its writer. A whole list also repeats what others have in progress.
    fn claims(&self, row: ItemVersions<'_>) -> bool {
        let is_meant = self.is_pointed() || !self.has_own_work || !is_in_progress(row.base);
        is_meant
            && is_in_progress(row.ours)
            && row.ours.is_some_and(|written| self.is_named(written))
    }

    /// Whether the write has only what it means to say.
    fn is_pointed(&self) -> bool {
        self.write.merge || self.writer.named.is_some()
    }

    fn party(&self) -> Party {
        Party::of_model(self.writer.agent)
    }

    /// The guard looks only at what is the writer's own doing.
    fn inspect(&self, rulings: &[Ruling<'_>]) -> Vec<Concern> {
        let is_own_doing = |ruling: &&Ruling<'_>| {
            let Ruling { row, item, why } = ruling;
            let was_known = match row.theirs {
                Some(current) => {
                    !row.is_changed(current) && (row.base.is_some() || row.ours.is_some())
                }
                None => true,
            };
            was_known && why.is_none() && !item.as_ref().is_some_and(|item| self.is_anothers(item))
        };
        let own = rulings.iter().filter(is_own_doing);
        let before =
            Plan::of(own.clone().filter_map(|ruling| ruling.row.theirs).cloned().collect());
        let after = Plan::of(own.filter_map(Ruling::item_as_written).collect());
        guard::inspect(&before, &after)
    }

    /// Whether the write speaks of this item. A whole list speaks of all.
    fn is_named(&self, written: &Item) -> bool {
        let names_it = |draft: &Draft| match &draft.id {
            Some(id) => *id == written.id,
            None => draft.content.as_ref() == Some(&written.content),
        };
        match self.writer.named {
            Some(named) => named.contains(&written.id),
            None => !self.write.merge || self.write.drafts.iter().any(names_it),
        }
    }

    fn is_taken(&self, current: &Item) -> bool {
        let insists = self.writer.unattended.contains(&current.id)
            && self.writer.knowledge.was_warned_of(current);
        self.writer.taken.contains(&current.id) && !insists
    }

    /// Whether another agent has it in progress, whether or not that claim counts.
    fn is_anothers(&self, item: &Item) -> bool {
        item.provenance.started_by.is_some_and(|agent| Some(agent) != self.writer.agent)
    }
}

impl Ruling<'_> {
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
