//! Commits a turn, with its marks and revisions, in one transaction.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    Charge, Durability, Receipt, Result, Statement, Store, StoreError,
    engine::sql,
    labels, now,
    plans::append_revision,
    sessions::{creation, lock},
    to_json,
};
use crate::{
    recognise::Destination,
    session::{Billing, Id, Labels, Mark, Marked, PlanState, Revision, Session, SessionId},
    turn::{Commit, PlanChange},
};

/// What the proxy adds to a [`Commit`]: whose it is, what it cost, and how sure it has to be.
#[derive(Default)]
pub struct Stamp<'s> {
    /// The plan changes only if no turn that began after this one has been committed.
    pub newest_turn: Option<Id>,
    /// The mark of an agent that is heard from by this commit.
    pub agent: Option<Mark>,
    pub labels: Labels,
    pub charge: Option<&'s Charge>,
    /// It has to survive a power cut.
    pub sync: bool,
}

impl Store {
    /// Says whether it was stored. It is not if its session has been deleted, even if a new one has that id.
    pub async fn commit(
        &self,
        to: &Destination,
        commit: &Commit,
        stamp: Stamp<'_>,
    ) -> Result<bool> {
        let id = to.session.id;
        let billed =
            |charge: &Charge| Billing { turns: commit.turn.is_some().into(), ..charge.billing };
        let billing = stamp.charge.map(billed).unwrap_or_default();
        let revisions = commit
            .revisions
            .iter()
            .map(|revision| Ok((revision, to_json(revision)?)))
            .collect::<Result<Vec<_>>>()?;
        let copied = to.copied_turns.iter().filter(|_| commit.turn.is_some());
        let turns = copied
            .chain(commit.turn.iter().map(|turn| &turn.record))
            .map(|turn| Ok((turn, to_json(turn)?)))
            .collect::<Result<Vec<_>>>()?;
        let summary = commit.summary.as_ref();
        let summary_json = summary.map(|summary| to_json(&summary.record)).transpose()?;
        let own = commit
            .turn
            .as_ref()
            .map(|turn| turn.record.id)
            .or(summary.map(|summary| summary.record.id));
        let new_plan = self.new_plan(id, commit).await?;

        let receipt = stamp.charge.and_then(|charge| charge.receipt.as_ref());
        if let Some((receipt, turn)) = receipt.zip(own) {
            receipt.turn.get_or_init(|| (id, turn));
        }

        let circling = commit.turn.as_ref().map(|turn| turn.record.trail.repeats.turns_circling);
        let statements = || {
            let at = now();
            let mut statements = if to.is_new { creation(&to.session) } else { Vec::new() };
            statements.push(progress(&to.session, commit, stamp.newest_turn, billing, at));
            statements.extend(
                revisions
                    .iter()
                    .flat_map(|(revision, json)| append_revision(id, revision.id, json)),
            );
            let is_first_turn = to.session.billing.turns == 0 && billing.turns > 0;
            statements.extend(is_first_turn.then(|| labels::first_turn(id, at)));
            // The event goes by the labels as they were, so that a retry is no news.
            statements.extend(
                (circling == Some(1)).then(|| labels::event(id, PlanState::Stalled, at, None)),
            );
            statements.push(labels::activity(
                id,
                at,
                billing.turns,
                &stamp.labels,
                circling.map(|turns| turns > 0),
            ));
            statements.extend(
                new_plan.iter().flat_map(|new| labels::revision_change(id, new.as_deref(), at)),
            );
            let insert = |record: Id, parent: Option<Id>, is_summary: bool, json: &String| {
                let insert = "INSERT INTO turns VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO NOTHING";
                // Its being there already means that this is a retry of a commit that worked.
                Statement {
                    required: own == Some(record),
                    ..sql!(insert, id, record, parent, u64::from(is_summary), *json)
                }
            };
            statements
                .extend(turns.iter().map(|(turn, json)| insert(turn.id, turn.parent, false, json)));
            let mut leads = BTreeMap::new();
            if let Some(Marked { record, marks }) = &commit.turn {
                leads.extend(marks.iter().map(|mark| (*mark, record.id)));
            }
            if let Some((Marked { record, marks }, json)) = summary.zip(summary_json.as_ref()) {
                statements.push(insert(record.id, record.parent, true, json));
                leads.extend(marks.iter().map(|mark| (*mark, record.id)));
            }
            // An agent's mark leads to no turn, but to the time and to the number of its run.
            leads.extend(
                stamp.agent.map(|mark| (mark, Id::new(at, to.run.unwrap_or_else(rand::random)))),
            );
            statements.extend(leads.into_iter().map(|(mark, turn)| lead(mark, id, turn)));
            statements.extend(stamp.charge.into_iter().flat_map(Charge::statements));
            statements.extend(receipt.filter(|_| own.is_none()).map(Receipt::statement));
            statements
        };
        let durability = if stamp.sync { Durability::Synced } else { Durability::Committed };
        if !self.write_patiently(statements, durability).await?
            && !self.has_stored(id, own, commit, &stamp).await?
        {
            return Ok(false);
        }
        for (revision, json) in &revisions {
            self.revisions.put(id, revision.id, Arc::clone(revision), json.len());
        }
        for (turn, json) in &turns {
            self.turns.put(id, turn.id, Arc::clone(turn), json.len());
        }
        Ok(true)
    }

