//! Lists sessions, most recently active first, and finds them by their labels.

use super::{
    Result, Row, Store,
    engine::sql,
    labels::{bits, current_state, folded, stalled_before},
};
use crate::session::{PlanState, SessionId, Stalling};

/// The query has a place for each. The last takes the rest of the text, as a phrase.
const MAX_TERMS: usize = 4;
/// A tenant with fewer sessions has them read one by one. With more, it is quicker to go through everyone's.
const MANY_SESSIONS: u64 = 16_384;
/// The most tenants or projects that are listed.
const MAX_CHOICES: u64 = 10_000;

/// A session's place in a list: when it was last active, and its id.
pub type Place = (u64, SessionId);

const TOP: Place = (u64::MAX, SessionId::new(0));

/// A session has to fit all of it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filter {
    /// Words that are each somewhere in its title, name, project or items. One may be the start of its id.
    pub text: Option<String>,
    /// Any of these. None at all lets every session through, even one with no plan.
    pub states: Vec<PlanState>,
    /// Its project, the end of that after a slash, or [`Self::NO_PROJECT`].
    pub project: Option<String>,
}

impl Filter {
    pub const NO_PROJECT: &str = "-";
}

/// A condition on `labels`: the term in this parameter is absent, is among the session's words, or is `?13`, the start
/// of the ids from `?14` to `?15`.
macro_rules! has_term {
    ($term:literal) => {
        concat!(
            "(",
            $term,
            " IS NULL OR strpos(item_words, ",
            $term,
            ") > 0 OR strpos(name_words, ",
            $term,
            ") > 0",
            " OR strpos(project_words, ",
            $term,
            ") > 0 OR (session BETWEEN ?14 AND ?15 AND ",
            $term,
            " = ?13)) AND "
        )
    };
}

/// The places of the sessions `$among` that fit a search. The conditions that reject most come first.
macro_rules! select_fitting {
    ($among:literal) => {
        concat!(
            "SELECT active_at, session FROM labels WHERE ",
            $among,
            has_term!("?9"),
            has_term!("?10"),
            has_term!("?11"),
            has_term!("?12"),
            "(?8 IS NULL OR coalesce(project, '-') = ?8 OR (strpos(project, ?8) > 0
                 AND substr(project, length(project) - length(?8)) = '/' || ?8))
             AND (?5 = 0 OR ?5 & ",
            current_state!("?6", "?7"),
            " <> 0)
             AND (?1 IS NULL OR tenant = ?1) AND active_at <= ?2 AND (active_at < ?2 OR session < ?3)
             ORDER BY active_at DESC, session DESC LIMIT ?4"
        )
    };
}

impl Store {
    /// The places after `cursor` of one tenant's sessions, or of everyone's.
    pub async fn latest(
        &self,
        tenant: Option<&str>,
        cursor: Option<Place>,
        limit: u64,
    ) -> Result<Vec<Place>> {
        let (active_at, id) = cursor.unwrap_or(TOP);
        let query = if self.has_few_sessions(tenant).await? {
            // The `+ 0` keeps it off the index of activity, which has every tenant's.
            "SELECT active_at, id FROM sessions WHERE tenant = ?1 AND listed = 1 AND (active_at + 0, id) < (?2, ?3)
             ORDER BY active_at + 0 DESC, id DESC LIMIT ?4"
        } else {
            "SELECT active_at, id FROM sessions WHERE (?1 IS NULL OR tenant = ?1) AND listed = 1
             AND active_at <= ?2 AND (active_at < ?2 OR id < ?3) ORDER BY active_at DESC, id DESC LIMIT ?4"
        };
        self.all(sql!(query, tenant, active_at, id, limit).scan(), place).await
    }

