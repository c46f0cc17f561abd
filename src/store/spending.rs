//! What requests have cost: by key, for its daily limit, and by day, tenant and model, for reports.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    ops::RangeInclusive,
    sync::{Mutex, MutexGuard, OnceLock, PoisonError},
};

use tokio::sync::Notify;

use super::{
    Durability, Result, Statement, Store, Write,
    engine::sql,
    journal::{Append, Entry, Recent, Sums},
    now,
    sessions::billing,
};
use crate::session::{Billing, Id, Mark, Marker, SessionId};

/// In the unit of stored times. Days are UTC's, and are numbered from the epoch.
pub const DAY: u64 = 86_400_000_000;
/// A failing store stops new requests, so this is for those that were under way.
const MAX_BACKLOG: usize = 32_768;
const MAX_GROUPS: u64 = 10_000;
/// A minute. Spares most turns a second write.
const RENEW_AFTER: u64 = 60_000_000;

/// What one request came to.
#[derive(Clone, Debug, Default)]
pub struct Charge {
    pub tenant: String,
    pub key: Option<String>,
    pub model: Option<String>,
    pub day: u64,
    pub billing: Billing,
    /// The marks of ids that the tenant was given or has used.
    pub owned: Vec<Mark>,
    pub receipt: Option<Receipt>,
}

/// Shows whether a charge has been stored, so that one whose answer was lost can be sent again. A turn's own row
/// shows it for nothing. Any other charge leaves a mark among the owned ones, which expires as they do.
#[derive(Clone, Debug)]
pub struct Receipt {
    pub(super) mark: Mark,
    /// The turn whose commit has carried the charge, with or without success.
    pub(super) turn: OnceLock<(SessionId, Id)>,
}

impl Receipt {
    pub fn new(marker: &Marker) -> Self {
        Self { mark: marker.mark("receipt", [rand::random::<[u8; 16]>()]), turn: OnceLock::new() }
    }

    pub(super) fn names_turn(&self) -> bool {
        self.turn.get().is_some()
    }

