//! Requests as real clients write them.

use crate::support::*;

fn text_part(api: Api, text: &str) -> Value {
    json!({"type": if api == Api::Responses { "input_text" } else { "text" }, "text": text})
}

fn image_part(api: Api) -> Value {
    let url = "data:image/png;base64,iVBORw0KGgo=";
    match api {
        Api::Gemini => json!({"inlineData": {"mimeType": "image/png", "data": "iVBORw0KGgo="}}),
        Api::Chat | Api::Ollama => json!({"type": "image_url", "image_url": {"url": url}}),
        Api::Responses => json!({"type": "input_image", "image_url": url}),
        Api::Messages => {
            json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "iVBORw0KGgo="}})
        }
    }
}

/// Where the last element of a history has its content: that of a user message, or of its one result.
fn last_content(history: &mut [Value]) -> &mut Value {
    let last = history.last_mut().unwrap();
    if last["parts"].is_array() {
        return &mut last["parts"][0]["functionResponse"]["response"]["output"];
    }
    match last["content"][0]["type"] == "tool_result" {
        true => &mut last["content"][0]["content"],
        false if last["output"].is_null() => &mut last["content"],
        false => &mut last["output"],
    }
}

/// A conversation with a hidden round, a mixed reply and a text reply, which must hold whatever the client does.
async fn converse(agent: &mut Agent) {
    agent
        .say(
            "Go",
            [
                Reply::text("One ").and_plan(&["a"]),
                Reply::text("Two").and_plan(&["a", "b"]).and_work(),
            ],
        )
        .await;
    agent.go_on([Reply::text("Three").and_plan(&["a", "b", "c"]), Reply::text("Four\n")]).await;
    agent.say("More", [work()]).await;
    agent.go_on([Reply::text("Done")]).await;
    agent.assert_ends_with(&["a", "b", "c"]);
    assert_eq!(our_results(agent.last_round()).len(), 3);
    let replies =
        agent.last_round().context().into_iter().filter(|message| message.role == Role::Assistant);
    assert_eq!(
        replies.map(|reply| reply.text.trim().to_owned()).collect::<Vec<_>>(),
        ["One", "Two", "Three", "Four", ""]
    );
}

fn history(request: &mut Value) -> &mut Vec<Value> {
    let key =
        ["input", "contents", "messages"].into_iter().find(|key| request[key].is_array()).unwrap();
    request[key].as_array_mut().unwrap()
}

#[tokio::test]
async fn content_may_be_a_string_or_parts_with_or_without_text() {
    for mut agent in Rig::start().await.agents_with_ids() {
        let (api, image) = (agent.api, image_part(agent.api));
        agent.say("Go", [plan(&["a"]), work()]).await;
        let contents = [
            json!("Привет, 世界 🦀 مرحبا"),
            json!([text_part(api, "First"), text_part(api, "Second")]),
            json!([text_part(api, "Look"), image]),
            json!([image]),
        ];
        for content in contents {
            for as_result in [true, false] {
                if as_result {
                    agent.push_results("x")
                } else {
                    agent.push_user("x")
                }
                *last_content(&mut agent.history) = content.clone();
                agent.turn([work()]).await;
                agent.assert_ends_with(&["a"]);

                let mut received = agent.last_round().json();
                let follows = api == Api::Messages && as_result;
                if follows {
                    history(&mut received).last_mut().unwrap()["content"]
                        .as_array_mut()
                        .unwrap()
                        .pop();
                }
                let received = last_content(history(&mut received));
                let added = usize::from(content == json!([image]) && !follows);
                assert_eq!(
                    elements(received).len(),
                    elements(&content).len() + added,
                    "a part only where there is no text"
                );
                assert_eq!(
                    elements(received).contains(&image),
                    elements(&content).contains(&image)
                );
            }
        }
        agent.assert_append_only();
    }
}

#[tokio::test]
async fn a_result_may_be_empty() {
    for mut agent in Rig::start().await.agents() {
        agent.say("Go", [plan(&["a"]), work()]).await;
        for content in [json!(""), json!([]), Value::Null] {
            if agent.api == Api::Ollama && content.is_array() {
                continue;
            }
            agent.push_results("x");
            *last_content(&mut agent.history) = content;
            agent.turn([work()]).await;
            agent.assert_ends_with(&["a"]);
        }
        agent.assert_append_only();
    }
}

