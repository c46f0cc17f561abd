//! What is particular to Gemini's API.

use crate::support::*;

fn parts(seen: &Seen, content: usize) -> Vec<Value> {
    elements(&seen.json()["contents"][content]["parts"]).to_vec()
}

fn chunk(parts: Value, finish: Option<&str>) -> Value {
    json!({"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": finish}]})
}

#[tokio::test]
async fn a_signature_goes_back_on_the_call_that_had_it_and_no_id_is_made_up() {
    for mut agent in Rig::start().await.agents_on(Api::Gemini) {
        let rounds = [
            plan(&["A"]).thought_signature("one"),
            plan(&["▶ A"]).and_work().thought_signature("two"),
        ];
        agent.say("Build it", rounds).await;
        agent.go_on([work()]).await;
        let sent = agent.last_round();
        assert_eq!(
            parts(sent, 1),
            [
                json!({"functionCall": {"name": TOOL, "args": todos(&["A"])}, "thoughtSignature": "one"})
            ]
        );
        let signatures: Vec<_> =
            parts(sent, 3).iter().map(|part| part["thoughtSignature"].clone()).collect();
        assert_eq!(signatures, [json!("two"), Value::Null]);
        let answered: Vec<_> =
            parts(sent, 4).iter().map(|part| part["functionResponse"]["name"].clone()).collect();
        assert_eq!(answered, [TOOL, "shell"]);

        // The client's call is refused without ours, which bears its signature.
        let mut agent = agent.with_header("x-plantail", "off");
        agent.go_on([work()]).await;
        assert_eq!(parts(agent.last_round(), 3)[0]["thoughtSignature"], "two");
    }
}

#[tokio::test]
async fn a_signature_on_text_stays_in_its_own_round_when_the_client_joins_the_text() {
    let mut agent = Rig::start().await.agent(Api::Gemini, true);
    let ours = json!({"functionCall": {"name": TOOL, "args": todos(&["A"])}});
    let first = [
        chunk(json!([{"text": "Let me ", "thoughtSignature": "one"}]), None),
        chunk(json!([{"text": "plan."}, ours]), Some("STOP")),
    ];
    let answer =
        agent.say("Build it", [stream_on(Api::Gemini, &first), Reply::text("Planned.")]).await;
    agent.history.truncate(1);
    agent.history.push(
        json!({"role": "model", "parts": [{"text": answer.text, "thoughtSignature": "one"}]}),
    );
    agent.say("Go on", [work()]).await;
    assert_eq!(
        parts(agent.last_round(), 1)[..2],
        [json!({"text": "Let me ", "thoughtSignature": "one"}), json!({"text": "plan."})]
    );
    assert_eq!(parts(agent.last_round(), 3), [json!({"text": "Planned."})]);
}

#[tokio::test]
async fn a_stream_that_is_one_json_array_is_spliced_too() {
    let rig = Rig::start().await;
    let mut agent = rig.agent(Api::Gemini, true);
    agent.push_user("Build it");
    for (rounds, key, last) in [
        (
            vec![plan(&["A"]), Reply::text("Planned it").and_work()],
            "/candidates/0/finishReason",
            json!("STOP"),
        ),
        (vec![plan(&["A"]), failure(401, "expired")], "/error/code", json!(401)),
    ] {
        rounds.into_iter().for_each(|reply| rig.upstream.push(reply));
        let reply = agent
            .http("POST", "/v1beta/models/m:streamGenerateContent")
            .json(agent.request())
            .send()
            .await;
        assert!(!reply.text().contains(TOOL), "{}", reply.text());
        assert_eq!(elements(&reply.ok()).last().unwrap().pointer(key), Some(&last));
    }
}

#[tokio::test]
async fn names_in_snake_case_and_a_result_that_is_an_object_are_understood() {
    let mut agent = Rig::start().await.agent(Api::Gemini, false);
    agent.rig.upstream.set_strict(false);
    agent.set("tools", json!([{"function_declarations": agent.tools}]));
    agent.say("Build it", [plan(&["A"]), work()]).await;
    assert_eq!(agent.last_round().json()["tools"][0]["function_declarations"][1]["name"], TOOL);
    agent.history[1] = json!({"role": "model", "parts": [{"function_call": {"name": "shell", "args": {"command": "make"}}}]});
    agent.history.push(
        json!({"parts": [{"function_response": {"name": "shell", "response": {"code": 0}}}]}),
    );
    agent.turn([work()]).await;
    let response = &parts(agent.last_round(), 4)[0]["function_response"]["response"];
    assert_eq!(response["code"], 0);
    assert!(string(&response["plan_status"]).starts_with("<plan-status>\n☐ A"), "{response}");
}

