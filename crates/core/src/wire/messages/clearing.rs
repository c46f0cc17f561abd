//! The upstream can clear parts of a context as newer ones come. What we add must not set that off.

use crate::wire::{Edits, Json, Object, Request, Role, json, texts, typed_text};

/// The tool uses that are kept if an edit does not say.
const DEFAULT_KEPT: u64 = 3;

/// Copies of the system messages just before the entry at `end` that any later message of the user's would hide, as our
/// results are. They have only the text, which is all that is hidden.
pub fn passing_notes(request: &Request<'_>, end: usize) -> Vec<String> {
    let before = &request.entries[..end];
    let start =
        before.iter().rposition(|entry| entry.role != Role::System).map_or(end, |at| at + 1);
    let copy = |note: Json<'_>| {
        let content = note.get("content");
        texts(content).next()?;
        let parts = texts(content).map(|text| typed_text("text", &text.text()));
        let content = if content.is_string() { content.raw().into() } else { json::array(parts) };
        let copy = Object::of(note).keeping(|key, _| matches!(key, "role" | "clear_at"));
        Some(copy.with("content", content).json())
    };
    let messages = before[start..].iter().map(|entry| entry.node);
    messages.filter(|note| note.get("clear_at").is("next_user_message")).filter_map(copy).collect()
}

/// The edits that clear all but the newest tool uses.
pub fn of_tool_uses<'d>(request: &Request<'d>) -> impl Iterator<Item = Json<'d>> {
    let edits = request.root.get("context_management").get("edits").items();
    edits.filter(|edit| edit.get("type").text().starts_with("clear_tool_uses"))
}

/// Raises each count of tool uses by ours among them, so that the client keeps as many of its own as it asked to.
/// `ours` has, for each call of ours, the position of the entry that it comes before.
///
/// `exclude_tools` would keep our results for good, and is not documented to leave them out of the count.
pub fn count_only_clients_calls(request: &Request<'_>, ours: &[usize], edits: &mut Edits) {
    let tool_uses = |count: u64, more: usize| {
        let value = count.saturating_add(more as u64).to_string();
        Object::default().with_text("type", "tool_uses").with("value", value).json()
    };
    for edit in of_tool_uses(request).filter(|_| !ours.is_empty()) {
        let [keep, trigger] = edit.pick(["keep", "trigger"]);
        if let Some(count) =
            trigger.get("value").number().filter(|_| trigger.get("type").is("tool_uses"))
        {
            edits.replace(trigger, tool_uses(count, ours.len()));
        }
        let kept = keep.get("value").number().unwrap_or(DEFAULT_KEPT);
        let Some(oldest) = kept.checked_sub(1) else { continue };
        let mut theirs =
            request.replies().rev().flat_map(|(at, reply)| reply.calls().map(move |_| at));
        let oldest_kept = theirs.nth(oldest as usize);
        let newer = ours.iter().filter(|at| Some(**at) > oldest_kept).count();
        if newer > 0 {
            edits.set(edit, "keep", &tool_uses(kept, newer));
        }
    }
}
