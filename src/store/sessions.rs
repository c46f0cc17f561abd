//! Finds, creates and deletes sessions.

use std::{collections::BTreeMap, ops::RangeInclusive};

use super::{
    Durability, Result, Row, Statement, Store,
    engine::{ToValue, sql},
    journal::{
        Recent,
        leads::{self, led_to},
    },
    labels, now,
};
use crate::session::{Billing, Hit, Hits, Id, Mark, Session, SessionId, Standing};

/// `SELECT`s the columns that [`session`] takes, from `sessions AS s`, and then `$rest`.
macro_rules! select_session {
    ($($rest:expr),*) => {
        concat!(
            "SELECT s.id, s.tenant, s.name, s.parent, s.origin, s.listed, s.head, s.revision, s.edit, s.created_at, ",
            "s.active_at, s.turns, s.rounds, s.prompt_tokens, s.cached_tokens, s.completion_tokens, ",
            "s.recited_tokens, s.tool_tokens, s.estimated_tokens",
            $($rest),*
        )
    };
}
pub(super) use select_session;

impl Store {
    pub async fn session(&self, id: SessionId) -> Result<Option<Session>> {
        match self.recall(|recent| recent.session(id)) {
            Some(remembered) => Ok(remembered),
            None => {
                let newest = |mut rows: Vec<Vec<Row>>, recent: &mut Recent| {
                    Ok(recent
                        .newest(id, rows.iter_mut().flatten().map(session).next().transpose()?))
                };
                self.read_with_recent(vec![by_id(id)], newest).await
            }
        }
    }

    /// Up to two sessions of this name, in one tenant or in any.
    pub async fn sessions_named(&self, name: &str, tenant: Option<&str>) -> Result<Vec<Session>> {
        let named = select_session!(
            " FROM sessions AS s WHERE s.name = ?1 AND (?2 IS NULL OR s.tenant = ?2) LIMIT 2"
        );
        self.sessions(sql!(named, name, tenant)).await
    }

    /// The same, for listed sessions with one of these ids.
    pub async fn sessions_within(
        &self,
        ids: RangeInclusive<SessionId>,
        tenant: Option<&str>,
    ) -> Result<Vec<Session>> {
        let within = select_session!(
            " FROM sessions AS s WHERE s.id BETWEEN ?1 AND ?2 AND s.listed = 1 AND (?3 IS NULL OR s.tenant = ?3) LIMIT 2"
        );
        self.sessions(sql!(within, *ids.start(), *ids.end(), tenant)).await
    }

    async fn sessions(&self, query: Statement) -> Result<Vec<Session>> {
        self.read_with_recent(vec![query], |mut rows, recent| {
            let stored = rows.iter_mut().flatten().map(session).collect::<Result<Vec<_>>>()?;
            Ok(stored
                .into_iter()
                .filter_map(|stored| recent.newest(stored.id, Some(stored)))
                .collect())
        })
        .await
    }

    /// Adds to `hits` what `marks` lead to, if that is all in memory. Says whether it was.
    pub fn look_up_in_memory(&self, marks: &[Mark], hits: &mut Hits) -> bool {
        if marks.is_empty() {
            return true;
        }
        let all = |recent: &Recent| marks.iter().map(|mark| recent.all_hits(*mark)).collect();
        let Some::<Vec<_>>(all) = self.recall(all) else { return false };
        for (mark, found) in marks.iter().zip(all) {
            if hits.note_asked(*mark) {
                found.into_iter().for_each(|(hit, session)| add(hits, *mark, hit, session));
            }
        }
        true
    }

    /// Adds to `hits` what `marks` lead to. A mark that many sessions share lists only some, and `named` if it is one.
    pub async fn look_up(
        &self,
        mut marks: Vec<Mark>,
        named: Option<SessionId>,
        hits: &mut Hits,
    ) -> Result<()> {
        const _: () = assert!(Hits::LIMIT == 8);
        marks.retain(|mark| hits.note_asked(*mark));
        if marks.is_empty() {
            return Ok(());
        }
        let found = sql!(
            select_session!(
                ", m.mark, m.turn FROM marks AS m JOIN sessions AS s ON s.id = m.session WHERE m.mark = ?1 LIMIT 8"
            ),
            marks
        );
        let led = select_session!(
            ", ?1, j.turn FROM",
            led_to!(),
            "CROSS JOIN sessions AS s ON s.id = j.session LIMIT 8"
        );
        let queries = [found].into_iter().chain(self.if_journal(|| [sql!(led, marks)]));
        self.read_with_recent(queries.map(Statement::lookup).collect(), |mut rows, recent| {
            let mut leads = BTreeMap::<Mark, BTreeMap<_, _>>::new();
            for row in rows.iter_mut().flatten() {
                let (session, mark, turn) = (session(row)?, row.take()?, row.take::<Id>()?);
                let found = leads.entry(mark).or_default().entry(session.id);
                let (latest, _) = found.or_insert((turn, Some(session)));
                *latest = turn.max(*latest);
            }
            for mark in &marks {
                let mut found = leads.remove(mark).unwrap_or_default();
                for &Hit { session, turn } in recent.hits(*mark) {
                    found.entry(session).or_insert((turn, None)).0 = turn;
                }
                for (id, (turn, stored)) in found.into_iter().take(Hits::LIMIT) {
                    if let Some(session) = recent.session(id).unwrap_or(stored) {
                        add(hits, *mark, Hit { session: id, turn }, session);
                    }
                }
            }
            Ok(())
        })
        .await?;

        let Some(session) = named else { return Ok(()) };
        marks.retain(|mark| {
            hits.of(mark).len() == Hits::LIMIT
                && hits.of(mark).iter().all(|hit| hit.session != session)
        });
        if !marks.is_empty() {
            let own = marks.iter().flat_map(|&mark| {
                let stored =
                    sql!("SELECT turn FROM marks WHERE mark = ?1 AND session = ?2", mark, session);
                [stored].into_iter().chain(self.if_journal(move || [leads::turn_in(mark, session)]))
            });
            let mut found = self.read(own.collect()).await?;
            let tables = found.len() / marks.len();
            for (mark, rows) in marks.iter().zip(found.chunks_mut(tables)) {
                let turns =
                    rows.iter_mut().flatten().map(Row::take).collect::<Result<Vec<Id>>>()?;
                if let Some(turn) = turns.into_iter().max() {
                    hits.add(*mark, Hit { session, turn });
                }
            }
        }
        Ok(())
    }

