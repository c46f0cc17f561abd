//! What one model has been shown of a plan, and what it has yet to be told.

use std::{collections::BTreeSet, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{
    Accepted, Focus, Item, Listing, Plan,
    accepted::Why,
    changes::moved,
    pairing::{Ids, Pairing},
};

/// The most removed items that are remembered for a model that has not been told of them.
const MAX_REMOVED: usize = 512;

/// The default is that of a model that knows the whole plan as it is.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Knowledge {
    /// Each item as the model last saw or wrote it, unless that is how the plan has them.
    #[serde(skip_serializing_if = "Option::is_none")]
    known: Option<Arc<Plan>>,
    /// The ids of the open items that the last listing left out.
    unseen: BTreeSet<String>,
    /// A person has edited the plan since the last listing.
    edit_untold: bool,
    /// The texts of the items that a person has changed, and removed, and that no listing has had since.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    edited: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    removed: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    moved: Vec<String>,
    /// The texts of the items that it has tried to start, and has been told that another agent had.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warned: Vec<String>,
    /// The same, until a listing has told it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    to_warn: Vec<String>,
}

/// What there is to tell of a person's edits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Untold {
    has_edit: bool,
    edited: Vec<String>,
    removed: Vec<String>,
}

impl Knowledge {
    /// A model that has been shown nothing. A finished plan is never recited, and a new list may replace what models wrote of it.
    pub fn of_newcomer(plan: &Plan) -> Self {
        Self { known: plan.open_items().next().map(|_| Arc::default()), ..Self::default() }
    }

    /// `plan` as the model knows it.
    pub(super) fn of<'p>(&'p self, plan: &'p Plan) -> &'p Plan {
        self.known.as_deref().unwrap_or(plan)
    }

    /// Whether there is something of a person's edit to tell.
    pub fn has_news(&self) -> bool {
        self.edit_untold || !self.edited.is_empty() || !self.removed.is_empty()
    }

    pub fn untold(&self) -> Untold {
        Untold {
            has_edit: self.edit_untold,
            edited: self.edited.clone(),
            removed: self.removed.clone(),
        }
    }

    /// The model has not heard this after all.
    pub fn retell(&mut self, untold: &Untold) {
        self.edit_untold |= untold.has_edit;
        for (texts, more) in
            [(&mut self.edited, &untold.edited), (&mut self.removed, &untold.removed)]
        {
            texts.retain(|text| !more.contains(text));
            texts.extend(more.iter().take(MAX_REMOVED).cloned());
        }
    }

    /// What the next listing of `plan` has to say.
    pub fn focus(&self, plan: &Plan) -> Focus {
        let edited = plan.items.iter().filter(|item| self.is_edited(item));
        let is_gone = |text: &&String| plan.items.iter().all(|item| item.content != **text);
        let expects_work = self.of(plan).open_items().next().is_some();
        let is_finished = plan.open_items().next().is_none();
        Focus {
            edited_by_person: self.has_news(),
            first: edited.map(|item| item.id.clone()).collect(),
            removed: self.removed.iter().filter(is_gone).cloned().collect(),
            moves: plan.moves_of(&self.moved),
            says_finished: is_finished && (expects_work || self.has_news()),
            ..Focus::default()
        }
    }

    /// Someone else has changed the plan.
    pub fn note_change(&mut self, before: &Plan) {
        self.known.get_or_insert_with(|| Arc::new(Plan::of(before.items.clone())));
    }

    /// That was a person. A first plan has no changes to put first.
    pub fn note_edit(&mut self, before: &Plan, after: &Plan) {
        self.edit_untold = true;
        if before.items.is_empty() {
            return;
        }
        let Pairing { pairs, dropped } = Pairing::new(before, after, Ids::MayBeReused);
        let is_edited = |(old, new): &(Option<&Item>, &Item)| {
            old.is_none_or(|old| !old.reads_as(new) || self.is_edited(old))
        };
        self.edited =
            pairs.into_iter().filter(is_edited).map(|(_, new)| new.content.clone()).collect();
        let mut moves: BTreeSet<&str> = self.moved.iter().map(String::as_str).collect();
        moves.extend(moved(before, after).into_iter().map(|at| after.items[at].content.as_str()));
        let texts = after.items.iter().map(|item| &item.content);
        self.moved = texts.filter(|text| moves.contains(text.as_str())).cloned().collect();
        self.removed.extend(dropped.into_iter().map(|item| item.content.clone()));
        self.removed.drain(..self.removed.len().saturating_sub(MAX_REMOVED));
    }

    /// A model knows what it wrote, whatever came of that.
    pub fn note_written(&mut self, accepted: &Accepted) {
        self.to_warn.extend(accepted.kept_for(Why::Unattended).map(|item| item.content.clone()));
        self.set_known(accepted.intended.clone(), &accepted.plan);
    }

    /// The model is given `listing` of `plan`.
    pub fn note_listed(&mut self, plan: &Plan, listing: &Listing) {
        let is_unlisted = |text: &String| {
            plan.items.iter().any(|item| item.content == *text && !listing.has(item))
        };
        self.edited.retain(is_unlisted);
        self.removed.retain(|text| listing.unnamed.contains(text));
        self.edit_untold = false;
        self.moved.clear();
        self.warned.append(&mut self.to_warn);
        self.warned.retain(|text| plan.open_items().any(|item| item.content == *text));
        self.unseen.clone_from(&listing.unseen);

        let Some(known) = self.known.take() else { return };
        if listing.is_whole || plan.open_items().next().is_none() {
            return;
        }
        let Pairing { pairs, dropped } = Pairing::new(&known, plan, Ids::MayBeReused);
        let hidden = pairs.iter().filter(|(_, now)| listing.unseen.contains(&now.id));
        self.unseen = hidden.filter_map(|(old, _)| Some((*old)?.id.clone())).collect();
        let present =
            pairs.iter().filter_map(|(old, now)| if listing.has(now) { Some(*now) } else { *old });
        let gone = dropped.into_iter().filter(|item| !listing.named.contains(&item.content));
        let items = present.chain(gone.take(MAX_REMOVED)).cloned().collect();
        self.set_known(Plan::of(items), plan);
    }

    /// Whether the last listing had no room for this item of the known plan.
    pub(super) fn is_unseen(&self, known: &Item) -> bool {
        self.unseen.contains(&known.id)
    }

    /// The same for an item of the plan as it is, which the model may never have heard of.
    pub(super) fn has_not_seen(&self, item: &Item) -> bool {
        self.is_unseen(item)
            || self
                .known
                .as_ref()
                .is_some_and(|known| known.items.iter().all(|it| it.id != item.id))
    }

    /// Whether this item is as it is because of a person's edit that the model has not seen.
    pub(super) fn is_edited(&self, item: &Item) -> bool {
        self.edited.contains(&item.content)
    }

    pub(super) fn was_warned_of(&self, item: &Item) -> bool {
        self.warned.contains(&item.content)
    }

    pub(super) fn was_removed_by_person(&self, item: &Item) -> bool {
        self.removed.contains(&item.content)
    }

    fn set_known(&mut self, known: Plan, plan: &Plan) {
        let is_same = |(known, item): (&Item, &Item)| known.id == item.id && known.reads_as(item);
        let is_current = known.items.len() == plan.items.len()
            && known.items.iter().zip(&plan.items).all(is_same);
        self.known = (!is_current).then(|| Arc::new(known));
    }
}
