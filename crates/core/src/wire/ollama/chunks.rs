//! Where things are in a `ChatResponse`.

use std::collections::HashSet;

use super::{Ollama, with_calls};
use crate::wire::{
    Block, Dialect, Edits, Finish, Json, Kind, Object, StreamEvent, Usage, chat, chunked::Chunks,
    json, splice::Splice,
};

impl Chunks for Ollama {
    const ENVELOPE: &[&str] = &["model", "created_at"];
    /// With the durations, from which clients work out a rate.
    const SUMMED: &[&str] = &["eval_count", "eval_duration", "load_duration", "total_duration"];
    const ENDS_AT_FINISH: bool = true;
    const SENDS_ERRORS_BARE: bool = false;

    fn blocks(chunk: Json<'_>) -> Vec<Block<'_>> {
        let message = chunk.get("message");
        let text = Some(message.get("content")).filter(|text| text.is_string()).map(Block::part);
        text.into_iter().chain(message.get("tool_calls").items().map(chat::call)).collect()
    }

    fn seal(_: &Block<'_>) -> Object {
        Object::default()
    }

    fn seal_of_written_call() -> Object {
        Object::default()
    }

    fn thinking(chunk: Json<'_>) -> Json<'_> {
        chunk.get("message").get("thinking")
    }

    fn finish(chunk: Json<'_>) -> Option<Finish> {
        let reason = if chunk.get("done_reason").is("length") {
            Finish::OutOfTokens
        } else {
            Finish::Chosen
        };
        chunk.get("done").is_true().then_some(reason)
    }

    fn resume_token(chunk: Json<'_>) -> Json<'_> {
        chunk.absent()
    }

    fn counts(chunk: Json<'_>) -> Option<Json<'_>> {
        chunk.get("done").is_true().then_some(chunk)
    }

    fn usage(counts: Json<'_>) -> Usage {
        let [input, output] = counts
            .pick(["prompt_eval_count", "eval_count"])
            .map(|count| count.number().unwrap_or(0));
        Usage { input, output, ..Usage::default() }
    }

    fn remove(chunk: Json<'_>, removed: &[Block<'_>], calls_before: usize, edits: &mut Edits) {
        let message = chunk.get("message");
        let calls = message.get("tool_calls");
        let hidden: HashSet<_> = removed.iter().map(|block| block.node.span().start).collect();
        let is_kept = |call: Json<'_>| !hidden.contains(&call.span().start);
        if calls.items().any(is_kept) {
            edits.retain(calls, is_kept);
        } else if removed.iter().any(|block| block.kind == Kind::Call) {
            edits.remove(message, &["tool_calls"]);
        }
        for (at, call) in calls.items().filter(|call| is_kept(*call)).enumerate() {
            edits.replace(call.get("function").get("index"), (calls_before + at).to_string());
        }
        // These would spell out what was taken.
        edits.replace(chunk.get("logprobs"), "null");
    }

    /// A reply has no id and no total.
    fn align(_: Json<'_>, _: &Splice, _: &mut Edits) {}

    /// A reply has none.
    fn shift_citations(_: Json<'_>, _: bool, _: impl Fn(u64) -> u64, _: &mut Edits) {}

    fn has_sources(_: Json<'_>) -> bool {
        false
    }

    fn number_sources(_: Json<'_>, _: usize, _: &mut Edits) -> usize {
        0
    }

    fn without_finish(chunk: Json<'_>) -> String {
        let kept =
            Object::of(chunk).keeping(|key, _| Self::ENVELOPE.contains(&key) || key == "message");
        kept.with("done", "false").json()
    }

    fn only_finish(chunk: Json<'_>) -> String {
        Object::of(chunk).with("message", Self.model_message("")).json()
    }

    fn text_chunk(envelope: &Object, text: &str) -> String {
        envelope.clone().with("message", Self.model_message(text)).with("done", "false").json()
    }

    fn keep_alive(envelope: &Object) -> StreamEvent {
        StreamEvent::new(None, Self::text_chunk(envelope, ""))
    }

    fn joined(chunks: &[Json<'_>]) -> String {
        let Some(last) = chunks.last() else { return Object::default().json() };
        let values = |key| chunks.iter().map(move |chunk| chunk.get("message").get(key));
        let text = |key| json::concatenated(values(key).map(Json::raw));
        let mut message = Object::of(last.get("message")).with("content", text("content"));
        if values("thinking").any(Json::is_set) {
            message = message.with("thinking", text("thinking"));
        }
        let calls = values("tool_calls").flat_map(Json::items).map(Json::raw).collect();
        let mut edits = Edits::default();
        edits.set(*last, "message", &with_calls(message, calls).json());
        edits.apply_to(*last)
    }
}
