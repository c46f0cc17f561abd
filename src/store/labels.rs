//! The `labels` table: a row for each listed session, with all that a search goes by.
//!
//! It repeats the session's tenant and its time of activity, so that a search reads this table and no other.

use std::time::Duration;

use super::{Durability, Result, Row, Statement, Store, engine::sql, micros, new_id, now};
use crate::{
    plan::{Prose, Summary},
    session::{Author, Labels, PlanState, Revision, Session, SessionId, Stalling},
};

/// Every fold writes the row of each session that was active, so it is kept small. Item text beyond this is not searched.
const MAX_ITEM_BYTES: usize = 32 << 10;

/// The `progressed_at` of a session that has had no turn. A plan that waits for its agent cannot stall, so this is
/// later than any clock, yet exact as a JSON number.
pub(super) const NOT_BEGUN: u64 = 1 << 53;

/// In SQL, whether the plan of a row of `labels` is stalled, given the two parameters that say when one is. An active
/// plan's [`bit`] is 1.
macro_rules! is_stalled {
    ($before:literal, $turns:literal) => {
        concat!("state = 1 AND (progressed_at < ", $before, " OR turns_since >= ", $turns, ")")
    };
}

/// The same for the [`bit`] of its state, which is never stored as stalled. A model that goes in circles stalls its
/// session at once, with an active plan or with none.
macro_rules! current_state {
    ($before:literal, $turns:literal) => {
        concat!(
            "CASE WHEN ",
            $crate::store::labels::is_stalled!($before, $turns),
            " OR (circling = 1 AND state <= 1) THEN 4 ELSE state END"
        )
    };
}
pub(super) use {current_state, is_stalled};

pub(super) fn stalled_before(stalling: Stalling) -> u64 {
    now().saturating_sub(micros(stalling.time))
}

/// What a person has a session called. Each is as it is to be, changed or not.
pub struct Relabelling {
    pub name: Option<String>,
    pub title: Option<String>,
    pub project: Option<String>,
    pub git_branch: Option<String>,
}

impl Store {
    /// Gives `false` if the session is gone, or if another of its tenant has the name.
    ///
    /// It is no activity. Watchers learn of it by `relabelled_at`.
    pub async fn relabel(&self, id: SessionId, new: &Relabelling) -> Result<bool> {
        let rename = sql!(
            "UPDATE sessions SET name = ?2 WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM sessions AS other
                 WHERE other.name = ?2 AND other.tenant = sessions.tenant AND other.id <> ?1)",
            id,
            new.name
        );
        let relabel = sql!(
            "UPDATE labels SET relabelled_at = ?2, title = ?3, name_words = ?4, project = ?5, project_words = ?6,
             git_branch = ?7 WHERE session = ?1",
            id,
            now(),
            new.title,
            words(new.name.iter().chain(&new.title)),
            new.project,
            words(&new.project),
            new.git_branch
        );
        self.write(vec![rename.required(), relabel], Durability::Synced).await
    }
}

/// Follows the creation of the session's own row.
pub(super) fn creation(session: &Session) -> Statement {
    sql!(
        "INSERT INTO labels (session, tenant, active_at, state, progressed_at, name_words, by_person)
         SELECT id, tenant, active_at, 0, CASE WHEN turns = 0 THEN ?3 ELSE created_at END, ?2, 0
         FROM sessions WHERE id = ?1 AND listed = 1 ON CONFLICT DO NOTHING",
        session.id,
        words(&session.name),
        NOT_BEGUN
    )
}

/// Starts the clock by which its plan stalls, just before the turn, which thus counts as one without progress.
pub(super) fn first_turn(id: SessionId, at: u64) -> Statement {
    sql!(
        "UPDATE labels SET progressed_at = ?2, stall_told = 0 WHERE session = ?1 AND progressed_at = ?3",
        id,
        at - 1,
        NOT_BEGUN
    )
}

/// The session was active `at`, for so many turns. A label that is not given stays as it is, and so does `circling`.
pub(super) fn activity(
    id: SessionId,
    at: u64,
    turns: u64,
    labels: &Labels,
    circling: Option<bool>,
) -> Statement {
    sql!(
        "UPDATE labels SET active_at = ?2, turns_since = turns_since + ?3, client = coalesce(?4, client),
             model = coalesce(?5, model), project = coalesce(?6, project), project_words = coalesce(?7, project_words),
             circling = coalesce(?8, circling), git_branch = coalesce(?9, git_branch)
         WHERE session = ?1",
        id,
        at,
        turns,
        labels.client,
        labels.model,
        labels.project,
        labels.project.as_ref().map(|project| words([project])),
        circling.map(u64::from),
        labels.git_branch
    )
}

