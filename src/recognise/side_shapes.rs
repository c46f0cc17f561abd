//! Side requests that no profile knows, by their shape. Those that quote a conversation are for `quotes.rs`.
//!
//! - **Brief.** It has no tools, and allows a reply of only a few tokens. Example: a title, or "yes" or "no".
//! - **Replayed.** It has a conversation without that conversation's tools, and under other instructions.
//!   Example: the whole history again, below the system prompt "Write a hand-over note."

use super::search::Found;
use crate::{session::Evidence, wire::Request};

const MAX_BRIEF_TOKENS: u64 = 64;

pub(super) fn is_brief(request: &Request<'_>) -> bool {
    is_without_tools(request) && request.reply_limit.is_some_and(|limit| limit <= MAX_BRIEF_TOKENS)
}

/// An agent may take its tools away for its last step, but then it keeps its instructions.
pub(super) fn is_replayed(evidence: &Evidence<'_>, found: &Found) -> bool {
    is_without_tools(evidence.request)
        && found.turn.state.had_tools
        && found.position.is_some()
        && found.turn.outline.instructions.is_some_and(|earlier| earlier != evidence.instructions())
}

fn is_without_tools(request: &Request<'_>) -> bool {
    request.tools.is_empty() && !request.inherits_tools
}
