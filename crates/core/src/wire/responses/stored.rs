//! Takes our additions out of what the upstream has stored, when the client reads it back.

use std::collections::HashSet;

use bytes::Bytes;

use super::{USAGE, item, output};
use crate::{
    plan::before_recitation,
    wire::{
        Document, Edits, HiddenRound, Json, Setup, json, text::BLANK_LINE, usage::EarlierUsage,
    },
};

/// What we added to the response that is being read.
#[derive(Default)]
pub struct Additions {
    /// The ids that the client knows the response and its predecessor by.
    pub response_id: Option<String>,
    pub setup: Setup,
    /// The turn's hidden rounds. To the upstream they are input; the client got them as output.
    pub rounds: Vec<HiddenRound>,
    /// The responses of its other rounds, whose usage the client was told together with the last one's.
    pub other_responses: Vec<Document>,
    /// Our calls, whose results may be on another page than they are.
    pub call_ids: HashSet<String>,
    pub reminders: HashSet<String>,
}

impl Additions {
    /// `document` is a response, a page of its input items, or a compacted history.
    pub fn remove_from(&self, document: &Document) -> Bytes {
        let mut lifting = Edits::default();
        output::lift_from_items(
            document.root().get("output").or(document.root().get("data")),
            &self.setup,
            &mut lifting,
        );
        let lifted = (!lifting.is_empty())
            .then(|| Document::parse(lifting.apply(document.bytes())).ok())
            .flatten();
        let document = lifted.as_ref().unwrap_or(document);

        let (root, mut edits) = (document.root(), Edits::default());
        EarlierUsage::of(&self.other_responses, &USAGE).add_to(root.get("usage"), &mut edits);
        output::restore_echo(root, &self.setup, &mut edits);
        if let Some(id) = &self.response_id {
            edits.replace(root.get("id"), json::quote(id));
        }
        match root.get("output") {
            output if output.is_array() && self.response_id.is_some() => {
                self.rejoin(output, &mut edits)
            }
            output => self.clean(output.or(root.get("data")), &mut edits),
        }
        edits.apply(document.bytes())
    }

    /// Makes the last round's `output` that of the whole turn again.
    fn rejoin(&self, output: Json<'_>, edits: &mut Edits) {
        // A turn that met the round limit ends in a hidden round.
        let is_last = |round: &HiddenRound| {
            round
                .relayed_parts()
                .any(|(id, _)| output.items().any(|item| item.get("id").text() == id))
        };
        let earlier: Vec<_> = (self.rounds.iter().filter(|round| !is_last(round)))
            .filter_map(|round| {
                Document::parse(json::array(round.relayed_parts().map(|(_, raw)| raw))).ok()
            })
            .collect();
        if !earlier.is_empty() || output.items().any(|item| self.is_our_call(item)) {
            edits.replace(
                output,
                output::joined(earlier.iter().map(Document::root).chain([output]), &self.setup),
            );
        }
    }

    fn clean(&self, items: Json<'_>, edits: &mut Edits) {
        let our_calls = items.items().filter(|item| self.is_our_call(*item));
        let listed: HashSet<_> = our_calls.map(|call| call.get("call_id").text()).collect();
        let relayed: HashSet<_> =
            self.rounds.iter().flat_map(HiddenRound::relayed_parts).map(|(id, _)| id).collect();
        let is_ours = |item: Json<'_>| {
            let (id, call_id) = (item.get("id").text(), item.get("call_id").text());
            self.is_our_call(item)
                || (!call_id.is_empty()
                    && (listed.contains(&call_id) || self.call_ids.contains(&*call_id)))
                || (!id.is_empty() && relayed.contains(&*id))
                || self.is_our_message(item)
        };
        edits.retain(items, |item| !is_ours(item));
        for item in
            items.items().filter(|item| !is_ours(*item) && !item.get("role").is("assistant"))
        {
            if self.setup.added_tool {
                let tools = item.get("tools").get("replace").or(item.get("tools"));
                edits.retain(tools, |tool| !tool.get("name").is(self.setup.tool_name()));
            }
            let content = item.get("content").or(item.get("output"));
            edits.retain(content, |part| before_recitation(&part.get("text").text()) != Some(""));
            for text in crate::wire::texts(content) {
                if let Some(theirs) =
                    before_recitation(&text.text()).and_then(|text| text.strip_suffix(BLANK_LINE))
                {
                    edits.replace(text, json::quote(theirs));
                }
            }
        }
    }

    fn is_our_call(&self, item: Json<'_>) -> bool {
        item::is_ours(item, &self.setup)
    }

    fn is_our_message(&self, item: Json<'_>) -> bool {
        let text = item::text_of(item).text();
        item.get("role").is("user")
            && item.get("content").items().count() <= 1
            && (before_recitation(&text) == Some("") || self.reminders.contains(&*text))
    }
}
