//! The checklist that `show_plan` adds to a reply, and its removal from the history that comes back.
//!
//! It is known by its form alone, so it is gone before anything else reads the request.

use bytes::Bytes;

use super::{Api, Block, Document, Edits, Kind, Request, json};

const OPENING: &str = "[plantail: plan]";
const CLOSING: &str = "[plantail: end]";
pub(super) const ITEM_ID_PREFIX: &str = "msg_plantail_";

pub fn frame(checklist: &str) -> String {
    format!("\n\n{OPENING}\n{}\n{CLOSING}\n\n", checklist.replace("[plantail:", "(plantail:"))
}

/// The request without the checklists in its replies, if it has any.
pub fn remove(api: Api, document: &Document) -> Option<Bytes> {
    let replies_are_items = api.facts().replies_are_items;
    let holds = |text: &str| memchr::memmem::find(document.bytes(), text.as_bytes()).is_some();
    if !(holds(OPENING) || (replies_are_items && holds(ITEM_ID_PREFIX))) {
        return None;
    }
    let request = Request::read(api, document).ok()?;
    let mut edits = Edits::default();
    let mut items = Vec::new();
    for (_, reply) in request.replies() {
        let rests: Vec<_> = reply.blocks.iter().map(|block| (block, rest_of(block))).collect();
        let is_spent = |rest: &Option<String>| rest.as_ref().is_some_and(|rest| rest.trim().is_empty());
        // An empty message would be refused.
        if !replies_are_items && rests.iter().all(|(_, rest)| is_spent(rest)) {
            continue;
        }
        let mut spent = Vec::new();
        for (block, rest) in rests {
            match rest {
                _ if is_spent(&rest) && !block.node.is_string() => spent.push(block.node.span()),
                Some(rest) => edits.replace(block.text, json::quote(&rest)),
                None => {}
            }
        }
        if replies_are_items {
            items.extend(spent);
        } else {
            edits.retain(reply.content, |part| !spent.contains(&part.span()));
        }
    }
    edits.retain(request.history, |item| {
        items.binary_search_by_key(&item.span().start, |span| span.start).is_err()
    });
    (!edits.is_empty()).then(|| edits.apply(document.bytes()))
}

/// What is left of a block that has checklists in it.
fn rest_of(block: &Block<'_>) -> Option<String> {
    if block.item_id.text().starts_with(ITEM_ID_PREFIX) {
        return Some(String::new());
    }
    let text = Some(block).filter(|block| block.kind == Kind::Text)?.text.text();
    let (mut kept, mut rest) = (None::<String>, &*text);
    while let Some((before, framed)) = rest.split_once(OPENING)
        && let Some((_, after)) = framed.split_once(CLOSING)
    {
        *kept.get_or_insert_default() += before.strip_suffix("\n\n").unwrap_or(before);
        rest = after.strip_prefix("\n\n").unwrap_or(after);
    }
    Some(kept? + rest)
}
