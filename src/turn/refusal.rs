//! What a turn does when a round gets an error instead of a reply.

use std::time::Duration;

use super::{Reason, Stage, Turn, prepare::has_thinking_bound_to_tool};

const MAX_RETRIES: u32 = 2;
const FIRST_BACKOFF: Duration = Duration::from_millis(250);

/// How upstreams say that the context is full. The client has to see that, so that it compacts.
const CONTEXT_FULL: [&str; 12] = [
    "context_length",
    "context length",
    "context window",
    "context size",
    "context_size",
    "context limit",
    "maximum context",
    "prompt is too long",
    "input is too long",
    "maximum prompt length",
    "input token count",
    "reduce the length",
];

#[derive(Debug, PartialEq, Eq)]
pub enum Recovery {
    /// Send the round again after this long.
    Retry(Duration),
    /// Send the fallback, which is now the turn's request.
    Fallback,
    GiveUp,
}

impl Turn<'_> {
    pub fn refused(&mut self, status: u16, body: &[u8]) -> Recovery {
        let text = String::from_utf8_lossy(&body[..body.len().min(16 * 1024)]).to_lowercase();
        let may_be_our_doing = match status {
            400 | 422 => true,
            500 => self.is_first_round() && text.contains("tool"),
            429 | 501.. => false,
            _ => return Recovery::GiveUp,
        };
        if CONTEXT_FULL.iter().any(|phrase| text.contains(phrase)) {
            return Recovery::GiveUp;
        }
        if !may_be_our_doing {
            return self.unanswered();
        }
        if self.fell_back() || self.fallback_body().joined() == self.body().joined() {
            return Recovery::GiveUp;
        }
        // Groq refuses a reply in which the model got a call wrong, which says nothing about the next one.
        let of_tools = self.is_first_round() && self.prepared.adds_tool && !text.contains("tool_use_failed");
        // A session with such thinking cannot go on without the tool.
        let of_tools = of_tools && !has_thinking_bound_to_tool(self.evidence.request, &self.start);
        self.stage = Stage::Fallback(Reason::Refused { of_tools });
        if self.is_first_round() {
            // A refused request is not billed.
            self.billing.recited_tokens = 0;
        }
        self.show_fallback_recitation();
        Recovery::Fallback
    }

    /// The upstream was busy or out of reach. A first round is the client's to retry, as it would be without us.
    pub fn unanswered(&mut self) -> Recovery {
        if self.is_first_round() || self.retries == MAX_RETRIES {
            return Recovery::GiveUp;
        }
        self.retries += 1;
        Recovery::Retry(FIRST_BACKOFF * self.retries.pow(2))
    }
}
