//! Commits turns, and walks the turn tree.

use std::sync::Arc;

use super::{
    Durability, Result, Row, Statement, Store, engine::sql, now, plans::append_revision, sessions::creation,
    to_json,
};
use crate::session::{Billing, Id, Mark, Revision, Session, SessionId, State, TurnRecord};

/// Turns fetched at once when the cache lacks one.
const BRANCH_PAGE: u64 = 256;
const MAX_LATER_TURNS: u64 = 4096;

/// What a turn adds to its session, at its end or after a hidden round.
pub struct Commit<'c> {
    pub session: &'c Session,
    /// Without this, a commit to a session that has been deleted is dropped.
    pub creates: bool,
    /// Another session's turns, which this one's branch begins with.
    pub copied: &'c [Arc<TurnRecord>],
    pub revisions: &'c [Arc<Revision>],
    pub turn: Option<(Arc<TurnRecord>, Vec<Mark>)>,
    /// Makes this branch the session's current one, unless a person has edited the plan since.
    pub current: Option<&'c State>,
    pub billing: Billing,
    pub sync: bool,
}

impl Store {
    pub async fn commit(&self, commit: Commit<'_>) -> Result<()> {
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

        let statements = || {
            let mut statements = Vec::from_iter(commit.creates.then(|| creation(commit.session)));
            statements.push(commit.progress());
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
                statements.extend(marks.iter().map(|mark| {
                    sql!(
                        "INSERT INTO marks VALUES (?1, ?2, ?3) ON CONFLICT (mark, session) DO UPDATE SET turn = excluded.turn",
                        *mark, id, turn.id
                    )
                }));
            }
            statements
        };
        self.write_patiently(
            statements,
            if commit.sync { Durability::Synced } else { Durability::Committed },
        )
        .await?;
        revisions.iter().for_each(|(revision, json)| {
            self.revisions.put(id, revision.id, Arc::clone(revision), json.len())
        });
        turns.iter().for_each(|(turn, json)| self.turns.put(id, turn.id, Arc::clone(turn), json.len()));
        Ok(())
    }

    pub async fn turn(&self, session: SessionId, id: Id) -> Result<Option<Arc<TurnRecord>>> {
        Ok(self.ancestry(session, Some(id), 1).await?.pop())
    }

    /// Up to `count` turns, from `tip` back through its ancestors.
    pub async fn ancestry(
        &self,
        session: SessionId,
        mut tip: Option<Id>,
        count: usize,
    ) -> Result<Vec<Arc<TurnRecord>>> {
        let mut branch = Vec::new();
        while let Some(id) = tip.filter(|_| branch.len() < count) {
            match self.turns.get(session, id) {
                Some(turn) => branch.push(turn),
                None => {
                    let page = self
                        .fetch_ancestry(session, id, BRANCH_PAGE.min((count - branch.len()) as u64))
                        .await?;
                    if page.is_empty() {
                        break;
                    }
                    branch.extend(page);
                }
            }
            tip = branch.last().and_then(|turn| turn.parent);
        }
        Ok(branch)
    }

    /// The turns after `id` with their parents, oldest first, leaving out side requests.
    pub async fn turns_after(&self, session: SessionId, id: Id) -> Result<Vec<(Id, Option<Id>)>> {
        let later = sql!(
            "SELECT id, parent FROM turns WHERE session = ?1 AND id > ?2 AND side = 0 ORDER BY id LIMIT ?3",
            session,
            id,
            MAX_LATER_TURNS
        );
        self.all(later, |row| Ok((row.take()?, row.take()?))).await
    }

    /// Newest first.
    pub async fn turns_before(&self, session: SessionId, id: Id, limit: u64) -> Result<Vec<Arc<TurnRecord>>> {
        let page = sql!(
            "SELECT record FROM turns WHERE session = ?1 AND id < ?2 ORDER BY id DESC LIMIT ?3",
            session,
            id,
            limit
        );
        Ok(self
            .all(page, Row::take_record)
            .await?
            .into_iter()
            .flatten()
            .map(|(turn, _)| Arc::new(turn))
            .collect())
    }

    async fn fetch_ancestry(&self, session: SessionId, tip: Id, count: u64) -> Result<Vec<Arc<TurnRecord>>> {
        let branch = sql!(
            "WITH RECURSIVE branch (parent, record, depth) AS (
                 SELECT parent, record, 1 FROM turns WHERE session = ?1 AND id = ?2
                 UNION ALL
                 SELECT t.parent, t.record, b.depth + 1 FROM branch AS b
                 JOIN turns AS t ON t.session = ?1 AND t.id = b.parent WHERE b.depth < ?3
             ) SELECT record FROM branch ORDER BY depth",
            session,
            tip,
            count
        );
        let remember = |(turn, size): (TurnRecord, usize)| {
            let turn = Arc::new(turn);
            self.turns.put(session, turn.id, turn.clone(), size);
            turn
        };
        Ok(self.all(branch, Row::take_record).await?.into_iter().flatten().map(remember).collect())
    }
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
            current: None,
            billing: Billing::default(),
            sync: false,
        }
    }

    /// Comes first, so that it locks the session's row.
    fn progress(&self) -> Statement {
        let (billing, state) = (self.billing, self.current);
        // PostgreSQL refuses a sum that overflows, and an upstream can report any count.
        let credible = |tokens: u64| tokens.min(u32::MAX.into());
        let head = self.turn.as_ref().filter(|_| state.is_some()).map(|(turn, _)| turn.id);
        sql!(
            "UPDATE sessions SET active_at = ?2, head = coalesce(?3, head),
                 revision = CASE WHEN ?4 = 1 AND edit IS NOT DISTINCT FROM ?5 THEN ?6 ELSE revision END,
                 turns = turns + ?7, rounds = rounds + ?8, prompt_tokens = prompt_tokens + ?9,
                 cached_tokens = cached_tokens + ?10, completion_tokens = completion_tokens + ?11,
                 recited_tokens = recited_tokens + ?12, tool_tokens = tool_tokens + ?13
             WHERE id = ?1",
            self.session.id,
            now(),
            head,
            u64::from(state.is_some()),
            state.and_then(|state| state.edit),
            state.and_then(|state| state.revision),
            billing.turns,
            billing.rounds,
            credible(billing.prompt_tokens),
            credible(billing.cached_tokens),
            credible(billing.completion_tokens),
            billing.recited_tokens,
            billing.tool_tokens
        )
        .required()
    }
}
