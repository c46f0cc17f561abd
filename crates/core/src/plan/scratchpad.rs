//! A client's own todo list. It is that conversation's scratchpad: it feeds the plan, and does not replace it.
//!
//! Only what has changed in the list is written to the plan, so a list that is out of date undoes nothing.
//!
//! Example: the plan is `Schema, ⊘ Drop the table, Docs`, written by a person. A client lists `▶ Schema, Read the
//! models`, and later `☑ Schema, Drop the table`. The plan becomes `☑ Schema, ⊘ Drop the table, Docs`. The step that the
//! list added has gone with it, and the block is not the list's to lift.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::{
    Accepted, Draft, Item, Party, Plan, Rules, Status, Write, WriteError, Writer,
    pairing::{Ids, is_same_work, old_places},
    write::FreshIds,
};

/// What one call of a client's todo tool does to its list. A draft's id is the client's, and never the plan's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Jotting {
    /// The whole list.
    List(Vec<Draft>),
    /// Changes the entries that have these ids, and adds the rest.
    Merge(Vec<Draft>),
    /// A new entry, even if an old one had its id.
    Add(Draft),
    /// Changes the entry at this place.
    At(usize, Draft),
    /// Takes the entry with this id off the list.
    Delete(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Scratchpad {
    entries: Vec<Jot>,
}

/// An entry of the list. Every turn's record has it, so its texts are kept only as hashes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
struct Jot {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    text: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<u64>,
    /// The last that the list has said and the plan has taken.
    status: Status,
    /// The plan's id for it, unless someone has removed that item.
    item: Option<String>,
}

/// The plan as one call would have it.
struct Proposal<'p> {
    plan: &'p Plan,
    /// The plan as the model was last shown it.
    known: &'p Plan,
    items: Vec<Item>,
    entries: Vec<Jot>,
    /// The ids of the items that the call says something of, each with the status that its entry had.
    named: Vec<(String, Status)>,
    fresh_ids: FreshIds,
    party: Party,
}

impl Scratchpad {
    /// For a conversation that has not used its client's tool yet: that tool takes over what the conversation wrote.
    pub fn of_own_items(plan: &Plan, party: Party) -> Self {
        let own = plan
            .items
            .iter()
            .filter(|item| [party, Party::Model].contains(&item.provenance.added_by));
        let entry = |item: &Item| Jot {
            id: Some(item.id.clone()),
            text: hash(&item.content),
            note: None,
            status: item.status,
            item: Some(item.id.clone()),
        };
        Self { entries: own.map(entry).collect() }
    }

