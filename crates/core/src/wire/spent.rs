//! What a turn's rounds so far have used up.

use super::{Edits, Json, Reply, Request};

/// The least output limit that Responses takes. A round that gets only this ends as out of tokens, which is then true.
pub(super) const MIN_OUTPUT_TOKENS: u64 = 16;

#[derive(Clone, Debug, Default)]
pub struct Spent {
    pub output_tokens: u64,
    /// Calls to the server's own tools.
    pub hosted_calls: u64,
    /// The id of the sandbox that those ran in.
    pub container: Option<String>,
}

impl Spent {
    pub fn by(replies: &[Reply]) -> Self {
        Self {
            output_tokens: replies
                .iter()
                .fold(0, |sum, reply| sum.saturating_add(reply.usage.output)),
            hosted_calls: replies.iter().map(|reply| reply.hosted_calls).sum(),
            container: replies.iter().rev().find_map(|reply| reply.container.clone()),
        }
    }
}

impl Request<'_> {
    /// Whether `replies` have spent the request's limit, so that the next round has to be the last. They have if that
    /// round would get more than is left, and would overspend by being as long as one of them.
    pub fn is_limit_spent_by<'r>(&self, replies: impl Iterator<Item = &'r Reply> + Clone) -> bool {
        let Some(limit) = self.reply_limit else { return false };
        let mut outputs = replies.map(|reply| reply.usage.output);
        let left = outputs.clone().fold(limit, u64::saturating_sub);
        left < MIN_OUTPUT_TOKENS.max(self.thinking_budget.saturating_add(1))
            && outputs.any(|output| output > left)
    }
}

/// Takes `spent` off a limit, but not below `floor`.
pub(super) fn reduce(limit: Json<'_>, spent: u64, floor: u64, edits: &mut Edits) {
    if let Some(whole) = limit.number() {
        edits.replace(limit, whole.saturating_sub(spent).max(floor.min(whole)).to_string());
    }
}
