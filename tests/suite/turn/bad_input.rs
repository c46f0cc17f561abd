//! Bad input gets an error in the calling API's shape that names the cause, and no plan changes.

use super::unreadable_replies::{junk, places, with_junk_at};
use crate::support::*;

#[tokio::test]
async fn a_body_that_is_no_request_is_refused_by_name() {
    let rig = Rig::start().await;
    for api in APIS {
        let mut agent = rig.agent(api, true).named("kept");
        agent.say("Go", [plan(&["a"]), Reply::text("hi")]).await;
        let (stored, seen, key) =
            (agent.stored().await, rig.upstream.seen_count(), api.history_key());
        let cases: [(Vec<u8>, &str); _] = [
            ("".into(), "JSON"),
            ("model=gpt".into(), "JSON"),
            (format!(r#"{{"{key}": [{{"role": "user""#).into(), "JSON"),
            (format!(r#"{{"{key}": [],}}"#).into(), "JSON"),
            (format!(r#"{{"{key}": []}} {{}}"#).into(), "JSON"),
            (b"{\"model\": \"\xff\"}".into(), "UTF-8"),
            ("[".repeat(100_000).into(), "nest"),
            ("[]".into(), "object"),
            ("null".into(), "object"),
            (format!(r#"{{"{key}": 7}}"#).into(), key),
            (format!(r#"{{"{key}": ["hello"]}}"#).into(), key),
        ];
        for (body, cause) in cases {
            let reply = agent.http("POST", api.path()).body(body).send().await;
            let message = reply.assert_error(400, "plantail_bad_request");
            assert!(message.contains(cause), "{message:?} does not name {cause}");
            assert_eq!(reply.header("content-type"), Some("application/json"));
            let error = &reply.json()["error"];
            match api {
                Api::Gemini => assert_eq!(error["status"], "INVALID_ARGUMENT"),
                Api::Ollama => assert!(error.is_string()),
                _ => assert_eq!(error["type"], "invalid_request_error"),
            }
            assert_eq!(
                reply.json()["type"] == "error",
                api == Api::Messages,
                "only Anthropic's has a type"
            );
        }
        assert_eq!((agent.stored().await, rig.upstream.seen_count()), (stored, seen));
    }
}

#[tokio::test]
async fn a_body_that_cannot_be_decompressed_is_refused_by_name() {
    let rig = Rig::start().await;
    for agent in APIS.map(|api| rig.agent(api, false)) {
        let send = |encoding| {
            agent
                .http("POST", agent.api.path())
                .json(agent.request())
                .header("content-encoding", encoding)
                .send()
        };
        for encoding in ["gzip", "zstd"] {
            let message = send(encoding).await.assert_error(400, "plantail_bad_request");
            assert!(message.contains("cannot be decompressed"), "{message}");
        }
        send("br").await.assert_error(415, "plantail_unsupported_encoding");
    }
    assert_eq!(rig.upstream.seen_count(), 0);
}

/// The upstream is the judge of most of these, so they have to reach it as JSON.
#[tokio::test]
async fn a_value_of_the_wrong_type_anywhere_is_refused_or_forwarded() {
    let upstream = std::sync::Arc::new(Upstream::start(|_| Reply::text("Fine")).await.unwrap());
    let rig = Rig { proxy: Launch::new(&upstream.url()).start().await, upstream };
    let mut junk = junk().into_iter().cycle();
    for api in APIS {
        let mut agent = rig.agent(api, false).named("kept");
        let mixed = Reply::text("Two").and_work().and_plan(&["a", "b"]).reasoning("So");
        agent.say("Go", [Reply::text("One").and_plan(&["a"]).reasoning("Hmm"), mixed]).await;
        agent.push_user("Carry on");
        let sound = agent.request();
        for place in (0..places(&sound).len()).flat_map(|place| [place; 2]) {
            let spoiled = with_junk_at(&sound, |_| place, &junk.next().unwrap());
            let reply = agent.begin([]).await.json(&spoiled).send().await;
            agent.note_rounds();
            match reply.status {
                200 => assert!(
                    agent.last_round().json().is_object(),
                    "what went upstream for {spoiled}"
                ),
                _ => drop(reply.assert_error(400, "plantail_bad_request")),
            }
        }
        agent.turn([Reply::text("Done")]).await;
        agent.assert_ends_with(&["a", "b"]);
    }
}
