//! `plantail usage`.

use anyhow::Result;
use clap::Args;

use super::{
    plan_options::PlanOptions,
    settings::Location,
    terminal::{DIM, inert, paint, print, print_json, table},
};
use crate::{
    api::{GROUPINGS, UsageGroup},
    session::Billing,
};

#[derive(Args)]
pub(super) struct UsageArgs {
    /// What each row is for
    #[arg(long, default_value = "owner", value_parser = GROUPINGS)]
    by: String,
    /// How many days to add up [default: 30]
    #[arg(long, value_name = "N", conflicts_with = "from")]
    days: Option<String>,
    /// The first day, in UTC, as in 2026-12-01
    #[arg(long, value_name = "DATE")]
    from: Option<String>,
    /// The last day [default: today]
    #[arg(long, value_name = "DATE")]
    to: Option<String>,
    #[command(flatten)]
    options: PlanOptions,
}

impl UsageArgs {
    pub async fn run(self, location: &Location) -> Result<()> {
        let heading = self.by.to_uppercase().replace('-', ", ");
        let query =
            [("by", Some(self.by)), ("days", self.days), ("from", self.from), ("to", self.to)];
        let query = query.map(|(name, value)| (name, value.unwrap_or_default()));
        let report = self.options.open(location).await?.usage(&query).await?;
        if self.options.json {
            return print_json(&report);
        }
        let period = format!("from {} to {} (UTC)", inert(&report.from), inert(&report.to));
        if report.usage.is_empty() {
            return print(&format!("No usage {period}.\n"));
        }
        let known = |model: &Option<String>| model.clone().unwrap_or("(not known)".into());
        let parts = report.usage.iter().map(|part| {
            let name = match &part.group {
                UsageGroup::Owner { owner: name } | UsageGroup::Day { day: name } => name.clone(),
                UsageGroup::Model { model } => known(model),
                UsageGroup::OwnerAndModel { owner, model } => format!("{owner}, {}", known(model)),
            };
            row(&name, part.billing)
        });
        let header =
            [&*heading, "REQUESTS", "PROMPT", "CACHED", "COMPLETION", "ADDED", "ESTIMATED"];
        let legend = format!("Tokens {period}. ADDED is plantail's recitations and tool.");
        print(
            &(table(header, parts.chain([row("total", report.total)]).collect())
                + &paint(DIM, &legend)
                + "\n"),
        )
    }
}

fn row(name: &str, billing: Billing) -> [String; 7] {
    [
        inert(name),
        billing.turns.to_string(),
        billing.prompt_tokens.to_string(),
        billing.cached_tokens.to_string(),
        billing.completion_tokens.to_string(),
        billing.recited_tokens.saturating_add(billing.tool_tokens).to_string(),
        billing.estimated_tokens.to_string(),
    ]
}
