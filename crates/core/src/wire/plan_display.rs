//! The checklist that `show_plan` adds to a reply, and its removal from the history that comes back.
//!
//! It is known by its form, so it is gone before anything else reads the request.

use std::collections::HashSet;

use bytes::Bytes;

use super::{Api, Block, Document, Edits, Kind, Request, json, text::BLANK_LINE};
use crate::plan::is_checklist;

const MARKER: &str = "[plantail:";
const OPENING: &str = "[plantail: plan]";
const CLOSING: &str = "[plantail: end]";
pub(super) const ITEM_ID_PREFIX: &str = "msg_plantail_";

pub fn frame(checklist: &str) -> String {
    format!("\n\n{OPENING}\n{}\n{CLOSING}\n\n", checklist.replace(MARKER, "(plantail:"))
}

/// The request without the checklists in its replies, if it has any. Unless `is_shown`, we write none, so any text
/// that looks like one is the model's.
pub fn remove(api: Api, document: &Document, is_shown: bool) -> Option<Bytes> {
    let replies_are_items = api.facts().replies_are_items;
    let holds = |text: &str| memchr::memmem::find(document.bytes(), text.as_bytes()).is_some();
    if !((is_shown && holds(OPENING)) || (replies_are_items && holds(ITEM_ID_PREFIX))) {
        return None;
    }
    let request = Request::read(api, document).ok()?;
    let mut edits = Edits::default();
    let mut spent = HashSet::new();
    for (_, reply) in request.replies() {
        let rests: Vec<_> =
            reply.blocks.iter().map(|block| (block, rest_of(block, is_shown))).collect();
        let is_spent =
            |rest: &Option<String>| rest.as_ref().is_some_and(|rest| rest.trim().is_empty());
        // An empty message would be refused.
        if !replies_are_items && rests.iter().all(|(_, rest)| is_spent(rest)) {
            continue;
        }
        for (block, rest) in rests {
            match rest {
                _ if is_spent(&rest) && !block.node.is_string() => {
                    _ = spent.insert(block.node.span().start)
                }
                Some(rest) => edits.replace(block.text, json::quote(&rest)),
                None => {}
            }
        }
    }
    request.remove(&spent, &mut edits);
    (!edits.is_empty()).then(|| edits.apply(document.bytes()))
}

/// What is left of a block that has checklists in it.
fn rest_of(block: &Block<'_>, is_shown: bool) -> Option<String> {
    if block.item_id.text().starts_with(ITEM_ID_PREFIX) {
        return Some(String::new());
    }
    if !is_shown || block.kind != Kind::Text {
        return None;
    }
    let text = block.text.text();
    let mut kept = String::new();
    let mut copied = 0;
    for (at, _) in text.match_indices(OPENING) {
        let Some(end) = frame_end(&text, at).filter(|_| at >= copied) else { continue };
        let before = &text[copied..at];
        kept += before.strip_suffix(BLANK_LINE).unwrap_or(before);
        copied = end + if text[end..].starts_with(BLANK_LINE) { BLANK_LINE.len() } else { 0 };
    }
    (copied > 0).then(|| kept + &text[copied..])
}

/// Where the frame that opens at `at` ends, if it is exactly as we write one. Clients trim the ends of a reply.
fn frame_end(text: &str, at: usize) -> Option<usize> {
    let is_set_off = at == 0 || text[..at].ends_with(BLANK_LINE);
    // A checklist holds no marker, so the next one has to be its end.
    let inside = text[at + OPENING.len()..].strip_prefix('\n')?;
    let (checklist, _) = inside.split_once(MARKER)?;
    let after = inside[checklist.len()..].strip_prefix(CLOSING)?;
    (is_set_off && is_checklist(checklist.strip_suffix('\n')?)).then_some(text.len() - after.len())
}
