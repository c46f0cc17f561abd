use super::*;

const ROUTE: &str = "chat/completions";

fn calling(ids: &[&str]) -> Value {
    let call =
        |id| json!({"id": id, "type": "function", "function": {"name": "ls", "arguments": "{}"}});
    json!({"role": "assistant", "content": null, "tool_calls": ids.iter().map(call).collect::<Vec<_>>()})
}

fn result(id: &str) -> Value {
    json!({"role": "tool", "tool_call_id": id, "content": "done"})
}

#[tokio::test]
async fn each_call_needs_one_result_straight_after_it() {
    let upstream = strict_upstream(Reply::text("ok")).await;
    for (messages, reason) in [
        (json!([user("go"), calling(&["a", "b"]), result("a")]), "unanswered call 'b'"),
        (json!([user("go"), calling(&["a"]), user("well?"), result("a")]), "unanswered call 'a'"),
        (json!([user("go"), result("a")]), "result without a call"),
        (json!([user("go"), calling(&["a"]), result("a"), result("a")]), "result without a call"),
    ] {
        assert_refused(&upstream, ROUTE, &json!({"messages": messages}), reason).await;
    }
    let messages =
        [user("go"), calling(&["a", "b"]), result("b"), result("a"), calling(&["a"]), result("a")];
    accepted(&upstream, ROUTE, &json!({"messages": messages})).await;
}

#[tokio::test]
async fn an_empty_assistant_message_is_refused_without_using_up_a_reply() {
    let upstream = strict_upstream(Reply::text("first")).await;
    let request = json!({"messages": [user("go"), assistant(""), user("well?")]});
    assert_refused(&upstream, ROUTE, &request, "empty assistant message").await;

    upstream.set_strict(false);
    assert_eq!(
        accepted(&upstream, ROUTE, &request).await["choices"][0]["message"]["content"],
        "first"
    );
}

#[tokio::test]
async fn a_repeated_tool_name_is_refused_in_every_api() {
    let upstream = strict_upstream(Reply::text("ok")).await;
    let nested = json!({"type": "function", "function": {"name": "ls"}});
    let flat = json!({"type": "function", "name": "ls"});
    for (route, request) in [
        (ROUTE, json!({"tools": [nested, nested]})),
        ("messages", json!({"tools": [{"name": "ls"}, {"name": "ls"}]})),
        (
            "responses",
            json!({"tools": [flat], "input": [{"type": "additional_tools", "tools": [flat]}]}),
        ),
    ] {
        assert_refused(&upstream, route, &request, "repeated tool name 'ls'").await;
    }
}