    /// The same list, once its plan has gone from `before` to `after`, where items may have other ids.
    pub fn following(&self, before: &Plan, after: &Plan) -> Self {
        let places = old_places(before, after, Ids::MayBeReused).into_iter().zip(&after.items);
        let new_ids: HashMap<_, _> =
            places.filter_map(|(place, item)| Some((&before.items[place?].id, &item.id))).collect();
        let follow = |entry: &Jot| Jot {
            item: entry.item.as_ref().and_then(|id| new_ids.get(id)).map(|id| (*id).clone()),
            ..entry.clone()
        };
        Self { entries: self.entries.iter().map(follow).collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Each item's id in the plan, with the one that the client has for it.
    pub fn clients_ids(&self) -> Vec<(String, String)> {
        self.entries.iter().filter_map(|entry| entry.item.clone().zip(entry.id.clone())).collect()
    }

    /// What `jotting` makes of `plan`, by the rule of every write, and of this list.
    pub fn apply(
        &self,
        jotting: &Jotting,
        plan: &Plan,
        writer: Writer<'_>,
        rules: &Rules,
    ) -> Result<(Accepted, Self), WriteError> {
        let known = writer.knowledge.of(plan);
        let mut proposal = Proposal {
            plan,
            known,
            items: plan.items.clone(),
            entries: self.entries.clone(),
            named: Vec::new(),
            fresh_ids: FreshIds::after(plan.items.iter().chain(&known.items), []),
            party: Party::of_model(writer.agent),
        };
        let left_out = proposal.take(jotting);
        proposal.make_room(rules.max_items);
        let steps = proposal.nest_new_items(writer.taken);

        let Proposal { items, entries, named, .. } = proposal;
        let parent_of = |item: &Item| {
            steps.as_ref().filter(|(_, ids)| ids.contains(&item.id)).map(|(id, _)| id.clone())
        };
        let write = Write::list(
            items.iter().map(|item| Draft { parent: parent_of(item), ..Draft::of(item) }).collect(),
        );
        let ids: Vec<_> = named.iter().map(|(id, _)| id.clone()).collect();
        let accepted = plan.apply(&write, Writer { named: Some(&ids), ..writer }, rules)?;

        let mut list = Self { entries };
        // What the plan has refused is still news when the list says it again.
        for (id, old_status) in named.iter().filter(|(id, _)| accepted.has_refused(id)) {
            let refused = list.entries.iter_mut().filter(|entry| entry.item.as_ref() == Some(id));
            refused.for_each(|entry| entry.status = *old_status);
        }
        let mut list = list.following(&Plan::of(items), &accepted.plan);
        let spared = Self { entries: left_out }.following(plan, &accepted.plan).entries;
        list.entries.extend(spared.into_iter().filter(|entry| entry.item.is_some()));
        list.entries.drain(..list.entries.len().saturating_sub(2 * rules.max_items));
        Ok((accepted, list))
    }
}

impl Proposal<'_> {
    /// Gives the entries whose items the call would remove.
    fn take(&mut self, jotting: &Jotting) -> Vec<Jot> {
        match jotting {
            Jotting::List(drafts) => return self.replace(drafts),
            Jotting::Merge(drafts) => {
                for draft in drafts {
                    let is_meant = |entry: &Jot| match &draft.id {
                        Some(_) => entry.id == draft.id,
                        None => draft.content.as_deref().map(hash) == Some(entry.text),
                    };
                    match self.entries.iter().position(is_meant) {
                        Some(at) => self.change(at, draft, true),
                        None => self.add(draft, self.entries.len()),
                    }
                }
            }
            Jotting::Add(draft) => {
                self.entries.retain(|entry| draft.id.is_none() || entry.id != draft.id);
                // A client that has lost its list makes it again.
                let is_made_again = |entry: &Jot| {
                    draft.content.as_deref().map(hash) == Some(entry.text) && entry.status.is_open()
                };
                match self
                    .entries
                    .iter()
                    .position(is_made_again)
                    .filter(|at| self.is_numbered_anew(*at, draft))
                {
                    Some(at) => self.entries[at].id.clone_from(&draft.id),
                    None => self.add(draft, self.entries.len()),
                }
            }
            Jotting::At(at, draft) if *at < self.entries.len() => self.change(*at, draft, true),
            Jotting::At(..) => {}
            Jotting::Delete(id) => {
                let Some(at) = self.entries.iter().position(|entry| entry.id.as_ref() == Some(id))
                else {
                    return Vec::new();
                };
                // To tidy away a task that is done does not take its tick.
                let is_open = self
                    .place_of(&self.entries[at])
                    .is_some_and(|place| self.items[place].status.is_open());
                if is_open && self.is_own(&self.entries[at]) {
                    self.change(
                        at,
                        &Draft { status: Some(Status::Cancelled), ..Draft::default() },
                        true,
                    );
                }
                self.entries.remove(at);
            }
        }
        Vec::new()
    }

    /// Whether `draft` has a lower number than the entry at `at`, which no later entry of the same list would.
    fn is_numbered_anew(&self, at: usize, draft: &Draft) -> bool {
        let number = |id: &Option<String>| id.as_ref()?.parse::<u64>().ok();
        number(&draft.id).zip(number(&self.entries[at].id)).is_some_and(|(new, old)| new < old)
    }

    fn replace(&mut self, drafts: &[Draft]) -> Vec<Jot> {
        let mut old: Vec<_> = std::mem::take(&mut self.entries).into_iter().map(Some).collect();
        let drafts: Vec<_> = drafts
            .iter()
            .filter_map(|draft| Some((draft, hash(draft.content.as_ref()?))))
            .collect();
        // A list that is sent again with nothing changed can only mean what it says.
        let insists = old
            .iter()
            .flatten()
            .map(|entry| (entry.text, Some(entry.status)))
            .eq(drafts.iter().map(|(draft, text)| (*text, draft.status)));
        // Of two entries with one text, the one that has not changed is known first.
        let mut matches = vec![None; drafts.len()];
        for needs_status in [true, false] {
            for (found, (draft, text)) in
                matches.iter_mut().zip(&drafts).filter(|(found, _)| found.is_none())
            {
                let is_it = |entry: &mut Jot| {
                    entry.text == *text && (!needs_status || draft.status == Some(entry.status))
                };
                *found = old.iter_mut().find_map(|entry| entry.take_if(is_it));
            }
        }
        let mut left_out: Vec<_> = old.into_iter().flatten().collect();
        left_out.retain(|entry| self.is_own(entry));
        self.items
            .retain(|item| !left_out.iter().any(|entry| entry.item.as_ref() == Some(&item.id)));
        self.entries = matches.iter().flatten().cloned().collect();
        self.order_as_listed();
        for (at, (found, (draft, _))) in matches.iter().zip(&drafts).enumerate() {
            match found {
                Some(_) => self.change(at, draft, insists && self.would_advance(at)),
                None => self.add(draft, at),
            }
        }
        left_out
    }

    /// Whether the entry at `at` is ahead of its item. A list that is merely repeated undoes no tick, cancellation or block.
    fn would_advance(&self, at: usize) -> bool {
        let entry = &self.entries[at];
        let status = self.place_of(entry).map(|place| self.items[place].status);
        entry.status != Status::Pending
            && matches!(status, Some(Status::Pending | Status::InProgress))
    }

    /// The listed items swap places among themselves.
    fn order_as_listed(&mut self) {
        let places: Vec<_> = self.entries.iter().filter_map(|entry| self.place_of(entry)).collect();
        let listed: Vec<_> = places.iter().map(|at| self.items[*at].clone()).collect();
        let mut slots = places;
        slots.sort_unstable();
        for (slot, item) in slots.into_iter().zip(listed) {
            self.items[slot] = item;
        }
    }

    /// Makes `draft` the entry at `at`. It stands for the item that has its text, or else for a new one.
    fn add(&mut self, draft: &Draft, at: usize) {
        let Some(text) = &draft.content else { return };
        let item =
            self.item_with_text(text, draft.status.unwrap_or_default()).unwrap_or_else(|| {
                let after = self.entries[..at]
                    .iter()
                    .rev()
                    .find_map(|entry| self.place_of(entry))
                    .map(|place| place + 1);
                let before = self.entries[at..].iter().find_map(|entry| self.place_of(entry));
                let item = Item::new(self.fresh_ids.assign(), text.clone(), Status::Pending, None);
                self.items.insert(after.or(before).unwrap_or(self.items.len()), item.clone());
                self.named.push((item.id.clone(), Status::Pending));
                item.id
            });
        self.entries.insert(at, Jot { text: hash(text), item: Some(item), ..Jot::default() });
        self.change(at, draft, false);
    }

    /// Work that is listed as open is never taken for work that is over, so "Run the tests" can come up again.
    fn item_with_text(&self, text: &str, status: Status) -> Option<String> {
        let was_open = |item: &Item| {
            self.known
                .open_items()
                .any(|known| known.id == item.id && known.content == item.content)
        };
        let text = hash(text);
        let with_note = |item: &Item| {
            item.note.as_ref().map(|note| hash(&format!("{} — {note}", item.content)))
        };
        let alike = self
            .items
            .iter()
            .filter(|item| hash(&item.content) == text || with_note(item) == Some(text));
        let free = alike
            .filter(|item| self.entries.iter().all(|entry| entry.item.as_ref() != Some(&item.id)));
        let fitting =
            free.filter(|item| item.status == status || item.status.is_open() || was_open(item));
        fitting
            .min_by_key(|item| (item.status != status, !item.status.is_open()))
            .map(|item| item.id.clone())
    }

    /// `is_pointed` says that the call is about this entry, so that it counts even if the entry stays as it was.
    fn change(&mut self, at: usize, draft: &Draft, is_pointed: bool) {
        let (old, place) = (self.entries[at].clone(), self.place_of(&self.entries[at]));
        // Other words for an item that the list was handed may be other work.
        let is_reworded = |text: &String| {
            hash(text) != old.text
                && place.is_some_and(|place| !is_same_work(&self.items[place].content, text))
        };
        if draft.content.as_ref().is_some_and(is_reworded) && self.is_handed(old.item.as_deref()) {
            self.entries.remove(at);
            return self.add(&Draft { id: draft.id.clone().or(old.id), ..draft.clone() }, at);
        }
        let entry = &mut self.entries[at];
        entry.id = draft.id.clone().or(old.id);
        entry.text = draft.content.as_deref().map_or(old.text, hash);
        entry.note = draft.note.as_deref().map(hash).or(old.note);
        entry.status = draft.status.unwrap_or(old.status);

        let Some(item) = place.map(|place| &mut self.items[place]) else { return };
        // Most of these tools have no word for blocked, and "pending" is the nearest.
        let only_waits = entry.status == Status::Pending
            && item.status == Status::Blocked
            && old.status != Status::Blocked;
        let status =
            draft.status.filter(|status| (is_pointed || *status != old.status) && !only_waits);
        let text = draft.content.as_ref().filter(|_| entry.text != old.text);
        let note = draft.note.as_ref().filter(|_| entry.note != old.note);
        if status.is_none() && text.is_none() && note.is_none() {
            return;
        }
        item.status = status.unwrap_or(item.status);
        item.content = text.unwrap_or(&item.content).clone();
        item.note = note.or(item.note.as_ref()).cloned();
        self.named.push((item.id.clone(), old.status));
    }

    /// The oldest closed items that the list does not have give way to its new ones.
    fn make_room(&mut self, limit: usize) {
        let mut excess = self.items.len().saturating_sub(limit);
        self.items.retain(|item| {
            let is_listed =
                || self.entries.iter().any(|entry| entry.item.as_ref() == Some(&item.id));
            let goes =
                excess > 0 && !item.status.is_open() && !item.provenance.by_person && !is_listed();
            excess -= usize::from(goes);
            !goes
        });
    }

    fn place_of(&self, entry: &Jot) -> Option<usize> {
        self.items.iter().position(|item| Some(&item.id) == entry.item.as_ref())
    }

    fn is_handed(&self, id: Option<&str>) -> bool {
        self.plan
            .items
            .iter()
            .any(|item| Some(&*item.id) == id && !item.provenance.is_own_of(self.party))
    }

    /// What the call adds while one handed item is in progress is that item's steps. Gives the id of that item and theirs.
    fn nest_new_items(&mut self, taken: &[String]) -> Option<(String, Vec<String>)> {
        let begun = self.items.iter().filter(|item| item.status == Status::InProgress);
        let begun: Vec<_> = begun
            .filter(|item| self.is_handed(Some(&item.id)) && !taken.contains(&item.id))
            .collect();
        let is_innermost =
            |item: &&&Item| begun.iter().all(|other| other.parent.as_ref() != Some(&item.id));
        let [parent] = begun.iter().filter(is_innermost).collect::<Vec<_>>()[..] else {
            return None;
        };
        let parent = parent.id.clone();

        let old: HashSet<_> = self.plan.items.iter().map(|item| &item.id).collect();
        let at = self.items.iter().position(|item| item.id == parent)?;
        let early: Vec<_> = self.items.extract_if(..at, |item| !old.contains(&item.id)).collect();
        let after = at + 1 - early.len();
        self.items.splice(after..after, early);
        Some((
            parent,
            self.items.iter().map(|item| item.id.clone()).filter(|id| !old.contains(id)).collect(),
        ))
    }

    fn is_own(&self, entry: &Jot) -> bool {
        let item = self.plan.items.iter().find(|item| Some(&item.id) == entry.item.as_ref());
        item.is_some_and(|item| item.provenance.is_own_of(self.party))
    }
}

/// The same for texts that differ only as a copy from a recitation may: in case, spacing, a full stop or an id.
/// It has 48 bits, which any reader of JSON keeps exact.
fn hash(text: &str) -> u64 {
    let text = text.split(" [id: ").next().unwrap_or_default().trim_end().trim_end_matches('.');
    let words: Vec<_> = text.split_whitespace().map(str::to_lowercase).collect();
    blake3::hash(words.join(" ").as_bytes()).as_bytes()[..6]
        .iter()
        .fold(0, |sum, byte| sum << 8 | u64::from(*byte))
}
