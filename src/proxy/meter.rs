//! The one count of what a request has cost. Its session, its key, the metrics, its log line and its span all get this.

use crate::{
    session::Billing,
    wire::{Ending, Json, Reply},
};

const BYTES_PER_TOKEN: usize = 4;
/// For output that we never see, when the request sets no limit on it.
const UNSEEN_OUTPUT_TOKENS: u64 = 4096;
/// More than any round uses, and small enough that no sum in the store overflows.
const MAX_TOKENS: u64 = u32::MAX as u64;

/// A count that the upstream left out is estimated, or a client could dodge its quota by not asking for usage.
#[derive(Default)]
pub(super) struct Meter {
    pub billing: Billing,
    pub response_ids: Vec<String>,
    /// Of several choices we read only the first.
    choices: u64,
    background_tokens: Option<u64>,
}

/// What the estimates for a request go by.
#[derive(Clone, Copy)]
pub(super) struct Asked {
    bytes: usize,
    choices: usize,
    /// A background response goes on after its reply has ended.
    background_tokens: Option<u64>,
    /// The upstream keeps the reply for a Messages thread, so its id is to become the tenant's.
    pub is_threaded: bool,
}

impl Meter {
    pub fn new(asked: Option<Asked>) -> Self {
        Self {
            choices: asked.map_or(1, |asked| asked.choices as u64),
            background_tokens: asked.and_then(|asked| asked.background_tokens),
            ..Self::default()
        }
    }

    pub fn add(&mut self, reply: &Reply, request_bytes: usize) {
        let estimated_output = match reply.usage.output {
            0 => self.background_tokens.unwrap_or_else(|| self.estimate_output(reply)),
            _ => 0,
        };
        self.charge(reply, request_bytes, estimated_output);
    }

    /// For a round that was cut short. What it reported is the count as of its first event.
    pub fn add_part(&mut self, reply: &Reply, request_bytes: usize) {
        if reply.usage.output == 0 {
            return self.add(reply, request_bytes);
        }
        self.charge(
            reply,
            request_bytes,
            self.estimate_output(reply).saturating_sub(reply.usage.output),
        );
    }

    /// `asked` is `None` for a route whose request we do not read, which pays only what its reply reports.
    pub fn of_untouched(asked: Option<Asked>, tapped: Option<(Reply, Ending)>) -> Self {
        let (reply, ending) = tapped.unwrap_or((Reply::default(), Ending::Cut));
        let mut meter = Self::new(asked);
        match asked {
            None => {
                meter.charge(&reply, 0, 0);
                meter.billing.turns = 0;
            }
            Some(asked) if ending == Ending::Cut => meter.add_part(&reply, asked.bytes),
            Some(asked) => meter.add(&reply, asked.bytes),
        }
        meter
    }

    /// `estimated_output` is beyond what the reply reports.
    fn charge(&mut self, reply: &Reply, request_bytes: usize, estimated_output: u64) {
        let (usage, apart) = (reply.usage, reply.usage_apart);
        let estimated_input = if usage.input == 0 { estimate(request_bytes) } else { 0 };
        let sum = |counts: &[u64]| counts.iter().map(|count| MAX_TOKENS.min(*count)).sum();
        self.billing += Billing {
            turns: u64::from(self.billing.turns == 0),
            rounds: 1,
            prompt_tokens: sum(&[usage.input, apart.input, estimated_input]),
            cached_tokens: sum(&[usage.cached, apart.cached]),
            completion_tokens: sum(&[usage.output, apart.output, estimated_output]),
            estimated_tokens: sum(&[estimated_input, estimated_output]),
            ..Billing::default()
        };
        self.response_ids.extend(reply.response_id.clone());
    }

    fn estimate_output(&self, reply: &Reply) -> u64 {
        // Reasoning is a part without text, or a field beside the parts.
        let parts = reply
            .parts
            .iter()
            .map(|part| if part.text.is_empty() { &part.raw } else { &part.text });
        let fields = reply.fields.members().map(|(_, value)| value.len());
        estimate(parts.map(String::len).chain(fields).sum()).saturating_mul(self.choices.max(1))
    }
}

impl Asked {
    pub fn of(request: Json<'_>) -> Self {
        let output_limit =
            request.get("max_output_tokens").number().unwrap_or(UNSEEN_OUTPUT_TOKENS);
        Self {
            is_threaded: request.get("thread").is_object(),
            bytes: request.bytes().len(),
            choices: request.get("n").number().unwrap_or(1).min(128) as usize,
            background_tokens: request.get("background").is_true().then_some(output_limit),
        }
    }
}

fn estimate(bytes: usize) -> u64 {
    bytes.div_ceil(BYTES_PER_TOKEN) as u64
}
