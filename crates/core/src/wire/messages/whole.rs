//! Replies that are not streamed.

use bytes::Bytes;

use super::{
    Messages, USAGE,
    block::{awaits_unknown_answer, finish_given, is_for_program, kind_of, part},
    finish_of, fix_stop_reason, read_usage, usage_apart,
};
use crate::wire::{
    Dialect, Document, Edits, Json, Kind, Object, Part, Reply, Setup, json,
    text::{call_from_markup, lift},
    whole::{joined_parts, keep_earlier_rounds, replace_items},
};

pub(super) fn read(message: Json<'_>, setup: &Setup) -> Reply {
    let text_of = |value: Json<'_>| value.is_string().then(|| value.text().into_owned());
    let blocks = message.get("content");
    let mut reply = Reply {
        parts: blocks.items().map(|block| part(block, setup)).collect(),
        usage: read_usage(message.get("usage")),
        usage_apart: usage_apart(message.get("usage")),
        response_id: if setup.stored { text_of(message.get("id")) } else { None },
        container: text_of(message.get("container").get("id")),
        awaits_program: blocks.items().any(is_for_program),
        ..Reply::default()
    };
    reply.finish = finish_given(&reply, finish_of(message.get("stop_reason")));
    reply
}

pub(super) fn lift_calls(message: Json<'_>, setup: &Setup, edits: &mut Edits) {
    replace_items(message.get("content"), edits, |block| {
        let text = (kind_of(block, setup) == Kind::Text).then(|| block.get("text").text())?;
        let lifted = lift(&text, setup)?;
        let mut blocks = Vec::new();
        // A blank text block would be refused when the client sent it back.
        if !lifted.text.trim().is_empty() {
            blocks.push(Object::of(block).with_text("text", &lifted.text).json());
        }
        for arguments in lifted.calls {
            // As a string, since they need not be JSON.
            let call = Part { text: json::quote(&arguments), ..call_from_markup(String::new()) };
            blocks.push(Messages.our_call(&call));
        }
        Some(blocks)
    });
}

pub(super) fn merge(earlier: &[Document], last: &Document, setup: &Setup) -> Bytes {
    let message = last.root();
    let is_ours = |block: Json<'_>| kind_of(block, setup) == Kind::OurCall;
    let mut edits = Edits::default();
    edits.retain(message.get("incomplete_content"), |block| !is_ours(block));
    if earlier.is_empty() && !message.get("content").items().any(is_ours) {
        return edits.apply(last.bytes());
    }
    let contents = earlier.iter().chain([last]).map(|round| round.root().get("content"));
    let rounds = contents.map(|content| content.items().filter(|block| !is_ours(*block)));
    let blocks = joined_parts(rounds, |block, joiner, edits| {
        if kind_of(block, setup) == Kind::Text {
            joiner.pass(block.get("text"), edits);
        }
    });
    edits.replace(message.get("content"), json::array(blocks));
    let reply = read(message, setup);
    fix_stop_reason(
        message.get("stop_reason"),
        reply.has(Kind::Call) || awaits_unknown_answer(&reply),
        &mut edits,
    );
    keep_earlier_rounds(earlier, message, &["content", "usage"], &USAGE, &mut edits);
    edits.apply(last.bytes())
}
