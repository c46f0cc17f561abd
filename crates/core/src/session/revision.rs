//! One version of a plan. It is immutable, and is kept as JSON: a new field needs a default.

use std::sync::Arc;

use arc_swap::ArcSwapOption;
use serde::{Deserialize, Serialize};

use super::{Id, Standing};
use crate::plan::{AgentId, Changes, Concern, DroppedWork, Focus, Form, Listing, Plan, tokens};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Revision {
    pub id: Id,
    pub plan: Plan,
    pub author: Author,
    /// The person's name, or the agent's client, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// The number of the revision that this one brought back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restores: Option<u64>,
    #[serde(default)]
    pub changes: Changes,
    #[serde(default)]
    pub concerns: Vec<Concern>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dropped_work: Vec<DroppedWork>,
    /// A person's edit without one is taken up whole.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bulletin: Option<Bulletin>,
    /// Most turns recite what the last one did.
    #[serde(skip)]
    last_recitation: Arc<ArcSwapOption<LastRecitation>>,
}

/// Makes a revision a change that the session's other branches take up. Bulletins form a chain, newest first.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Bulletin {
    /// The bulletin before this one.
    pub previous: Option<Id>,
    /// The revision that was changed.
    pub base: Option<Id>,
    /// `None` for a person, and for a run's report of its checks.
    pub agent: Option<AgentId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Author {
    Model,
    /// Mirrored from the client's own todo tool.
    ClientTool,
    Person,
    /// Plantail itself, from what the model answered aside.
    Keeper,
    /// Taken from the session that this one was forked from.
    Copy,
    /// The plan of a retry, a rewind or a fork, with what others have changed since.
    Branch,
    /// A check of `plantail run`: that an item has one, that it has begun, or how it ended.
    Check,
}

#[derive(Debug)]
struct LastRecitation {
    budget: usize,
    focus: Focus,
    form: Form,
    recitation: Option<Listing>,
}

impl Revision {
    pub fn new(id: Id, before: &Plan, plan: Plan, author: Author, concerns: Vec<Concern>) -> Self {
        Self {
            id,
            changes: Changes::between(before, &plan),
            plan,
            author,
            by: None,
            restores: None,
            concerns,
            dropped_work: Vec::new(),
            bulletin: None,
            last_recitation: Arc::default(),
        }
    }

    /// A person's edit of the session that stands at `standing`. Its id is `now`, or later if the plan's is.
    pub fn of_person(
        now: Id,
        standing: Standing,
        before: &Plan,
        plan: Plan,
        by: Option<String>,
    ) -> Self {
        let Standing { revision: base, bulletin: previous } = standing;
        let bulletin = Some(Bulletin { previous, base, agent: None });
        Self {
            by,
            bulletin,
            ..Self::new(now.after(base), before, plan, Author::Person, Vec::new())
        }
    }

    pub fn plan_of(revision: Option<&Self>) -> &Plan {
        revision.map_or(Plan::NONE, |revision| &revision.plan)
    }

    /// The recitation, unless there is nothing to say.
    pub fn recitation(&self, budget: usize, mut focus: Focus, form: Form) -> Option<Listing> {
        focus.edited_by_person |= self.author == Author::Person;
        if let Some(last) = &*self.last_recitation.load()
            && (last.budget, &last.focus, last.form) == (budget, &focus, form)
        {
            return last.recitation.clone();
        }
        let mut recitation = self.plan.recitation(budget, &focus, form);
        recitation.iter_mut().for_each(|listing| listing.tokens = tokens::count(&listing.text));
        let last = LastRecitation { budget, focus, form, recitation: recitation.clone() };
        self.last_recitation.store(Some(Arc::new(last)));
        recitation
    }
}
