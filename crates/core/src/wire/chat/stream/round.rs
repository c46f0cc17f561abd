//! What has come of one streamed round, and what that says about its end.

use bytes::Bytes;

use crate::wire::{
    Event, Finish, Setup, Usage,
    chat::{calls::Calls, message::Message},
};

#[derive(Default)]
pub(super) struct Round {
    pub choices: Vec<Choice>,
    pub message: Message,
    pub usage: Usage,
    pub usage_json: String,
    /// The finish or the closing usage, and all that follows it.
    pub closing: Vec<Event>,
    pub closing_size: usize,
    pub end_marker: Option<Event>,
    pub error: Option<Bytes>,
    pub finish: Finish,
    /// The latest finish reason, as JSON.
    pub reason: String,
    /// The model went on after a finish, so only the last of them counts.
    pub finishes_early: bool,
    /// What `end_round` found, since it takes the evidence with it.
    pub ended: Option<Ended>,
}

#[derive(Default)]
pub(super) struct Choice {
    pub calls: Calls,
    pub finished: bool,
}

pub(super) struct Ended {
    pub hid_any: bool,
    pub relayed_a_call: bool,
    /// The client has got text or reasoning.
    pub said_anything: bool,
    pub chars: usize,
}

impl Round {
    pub fn new(setup: &Setup) -> Self {
        Self { choices: (0..setup.choices.max(1)).map(|_| Choice::default()).collect(), ..Self::default() }
    }

    pub fn is_finished(&self) -> bool {
        self.choices.iter().all(|choice| choice.finished)
    }

    pub fn hides_any(&self) -> bool {
        self.ended.as_ref().is_some_and(|ended| ended.hid_any)
            || self.message.text.hides_any()
            || self.choices.iter().any(|choice| choice.calls.hides_any())
    }

    pub fn keep_for_finish(&mut self, event: Event) {
        self.closing_size += event.size();
        self.closing.push(event);
    }

    /// Whether the upstream has said in so many words that the round is over. It may ignore `n`, so one
    /// finished choice is enough.
    pub fn is_declared_over(&self) -> bool {
        self.end_marker.is_some() || self.choices[0].finished || self.finishes_early
    }

    /// The SDKs accept a stream that just stops. We do unless something that was due is missing.
    pub fn may_just_stop(&self, setup: &Setup) -> bool {
        let calls = &self.choices[0].calls;
        let has_output = self.message.says_anything() || calls.relays_any() || self.hides_any();
        let is_counted = !self.usage_json.is_empty() && !self.closing.is_empty();
        has_output && (is_counted || (!setup.wants_usage && !calls.has_unfinished()))
    }

    /// The finish reason, as JSON, for a round that has no finish chunk to pass on.
    pub fn reason_to_give(&self) -> &str {
        let relayed_a_call = self.ended.as_ref().is_some_and(|ended| ended.relayed_a_call);
        match self.finish {
            Finish::Chosen if relayed_a_call => "\"tool_calls\"",
            Finish::Chosen => "\"stop\"",
            _ => &self.reason,
        }
    }
}