#[tokio::test]
async fn a_request_that_functions_would_spoil_goes_as_it_came_and_the_log_says_so_once() {
    let rig = Rig::start().await;
    for (key, value) in [
        ("cachedContent", json!("cachedContents/abc")),
        ("tools", json!([{"googleSearch": {}}])),
        ("generationConfig", json!({"responseMimeType": "application/json"})),
        ("generationConfig", json!({"responseModalities": ["TEXT", "IMAGE"]})),
    ] {
        let mut agent = rig.agent(Api::Gemini, false);
        agent.tools.clear();
        agent.set(key, value);
        agent.push_user("Go");
        let sent = agent.request().to_string();
        agent.turn([Reply::text("{}")]).await;
        assert_eq!(agent.last_round().body, sent);
    }
    assert_eq!(
        rig.proxy.whole_log().await.matches("passed with no plan").count(),
        1,
        "{}",
        rig.proxy.whole_log().await
    );
}

#[tokio::test]
async fn contents_that_are_not_in_a_list_pass() {
    let (agent, body) = (
        Rig::start().await.agent(Api::Gemini, false),
        json!({"contents": {"parts": {"text": "Hi"}}}),
    );
    agent.rig.upstream.push(Reply::text("Hello"));
    agent.http("POST", &agent.path()).json(&body).send().await.ok();
    assert_eq!(agent.rig.upstream.seen()[0].body, body.to_string());
}

#[tokio::test]
async fn a_count_has_what_a_turn_would_as_far_as_its_form_allows() {
    let mut agent = Rig::start().await.agent(Api::Gemini, false);
    agent.say("Build it", [plan(&["A"]), work()]).await;
    agent.push_results("ok");
    for (body, has_tool) in [
        (json!({"contents": agent.history}), false),
        (json!({"generateContentRequest": agent.request()}), true),
    ] {
        let counted =
            agent.http("POST", "/v1beta/models/scripted:countTokens").json(body).send().await.ok();
        let sent = agent.rig.upstream.seen().pop().unwrap().json().to_string();
        assert_eq!(counted["totalTokens"], sent.len().div_ceil(4));
        assert_eq!((sent.contains("☐ A"), sent.contains("working notes")), (true, has_tool));
    }
    assert_eq!(
        (agent.stored().await["usage"]["turns"].clone(), agent.rig.upstream.refusals()),
        (json!(1), vec![])
    );
}

#[tokio::test]
async fn a_call_of_ours_that_the_server_could_not_parse_is_asked_for_again() {
    let botched = json!({"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL", "finishMessage": "default_api.todo_write(todos=["}]});
    for mut agent in Rig::start().await.agents_on(Api::Gemini) {
        let first = if agent.streams {
            stream_on(Api::Gemini, [&botched])
        } else {
            Reply::status(200, &botched)
        };
        assert_eq!(agent.say("Build it", [first, work()]).await.call_names(), ["shell"]);
    }
}

#[tokio::test]
async fn thoughts_add_up_and_count_as_output() {
    for mut agent in Rig::start().await.agents_on(Api::Gemini) {
        let counts = json!({"promptTokenCount": 100, "candidatesTokenCount": 5, "thoughtsTokenCount": 20, "totalTokenCount": 125});
        let rounds = [plan(&["A"]), work()]
            .map(|reply| agent.edited(reply, |chunk| chunk["usageMetadata"] = counts.clone()));
        let total = agent.say("Build it", rounds).await.reply["usageMetadata"].clone();
        assert_eq!(
            total,
            json!({"promptTokenCount": 100, "candidatesTokenCount": 10, "thoughtsTokenCount": 40, "totalTokenCount": 150})
        );
        assert_eq!(agent.stored().await["usage"]["completion_tokens"], 50);
    }
}

