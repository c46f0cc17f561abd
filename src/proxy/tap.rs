//! Reads along with a reply that goes to the client untouched.

use super::Exchange;
use crate::wire::{Api, Decoder, Document, Ending, Flow, Framing, Reply, Setup, Splicer};

pub(super) struct Tap {
    api: Api,
    setup: Setup,
    body: Tapped,
    /// A stream's response id, from its first event.
    pub announced: Option<String>,
    has_announced: bool,
    /// The event that finishes the stream has come.
    pub is_over: bool,
}

enum Tapped {
    Stream { decoder: Box<dyn Decoder>, splicer: Box<dyn Splicer> },
    Whole(Vec<u8>),
}

impl Tap {
    pub fn new(api: Api, stream: Option<Framing>, stored: bool, max_event_bytes: usize) -> Self {
        let setup = Setup { choices: 1, stored, ..Setup::default() };
        let body = if let Some(framing) = stream {
            Tapped::Stream {
                decoder: framing.decoder(max_event_bytes),
                splicer: api.dialect().splicer(setup.clone()),
            }
        } else {
            Tapped::Whole(Vec::new())
        };
        Self { api, setup, body, announced: None, has_announced: false, is_over: false }
    }

    /// Returns the bytes that it now keeps. `receiver` is given the ids that the reply has.
    pub fn read(&mut self, chunk: &[u8], receiver: Option<&Exchange>) -> usize {
        let (decoder, splicer) = match &mut self.body {
            Tapped::Stream { decoder, splicer } => (decoder, splicer),
            Tapped::Whole(bytes) => {
                bytes.extend_from_slice(chunk);
                return bytes.len();
            }
        };
        decoder.push(chunk);
        while let Ok(Some(event)) = decoder.next_event() {
            if let Some(exchange) = receiver
                && let Some(document) = event.document()
            {
                exchange.note_given(document.root());
            }
            self.is_over |= matches!(splicer.event(event, &mut Vec::new()), Ok(Flow::RoundOver));
            if !self.has_announced
                && let Some(id) = splicer.response_id()
            {
                self.announced = Some(id.to_owned());
                self.has_announced = true;
            }
        }
        decoder.buffered() + splicer.retained()
    }

    pub fn into_reply(self, receiver: Option<&Exchange>) -> (Reply, Ending) {
        match self.body {
            Tapped::Stream { mut splicer, .. } => splicer.end_round(false, &mut Vec::new()),
            Tapped::Whole(bytes) => match Document::parse(bytes) {
                Ok(whole) => {
                    receiver.inspect(|exchange| exchange.note_given(whole.root()));
                    (self.api.dialect().read_reply(whole.root(), &self.setup), Ending::Complete)
                }
                Err(_) => (Reply::default(), Ending::Cut),
            },
        }
    }
}
