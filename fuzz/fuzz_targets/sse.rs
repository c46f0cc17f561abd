//! However a stream is cut, it gives the same events, and they add up to its bytes.

#![no_main]

use plantail_core::wire::{Framing, StreamEvent};

libfuzzer_sys::fuzz_target!(|stream: &[u8]| {
    for framing in [Framing::Sse, Framing::Lines, Framing::Array] {
        check(framing, stream);
    }
});

fn check(framing: Framing, stream: &[u8]) {
    let whole = decode(framing, stream, || usize::MAX);
    assert_eq!(decode(framing, stream, || 1), whole);
    let mut sizes = stream.iter().cycle().map(|byte| usize::from(byte % 23) + 1);
    assert_eq!(decode(framing, stream, || sizes.next().unwrap_or(1)), whole);

    let mut small = framing.decoder(16);
    for chunk in stream.chunks(5) {
        small.push(chunk);
        loop {
            match small.next_event() {
                Ok(Some(event)) => assert!(event.size() <= 16),
                Ok(None) => break,
                Err(_) => return,
            }
        }
        assert!(small.buffered() <= 16);
    }
}

/// All that a splicer can learn of an event.
#[derive(Debug, PartialEq)]
struct Seen {
    lines: Vec<u8>,
    json: Option<String>,
    is_error: bool,
    is_end_marker: bool,
}

fn decode(framing: Framing, stream: &[u8], mut chunk_size: impl FnMut() -> usize) -> Vec<Seen> {
    let (mut decoder, mut events, mut rest) = (framing.decoder(usize::MAX), Vec::new(), stream);
    while !rest.is_empty() {
        decoder.push(rest.split_off(..chunk_size().min(rest.len())).unwrap());
        events.extend(std::iter::from_fn(|| decoder.next_event().unwrap()));
    }
    let mut forwarded = Vec::new();
    events.iter().for_each(|event| framing.encoder().write(event, &mut forwarded));
    assert!(framing == Framing::Array || forwarded == stream[..stream.len() - decoder.buffered()]);
    events.extend(decoder.last_event());
    events.iter().map(seen).collect()
}

fn seen(event: &StreamEvent) -> Seen {
    let mut raw = Vec::new();
    Framing::Sse.encoder().write(event, &mut raw);
    Seen {
        // An event is not kept waiting for the LF of its last CRLF, which may then lead the next one.
        lines: raw.trim_ascii().to_vec(),
        json: event.document().map(|document| document.root().raw().to_owned()),
        is_error: event.is_named("error"),
        is_end_marker: event.is_end_marker(),
    }
}
