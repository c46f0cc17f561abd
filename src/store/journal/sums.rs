//! What entries add to the tables. Each row is changed once, in the order of its key.

use std::collections::BTreeMap;

use super::Entry;
use crate::{
    session::{Billing, Id, Labels, Mark, SessionId},
    store::{Statement, engine::sql, labels},
};

#[derive(Default)]
pub struct Sums {
    sessions: BTreeMap<SessionId, Activity>,
    marks: BTreeMap<(Mark, SessionId), Id>,
    /// When each was last used.
    owned: BTreeMap<Mark, u64>,
    /// By key and day.
    usage: BTreeMap<(String, u64), Billing>,
    /// By day, tenant and model.
    spending: BTreeMap<(u64, String, String), Billing>,
}

#[derive(Default)]
struct Activity {
    at: u64,
    head: Option<Id>,
    billing: Billing,
    turns_since_progress: u64,
    labels: Labels,
    is_circling: Option<bool>,
}

impl Sums {
    /// For an entry that is folded in its own commit, before any progress that it makes.
    pub fn of(entry: Entry) -> Self {
        let mut sums = Self::default();
        sums.add(entry, true);
        sums
    }

    pub(super) fn add(&mut self, entry: Entry, follows_progress: bool) {
        self.marks.extend(entry.leads().map(|(mark, hit)| ((mark, hit.session), hit.turn)));
        let billing = entry.billing();
        if let Some(session) = entry.session {
            let sum = self.sessions.entry(session).or_default();
            sum.at = sum.at.max(entry.at);
            sum.head = sum.head.max(entry.turn);
            sum.billing += billing;
            sum.turns_since_progress += if follows_progress { billing.turns } else { 0 };
            sum.is_circling = entry.is_circling.or(sum.is_circling);
            let (new, old) = (entry.labels, std::mem::take(&mut sum.labels));
            sum.labels = Labels {
                title: None,
                client: new.client.or(old.client),
                model: new.model.or(old.model),
                project: new.project.or(old.project),
                git_branch: new.git_branch.or(old.git_branch),
            };
        }
        let Some(charge) = entry.charge else { return };
        self.owned.extend(charge.owned.into_iter().map(|mark| (mark, entry.at)));
        if charge.billing.rounds > 0 {
            if let Some(key) = charge.key {
                *self.usage.entry((key, charge.day)).or_default() += charge.billing;
            }
            let group = (charge.day, charge.tenant, charge.model.unwrap_or_default());
            *self.spending.entry(group).or_default() += charge.billing;
        }
    }

    pub fn of_sessions(&self) -> impl Iterator<Item = Statement> {
        let totals = self.sessions.iter().map(|(id, sum)| sum.to_session(*id));
        let labels = self.sessions.iter().map(|(id, sum)| {
            labels::activity(*id, sum.at, sum.turns_since_progress, &sum.labels, sum.is_circling)
        });
        totals.chain(labels)
    }

    /// These come last in a transaction.
    pub fn of_marks_and_charges(&self) -> impl Iterator<Item = Statement> {
        let marks = self.marks.iter().map(|((mark, session), turn)| {
            sql!(
                "INSERT INTO marks VALUES (?1, ?2, ?3) ON CONFLICT (mark, session) DO UPDATE SET turn = excluded.turn",
                *mark,
                *session,
                *turn
            )
        });
        let owned = self.owned.iter().map(|(mark, at)| {
            sql!(
                "INSERT INTO owned VALUES (?1, ?2) ON CONFLICT (mark) DO UPDATE SET used_at = ?2",
                *mark,
                *at
            )
        });
        let usage = self.usage.iter().map(|((key, day), billing)| to_key(key, *day, billing));
        let spending = self
            .spending
            .iter()
            .map(|((day, tenant, model), billing)| to_tenant(*day, tenant, model, billing));
        marks.chain(owned).chain(usage).chain(spending)
    }
}

impl Activity {
    fn to_session(&self, id: SessionId) -> Statement {
        sql!(
            "UPDATE sessions SET active_at = ?2, head = CASE WHEN head IS NULL OR head < ?3 THEN ?3 ELSE head END,
                 turns = turns + ?4, rounds = rounds + ?5, prompt_tokens = prompt_tokens + ?6,
                 cached_tokens = cached_tokens + ?7, completion_tokens = completion_tokens + ?8,
                 recited_tokens = recited_tokens + ?9, tool_tokens = tool_tokens + ?10,
                 estimated_tokens = estimated_tokens + ?11
             WHERE id = ?1",
            id,
            self.at,
            self.head
        )
        .with_billing(self.billing)
    }
}

fn to_key(key: &str, day: u64, billing: &Billing) -> Statement {
    let Billing { turns, rounds, prompt_tokens, cached_tokens, completion_tokens, .. } = *billing;
    sql!(
        "INSERT INTO usage VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (key, day) DO UPDATE SET
             turns = usage.turns + ?3, rounds = usage.rounds + ?4, prompt_tokens = usage.prompt_tokens + ?5,
             cached_tokens = usage.cached_tokens + ?6, completion_tokens = usage.completion_tokens + ?7",
        key, day, turns, rounds, prompt_tokens, cached_tokens, completion_tokens
    )
}

fn to_tenant(day: u64, tenant: &str, model: &str, billing: &Billing) -> Statement {
    sql!(
        "INSERT INTO spending AS s VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)
         ON CONFLICT (day, tenant, model) DO UPDATE SET turns = s.turns + ?4, rounds = s.rounds + ?5,
             prompt_tokens = s.prompt_tokens + ?6, cached_tokens = s.cached_tokens + ?7,
             completion_tokens = s.completion_tokens + ?8, recited_tokens = s.recited_tokens + ?9,
             tool_tokens = s.tool_tokens + ?10, estimated_tokens = s.estimated_tokens + ?11",
        day,
        tenant,
        model
    )
    .with_billing(*billing)
}
