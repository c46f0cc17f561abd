//! Revisions: reading them, listing sessions with theirs, and a person's edits.

use std::sync::Arc;

use super::{
    Durability, Result, Row, Statement, Store,
    engine::sql,
    now,
    sessions::{creation, select_session, session},
    to_json,
};
use crate::{
    plan::Plan,
    session::{Id, Revision, Session, SessionId, TurnRecord},
};

/// A revision and its place in the session's log.
pub struct Logged {
    pub number: u64,
    pub saved_at: u64,
    pub revision: Revision,
}

/// A session with its current plan and its last turn.
pub struct Overview {
    pub session: Session,
    pub plan: Option<Logged>,
    pub last_turn: Option<TurnRecord>,
}

macro_rules! select_overview {
    ($rest:expr) => {
        select_session!(
            ", r.number, r.saved_at, r.record, t.record FROM sessions AS s
             LEFT JOIN revisions AS r ON r.session = s.id AND r.id = s.revision
             LEFT JOIN turns AS t ON t.session = s.id AND t.id = s.head
             WHERE s.listed = 1 AND ",
            $rest
        )
    };
}

impl Overview {
    pub fn current(&self) -> &Plan {
        self.plan.as_ref().map_or(Plan::NONE, |logged| &logged.revision.plan)
    }

    /// The current revision's, or 0.
    pub fn number(&self) -> u64 {
        self.plan.as_ref().map_or(0, |logged| logged.number)
    }
}

impl Store {
    pub async fn revision(&self, session: SessionId, id: Option<Id>) -> Result<Option<Arc<Revision>>> {
        let Some(id) = id else { return Ok(None) };
        if let Some(revision) = self.revisions.get(session, id) {
            return Ok(Some(revision));
        }
        let found = self.one(
            sql!("SELECT record FROM revisions WHERE session = ?1 AND id = ?2", session, id),
            Row::take_record,
        );
        Ok(found.await?.flatten().map(|(revision, size)| {
            let revision = Arc::new(Revision::upgraded(revision));
            self.revisions.put(session, id, Arc::clone(&revision), size);
            revision
        }))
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
        Ok(self.all(page, logged).await?.into_iter().flatten().collect())
    }

    pub async fn overview(&self, id: SessionId) -> Result<Option<Overview>> {
        self.one(sql!(select_overview!("s.id = ?1"), id), overview).await
    }

    /// One tenant's sessions or everyone's, most recently active first, from the one after `cursor`.
    pub async fn overviews(
        &self,
        tenant: Option<&str>,
        cursor: Option<(u64, SessionId)>,
        limit: u64,
    ) -> Result<Vec<Overview>> {
        let (active_at, id) = cursor.unwrap_or((u64::MAX, SessionId::new(0)));
        let page = sql!(
            select_overview!(
                "s.active_at <= ?2 AND (s.active_at < ?2 OR s.id < ?3) AND (?1 IS NULL OR s.tenant = ?1)
                 ORDER BY s.active_at DESC, s.id DESC LIMIT ?4"
            ),
            tenant,
            active_at,
            id,
            limit
        );
        self.all(page, overview).await
    }

    /// Makes `edit` the session's plan and its latest bulletin, if it still stands as `session` has it.
    pub async fn edit(&self, session: &Session, creates: bool, edit: &Revision) -> Result<bool> {
        let mut statements = Vec::from_iter(creates.then(|| creation(session)));
        statements.push(
            sql!(
                "UPDATE sessions SET revision = ?2, edit = ?2, active_at = ?3
                 WHERE id = ?1 AND revision IS NOT DISTINCT FROM ?4 AND edit IS NOT DISTINCT FROM ?5",
                session.id,
                edit.id,
                now(),
                session.standing.revision,
                session.standing.bulletin
            )
            .required(),
        );
        statements.extend(append_revision(session.id, edit.id, &to_json(edit)?));
        self.write(statements, Durability::Synced).await
    }
}

/// Numbers the revision, unless it is there already. The session's row must be locked.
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

fn logged(row: &mut Row) -> Result<Option<Logged>> {
    let (number, saved_at): (Option<u64>, Option<u64>) = (row.take()?, row.take()?);
    let found = number.zip(saved_at).zip(row.take_record()?);
    Ok(found.map(|((number, saved_at), (revision, _))| Logged { number, saved_at, revision }))
}

fn overview(row: &mut Row) -> Result<Overview> {
    Ok(Overview {
        session: session(row)?,
        plan: logged(row)?,
        last_turn: row.take_record()?.map(|(turn, _)| turn),
    })
}
