//! Takes our additions out of what the upstream has stored, when the client reads it back.

use std::collections::HashSet;

use bytes::Bytes;

use super::output;
use crate::wire::{Document, Edits, Json, Kind, Setup, json};

/// What we added to the response that is being read.
#[derive(Default)]
pub struct Additions {
    /// The ids that the client knows the response and its predecessor by.
    pub response_id: Option<String>,
    pub setup: Setup,
    /// Our calls, whose results may be on another page than they are.
    pub call_ids: HashSet<String>,
    pub recitations: HashSet<String>,
}

impl Additions {
    /// `document` is a response, a page of its input items, or a compacted history.
    pub fn remove_from(&self, document: &Document) -> Bytes {
        let (root, mut edits) = (document.root(), Edits::default());
        output::restore_echo(root, &self.setup, &mut edits);
        if let Some(id) = &self.response_id {
            edits.replace(root.get("id"), json::quote(id));
        }
        let items = root.get("output").or(root.get("data"));
        let is_our_call = |item: &Json<'_>| output::kind_of(*item, &self.setup) == Kind::OurCall;
        let listed: HashSet<_> =
            items.items().filter(is_our_call).map(|call| call.get("call_id").text()).collect();
        let is_ours = |item: Json<'_>| {
            let call_id = item.get("call_id").text();
            is_our_call(&item)
                || (!call_id.is_empty() && (listed.contains(&call_id) || self.call_ids.contains(&*call_id)))
                || (texts(item).count() == 1
                    && texts(item).all(|text| self.recitations.contains(&*text.text())))
        };
        edits.retain(items, |item| !is_ours(item));
        for text in items.items().filter(|item| !is_ours(*item)).flat_map(texts) {
            let whole = text.text();
            if let Some(at) =
                whole.rfind("<plan-status>").filter(|at| self.recitations.contains(&whole[*at..]))
            {
                edits.replace(text, json::quote(whole[..at].strip_suffix("\n\n").unwrap_or(&whole[..at])));
            }
        }
        edits.apply(document.bytes())
    }
}

fn texts(item: Json<'_>) -> impl Iterator<Item = Json<'_>> {
    crate::wire::texts(item.get("content").or(item.get("output")))
}
