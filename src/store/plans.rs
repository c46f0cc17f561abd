//! Revisions: reading them, and a person's edits.

use std::sync::Arc;

use super::{
    Durability, GivenDocument, Result, Row, Statement, Store, documents, engine::sql, labels, now,
    sessions::creation, to_json,
};
use crate::session::{Id, Labels, Revision, Session, SessionId};

/// A revision and its place in the session's log.
pub struct Logged {
    pub number: u64,
    pub saved_at: u64,
    pub revision: Revision,
}

impl Store {
    pub async fn revision(
        &self,
        session: SessionId,
        id: Option<Id>,
    ) -> Result<Option<Arc<Revision>>> {
        let Some(id) = id else { return Ok(None) };
        if let Some(revision) = self.revisions.get(session, id) {
            return Ok(Some(revision));
        }
        let found = self.one(
            sql!("SELECT record FROM revisions WHERE session = ?1 AND id = ?2", session, id)
                .aside(),
            Row::take_record,
        );
        Ok(found.await?.flatten().map(|(revision, size)| {
            let revision = Arc::new(revision);
            self.revisions.put(session, id, Arc::clone(&revision), size);
            revision
        }))
    }

    pub async fn logged_revision(
        &self,
        session: SessionId,
        id: Option<Id>,
    ) -> Result<Option<Logged>> {
        let found = sql!(
            "SELECT number, saved_at, record FROM revisions WHERE session = ?1 AND id = ?2",
            session,
            id
        );
        Ok(self.one(found.aside(), logged).await?.flatten())
    }

    /// The revisions with these numbers, newest first.
    pub async fn revision_log(
        &self,
        session: SessionId,
        numbers: std::ops::Range<u64>,
        limit: u64,
    ) -> Result<Vec<Logged>> {
        let page = sql!(
            "SELECT number, saved_at, record FROM revisions WHERE session = ?1 AND number >= ?2 AND number < ?3
             ORDER BY number DESC LIMIT ?4",
            session, numbers.start, numbers.end, limit
        );
        Ok(self.all(page.aside(), logged).await?.into_iter().flatten().collect())
    }

    /// Makes `edit` the session's plan and its latest bulletin, if it still stands as `session` has it.
    pub async fn edit(
        &self,
        session: &Session,
        creates: bool,
        edit: &Revision,
        labels: &Labels,
        document: Option<GivenDocument<'_>>,
    ) -> Result<bool> {
        let at = now();
        let mut statements = if creates { creation(session) } else { Vec::new() };
        statements.push(
            sql!(
                "UPDATE sessions SET revision = ?2, edit = ?2, active_at = ?3
                 WHERE id = ?1 AND revision IS NOT DISTINCT FROM ?4 AND edit IS NOT DISTINCT FROM ?5",
                session.id,
                edit.id,
                at,
                session.standing.revision,
                session.standing.bulletin
            )
            .required(),
        );
        statements.extend(append_revision(session.id, edit.id, &to_json(edit)?));
        statements.push(labels::activity(session.id, at, 0, labels, None));
        statements.extend(labels::revision_change(session.id, Some(edit), at));
        statements.extend(
            document.into_iter().flat_map(|document| documents::keeping(session.id, document)),
        );
        self.write(statements, Durability::Synced).await
    }
}

/// Numbers the revision, unless it is there already. It comes before any change to the session's labels.
pub(super) fn append_revision(session: SessionId, id: Id, json: &str) -> [Statement; 2] {
    [
        sql!(
            "UPDATE sessions SET revisions = revisions + 1
             WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM revisions WHERE session = ?1 AND id = ?2)",
            session,
            id
        ),
        sql!(
            "INSERT INTO revisions SELECT id, ?2, revisions, ?3, ?4 FROM sessions WHERE id = ?1 ON CONFLICT DO NOTHING",
            session,
            id,
            now(),
            json
        ),
    ]
}

pub(super) fn logged(row: &mut Row) -> Result<Option<Logged>> {
    let (number, saved_at): (Option<u64>, Option<u64>) = (row.take()?, row.take()?);
    let found = number.zip(saved_at).zip(row.take_record()?);
    Ok(found.map(|((number, saved_at), (revision, _))| Logged { number, saved_at, revision }))
}
