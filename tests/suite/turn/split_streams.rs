//! Properties of the splicers, in this process: a socket would merge the pieces that these tests cut.

use plantail_core::wire::{self, Ending, Flow, Kind, Setup};
use proptest::{collection::vec, prelude::*, sample::Index};

use super::{
    story::{self, Turn, seeded},
    unreadable_replies::{junk, with_junk_at},
};
use crate::support::*;

/// The client's stream for rounds that arrive in these pieces, and how the last one ended.
fn splice(api: Api, rounds: &[Vec<&[u8]>]) -> (String, Option<Ending>) {
    let api = match api {
        Api::Chat => wire::Api::Chat,
        Api::Responses => wire::Api::Responses,
        Api::Messages => wire::Api::Messages,
        Api::Gemini => wire::Api::Gemini,
        Api::Ollama => wire::Api::Ollama,
    };
    let setup = Setup {
        hides_calls: true,
        mends_calls: true,
        added_tool: true,
        choices: 1,
        ..Setup::default()
    };
    let (mut splicer, mut out) = (api.dialect().splicer(setup), Vec::new());
    let (mut encoder, mut ending) = (api.facts().framing.encoder(), None);
    for (number, pieces) in rounds.iter().enumerate() {
        let mut decoder = api.facts().framing.decoder(1 << 20);
        let mut events = Vec::new();
        for piece in pieces {
            decoder.push(piece);
            events.extend(std::iter::from_fn(|| decoder.next_event().unwrap()));
        }
        for event in events.into_iter().chain(decoder.last_event()) {
            encoder.imitate(&event);
            match splicer.event(event, &mut out) {
                Ok(Flow::More) => splicer.keep_alive(&mut out),
                Ok(Flow::RoundOver) => break,
                Err(_) => return (framed(encoder, &out), None),
            }
        }
        let (reply, how) = splicer.end_round(true, &mut out);
        ending = Some(how);
        if number + 1 == rounds.len() || how != Ending::Complete || !reply.has(Kind::OurCall) {
            splicer.finish(&mut out);
            break;
        }
        splicer.next_round(&mut out);
    }
    (framed(encoder, &out), ending)
}

fn framed(mut encoder: wire::Encoder, events: &[wire::StreamEvent]) -> String {
    let mut bytes = Vec::new();
    events.iter().for_each(|event| encoder.write(event, &mut bytes));
    String::from_utf8(bytes).unwrap()
}

fn streams(api: Api, turn: &Turn) -> Vec<String> {
    let request = json!({"stream": true, "stream_options": {"include_usage": true}, "tools": [api.tool(TOOL)]});
    let render = |round: &story::Round| round.reply().usage(100, 7).render(api, &request).concat();
    turn.0.iter().map(|round| String::from_utf8(render(round)).unwrap()).collect()
}

fn whole(streams: &[String]) -> Vec<Vec<&[u8]>> {
    streams.iter().map(|stream| vec![stream.as_bytes()]).collect()
}

fn cut<'a>(mut rest: &'a [u8], sizes: &[usize]) -> Vec<&'a [u8]> {
    let take =
        |size: &usize| rest.split_off(..rest.len().min(*size)).filter(|piece| !piece.is_empty());
    sizes.iter().cycle().map_while(take).collect()
}

fn any_api() -> impl Strategy<Value = Api> {
    prop::sample::select(&APIS[..])
}

/// Here a keep-alive follows every event, so one comes while the call is held.
#[test]
fn a_call_that_is_named_late_is_numbered_after_the_keep_alive() {
    let stream =
        streams(Api::Responses, &Turn(vec![story::Round(vec![story::Piece::Work])])).remove(0);
    let (out, _) = splice(Api::Responses, &whole(&[stream.replacen("\"shell\"", "\"\"", 1)]));
    let answer = Answer::of_stream(Api::Responses, &out);
    assert_eq!((answer.call_names(), &answer.flaws), (vec!["shell"], &vec![]));
    assert!(out.matches("event: response.in_progress").count() > 1);
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn any_chunking_gives_the_same_reply_and_nothing_leaks(
        api in any_api(),
        turn in story::turn(),
        line_end in prop::sample::select(&["\n", "\r\n", "\r"][..]),
        sizes in vec(prop_oneof![1..4usize, 1..400usize], 1..8),
    ) {
        // A line of NDJSON ends only in a line feed, and so does one that Google's Go SDK can read.
        let line_end = if matches!(api, Api::Ollama | Api::Gemini) && line_end == "\r" { "\n" } else { line_end };
        let streams: Vec<_> = streams(api, &turn).iter().map(|stream| stream.replace('\r', "").replace('\n', line_end)).collect();
        let pieces: Vec<_> = streams.iter().map(|stream| cut(stream.as_bytes(), &sizes)).collect();
        let (at_once, (in_pieces, ending)) = (splice(api, &whole(&streams)).0, splice(api, &pieces));
        prop_assert_eq!(ending, Some(Ending::Complete));
        prop_assert!(!in_pieces.contains(TOOL) && !in_pieces.contains("todos"));

        let answer = Answer::of_stream(api, &in_pieces);
        prop_assert_eq!(&answer.flaws, &[""; 0], "{}", in_pieces);
        prop_assert_eq!(&answer.reply, &Answer::of_stream(api, &at_once).reply);
        prop_assert_eq!((answer.text.clone(), answer.reasoning.clone(), answer.call_names()), turn.shown());
        prop_assert_eq!(answer.usage, Some((100, 7 * turn.0.len() as u64)));
        if line_end == "\n" {
            prop_assert_eq!(in_pieces, at_once);
        }
    }

    /// One value of one event is replaced. The client may get anything then, but only whole JSON events.
    #[test]
    fn no_value_of_the_wrong_type_panics_or_breaks_the_framing(
        api in any_api(),
        turn in story::turn(),
        spoilers in vec((any::<Index>(), any::<Index>(), any::<Index>(), prop::sample::select(junk())), 1..6),
    ) {
        let mut rounds: Vec<_> = streams(api, &turn).iter().map(|stream| events(stream)).collect();
        for (round, event, place, junk) in spoilers {
            let round = round.index(rounds.len());
            let data = &mut event.get_mut(&mut rounds[round]).data;
            *data = with_junk_at(data, |places| place.index(places), &junk);
        }
        let frame = |event: &Event| match api {
            Api::Ollama => format!("{}\n", event.data),
            _ => format!("event: {}\ndata: {}\n\n", event.name, event.data).replace("data: \"[DONE]\"", "data: [DONE]"),
        };
        let streams: Vec<String> = rounds.iter().map(|round| round.iter().map(frame).collect()).collect();
        let (out, _) = splice(api, &whole(&streams));
        for data in out.lines().filter_map(|line| line.strip_prefix(if api == Api::Ollama { "" } else { "data: " })).filter(|data| *data != "[DONE]") {
            prop_assert!(serde_json::from_str::<Value>(data).is_ok(), "{}", data);
        }
    }
}
