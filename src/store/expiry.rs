//! Removes what has been idle too long.

use std::time::Duration;

use super::{Durability, Result, Row, Statement, Store, engine::sql, micros, now, sessions::deletion};

const BATCH: u64 = 256;
/// Bounds one sweep. The next takes what is left.
const MAX_BATCHES: usize = 1024;
const TOMBSTONE_LIFE: Duration = Duration::from_secs(600);

impl Store {
    pub async fn expire(&self, with_plan: Duration, without_plan: Duration) -> Result<()> {
        let ago = |age| now().saturating_sub(micros(age));
        let idle = sql!(
            "SELECT id, active_at FROM sessions WHERE active_at < ?3
             AND active_at < CASE WHEN revisions = 0 THEN ?2 ELSE ?1 END LIMIT ?4",
            ago(with_plan),
            ago(without_plan),
            ago(with_plan.min(without_plan)),
            BATCH
        );
        for _ in 0..MAX_BATCHES {
            if self.delete_found(idle.clone()).await? == 0 {
                break;
            }
        }
        let statements = vec![
            sql!("DELETE FROM deletions WHERE deleted_at < ?1", ago(TOMBSTONE_LIFE)),
            sql!("DELETE FROM owned WHERE used_at < ?1", ago(with_plan)),
        ];
        self.write(statements, Durability::Committed).await.map(drop)
    }

    /// Deletes up to `count` of a tenant's oldest sessions that never had a plan. Says how many.
    pub async fn make_room(&self, tenant: &str, count: u64) -> Result<u64> {
        let oldest = sql!(
            "SELECT id, active_at FROM sessions WHERE tenant = ?1 AND revisions = 0 ORDER BY active_at LIMIT ?2",
            tenant,
            count.min(BATCH)
        );
        self.delete_found(oldest).await
    }

    /// Each in a transaction of its own, so that turns are not kept waiting.
    async fn delete_found(&self, sessions: Statement) -> Result<u64> {
        let mut deleted = 0;
        for (id, active_at) in self.all(sessions, |row: &mut Row| Ok((row.take()?, row.take()?))).await? {
            deleted += u64::from(self.write(deletion(id, active_at), Durability::Committed).await?);
        }
        Ok(deleted)
    }
}
