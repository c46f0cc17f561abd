//! Sessions as people see them: one, a page of the latest, or those that a search finds.

use super::{
    Logged, Result, Row, Store,
    engine::sql,
    labels::{bit, folded},
    micros, now,
    plans::logged,
    sessions::{select_session, session},
};
use crate::{
    plan::Plan,
    session::{Labels, PlanState, Session, SessionId, Stalling, TurnRecord},
};

/// The query has a place for each. The last takes the rest of the text, as a phrase.
const MAX_TERMS: usize = 4;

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

/// A session has to fit all of it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filter {
    /// Words that are each somewhere in its title, name, project or items.
    pub text: Option<String>,
    /// Any of these. None at all lets every session through, even one with no plan.
    pub states: Vec<PlanState>,
    /// Its project, or the end of that after a slash.
    pub project: Option<String>,
}

/// A place in a list: the `active_at` and the id of the session before it.
pub type Cursor = (u64, SessionId);

const FROM_THE_TOP: Cursor = (u64::MAX, SessionId::new(0));

macro_rules! select_overview {
    ($rest:expr) => {
        select_session!(
            ", r.number, r.saved_at, r.record, t.record, l.title, l.project, l.client, l.model,
             coalesce(l.progressed_at, s.active_at), coalesce(l.turns_since, 0) FROM sessions AS s
             LEFT JOIN revisions AS r ON r.session = s.id AND r.id = s.revision
             LEFT JOIN turns AS t ON t.session = s.id AND t.id = s.head
             LEFT JOIN labels AS l ON l.session = s.id
             WHERE s.listed = 1 AND ",
            $rest
        )
    };
}

/// A condition on `labels`: the term in this parameter is absent, or is among the session's words.
macro_rules! has_term {
    ($term:literal) => {
        concat!(
            "(", $term, " IS NULL OR strpos(item_words, ", $term, ") > 0 OR strpos(name_words, ", $term, ") > 0",
            " OR strpos(project_words, ", $term, ") > 0) AND "
        )
    };
}

/// A page of the sessions `$among` that fit a search. The conditions that reject most come first.
///
/// The `+ 0` keeps the outer query off the index of activity, which it would walk to its end.
macro_rules! select_fitting {
    ($among:literal) => {
        select_overview!(concat!(
            "s.id IN (SELECT session FROM labels WHERE ",
            $among,
            has_term!("?9"),
            has_term!("?10"),
            has_term!("?11"),
            has_term!("?12"),
            "(?8 IS NULL OR project = ?8 OR (strpos(project, ?8) > 0
                 AND substr(project, length(project) - length(?8)) = '/' || ?8))
             AND (?5 = 0 OR ?5 & CASE WHEN state = 1 AND (progressed_at < ?6 OR turns_since >= ?7) THEN 4
                 ELSE state END <> 0)
             AND (?1 IS NULL OR tenant = ?1) AND active_at <= ?2 AND (active_at < ?2 OR session < ?3)
             ORDER BY active_at DESC, session DESC LIMIT ?4)
             ORDER BY s.active_at + 0 DESC, s.id DESC"
        ))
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

    /// [`Store::search`] has the same rule, in SQL.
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
        self.one(sql!(select_overview!("s.id = ?1"), id), overview).await
    }

    /// One tenant's sessions or everyone's, most recently active first.
    pub async fn overviews(
        &self,
        tenant: Option<&str>,
        cursor: Option<Cursor>,
        limit: u64,
    ) -> Result<Vec<Overview>> {
        let (active_at, id) = cursor.unwrap_or(FROM_THE_TOP);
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
        self.all(page.scan(), overview).await
    }

    /// The same, of those that fit `filter`.
    ///
    /// What many sessions fit fills its page from the latest ones. Anything else reads `labels` once.
    pub async fn search(
        &self,
        tenant: Option<&str>,
        filter: &Filter,
        stalling: Stalling,
        cursor: Option<Cursor>,
        limit: u64,
    ) -> Result<Vec<Overview>> {
        if *filter == Filter::default() {
            return self.overviews(tenant, cursor, limit).await;
        }
        let (active_at, id) = cursor.unwrap_or(FROM_THE_TOP);
        let [first, second, third, rest] = terms(filter.text.as_deref().unwrap_or_default());
        let states = filter.states.iter().fold(0, |bits, state| bits | bit(*state));
        let page = |query| {
            let before = stalled_before(stalling);
            let (turns, project) = (stalling.turns, &filter.project);
            sql!(query, tenant, active_at, id, limit, states, before, turns, *project, first, second, third, rest)
        };

        let among_latest = select_fitting!(
            "session IN (SELECT id FROM sessions WHERE active_at <= ?2 ORDER BY active_at DESC, id DESC LIMIT 1000) AND "
        );
        let latest = self.all(page(among_latest).scan(), overview).await?;
        if latest.len() as u64 == limit {
            return Ok(latest);
        }
        self.all(page(select_fitting!("")).scan(), overview).await
    }
}

fn stalled_before(stalling: Stalling) -> u64 {
    now().saturating_sub(micros(stalling.time))
}

fn terms(text: &str) -> [Option<String>; MAX_TERMS] {
    let spaced = folded(text).split_whitespace().collect::<Vec<_>>().join(" ");
    let mut terms = spaced.splitn(MAX_TERMS, ' ').filter(|term| !term.is_empty());
    std::array::from_fn(|_| terms.next().map(str::to_owned))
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
