//! What a chunk of a stream has in it.

use crate::wire::{Event, Json, whole::is_structured};

pub(super) fn is_error(event: &Event, chunk: Json<'_>) -> bool {
    !chunk.get("error").is_blank() || event.is_named("error")
}

/// Whether a delta has anything but the members that are `removed` from it.
pub(super) fn says_something(delta: Json<'_>, removed: &[&str]) -> bool {
    let is_left = |key: Json<'_>| !key.is("index") && !removed.iter().any(|name| key.is(name));
    delta.members().any(|(key, value)| !value.is_blank() && is_left(key))
}

/// Whether the model is still writing: a chunk that follows a finish may also just add a signature or a count.
pub(super) fn goes_on(chunk: Json<'_>, follows_finish: bool) -> bool {
    let delta = chunk.get("choices").first().get("delta");
    if !follows_finish {
        return says_something(delta, &["role"]);
    }
    let written = delta.pick([
        "content",
        "tool_calls",
        "reasoning",
        "reasoning_content",
        "refusal",
        "audio",
        "function_call",
    ]);
    written.iter().any(|value| !value.is_blank())
}

/// Whether it has a filter's verdict, a moderation result or the like, which no later round would repeat.
pub(super) fn has_remarks(chunk: Json<'_>) -> bool {
    let has_any_but = |object: Json<'_>, known: &[&str]| {
        object.members().any(|(key, value)| is_structured(value) && !known.iter().any(|name| key.is(name)))
    };
    let choices = chunk.get("choices");
    if choices.is_blank() {
        return has_any_but(chunk, &["usage"]);
    }
    choices.items().any(|choice| has_any_but(choice, &["delta", "logprobs", "message"]))
}
