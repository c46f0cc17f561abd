use super::*;

const ROUTE: &str = "messages";

fn result() -> Value {
    json!({"type": "tool_result", "tool_use_id": "a", "content": "done"})
}

/// The second request of a conversation whose reply was: thinking, text, thinking, a call.
async fn after_thinking() -> (Upstream, Value) {
    let reply = Reply::text("Looking.").reasoning("one").and_reasoning("two");
    let upstream = strict_upstream(reply.and_call("ls", json!({})).call_id("a")).await;
    let tools = json!([{"name": "ls", "description": "Lists."}]);
    let mut request = json!({"system": "Be brief.", "tools": tools, "messages": [user("go")]});
    let reply = accepted(&upstream, ROUTE, &request).await;
    request["messages"] =
        json!([user("go"), assistant(reply["content"].clone()), user([result()])]);
    (upstream, request)
}

#[tokio::test]
async fn thinking_is_bound_to_everything_before_it() {
    let (upstream, request) = after_thinking().await;
    accepted(&upstream, ROUTE, &request).await;
    for pointer in [
        "/system",
        "/tools/0/description",
        "/messages/0/content",
        "/messages/1/content/1/text",
        "/messages/1/content/2/thinking",
    ] {
        let mut changed = request.clone();
        *changed.pointer_mut(pointer).unwrap() = "changed".into();
        assert_refused(&upstream, ROUTE, &changed, "invalid signature").await;
    }
}

#[tokio::test]
async fn a_signature_survives_what_the_model_cannot_see() {
    let (upstream, mut request) = after_thinking().await;
    let marker = json!({"type": "ephemeral"});
    request["system"] = json!([{"text": "Be brief.", "type": "text", "cache_control": marker}]);
    request["tools"] = json!([{"description": "Lists.", "name": "ls", "cache_control": marker}]);
    request["messages"][0] = user([json!({"type": "text", "text": "go"})]);
    request["messages"][1]["content"][1]["citations"] = Value::Null;
    accepted(&upstream, ROUTE, &request).await;
}

#[tokio::test]
async fn results_match_calls_and_open_their_message() {
    let (upstream, mut request) = after_thinking().await;
    let note = json!({"type": "text", "text": "also"});
    for (content, reason) in [
        (json!([note, result()]), "must open their user message"),
        (json!([note]), "unanswered call 'a'"),
        (json!([result(), result()]), "result without a call"),
    ] {
        request["messages"][2] = user(content);
        assert_refused(&upstream, ROUTE, &request, reason).await;
    }
    request["messages"][2] = user([result(), note]);
    accepted(&upstream, ROUTE, &request).await;
}

#[tokio::test]
async fn only_a_prefill_may_be_empty() {
    let upstream = strict_upstream(Reply::text("ok")).await;
    for (content, reason) in [
        (json!([]), "empty assistant message"),
        (json!(""), "empty assistant message"),
        (json!([{"type": "text", "text": "\n\n"}]), "empty text block"),
    ] {
        let request = json!({"messages": [user("go"), assistant(content), user("well?")]});
        assert_refused(&upstream, ROUTE, &request, reason).await;
    }
    accepted(&upstream, ROUTE, &json!({"messages": [user("go"), assistant("")]})).await;
}

#[tokio::test]
async fn a_fifth_cache_marker_is_refused() {
    let upstream = strict_upstream(Reply::text("ok")).await;
    let marker = json!({"type": "ephemeral"});
    let block = json!({"type": "text", "text": "go", "cache_control": marker});
    let tools = json!([{"name": "ls", "cache_control": marker}]);
    let mut request =
        json!({"tools": tools, "system": [block], "messages": [user(json!([block, block]))]});
    accepted(&upstream, ROUTE, &request).await;

    request["cache_control"] = marker;
    assert_refused(&upstream, ROUTE, &request, "5 cache markers").await;
}
