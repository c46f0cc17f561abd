//! Lines up two plans that came from one, so that the changes of both can be kept.

use std::collections::{HashMap, HashSet};

use super::{
    Check, Item, Plan, Provenance, Status,
    nesting::nested,
    pairing::{Ids, old_places},
    write::FreshIds,
};

/// One item as each plan has it.
#[derive(Clone, Copy, Default)]
pub(super) struct ItemVersions<'p> {
    pub base: Option<&'p Item>,
    pub ours: Option<&'p Item>,
    pub theirs: Option<&'p Item>,
}

impl<'p> ItemVersions<'p> {
    /// Whether `item` differs from the base. An item that both sides added began as pending, with no note.
    pub fn is_changed(&self, item: &Item) -> bool {
        match self.base {
            Some(base) => !base.reads_as(item),
            None => item.status != Status::Pending || item.note.is_some(),
        }
    }

    /// Theirs if they added, changed or removed the item, and otherwise ours.
    pub fn preferring_theirs(&self) -> Option<&'p Item> {
        match (self.base, self.ours, self.theirs) {
            (None, ours, None) => ours,
            (Some(_), _, None) => None,
            (None, None, theirs) => theirs,
            (_, ours, Some(theirs)) => {
                let is_theirs =
                    self.is_changed(theirs) || ours.is_some_and(|ours| ours.reads_as(theirs));
                if is_theirs { Some(theirs) } else { ours }
            }
        }
    }

    /// The same, but our status stays if they left that alone. So a note does not confirm a tick that was denied.
    fn followed(&self) -> Option<Item> {
        let item = self.preferring_theirs()?.clone();
        let keeps_status =
            self.base.zip(self.theirs).is_some_and(|(base, theirs)| base.status == theirs.status);
        let Some(ours) = self.ours.filter(|ours| keeps_status && ours.status != item.status) else {
            return Some(Item { check: self.check_with(item.status), ..item });
        };
        let Provenance { started_by, cancelled_by, is_blocked_by_another, .. } = ours.provenance;
        let provenance =
            Provenance { started_by, cancelled_by, is_blocked_by_another, ..item.provenance };
        Some(Item { status: ours.status, check: self.check_with(ours.status), provenance, ..item })
    }

    /// The check of a side that has `status`: theirs if they have changed it, and otherwise ours.
    fn check_with(&self, status: Status) -> Option<Box<Check>> {
        let is_left_alone =
            self.base.zip(self.theirs).is_some_and(|(base, theirs)| base.check == theirs.check);
        let sides = if is_left_alone { [self.ours, self.theirs] } else { [self.theirs, self.ours] };
        sides.into_iter().flatten().find(|side| side.status == status)?.check.clone()
    }

    /// The id that only our side has given the item.
    fn our_new_id(&self) -> Option<&'p String> {
        let ours = &self.ours?.id;
        let Some(theirs) = self.theirs else { return Some(ours) };
        let base = &self.base?.id;
        (theirs.id == *base && ours != base).then_some(ours)
    }
}

impl Plan {
    /// This plan after the change from `before` to `after`, which wins where both have changed an item.
    ///
    /// Example: this plan is `☑ A, B`, and the change is from `A, B` to `A, C`. That gives `☑ A, C`.
    pub fn following(&self, before: &Self, after: &Self) -> Self {
        if self == before {
            return after.clone();
        }
        let rows = line_up(before, self, after, Ids::MayBeReused, &|_| true);
        let chosen = rows.into_iter().filter_map(|row| Some((row, row.followed()?)));
        Self {
            items: assemble(chosen.collect()),
            prose: self.prose.following(&before.prose, &after.prose),
        }
    }
}

/// A row for each item that `ours` or `theirs` has. The order is theirs, unless only we have reordered, and
/// have moved nothing past an item of theirs that is not `ours_to_move`.
pub(super) fn line_up<'p>(
    base: &'p Plan,
    ours: &'p Plan,
    theirs: &'p Plan,
    our_ids: Ids,
    ours_to_move: &dyn Fn(&Item) -> bool,
) -> Vec<ItemVersions<'p>> {
    let mut rows: Vec<_> = base
        .items
        .iter()
        .map(|item| ItemVersions { base: Some(item), ..ItemVersions::default() })
        .collect();
    let mut their_order = Vec::new();
    for (item, place) in theirs.items.iter().zip(old_places(base, theirs, Ids::MayBeReused)) {
        let at = place.unwrap_or_else(|| add_row(&mut rows));
        rows[at].theirs = Some(item);
        their_order.push(at);
    }
    let mut our_order = Vec::new();
    let mut their_new_rows: HashMap<&String, Vec<usize>> = HashMap::new();
    for (at, item) in
        their_order.iter().zip(&theirs.items).filter(|(at, _)| **at >= base.items.len())
    {
        their_new_rows.entry(&item.content).or_default().push(*at);
    }
    let our_items: HashSet<_> = ours.items.iter().map(|item| (&item.id, &item.content)).collect();
    for (item, place) in ours.items.iter().zip(old_places(base, ours, our_ids)) {
        let is_twin = |at: &usize| {
            let is_another = |theirs: &Item| {
                theirs.id != item.id && our_items.contains(&(&theirs.id, &theirs.content))
            };
            rows[*at].ours.is_none() && !rows[*at].theirs.is_some_and(is_another)
        };
        let place =
            place.or_else(|| their_new_rows.get(&item.content)?.iter().copied().find(is_twin));
        let at = place.unwrap_or_else(|| add_row(&mut rows));
        rows[at].ours = Some(item);
        our_order.push(at);
    }

    let is_reordered =
        |order: &[usize]| !order.iter().filter(|at| **at < base.items.len()).is_sorted();
    let is_fixed = |at: usize| rows[at].theirs.is_some_and(|item| !ours_to_move(item));
    let is_ours = is_reordered(&our_order) && !is_reordered(&their_order);
    let order = if is_ours && keeps_in_place(&our_order, &their_order, is_fixed) {
        weave(our_order, &their_order, &rows)
    } else {
        weave(their_order, &our_order, &rows)
    };
    order.into_iter().map(|at| rows[at]).collect()
}

