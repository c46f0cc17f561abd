//! The Responses splicer, on any bytes and on a well-formed turn made from them.

#![no_main]

use plantail_core::wire::Api;
use plantail_fuzz::{
    script::{Call, Dice, Piece, Reply, splice_a_turn, string},
    splice::splice_anything,
};
use serde_json::{Value, json};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    splice_anything(Api::Responses, input);
    splice_a_turn(Api::Responses, input, render, assemble);
});

fn render(number: usize, round: &[Piece], dice: &mut Dice<'_>) -> Vec<Value> {
    let tools =
        json!([{"type": "function", "name": "bash"}, {"type": "function", "name": "todo_write"}]);
    let response =
        |output| json!({"id": format!("resp_{number}"), "tools": tools, "output": output});
    let mut events = vec![json!({"type": "response.created", "response": response(Vec::new())})];
    let mut output = Vec::new();
    for (index, piece) in round.iter().enumerate() {
        let (added, done, kind, streamed) = match piece {
            Piece::Text(text) => {
                let message =
                    |content| json!({"type": "message", "role": "assistant", "content": content});
                let part = json!({"type": "output_text", "text": text});
                (message(vec![]), message(vec![part]), "response.output_text.delta", text)
            }
            Piece::Call(Call { id, name, arguments }) => {
                let call = |name: &str, arguments: &str| json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments});
                let added = call(if dice.flip() { "" } else { name }, "");
                (added, call(name, arguments), "response.function_call_arguments.delta", arguments)
            }
        };
        // Some servers send an item only once it is done.
        if dice.below(4) < 3 {
            events.push(
                json!({"type": "response.output_item.added", "output_index": index, "item": added}),
            );
            let delta = |delta| json!({"type": kind, "output_index": index, "delta": delta});
            events.extend(dice.cut(streamed).into_iter().map(delta));
        }
        events.push(
            json!({"type": "response.output_item.done", "output_index": index, "item": done}),
        );
        output.push(done);
    }
    let output = if dice.flip() { Vec::new() } else { output };
    events.push(json!({"type": "response.completed", "response": response(output)}));
    for (sequence, event) in events.iter_mut().enumerate() {
        event["sequence_number"] = sequence.into();
    }
    events
}

fn assemble(events: &[Value]) -> Reply {
    let (mut reply, mut items, mut streamed) = (Reply::default(), Vec::new(), String::new());
    for (at, event) in events.iter().enumerate() {
        let (kind, item, response) = (string(&event["type"]), &event["item"], &event["response"]);
        assert_eq!(event["sequence_number"], at);
        assert_eq!(kind == "response.created", at == 0);
        assert!(response.is_null() || response["id"] == "resp_0");
        assert!(event["output_index"].is_null() || event["output_index"] == items.len());
        streamed += string(&event["delta"]);
        if kind == "response.output_item.done" {
            let (text, arguments) =
                (string(&item["content"][0]["text"]), string(&item["arguments"]));
            assert!(streamed.is_empty() || streamed == text || streamed == arguments);
            streamed.clear();
            reply.text += text;
            if item["type"] == "function_call" {
                let (id, name) = (string(&item["call_id"]).into(), string(&item["name"]).into());
                reply.calls.push(Call { id, name, arguments: arguments.into() });
            }
            items.push(item.clone());
        } else if kind == "response.completed" {
            assert!(response["output"] == json!([]) || response["output"] == json!(items));
            reply.finishes += 1;
        }
    }
    reply
}