#[tokio::test]
async fn grounding_supports_and_citations_still_point_at_their_words() {
    const WORDS: &str = "See café.com";
    let call = format!(
        r#"<tool_call>{{"name": "todo_write", "arguments": {}}}</tool_call>"#,
        todos(&["é"])
    );
    let rig = Rig::start().await;
    for before in [String::new(), "Voilà. ".into(), format!("Voilà.\n{call}")] {
        for mut agent in rig.agents_on(Api::Gemini) {
            let mut span = json!({"endIndex": before.len() + WORDS.len()});
            if !before.is_empty() {
                span["startIndex"] = json!(before.len());
            }
            let second =
                agent.edited(Reply::text(format!("{before}{WORDS} now.")).and_work(), |data| {
                    let candidate = &mut data["candidates"][0];
                    if candidate["finishReason"].is_string() {
                        candidate["groundingMetadata"] =
                            json!({"groundingSupports": [{"segment": span}]});
                        candidate["citationMetadata"] = json!({"citationSources": [span]});
                    }
                });
            let answer =
                agent.say("Go", [Reply::text("Planning é.").and_plan(&["a"]), second]).await;
            let bodies = answer.events.iter().map(|event| &event.data).chain([&answer.reply]);
            let mut candidates = bodies.map(|body| &body["candidates"][0]);
            let candidate =
                candidates.find(|candidate| candidate["citationMetadata"].is_object()).unwrap();
            let at = |span: &Value, key: &str| span[key].as_u64().unwrap_or(0) as usize;
            let cited = |text: &str, span: &Value| {
                text[at(span, "startIndex")..at(span, "endIndex")].to_owned()
            };

            assert_eq!(
                cited(&answer.text, &candidate["citationMetadata"]["citationSources"][0]),
                WORDS
            );
            let segment = &candidate["groundingMetadata"]["groundingSupports"][0]["segment"];
            let part = &candidate["content"]["parts"][at(segment, "partIndex")];
            let text = if agent.streams { &answer.text } else { string(&part["text"]) };
            assert_eq!(cited(text, segment), WORDS);
        }
    }
}

#[tokio::test]
async fn what_the_servers_tools_fetch_adds_up_and_counts_as_input() {
    for mut agent in Rig::start().await.agents_on(Api::Gemini) {
        let counts = |rounds: u64| json!({"promptTokenCount": 100, "candidatesTokenCount": 5 * rounds, "toolUsePromptTokenCount": 900 * rounds, "totalTokenCount": 100 + 905 * rounds});
        let rounds = [plan(&["A"]), work()]
            .map(|reply| agent.edited(reply, |chunk| chunk["usageMetadata"] = counts(1)));
        assert_eq!(agent.say("Build it", rounds).await.reply["usageMetadata"], counts(2));
        assert_eq!(agent.stored().await["usage"]["prompt_tokens"], 2000);
    }
}