    /// Forgets that the agents of `run` were heard from, so that their claims lapse at once.
    pub async fn release(&self, session: SessionId, run: u64) -> Result<()> {
        let forget = sql!(
            "DELETE FROM marks WHERE session = ?1 AND substr(turn, 9) = ?2",
            session,
            run.to_be_bytes()
        );
        self.write(vec![lock(session), forget], Durability::Committed).await.map(drop)
    }

    /// The revision that `commit` moves the session to, if it does. A branch may have none, or one that is stored.
    async fn new_plan(
        &self,
        session: SessionId,
        commit: &Commit,
    ) -> Result<Option<Option<Arc<Revision>>>> {
        let Some(PlanChange { to, .. }) =
            commit.change.filter(|it| it.from.revision != it.to.revision)
        else {
            return Ok(None);
        };
        Ok(Some(match commit.revisions.iter().find(|revision| Some(revision.id) == to.revision) {
            Some(revision) => Some(revision.clone()),
            None => self.revision(session, to.revision).await?,
        }))
    }

    /// Whether an earlier try at `commit` worked, though its answer was lost.
    async fn has_stored(
        &self,
        session: SessionId,
        own: Option<Id>,
        commit: &Commit,
        stamp: &Stamp<'_>,
    ) -> Result<bool> {
        let query = match (own, commit.revisions.last()) {
            (Some(own), _) => {
                sql!("SELECT id FROM turns WHERE session = ?1 AND id = ?2", session, own)
            }
            (_, Some(last)) => {
                sql!("SELECT id FROM revisions WHERE session = ?1 AND id = ?2", session, last.id)
            }
            _ => match stamp.charge.and_then(|charge| charge.receipt.as_ref()) {
                Some(receipt) => sql!("SELECT mark FROM owned WHERE mark = ?1", receipt.mark),
                None => return Ok(false),
            },
        };
        Ok(self.one(query.lookup(), |_| Ok(())).await.map_err(StoreError::doubted)?.is_some())
    }
}

fn lead(mark: Mark, session: SessionId, turn: Id) -> Statement {
    sql!(
        "INSERT INTO marks VALUES (?1, ?2, ?3) ON CONFLICT (mark, session) DO UPDATE SET turn = excluded.turn",
        mark,
        session,
        turn
    )
}

/// Comes first, so that the session's row is locked for the rest of a commit that works.
fn progress(
    session: &Session,
    commit: &Commit,
    newest_turn: Option<Id>,
    billing: Billing,
    at: u64,
) -> Statement {
    let (change, head) = (commit.change, commit.turn.as_ref().map(|turn| turn.record.id));
    sql!(
            "UPDATE sessions SET active_at = ?2, head = CASE WHEN head IS NULL OR head < ?3 THEN ?3 ELSE head END,
                 revision = CASE WHEN ?4 = 1 THEN ?5 ELSE revision END,
                 edit = CASE WHEN ?4 = 1 THEN ?6 ELSE edit END,
                 turns = turns + ?7, rounds = rounds + ?8, prompt_tokens = prompt_tokens + ?9,
                 cached_tokens = cached_tokens + ?10, completion_tokens = completion_tokens + ?11,
                 recited_tokens = recited_tokens + ?12, tool_tokens = tool_tokens + ?13,
                 estimated_tokens = estimated_tokens + ?18
             WHERE id = ?1 AND created_at = ?14 AND (?4 = 0 OR (revision IS NOT DISTINCT FROM ?15
                 AND edit IS NOT DISTINCT FROM ?16 AND coalesce(head <= ?17, TRUE)))",
            session.id,
            at,
            head,
            u64::from(change.is_some()),
            change.and_then(|change| change.to.revision),
            change.and_then(|change| change.to.bulletin),
            billing.turns,
            billing.rounds,
            billing.prompt_tokens,
            billing.cached_tokens,
            billing.completion_tokens,
            billing.recited_tokens,
            billing.tool_tokens,
            session.created_at,
            change.and_then(|change| change.from.revision),
            change.and_then(|change| change.from.bulletin),
            newest_turn,
            billing.estimated_tokens
        )
        .required()
}
