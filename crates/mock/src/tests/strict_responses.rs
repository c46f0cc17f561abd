use super::*;

const ROUTE: &str = "responses";

fn thoughtful_call() -> Reply {
    Reply::call("ls", json!({})).call_id("a").reasoning("hm")
}

fn result() -> Value {
    json!({"type": "function_call_output", "call_id": "a", "output": "done"})
}

fn stateless(input: Value) -> Value {
    json!({"store": false, "include": ["reasoning.encrypted_content"], "input": input})
}

fn without(field: &str, item: &Value) -> Value {
    let mut item = item.clone();
    item.as_object_mut().unwrap().remove(field).unwrap();
    item
}

#[tokio::test]
async fn reasoning_and_its_call_are_replayed_together() {
    let upstream = strict_upstream(thoughtful_call()).await;
    let output = &accepted(&upstream, ROUTE, &stateless("go".into())).await["output"];
    let (reasoning, call) = (&output[0], &output[1]);
    for (input, reason) in [
        (json!([reasoning, user("well?")]), "parted from"),
        (
            json!([without("id", reasoning), assistant("hi"), without("id", call), result()]),
            "parted from",
        ),
        (json!([call, result()]), "without its reasoning item"),
        (
            json!([without("encrypted_content", reasoning), call, result()]),
            "needs its encrypted_content",
        ),
        (json!([reasoning, call, result(), reasoning, call, result()]), "repeated item"),
    ] {
        assert_refused(&upstream, ROUTE, &stateless(input), reason).await;
    }
    for input in [
        json!([reasoning, call, result()]),
        json!([without("id", reasoning), without("id", call), result()]),
        json!([without("id", call), result()]),
    ] {
        accepted(&upstream, ROUTE, &stateless(input)).await;
    }
}

#[tokio::test]
async fn a_call_in_a_stored_response_needs_its_result() {
    let upstream = strict_upstream(thoughtful_call()).await;
    let id = &accepted(&upstream, ROUTE, &json!({"input": "go"})).await["id"];
    let skipping = json!({"previous_response_id": id, "input": "well?"});
    assert_refused(&upstream, ROUTE, &skipping, "unanswered call 'a'").await;

    let next =
        accepted(&upstream, ROUTE, &json!({"previous_response_id": id, "input": [result()]})).await;
    assert_eq!(next["previous_response_id"], *id);
    let again = json!({"previous_response_id": next["id"], "input": [result()]});
    assert_refused(&upstream, ROUTE, &again, "result without a call").await;
}

#[tokio::test]
async fn a_call_in_a_conversation_needs_its_result() {
    let upstream = strict_upstream(thoughtful_call()).await;
    let id = &accepted(&upstream, "conversations", &json!({})).await["id"];
    let asking = json!({"conversation": id, "input": "go"});
    accepted(&upstream, ROUTE, &asking).await;
    assert_refused(&upstream, ROUTE, &asking, "unanswered call 'a'").await;
    accepted(&upstream, ROUTE, &json!({"conversation": {"id": id}, "input": [result()]})).await;
}

#[tokio::test]
async fn only_what_was_stored_can_be_referred_to() {
    let upstream = strict_upstream(Reply::text("hi")).await;
    let unstored = accepted(&upstream, ROUTE, &stateless("go".into())).await;
    let reference =
        |to: &Value| json!({"input": [{"type": "item_reference", "id": to["output"][0]["id"]}]});
    for (request, reason) in [
        (json!({"previous_response_id": unstored["id"]}), "unknown previous_response_id"),
        (reference(&unstored), "unknown item_reference"),
        (json!({"conversation": "conv_none"}), "unknown conversation"),
    ] {
        assert_refused(&upstream, ROUTE, &request, reason).await;
    }
    let stored = accepted(&upstream, ROUTE, &json!({"input": "go"})).await;
    accepted(&upstream, ROUTE, &reference(&stored)).await;
    assert_eq!(upstream.seen().last().unwrap().last_text(), "ok");
}

#[tokio::test]
async fn an_empty_assistant_message_is_refused() {
    let upstream = strict_upstream(Reply::text("ok")).await;
    let request =
        json!({"input": [user("go"), assistant(json!([{"type": "output_text", "text": ""}]))]});
    assert_refused(&upstream, ROUTE, &request, "empty assistant message").await;
}
