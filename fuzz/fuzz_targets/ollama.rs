//! The splicer on Ollama's chunks, on any bytes and on a well-formed turn made from them.

#![no_main]

use plantail_core::wire::Api;
use plantail_fuzz::{
    script::{Call, Dice, Piece, Reply, splice_a_turn, string},
    splice::splice_anything,
};
use serde_json::{Value, json};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    splice_anything(Api::Ollama, input);
    splice_a_turn(Api::Ollama, input, render, assemble);
});

fn render(_: usize, round: &[Piece], dice: &mut Dice<'_>) -> Vec<Value> {
    let mut messages = Vec::new();
    let mut index = 0;
    for piece in round {
        match piece {
            Piece::Text(text) => {
                messages.extend(dice.cut(text).into_iter().map(|text| json!({"content": text})))
            }
            Piece::Call(call) => {
                let arguments: Value = serde_json::from_str(&call.arguments).unwrap();
                let function = json!({"index": index, "name": call.name, "arguments": arguments});
                messages.push(
                    json!({"content": "", "tool_calls": [{"id": call.id, "function": function}]}),
                );
                index += 1;
            }
        }
    }
    messages.extend(dice.flip().then(|| json!({"content": ""})));
    let last = messages.len() - 1;
    messages
        .iter()
        .enumerate()
        .map(|(at, message)| json!({"message": message, "done": at == last}))
        .collect()
}

fn assemble(chunks: &[Value]) -> Reply {
    let mut reply = Reply::default();
    for chunk in chunks {
        assert_eq!(reply.finishes, 0, "a chunk follows the finish");
        reply.text += string(&chunk["message"]["content"]);
        for call in chunk["message"]["tool_calls"].as_array().into_iter().flatten() {
            let function = &call["function"];
            assert_eq!(function["index"], reply.calls.len());
            let (id, name) = (string(&call["id"]).into(), string(&function["name"]).into());
            reply.calls.push(Call { id, name, arguments: function["arguments"].to_string() });
        }
        reply.finishes += usize::from(chunk["done"] == true);
    }
    reply
}
