//! Items and blocks are told apart by their structure, so that types which we have never seen come out right.

use proptest::{collection::vec, prelude::*, sample::select};

use super::story::samples;
use crate::support::{
    items::{self, id},
    *,
};

fn last_history(agent: &Agent) -> Vec<Value> {
    elements(&agent.last_round().json()[agent.api.history_key()]).to_vec()
}

fn types(items: &Value) -> Vec<&str> {
    elements(items).iter().map(|item| string(&item["type"])).collect()
}

/// The scripted upstream knows nothing of these types, so it would find their calls unanswered.
async fn lenient_rig() -> Rig {
    let rig = Rig::start().await;
    rig.upstream.set_strict(false);
    rig
}

#[tokio::test]
async fn a_call_whose_output_is_in_the_same_reply_is_the_servers() {
    let rig = lenient_rig().await;
    for kind in ["shell_call", "clock_call"] {
        for mut agent in rig.agents_on(Api::Responses) {
            let (api, call_id) = (agent.api, id("call"));
            let call = json!({"type": kind, "id": id("it"), "call_id": call_id});
            let output = json!({"type": format!("{kind}_output"), "id": id("it"), "call_id": call_id, "output": "x"});
            let first = items::reply(&agent, &[call, output, items::plan(api, &["a"])]);
            assert_eq!(agent.say("Go", [first, Reply::text("Done")]).await.text, "Done");
            agent.say("More", [work()]).await;
            agent.assert_ends_with(&["a"]);
            agent.assert_append_only();
        }
    }
}

#[tokio::test]
async fn whatever_awaits_an_answer_ends_the_turn_and_is_put_back_with_our_call() {
    let rig = lenient_rig().await;
    let kinds = ["mcp_approval_request", "apply_patch_call", "teleport"];
    let cases = kinds
        .into_iter()
        .flat_map(|kind| rig.agents_on(Api::Responses).map(move |agent| (kind, agent)));
    for (kind, mut agent) in cases {
        let (item_id, call_id) = (id("it"), id("call"));
        let (asking, answer) = if kind == "mcp_approval_request" {
            let answer = json!({"type": "mcp_approval_response", "approval_request_id": item_id, "approve": true});
            (json!({"type": kind, "id": item_id, "name": "delete", "arguments": "{}"}), answer)
        } else {
            let answer = json!({"type": format!("{kind}_output"), "call_id": call_id, "status": "completed"});
            (json!({"type": kind, "id": item_id, "call_id": call_id}), answer)
        };
        let thought =
            json!({"type": "reasoning", "id": id("rs"), "summary": [], "encrypted_content": "E"});
        let first = items::reply(
            &agent,
            &[thought.clone(), items::plan(agent.api, &["a"]), asking.clone()],
        );
        assert_eq!(agent.say("Go", [first]).await.reply["output"], json!([thought, asking]));

        agent.history.extend([thought, asking, answer.clone()]);
        agent.turn([Reply::text("Done")]).await;
        let history = last_history(&agent);
        assert_eq!(
            types(&history[1..5].into()),
            ["reasoning", "function_call", kind, "function_call_output"]
        );
        assert_eq!(history[5], answer);
        agent.assert_ends_with(&["a"]);
    }
}

#[tokio::test]
async fn a_block_shaped_like_a_call_ends_the_turn_too() {
    for mut agent in lenient_rig().await.agents_on(Api::Messages) {
        let asking = json!({"type": "teleport_use", "id": id("tp"), "input": {"to": "Mars"}});
        let first = items::reply(&agent, &[items::plan(agent.api, &["a"]), asking.clone()]);
        agent.push_user("Go");
        let answer = Answer::read(agent.api, agent.begin([first]).await.send().await);
        assert_eq!(
            (&answer.reply["content"], &answer.reply["stop_reason"]),
            (&json!([asking]), &json!("tool_use"))
        );
    }
}

#[tokio::test]
async fn a_result_that_must_stand_alone_is_followed_by_the_recitation() {
    let blocks = [
        json!({"type": "tool_reference", "tool_name": "shell"}),
        json!({"type": "search_result", "source": "kb://1", "title": "T", "content": [{"type": "text", "text": "Passage."}]}),
        json!({"type": "hologram", "data": "x"}),
    ];
    let rig = Rig::start().await;
    for block in blocks {
        for mut agent in rig.agents_on(Api::Messages) {
            agent.say("Go", [plan(&["a"]), work()]).await;
            agent.push_results("");
            agent.history[2]["content"][0]["content"] = json!([block]);
            agent.turn([work()]).await;
            let result = &last_history(&agent).pop().unwrap()["content"][0];
            assert_eq!(*result, agent.history[2]["content"][0], "the result was changed");
            agent.assert_ends_with(&["a"]);
            agent.go_on([work()]).await;
            agent.assert_append_only();
        }
    }
}

