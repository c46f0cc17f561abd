//! Deletes the old turns of a session that stays: one that never goes idle, or whose plan does not expire.
//!
//! A turn is kept as long as an idle session would be, and then for as long as an active session's context has it.

use super::{Durability, Result, Row, Store, engine::sql, journal::leads, sessions::lock};
use crate::session::{Id, SessionId, Stretch};

const PAGE: u64 = 256;
/// With more branches than this from old turns, a session is left until some of them are old too.
const MAX_BRANCHES: usize = 256;
/// In one transaction, so that turns are not kept waiting.
const BATCH: u64 = 512;
const MAX_BATCHES: usize = 64;

impl Store {
    /// A turn is old if it began before `cutoff`.
    pub(super) async fn prune(&self, cutoff: u64) -> Result<()> {
        let mut after = (0, SessionId::new(0));
        loop {
            let long_lived = sql!(
                "SELECT created_at, id, CASE WHEN active_at >= ?3 THEN head END FROM sessions
                 WHERE (created_at, id) > (?1, ?2) AND created_at < ?3 AND (active_at + 0 >= ?3 OR revisions > 0)
                 AND EXISTS (SELECT 1 FROM turns WHERE session = sessions.id AND turns.id < ?4)
                 ORDER BY created_at, id LIMIT ?5",
                after.0,
                after.1,
                cutoff,
                Id::new(cutoff, 0),
                PAGE
            );
            let sessions = self
                .all(long_lived.scan(), |row| Ok(((row.take()?, row.take()?), row.take()?)))
                .await?;
            let Some((last, _)) = sessions.last() else { return Ok(()) };
            after = *last;
            for ((_, session), head) in sessions {
                if let Some(oldest) = self.oldest_needed(session, head, Id::new(cutoff, 0)).await? {
                    self.delete_turns_before(session, oldest).await?;
                }
            }
        }
    }

    /// A turn reaches no further back than its parent does. So only the old turns that young ones continue count,
    /// and the `head` of a session that is active.
    async fn oldest_needed(
        &self,
        session: SessionId,
        head: Option<Id>,
        first_young: Id,
    ) -> Result<Option<Id>> {
        let continued = sql!(
            "SELECT DISTINCT parent FROM turns WHERE session = ?1 AND id >= ?2 AND parent < ?2 LIMIT ?3",
            session,
            first_young,
            MAX_BRANCHES as u64
        );
        let continued: Vec<Id> = self.all(continued.scan(), Row::take).await?;
        if continued.len() == MAX_BRANCHES {
            return Ok(None);
        }
        let mut oldest = first_young;
        for id in continued.into_iter().chain(head.filter(|head| *head < first_young)) {
            let Some(turn) = self.ancestry(session, Some(id), 1).await?.pop() else { continue };
            for Stretch { newest, count } in turn.ancestors_needed() {
                let context = self.ancestry(session, newest, count).await?;
                oldest = oldest.min(context.last().map_or(id, |turn| turn.id));
            }
        }
        Ok(Some(oldest))
    }

    async fn delete_turns_before(&self, session: SessionId, oldest: Id) -> Result<()> {
        let mut deleted = 0;
        for _ in 0..MAX_BATCHES {
            let batch = sql!(
                "SELECT id FROM turns WHERE session = ?1 AND id < ?2 ORDER BY id LIMIT ?3",
                session,
                oldest,
                BATCH
            );
            let batch: Vec<Id> = self.all(batch, Row::take).await?;
            let Some(&last) = batch.last() else { break };
            let mut statements = vec![lock(session)];
            statements.extend(self.if_journal(|| leads::deletion(session, last)));
            statements.extend([
                sql!("DELETE FROM turns WHERE session = ?1 AND id <= ?2", session, last),
                sql!("DELETE FROM marks WHERE session = ?1 AND turn <= ?2", session, last),
            ]);
            self.write(statements, Durability::Committed).await?;
            deleted += batch.len();
        }
        if deleted > 0 {
            tracing::info!(%session, turns = deleted, "deleted old turns that no context has");
        }
        Ok(())
    }
}
