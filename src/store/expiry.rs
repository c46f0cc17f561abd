//! Removes what has been idle too long.

use std::time::Duration;

use super::{
    Durability, Result, Retention, Row, Statement, Store, deliveries, engine::sql, micros, now,
};
use crate::session::SessionId;

const BATCH: u64 = 256;
/// Bounds one sweep. The next takes what is left.
const MAX_BATCHES: usize = 1024;
/// The cache then holds only the sessions that are live, however large it may be.
const CACHE_LIFE: Duration = Duration::from_mins(15);
const TOMBSTONE_LIFE: Duration = Duration::from_secs(600);

impl Store {
    /// Says which rule it went by.
    pub async fn expire(&self) -> Result<Retention> {
        let retention = self.retention().await?;
        let Retention { with_plan, without_plan, spares_work } = retention;
        let began_at = now();
        let ago = |age| began_at.saturating_sub(micros(age));
        self.turns.forget_unused_since(ago(CACHE_LIFE));
        self.revisions.forget_unused_since(ago(CACHE_LIFE));

        // Each has an index to itself, which the `+ 0` keeps the second to. State 0 is an empty plan, and 8 a finished one.
        let planned =
            "SELECT id, active_at, revisions FROM sessions WHERE active_at < ?1 AND revisions > 0
                       AND (?3 = 0 OR listed = 0 OR (SELECT by_person FROM labels
                           WHERE session = sessions.id AND state IN (0, 8)) = 0) LIMIT ?2";
        let planless = "SELECT id, active_at, revisions FROM sessions
                        WHERE revisions = 0 AND created_at < ?1 AND active_at + 0 < ?1 LIMIT ?2";
        let planned = sql!(planned, ago(with_plan), BATCH, u64::from(spares_work)).scan();
        for idle in [planned, sql!(planless, ago(without_plan), BATCH)] {
            for _ in 0..MAX_BATCHES {
                if self.delete_found(idle.clone(), "expired").await? == 0 {
                    break;
                }
            }
        }
        // Files and conversations last until they are deleted, and a mark does not say what kind of thing it is of.
        let forget_ids = sql!(
            "DELETE FROM owned WHERE mark IN (SELECT mark FROM owned WHERE used_at < ?1 ORDER BY mark /* FOR UPDATE */)",
            ago(with_plan)
        );
        let mut statements = if spares_work { Vec::new() } else { vec![forget_ids] };
        // A tombstone stays until its session is erased, so that a crash or a busy database only puts that off.
        let last_deletion = self
            .one(sql!("SELECT max(deleted_at) FROM deletions"), Row::take::<Option<u64>>)
            .await?;
        if let Some(deleted_at) = last_deletion.flatten()
            && self.erase_deleted_by(deleted_at).await
        {
            statements
                .push(sql!("DELETE FROM deletions WHERE deleted_at < ?1", ago(TOMBSTONE_LIFE)));
        }
        statements.extend(deliveries::expiry());
        self.write(statements, Durability::Committed).await?;
        self.prune(ago(with_plan)).await?;
        Ok(retention)
    }

    /// Deletes up to `count` of a tenant's oldest sessions that never had a plan. If it has none, it deletes those
    /// whose plan is finished or empty and no person's, which would expire anyway. Says how many.
    pub async fn make_room(&self, tenant: &str, count: u64) -> Result<u64> {
        let planless =
            "SELECT id, active_at, revisions FROM sessions WHERE tenant = ?1 AND revisions = 0
                        ORDER BY active_at LIMIT ?2";
        let finished = "SELECT id, active_at, revisions FROM sessions WHERE tenant = ?1
                        AND (SELECT by_person FROM labels WHERE session = sessions.id AND state IN (0, 8)) = 0
                        ORDER BY active_at LIMIT ?2";
        for oldest in [planless, finished] {
            let oldest = sql!(oldest, tenant, count.min(BATCH));
            let deleted = self.delete_found(oldest, "limits.sessions_per_tenant").await?;
            if deleted > 0 {
                return Ok(deleted);
            }
        }
        Ok(0)
    }

    /// Each in a transaction of its own, so that turns are not kept waiting.
    async fn delete_found(&self, sessions: Statement, reason: &str) -> Result<u64> {
        let found = |row: &mut Row| Ok((row.take::<SessionId>()?, row.take()?, row.take::<u64>()?));
        let mut deleted = 0;
        for (session, active_at, revisions) in self.all(sessions, found).await? {
            if !self.write(self.deletion(session, active_at), Durability::Committed).await? {
                continue;
            }
            deleted += 1;
            if revisions > 0 {
                let idle = Duration::from_secs(now().saturating_sub(active_at) / 1_000_000);
                let idle = humantime::format_duration(idle).to_string();
                tracing::info!(%session, revisions, idle, reason, "deleted a session and its plan");
            }
        }
        if deleted > 0 {
            tracing::info!(sessions = deleted, reason, "deleted idle sessions");
        }
        Ok(deleted)
    }
}
