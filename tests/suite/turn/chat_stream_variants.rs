//! The many ways in which servers that imitate Chat Completions stream a call.

use crate::support::*;

pub const ARGUMENTS: &str = r#"{"todos":[{"id":"1","content":"a"}]}"#;

pub fn chunk(delta: Value, finish: Value) -> Value {
    let choice = json!({"index": 0, "delta": delta, "finish_reason": finish});
    json!({"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [choice]})
}

/// A null field is left out.
pub fn fragment(
    index: impl Into<Value>,
    id: impl Into<Value>,
    name: impl Into<Value>,
    arguments: &str,
) -> Value {
    let mut fragment = json!({"index": index.into(), "id": id.into(), "function": {"name": name.into(), "arguments": arguments}});
    fragment["function"].as_object_mut().unwrap().retain(|_, value| !value.is_null());
    fragment.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    fragment
}

pub fn chunks(chunks: impl IntoIterator<Item = Value>) -> Reply {
    let role = chunk(json!({"role": "assistant"}), Value::Null);
    stream([role].into_iter().chain(chunks).chain([json!("[DONE]")]).map(|data| event(&data)))
}

pub fn calls(fragments: &[Value]) -> impl Iterator<Item = Value> {
    fragments.iter().map(|fragment| chunk(json!({"tool_calls": [fragment]}), Value::Null))
}

pub fn finish(reason: &str) -> Value {
    chunk(json!({}), reason.into())
}

#[tokio::test]
async fn our_call_is_told_from_the_clients_however_they_are_cut() {
    let ((start, end), none) = (ARGUMENTS.split_at(12), || Value::Null);
    let (ours, theirs) = ("call_Xq81LmTz04PbNw", "call_Rk52VhYd97GcJs");
    let whole = |index: Value| fragment(index, theirs, "shell", "{}");
    let cases = [
        (
            "no index",
            vec![
                fragment(none(), ours, TOOL, start),
                fragment(none(), none(), none(), end),
                whole(none()),
            ],
        ),
        (
            "always index 0",
            vec![fragment(0, ours, TOOL, start), fragment(0, none(), none(), end), whole(0.into())],
        ),
        ("from index 1", vec![fragment(1, ours, TOOL, ARGUMENTS), whole(2.into())]),
        ("theirs first, from index 1", vec![whole(1.into()), fragment(2, ours, TOOL, ARGUMENTS)]),
        ("theirs first, no index", vec![whole(none()), fragment(none(), ours, TOOL, ARGUMENTS)]),
        (
            "a split name",
            vec![
                fragment(0, ours, "to", ""),
                fragment(0, none(), "do_wr", ""),
                fragment(0, none(), "ite", ARGUMENTS),
                whole(1.into()),
            ],
        ),
        (
            "a repeated name",
            vec![fragment(0, ours, TOOL, start), fragment(0, ours, TOOL, end), whole(1.into())],
        ),
        (
            "a late name",
            vec![fragment(0, ours, none(), start), fragment(0, none(), TOOL, end), whole(1.into())],
        ),
        (
            "their late name",
            vec![
                fragment(0, ours, TOOL, ARGUMENTS),
                fragment(1, theirs, none(), "{"),
                fragment(1, none(), "shell", "}"),
            ],
        ),
        (
            "blank fields",
            vec![fragment(0, ours, TOOL, start), fragment(0, "", "", end), whole(1.into())],
        ),
        ("no id of ours", vec![fragment(none(), none(), TOOL, ARGUMENTS), whole(none())]),
        (
            "interleaved",
            vec![
                fragment(0, ours, TOOL, start),
                fragment(1, theirs, "shell", "{"),
                fragment(0, none(), none(), end),
                fragment(1, none(), none(), "}"),
            ],
        ),
    ];
    let rig = Rig::start().await;
    for (quirk, fragments) in cases {
        let at_once = chunk(json!({"tool_calls": fragments}), "tool_calls".into());
        for reply in [chunks(calls(&fragments).chain([finish("tool_calls")])), chunks([at_once])] {
            let mut agent = rig.agent(Api::Chat, true);
            agent.push_user("Go");
            let answer = Answer::read(Api::Chat, agent.begin([reply]).await.send().await);
            // A call of the client's that comes before ours has gone on as it came.
            let is_inherited =
                |flaw: &String| quirk == "theirs first, no index" && flaw.contains("indices");
            assert!(answer.flaws.iter().all(is_inherited), "{quirk}: {:?}", answer.flaws);
            assert_eq!(
                answer.calls,
                [Call { id: theirs.into(), name: "shell".into(), arguments: "{}".into() }],
                "{quirk}"
            );
            assert!(!answer.http.text().contains("todo"), "{quirk}");

            agent.keep(&answer);
            agent.go_on([Reply::text("Done")]).await;
            let restored = &agent.last_round().context()[2].calls;
            assert!(
                restored.iter().any(|call| call.name == TOOL && call.arguments == ARGUMENTS),
                "{quirk}"
            );
            agent.assert_ends_with(&["a"]);
        }
    }
}

#[tokio::test]
async fn the_calls_decide_whatever_the_finish_says() {
    let usage = json!({"id": "chatcmpl-1", "choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 4}});
    let endings = [
        vec![finish("stop")],
        vec![finish("")],
        vec![],
        vec![finish("tool_calls"), finish("tool_calls"), usage.clone(), usage],
        vec![json!({"id": "chatcmpl-1", "choices": [{"index": 0, "finish_reason": "tool_calls"}]})],
    ];
    let rig = Rig::start().await;
    for ending in endings {
        let mut agent = rig.agent(Api::Chat, true);
        let hidden = chunks(calls(&[fragment(0, "call_1", TOOL, ARGUMENTS)]).chain(ending.clone()));
        let answer = agent.say("Go", [hidden, Reply::text("hi")]).await;
        assert_eq!((&*answer.text, answer.finish), ("hi", Finish::Stop));
        agent.assert_ends_with(&["a"]);

        let mixed = [fragment(0, "call_1", TOOL, ARGUMENTS), fragment(1, "call_2", "shell", "{}")];
        assert_eq!(
            agent.say("More", [chunks(calls(&mixed).chain(ending))]).await.call_names(),
            ["shell"]
        );
    }
}

/// Gemini.
#[tokio::test]
async fn a_signature_in_a_delta_of_its_own_goes_back_with_our_call() {
    let signature = json!({"google": {"thought_signature": "c2lnbmVk"}});
    let fragments = [
        fragment(0, "call_Xq81LmTz04PbNw", TOOL, ARGUMENTS),
        json!({"index": 0, "extra_content": signature}),
        fragment(1, "call_Rk52VhYd97GcJs", "shell", "{}"),
    ];
    let mut agent = Rig::start().await.agent(Api::Chat, true);
    agent.say("Go", [chunks(calls(&fragments).chain([finish("stop")]))]).await;
    agent.go_on([Reply::text("Done")]).await;
    assert_eq!(
        agent.last_round().json()["messages"][2]["tool_calls"][0]["extra_content"],
        signature
    );
}

/// DeepSeek needs `reasoning_content` back even when it is blank; Mistral refuses the field.
#[tokio::test]
async fn reasoning_goes_back_under_the_name_that_it_came_by() {
    let rig = Rig::start().await;
    for delta in [json!({"reasoning_content": ""}), json!({"reasoning": "Hmm"}), json!({})] {
        let mut agent = rig.agent(Api::Chat, true);
        let call = fragment(0, "call_1", TOOL, ARGUMENTS);
        let hidden = [chunk(delta.clone(), Value::Null)]
            .into_iter()
            .chain(calls(std::slice::from_ref(&call)));
        agent.say("Go", [chunks(hidden.chain([finish("tool_calls")])), Reply::text("hi")]).await;
        let mut replayed = agent.last_round().json()["messages"][2].clone();
        replayed
            .as_object_mut()
            .unwrap()
            .retain(|key, _| !["role", "content", "tool_calls"].contains(&&**key));
        assert_eq!(replayed, delta);
    }
}

#[tokio::test]
async fn usage_is_sent_only_to_a_client_that_asked() {
    let mut agent = Rig::start().await.agent(Api::Chat, true);
    agent.habit = |request| drop(request.as_object_mut().unwrap().remove("stream_options"));
    let answer = agent.say("Go", [plan(&["a"]), Reply::text("hi")]).await;
    assert_eq!(answer.usage, None);
    assert!(
        answer
            .events
            .iter()
            .all(|event| event.data == "[DONE]" || elements(&event.data["choices"]).len() == 1)
    );
}

#[tokio::test]
async fn a_held_call_of_the_clients_keeps_the_index_that_it_was_given() {
    let none = || Value::Null;
    let fragments = [
        fragment(none(), "call_1", "shell", "{}"),
        fragment(none(), "call_2", "tod", ""),
        fragment(none(), none(), "o_read", "{"),
        fragment(none(), none(), none(), "}"),
    ];
    let mut agent = Rig::start().await.agent(Api::Chat, true);
    agent.push_user("Go");
    let reply =
        agent.begin([chunks(calls(&fragments).chain([finish("tool_calls")]))]).await.send().await;
    let relayed = events(&reply.text())
        .into_iter()
        .map(|event| event.data["choices"][0]["delta"]["tool_calls"][0].clone());
    let relayed: Vec<_> = relayed
        .filter(Value::is_object)
        .map(|call| json!([call["index"], call["function"]["arguments"]]))
        .collect();
    assert_eq!(relayed, [json!([null, "{}"]), json!([1, "{"]), json!([1, "}"])]);
}