#[tokio::test]
async fn fields_may_be_null_or_missing() {
    let rig = Rig::start().await;
    for mut agent in rig.agents() {
        agent.habit = |request| {
            for key in [
                "tool_choice",
                "n",
                "functions",
                "response_format",
                "previous_response_id",
                "conversation",
                "text",
                "background",
            ] {
                request[key] = Value::Null;
            }
            for message in history(request) {
                for key in ["name", "refusal", "tool_calls", "audio", "status"] {
                    message.as_object_mut().unwrap().entry(key).or_insert(Value::Null);
                }
            }
        };
        converse(&mut agent).await;
    }
    for tools in [Value::Null, json!([])] {
        for mut agent in rig.agents().map(|agent| agent.named("job")) {
            agent.set("tools", tools.clone());
            converse(&mut agent).await;
            assert_eq!(agent.last_round().tool_names(), [TOOL]);
        }
    }
    for mut agent in APIS.map(|api| rig.agent(api, api == Api::Ollama)) {
        agent.habit = |request| {
            request
                .as_object_mut()
                .unwrap()
                .retain(|key, _| ["messages", "input", "contents"].contains(&&**key))
        };
        converse(&mut agent).await;
    }
}

#[tokio::test]
async fn a_client_may_trim_merge_and_reserialise_what_it_replays() {
    for mut agent in Rig::start().await.agents() {
        agent.habit = |request| {
            for message in history(request) {
                // One trimmed string, as most frameworks keep a reply.
                if message["role"] == "assistant"
                    && elements(&message["content"]).iter().all(|part| part["text"].is_string())
                {
                    let parts =
                        elements(&message["content"]).iter().map(|part| string(&part["text"]));
                    message["content"] = parts
                        .chain([string(&message["content"])])
                        .collect::<String>()
                        .trim()
                        .into();
                }
                message.as_object_mut().unwrap().shift_remove("id");
                for place in ["/arguments", "/tool_calls/0/function/arguments"] {
                    if let Some(arguments) = message.pointer_mut(place).filter(|it| it.is_string())
                    {
                        *arguments = string(arguments).replace(':', " : ").into();
                    }
                }
                message.sort_all_objects();
            }
        };
        converse(&mut agent).await;
        agent.assert_append_only();
    }
}

#[tokio::test]
async fn a_client_may_change_its_system_prompt_and_shorten_old_results() {
    for mut agent in Rig::start().await.agents() {
        agent.habit = |request| {
            let (history, now) = (history(request), format!("It is {}.", rand::random::<u64>()));
            if history[0]["role"] == "system" {
                history[0]["content"] = now.into();
            }
            for end in 1..history.len() {
                let is_result = history[end - 1].to_string().contains("\"ok\"");
                if is_result {
                    *last_content(&mut history[..end]) = "[cleared]".into();
                }
            }
        };
        converse(&mut agent).await;
        assert_eq!(recitations(agent.last_round()).len(), 3);
    }
}

#[tokio::test]
async fn a_byte_order_mark_and_any_whitespace_are_fine() {
    for mut agent in Rig::start().await.agents() {
        for rounds in [vec![plan(&["a"]), plan(&["a", "b"]).and_work()], vec![work()], vec![work()]]
        {
            agent.push_user("Go");
            let body = format!("\u{feff} \r\n{:#}\t\n", agent.request()).replace("\n  ", "\r\n\t");
            let live = agent.begin(rounds).await.body(body).open().await;
            assert_eq!(agent.finish(live).await.call_names(), ["shell"]);
        }
        agent.assert_ends_with(&["a", "b"]);
        agent.assert_append_only();
    }
}

/// Local servers number their calls from `call_0` in every reply.
#[tokio::test]
async fn call_ids_may_recur() {
    for mut agent in Rig::start().await.agents() {
        let mixed = |items| plan(items).call_id("call_0").and_work().call_id("call_1");
        agent.say("Go", [plan(&["a"]).call_id("call_0"), mixed(&["a", "b"])]).await;
        for reply in [
            work().call_id("call_0"),
            work().call_id("call_0"),
            mixed(&["☑ a", "b"]),
            Reply::text("Done"),
        ] {
            agent.go_on([reply]).await;
        }
        agent.assert_ends_with(&["b"]);
        assert_eq!(our_results(agent.last_round()).len(), 3);
        agent.assert_append_only();
    }
}
