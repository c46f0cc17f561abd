//! Token counts, as the upstream reports them.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Document, Edits, Json};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub input: u64,
    pub cached: u64,
    pub output: u64,
    pub reasoning: u64,
}

/// Where an API keeps its counts within `usage`.
pub(super) struct UsageNames {
    pub input: &'static str,
    pub input_details: &'static str,
    pub output: &'static str,
    pub output_details: &'static str,
}

impl UsageNames {
    /// The members that count work done: the output, Anthropic's own, and OpenRouter's prices.
    pub fn summed(&self) -> [&'static str; 6] {
        [self.output, self.output_details, "server_tool_use", "iterations", "cost", "cost_details"]
    }

    pub fn read(&self, usage: Json<'_>) -> Usage {
        let count = |value: Json<'_>| value.number().unwrap_or(0);
        Usage {
            input: count(usage.get(self.input)),
            cached: count(usage.get(self.input_details).get("cached_tokens")),
            output: count(usage.get(self.output)),
            reasoning: count(usage.get(self.output_details).get("reasoning_tokens")),
        }
    }
}

/// The figures of earlier rounds that add up. Input stays the last round's, since clients read it as the context size.
#[derive(Default)]
pub(super) struct EarlierUsage {
    sums: Map<String, Value>,
    pub output: u64,
}

impl EarlierUsage {
    pub fn of(rounds: &[Document], names: &UsageNames) -> Self {
        let mut earlier = Self::default();
        for round in rounds {
            let usage = round.root().get("usage");
            earlier.absorb(usage.raw(), &names.summed(), names.read(usage).output);
        }
        earlier
    }

    /// `usage` is a round's, as JSON text.
    pub fn absorb(&mut self, usage: &str, summed: &[&str], output: u64) {
        let Ok(Value::Object(usage)) = crate::json_tree::parse(usage) else { return };
        self.output = self.output.saturating_add(output);
        for (key, value) in usage {
            if summed.contains(&&*key) {
                add(self.sums.entry(key).or_insert(Value::Null), value);
            }
        }
    }

    pub fn sum_of(&self, key: &str) -> u64 {
        self.sums.get(key).and_then(Value::as_u64).unwrap_or(0)
    }

    pub fn add_to(&self, usage: Json<'_>, edits: &mut Edits) {
        if self.sums.is_empty() || !usage.is_object() {
            return;
        }
        for (key, earlier) in self.sums.iter().filter(|(_, earlier)| !earlier.is_null()) {
            let mut sum = earlier.clone();
            add(&mut sum, crate::json_tree::parse(usage.get(key).raw()).unwrap_or_default());
            edits.set(usage, key, &sum.to_string());
        }
        let total = usage.get("total_tokens");
        if let Some(count) = total.number() {
            edits.replace(total, count.saturating_add(self.output).to_string());
        }
    }
}

/// Numbers add up, objects do so member by member, and lists follow each other.
pub(super) fn add(sum: &mut Value, more: Value) {
    match (sum, more) {
        (_, Value::Null) => {}
        (Value::Object(sums), Value::Object(members)) => {
            for (key, value) in members {
                add(sums.entry(key).or_insert(Value::Null), value);
            }
        }
        (Value::Array(list), Value::Array(items)) => list.extend(items),
        (sum @ Value::Number(_), more @ Value::Number(_)) => {
            *sum = match (sum.as_u64(), more.as_u64()) {
                (Some(sum), Some(more)) => sum.saturating_add(more).into(),
                _ => (sum.as_f64().unwrap_or(0.0) + more.as_f64().unwrap_or(0.0)).into(),
            }
        }
        (sum, more) => *sum = more,
    }
}
