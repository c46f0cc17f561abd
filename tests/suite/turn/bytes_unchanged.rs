//! What we have no reason to change goes through byte for byte: key order, whitespace, numbers and escapes.

use proptest::{collection::vec, prelude::*, sample::select};

use super::story::samples;
use crate::support::*;

/// JSON text that a parser and a printer would not give back as it was.
fn odd_json() -> impl Strategy<Value = String> {
    let scalars = [
        "1.0",
        "-0",
        "1E+2",
        "0.10000000000000000001",
        "123456789012345678901234567890",
        "null",
        "false",
        r#""\u00e9é\/""#,
        r#""\ud83e\udd80🦀""#,
        r#""\\\"\t""#,
        r#""}],\"tools\":[""#,
    ];
    select(scalars.to_vec()).prop_map(str::to_owned).prop_recursive(3, 12, 3, |inner| {
        let member = (
            select(&["z", "a", "z", "\\u0061", "messages", "content"][..]),
            space(),
            inner.clone(),
        );
        let member =
            member.prop_map(|(key, space, value)| format!("\"{key}\"{space}:{value}{space}"));
        prop_oneof![
            (vec(inner, 0..3), space())
                .prop_map(|(items, space)| format!("[{}{space}]", items.join(","))),
            vec(member, 0..3).prop_map(|members| format!("{{{}}}", members.join(","))),
        ]
    })
}

fn space() -> impl Strategy<Value = &'static str> {
    select(&["", " ", "\t ", "  "][..])
}

/// `text` without the first stretch that runs from `start` through `end`.
fn without(text: &str, start: &str, end: &str) -> String {
    let (before, rest) = text.split_once(start).unwrap_or_else(|| panic!("no {start} in {text}"));
    format!("{before}{}", rest.split_once(end).unwrap().1)
}

#[tokio::test]
async fn a_request_gains_the_tool_and_the_recitation_and_nothing_else() {
    let rig = Rig::start().await;
    for api in APIS {
        let mut agent = rig.agent(api, false).named("bytes");
        agent.say("Go", [plan(&["a"]), Reply::text("Planned")]).await;
        let sent = agent.last_round().json();
        let tool = json!(agent.request()["tools"][0]);
        let definition = format!(
            ",{}",
            if api == Api::Gemini {
                &sent["tools"][0]["functionDeclarations"][1]
            } else {
                &sent["tools"][1]
            }
        );

        let members = (odd_json(), odd_json(), select(&["\n", "\r\n\t", " ", ""][..]))
            .prop_flat_map(move |(one, two, gap)| {
                let text = r#""caf\u00e9 \/ \ud83e\udd80""#;
                let content = if api == Api::Gemini {
                    format!(r#""parts":[{{"text"{gap}:{text}}}]"#)
                } else {
                    format!(r#""content"{gap}:{text}"#)
                };
                let message = format!(r#"{{{content}, "x":{one},"role":"us\u0065r"}}"#);
                let members = vec![
                    format!(r#""{}":[{gap}{message}{gap}]"#, api.history_key()),
                    format!(r#""t\u006fols"{gap}:[{:#}{gap}]"#, tool),
                    format!(r#""unknown":{gap}{two}"#),
                    r#""stream":false,"seed":18446744073709551617,"temperature":1.00"#.to_owned(),
                ];
                Just(members).prop_shuffle().prop_map(move |members| {
                    format!("{gap}{{{}}}{gap}", members.join(&format!("{gap},")))
                })
            });
        for sent in samples(members, 24) {
            agent.begin([Reply::text("Fine")]).await.body(sent.clone()).send().await.ok();
            agent.note_rounds();
            let received = String::from_utf8(agent.last_round().body.to_vec()).unwrap();
            assert!(received.contains(&definition), "{received}");
            assert_eq!(
                without(&received, r"\n\n<plan-status>", "</plan-status>").replace(&definition, ""),
                sent
            );
        }
    }
}

/// `reply` as it is rendered, but with `odd` as a field of every event, and a comment between the events.
fn with_odd_field(agent: &Agent, reply: Reply, odd: &str) -> String {
    let rendered = String::from_utf8(reply.rendered_for(agent).concat()).unwrap();
    match agent.streams {
        true if agent.api == Api::Ollama => {
            rendered.replace("{\"model\"", &format!("{{ \"odd\" :{odd},\"model\""))
        }
        true => rendered
            .replace("data: {", &format!("data:{{ \"odd\" :{odd},"))
            .replace("}\n\n", "}\n\n: wait\n\n"),
        false => format!("\n{{ \"odd\" :{odd},{} ", &rendered[1..]),
    }
}

fn raw(agent: &Agent, body: &str) -> Reply {
    if agent.streams { stream_as(agent.api, [body.to_owned()]) } else { Reply::status(200, body) }
}

#[tokio::test]
async fn a_reply_without_our_call_is_the_upstreams_own_bytes() {
    let rig = Rig::start().await;
    for odd in samples(odd_json(), 8) {
        for mut agent in rig.agents() {
            agent.push_user("Go");
            let body = with_odd_field(
                &agent,
                Reply::text("Some text").and_work().and_work().reasoning("Hmm"),
                &odd,
            );
            // The reply ends with its last event.
            let body = body.strip_suffix(": wait\n\n").unwrap_or(&body);
            assert_eq!(agent.turn([raw(&agent, body)]).await.http.text(), body);
        }
    }
}

#[tokio::test]
async fn unknown_fields_survive_a_splice() {
    let rig = Rig::start().await;
    for odd in samples(odd_json(), 8) {
        for mut agent in rig.agents() {
            agent.push_user("Go");
            let rounds = [
                Reply::text("One").and_plan(&["a"]),
                Reply::text("Two").and_plan(&["b"]).and_work(),
            ];
            let answer = agent
                .turn(rounds.map(|reply| raw(&agent, &with_odd_field(&agent, reply, &odd))))
                .await;
            assert_eq!(answer.text, "One\n\nTwo");
            let kept = answer.http.text().matches(&format!("{{ \"odd\" :{odd},")).count();
            let relayed =
                answer.events.iter().filter(|event| event.data.get("odd").is_some()).count();
            assert_eq!(kept, relayed.max(1), "{}", answer.http.text());
        }
    }
}