    /// Like [`Self::latest`], of the sessions that fit `filter`.
    ///
    /// What many sessions fit fills its page from the latest ones. Anything else reads the tenant's labels once.
    pub async fn search(
        &self,
        tenant: Option<&str>,
        filter: &Filter,
        stalling: Stalling,
        cursor: Option<Place>,
        limit: u64,
    ) -> Result<Vec<Place>> {
        if *filter == Filter::default() {
            return self.latest(tenant, cursor, limit).await;
        }
        let (active_at, id) = cursor.unwrap_or(TOP);
        let terms = self.rarest_first(terms(filter.text.as_deref().unwrap_or_default())).await?;
        let [one, two, three, four]: [_; MAX_TERMS] =
            std::array::from_fn(|at| terms.get(at).cloned());
        let (states, before, turns) =
            (bits(&filter.states), stalled_before(stalling), stalling.turns);
        let project = &filter.project;
        let (start_of_id, ids) = terms
            .iter()
            .find_map(|term| Some((term.clone(), SessionId::beginning_with(term)?.into_inner())))
            .unzip();
        let (first_id, last_id) = ids.unzip();
        let page = |query| {
            let page = sql!(
                query,
                tenant,
                active_at,
                id,
                limit,
                states,
                before,
                turns,
                *project,
                one,
                two,
                three,
                four,
                start_of_id,
                first_id,
                last_id
            );
            self.all(page.scan(), place)
        };

        let latest = page(select_fitting!(
            "session IN (SELECT id FROM sessions WHERE active_at <= ?2 ORDER BY active_at DESC, id DESC LIMIT 400) AND "
        ))
        .await?;
        if latest.len() as u64 == limit {
            Ok(latest)
        } else if self.has_few_sessions(tenant).await? {
            page(select_fitting!("session IN (SELECT id FROM sessions WHERE tenant = ?1) AND "))
                .await
        } else {
            page(select_fitting!("")).await
        }
    }

    /// Those that have a session.
    pub async fn tenants(&self) -> Result<Vec<String>> {
        let tenants =
            sql!("SELECT DISTINCT tenant FROM sessions ORDER BY tenant LIMIT ?1", MAX_CHOICES);
        self.all(tenants.scan(), Row::take).await
    }

    /// Those of one tenant's sessions, or of everyone's.
    pub async fn projects(&self, tenant: Option<&str>) -> Result<Vec<String>> {
        let projects = sql!(
            "SELECT DISTINCT project FROM labels WHERE project IS NOT NULL AND (?1 IS NULL OR tenant = ?1)
             ORDER BY project LIMIT ?2",
            tenant,
            MAX_CHOICES
        );
        self.all(projects.scan(), Row::take).await
    }

    async fn has_few_sessions(&self, tenant: Option<&str>) -> Result<bool> {
        let Some(tenant) = tenant else { return Ok(false) };
        let count = sql!(
            "SELECT count(*) FROM (SELECT 1 FROM sessions WHERE tenant = ?1 LIMIT ?2) AS own",
            tenant,
            MANY_SESSIONS
        );
        Ok(self.one(count.scan(), Row::take).await? < Some(MANY_SESSIONS))
    }

    /// By a sample of the latest sessions. Most rows are then rejected by the first term alone.
    async fn rarest_first(&self, mut terms: Vec<String>) -> Result<Vec<String>> {
        if terms.len() > 1 {
            let sample = sql!(
                "SELECT name_words || project_words || item_words FROM labels
                 WHERE session IN (SELECT id FROM sessions ORDER BY active_at DESC LIMIT 32)"
            );
            let sample: Vec<String> = self.all(sample.scan(), Row::take).await?;
            terms.sort_by_cached_key(|term| {
                sample.iter().filter(|words| words.contains(term)).count()
            });
        }
        Ok(terms)
    }
}

fn place(row: &mut Row) -> Result<Place> {
    Ok((row.take()?, row.take()?))
}

fn terms(text: &str) -> Vec<String> {
    let spaced = folded(text).split_whitespace().collect::<Vec<_>>().join(" ");
    spaced.splitn(MAX_TERMS, ' ').filter(|term| !term.is_empty()).map(str::to_owned).collect()
}