    pub async fn count_sessions(&self, tenant: &str) -> Result<u64> {
        let count = sql!("SELECT count(*) FROM sessions WHERE tenant = ?1", tenant).aside();
        Ok(self.one(count, Row::take).await?.unwrap_or(0))
    }

    /// Says whether there was such a session.
    pub async fn delete(&self, id: SessionId) -> Result<bool> {
        let existed = self.write(self.deletion(id, u64::MAX), Durability::Synced).await?;
        self.turns.forget(id);
        self.revisions.forget(id);
        if existed {
            self.erase_deleted_by(now()).await;
        }
        Ok(existed)
    }

    /// Deletes a session, unless it has been active since `idle_since`.
    pub(super) fn deletion(&self, id: SessionId, idle_since: u64) -> Vec<Statement> {
        let mut statements = vec![
            lock(id),
            tombstone(id),
            sql!("DELETE FROM sessions WHERE id = ?1 AND active_at <= ?2", id, idle_since)
                .required(),
        ];
        statements.extend(self.if_journal(|| leads::deletion(id, leads::LAST_TURN)));
        let rest = [
            "DELETE FROM revisions WHERE session = ?1",
            "DELETE FROM labels WHERE session = ?1",
            "DELETE FROM documents WHERE session = ?1",
            "DELETE FROM turns WHERE session = ?1",
            "DELETE FROM marks WHERE session = ?1",
            "DELETE FROM deliveries WHERE (webhook, event) IN (SELECT webhook, event FROM deliveries
                 WHERE session = ?1 ORDER BY webhook, event /* FOR UPDATE */)",
        ];
        statements.extend(rest.map(|deletion| sql!(deletion, id)));
        statements
    }

    /// Gives a session that has a plan but no turns to another tenant, unless someone else was first.
    pub async fn hand_over(&self, id: SessionId, from: &str, to: &str) -> Result<()> {
        let at = now();
        let statements = [
            "UPDATE sessions SET tenant = ?3, active_at = ?4 WHERE id = ?1 AND tenant = ?2",
            "UPDATE labels SET tenant = ?3, active_at = ?4 WHERE session = ?1 AND tenant = ?2",
        ];
        self.write(
            statements.map(|update| sql!(update, id, from, to, at)).into(),
            Durability::Synced,
        )
        .await
        .map(drop)
    }
}

fn add(hits: &mut Hits, mark: Mark, hit: Hit, session: Session) {
    hits.add(mark, hit);
    hits.sessions.insert(session.id, session);
}

pub(super) fn by_id(id: SessionId) -> Statement {
    sql!(select_session!(" FROM sessions AS s WHERE s.id = ?1"), id).lookup()
}

pub(super) fn session(row: &mut Row) -> Result<Session> {
    Ok(Session {
        id: row.take()?,
        tenant: row.take()?,
        name: row.take()?,
        parent: row.take()?,
        origin: row.take()?,
        listed: row.take::<u64>()? != 0,
        head: row.take()?,
        standing: Standing { revision: row.take()?, bulletin: row.take()? },
        created_at: row.take()?,
        active_at: row.take()?,
        billing: billing(row)?,
    })
}

impl Statement {
    /// Adds the eight counts as its last parameters, in the order in which [`billing`] reads them.
    pub(super) fn with_billing(mut self, billing: Billing) -> Self {
        let counts = [
            billing.turns,
            billing.rounds,
            billing.prompt_tokens,
            billing.cached_tokens,
            billing.completion_tokens,
            billing.recited_tokens,
            billing.tool_tokens,
            billing.estimated_tokens,
        ];
        self.values.extend(counts.iter().map(ToValue::to_value));
        self
    }
}

/// A sum of no rows is null.
pub(super) fn billing(row: &mut Row) -> Result<Billing> {
    let mut count = || row.take::<Option<u64>>().map(Option::unwrap_or_default);
    Ok(Billing {
        turns: count()?,
        rounds: count()?,
        prompt_tokens: count()?,
        cached_tokens: count()?,
        completion_tokens: count()?,
        recited_tokens: count()?,
        tool_tokens: count()?,
        estimated_tokens: count()?,
    })
}

pub(super) fn creation(session: &Session) -> Vec<Statement> {
    let insert = sql!(
        "INSERT INTO sessions (id, tenant, name, parent, origin, listed, created_at, active_at)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?7) ON CONFLICT DO NOTHING",
        session.id,
        session.tenant,
        session.name,
        session.parent,
        session.origin,
        u64::from(session.listed),
        session.created_at
    );
    vec![insert, labels::creation(session)]
}

/// Holds the session's row to the end of the write, and changes nothing.
pub(super) fn lock(id: SessionId) -> Statement {
    sql!("UPDATE sessions SET listed = listed WHERE id = ?1", id)
}

/// Tells the change feed, and the sweep that there is something to erase.
fn tombstone(id: SessionId) -> Statement {
    sql!(
        "INSERT INTO deletions SELECT id, tenant, ?2 FROM sessions WHERE id = ?1 AND listed = 1",
        id,
        now()
    )
}