    /// Undoes its transaction if the charge is stored already. It follows the charge's own statements, which wait
    /// for an earlier try that is still being committed.
    pub(super) fn statement(&self) -> Statement {
        let (session, turn) = self.turn.get().copied().unzip();
        sql!(
            "INSERT INTO owned SELECT ?1, ?2 WHERE NOT EXISTS (SELECT 1 FROM turns WHERE session = ?3 AND id = ?4)
             ON CONFLICT DO NOTHING",
            self.mark,
            now(),
            session,
            turn
        )
        .required()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grouping {
    Owner,
    Model,
    /// Named by the tenant, a line break and the model.
    OwnerAndModel,
    Day,
}

/// Charges that wait for the store to work again.
#[derive(Default)]
pub(super) struct Backlog {
    charges: Mutex<VecDeque<Charge>>,
    has_grown: Notify,
}

/// `$group` and the sums over the days `?1` to `?2`, for the tenant `?3` or for all, and then `$rest`.
macro_rules! select_spending {
    ($group:literal, $rest:literal) => {
        concat!(
            "SELECT ",
            $group,
            ", CAST(sum(turns) AS BIGINT), CAST(sum(rounds) AS BIGINT), CAST(sum(prompt_tokens) AS BIGINT),
               CAST(sum(cached_tokens) AS BIGINT), CAST(sum(completion_tokens) AS BIGINT),
               CAST(sum(recited_tokens) AS BIGINT), CAST(sum(tool_tokens) AS BIGINT),
               CAST(sum(estimated_tokens) AS BIGINT)
             FROM spending WHERE day BETWEEN ?1 AND ?2 AND (?3 IS NULL OR tenant = ?3) ",
            $rest
        )
    };
}

impl Store {
    /// Records a charge that no commit has carried. If the store is failing, that is left for later.
    pub async fn account(&self, charge: Charge) {
        let is_empty = charge.billing.rounds == 0 && charge.owned.is_empty();
        if !is_empty && (self.health.is_suspect() || self.record(&charge).await.is_err()) {
            self.backlog.add(charge);
        }
    }

    /// Waits until a charge is left for later.
    pub async fn backlog_grows(&self) {
        self.backlog.has_grown.notified().await;
    }

    /// Records the charges that were left for later, or stops at the first that fails.
    pub async fn clear_backlog(&self) -> Result<()> {
        let waiting = self.backlog.charges().len();
        for _ in 0..waiting {
            self.check_writable().await?;
            let Some(charge) = self.backlog.charges().front().cloned() else { break };
            self.record(&charge).await?;
            self.backlog.charges().pop_front();
        }
        Ok(())
    }

    /// Leaves them in the log, for a process that is ending.
    pub fn abandon_backlog(&self) {
        let mut sums = BTreeMap::<_, Billing>::new();
        for charge in self.backlog.charges().drain(..) {
            *sums.entry((charge.key, charge.model)).or_default() += charge.billing;
        }
        for ((key, model), billing) in sums {
            Charge { key, model, billing, ..Charge::default() }.log_loss();
        }
    }

    async fn record(&self, charge: &Charge) -> Result<()> {
        let write = || {
            let entry = Entry { at: now(), charge: Some(charge.clone()), ..Entry::default() };
            let receipt = charge.receipt.iter().map(Receipt::statement);
            if self.engine.journal().is_none() {
                return Vec::from_iter(Sums::of(entry).of_marks_and_charges().chain(receipt))
                    .into();
            }
            let needs_fold = charge.receipt.as_ref().is_some_and(Receipt::names_turn);
            let append =
                Append { entry, record: None, guard: None, expected: Vec::new(), needs_fold };
            Write { statements: receipt.collect(), append: Some(Box::new(append)) }
        };
        self.write_patiently(write, Durability::Committed).await.map(drop)
    }

    /// Those of `marks` that are owned, and when each was last used.
    pub async fn owned(&self, mut marks: Vec<Mark>) -> Result<BTreeMap<Mark, u64>> {
        if marks.is_empty() {
            return Ok(BTreeMap::new());
        }
        marks.sort();
        marks.dedup();
        let remembered = |recent: &Recent, mark: &Mark| Some((*mark, recent.owned_at(*mark)?));
        if let Some(all) =
            self.recall(|recent| marks.iter().map(|it| remembered(recent, it)).collect())
        {
            return Ok(all);
        }
        let query = sql!("SELECT mark, used_at FROM owned WHERE mark = ?1", marks).lookup();
        self.read_with_recent(vec![query], |mut rows, recent| {
            let folded = rows.iter_mut().flatten().map(|row| Ok((row.take()?, row.take()?)));
            folded.chain(marks.iter().filter_map(|mark| remembered(recent, mark)).map(Ok)).collect()
        })
        .await
    }

    /// The same, but asking counts as a use, so that a conversation's id expires only when it is idle.
    pub async fn use_owned(&self, marks: Vec<Mark>) -> Result<BTreeSet<Mark>> {
        let owned = self.owned(marks).await?;
        let idle =
            owned.iter().filter(|(_, used_at)| now().saturating_sub(**used_at) > RENEW_AFTER);
        self.account(Charge { owned: idle.map(|(mark, _)| *mark).collect(), ..Charge::default() })
            .await;
        Ok(owned.into_keys().collect())
    }

    /// The total, and each tenant's, model's or day's part of it. Days are newest first, and the rest largest first.
    pub async fn spending(
        &self,
        tenant: Option<&str>,
        days: RangeInclusive<u64>,
        by: Grouping,
    ) -> Result<(Billing, Vec<(String, Billing)>)> {
        let groups = match by {
            Grouping::Owner => select_spending!(
                "tenant",
                "GROUP BY tenant ORDER BY sum(prompt_tokens + completion_tokens) DESC, tenant LIMIT ?4"
            ),
            Grouping::Model => select_spending!(
                "model",
                "GROUP BY model ORDER BY sum(prompt_tokens + completion_tokens) DESC, model LIMIT ?4"
            ),
            Grouping::OwnerAndModel => select_spending!(
                "tenant || '\n' || model",
                "GROUP BY tenant, model ORDER BY tenant, sum(prompt_tokens + completion_tokens) DESC, model LIMIT ?4"
            ),
            Grouping::Day => {
                select_spending!("CAST(day AS TEXT)", "GROUP BY day ORDER BY day DESC LIMIT ?4")
            }
        };
        let total = select_spending!("CAST('' AS TEXT)", "LIMIT ?4");
        let queries = [groups, total]
            .map(|query| sql!(query, *days.start(), *days.end(), tenant, MAX_GROUPS).scan());
        let mut found = self.read(queries.into()).await?;
        let parts = found.iter_mut().flatten().map(|row| Ok((row.take()?, billing(row)?)));
        let mut parts: Vec<_> = parts.collect::<Result<_>>()?;
        Ok((parts.pop().unwrap_or_default().1, parts))
    }
}

impl Charge {
    fn log_loss(&self) {
        let Billing { prompt_tokens, completion_tokens, .. } = self.billing;
        tracing::error!(
            key = self.key,
            model = self.model,
            prompt_tokens,
            completion_tokens,
            "usage was not recorded"
        );
    }
}

impl Backlog {
    fn add(&self, charge: Charge) {
        let mut charges = self.charges();
        if charges.len() == MAX_BACKLOG {
            return charge.log_loss();
        }
        charges.push_back(charge);
        self.has_grown.notify_one();
    }

    fn charges(&self) -> MutexGuard<'_, VecDeque<Charge>> {
        self.charges.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
