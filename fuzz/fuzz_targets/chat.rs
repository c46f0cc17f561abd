//! The Chat Completions splicer, on any bytes and on a well-formed turn made from them.

#![no_main]

use plantail_core::wire::Api;
use plantail_fuzz::{
    script::{Call, Dice, Piece, Reply, splice_a_turn, string},
    splice::splice_anything,
};
use serde_json::{Value, json};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    splice_anything(Api::Chat, input);
    splice_a_turn(Api::Chat, input, render, assemble);
});

fn render(number: usize, round: &[Piece], dice: &mut Dice<'_>) -> Vec<Value> {
    // Servers count from 0 or from 1, give every call the same index, or give none.
    let numbering = dice.below(4);
    let mut deltas = vec![json!({"role": "assistant"})];
    for (at, piece) in round.iter().enumerate() {
        match piece {
            Piece::Text(text) => {
                deltas.extend(dice.cut(text).iter().map(|text| json!({"content": text})))
            }
            Piece::Call(call) => {
                let nth =
                    round[..at].iter().filter(|piece| matches!(piece, Piece::Call(_))).count();
                for fragment in
                    fragments(call, [Some(nth), Some(nth + 1), Some(0), None][numbering], dice)
                {
                    match deltas
                        .last_mut()
                        .filter(|_| dice.flip())
                        .map(|last| &mut last["tool_calls"])
                    {
                        Some(Value::Array(shared)) => shared.push(fragment),
                        Some(none) => *none = json!([fragment]),
                        None => deltas.push(json!({"tool_calls": [fragment]})),
                    }
                }
            }
        }
    }
    if dice.flip() {
        deltas.push(json!({}));
    }
    let chunk = |choices| json!({"id": format!("chat_{number}"), "choices": choices});
    let mut chunks: Vec<_> =
        deltas.iter().map(|delta| chunk(json!([{"index": 0, "delta": delta}]))).collect();
    chunks[deltas.len() - 1]["choices"][0]["finish_reason"] =
        ["stop", "tool_calls"][dice.below(2)].into();
    if dice.flip() {
        chunks
            .push(json!({"id": format!("chat_{number}"), "choices": [], "usage": {"completion_tokens": 1}}));
    }
    chunks
}

fn fragments(call: &Call, index: Option<usize>, dice: &mut Dice<'_>) -> Vec<Value> {
    let mut functions: Vec<_> =
        dice.cut(&call.name).iter().map(|name| json!({"name": name})).collect();
    let mut arguments = dice.cut(&call.arguments).into_iter();
    if dice.flip() {
        functions.last_mut().unwrap()["arguments"] = arguments.next().into();
    }
    functions.extend(arguments.map(|arguments| json!({"arguments": arguments})));
    let later_id = [Value::Null, json!(""), json!(call.id)][dice.below(3)].clone();
    let fragment = |(at, function)| {
        let mut fragment = json!({"id": if at == 0 { json!(call.id) } else { later_id.clone() }, "function": function});
        if let Some(index) = index {
            fragment["index"] = index.into();
        }
        fragment
    };
    functions.into_iter().enumerate().map(fragment).collect()
}

/// Goes by ids first, since some upstreams give no index.
fn assemble(chunks: &[Value]) -> Reply {
    let (mut reply, mut indices, mut roles) = (Reply::default(), Vec::new(), 0);
    for chunk in chunks {
        assert_eq!(chunk["id"], "chat_0");
        let (choice, delta) = (&chunk["choices"][0], &chunk["choices"][0]["delta"]);
        roles += usize::from(delta["role"].is_string());
        reply.finishes += usize::from(choice["finish_reason"].is_string());
        reply.text += string(&delta["content"]);
        for fragment in delta["tool_calls"].as_array().into_iter().flatten() {
            let id = string(&fragment["id"]);
            if !id.is_empty() && reply.calls.iter().all(|call| call.id != id) {
                indices.push(&fragment["index"]);
                reply.calls.push(Call { id: id.into(), ..Call::default() });
            }
            let at = reply.calls.iter().position(|call| call.id == id);
            let at = at.or_else(|| indices.iter().rposition(|index| **index == fragment["index"]));
            let at = at.unwrap_or(reply.calls.len() - 1);
            reply.calls[at].name += string(&fragment["function"]["name"]);
            reply.calls[at].arguments += string(&fragment["function"]["arguments"]);
        }
    }
    assert_eq!(roles, 1);
    assert!(
        indices.iter().enumerate().all(|(at, index)| index.is_null() || **index == at),
        "{indices:?}"
    );
    reply
}
