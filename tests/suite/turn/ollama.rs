//! What is particular to Ollama's API.

use crate::support::*;

#[tokio::test]
async fn it_streams_unless_told_not_to_and_thinking_goes_back_with_its_round() {
    let mut agent = Rig::start().await.agent(Api::Ollama, true);
    agent.habit = |request| _ = request.as_object_mut().unwrap().remove("stream");
    let answer = agent
        .say("Build it", [plan(&["A"]).reasoning("First. "), work().reasoning("Second.")])
        .await;
    assert_eq!(
        (answer.http.header("content-type"), &*answer.reasoning),
        (Some("application/x-ndjson"), "First. Second.")
    );
    agent.go_on([work()]).await;
    let messages = &agent.last_round().json()["messages"];
    assert_eq!(
        [&messages[2]["thinking"], &messages[3]["tool_name"], &messages[4]["thinking"]],
        ["First. ", TOOL, "Second."]
    );
}

#[tokio::test]
async fn an_older_server_that_puts_calls_without_ids_in_its_last_line_is_spliced() {
    let mut agent = Rig::start().await.agent(Api::Ollama, true);
    let message = json!({"role": "assistant", "content": "Planning.", "tool_calls": [{"function": {"name": TOOL, "arguments": todos(&["A"])}}]});
    let last = json!({"model": "m", "message": message, "done": true, "eval_count": 7});
    let answer = agent
        .say("Build it", [stream_on(Api::Ollama, [&last]), Reply::text("Done").usage(9, 3)])
        .await;
    assert_eq!((&*answer.text, answer.usage), ("Planning.\n\nDone", Some((9, 10))));
    assert_eq!(agent.last_round().json()["messages"][2], message);
}

#[tokio::test]
async fn a_request_that_only_loads_a_model_passes() {
    let agent = Rig::start().await.agent(Api::Ollama, false);
    for body in [json!({"model": "m", "keep_alive": 0}), json!({"model": "m", "messages": []})] {
        agent.rig.upstream.push(Reply::status(200, json!({"done": true, "done_reason": "load"})));
        assert_eq!(
            agent.http("POST", "/api/chat").json(&body).send().await.ok()["done_reason"],
            "load"
        );
        assert_eq!(agent.rig.upstream.seen().pop().unwrap().body, body.to_string());
    }
}

#[tokio::test]
async fn a_model_without_tools_still_answers_and_an_error_is_a_string() {
    for mut agent in Rig::start().await.agents_on(Api::Ollama) {
        agent = agent.without_tools();
        let refusal = Reply::status(400, json!({"error": "library/gemma does not support tools"}));
        assert_eq!(agent.say("Hi", [refusal, Reply::text("Hello")]).await.text, "Hello");
    }
    let mut agent = Rig::start().await.agent(Api::Ollama, true);
    agent.push_user("Build it");
    let answer =
        agent.attempt([plan(&["A"]), Reply::status(401, json!({"error": "signed out"}))]).await;
    assert_eq!(answer.events.last().unwrap().data["error"], "signed out");
}

#[tokio::test]
async fn the_keepers_questions_keep_the_options_with_which_the_model_is_loaded() {
    let mut agent = Rig::configured("keeper = 'proxy'").await.agent(Api::Ollama, true);
    agent.set("options", json!({"num_ctx": 9000, "stop": ["}"]}));
    agent.say("Build it", [Reply::text(r#"{"steps": []}"#), work()]).await;
    let aside = agent.rounds[0].json();
    assert_eq!(
        [&aside["options"]["num_ctx"], &aside["options"]["stop"], &aside["stream"]],
        [&json!(9000), &Value::Null, &json!(false)]
    );
}
