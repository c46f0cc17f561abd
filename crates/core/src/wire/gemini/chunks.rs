//! Where things are in a `GenerateContentResponse`. Only the first candidate is read.

use super::{
    CONTINUATION_TOKEN, Gemini, citations, content,
    part::{SIGNATURE, block, no_signature},
    sources,
};
use crate::wire::{
    Block, Dialect, Document, Edits, Finish, Json, Object, StreamEvent, Usage, chunked::Chunks,
    json, splice::Splice,
};

/// What stands where nothing else is left. The Python SDK forgets a whole exchange if a chunk has no part.
const BLANK_PART: &str = r#"{"text":""}"#;

/// What the server's own tools fetched. It is billed as input, and is not in `promptTokenCount`.
const TOOL_USE: &str = "toolUsePromptTokenCount";

impl Chunks for Gemini {
    const ENVELOPE: &[&str] = &["modelVersion", "responseId"];
    const SUMMED: &[&str] = &["candidatesTokenCount", "thoughtsTokenCount", TOOL_USE];
    const ENDS_AT_FINISH: bool = false;
    const SENDS_ERRORS_BARE: bool = true;

    fn blocks(chunk: Json<'_>) -> Vec<Block<'_>> {
        parts_of(chunk).items().map(block).collect()
    }

    fn seal(block: &Block<'_>) -> Object {
        match block.node.get(SIGNATURE) {
            signature if signature.is_set() => Object::default().with(SIGNATURE, signature.raw()),
            _ => Object::default(),
        }
    }

    fn seal_of_written_call() -> Object {
        no_signature()
    }

    fn thinking(chunk: Json<'_>) -> Json<'_> {
        chunk.absent()
    }

    fn finish(chunk: Json<'_>) -> Option<Finish> {
        if chunk.get("promptFeedback").get("blockReason").is_set() {
            return Some(Finish::Interrupted);
        }
        match &*candidate_of(chunk).get("finishReason").text() {
            "" | "FINISH_REASON_UNSPECIFIED" => None,
            "STOP" => Some(Finish::Chosen),
            "MAX_TOKENS" => Some(Finish::OutOfTokens),
            _ => Some(Finish::Interrupted),
        }
    }

    fn resume_token(chunk: Json<'_>) -> Json<'_> {
        candidate_of(chunk).get(CONTINUATION_TOKEN)
    }

    fn counts(chunk: Json<'_>) -> Option<Json<'_>> {
        Some(chunk.get("usageMetadata")).filter(|counts| counts.get("promptTokenCount").is_set())
    }

    fn usage(counts: Json<'_>) -> Usage {
        let names = [
            "promptTokenCount",
            "cachedContentTokenCount",
            "candidatesTokenCount",
            "thoughtsTokenCount",
            TOOL_USE,
        ];
        let [prompt, cached, spoken, reasoning, fetched] =
            counts.pick(names).map(|count| count.number().unwrap_or(0));
        Usage {
            input: prompt.saturating_add(fetched),
            cached,
            output: spoken.saturating_add(reasoning),
            reasoning,
        }
    }

    fn remove(chunk: Json<'_>, removed: &[Block<'_>], _: usize, edits: &mut Edits) {
        let parts = parts_of(chunk);
        let mut starts = removed.iter().map(|block| block.node.span().start).peekable();
        if !removed.is_empty() && removed.len() == parts.items().count() {
            edits.replace(parts, json::array([BLANK_PART]));
        } else {
            edits.retain(parts, |part| starts.next_if_eq(&part.span().start).is_none());
        }
        // These would spell out what was taken.
        edits.remove(candidate_of(chunk), &["logprobsResult"]);
    }

    fn align(chunk: Json<'_>, splice: &Splice, edits: &mut Edits) {
        splice.align(chunk, &["responseId"], edits);
        let total = chunk.get("usageMetadata").get("totalTokenCount");
        if let Some(count) = total.number() {
            let earlier = splice.earlier.output.saturating_add(splice.earlier.sum_of(TOOL_USE));
            edits.replace(total, count.saturating_add(earlier).to_string());
        }
    }

    fn shift_citations(
        chunk: Json<'_>,
        is_whole: bool,
        moved: impl Fn(u64) -> u64,
        edits: &mut Edits,
    ) {
        citations::shift(candidate_of(chunk), is_whole, moved, edits);
    }

    fn has_sources(chunk: Json<'_>) -> bool {
        sources::has_any(candidate_of(chunk))
    }

    fn number_sources(chunk: Json<'_>, earlier: usize, edits: &mut Edits) -> usize {
        sources::renumber(candidate_of(chunk), earlier, edits);
        sources::count(candidate_of(chunk))
    }

    fn without_finish(chunk: Json<'_>) -> String {
        let mut edits = Edits::default();
        edits.remove(candidate_of(chunk), &["finishReason", "finishMessage"]);
        edits.remove(chunk, &["error"]);
        if parts_of(chunk).is_blank() {
            edits.set(candidate_of(chunk), "content", &content("model", [BLANK_PART]));
        }
        edits.apply_to(chunk)
    }

    fn only_finish(chunk: Json<'_>) -> String {
        let mut edits = Edits::default();
        edits.replace(parts_of(chunk), json::array([BLANK_PART]));
        edits.remove(candidate_of(chunk), &sources::KEYS);
        edits.apply_to(chunk)
    }

    fn text_chunk(envelope: &Object, text: &str) -> String {
        let candidate =
            Object::default().with("content", Self.model_message(text)).with("index", "0");
        Object::default()
            .with("candidates", json::array([candidate.json()]))
            .with_all(envelope)
            .json()
    }

    /// A chunk would end up in the client's history, and the Python SDK fails on a comment.
    fn keep_alive(_: &Object) -> StreamEvent {
        StreamEvent::blank()
    }

    fn joined(chunks: &[Json<'_>]) -> String {
        let Some(last) = chunks.last() else { return Object::default().json() };
        let all = chunks.iter().flat_map(|chunk| parts_of(*chunk).items());
        let kept: Vec<_> = all.filter(|part| part.raw() != BLANK_PART).collect();
        let mut parts: Vec<_> = kept.iter().map(|part| part.raw()).collect();
        if parts.is_empty() {
            parts.push(BLANK_PART);
        }
        let mut edits = Edits::default();
        edits.set(candidate_of(*last), "content", &content("model", parts));
        sources::gather(&Vec::from_iter(chunks.iter().copied().map(candidate_of)), &mut edits);
        let joined = edits.apply_to(*last);
        let Ok(document) = Document::parse(joined.clone()) else { return joined };

        let mut edits = Edits::default();
        citations::place_in_parts(candidate_of(document.root()), &kept, &mut edits);
        edits.apply_to(document.root())
    }
}

pub(super) fn parts_of(chunk: Json<'_>) -> Json<'_> {
    candidate_of(chunk).get("content").get("parts")
}

fn candidate_of(chunk: Json<'_>) -> Json<'_> {
    let mut candidates = chunk.get("candidates").items();
    candidates
        .find(|candidate| candidate.get("index").number().unwrap_or(0) == 0)
        .unwrap_or(chunk.absent())
}
