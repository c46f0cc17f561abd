//! The flags that give a key its limits and its expiry.

use clap::Args;

use crate::{
    api::Timestamp,
    store::{self, Key},
};

/// A flag that is left out changes nothing.
#[derive(Args, Default, PartialEq)]
pub struct Terms {
    /// Counted by each replica
    #[arg(long, value_name = "N|none", value_parser = limit)]
    requests_per_minute: Option<Bound>,
    /// Counted by each replica
    #[arg(long, value_name = "N|none", value_parser = limit)]
    concurrent_turns: Option<Bound>,
    /// Prompt and completion tokens on all replicas, renewed at midnight UTC
    #[arg(long, value_name = "N|none", value_parser = limit)]
    tokens_per_day: Option<Bound>,
    /// When it stops working: after a time such as 90d, as a day such as 2027-01-31 begins in UTC, or never
    #[arg(long, value_name = "WHEN", value_parser = expiry)]
    expires: Option<Bound>,
}

/// `None` lifts it.
#[derive(Clone, Copy, PartialEq)]
struct Bound(Option<u64>);

impl Terms {
    pub fn apply_to(&self, key: &mut Key) {
        for (term, given) in [
            (&mut key.limits.requests_per_minute, self.requests_per_minute),
            (&mut key.limits.concurrent_turns, self.concurrent_turns),
            (&mut key.limits.tokens_per_day, self.tokens_per_day),
            (&mut key.expires_at, self.expires),
        ] {
            *term = given.map_or(*term, |Bound(given)| given);
        }
    }
}

fn limit(text: &str) -> Result<Bound, &'static str> {
    match text.parse() {
        Ok(limit @ 1..) => Ok(Bound(Some(limit))),
        _ if text == "none" => Ok(Bound(None)),
        _ => Err("expected a number above zero, or none"),
    }
}

fn expiry(text: &str) -> Result<Bound, &'static str> {
    if text == "never" {
        return Ok(Bound(None));
    }
    let time =
        humantime::parse_duration(text).ok().and_then(|time| u64::try_from(time.as_micros()).ok());
    let at = time.map(|time| store::now().saturating_add(time));
    match at.or_else(|| Timestamp::parse(text).or(Timestamp::start_of(text)).map(Timestamp::micros))
    {
        Some(at) if at > store::now() => Ok(Bound(Some(at))),
        Some(_) => Err("that time has passed; to stop a key now, revoke it"),
        None => Err("expected a time such as 90d, a day such as 2027-01-31, or never"),
    }
}
