//! Commits a turn, with its marks and revisions, in one transaction.

use std::sync::Arc;

use super::{
    Charge, Durability, Receipt, Result, Statement, Store, StoreError, engine::sql, labels, new_id, now,
    plans::append_revision, sessions::creation, to_json,
};
use crate::session::{Billing, Id, Labels, Mark, Revision, Session, SessionId, Standing, TurnRecord};

/// What a turn adds to its session, at its end or after a hidden round.
pub struct Commit<'c> {
    pub session: &'c Session,
    /// Without this, a commit to a session that has been deleted is dropped, even if a new one has its id.
    pub creates: bool,
    /// Another session's turns, which this one's branch begins with.
    pub copied: &'c [Arc<TurnRecord>],
    pub revisions: &'c [Arc<Revision>],
    pub turn: Option<(Arc<TurnRecord>, Vec<Mark>)>,
    pub change: Option<PlanChange>,
    /// The mark of an agent that is heard from by this commit.
    pub agent: Option<Mark>,
    pub labels: Labels,
    /// What the session is billed.
    pub billing: Billing,
    /// What its tenant and its key are.
    pub charge: Option<&'c Charge>,
    pub sync: bool,
}

/// A move of the session's plan. If the session is not as this expects, nothing of the commit is stored.
#[derive(Clone, Copy)]
pub struct PlanChange {
    pub from: Standing,
    pub to: Standing,
    /// No turn that began after this one has been committed.
    pub newest_turn: Option<Id>,
}

impl Store {
    /// Says whether it was stored.
    pub async fn commit(&self, commit: Commit<'_>) -> Result<bool> {
        let id = commit.session.id;
        let revisions = commit
            .revisions
            .iter()
            .map(|revision| Ok((revision, to_json(revision)?)))
            .collect::<Result<Vec<_>>>()?;
        let own = commit.turn.as_ref().map(|(turn, _)| turn);
        let turns = commit
            .copied
            .iter()
            .chain(own)
            .map(|turn| Ok((turn, to_json(turn)?)))
            .collect::<Result<Vec<_>>>()?;
        let new_plan = self.new_plan(&commit).await?;

        let receipt = commit.charge.and_then(|charge| charge.receipt.as_ref());
        if let Some((receipt, turn)) = receipt.zip(own) {
            receipt.turn.get_or_init(|| (id, turn.id));
        }

        let statements = || {
            let at = now();
            let mut statements = if commit.creates { creation(commit.session) } else { Vec::new() };
            statements.push(commit.progress(at));
            statements.push(labels::activity(id, at, commit.billing.turns, &commit.labels));
            statements
                .extend(new_plan.iter().flat_map(|new| labels::revision_change(id, new.as_deref(), at)));
            statements
                .extend(revisions.iter().flat_map(|(revision, json)| append_revision(id, revision.id, json)));
            statements.extend(turns.iter().map(|(turn, json)| {
                let insert = sql!(
                    "INSERT INTO turns VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO NOTHING",
                    id,
                    turn.id,
                    turn.parent,
                    u64::from(turn.summary.is_some()),
                    *json
                );
                // Its being there already means that this is a retry of a commit that worked.
                Statement { required: own.is_some_and(|own| own.id == turn.id), ..insert }
            }));
            if let Some((turn, marks)) = &commit.turn {
                statements.extend(marks.iter().map(|mark| lead(*mark, id, turn.id)));
            }
            statements.extend(commit.agent.map(|mark| lead(mark, id, new_id())));
            statements.extend(commit.charge.into_iter().flat_map(Charge::statements));
            statements.extend(receipt.filter(|_| own.is_none()).map(Receipt::statement));
            statements
        };
        let durability = if commit.sync { Durability::Synced } else { Durability::Committed };
        if !self.write_patiently(statements, durability).await? && !self.has_stored(&commit).await? {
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

    /// The revision that `commit` moves the session to, if it does. A branch may have none, or one that is stored.
    async fn new_plan(&self, commit: &Commit<'_>) -> Result<Option<Option<Arc<Revision>>>> {
        let Some(PlanChange { to, .. }) = commit.change.filter(|it| it.from.revision != it.to.revision)
        else {
            return Ok(None);
        };
        Ok(Some(match commit.revisions.iter().find(|revision| Some(revision.id) == to.revision) {
            Some(revision) => Some(revision.clone()),
            None => self.revision(commit.session.id, to.revision).await?,
        }))
    }

    /// Whether an earlier try at `commit` worked, though its answer was lost.
    async fn has_stored(&self, commit: &Commit<'_>) -> Result<bool> {
        let session = commit.session.id;
        let query = match (&commit.turn, commit.revisions.last()) {
            (Some((turn, _)), _) => {
                sql!("SELECT id FROM turns WHERE session = ?1 AND id = ?2", session, turn.id)
            }
            (_, Some(last)) => {
                sql!("SELECT id FROM revisions WHERE session = ?1 AND id = ?2", session, last.id)
            }
            _ => match commit.charge.and_then(|charge| charge.receipt.as_ref()) {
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

impl<'c> Commit<'c> {
    /// A commit that adds nothing.
    pub fn to(session: &'c Session, creates: bool) -> Self {
        Self {
            session,
            creates,
            copied: &[],
            revisions: &[],
            turn: None,
            change: None,
            agent: None,
            labels: Labels::default(),
            billing: Billing::default(),
            charge: None,
            sync: false,
        }
    }

    /// Comes first, so that it locks the session's row.
    fn progress(&self, at: u64) -> Statement {
        let billing = self.billing;
        let change = self.change;
        let head = match &self.turn {
            Some((turn, _)) if turn.summary.is_none() => Some(turn.id),
            _ => None,
        };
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
            self.session.id,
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
            self.session.created_at,
            change.and_then(|change| change.from.revision),
            change.and_then(|change| change.from.bulletin),
            change.and_then(|change| change.newest_turn),
            billing.estimated_tokens
        )
        .required()
    }
}
