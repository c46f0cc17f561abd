//! Sessions as people see them.

use super::{
    Logged, Result, Row, Store,
    engine::sql,
    labels::{current_state, stalled_before, take_state},
    plans::logged,
    sessions::{select_session, session},
};
use crate::{
    plan::Plan,
    session::{Labels, PlanState, Session, SessionId, Stalling, TurnRecord},
};

/// A session with its labels, its current plan and its last turn.
pub struct Overview {
    pub session: Session,
    pub plan: Option<Logged>,
    pub last_turn: Option<TurnRecord>,
    pub labels: Labels,
    /// When its plan last made progress, and the turns since.
    progressed_at: u64,
    turns_since: u64,
}

const SELECT_OVERVIEW: &str = select_session!(
    ", r.number, r.saved_at, r.record, t.record, l.title, l.project, l.client, l.model,
     l.progressed_at, l.turns_since FROM sessions AS s JOIN labels AS l ON l.session = s.id
     LEFT JOIN revisions AS r ON r.session = s.id AND r.id = s.revision
     LEFT JOIN turns AS t ON t.session = s.id AND t.id = s.head
     WHERE s.id = ?1"
);

impl Overview {
    pub fn current(&self) -> &Plan {
        self.plan.as_ref().map_or(Plan::NONE, |logged| &logged.revision.plan)
    }

    /// The current revision's, or 0.
    pub fn number(&self) -> u64 {
        self.plan.as_ref().map_or(0, |logged| logged.number)
    }

    /// `labels::is_stalled` has the same rule, in SQL.
    pub fn state(&self, stalling: Stalling) -> Option<PlanState> {
        let is_stalled = self.progressed_at < stalled_before(stalling) || self.turns_since >= stalling.turns;
        match PlanState::of(self.current()) {
            Some(PlanState::Active) if is_stalled => Some(PlanState::Stalled),
            state => state,
        }
    }
}

impl Store {
    pub async fn overview(&self, id: SessionId) -> Result<Option<Overview>> {
        self.one(sql!(SELECT_OVERVIEW, id), overview).await
    }

    /// Those of these sessions that are still there, in any order.
    pub async fn overviews(&self, ids: Vec<SessionId>) -> Result<Vec<Overview>> {
        self.all(sql!(SELECT_OVERVIEW, ids).scan(), overview).await
    }

    /// How many plans are in each state, in all tenants.
    pub async fn count_plans(&self, stalling: Stalling) -> Result<[(PlanState, u64); 4]> {
        let counts = sql!(
            concat!("SELECT ", current_state!("?1", "?2"), ", count(*) FROM labels GROUP BY 1"),
            stalled_before(stalling),
            stalling.turns
        );
        let counts = self.all(counts.scan(), |row| Ok((take_state(row)?, row.take()?))).await?;
        let count = |state| counts.iter().find(|found| found.0 == Some(state)).map_or(0, |found| found.1);
        Ok(PlanState::ALL.map(|state| (state, count(state))))
    }
}

fn overview(row: &mut Row) -> Result<Overview> {
    Ok(Overview {
        session: session(row)?,
        plan: logged(row)?,
        last_turn: row.take_record()?.map(|(turn, _)| turn),
        labels: Labels { title: row.take()?, project: row.take()?, client: row.take()?, model: row.take()? },
        progressed_at: row.take()?,
        turns_since: row.take()?,
    })
}
