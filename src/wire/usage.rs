//! Token counts, as the upstream reports them.

use serde::{Deserialize, Serialize};

use super::{Edits, Json};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub input: u64,
    pub cached: u64,
    pub output: u64,
    pub reasoning: u64,
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.cached = self.cached.saturating_add(other.cached);
        self.output = self.output.saturating_add(other.output);
        self.reasoning = self.reasoning.saturating_add(other.reasoning);
    }
}

/// Where an API keeps its counts within `usage`.
pub(super) struct UsageNames {
    pub input: &'static str,
    pub input_details: &'static str,
    pub output: &'static str,
    pub output_details: &'static str,
}

impl UsageNames {
    pub fn read(&self, usage: Json<'_>) -> Usage {
        let count = |value: Json<'_>| value.number().unwrap_or(0);
        Usage {
            input: count(usage.get(self.input)),
            cached: count(usage.get(self.input_details).get("cached_tokens")),
            output: count(usage.get(self.output)),
            reasoning: count(usage.get(self.output_details).get("reasoning_tokens")),
        }
    }

    /// Adds earlier rounds' output. Input stays the last round's, since clients read it as the context size.
    pub fn add_earlier(&self, usage: Json<'_>, earlier: Usage, edits: &mut Edits) {
        for (value, more) in [
            (usage.get(self.output), earlier.output),
            (usage.get("total_tokens"), earlier.output),
            (usage.get(self.output_details).get("reasoning_tokens"), earlier.reasoning),
        ] {
            if let Some(count) = value.number() {
                edits.replace(value, count.saturating_add(more).to_string());
            }
        }
    }

    pub fn total<'d>(&self, usages: impl Iterator<Item = Json<'d>>) -> Usage {
        usages.fold(Usage::default(), |mut total, usage| {
            total += self.read(usage);
            total
        })
    }
}
