//! Drives a splicer as the proxy does.

use plantail_core::wire::{Api, Document, Ending, Failure, Flow, Kind, Reply, Setup, StreamEvent};

use crate::is_json;

/// Starts a new round in a raw input.
const NEXT_ROUND: &[u8] = b"=====\n";

/// What the client got, and what the model replied in each round that completed.
pub fn splice(
    api: Api,
    setup: &Setup,
    rounds: &[&[u8]],
    shows_plan: bool,
) -> (Vec<u8>, Vec<Reply>) {
    let (mut splicer, mut out, mut replies) =
        (api.dialect().splicer(setup.clone()), Vec::new(), Vec::new());
    let failure = Failure {
        status: 502,
        code: "plantail_upstream_broken".into(),
        message: "cut".into(),
        ..Failure::default()
    };
    for (index, round) in rounds.iter().enumerate() {
        if index > 0 {
            splicer.next_round(&mut out);
        }
        let mut is_readable = true;
        for event in events(api, round) {
            let flow = splicer.event(event, &mut out);
            is_readable = flow.is_ok();
            if !matches!(flow, Ok(Flow::More)) {
                break;
            }
            splicer.keep_alive(&mut out);
        }
        match splicer.end_round(true, &mut out) {
            (reply, Ending::Complete) if is_readable => {
                if shows_plan && reply.has(Kind::OurCall) {
                    splicer.say("☐ \"a\"\n", &mut out);
                }
                replies.push(reply);
            }
            (_, Ending::Failed) if is_readable => break,
            _ => {
                splicer.fail(&failure, &mut out);
                return (framed(api, &out), replies);
            }
        }
    }
    splicer.finish(&mut out);
    (framed(api, &out), replies)
}

/// Any bytes as the rounds of a turn, streamed and whole. All that we write or keep must be valid JSON.
pub fn splice_anything(api: Api, input: &[u8]) {
    let chosen = |bit: usize| input.len() >> bit & 1 == 1;
    let setup = Setup {
        hides_calls: chosen(0) || chosen(1),
        mends_calls: chosen(0),
        hides_echo: chosen(0),
        wants_usage: chosen(2),
        added_tool: chosen(0),
        lookalikes: if chosen(2) { vec!["todo".into()] } else { Vec::new() },
        choices: if chosen(3) && chosen(4) { 2 } else { 1 },
        stored: chosen(3),
        previous_response_id: if chosen(4) { "resp_0".into() } else { String::new() },
        ..Setup::default()
    };
    let lines: Vec<_> = input.split_inclusive(|byte| *byte == b'\n').collect();
    let rounds: Vec<_> = lines.split(|line| *line == NEXT_ROUND).map(<[_]>::concat).collect();
    let rounds: Vec<_> = rounds.iter().map(Vec::as_slice).collect();

    let (out, mut replies) = splice(api, &setup, &rounds, chosen(5));
    let upstream: Vec<_> =
        rounds.iter().flat_map(|round| events(api, round)).map(|event| raw(api, &event)).collect();
    for event in events(api, &out) {
        let is_readable =
            event.is_end_marker() || event.document().is_some_and(|it| is_json(it.bytes()));
        let event = raw(api, &event);
        assert!(
            is_readable || event.is_empty() || upstream.contains(&event),
            "{}",
            out.escape_ascii()
        );
    }

    let whole: Vec<_> =
        rounds.iter().filter_map(|round| Document::parse(round.to_vec()).ok()).collect();
    replies.extend(whole.iter().map(|reply| api.dialect().read_reply(reply.root(), &setup)));
    if let Some((last, earlier)) = whole.split_last() {
        let merged = api.dialect().merge_replies(earlier, last, &setup);
        assert!(is_json(&merged), "{}", merged.escape_ascii());
    }
    for reply in replies {
        assert!(is_json(reply.fields.json().as_bytes()));
        for part in reply.parts {
            assert!(part.raw.is_empty() || is_json(part.raw.as_bytes()), "{part:?}");
            assert!(is_json(part.extra.json().as_bytes()), "{part:?}");
        }
    }
}

pub fn events(api: Api, stream: &[u8]) -> Vec<StreamEvent> {
    let mut decoder = api.facts().framing.decoder(usize::MAX);
    decoder.push(stream);
    let mut events: Vec<_> = std::iter::from_fn(|| decoder.next_event().unwrap()).collect();
    events.extend(decoder.last_event());
    events
}

fn framed(api: Api, events: &[StreamEvent]) -> Vec<u8> {
    let mut bytes = Vec::new();
    events.iter().for_each(|event| api.facts().framing.encoder().write(event, &mut bytes));
    bytes
}

fn raw(api: Api, event: &StreamEvent) -> Vec<u8> {
    framed(api, std::slice::from_ref(event)).trim_ascii().to_vec()
}
