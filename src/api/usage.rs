//! Who has spent what.

use std::ops::RangeInclusive;

use serde_json::{Value, json};

use super::{ScopedPlans, count_in, views};
use crate::{
    gateway::{Code, Problem, Tenant},
    store::{self, DAY, Grouping},
};

const DEFAULT_DAYS: u64 = 30;
const GROUPINGS: [(&str, Grouping); 3] =
    [("owner", Grouping::Owner), ("model", Grouping::Model), ("day", Grouping::Day)];

/// As it was written.
#[derive(Default)]
pub struct UsageQuery {
    pub by: Option<String>,
    pub days: Option<String>,
    pub from: Option<String>,
    pub to: Option<String>,
}

impl ScopedPlans {
    pub async fn usage(&self, query: &UsageQuery) -> Result<Value, Problem> {
        let wanted = query.by.as_deref().unwrap_or("owner");
        let found = GROUPINGS.into_iter().find(|(name, _)| *name == wanted);
        let (by, grouping) = found.ok_or_else(|| Code::BadRequest.because("`by` is owner, model or day"))?;
        let days = query.period()?;
        let (total, parts) = self.store.spending(self.tenant(), days.clone(), grouping).await?;
        let row = |(group, billing): (String, _)| {
            let mut row = json!(billing);
            row[by] = match grouping {
                Grouping::Owner => Tenant::owner(&group).unwrap_or(&group).into(),
                Grouping::Model => Some(group).filter(|model| !model.is_empty()).into(),
                Grouping::Day => group.parse().ok().map(date).into(),
            };
            row
        };
        let rows: Vec<_> = parts.into_iter().map(row).collect();
        Ok(
            json!({"by": by, "from": date(*days.start()), "to": date(*days.end()), "usage": rows, "total": total}),
        )
    }
}

impl UsageQuery {
    /// It ends today unless `to` is given, and `from` beats `days`.
    fn period(&self) -> Result<RangeInclusive<u64>, Problem> {
        let days = self.days.as_deref().map_or(Some(DEFAULT_DAYS), count_in);
        let days = days.ok_or_else(|| Code::BadRequest.because("`days` must be a number above zero"))?;
        let last = self.to.as_deref().map_or(Ok(store::now() / DAY), |to| day("to", to))?;
        let first =
            self.from.as_deref().map_or(Ok((last + 1).saturating_sub(days)), |from| day("from", from))?;
        if first > last {
            return Err(Code::BadRequest.because("`from` is after `to`, which is today unless it is given"));
        }
        Ok(first..=last)
    }
}

fn day(what: &str, date: &str) -> Result<u64, Problem> {
    let start = views::parse_time(&format!("{date}T00:00:00Z"));
    start
        .map(|start| start / DAY)
        .ok_or_else(|| Code::BadRequest.because(format!("`{what}` must be a date, such as 2026-12-01")))
}

fn date(day: u64) -> String {
    views::time(day.saturating_mul(DAY))[.."2026-12-01".len()].to_owned()
}
