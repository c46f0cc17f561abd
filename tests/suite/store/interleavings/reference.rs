//! What a shared plan should be, worked out item by item. Every item has a text of its own.

use std::collections::{BTreeMap, BTreeSet};

/// Each item's status, by its text.
pub type Items = BTreeMap<String, &'static str>;

const PERSON: usize = 0;

#[derive(Default)]
pub struct Reference {
    pub plan: Items,
    /// Who added each item, unless a person has changed it since.
    owners: BTreeMap<String, usize>,
    /// Every change of the plan: its author, the item, and its status unless it was removed.
    log: Vec<(usize, String, Option<&'static str>)>,
    agents: usize,
}

/// The plan as one turn left it.
#[derive(Clone)]
pub struct Branch {
    agent: usize,
    plan: Items,
    log_length: usize,
}

impl Reference {
    /// The branch of a conversation that has just arrived.
    pub fn newcomer(&mut self) -> Branch {
        self.agents += 1;
        self.branch_of(self.agents)
    }

    /// A branch has its own plan, with what others have changed since.
    pub fn view(&self, branch: &Branch) -> Items {
        let mut view = branch.plan.clone();
        for (_, text, status) in
            self.log[branch.log_length..].iter().filter(|entry| entry.0 != branch.agent)
        {
            set(&mut view, text, *status);
        }
        view
    }

    pub fn edit(&mut self, plan: Items) {
        self.owners.extend(differing(&self.plan, &plan).into_iter().map(|text| (text, PERSON)));
        self.become_plan(PERSON, plan);
    }

    /// A turn ends, in which a model that had been shown `shown` asked for `wanted`.
    pub fn finish(&mut self, branch: &Branch, shown: &Items, wanted: &Items) -> Branch {
        let mut plan = self.view(branch);
        self.become_plan(branch.agent, plan.clone());
        for text in differing(shown, wanted) {
            let is_untouched = plan.get(&text) == shown.get(&text);
            let is_protected =
                *self.owners.entry(text.clone()).or_insert(branch.agent) != branch.agent;
            if is_untouched && (wanted.contains_key(&text) || !is_protected) {
                set(&mut plan, &text, wanted.get(&text).copied());
            }
        }
        self.become_plan(branch.agent, plan);
        self.branch_of(branch.agent)
    }

    fn become_plan(&mut self, author: usize, plan: Items) {
        for text in differing(&self.plan, &plan) {
            self.log.push((author, text.clone(), plan.get(&text).copied()));
        }
        self.plan = plan;
    }

    fn branch_of(&self, agent: usize) -> Branch {
        Branch { agent, plan: self.plan.clone(), log_length: self.log.len() }
    }
}

pub fn differing(one: &Items, other: &Items) -> BTreeSet<String> {
    one.keys()
        .chain(other.keys())
        .filter(|text| one.get(*text) != other.get(*text))
        .cloned()
        .collect()
}

fn set(items: &mut Items, text: &str, status: Option<&'static str>) {
    match status {
        Some(status) => items.insert(text.to_owned(), status),
        None => items.remove(text),
    };
}
