//! The splicer on Gemini's chunks, on any bytes and on a well-formed turn made from them.

#![no_main]

use plantail_core::wire::Api;
use plantail_fuzz::{
    script::{Call, Dice, Piece, Reply, splice_a_turn, string},
    splice::splice_anything,
};
use serde_json::{Value, json};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    splice_anything(Api::Gemini, input);
    splice_a_turn(Api::Gemini, input, render, assemble);
});

fn render(number: usize, round: &[Piece], dice: &mut Dice<'_>) -> Vec<Value> {
    let mut parts = Vec::new();
    for piece in round {
        match piece {
            Piece::Text(text) => {
                parts.extend(dice.cut(text).into_iter().map(|text| json!({"text": text})))
            }
            Piece::Call(call) => {
                let args: Value = serde_json::from_str(&call.arguments).unwrap();
                parts.push(
                    json!({"functionCall": {"id": call.id, "name": call.name, "args": args}}),
                );
            }
        }
    }
    for part in parts.iter_mut().filter(|_| dice.below(4) == 1) {
        part["thoughtSignature"] = "signed".into();
    }
    let chunk =
        |parts| json!({"candidates": [{"content": {"parts": parts}}], "responseId": number});
    let mut chunks: Vec<_> = parts.chunks(dice.below(3) + 1).map(chunk).collect();
    chunks.last_mut().unwrap()["candidates"][0]["finishReason"] = "STOP".into();
    chunks
}

fn assemble(chunks: &[Value]) -> Reply {
    let mut reply = Reply::default();
    for chunk in chunks {
        assert_eq!(reply.finishes, 0, "a chunk follows the finish");
        assert_eq!(chunk["responseId"], 0);
        let candidate = &chunk["candidates"][0];
        let parts = candidate["content"]["parts"].as_array().filter(|parts| !parts.is_empty());
        for part in parts.expect("a chunk has no part") {
            reply.text += string(&part["text"]);
            reply.calls.extend(part.get("functionCall").map(|call| Call {
                id: string(&call["id"]).into(),
                name: string(&call["name"]).into(),
                arguments: call["args"].to_string(),
            }));
        }
        reply.finishes += usize::from(candidate["finishReason"] == "STOP");
    }
    reply
}
