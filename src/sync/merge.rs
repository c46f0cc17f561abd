//! One pass over a file and its session: what was saved goes into the plan, and then the plan into the file.
//!
//! Example: the base is `A, B`, the plan `☑ A, B`, and the file `A, C, B`. All three become `☑ A, C, B`.
//!
//! All of it blocks, so that no pass is dropped half done.

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytesize::ByteSize;
use tokio::runtime::Handle;

use super::{
    base::{Base, Lock},
    disk,
};
use crate::{
    gateway::Tenant,
    plan::{
        DroppedWork, Item, Plan, PlanDocument, Prose, Rules, RunChecks, Status, Write, WriteError,
    },
    session::{Id, Labels, Revision, Session},
    store::{self, GivenDocument, Store},
};

/// How often a pass may lose to a save or to a turn.
const ATTEMPTS: usize = 64;
/// A file that has become shorter may be in the middle of a save, so it has to stay the same for this long.
const SETTLING_TIME: Duration = Duration::from_millis(100);

pub(super) struct Merger {
    pub path: PathBuf,
    /// The path as the agent would name it.
    pub label: String,
    pub limit: ByteSize,
    pub session: String,
    pub project: String,
    pub store: Arc<Store>,
    pub rules: Rules,
    /// A save during the run may be the agent's, so it is held to these.
    pub checks: Option<RunChecks>,
    pub warn: fn(&str),
    pub base: Base,
    pub runtime: Handle,
    /// The file and the revision that were last found to agree.
    pub agreed: Option<(Option<Vec<u8>>, Option<Id>)>,
    /// The plan's prose at the end of the last good pass.
    pub prose: Option<Prose>,
}

/// The session, if it is stored, and its latest revision.
struct Latest(Option<Session>, Option<Arc<Revision>>);

impl Latest {
    fn plan(&self) -> &Plan {
        Revision::plan_of(self.1.as_deref())
    }

    fn revision(&self) -> Option<Id> {
        self.1.as_ref().map(|revision| revision.id)
    }
}

impl Merger {
    /// Makes the file the session's plan, unless another run is at work or the last left changes to be merged.
    /// With `keeps_plan`, a stored plan outlives a missing file. Gives what the user is to be told.
    pub fn begin(&mut self, keeps_plan: bool) -> Result<Vec<String>> {
        let (path, lock) = self.lock()?;
        disk::remove_draft(&path);
        let is_alone = self.base.is_alone(&lock);
        let stored = self.stored()?;
        let has_plan = !stored.plan().items.is_empty();
        let found = match disk::read(&path, self.limit) {
            Ok(Some(bytes)) if has_plan || !is_blank(&bytes) => {
                self.parse(&bytes).map(|it| (bytes, it))
            }
            Ok(_) => {
                if is_alone {
                    self.base.remove(&lock);
                    if has_plan && !keeps_plan {
                        self.replace(&[], &Write::of(Plan::NONE))?;
                    }
                }
                return Ok(Vec::new());
            }
            Err(error) => Err(error),
        };
        let has_base = self.base.read(&lock)?.is_some();
        match found {
            Ok((_, document)) if has_base || !is_alone => Ok(document.remarks()),
            Ok((bytes, document)) => {
                self.replace(&bytes, &self.write_of(&document))?;
                self.base.write(&lock, &bytes)?;
                let reopened = reopened(stored.plan(), self.stored()?.plan());
                Ok(document.remarks().into_iter().chain(reopened).collect())
            }
            Err(error) if !has_plan => Err(error),
            Err(_) if has_base => Ok(Vec::new()),
            Err(_) => {
                self.base.write(&lock, &PlanDocument::default().updated_to(stored.plan()))?;
                Ok(Vec::new())
            }
        }
    }

    /// After an error the file is as it was.
    pub fn pass(&mut self) -> Result<()> {
        if let Some((file, revision)) = self.agreed.take()
            && file == disk::read(&self.path, self.limit)?
            && revision == self.stored()?.revision()
        {
            self.agreed = Some((file, revision));
            return Ok(());
        }
        let (path, lock) = self.lock()?;
        for _ in 0..ATTEMPTS {
            let (file, base) = (disk::read(&path, self.limit)?, self.base.read(&lock)?);
            if base.as_ref().is_some_and(|base| file.as_ref().map_or(0, Vec::len) < base.len()) {
                std::thread::sleep(SETTLING_TIME);
                if disk::read(&path, self.limit)? != file {
                    continue;
                }
            }
            let document = self.take_up(&lock, file.as_deref(), base.as_deref())?;

            let stored = self.stored()?;
            let is_unwritten = base.is_none() && file.as_deref().is_none_or(is_blank);
            let has_nothing =
                stored.1.is_none() || (is_unwritten && stored.plan().items.is_empty());
            let updated =
                if has_nothing { None } else { Some(self.updated(document, stored.plan())) };
            let Some(updated) = updated.filter(|updated| Some(updated) != file.as_ref()) else {
                self.agree(file, &stored);
                return Ok(());
            };
            PlanDocument::read(&updated).context("the plan cannot be written in its style")?;
            if disk::replace(&path, file.as_deref(), &updated, self.limit)? {
                self.base.write(&lock, &updated)?;
                self.agree(Some(updated), &stored);
                return Ok(());
            }
        }
        bail!("it keeps changing")
    }