/// These items as a plan has them. An id that only our side gave yields to one of theirs, and an item that they have
/// keeps the section and the parent that it has there.
pub(super) fn assemble(chosen: Vec<(ItemVersions<'_>, Item)>) -> Vec<Item> {
    let chosen = parents_first(chosen);
    let their_id = |row: &ItemVersions<'_>| row.theirs.map(|theirs| theirs.id.clone());
    let settled = chosen.iter().filter(|(row, _)| row.our_new_id().is_none());
    let mut used: HashSet<_> = settled.filter_map(|(row, _)| their_id(row)).collect();
    let versions = chosen.iter().flat_map(|(row, _)| [row.base, row.ours, row.theirs]).flatten();
    let mut fresh = FreshIds::after(versions, []);

    let has_parents =
        chosen.iter().any(|(row, _)| row.theirs.or(row.ours).is_some_and(|it| it.parent.is_some()));
    let (mut from_ours, mut from_theirs) = (HashMap::new(), HashMap::new());
    let mut items: Vec<Item> = Vec::new();
    for (row, mut item) in chosen {
        let id = match row.our_new_id() {
            Some(ours) => {
                [ours.clone()].into_iter().chain(their_id(&row)).find(|id| used.insert(id.clone()))
            }
            None => their_id(&row),
        };
        item.id = id.unwrap_or_else(|| fresh.assign());
        if let Some(theirs) = row.theirs {
            item.section.clone_from(&theirs.section);
        } else if item.section.is_none() {
            item.section = items.last().and_then(|above| above.section.clone());
        }
        item.parent = match row.theirs {
            Some(theirs) => theirs.parent.as_ref().and_then(|id| from_theirs.get(id)).cloned(),
            None => item
                .parent
                .as_ref()
                .and_then(|id| from_ours.get(id).or(from_theirs.get(id)))
                .cloned(),
        };
        if has_parents {
            from_ours.extend(row.ours.map(|ours| (&ours.id, item.id.clone())));
            from_theirs.extend(row.theirs.map(|theirs| (&theirs.id, item.id.clone())));
        }
        items.push(item);
    }
    nested(items)
}

/// A new step whose parent our side has left out has no place yet, so it goes to the end of that parent's steps.
fn parents_first(mut chosen: Vec<(ItemVersions<'_>, Item)>) -> Vec<(ItemVersions<'_>, Item)> {
    let mut placed = HashSet::new();
    let waiting = chosen.extract_if(.., |(row, item)| {
        let waits =
            row.theirs.is_none() && item.parent.as_ref().is_some_and(|id| !placed.contains(id));
        placed.extend(row.ours.or(row.theirs).filter(|_| !waits).map(|it| &it.id));
        waits
    });
    let waiting: Vec<_> = waiting.collect();
    chosen.extend(waiting);
    chosen
}

/// Whether each fixed row that both orders have comes after the same of their rows in both.
fn keeps_in_place(order: &[usize], other: &[usize], is_fixed: impl Fn(usize) -> bool) -> bool {
    let shared: Vec<_> = other.iter().filter(|row| order.contains(row)).collect();
    let ranks =
        order.iter().filter_map(|row| Some((*row, shared.iter().position(|it| *it == row)?)));
    let mut highest = 0;
    ranks.enumerate().all(|(at, (row, rank))| {
        highest = highest.max(rank);
        !is_fixed(row) || (rank == at && highest == at)
    })
}

fn add_row(rows: &mut Vec<ItemVersions<'_>>) -> usize {
    rows.push(ItemVersions::default());
    rows.len() - 1
}

/// Puts into `order` what only `other` has: after what came before it there, and after what `order` added there.
fn weave(mut order: Vec<usize>, other: &[usize], rows: &[ItemVersions<'_>]) -> Vec<usize> {
    let is_added_by_one =
        |row: ItemVersions<'_>| row.base.is_none() && (row.ours.is_none() || row.theirs.is_none());
    let section =
        |at: usize| rows[at].theirs.or(rows[at].ours).and_then(|item| item.section.as_ref());
    let mut is_placed = vec![false; rows.len()];
    order.iter().for_each(|row| is_placed[*row] = true);
    let mut next = 0;
    for row in other {
        // Mostly the two agree, and the row is the next one.
        let ahead = || Some(next + order[next..].iter().position(|placed| placed == row)?);
        if is_placed[*row] {
            let Some(at) = ahead() else { continue };
            next = next.max(at + 1);
            continue;
        }
        // An item added at the end of a section stays above one added at the start of the next.
        let goes_on = next > 0 && section(order[next - 1]) == section(*row);
        let is_before = |at: &&usize| {
            is_added_by_one(rows[**at]) && (!goes_on || section(**at) == section(*row))
        };
        next += order[next..].iter().take_while(is_before).count();
        order.insert(next, *row);
        next += 1;
    }
    order
}
