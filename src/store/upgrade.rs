//! The part of a migration that SQL cannot do. It follows the import of an old export too.
//!
//! The setting `upgrading` stands until it is done, so the next process to open the store takes it up after a crash.

use std::io::IsTerminal;

use super::{Durability, Result, Row, Statement, Store, engine::sql, labels};
use crate::session::{Revision, SessionId};

const PAGE: u64 = 256;
/// Fewer sessions are upgraded in a moment.
const SESSIONS_PER_REPORT: u64 = 20 * PAGE;

impl Store {
    pub(super) async fn upgrade_if_due(&self) -> Result<()> {
        match self
            .one(
                sql!("SELECT value FROM settings WHERE name = 'upgrading'").aside(),
                Row::take::<u64>,
            )
            .await?
        {
            Some(_) => self.upgrade().await,
            None => Ok(()),
        }
    }

    pub(super) async fn note_upgrade_due(&self) -> Result<()> {
        let note = sql!("INSERT INTO settings VALUES ('upgrading', 1) ON CONFLICT DO NOTHING");
        self.write(vec![note], Durability::Committed).await.map(drop)
    }

    pub(super) async fn upgrade(&self) -> Result<()> {
        let left = sql!(
            "SELECT count(*) FROM sessions AS s LEFT JOIN labels AS l ON l.session = s.id
             WHERE s.listed = 1 AND l.by_person IS NULL"
        );
        let total: u64 = self.one(left.scan(), Row::take).await?.unwrap_or(0);
        let (mut after, mut done) = (SessionId::new(0), 0);
        loop {
            let page = sql!(
                "SELECT s.id, l.session FROM sessions AS s LEFT JOIN labels AS l ON l.session = s.id
                 WHERE s.id > ?1 AND s.listed = 1 AND l.by_person IS NULL ORDER BY s.id LIMIT ?2",
                after,
                PAGE
            );
            let page: Vec<(SessionId, Option<SessionId>)> =
                self.all(page.scan(), |row| Ok((row.take()?, row.take()?))).await?;
            let Some((last, _)) = page.last() else { break };
            (after, done) = (*last, done + page.len() as u64);
            let mut statements = Vec::new();
            for (id, labelled) in page {
                if labelled.is_none() {
                    statements.extend(self.first_labels(id).await?);
                }
                statements.extend([authorship(id), waiting(id)]);
            }
            self.write(statements, Durability::Committed).await?;
            if total > SESSIONS_PER_REPORT && (done % SESSIONS_PER_REPORT == 0 || done == total) {
                report(&format!("{done} of {total} sessions"));
            }
        }
        let done = sql!("DELETE FROM settings WHERE name = 'upgrading'");
        self.write(vec![done], Durability::Committed).await.map(drop)
    }

    /// Format 1 had none.
    async fn first_labels(&self, id: SessionId) -> Result<Vec<Statement>> {
        let Some(session) = self.session(id).await? else { return Ok(Vec::new()) };
        let logged = self.logged_revision(id, session.standing.revision).await?;
        let written_at = logged.as_ref().map_or(session.created_at, |logged| logged.saved_at);
        let revision: Option<&Revision> = logged.as_ref().map(|logged| &logged.revision);
        Ok(vec![labels::creation(&session), labels::plan_change(id, revision, written_at)])
    }
}

/// To whoever is waiting: in the log, unless that is not what they see.
pub(super) fn report(progress: &str) {
    if tracing::enabled!(tracing::Level::INFO) && !std::io::stderr().is_terminal() {
        tracing::info!("upgrading the store: {progress}");
    } else {
        eprintln!("Upgrading the store: {progress}");
    }
}

/// Formats 1 to 3 tell that a person wrote only in the revisions. A quote in an item's text is escaped, so it cannot match.
fn authorship(id: SessionId) -> Statement {
    sql!(
        r#"UPDATE labels SET by_person = CASE WHEN by_person = 1 OR EXISTS (SELECT 1 FROM revisions WHERE session = ?1
               AND (record LIKE '%"author":"person"%' OR record LIKE '%"by_person":true%')) THEN 1 ELSE 0 END
           WHERE session = ?1"#,
        id
    )
}

/// Formats 2 and 3 let a plan stall before its agent came.
fn waiting(id: SessionId) -> Statement {
    sql!(
        "UPDATE labels SET progressed_at = ?2
         WHERE session = ?1 AND EXISTS (SELECT 1 FROM sessions WHERE id = ?1 AND turns = 0)",
        id,
        labels::NOT_BEGUN
    )
}
