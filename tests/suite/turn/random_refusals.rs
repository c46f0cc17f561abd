//! The promise itself: whichever of our changes an upstream refuses, and however, the client gets what it would
//! get direct.

use std::sync::{Arc, Mutex};

use proptest::{collection::vec, prelude::*, sample::select};

use super::story::samples;
use crate::support::*;

#[derive(Clone, Copy, Debug, Default)]
struct Objections {
    to_tool: bool,
    to_recitation: bool,
    to_our_calls: bool,
    way: Way,
}

#[derive(Clone, Copy, Debug, Default)]
enum Way {
    Status(u16, &'static str),
    /// An error where the reply should be, under status 200.
    #[default]
    Within,
    /// The same, after the events that open a stream.
    AfterOpening,
}

const WAYS: [Way; 10] = [
    Way::Status(400, "invalid request"),
    Way::Status(400, "the model does not take this"),
    Way::Status(400, "maximum context length exceeded"),
    Way::Status(400, "invalid signature"),
    Way::Status(404, "not found"),
    Way::Status(413, "too large"),
    Way::Status(422, "unprocessable"),
    Way::Status(500, "cannot render tools"),
    Way::Within,
    Way::AfterOpening,
];

/// The model plans whenever it can and has not just done so. Its answer depends only on the client's last words.
fn model(seen: &Seen, plans_alone: bool) -> Reply {
    let context = seen.context();
    let asked =
        context.iter().rev().find_map(|message| message.text.split_once("turn ")).unwrap().1;
    let number: String = asked.chars().take_while(char::is_ascii_digit).collect();
    let answer = Reply::text(format!("Answer {number}")).reasoning("Hmm").and_work();
    let item = format!("Item {number}");
    let has_planned = our_results(seen).last().is_some_and(|result| result.contains(&item));
    match seen.tool_names().iter().any(|name| name == TOOL) && !has_planned {
        true if plans_alone => plan(&[&item]).reasoning("First"),
        true => answer.and_plan(&[&item]),
        false => answer,
    }
}

fn refusal(seen: &Seen, way: Way) -> Reply {
    let api = seen.api().unwrap();
    let streams = seen.json()["stream"] == true || seen.path.contains("alt=sse");
    let error =
        json!({"type": "error", "error": {"type": "invalid_request_error", "message": "refused"}});
    match way {
        Way::Status(status, message) => failure(status, message),
        _ if !streams => Reply::status(200, error),
        Way::Within => stream_on(api, [&error]),
        // These have no event before their first output.
        Way::AfterOpening if !APIS_WITH_IDS.contains(&api) => stream_on(api, [&error]),
        Way::AfterOpening => {
            let mut events = Reply::empty().render(api, &seen.json());
            events.truncate(1);
            stream(events.into_iter().chain([event(&error).into()]))
        }
    }
}

fn objections() -> impl Strategy<Value = Objections> {
    (any::<[bool; 3]>(), select(&WAYS[..])).prop_map(
        |([to_tool, to_recitation, to_our_calls], way)| Objections {
            to_tool,
            to_recitation,
            to_our_calls,
            way,
        },
    )
}

#[tokio::test]
async fn the_client_gets_what_it_would_get_direct() {
    let mood = Arc::new(Mutex::new((Objections::default(), false)));
    let script = {
        let mood = mood.clone();
        move |seen: &Seen| {
            let (objections, plans_alone) = *mood.lock().unwrap();
            let objects = (objections.to_tool && seen.tool_names().iter().any(|name| name == TOOL))
                || (objections.to_recitation && !recitations(seen).is_empty())
                || (objections.to_our_calls && !our_results(seen).is_empty());
            if objects { refusal(seen, objections.way) } else { model(seen, plans_alone) }
        }
    };
    let rig = Rig::scripted(script).await;
    // The upstream changes its mind from turn to turn, as it does when a client changes models.
    for turns in samples(
        vec((objections(), any::<bool>()), 5),
        10 * setting("PLANTAIL_TEST_SEEDS", 1) as usize,
    ) {
        for mut agent in rig.agents() {
            let moods =
                [(Objections::default(), turns[0].1)].into_iter().chain(turns.iter().copied());
            for (number, next) in moods.enumerate() {
                *mood.lock().unwrap() = next;
                let before = agent.rounds.len();
                let answer = agent.say(&format!("This is turn {number}."), []).await;
                let direct = (format!("Answer {number}"), vec!["shell"], &Finish::Calls);
                assert_eq!(
                    (answer.text.clone(), answer.call_names(), &answer.finish),
                    direct,
                    "{turns:?}"
                );
                assert!(agent.rounds.len() - before <= 7, "{turns:?}");
            }
            assert_eq!(rig.upstream.refusals(), [""; 0], "{turns:?}");
        }
    }
}
