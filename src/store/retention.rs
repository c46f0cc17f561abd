//! How long idle sessions are kept. The store remembers it, so that every process sweeps by the same rule.

use std::{fmt, time::Duration};

use super::{Durability, Result, Store, engine::sql, micros};
use crate::config::{Config, Expiry};

const EXPIRE_AFTER: &str = "expire_after";
const EXPIRE_WITHOUT_PLAN_AFTER: &str = "expire_without_plan_after";
const DEFAULT_AGE: Duration = Duration::from_hours(30 * 24);
const DEFAULT_AGE_WITHOUT_PLAN: Duration = Duration::from_hours(24);

pub struct Retention {
    /// After this, a session with a plan expires, and so does a turn.
    pub with_plan: Duration,
    pub without_plan: Duration,
    /// Plans with open items and those that a person wrote do not expire, since no operator has said that they should.
    pub spares_work: bool,
}

impl Store {
    /// Stores the ages that `config` states. Those that it leaves out stay as they are.
    pub async fn set_retention(&self, config: &Config) -> Result<()> {
        let stated = [
            (EXPIRE_AFTER, config.store.expire_after),
            (EXPIRE_WITHOUT_PLAN_AFTER, config.store.expire_without_plan_after),
        ];
        let change = |(name, expiry): (&str, Option<Expiry>)| {
            Some(match expiry? {
                Expiry::Default => sql!("DELETE FROM settings WHERE name = ?1", name),
                Expiry::After(age) => sql!(
                    "INSERT INTO settings VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET value = ?2",
                    name,
                    micros(age)
                ),
            })
        };
        let changes: Vec<_> = stated.into_iter().filter_map(change).collect();
        if !changes.is_empty() {
            self.write(changes, Durability::Synced).await?;
        }
        Ok(())
    }

    pub async fn retention(&self) -> Result<Retention> {
        let settings: Vec<(String, u64)> = self
            .all(sql!("SELECT name, value FROM settings").aside(), |row| {
                Ok((row.take()?, row.take()?))
            })
            .await?;
        let age = |wanted| {
            settings
                .iter()
                .find(|(name, _)| name == wanted)
                .map(|(_, age)| Duration::from_micros(*age))
        };
        Ok(Retention {
            with_plan: age(EXPIRE_AFTER).unwrap_or(DEFAULT_AGE),
            without_plan: age(EXPIRE_WITHOUT_PLAN_AFTER).unwrap_or(DEFAULT_AGE_WITHOUT_PLAN),
            spares_work: age(EXPIRE_AFTER).is_none(),
        })
    }
}

/// humantime would make "2months 29days 2h 52m 48s" of 90 days.
fn in_words(age: Duration) -> String {
    match age.as_secs() / 86_400 {
        1 if age == Duration::from_hours(24) => "1 day".into(),
        days @ 2.. if age == Duration::from_hours(24 * days) => format!("{days} days"),
        _ => humantime::format_duration(age).to_string(),
    }
}

impl fmt::Display for Retention {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plans =
            if self.spares_work { "finished plans that no person wrote" } else { "all plans" };
        let [with_plan, without_plan] = [self.with_plan, self.without_plan].map(in_words);
        write!(
            out,
            "{plans} expire when idle for {with_plan}, and sessions without a plan for {without_plan}"
        )
    }
}
