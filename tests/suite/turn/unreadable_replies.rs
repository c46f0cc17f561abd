//! Whatever an upstream sends, the proxy lives, nothing of ours leaks, and no plan is harmed.

use crate::support::*;

/// A value of every type, with the edges of each.
pub fn junk() -> Vec<Value> {
    vec![
        Value::Null,
        json!(-1.5),
        json!(u64::MAX),
        json!(""),
        json!("é\""),
        json!([]),
        json!([[], 7]),
        json!({}),
        json!(true),
    ]
}

/// JSON pointers to every value in `value`, itself included.
pub fn places(value: &Value) -> Vec<String> {
    let children: Vec<_> = match value {
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect()
        }
        Value::Object(fields) => fields.iter().map(|(key, value)| (key.clone(), value)).collect(),
        _ => Vec::new(),
    };
    let below = children.iter().flat_map(|(key, child)| {
        places(child).into_iter().map(move |place| format!("/{key}{place}"))
    });
    below.chain([String::new()]).collect()
}

/// `pick` gets the number of places, and chooses one.
pub fn with_junk_at(value: &Value, pick: impl FnOnce(usize) -> usize, junk: &Value) -> Value {
    let (places, mut spoiled) = (places(value), value.clone());
    *spoiled.pointer_mut(&places[pick(places.len())]).unwrap() = junk.clone();
    spoiled
}

fn bodies() -> Vec<Vec<u8>> {
    let deep = "[".repeat(100_000);
    let texts = [
        "",
        "null",
        "[]",
        "{}",
        "{\"choices\":[",
        "<html>Bad gateway</html>",
        "data: {\n\n",
        "data: 7\n\n",
        &deep,
    ];
    let mut bodies = texts.map(|text| text.as_bytes().to_vec()).to_vec();
    bodies
        .extend([format!("data: {deep}\n\n").into_bytes(), b"data: \"\xff\xfe\"\n\n\0\0".to_vec()]);
    bodies
}

#[tokio::test]
async fn a_first_reply_that_cannot_be_read_is_passed_on_or_named() {
    for mut agent in Rig::start().await.agents() {
        agent.say("Go", [plan(&["a"]), work()]).await;
        agent.push_results("ok");
        for body in bodies() {
            for kind in ["application/json", "text/event-stream", "text/html"] {
                let reply = agent
                    .begin([Reply::raw(200, &[("content-type", kind)], [body.clone()])])
                    .await
                    .send()
                    .await;
                let is_named = reply.text().contains("plantail_upstream_broken");
                assert!(
                    !reply.broken && (reply.body == body || is_named),
                    "{kind}: {:.300}",
                    reply.text()
                );
            }
        }
        agent.turn([Reply::text("Done")]).await;
        agent.assert_ends_with(&["a"]);
    }
}

#[tokio::test]
async fn a_later_reply_that_cannot_be_read_ends_in_an_error() {
    let rig = Rig::start().await;
    for body in ["{\"choices\":[", "<html>Bad gateway</html>", "{\"text\":\"\u{1}\"}"] {
        for mut agent in rig.agents() {
            let garbage = if agent.streams {
                stream_as(agent.api, [format!("data: {body}\n\n")])
            } else {
                Reply::status(200, body)
            };
            agent.push_user("Go");
            let request = agent.begin([Reply::text("Planning").and_plan(&["a"]), garbage]).await;
            let answer = Answer::read(agent.api, request.send().await);
            assert_eq!(answer.code(), "plantail_upstream_broken", "{:.600}", answer.http.text());
            assert!(answer.finish == Finish::Missing && !answer.http.text().contains(TOOL));
        }
    }
}

#[tokio::test]
async fn a_reply_with_a_value_of_the_wrong_type_anywhere_gets_an_answer() {
    let upstream =
        std::sync::Arc::new(Upstream::start(|_| Reply::text("Recovered")).await.unwrap());
    let rig = Rig { proxy: Launch::new(&upstream.url()).start().await, upstream };
    let mut junk = junk().into_iter().cycle();
    for api in APIS {
        let mut agent = rig.agent(api, false);
        agent.push_user("Go");
        let rendered =
            Reply::text("Planning").and_plan(&["a"]).reasoning("Hmm").rendered_for(&agent);
        let sound: Value = serde_json::from_slice(&rendered[0]).unwrap();
        for place in (0..places(&sound).len()).flat_map(|place| [place; 2]) {
            let spoiled = with_junk_at(&sound, |_| place, &junk.next().unwrap());
            let reply = agent.begin([Reply::status(200, &spoiled)]).await.send().await;
            assert!(matches!(reply.status, 200 | 502), "status {} for {spoiled}", reply.status);
            reply.json();
            agent.note_rounds();
            assert!(
                agent.last_round().json().is_object(),
                "a later round is not JSON after {spoiled}"
            );
        }
    }
}

#[tokio::test]
async fn a_broken_event_of_our_call_is_not_passed_on() {
    for mut agent in Rig::start().await.streaming_agents() {
        agent.push_user("Go");
        let mut events = plan(&["secret"]).rendered_for(&agent);
        let opening =
            events.iter_mut().find(|event| String::from_utf8_lossy(event).contains(TOOL)).unwrap();
        *opening = [&opening[..opening.trim_ascii_end().len() - 1], b"\n\n"].concat().into();
        let answer = agent.attempt([stream_as(agent.api, events)]).await;
        assert_eq!(answer.code(), "plantail_upstream_broken");
        assert!(!answer.http.text().contains(TOOL));
    }
}

#[tokio::test]
async fn an_error_event_in_a_later_round_ends_the_stream() {
    let error = json!({"type": "error", "error": {"type": "overloaded_error", "code": "busy", "message": "Overloaded"}});
    for mut agent in Rig::start().await.streaming_agents() {
        agent.push_user("Go");
        let mut events = Reply::text("It began").and_work().rendered_for(&agent);
        events.truncate(2);
        let mut error = error.clone();
        error["sequence_number"] = 2.into();
        events.push(event_on(agent.api, &error).into());
        let answer = agent.attempt([plan(&["a"]), stream_as(agent.api, events)]).await;
        assert_eq!((answer.message(), &answer.finish), ("Overloaded", &Finish::Missing));
    }
}

/// Some servers ignore `stream`, either way.
#[tokio::test]
async fn our_call_is_hidden_in_a_reply_of_the_other_kind() {
    for mut agent in Rig::start().await.agents() {
        agent.push_user("Go");
        let mut other = agent.clone();
        other.streams = !agent.streams;
        let rounds = [plan(&["a"]), Reply::text("hi")].map(|reply| other.edited(reply, |_| {}));
        let answer = Answer::read(agent.api, agent.begin(rounds).await.send().await);
        assert_eq!((&*answer.text, answer.calls.len(), answer.flaws), ("hi", 0, vec![]));
    }
}
