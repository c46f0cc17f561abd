//! The recitation of a plan that the keeper keeps. Its model does not know our marks, so it is told in words.

use super::{
    CLOSING, CheckState, Focus, Item, Listing, OPENING, Plan, Status,
    checklist::most_that_fit,
    quoting::{excerpt, inert},
    tokens,
};

const DONE: &str = "Already done: ";
const NEXT: &str = "Next step: ";
const ALL_DONE: &str = "All steps are done.";
const NONE_LEFT: &str = "No step is left: some were cancelled.";

// A small model passes over a statement, and follows an order. docs/evaluation.md says how to compare wordings.
const DO_NEXT: &str = "Now do only the next step: ";
const STOP: &str = "Do not call any more tools. Answer in words.";

pub(super) const LINE_STARTS: [&str; 5] = [DONE, NEXT, ALL_DONE, NONE_LEFT, DO_NEXT];

/// Of the steps that are done, so many of the latest are named.
const MAX_DONE: usize = 8;

impl Plan {
    /// `None` where there is more to say than what is next: an edit, or that nothing is free to be done.
    pub(super) fn briefing(&self, budget: usize, focus: &Focus) -> Option<Listing> {
        let (free, held) = self.free_and_held(focus);
        if !focus.first.is_empty()
            || !focus.removed.is_empty()
            || (free.is_empty() && !held.is_empty())
        {
            return None;
        }
        let completed = self.items.iter().filter(|item| item.status == Status::Completed);
        let done: Vec<_> = completed.map(|item| excerpt(&item.content)).collect();
        let next =
            free.first().map_or_else(|| self.last_line(focus), |next| self.next_line(next, focus));
        let left_out = [free.get(1..).unwrap_or_default(), &held].concat();

        let block = |named: usize| {
            let head = format!("{}{}", focus.age.line(), focus.credit());
            format!("{OPENING}{head}{}{next}{CLOSING}", done_line(&done, named))
        };
        let fits = |named| tokens::fits(&block(named), budget);
        let named = most_that_fit(done.len().min(MAX_DONE), fits);
        fits(named).then(|| Listing::without(block(named), &left_out))
    }

    pub(super) fn short_briefing(&self, budget: usize, focus: &Focus) -> Option<Listing> {
        let (free, held) = self.free_and_held(focus);
        let (next, later) = free.split_first()?;
        Listing::short(&self.next_line(next, focus), &[later, &held].concat(), budget)
    }

    fn last_line(&self, focus: &Focus) -> String {
        let has_cancelled = self.items.iter().any(|item| item.status == Status::Cancelled);
        let ending = if has_cancelled { NONE_LEFT } else { ALL_DONE };
        if focus.is_sure { format!("{ending} {STOP}") } else { ending.to_owned() }
    }

    /// The open items that this agent may work on, and the rest. What has failed its check is mended first.
    fn free_and_held(&self, focus: &Focus) -> (Vec<&Item>, Vec<&Item>) {
        let is_free = |item: &&Item| {
            item.status != Status::Blocked
                && !focus.taken.contains(&item.id)
                && !(focus.is_checked && item.is_claimed())
        };
        let mut open = self.open_in_order(focus);
        open.sort_by_key(|item| {
            !(focus.is_checked && item.check_state() == Some(CheckState::Failed))
        });
        open.into_iter().partition(is_free)
    }

    /// It is an order only while the plan is up to date, and never one that could overrule what the user has just said.
    fn next_line(&self, next: &Item, focus: &Focus) -> String {
        let place = self.place_of(next).map(|place| format!(" (under {place})"));
        let step = with_note(next) + &place.unwrap_or_default();
        if focus.is_sure {
            format!("{DO_NEXT}{}.", step.trim_end_matches('.'))
        } else {
            format!("{NEXT}{step}")
        }
    }
}

/// Names the last `named` steps, and counts the others.
fn done_line(done: &[String], named: usize) -> String {
    if done.is_empty() {
        return String::new();
    }
    let (earlier, latest) = done.split_at(done.len() - named);
    let counted = (!earlier.is_empty()).then(|| format!("{} earlier", earlier.len()));
    let all: Vec<_> = counted.iter().chain(latest).map(String::as_str).collect();
    format!("{DONE}{}\n", all.join("; "))
}

fn with_note(item: &Item) -> String {
    match &item.note {
        Some(note) => inert(&format!("{} — {note}", item.content)),
        None => inert(&item.content),
    }
}
