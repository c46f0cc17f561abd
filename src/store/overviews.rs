//! Sessions as people see them.

use super::{
    Logged, Result, Row, Store,
    engine::sql,
    journal::turn_record,
    labels::{current_state, stalled_before, take_state},
    plans::logged,
    sessions::{select_session, session},
};
use crate::{
    plan::{AgentId, Plan},
    session::{Labels, PlanState, Session, SessionId, Stall, Stalling, TurnRecord},
};

/// A session with its labels, its current plan and its last turn.
pub struct Overview {
    pub session: Session,
    pub plan: Option<Logged>,
    pub last_turn: Option<TurnRecord>,
    pub labels: Labels,
    /// The clients of the agents that have taken its items, as far as recent revisions tell.
    pub clients: Vec<(AgentId, String)>,
    /// When its plan last made progress, and the turns since.
    progressed_at: u64,
    turns_since: u64,
}

/// So many of the latest changes to a plan are searched for those of the agents that have its items.
const MAX_BULLETINS: usize = 128;

const SELECT_OVERVIEW: &str = select_session!(
    ", r.number, r.saved_at, r.record, ",
    turn_record!(),
    ", l.title, l.project, l.git_branch, l.client, l.model,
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

    pub fn state(&self, stalling: Stalling) -> Option<PlanState> {
        self.stall(stalling).map(|_| PlanState::Stalled).or(PlanState::of(self.current()))
    }

    /// `labels::current_state` has the same rule, in SQL.
    pub fn stall(&self, stalling: Stalling) -> Option<Stall> {
        let is_circling =
            self.last_turn.as_ref().is_some_and(|turn| turn.trail.repeats.turns_circling > 0);
        match PlanState::of(self.current()) {
            None | Some(PlanState::Active) if is_circling => Some(Stall::Circles),
            Some(PlanState::Active) if self.turns_since >= stalling.turns => Some(Stall::Turns),
            Some(PlanState::Active) if self.progressed_at < stalled_before(stalling) => {
                Some(Stall::Time)
            }
            _ => None,
        }
    }
}

impl Store {
    pub async fn overview(&self, id: SessionId) -> Result<Option<Overview>> {
        let mut found = self.one(sql!(SELECT_OVERVIEW, id), overview).await?;
        if let Some(overview) = &mut found {
            self.find_clients(overview).await?;
        }
        Ok(found)
    }

    /// Those of these sessions that are still there, in any order.
    pub async fn overviews(&self, ids: Vec<SessionId>) -> Result<Vec<Overview>> {
        let mut found = self.all(sql!(SELECT_OVERVIEW, ids).scan(), overview).await?;
        for overview in &mut found {
            self.find_clients(overview).await?;
        }
        Ok(found)
    }

    /// An agent took its item in a revision, which says what its client is.
    async fn find_clients(&self, overview: &mut Overview) -> Result<()> {
        let mut wanted = Vec::from_iter(
            overview.current().open_items().filter_map(|item| item.provenance.started_by),
        );
        let mut next = overview.session.standing.bulletin;
        for _ in 0..MAX_BULLETINS {
            if wanted.is_empty() {
                break;
            }
            let Some(revision) = self.revision(overview.session.id, next).await? else { break };
            let Some(bulletin) = revision.bulletin else { break };
            if let Some(agent) = bulletin.agent.filter(|agent| wanted.contains(agent)) {
                wanted.retain(|other| *other != agent);
                overview.clients.extend(revision.by.clone().map(|client| (agent, client)));
            }
            next = bulletin.previous;
        }
        Ok(())
    }

    /// How many plans are in each state, in all tenants.
    pub async fn count_plans(&self, stalling: Stalling) -> Result<[(PlanState, u64); 4]> {
        let counts = sql!(
            concat!("SELECT ", current_state!("?1", "?2"), ", count(*) FROM labels GROUP BY 1"),
            stalled_before(stalling),
            stalling.turns
        );
        let counts = self.all(counts.scan(), |row| Ok((take_state(row)?, row.take()?))).await?;
        let count =
            |state| counts.iter().find(|found| found.0 == Some(state)).map_or(0, |found| found.1);
        Ok(PlanState::ALL.map(|state| (state, count(state))))
    }
}

fn overview(row: &mut Row) -> Result<Overview> {
    Ok(Overview {
        session: session(row)?,
        plan: logged(row)?,
        last_turn: row.take_record()?.map(|(turn, _)| turn),
        labels: Labels {
            title: row.take()?,
            project: row.take()?,
            git_branch: row.take()?,
            client: row.take()?,
            model: row.take()?,
        },
        clients: Vec::new(),
        progressed_at: row.take()?,
        turns_since: row.take()?,
    })
}