#[tokio::test]
async fn a_later_round_takes_its_pause_from_the_body_of_the_error() {
    let over_quota = |delay: &str| {
        let pause =
            json!({"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay});
        Reply::status(429, json!({"error": {"code": 429, "details": [{}, pause]}}))
    };
    for mut agent in Rig::start().await.agents_on(Api::Gemini) {
        let began = std::time::Instant::now();
        agent.say("Build it", [plan(&["A"]), over_quota("1.5s"), work()]).await;
        assert!(began.elapsed().as_millis() >= 1500);

        agent.push_results("ok");
        let asked = agent.rounds.len();
        assert!(agent.attempt([plan(&["B"]), over_quota("50s")]).await.error.is_some());
        assert_eq!(agent.rounds.len() - asked, 2);
    }
}

/// Every answer is held to the framing that Google's SDKs need.
#[tokio::test]
async fn an_event_that_is_cut_before_its_last_byte_stays_whole() {
    let mut agent = Rig::start().await.agent(Api::Gemini, true);
    let bytes = Reply::text("Planning").and_plan(&["A"]).rendered_for(&agent).concat();
    let pieces = bytes.split_inclusive(|byte| *byte == b'\r').map(<[u8]>::to_vec);
    let first = stream(pieces).paced(std::time::Duration::from_millis(20));
    assert_eq!(agent.say("Build it", [first, Reply::text("Done")]).await.text, "Planning\n\nDone");
}

#[tokio::test]
async fn a_keep_alive_is_an_empty_frame() {
    let (mut agent, gate) = (Rig::start().await.agent(Api::Gemini, true), Gate::default());
    agent.push_user("Build it");
    let rounds = [plan(&["A"]), Reply::text("Done").held_after(0, &gate)];
    let mut live = agent.begin(rounds).await.open().await;
    live.until("\n").await;
    gate.release();
    let answer = agent.finish(live).await;
    assert!(answer.text == "Done" && answer.http.text().starts_with("\r\n\r\n"));
}

#[tokio::test]
async fn a_call_that_was_written_as_text_goes_back_signed() {
    for mut agent in Rig::start().await.agents_on(Api::Gemini) {
        agent.model = "gemini-3-flash".into();
        let written = Reply::text(json!({"name": TOOL, "arguments": todos(&["A"])}).to_string());
        agent.say("Go", [written.thought_signature("one"), work().thought_signature("two")]).await;
        agent.go_on([Reply::text("Done")]).await;
        assert_eq!(agent.rig.upstream.refusals(), [""; 0]);
        agent.assert_ends_with(&["A"]);
        agent.assert_append_only();
    }
}

#[tokio::test]
async fn on_chat_such_a_call_is_signed_if_its_reply_was() {
    let signed = |signature: &str| json!({"google": {"thought_signature": signature}});
    for mut agent in Rig::start().await.agents_on(Api::Chat) {
        let written = Reply::text(json!({"name": TOOL, "arguments": todos(&["A"])}).to_string());
        let key = if agent.streams { "/choices/0/delta" } else { "/choices/0/message" };
        let signed_reply = agent.edited(written.clone(), |chunk| {
            chunk.pointer_mut(key).into_iter().for_each(|it| it["extra_content"] = signed("one"));
        });
        agent.say("Go", [signed_reply, written, work()]).await;
        let sent = agent.last_round().json();
        let seals = [2, 4].map(|at| &sent["messages"][at]["tool_calls"][0]["extra_content"]);
        assert_eq!(seals, [&signed("skip_thought_signature_validator"), &Value::Null]);
    }
}

#[tokio::test]
async fn the_sources_of_a_hidden_round_reach_the_client_and_later_ones_are_numbered_after_them() {
    for mut agent in Rig::start().await.agents_on(Api::Gemini) {
        let grounded = |reply: Reply, site: &str| {
            agent.edited(reply, |chunk| {
                let candidate = &mut chunk["candidates"][0];
                if candidate["finishReason"].is_string() {
                    candidate["groundingMetadata"] = json!({
                        "webSearchQueries": [site],
                        "groundingChunks": [{"web": {"uri": site}}],
                        "groundingSupports": [{"segment": {"endIndex": 3}, "groundingChunkIndices": [0]}],
                    });
                }
            })
        };
        let rounds = [
            grounded(Reply::text("One").and_plan(&["A"]), "a.example"),
            plan(&["B"]),
            grounded(Reply::text("Two"), "b.example"),
        ];
        let answer = agent.say("Go", rounds).await;
        let streamed = Vec::from_iter(answer.events.iter().map(|event| &event.data));
        let bodies = if agent.streams { streamed } else { vec![&answer.reply] };
        let all = |key: &str| {
            let lists = bodies.iter().map(|body| &body["candidates"][0]["groundingMetadata"][key]);
            Vec::from_iter(lists.flat_map(elements).cloned())
        };
        assert_eq!(all("webSearchQueries"), ["a.example", "b.example"]);
        let cited = all("groundingSupports").into_iter().map(|support| {
            let number = |value: &Value| value.as_u64().unwrap_or(0) as usize;
            let segment = &support["segment"];
            let part =
                &answer.reply["candidates"][0]["content"]["parts"][number(&segment["partIndex"])];
            let text = if agent.streams { &answer.text } else { string(&part["text"]) };
            let source = &all("groundingChunks")[number(&support["groundingChunkIndices"][0])];
            let words = &text[number(&segment["startIndex"])..number(&segment["endIndex"])];
            format!("{words} {}", string(&source["web"]["uri"]))
        });
        assert_eq!(Vec::from_iter(cited), ["One a.example", "Two b.example"]);
    }
}

fn botched(agent: &Agent, message: Option<&str>) -> Reply {
    agent.edited(Reply::empty().reasoning("A list would help."), |chunk| {
        if let Some(choice) =
            chunk.pointer_mut("/choices/0/finish_reason").filter(|it| it.is_string())
        {
            *choice = "function_call_filter: MALFORMED_FUNCTION_CALL".into();
        } else if chunk["candidates"][0]["finishReason"].is_string() {
            chunk["candidates"][0]["finishReason"] = "MALFORMED_FUNCTION_CALL".into();
            chunk["candidates"][0]["finishMessage"] = message.into();
        }
    })
}

#[tokio::test]
async fn a_malformed_call_that_names_no_tool_may_be_ours() {
    let rig = Rig::start().await;
    for mut agent in rig.agents_on(Api::Gemini).chain(rig.agents_on(Api::Chat)) {
        let rounds = [botched(&agent, None), botched(&agent, None), Reply::text("Lisbon")];
        assert_eq!(agent.say("Go", rounds).await.text, "Lisbon");
        assert_eq!(agent.last_round().tool_names(), ["shell"]);

        // The client's own request fails too, so the client gets that as it would directly.
        let mut agent = agent.afresh(agent.api);
        let answer = agent.say("Go on", vec![botched(&agent, None); 3]).await;
        assert!(
            matches!(&answer.finish, Finish::Other(it) if it.ends_with("MALFORMED_FUNCTION_CALL"))
        );
    }
}

#[tokio::test]
async fn a_malformed_call_of_the_clients_tool_is_the_clients() {
    for mut agent in Rig::start().await.agents_on(Api::Gemini) {
        let answer = agent.say("Go", [botched(&agent, Some("default_api.shell(command="))]).await;
        assert_eq!(answer.finish, Finish::Other("MALFORMED_FUNCTION_CALL".into()));
    }
}

#[tokio::test]
async fn the_rest_of_a_reply_is_asked_for_with_the_context_that_it_began_in() {
    for mut agent in Rig::start().await.agents_on(Api::Gemini) {
        let paused = |agent: &Agent, text: &str, token: &str| {
            agent.edited(Reply::text(text), |chunk| {
                let candidate = &mut chunk["candidates"][0];
                if candidate["finishReason"].is_string() {
                    candidate["finishReason"] = "CONTINUATION".into();
                    candidate["continuationToken"] = token.into();
                }
            })
        };
        agent.say("Go", [plan(&["A"]).and_work()]).await;
        agent.push_results("ok");
        let (history, session) = (agent.history.clone(), agent.session.clone());
        agent.turn([plan(&["☑ A", "B"]), paused(&agent, "One, ", "ab+/cd==")]).await;
        let began_in = agent.last_round().json();
        agent.edit_plan("- [x] A\n- [ ] B\n- [ ] C").await;

        // The Python SDK sends a token back in the other alphabet of base64.
        let last = Reply::text("three.").and_work().thought_signature("s".repeat(100) + &session);
        for (token, rest) in [("ab-_cd==", paused(&agent, "two, ", "efgh")), ("efgh", last)] {
            agent.history.clone_from(&history);
            agent.set("continuationToken", token);
            agent.turn([rest]).await;
            let mut sent = agent.last_round().json();
            assert_eq!(
                sent.as_object_mut().unwrap().remove("continuationToken"),
                Some(token.into())
            );
            assert_eq!(sent, began_in);
        }

        agent.fields.clear();
        agent
            .history
            .insert(history.len(), json!({"role": "model", "parts": [{"text": "One, two, "}]}));
        agent.go_on([work()]).await;
        agent.assert_ends_with(&["C", "B"]);
        agent.assert_append_only();
        assert_eq!(agent.session, session);
    }
}

#[tokio::test]
async fn a_token_for_the_rest_of_a_reply_goes_in_the_first_round_only() {
    let mut agent = Rig::start().await.agent(Api::Gemini, false);
    agent.set("continuationToken", "abcd");
    agent.say("Go", [plan(&["A"]), work()]).await;
    let tokens = agent.rounds.iter().map(|round| round.json()["continuationToken"].take());
    assert_eq!(Vec::from_iter(tokens), [json!("abcd"), Value::Null]);
}
