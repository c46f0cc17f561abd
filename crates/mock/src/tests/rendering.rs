use super::*;

fn full_reply() -> Reply {
    Reply::text("Voilà, let me look.")
        .reasoning("hm")
        .and_call("ls", json!({"path": "."}))
        .call_id("a")
}

async fn events(reply: Reply, route: &str) -> Vec<Value> {
    let upstream = strict_upstream(reply).await;
    let stream = text(send(&upstream, route, &json!({"stream": true})).await).await;
    let data = stream
        .lines()
        .filter_map(|line| line.strip_prefix("data: "))
        .filter(|data| *data != "[DONE]");
    data.map(|data| serde_json::from_str(data).unwrap()).collect()
}

#[tokio::test]
async fn a_replayed_reply_reads_the_same_in_every_api() {
    let upstream = Upstream::start(|_| full_reply()).await.unwrap();
    let asking = json!({"messages": [user("go")], "input": "go"});
    let mut contexts = Vec::new();
    for route in ["chat/completions", "messages", "responses"] {
        let reply = accepted(&upstream, route, &asking).await;
        let next = match route {
            "messages" => json!({"messages": [user("go"), assistant(reply["content"].clone()),
                user([json!({"type": "tool_result", "tool_use_id": "a", "content": "done"})])]}),
            "responses" => json!({"previous_response_id": reply["id"],
                "input": [{"type": "function_call_output", "call_id": "a", "output": "done"}]}),
            _ => json!({"messages": [user("go"), reply["choices"][0]["message"],
                {"role": "tool", "tool_call_id": "a", "content": "done"}]}),
        };
        accepted(&upstream, route, &next).await;
        contexts.push(json!(upstream.seen().last().unwrap().context()));
    }
    let call = json!({"id": "a", "name": "ls", "arguments": r#"{"path":"."}"#});
    let expected = json!([
        {"role": "user", "text": "go", "reasoning": "", "calls": [], "call_id": null},
        {"role": "assistant", "text": "Voilà, let me look.", "reasoning": "hm", "calls": [call], "call_id": null},
        {"role": "tool", "text": "done", "reasoning": "", "calls": [], "call_id": "a"},
    ]);
    assert_eq!(contexts, vec![expected; 3]);
}

#[tokio::test]
async fn raw_arguments_stream_in_pieces_in_every_api() {
    let arguments = r#"{"cut": "öff"#;
    for (route, pointer) in [
        ("chat/completions", "/choices/0/delta/tool_calls/0/function/arguments"),
        ("messages", "/delta/partial_json"),
        ("responses", "/delta"),
    ] {
        let events = events(Reply::raw_call("ls", arguments), route).await;
        let pieces: Vec<_> =
            events.iter().filter_map(|event| event.pointer(pointer)?.as_str()).collect();
        assert_eq!(pieces.concat(), arguments);
        assert!(!pieces.contains(&arguments), "{route} sent it whole");
    }
}

#[tokio::test]
async fn only_the_first_chat_call_is_signed() {
    let reply = Reply::call("ls", json!({})).and_call("cat", json!({})).thought_signature("sig");
    let events = events(reply, "chat/completions").await;
    let calls = events.iter().map(|event| &event["choices"][0]["delta"]["tool_calls"][0]);
    let signed: Vec<_> = calls.filter(|call| call["extra_content"].is_object()).collect();
    assert_eq!(signed.len(), 1);
    assert_eq!(signed[0]["function"]["name"], "ls");
    assert_eq!(signed[0]["extra_content"]["google"]["thought_signature"], "sig");
}

#[tokio::test]
async fn replies_can_be_written_as_json() {
    let replies =
        json!([{"parts": [{"text": "hi"}], "prompt_tokens": 7}, {"status": 429, "body": "slow"}]);
    let upstream = Upstream::replying(serde_json::from_value(replies).unwrap()).await.unwrap();
    assert_eq!(accepted(&upstream, "messages", &json!({})).await["usage"]["input_tokens"], 7);
    let refused = send(&upstream, "messages", &json!({})).await;
    assert_eq!((refused.status().as_u16(), text(refused).await.as_str()), (429, "slow"));
    assert_eq!(
        send(&upstream, "messages", &json!({})).await.status(),
        500,
        "the queue has run out"
    );
}

#[tokio::test]
async fn built_in_routes_need_no_script() {
    let upstream = Upstream::replying(vec![Reply::text("hi")]).await.unwrap();
    let asking = json!({"input": "go", "tools": [{"type": "function", "name": "ls"}]});
    let response = accepted(&upstream, "responses", &asking).await;
    assert_eq!(response["tools"], asking["tools"]);

    let stored = format!("responses/{}", string(&response["id"]));
    assert_eq!(accepted(&upstream, &stored, &Value::Null).await, response);
    assert_eq!(send(&upstream, "responses/resp_none", &Value::Null).await.status(), 404);
    let items = accepted(&upstream, &format!("{stored}/input_items?limit=5"), &Value::Null).await;
    assert_eq!(items["data"][0]["content"][0]["text"], "go");

    assert_eq!(elements(&accepted(&upstream, "models", &Value::Null).await["data"]).len(), 1);
    assert_eq!(
        accepted(&upstream, "responses/compact", &asking).await["output"][1]["type"],
        "compaction"
    );
    for route in ["responses/input_tokens", "messages/count_tokens?beta=true"] {
        assert!(accepted(&upstream, route, &asking).await["input_tokens"].as_u64() > Some(0));
    }
}
