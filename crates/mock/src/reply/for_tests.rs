//! The replies that only tests ask for: reasoning, exact figures, and faults in their timing.

use std::time::Duration;

use super::{Part, Reply};
use crate::pacing::{Cut, Gate};

impl Reply {
    /// A call whose arguments are exactly this text, JSON or not.
    pub fn raw_call(name: impl Into<String>, arguments: impl Into<String>) -> Self {
        Self::empty().and_raw_call(name, arguments)
    }

    /// Reasoning after the parts so far, as in interleaved thinking.
    pub fn and_reasoning(mut self, text: impl Into<String>) -> Self {
        self.parts.push(Part::Reasoning(text.into()));
        self
    }

    /// Reasoning that opens the reply.
    pub fn reasoning(mut self, text: impl Into<String>) -> Self {
        self.parts.insert(0, Part::Reasoning(text.into()));
        self
    }

    /// Fixes the id of the call just added, which is otherwise random.
    ///
    /// # Panics
    /// If the last part is not a call.
    pub fn call_id(mut self, fixed: impl Into<String>) -> Self {
        let Some(Part::Call { id, .. }) = self.parts.last_mut() else {
            panic!("`call_id` must follow a call");
        };
        *id = Some(fixed.into());
        self
    }

    /// Signs the first call as Gemini does, on its own API or on chat.
    pub fn thought_signature(mut self, signature: impl Into<String>) -> Self {
        self.thought_signature = Some(signature.into());
        self
    }

    /// As with OpenAI, a chat stream reports usage only if `stream_options.include_usage` asks.
    pub fn usage(mut self, prompt_tokens: u64, completion_tokens: u64) -> Self {
        self.prompt_tokens = Some(prompt_tokens);
        self.completion_tokens = Some(completion_tokens);
        self
    }

    /// Finishes with `length`, `incomplete` or `max_tokens`.
    pub fn out_of_tokens(mut self) -> Self {
        self.out_of_tokens = true;
        self
    }

    /// Waits this long before sending the response headers.
    pub fn delayed(mut self, delay: Duration) -> Self {
        self.pacing.delay = delay;
        self
    }

    /// Waits this long between events.
    pub fn paced(mut self, pause: Duration) -> Self {
        self.pacing.pause = pause;
        self
    }

    /// Sends this many events, and the rest once the gate is released.
    pub fn held_after(mut self, events: usize, gate: &Gate) -> Self {
        self.pacing.hold = Some((events, gate.clone()));
        self
    }

    /// Sends this many events, then breaks the connection.
    pub fn broken_after(mut self, events: usize) -> Self {
        self.pacing.cut = Some((events, Cut::Broken));
        self
    }

    /// Sends this many events, then ends the HTTP body as if nothing were missing.
    pub fn ended_after(mut self, events: usize) -> Self {
        self.pacing.cut = Some((events, Cut::Clean));
        self
    }
}