/// Follows the move of the session's row to `revision`. A plan that is only copied is no news to a webhook.
pub(super) fn revision_change(
    id: SessionId,
    revision: Option<&Revision>,
    at: u64,
) -> Vec<Statement> {
    let plan = Revision::plan_of(revision);
    let is_copy = revision.is_some_and(|revision| revision.author == Author::Copy);
    let entered = PlanState::of(plan).filter(|state| *state != PlanState::Active && !is_copy);
    // The event goes by the state that the labels had.
    let event = entered.map(|state| event(id, state, at, None));
    event.into_iter().chain([plan_change(id, revision, at)]).collect()
}

/// An event for each webhook that wants it, unless the session's labels have that state already. A plan that is
/// blocked or finished does not stall, and nor does one whose model is going in circles already.
///
/// A stall may be found long after it began. A webhook that was added more than `max_idle` after the session was last
/// active is left out, so that a new one does not hear of every plan that was ever abandoned.
pub(super) fn event(
    session: SessionId,
    state: PlanState,
    at: u64,
    max_idle: Option<Duration>,
) -> Statement {
    sql!(
        "INSERT INTO deliveries (webhook, event, session, revision, state, due_at)
         SELECT w.id, ?1, s.id, s.revision, ?3, ?4
         FROM sessions AS s JOIN labels AS l ON l.session = s.id CROSS JOIN webhooks AS w
         WHERE s.id = ?2 AND l.state <> ?3 AND w.states & ?3 <> 0 AND (?5 IS NULL OR w.added_at <= s.active_at + ?5)
         AND (?3 <> 4 OR (l.state <= 1 AND coalesce(l.circling, 0) = 0))",
        new_id(),
        session,
        bit(state),
        at,
        max_idle.map(micros)
    )
}

/// Progress is a change in how many items have each status, so a rewording or a note is none.
///
/// Once a person has written in a session's plan, the session is theirs for good, and does not expire by default.
pub(super) fn plan_change(id: SessionId, revision: Option<&Revision>, at: u64) -> Statement {
    let plan = Revision::plan_of(revision);
    let is_by_person = revision.is_some_and(|revision| revision.author == Author::Person)
        || plan.items.iter().any(|item| item.provenance.by_person);
    let Summary { pending, in_progress, blocked, completed, cancelled, .. } = plan.summary();
    let Prose { brief, sections, findings, .. } = &plan.prose;
    let prose = findings.iter().chain(sections.iter().map(|section| &section.title)).chain([brief]);
    let mut items = words(plan.items.iter().map(|item| &item.content).chain(prose));
    items.truncate(items.floor_char_boundary(MAX_ITEM_BYTES));
    sql!(
        "UPDATE labels SET state = ?2, item_words = ?3, tally = ?4,
             progressed_at = CASE WHEN tally = ?4 OR progressed_at = ?7 THEN progressed_at ELSE ?5 END,
             turns_since = CASE WHEN tally = ?4 THEN turns_since ELSE 0 END,
             stall_told = CASE WHEN tally = ?4 THEN stall_told ELSE 0 END,
             by_person = CASE WHEN ?6 = 1 THEN 1 ELSE by_person END
         WHERE session = ?1",
        id,
        PlanState::of(plan).map_or(0, bit),
        items,
        format!("{pending} {in_progress} {blocked} {completed} {cancelled}"),
        at,
        u64::from(is_by_person),
        NOT_BEGUN
    )
}

/// As a state is stored. Each has a bit of its own, so that a search can ask for several.
pub(super) fn bit(state: PlanState) -> u64 {
    match state {
        PlanState::Active => 1,
        PlanState::Blocked => 2,
        PlanState::Stalled => 4,
        PlanState::Finished => 8,
    }
}

pub(super) fn bits(states: &[PlanState]) -> u64 {
    states.iter().fold(0, |bits, state| bits | bit(*state))
}

pub(super) fn take_state(row: &mut Row) -> Result<Option<PlanState>> {
    let stored: u64 = row.take()?;
    Ok(PlanState::ALL.into_iter().find(|state| bit(*state) == stored))
}

/// The texts in one letter case, each followed by a space.
fn words<'t>(texts: impl IntoIterator<Item = &'t String>) -> String {
    texts.into_iter().map(|text| folded(text) + " ").collect()
}

/// Going through capitals makes one of `ß` and `ss`, and of `ς` and `σ`. PostgreSQL refuses a NUL.
pub(super) fn folded(text: &str) -> String {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text.to_ascii_lowercase();
    }
    let printable = text.chars().map(|c| if c.is_control() { ' ' } else { c });
    printable.flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect()
}
