//! Who has spent what.

use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Query, Scope, query::count, views::Timestamp};
use crate::{
    gateway::{Code, Problem, Tenant},
    session::Billing,
    store::{self, DAY, Grouping},
};

pub(super) const DEFAULT_DAYS: u64 = 30;
pub const GROUPINGS: [&str; 3] = ["owner", "model", "day"];

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct UsageReport {
    #[schemars(extend("enum" = GROUPINGS))]
    pub by: String,
    #[schemars(extend("format" = "date"))]
    pub from: String,
    #[schemars(extend("format" = "date"))]
    pub to: String,
    pub usage: Vec<UsageRow>,
    pub total: Billing,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct UsageRow {
    #[serde(flatten)]
    pub billing: Billing,
    #[serde(flatten)]
    pub group: UsageGroup,
}

/// What a row is for: the one of these that `by` names.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum UsageGroup {
    Owner(String),
    Model(Option<String>),
    Day(String),
}

pub(super) async fn report(scope: &Scope, query: &Query) -> Result<UsageReport, Problem> {
    let by = query.by.as_deref().unwrap_or("owner");
    let grouping = match by {
        "owner" => Grouping::Owner,
        "model" => Grouping::Model,
        "day" => Grouping::Day,
        _ => return Err(Code::BadRequest.because("`by` is owner, model or day")),
    };
    let days = period(query)?;
    let (total, parts) = scope.store.spending(scope.tenant(), days.clone(), grouping).await?;
    let row = |(name, billing): (String, _)| {
        let group = match grouping {
            Grouping::Owner => UsageGroup::Owner(Tenant::owner(&name).unwrap_or(&name).into()),
            Grouping::Model => UsageGroup::Model(Some(name).filter(|model| !model.is_empty())),
            Grouping::Day => UsageGroup::Day(name.parse().map_or(name, date)),
        };
        UsageRow { billing, group }
    };
    let usage = parts.into_iter().map(row).collect();
    Ok(UsageReport {
        by: by.into(),
        from: date(*days.start()),
        to: date(*days.end()),
        usage,
        total,
    })
}

/// It ends today unless `to` is given, and `from` beats `days`.
fn period(query: &Query) -> Result<RangeInclusive<u64>, Problem> {
    let days = query.days.as_deref().map_or(Ok(DEFAULT_DAYS), |days| count("days", days))?;
    let last = query.to.as_deref().map_or(Ok(store::now() / DAY), |to| day("to", to))?;
    let first = query
        .from
        .as_deref()
        .map_or(Ok((last + 1).saturating_sub(days)), |from| day("from", from))?;
    if first > last {
        return Err(
            Code::BadRequest.because("`from` is after `to`, which is today unless it is given")
        );
    }
    Ok(first..=last)
}

fn day(what: &str, date: &str) -> Result<u64, Problem> {
    let refusal =
        || Code::BadRequest.because(format!("`{what}` must be a date, such as 2026-12-01"));
    Ok(Timestamp::start_of(date).ok_or_else(refusal)?.micros() / DAY)
}

fn date(day: u64) -> String {
    Timestamp::new(day.saturating_mul(DAY)).to_string()[.."2026-12-01".len()].to_owned()
}