#[tokio::test]
async fn a_program_gets_its_result_unchanged_and_the_model_its_plan_after_that() {
    let rig = lenient_rig().await;
    for mut agent in [Api::Responses, Api::Messages].into_iter().flat_map(|api| rig.agents_on(api))
    {
        let (api, program_id) = (agent.api, id("call"));
        let mut call = items::work(api);
        let program = if api == Api::Responses {
            call["caller"] = json!({"type": "program", "caller_id": program_id});
            json!({"type": "program", "id": id("cm"), "call_id": program_id, "code": "run()"})
        } else {
            call["caller"] = json!({"type": "code_execution_20260120", "tool_id": program_id});
            json!({"type": "server_tool_use", "id": program_id, "name": "code_execution", "input": {"code": "run()"}})
        };
        let second = items::reply(&agent, &[program, call]);
        agent.say("Go", [plan(&["a"]), second]).await;
        agent.push_results(r#"{"units":3}"#);
        let result = agent.history.last().cloned();
        agent.turn([work()]).await;
        assert_eq!(last_history(&agent).pop(), result);
        agent.go_on([Reply::text("Done")]).await;
        agent.assert_ends_with(&["a"]);
        agent.assert_append_only();
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Piece {
    Text,
    Reasoning,
    Unknown,
    UnknownWithoutId,
    /// A call of an unknown type, and its output.
    Hosted,
    Plan,
    Work,
}

/// Each item has a `tag`, so that it is known wherever it turns up.
fn made(api: Api, piece: Piece) -> Vec<Value> {
    let (tag, call_id) = (id("tag"), id("call"));
    let kind = format!("new_{}", tag.as_bytes()[10] % 3);
    match (piece, api) {
        (Piece::Text, _) => vec![items::text(api, &tag)],
        (Piece::Plan, _) => vec![items::plan(api, &[&tag])],
        (Piece::Work, _) => vec![items::call(api, "shell", &json!({"tag": tag}))],
        (Piece::Unknown, _) => vec![json!({"type": kind, "id": id("it"), "tag": tag})],
        (Piece::UnknownWithoutId, _) => vec![json!({"type": kind, "tag": tag})],
        (Piece::Reasoning, Api::Messages) => {
            vec![json!({"type": "redacted_thinking", "data": tag})]
        }
        (Piece::Reasoning, _) => {
            vec![
                json!({"type": "reasoning", "id": id("rs"), "summary": [], "encrypted_content": tag}),
            ]
        }
        (Piece::Hosted, Api::Messages) => vec![
            json!({"type": "new_tool_use", "id": call_id, "input": {"tag": tag}}),
            json!({"type": "new_tool_result", "tool_use_id": call_id, "tag": id("tag")}),
        ],
        (Piece::Hosted, _) => vec![
            json!({"type": "new_call", "id": id("it"), "call_id": call_id, "tag": tag}),
            json!({"type": "new_call_output", "id": id("it"), "call_id": call_id, "tag": id("tag")}),
        ],
    }
}

/// The tags in the model's items, in order.
fn tags(items: &[Value]) -> Vec<String> {
    let is_models =
        |item: &&Value| item["role"] != "user" && item["type"] != "function_call_output";
    let text: String = items.iter().filter(is_models).map(Value::to_string).collect();
    text.split("tag_").skip(1).map(|rest| rest[..27].to_owned()).collect()
}

/// Rounds that each have `needed` somewhere among other pieces.
fn round(needed: &'static [Piece]) -> impl Strategy<Value = Vec<Piece>> {
    let other = select(
        &[Piece::Text, Piece::Reasoning, Piece::Unknown, Piece::UnknownWithoutId, Piece::Hosted][..],
    );
    vec(other, 0..4).prop_map(move |others| [&others[..], needed].concat()).prop_shuffle()
}

#[tokio::test]
async fn items_of_unknown_types_anywhere_in_a_reply_go_back_to_their_places_once() {
    let last = prop_oneof![
        round(&[Piece::Work]),
        round(&[Piece::Plan, Piece::Work]),
        round(&[Piece::Text])
    ];
    let turn = (vec(round(&[Piece::Plan]), 0..3), last)
        .prop_map(|(hidden, last)| [hidden, vec![last]].concat());
    let rig = lenient_rig().await;
    for turns in samples(vec(turn, 3), 40) {
        for mut agent in
            [Api::Responses, Api::Messages].into_iter().flat_map(|api| rig.agents_on(api))
        {
            let mut said = Vec::new();
            for rounds in turns.iter().chain([&vec![vec![Piece::Text]]]) {
                let outputs: Vec<Vec<_>> = rounds
                    .iter()
                    .map(|pieces| pieces.iter().flat_map(|piece| made(agent.api, *piece)).collect())
                    .collect();
                let replies: Vec<_> =
                    outputs.iter().map(|items| items::reply(&agent, items)).collect();
                let first = agent.rounds.len();
                if agent.waiting.is_empty() {
                    agent.push_user("Go on");
                }
                agent.push_results("ok");
                agent.turn(replies).await;
                for (seen, output) in agent.rounds[first..].iter().zip(outputs) {
                    assert_eq!(
                        tags(elements(&seen.json()[agent.api.history_key()])),
                        said,
                        "{turns:?}"
                    );
                    said.extend(tags(&output));
                }
            }
            agent.assert_append_only();
        }
    }
}
