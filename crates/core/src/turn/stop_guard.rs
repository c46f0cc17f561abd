//! The stop guard: reminds a model that ends its turn with items open.

use super::{Input, WorkingPlan};
use crate::wire::{Finish, Kind, Reply};

const MAX_REMINDERS: u32 = 2;
const REMINDER: &str = "The plan still has open items. Go on with them, or record why not: \
    set an item to blocked or cancelled, with a note.";

/// Whether the turn should not end with `reply`. A check that has just failed is reason enough.
pub(super) fn objects_to(reply: &Reply, input: &Input<'_>, plan: &WorkingPlan) -> bool {
    let is_wanted =
        || plan.has_untold_failure() || (input.options.stop_guard && is_worth_it(input, plan));
    !input.is_side() && can_go_on(input, plan) && is_wanted() && stops(reply)
}

pub(super) fn reminder(recitation: &str) -> String {
    format!("{REMINDER}\n\n{recitation}")
}

/// Whether the model chose to stop, and wants nothing of the user.
fn stops(reply: &Reply) -> bool {
    reply.has_text()
        && !reply.has(Kind::Call)
        && reply.finish == Finish::Chosen
        && !asks_a_question(reply)
}

/// Without tools of its own, an agent acts on the model's text, so text is no sign of stopping.
fn can_go_on(input: &Input<'_>, plan: &WorkingPlan) -> bool {
    let can_write_plan = plan.is_tool_offered() || !input.native_tools.is_empty();
    can_write_plan && input.has_tools()
}

/// A second reminder is only for a model that closed an item after the first.
fn is_worth_it(input: &Input<'_>, plan: &WorkingPlan) -> bool {
    let is_checked = input.options.rules.checks.is_some();
    let has_work = plan.current().open_items().any(|item| !(is_checked && item.is_claimed()));
    let task = plan.state().task;
    let summary = plan.current().summary();
    let has_progressed = summary.completed + summary.cancelled > task.closed_at_reminder;
    task.touched_plan
        && (has_work || !is_checked)
        && summary.blocked == 0
        && task.reminders < MAX_REMINDERS
        && (task.reminders == 0 || has_progressed)
}

/// A question may be followed by its options, so any counts. A `?` within code or an address does not.
fn asks_a_question(reply: &Reply) -> bool {
    const REQUESTS: [&str; 5] =
        ["let me know", "please confirm", "please provide", "please choose", "please tell me"];
    reply.of_kind(Kind::Text).any(|part| {
        let prose = part.text.split("```").step_by(2).collect::<Vec<_>>().join("\n").to_lowercase();
        let ends_in_mark = |word: &str| {
            word.trim_end_matches(|c: char| c != '?' && !c.is_alphanumeric()).ends_with('?')
        };
        prose.contains(['？', '؟', '¿'])
            || prose.split_whitespace().any(ends_in_mark)
            || REQUESTS.iter().any(|phrase| prose.contains(phrase))
    })
}
