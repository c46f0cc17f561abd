//! Answers a model that asks to be shown a part of the plan.

use super::{
    Focus, Item, Knowledge, Listing, Plan, Section,
    checklist::most_that_fit,
    preface::{BRIEF, FINDING},
    quoting::inert,
    tokens,
};

/// The model has asked, so an answer may be longer than a recitation.
const ANSWER_TOKENS: usize = 4096;

impl Plan {
    /// `*` gives the open items that the last listing left out, and `brief` and `findings` give those. Any other
    /// text gives the items that have it as their id, in their text or in their section's title, after
    /// that section's text.
    pub fn look_up(&self, query: &str, knowledge: &Knowledge, focus: &Focus) -> Listing {
        let words = query.to_lowercase();
        let has_words = |text: &String| text.to_lowercase().contains(&words);
        let is_unseen = |item: &Item| item.status.is_open() && knowledge.has_not_seen(item);
        let has_unseen = self.items.iter().any(is_unseen);
        let is_wanted = |item: &&Item| match &*words {
            "*" => is_unseen(item) || !has_unseen,
            "brief" | "findings" => false,
            _ => item.id == query || has_words(&item.content) || item.section.iter().any(has_words),
        };
        let wanted: Vec<_> = self.items.iter().filter(is_wanted).collect();
        let mut listing = self.list_these(&wanted, ANSWER_TOKENS, focus);
        listing.unseen =
            self.open_items().filter(|item| is_unseen(item)).map(|item| item.id.clone()).collect();
        listing.unseen.retain(|id| !listing.listed.contains(id));

        let prose: String = match &*words {
            "brief" => format!("{BRIEF}{}\n", inert(&self.prose.brief)),
            "findings" => {
                self.prose.findings.iter().map(|it| format!("{FINDING}{}\n", inert(it))).collect()
            }
            "*" => return listing,
            _ => {
                let named = self
                    .prose
                    .sections
                    .iter()
                    .filter(|it| has_words(&it.title) && !it.text.is_empty());
                named.map(Section::line).collect()
            }
        };
        let start = |bytes| &prose[..prose.floor_char_boundary(bytes)];
        let bytes =
            most_that_fit(prose.len(), |bytes| tokens::fits(start(bytes), 2 * ANSWER_TOKENS));
        let ending = if bytes < prose.len() { "…\n" } else { "" };
        listing.text = format!("{}{ending}{}", start(bytes), listing.text);
        listing
    }
}
