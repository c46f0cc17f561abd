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
pub const GROUPINGS: [&str; 4] = ["owner", "model", "owner-model", "day"];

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

/// What a row is for: those of these that `by` names.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum UsageGroup {
    OwnerAndModel {
        owner: String,
        // A null is a model that is not known, so the field must be there.
        #[serde(deserialize_with = "Option::deserialize")]
        model: Option<String>,
    },
    Owner {
        owner: String,
    },
    Day {
        day: String,
    },
    Model {
        model: Option<String>,
    },
}

pub(super) async fn report(scope: &Scope, query: &Query) -> Result<UsageReport, Problem> {
    let by = query.by.as_deref().unwrap_or("owner");
    let grouping = match by {
        "owner" => Grouping::Owner,
        "model" => Grouping::Model,
        "owner-model" => Grouping::OwnerAndModel,
        "day" => Grouping::Day,
        _ => return Err(Code::BadRequest.because("`by` is owner, model, owner-model or day")),
    };
    let days = period(query)?;
    let (total, parts) = scope.store.spending(scope.tenant(), days.clone(), grouping).await?;
    let owner = |tenant: &str| Tenant::owner(tenant).unwrap_or(tenant).to_owned();
    let model = |name: &str| (!name.is_empty()).then(|| name.to_owned());
    let row = |(name, billing): (String, _)| {
        let group = match grouping {
            Grouping::Owner => UsageGroup::Owner { owner: owner(&name) },
            Grouping::Model => UsageGroup::Model { model: model(&name) },
            Grouping::OwnerAndModel => {
                let (tenant, name) = name.split_once('\n').unwrap_or((&name, ""));
                UsageGroup::OwnerAndModel { owner: owner(tenant), model: model(name) }
            }
            Grouping::Day => UsageGroup::Day { day: name.parse().map_or(name, date) },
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
