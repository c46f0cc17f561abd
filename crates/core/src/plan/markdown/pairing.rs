//! Which of a document's tasks each item of a plan is.

use std::{
    borrow::Cow,
    collections::{BTreeSet, HashMap, HashSet},
};

use super::PlanDocument;
use crate::plan::Plan;
use crate::text::cut;

/// A plan's texts are cut to one limit, or to a few if that has been changed.
const MAX_LIMITS: usize = 4;

/// The texts of a plan that may have been cut short, so that the document's whole ones can be known in them.
pub struct Shortenings<'p> {
    texts: HashSet<&'p str>,
    limits: BTreeSet<usize>,
}

impl<'p> Shortenings<'p> {
    pub fn of(plan: &'p Plan) -> Self {
        let items = plan.items.iter().flat_map(|item| item.section.iter().chain([&item.content]));
        let texts = items.chain(&plan.prose.findings).map(String::as_str);
        let texts: HashSet<_> = texts.filter(|text| text.ends_with('…')).collect();
        Self { limits: texts.iter().map(|text| text.chars().count()).collect(), texts }
    }

    /// `text` as the plan would have it.
    pub fn apply<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let mut cuts = self.limits.iter().rev().take(MAX_LIMITS).map(|limit| cut(text, *limit));
        cuts.find(|cut| self.texts.contains(cut.as_str())).map_or(text.into(), Cow::Owned)
    }
}

/// What tells one item from another: its id, section, parent's text and text.
type Traits<'t> = [&'t str; 4];

/// The traits that must agree, from the surest evidence to the weakest.
const LIKENESSES: [[bool; 4]; 5] = [
    [true, false, false, true],
    [false, true, true, true],
    [true, false, false, false],
    [false, true, false, true],
    [false, false, false, true],
];

/// For each item of `plan`, the index of its task.
pub fn places(document: &PlanDocument, plan: &Plan, cuts: &Shortenings<'_>) -> Vec<Option<usize>> {
    let tasks = &document.tasks;
    let texts: Vec<_> = tasks.iter().map(|task| cuts.apply(&task.content)).collect();
    let titles: Vec<_> =
        document.headings.iter().map(|heading| cuts.apply(&heading.title)).collect();
    let of_task = |at: usize| -> Traits<'_> {
        let task = &tasks[at];
        let parent = task.parent.map_or("", |parent| &texts[parent]);
        [task.id.as_deref().unwrap_or_default(), &titles[task.heading], parent, &texts[at]]
    };
    let by_id: HashMap<_, _> =
        plan.items.iter().map(|item| (&item.id, item.content.as_str())).collect();
    let of_item = |at: usize| -> Traits<'_> {
        let item = &plan.items[at];
        let parent = item.parent.as_ref().and_then(|id| by_id.get(id).copied());
        [
            &item.id,
            item.section.as_deref().unwrap_or_default(),
            parent.unwrap_or_default(),
            &item.content,
        ]
    };

    let mut places = vec![None; plan.items.len()];
    let mut is_free = vec![true; tasks.len()];
    for likeness in LIKENESSES {
        let mut free: HashMap<_, Vec<usize>> = HashMap::new();
        for at in (0..tasks.len()).rev().filter(|at| is_free[*at]) {
            free.entry(only(likeness, of_task(at))).or_default().push(at);
        }
        for (at, place) in places.iter_mut().enumerate().filter(|(_, place)| place.is_none()) {
            *place = free.get_mut(&only(likeness, of_item(at))).and_then(Vec::pop);
            place.iter().for_each(|task| is_free[*task] = false);
        }
    }
    places
}

fn only(likeness: [bool; 4], traits: Traits<'_>) -> Traits<'_> {
    std::array::from_fn(|at| if likeness[at] { traits[at] } else { "" })
}

/// As many of these numbers as can be kept without one that is lower than the one before.
pub fn in_order(numbers: &[usize]) -> HashSet<usize> {
    let mut ends: Vec<usize> = Vec::new();
    let mut before = Vec::new();
    for (at, number) in numbers.iter().enumerate() {
        let length = ends.partition_point(|end| numbers[*end] < *number);
        before.push(length.checked_sub(1).map(|shorter| ends[shorter]));
        match ends.get_mut(length) {
            Some(end) => *end = at,
            None => ends.push(at),
        }
    }
    std::iter::successors(ends.last().copied(), |at| before[*at]).map(|at| numbers[at]).collect()
}
