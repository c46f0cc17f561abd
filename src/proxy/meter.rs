//! What a gateway key is charged, and which stored responses become its tenant's.

use crate::{
    session::Billing,
    wire::{Api, Document, Said, Setup, Splicer, sse::Decoder},
};

const BYTES_PER_TOKEN: usize = 4;

#[derive(Default)]
pub(super) struct Meter {
    pub billing: Billing,
    pub response_ids: Vec<String>,
}

impl Meter {
    /// A count that the upstream left out is estimated, or a client could dodge its quota by not asking for usage.
    pub fn add(&mut self, said: &Said, request_bytes: usize) {
        let or_estimate =
            |count, bytes: usize| if count > 0 { count } else { bytes.div_ceil(BYTES_PER_TOKEN) as u64 };
        self.billing += Billing {
            turns: u64::from(self.billing.turns == 0),
            rounds: 1,
            prompt_tokens: or_estimate(said.usage.input, request_bytes),
            cached_tokens: said.usage.cached,
            completion_tokens: or_estimate(
                said.usage.output,
                said.parts.iter().map(|part| part.text.len()).sum(),
            ),
            ..Billing::default()
        };
        self.response_ids.extend(said.response_id.clone());
    }
}

/// Reads along with a reply that goes to the client untouched.
pub(super) enum Listener {
    Stream(Decoder, Box<dyn Splicer>),
    Whole(Api, Vec<u8>),
}

impl Listener {
    pub fn new(api: Api, is_stream: bool, max_event: usize) -> Self {
        match is_stream {
            true => Self::Stream(
                Decoder::new(max_event),
                api.dialect().splicer(Setup { choices: 1, ..Setup::default() }),
            ),
            false => Self::Whole(api, Vec::new()),
        }
    }

    /// Returns the bytes that it now holds.
    pub fn hear(&mut self, chunk: &[u8]) -> usize {
        match self {
            Self::Whole(_, body) => {
                body.extend_from_slice(chunk);
                body.len()
            }
            Self::Stream(decoder, splicer) => {
                decoder.push(chunk);
                while let Ok(Some(event)) = decoder.next_event() {
                    _ = splicer.event(event, &mut Vec::new());
                }
                decoder.buffered() + splicer.retained()
            }
        }
    }

    pub fn said(self) -> Said {
        match self {
            Self::Stream(_, mut splicer) => splicer.end_round(&mut Vec::new()).0,
            Self::Whole(api, body) => Document::parse(body)
                .map(|reply| api.dialect().read_reply(reply.root(), &Setup::default()))
                .unwrap_or_default(),
        }
    }
}