    /// The file's prose changes only as a person has changed the plan's. It may say more than the plan does, as when
    /// our own write has left a section with no items.
    fn updated(&self, document: PlanDocument, plan: &Plan) -> Vec<u8> {
        let new = &plan.prose;
        let Some(old) = self
            .prose
            .as_ref()
            .filter(|old| old.brief != new.brief || old.sections != new.sections)
        else {
            return document.updated_to(plan);
        };
        let mut wanted = document.as_shown(plan, &self.rules);
        if old.brief != new.brief {
            let known: HashSet<_> = old.brief.lines().chain(new.brief.lines()).collect();
            let only_in_file = wanted.prose.brief.lines().filter(|line| !known.contains(line));
            wanted.prose.brief =
                new.brief.lines().chain(only_in_file).collect::<Vec<_>>().join("\n");
        }
        if old.sections != new.sections {
            wanted.prose.sections.clone_from(&new.sections);
        }
        document.with_prose_of(&wanted, &self.rules).updated_to(plan)
    }

    fn agree(&mut self, file: Option<Vec<u8>>, stored: &Latest) {
        self.agreed = Some((file, stored.revision()));
        self.prose = Some(stored.plan().prose.clone());
    }

    /// The last run to end removes the base, unless the file still lacks something.
    pub fn end(&mut self) {
        let Ok((_, lock)) = self.lock() else { return };
        if self.base.is_alone(&lock) && self.agreed.is_some() {
            self.base.remove(&lock);
        }
        self.base.leave(&lock);
    }

    /// Stores what has changed from `base` to `file` as a person's edit.
    fn take_up(
        &self,
        lock: &Lock,
        file: Option<&[u8]>,
        base: Option<&[u8]>,
    ) -> Result<PlanDocument> {
        if base.is_none() && file.is_none_or(is_blank) {
            return Ok(PlanDocument::default());
        }
        let file = file.context("it is missing")?;
        ensure!(
            !base.is_some_and(|base| disk::is_cut_off(base, file)),
            "it stops in the middle of a line; if that is meant, end the line"
        );
        let mut document = self.parse(file)?;
        if self.stored()?.1.is_none() {
            // Deleting a session is no way to empty a file.
            self.replace(file, &self.write_of(&document))?;
        } else if base != Some(file) {
            let before = base.and_then(|base| PlanDocument::read(base).ok()).unwrap_or_default();
            let stored = self.stored()?;
            self.edit(file, true, |plan| self.after_save(plan, &before, &document))?;
            // If that was all that the save did, the lines come back just as they were.
            if self.has_put_back(&document)? && self.stored()?.plan() == stored.plan() {
                document = before;
            }
        }
        if base != Some(file) {
            self.base.write(lock, file)?;
        }
        Ok(document)
    }

    /// Whether the plan has kept an item that `saved` lacks, for the sake of its check. The user is told.
    fn has_put_back(&self, saved: &PlanDocument) -> Result<bool> {
        if self.checks.is_none() {
            return Ok(false);
        }
        let stored = self.stored()?;
        let shown = saved.as_shown(stored.plan(), &self.rules);
        let is_missing = |item: &&Item| shown.items.iter().all(|it| it.id != item.id);
        let checked = stored.plan().items.iter().filter(|item| item.check.is_some());
        let Some(item) = checked.into_iter().find(is_missing) else { return Ok(false) };
        (self.warn)(&format!(
            "{}: \"{}\" is put back, since its check has yet to pass; a person can remove it with `plantail edit`",
            self.label, item.content
        ));
        Ok(true)
    }

    fn parse(&self, bytes: &[u8]) -> Result<PlanDocument> {
        ensure!(!is_blank(bytes), "it is empty; to start afresh, delete it between runs");
        let document = PlanDocument::read(bytes)?;
        Plan::NONE
            .edit(Plan::NONE, &self.write_of(&document), &self.rules)
            .map_err(|error| anyhow!(error.for_people()))?;
        Ok(document)
    }

    fn write_of(&self, document: &PlanDocument) -> Write {
        let mut write = document.write(&self.rules);
        write.prose.file = Some(self.label.clone());
        write
    }

