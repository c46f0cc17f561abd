//! What a turn's rounds so far have used up.

use super::{Edits, Json, Reply};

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
            output_tokens: replies.iter().fold(0, |sum, reply| sum.saturating_add(reply.usage.output)),
            hosted_calls: replies.iter().map(|reply| reply.hosted_calls).sum(),
            container: replies.iter().rev().find_map(|reply| reply.container.clone()),
        }
    }
}

/// Takes `spent` off a limit, but not below `floor`.
pub(super) fn reduce(limit: Json<'_>, spent: u64, floor: u64, edits: &mut Edits) {
    if let Some(whole) = limit.number() {
        edits.replace(limit, whole.saturating_sub(spent).max(floor.min(whole)).to_string());
    }
}
