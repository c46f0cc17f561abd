//! The Markdown that a person gave for a plan, byte for byte.
//!
//! A session has the latest one. If that was an edit, it also has the last file that was given, since the next such
//! file counts only for what has changed in it.

use super::{Durability, Result, Row, Statement, Store, engine::sql, sessions::lock};
use crate::session::SessionId;

#[derive(Clone, Copy)]
pub struct GivenDocument<'d> {
    pub bytes: &'d [u8],
    pub is_file: bool,
}

impl Store {
    pub async fn latest_document(&self, session: SessionId) -> Result<Option<Vec<u8>>> {
        self.one(
            sql!("SELECT body FROM documents WHERE session = ?1 ORDER BY is_file LIMIT 1", session)
                .aside(),
            Row::take,
        )
        .await
    }

    pub async fn last_file(&self, session: SessionId) -> Result<Option<Vec<u8>>> {
        self.one(
            sql!("SELECT body FROM documents WHERE session = ?1 AND is_file = 1", session).aside(),
            Row::take,
        )
        .await
    }

    /// For a document that changes nothing in the plan.
    pub async fn keep_document(
        &self,
        session: SessionId,
        document: GivenDocument<'_>,
    ) -> Result<()> {
        let statements = [lock(session)].into_iter().chain(keeping(session, document)).collect();
        self.write(statements, Durability::Synced).await.map(drop)
    }
}

/// An empty one leaves the session with none.
pub(super) fn keeping(
    session: SessionId,
    GivenDocument { bytes, is_file }: GivenDocument<'_>,
) -> Vec<Statement> {
    let is_empty = bytes.trim_ascii().is_empty();
    let forget = "DELETE FROM documents WHERE session = ?1 AND is_file <= ?2";
    let keep = "INSERT INTO documents SELECT id, ?2, ?3 FROM sessions WHERE id = ?1 ON CONFLICT DO NOTHING";
    let mut statements = vec![sql!(forget, session, u64::from(is_file || is_empty))];
    statements.extend((!is_empty).then(|| sql!(keep, session, u64::from(is_file), bytes.to_vec())));
    statements
}
