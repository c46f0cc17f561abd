//! The Messages splicer, on any bytes and on a well-formed turn made from them.

#![no_main]

use plantail_core::wire::Api;
use plantail_fuzz::{
    script::{Call, Dice, Piece, Reply, splice_a_turn, string},
    splice::splice_anything,
};
use serde_json::{Value, json};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    splice_anything(Api::Messages, input);
    splice_a_turn(Api::Messages, input, render, assemble);
});

fn render(number: usize, round: &[Piece], dice: &mut Dice<'_>) -> Vec<Value> {
    let message = json!({"id": format!("msg_{number}"), "usage": {"input_tokens": 9}});
    let mut events = vec![json!({"type": "message_start", "message": message})];
    for (index, piece) in round.iter().enumerate() {
        let (block, deltas): (_, Vec<_>) = match piece {
            Piece::Text(text) => {
                let mut pieces = dice.cut(text).into_iter();
                let start = if dice.flip() { pieces.next().unwrap() } else { "" };
                let delta = |text| json!({"type": "text_delta", "text": text});
                (json!({"type": "text", "text": start}), pieces.map(delta).collect())
            }
            Piece::Call(call) => {
                let delta = |json| json!({"type": "input_json_delta", "partial_json": json});
                let block =
                    json!({"type": "tool_use", "id": call.id, "name": call.name, "input": {}});
                (block, dice.cut(&call.arguments).into_iter().map(delta).collect())
            }
        };
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        for delta in deltas {
            events.extend(dice.flip().then(|| json!({"type": "ping"})));
            events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        }
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let delta = json!({"stop_reason": (["end_turn", "tool_use"][dice.below(2)])});
    events.push(json!({"type": "message_delta", "delta": delta, "usage": {"output_tokens": 1}}));
    events.push(json!({"type": "message_stop"}));
    events
}

fn assemble(events: &[Value]) -> Reply {
    let (mut reply, mut stopped) = (Reply::default(), 0);
    for (at, event) in events.iter().enumerate() {
        let (kind, block, delta) =
            (string(&event["type"]), &event["content_block"], &event["delta"]);
        assert_eq!(kind == "message_start", at == 0);
        assert_eq!(kind == "message_stop", at == events.len() - 1);
        assert!(!kind.starts_with("content_block") || event["index"] == stopped);
        stopped += usize::from(kind == "content_block_stop");
        reply.finishes += usize::from(kind == "message_delta");
        reply.text.extend([string(&block["text"]), string(&delta["text"])]);
        if block["type"] == "tool_use" {
            let (id, name) = (string(&block["id"]).into(), string(&block["name"]).into());
            reply.calls.push(Call { id, name, arguments: String::new() });
        }
        if let Some(json) = delta["partial_json"].as_str() {
            reply.calls.last_mut().unwrap().arguments += json;
        }
    }
    reply
}
