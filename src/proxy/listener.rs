//! Reads along with a reply that goes to the client untouched.

use crate::wire::{Api, Document, Ending, Flow, Said, Setup, Splicer, sse::Decoder};

pub(super) struct Listener {
    api: Api,
    stream: Option<(Decoder, Box<dyn Splicer>)>,
    whole: Vec<u8>,
    /// A stream's response id, from its first event.
    pub announced: Option<String>,
    has_begun: bool,
    /// The event that finishes the stream has come.
    pub is_over: bool,
}

impl Listener {
    pub fn new(api: Api, is_stream: bool, max_event: usize) -> Self {
        let splicer = || api.dialect().splicer(Setup { choices: 1, ..Setup::default() });
        let stream = is_stream.then(|| (Decoder::new(max_event), splicer()));
        Self { api, stream, whole: Vec::new(), announced: None, has_begun: false, is_over: false }
    }

    /// Returns the bytes that it now holds.
    pub fn hear(&mut self, chunk: &[u8]) -> usize {
        let Some((decoder, splicer)) = &mut self.stream else {
            self.whole.extend_from_slice(chunk);
            return self.whole.len();
        };
        decoder.push(chunk);
        while let Ok(Some(event)) = decoder.next_event() {
            if let Some(first) = (!self.has_begun).then(|| event.document()).flatten() {
                let id = first.root().get("response").get("id");
                (self.has_begun, self.announced) = (true, id.is_string().then(|| id.text().into_owned()));
            }
            self.is_over |= matches!(splicer.event(event, &mut Vec::new()), Ok(Flow::RoundOver));
        }
        decoder.buffered() + splicer.retained()
    }

    pub fn said(self) -> (Said, Ending) {
        if let Some((_, mut splicer)) = self.stream {
            return splicer.end_round(&mut Vec::new());
        }
        match Document::parse(self.whole) {
            Ok(reply) => (self.api.dialect().read_reply(reply.root(), &Setup::default()), Ending::Complete),
            Err(_) => (Said::default(), Ending::Cut),
        }
    }
}
