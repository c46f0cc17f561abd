//! Reads a session's turns, which form a tree: each names its parent.

use std::{collections::BTreeMap, sync::Arc};

use super::{Result, Row, Store, engine::sql, journal::turn_record};
use crate::session::{Course, Hit, Id, SessionId, SummaryRecord, TurnRecord};

/// Turns fetched at once when the cache lacks one.
const BRANCH_PAGE: u64 = 256;
const MAX_LATER_TURNS: u64 = 4096;

impl Store {
    /// Up to `count` turns, from `tip` back through its ancestors.
    pub async fn ancestry(
        &self,
        session: SessionId,
        mut tip: Option<Id>,
        count: usize,
    ) -> Result<Vec<Arc<TurnRecord>>> {
        let mut branch = Vec::new();
        while branch.len() < count
            && let Some(id) = tip
        {
            let wanted = count - branch.len();
            let mut page = self.turns.chain(session, id, wanted, |turn| turn.parent);
            if page.is_empty() {
                page = self.fetch_ancestry(session, id, BRANCH_PAGE.min(wanted as u64)).await?;
            }
            if page.is_empty() {
                break;
            }
            branch.append(&mut page);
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
        self.read_with_recent(vec![later], |mut rows, recent| {
            let folded = rows.iter_mut().flatten().map(|row| Ok((row.take()?, row.take()?)));
            let all: BTreeMap<_, _> =
                folded.chain(recent.turns_after(session, id).map(Ok)).collect::<Result<_>>()?;
            Ok(all.into_iter().take(MAX_LATER_TURNS as usize).collect())
        })
        .await
    }

    pub async fn summary(&self, hit: Hit) -> Result<Option<SummaryRecord>> {
        let found = sql!(
            "SELECT record FROM turns WHERE session = ?1 AND id = ?2 AND side = 1",
            hit.session,
            hit.turn
        );
        Ok(self
            .one(found.lookup().aside(), Row::take_record)
            .await?
            .flatten()
            .map(|(summary, _)| summary))
    }

    /// Turns and summaries, newest first. A summary has a course and no turn.
    pub async fn turns_before(
        &self,
        session: SessionId,
        id: Id,
        limit: u64,
    ) -> Result<Vec<(Id, Course, Option<TurnRecord>)>> {
        let page = sql!(
            concat!(
                "SELECT side, ",
                turn_record!(),
                " FROM turns AS t WHERE session = ?1 AND id < ?2 ORDER BY id DESC LIMIT ?3"
            ),
            session,
            id,
            limit
        );
        let read = |row: &mut Row| {
            Ok(match row.take::<u64>()? {
                0 => row
                    .take_record::<TurnRecord>()?
                    .map(|(turn, _)| (turn.id, turn.course.clone(), Some(turn))),
                _ => row
                    .take_record::<SummaryRecord>()?
                    .map(|(summary, _)| (summary.id, summary.course, None)),
            })
        };
        Ok(self.all(page, read).await?.into_iter().flatten().collect())
    }

    async fn fetch_ancestry(
        &self,
        session: SessionId,
        tip: Id,
        count: u64,
    ) -> Result<Vec<Arc<TurnRecord>>> {
        let branch = sql!(
            concat!(
                "WITH RECURSIVE branch (parent, arrival, record, depth) AS (
                     SELECT parent, arrival, record, 1 FROM turns WHERE session = ?1 AND id = ?2 AND side = 0
                     UNION ALL
                     SELECT t.parent, t.arrival, t.record, b.depth + 1 FROM branch AS b
                     JOIN turns AS t ON t.session = ?1 AND t.id = b.parent WHERE b.depth < ?3
                 ) SELECT ",
                turn_record!(),
                " FROM branch AS t ORDER BY depth"
            ),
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
