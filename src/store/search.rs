//! Finds sessions by their labels.

use super::{
    Overview, Result, Row, Store,
    engine::sql,
    labels::{bits, current_state, folded},
    overviews::{Cursor, FROM_THE_TOP, overview, select_overview, stalled_before},
    sessions::select_session,
};
use crate::session::{PlanState, Stalling};

/// The query has a place for each. The last takes the rest of the text, as a phrase.
const MAX_TERMS: usize = 4;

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

/// A condition on `labels`: the term in this parameter is absent, or is among the session's words.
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
            ") > 0) AND "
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
             AND (?5 = 0 OR ?5 & ",
            current_state!("?6", "?7"),
            " <> 0)
             AND (?1 IS NULL OR tenant = ?1) AND active_at <= ?2 AND (active_at < ?2 OR session < ?3)
             ORDER BY active_at DESC, session DESC LIMIT ?4)
             ORDER BY s.active_at + 0 DESC, s.id DESC"
        ))
    };
}

impl Store {
    /// Like [`Self::overviews`], of the sessions that fit `filter`.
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
        let terms = self.rarest_first(terms(filter.text.as_deref().unwrap_or_default())).await?;
        let [first, second, third, fourth]: [_; MAX_TERMS] = std::array::from_fn(|at| terms.get(at).cloned());
        let (states, before, turns) = (bits(&filter.states), stalled_before(stalling), stalling.turns);
        let page = |query| {
            sql!(
                query,
                tenant,
                active_at,
                id,
                limit,
                states,
                before,
                turns,
                filter.project,
                first,
                second,
                third,
                fourth
            )
        };

        let among_latest = select_fitting!(
            "session IN (SELECT id FROM sessions WHERE active_at <= ?2 ORDER BY active_at DESC, id DESC LIMIT 400) AND "
        );
        let latest = self.all(page(among_latest).scan(), overview).await?;
        if latest.len() as u64 == limit {
            return Ok(latest);
        }
        self.all(page(select_fitting!("")).scan(), overview).await
    }

    /// By a sample of the latest sessions. Most rows are then rejected by the first term alone.
    async fn rarest_first(&self, mut terms: Vec<String>) -> Result<Vec<String>> {
        if terms.len() > 1 {
            let sample = sql!(
                "SELECT name_words || project_words || item_words FROM labels
                 WHERE session IN (SELECT id FROM sessions ORDER BY active_at DESC LIMIT 32)"
            );
            let sample: Vec<String> = self.all(sample.scan(), Row::take).await?;
            terms.sort_by_cached_key(|term| sample.iter().filter(|words| words.contains(term)).count());
        }
        Ok(terms)
    }
}

fn terms(text: &str) -> Vec<String> {
    let spaced = folded(text).split_whitespace().collect::<Vec<_>>().join(" ");
    spaced.splitn(MAX_TERMS, ' ').filter(|term| !term.is_empty()).map(str::to_owned).collect()
}