    /// `plan` after the file has changed from `before` to `saved`.
    ///
    /// A tick that the file still lacks outlives a new note, and a start too, which may be that of a run with another store.
    fn after_save(
        &self,
        plan: &Plan,
        before: &PlanDocument,
        saved: &PlanDocument,
    ) -> Result<Plan, WriteError> {
        let (shown, mut write) = (before.as_shown(plan, &self.rules), self.write_of(saved));
        let ticked = plan.items.iter().filter(|item| item.status == Status::Completed);
        let ticked: HashSet<_> = ticked.map(|item| &item.id).collect();
        let is_unwritten =
            |item: &&Item| item.status != Status::Completed && ticked.contains(&item.id);
        let unwritten: HashMap<_, _> =
            shown.items.iter().filter(is_unwritten).map(|it| (&it.id, it)).collect();
        if !unwritten.is_empty() {
            let intended = shown.edit(&shown, &write, &self.rules)?;
            for (draft, new) in write.drafts.iter_mut().zip(&intended.items) {
                let Some(old) = unwritten.get(&new.id).filter(|old| old.content == new.content)
                else {
                    continue;
                };
                let is_changed = !old.reads_as(new);
                if is_changed && [old.status, Status::InProgress].contains(&new.status) {
                    draft.status = Some(Status::Completed);
                }
            }
        }
        let mut edited = plan.edit(&shown, &write, &Rules { checks: self.checks, ..self.rules })?;
        // Another run on this file may have the checks that this one lacks.
        edited.doubt_ticks(plan);
        saved.credit_comments(&mut edited);
        Ok(edited)
    }

    /// Stores `file`, and its `write` as that of a person who saw the current plan.
    fn replace(&self, file: &[u8], write: &Write) -> Result<()> {
        self.edit(file, false, |plan| plan.edit(plan, write, &self.rules))
    }

    /// Stores `file`, and what `change` makes of the current plan as a person's edit. One that `is_in_run` may
    /// be the agent's.
    fn edit(
        &self,
        file: &[u8],
        is_in_run: bool,
        change: impl Fn(&Plan) -> Result<Plan, WriteError>,
    ) -> Result<()> {
        let document = GivenDocument { bytes: file, is_file: true };
        for _ in 0..ATTEMPTS {
            let stored = self.stored()?;
            let before = stored.plan();
            let plan = change(before).map_err(|error| anyhow!(error.for_people()))?;
            if let Some(session) = stored.0.as_ref().filter(|_| plan == *before) {
                return Ok(self
                    .runtime
                    .block_on(self.store.keep_document(session.id, document))?);
            }
            let is_new = stored.0.is_none();
            let session =
                stored.0.clone().unwrap_or_else(|| self.tenant().new_session(Some(&self.session)));
            let by = Some(self.label.clone());
            let mut revision =
                Revision::of_person(store::new_id(), session.standing, before, plan, by);
            if is_in_run {
                revision.dropped_work = deleted_work(before, &revision);
            }
            let labels =
                Labels { project: is_new.then(|| self.project.clone()), ..Labels::default() };
            if self.runtime.block_on(self.store.edit(
                &session,
                is_new,
                &revision,
                &labels,
                Some(document),
            ))? {
                return Ok(());
            }
        }
        bail!("too many agents are writing its plan at once")
    }

    fn stored(&self) -> Result<Latest> {
        self.runtime.block_on(async {
            let Some(session) = self.tenant().session(&self.store, &self.session).await? else {
                return Ok(Latest(None, None));
            };
            let revision = self.store.revision(session.id, session.standing.revision).await?;
            Ok(Latest(Some(session), revision))
        })
    }

    fn tenant(&self) -> Tenant {
        Tenant::new(&self.store, Tenant::SINGLE)
    }

    /// A link is followed afresh each time, since a checkout may point it elsewhere.
    fn lock(&self) -> Result<(PathBuf, Lock)> {
        let path = disk::resolve(&self.path);
        let lock = self.base.lock(disk::folder_of(&path))?;
        Ok((path, lock))
    }
}

/// The open items that a save has deleted, unless it has as many new ones: a line in other words reads as a new item.
fn deleted_work(before: &Plan, save: &Revision) -> Vec<DroppedWork> {
    let was_open = |text: &&String| before.open_items().any(|item| item.content == **text);
    let deleted: Vec<_> = save.changes.dropped.iter().filter(was_open).collect();
    if deleted.len() <= save.changes.added.len() {
        return Vec::new();
    }
    let work = |content: &String| DroppedWork { content: content.clone(), abandoned: true };
    deleted.into_iter().map(work).collect()
}

fn is_blank(bytes: &[u8]) -> bool {
    bytes.trim_ascii().is_empty()
}

/// What to say if the file has undone ticks of the stored plan.
fn reopened(before: &Plan, after: &Plan) -> Option<String> {
    let closed = before.items.iter().filter(|item| !item.status.is_open());
    let closed: HashSet<_> = closed.map(|item| (&item.id, &item.content)).collect();
    let count =
        after.open_items().filter(|item| closed.contains(&(&item.id, &item.content))).count();
    (count > 0).then(|| {
        format!("items that the stored plan had closed are open again, as it says: {count}")
    })
}
