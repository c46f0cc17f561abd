//! What came of a model's write, and how the model is told.

use std::collections::HashSet;

use super::{
    Concern, Focus, Item, Listing, Plan, Write, prose::MAX_FINDINGS, quoting::quoted_list,
};

/// A write that passed every rule.
#[derive(Debug)]
pub struct Accepted {
    pub plan: Plan,
    pub concerns: Vec<Concern>,
    /// The plan as the write would have had it.
    pub(super) intended: Plan,
    /// Ids that the writer did not send, and so may not know.
    unknown_ids: HashSet<String>,
    kept: Vec<Kept>,
    pub(super) findings_left_out: usize,
}

/// An item that stays as it was, or stays away, though the write would have changed that.
#[derive(Debug)]
pub(super) struct Kept {
    pub why: Why,
    pub item: Item,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Why {
    Unseen,
    EditedByPerson,
    RemovedByPerson,
    PersonsItem,
    /// Another conversation's open item.
    Handed,
    /// Another's closed item, which a list need not repeat.
    OnRecord,
    Taken,
    Unattended,
    ChangedByAgent,
    RemovedByAgent,
    /// The write was granted, but for the part of its note that another's left no room for.
    NoteIsFull,
    /// Its tick is a claim.
    Claimed,
    HasCheck,
    FailedTooOften,
}

/// How the result speaks of the items that it names.
const REASONS: [(Why, &str); 12] = [
    (Why::Claimed, "Your tick is noted, and closes these once their check has passed"),
    (Why::HasCheck, "Kept, since their check has yet to pass"),
    (Why::FailedTooOften, "Kept blocked for a person, since their check has failed too often"),
    (Why::NoteIsFull, "No room is left for all of your note, so give it in `findings`"),
    (Why::EditedByPerson, "Kept as the user has just set them"),
    (Why::RemovedByPerson, "Kept out, since the user has just removed them"),
    (Why::PersonsItem, "Kept, since the user's items can only be completed or cancelled"),
    (Why::Taken, "Kept as taken by another agent, so work on something else"),
    (
        Why::Unattended,
        "Kept as taken by another agent, which was active minutes ago. To take over, start it again",
    ),
    (Why::Handed, "Kept, since items that you were handed can only be completed or cancelled"),
    (Why::ChangedByAgent, "Kept as another agent has set them"),
    (Why::RemovedByAgent, "Kept out, since another agent has removed them"),
];

impl Accepted {
    pub(super) fn new(
        plan: Plan,
        intended: Plan,
        write: &Write,
        known: &Plan,
        concerns: Vec<Concern>,
        kept: Vec<Kept>,
    ) -> Self {
        let mut familiar: HashSet<_> =
            write.drafts.iter().filter_map(|draft| draft.id.as_ref()).collect();
        if write.merge {
            familiar.extend(known.items.iter().map(|item| &item.id));
        }
        let expected = intended.items.iter().filter(|item| familiar.contains(&item.id));
        let expected: HashSet<_> = expected.map(|item| (&item.id, &item.content)).collect();
        let unexpected =
            plan.items.iter().filter(|item| !expected.contains(&(&item.id, &item.content)));
        let unknown_ids = unexpected.map(|item| item.id.clone()).collect();
        Self { plan, concerns, intended, unknown_ids, kept, findings_left_out: 0 }
    }

    /// The tool's result: the checklist, then what was kept and why, and what the guard noticed.
    /// With `all_ids`, every item shows its id.
    /// A `lookup` stands in the checklist's place.
    pub fn result(
        &self,
        budget: usize,
        all_ids: bool,
        mut focus: Focus,
        lookup: Option<Listing>,
    ) -> Listing {
        // Until the model has seen how these stand, it cannot change them.
        focus.first.extend(self.kept_for(Why::ChangedByAgent).map(|item| item.id.clone()));
        let shows_id = |item: &Item| all_ids || self.unknown_ids.contains(&item.id);
        let mut listing = lookup.unwrap_or_else(|| self.plan.checklist(budget, &focus, &shows_id));
        listing.named.extend(self.kept_for(Why::RemovedByAgent).map(|item| item.content.clone()));

        let (open, closed): (Vec<_>, Vec<_>) =
            self.kept_for(Why::Unseen).partition(|item| item.status.is_open());
        if !open.is_empty() {
            listing.text += &format!(
                "\nKept {} open item(s) that the last listing had no room for and this call omitted.",
                open.len()
            );
        }
        if !closed.is_empty() {
            listing.text +=
                &format!("\nKept {} closed item(s) that you had not been shown.", closed.len());
        }
        for (why, reason) in REASONS {
            let texts: Vec<_> = self.kept_for(why).map(|item| item.content.as_str()).collect();
            if !texts.is_empty() {
                listing.text += &format!("\n{reason}: {}.", quoted_list(&texts));
            }
        }
        if self.findings_left_out > 0 {
            listing.text += &format!(
                "\nNot kept: {} finding(s), since the plan has all {MAX_FINDINGS} that it can. Tell the user.",
                self.findings_left_out
            );
        }
        for concern in &self.concerns {
            listing.text += &format!("\nNote: {concern}.");
        }
        listing
    }

    /// Whether the plan's item with this id is not as the write would have had it.
    pub(super) fn has_refused(&self, id: &str) -> bool {
        self.kept.iter().any(|kept| kept.item.id == id && kept.why != Why::NoteIsFull)
    }

    pub(super) fn kept_for(&self, why: Why) -> impl Iterator<Item = &Item> {
        self.kept.iter().filter(move |kept| kept.why == why).map(|kept| &kept.item)
    }
}
